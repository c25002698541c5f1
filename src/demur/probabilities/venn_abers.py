"""Inductive Venn–Abers prediction, for one class or for each of several against the rest."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.text import counted, some
from demur.base.threads import map_blocks
from demur.base.wording import message, option
from demur.inputs.arrays import (
    Array,
    ArrayLike,
    Codes,
    Floats,
    Precision,
    check_finite,
    kernel_form,
    round_to,
)
from demur.inputs.classes import positive_rows
from demur.inputs.labels import Labels
from demur.inputs.outputs import ModelOutputs, OutputFormat, RowInputs
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import ONE_GROUP, Groups, Strata
from demur.inputs.top import find_top
from demur.probabilities.plain import PlainPredictor
from demur.probabilities.result import CalibratedProbabilities
from demur.probabilities.steps import StepArrays, Steps, look_up_fits
from demur.protocol.guarantee import Guarantee
from demur.protocol.rows import keeps_index
from demur.saving.saveable import Saveable
from demur.sets.probabilities import Probabilities
from demur.shift.check import ShiftCheck
from demur.shift.harm import LabelledRows, Signals

# What looking up one score costs, in values read.
SEARCH_COST = 8
# Standard errors by which the positives' mean rank must be low, to say that a score is reversed.
SURELY_REVERSED = 4


class VennAbers(Saveable):
    """Turns a model's scores into probabilities that are calibrated, with a lower and an upper one.

    They are the isotonic regression of the hold-out with the new row added: `lower` as a row that
    is not of the class, and `upper` as one that is. The guarantee: if the hold-out and the row are
    exchangeable, let P be the one of the two that matches the row's truth. Then the chance of the
    class, given P, is exactly P, over hold-outs and rows. That holds for each class and segment.
    The merged `probability` has no such guarantee of its own. Of two classes, it has the least
    worst-case regret in log loss. Of more, it can lie outside its `lower` and `upper`.

    Args:
        scores: For a hold-out that the model did not train on. Shape (rows,): any number that is
            higher for the positive class. Or shape (rows, classes): probabilities.
        y: Shape (rows,). The hold-out's true labels.
        positive: For one score a row, the class that it speaks for. By default 1, or True.
        classes: Shape (classes,). The label of each column. By default a frame's column names, else
            0…K−1.
        segments: Shape (rows,). One key a row. Each segment is then calibrated by itself.
        logits: Whether the columns of `scores` are logits or log-probabilities.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ or a label is missing.

    References:
        Vovk and Petej (2014), "Venn–Abers Predictors".
        Vovk, Petej and Fedorova (2015), "Large-Scale Probabilistic Predictors With and Without
            Guarantees of Validity".

    Examples:
        >>> import demur
        >>> calibrator = demur.VennAbers([0.1, 0.3, 0.6, 0.7, 0.8, 0.9], [0, 0, 1, 0, 1, 1])
        >>> calibrator.predict([0.2, 0.85]).probability.round(2)
        array([0.33, 0.67])
    """

    format: OutputFormat
    strata: Strata  # with a group for each class, or one where a single event is calibrated
    steps: Steps
    expects_other: bool  # whether the hold-out has labels that the model has no column for
    shift_check: ShiftCheck

    def __init__(
        self,
        scores: ArrayLike,
        y: ArrayLike,
        *,
        positive: Hashable = None,
        classes: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        logits: bool = False,
    ) -> None:
        outputs, truth = _read_holdout(scores, y, positive, classes, segments, logits)
        self.format, width = outputs.format, outputs.format.width
        self.expects_other = width > 1 and bool(truth.min() < 0)
        by_class = width > 2 or self.expects_other
        groups = Groups.from_by("class", self.format.classes) if by_class else ONE_GROUP
        self.strata, segment = Strata.of(groups, segments, len(outputs))
        check_finite(values := _scores(outputs, slice(None)), "scores")

        # The second of two classes is the one event, and the first its complement.
        events, event = values[:, -len(groups) :], truth - (width - len(groups))
        stratum = self.strata.number(np.arange(len(groups), dtype=np.int32), segment[:, None])
        happened = np.flatnonzero(event >= 0)
        own = happened, event[happened]
        rows = SortedScores.of(events.ravel(), stratum.ravel(), len(self.strata))
        positives = SortedScores.of(events[own], stratum[own], len(self.strata))
        self.steps = Steps.of(rows, positives)
        if len(self.strata) == 1:
            self._warn_if_reversed(rows.values, positives.values)

        seen = LabelledRows(_signals(values, segment), truth=truth if width > 2 else None)
        strata, form = Strata(segments=self.strata.segments), self.format if width > 2 else None
        self.shift_check = ShiftCheck.of(strata, ["scores"], seen, form)

    def _warn_if_reversed(self, scores: Floats, positives: Floats) -> None:
        """A rank-sum test, on tied rows' highest ranks so that ties never raise the alarm."""
        rows, count = len(scores), len(positives)
        deficit = count * (rows + 1) / 2 - scores.searchsorted(positives, "right").sum()
        if deficit > SURELY_REVERSED * (count * (rows - count) * (rows + 1) / 12) ** 0.5:
            warn(
                f"Rows of the class {self.format.classes.values[-1]!r} have lower scores than the "
                "others, so all rows get about the same probability. Check which class the scores "
                "speak for."
            )

    @property
    def classes(self) -> Array:
        """The label of each column, or for one score a row the positive class alone."""
        return self.format.classes.array

    @cached_property
    def guarantee(self) -> Guarantee:
        """What is promised of `lower` and `upper`."""
        return Guarantee("probabilities", (), self.strata)

    def __repr__(self) -> str:
        steps = counted(len(self.steps.lower), "step")
        return f"<VennAbers: {steps} for {some(self.format.classes.values)}>"

    def predict(
        self, scores: ArrayLike, *, segments: ArrayLike | None = None, allow_shift: bool = False
    ) -> CalibratedProbabilities:
        """Return each row's probabilities. They do not depend on the rest of its batch.

        Args:
            scores: The batch's scores, in the hold-out's form.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
                A batch that you chose by its scores needs it too, though that does no harm.

        Returns:
            The `CalibratedProbabilities`, in the order of the rows and the shape of `scores`.

        Raises:
            InputError: If the rows are not in the hold-out's form.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly.

        Examples:
            >>> import demur
            >>> scores = [[0.9, 0.1], [0.7, 0.3], [0.4, 0.6], [0.2, 0.8]]
            >>> demur.VennAbers(scores, [0, 0, 1, 1]).predict([[0.1, 0.9]]).probability
            array([[0.25, 0.75]])
        """
        plain = self._plain if segments is None else None
        if plain and (found := plain.predict(scores)) is not None:
            return self._result(found, None)
        return self._predict(scores, segments=segments, allow_shift=allow_shift)

    def _result(self, found: Floats, shift: str | None) -> CalibratedProbabilities:
        return CalibratedProbabilities(
            probability=found[0],
            lower=found[1],
            upper=found[2],
            classes=self.format.classes.array,
            guarantee=self.guarantee,
            shift=shift,
        )

    @cached_property
    def _plain(self) -> PlainPredictor | None:
        return PlainPredictor.of(self.format, self.steps, self.shift_check.histograms[0])

    @keeps_index
    def _predict(
        self, scores: ArrayLike, *, segments: ArrayLike | None, allow_shift: bool
    ) -> CalibratedProbabilities:
        form = self.format
        outputs = form.read(scores, RowInputs(segments=segments))
        rows, arrays = len(outputs), self._kernel_arrays(outputs)
        segment, new_segments = self.strata.segments.codes(segments, rows)
        segment, found = kernel_form(segment), np.empty((3, rows, form.width))
        events, normalise = len(self.strata.groups), form.width > 2 and not self.expects_other

        def fill(block: slice) -> int:
            given = _scores(outputs, block), segment[block], events, normalise
            return look_up_fits(*arrays, *given, found, block.start)

        def read(stride: int) -> Signals:
            return _signals(_scores(outputs, slice(None, None, stride)), segment[::stride])

        lacking = sum(map_blocks(fill, rows, SEARCH_COST * form.width))
        shift = self.shift_check.in_precision(outputs.precision).screen(read, rows, allow_shift)
        if lacking:
            cause = f"the segment {some(new_segments)}, which the hold-out lacks, or "
            warn(
                f"{counted(lacking, 'row has', 'rows have')} {cause if new_segments else ''}a "
                "missing score. There the probability is NaN, with lower 0 and upper 1."
            )
        return self._result(found if form.width > 1 else found[:, :, 0], shift)

    @cached_property
    def _arrays_by_precision(self) -> dict[Precision, StepArrays]:
        return {}

    def _kernel_arrays(self, outputs: ModelOutputs) -> StepArrays:
        known, precision = self._arrays_by_precision, outputs.precision
        if precision != self.format.precision:
            outputs.refuse_half_precision(", and rounding would move them among the steps")
        if precision not in known:
            steps = self.steps if self.format.logits else self.steps.rounded(precision)
            known[precision] = steps.kernel_arrays()
        return known[precision]


