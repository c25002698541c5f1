"""A rule as a procedure: it decides each row by a cut-off that the hold-out alone has set."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from demur.base.ranks import rows_needed
from demur.inputs.arrays import Floats, Integers, Mask, round_to
from demur.inputs.factorize import look_up, tally
from demur.inputs.outputs import ModelOutputs
from demur.inputs.strata import UNSEEN
from demur.protocol.counts import Counts
from demur.selection.calibration_set import per_level
from demur.selection.cutoffs import failure_per_stratum, find_cutoffs, witnesses
from demur.selection.decisions import ByStratum, Decisions, Selection
from demur.selection.explanation import Reason, why_a_rule_accepts_nothing
from demur.selection.holdout import HoldOut, Placed


def has_open_labels(holdout: HoldOut) -> bool:
    """Tell whether a stratum can get rows that are withheld for their label."""
    return holdout.format.open_classes and not holdout.strata.groups.by_class


def proved_cutoffs(holdout: HoldOut, levels: Sequence[Fraction], confidence: Fraction) -> Floats:
    """Return each stratum's cut-off. `levels` has the alpha of each group."""
    rows = holdout.calibration_set()
    if has_open_labels(holdout):
        rows = replace(rows, weight=np.where(witnesses(rows, holdout.predicted), 0.0, 1.0))
    return find_cutoffs(rows, holdout.strata.repeat(levels), confidence)


class FixedCutoffs(Selection[Placed]):
    """A rule's procedure. Each stratum has two buckets: its abstained rows, then its accepted."""

    def __init__(
        self, holdout: HoldOut, levels: Sequence[Fraction], confidence: Fraction, cutoffs: Floats
    ) -> None:
        super().__init__(holdout, levels, confidence)
        self.fingerprint = holdout.fingerprint + hashlib.sha256(cutoffs.tobytes()).hexdigest()
        self._cutoffs = np.append(cutoffs, [np.inf, np.inf])  # for UNSEEN and SET_ASIDE
        self._sizes = holdout.calibration_set().sizes
        self._failure = failure_per_stratum(self._sizes, per_level(self.levels), confidence)

    def score(self, outputs: ModelOutputs) -> Placed:
        # Scores are compared as they come, in float64, as `accepts` and SQL compare them.
        return self.holdout.place(outputs, narrow=False)

    def count(self, outputs: ModelOutputs) -> tuple[Counts, Placed]:
        return self._count(placed := self.score(outputs)), placed

    def apply(self, block: Placed, counts: Counts | None = None) -> Decisions:
        return Decisions.of(
            block.predictions,
            self.accepted(block),
            block.rows.score,
            procedure=self,
            counted=counts or partial(self._count, block),
        )

    def totals(self, placed: Placed) -> Integers:
        size, stratum = 2 * len(self.levels) + 2, placed.stratum
        bucket = np.where(stratum < 0, size + stratum, 2 * stratum + self.accepted(placed))
        return tally(bucket, size)

    def by_stratum(self, counts: Counts) -> ByStratum:
        both = counts.totals[:UNSEEN].reshape(-1, 2)
        errors = self.holdout.calibration_set().errors_above(self._cutoffs)
        return ByStratum(both.sum(axis=1), both[:, 1], self._cutoffs[:UNSEEN], errors)

    def why_nothing(self, counts: Counts, stratum: int) -> Reason:
        if self._cutoffs[stratum] < np.inf:  # the rows just scored under it
            return Reason()
        level, labels = self.levels[stratum], int(self._sizes[stratum])
        needed = self.labels_needed(level) + int(self._witnesses[stratum])
        return why_a_rule_accepts_nothing(labels, needed, level, self.guarantee.unit)

    @cached_property
    def _witnesses(self) -> Integers:
        """The rows of each stratum that no test could use."""
        holdout = self.holdout
        if not has_open_labels(holdout):
            return np.zeros_like(self._sizes)
        marked = witnesses(holdout.calibration_set(), holdout.predicted)
        return tally(holdout.stratum[marked], len(self.levels))

    def labels_needed(self, level: Fraction) -> int:
        return rows_needed(float(level), self._failure)

    def accepted(self, placed: Placed) -> Mask:
        accepted: Mask = placed.rows.score > look_up(self._cutoffs, placed.stratum)
        accepted[placed.withheld] = False
        return accepted

    def _count(self, placed: Placed) -> Counts:
        rows, totals = placed.rows, self.totals(placed)
        if not self.holdout.format.logits and self.holdout.refinement is None:
            # The shift check needs ties to hold across precisions.
            placed = replace(placed, rows=replace(rows, score=round_to(rows.score, rows.precision)))
        return self.holdout.count(placed, self.fingerprint, totals)
