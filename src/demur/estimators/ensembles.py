"""Regressors that each lack some training rows, and the bounds that they give together."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from demur.estimators.folds import cross_fit, fold_of_row
from demur.estimators.jobs import run_jobs
from demur.estimators.linear import LinearModel
from demur.estimators.models import Data, numbers, train
from demur.estimators.rows import chunks, row_count, take
from demur.estimators.watch import partners
from demur.inputs.arrays import Floats, Integers, Mask, Matrix, as_floats
from demur.intervals.cross import FoldResiduals, LinearResiduals
from demur.intervals.residuals import NO_SCALE, tail_scores


@dataclass(frozen=True)
class Bag:
    """Models of resamples. `shares[i]` takes the mean of those that lack row i, giving `own[i]`."""

    models: list[Any]
    shares: Floats
    own: Floats
    scored: Mask  # whether any model lacks the row

    @classmethod
    def of(cls, model: Any, data: Data, resamples: list[Integers], n_jobs: int | None) -> "Bag":
        jobs = ((model, data, rows) for rows in resamples)
        models, unseen, found = zip(*run_jobs(_bagged, jobs, len(resamples), n_jobs), strict=True)
        left_out = np.array(unseen)
        predictions, lacking = np.zeros(left_out.shape), left_out.sum(axis=0)
        predictions[left_out] = np.concatenate(found)
        shares = left_out / np.maximum(lacking, 1)
        return cls(list(models), shares.T, (predictions * shares).sum(axis=0), lacking > 0)


@dataclass(frozen=True)
class Ensemble:
    """`terms` turns rows into the `width` numbers that `residuals` takes for each.

    `own` holds each training row's prediction by the models that lack it.
    """

    residuals: FoldResiduals | LinearResiduals
    terms: Callable[[Any], Floats]
    width: int
    own: Floats

    @classmethod
    def of_folds(
        cls, model: Any, data: Data, folds: list[Integers], n_jobs: int | None = None
    ) -> "Ensemble":
        models, own = cross_fit(model, data, folds, numbers, n_jobs)
        residuals = FoldResiduals(absolute_residuals(own, data.y), fold_of_row(folds), len(folds))
        return cls(residuals, partial(each_prediction, models, n_jobs), len(models), own)

    @classmethod
    def of_ridge(cls, linear: LinearModel, y: Floats) -> "Ensemble":
        fit = linear.fit
        return cls(
            fit.jackknife(), linear.expand, len(fit.origin) + 2, y - fit.left_out_residuals()
        )

    @classmethod
    def of_resamples(
        cls, model: Any, data: Data, resamples: list[Integers], n_jobs: int | None = None
    ) -> "Ensemble":
        bag = Bag.of(model, data, resamples, n_jobs)
        # A row that every model has seen gets an infinite residual, which can only widen bounds.
        residuals = np.where(bag.scored, absolute_residuals(bag.own, data.y), np.inf)
        # A row's terms add up to 0, so taking 1/B away changes no product, and shortens the slopes.
        linear = LinearResiduals(residuals, bag.shares - 1 / len(bag.models))
        terms = partial(_centred_predictions, bag.models, n_jobs)
        return cls(linear, terms, len(bag.models) + 1, bag.own[bag.scored])

    def read(self, X: Any, alpha: Fraction | None = None) -> Floats:
        """Return three rows: each new row's prediction for the shift check, then its bounds.

        All three are NaN where a model gave no finite prediction.
        """
        found = np.empty((3, row_count(X)))
        partner = partners(len(self.residuals.residuals), row_count(X))
        for rows, part in chunks(X, self.width):
            terms = self.terms(part)
            unscored = ~np.isfinite(terms).all(axis=1)
            terms[unscored] = 0
            found[0, rows] = self.residuals.left_out(terms, partner[rows])
            if alpha is not None:
                found[1, rows], found[2, rows] = self.residuals.bounds(terms, alpha)
            found[:, rows][:, unscored] = np.nan
        return found


def absolute_residuals(predictions: Floats, y: Floats) -> Floats:
    tails = tail_scores(Matrix(predictions, "The model's prediction"), y, NO_SCALE)
    return np.asarray(tails.max(axis=0))


def each_prediction(models: list[Any], n_jobs: int | None, X: Any) -> Floats:
    """Return rows × models."""
    jobs = ((model, X) for model in models)
    found = run_jobs(_predicted, jobs, len(models), n_jobs, "Predicting", "threads")
    return as_floats(found, "The model's prediction").reshape(len(models), row_count(X)).T.copy()


def _predicted(model: Any, X: Any) -> Any:
    return model.predict(X)


def _centred_predictions(models: list[Any], n_jobs: int | None, X: Any) -> Floats:
    predictions = each_prediction(models, n_jobs, X)
    with np.errstate(invalid="ignore"):
        centres = predictions.mean(axis=1, keepdims=True)
        return np.hstack([centres, predictions - centres])


def _bagged(model: Any, data: Data, rows: Integers) -> tuple[Any, Any, Floats]:
    trained, unseen = train(model, data[rows]), np.bincount(rows, minlength=len(data)) == 0
    return trained, unseen, numbers(trained, take(data.X, np.flatnonzero(unseen)))
