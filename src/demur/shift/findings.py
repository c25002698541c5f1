"""Which differences between a batch and the hold-out are beyond chance, and which are large.

Every p-value here is an upper bound that holds for exchangeable rows, with ties and at any size.
"""

import math
from dataclasses import dataclass

import numpy as np

from demur.base.wording import option
from demur.inputs.arrays import Array, Floats, Mask

# Each of three kinds of test may raise this share of false alarms: under 1e-4 in all.
FALSE_ALARMS = 3e-5
# A difference in shares is large from LARGE_GAP, or from LARGE_TAIL_GAP if it is also manyfold.
LARGE_GAP = 0.10
LARGE_TAIL_GAP, LARGE_TAIL_RATIO = 0.04, 4

RELABEL = (
    "Label a random sample of the {}s that you want answers for, and use that as the hold-out."
)
ALLOW_SHIFT = "To go on without the promise, pass " + option("allow_shift", True) + "."


@dataclass(frozen=True)
class Finding:
    """A difference that chance does not explain. `gap` is its size, as a share of rows."""

    gap: float
    large: bool
    evidence: str
    is_lower: bool = False
    cause: str = ""


def evidence_needed(tests: float) -> float:
    """Return −log of the p-value that each of this many tests must reach."""
    return math.log(tests / FALSE_ALARMS)


def shares_differ(held_part: Array, held: Array, seen_part: Array, seen: Array, tests: int) -> Mask:
    """Tell which of `tests` two-by-two tables are beyond chance, by Chernoff bounds on the tail."""
    limit, both, rows = evidence_needed(max(tests, 1)), held_part + seen_part, held + seen
    # Pearson's statistic is at least the two surprises together, and needs no logarithm.
    pearson = (held_part * (1.0 * seen) - seen_part * (1.0 * held)) ** 2 * rows
    beyond: Mask = pearson > limit * held * seen * both * (rows - both)
    if beyond.any():
        tables = np.array(np.broadcast_arrays(held_part, held, seen_part, seen), float)[:, beyond]
        parts, wholes = tables[::2], tables[1::2]
        pooled = parts.sum(axis=0) / wholes.sum(axis=0)
        surprises = _surprise(parts, wholes * pooled)
        surprises += _surprise(wholes - parts, wholes * (1 - pooled))
        # Each side alone bounds a hypergeometric tail (Hoeffding 1963). So do both together, over
        # the chance of the pooled total, which is at least 1 / √(8 N p q).
        spread = wholes.sum(axis=0) * pooled * (1 - pooled)
        together = surprises.sum(axis=0) - np.log(8 * spread) / 2
        beyond[beyond] = np.maximum(surprises.max(axis=0), together) > limit
    return beyond


def _surprise(seen: Floats, expected: Floats) -> Floats:
    """Return one term of the Kullback–Leibler divergence, times the number of rows."""
    return np.asarray(seen * np.log(np.where(seen > 0, seen / expected, 1)))


def is_large(first: Floats, second: Floats) -> Mask:
    gap = np.abs(first - second)
    rarer = np.minimum(np.minimum(first, second), 1 - np.maximum(first, second))
    manyfold = rarer + gap >= LARGE_TAIL_RATIO * rarer
    return np.asarray((gap >= LARGE_GAP) | ((gap >= LARGE_TAIL_GAP) & manyfold))
