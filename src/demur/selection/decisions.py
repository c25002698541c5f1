"""The answer for each row of a batch, and what PSP and rules do alike to reach it."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from statistics import mode
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
lazy import polars as pl

from demur.base.text import Paragraphs, counted
from demur.inputs.arrays import Array, ArrayLike, Codes, Floats, Integers, Mask, is_a
from demur.inputs.labels import Labels, gather
from demur.inputs.outputs import OutputFormat
from demur.inputs.strata import SET_ASIDE
from demur.inputs.values import as_values
from demur.protocol.counts import Counts, Procedure, checked_counts
from demur.protocol.guarantee import Basis, Guarantee
from demur.protocol.rows import RowResult
from demur.selection.batch_bound import most_wrong
from demur.selection.calibration_set import per_level
from demur.selection.explanation import Reason, too_few_labels
from demur.selection.holdout import HoldOut, Predictions
from demur.selection.psp import StepUp
from demur.selection.summary import DecisionSummary, GroupRecord
from demur.shift.harm import Exposure, LabelledRows
lazy from demur.sets.result import PredictionSets


class ByStratum(NamedTuple):
    """The rows of each stratum, those accepted, their cut-off, and the hold-out's errors above."""

    rows: Integers
    accepted: Integers
    cutoffs: Floats
    errors: Integers


