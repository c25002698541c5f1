"""PSP: Algorithm 1 of Sun and Xia, "A Unified Framework for Large-Scale Classification"."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Unpack

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, checked_seed, exact_level
from demur.base.public import named_keywords
from demur.base.ranks import rows_needed
from demur.base.text import counted
from demur.base.wording import message, option
from demur.inputs.arrays import Array, ArrayLike, Codes, Floats
from demur.inputs.factorize import look_up
from demur.inputs.labels import Labels
from demur.inputs.outputs import DecisionInputs, ModelOutputs, OutputFormat, RowInputs, SideInputs
from demur.inputs.strata import Alpha, By
from demur.protocol.counts import Counts, checked_counts
from demur.protocol.guarantee import Guarantee
from demur.saving.saveable import Saveable
from demur.selection.abstained import abstained_sets
from demur.selection.decisions import ByStratum, Decisions, Selection
from demur.selection.explanation import Reason, why_psp_accepts_nothing
from demur.selection.holdout import HoldOut
from demur.selection.psp import StepUp
from demur.selection.rule import Rule
from demur.selection.summary import DecisionSummary
from demur.sets.result import PredictionSets
from demur.sets.scores import Method


class Selector(Saveable):
    """Accepts the predictions that can be trusted, and abstains on the rest.

    The guarantee: if hold-out and batch rows are exchangeable (as random samples of one
    population are) and the model was trained on neither, then in each group and segment the
    expected share of wrong labels among the accepted rows is at most alpha. The expectation is
    over hold-out and batch, and a batch that accepts nothing counts as having no errors.

    Args:
        scores: The hold-out's outputs: rows × classes, or one confidence a row with `predicted`.
            Any real scores will do, as long as higher means surer.
        y: The true label of each row.
        classes: The label of each column. By default a frame's column names, or else 0, 1, 2, …
        predicted: The model's labels, where they are not the largest score's.
        by: None for one guarantee over all rows, "class" for one for each predicted class, or
            groups of classes, as in `{"critical": ["cat", "dog"]}`. The others form the group "*".
        segments: One key a row, such as a site. The guarantee then holds within each.
        logits: Whether the scores are logits, or log-probabilities.
        refine: Learn better labels and scores from a random part of the hold-out, and calibrate
            on the rest. The guarantee is the same, and usually fewer rows are left for review.
        extra: With `refine`, more numbers a row to learn from, such as a second model's scores.
        sets: To give the abstained rows sets of labels, a method of `SetPredictor`, such as "lac".
            The scores must then be probabilities or logits.
        seed: Decides every random choice.

    >>> confidence = [0.99, 0.98, 0.97, 0.96, 0.95, 0.94, 0.93, 0.92, 0.60]
    >>> selector = Selector(confidence, ["cat"] * 8 + ["dog"], predicted=["cat"] * 9)
    >>> selector.decide([0.97, 0.55], alpha=0.19, predicted=["cat", "cat"]).q_value
    array([0.2, 0.2])
    """

    holdout: HoldOut

    def __init__(
        self,
        scores: ArrayLike,
        y: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        predicted: ArrayLike | None = None,
        by: By = None,
        segments: ArrayLike | None = None,
        logits: bool = False,
        refine: bool = False,
        extra: ArrayLike | None = None,
        sets: Method | None = None,
        seed: int = 0,
    ) -> None:
        inputs = RowInputs(predicted=predicted, segments=segments, extra=extra)
        outputs = ModelOutputs.of_classifier(scores, y, classes, inputs, logits)
        self.holdout = HoldOut.of(outputs, y, by, refine, sets, checked_seed(seed))

    @property
    def format(self) -> OutputFormat:
        return self.holdout.format

    @property
    def classes(self) -> Array:
        """The label of each column, or with one confidence a row every label that is known."""
        return self.format.classes.array

    def decide(
        self,
        scores: ArrayLike,
        alpha: Alpha,
        *,
        predicted: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        extra: ArrayLike | None = None,
        counts: Counts | None = None,
        guard: bool = True,
        allow_shift: bool = False,
        set_alpha: Level | None = None,
    ) -> Decisions:
        psp = WholeBatch(self.holdout, alpha, guard=guard, set_alpha=set_alpha)
        inputs = RowInputs(predicted=predicted, segments=segments, extra=extra)
        own, block = psp.count(self.format.read(scores, inputs))
        total = own if counts is None else checked_counts(counts, own.fingerprint)
        if (own.totals > total.totals).any():
            raise InputError.about(
                "counts",
                "does not include these rows.",
                "It must be the sum of count() over every block of the batch, and the batch must "
                "not change after it is counted.",
            )
        psp.judge(total, allow_shift)
        return psp.apply(block, total)

    @named_keywords
    def count(self, scores: ArrayLike, **inputs: Unpack[DecisionInputs]) -> Counts:
        return _count(self.holdout, self.format.read(scores, inputs))[0]

    def summarise(
        self,
        counts: Counts,
        alpha: Alpha,
        *,
        guard: bool = True,
        allow_shift: bool = False,
        set_alpha: Level | None = None,
    ) -> DecisionSummary:
        psp = WholeBatch(self.holdout, alpha, guard=guard, set_alpha=set_alpha)
        return psp.summarise(counts, allow_shift)

    def rule(self, alpha: Alpha, *, confidence: Level = 0.9) -> Rule:
        return Rule(self.holdout, alpha, confidence)

    def __repr__(self) -> str:
        return (
            f"<Selector: {counted(len(self.holdout.score), 'hold-out row')}, "
            f"{counted(len(self.classes), 'class', 'classes')}, "
            f"{counted(len(self.holdout.strata), 'group')}>"
        )


class DecideOptions(SideInputs, total=False):
    """The keywords of `Selector.decide`, for an estimator, which gives `predicted` itself."""

    counts: Counts | None
    guard: bool
    allow_shift: bool
    set_alpha: Level | None


@dataclass(frozen=True)
class Ranked:
    """All that PSP needs of a block to decide it. Only the abstained rows' sets need `outputs`."""

    score: Floats
    predicted: Codes
    labels: Labels
    bucket: Codes
    outputs: ModelOutputs | None = None

    @property
    def nbytes(self) -> int:
        return len(self.score) * (16 + (8 * self.outputs.format.width if self.outputs else 0))