def _read_holdout(
    scores: ArrayLike,
    y: ArrayLike,
    positive: Hashable,
    classes: ArrayLike | None,
    segments: ArrayLike | None,
    logits: bool,
) -> tuple[ModelOutputs, Codes]:
    """Return the outputs, and the column of each row's class, which is negative if it has none."""
    outputs = ModelOutputs.of_numbers(scores, RowInputs(segments=segments), "scores")
    if outputs.format.width > 1:
        if positive is not None:
            hint = message("Name the columns with {}.", option("classes"))
            raise InputError.about("positive", "is only for one score a row.", hint)
        outputs = ModelOutputs.of_classifier(scores, y, classes, outputs.inputs, logits)
        return outputs, outputs.true_classes(y)
    if classes is not None:
        hint = message("Name the class that they speak for with {}.", option("positive"))
        raise InputError.about("classes", "names columns, but there is one score a row.", hint)
    outputs.check_order(y=y)
    label, is_positive = positive_rows(y, positive, len(outputs))
    form = replace(outputs.format, classes=Labels([label]))
    return replace(outputs, format=form), is_positive.astype(np.int32) - 1


def _scores(outputs: ModelOutputs, rows: slice) -> Floats:
    """Return rows × columns in float64. A row with a missing number is all NaN."""
    if outputs.format.width == 1:
        values = outputs.matrix.block(rows, np.float64)
        is_wider = outputs.precision != outputs.matrix.precision
        return kernel_form(round_to(values, outputs.precision)) if is_wider else values
    block = Probabilities.of(outputs, rows)
    if block.unscored:
        return kernel_form(np.where(np.isnan(block.top)[:, None], np.nan, block.values), np.float64)
    return kernel_form(block.values, np.float64)


def _signals(scores: Floats, segment: Codes) -> Signals:
    """Return what the shift check compares: one event's score, or the top one and its class."""
    if scores.shape[1] <= 2:
        return Signals([scores[:, -1]], segment)
    top, predicted = np.empty(len(scores)), np.empty(len(scores), np.int32)
    find_top(kernel_form(scores), predicted, top)
    return Signals([top], segment, predicted)
