"""The laws of counts that exact tests need. Importing SciPy would double a small job's time."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

log_gamma = np.vectorize(math.lgamma, otypes=[float])


@dataclass(frozen=True)
class Law:
    """The `chances` of the counts from `least` upwards. Other counts are too rare for a float."""

    least: int
    chances: NDArray[np.float64]

    def at_most(self, count: Any) -> float:
        return min(1.0, float(self.chances[: max(0, count + 1 - self.least)].sum()))

    def at_least(self, count: Any) -> float:
        return min(1.0, float(self.chances[max(0, count - self.least) :].sum()))

    def rare_counts(self, tail: float) -> int:
        """Return how many counts, from 0 upwards, have together a chance of at most `tail`."""
        return self.least + int(np.count_nonzero(self.chances.cumsum() <= tail))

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


def binomial_tails(
    counts: NDArray[np.int64], rows: NDArray[np.int64], chance: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the chance of fewer than each count, and of just as many. None is above its mean.

    >>> [tail.round(9) for tail in binomial_tails(np.array([0, 2]), np.array([2, 4]), 0.5)]
    [array([0.    , 0.3125]), array([0.25 , 0.375])]
    """
    ways = log_gamma(rows + 1) - log_gamma(counts + 1) - log_gamma(rows - counts + 1)
    with np.errstate(under="ignore"):
        exact = np.exp(ways + counts * math.log(chance) + (rows - counts) * math.log1p(-chance))
        fewer, last, steps = np.zeros(len(rows)), exact.copy(), np.arange(32.0)
        # Under the mean the chances fall ever faster, so each sum soon stops growing.
        while len(own := np.flatnonzero(last > 1e-17 * fewer)):
            count = np.maximum(counts[own, None] - steps, 0)
            ratios = count * (1 / chance - 1) / (rows[own, None] + 1 - count)
            chances = last[own, None] * np.cumprod(ratios, axis=1)
            fewer[own] += chances.sum(axis=1)
            last[own], steps = chances[:, -1], steps + len(steps)
    return fewer, exact


def gamma_quantile(shape: int, tail: float) -> float:
    """Return what a sum of `shape` unit exponentials passes with the chance `tail`, rounded up.

    It passes x just when a Poisson count of mean x is under `shape`.

    >>> round(gamma_quantile(1, 0.05), 4)
    2.9957
    """
    counts, step = np.arange(shape), 2.0**-20
    log_factorials = log_gamma(counts + 1)

    def is_enough(steps: int) -> bool:
        x = steps * step
        return bool(
            np.logaddexp.reduce(counts * math.log(x) - log_factorials) - x <= math.log(tail)
        )

    most = 2 * (shape - math.log(tail))  # by Chernoff's bound
    return step * bisect_left(range(math.ceil(most / step)), True, 1, key=is_enough)


def _from_ratios(least: int, ratios: NDArray[np.float64]) -> Law:
    """Multiply the ratios of neighbouring chances outwards from the mode, so none overflows."""
    mode = int(np.count_nonzero(ratios > 1))
    with np.errstate(under="ignore"):
        below = np.cumprod(1 / ratios[:mode][::-1])[::-1]
        chances = np.concatenate([below, [1.0], np.cumprod(ratios[mode:])])
        return _trimmed(least, chances / chances.sum())


def _trimmed(least: int, chances: NDArray[np.float64]) -> Law:
    first, last = np.flatnonzero(chances >= np.finfo(float).tiny)[[0, -1]]
    return Law(int(least + first), chances[first : last + 1])
