"""From a regressor's outputs to scores, and from thresholds back to bounds.

A point prediction is a band whose two ends meet, so one score serves for it and for CQR (Romano,
Patterson and Candès 2019): how many units of `scale` the true value lies beyond an end.
Quantiles that cross change places first.
"""

import math
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.lanes import count, each, either, larger, smaller
from demur.base.threads import map_blocks
from demur.inputs.arrays import (
    ROUNDING,
    ArrayLike,
    Codes,
    Floats,
    Matrix,
    as_floats,
    check_finite,
    kernel_form,
    refuse_rows,
)
from demur.inputs.outputs import ModelOutputs, RowInputs
from demur.shift.harm import Signals

NO_SCALE = kernel_form(np.empty(0))
Limits = tuple[float, float]
UNBOUNDED: Limits = (-math.inf, math.inf)
#: The lowest and highest possible value. None leaves an end open.
Range = tuple[float | None, float | None] | None


def read_bands(
    predictions: ArrayLike, inputs: RowInputs, fewest: int = 1, hint: str = ""
) -> ModelOutputs:
    """Read a hold-out's predictions: one number a row, or a low and a high quantile."""
    outputs = ModelOutputs.of_numbers(predictions, inputs, fewest=fewest)
    if (width := outputs.format.width) not in (1, 2):
        problem = "must be one number a row, or two columns with a low and a high quantile"
        raise InputError.about("predictions", f"{problem}, but it has {width:,} columns.", hint)
    return outputs


def read_scale(outputs: ModelOutputs, *, finite: bool = False) -> Floats:
    """Return each row's scale, or an empty array where all are 1."""
    return NO_SCALE if (scale := outputs.amounts("scale", finite=finite)) is None else scale


def band_rounding(outputs: ModelOutputs, has_ties: bool) -> float:
    """Return how far a change of type can move a prediction off a tie with the hold-out.

    Thresholds must allow for it, since tied rows are covered or missed all together.
    """
    differs = outputs.matrix.precision != outputs.format.precision
    return ROUNDING[outputs.precision] if differs and has_ties else 0.0


def band_signals(predictions: Matrix, scale: Floats, segment: Codes, stride: int = 1) -> Signals:
    """Return what the shift check compares, for every `stride`-th row: a centre and any spread."""
    # A width is a small difference of large numbers, so bands must be rounded alike first.
    is_band, rows = predictions.width > 1, slice(None, None, stride)
    low, *high = predictions.block(rows, np.float32 if is_band else None).T
    with np.errstate(all="ignore"):
        values = [low / 2 + high[0] / 2, abs(high[0] - low)] if is_band else [low]
    return Signals(values if scale is NO_SCALE else [values[0], scale[rows]], segment[rows])


def checked_bounds(bounds: Range, y: Floats) -> Limits:
    """Return the known range of the target, which the hold-out must keep to."""
    if bounds is None:
        return UNBOUNDED
    ends = as_floats(bounds, "bounds")  # None becomes NaN
    if ends.shape != (2,) or ends[0] > ends[1]:
        problem = f"must be the lowest and then the highest possible value, not {bounds!r}."
        raise InputError.about("bounds", problem)
    lowest, highest = np.where(np.isnan(ends), UNBOUNDED, ends).tolist()
    if (outside := (y < lowest) | (y > highest)).any():
        problem = (
            f"must lie within the bounds {lowest:g} to {highest:g}, but has {y[outside][0]:g}."
        )
        refuse_rows(outside, "y", problem, "Widen them, or correct the value.")
    return lowest, highest


def tail_scores(predictions: Matrix, y: Floats, scale: Floats = NO_SCALE) -> Floats:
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
    for row in each(len(y)):
        unit = scale[row] if len(scale) else 1.0
        low, high = _in_order(bands[row, 0], bands[row, bands.shape[1] - 1])
        under[row] = excess(-low, -y[row], unit)
        over[row] = excess(high, y[row], unit)


@kernel(inline="always")
def _in_order(one: float, other: float) -> tuple[float, float]:
    return either(one > other, other, one), either(one > other, one, other)


@kernel
def excess(end: Any, value: Any, unit: Any) -> Any:
    """Return (value − end) / unit, rounded up until `end + that · unit` reaches the value.

    Otherwise rounding could leave a value just outside the bound that its own score gives, and
    with it every row that ties with it.
    """
    score = either(unit == 0, either(value > end, np.inf, 0.0), (value - end) / unit)
    # One step up is nearly always enough, and is chosen without a branch.
    score = either(end + score * unit < value, score + abs(score) * 2.0**-52, score)
    while count(end + score * unit < value):
        score = either(end + score * unit < value, np.nextafter(score, np.inf), score)
    return score


@kernel
def _all_equal(codes: Codes) -> bool:
    differences = 0
    for row in each(len(codes)):
        differences += count(codes[row] != codes[0])
    return differences == 0


@kernel
def fill_bounds(
    bands: Floats,
    scale: Floats,
    limits: Floats,
    choice: Codes,
    rounding: float,
    bounds: Limits,
    lower: Floats,
    upper: Floats,
) -> int:
    """Widen each band by `limits[choice]`, and return how many rows had a missing number."""
    ends, width, scaled = bands.reshape(-1), bands.shape[1], len(scale) > 0
    unscored = 0
    if len(choice) and _all_equal(choice):
        below, above = limits[choice[0], 0], limits[choice[0], -1]
        if width == 1 and not scaled:  # the commonest case, in one pass
            for row in each(len(lower)):
                end = ends[row]
                lower[row], upper[row], known = _widened(
                    end, end, 1.0, below, above, rounding, bounds
                )
                unscored += count(~known)
            return unscored
        lower.fill(below)
        upper.fill(above)
    else:  # the look-up is a pass of its own, so that the arithmetic can be vectorised
        last = np.uint64(limits.shape[1] - 1)
        for row in each(len(choice)):
            chosen = np.uint64(choice[row])
            lower[row], upper[row] = limits[chosen, 0], limits[chosen, last]
    for row in each(len(lower)):
        low, high = (ends[row], ends[row]) if width == 1 else (ends[2 * row], ends[2 * row + 1])
        low, high = _in_order(low, high)
        unit = scale[row] if scaled else 1.0
        lower[row], upper[row], known = _widened(
            low, high, unit, lower[row], upper[row], rounding, bounds
        )
        unscored += count(~known)
    return unscored


@kernel(inline="always")
def _widened(
    low: float,
    high: float,
    unit: float,
    below: float,
    above: float,
    rounding: float,
    bounds: Limits,
) -> tuple[float, float, bool]:
    """Return one row's bounds, and whether it had all its numbers."""
    known = (abs(low) < np.inf) & (abs(high) < np.inf) & (unit < np.inf)
    low = low - (below * unit + rounding * abs(low))
    high = high + (above * unit + rounding * abs(high))
    crossed, middle = low > high, low / 2 + high / 2  # by a negative threshold
    low, high = either(crossed, middle, low), either(crossed, middle, high)
    # An infinite threshold times a scale of 0 is NaN.
    lower = either(known & (low > bounds[0]), smaller(bounds[1], low), bounds[0])
    upper = either(known & (high < bounds[1]), larger(bounds[0], high), bounds[1])
    return lower, upper, known
