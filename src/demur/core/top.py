"""The likeliest class of each row."""

import numpy as np

from demur.core.arrays import Codes, Floats
from demur.core.kernels import kernel

# From this many columns, two vectorised passes over a row beat one scalar pass.
WIDE = 48


@kernel
def find_top(block: Floats, columns: Codes, scores: Floats) -> None:
    """Fill in each row's first largest column and its value, or −1 and NaN if the row has a NaN."""
    width = block.shape[1]
    for row in range(len(block)):
        best, column, has_nan = block[row, 0], 0, False
        if width < WIDE:
            for other in range(width):
                value = block[row, other]
                has_nan |= value != value
                column = other if value > best else column
                best = value if value > best else best
        else:
            best, first = _largest(block[row]), np.int32(width)
            for other in range(width):
                value = block[row, other]
                place = np.int32(other) if value == best else np.int32(width)
                first = min(first, np.int32(-1) if value != value else place)
            column, has_nan = int(first), bool(first < 0)
        columns[row] = -1 if has_nan else column
        scores[row] = np.nan if has_nan else best


@kernel(fastmath={"nnan", "nsz", "reassoc"})
def _largest(values: Floats) -> float:
    best = values[0]
    for position in range(len(values)):
        best = values[position] if values[position] > best else best
    return best  # type: ignore[no-any-return]
