"""Intervals for a stream that may drift."""

import math
from typing import TypedDict

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.levels import Level
from demur.inputs.arrays import ArrayLike, Floats, as_numbers, kernel_form
from demur.inputs.order import check_same_order
from demur.inputs.outputs import RowInputs
from demur.intervals.residuals import (
    Range,
    checked_bounds,
    excess,
    fill_bounds,
    read_bands,
    read_scale,
    tail_scores,
)
from demur.intervals.result import Intervals, IntervalSummary
from demur.online.stream import NEVER_COMES, Ids, Stream, as_column
from demur.online.tracker import Adapt, Tracker
from demur.protocol.rows import keeps_index


class StreamOptions(TypedDict, total=False):
    """The options of `OnlineIntervals`, for those who hand them on."""

    alpha: Level
    adapt: Adapt
    step: Level | None
    window: int | None
    decay: float | None
    delay: int
    symmetric: bool
    bounds: Range


class OnlineIntervals(Stream):
    """Intervals that keep their long-run coverage however the data moves, as labels come in.

    The guarantee, unless `adapt="none"`: for any sequence at all, after t labels the intervals have
    missed at most alpha·t + B + d times, where d is the most rows that have awaited a label at
    once. B is 10 + √(alpha·t) by default, and alpha / step for "aci". It says nothing of any one
    row or stretch, and the price of it can be an infinite or an empty interval.

    Args:
        predictions, y, scale, bounds: As in `IntervalPredictor`: a history, oldest first, that the
            model did not train on. With none, the first intervals are infinite.
        alpha: The share of intervals that may miss.
        adapt: "auto" has nothing to tune: it uses the length of history that has lately predicted
            best, and corrects the level by the misses so far. "aci" is adaptive conformal
            inference. "none" keeps the level at alpha, over a sliding window or decaying weights.
        step: For "aci", how far each label moves the level. The default is 0.005.
        window: How many of the latest rows are kept, up to 1,000,000. The default is 100 / alpha,
            or 192 / alpha for "auto", and twice that with separate ends.
        decay: The factor by which a row's weight falls with each later one, such as 0.99. Rows
            are then kept until they weigh a millionth. It goes with "none" and "aci".
        delay: How many rows may be predicted before an earlier one's label comes: h − 1 for
            forecasts h steps ahead. It is not needed where rows have `ids`. At most 5,000,000 rows
            may wait.
        symmetric: Whether both ends lie equally far from the prediction. By default each end is set
            alone, at half of the level, so that the interval follows a drift in the mean and need
            not hold the prediction. A symmetric one follows a change in spread sooner.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ or a label is missing.

    References:
        Gibbs and Candès (2021), "Adaptive Conformal Inference Under Distribution Shift".
        Barber, Candès, Ramdas and Tibshirani (2023), "Conformal Prediction Beyond Exchangeability".

    Examples:
        >>> import demur
        >>> stream = demur.OnlineIntervals([0] * 19, range(1, 20))
        >>> stream.predict(1000).to_frame().row(0)
        (1001.0, 1019.0)
        >>> stream.update(1500)
        >>> stream.coverage
        0.0
    """

    claim = "intervals"

    def __init__(
        self,
        predictions: ArrayLike = (),
        y: ArrayLike = (),
        *,
        alpha: Level = 0.1,
        adapt: Adapt = "auto",
        step: Level | None = None,
        window: int | None = None,
        decay: float | None = None,
        delay: int = 0,
        symmetric: bool = False,
        scale: ArrayLike | None = None,
        bounds: Range = None,
    ) -> None:
        hint = "Keep one stream for each horizon."
        outputs = read_bands(predictions, RowInputs(scale=scale), 0, hint)
        values = outputs.true_values(y)
        tails = tail_scores(outputs.matrix, values, read_scale(outputs))
        self.format, self.bounds = outputs.format, checked_bounds(bounds, values)
        history = tails.max(axis=0, keepdims=True) if symmetric else tails
        self._begin(Tracker.starting_from(history, alpha, adapt, window, step, decay), delay)

    @keeps_index
    def predict(
        self,
        predictions: float | ArrayLike,
        *,
        scale: float | ArrayLike | None = None,
        ids: Ids = None,
    ) -> Intervals:
        """Return the intervals of one row or several, which then await `update`.

        Args:
            predictions: A number, or shape (rows,), or (rows, 2) for quantiles.
            scale: A number, or shape (rows,), if the history had one.
            ids: Shape (rows,). Names for labels that may come in any order. By default they count
                from 0.

        Returns:
            The `Intervals`.

        Raises:
            InputError: If the rows are not in the history's form, or an id is already waiting.

        Examples:
            >>> import demur
            >>> stream = demur.OnlineIntervals([0] * 19, range(1, 20))
            >>> stream.predict([10, 20]).upper
            array([29., 39.])
        """
        plain = scale is None and not self.format.inputs and self.format.width == 1
        if plain and (centre := _one_number(predictions)) is not None:
            # The usual step of a stream, without the arrays that would take most of its time.
            (down, *others), (lowest, highest) = self.tracker.thresholds, self.bounds
            low, high = centre - down, centre + (others[0] if others else down)
            if lowest <= low <= high <= highest:
                self._wait([np.array((centre, centre, 1.0))], ids)
                return Intervals(np.array([low]), np.array([high]), guarantee=self.guarantee)
        check_same_order({"predictions": predictions, "scale": scale, "ids": ids})
        rows = self._rows(predictions, scale)
        return self._intervals(rows, self._issue(rows, ids))

    @keeps_index
    def replay(
        self, predictions: ArrayLike, y: ArrayLike, *, scale: ArrayLike | None = None
    ) -> Intervals:
        """Predict and label each row in turn, `delay` rows apart, and return all the intervals.

        Args:
            predictions: Shape (rows,), or (rows, 2) for quantiles, oldest first.
            y: Shape (rows,). The truth of each row.
            scale: Shape (rows,). Each row's expected error, if the hold-out had them.

        Returns:
            The `Intervals` that each row was given before its label.

        Raises:
            InputError: If an argument cannot be used, as when lengths differ or a label is missing.

        Examples:
            >>> import demur
            >>> stream = demur.OnlineIntervals([0] * 19, range(1, 20))
            >>> len(stream.replay([0, 0], [5, 7])), stream.coverage
            (2, 1.0)
        """
        check_same_order({"predictions": predictions, "scale": scale, "y": y})
        rows = self._rows(predictions, scale)
        return self._intervals(rows, self._replay(rows, y))

    def _rows(self, predictions: object, scale: object) -> Floats:
        """Return each row's low end, high end and scale."""
        inputs = RowInputs(scale=None if scale is None else as_column(scale))
        outputs = self.format.read(as_column(predictions), inputs)
        rows = np.ones((len(outputs), 3))
        rows[:, :2] = outputs.matrix.block(slice(None), np.float64)
        if scale is not None:
            rows[:, 2] = read_scale(outputs)
        if not np.isfinite(rows).all():
            warn(IntervalSummary.of_unscored(int((~np.isfinite(rows)).any(axis=1).sum())))
        return rows

    def _intervals(self, rows: Floats, thresholds: Floats) -> Intervals:
        lower, upper = np.empty((2, len(rows)))
        parts = (rows[:, :2], rows[:, 2], thresholds, np.arange(len(rows), dtype=np.int32))
        bands, scale, limits, choice = map(kernel_form, parts)
        fill_bounds(bands, scale, limits, choice, 0.0, self.bounds, lower, upper)
        if thresholds.min(initial=0) == -np.inf:
            empty = (thresholds[:, 0] == -np.inf) & np.isfinite(rows).all(axis=1)
            lower[empty], upper[empty] = np.inf, -np.inf
        return Intervals(lower, upper, guarantee=self.guarantee)

    def _truths(self, y: object) -> list[float]:
        one = _one_number(y)
        truths = as_numbers(as_column(y), "y").tolist() if one is None else [one]
        lowest, highest = self.bounds
        for place, truth in enumerate(truths):
            if not (math.isfinite(truth) and lowest <= truth <= highest):
                problem = f"must hold possible values, but holds {truth:g}."
                raise InputError.about("y", problem, NEVER_COMES, row=place)
        return truths

    def _score(self, row: Floats, truth: float) -> tuple[list[float], bool]:
        low, high, unit = row.tolist()
        if not all(map(math.isfinite, (low, high, unit))):
            return [math.nan], True
        low, high = (high, low) if low > high else (low, high)
        tails = [excess(-low, -truth, unit), excess(high, truth, unit)]
        return tails if self.tracker.tails == 2 else [max(tails)], False


def _one_number(value: object) -> float | None:
    """Return a finite float, bare or alone in an array, and None for anything else."""
    if type(value) is np.ndarray and value.shape == (1,):
        value = value[0]
    return float(value) if isinstance(value, float) and math.isfinite(value) else None
