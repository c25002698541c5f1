"""A fixed cut-off for each group, for services that see one row at a time."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.public import named_keywords
from demur.base.text import Paragraphs, Summarised, counted, share
from demur.inputs.arrays import Array, ArrayLike, Floats, unwrapped
from demur.inputs.labels import MISSING, UNKNOWN, is_missing
from demur.inputs.outputs import DecisionInputs, OutputFormat
from demur.inputs.strata import Alpha
from demur.inputs.values import as_values
from demur.protocol.counts import Counts
from demur.protocol.rows import keeps_index
from demur.saving.saveable import Saveable
from demur.selection.decisions import Decisions
from demur.selection.fixed_cutoffs import FixedCutoffs, has_open_labels, proved_cutoffs
from demur.selection.holdout import OFF_SCALE, HoldOut, Placed
from demur.selection.one_row import one_unit
from demur.selection.scoring import Scored
from demur.selection.summary import DecisionSummary
lazy from demur.selection.sql import rule_to_sql

UNPROVED = (
    "An earlier version of demur set these cut-offs. If a share u of the rows above them have "
    "labels that the hold-out lacks, the bound is only alpha / (1 − u). A rule made anew keeps "
    "alpha."
)


class Rule(Saveable, Summarised):
    """Accepts each row that scores above its group's cut-off. Make one with `Selector.rule`.

    The guarantee: if the hold-out rows are independent draws from the population that new rows come
    from, then with probability at least `confidence` over the hold-out, the true error among
    accepted rows is at most alpha in every group and segment at once. It does not depend on how the
    rows arrive. Print a rule to see its cut-offs.

    Attributes:
        cutoffs: Shape (strata,). The score that a row must pass: infinite where none can.
        confidence: The share of hold-outs for which the guarantee holds.

    References:
        Angelopoulos, Bates, Candès, Jordan and Lei (2021), "Learn then Test".

    Examples:
        >>> import demur
        >>> selector = demur.Selector([[0.9, 0.1]] * 99, [0] * 99)
        >>> rule = selector.rule(0.05)
        >>> rule.decide([[0.95, 0.05]]).accepted
        array([ True])
    """

    holdout: HoldOut
    levels: list[Fraction]
    confidence: Fraction
    cutoffs: Floats

    def __init__(self, holdout: HoldOut, alpha: Alpha, confidence: Level) -> None:
        self.holdout, self.levels = holdout, holdout.strata.groups.levels(alpha)
        self.confidence = exact_level(confidence, "confidence")
        self.cutoffs = self._proved_cutoffs

    @cached_property
    def _proved_cutoffs(self) -> Floats:
        return proved_cutoffs(self.holdout, self.levels, self.confidence)

    @property
    def format(self) -> OutputFormat:
        return self.holdout.format

    @property
    def classes(self) -> Array:
        """The label of each column, or with one confidence a row every label that is known."""
        return self.format.classes.array[: 0 if self.format.open_values else None]

    @cached_property
    def procedure(self) -> FixedCutoffs:
        procedure = FixedCutoffs(self.holdout, self.levels, self.confidence, self.cutoffs)
        if has_open_labels(self.holdout) and (self.cutoffs != self._proved_cutoffs).any():
            procedure.notes = (UNPROVED,)
        return procedure

    @cached_property
    def summary(self) -> DecisionSummary:
        """A record for each group, with its cut-off and what it makes of the hold-out's rows."""
        holdout = self.holdout
        rows = Scored(holdout.predicted, holdout.score, self.format.classes, "float64")
        own = Placed(rows, holdout.stratum, Counter(), np.empty(0, np.int64))
        summary = self.procedure.describe(Counts(len(rows.score), "", self.procedure.totals(own)))
        headline = (
            f"This rule accepts {share(summary.accepted, summary.rows)} of its "
            f"{counted(summary.rows, f'hold-out {summary.unit}')}, and should accept about as much "
            f"of new {summary.unit}s."
        )
        notes = self.procedure.notes
        return replace(summary, headline=headline, error_bound=None, notes=notes, learnt_rows=0)

    def paragraphs(self) -> Paragraphs:
        return self.summary.paragraphs()

    def to_dict(self) -> dict[str, object]:
        """Return the confidence and the summary as plain values, for JSON."""
        return {"confidence": float(self.confidence), **self.summary.to_dict()}

    @keeps_index
    @named_keywords
    def decide(self, scores: ArrayLike, **inputs: Unpack[DecisionInputs]) -> Decisions:
        """Decide any rows, each by itself. A shift is reported in their summary, and not raised.

        Args:
            scores: Shape (rows, classes). The batch's scores, in the hold-out's form.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            extra: Shape (rows, columns). The extra numbers, if the hold-out had them.
            predicted: Shape (rows,). The model's labels, if the hold-out had them.
            documents: Shape (rows,). Each row's document, if the hold-out had them. All of a
                document's fields must be among these rows.
            weights: Shape (rows,). Each row's weight, if the hold-out had them. A row that is
                heavier than the bound is left for review.

        Returns:
            The `Decisions`, in the order of the rows.

        Raises:
            InputError: If the rows are not in the hold-out's form, or a score is a percentage where
                the hold-out's were from 0 to 1.

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99, [0] * 99)
            >>> rule = selector.rule(0.05)
            >>> rule.decide([[0.95, 0.05]]).label
            array([0], dtype=object)
        """
        placed = self.procedure.score(self.format.read(scores, inputs))
        self._check_scale_of(placed)
        return self.procedure.apply(placed)

    @named_keywords
    def count(self, scores: ArrayLike, **inputs: Unpack[DecisionInputs]) -> Counts:
        """Count some rows, for a summary of more than are in memory at once.

        Args:
            scores: Shape (rows, classes). The batch's scores, in the hold-out's form.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            extra: Shape (rows, columns). The extra numbers, if the hold-out had them.
            predicted: Shape (rows,). The model's labels, if the hold-out had them.
            documents: Shape (rows,). Each row's document, if the hold-out had them. All of a
                document's fields must be among these rows.
            weights: Shape (rows,). Each row's weight, if the hold-out had them. A row that is
                heavier than the bound is left for review.

        Returns:
            `Counts`, which add up.

        Raises:
            InputError: Where `decide` does.

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99, [0] * 99)
            >>> rule = selector.rule(0.05)
            >>> rule.count([[0.95, 0.05]]).rows
            1
        """
        counts, placed = self.procedure.count(self.format.read(scores, inputs))
        self._check_scale_of(placed)
        return counts

    def summarise(self, counts: Counts, *, allow_shift: bool = False) -> DecisionSummary:
        """Check some rows for shift, and say what the rule made of them, from their counts.

        Args:
            counts: The sum of `count` over all the blocks of the batch.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.

        Returns:
            The summary, with a record for each stratum.

        Raises:
            InputError: If the counts are of another rule.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly.

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99, [0] * 99)
            >>> rule = selector.rule(0.05)
            >>> rule.summarise(rule.count([[0.95, 0.05]])).accepted
            1
        """
        return self.procedure.summarise(counts, allow_shift)

    def accepts(self, label: Any, score: Any, segment: Hashable = ...) -> bool:
        """Tell whether one row is accepted, without the cost of a batch.

        Args:
            label: The model's label or value. None if the hold-out had only marks, or for the
                class with the highest logit. Any other class is then not accepted.
            score: Its probability or confidence, or for a rule on logits the row's logits, in
                their own precision. None is never accepted. Where documents are the unit, this and
                `label` are lists, with all the fields of one document.
            segment: The row's segment, if the hold-out had them.

        Returns:
            What `decide` would say of that row.

        Raises:
            InputError: If the rule was made with `refine`, or a segment is lacking or not wanted,
                or the score is a percentage where the hold-out's were from 0 to 1.

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99, [0] * 99)
            >>> rule = selector.rule(0.05)
            >>> rule.accepts(0, 0.95), rule.accepts(0, None)
            (True, False)
        """
        group_of, cutoffs_of = self._lookup
        try:
            cutoff, value = cutoffs_of[segment][group_of[label]], float(score)
        except KeyError, TypeError, ValueError:
            if self.format.logits:
                return self._accepts_logits(label, score, unwrapped(segment))
            if self.format.unit == "document":
                return self._accepts_document(label, score, unwrapped(segment))
            return self._accepts_unusual(*map(unwrapped, (label, score, segment)))
        if value > OFF_SCALE:
            self._check_scale(value)
        return value > cutoff

    def to_sql(
        self,
        label: str = "predicted",
        score: str = "score",
        segment: str | Sequence[str] = "segment",
        *,
        document: str = "document",
        dialect: str | None = None,
    ) -> str:
        """Return an SQL condition that is true for the accepted rows. It is never null.

        Scores are compared as doubles, whatever their column's type.

        Args:
            label, score, segment: The columns of the model's label, its score and the row's
                segment. For Snowflake a plain name is put in upper case, unless it is in quotes.
                Segments that were made of several columns take a list.
            document: The column of the row's document, where those are the unit. The condition is
                then a window function, for SELECT or QUALIFY and not for WHERE.
            dialect: "sqlite", "postgresql", "duckdb", "trino", "snowflake", "redshift", "mysql",
                "bigquery" or "spark". The default runs on the first four, but refuses a label with
                a backslash and cannot override a column's own collation. Nor does "spark".

        Returns:
            The expression, with every label and name quoted.

        Raises:
            InputError: If the rule was made with `logits` or `refine`, or a label cannot be quoted.

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99, [0] * 99)
            >>> rule = selector.rule(0.05)
            >>> rule.to_sql(dialect="sqlite")[:36]
            '(CASE WHEN CAST(`score` AS DOUBLE PR'
        """
        self._check_plain_score("to_sql")
        return rule_to_sql(self.holdout, self.cutoffs, label, score, segment, document, dialect)

    def _check_plain_score(self, method: str) -> None:
        if self.holdout.weighting and self.holdout.weighting.is_cap:
            problem = f"Rule.{method} takes no weight, but this rule needs each row's."
            raise InputError(problem, "Use Rule.decide, or make it with max_weight.")
        is_refined = self.holdout.refinement is not None
        if is_refined or (self.format.logits and method == "to_sql"):
            raise InputError(
                f"Rule.{method} needs a cut-off on your own probability or confidence, but this "
                f"rule was made with {'refine' if is_refined else 'logits'}.",
                "Use Rule.decide, or make it without that.",
            )

    @cached_property
    def _lookup(self) -> tuple[dict[Hashable, int], dict[Hashable, list[float]]]:
        """The group of each label that may be accepted, and the groups' cut-offs by segment."""
        self._check_plain_score("accepts")
        if self.format.logits:  # so that every look-up fails
            return {}, {}
        strata, classes = self.holdout.strata, self.format.classes.values
        groups, rows = strata.groups.of_class.tolist(), strata.table(self.cutoffs).tolist()
        trusted = np.flatnonzero(self.holdout.trusted_classes & self.holdout.has_classes)
        return (
            {classes[code]: groups[code] for code in trusted},
            {strata.segments.name(code): row for code, row in enumerate(rows)}
            | ({} if strata.is_segmented else {...: rows[0]}),
        )

    def _accepts_logits(self, label: Any, logits: Any, segment: Hashable) -> bool:
        """Score the row as `decide` does: a softmax in float32 would round sure rows to 1."""
        self._check_segment(segment)
        if logits is None:
            return False
        outputs, labels = one_unit(
            self.format, label, logits, segment if self.holdout.strata.is_segmented else ...
        )
        placed = self.procedure.score(outputs)
        if labels is not None and "predicted" not in self.format.inputs:
            named = self.format.classes.encode(labels, "label", len(outputs))
            if (named != (placed.fields or placed.rows).predicted).any():
                return False
        return bool(self.procedure.accepted(placed).any())

    def _check_scale(self, score: float) -> None:
        """A few rows show no shift, and as percentages nearly all would be accepted."""
        if OFF_SCALE < score < math.inf and self.holdout.is_on_unit_scale:
            problem = f"A score is {score:g}, but all of the hold-out's are from 0 to 1."
            raise InputError(problem, "If it is a percentage, divide it by 100.")

    def _check_scale_of(self, placed: Placed) -> None:
        if self.holdout.is_on_unit_scale:
            scores = (placed.rows.raw or placed.rows).score
            for score in scores[scores > OFF_SCALE].tolist():
                self._check_scale(score)

    def _check_segment(self, segment: Hashable) -> None:
        is_segmented = self.holdout.strata.is_segmented
        if not is_segmented and segment not in (None, ...):
            raise InputError("This rule was made without segments, so it takes none.")
        if is_segmented and segment is ...:
            raise InputError("This rule was made with segments, so it needs the row's segment.")

    def _accepts_document(self, labels: Any, scores: Any, segment: Hashable) -> bool:
        if np.ndim(scores) != 1:
            problem = "This rule accepts whole documents, so it takes a list of labels and a list "
            raise InputError(problem + "of scores, with all the fields of one document.")
        scores = as_values(scores, "score").tolist()
        labels = as_values([None] * len(scores) if labels is None else labels, "label", len(scores))
        fields = zip(labels.tolist(), scores, strict=True)
        accepted = [self._accepts_unusual(*field, segment) for field in fields]
        if accepted and all(accepted):  # a document's score is its lowest
            self._check_scale(min(map(float, scores)))
        return min(accepted, default=False)

    def _accepts_unusual(self, label: Hashable, score: float | None, segment: Hashable) -> bool:
        """Match a label and a segment that are spelled otherwise than in the hold-out."""
        (group_of, cutoffs_of), names = self._lookup, self.holdout.strata.segments.names
        self._check_segment(segment)
        try:
            if getattr(label, "ndim", 0):  # a tensor of many would pass for a new label
                raise TypeError
            if self.format.open_values:
                code = MISSING if "predicted" in self.format.inputs and is_missing(label) else 0
            else:
                code = self.format.classes.code(label)
            value = math.nan if is_missing(score) else float(score)  # type: ignore[arg-type]
            found = MISSING if names is None else names.code(segment)
        except TypeError, ValueError:
            problem = f"accepts takes one label and one number, not {label!r} and {score!r}."
            raise InputError(problem) from None
        if self.format.unit == "row":
            self._check_scale(value)
        group = group_of.get(self.format.classes.values[code]) if code >= 0 else None
        group = 0 if code >= 0 and not self.holdout.has_classes else group
        cutoffs = cutoffs_of.get(names.values[found] if names and found >= 0 else None)
        is_known = found != UNKNOWN and group is not None and cutoffs is not None
        return is_known and value > cutoffs[group]  # type: ignore[index]