class WholeBatch(Selection[Ranked]):
    """PSP at chosen levels: a row's decision depends on the counts of its whole batch."""

    _last: tuple[Counts, StepUp] | None = None

    def __init__(
        self, holdout: HoldOut, alpha: Alpha, *, guard: bool = True, set_alpha: Level | None = None
    ) -> None:
        super().__init__(holdout, holdout.strata.groups.levels(alpha), None)
        self.fingerprint, self.guard, self.of_sets = holdout.fingerprint, guard, None
        if set_alpha is not None:
            if holdout.set_scorer is None:
                problem = message("needs a selector that was made with {}.", option("sets", "lac"))
                raise InputError.about("set_alpha", problem)
            level = exact_level(set_alpha, "set_alpha")
            self.of_sets = Guarantee("abstained", [level], holdout.strata)
            self.notes = [self.of_sets.sentence]

    def count(self, outputs: ModelOutputs) -> tuple[Counts, Ranked]:
        counts, block = _count(self.holdout, outputs)
        return counts, replace(block, outputs=outputs) if self.of_sets else block

    def step_up(self, counts: Counts) -> StepUp:
        """Return the thresholds of a whole batch. The last are kept, for its other blocks."""
        if (last := self._last) is None or last[0] is not counts:
            buckets = self.holdout.buckets(counts.precision)
            step_up = StepUp(buckets, counts.totals, self.levels, self.guard, counts.withheld)
            self._last = last = counts, step_up
        return last[1]

    def apply(self, block: Ranked, counts: Counts) -> Decisions:
        step_up, sets = self.step_up(counts), None
        if self.of_sets and block.outputs is not None:
            rows = block.outputs, block.predicted, block.bucket
            mask = abstained_sets(self.holdout, step_up, self.of_sets.alpha, *rows)
            sets = PredictionSets(mask, self.holdout.format.classes.array, guarantee=self.of_sets)
        return Decisions(
            accepted=look_up(step_up.accepts, block.bucket),
            score=block.score,
            codes=block.predicted,
            sets=sets,
            labels=block.labels,
            procedure=self,
            counted=counts,
            step_up=step_up,
            bucket=block.bucket,
        )

    def by_stratum(self, counts: Counts) -> ByStratum:
        step_up = self.step_up(counts)
        accepted = np.where(step_up.last >= 0, step_up.batch_total[step_up.last], 0)
        cutoffs = np.where(accepted > 0, step_up.buckets.floors[step_up.last], np.inf)
        return ByStratum(step_up.batch_rows, accepted, cutoffs)

    def why_nothing(self, counts: Counts, stratum: int) -> Reason:
        step_up = self.step_up(counts)
        all_withheld = not step_up.batch_total[step_up.buckets.starts[stratum + 1] - 1]
        return Reason() if all_withheld else why_psp_accepts_nothing(step_up, stratum)

    def labels_needed(self, level: Fraction) -> int:
        return rows_needed(level)


def _count(holdout: HoldOut, outputs: ModelOutputs) -> tuple[Counts, Ranked]:
    placed = holdout.place(outputs)
    rows, buckets = placed.rows, holdout.buckets(placed.rows.precision)
    bucket = buckets.of(rows.score, placed.stratum)
    bucket[placed.withheld] = len(buckets)
    counts = holdout.count(placed, holdout.fingerprint, buckets.count(bucket))
    return counts, Ranked(rows.score, rows.predicted, rows.labels, bucket)
