"""The isotonic fit that a new row would get, at every place in the order of the scores.

The fit of n rows is the slope of the lower convex hull of their running totals. A new row moves the
totals before it by (−1, −label) (Vovk, Petej and Fedorova 2015). Its fit is then the steepest of
the tangents from those moved points to the old hull. All is in whole numbers, so ties are exact.
"""

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import count, each, either
from demur.inputs.arrays import Floats, Integers


def fits_of_a_new_row(x: Integers, y: Integers, starts: Integers, label: int) -> Floats:
    """Return the fit after each point of the totals. Stratum s has `starts[s]:starts[s + 1]`."""
    run, rise = np.diff(x), np.diff(y)
    is_corner = np.ones(len(x), bool)
    is_corner[1:-1] = rise[:-1] * run[1:] < rise[1:] * run[:-1]
    is_corner[starts[:-1]] = is_corner[starts[1:] - 1] = True
    corners = np.flatnonzero(is_corner)
    hull = _hulls(x[corners], y[corners], corners.searchsorted(starts))
    vertices = corners[hull]
    following = np.repeat(np.arange(len(vertices)), np.diff(vertices, prepend=-1))
    stratum = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    last = vertices.searchsorted(starts[1:] - 1)[stratum]
    slopes = _tangents(x - 1, y - label, x[vertices], y[vertices], following, last)
    # Complex numbers are ordered by their real parts first, so each stratum starts anew.
    return np.asarray(np.maximum.accumulate(stratum + 1j * slopes).imag)


@kernel(seconds_a_value=3e-6)
def _hulls(x: Integers, y: Integers, starts: Integers) -> Integers:
    """Return the points that are vertices of their stratum's lower hull."""
    kept, size = np.empty(len(x), np.int64), 0
    for stratum in range(len(starts) - 1):
        first = size
        for new in range(starts[stratum], starts[stratum + 1]):
            while size - first > 1:
                a, b = kept[size - 2], kept[size - 1]
                if (y[b] - y[a]) * (x[new] - x[b]) < (y[new] - y[b]) * (x[b] - x[a]):
                    break
                size -= 1
            kept[size] = new
            size += 1
    return kept[:size]


@kernel(seconds_a_value=3e-7)
def _tangents(
    x: Integers, y: Integers, hull_x: Integers, hull_y: Integers, first: Integers, last: Integers
) -> Floats:
    """Return each point's least slope to the vertices from its `first` to its `last`."""
    slopes = np.empty(len(x))
    for point in each(len(x)):
        low, high, own_x, own_y = first[point], last[point], x[point], y[point]
        while count(low < high):
            middle = (low + high) >> 1
            after = np.minimum(middle + 1, high)
            run, rise = hull_x[middle] - own_x, hull_y[middle] - own_y
            falls = (hull_y[after] - own_y) * run < rise * (hull_x[after] - own_x)
            low, high = either(falls, after, low), either(falls, high, middle)
        slopes[point] = (hull_y[low] - own_y) / (hull_x[low] - own_x)
    return slopes
