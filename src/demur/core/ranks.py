"""The conformal rank, computed here and nowhere else."""

import math
from fractions import Fraction


def conformal_rank(rows: int, alpha: Fraction) -> int:
    """Return k = ⌈(1 − alpha)(n + 1)⌉: the threshold is the k-th smallest of n scores.

    Where k > n the threshold is +∞. Capping k at n would lose coverage.

    >>> conformal_rank(99, Fraction(45, 100))
    55
    """
    return math.ceil((1 - alpha) * (rows + 1))


def rows_needed(alpha: Fraction) -> int:
    """Return the fewest hold-out rows that can show an error rate of alpha: ⌈1/alpha⌉ − 1."""
    return math.ceil(1 / alpha) - 1
