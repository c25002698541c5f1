"""PSP's post-classification step (Sun and Xia, equations 5 to 7), on counts.

A row's bucket is V(score): how many wrong hold-out rows of its stratum score at least as much. A
stratum accepts its buckets up to the last one with (1 + V) / (1 + n) ≤ alpha · R / m, where R of
its m batch rows are in that bucket or a better one.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import each, either
from demur.base.levels import level_above
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Integers, Mask
from demur.inputs.factorize import tally
from demur.inputs.sorted_scores import SortedScores
from demur.selection import shrinkage
from demur.selection.calibration_set import CalibrationSet, per_level


class Buckets:
    """The buckets of all strata, end to end. Stratum s has `starts[s]:starts[s + 1]`.

    Two more come last: for rows whose stratum or label the hold-out lacks, and for those set aside.
    """

    def __init__(self, holdout: CalibrationSet) -> None:
        self.holdout = rows = holdout.thinned()
        strata, wrong = rows.strata, rows.is_error
        self.wrong = SortedScores.of(rows.score[wrong], rows.stratum[wrong], strata)
        #: n, for each stratum.
        self.holdout_rows = rows.sizes
        self.starts: Integers = self.wrong.starts + np.arange(strata + 1)
        #: The stratum of each bucket, and its V.
        self.stratum = np.repeat(np.arange(strata), self.wrong.sizes + 1)
        self.errors: Integers = np.arange(len(self.stratum)) - self.starts[self.stratum]

    def __len__(self) -> int:
        return len(self.stratum)

    def of(self, score: Floats, stratum: Codes) -> Codes:
        """Return each row's bucket."""
        buckets = np.empty(len(score), np.int32)
        # Buckets run down a stratum's wrong scores, and places run up them.
        mirrors = (self.starts[:-1] + self.wrong.starts[1:]).astype(np.int32)

        def find(rows: slice) -> None:
            self.wrong.fill_places(score[rows], stratum[rows], buckets[rows])
            _places_to_buckets(stratum[rows], mirrors, buckets[rows], len(self) + 2)

        map_blocks(find, len(score), width=8)
        return buckets

    def count(self, buckets: Codes) -> Integers:
        return tally(buckets, len(self) + 2)

    def running_total(self, counts: Integers) -> Integers:
        """Add up each bucket's count and those of the better buckets of its stratum."""
        total = np.concatenate([[0], np.cumsum(counts[: len(self)])])
        return np.asarray(total[1:] - total[self.starts[self.stratum]])

    @cached_property
    def of_holdout(self) -> Codes:
        return self.of(self.holdout.score, self.holdout.stratum)

    @cached_property
    def holdout_total(self) -> Integers:
        """N: the hold-out rows in each bucket or a better one."""
        return self.running_total(self.count(self.of_holdout))

    @cached_property
    def floors(self) -> Floats:
        """The next wrong score under each bucket: its rows score above that."""
        place = self.wrong.starts[self.stratum + 1] - 1 - self.errors
        place[self.starts[1:] - 1] = -1
        return np.asarray(np.append(self.wrong.values, -np.inf)[place])

    @cached_property
    def others(self) -> tuple[Integers, Integers]:
        """The wrong rows, and all the rows, that the other strata have above each floor."""

        def above(rows: Mask | slice) -> Integers:
            scores = np.sort(self.holdout.score[rows])
            below = np.searchsorted(scores, self.floors, "right")
            below[self.starts[1:] - 1] = 0
            own = self.running_total(self.count(self.of_holdout[rows]))
            return np.asarray(len(scores) - below - own)

        return above(self.holdout.is_error), above(slice(None))

    @cached_property
    def strength(self) -> Floats:
        return shrinkage.strengths(self.holdout.sizes, self.holdout.errors)[self.stratum]

    @cached_property
    def p_values(self) -> Floats:
        """Equation 5 of Sun and Xia, for each bucket."""
        return np.append((1 + self.errors) / (1 + self.wrong.sizes[self.stratum]), [1, np.nan])


@kernel
def _places_to_buckets(stratum: Codes, mirrors: Codes, buckets: Codes, unplaced: int) -> None:
    for row in each(len(stratum)):
        bucket = mirrors[np.uint32(np.maximum(stratum[row], 0))] - buckets[row]
        buckets[row] = either(stratum[row] < 0, unplaced + stratum[row], bucket)


# Not in the paper. A batch that accepts nothing counts as error-free, so many tiny batches can
# together err far above alpha. Where alpha · m is under this, R / m is capped by the share of
# hold-out and batch pooled, which is symmetric in the two and so keeps Theorems 1 and 2.
GUARD_BELOW = 10


