"""From a regressor's outputs to scores, and from thresholds back to bounds.

A point prediction is a band whose two ends meet, so one score serves for it and for CQR (Romano,
Patterson and Candès 2019): how many units of `scale` the true value lies beyond an end.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.base.errors import InputError, check_both_have
from demur.base.intrinsics import either, larger, smaller
from demur.base.kernels import kernel
from demur.base.threads import map_blocks
from demur.conformal.batch import check_finite, checked_amounts
from demur.inputs.arrays import Codes, Floats, Matrix, Precision, as_floats, kernel_form
from demur.inputs.classes import align_columns
from demur.inputs.labels import Labels
from demur.inputs.strata import Segments
from demur.shift.check import ColumnComparison, Columns

NO_SCALE = kernel_form(np.empty(0))
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Outputs:
    """How the hold-out's predictions were read, and so how a batch's must be."""

    width: int
    columns: tuple[Hashable, ...] | None
    precision: Precision
    scaled: bool

    @classmethod
    def of_holdout(cls, predictions: Matrix, scale: Any) -> "Outputs":
        names = predictions.columns
        columns = tuple(names) if names and len(names) > 1 else None
        return cls(predictions.width, columns, predictions.precision, scale is not None)

    def batch(self, predictions: Any) -> Matrix:
        """Return a batch's predictions, a frame's columns in the hold-out's order."""
        matrix = Matrix(predictions, "predictions")
        if matrix.rows == 0:
            return Matrix(np.empty((0, self.width)), matrix.name)
        if self.columns or matrix.width != self.width:
            names = Labels(self.columns or tuple(range(self.width)))
            if not self.columns:
                matrix.columns = None
            align_columns(matrix, names, self.columns)
        return matrix

    def scale(self, scale: Any, rows: int, *, holdout: bool = False) -> Floats:
        """Return each row's scale, or an empty array where all are 1."""
        check_both_have("a scale", self.scaled, scale is not None)
        return NO_SCALE if scale is None else checked_amounts(scale, "scale", rows, holdout=holdout)


def compared(predictions: Matrix, scale: Floats, stride: int = 1) -> Columns:
    """Return what the shift check compares, for every `stride`-th row: a centre and any spread."""
    # A width is a small difference of large numbers, so bands must be rounded alike first.
    bands = predictions.block(
        slice(None, None, stride), np.float32 if predictions.width > 1 else None
    )
    with np.errstate(all="ignore"):
        centre = bands[:, 0] if bands.shape[1] == 1 else bands[:, 0] / 2 + bands[:, 1] / 2
        if scale is not NO_SCALE:
            return centre, scale[::stride]
        return (centre,) if bands.shape[1] == 1 else (centre, bands[:, 1] - bands[:, 0])


def comparison(
    predictions: Matrix, scale: Floats, segment: Codes, segments: Segments
) -> ColumnComparison:
    columns = compared(predictions, scale)
    names = ["predictions", "scales" if len(scale) else "band widths"]
    return ColumnComparison.of(names[: len(columns)], columns, segment, segments)


def checked_bounds(bounds: Any, y: Floats) -> tuple[float, float]:
    """Return the known range of the target, which the hold-out must keep to."""
    if bounds is None:
        return UNBOUNDED
    ends = as_floats(bounds, "bounds")  # None becomes NaN
    if ends.shape != (2,) or ends[0] > ends[1]:
        raise InputError(
            f"bounds must be the lowest and highest possible value, such as (0, None), "
            f"not {bounds!r}."
        )
    lowest, highest = np.where(np.isnan(ends), [-math.inf, math.inf], ends).tolist()
    if len(outside := np.flatnonzero((y < lowest) | (y > highest))):
        raise InputError(
            f"y holds {y[outside[0]]:g} at position {outside[0]}, outside the bounds {lowest:g} "
            f"to {highest:g}. Widen them, or mend the value."
        )
    return lowest, highest


