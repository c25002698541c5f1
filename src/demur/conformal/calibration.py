"""Split conformal calibration, for any score: thresholds and p-values in each cell.

A method supplies scores, where higher means less plausible. Segments, groups of classes, weights
and `confidence` are all handled here, so each combines with every score.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.levels import Level, exact_level
from demur.base.ranks import conformal_ranks
from demur.inputs.arrays import Codes, Floats, Integers, Precision, kernel_form, narrowest
from demur.inputs.labels import Labels
from demur.inputs.sorted_scores import SortedScores, first_at_least, order_by_cell
from demur.inputs.strata import Alpha, Groups, Segments

# The most that rounding to each type changes a number, as a share of it.
ROUNDING = {"bfloat16": 2.0**-8, "float16": 2.0**-11, "float32": 2.0**-24, "float64": 0.0}


def named_groups(names: Iterable[Hashable]) -> Groups:
    """Return groups that are not of classes, such as the tails of an interval."""
    return Groups(Labels(tuple(names)), np.empty(0, np.int32))


@dataclass(frozen=True)
class Weighting:
    """The hold-out's weights, summed along each cell's sorted scores, in that cell's `unit`."""

    mass: Floats
    units: Floats

    @classmethod
    def of(cls, weights: Floats, starts: Integers) -> "Weighting":
        if not weights.any():
            raise InputError("Every hold-out weight is 0. At least one must be above 0.")
        return cls(*_accumulate(weights, starts))


