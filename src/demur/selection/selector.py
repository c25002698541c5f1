"""PSP: Algorithm 1 of Sun and Xia, "A Unified Framework for Large-Scale Classification"."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self, Unpack

from demur.base.errors import InputError
from demur.base.levels import Level, checked_seed
from demur.base.public import named_keywords
from demur.base.text import counted
from demur.base.wording import message, option
from demur.inputs.arrays import Array, ArrayLike
from demur.inputs.outputs import DecisionInputs, OutputFormat, RowInputs, SideInputs
from demur.inputs.strata import Alpha, By
from demur.inputs.values import Within
from demur.protocol.counts import Counts, checked_counts
from demur.protocol.rows import keeps_index
from demur.saving.saveable import Saveable
from demur.selection.class_shares import with_estimated_shares, with_known_shares
from demur.selection.decisions import Decisions
from demur.selection.holdout import HoldOut
from demur.selection.judging import holdout_outputs
from demur.selection.summary import DecisionSummary
from demur.selection.weighting import Weights
from demur.selection.whole_batch import WholeBatch, count_block
lazy from demur.selection.rule import Rule
lazy from demur.sets.scores import Method


class Selector(Saveable):
    """Accepts the predictions that can be trusted, and abstains on the rest.

    This is selective classification by PSP, with the hold-out as its calibration set. It controls
    the false discovery rate: if hold-out and batch rows are exchangeable (as random samples of one
    population are) and the model was trained on neither, then in each group and segment the
    expected share of wrong labels among the accepted rows is at most alpha. The expectation is over
    hold-out and batch, and a batch that accepts nothing counts as having no errors.

    Rows are matched by position, and a batch frame's columns by name. Labels such as `1` and
    `"1.0"`, or `" Cat"` and `"cat"`, are one, unless two classes differ only so. A true label that
    the model has no column for counts as an error. A row with a NaN score is set aside, in hold-out
    and batch alike. Scores of two float types are compared in the narrower.

    Args:
        scores: Shape (rows, classes), or (rows,) for one confidence a row with `predicted`. Any
            real scores will do, as long as higher means surer.
        y: Shape (rows,). The true label of each row. Where the model's answers are open-ended, such
            as names or amounts, the true value, which is compared with `predicted`. They are taken
            to be so with `within` or `documents`, or if over a quarter of 40 or more rows have an
            answer that no other has. A saved selector holds none of those values.
        correct: Shape (rows,). In place of `y`, whether each prediction is right. `predicted` is
            then optional, and is a class only with `by`, `classes` or a score for each class.
        within: How far a `predicted` number may be from `y` and be right: 2.5, or "10%" of `y`.
        documents: Shape (rows,). The document that each row is a field of. A document has its
            lowest field's score, is right only if all its fields are, and is accepted whole. The
            guarantee is then about documents. A segment must be the same throughout each.
        classes: Shape (classes,). The label of each column. By default a frame's column names, or
            else 0, 1, 2, …
        predicted: Shape (rows,). The model's labels, where they are not the largest score's.
        by: None for one guarantee over all rows, "class" for one for each predicted class, or
            groups of classes, as in `{"critical": ["cat", "dog"]}`. The others form the group "*".
        segments: Shape (rows,). One key a row, such as a site. The guarantee then holds within
            each.
        weights: Where the hold-out was drawn unlike the batch, how much likelier a row is in the
            batch, up to a common factor: shape (rows,), or a mapping from true class to number.
            Weights that differ within a class need `max_weight`, or else the batch's weights: a
            random tenth of the hold-out then sets a cap, to leave out at most 2% of the weight.
            The share of rows that count is about the mean weight over the bound.
        max_weight: The largest weight that any row could have, as known without the hold-out,
            whose own largest is no safe bound.
        class_shares: In place of weights, the true classes' shares of the batch, as in
            `{"fraud": 0.02}`. The classes that are not named share the rest as in the hold-out.
            One set of shares serves all segments.
        logits: Whether the scores are logits, or log-probabilities. Rows are then ranked by their
            log-odds, so that a softmax which rounds to 1 makes no ties.
        refine: Learn better labels and scores from a random part of the hold-out, and calibrate on
            the rest. The guarantee is the same, and usually fewer rows are left for review. It
            blends a temperature, a bias and weights for each class, and curved borders, by
            cross-validation, and keeps the model's own scores if those do better. It learns from
            15% to 60% of the rows, and at most 10,000. Groups go by the refined label.
        extra: Shape (rows, columns). With `refine`, up to 4,096 more numbers a row to learn from,
            such as a second model's scores. They must be made without the hold-out's labels. A
            missing one is taken as its column's median.
        sets: To give the abstained rows sets of labels, a method of `SetPredictor`, such as "lac".
            The scores must then be probabilities or logits.
        sampled_by_group: The hold-out has a set number of rows from each group of predicted
            classes, drawn at random within it. The shift check then ignores the groups' shares.
        seed: Decides every random choice.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ, a label is missing, or
            the scores show that rows were copied.

    References:
        Sun and Xia, "A Unified Framework for Large-Scale Classification: Error Rate Control and
            Optimality".

    Examples:
        >>> import demur
        >>> selector = demur.Selector([[0.9, 0.1]] * 99 + [[0.6, 0.4]] * 9, [0] * 99 + [1] * 9)
        >>> selector.decide([[0.95, 0.05], [0.55, 0.45]], alpha=0.05).accepted
        array([ True, False])
    """

    holdout: HoldOut

    def __init__(
        self,
        scores: ArrayLike,
        y: ArrayLike | None = None,
        *,
        correct: ArrayLike | None = None,
        within: Within | None = None,
        documents: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        predicted: ArrayLike | None = None,
        by: By = None,
        segments: ArrayLike | None = None,
        weights: Weights | None = None,
        max_weight: float | None = None,
        class_shares: Mapping[Any, float] | None = None,
        logits: bool = False,
        refine: bool = False,
        extra: ArrayLike | None = None,
        sets: Method | None = None,
        sampled_by_group: bool = False,
        seed: int = 0,
    ) -> None:
        inputs = RowInputs(predicted=predicted, segments=segments, extra=extra, documents=documents)
        outputs = holdout_outputs(scores, y, correct, within, classes, by, inputs, logits)
        if sampled_by_group and (refine or by is None):
            problem = message("needs {}, and no refinement.", option("by"))
            raise InputError.about("sampled_by_group", problem)
        if weights is None and max_weight is not None:
            raise InputError.about("max_weight", "needs a weight for each row.")
        settings = by, refine, sets, checked_seed(seed), weights, max_weight
        holdout = HoldOut.of(outputs, y, correct, *settings)
        self.holdout = replace(holdout, sampled_by_group=bool(sampled_by_group))
        if class_shares is not None:
            self.holdout = with_known_shares(self.holdout, class_shares)

    @property
    def format(self) -> OutputFormat:
        return self.holdout.format

    @property
    def classes(self) -> Array:
        """The label of each column, or with one confidence a row every label that is known."""
        return self.format.classes.array[: 0 if self.format.open_values else None]

    @keeps_index
    def decide(
        self,
        scores: ArrayLike,
        alpha: Alpha,
        *,
        predicted: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        extra: ArrayLike | None = None,
        documents: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        counts: Counts | None = None,
        guard: bool = True,
        allow_shift: bool = False,
        set_alpha: Level | None = None,
    ) -> Decisions:
        """Decide one whole batch, or one block of the batch that `counts` adds up.

        Args:
            scores: Shape (rows, classes). The batch's scores, in the hold-out's form.
            alpha: The false discovery rate to keep: the share of accepted rows that may be wrong.
                Or a mapping from group to share, in which "*" gives the rest.
            predicted: Shape (rows,). The model's labels, if the hold-out had them.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            extra: Shape (rows, columns). The extra numbers, if the hold-out had them.
            documents: Shape (rows,). Each row's document, if the hold-out had them. All of a
                document's fields must be among these rows.
            weights: Shape (rows,). Each row's weight, if the hold-out had them. A row that is
                heavier than the bound is left for review.
            counts: For a batch too large for memory, the sum of `count` over all its blocks.
            guard: Be stricter where the paper's method errs far above alpha once batches or strata
                are pooled: with under 10 / alpha rows, and in a small stratum that was lucky.
                False gives the paper's method.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
            set_alpha: Also give the abstained rows sets. In each stratum, the expected number of
                rows abstained and missed is at most this share of the expected number abstained.

        Returns:
            The `Decisions`, in the order of the rows.

        Raises:
            InputError: If the rows are not in the hold-out's form.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly.

        References:
            Sun and Xia, "A Unified Framework for Large-Scale Classification: Error Rate Control and
                Optimality".
            Jin and Ren (2024), "Confidence on the Focal: Conformal Prediction with
                Selection-Conditional Coverage".

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99 + [[0.6, 0.4]] * 9, [0] * 99 + [1] * 9)
            >>> selector.decide([[0.95, 0.05], [0.55, 0.45]], alpha=0.05).label
            array([0, None], dtype=object)
        """
        psp = WholeBatch(self.holdout, alpha, guard=guard, set_alpha=set_alpha)
        inputs = RowInputs(predicted=predicted, segments=segments, extra=extra, documents=documents)
        inputs["weights"] = weights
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
        """Count one block of a batch that is too large for memory.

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
            `Counts`. Add up those of all the blocks, and pass the sum to `decide` with each block.

        Raises:
            InputError: If the rows are not in the hold-out's form.

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99 + [[0.6, 0.4]] * 9, [0] * 99 + [1] * 9)
            >>> selector.count([[0.95, 0.05]]) + selector.count([[0.55, 0.45]])
            Counts(rows=2)
        """
        return count_block(self.holdout, self.format.read(scores, inputs))[0]

    def summarise(
        self,
        counts: Counts,
        alpha: Alpha,
        *,
        guard: bool = True,
        allow_shift: bool = False,
        set_alpha: Level | None = None,
    ) -> DecisionSummary:
        """Check a whole batch for shift, and say what it comes to, from its counts alone.

        Args:
            counts: The sum of `count` over all the blocks of the batch.
            alpha, guard, allow_shift, set_alpha: As for `decide`.

        Returns:
            The `summary` that `decide` would give of the whole batch.

        Raises:
            InputError: If the counts are of another selector.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly.

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99 + [[0.6, 0.4]] * 9, [0] * 99 + [1] * 9)
            >>> selector.summarise(selector.count([[0.95, 0.05]] * 3), alpha=0.05).accepted
            3
        """
        psp = WholeBatch(self.holdout, alpha, guard=guard, set_alpha=set_alpha)
        return psp.summarise(counts, allow_shift)

    @named_keywords
    def estimate_shares(self, scores: ArrayLike, **inputs: Unpack[DecisionInputs]) -> Self:
        """Return a selector for the true classes' shares that best explain a batch.

        Its promise is only approximate. Where the shares are known, pass `class_shares` instead.
        The estimate is poor where the model hardly tells the classes apart, and it can hide another
        kind of shift from the shift check.

        Args:
            scores: Shape (rows, classes). The batch's scores, in the hold-out's form.
            segments, extra, predicted, documents, weights: As for `decide`.

        Returns:
            A new `Selector`.

        Raises:
            InputError: If this one has weights already, or its hold-out has no true classes.

        References:
            Lipton, Wang and Smola (2018), "Detecting and Correcting for Label Shift with Black Box
                Predictors".

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1], [0.1, 0.9]] * 99, [0, 1] * 99)
            >>> batch = [[0.9, 0.1]] * 90 + [[0.1, 0.9]] * 10
            >>> selector.estimate_shares(batch).decide(batch, 0.05).guarantee.basis
            'estimated shares'
        """
        made = copy(self)
        made.holdout = with_estimated_shares(self.holdout, [self.format.read(scores, inputs)])
        return made

    def rule(self, alpha: Alpha, *, confidence: Level = 0.9) -> Rule:
        """Return a fixed cut-off for each stratum, which holds however the rows arrive.

        With probability at least `confidence` over an i.i.d. hold-out, the true error among the
        rows that the rule accepts is at most alpha, in every group and segment at once.

        Args:
            alpha: The share of accepted rows that may be wrong, or a mapping from group to share.
            confidence: The share of hold-outs for which that must hold.

        Returns:
            The `Rule`.

        Raises:
            InputError: If a level is not between 0 and 1, or names no group.

        References:
            Angelopoulos, Bates, Candès, Jordan and Lei (2021), "Learn then Test".

        Examples:
            >>> import demur
            >>> selector = demur.Selector([[0.9, 0.1]] * 99, [0] * 99)
            >>> rule = selector.rule(0.05)
            >>> rule.accepts(0, 0.95)
            True
        """
        return Rule(self.holdout, alpha, confidence)

    def __repr__(self) -> str:
        classes = counted(len(self.classes), "class", "classes")
        return (
            f"<Selector: {counted(len(self.holdout.score), f'hold-out {self.format.unit}')}, "
            f"{'right or wrong' if self.format.open_values else classes}, "
            f"{counted(len(self.holdout.strata), 'group')}>"
        )


class DecideOptions(SideInputs, total=False):
    """The keywords of `Selector.decide`, for an estimator, which gives `predicted` itself."""

    weights: ArrayLike | None
    counts: Counts | None
    guard: bool
    allow_shift: bool
    set_alpha: Level | None