def tail_scores(predictions: Matrix, y: Floats, scale: Floats) -> Floats:
    """Return 2 × rows: how far each true value lies under the low end, and over the high end."""
    bands = predictions.block(slice(None), np.float64)
    check_finite(bands, predictions.name)
    check_finite(y, "y")
    return unchecked_tail_scores(bands, y, scale)


def unchecked_tail_scores(bands: Floats, y: Floats, scale: Floats) -> Floats:
    scores = np.empty((2, len(y)))

    def fill(rows: slice) -> None:
        _score_tails(bands[rows], y[rows], scale[rows], scores[0, rows], scores[1, rows])

    map_blocks(fill, len(y), 4)
    return scores


@kernel
def _score_tails(bands: Floats, y: Floats, scale: Floats, under: Floats, over: Floats) -> None:
    for row in range(len(y)):
        unit = scale[row] if len(scale) else 1.0
        under[row] = excess(-bands[row, 0], -y[row], unit)
        over[row] = excess(bands[row, bands.shape[1] - 1], y[row], unit)


@kernel
def excess(end: float, value: float, unit: float) -> float:
    """Return (value − end) / unit, rounded up until `end + that · unit` reaches the value.

    Otherwise rounding could leave a value just outside the bound that its own score gives, and
    with it every row that ties with it.
    """
    if unit == 0:
        return np.inf if value > end else 0.0
    score = (value - end) / unit
    # One step up is nearly always enough, and is chosen without a branch.
    score = either(end + score * unit < value, score + abs(score) * 2.0**-52, score)
    while end + score * unit < value:
        score = np.nextafter(score, np.inf)
    return float(score)


@kernel
def _all_equal(codes: Codes) -> bool:
    differences = 0
    for row in range(len(codes)):
        differences |= codes[row] ^ codes[0]
    return differences == 0


@kernel
def fill_bounds(
    bands: Floats,
    scale: Floats,
    limits: Floats,
    choice: Codes,
    rounding: float,
    bounds: tuple[float, float],
    lower: Floats,
    upper: Floats,
) -> int:
    """Widen each band by `limits[choice]`, and return how many rows had a missing number."""
    ends, width, scaled = bands.reshape(-1), bands.shape[1], len(scale) > 0
    unscored = 0
    if len(choice) and _all_equal(choice):
        below, above = limits[choice[0], 0], limits[choice[0], -1]
        if width == 1 and not scaled:  # the commonest case, in one pass
            for row in range(len(lower)):
                end = ends[row]
                lower[row], upper[row], known = _widened(
                    end, end, 1.0, below, above, rounding, bounds
                )
                unscored += not known
            return unscored
        lower.fill(below)
        upper.fill(above)
    else:  # the look-up is a pass of its own, so that the arithmetic can be vectorised
        last = np.uint64(limits.shape[1] - 1)
        for row in range(len(choice)):
            chosen = np.uint64(choice[row])
            lower[row], upper[row] = limits[chosen, 0], limits[chosen, last]
    for row in range(len(lower)):
        low, high = (ends[row], ends[row]) if width == 1 else (ends[2 * row], ends[2 * row + 1])
        unit = scale[row] if scaled else 1.0
        lower[row], upper[row], known = _widened(
            low, high, unit, lower[row], upper[row], rounding, bounds
        )
        unscored += not known
    return unscored


@kernel(inline="always")
def _widened(
    low: float,
    high: float,
    unit: float,
    below: float,
    above: float,
    rounding: float,
    bounds: tuple[float, float],
) -> tuple[float, float, bool]:
    """Return one row's bounds, and whether it had all its numbers."""
    known = (abs(low) < np.inf) & (abs(high) < np.inf) & (unit < np.inf)
    low -= below * unit + rounding * abs(low)
    high += above * unit + rounding * abs(high)
    if low > high:  # a negative threshold made the ends cross
        low = high = low / 2 + high / 2
    # An infinite threshold times a scale of 0 is NaN.
    lower = smaller(low, bounds[1]) if known & (low > bounds[0]) else bounds[0]
    upper = larger(high, bounds[0]) if known & (high < bounds[1]) else bounds[1]
    return lower, upper, known
