"""Sets for rows that can have several true labels."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, checked_choice
from demur.base.threads import map_blocks
from demur.conformal.calibration import Calibration, CandidateColumns, Thresholds
from demur.conformal.predictor import SplitPredictor, fill_blocks
from demur.inputs.arrays import ArrayLike, Codes, Floats, Mask, check_finite
from demur.inputs.labels import Labels
from demur.inputs.outputs import ModelOutputs, RowInputs
from demur.inputs.strata import Alpha, Groups, Strata
from demur.protocol.guarantee import Basis, Claim
from demur.protocol.levels import repeated_by_level
from demur.sets.indicators import indicators
from demur.sets.probabilities import (
    Likeliest,
    Probabilities,
    probability_rounding,
    unchecked_probabilities,
)
from demur.sets.result import PredictionSets
from demur.sets.scorer import SetScorer
from demur.sets.scores import LAC
from demur.shift.check import ReadSignals

Control = Literal["all", "share", "each"]
_ABOVE = SetScorer.of(LAC(), allow_empty=True)


@dataclass(frozen=True, repr=False, eq=False)
class MultiLabelSets(PredictionSets):
    """Sets that are meant to hold all of a row's true labels, or most of them.

    Attributes:
        mask: Shape (rows, classes), of bool. The rest is as in `PredictionSets`.

    Examples:
        >>> import demur
        >>> predictor = demur.MultiLabelPredictor([[0.9, 0.6, 0.1]] * 9, [[1, 1, 0]] * 9)
        >>> predictor.predict([[0.2, 0.7, 0.6]], alpha=0.1).truth([[0, 2]])
        array([[ True, False,  True]])
    """

    def truth(self, y: ArrayLike) -> Mask:
        """Return true labels in the form of `mask`."""
        return indicators(y, Labels(self.classes.tolist()), len(self))


class MultiLabelPredictor(SplitPredictor[MultiLabelSets]):
    """Gives each row the labels that score above a threshold, and bounds what is missed.

    The bounds are on average over the hold-out and the row, which must be exchangeable. A row with
    no true label misses nothing, and a set may be empty. `threshold` is the lowest score kept.

    Args:
        scores: Shape (rows, classes). Higher means likelier. They need not sum to 1.
        y: Shape (rows, classes) of 0 and 1, or a list of true labels for each row.
        classes: Shape (classes,). The label of each column. By default a frame's column names, else
            0…K−1.
        control: What `alpha` bounds. "all": the chance that a set misses any true label. "share":
            the share of a row's true labels that it misses, by conformal risk control (Angelopoulos
            et al. 2024). "each": for each class, the chance that it is missed where it is true.
        segments: Shape (rows,). One key a row. The bound then holds in each segment.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ or a label is missing.

    References:
        Angelopoulos, Bates, Fisch, Lei and Schuster (2024), "Conformal Risk Control".

    Examples:
        >>> import demur
        >>> predictor = demur.MultiLabelPredictor([[0.9, 0.6, 0.1]] * 9, [[1, 1, 0]] * 9)
        >>> predictor.predict([[0.2, 0.7, 0.6]], alpha=0.1).to_list()
        [[1, 2]]
    """

    result_type = MultiLabelSets
    control: Control
    # For "share": each true label's score, weighted by its share of its row's `row_weight`.
    shares: Calibration | None = None
    row_weight: float = 1.0

    def __init__(
        self,
        scores: ArrayLike,
        y: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        control: Control = "all",
        segments: ArrayLike | None = None,
    ) -> None:
        outputs = ModelOutputs.of_classifier(scores, y, classes, RowInputs(segments=segments))
        self.format, self.control = outputs.format, checked_choice(control, "control", Control)
        labels, likeliest = self.format.classes, Likeliest(outputs)
        truth = indicators(y, labels, len(outputs), self.format.columns)
        groups = Groups.from_by("class" if control == "each" else None, labels)
        strata, segment = Strata.of(groups, segments, len(outputs))

        def true_scores(rows: slice) -> Floats:
            check_finite(values := unchecked_probabilities(outputs, rows), "scores", rows.start)
            likeliest.note(rows, values)
            return np.negative(values[truth[rows]], dtype=np.float64)

        true = np.concatenate(map_blocks(true_scores, *truth.shape))
        row, column = np.divmod(np.flatnonzero(truth), len(labels))
        worst = np.full(len(outputs), -np.inf)  # a row with no label misses none
        np.maximum.at(worst, row, true)
        self.shift_check = likeliest.shift_check(strata, segment, worst)
        if control == "each":
            stratum = strata.number(column.astype(np.int32), segment[row])
            self.calibration = Calibration.of(true, stratum, strata)
            return
        self.calibration = Calibration.of(worst, segment, strata)
        if control == "share":
            counts = np.bincount(row, minlength=len(segment))
            # Whole weights add up exactly. Failing that, an exact tie may round either way.
            whole = math.lcm(*np.unique(counts[counts > 0]).tolist())
            bare = np.flatnonzero(counts == 0)
            self.row_weight = float(whole if whole * len(segment) < 2**45 else 1)
            true, row = np.append(true, worst[bare]), np.append(row, bare)
            weights = self.row_weight / np.maximum(counts[row], 1)
            self.shares = Calibration.of(true, segment[row], strata, weights)

    @repeated_by_level
    def predict(
        self,
        scores: ArrayLike,
        alpha: Alpha,
        *,
        segments: ArrayLike | None = None,
        confidence: Level | None = None,
        allow_shift: bool = False,
    ) -> MultiLabelSets:
        """Return a set for each row, which misses at most `alpha` of what `control` names.

        Args:
            scores: Shape (rows, classes). The batch's scores, in the hold-out's form.
            alpha: The miscoverage level: the share of truths that may be missed, or a share for
                each group. A list of levels gives a `ByLevel`.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            confidence: Hold the coverage for this share of i.i.d. hold-outs, in all strata at once,
                and not on average. That is a training-conditional guarantee. It is not for "share".
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.

        Returns:
            The `MultiLabelSets`, in the order of the rows.

        Raises:
            InputError: If the rows are not in the hold-out's form.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly.

        References:
            Angelopoulos, Bates, Fisch, Lei and Schuster (2024), "Conformal Risk Control".

        Examples:
            >>> import demur
            >>> predictor = demur.MultiLabelPredictor([[0.9, 0.6, 0.1]] * 9, [[1, 1, 0]] * 9)
            >>> predictor.predict([[0.2, 0.7, 0.6]], alpha=0.1).mask
            array([[False,  True,  True]])
        """
        outputs = self.format.read(scores, RowInputs(segments=segments))
        return self.at(alpha, confidence).predict(outputs, allow_shift)

    def _predict(
        self, outputs: ModelOutputs, thresholds: Thresholds, stride: int
    ) -> tuple[MultiLabelSets, ReadSignals]:
        rounding = probability_rounding(outputs, self.calibration.has_ties)
        mask, likeliest = np.empty((len(outputs), self.format.width), bool), Likeliest(outputs)

        def fill(rows: slice, limits: Floats, choice: Codes) -> int:
            likeliest.note(rows, values := unchecked_probabilities(outputs, rows))
            top = likeliest.top[rows].astype(values.dtype)
            block = Probabilities(values, top, np.zeros(len(top)), int(np.isnan(top).sum()))
            _ABOVE.mark(block, limits, choice, rounding, mask[rows])
            return block.unscored

        groups = CandidateColumns.in_groups(range(len(thresholds.levels)))
        origin = fill_blocks(fill, outputs, thresholds, groups, mask.shape[1])
        sets = MultiLabelSets(mask, self.format.classes.array, origin=origin)
        return sets, partial(likeliest.signals, origin.segment)

    def _thresholds(self, alpha: Alpha, confidence: Level | None) -> Thresholds:
        thresholds = self.calibration.thresholds(alpha, confidence)
        if self.shares is None:
            return thresholds
        if confidence is not None:
            raise InputError.about("confidence", 'is not for control="share".')
        # (Σ missed shares + 1) / (n + 1) ≤ alpha is a weighted quantile, where the new row is 1.
        new_row = CandidateColumns(np.zeros(1, np.int32), np.array([self.row_weight]))
        return replace(thresholds, chosen=self.shares.thresholds(alpha).by_segment(new_row))

    def _as_documented(self, scores: Floats) -> Floats:
        return -scores  # the user's own score, of which higher ones are kept

    def _claim(self) -> tuple[Claim, Basis]:
        return self.control, "hold-out"
