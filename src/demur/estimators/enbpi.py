"""EnbPI (Xu and Xie 2021): intervals for a time series from one block bootstrap, with no refits."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.text import counted, percent
from demur.estimators.base import Regressor
from demur.estimators.ensembles import Bag, each_prediction
from demur.estimators.folds import generator, resample
from demur.estimators.models import Data, refuse_frozen
from demur.estimators.results import intervals_of, warn_if_too_few
from demur.estimators.rows import chunks, pickable, row_count
from demur.estimators.split import Range
from demur.estimators.targets import checked_count, checked_numbers
from demur.inputs.arrays import Floats, Matrix
from demur.intervals import Intervals
from demur.intervals.residuals import NO_SCALE, checked_bounds, tail_scores
from demur.online.intervals import OnlineIntervals
from demur.online.windows import Window


@dataclass(frozen=True)
class WeightedMean:
    models: list[Any]
    shares: Floats
    n_jobs: int | None

    def predict(self, X: Any) -> Floats:
        X = pickable(X)
        found = np.empty(row_count(X))
        for rows, part in chunks(X, len(self.models)):
            found[rows] = each_prediction(self.models, self.n_jobs, part) @ self.shares
        return found

    def __getattr__(self, name: str) -> Any:
        if name not in ("n_features_in_", "feature_names_in_"):
            raise AttributeError(name)
        return getattr(self.models[0], name)


class EnbPIRegressor(Regressor):
    """Intervals for a time series: a bagged forecast, widened by its latest out-of-bag errors.

    The rows of `fit` must be in time order. There is no finite-sample guarantee: coverage tends to
    1 − alpha if the errors are stationary and mixing, and the bagged model is accurate. For a
    bound that holds on any series, use `online()`.

    Args:
        estimator: An untrained regressor. Put any pipeline or search inside it.
        alpha: The share of intervals that is meant to miss.
        n_resamples: The number of models.
        block_size: How many rows in a row are resampled together. It should outlast the errors'
            autocorrelation. The default is the cube root of the number of rows.
        window: How many of the latest errors are used. The default is as many as `fit` had rows.
        symmetric: As in `OnlineIntervals`.
        bounds: The lowest and highest possible value, such as `(0, None)`.
        n_jobs: How many models to train, or predict with, at once.
        random_state: Decides the resamples.

    Attributes:
        estimators_: The models.
        resamples_: The rows that each trained on.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: Level = 0.1,
        n_resamples: int = 30,
        block_size: int | None = None,
        window: int | None = None,
        symmetric: bool = False,
        bounds: Range = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.n_resamples = n_resamples
        self.block_size = block_size
        self.window = window
        self.symmetric = symmetric
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, data: Data) -> Any:
        refuse_frozen(self.estimator, type(self).__name__, "Use OnlineIntervals for one.")
        if data.groups is not None:
            raise InputError("EnbPIRegressor takes one series, so no groups. Fit one for each.")
        self._range, rows = checked_bounds(self.bounds, data.y), len(data)
        size = math.ceil(rows ** (1 / 3)) if self.block_size is None else self.block_size
        blocks = np.arange(rows) // checked_count(size, "block_size", 1)
        if blocks[-1] == 0:
            raise InputError(f"Two blocks are needed, but {counted(rows, 'sample')} make one.")
        window = checked_count(rows if self.window is None else self.window, "window", 1)
        rng, count = generator(self.random_state), checked_count(self.n_resamples, "n_resamples", 2)
        self.resamples_ = [resample(blocks, blocks[-1] + 1, rng) for _ in range(count)]
        bag = Bag.of(self.estimator, data, self.resamples_, self.n_jobs)
        if not bag.scored.any():
            raise InputError("Every model has seen every row. Raise n_resamples.")
        self._history = bag.own[bag.scored], data.y[bag.scored]
        self._errors = [Window(window, tail) for tail in self._tails(*self._history)]
        self.estimators_ = bag.models
        # The mean, over the rows, of the mean of the models that lack each.
        return WeightedMean(bag.models, bag.shares[bag.scored].mean(axis=0), self.n_jobs)

    def _tails(self, predictions: Floats, y: Floats) -> list[list[float]]:
        tails = tail_scores(Matrix(predictions, "The model's prediction"), y, NO_SCALE)
        return list((tails.max(axis=0, keepdims=True) if self.symmetric else tails).tolist())

    def predict_interval(self, X: Any, alpha: Level | None = None) -> Intervals:
        """Return an interval for each row, from the errors known so far."""
        X, level = self._batch(X, alpha)
        level, centres = exact_level(level), self.estimator_.predict(X)
        centres[np.isinf(centres)] = np.nan
        each = level / len(self._errors)
        warn_if_too_few(len(self._errors[0].recent), each, "every interval is infinite")
        reach = [errors.threshold(each) for errors in self._errors]
        promise = (
            f"About {percent(1 - level)} of the intervals hold the true value, if the model's "
            "errors stay as they have lately been. That is no guarantee."
        )
        return intervals_of(centres - reach[0], centres + reach[-1], self._range, promise)

    def update(self, X: Any, y: Any) -> Self:
        """Take in the errors on rows whose values are now known, oldest first. Nothing retrains."""
        X = self._batch(X, None)[0]
        truths = checked_numbers([y] if np.isscalar(y) else y, row_count(X))
        tails = self._tails(self.estimator_.predict(X), truths)
        for errors, tail in zip(self._errors, tails, strict=True):
            for error in tail:
                errors.add(error)
        return self

    def online(self, **options: Any) -> OnlineIntervals:
        """Return a stream for the output of `predict`, which starts from the errors of `fit`.

        `options` are those of `OnlineIntervals`.
        """
        self._check_fitted()
        given = {"alpha": self.alpha, "symmetric": self.symmetric, "bounds": self.bounds} | options
        return OnlineIntervals(*self._history, **given)