class Selection[Pending](Procedure[Pending, "Decisions", DecisionSummary]):
    """Accepting or abstaining, by one hold-out. `levels` has the alpha of each stratum."""

    fingerprint: str
    notes: Sequence[str] = ()
    # How the batch differs from the hold-out, in a way that its scores do not show.
    known_shift: str | None = None
    can_refine = True

    def __init__(
        self, holdout: HoldOut, levels: Sequence[Fraction], confidence: Fraction | None
    ) -> None:
        self.holdout, self.levels = holdout, holdout.strata.repeat(levels)
        basis: Basis = holdout.weighting.basis if holdout.weighting else "hold-out"
        self.guarantee = Guarantee(
            "accepted", levels, holdout.strata, confidence, basis, unit=holdout.format.unit
        )

    @abstractmethod
    def by_stratum(self, counts: Counts) -> ByStratum: ...

    @abstractmethod
    def why_nothing(self, counts: Counts, stratum: int) -> Reason:
        """Explain a stratum that has rows, and accepts none."""

    @abstractmethod
    def labels_needed(self, level: Fraction) -> int:
        """Return the fewest hold-out rows with which a stratum can accept anything."""

    def judge(self, counts: Counts, allow_shift: bool) -> str | None:
        counts = checked_counts(counts, self.fingerprint)
        check = self.holdout.shift_check(counts.precision)
        found = check.judge(counts.shift, allow_shift, partial(self._exposure, counts))
        return self.known_shift or found

    def _exposure(self, counts: Counts, rows: LabelledRows) -> Exposure:
        (*_, score), stratum, predicted = rows.signals
        accepted = score > self.by_stratum(counts).cutoffs[stratum]
        level, wrong = per_level(self.levels)[stratum], np.asarray(predicted != rows.truth)
        return Exposure(
            accepted, wrong, level, f"of the accepted {self.guarantee.unit}s would be wrong"
        )

    def summarise(self, counts: Counts, allow_shift: bool) -> DecisionSummary:
        return self.describe(counts, self.judge(counts, allow_shift))

    def describe(self, counts: Counts, shift: str | None = None) -> DecisionSummary:
        holdout, notes = self.holdout, [*self.notes]
        if withheld := int(np.sum(counts.withheld)):
            notes.insert(0, self.withheld_note(withheld))
        if refinement := holdout.refinement:
            notes.insert(0, refinement.note(len(holdout.score), counts.relabelled))
        found, sizes = self.by_stratum(counts), holdout.calibration_set().sizes
        wrong = most_wrong(sizes, found.rows, found.errors, found.accepted)
        accepted, weighting = int(found.accepted.sum()), holdout.weighting
        return DecisionSummary(
            groups=[*self._records(counts, found), *self._unseen_records(counts)],
            guarantee=self.guarantee,
            set_aside=int(counts.totals[SET_ASIDE]),
            holdout_set_aside=holdout.set_aside,
            score_name=holdout.score_name,
            error_bound=wrong / accepted if accepted else None,
            shift=shift,
            notes=tuple(notes),
            learnt_rows=refinement.learnt_rows if refinement else 0,
            relabelled=counts.relabelled,
            outweighed=counts.outweighed,
            weighting=weighting.note(len(holdout.score), counts.outweighed) if weighting else None,
        )

    def withheld_note(self, rows: int) -> str:
        text = "Not accepted, for a label that the model never gave in the hold-out: "
        return f"{text}{counted(rows, 'row')}. If such labels are valid, list all the classes."

    def _records(self, counts: Counts, found: ByStratum) -> Iterator[GroupRecord]:
        held = self.holdout.calibration_set()
        # Empty strata are left out, as they can outnumber the rows.
        for each in np.flatnonzero(held.sizes + found.rows).tolist():
            rows, taken = int(found.rows[each]), int(found.accepted[each])
            why = self.why_nothing(counts, each) if rows and not taken else Reason()
            name, level = self.holdout.strata.name(each), float(self.levels[each])
            holds = float(found.cutoffs[each]), int(held.sizes[each]), int(held.errors[each])
            yield GroupRecord(name[0], name[1], level, rows, taken, rows - taken, *holds, *why)

    def _unseen_records(self, counts: Counts) -> Iterator[GroupRecord]:
        levels, groups = self.guarantee.levels, self.holdout.strata.groups.names
        commonest = mode(levels) if counts.unseen else levels[0]  # for a class that is new
        for (group, segment), rows in sorted(counts.unseen.items(), key=repr):
            level = levels[code] if (code := groups.code(group)) >= 0 else commonest
            why = too_few_labels(0, self.labels_needed(level), level, self.guarantee.unit)
            yield GroupRecord(group, segment, float(level), rows, 0, rows, np.inf, 0, 0, *why)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Decisions(RowResult):
    """Which rows are accepted, in the input's order. Print it for a summary.

    Attributes:
        accepted: Shape (rows,), of bool. True where the prediction may be acted on.
        score: Shape (rows,). What the rows were ranked by: NaN for a row that was set aside.
            A field has its document's. With `refine`, it is the learnt log-odds of being right.
        codes: Shape (rows,). Each predicted class, as a position in `classes`; negative if none.
            Open values are all of the one class "*".
        sets: With `set_alpha`, candidate labels for each row: for an accepted one, just its label.

    References:
        Sun and Xia, "A Unified Framework for Large-Scale Classification: Error Rate Control and
            Optimality".

    Examples:
        >>> import demur
        >>> selector = demur.Selector([[0.9, 0.1]] * 99 + [[0.6, 0.4]] * 9, [0] * 99 + [1] * 9)
        >>> decisions = selector.decide([[0.95, 0.05], [0.55, 0.45]], alpha=0.05)
        >>> decisions.predicted, decisions.accepted
        (array([0, 0]), array([ True, False]))
    """

    per_row: ClassVar[tuple[str, ...]] = (
        "accepted", "score", "codes", "sets", "bucket", "document",
    )  # fmt: skip
    accepted: Mask
    score: Floats
    codes: Codes
    sets: "None | PredictionSets" = None  # noqa: UP037, RUF036 (so that it is not imported)
    labels: Labels
    procedure: Selection[Any]
    # The whole batch's counts or, as a rule needs none to decide, how to count them for a summary.
    counted: Counts | Callable[[], Counts]
    # PSP's thresholds, and each row's place among them.
    step_up: StepUp | None = None
    bucket: Codes | None = None
    # The predicted values, where those are no classes, and each row's document, by number.
    values: ArrayLike | None = None
    document: Codes | None = None

    @classmethod
    def of(cls, said: Predictions, accepted: Mask, score: Floats, **others: Any) -> Decisions:
        """Answer each row, given what became of it or of its document."""
        return cls(
            accepted=said.per_row(accepted),
            score=said.per_row(score),
            codes=said.codes,
            labels=said.labels,
            values=said.values,
            document=said.document,
            **others,
        )

    def __len__(self) -> int:
        return len(self.accepted)

    @property
    def classes(self) -> Array:
        """The label of each code."""
        return self.labels.array

    @property
    def format(self) -> OutputFormat:
        return self.procedure.holdout.format

    @property
    def guarantee(self) -> Guarantee:
        """What is promised of the accepted rows."""
        whole = self.procedure.guarantee
        return whole if self.whole is None else replace(whole, of_slice=True)

    def _fields_of(self, rows: slice | Integers) -> dict[str, Any]:
        values: Any = self.values
        if values is not None:
            values = (values if is_a(values, "polars", "Series") else self.predicted)[rows]
        return super()._fields_of(rows) | {"values": values}

    def _array(self) -> Array:
        return self.predicted if self.accepted.all() else self.label

    @cached_property
    def predicted(self) -> Array:
        """The predicted label of every row, accepted or not: None if the row has none."""
        if not self.format.open_values:
            return self.labels.decode(self.codes)
        if self.values is None:
            return np.full(len(self), None)
        values = as_values(self.values, "predicted")
        return (
            np.where(self.codes < 0, np.array(None), values) if (self.codes < 0).any() else values
        )

    @cached_property
    def label(self) -> Array:
        """The accepted labels, with None where abstained."""
        if self.format.open_values:
            return np.where(self.accepted, self.predicted, np.array(None))
        return self.labels.decode(np.where(self.accepted, self.codes, -1)).astype(object)

    def filled(self, abstained: Hashable) -> Array:
        """Return `label` with a value in place of None, in a type that scikit-learn's metrics take.

        Args:
            abstained: A label for the abstained rows, of the classes' kind: -1, say, or "review".

        Returns:
            Shape (rows,).

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99 + [[0.6, 0.4]] * 9, [0] * 99 + [1] * 9)
            >>> selector.decide([[0.95, 0.05], [0.55, 0.45]], alpha=0.05).filled(-1)
            array([ 0, -1])
        """
        if self.format.open_values:
            return np.where(self.accepted, self.label, Labels([abstained]).array.astype(object))
        own, added = self.classes, np.asarray(abstained)
        kinds = {own.dtype.kind, added.dtype.kind}
        if added.ndim == 0 and (kinds <= {*"biuf"} or kinds == {"U"}):
            labels = np.append(own, added)
        else:
            labels = Labels((*self.labels.values, abstained)).array
        return labels[np.where(self.accepted, self.codes, -1)]

    @cached_property
    def p_value(self) -> Floats:
        """The selective p-value. It is NaN for a row set aside, and for a rule's decisions.

        In the row's group, it is (1 + wrong hold-out rows that score at least as much) / (1 + wrong
        hold-out rows).
        """
        if self.step_up is None:
            return np.full(len(self), np.nan)
        return self.step_up.buckets.p_values[self.bucket]

    @cached_property
    def q_value(self) -> Floats:
        """The smallest alpha that would accept the row in this batch. NaN where `p_value` is."""
        return self.p_value if self.step_up is None else self.step_up.q_values[self.bucket]

    @cached_property
    def summary(self) -> DecisionSummary:
        """What the batch came to. For a block decided with `counts`, it is the whole batch's.

        It has the totals `rows`, `accepted` and `abstained`; the `promise`; the `error_bound` of
        this batch, at 90% confidence; any `shift` in words; and `to_dict()`. A refinement learnt
        from `learnt_rows` hold-out rows, and `relabelled` some batch rows.

        It is also a list, with a record for each `group` and `segment`: its `alpha`, `rows`,
        `accepted` and `abstained`, the `cutoff` that accepted rows score above and, where nothing
        is accepted, the `reason`, `labels_needed` and `lowest_alpha`.
        """
        self._refuse_slice()
        counts = self.counted if isinstance(self.counted, Counts) else self.counted()
        return self.procedure.summarise(counts, allow_shift=True)

    def paragraphs(self) -> Paragraphs:
        if self.whole is None:
            return self.summary.paragraphs()
        headline = f"Accepted {int(self.accepted.sum()):,} of {counted(len(self), 'row')}."
        return [*filter(None, [headline, self.guarantee.sentence, self.whole.summary.shift])]

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame: accepted, label, predicted, score, any p and q values and sets."""
        numbers = ["score"] if self.step_up is None else ["score", "p_value", "q_value"]
        named: dict[str, Any] = {"accepted": self.accepted}
        known, place = self.labels.values, self.codes
        if self.values is not None:
            is_column = is_a(self.values, "polars", "Series")
            known = cast(Any, self.values if is_column else self.predicted.tolist())
            place = np.where(self.codes < 0, -1, np.arange(len(self)))
        if self.values is not None or not self.format.open_values:
            named["label"] = gather(known, np.where(self.accepted, place, -1))
            named["predicted"] = gather(known, place)
        frame = pl.DataFrame(named | {key: getattr(self, key) for key in numbers}, nan_to_null=True)
        return frame if self.sets is None else frame.hstack(self.sets.to_frame())
