"""Flagging at chosen targets: by PSP on a whole batch, or by cut-offs that are fixed.

Where the cut-offs cross, a row is flagged. That leaves the flagged rows as precision chose them,
and clears fewer than recall allows, so both promises stand.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from demur.base.errors import ShiftError
from demur.base.text import counted, percent
from demur.base.wording import message, option
from demur.flagging.holdout import FlagBlock, FlagHoldOut
from demur.flagging.result import Flagged
from demur.flagging.shift import has_many_low_scores
from demur.flagging.summary import FlagRecord, FlagSummary, HoldOutShares
from demur.flagging.targets import RecallRanks, Targets, clear_cutoffs, flag_cutoffs
from demur.inputs.arrays import Codes, Floats, Integers, Mask, Precision, round_to
from demur.inputs.factorize import look_up, tally
from demur.inputs.outputs import ModelOutputs
from demur.inputs.strata import SET_ASIDE, UNSEEN
from demur.protocol.counts import Counts, Procedure, checked_counts
from demur.selection.batch_bound import most_wrong
from demur.selection.psp import StepUp
from demur.shift.harm import Exposure, LabelledRows, Signals

REVERSE = message("If a lower score is the more suspect, pass {}.", option("reverse", True))
ENRICHED = message(" If positives were oversampled for the hold-out, give {}.", option("weights"))
# Standard errors by which positives must rank under the other rows, to be remarked on.
CLEARLY_LOWER = 3


class Flags(NamedTuple):
    """Each bucket's stratum and whether precision flags it, and each stratum's cut-off."""

    stratum: Integers
    is_flagged: Mask
    cutoffs: Floats


class Flagging(Procedure[FlagBlock, Flagged, FlagSummary]):
    """A batch's totals are buckets × 2: the rows that recall keeps, and those it would clear.

    The last two buckets are for rows in a new segment, and for those with no score.
    """

    buckets: int

    def __init__(self, holdout: FlagHoldOut, targets: Targets, clear_below: Floats) -> None:
        self.holdout, self.targets, self.clear_below = holdout, targets, clear_below
        self.guarantee = targets.guarantee(holdout)

    @abstractmethod
    def bucket_of(self, block: FlagBlock) -> Codes: ...

    @abstractmethod
    def flags(self, counts: Counts) -> Flags: ...

    @abstractmethod
    def why_no_flag(self, counts: Counts, stratum: int) -> str | None: ...

    @cached_property
    def fingerprint(self) -> str:
        return f"{self.holdout.fingerprint}{self.targets}"

    def score(self, outputs: ModelOutputs) -> FlagBlock:
        return self.holdout.place(outputs)

    def count(self, outputs: ModelOutputs) -> tuple[Counts, FlagBlock]:
        return self.tally(block := self.score(outputs)), block

    def tally(self, block: FlagBlock) -> Counts:
        is_low = self._is_low(block.score, block.stratum, block.precision)
        totals = tally(2 * self.bucket_of(block) + is_low, 2 * self.buckets + 4).reshape(-1, 2)
        shift: tuple[Integers, ...] = ()
        if not self.holdout.is_all_normal:
            check = self.holdout.shift_check(block.precision)
            shift = check.count(Signals([block.score], block.stratum))
        own = len(block.score), self.fingerprint, totals
        return Counts(*own, block.unseen, shift, block.precision)

    def _is_low(self, score: Floats, stratum: Codes, precision: Precision) -> Mask:
        if self.targets.recall is None:
            return stratum >= 0
        cutoffs = np.append(round_to(self.clear_below, precision), [-np.inf, -np.inf])
        return np.asarray(score < look_up(cutoffs, stratum))

    def _settled(self, is_high: Mask, is_low: Mask) -> tuple[Mask, Mask]:
        """Return what is flagged, and what is cleared."""
        return (is_high, is_low & ~is_high) if self.targets.precision else (~is_low, is_low)

    def _flagged(self, block: FlagBlock, is_high: Mask, counts: Counts | None) -> Flagged:
        is_low = self._is_low(block.score, block.stratum, block.precision)
        flagged, cleared = self._settled(is_high, is_low)
        return Flagged(
            flagged=flagged,
            cleared=cleared,
            score=block.score,
            guarantee=self.guarantee,
            holdout=self.holdout,
            summarise=partial(self._summary_of, counts or block),
        )

    def _summary_of(self, rows: Counts | FlagBlock) -> FlagSummary:
        counts = rows if isinstance(rows, Counts) else self.tally(rows)
        return self.summarise(counts, allow_shift=True)

    def _of_labelled(self, counts: Counts, score: Floats, stratum: Codes) -> tuple[Mask, Mask]:
        is_high = score > self.flags(counts).cutoffs[stratum]
        return self._settled(is_high, self._is_low(score, stratum, counts.precision))

    def judge(self, counts: Counts, allow_shift: bool) -> str | None:
        """Anomalies change a batch's scores by any amount, so there no change is a shift."""
        counts, found = checked_counts(counts, self.fingerprint), None
        for target in () if self.holdout.is_all_normal else ("recall", "precision"):
            if getattr(self.targets, target):
                check = self.holdout.shift_check(counts.precision)
                promise = partial(self._exposure, counts, target)
                try:
                    found = check.judge(counts.shift, False, promise)
                except ShiftError as error:
                    if allow_shift:
                        return check.judge(counts.shift, True, promise)
                    error.hint += ENRICHED if self.holdout.weight is None else ""
                    raise
        return found

    def _exposure(self, counts: Counts, target: str, rows: LabelledRows) -> Exposure:
        ((score,), stratum, _), is_positive = rows.signals, np.asarray(rows.truth)
        flagged, cleared = self._of_labelled(counts, score, stratum)
        level = np.full(len(score), float(1 - getattr(self.targets, target)))
        if target == "recall":
            return Exposure(is_positive, cleared, level, "of the positives would be cleared")
        return Exposure(flagged, ~is_positive, level, "of the flags would be false")

    def summarise(self, counts: Counts, allow_shift: bool) -> FlagSummary:
        return self.describe(counts, self.judge(counts, allow_shift))

    def describe(self, counts: Counts, shift: str | None = None) -> FlagSummary:
        holdout, flags = self.holdout, self.flags(counts)
        totals, is_low = counts.totals[:UNSEEN], np.array([[False, True]])
        flagged, cleared = self._settled(flags.is_flagged[:, None], is_low)
        rows, *settled = (
            np.bincount(flags.stratum, (totals * own).sum(axis=1), len(holdout.strata)).astype(int)
            for own in (True, flagged, cleared)
        )
        return FlagSummary(
            [*self._records(counts, rows, *settled), *self._unseen_records(counts)],
            self.targets,
            self.guarantee,
            holdout.score_name,
            set_aside=int(counts.totals[SET_ASIDE].sum()),
            holdout_set_aside=holdout.set_aside,
            in_holdout=self._in_holdout(counts),
            error_bound=None if shift else self._error_bound(counts, rows, settled[0]),
            shift=shift,
            notes=[*self._notes(counts)],
        )

    def _records(
        self, counts: Counts, rows: Integers, flagged: Integers, cleared: Integers
    ) -> Iterator[FlagRecord]:
        holdout, targets, flag_above = self.holdout, self.targets, self.flags(counts).cutoffs
        held, recall = holdout.calibration_set(), targets.recall
        ranks = RecallRanks(holdout, recall, targets.confidence_of_each) if recall else None
        for each, positives in enumerate((held.sizes - held.errors).tolist()):
            reasons: list[str] = []
            if targets.precision and rows[each] and not flagged[each]:
                reasons += filter(None, [self.why_no_flag(counts, each)])
            if recall and ranks and rows[each] and ranks.ranks[each] > ranks.sizes[each]:
                reasons.append(
                    f"cleared: too few labels. A recall of {percent(recall)} takes at least "
                    f"{counted(ranks.needed, 'positive hold-out row')}, and {ranks.sizes[each]:,} "
                    "count there."
                )
            yield FlagRecord(
                holdout.strata.segments.name(each),
                rows=int(rows[each]),
                flagged=int(flagged[each]),
                cleared=int(cleared[each]),
                flag_above=float(flag_above[each]) if targets.precision else None,
                clear_below=float(self.clear_below[each]) if recall else None,
                holdout_rows=int(held.sizes[each]),
                holdout_positives=positives,
                reasons=reasons,
            )

    def _unseen_records(self, counts: Counts) -> Iterator[FlagRecord]:
        precision, recall = self.targets.precision, self.targets.recall
        cutoffs = np.inf if precision else None, -np.inf if recall else None
        why = f"{'flagged or ' if precision else ''}cleared: the hold-out lacks that segment."
        for (_, segment), rows in sorted(counts.unseen.items(), key=repr):
            yield FlagRecord(segment, rows, 0 if precision else rows, 0, *cutoffs, 0, 0, [why])

    def _in_holdout(self, counts: Counts) -> HoldOutShares | None:
        held, is_positive = self.holdout.calibration_set(counts.precision), self.holdout.is_positive
        weight = np.ones(len(held.score)) if held.weight is None else held.weight
        if not (positives := float(weight[is_positive].sum())):
            return None
        flagged, cleared = self._of_labelled(counts, held.score, held.stratum)
        flags, found, missed = (
            float(weight[own].sum())
            for own in (flagged, flagged & is_positive, cleared & is_positive)
        )
        return HoldOutShares(
            found / flags if flags else None, found / positives, missed / positives
        )

    def _error_bound(self, counts: Counts, rows: Integers, flagged: Integers) -> float | None:
        if self.holdout.is_all_normal or not (self.targets.precision and flagged.any()):
            return None
        held = self.holdout.calibration_set(counts.precision).thinned()
        errors = held.errors_above(self.flags(counts).cutoffs)
        return most_wrong(held.sizes, rows, errors, flagged) / int(flagged.sum())

    def _notes(self, counts: Counts) -> Iterator[str]:
        score, is_positive = self.holdout.score, self.holdout.is_positive
        if self.holdout.weight is not None:
            kept = int(self.holdout.calibration_set().counted.sum())
            yield (
                f"Drawn by their weights, {kept:,} of the hold-out's {counted(len(score), 'row')} "
                f"count for precision, and {int(self.holdout.counted_positives.sum()):,} of its "
                "positives for recall."
            )
        positives, others = np.sort(score[is_positive]), np.sort(score[~is_positive])
        if pairs := len(positives) * len(others):  # Mann and Whitney's statistic
            wins = sum(np.searchsorted(others, positives, side).sum() for side in ("left", "right"))
            if (pairs - wins) / 2 > CLEARLY_LOWER * np.sqrt(pairs * (len(score) + 1) / 12):
                lower = f"The hold-out's positives have a lower {self.holdout.score_name} than its "
                way = message("Leave out {}.", option("reverse", True))
                yield lower + "other rows. " + (way if self.holdout.positives.reverse else REVERSE)


