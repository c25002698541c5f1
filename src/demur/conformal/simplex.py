"""The dual simplex method for a quantile regression that one more row pulls on.

The regression's plane passes through the rows of a `basis`. Each other row has the multiplier
(1 − alpha)·weight if it lies above the plane, and −alpha·weight if below. The plane is the best one
when multipliers within those two limits, on the basis, can balance the `pull`: the sum of
multiplier times features over the other rows.
"""

from typing import Any

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import each, each_sliced
from demur.inputs.arrays import Floats, Integers, KernelArrays

# A multiplier this far past its limit, or a slope this small, is taken for a rounding error.
TOLERANCE = 1e-9
# The new row pulls this much less than its limit. Of several best planes, that finds the lowest.
SHORT_OF_LIMIT = 1 - 1e-7
STEPS_A_FEATURE = 200
# Even a row with no share in a threshold adds a rounding error, of under this part of its margin.
SHARE_ERROR = 1e-3


@kernel(inline="always")
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@kernel
def _dots(rows: Floats, other: Floats, times: float, found: Floats) -> None:
    """Fill `found` with `times` the `_dot` of each of the first rows."""
    for row in each(len(found)):
        total = 0.0
        for at in range(len(other)):
            total = total + rows[row, at] * other[at]
        found[row] = times * total


@kernel(inline="always")
def _add(total: Floats, times: float, values: Floats) -> None:
    for at in each_sliced(0, len(total)):
        total[at] += times * values[at]


@kernel
def _sift(keys: Floats, rows: Integers, at: Any, size: Any) -> None:
    """Move an entry down a heap that has its least key first."""
    key, row = keys[at], rows[at]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and keys[child + 1] < keys[child]:
            child += 1
        if key <= keys[child]:
            break
        keys[at], rows[at], at = keys[child], rows[child], child
    keys[at], rows[at] = key, row


@kernel(seconds_a_value=5e-6)
def descend(features: Floats, weights: Floats, alpha: float, state: KernelArrays) -> bool:
    """Move the plane in `state` to the best one, and tell whether there is one.

    `edges[j]` is the change of the plane that raises it by 1 at `basis[j]`, and by 0 at the rest of
    the basis. `sides` is 1 above the plane, −1 below and 0 in the basis. `moved` sums the changes.
    """
    basis, edges, pull, moved, sides, residuals = state
    slopes, keys, ahead = np.empty(len(sides)), np.empty(len(sides)), np.empty(len(sides), np.int64)
    for _ in range(STEPS_A_FEATURE * len(basis)):
        leaving, way, excess, steepest = -1, 0.0, 0.0, 0.0
        for at in range(len(basis)):
            multiplier, weight = -_dot(pull, edges[at]), weights[basis[at]]
            over = max(multiplier - (1 - alpha) * weight, -alpha * weight - multiplier)
            gain = over * over / _dot(edges[at], edges[at])
            if over > TOLERANCE and gain > steepest:
                leaving, way, excess, steepest = at, -1.0 if multiplier > 0 else 1.0, over, gain
        if leaving < 0:
            return True

        edge, size = edges[leaving], np.int64(0)
        _dots(features, edge, way, slopes)
        for row in range(len(sides)):
            if sides[row] * slopes[row] > TOLERANCE:
                keys[size], ahead[size] = max(residuals[row] / slopes[row], 0.0), row
                size += 1
        for at in range(size // 2 - 1, -1, -1):
            _sift(keys, ahead, at, size)
        # Pass rows for as long as the loss falls (Barrodale and Roberts 1973).
        while size > 0:
            passed = ahead[0]
            excess -= weights[passed] * abs(slopes[passed])
            if excess <= TOLERANCE:
                break
            size -= 1
            _add(pull, -sides[passed] * weights[passed], features[passed])
            sides[passed] = -sides[passed]
            keys[0], ahead[0] = keys[size], ahead[size]
            _sift(keys, ahead, np.int64(0), size)
        if size == 0:
            return False

        new, old = ahead[0], basis[leaving]
        _add(residuals, -keys[0], slopes)
        _add(moved, way * keys[0], edge)
        _add(pull, (alpha - (sides[new] > 0)) * weights[new], features[new])
        _add(pull, ((way < 0) - alpha) * weights[old], features[old])
        basis[leaving], sides[new], sides[old] = new, 0.0, -way
        for at in range(len(edge)):
            edge[at] *= way / slopes[new]
        for at in range(len(basis)):
            if at != leaving:
                _add(edges[at], -_dot(features[new], edges[at]), edge)
    return False


@kernel(inline="always")
def _copy(values: Floats, into: Floats) -> None:
    for at in each_sliced(0, len(into)):
        into[at] = values[at]


@kernel(seconds_a_value=3e-4, sized_by="new")
def lowest_planes(
    rows: KernelArrays, alpha: float, best: KernelArrays, new: Floats, new_weights: Floats
) -> Floats:
    """Return, at each new row, the lowest best plane once that row has joined from above.

    `rows` are in order of their distance from the hold-out's own `best` plane, and its basis comes
    first. Each search starts there, so no answer depends on another, and looks only at the nearest
    rows, unless the plane moves far enough to reach others. An answer that rests on `infinite`
    scores is +∞.
    """
    features, weights, scores, margins, infinite, distances = rows
    width, found = features.shape[1], np.full(len(new), np.inf)
    basis, edges = np.empty(width, np.int64), np.empty((width, width))
    pull, moved = np.empty(width), np.empty(width)
    sides, residuals = np.empty(len(scores)), np.empty(len(scores))
    for row in range(len(new)):
        size, is_solved = 4 * width, False
        while not is_solved:
            size = min(2 * size, len(scores))
            for at in range(width):
                basis[at], moved[at], pull[at] = at, 0.0, best[1][at]
                _copy(best[0][at], edges[at])
            _add(pull, (1 - alpha) * SHORT_OF_LIMIT * new_weights[row], new[row])
            _copy(best[2], sides[:size])
            _copy(best[3], residuals[:size])
            state = basis, edges, pull, moved, sides[:size], residuals[:size]
            is_solved = descend(features, weights, alpha, state)
            if size == len(scores):
                break
            is_solved &= _dot(moved, moved) <= distances[size] ** 2
        if is_solved:
            level, of_infinite = 0.0, 0.0
            for at in range(width):
                share, own = _dot(new[row], edges[at]), basis[at]
                level += share * scores[own] + (abs(share) + SHARE_ERROR) * margins[own]
                of_infinite += share * infinite[own]
            found[row] = level if abs(of_infinite) <= TOLERANCE else np.inf
    return found


@kernel(seconds_a_value=1e-7)
def transformed(values: Floats, axes: Floats) -> Floats:
    """Return `values @ axes.T`. BLAS would round a row differently in batches of other sizes."""
    found = np.empty((len(values), len(axes)))
    for at in range(len(axes)):
        _dots(values, axes[at], 1.0, found[:, at])
    return found
