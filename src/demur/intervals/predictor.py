"""Split conformal intervals from any regressor's predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from demur.base.errors import InputError, check_both_have
from demur.base.levels import Level, exact_level
from demur.base.text import percent
from demur.base.threads import map_blocks
from demur.conformal.batch import Batch, checked_amounts
from demur.conformal.calibration import Calibration, Candidates, Thresholds, named_groups
from demur.conformal.predictor import SplitPredictor, Terms
from demur.conformal.results import CoverageCounts, Findings, Origin, promise
from demur.inputs.arrays import Codes, Floats, Matrix, as_numbers
from demur.inputs.limits import check_holdout_rows
from demur.inputs.strata import REST, Alpha, Segments
from demur.intervals.residuals import (
    Outputs,
    checked_bounds,
    compared,
    comparison,
    fill_bounds,
    tail_scores,
)
from demur.intervals.result import Intervals, IntervalSummary
from demur.shift.check import ColumnComparison, Reader

TAILS = ("lower", "upper")


@dataclass(frozen=True)
class IntervalState:
    """All that an interval predictor keeps. Separate tails are the calibration's two groups."""

    outputs: Outputs
    bounds: tuple[float, float]
    calibration: Calibration
    comparison: ColumnComparison | None


class IntervalPredictor(SplitPredictor[IntervalSummary], state=IntervalState):
    """Gives each row an interval that holds the true value with probability ≥ 1 − alpha.

    The probability is over the hold-out and the row, which must be exchangeable.

    Args:
        predictions: For a hold-out that the model did not train on, one number a row, or two
            columns with a low and a high quantile (CQR).
        y: The hold-out's true values.
        scale: How large an error is expected in each row. Widths are in proportion to it.
        segments: One key a row. Coverage then holds in each segment.
        weights: Under covariate shift, the batch's density over the hold-out's at each row, up to a
            common factor.
        symmetric: If False, each tail is calibrated alone, at half of alpha.
        bounds: The lowest and highest possible value, such as `(0, None)` for a price.

    >>> predictor = IntervalPredictor([0] * 9, range(1, 10), bounds=(0, None))
    >>> intervals = predictor.predict([5, 100], alpha=0.1)
    >>> intervals.lower, intervals.upper
    (array([ 0., 91.]), array([ 14., 109.]))
    """

    _state: IntervalState
    _summary_type = IntervalSummary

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
        scale = outputs.scale(scale, matrix.rows, holdout=True)
        groups = named_groups((REST,) if symmetric else TAILS)
        found, segment = Segments.of_holdout(segments, matrix.rows, len(groups))
        scores, cells = _scores_and_cells(matrix, y, scale, segment, symmetric)
        if weights is not None:
            weights = checked_amounts(weights, "weights", matrix.rows, holdout=True)
            weights = np.tile(weights, len(groups))
        self._state = IntervalState(
            outputs,
            checked_bounds(bounds, y),
            Calibration.of(scores, cells, groups, found, weights),
            comparison(matrix, scale, segment, found) if weights is None else None,
        )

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
        terms = self._terms(alpha, confidence)
        found = self._predict(terms, predictions, scale, segments, weights)
        return self._as_whole(*found, allow_shift)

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
        terms = self._terms(alpha, confidence)
        return self._as_part(*self._predict(terms, predictions, scale, segments, weights))

    def count(self, predictions: Any, alpha: Alpha, **options: Any) -> CoverageCounts:
        """Return the `counts` of `predict_block`."""
        return self.predict_block(predictions, alpha, **options).counts

    def true_scores(
        self, predictions: Any, y: Any, *, scale: Any = None, segments: Any = None
    ) -> tuple[Floats, Codes]:
        """Score labelled rows as the hold-out's were, and return their cells of `calibration`.

        With separate tails, all rows' lower scores come first and then their upper ones. A new
        segment is past the last cell.
        """
        batch = Batch.of(self._state.outputs.batch(predictions), self.calibration, segments)
        rows = batch.outputs.rows
        y, scale = as_numbers(y, "y", rows), self._state.outputs.scale(scale, rows, holdout=True)
        scores, cells = _scores_and_cells(batch.outputs, y, scale, batch.segments, self.symmetric)
        precisions = self._state.outputs.precision, batch.outputs.precision
        if rounding := self.calibration.rounding(*precisions):  # as `predict` allows for
            slack = rounding * np.abs(batch.outputs.block(slice(None), np.float64)).max(axis=1)
            slack /= np.where(scale > 0, scale, np.inf) if len(scale) else 1
            scores = scores - np.resize(slack, len(scores))
        return scores, cells

    def _predict(
        self, terms: Terms, predictions: Any, scale: Any, segments: Any, weights: Any
    ) -> tuple[Intervals, Reader]:
        outputs, bounds, thresholds = self._state.outputs, self._state.bounds, terms.thresholds
        check_both_have("weights", self.calibration.weighting is not None, weights is not None)
        matrix = outputs.batch(predictions)
        batch = Batch.of(matrix, self.calibration, segments, weights)
        scale = outputs.scale(scale, matrix.rows)
        rounding = self.calibration.rounding(outputs.precision, matrix.precision)
        tails = Candidates.in_groups(range(len(thresholds.levels)))
        table = batch.table(thresholds, tails)
        lower, upper = np.empty((2, matrix.rows))

        def fill(rows: slice) -> Findings:
            limits, choice, outweighed = batch.limits(rows, thresholds, tails, table)
            bands = matrix.block(rows, np.float64)
            unscored = fill_bounds(
                bands, scale[rows], limits, choice, rounding, bounds, lower[rows], upper[rows]
            )
            return Findings(unscored, outweighed)

        found = sum(map_blocks(fill, matrix.rows, 4), Findings(new_segments=batch.new_segments))
        origin = Origin(thresholds, batch.segments, found)
        intervals = Intervals(lower, upper, terms.promise, origin=origin)
        return intervals, partial(compared, matrix, scale)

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


def _scores_and_cells(
    predictions: Matrix, y: Floats, scale: Floats, segment: Codes, symmetric: bool
) -> tuple[Floats, Codes]:
    tails = tail_scores(predictions, y, scale)
    if symmetric:
        return np.maximum(tails[0], tails[1], out=tails[0]), segment
    return tails.ravel(), np.concatenate([2 * segment, 2 * segment + 1])
