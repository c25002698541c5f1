"""Split conformal sets from any classifier's probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.base.errors import InputError, check_both_have
from demur.base.levels import Level
from demur.base.threads import map_blocks
from demur.conformal.batch import Batch, check_finite, checked_amounts
from demur.conformal.calibration import Calibration, Candidates, Thresholds
from demur.conformal.predictor import SplitPredictor, Terms
from demur.conformal.results import CoverageCounts, Findings, Origin
from demur.inputs.arrays import Codes, Floats, Matrix, kernel_form
from demur.inputs.classes import is_numbered, true_codes
from demur.inputs.draws import row_draws
from demur.inputs.limits import check_holdout_rows
from demur.inputs.strata import REST, Alpha, By, Groups, Segments
from demur.sets.comparison import Likeliest, SetComparison
from demur.sets.conditions import class_weights, set_promise
from demur.sets.probabilities import Probabilities
from demur.sets.result import PredictionSets, SetSummary
from demur.sets.scores import Method, Score, ScoreRecord, score_for
from demur.shift.check import Reader, screening_stride

SMOOTHING_STREAM = 12


@dataclass(frozen=True)
class SetState:
    """All that a set predictor keeps."""

    probabilities: Probabilities
    score: ScoreRecord
    allow_empty: bool
    class_weights: Floats | None
    calibration: Calibration
    comparison: SetComparison | None


class SetPredictor(SplitPredictor[SetSummary], state=SetState):
    """Gives each row a set of labels that holds the true one with probability ≥ 1 − alpha.

    The probability is over the hold-out and the row, which must be exchangeable.

    Args:
        scores: Rows × classes of probabilities for a hold-out that the model did not train on.
        y: The hold-out's true labels.
        classes: The label of each column. By default a frame's column names, else 0…K−1.
        method: "lac", "aps", "raps", "saps", "margin", "top_k" or "ordinal"; a score with settings,
            such as `demur.sets.RAPS(penalty=0.1)` or `demur.sets.Hierarchy(tree)`; or a function
            from probabilities to scores.
        by: None, "class", or groups of classes. Coverage then holds for each true class or group.
        segments: One key a row. Coverage then holds in each segment.
        weights: Under covariate shift, one a row; under label shift, a mapping from class to
            weight. A weight is the batch's density over the hold-out's, up to a common factor.
        logits: Whether `scores` are logits or log-probabilities.
        allow_empty: Whether a set may lack the likeliest class.
        randomize: Whether to smooth the steps of APS, RAPS, SAPS and top-k with a draw for each
            row.
        seed: The draws are a hash of this and the row.

    >>> holdout = [[0.9, 0.1]] * 7 + [[0.3, 0.7]] * 2
    >>> predictor = SetPredictor(holdout, ["cat"] * 9, classes=["cat", "dog"])
    >>> predictor.predict([[0.2, 0.8], [0.6, 0.4]], alpha=0.1).to_list()
    [['dog'], ['cat', 'dog']]
    """

    _state: SetState
    _summary_type = SetSummary

    def __init__(
        self,
        scores: Any,
        y: Any,
        *,
        classes: Any = None,
        method: Method = "lac",
        by: By = None,
        segments: Any = None,
        weights: Any = None,
        logits: bool = False,
        allow_empty: bool = False,
        randomize: bool = False,
        seed: int = 0,
    ) -> None:
        matrix = Matrix(scores)
        check_holdout_rows(matrix.rows)
        reader = Probabilities.of_holdout(
            matrix, classes, logits=logits, randomize=randomize, seed=seed
        )
        score = score_for(method).over(reader.classes)
        numbered = is_numbered(matrix, classes)
        truth = true_codes(y, reader.classes, matrix.rows, numbered=numbered)
        groups = Groups.from_by(by, reader.classes)
        found, segment = Segments.of_holdout(segments, matrix.rows, len(groups))
        cell = _cells(truth, segment, groups)

        by_class = None
        if isinstance(weights, Mapping):
            # A label that the model lacks has the code −1, and so takes the last weight.
            with_unknown = class_weights(weights, reader.classes)
            by_class, weights = with_unknown[:-1], with_unknown[truth]
        elif weights is not None:
            weights = checked_amounts(weights, "weights", matrix.rows, holdout=True)

        kept = slice(None) if cell.min() >= 0 else cell >= 0
        likeliest = Likeliest(matrix, reader)
        true = holdout_scores(matrix, truth, reader, score, likeliest)[kept]
        if weights is None:
            calibration = Calibration.of(true, cell[kept], groups, found)
            comparison = SetComparison.of(likeliest(), reader.classes, groups, found, segment, cell)
        else:
            calibration = Calibration.of(true, cell[kept], groups, found, weights[kept])
            comparison = None
        self._state = SetState(
            reader, ScoreRecord.of(score), bool(allow_empty), by_class, calibration, comparison
        )

    @property
    def classes(self) -> NDArray[Any]:
        """The label of each column."""
        return self._state.probabilities.classes.array

    @cached_property
    def _score(self) -> Score:
        return self._state.score.rebuilt()

    def __repr__(self) -> str:
        return (
            f"<SetPredictor: {self._score.name} scores of "
            f"{len(self.calibration.scores.values):,} rows, {len(self.classes):,} classes>"
        )

    def predict(
        self,
        scores: Any,
        alpha: Alpha,
        *,
        segments: Any = None,
        weights: Any = None,
        confidence: Level | None = None,
        allow_shift: bool = False,
    ) -> PredictionSets:
        """Return a set for each row, which misses the true label at most `alpha` of the time.

        That is on average over hold-outs. With `confidence`, it is so for that share of i.i.d.
        hold-outs, in all groups and segments at once. A batch unlike the hold-out raises
        `ShiftError`, unless `allow_shift`.
        """
        terms = self._terms(alpha, confidence)
        batch = self._batch(scores, segments, weights)
        stride = screening_stride(batch.outputs.rows, len(self.calibration.scores.values))
        return self._as_whole(*self._predict(batch, terms, stride), allow_shift)

    def predict_block(
        self,
        scores: Any,
        alpha: Alpha,
        *,
        segments: Any = None,
        weights: Any = None,
        confidence: Level | None = None,
    ) -> PredictionSets:
        """Predict part of a batch, with no warning and no verdict on shift.

        Add up the results' `counts`, and pass them to `summarise`.
        """
        terms = self._terms(alpha, confidence)
        return self._as_part(*self._predict(self._batch(scores, segments, weights), terms))

    def count(self, scores: Any, alpha: Alpha, **options: Any) -> CoverageCounts:
        """Return the `counts` of `predict_block`."""
        return self.predict_block(scores, alpha, **options).counts

    def p_values(
        self, scores: Any, *, segments: Any = None, weights: Any = None, smooth: bool = False
    ) -> Floats:
        """Return rows × classes of conformal p-values. A set holds those above `alpha`, at least.

        The true class's is at most t with probability ≤ t. With `smooth`, ties are broken by a
        draw for each row, and that probability is t if rows do not repeat. A row with a missing
        number gets 1.
        """
        reader, batch = self._state.probabilities, self._batch(scores, segments, weights)
        candidates, rounding = self._candidates(merged=False), self._rounding(batch)
        p_values = np.empty((batch.outputs.rows, len(self.classes)))

        def fill(rows: slice) -> None:
            block = reader.block(batch.outputs, rows)
            found = self._score.of_all(block)
            p_values[rows] = self.calibration.p_values(
                self._score.widened(found, -rounding) if rounding else found,
                batch.segments[rows],
                candidates,
                None if batch.weights is None else batch.weights[rows],
                row_draws(block.values, reader.seed, SMOOTHING_STREAM) if smooth else None,
            )
            p_values[rows][np.isnan(block.top)] = 1

        map_blocks(fill, len(p_values), 8 * len(self.classes))
        return p_values

    def true_scores(self, scores: Any, y: Any, *, segments: Any = None) -> tuple[Floats, Codes]:
        """Score labelled rows as the hold-out's were, and return their cells of `calibration`.

        The cell is −1 for a label in no group, and past the last cell for a new segment.
        """
        reader = self._state.probabilities
        batch = Batch.of(reader.batch(scores), self.calibration, segments)
        truth = true_codes(y, reader.classes, batch.outputs.rows, later=True)
        found = holdout_scores(batch.outputs, truth, reader, self._score)
        if rounding := self._rounding(batch):
            found = self._score.widened(found, -rounding)
        return found, _cells(truth, batch.segments, self.calibration.groups)

    def _batch(self, scores: Any, segments: Any, weights: Any) -> Batch:
        if self._state.class_weights is None and not isinstance(weights, Mapping):
            check_both_have("weights", self.calibration.weighting is not None, weights is not None)
        elif weights is not None:
            raise InputError(
                "Weights by class are given once, with the hold-out: SetPredictor(…, weights={…})."
            )
        outputs = self._state.probabilities.batch(scores)
        return Batch.of(outputs, self.calibration, segments, weights)

    def _predict(
        self, batch: Batch, terms: Terms, stride: int = 1
    ) -> tuple[PredictionSets, Reader]:
        reader, score, thresholds = self._state.probabilities, self._score, terms.thresholds
        candidates, rounding = self._candidates(merged=True), self._rounding(batch)
        table = batch.table(thresholds, candidates)
        mask = np.empty((batch.outputs.rows, len(self.classes)), bool)
        likeliest = Likeliest(batch.outputs, reader, stride)

        def fill(rows: slice) -> Findings:
            block = reader.block(batch.outputs, rows)
            limits, choice, outweighed = batch.limits(rows, thresholds, candidates, table)
            if rounding:
                limits = kernel_form(score.widened(limits, rounding))
            always = np.full_like(block.top, np.inf) if self._state.allow_empty else block.top
            score.fill(block, limits, choice, always, mask[rows])
            if block.unscored:
                mask[rows][np.isnan(block.top)] = True
            if self._state.comparison is not None:  # a block has stand-ins for missing numbers
                given = reader.values(batch.outputs, rows) if block.unscored else block.values
                likeliest.note(rows, given)
            return Findings(block.unscored, outweighed)

        found = sum(map_blocks(fill, *mask.shape), Findings(new_segments=batch.new_segments))
        origin = Origin(thresholds, batch.segments, found)
        sets = score.result(mask, self.classes, terms.promise, origin)
        return sets, likeliest

    def _candidates(self, *, merged: bool) -> Candidates:
        """Return the classes. If `merged`, one stands for all where they share a threshold."""
        groups = self.calibration.groups
        if self._state.class_weights is not None:
            return Candidates(groups.of_class, self._state.class_weights)
        return Candidates.in_groups([0] if merged and len(groups) == 1 else groups.of_class)

    def _rounding(self, batch: Batch) -> float:
        return self._state.probabilities.rounding(batch.outputs, self.calibration.has_ties)

    def _as_documented(self, scores: Floats) -> Floats:
        return scores + self._score.offset

    def _promise(self, thresholds: Thresholds) -> str:
        return set_promise(thresholds, label_shift=self._state.class_weights is not None)


def _cells(truth: Codes, segment: Codes, groups: Groups) -> Codes:
    """Return each row's cell. A label that the model lacks is in the group "*", or in no cell."""
    if len(groups) == 1:
        return segment
    rest = -1 if groups.by_class else groups.names.code(REST)
    group = np.append(groups.of_class, np.int32(rest))[truth]
    return np.where(group < 0, np.int32(-1), segment * len(groups) + group)


def holdout_scores(
    matrix: Matrix,
    truth: Codes,
    reader: Probabilities,
    score: Score,
    likeliest: Likeliest | None = None,
) -> Floats:
    """Return the score of each row's true class: +∞ where the model has no column for it."""
    found = np.empty(matrix.rows)

    def fill(rows: slice) -> None:
        block = reader.block(matrix, rows)
        if block.unscored:
            check_finite(block.top, matrix.name, rows.start)
        found[rows] = score.of_truth(block, np.maximum(truth[rows], 0))
        if likeliest is not None:
            likeliest.note(rows, block.values)

    map_blocks(fill, matrix.rows, matrix.width)
    found[truth < 0] = np.inf
    return found


def all_scores(matrix: Matrix, reader: Probabilities, score: Score) -> Floats:
    """Return rows × classes of scores, with NaN in the rows that have a missing number."""
    found = np.empty((matrix.rows, len(reader.classes)))

    def fill(rows: slice) -> None:
        block = reader.block(matrix, rows)
        found[rows] = score.of_all(block)
        found[rows][np.isnan(block.top)] = np.nan

    map_blocks(fill, *found.shape)
    return found
