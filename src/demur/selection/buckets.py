"""A row's bucket is V(score): how many wrong hold-out rows of its cell score at least as much."""

from functools import cached_property

import numpy as np

from demur.base.kernels import kernel
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Integers, Precision
from demur.inputs.sorted_scores import SortedScores, find_places
from demur.selection.holdout import HoldOut


class Buckets:
    """The buckets of all cells, end to end. Cell c has `starts[c]:starts[c + 1]`.

    Two more come last: one for rows whose cell or label the hold-out lacks, one for rows set aside.
    """

    def __init__(self, holdout: HoldOut, precision: Precision) -> None:
        self._score, self._cell = holdout.score_in(precision), holdout.cell
        cells, wrong = len(holdout.layout), holdout.wrong
        self.wrong = SortedScores.of(self._score[wrong], self._cell[wrong], cells)
        #: n, for each cell.
        self.holdout_rows: Integers = np.bincount(self._cell, minlength=cells)
        self.starts: Integers = self.wrong.starts + np.arange(cells + 1)
        #: The cell of each bucket, and its V.
        self.cell = np.repeat(np.arange(cells), self.wrong.sizes + 1)
        self.errors: Integers = np.arange(len(self.cell)) - self.starts[self.cell]

    def __len__(self) -> int:
        return len(self.cell)

    def of(self, score: Floats, cell: Codes) -> Codes:
        """Return each row's bucket."""
        buckets = np.empty(len(score), np.int32)
        values, starts = self.wrong.values, self.wrong.starts
        map_blocks(
            lambda rows: _find_buckets(score[rows], cell[rows], values, starts, buckets[rows]),
            len(score),
            width=8,
        )
        return buckets

    def count(self, buckets: Codes) -> Integers:
        counts = np.zeros(len(self) + 2, np.int64)
        _tally(buckets, counts)
        return counts

    def running_total(self, counts: Integers) -> Integers:
        """Add up each bucket's count and those of the better buckets of its cell."""
        total = np.concatenate([[0], np.cumsum(counts[: len(self)])])
        return np.asarray(total[1:] - total[self.starts[self.cell]])

    @cached_property
    def of_holdout(self) -> Codes:
        return self.of(self._score, self._cell)

    @cached_property
    def holdout_total(self) -> Integers:
        """N: the hold-out rows in each bucket or a better one."""
        return self.running_total(self.count(self.of_holdout))

    @cached_property
    def floors(self) -> Floats:
        """The next wrong score under each bucket: its rows score above that."""
        place = self.wrong.starts[self.cell + 1] - 1 - self.errors
        place[self.starts[1:] - 1] = -1
        return np.asarray(np.append(self.wrong.values, -np.inf)[place])

    @cached_property
    def p_values(self) -> Floats:
        """Equation 5 of Sun and Xia, for each bucket."""
        return np.append((1 + self.errors) / (1 + self.wrong.sizes[self.cell]), [1, np.nan])


@kernel
def _find_buckets(
    score: Floats, cell: Codes, wrong: Floats, starts: Integers, buckets: Codes
) -> None:
    find_places(wrong, starts, score, cell, buckets)
    end = len(wrong) + len(starts) - 1
    for row in range(len(score)):
        if cell[row] < 0:
            buckets[row] = end + 2 + cell[row]
        else:
            errors = starts[np.uint32(cell[row] + 1)] - buckets[row]
            buckets[row] = starts[np.uint32(cell[row])] + cell[row] + errors


@kernel
def _tally(buckets: Codes, counts: Integers) -> None:
    for bucket in buckets:
        counts[np.uint32(bucket)] += 1
