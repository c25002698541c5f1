"""Split conformal intervals from any regressor's predictions."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.conformal.calibration import Calibration, CandidateColumns, Thresholds
from demur.conformal.predictor import SplitPredictor, fill_blocks
from demur.inputs.arrays import ArrayLike, Codes, Floats
from demur.inputs.conditions import Conditions
from demur.inputs.outputs import ModelOutputs, RowInputs
from demur.inputs.strata import ONE_GROUP, Alpha, Groups, Strata
from demur.intervals.residuals import (
    Range,
    band_rounding,
    band_signals,
    checked_bounds,
    fill_bounds,
    read_bands,
    read_scale,
    tail_scores,
)
from demur.intervals.result import Intervals
from demur.protocol.guarantee import Basis, Claim
from demur.protocol.levels import repeated_by_level
from demur.shift.check import ReadSignals, ShiftCheck
from demur.shift.harm import LabelledRows

TAILS = Groups.named(["lower", "upper"])


class IntervalPredictor(SplitPredictor[Intervals]):
    """Gives each row an interval that holds the true value with probability ≥ 1 − alpha.

    That marginal coverage is over the hold-out and the row, which must be exchangeable. This is
    split conformal regression: the hold-out is its calibration set, the residual its nonconformity
    score, and `segments` make it Mondrian.

    Both ends belong to an interval, and rows with the same error are covered together. A number
    that is missing or infinite is refused in the hold-out. In a batch it gives an infinite interval
    and a warning, as a new segment does. `threshold` is the half-width, in units of `scale`.

    Args:
        predictions: Shape (rows,), or (rows, 2) for a low and a high quantile (CQR). They are for a
            hold-out that the model did not train on. Quantiles that cross change places, and ends
            that cross after a negative correction become their midpoint.
        y: Shape (rows,). The hold-out's true values.
        scale: Shape (rows,). How large an error is expected in each row. Widths are in proportion
            to it, so 0 gives the prediction itself unless the threshold is infinite.
        segments: Shape (rows,), or (rows, columns) to cross. Coverage then holds in each segment.
        conditions: Shape (rows, columns). Coverage then holds in each group that a 0/1 column
            marks, though they overlap, and under linear tilts along the other columns: with rows
            weighted by a linear function that is never negative, such as `temp − lowest`. Collinear
            columns are harmless, but a new row that breaks their relation gets an infinite
            interval. `check` tests each side of each 0/1 column too, with an approximate chance of
            a false alarm, and `Monitor` watches all rows together.
        weights: Shape (rows,). Under covariate shift, the batch's density over the hold-out's at
            each row, up to a common factor. Equal weights give exactly the unweighted result. The
            shift check compares the batch with the weighted hold-out, less any heavier rows.
        symmetric: If False, each tail is calibrated alone, at half of alpha.
        bounds: The lowest and highest possible value, such as `(0, None)` for a price.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ or a label is missing.

    References:
        Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), "Distribution-Free Predictive
            Inference for Regression".
        Romano, Patterson and Candès (2019), "Conformalized Quantile Regression".
        Tibshirani, Barber, Candès and Ramdas (2019), "Conformal Prediction Under Covariate Shift".
        Gibbs, Cherian and Candès (2025), "Conformal Prediction with Conditional Guarantees".

    Examples:
        >>> import demur
        >>> predictor = demur.IntervalPredictor([0] * 9, range(1, 10))
        >>> intervals = predictor.predict([5, 100], alpha=0.1)
        >>> intervals.lower, intervals.upper
        (array([-4., 91.]), array([ 14., 109.]))
    """

    result_type = Intervals

    def __init__(
        self,
        predictions: ArrayLike,
        y: ArrayLike,
        *,
        scale: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        conditions: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        symmetric: bool = True,
        bounds: Range = None,
    ) -> None:
        inputs = RowInputs(scale=scale, segments=segments, conditions=conditions, weights=weights)
        outputs = read_bands(predictions, inputs)
        values, units = outputs.true_values(y), read_scale(outputs)
        strata, segment = Strata.of(ONE_GROUP if symmetric else TAILS, segments, len(outputs))
        scores = _scores(tail_scores(outputs.matrix, values, units), strata, segment)
        self.format, self.bounds = outputs.format, checked_bounds(bounds, values)
        mass, tails = outputs.amounts("weights"), len(strata.groups)
        given = Conditions.of(outputs)
        by_tail = given and given.take(np.tile(np.arange(len(outputs)), tails))
        self.calibration = Calibration.of(
            *scores, strata, None if mass is None else np.tile(mass, tails), by_tail
        )
        signals = band_signals(outputs.matrix, units, segment)
        names = ["predictions", "scales" if len(units) else "band widths"][: len(signals.values)]
        rows = LabelledRows(
            signals, list(scores[0].reshape(tails, -1)), conditions=given.values if given else None
        )
        self.shift_check = ShiftCheck.of(Strata(segments=strata.segments), names, rows, None, mass)

    @property
    def symmetric(self) -> bool:
        """Whether both tails share one threshold."""
        return not self.calibration.strata.is_grouped

    @property
    def score_name(self) -> str:
        return "residuals" if self.format.width == 1 else "CQR scores"

    def __repr__(self) -> str:
        rows = len(self.calibration.scores.values) // len(self.calibration.strata.groups)
        return f"<IntervalPredictor: {self.score_name} of {rows:,} rows>"

    @repeated_by_level
    def predict(
        self,
        predictions: ArrayLike,
        alpha: Alpha,
        *,
        scale: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        conditions: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        confidence: Level | None = None,
        allow_shift: bool = False,
    ) -> Intervals:
        """Return an interval for each row, which misses the truth at most `alpha` of the time.

        Args:
            predictions: Shape (rows,), or (rows, 2) for quantiles. The batch's, in the hold-out's
                form.
            alpha: The miscoverage level. With separate tails it may be a mapping, such as
                `{"lower": 0.01, "upper": 0.09}`. A list of levels gives a `ByLevel`.
            scale: Shape (rows,). Each row's expected error, if the hold-out had them.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            conditions: Shape (rows, columns). Each row's conditions, if the hold-out had them.
            weights: Shape (rows,). Each row's density ratio, if the hold-out had them.
            confidence: Hold the coverage for this share of i.i.d. hold-outs, in all strata at once,
                and not on average. That is a training-conditional guarantee.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.

        Returns:
            The `Intervals`, in the order of the rows.

        Raises:
            InputError: If the rows are not in the hold-out's form.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly.

        References:
            Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), "Distribution-Free Predictive
                Inference for Regression".
            Vovk (2012), "Conditional Validity of Inductive Conformal Predictors".

        Examples:
            >>> import demur
            >>> predictor = demur.IntervalPredictor([0] * 9, range(1, 10))
            >>> predictor.predict([5, 100], alpha=0.2).widths
            array([16., 16.])
        """
        inputs = RowInputs(scale=scale, segments=segments, conditions=conditions, weights=weights)
        outputs = self.format.read(predictions, inputs)
        return self.at(alpha, confidence).predict(outputs, allow_shift)

    def true_scores(self, outputs: ModelOutputs, y: ArrayLike) -> tuple[Floats, Codes]:
        """Score labelled rows as the hold-out's were, and return their strata too.

        With separate tails, all rows' lower scores come first and then their upper ones. A new
        segment is past the last stratum.
        """
        scale, calibration = read_scale(outputs, finite=True), self.calibration
        tails = tail_scores(outputs.matrix, outputs.true_values(y), scale)
        if rounding := band_rounding(outputs, calibration.has_ties):  # as `predict` allows for
            slack = rounding * np.abs(outputs.matrix.block(slice(None), np.float64)).max(axis=1)
            tails -= slack / (np.where(scale > 0, scale, np.inf) if len(scale) else 1)
        return _scores(tails, calibration.strata, calibration.segments_of(outputs)[0])

    def _predict(
        self, outputs: ModelOutputs, thresholds: Thresholds, stride: int
    ) -> tuple[Intervals, ReadSignals]:
        scale, rounding = read_scale(outputs), band_rounding(outputs, self.calibration.has_ties)
        lower, upper = np.empty((2, len(outputs)))

        def fill(rows: slice, limits: Floats, choice: Codes) -> int:
            given = outputs.matrix.block(rows, np.float64), scale[rows], limits, choice
            return fill_bounds(*given, rounding, self.bounds, lower[rows], upper[rows])

        tails = CandidateColumns.in_groups(range(len(thresholds.levels)))
        origin = fill_blocks(fill, outputs, thresholds, tails, 4)
        signals = partial(band_signals, outputs.matrix, scale, origin.segment)
        return Intervals(lower, upper, origin=origin), signals

    def _thresholds(self, alpha: Alpha, confidence: Level | None) -> Thresholds:
        if not (self.symmetric or isinstance(alpha, Mapping)):
            alpha = exact_level(alpha) / 2
        thresholds = self.calibration.thresholds(alpha, confidence)
        if sum(thresholds.levels) >= 1:
            raise InputError.about("alpha", "must add up to less than 1 over the two tails.")
        return thresholds

    def _claim(self) -> tuple[Claim, Basis]:
        return "intervals", "hold-out"


def _scores(tails: Floats, strata: Strata, segment: Codes) -> tuple[Floats, Codes]:
    """Return a score and a stratum for each row or, where they are separate, each tail of each."""
    if not strata.is_grouped:
        return np.maximum(tails[0], tails[1], out=tails[0]), segment
    return tails.ravel(), np.concatenate([strata.number(tail, segment) for tail in (0, 1)])
