"""Full conformal intervals, for which every row both trains and calibrates."""

from fractions import Fraction
from typing import Any

import numpy as np

from demur.base.levels import Level, exact_level
from demur.estimators.base import Regressor
from demur.estimators.ensembles import Ensemble
from demur.estimators.jobs import run_jobs
from demur.estimators.linear import LinearModel
from demur.estimators.models import Data, numbers, train
from demur.estimators.refits import FullWrapper, Joined
from demur.estimators.results import intervals_of, promise, warn_if_too_few
from demur.estimators.rows import chunks, row_count
from demur.estimators.split import Range
from demur.estimators.targets import checked_count, refuse_rows
from demur.estimators.watch import PredictionWatch
from demur.inputs.arrays import Floats, as_numbers
from demur.intervals import Intervals
from demur.intervals.full import grid_bounds, ridge_bounds
from demur.intervals.residuals import checked_bounds
from demur.sets.full import conforms

GRID_CAVEAT = "The bounds were searched on a grid, which can miss a narrow or distant part."


class FullConformalRegressor(Regressor, FullWrapper):
    """Full conformal intervals: the range of values that conform once the model trains on them.

    The guarantee: if the rows of `fit` and a new row are exchangeable, its interval holds the true
    value with probability ≥ 1 − alpha, over all those rows. That is exact for `LinearRegression`
    and `Ridge`, which need no refit. Any other model is refitted about `grid_size` + 16 times a
    row, and the guarantee then holds only as far as the grid finds every conforming value. A model
    that fits its rows perfectly finds that every value conforms, and gives infinite bounds.

    Args:
        estimator: An untrained regressor. Put any pipeline or search inside it.
        alpha: The share of intervals that may miss.
        grid_size: How many candidates span the range of y. Where the last one conforms, the
            search widens to 1,024 times that range, and then gives an infinite bound.
        bounds: The lowest and highest possible value, such as `(0, None)`. The model is never
            trained on a candidate outside them.
        n_jobs: How many rows to work on at once.
        random_state: Decides the order in which the model meets the rows.

    Attributes:
        estimator_: A model of the training rows, for `predict`.
        exact_: Whether the bounds have a closed form.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: Level = 0.1,
        grid_size: int = 25,
        bounds: Range = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.grid_size = grid_size
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, data: Data) -> Any:
        checked_count(self.grid_size, "grid_size", 2)
        self._range = checked_bounds(self.bounds, data.y)
        folds = self._keep(data, "SplitConformalRegressor")[1]
        model = train(self.estimator, data)
        # A row of weight 0 may lie outside the span that the closed form is written in.
        weighed = np.all(data.params["estimator"].get("sample_weight", 1))
        self._linear = LinearModel.of(model, data) if weighed else None
        self.exact_, self._ensemble = self._linear is not None, None
        if self._linear:
            self._ensemble = Ensemble.of_ridge(self._linear, data.y)
        elif folds:
            self._ensemble = Ensemble.of_folds(self.estimator, data, folds, self.n_jobs)
        self._watch = self._ensemble and PredictionWatch(self._ensemble.own)
        return model

    def predict_interval(
        self,
        X: Any,
        alpha: Level | None = None,
        *,
        sample_weight: Any = None,
        allow_shift: bool = False,
        **params: Any,
    ) -> Intervals:
        """Return an interval for each row.

        If `fit` had `sample_weight`, or another argument with a value a row, the new rows need
        theirs. A batch whose predictions are unlike those of the training rows raises
        `ShiftError`, unless `allow_shift`.
        """
        X, level = self._batch(X, alpha)
        level, given, shift = exact_level(level), self._row_params(X, sample_weight, params), None
        if self._ensemble and self._watch:
            shift = self._watch.note(self._ensemble.read(X)[0], allow_shift)
        warn_if_too_few(len(self._data), level, "every interval is infinite")
        if self._linear:
            lower, upper = _exact(self._linear, X, level, given.get("sample_weight"))
        else:
            jobs = (
                (self.estimator, joined, centre, level, self.grid_size, self._range)
                for centre, joined in zip(
                    numbers(self.estimator_, X), self._each_joined(X, given), strict=True
                )
            )
            found = run_jobs(_searched, jobs, row_count(X), self.n_jobs, "Refitting")
            lower, upper = np.reshape(found, (-1, 2)).T
        promised = promise("intervals", 1 - level, "" if self.exact_ else GRID_CAVEAT)
        return intervals_of(lower, upper, self._range, promised, shift)


def _exact(linear: LinearModel, X: Any, alpha: Fraction, weights: Any) -> Floats:
    if weights is not None:
        weights = as_numbers(weights, "sample_weight")
        fault = "sample_weight is negative or not finite"
        refuse_rows(~np.isfinite(weights) | (weights < 0), fault, "Give each a weight from 0.")
    found = np.empty((2, row_count(X)))
    for rows, part in chunks(X, 4 * len(linear.fit.origin)):
        own = None if weights is None else weights[rows]
        found[:, rows] = ridge_bounds(linear.fit, linear.features(part), alpha, own)
    return found


def _searched(
    model: Any,
    joined: Joined,
    centre: float,
    alpha: Fraction,
    points: int,
    possible: tuple[float, float],
) -> tuple[float, float]:
    def conforming(candidate: float) -> bool:
        if not possible[0] <= candidate <= possible[1]:
            return False
        data = joined.labelled(candidate)
        return conforms(np.abs(data.y - numbers(train(model, data), data.X)), joined.place, alpha)

    if not np.isfinite(centre):
        return np.nan, np.nan
    y = joined.data.y
    return grid_bounds(conforming, float(np.clip(centre, *possible)), y.min(), y.max(), points)