@kernel
def _accumulate(weights: Floats, starts: Integers) -> tuple[Floats, Floats]:
    mass, units = np.empty(len(weights)), np.ones(len(starts) - 1)
    for cell in range(len(units)):
        lightest, heaviest = np.inf, 0.0
        for place in range(starts[cell], starts[cell + 1]):
            if weights[place] > 0:
                lightest, heaviest = min(lightest, weights[place]), max(heaviest, weights[place])
        # Equal weights become exactly 1, and so give the unweighted rank. Others are divided by
        # a power of two, which rounds nothing and keeps their sum from overflowing.
        if heaviest > 0:
            units[cell] = heaviest if lightest == heaviest else 2.0 ** (np.log2(heaviest) // 1 - 1)
        total = 0.0
        for place in range(starts[cell], starts[cell + 1]):
            total += weights[place] / units[cell]
            mass[place] = total
    return mass, units


@dataclass(frozen=True)
class Candidates:
    """The columns of a batch's scores: the group of each, and its weight under label shift."""

    groups: Codes
    weights: Floats

    @classmethod
    def in_groups(cls, groups: Any) -> "Candidates":
        return cls(np.array(groups, np.int32), np.ones(len(groups)))


@dataclass(frozen=True)
class Calibration:
    """A hold-out's scores, sorted in each cell. Cell `segment · len(groups) + group`.

    In a batch, the segment `len(segments)` stands for all those that the hold-out lacks.
    """

    groups: Groups
    segments: Segments
    scores: SortedScores
    weighting: Weighting | None = None

    @classmethod
    def of(
        cls,
        scores: Floats,
        cells: Codes,
        groups: Groups,
        segments: Segments,
        weights: Floats | None = None,
    ) -> "Calibration":
        cell_count = len(segments) * len(groups)
        if weights is None:
            return cls(groups, segments, SortedScores.of(scores, cells, cell_count))
        order = order_by_cell(scores, cells)
        starts = np.append(0, np.bincount(cells, minlength=cell_count).cumsum())
        ordered = SortedScores(scores[order], starts)
        return cls(groups, segments, ordered, Weighting.of(weights[order], starts))

    def rounding(self, holdout: Precision, batch: Precision) -> float:
        """Return how far a change of type can move a model's output off a tie with the hold-out.

        Thresholds must allow for it, since tied rows are covered or missed all together.
        """
        return ROUNDING[narrowest(holdout, batch)] if holdout != batch and self.has_ties else 0.0

    @cached_property
    def has_ties(self) -> bool:
        return bool((self.scores.values[1:] == self.scores.values[:-1]).any())

    @cached_property
    def kernel_arrays(self) -> tuple[Any, ...]:
        """Scores, starts, mass and units, with empty cells added for the unseen segment.

        Without weights the mass is empty, and each row counts as 1.
        """
        starts, spare = self.scores.starts, len(self.groups)
        weighting = self.weighting or Weighting(np.empty(0), np.ones(len(starts) - 1))
        arrays = (
            self.scores.values,
            np.append(starts, np.full(spare, starts[-1])),
            weighting.mass,
            np.append(weighting.units, np.ones(spare)),
        )
        return tuple(map(kernel_form, arrays))

    def at_ranks(self, ranks: Integers) -> Floats:
        """Return the k-th smallest score of each cell: −∞ where k < 1, and +∞ past the last."""
        values, starts = self.kernel_arrays[:2]
        places = starts[:-1].reshape(ranks.shape) + ranks - 1
        held = (ranks > 0) & (places < starts[1:].reshape(ranks.shape))
        found = np.where(ranks > 0, np.inf, -np.inf)
        found[held] = values[places[held]]
        return found

    def thresholds(self, alpha: Alpha, confidence: Level | None = None) -> "Thresholds":
        """Return the thresholds at a level, or at a level for each group."""
        levels = self.groups.levels(alpha)
        if confidence is None:
            return Thresholds(self, levels)
        if self.weighting is not None:
            raise InputError(
                "confidence cannot be used with weights: no exact bound is known for weighted "
                "hold-outs. Leave one of them out."
            )
        return Thresholds(self, levels, exact_level(confidence, "confidence"))

    def p_values(
        self,
        scores: Floats,
        segments: Codes,
        candidates: Candidates,
        weights: Floats | None = None,
        draws: Floats | None = None,
    ) -> Floats:
        """Return, for rows × candidates, the share of the hold-out that scores at least as high.

        The row itself is counted in. With `draws`, only that share of its ties is, which makes
        the p-value exactly uniform.
        """
        ones = np.ones(len(scores))
        columns = (scores, segments, *(ones if part is None else part for part in (weights, draws)))
        return _p_values(
            self.kernel_arrays,
            len(self.groups),
            kernel_form(candidates.groups),
            kernel_form(candidates.weights),
            *map(kernel_form, columns),
        )


@kernel(inline="always")
def mass_before(mass: Floats, start: int, place: int) -> float:
    """Return the weight of a cell's scores before `place`."""
    return float(place - start) if place == start or len(mass) == 0 else mass[place - 1]


@kernel
def _p_values(
    arrays: Any,
    group_count: int,
    groups: Codes,
    group_weights: Floats,
    scores: Floats,
    segments: Codes,
    weights: Floats,
    draws: Floats,
) -> Floats:
    values, starts, mass, units = arrays
    p_values = np.ones(scores.shape)
    for row in range(len(scores)):
        for column in range(scores.shape[1]):
            cell, score = segments[row] * group_count + groups[column], scores[row, column]
            start, stop = starts[cell], starts[cell + 1]
            total = mass_before(mass, start, stop)
            total += weights[row] * group_weights[column] / units[cell]
            if not (0 < total < np.inf and score == score):
                continue
            place = first_at_least(values, start, stop, score)
            share = total - mass_before(mass, start, place)
            if draws[row] < 1:
                if place < stop and values[place] == score:
                    place = first_at_least(values, place, stop, np.nextafter(score, np.inf))
                    place = stop if score == np.inf else place
                higher = mass_before(mass, start, stop) - mass_before(mass, start, place)
                share = higher + draws[row] * (share - higher)
            p_values[row, column] = share / total
    return p_values


@dataclass(frozen=True)
class Thresholds:
    """The highest score that is kept, at each group's level. It is +∞ where rows are too few."""

    calibration: Calibration
    levels: list[Fraction]
    confidence: Fraction | None = None
    # The table, where a method has a rule of its own in place of the conformal rank.
    chosen: Floats | None = None

    @cached_property
    def risk(self) -> Fraction | None:
        """Each cell's part of 1 − confidence, so that the promise holds in all cells at once."""
        if self.confidence is None:
            return None
        return (1 - self.confidence) / max(1, int(np.count_nonzero(self.calibration.scores.sizes)))

    @cached_property
    def ranks(self) -> Integers:
        """Segments × groups. The last row is for unseen segments."""
        sizes = np.diff(self.calibration.kernel_arrays[1]).reshape(-1, len(self.levels))
        if self.levels.count(self.levels[0]) == len(self.levels):
            return conformal_ranks(sizes, self.levels[0], self.risk)
        sharing: dict[Fraction, list[int]] = {}
        for group, level in enumerate(self.levels):
            sharing.setdefault(level, []).append(group)
        ranks = np.empty_like(sizes)
        for level, groups in sharing.items():
            ranks[:, groups] = conformal_ranks(sizes[:, groups], level, self.risk)
        return np.asarray(ranks)

    @cached_property
    def table(self) -> Floats:
        """The score at each of `ranks`. Weights play no part in it."""
        return self.calibration.at_ranks(self.ranks) if self.chosen is None else self.chosen

    @cached_property
    def any_infinite(self) -> bool:
        return bool((self.table[:-1] == np.inf).any())

    def by_segment(self, candidates: Candidates, segments: Codes | None = None) -> Floats:
        """Return some segments, or all, × candidates, for rows with no weight of their own."""
        if self.calibration.weighting is None:
            table = self.table if segments is None else self.table[segments]
            return kernel_form(table.take(candidates.groups, axis=1))
        if segments is None:
            segments = np.arange(len(self.table), dtype=np.int32)
        return kernel_form(self.weighted(segments, np.ones(len(segments)), candidates))

    @cached_property
    def _coverages(self) -> Floats:
        """1 − alpha as numerator and denominator, so that whole weights compare exactly."""
        return np.array([(1 - level).as_integer_ratio() for level in self.levels], np.float64)

    def weighted(self, segments: Codes, weights: Floats, candidates: Candidates) -> Floats:
        """Return rows × candidates, where a row's own weight is mass at +∞.

        This is the weighted quantile of Tibshirani, Barber, Candès and Ramdas (2019).
        """
        columns = (candidates.groups, candidates.weights, segments, weights)
        return _weighted(
            self.calibration.kernel_arrays, self._coverages, *map(kernel_form, columns)
        )


@kernel
def _weighted(
    arrays: Any,
    coverages: Floats,
    groups: Codes,
    group_weights: Floats,
    segments: Codes,
    weights: Floats,
) -> Floats:
    values, starts, mass, units = arrays
    thresholds = np.full((len(segments), len(groups)), np.inf)
    for row in range(len(segments)):
        for column, group in enumerate(groups):
            cell = segments[row] * len(coverages) + group
            start, stop = starts[cell], starts[cell + 1]
            held = mass_before(mass, start, stop)
            own = weights[row] * group_weights[column] / units[cell]
            needed = coverages[group, 0] * (held + own) / coverages[group, 1]
            if 0 < needed <= held:
                thresholds[row, column] = values[first_at_least(mass, start, stop, needed)]
    return thresholds
