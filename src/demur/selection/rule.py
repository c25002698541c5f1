"""A fixed cut-off for each group, for services that see one row at a time."""

import hashlib
import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Unpack

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.public import named_keywords
from demur.base.ranks import rows_needed
from demur.base.text import Paragraphs, Summarised, counted, share
from demur.inputs.arrays import Array, ArrayLike, Floats, Integers, Mask, round_to
from demur.inputs.factorize import tally
from demur.inputs.labels import MISSING, UNKNOWN
from demur.inputs.outputs import DecisionInputs, ModelOutputs, OutputFormat
from demur.inputs.strata import UNSEEN, Alpha
from demur.protocol.counts import Counts
from demur.saving.saveable import Saveable
from demur.selection.calibration_set import per_level
from demur.selection.cutoffs import failure_per_stratum, find_cutoffs
from demur.selection.decisions import ByStratum, Decisions, Selection
from demur.selection.explanation import Reason, why_a_rule_accepts_nothing
from demur.selection.holdout import HoldOut, Placed
from demur.selection.scoring import Scored
from demur.selection.sql import rule_to_sql
from demur.selection.summary import DecisionSummary


class Rule(Saveable, Summarised):
    """Accepts each row that scores above its group's cut-off. Make one with `Selector.rule`.

    The guarantee: if the hold-out rows are independent draws from the population that new rows
    come from, then with probability at least `confidence` over the hold-out, the true error among
    accepted rows is at most alpha in every group and segment at once. It does not depend on how
    the rows arrive. Print a rule to see its cut-offs.
    """

    holdout: HoldOut
    levels: list[Fraction]
    confidence: Fraction
    cutoffs: Floats

    def __init__(self, holdout: HoldOut, alpha: Alpha, confidence: Level) -> None:
        self.holdout, self.levels = holdout, holdout.strata.groups.levels(alpha)
        self.confidence, rows = exact_level(confidence, "confidence"), holdout.calibration_set()
        if holdout.format.open_classes:
            # New rows with unseen labels are withheld, so a right label that came only once must
            # not vouch for others. Leaving it out only makes the tests stricter.
            repeated = np.bincount(holdout.predicted)[holdout.predicted] > 1
            rows = replace(rows, weight=(repeated | holdout.wrong).astype(float))
        self.cutoffs = find_cutoffs(rows, holdout.strata.repeat(self.levels), self.confidence)

    @property
    def format(self) -> OutputFormat:
        return self.holdout.format

    @property
    def classes(self) -> Array:
        """The label of each column, or with one confidence a row every label that is known."""
        return self.format.classes.array

    @cached_property
    def procedure(self) -> "FixedCutoffs":
        return FixedCutoffs(self)

    @cached_property
    def summary(self) -> DecisionSummary:
        """A record for each group, with its cut-off and what it makes of the hold-out's rows."""
        holdout = self.holdout
        rows = Scored(holdout.predicted, holdout.score, self.format.classes, "float64")
        own = Placed(rows, holdout.stratum, Counter(), np.empty(0, np.int64))
        summary = self.procedure.describe(Counts(len(rows.score), "", self.procedure.totals(own)))
        headline = (
            f"This rule accepts {share(summary.accepted, summary.rows)} of its "
            f"{counted(summary.rows, 'hold-out row')}, and should accept about as much of new rows."
        )
        return replace(summary, headline=headline, notes=(), learnt_rows=0)

    def paragraphs(self) -> Paragraphs:
        return self.summary.paragraphs()

    def to_dict(self) -> dict[str, object]:
        """Return the confidence and the summary as plain values, for JSON."""
        return {"confidence": float(self.confidence), **self.summary.to_dict()}

    @named_keywords
    def decide(self, scores: ArrayLike, **inputs: Unpack[DecisionInputs]) -> Decisions:
        return self.procedure.apply(self.procedure.score(self.format.read(scores, inputs)))

    @named_keywords
    def count(self, scores: ArrayLike, **inputs: Unpack[DecisionInputs]) -> Counts:
        return self.procedure.count(self.format.read(scores, inputs))[0]

    def summarise(self, counts: Counts, *, allow_shift: bool = False) -> DecisionSummary:
        return self.procedure.summarise(counts, allow_shift)

    def accepts(self, label: Hashable, score: float | None, segment: Hashable = ...) -> bool:
        group_of, cutoffs_of = self._lookup
        try:
            return float(score) > cutoffs_of[segment][group_of[label]]  # type: ignore[arg-type]
        except (KeyError, TypeError, ValueError):
            return self._accepts_unusual(label, score, segment)

    def to_sql(
        self,
        label: str = "predicted",
        score: str = "score",
        segment: str = "segment",
        *,
        dialect: str | None = None,
    ) -> str:
        self._check_plain_score("to_sql")
        return rule_to_sql(self.holdout, self.cutoffs, label, score, segment, dialect)

    def _check_plain_score(self, method: str) -> None:
        if not _has_plain_score(self.holdout):
            raise InputError(
                f"Rule.{method} needs a cut-off on your own probability or confidence, but this "
                "rule was made with logits or refine.",
                "Use Rule.decide, or make it without them.",
            )

    @cached_property
    def _lookup(self) -> tuple[dict[Hashable, int], dict[Hashable, list[float]]]:
        """The group of each label that may be accepted, and the groups' cut-offs by segment."""
        self._check_plain_score("accepts")
        strata, classes = self.holdout.strata, self.format.classes.values
        groups, rows = strata.groups.of_class.tolist(), strata.table(self.cutoffs).tolist()
        return (
            {classes[code]: groups[code] for code in np.flatnonzero(self.holdout.trusted_classes)},
            {strata.segments.name(code): row for code, row in enumerate(rows)}
            | ({} if strata.is_segmented else {...: rows[0]}),
        )

    def _accepts_unusual(self, label: Hashable, score: float | None, segment: Hashable) -> bool:
        """Match a label and a segment that are spelled otherwise than in the hold-out."""
        (group_of, cutoffs_of), names = self._lookup, self.holdout.strata.segments.names
        if names is None and segment not in (None, ...):
            raise InputError("This rule was made without segments, so it takes none.")
        if names is not None and segment is ...:
            raise InputError("This rule was made with segments, so it needs the row's segment.")
        try:
            code = self.format.classes.code(label)
            value = math.nan if score is None else float(score)
            found = MISSING if names is None else names.code(segment)
        except (TypeError, ValueError):
            problem = f"accepts takes one label and one number, not {label!r} and {score!r}."
            raise InputError(problem) from None
        group = group_of.get(self.format.classes.values[code]) if code >= 0 else None
        cutoffs = cutoffs_of.get(names.values[found] if names and found >= 0 else None)
        is_known = found != UNKNOWN and group is not None and cutoffs is not None
        return is_known and value > cutoffs[group]  # type: ignore[index]


