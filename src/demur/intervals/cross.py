"""The bounds of CV+, jackknife+ and the jackknife+ after a bootstrap (Barber et al. 2021).

Training row i has a residual rᵢ under a model μ₋ᵢ that never saw it. For a new row x, the upper
bound is the k-th smallest μ₋ᵢ(x) + rᵢ, and the lower bound is the k-th largest μ₋ᵢ(x) − rᵢ, where
k is the conformal rank. Nothing here builds the matrix of training rows × new rows.

With a band and a scale, the candidates are high₋ᵢ(x) + rᵢ·s₋ᵢ(x) and low₋ᵢ(x) − rᵢ·s₋ᵢ(x) (Gupta,
Kuchibhotla and Ramdas 2022).
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from demur.base.kernels import kernel
from demur.base.ranks import conformal_rank
from demur.base.threads import BLOCK_VALUES, map_blocks
from demur.inputs.arrays import Codes, Floats, Integers, Mask, kernel_form
from demur.inputs.sorted_scores import SortedScores

Bounds = tuple[Floats, Floats]

# Folds shorter than this are faster laid out in full than searched.
FEWEST_ROWS_TO_SEARCH = 24
# A value this near an end of the candidates is reached one step at a time.
MOST_STEPS = 12
SLACK = 1e-13
# In place of a scale of 0, so that an infinite residual stays infinite.
LEAST_UNIT = 1e-200


def unbounded(rows: int) -> Bounds:
    return np.full(rows, -np.inf), np.full(rows, np.inf)


def around(centres: Floats, below: Floats, above: Floats) -> Bounds:
    """Return bounds with room for rounding, which would shut out the values that tie with one."""
    size = np.abs(centres)
    return (
        centres - below - SLACK * (size + np.abs(below)),
        centres + above + SLACK * (size + np.abs(above)),
    )


@dataclass(frozen=True)
class FoldResiduals:
    """CV+: residuals, and the fold that each was left out in.

    A new row is the prediction of each fold's model or, as 3 × folds, their low ends, high ends and
    scales.
    """

    residuals: Floats
    fold_of_row: Codes
    folds: int

    @cached_property
    def _by_fold(self) -> SortedScores:
        return SortedScores.of(self.residuals, self.fold_of_row, self.folds)

    def only(self, rows: Integers) -> FoldResiduals:
        return FoldResiduals(self.residuals[rows], self.fold_of_row[rows], self.folds)

    def left_out(self, predictions: Floats, rows: Integers) -> Floats:
        """Return μ₋ᵢ(x), or the middle of its band, for one training row i a new row."""
        own: Floats = predictions[np.arange(len(rows)), ..., self.fold_of_row[rows]]
        return own if own.ndim == 1 else own[:, 0] / 2 + own[:, 1] / 2

    def bounds(self, predictions: Floats, alpha: Fraction) -> Bounds:
        """Return the bounds of some new rows, whose numbers must be finite."""
        count = len(self.residuals)
        rank = conformal_rank(count, alpha)
        lower, upper = unbounded(len(predictions))
        if rank > count:
            return lower, upper
        search = count >= FEWEST_ROWS_TO_SEARCH * self.folds
        typical = float(np.partition(self.residuals, rank - 1)[rank - 1])

        def select(shifts: Floats, scales: Floats | None) -> Floats:
            if search:
                units = np.ones(shifts.shape) if scales is None else scales
                lists = kernel_form(self._by_fold.values), kernel_form(self._by_fold.starts)
                moves = kernel_form(shifts), kernel_form(units)
                return _select_across(*lists, *moves, rank, typical)
            values = shifts.take(self.fold_of_row, axis=1)
            values += self.residuals * (1 if scales is None else scales[:, self.fold_of_row])
            return kth_in_rows(values, rank)

        def fill(block: slice) -> None:
            low = high = own = predictions[block]
            scales = None
            if own.ndim == 3:
                low, high, scales = own[:, 0], own[:, 1], np.maximum(own[:, 2], LEAST_UNIT)
            lower[block], upper[block] = -select(-low, scales), select(high, scales)

        map_blocks(fill, len(predictions), 32 * self.folds if search else count)
        return lower, upper


@dataclass(frozen=True)
class LinearResiduals:
    """Absolute residuals of models that are linear in some terms of a row.

    A new row is its centre and then its terms, and μ₋ᵢ(x) = centre + terms · `slopes[i]`. That
    holds for ridge without row i, and for the mean of the bootstrap models that lack it.
    """

    residuals: Floats
    slopes: Floats

    @cached_property
    def _slope_lengths(self) -> Floats:
        return lengths(self.slopes)

    def only(self, rows: Integers) -> LinearResiduals:
        return LinearResiduals(self.residuals[rows], self.slopes[rows])

    def left_out(self, predictions: Floats, rows: Integers) -> Floats:
        """Return μ₋ᵢ(x) for one training row i a new row."""
        moves: Floats = np.einsum("ij,ij->i", predictions[:, 1:], self.slopes[rows])
        return predictions[:, 0] + moves

    def bounds(self, predictions: Floats, alpha: Fraction) -> Bounds:
        rank = conformal_rank(len(self.residuals), alpha)
        if rank > len(self.residuals):
            return unbounded(len(predictions))
        below, above = np.empty((2, len(predictions)))
        centres, terms = predictions[:, 0], predictions[:, 1:]

        def prepare(longest: float) -> tuple[int, Callable[[Integers], None]]:
            reach = longest * self._slope_lengths  # by Cauchy–Schwarz, no model moves further
            kept, kept_rank = contenders(self.residuals - reach, self.residuals + reach, rank)
            residuals, slopes = self.residuals[kept], self.slopes[kept].T

            def fill(rows: Integers) -> None:
                moves = terms[rows] @ slopes
                below[rows] = kth_in_rows(residuals - moves, kept_rank)
                moves += residuals
                above[rows] = kth_in_rows(moves, kept_rank)

            return len(residuals), fill

        for_rows_of_like_length(lengths(terms), prepare)
        return around(centres, below, above)


def lengths(rows: Floats) -> Floats:
    result: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return result


def kth_in_rows(values: Floats, rank: int) -> Floats:
    """Return the k-th smallest of each row, and leave the rows in another order."""
    values.partition(rank - 1, axis=1)
    return values[:, rank - 1]


def contenders(least: Floats, most: Floats, rank: int) -> tuple[Mask, int]:
    """Return which values, each known to lie in a range, may be the k-th smallest, and its rank
    among those."""
    below = most < np.partition(least, rank - 1)[rank - 1]
    above = least > np.partition(most, rank - 1)[rank - 1]
    return ~(below | above), rank - int(below.sum())


def for_rows_of_like_length(
    row_lengths: Floats, prepare: Callable[[float], tuple[int, Callable[[Integers], None]]]
) -> None:
    """Work on rows in bands of length, so that one far-out row does not slow the rest.

    `prepare` takes a length that no row of the band reaches. It returns the cost of a row, and
    the function to call on each block of rows.
    """
    bands = np.frexp(row_lengths**2)[1]
    for band in np.unique(bands):
        rows = np.flatnonzero(bands == band)
        width, fill = prepare(float(row_lengths[rows].max()) * (1 + 1e-6))
        step = max(1, BLOCK_VALUES // 8 // width)
        for start in range(0, len(rows), step):  # the matrix products use threads of their own
            fill(rows[start : start + step])


@kernel(seconds_a_value=5e-5)
def _select_across(
    values: Floats, starts: Integers, shifts: Floats, scales: Floats, rank: int, typical: float
) -> Floats:
    """Return, for each row, the k-th smallest value of sorted lists, each scaled and shifted."""
    folds = shifts.shape[1]
    selected = np.empty(len(shifts))
    low, high, cut = np.empty(folds, np.int64), np.empty(folds, np.int64), np.empty(folds, np.int64)
    for row in range(len(shifts)):
        pivot = 0.0
        for fold in range(folds):
            low[fold], high[fold] = starts[fold], starts[fold + 1]
            pivot += (typical * scales[row, fold] + shifts[row, fold]) / folds
        selected[row] = _select(values, shifts[row], scales[row], low, high, cut, rank, pivot)
    return selected


@kernel(inline="always")
def _select(
    values: Floats,
    shifts: Floats,
    scales: Floats,
    low: Integers,
    high: Integers,
    cut: Integers,
    rank: int,
    pivot: float,
) -> float:
    """Quickselect among the candidates `low:high` of each list, with pivots by interpolation."""
    candidates = len(values)
    while min(rank, candidates - rank + 1) > MOST_STEPS:
        below = _cut_below(values, shifts, scales, low, high, cut, pivot)
        if below >= rank:
            high, cut, candidates = cut, high, below
        else:
            if rank - below > MOST_STEPS:  # pass the pivot's ties, or the search could stall
                below = _cut_below(
                    values, shifts, scales, low, high, cut, np.nextafter(pivot, np.inf)
                )
                if below >= rank or pivot == np.inf:
                    return pivot
            low, cut, candidates, rank = cut, low, candidates - below, rank - below
        widest = 0
        for fold in range(len(shifts)):
            if high[fold] - low[fold] > high[widest] - low[widest]:
                widest = fold
        place = low[widest] + (high[widest] - low[widest]) * (rank - 1) // candidates
        pivot = values[place] * scales[widest] + shifts[widest]
    if rank <= MOST_STEPS:
        return _walk(values, shifts, scales, low, high, rank, 1)
    return _walk(values, shifts, scales, high, low, candidates - rank + 1, -1)


@kernel(inline="always")
def _cut_below(
    values: Floats,
    shifts: Floats,
    scales: Floats,
    low: Integers,
    high: Integers,
    cut: Integers,
    pivot: float,
) -> int:
    """Put each list's first place that is not below the pivot in `cut`, and count those before."""
    longest = below = 0
    for fold in range(len(shifts)):
        cut[fold] = low[fold]
        longest = max(longest, high[fold] - low[fold])
    step = 1
    while 2 * step <= longest:
        step *= 2
    while step:  # all lists at once, so that their reads overlap
        for fold in range(len(shifts)):
            place = min(cut[fold] + step, high[fold])
            passed = values[np.uint64(max(place - 1, 0))] * scales[fold] + shifts[fold] < pivot
            cut[fold] += (place - cut[fold]) * passed
        step //= 2
    for fold in range(len(shifts)):
        below += cut[fold] - low[fold]
    return below


@kernel(inline="always")
def _walk(
    values: Floats,
    shifts: Floats,
    scales: Floats,
    at: Integers,
    end: Integers,
    steps: int,
    way: int,
) -> float:
    """Merge the lists from one end, upwards or downwards, and return the last value taken."""
    nearest = np.inf
    for _ in range(steps):
        nearest, source = np.inf, 0
        for fold in range(len(shifts)):
            if at[fold] != end[fold]:
                value = way * (
                    values[np.uint64(at[fold] - (way < 0))] * scales[fold] + shifts[fold]
                )
                if value <= nearest:
                    nearest, source = value, fold
        at[source] += way
    return way * nearest
