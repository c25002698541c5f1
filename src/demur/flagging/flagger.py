"""The public way to flag a rare class, outcomes above a value, or anomalies."""

from collections.abc import Hashable
from typing import Self

from demur.base.errors import InputError
from demur.base.levels import Level, checked_seed
from demur.base.text import counted
from demur.base.wording import message, option
from demur.flagging.holdout import FlagHoldOut, Positives, read_outputs
from demur.flagging.procedures import flagging
from demur.flagging.result import Flagged
from demur.flagging.rule import FlagRule
from demur.flagging.targets import Targets
from demur.inputs.arrays import ArrayLike
from demur.inputs.outputs import OutputFormat
from demur.protocol.rows import keeps_index
from demur.saving.saveable import Saveable
from demur.selection.weighting import Weights


class Flagger(Saveable):
    """Flags the rows of one class at a target precision, a target recall, or both.

    With both, the rows between the two cut-offs are left for review. Precision is control of the
    false discovery rate by PSP, and recall is conformal coverage of the positive rows. Both assume
    that hold-out and batch rows are exchangeable, and that the model was trained on neither.

    Args:
        scores: Shape (rows,). Any real score that is higher for positive rows. Or shape
            (rows, classes), of which the positive class's column is taken.
        y: Shape (rows,). The true label of each row, or with `above` its true number.
        positive: The class to flag. All others are negative.
        above: In place of a class, flag the rows whose true number exceeds this.
        segments: Shape (rows,). One key a row, such as a site. The guarantee then holds within
            each.
        weights: How much commoner each hold-out row is in the batch: shape (rows,), or a mapping
            from class to number, as where the positives were oversampled. With weights by class,
            recall still uses every positive.
        max_weight: The largest weight that any row could have, unless weights go by class. The
            batch's weights are not read, so it must hold for every row.
        classes: Shape (classes,). The label of each column. By default a frame's column names, or
            else 0, 1, 2, …
        logits: Whether the columns are logits. Rows are then ranked by the class's log-odds.
        predicted: Shape (rows,). The model's labels, where the score is its confidence in them.
            That is negated wherever the label is another than `positive`.
        reverse: Whether a lower score is the more suspect.
        seed: Decides every random choice.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ or no row is positive.

    References:
        Jin and Candès (2023), "Selection by Prediction with Conformal p-values".

    Examples:
        >>> import demur
        >>> flagger = demur.Flagger([0.1] * 80 + [0.5] * 40 + [0.9] * 30, [0] * 100 + [1] * 50)
        >>> flagger.flag([0.9, 0.5, 0.1], precision=0.9).flagged
        array([ True, False, False])
    """

    holdout: FlagHoldOut

    def __init__(
        self,
        scores: ArrayLike,
        y: ArrayLike,
        *,
        positive: Hashable = 1,
        above: float | None = None,
        segments: ArrayLike | None = None,
        weights: Weights | None = None,
        max_weight: float | None = None,
        classes: ArrayLike | None = None,
        logits: bool = False,
        predicted: ArrayLike | None = None,
        reverse: bool = False,
        seed: int = 0,
    ) -> None:
        if above is None:
            positives = Positives.of_class(y, positive, reverse)
        elif positive == 1:
            positives = Positives.of_numbers(above, reverse)
        else:
            raise InputError.about("above", message("cannot go with {}.", option("positive")))
        inputs = {"segments": segments, "predicted": predicted}
        outputs = read_outputs(scores, classes, logits, positives, **inputs)
        given = weights, max_weight, checked_seed(seed)
        self.holdout = FlagHoldOut.of(outputs, y, positives, *given)

    @classmethod
    def from_normal(
        cls, scores: ArrayLike, *, segments: ArrayLike | None = None, reverse: bool = False
    ) -> Self:
        """Calibrate on normal rows alone, to flag anomalies with a bounded false discovery rate.

        Only a batch's normal rows need be like the hold-out. Its anomalies may be any in kind and
        in number, so no batch is refused for a shift. The target can only be `precision`.

        Args:
            scores: Shape (rows,). An anomaly score on normal rows that the detector was not fitted
                on. Higher is stranger.
            segments: Shape (rows,). One key a row. The guarantee then holds within each.
            reverse: Whether lower is stranger, as in scikit-learn's `score_samples`.

        Returns:
            The `Flagger`.

        Raises:
            InputError: If there is not one number a row.

        References:
            Bates, Candès, Lei, Romano and Sesia (2023), "Testing for Outliers with Conformal
                p-values".

        Examples:
            >>> import demur
            >>> demur.Flagger.from_normal(range(99)).flag([50, 200, 3], precision=0.9).flagged
            array([False,  True, False])
        """
        made, positives = cls.__new__(cls), Positives.of_anomalies(reverse)
        outputs = read_outputs(scores, None, False, positives, segments=segments)
        made.holdout = FlagHoldOut.of(outputs, None, positives)
        return made

    @property
    def format(self) -> OutputFormat:
        return self.holdout.format

    @keeps_index
    def flag(
        self,
        scores: ArrayLike,
        *,
        precision: Level | None = None,
        recall: Level | None = None,
        segments: ArrayLike | None = None,
        predicted: ArrayLike | None = None,
        guard: bool = True,
        allow_shift: bool = False,
    ) -> Flagged:
        """Flag one whole batch. Targets hold in each segment, on average over hold-out and batch.

        Args:
            scores: Shape (rows,) or (rows, classes). The batch's scores, in the hold-out's form.
            precision: E[false flags / max(1, flags)] is at most 1 − this.
            recall: E[cleared positives / max(1, positives)] is at most 1 − this.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            predicted: Shape (rows,). The model's labels, if the hold-out had them.
            guard: As in `Selector.decide`.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.

        Returns:
            `Flagged`, in the order of the rows.

        Raises:
            InputError: If no target is given, or the rows are not in the hold-out's form.
            ShiftError: If the batch is unlike the hold-out, in a way that harms a target.

        Examples:
            >>> import demur
            >>> flagger = demur.Flagger([0.1] * 80 + [0.5] * 40 + [0.9] * 30, [0] * 100 + [1] * 50)
            >>> flagger.flag([0.9, 0.5, 0.1], recall=0.9).flagged
            array([ True,  True, False])
        """
        procedure = flagging(self.holdout, Targets.of(self.holdout, precision, recall), guard)
        outputs = self.format.read(scores, {"segments": segments, "predicted": predicted})
        counts, block = procedure.count(outputs)
        procedure.judge(counts, allow_shift)
        return procedure.apply(block, counts)

    def rule(
        self,
        *,
        precision: Level | None = None,
        recall: Level | None = None,
        confidence: Level = 0.9,
    ) -> FlagRule:
        """Return fixed cut-offs, which hold however the rows arrive.

        Args:
            precision: The least true share of flagged rows that are positive.
            recall: The least true share of positive rows that are not cleared.
            confidence: The share of i.i.d. hold-outs for which both hold, in all segments at once.

        Returns:
            The `FlagRule`.

        Raises:
            InputError: If no target is given, or the hold-out has only normal rows.

        Examples:
            >>> import demur
            >>> flagger = demur.Flagger([0.1] * 80 + [0.5] * 40 + [0.9] * 30, [0] * 100 + [1] * 50)
            >>> flagger.rule(recall=0.9).flag([0.5, 0.1]).cleared
            array([False,  True])
        """
        if confidence is None:
            raise InputError.about("confidence", "must be a number between 0 and 1, not None.")
        return FlagRule(self.holdout, Targets.of(self.holdout, precision, recall, confidence))

    def __repr__(self) -> str:
        holdout = self.holdout
        kind = f"{int(holdout.is_positive.sum()):,} of them {holdout.positives.name!r}"
        rows = counted(len(holdout.score), "hold-out row")
        return f"<Flagger: {rows}, {'all normal' if holdout.is_all_normal else kind}>"
