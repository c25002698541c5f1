"""The laws of counts that exact tests need. `scipy.stats` takes longer to import than a job to run.

Each is built from the ratios of neighbouring chances, so that no large factorials cancel.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Law:
    """The `chances` of the counts from `least` upwards. Other counts are too rare for a float."""

    least: int
    chances: NDArray[np.float64]

    def at_most(self, count: Any) -> float:
        return min(1.0, float(self.chances[: max(0, count + 1 - self.least)].sum()))

    def at_least(self, count: Any) -> float:
        return min(1.0, float(self.chances[max(0, count - self.least) :].sum()))

    def __add__(self, other: Law) -> Law:
        """Return the law of the sum of two independent counts."""
        return _trimmed(self.least + other.least, np.convolve(self.chances, other.chances))


def binomial(rows: Any, chance: float) -> Law:
    """Return the law of the marked among `rows`, each marked with a chance under 1.

    >>> binomial(2, 0.5).chances
    array([0.25, 0.5 , 0.25])
    """
    count = np.arange(rows, dtype=float)
    return _from_ratios(0, (rows - count) * chance / ((count + 1) * (1 - chance)))


def hypergeometric(rows: Any, marked: Any, drawn: Any) -> Law:
    """Return the law of the marked among `drawn` of the rows, drawn without replacement."""
    least = max(0, drawn + marked - rows)
    count = np.arange(least, min(marked, drawn), dtype=float)
    ways = (marked - count) * (drawn - count)
    return _from_ratios(least, ways / ((count + 1) * (rows - marked - drawn + count + 1)))


def beta_binomial(rows: Any, a: float, b: float) -> Law:
    """Return the binomial law whose chance is drawn from Beta(a, b)."""
    count = np.arange(rows, dtype=float)
    return _from_ratios(0, (rows - count) * (count + a) / ((count + 1) * (rows - count - 1 + b)))


def _from_ratios(least: int, ratios: NDArray[np.float64]) -> Law:
    """Multiply outwards from the likeliest count, so that nothing overflows."""
    mode = int(np.count_nonzero(ratios > 1))
    with np.errstate(under="ignore"):
        below = np.cumprod(1 / ratios[:mode][::-1])[::-1]
        chances = np.concatenate([below, [1.0], np.cumprod(ratios[mode:])])
        return _trimmed(least, chances / chances.sum())


def _trimmed(least: int, chances: NDArray[np.float64]) -> Law:
    first, last = np.flatnonzero(chances >= np.finfo(float).tiny)[[0, -1]]
    return Law(int(least + first), chances[first : last + 1])
