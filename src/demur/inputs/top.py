"""One value of each row of a matrix: the largest, or that of a given column."""

import numpy as np

from demur.base.kernels import kernel
from demur.inputs.arrays import Array, Codes, Floats

# From this many columns, two vectorised passes over a row beat one scalar pass.
WIDE = 32


def find_top(block: Floats, columns: Codes, scores: Floats) -> None:
    """Fill in each row's first largest column and its value, or −1 and NaN if the row has a NaN."""
    if block.shape[1] < WIDE:
        _find_top_narrow(block, columns, scores)
    else:
        _find_top_wide(block, block.view(f"i{block.itemsize}"), columns, scores)


@kernel
def _find_top_narrow(block: Floats, columns: Codes, scores: Floats) -> None:
    for row in range(len(block)):
        best, column, has_nan = block[row, 0], 0, False
        for other in range(block.shape[1]):
            value = block[row, other]
            has_nan |= value != value
            column = other if value > best else column
            best = value if value > best else best
        columns[row] = -1 if has_nan else column
        scores[row] = np.nan if has_nan else best


@kernel
def _find_top_wide(block: Floats, bits: Array, columns: Codes, scores: Floats) -> None:
    # LLVM vectorises a maximum of integers, but not of floats. Floats that are not negative are in
    # the order of their bits, and negative ones in the reverse order.
    width = block.shape[1]
    for row in range(len(block)):
        highest = lowest = bits[row, 0]
        for other in range(width):
            highest, lowest = max(highest, bits[row, other]), min(lowest, bits[row, other])
        best, first = highest if highest >= 0 else lowest, np.int32(width)
        for other in range(width):
            place = np.int32(other) if bits[row, other] == best else np.int32(width)
            first = min(first, np.int32(-1) if np.isnan(block[row, other]) else place)
        columns[row] = first
        scores[row] = np.nan if first < 0 else block[row, first]


@kernel
def pick(block: Array, columns: Codes) -> Array:
    """Return one value of each row. What a negative column gives means nothing."""
    found = np.empty(len(columns), block.dtype)
    for row, column in enumerate(columns):
        found[row] = block[row, np.uint32(max(column, 0))]
    return found
