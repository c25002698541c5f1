"""The conformal rank, computed here and nowhere else."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.base.laws import binomial


def conformal_rank(rows: int, alpha: Fraction) -> int:
    """Return k = ⌈(1 − alpha)(n + 1)⌉: the threshold is the k-th smallest of n scores.

    Where k > n the threshold is +∞. Capping k at n would lose coverage.

    >>> conformal_rank(99, Fraction(45, 100))
    55
    """
    return rows + 1 - (int(rows) + 1) * alpha.numerator // alpha.denominator


def conformal_ranks(
    sizes: NDArray[np.int64], alpha: Fraction, risk: Fraction | None = None
) -> NDArray[np.int64]:
    """Return the rank for each hold-out size: the conformal rank, unless a `risk` is given.

    With `risk`, it is the lowest rank whose coverage falls under 1 − alpha for at most that share
    of hold-outs. The k-th smallest of n covers a Beta(k, n + 1 − k) share, so that chance is
    BinomialCDF(n − k; n, alpha) (Vovk 2012). Where no rank will do, it is n + 1.

    >>> conformal_ranks(np.array([5, 99]), Fraction(1, 10), risk=Fraction(1, 20))
    array([ 6, 95])
    """
    distinct, places = np.unique(sizes, return_inverse=True)
    if risk is None:
        return np.array([conformal_rank(size, alpha) for size in distinct.tolist()])[places]
    return np.array([_confident_rank(size, alpha, risk) for size in distinct.tolist()])[places]


@lru_cache(4096)
def _confident_rank(rows: int, alpha: Fraction, risk: Fraction) -> int:
    return rows + 1 - binomial(rows, float(alpha)).rare_counts(float(risk))


def rows_needed(alpha: Fraction | float, risk: Fraction | float | None = None) -> int:
    """Return the fewest hold-out rows that can show an error rate of alpha: ⌈1/alpha⌉ − 1.

    With `risk`, as in `conformal_ranks`, it is the least n with (1 − alpha)^n ≤ risk.
    """
    if risk is None:
        return math.ceil(1 / alpha) - 1
    return math.ceil(math.log(risk) / math.log1p(-alpha))


def conforms(scores: NDArray[np.floating[Any]], place: int, alpha: Fraction) -> bool:
    """Tell whether one score is within the conformal threshold of the others. NaN is."""
    return int(np.count_nonzero(scores < scores[place])) < conformal_rank(len(scores) - 1, alpha)
