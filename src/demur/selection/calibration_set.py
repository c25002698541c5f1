"""All that PSP and rules know of a hold-out. An adapter makes it from a model's outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from demur.inputs.arrays import Codes, Floats, Integers, Mask
from demur.inputs.factorize import tally

_THINNING_STREAM = 2


@dataclass(frozen=True)
class CalibrationSet:
    """For each row: how sure the model was, whether it erred, and one of `strata` strata.

    A `weight` is the chance, from 0 to 1, that a row counts. Keeping independent rows with chances
    in proportion to a density ratio gives an exact sample of that other population.
    """

    score: Floats
    is_error: Mask
    stratum: Codes
    strata: int
    weight: Floats | None = None
    seed: int = 0

    @cached_property
    def counted(self) -> Mask:
        if self.weight is None:
            return np.ones(len(self.score), bool)
        draws = np.random.default_rng([self.seed, _THINNING_STREAM]).random(len(self.weight))
        return draws < self.weight

    def thinned(self) -> CalibrationSet:
        """Return the rows that count."""
        kept = slice(None) if self.weight is None else self.counted
        rows = self.score[kept], self.is_error[kept], self.stratum[kept]
        return CalibrationSet(*rows, self.strata)

    @cached_property
    def sizes(self) -> Integers:
        return tally(self.stratum, self.strata)

    @cached_property
    def errors(self) -> Integers:
        return tally(self.stratum[self.is_error], self.strata)

    def errors_above(self, cutoffs: Floats) -> Integers:
        """Count, in each stratum, the wrong rows that its cut-off would accept."""
        return tally(
            self.stratum[self.is_error & (self.score > cutoffs[self.stratum])], self.strata
        )


def per_level(levels: Sequence[Fraction], function: Callable[[Fraction], float] = float) -> Floats:
    """Return a number for each stratum's level. Most strata share one, and fractions are slow."""
    if levels.count(levels[0]) == len(levels):
        return np.full(len(levels), float(function(levels[0])))
    found = {key: function(level) for key, level in {id(one): one for one in levels}.items()}
    return np.array([found[id(level)] for level in levels], float)
