"""Split conformal sets from any classifier's probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.core.arrays import Codes, Floats, Matrix, as_numbers, kernel_form, narrowest
from demur.core.blocks import map_blocks
from demur.core.calibration import (
    Calibration,
    Candidates,
    Thresholds,
    check_finite,
    checked_amounts,
)
from demur.core.classes import true_codes
from demur.core.coverage import CoverageCounts, Findings, Origin, promise
from demur.core.draws import row_draws
from demur.core.errors import InputError
from demur.core.grouping import REST, Alpha, By, Groups, Segments
from demur.core.labels import Labels
from demur.core.levels import Level
from demur.core.limits import check_holdout_rows
from demur.core.text import percent, some
from demur.sets.probabilities import Probabilities
from demur.sets.result import PredictionSets, SetSummary
from demur.sets.scores import Method, Score, score_for

SMOOTHING_STREAM = 12


@dataclass(frozen=True)
class SetState:
    """All that a set predictor keeps."""

    probabilities: Probabilities
    score: Score
    calibration: Calibration
    class_weights: Floats | None
    allow_empty: bool


class SetPredictor:
    """Gives each row a set of labels that holds the true one with probability ≥ 1 − alpha.

    The probability is over the hold-out and the row, which must be exchangeable.

    Parameters
    ----------
    scores : rows × classes of probabilities for a hold-out that the model did not train on.
    y : the hold-out's true labels.
    classes : the label of each column. By default a frame's column names, else 0…K−1.
    method : "lac", "aps", "raps", "saps", "margin" or "top_k"; a score with settings, such as
        `demur.sets.RAPS(penalty=0.1)`; or a function from probabilities to scores.
    by : None, "class", or groups of classes. Coverage then holds for each true class or group.
    segments : one key a row. Coverage then holds in each segment.
    weights : under covariate shift, one a row; under label shift, a mapping from class to weight.
        A weight is the batch's density over the hold-out's, up to a common factor.
    logits : whether `scores` are logits or log-probabilities.
    allow_empty : whether a set may lack the likeliest class.
    randomize : whether to smooth the steps of APS, RAPS, SAPS and top-k with a draw for each row.
    seed : the draws are a hash of this and the row.

    Examples
    --------
    >>> holdout = [[0.9, 0.1]] * 7 + [[0.3, 0.7]] * 2
    >>> predictor = SetPredictor(holdout, ["cat"] * 9, classes=["cat", "dog"])
    >>> predictor.predict([[0.2, 0.8], [0.6, 0.4]], alpha=0.1).to_list()
    [['dog'], ['cat', 'dog']]
    """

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
        score, matrix = score_for(method), Matrix(scores)
        check_holdout_rows(matrix.rows)
        reader = Probabilities.of_holdout(
            matrix, classes, logits=logits, randomize=randomize, seed=seed
        )
        numbered = classes is None and matrix.columns is None
        truth = true_codes(y, reader.classes, matrix.rows, numbered=numbered)
        groups = Groups.from_by(by, reader.classes)
        found, segment = Segments.of_holdout(segments, matrix.rows, len(groups))

        # A label that the model has no column for has the code −1, and so takes the last entry.
        class_weights = None
        if isinstance(weights, Mapping):
            by_class = _class_weights(weights, reader.classes)
            class_weights, weights = by_class[:-1], by_class[truth]
        elif weights is not None:
            weights = checked_amounts(weights, "weights", matrix.rows, holdout=True)
        rest = -1 if groups.by_class else groups.names.code(REST)
        group = np.append(groups.of_class, np.int32(rest))[truth]

        kept = slice(None) if group.min() >= 0 else group >= 0
        calibration = Calibration.of(
            holdout_scores(matrix, truth, reader, score)[kept],
            (segment * len(groups) + group)[kept],
            groups,
            found,
            None if weights is None else weights[kept],
        )
        self._state = SetState(reader, score, calibration, class_weights, bool(allow_empty))

    @property
    def classes(self) -> NDArray[Any]:
        """The label of each column."""
        return self._state.probabilities.classes.array

    @property
    def calibration(self) -> Calibration:
        """The hold-out's scores, with their groups and segments."""
        return self._state.calibration

    def __repr__(self) -> str:
        return (
            f"<SetPredictor: {self._state.score.name} scores of "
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
        sets = self.predict_block(
            scores, alpha, segments=segments, weights=weights, confidence=confidence
        )
        if sets.origin and sets.origin.is_troubled:
            sets.summary.warn()
        return sets

    def predict_block(
        self,
        scores: Any,
        alpha: Alpha,
        *,
        segments: Any = None,
        weights: Any = None,
        confidence: Level | None = None,
        first_row: int = 0,
    ) -> PredictionSets:
        """Predict part of a batch, with no warning and no verdict on shift.

        Add up the results' `counts` and pass them to `summarise`. Messages count positions from
        `first_row`.
        """
        state = self._state
        thresholds = self.calibration.thresholds(alpha, confidence)
        matrix = state.probabilities.batch(scores)
        segment, new_segments = self.calibration.batch_segments(segments, matrix.rows)
        weights = self._batch_weights(weights, matrix.rows)
        candidates = self._candidates(merged=True)
        # A batch that is wider than the hold-out is rounded to the hold-out's type as it is read.
        narrower = narrowest(matrix.precision, state.probabilities.precision)
        rounding = self.calibration.rounding(state.probabilities.precision, narrower)
        if state.class_weights is None:
            table = thresholds.table[:, candidates.groups]
        else:
            every = np.arange(len(thresholds.table), dtype=np.int32)
            table = thresholds.weighted(every, np.ones(len(every)), candidates)
        mask = np.empty((matrix.rows, len(self.classes)), bool)

        def fill(rows: slice) -> Findings:
            block = state.probabilities.block(matrix, rows, first_row)
            limits, choice, outweighed = table, segment[rows], 0
            if weights is not None:
                limits = thresholds.weighted(choice, weights[rows], candidates)
                choice = np.arange(len(limits), dtype=np.int32)
            if self.calibration.weighting is not None:
                unbounded = np.isinf(limits).any(axis=1)[choice]
                outweighed = int((unbounded & (segment[rows] < len(table) - 1)).sum())
            if rounding:
                limits = state.score.widened(limits, rounding)
            always = np.full_like(block.top, np.inf) if state.allow_empty else block.top
            state.score.fill(block, kernel_form(limits), kernel_form(choice), always, mask[rows])
            unscored = np.flatnonzero(np.isnan(block.top))
            mask[rows][unscored] = True
            return Findings(len(unscored), outweighed)

        found = sum(map_blocks(fill, *mask.shape), Findings(new_segments=new_segments))
        origin = Origin(thresholds, segment, found)
        return PredictionSets(mask, self.classes, self._promise(thresholds), origin=origin)

    def count(self, scores: Any, alpha: Alpha, **options: Any) -> CoverageCounts:
        """Return the `counts` of `predict_block`."""
        return self.predict_block(scores, alpha, **options).counts

    def summarise(
        self,
        counts: CoverageCounts,
        alpha: Alpha,
        *,
        confidence: Level | None = None,
        allow_shift: bool = False,
    ) -> SetSummary:
        """Return the summary of a whole batch, from the sum of its blocks' counts."""
        thresholds = self.calibration.thresholds(alpha, confidence)
        return SetSummary(counts, self._promise(thresholds), thresholds)

    def p_values(
        self, scores: Any, *, segments: Any = None, weights: Any = None, smooth: bool = False
    ) -> Floats:
        """Return rows × classes of conformal p-values. A set holds the classes above `alpha`.

        The true class's is at most t with probability ≤ t. With `smooth`, ties are broken by a
        draw for each row, and that probability is exactly t. A row with a missing number gets 1.
        """
        state = self._state
        matrix = state.probabilities.batch(scores)
        segment, _ = self.calibration.batch_segments(segments, matrix.rows)
        weights = self._batch_weights(weights, matrix.rows)
        candidates = self._candidates(merged=False)
        narrower = narrowest(matrix.precision, state.probabilities.precision)
        rounding = self.calibration.rounding(state.probabilities.precision, narrower)
        p_values = np.empty((matrix.rows, len(self.classes)))

        def fill(rows: slice) -> None:
            block = state.probabilities.block(matrix, rows)
            found = state.score.of_all(block)
            seed = state.probabilities.seed
            p_values[rows] = self.calibration.p_values(
                state.score.widened(found, -rounding) if rounding else found,
                segment[rows],
                candidates,
                None if weights is None else weights[rows],
                row_draws(block.values, seed, SMOOTHING_STREAM) if smooth else None,
            )
            p_values[rows][np.isnan(block.top)] = 1

        map_blocks(fill, matrix.rows, 8 * len(self.classes))
        return p_values

    def conformity(self, scores: Any) -> Floats:
        """Return rows × classes of the scores that are ranked against the hold-out's."""
        reader = self._state.probabilities
        return all_scores(reader.batch(scores), reader, self._state.score)

    def _candidates(self, *, merged: bool) -> Candidates:
        """Return the classes. If `merged`, one stands for all where they share a threshold."""
        groups = self.calibration.groups
        if self._state.class_weights is not None:
            return Candidates(groups.of_class, self._state.class_weights)
        return Candidates.in_groups([0] if merged and len(groups) == 1 else groups.of_class)

    def _batch_weights(self, weights: Any, rows: int) -> Floats | None:
        if self._state.class_weights is None and not isinstance(weights, Mapping):
            return self.calibration.batch_weights(weights, rows)
        if weights is not None:
            raise InputError(
                "Weights by class are given once, with the hold-out: SetPredictor(…, weights={…})."
            )
        return None

    def _promise(self, thresholds: Thresholds) -> str:
        groups, levels = self.calibration.groups, thresholds.levels
        kind = "class" if groups.by_class else "group"
        if all(level is levels[0] or level == levels[0] for level in levels):
            claim = f"at least {percent(1 - levels[0])} of the sets hold the true label"
            claim += f", for each true {kind}" * (len(groups) > 1)
        else:
            parts = [
                f"{percent(1 - level)} for {name!r}"
                for name, level in zip(groups.names.values[:5], levels, strict=False)
            ]
            claim = (
                f"the share of sets that hold the true label is, by true {kind}, at least "
                f"{', '.join(parts)}{', …' * (len(levels) > 5)}"
            )
        if self._state.class_weights is not None:
            assuming = "only the shares of the classes have changed, and by the weights given"
        elif groups.by_class and self.calibration.weighting is None:
            assuming = "each class looks the same in the batch as in the hold-out"
        else:
            assuming = None
        return promise(thresholds, claim, assuming)


def holdout_scores(matrix: Matrix, truth: Codes, reader: Probabilities, score: Score) -> Floats:
    """Return the score of each row's true class: +∞ where the model has no column for it."""
    found = np.empty(matrix.rows)

    def fill(rows: slice) -> None:
        block = reader.block(matrix, rows)
        check_finite(block.top, matrix.name, rows.start)
        found[rows] = score.of_truth(block, np.maximum(truth[rows], 0))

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


def _class_weights(weights: Mapping[Any, Any], classes: Labels) -> Floats:
    """Return the weight of each class, and last that of any label that the model lacks."""
    named = {name: weight for name, weight in weights.items() if name != REST}
    codes = classes.codes(list(named))
    if unknown := [name for name, code in zip(named, codes, strict=True) if code < 0]:
        raise InputError(
            f"weights names {some(unknown)}, which is not one of the classes "
            f"{some(classes.values)}."
        )
    lacking = np.setdiff1d(np.arange(len(classes)), codes)
    if len(lacking) and REST not in weights:
        raise InputError(
            f'weights has no weight for {some(classes.array[lacking].tolist())}. Add it, or "*" '
            "for the rest."
        )
    given = as_numbers([*named.values(), weights.get(REST, 1.0)], "weights")
    if not (np.isfinite(given) & (given >= 0)).all():
        raise InputError("The weight of each class must be a finite number, and not negative.")
    by_class = np.full(len(classes) + 1, given[-1])
    by_class[codes] = given[:-1]
    return by_class
