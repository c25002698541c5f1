"""How many of the hold-out's rows to learn from, and whether what they taught is worth using.

Rows are taken in a random order, and whether to take more depends only on those already taken.
So the rest stay exchangeable with the batch, wherever that stops.
"""

import numpy as np

from demur.core.arrays import Floats, Mask

FEWEST_ROWS = 500
FIRST_SHARE, FEWEST_FIRST = 0.15, 100
# Past these, a fit takes longer but learns little more.
MOST_ROWS, MOST_VALUES = 10_000, 20_000_000
# The share to learn from once the risk is seen to fall by at least so much.
SHARE_BY_GAIN = ((0.3, 0.6), (0.1, 0.45), (0.0, 0.3))
# With this many wrong rows in each cell, further calibration rows add little.
AMPLE_ERRORS = 300
# The first fit apart, no row is taken that a cell needs to reach this many.
ROWS_A_CELL = 300
LEAST_STANDARD_ERRORS = 1.0
# Keeps the order apart from a shuffle that the user, or a rule, made with the same seed.
_STREAM = 0x5EF1E


class Split:
    """The rows that may be learnt from, in order. That depends on the seed and the shape alone."""

    def __init__(self, rows: int, width: int, seed: int) -> None:
        self.rows = rows
        most = min(rows, MOST_ROWS, max(MOST_VALUES // width, FEWEST_FIRST))
        self.order = np.random.default_rng([seed, _STREAM]).choice(rows, most, replace=False)
        self.first_size = min(most, max(int(FIRST_SHARE * rows), FEWEST_FIRST))

    def next_size(self, size: int, gain: float, error: float, cells: int) -> int:
        """Return how many rows to learn from, given what the first `size` showed."""
        share = next((share for least, share in SHARE_BY_GAIN if gain > least), 0)
        if error * self.rows / cells > 2 * AMPLE_ERRORS:
            share = max(share, 0.45)
        wanted = min(int(share * self.rows), self.rows - ROWS_A_CELL * cells, len(self.order))
        return wanted if wanted > 1.25 * size else size


def gain_over_plain(score: Floats, wrong: Mask, plain_score: Floats, plain_wrong: Mask) -> float:
    """Return by what share a ranking's risk is under the plain one's, or 0 if it may be chance."""
    plain = _risks(plain_score, plain_wrong)
    saved = plain - _risks(score, wrong)
    if saved.mean() <= LEAST_STANDARD_ERRORS * saved.std() / np.sqrt(len(saved)):
        return 0.0
    return float(saved.sum() / plain.sum())


def _risks(score: Floats, wrong: Mask) -> Floats:
    """Return each row's part in the area under the curve of error against share accepted."""
    ranked = np.sort(score)
    below = (ranked.searchsorted(score, "left") + ranked.searchsorted(score, "right")) / 2
    return np.asarray(-np.log1p(-below / len(score)) * wrong)
