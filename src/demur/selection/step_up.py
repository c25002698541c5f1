"""PSP's post-classification step (Sun and Xia, equations 6 and 7), on counts.

A cell accepts its buckets up to the last one with (1 + V) / (1 + n) ≤ alpha · R / m, where R of
its m batch rows are in that bucket or a better one.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from demur.base.kernels import kernel
from demur.inputs.arrays import Floats, Integers, Mask
from demur.selection.buckets import Buckets

# Not in the paper. A batch that accepts nothing counts as error-free, so many tiny batches can
# together err far above alpha. Where alpha · m is under this, R / m is capped by the share of
# hold-out and batch pooled, which is symmetric in the two and so keeps Theorems 1 and 2.
GUARD_BELOW = 10


class StepUp:
    """What one whole batch accepts, in each cell.

    `levels` has the alpha of each group. A cell's `withheld` rows count in its m, but in no bucket.
    """

    def __init__(
        self,
        buckets: Buckets,
        counts: Integers,
        levels: Sequence[Fraction],
        guard: bool,
        withheld: Any = 0,
    ) -> None:
        self.buckets, self.counts, self.levels, self.guard = buckets, counts, levels, guard
        #: R for each bucket, and m for each cell.
        self.batch_total = buckets.running_total(counts)
        self.batch_rows: Integers = self.batch_total[buckets.starts[1:] - 1] + withheld

        exact = {id(level): level for level in levels}  # most groups share one level
        floats = {key: float(level) for key, level in exact.items()}
        safe_rows = {key: math.ceil(GUARD_BELOW / level) for key, level in exact.items()}
        segments = len(self.batch_rows) // len(levels)
        self.alpha: Floats = np.tile([floats[id(level)] for level in levels], segments)
        safe = np.tile([float(safe_rows[id(level)]) for level in levels], segments)
        self.guarded: Mask = (self.batch_rows < safe) & (self.batch_rows > 0) & bool(guard)

        passing = np.where(self.passes(), np.arange(len(buckets)), -1)
        #: The last bucket that each cell accepts, or −1.
        self.last: Integers = np.maximum.reduceat(passing, buckets.starts[:-1])
        self.accepts: Mask = np.append(
            np.arange(len(buckets)) <= self.last[buckets.cell], [False, False]
        )

    def passes(self, more_errors: int = 0, more_rows: int = 0) -> Mask:
        """Tell, exactly, which buckets meet the inequality, with V and the R of R / m changed."""
        cell = self.buckets.cell
        errors = 1 + self.buckets.errors + more_errors
        holdout, batch = self.buckets.holdout_rows[cell], self.batch_rows[cell]
        passes = self._at_most_alpha(errors, 1 + holdout, self.batch_total + more_rows, batch)
        if self.guarded.any():
            pooled = self.buckets.holdout_total + self.batch_total
            passes &= (
                self._at_most_alpha(errors, 1 + holdout, pooled, holdout + batch)
                | ~(self.guarded[cell])
            )
        return passes

    def _at_most_alpha(self, errors: Any, holdout: Any, chosen: Any, rows: Any) -> Mask:
        """Tell where errors / holdout ≤ alpha · chosen / rows, and rows > 0."""
        cell = self.buckets.cell
        left, right = errors * rows.astype(float), self.alpha[cell] * chosen * holdout
        result = (left <= right) & (rows > 0)
        # Floats settle all but the near ties. Python's integers, which cannot overflow, do those.
        for near in np.flatnonzero((np.abs(left - right) <= 1e-12 * left) & (left > 0)):
            level = self.levels[cell[near] % len(self.levels)]
            allowed = level * int(chosen[near]) * int(holdout[near])
            result[near] = int(errors[near]) * int(rows[near]) <= allowed
        return np.asarray(result)

    @cached_property
    def plain_q_values(self) -> Floats:
        return self._lowest_alpha(self.batch_total, self.batch_rows[self.buckets.cell])

    @cached_property
    def q_values(self) -> Floats:
        """The smallest alpha that accepts each bucket."""
        values = self.plain_q_values
        if self.guard:
            cell = self.buckets.cell
            holdout, batch = self.buckets.holdout_rows[cell], self.batch_rows[cell]
            pooled = self.buckets.holdout_total + self.batch_total
            capped = self._lowest_alpha(
                pooled, holdout + batch, self._ratio(self.batch_total, batch)
            )
            values = np.minimum(capped, np.maximum(values, GUARD_BELOW / np.maximum(batch, 1)))
        return np.append(values, [1, np.nan])

    def _ratio(self, chosen: Integers, rows: Integers) -> Floats:
        """Return (1 + V) / (1 + n) over chosen / rows, rounded once, as alpha itself is."""
        holdout = self.buckets.holdout_rows[self.buckets.cell]
        above, below = (1.0 + self.buckets.errors) * rows, (1.0 + holdout) * chosen
        return np.asarray(np.divide(above, below, out=np.ones(len(above)), where=chosen > 0))

    def _lowest_alpha(self, chosen: Integers, rows: Integers, at_least: Any = 0) -> Floats:
        ratios = np.maximum(self._ratio(chosen, rows), at_least)
        _lowest_from_here_on(ratios, self.buckets.starts)
        return np.asarray(ratios)


@kernel
def _lowest_from_here_on(values: Floats, starts: Integers) -> None:
    for cell in range(len(starts) - 1):
        for bucket in range(starts[cell + 1] - 2, starts[cell] - 1, -1):
            values[bucket] = min(values[bucket], values[bucket + 1])
