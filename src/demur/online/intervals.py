"""Intervals for a stream that may drift."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level
from demur.inputs.arrays import Floats, Matrix, as_numbers, kernel_form
from demur.intervals import Intervals
from demur.intervals.residuals import Outputs, checked_bounds, excess, fill_bounds, tail_scores
from demur.online.stream import Stream, StreamState, as_column, warn_of_unscored
from demur.online.tracker import Adapt, Settings, Tracker


@dataclass(frozen=True)
class OnlineIntervalState:
    outputs: Outputs
    bounds: tuple[float, float]
    stream: StreamState


class OnlineIntervals(Stream, state=OnlineIntervalState):
    """Intervals that keep their long-run coverage however the data moves, as labels come in.

    The guarantee, unless `adapt="none"`: for any sequence at all, after t labels the intervals
    have missed at most alpha·t + B + d times, where d is the most rows that have awaited a label
    at once. B is 10 + √(alpha·t) by default, and alpha / step for "aci". It says nothing of any one
    row or stretch, and the price of it can be an infinite or an empty interval.

    Args:
        predictions, y, scale, bounds: As in `IntervalPredictor`: a history, oldest first, that the
            model did not train on. With none, the first intervals are infinite.
        alpha: The share of intervals that may miss.
        adapt: "auto" has nothing to tune: it uses the length of history that has lately predicted
            best, and corrects the level by the misses so far. "aci" is adaptive conformal
            inference. "none" keeps the level at alpha, over a sliding window or decaying weights.
        step: For "aci", how far each label moves the level. The default is 0.005.
        window: How many of the latest rows are kept.
        decay: The factor by which a row's weight falls with each later one, such as 0.99.
        delay: How many rows may be predicted before an earlier one's label comes: h − 1 for
            forecasts h steps ahead. It is not needed where rows have `ids`.
        symmetric: Whether both ends lie equally far from the prediction. By default each end is
            set alone, at half of the level, so that the interval follows a drift in the mean.

    >>> stream = OnlineIntervals([0] * 19, range(1, 20))
    >>> stream.predict(1000).to_frame().row(0)
    (1001.0, 1019.0)
    >>> stream.update(1500)
    >>> stream.coverage
    0.0
    """

    noun = "intervals"

    def __init__(
        self,
        predictions: Any = (),
        y: Any = (),
        *,
        alpha: Level = 0.1,
        adapt: Adapt = "auto",
        step: Level | None = None,
        window: int | None = None,
        decay: float | None = None,
        delay: int = 0,
        symmetric: bool = False,
        scale: Any = None,
        bounds: tuple[float | None, float | None] | None = None,
    ) -> None:
        settings = Settings.checked(alpha, adapt, window, step, decay, tails=1 if symmetric else 2)
        matrix = Matrix(predictions, "predictions")
        if matrix.width not in (1, 2):
            raise InputError(
                f"predictions has {matrix.width:,} columns, but must have one, or a low and a high "
                "quantile. For forecasts at several horizons, keep one stream for each."
            )
        self._outputs, y = Outputs.of_holdout(matrix, scale), as_numbers(y, "y", matrix.rows)
        tails = tail_scores(matrix, y, self._outputs.scale(scale, matrix.rows, holdout=True))
        self._bounds = checked_bounds(bounds, y)
        history = tails.max(axis=0, keepdims=True) if symmetric else tails
        self._begin(Tracker.starting_from(settings, history), delay)

    def predict(self, predictions: Any, *, scale: Any = None, ids: Any = None) -> Intervals:
        """Return the intervals of one row or several, which then await `update`.

        `ids` name the rows, for labels that may come in any order. By default they count from 0.
        """
        plain = scale is None and not self._outputs.scaled and self._outputs.width == 1
        if plain and (centre := _one_number(predictions)) is not None:
            # The usual step of a stream, without the arrays that would take most of its time.
            (down, *others), (lowest, highest) = self._tracker.thresholds, self._bounds
            low, high = centre - down, centre + (others[0] if others else down)
            if lowest <= low <= high <= highest:
                self._wait([np.array((centre, centre, 1.0))], ids)
                return Intervals(
                    np.array([low]), np.array([high]), self._tracker.promise(self.noun)
                )
        rows = self._rows(predictions, scale)
        return self._intervals(rows, self._issue(rows, ids))

    def replay(self, predictions: Any, y: Any, *, scale: Any = None) -> Intervals:
        """Predict and label each row in turn, `delay` rows apart, and return all the intervals."""
        rows = self._rows(predictions, scale)
        return self._intervals(rows, self._replay(rows, y))

    def _rows(self, predictions: Any, scale: Any) -> Floats:
        """Return each row's low end, high end and scale."""
        matrix = self._outputs.batch(as_column(predictions))
        units = self._outputs.scale(None if scale is None else as_column(scale), matrix.rows)
        rows = np.ones((matrix.rows, 3))
        rows[:, :2] = matrix.block(slice(None), np.float64)
        if scale is not None:
            rows[:, 2] = units
        if not np.isfinite(rows).all():
            warn_of_unscored(int((~np.isfinite(rows)).any(axis=1).sum()), "an infinite interval")
        return rows

    def _intervals(self, rows: Floats, thresholds: Floats) -> Intervals:
        lower, upper = np.empty((2, len(rows)))
        parts = (rows[:, :2], rows[:, 2], thresholds, np.arange(len(rows), dtype=np.int32))
        bands, scale, limits, choice = map(kernel_form, parts)
        fill_bounds(bands, scale, limits, choice, 0.0, self._bounds, lower, upper)
        if thresholds.min(initial=0) == -np.inf:
            empty = (thresholds[:, 0] == -np.inf) & np.isfinite(rows).all(axis=1)
            lower[empty], upper[empty] = np.inf, -np.inf
        return Intervals(lower, upper, self._tracker.promise(self.noun))

    def _truths(self, y: Any) -> list[Any]:
        one = _one_number(y)
        truths = as_numbers(as_column(y), "y").tolist() if one is None else [one]
        lowest, highest = self._bounds
        for place, truth in enumerate(truths):
            if not (math.isfinite(truth) and lowest <= truth <= highest):
                raise InputError(
                    f"y holds {truth:g} at position {place}, which is not a possible value. For a "
                    "label that will never come, call forget."
                )
        return truths

    def _score(self, row: Floats, truth: Any) -> tuple[list[float], bool]:
        low, high, unit = row.tolist()
        if not all(map(math.isfinite, (low, high, unit))):
            return [math.nan], True
        tails = [excess(-low, -truth, unit), excess(high, truth, unit)]
        return tails if self._tracker.settings.tails == 2 else [max(tails)], False

    @property
    def _state(self) -> OnlineIntervalState:
        return OnlineIntervalState(self._outputs, self._bounds, self._stream_state())

    @_state.setter
    def _state(self, state: OnlineIntervalState) -> None:
        self._outputs, self._bounds = state.outputs, state.bounds
        self._resume(state.stream)


def _one_number(value: Any) -> float | None:
    """Return a finite float, bare or alone in an array, and None for anything else."""
    if type(value) is np.ndarray and value.shape == (1,):
        value = value[0]
    return float(value) if isinstance(value, float) and math.isfinite(value) else None
