"""Products of matrices in which each row's sums have a fixed order.

BLAS would round a row differently according to the block that it came in, and so break ties.
"""

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import each_sliced, outer, tile
from demur.inputs.arrays import Codes, Floats

# What stays in the nearest cache: so many rows, of so many columns. A multiple of 4 columns.
_ROWS, _COLUMNS = 256, 12


def add_product(totals: Floats, values: Floats, weights: Floats) -> None:
    """Do `totals += values @ weights.T`, for finite `values`. `totals` is in Fortran order."""
    _add_product(totals.T, np.ascontiguousarray(values.T), _padded(weights, 4))


def add_product_of_inverse_squares(
    totals: Floats, values: Floats, inner: Floats, weights: Floats
) -> None:
    """Do `totals += (values @ inner.T) ** -2 @ weights.T`, and never hold all those squares."""
    inner, weights = _padded(inner, 4), _padded(weights, _COLUMNS)
    groups = weights.shape[1] // _COLUMNS
    # The last group is filled up with rows that come again, and have no weight.
    inner = np.resize(inner, (groups, _COLUMNS, inner.shape[1]))
    by_group = weights.reshape(len(weights), groups, _COLUMNS).swapaxes(0, 1)
    _add_inverse_squares(totals.T, np.ascontiguousarray(values.T), inner, by_group.copy())


def _padded(weights: Floats, multiple: int) -> Floats:
    padded = np.zeros((len(weights), weights.shape[1] + -weights.shape[1] % multiple))
    padded[:, : weights.shape[1]] = weights
    return padded


@kernel(seconds_a_value=1e-8)
def _add_product(totals: Floats, values: Floats, weights: Floats) -> None:
    for start in range(0, totals.shape[1], tile(_ROWS)):
        _add_to_rows(totals, values, weights, start, min(start + tile(_ROWS), totals.shape[1]))


@kernel(seconds_a_value=1e-6)
def _add_inverse_squares(totals: Floats, values: Floats, inner: Floats, weights: Floats) -> None:
    squares = np.empty((_COLUMNS, totals.shape[1]))
    for start in range(0, totals.shape[1], tile(_ROWS)):
        stop = min(start + tile(_ROWS), totals.shape[1])
        for group in range(len(inner)):
            for column in each_sliced(0, _COLUMNS):
                for row in each_sliced(start, stop):
                    squares[column, row] = 0
            _add_to_rows(squares, values, inner[group], start, stop)
            for column in each_sliced(0, _COLUMNS):
                for row in each_sliced(start, stop):
                    squares[column, row] = 1 / np.square(squares[column, row])
            _add_to_rows(totals, squares, weights[group], start, stop)


@kernel
def _add_to_rows(totals: Floats, values: Floats, weights: Floats, start: int, stop: int) -> None:
    """Add four terms at a time, to save loading and storing the totals. Rows are the last axis."""
    last = len(values) - 1
    for a in range(0, len(values), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for output in each_sliced(0, len(totals)):
            of_a, of_b = weights[output, a], weights[output, a + 1]
            of_c, of_d = weights[output, a + 2], weights[output, a + 3]
            for row in each_sliced(start, stop):
                terms = outer(of_a, values[a, row])
                terms += outer(of_b, values[b, row])
                terms += outer(of_c, values[c, row])
                terms += outer(of_d, values[d, row])
                totals[output, row] += terms


def chosen_products(values: Floats, weights: Floats, chosen: Codes) -> Floats:
    """Return, for each row of `values`, its products with the rows of `weights` that it chose."""
    values = np.ascontiguousarray(values)
    return np.array([np.einsum("rk,rk->r", values, weights[own]) for own in chosen.T]).T
