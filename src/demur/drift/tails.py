"""Exact upper tails of error counts, in single cells and in unions of independent cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.inputs.arrays import Floats, Integers


@dataclass(frozen=True)
class ErrorCounts:
    """The errors seen in each cell, and the chance of each count if all is well."""

    seen: Integers
    chances: Sequence[Floats]

    @classmethod
    def under(cls, law: Any, seen: Integers, most: Integers, *shapes: Any) -> "ErrorCounts":
        """`law` is a discrete SciPy distribution, and `shapes` are its parameters in each cell."""
        sizes = most + 1
        starts = np.cumsum(sizes) - sizes
        counts = np.arange(sizes.sum()) - np.repeat(starts, sizes)
        chances = law.pmf(counts, *(np.repeat(shape, sizes) for shape in shapes))
        chances[starts[most == 0]] = 1
        return cls(seen, np.split(chances, starts[1:]))

    def p_value(self, cells: Integers) -> float:
        """Return the chance of at least as many errors as these cells have together."""
        from scipy.signal import convolve

        parts = [self.chances[cell] for cell in cells]
        while len(parts) > 1:  # in pairs, so that each count is convolved only log(cells) times
            pairs = zip(parts[::2], parts[1::2], strict=False)
            parts = [convolve(*pair) for pair in pairs] + parts[len(parts) // 2 * 2 :]
        return float(np.clip(parts[0][self.seen[cells].sum() :].sum(), 0, 1))
