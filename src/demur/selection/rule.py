"""A fixed cut-off for each group, for services that see one row at a time."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.text import Summarised, Table
from demur.inputs.arrays import Floats, Mask, round_to
from demur.inputs.labels import MISSING
from demur.inputs.strata import Alpha
from demur.saving.saveable import Saveable
from demur.selection.comparison import Comparisons
from demur.selection.counts import Counts
from demur.selection.cutoffs import cutoffs_by_cell
from demur.selection.decisions import Decisions
from demur.selection.holdout import HoldOut
from demur.selection.layout import Placed
from demur.selection.rule_explanation import RuleTerms, describe_rule, summarise_use
from demur.selection.scoring import Scored
from demur.selection.sql import rule_to_sql
from demur.selection.summary import DecisionSummary
from demur.shift.histograms import verdict


class Rule(Saveable, Summarised, state=RuleTerms):
    """Accepts each row that scores above its group's cut-off. Make one with `Selector.rule`.

    The guarantee: if the hold-out rows are independent draws from the population that new rows
    come from, then with probability at least `confidence` over the hold-out, the true error among
    accepted rows is at most alpha in every group and segment at once. It does not depend on how
    the rows arrive. Print a rule to see its cut-offs.
    """

    _state: RuleTerms

    @classmethod
    def _calibrated(cls, holdout: HoldOut, alpha: Alpha, confidence: Level) -> "Rule":
        levels, sureness = (
            holdout.layout.groups.levels(alpha),
            exact_level(confidence, "confidence"),
        )
        # New rows with unseen labels are withheld, so a label seen once must not vouch for others.
        once = np.bincount(holdout.predicted)[holdout.predicted] == 1
        uncounted = once & ~holdout.wrong & holdout.scoring.open_classes
        rows, cells = (holdout.score, holdout.wrong, holdout.cell), len(holdout.layout)
        cutoffs = cutoffs_by_cell(*rows, levels, cells, sureness, holdout.seed, uncounted)
        return cls._from_state(RuleTerms(tuple(levels), sureness, cutoffs, holdout))

    @property
    def classes(self) -> NDArray[Any]:
        return self.holdout.scoring.classes.array

    @property
    def holdout(self) -> HoldOut:
        """The calibration rows, and the form that new rows must have."""
        return self._state.holdout

    @property
    def terms(self) -> RuleTerms:
        """The levels, the confidence and the cut-off of each cell."""
        return self._state

    @cached_property
    def summary(self) -> DecisionSummary:
        """A record for each group, with its cut-off and what it makes of the hold-out's rows."""
        return describe_rule(self._state)

    def paragraphs(self) -> list[str | Table]:
        return self.summary.paragraphs()

    def to_dict(self) -> dict[str, Any]:
        return {"confidence": float(self._state.confidence)} | self.summary.to_dict()

    def decide(
        self, scores: Any, *, predicted: Any = None, segments: Any = None, extra: Any = None
    ) -> Decisions:
        """Decide any number of rows. A shift is only reported, since any slice of rows may come."""
        rows, placed, accepted = self._applied(scores, predicted, segments, extra)
        summary = partial(self._summarise_rows, rows, placed, accepted)
        return Decisions(accepted, rows.score, rows.predicted, rows.labels, summary, self.holdout)

    def count(
        self, scores: Any, *, predicted: Any = None, segments: Any = None, extra: Any = None
    ) -> Counts:
        """Count one block of rows. The sum over all the blocks goes to `summarise`."""
        return self._counts(*self._applied(scores, predicted, segments, extra))

    def summarise(self, counts: Counts, *, allow_shift: bool = False) -> DecisionSummary:
        """Summarise a whole input, and raise ShiftError if it is unlike the hold-out."""
        counts.check_selector(self._state.fingerprint)
        shift = verdict(self._comparisons.findings(counts), allow_shift)
        return summarise_use(self._state, counts, shift)

    def accepts(self, label: Hashable, score: float | None, segment: Hashable = ...) -> bool:
        """Tell whether one predicted label, with this score, is accepted."""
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
        """Return an SQL condition on these columns that is true for the accepted rows.

        It is never null. `dialect` is "sqlite", "postgresql", "duckdb" or "trino", which all take
        the default, or "snowflake", "redshift", "mysql", "bigquery" or "spark".
        """
        self._check_plain_score("to_sql")
        return rule_to_sql(self.holdout, self._state.cutoffs, label, score, segment, dialect)

    @property
    def _has_plain_score(self) -> bool:
        return not self.holdout.scoring.logits and self.holdout.refinement is None

    def _check_plain_score(self, method: str) -> None:
        if not self._has_plain_score:
            raise InputError(
                f"Rule.{method} needs a cut-off on your own probability or confidence, but this "
                "rule was made with logits or refine. Use Rule.decide, or make it without them."
            )

    @cached_property
    def _lookup(self) -> tuple[dict[Hashable, int], dict[Hashable, list[float]]]:
        self._check_plain_score("accepts")
        layout, classes = self.holdout.layout, self.holdout.scoring.classes
        rows = self._state.cutoffs.reshape(len(layout.segments), -1).tolist()
        groups, trusted = layout.groups.of_class.tolist(), self.holdout.trusted_classes
        return (
            {classes.values[code]: groups[code] for code in np.flatnonzero(trusted)},
            {layout.segments.name(code): row for code, row in enumerate(rows)}
            | ({...: rows[0]} if layout.segments.names is None else {}),
        )

    def _accepts_unusual(self, label: Hashable, score: Any, segment: Hashable) -> bool:
        layout, scoring = self.holdout.layout, self.holdout.scoring
        if layout.segments.names is None and segment not in (None, ...):
            raise InputError("This rule was made without segments, so it takes none.")
        if layout.segments.names is not None and segment is ...:
            raise InputError("This rule was made with segments, so it needs the row's segment.")
        try:
            code, value = scoring.classes.code(label), None if score is None else float(score)
            found = 0 if layout.segments.names is None else layout.segments.names.code(segment)
        except (TypeError, ValueError):
            raise InputError(
                f"accepts takes one label and one number, not {label!r} and {score!r}."
            ) from None
        if found == MISSING and layout.segments.has_blank:
            found = len(layout.segments) - 1
        group = (
            layout.groups.of_class[code] if code >= 0 and self.holdout.trusted_classes[code] else -1
        )
        if value is None or group < 0 or found < 0:
            return False
        return bool(value > self._state.cutoffs[found * len(layout.groups) + group])

    @cached_property
    def _comparisons(self) -> Comparisons:
        return Comparisons(self.holdout)

    @cached_property
    def _padded_cutoffs(self) -> Floats:
        """The cut-offs, and two that nothing passes for the cells UNSEEN and SET_ASIDE."""
        return np.append(self._state.cutoffs, [np.inf, np.inf])

    def _applied(
        self, scores: Any, predicted: Any, segments: Any, extra: Any
    ) -> tuple[Scored, Placed, Mask]:
        # Scores are compared as they come, in float64, as `accepts` and SQL compare them.
        rows = self.holdout.score_batch(scores, predicted, segments, extra, narrow=False)
        placed = self.holdout.layout.place(rows, segments)
        accepted = rows.score > self._padded_cutoffs.take(placed.cell, mode="wrap")
        accepted[self.holdout.withheld(rows, placed.cell)] = False
        return rows, placed, accepted

    def _counts(self, rows: Scored, placed: Placed, accepted: Mask) -> Counts:
        cells = len(self.holdout.layout)
        bucket = np.where(placed.cell < 0, 2 * cells + 2 + placed.cell, 2 * placed.cell + accepted)
        if self._has_plain_score:  # the shift check needs ties to hold across precisions
            rows = replace(rows, score=round_to(rows.score, rows.precision))
        return Counts(
            self._state.fingerprint,
            rows.precision,
            np.bincount(bucket, minlength=2 * cells + 2),
            placed.unseen,
            *self._comparisons[rows.precision].count(rows, placed.segment, placed.cell),
            rows.relabelled,
            np.bincount(placed.cell[self.holdout.withheld(rows, placed.cell)], minlength=cells),
        )

    def _summarise_rows(self, rows: Scored, placed: Placed, accepted: Mask) -> DecisionSummary:
        return self.summarise(self._counts(rows, placed, accepted), allow_shift=True)