class FixedCutoffs(Selection[Placed]):
    """A rule's procedure. Each stratum has two buckets: its abstained rows, then its accepted."""

    def __init__(self, rule: Rule) -> None:
        super().__init__(rule.holdout, rule.levels, rule.confidence)
        own = hashlib.sha256(rule.cutoffs.tobytes()).hexdigest()
        self.fingerprint = rule.holdout.fingerprint + own
        self._cutoffs = np.append(rule.cutoffs, [np.inf, np.inf])  # for UNSEEN and SET_ASIDE
        self._sizes = rule.holdout.calibration_set().sizes
        self._failure = failure_per_stratum(self._sizes, per_level(self.levels), rule.confidence)

    def score(self, outputs: ModelOutputs) -> Placed:
        # Scores are compared as they come, in float64, as `accepts` and SQL compare them.
        return self.holdout.place(outputs, narrow=False)

    def count(self, outputs: ModelOutputs) -> tuple[Counts, Placed]:
        return self._count(placed := self.score(outputs)), placed

    def apply(self, block: Placed, counts: Counts | None = None) -> Decisions:
        return Decisions(
            accepted=self._accepted(block),
            score=block.rows.score,
            codes=block.rows.predicted,
            labels=block.rows.labels,
            procedure=self,
            counted=counts or partial(self._count, block),
        )

    def totals(self, placed: Placed) -> Integers:
        size, stratum = 2 * len(self.levels) + 2, placed.stratum
        bucket = np.where(stratum < 0, size + stratum, 2 * stratum + self._accepted(placed))
        return tally(bucket, size)

    def by_stratum(self, counts: Counts) -> ByStratum:
        both = counts.totals[:UNSEEN].reshape(-1, 2)
        return ByStratum(both.sum(axis=1), both[:, 1], self._cutoffs[:UNSEEN])

    def why_nothing(self, counts: Counts, stratum: int) -> Reason:
        if self._cutoffs[stratum] < np.inf:  # the rows just scored under it
            return Reason()
        level, labels = self.levels[stratum], int(self._sizes[stratum])
        return why_a_rule_accepts_nothing(labels, self.labels_needed(level), level)

    def labels_needed(self, level: Fraction) -> int:
        return rows_needed(float(level), self._failure)

    def _accepted(self, placed: Placed) -> Mask:
        accepted: Mask = placed.rows.score > self._cutoffs.take(placed.stratum, mode="wrap")
        accepted[placed.withheld] = False
        return accepted

    def _count(self, placed: Placed) -> Counts:
        rows, totals = placed.rows, self.totals(placed)
        if _has_plain_score(self.holdout):  # the shift check needs ties to hold across precisions
            placed = replace(placed, rows=replace(rows, score=round_to(rows.score, rows.precision)))
        return self.holdout.count(placed, self.fingerprint, totals)


def _has_plain_score(holdout: HoldOut) -> bool:
    return not holdout.format.logits and holdout.refinement is None
