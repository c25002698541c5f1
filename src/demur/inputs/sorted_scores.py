"""Scores sorted within each stratum: all that calibration keeps of a hold-out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import count, each_sliced, either, larger, smaller, tile
from demur.inputs.arrays import Codes, Floats, Integers, kernel_form
from demur.inputs.factorize import tally

# More would not stay in the cache.
MOST_STRIPS = 1 << 15


@dataclass(frozen=True)
class SortedScores:
    """Stratum s holds `values[starts[s]:starts[s + 1]]`, in float64 and ascending."""

    values: Floats
    starts: Integers

    @classmethod
    def of(cls, scores: Floats, stratum: Codes, strata: int) -> SortedScores:
        if strata == 1:
            return cls(np.sort(scores).astype(np.float64, copy=False), np.array([0, len(scores)]))
        starts = np.append(0, tally(stratum, strata).cumsum())
        values = scores[_stable_order(stratum)].astype(np.float64, copy=False)
        several = np.flatnonzero(np.diff(starts) > 1)
        for start, stop in zip(starts[several].tolist(), starts[several + 1].tolist(), strict=True):
            values[start:stop].sort()
        return cls(values, starts)

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @property
    def stratum(self) -> Codes:
        """The stratum of each value."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), self.sizes)

    def at_ranks(self, ranks: Integers) -> Floats:
        """Return each stratum's k-th smallest score: −∞ where k < 1, and +∞ where it has fewer."""
        found = np.where(ranks > 0, np.inf, -np.inf)
        held = (ranks > 0) & (ranks <= self.sizes)
        found[held] = self.values[(self.starts[:-1] + ranks - 1)[held]]
        return found

    def __getitem__(self, stratum: int) -> Floats:
        return self.values[self.starts[stratum] : self.starts[stratum + 1]]

    def part(self, strata: slice) -> SortedScores:
        starts = self.starts[strata.start : strata.stop + 1]
        return SortedScores(self.values[starts[0] : starts[-1]], starts - starts[0])

    def places(self, scores: Floats, stratum: Codes) -> Codes:
        """Return the first place in each score's stratum whose value is at least that."""
        places = np.empty(len(scores), np.int32)
        own = kernel_form(self.values), kernel_form(self.starts)
        _find_places(*own, kernel_form(scores), kernel_form(stratum), places)
        return places

    def fill_places(self, scores: Floats, stratum: Codes, places: Codes) -> None:
        """Do `places` in fewer steps, by searching only the strip that each score falls in."""
        grid, starts = self._strips
        _find_strips(kernel_form(scores, np.float64), kernel_form(stratum), *grid, places)
        _find_places(self.values, starts, scores, places, places)

    @cached_property
    def _strips(self) -> tuple[tuple[float, float, int], Integers]:
        """Equal steps of score that cut up every stratum, and where each one's values start."""
        strata, finite = len(self.starts) - 1, self.values[np.isfinite(self.values)]
        strips = max(1, min(4 * len(finite), MOST_STRIPS) // strata)
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
        grid = low, strips / max(high - low, 1e-300), strips
        strip = np.empty(len(self.values), np.int32)
        _find_strips(kernel_form(self.values), kernel_form(self.stratum), *grid, strip)
        return grid, np.append(0, tally(strip, strata * strips).cumsum())


def order_by_stratum(scores: Floats, stratum: Codes) -> Integers:
    """Return the order of `SortedScores.of`, for columns that go with the scores."""
    by_score = np.argsort(scores)
    return by_score[_stable_order(stratum[by_score])]


def rows_of_each(codes: Codes | Integers, count: int) -> Iterator[tuple[int, Integers]]:
    """Yield each code from 0 to under `count` that some rows have, and those rows, in order."""
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], np.arange(count + 1))
    for code in np.flatnonzero(np.diff(starts)).tolist():
        yield code, order[starts[code] : starts[code + 1]]


def _stable_order(stratum: Codes) -> Integers:
    # NumPy's stable sort is a linear radix sort for keys of 8 and 16 bits.
    return np.argsort(stratum.astype(np.min_scalar_type(stratum.max(initial=0))), kind="stable")


@kernel
def _find_strips(
    scores: Floats, stratum: Codes, low: float, scale: float, strips: int, found: Codes
) -> None:
    """A higher score is never in a lower strip, and the searches need no more than that."""
    for row in each_sliced(0, len(scores)):
        strip = smaller(strips - 1.0, larger(0.0, (scores[row] - low) * scale))
        found[row] = np.maximum(stratum[row], 0) * strips + np.int32(strip)


@kernel(inline="always")
def first_at_least(values: Floats, start: int, stop: int, score: float) -> int:
    """Return the first place in `start:stop` whose value is ≥ `score`, or else `stop`."""
    if len(values) == 0:
        return np.int64(start)  # type: ignore[return-value]
    # Unsigned indices skip the check for negative ones.
    low, size = np.uint64(start), np.uint64(stop - start)
    one, last = np.uint64(1), np.uint64(len(values) - 1)
    while count(size > one):
        half = size >> one
        low = either(values[low + half - one] < score, low + half, low)
        size = size - half
    past = (size > 0) & (values[np.minimum(low, last)] < score)
    return np.int64(low + np.uint64(past))  # type: ignore[return-value]


@kernel
def _find_places(
    values: Floats, starts: Integers, scores: Floats, strata: Codes, places: Codes
) -> None:
    """Fill in `first_at_least` of each score in its stratum, or in stratum 0 if that is negative.

    Many searches take each step together, so that none waits for its own last load.
    """
    one, together = np.uint64(1), tile(64)
    lows, sizes = np.empty(together, np.uint64), np.empty(together, np.uint64)
    for first in range(0, len(scores), together):
        rows = slice(first, first + together)
        sought, own_strata, found = scores[rows], strata[rows], places[rows]
        for row in each_sliced(0, len(sought)):
            stratum = np.uint64(np.maximum(own_strata[row], 0))
            lows[row], sizes[row] = starts[stratum], starts[stratum + one] - starts[stratum] + 1
        largest = sizes[: len(sought)].max()
        while largest > one:
            for row in each_sliced(0, len(sought)):
                half = sizes[row] >> one
                below = values[np.maximum(lows[row] + half, one) - one] < sought[row]
                lows[row] += half * np.uint64(below)
                sizes[row] -= half
            largest -= largest >> one
        for row in each_sliced(0, len(sought)):
            found[row] = lows[row]
