"""Intervals from models that each lack some rows, so that every row trains and calibrates."""

from fractions import Fraction
from typing import Any

import numpy as np

from demur.base.errors import warn
from demur.base.levels import Level, exact_level
from demur.base.ranks import conformal_rank
from demur.base.text import counted
from demur.estimators.base import CrossWrapper, Regressor
from demur.estimators.ensembles import Ensemble
from demur.estimators.folds import generator, resample, units
from demur.estimators.linear import LinearModel
from demur.estimators.models import Data, refuse_frozen, train
from demur.estimators.results import intervals_of, plus_promise, warn_if_too_few
from demur.estimators.split import Range
from demur.estimators.targets import checked_count
from demur.estimators.watch import PredictionWatch
from demur.intervals import Intervals
from demur.intervals.residuals import checked_bounds


class EnsembleRegressor(Regressor):
    """Subclasses give `_train`, and word their promise."""

    bounds: Range

    def _train(self, data: Data) -> tuple[Any, Ensemble]:
        """Return the model of all the rows, and those that lack some."""
        raise NotImplementedError

    def _promise(self, alpha: Fraction) -> str:
        raise NotImplementedError

    def _fit(self, data: Data) -> Any:
        refuse_frozen(self.estimator, type(self).__name__, "Use SplitConformalRegressor for one.")
        self._range = checked_bounds(self.bounds, data.y)
        model, self._ensemble = self._train(data)
        self._watch = PredictionWatch(self._ensemble.own)
        self.residuals_ = self._ensemble.residuals.residuals
        return model

    def predict_interval(
        self, X: Any, alpha: Level | None = None, *, allow_shift: bool = False
    ) -> Intervals:
        """Return an interval for each row. A batch whose predictions are unlike those of the
        training rows raises `ShiftError`, unless `allow_shift`."""
        X, level = self._batch(X, alpha)
        level, rows = exact_level(level), len(self.residuals_)
        predictions, lower, upper = self._ensemble.read(X, level)
        shift = self._watch.note(predictions, allow_shift or self._grouped)
        warn_if_too_few(rows, level, "every interval is infinite")
        if (scored := len(self._ensemble.own)) < conformal_rank(rows, level) <= rows:
            warn(
                f"Every model has seen {counted(rows - scored, 'training row')}, so every interval "
                "is infinite. Raise n_resamples."
            )
        # Above an alpha of 1/2 the ends can cross. Their midpoint only adds coverage.
        crossed = lower > upper
        lower[crossed] = upper[crossed] = (lower[crossed] + upper[crossed]) / 2
        return intervals_of(lower, upper, self._range, self._promise(level), shift)


class CrossConformalRegressor(EnsembleRegressor, CrossWrapper):
    """CV+ and jackknife+ intervals (Barber, Candès, Ramdas and Tibshirani 2021).

    The guarantee: if the n rows of `fit` and a new row are i.i.d., its interval holds the true
    value with probability ≥ 1 − 2·alpha − √(2/n), over all those rows. That needs equal folds drawn
    without regard to the data, which stratified and grouped folds are not. With `LeaveOneOut()`
    it is ≥ 1 − 2·alpha. Coverage is usually near 1 − alpha.

    Args:
        estimator: An untrained regressor. Put any pipeline or search inside it.
        alpha: The share of intervals that is meant to miss.
        cv: A number of shuffled folds, or a splitter whose test folds partition the rows.
            `LeaveOneOut()` costs one fit for `LinearRegression` and `Ridge`, and n for others.
        bounds: The lowest and highest possible value, such as `(0, None)`.
        n_jobs: How many models to train, or predict with, at once.
        random_state: Decides the folds, where `cv` is a number.

    Attributes:
        estimator_: A model of all the rows, for `predict`.
        fold_of_row_: The fold that each training row was left out in.
        residuals_: Each training row's absolute error under the model that lacks it.

    >>> from sklearn.dummy import DummyRegressor
    >>> zero = DummyRegressor(strategy="constant", constant=0)
    >>> model = CrossConformalRegressor(zero, cv=2).fit(np.ones((29, 1)), range(1, 30))
    >>> model.predict_interval([[1]]).upper
    array([27.])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: Level = 0.1,
        cv: Any = 5,
        bounds: Range = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.cv = cv
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _train(self, data: Data) -> tuple[Any, Ensemble]:
        folds = self._draw_folds(data, generator(self.random_state))
        model = train(self.estimator, data)
        if len(folds) == len(data) and (linear := LinearModel.of(model, data)):
            return model, Ensemble.of_ridge(linear, data.y)
        return model, Ensemble.of_folds(self.estimator, data, folds, self.n_jobs)

    def _promise(self, alpha: Fraction) -> str:
        return self._cross_promise("intervals", alpha)


class BootstrapConformalRegressor(EnsembleRegressor):
    """The jackknife+ after a bootstrap (Kim, Xu and Barber 2020): intervals around a bagged model.

    The guarantee: if the rows of `fit` and a new row are i.i.d., its interval holds the true value
    with probability ≥ 1 − 2·alpha, over all those rows and the resamples. Coverage is usually near
    1 − alpha. With `groups`, whole groups are resampled, and no bound is proven.

    Args:
        estimator: An untrained regressor. Put any pipeline or search inside it.
        alpha: The share of intervals that is meant to miss.
        n_resamples: The mean number of models. The guarantee needs their number to be a binomial
            draw, so it varies.
        bounds: The lowest and highest possible value, such as `(0, None)`.
        n_jobs: How many models to train, or predict with, at once.
        random_state: Decides the resamples.

    Attributes:
        estimator_: A model of all the rows, for `predict`.
        resamples_: The rows that each model trained on.
        residuals_: Each training row's absolute error under the mean of the models that lack it.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: Level = 0.1,
        n_resamples: int = 30,
        bounds: Range = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.n_resamples = n_resamples
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _train(self, data: Data) -> tuple[Any, Ensemble]:
        wanted, rng = (
            checked_count(self.n_resamples, "n_resamples", 2),
            generator(self.random_state),
        )
        unit_of_row, count = units(data)
        # The proof draws from n + 1 rows, and keeps the resamples that happen to lack the new one.
        chance = (1 - 1 / (count + 1)) ** count
        drawn = rng.binomial(round(wanted / chance), chance)
        self.resamples_ = [resample(unit_of_row, count, rng) for _ in range(drawn)]
        self._even = count == len(data)
        resamples = self.resamples_ or [np.arange(len(data))]  # a draw of 0 gives no finite bound
        model = train(self.estimator, data)
        return model, Ensemble.of_resamples(self.estimator, data, resamples, self.n_jobs)

    def _promise(self, alpha: Fraction) -> str:
        return plus_promise("intervals", alpha, even=self._even)
