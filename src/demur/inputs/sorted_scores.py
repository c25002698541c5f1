"""Scores sorted within each cell: all that calibration keeps of a hold-out."""

from dataclasses import dataclass

import numpy as np

from demur.base.intrinsics import either
from demur.base.kernels import kernel
from demur.inputs.arrays import Codes, Floats, Integers, kernel_form


@dataclass(frozen=True)
class SortedScores:
    """Cell c holds `values[starts[c]:starts[c + 1]]`, in float64 and ascending."""

    values: Floats
    starts: Integers

    @classmethod
    def of(cls, scores: Floats, cells: Codes, cell_count: int) -> "SortedScores":
        starts = np.zeros(cell_count + 1, np.int64)
        if cell_count == 1:
            starts[1] = len(scores)
            return cls(np.sort(scores).astype(np.float64, copy=False), starts)
        values = _gathered_by_cell(kernel_form(scores, np.float64), kernel_form(cells), starts)
        several = np.flatnonzero(np.diff(starts) > 1)
        for start, stop in zip(starts[several].tolist(), starts[several + 1].tolist(), strict=True):
            values[start:stop].sort()
        return cls(values, starts)

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @property
    def cells(self) -> Codes:
        """The cell of each value."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), self.sizes)

    def __getitem__(self, cell: int) -> Floats:
        return self.values[self.starts[cell] : self.starts[cell + 1]]


@kernel
def _gathered_by_cell(scores: Floats, cells: Codes, starts: Integers) -> Floats:
    """Fill in `starts`, and return the scores with each cell's together."""
    for cell in cells:
        starts[np.uint64(cell + 1)] += 1
    starts[:] = np.cumsum(starts)
    values, next_place = np.empty(len(scores)), starts.astype(np.uint64)
    for row, cell in enumerate(cells):
        values[next_place[np.uint64(cell)]] = scores[row]
        next_place[np.uint64(cell)] += np.uint64(1)
    return values


def order_by_cell(scores: Floats, cells: Codes) -> Integers:
    """Return the order of `SortedScores.of`, for columns that go with the scores."""
    by_score = np.argsort(scores)
    keys = cells[by_score]
    # NumPy's stable sort is a linear radix sort for 16-bit keys.
    small = keys.max(initial=0) < 1 << 16
    return by_score[np.argsort(keys.astype(np.uint16) if small else keys, kind="stable")]


@kernel(inline="always")
def first_at_least(values: Floats, start: int, stop: int, score: float) -> int:
    """Return the first place in `start:stop` whose value is ≥ `score`, or else `stop`."""
    # Unsigned indices skip the check for negative ones.
    low, size = np.uint64(start), np.uint64(stop - start)
    one = np.uint64(1)
    while size > one:
        half = size >> one
        low = either(values[low + half - one] < score, low + half, low)
        size -= half
    if size:
        low += np.uint64(values[low] < score)
    return np.int64(low)  # type: ignore[return-value]


@kernel
def find_places(
    values: Floats, starts: Integers, scores: Floats, cells: Codes, places: Codes
) -> None:
    """Fill in `first_at_least` of each score in its cell, or in cell 0 if that is negative.

    Many searches take each step together, so that none waits for its own last load.
    """
    one, together = np.uint64(1), 64
    lows, sizes = np.empty(together, np.uint64), np.empty(together, np.uint64)
    for first in range(0, len(scores), together):
        sought, own_cells = scores[first : first + together], cells[first : first + together]
        largest = one
        for row in range(len(sought)):
            cell = np.uint64(max(own_cells[row], 0))
            lows[row], sizes[row] = starts[cell], starts[cell + one] - starts[cell] + 1
            largest = max(largest, sizes[row])
        while largest > one:
            for row in range(len(sought)):
                half = sizes[row] >> one
                below = values[max(lows[row] + half, one) - one] < sought[row]
                lows[row] += half * np.uint64(below)
                sizes[row] -= half
            largest -= largest >> one
        for row in range(len(sought)):
            places[np.uint64(first + row)] = lows[row]