class FixedFlags(Flagging):
    """A rule, or recall alone. A stratum has two buckets: under its flags' cut-off, and above."""

    def __init__(
        self, holdout: FlagHoldOut, targets: Targets, flag_above: Floats, clear_below: Floats
    ) -> None:
        super().__init__(holdout, targets, clear_below)
        self.flag_above, self.buckets = flag_above, 2 * len(flag_above)

    def _is_high(self, block: FlagBlock) -> Mask:
        cutoffs = np.append(self.flag_above, [np.inf, np.inf])
        return np.asarray(block.score > look_up(cutoffs, block.stratum))

    def bucket_of(self, block: FlagBlock) -> Codes:
        own = 2 * block.stratum + self._is_high(block)
        return np.where(block.stratum < 0, self.buckets + 2 + block.stratum, own)

    def flags(self, counts: Counts) -> Flags:
        stratum, is_flagged = np.divmod(np.arange(self.buckets), 2)
        return Flags(stratum, is_flagged > 0, self.flag_above)

    def apply(self, block: FlagBlock, counts: Counts | None = None) -> Flagged:
        return self._flagged(block, self._is_high(block), counts)

    def why_no_flag(self, counts: Counts, stratum: int) -> str | None:
        if self.flag_above[stratum] < np.inf:  # the rows just scored under it
            return None
        return (
            "flagged: the hold-out does not show that precision at any cut-off with this "
            "confidence. More labels, a lower precision or a better model would help."
        )


