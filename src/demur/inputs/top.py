"""One value of each row of a matrix: the largest, that of a given column, or the sum."""

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import across, each, each_sliced, either, fold
from demur.inputs.arrays import Array, Codes, Floats

# From this many columns, two vectorised passes over a row beat one scalar pass.
WIDE = 32
# From this many, NumPy's sum of a row beats a sum in sequence.
WIDE_FOR_SUMS = 80


def find_top(block: Floats, columns: Codes, scores: Floats) -> None:
    """Fill in each row's first largest column and its value, or −1 and NaN if the row has a NaN."""
    if block.shape[1] < WIDE:
        _find_top_narrow(block, columns, scores)
    else:
        _find_top_wide(block, block.view(f"i{block.itemsize}"), columns, scores)


@kernel
def _find_top_narrow(block: Floats, columns: Codes, scores: Floats) -> None:
    for row in each_sliced(0, len(block)):
        best, column, has_nan = block[row, 0], 0, False
        for other in range(block.shape[1]):
            value = block[row, other]
            has_nan |= value != value
            column = either(value > best, other, column)
            best = either(value > best, value, best)
        columns[row] = either(has_nan, -1, column)
        scores[row] = either(has_nan, np.nan, best)


@kernel
def _find_top_wide(block: Floats, bits: Array, columns: Codes, scores: Floats) -> None:
    # LLVM vectorises a maximum of integers, but not of floats. Floats that are not negative are in
    # the order of their bits, and negative ones in the reverse order.
    width = block.shape[1]
    for row in each(len(block)):
        highest = lowest = bits[row, 0]
        for other in across(0, width):
            value = bits[row, other]
            highest, lowest = fold(np.maximum, highest, value), fold(np.minimum, lowest, value)
        best, first = either(highest >= 0, highest, lowest), np.int32(width)
        for other in across(0, width):
            place = either(bits[row, other] == best, np.int32(other), np.int32(width))
            place = either(np.isnan(block[row, other]), np.int32(-1), place)
            first = fold(np.minimum, first, place)
        columns[row] = first
        scores[row] = either(first < 0, np.nan, block[row, first])


@kernel
def pick(block: Array, columns: Codes) -> Array:
    """Return one value of each row. What a negative column gives means nothing."""
    found = np.empty(len(columns), block.dtype)
    for row in each(len(columns)):
        found[row] = block[row, np.uint32(np.maximum(columns[row], 0))]
    return found


def row_sums(block: Floats) -> Floats:
    """Add up each row of a C-ordered block, in an order that depends only on its width."""
    return _narrow_row_sums(block) if block.shape[1] < WIDE_FOR_SUMS else block.sum(axis=1)


@kernel
def _narrow_row_sums(block: Floats) -> Floats:
    sums = np.empty(len(block), block.dtype)
    for row in each(len(block)):
        total = block.dtype.type(0)
        for column in range(block.shape[1]):
            total += block[row, column]
        sums[row] = total
    return sums
