"""Split conformal sets from any classifier's probabilities."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level
from demur.base.threads import map_blocks
from demur.conformal.calibration import Calibration, CandidateColumns, Thresholds
from demur.conformal.predictor import SplitPredictor, fill_blocks
from demur.inputs.arrays import Array, ArrayLike, Codes, Floats
from demur.inputs.class_weights import weight_of_classes
from demur.inputs.conditions import Conditions
from demur.inputs.draws import row_draws
from demur.inputs.outputs import ModelOutputs, RowInputs
from demur.inputs.strata import Alpha, By, Groups, Strata
from demur.protocol.guarantee import Basis, Claim
from demur.protocol.levels import repeated_by_level
from demur.sets.probabilities import Likeliest, probability_rounding
from demur.sets.result import PredictionSets
from demur.sets.scorer import SetScorer
from demur.sets.scores import Method, score_for
from demur.shift.check import ReadSignals

SMOOTHING_STREAM = 12


class SetPredictor(SplitPredictor[PredictionSets]):
    """Gives each row a set of labels that holds the true one with probability ≥ 1 − alpha.

    That marginal coverage is over the hold-out and the row, which must be exchangeable. This is
    split (inductive) conformal prediction: the hold-out is its calibration set, `method` its
    nonconformity score, and `by` and `segments` make it Mondrian.

    Arrays, frames and tensors are read one block at a time, and a frame's columns are matched by
    name. Rows must sum to 1, within 0.02 + 0.005 a class and at most 0.25. A missing number is
    refused in the hold-out. In a batch it gives a full set and a warning, as a new segment does.

    Args:
        scores: Shape (rows, classes). Probabilities, for a hold-out that the model did not train
            on.
        y: Shape (rows,). The hold-out's true labels.
        classes: Shape (classes,). The label of each column. By default a frame's column names, else
            0…K−1.
        method: "lac", "aps", "raps", "saps", "margin", "top_k" or "ordinal"; a score with settings,
            such as `demur.sets.RAPS(penalty=0.1)` or `demur.sets.Hierarchy(tree)`; or a function
            from probabilities to scores, where higher means less plausible. It must score each row
            by itself, as it is called on blocks of rows from several threads, and cannot be saved.
        by: None, "class", or groups of classes. Coverage then holds for each true class or group.
        segments: Shape (rows,), or (rows, columns) to cross. Coverage then holds in each segment.
        conditions: Shape (rows, columns). Coverage then holds in each group that a 0/1 column
            marks, though they overlap, and under linear tilts along the other columns. See
            `IntervalPredictor`.
        weights: Under covariate shift, shape (rows,); under label shift, a mapping from class to
            weight. A weight is the batch's density over the hold-out's, up to a common factor.
        logits: Whether `scores` are logits or log-probabilities.
        allow_empty: Whether a set may lack the likeliest class.
        randomize: Whether to smooth the steps of APS, RAPS, SAPS and top-k with a draw for each
            row. Sets may grow or shrink. LAC and margin have no steps, and ignore it.
        seed: The draws are a hash of this and the row.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ or a label is missing.

    References:
        Vovk, Gammerman and Shafer (2005), "Algorithmic Learning in a Random World".
        Sadinle, Lei and Wasserman (2019), "Least Ambiguous Set-Valued Classifiers with Bounded
            Error Levels".
        Tibshirani, Barber, Candès and Ramdas (2019), "Conformal Prediction Under Covariate Shift".
        Gibbs, Cherian and Candès (2025), "Conformal Prediction with Conditional Guarantees".

    Examples:
        >>> import demur
        >>> predictor = demur.SetPredictor([[0.9, 0.1]] * 7 + [[0.3, 0.7]] * 2, [0] * 9)
        >>> predictor.predict([[0.2, 0.8], [0.6, 0.4]], alpha=0.1).to_list()
        [[1], [0, 1]]
    """

    result_type = PredictionSets
    scorer: SetScorer
    class_weights: Floats | None = None
    expects_other: bool  # whether the hold-out has labels that the model has no column for

    def __init__(
        self,
        scores: ArrayLike,
        y: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        method: Method = "lac",
        by: By = None,
        segments: ArrayLike | None = None,
        conditions: ArrayLike | None = None,
        weights: ArrayLike | Mapping[Any, float] | None = None,
        logits: bool = False,
        allow_empty: bool = False,
        randomize: bool = False,
        seed: int = 0,
    ) -> None:
        by_row = None if isinstance(weights, Mapping) else weights
        inputs = RowInputs(segments=segments, conditions=conditions, weights=by_row)
        outputs = ModelOutputs.of_classifier(scores, y, classes, inputs, logits)
        self.format, labels = outputs.format, outputs.format.classes
        self.scorer = SetScorer.of(score_for(method).over(labels), randomize, seed, allow_empty)
        truth, row_weights = outputs.true_classes(y), outputs.amounts("weights")
        strata, segment = Strata.of(Groups.from_by(by, labels), segments, len(outputs))
        self.expects_other = bool(truth.min() < 0)
        if isinstance(weights, Mapping):
            # A label that the model lacks has the code −1, and so takes the last weight.
            with_unknown = weight_of_classes(weights, labels)
            self.class_weights, row_weights = with_unknown[:-1], with_unknown[truth]

        stratum, likeliest = _true_strata(strata, truth, segment), Likeliest(outputs)
        kept = slice(None) if stratum.min() >= 0 else stratum >= 0
        true = self.scorer.of_truth(outputs, truth, likeliest)
        kept_weights = None if row_weights is None else row_weights[kept]
        given = Conditions.of(outputs)
        self.calibration = Calibration.of(
            true[kept], stratum[kept], strata, kept_weights, given and given.take(kept)
        )
        if not allow_empty:  # a set then holds the likeliest class, whatever its score
            true = np.where(likeliest.predicted == truth, -np.inf, true)
        self.shift_check = likeliest.shift_check(
            strata, segment, true, truth, stratum, row_weights, given.values if given else None
        )

    @property
    def classes(self) -> Array:
        """The label of each column."""
        return self.format.classes.array

    @property
    def score_name(self) -> str:
        return f"{self.scorer.name} scores"

    def __repr__(self) -> str:
        rows, classes = len(self.calibration.scores.values), len(self.classes)
        return f"<SetPredictor: {self.score_name} of {rows:,} rows, {classes:,} classes>"

    @repeated_by_level
    def predict(
        self,
        scores: ArrayLike,
        alpha: Alpha,
        *,
        segments: ArrayLike | None = None,
        conditions: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        confidence: Level | None = None,
        allow_shift: bool = False,
    ) -> PredictionSets:
        """Return a set for each row, which misses the true label at most `alpha` of the time.

        The shift check compares each row's highest probability, and the mix of predicted classes,
        in each segment. With `by`, a difference counts only if no mix of the groups explains it.

        Args:
            scores: Shape (rows, classes). The batch's scores, in the hold-out's form.
            alpha: The miscoverage level: the share of truths that may be missed, or a share for
                each group. A list of levels gives a `ByLevel`.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            conditions: Shape (rows, columns). Each row's conditions, if the hold-out had them.
            weights: Shape (rows,). Each row's density ratio, if the hold-out had them.
            confidence: Hold the coverage for this share of i.i.d. hold-outs, in all strata at once,
                and not on average. That is a training-conditional guarantee.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.

        Returns:
            The `PredictionSets`, in the order of the rows.

        Raises:
            InputError: If the rows are not in the hold-out's form.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly.

        References:
            Vovk, Gammerman and Shafer (2005), "Algorithmic Learning in a Random World".
            Vovk (2012), "Conditional Validity of Inductive Conformal Predictors".

        Examples:
            >>> import demur
            >>> predictor = demur.SetPredictor([[0.9, 0.1]] * 7 + [[0.3, 0.7]] * 2, [0] * 9)
            >>> predictor.predict([[0.6, 0.4]], alpha=0.1).mask
            array([[ True,  True]])
        """
        outputs = self._read(scores, segments, weights, conditions)
        return self.at(alpha, confidence).predict(outputs, allow_shift)

    def p_values(
        self,
        scores: ArrayLike,
        *,
        segments: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        smooth: bool = False,
    ) -> Floats:
        """Return conformal p-values. A set holds at least the classes whose p-value is above alpha.

        The true class's is at most t with probability ≤ t. With `smooth`, that probability is t if
        rows do not repeat.

        Args:
            scores: Shape (rows, classes). The batch's scores, in the hold-out's form.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            weights: Shape (rows,). Each row's density ratio, if the hold-out had them.
            smooth: Break ties by a draw for each row, so that the true class's p-value is uniform.

        Returns:
            Shape (rows, classes). A row with a missing number gets 1.

        Raises:
            InputError: If the rows are not in the hold-out's form.

        References:
            Vovk, Gammerman and Shafer (2005), "Algorithmic Learning in a Random World".

        Examples:
            >>> import demur
            >>> predictor = demur.SetPredictor([[0.9, 0.1]] * 7 + [[0.3, 0.7]] * 2, [0] * 9)
            >>> predictor.p_values([[0.6, 0.4]])
            array([[0.3, 0.3]])
        """
        if self.calibration.conditions:
            raise InputError("With conditions there are sets at each level, but no p-values.")
        outputs, scorer = self._read(scores, segments, weights), self.scorer
        segment, row_weights = self.calibration.segments_of(outputs)[0], outputs.amounts("weights")
        candidates, rounding = self._candidates(merged=False), self._rounding(outputs)
        p_values = np.empty((len(outputs), len(self.classes)))

        def fill(rows: slice) -> None:
            found = scorer.score.of_all(block := scorer.block(outputs, rows))
            p_values[rows] = (self.pooled or self.calibration).p_values(
                scorer.score.widened(found, -rounding) if rounding else found,
                segment[rows],
                candidates,
                None if row_weights is None else row_weights[rows],
                row_draws(block.values, scorer.seed, SMOOTHING_STREAM) if smooth else None,
            )
            p_values[rows][np.isnan(block.top)] = 1

        map_blocks(fill, len(p_values), 8 * len(self.classes))
        return p_values

    def true_scores(self, outputs: ModelOutputs, y: ArrayLike) -> tuple[Floats, Codes]:
        """Score labelled rows as the hold-out's were, and return their strata too.

        That is −1 for a label in no group, and past the last for a new segment.
        """
        truth, segment = outputs.true_classes(y), self.calibration.segments_of(outputs)[0]
        found = self.scorer.of_truth(outputs, truth)
        if rounding := self._rounding(outputs):
            found = self.scorer.score.widened(found, -rounding)
        return found, _true_strata(self.calibration.strata, truth, segment)

    def _read(
        self,
        scores: ArrayLike,
        segments: ArrayLike | None,
        weights: ArrayLike | None,
        conditions: ArrayLike | None = None,
    ) -> ModelOutputs:
        if isinstance(weights, Mapping) or (weights is not None and self.class_weights is not None):
            raise InputError("Weights by class are given once, with the hold-out.")
        return self.format.read(
            scores, RowInputs(segments=segments, conditions=conditions, weights=weights)
        )

    def _predict(
        self, outputs: ModelOutputs, thresholds: Thresholds, stride: int
    ) -> tuple[PredictionSets, ReadSignals]:
        mask, rounding = np.empty((len(outputs), len(self.classes)), bool), self._rounding(outputs)
        likeliest, candidates = Likeliest(outputs, stride), self._candidates(merged=True)
        # Some other class scores +∞, in the group "*". If there is none, it has a group of its own.
        is_rest = candidates.groups == self.calibration.strata.groups.of_labels(0)[-1]
        other = np.full(len(outputs), self.expects_other and not is_rest.any())

        def fill(rows: slice, limits: Floats, choice: Codes) -> int:
            block = self.scorer.block(outputs, rows)
            self.scorer.mark(block, limits, choice, rounding, mask[rows])
            if self.shift_check is not None:  # a block has stand-ins for missing numbers
                likeliest.note(rows, None if block.unscored else block.values)
            is_open = (limits[:, is_rest] == np.inf).any(axis=1)
            if is_open[choice.min(initial=len(is_open)) : choice.max(initial=0) + 1].any():
                other[rows] = is_open[choice]
            if block.unscored:
                other[rows] |= np.isnan(block.top)
            return block.unscored

        origin = fill_blocks(fill, outputs, thresholds, candidates, mask.shape[1])
        sets = self.scorer.score.result(mask, self.classes, origin)
        sets = replace(sets, other=other, expects_other=self.expects_other)
        return sets, partial(likeliest.signals, origin.segment)

    def _candidates(self, *, merged: bool) -> CandidateColumns:
        """Return the classes. If `merged`, one stands for all where they share a threshold."""
        groups = self.calibration.strata.groups
        if self.class_weights is not None:
            return CandidateColumns(groups.of_class, self.class_weights)
        return CandidateColumns.in_groups([0] if merged and len(groups) == 1 else groups.of_class)

    def _rounding(self, outputs: ModelOutputs) -> float:
        return probability_rounding(outputs, self.calibration.has_ties)

    def _as_documented(self, scores: Floats) -> Floats:
        return scores + self.scorer.score.offset

    def _claim(self) -> tuple[Claim, Basis]:
        return "sets", "hold-out" if self.class_weights is None else "class weights"


def _true_strata(strata: Strata, truth: Codes, segment: Codes) -> Codes:
    """Return each row's stratum. A label that the model lacks is in the group "*", or in none."""
    if not strata.is_grouped:
        return segment
    group = strata.groups.of_labels(0)[truth]
    return np.where(group < 0, np.int32(-1), strata.number(group, segment))