class BatchFlags(Flagging):
    """PSP, in which a negative row is an error: a flag depends on the counts of its whole batch.

    Where all the hold-out is normal, that is Benjamini and Hochberg's procedure on conformal
    p-values. The guard takes hold-out and batch for alike, so it is then left out.
    """

    _last: tuple[Counts, StepUp] | None = None

    def __init__(self, holdout: FlagHoldOut, targets: Targets, guard: bool = True) -> None:
        super().__init__(holdout, targets, clear_cutoffs(holdout, targets))
        self.levels = holdout.strata.repeat(self.guarantee.levels[:1])
        self.guard = guard and not holdout.is_all_normal
        self.buckets = len(holdout.buckets(holdout.format.precision))

    def score(self, outputs: ModelOutputs) -> FlagBlock:
        block = super().score(outputs)
        return replace(block, bucket=self.bucket_of(block))

    def bucket_of(self, block: FlagBlock) -> Codes:
        if block.bucket is not None:
            return block.bucket
        return self.holdout.buckets(block.precision).of(block.score, block.stratum)

    def step_up(self, counts: Counts) -> StepUp:
        """Return the thresholds of a whole batch. The last are kept, for its other blocks."""
        if (last := self._last) is None or last[0] is not counts:
            buckets = self.holdout.buckets(counts.precision)
            totals = counts.totals[:, 0] + counts.totals[:, 1]
            self._last = last = counts, StepUp(buckets, totals, self.levels, self.guard)
        return last[1]

    def flags(self, counts: Counts) -> Flags:
        step_up = self.step_up(counts)
        return Flags(step_up.buckets.stratum, step_up.accepts[:UNSEEN], step_up.cutoffs)

    def apply(self, block: FlagBlock, counts: Counts) -> Flagged:
        step_up, bucket = self.step_up(counts), self.bucket_of(block)
        found = self._flagged(block, look_up(step_up.accepts, bucket), counts)
        return replace(found, step_up=step_up, bucket=bucket)

    def why_no_flag(self, counts: Counts, stratum: int) -> str:
        step_up = self.step_up(counts)
        lowest = float(step_up.q_values[step_up.best_bucket(stratum)])
        highest = Fraction(Context(3, ROUND_FLOOR).create_decimal(1 - Decimal(repr(lowest))))
        if highest <= 0:
            return "flagged, and no precision would flag anything."
        return f"flagged. The highest precision that would flag something is {percent(highest)}."

    def _notes(self, counts: Counts) -> Iterator[str]:
        if not self.holdout.is_all_normal:
            yield from super()._notes(counts)
            return
        step_up = self.step_up(counts)
        if has_many_low_scores(step_up.buckets, step_up.counts):
            yield (
                "The batch has more very low scores than the hold-out, which anomalies do not "
                "explain, so its normal rows may have changed. "
                + ("" if self.holdout.positives.reverse else REVERSE)
            )
        if 2 * step_up.counts[step_up.accepts].sum() > counts.rows:
            yield (
                "Most rows are flagged. If they cannot all be anomalies, the normal rows have "
                "changed, and the promise does not hold."
            )


def flagging(holdout: FlagHoldOut, targets: Targets, guard: bool = True) -> Flagging:
    if targets.precision and targets.confidence is None:
        return BatchFlags(holdout, targets, guard)
    cutoffs = flag_cutoffs(holdout, targets), clear_cutoffs(holdout, targets)
    return FixedFlags(holdout, targets, *cutoffs)