class StepUp:
    """What one whole batch accepts, in each stratum.

    `levels` has each one's alpha. A stratum's `withheld` rows count in its m, but in no bucket.
    The `guard` is against small batches, which `is_large` rules out, and lucky strata.
    """

    def __init__(
        self,
        buckets: Buckets,
        counts: Integers,
        levels: Sequence[Fraction],
        guard: bool,
        withheld: Integers | int = 0,
        is_large: bool = False,
    ) -> None:
        self.buckets, self.counts, self.levels, self.guard = buckets, counts, levels, guard
        #: R for each bucket, and m for each stratum.
        self.batch_total = buckets.running_total(counts)
        self.batch_rows: Integers = self.batch_total[buckets.starts[1:] - 1] + withheld

        self.alpha = per_level(levels)
        safe = per_level(levels, lambda level: math.ceil(GUARD_BELOW / level))
        self.guarded: Mask = (
            (self.batch_rows < safe) & (self.batch_rows > 0) & (guard and not is_large)
        )
        self.shrinks = guard and buckets.holdout.strata > 1

        passing = np.where(self.passes(), np.arange(len(buckets)), -1)
        #: The last bucket that each stratum accepts, or −1.
        self.last: Integers = np.maximum.reduceat(passing, buckets.starts[:-1])
        up_to_last = np.arange(len(buckets)) <= self.last[buckets.stratum]
        self.accepts: Mask = np.append(up_to_last, [False, False])

    @cached_property
    def accepted_rows(self) -> Integers:
        return np.where(self.last >= 0, self.batch_total[self.last], 0)

    @cached_property
    def cutoffs(self) -> Floats:
        """The score above which each stratum accepts: infinite where it accepts no row."""
        return np.where(self.accepted_rows > 0, self.buckets.floors[self.last], np.inf)

    def best_bucket(self, stratum: int) -> int:
        """Return the first bucket of a stratum that has a batch row."""
        start, stop = self.buckets.starts[stratum : stratum + 2]
        return int(start + np.argmax(self.counts[start:stop] > 0))

    def passes(self, more_errors: int = 0, more_rows: int = 0, *, inside: bool = False) -> Mask:
        """Tell, exactly, which buckets may be the last accepted, with V and the R of R / m changed.

        With `inside`, tell where a threshold within the bucket might pass.
        """
        stratum = self.buckets.stratum
        errors = 1 + self.buckets.errors + more_errors
        holdout, batch = self.buckets.holdout_rows[stratum], self.batch_rows[stratum]
        passes = self._at_most_alpha(errors, 1 + holdout, self.batch_total + more_rows, batch)
        if self.guarded.any():
            pooled = self.buckets.holdout_total + self.batch_total
            capped = self._at_most_alpha(errors, 1 + holdout, pooled, holdout + batch)
            passes &= capped | ~self.guarded[stratum]
        if self.shrinks:
            passes &= self._shrunk(more_errors, inside) <= self.alpha[stratum]
        return passes

    def _shrunk(self, more_errors: int = 0, inside: bool = False) -> Floats:
        buckets, (wrong, rows) = self.buckets, self.buckets.others
        if inside:  # the fewest that can lie above such a threshold
            wrong = np.where(buckets.errors > 0, np.roll(wrong, 1), 0)
        holdout, batch = buckets.holdout_rows[buckets.stratum], self.batch_rows[buckets.stratum]
        own = (buckets.holdout_total + self.batch_total) * holdout / np.maximum(holdout + batch, 1)
        errors, others = buckets.errors + more_errors, wrong / np.maximum(rows, 1)
        return shrinkage.lowest_alpha(errors, own, others, buckets.strength)

    def _at_most_alpha(
        self, errors: Integers, holdout: Integers, chosen: Integers, rows: Integers
    ) -> Mask:
        """Tell where errors / holdout ≤ alpha · chosen / rows, and rows > 0."""
        stratum = self.buckets.stratum
        left, right = errors * rows.astype(float), self.alpha[stratum] * chosen * holdout
        result = (left <= right) & (rows > 0)
        # Floats settle all but the near ties. Python's integers, which cannot overflow, do those.
        for near in np.flatnonzero((np.abs(left - right) <= 1e-12 * left) & (left > 0)):
            level = self.levels[stratum[near]]
            allowed = level * int(chosen[near]) * int(holdout[near])
            result[near] = int(errors[near]) * int(rows[near]) <= allowed
        return np.asarray(result)

    @cached_property
    def plain_q_values(self) -> Floats:
        return self._lowest(self._plain)

    @cached_property
    def shrunk_q_values(self) -> Floats:
        """The q-values that a large batch would have."""
        return self._lowest(self._large) if self.shrinks else self.plain_q_values

    @cached_property
    def q_values(self) -> Floats:
        """The smallest alpha, of the 12 digits that one is read to, that accepts each bucket."""
        values = self.shrunk_q_values
        if self.guard:
            stratum = self.buckets.stratum
            holdout, batch = self.buckets.holdout_rows[stratum], self.batch_rows[stratum]
            pooled = self._ratio(self.buckets.holdout_total + self.batch_total, holdout + batch)
            unguarded = level_above(np.full(len(batch), GUARD_BELOW), np.maximum(batch, 1))
            capped = self._lowest(np.maximum(pooled, self._large))
            values = np.minimum(capped, np.maximum(values, unguarded))
        return np.append(values, [1, np.nan])

    @cached_property
    def _plain(self) -> Floats:
        return self._ratio(self.batch_total, self.batch_rows[self.buckets.stratum])

    @cached_property
    def _large(self) -> Floats:
        return np.maximum(self._plain, level_above(self._shrunk())) if self.shrinks else self._plain

    def _ratio(self, chosen: Integers, rows: Integers) -> Floats:
        """Return (1 + V) / (1 + n) over chosen / rows, or 1 where nothing is chosen."""
        holdout = self.buckets.holdout_rows[self.buckets.stratum]
        above, below = (1.0 + self.buckets.errors) * rows, (1.0 + holdout) * chosen
        return np.where(chosen > 0, level_above(above, np.maximum(below, 1)), 1)

    def _lowest(self, levels: Floats) -> Floats:
        """Return the lowest level from each bucket to its stratum's last, in doubling steps."""
        lowest, step = levels.copy(), 1
        while (same := self.buckets.errors[step:] >= step).any():
            np.minimum(lowest[:-step], np.where(same, lowest[step:], np.inf), out=lowest[:-step])
            step *= 2
        return lowest
