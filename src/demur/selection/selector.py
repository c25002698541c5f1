"""PSP: Algorithm 1 of Sun and Xia, "A Unified Framework for Large-Scale Classification"."""

from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.text import counted
from demur.inputs.arrays import Precision
from demur.inputs.factorize import look_up
from demur.inputs.strata import Alpha, By
from demur.saving.saveable import Saveable
from demur.selection.abstained import sets_promise
from demur.selection.buckets import Buckets
from demur.selection.comparison import Comparisons
from demur.selection.counts import Counts
from demur.selection.decisions import Decisions, Ranked
from demur.selection.explanation import summarise
from demur.selection.holdout import HoldOut
from demur.selection.rule import Rule
from demur.selection.step_up import StepUp
from demur.selection.summary import DecisionSummary
from demur.selection.swapping import bucket_limits
from demur.sets.scores import Method
from demur.shift.histograms import verdict


class Selector(Saveable, state=HoldOut):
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

    _state: HoldOut

    def __init__(
        self,
        scores: Any,
        y: Any,
        *,
        classes: Any = None,
        predicted: Any = None,
        by: By = None,
        segments: Any = None,
        logits: bool = False,
        refine: bool = False,
        extra: Any = None,
        sets: Method | None = None,
        seed: int = 0,
    ) -> None:
        self._state = HoldOut.read(
            scores,
            y,
            classes=classes,
            predicted=predicted,
            by=by,
            segments=segments,
            logits=logits,
            refine=refine,
            extra=extra,
            sets=sets,
            seed=seed,
        )

    @property
    def classes(self) -> NDArray[Any]:
        return self._state.scoring.classes.array

    @property
    def holdout(self) -> HoldOut:
        """The calibration rows, and the form that a batch must have."""
        return self._state

    def decide(
        self,
        scores: Any,
        alpha: Alpha,
        *,
        predicted: Any = None,
        segments: Any = None,
        extra: Any = None,
        counts: Counts | None = None,
        guard: bool = True,
        allow_shift: bool = False,
        set_alpha: Level | None = None,
    ) -> Decisions:
        """Decide one whole batch, or one block of the batch that `counts` adds up.

        Args:
            scores: The batch's outputs, in the hold-out's form; so too `predicted`, `segments`
                and `extra`.
            alpha: The share of accepted rows that may be wrong, or a mapping from group to share
                in which "*" gives the rest.
            counts: The sum of `count` over all the blocks of a batch too large for memory.
            guard: Be stricter in a group with fewer than 10 / alpha rows, where the paper's method
                can err far above alpha when many batches are pooled. False gives the paper's.
            allow_shift: Go on although the batch is unlike the hold-out.
            set_alpha: Also return `sets`. In each group and segment, the expected number of rows
                abstained and missed is at most this share of the expected number abstained.

        Raises:
            ShiftError: If the batch's scores differ from the hold-out's both surely and greatly.
        """
        levels = self._state.layout.groups.levels(alpha)
        rows, own = self.rank(scores, predicted=predicted, segments=segments, extra=extra)
        total = own if counts is None else self._checked(counts)
        if (own.buckets > total.buckets).any():
            raise InputError(
                "counts does not include these rows. It must be the sum of count() over every "
                "block of the batch, and the batch must not change after it is counted."
            )
        shift = verdict(self._comparisons.findings(total), allow_shift)
        step_up = self._step_up(total, levels, guard)
        sets, notes = None, self._set_notes(set_alpha)
        if set_alpha is not None and self._state.sets is not None:
            matrix = self._state.scoring.batch_matrix(scores, predicted)
            level = exact_level(set_alpha, "set_alpha")
            limits = bucket_limits(step_up, self._state.sets.true_scores, self._state.wrong, level)
            sets = self._state.sets.predict(matrix, rows.codes, rows.bucket, limits, notes[0])
        return Decisions(
            look_up(step_up.accepts, rows.bucket),
            rows.score,
            rows.codes,
            rows.labels,
            partial(summarise, self._state, step_up, total, shift, notes),
            self._state,
            step_up,
            rows.bucket,
            sets,
        )

    def count(
        self, scores: Any, *, predicted: Any = None, segments: Any = None, extra: Any = None
    ) -> Counts:
        """Count one block of a batch. Add up the blocks' counts, and pass the sum to `decide`."""
        return self.rank(scores, predicted=predicted, segments=segments, extra=extra)[1]

    def rank(
        self, scores: Any, *, predicted: Any = None, segments: Any = None, extra: Any = None
    ) -> tuple[Ranked, Counts]:
        """Count a block, and keep what `Decisions.for_block` needs so as not to score it again."""
        rows = self._state.score_batch(scores, predicted, segments, extra)
        placed = self._state.layout.place(rows, segments)
        buckets = self._buckets(rows.precision)
        bucket = buckets.of(rows.score, placed.cell)
        withheld = self._state.withheld(rows, placed.cell)
        bucket[withheld] = len(buckets)
        counts = Counts(
            self._state.fingerprint,
            rows.precision,
            buckets.count(bucket),
            placed.unseen,
            *self._comparisons[rows.precision].count(rows, placed.segment, placed.cell),
            rows.relabelled,
            np.bincount(placed.cell[withheld], minlength=len(self._state.layout)),
        )
        return Ranked(rows.score, rows.predicted, rows.labels, bucket), counts

    def summarise(
        self,
        counts: Counts,
        alpha: Alpha,
        *,
        guard: bool = True,
        allow_shift: bool = False,
        set_alpha: Level | None = None,
    ) -> DecisionSummary:
        """Return what `decide` will make of the whole batch, from its counts alone."""
        levels = self._state.layout.groups.levels(alpha)
        shift = verdict(self._comparisons.findings(self._checked(counts)), allow_shift)
        step_up = self._step_up(counts, levels, guard)
        return summarise(self._state, step_up, counts, shift, self._set_notes(set_alpha))

    def rule(self, alpha: Alpha, *, confidence: Level = 0.9) -> Rule:
        """Return a fixed cut-off for each group, which holds however the rows arrive.

        With probability at least `confidence` over an i.i.d. hold-out, the true error among the
        rows that the rule accepts is at most alpha, in every group and segment at once.
        """
        return Rule._calibrated(self._state, alpha, confidence)

    def __repr__(self) -> str:
        holdout = self._state
        return (
            f"<Selector: {counted(len(holdout.score), 'hold-out row')}, "
            f"{counted(len(holdout.scoring.classes), 'class', 'classes')}, "
            f"{counted(len(holdout.layout), 'group')}>"
        )

    @cached_property
    def _comparisons(self) -> Comparisons:
        return Comparisons(self._state)

    @cached_property
    def _buckets_by_precision(self) -> dict[Precision, Buckets]:
        return {}

    def _buckets(self, precision: Precision) -> Buckets:
        """Return the buckets as seen in the narrower of the hold-out's precision and a batch's."""
        made = self._buckets_by_precision
        if precision not in made:  # two threads may both make them, to no harm
            made[precision] = Buckets(self._state, precision)
        return made[precision]

    def _step_up(self, counts: Counts, levels: list[Fraction], guard: bool) -> StepUp:
        buckets = self._buckets(counts.precision)
        return StepUp(buckets, counts.buckets, levels, guard, counts.withheld)

    def _set_notes(self, set_alpha: Level | None) -> tuple[str, ...]:
        if set_alpha is None:
            return ()
        if self._state.sets is None:
            raise InputError('set_alpha needs a selector that was made with sets="lac".')
        return (sets_promise(exact_level(set_alpha, "set_alpha")),)

    def _checked(self, counts: Counts) -> Counts:
        if not isinstance(counts, Counts):
            raise InputError(f"counts must come from Selector.count, not be a {type(counts)}.")
        counts.check_selector(self._state.fingerprint)
        return counts
