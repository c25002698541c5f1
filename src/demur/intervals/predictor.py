"""Split conformal intervals from any regressor's predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.core.arrays import Matrix, as_numbers, kernel_form
from demur.core.blocks import map_blocks
from demur.core.calibration import Calibration, Candidates, Thresholds, checked_amounts
from demur.core.coverage import CoverageCounts, Findings, Origin, promise
from demur.core.errors import InputError
from demur.core.grouping import REST, Alpha, Groups, Segments
from demur.core.labels import Labels
from demur.core.levels import Level, exact_level
from demur.core.limits import check_holdout_rows
from demur.core.text import percent
from demur.intervals.residuals import Outputs, checked_bounds, fill_bounds, tail_scores
from demur.intervals.result import Intervals, IntervalSummary

TAILS = ("lower", "upper")


@dataclass(frozen=True)
class IntervalState:
    """All that an interval predictor keeps. Separate tails are the calibration's two groups."""

    outputs: Outputs
    calibration: Calibration
    bounds: tuple[float, float]


class IntervalPredictor:
    """Gives each row an interval that holds the true value with probability ≥ 1 − alpha.

    The probability is over the hold-out and the row, which must be exchangeable.

    Parameters
    ----------
    predictions : for a hold-out that the model did not train on, one number a row, or two columns
        with a low and a high quantile (CQR).
    y : the hold-out's true values.
    scale : how large an error is expected in each row. Widths are in proportion to it.
    segments : one key a row. Coverage then holds in each segment.
    weights : under covariate shift, the batch's density over the hold-out's at each row, up to a
        common factor.
    symmetric : if False, each tail is calibrated alone, at half of alpha.
    bounds : the lowest and highest possible value, such as `(0, None)` for a price.

    Examples
    --------
    >>> predictor = IntervalPredictor([0] * 9, range(1, 10), bounds=(0, None))
    >>> intervals = predictor.predict([5, 100], alpha=0.1)
    >>> intervals.lower, intervals.upper
    (array([ 0., 91.]), array([ 14., 109.]))
    """

    def __init__(
        self,
        predictions: Any,
        y: Any,
        *,
        scale: Any = None,
        segments: Any = None,
        weights: Any = None,
        symmetric: bool = True,
        bounds: tuple[float | None, float | None] | None = None,
    ) -> None:
        matrix = Matrix(predictions, "predictions")
        check_holdout_rows(matrix.rows)
        if matrix.width not in (1, 2):
            raise InputError(
                "predictions must be one number a row, or two columns with a low and a high "
                f"quantile, but it has {matrix.width:,} columns."
            )
        outputs = Outputs.of_holdout(matrix, scale)
        y = as_numbers(y, "y", matrix.rows)
        tails = tail_scores(matrix, y, outputs.scale(scale, matrix.rows, holdout=True))
        groups = Groups(Labels((REST,) if symmetric else TAILS), np.empty(0, np.int32))
        found, segment = Segments.of_holdout(segments, matrix.rows, len(groups))
        if weights is not None:
            weights = checked_amounts(weights, "weights", matrix.rows, holdout=True)
        if symmetric:
            scores, cells = np.maximum(*tails), segment
        else:
            scores, cells = tails.ravel(), np.concatenate([2 * segment, 2 * segment + 1])
            weights = None if weights is None else np.tile(weights, 2)
        calibration = Calibration.of(scores, cells, groups, found, weights)
        self._state = IntervalState(outputs, calibration, checked_bounds(bounds, y))

    @property
    def calibration(self) -> Calibration:
        """The hold-out's scores, with their segments."""
        return self._state.calibration

    @property
    def symmetric(self) -> bool:
        return len(self.calibration.groups) == 1

    def __repr__(self) -> str:
        rows = len(self.calibration.scores.values) // len(self.calibration.groups)
        kind = "residuals" if self._state.outputs.width == 1 else "CQR scores"
        return f"<IntervalPredictor: {kind} of {rows:,} rows>"

    def predict(
        self,
        predictions: Any,
        alpha: Alpha,
        *,
        scale: Any = None,
        segments: Any = None,
        weights: Any = None,
        confidence: Level | None = None,
        allow_shift: bool = False,
    ) -> Intervals:
        """Return an interval for each row, which misses the true value at most `alpha` of the time.

        That is on average over hold-outs. With `confidence`, it is so for that share of i.i.d.
        hold-outs, in all segments at once. With separate tails, `alpha` may be a mapping such as
        `{"lower": 0.01, "upper": 0.09}`. A batch unlike the hold-out raises `ShiftError`, unless
        `allow_shift`.
        """
        intervals = self.predict_block(
            predictions,
            alpha,
            scale=scale,
            segments=segments,
            weights=weights,
            confidence=confidence,
        )
        if intervals.origin and intervals.origin.is_troubled:
            intervals.summary.warn()
        return intervals

    def predict_block(
        self,
        predictions: Any,
        alpha: Alpha,
        *,
        scale: Any = None,
        segments: Any = None,
        weights: Any = None,
        confidence: Level | None = None,
    ) -> Intervals:
        """Predict part of a batch, with no warning and no verdict on shift.

        Add up the results' `counts` and pass them to `summarise`.
        """
        state = self._state
        thresholds = self._thresholds(alpha, confidence)
        matrix = state.outputs.batch(predictions)
        scale = state.outputs.scale(scale, matrix.rows)
        segment, new_segments = self.calibration.batch_segments(segments, matrix.rows)
        weights = self.calibration.batch_weights(weights, matrix.rows)
        rounding = self.calibration.rounding(state.outputs.precision, matrix.precision)
        table, tails = thresholds.table, Candidates.in_groups(range(len(thresholds.levels)))
        lower, upper = np.empty((2, matrix.rows))

        def fill(rows: slice) -> Findings:
            limits, choice, outweighed = table, segment[rows], 0
            if weights is not None:
                limits = thresholds.weighted(choice, weights[rows], tails)
                outweighed = int((np.isinf(limits).any(axis=1) & (choice < len(table) - 1)).sum())
                choice = kernel_form(np.arange(len(limits), dtype=np.int32))
            bands = matrix.block(rows, np.float64)
            unscored = fill_bounds(
                bands, scale[rows], limits, choice, rounding, state.bounds, lower[rows], upper[rows]
            )
            return Findings(unscored, outweighed)

        found = sum(map_blocks(fill, matrix.rows, 4), Findings(new_segments=new_segments))
        origin = Origin(thresholds, segment, found)
        return Intervals(lower, upper, self._promise(thresholds), origin=origin)

    def count(self, predictions: Any, alpha: Alpha, **options: Any) -> CoverageCounts:
        """Return the `counts` of `predict_block`."""
        return self.predict_block(predictions, alpha, **options).counts

    def summarise(
        self,
        counts: CoverageCounts,
        alpha: Alpha,
        *,
        confidence: Level | None = None,
        allow_shift: bool = False,
    ) -> IntervalSummary:
        """Return the summary of a whole batch, from the sum of its blocks' counts."""
        thresholds = self._thresholds(alpha, confidence)
        return IntervalSummary(counts, self._promise(thresholds), thresholds)

    def _thresholds(self, alpha: Alpha, confidence: Level | None) -> Thresholds:
        if not (self.symmetric or isinstance(alpha, Mapping)):
            alpha = exact_level(alpha) / 2
        thresholds = self.calibration.thresholds(alpha, confidence)
        if sum(thresholds.levels) >= 1:
            raise InputError("The levels of the two tails must add up to less than 1.")
        return thresholds

    def _promise(self, thresholds: Thresholds) -> str:
        levels = thresholds.levels
        claim = f"at least {percent(1 - sum(levels))} of the intervals hold the true value"
        if not self.symmetric:
            claim += f" (at most {percent(levels[0])} lie under, and {percent(levels[1])} over)"
        return promise(thresholds, claim)
