"""Sets and intervals that an estimator computed itself, with their promise and warnings."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from demur.base.errors import warn
from demur.base.ranks import rows_needed
from demur.base.text import counted, percent
from demur.inputs.arrays import Floats, Mask
from demur.intervals import Intervals
from demur.online.stream import warn_of_unscored
from demur.sets import PredictionSets

HOLDS = {"intervals": "the true value", "sets": "the true label"}


def promise(noun: str, coverage: Fraction, caveat: str = "") -> str:
    least = percent(max(coverage, Fraction(0)))
    return (
        f"On average over training rows and batches, at least {least} of the {noun} hold "
        f"{HOLDS[noun]}, provided that the batch is drawn like the training rows. {caveat}"
    ).rstrip()


def plus_promise(
    noun: str, alpha: Fraction, rows: int = 0, folds: int = 0, even: bool = True
) -> str:
    """Word the guarantee of the jackknife+ or, with fewer `folds` than `rows`, of CV+."""
    usual = f"{percent(1 - alpha)} is usual"
    if not even:
        return (
            f"Coverage near {usual}, but none is proven: the folds are not equal parts drawn "
            "without regard to the data."
        )
    # Theorem 4 of Barber et al. (2021), rounded up to a tenth of a percent. It is ≤ √(2/n).
    slack = rows and min(2 * (1 - 1 / folds) / (rows / folds + 1), (1 - folds / rows) / (folds + 1))
    bound = 1 - 2 * alpha - Fraction(math.ceil(slack * 1000), 1000)
    return promise(noun, bound, f"That is the worst case: about {usual}.")


def warn_if_too_few(rows: int, alpha: Fraction, outcome: str, group: str = "") -> None:
    if rows < rows_needed(alpha):
        warn(
            f"At this level, {rows_needed(alpha):,} rows are needed. With "
            f"{counted(rows, 'training row')}{group}, {outcome}."
        )


def intervals_of(
    lower: Floats,
    upper: Floats,
    bounds: tuple[float, float],
    promised: str,
    shift: str | None = None,
) -> Intervals:
    """Return intervals within the target's known range. A bound of NaN rules nothing out."""
    if (unscored := np.isnan(lower)).any():
        warn_of_unscored(int(unscored.sum()), "an infinite interval")
        lower[unscored], upper[unscored] = -np.inf, np.inf
    if bounds != (-np.inf, np.inf):
        lower, upper = lower.clip(*bounds), upper.clip(*bounds)
    return Intervals(lower, upper, promised, shift=shift)


def sets_of(
    mask: Mask, unscored: Mask, classes: Any, promised: str, shift: str | None
) -> PredictionSets:
    warn_of_unscored(int(unscored.sum()), "a full set")
    mask[unscored] = True
    return PredictionSets(mask, classes, promised, shift=shift)
