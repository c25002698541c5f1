"""Regressors that each lack some training rows, and the bounds that they give together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from demur.estimators.bands import BandModels
from demur.estimators.folds import cross_fit, fold_of_row, rows_by_code
from demur.estimators.jobs import run_jobs
from demur.estimators.linear import linear_features
from demur.estimators.models import TrainingRows, numbers, train
from demur.estimators.rows import chunks, row_count, take
from demur.inputs.arrays import (
    Codes,
    Floats,
    Integers,
    Mask,
    Matrix,
    as_floats,
    check_finite,
    kernel_form,
)
from demur.inputs.sorted_scores import rows_of_each
from demur.inputs.strata import NO_SEGMENTS, Segments, Strata
from demur.intervals.cross import FoldResiduals, LinearResiduals
from demur.intervals.residuals import tail_scores
from demur.intervals.ridge import RidgeFit
from demur.shift.check import ReadSignals, ShiftCheck
from demur.shift.harm import LabelledRows, Signals

TrainBand = Callable[[TrainingRows, np.random.Generator], BandModels]


class BySegment(NamedTuple):
    """The segments, and that of each row which calibrates."""

    segments: Segments = NO_SEGMENTS
    codes: Codes | None = None


UNSEGMENTED = BySegment()


@dataclass(frozen=True)
class Bag:
    """Models of resamples. `shares[i]` takes the mean of those that lack row i, giving `own[i]`."""

    models: list[Any]
    shares: Floats
    own: Floats
    scored: Mask  # whether any model lacks the row

    @classmethod
    def of(
        cls, model: object, data: TrainingRows, resamples: list[Integers], n_jobs: int | None
    ) -> Bag:
        jobs = ((model, data, rows) for rows in resamples)
        models, unseen, found = zip(*run_jobs(_bagged, jobs, len(resamples), n_jobs), strict=True)
        left_out = np.array(unseen)
        predictions, lacking = np.zeros(left_out.shape), left_out.sum(axis=0)
        predictions[left_out] = np.concatenate(found)
        shares = left_out / np.maximum(lacking, 1)
        return cls(list(models), shares.T, (predictions * shares).sum(axis=0), lacking > 0)


@dataclass(frozen=True)
class Ensemble:
    """Models, and each training row's absolute residual under those that lack it.

    Which those are is told by a `fold_of_row`, by the `slopes` of their mean in a bootstrap, or by
    the closed form of one `ridge` model. The constructors also return the shift check of the
    training rows' predictions. Where they take `rows`, only those calibrate.

    With `bands` in place of `models`, a residual is how many units of scale the value lies beyond
    the band. With `segments`, a new row's bounds come from the residuals of its own.
    """

    models: list[Any]
    residuals: Floats
    fold_of_row: Codes | None = None
    slopes: Floats | None = None
    ridge: RidgeFit | None = None
    bands: list[BandModels] | None = None
    segments: Segments | None = None
    segment_of_row: Codes | None = None

    @classmethod
    def of_folds(
        cls,
        model: object,
        data: TrainingRows,
        folds: list[Integers],
        n_jobs: int | None,
        rows: Integers | slice = slice(None),
        by: BySegment = UNSEGMENTED,
    ) -> tuple[Ensemble, ShiftCheck]:
        models, own = cross_fit(model, data, folds, numbers, n_jobs)
        made = cls(models, _residuals(own, data.y)[rows], fold_of_row(folds)[rows])
        return made._checked(own[rows], by)

    @classmethod
    def of_bands(
        cls,
        train_band: TrainBand,
        data: TrainingRows,
        folds: list[Integers],
        rng: np.random.Generator,
        n_jobs: int | None,
        rows: Integers,
        by: BySegment,
    ) -> tuple[Ensemble, ShiftCheck]:
        seeds = rng.integers(2**63, size=len(folds)).tolist()
        jobs = ((train_band, data, *own) for own in zip(folds, seeds, strict=True))
        bands, parts = zip(*run_jobs(_band_without, jobs, len(folds), n_jobs), strict=True)
        own = np.empty((3, len(data)))
        own[:, np.concatenate(folds)] = np.hstack(parts)
        check_finite(own[2], "The scale model's prediction")
        tails = tail_scores(
            Matrix(own[:2].T, "The model's prediction"), data.y, kernel_form(own[2])
        )
        made = cls([], tails.max(axis=0)[rows], fold_of_row(folds)[rows], bands=list(bands))
        return made._checked((own[0] / 2 + own[1] / 2)[rows], by)

    @classmethod
    def of_ridge(
        cls, model: object, ridge: RidgeFit, y: Floats, by: BySegment = UNSEGMENTED
    ) -> tuple[Ensemble, ShiftCheck]:
        errors = ridge.left_out_residuals()
        return cls([model], np.abs(errors), ridge=ridge)._checked(y - errors, by)

    @classmethod
    def of_resamples(
        cls,
        model: object,
        data: TrainingRows,
        resamples: list[Integers],
        n_jobs: int | None,
        rows: Integers,
        by: BySegment,
    ) -> tuple[Ensemble, ShiftCheck]:
        bag = Bag.of(model, data, resamples, n_jobs)
        bag = Bag(bag.models, bag.shares[rows], bag.own[rows], bag.scored[rows])
        # A row that every model has seen gets an infinite residual, which can only widen bounds.
        residuals = np.where(bag.scored, _residuals(bag.own, data.y[rows]), np.inf)
        # A row's terms add up to 0, so taking 1/B away changes no product, and shortens the slopes.
        slopes = bag.shares - 1 / len(bag.models)
        return cls(bag.models, residuals, slopes=slopes)._checked(bag.own, by, bag.scored)

    def _checked(
        self, own: Floats, by: BySegment, scored: Mask | slice = slice(None)
    ) -> tuple[Ensemble, ShiftCheck]:
        """Return this in its segments, and the shift check of the rows' own predictions."""
        codes = None if by.codes is None else by.codes[scored]
        rows = LabelledRows(_signals(own[scored], codes), [self.residuals[scored]])
        check = ShiftCheck.of(Strata(segments=by.segments), ["predictions"], rows)
        if by.codes is None:
            return self, check
        return replace(self, segments=by.segments, segment_of_row=by.codes), check

    @cached_property
    def _plus(self) -> FoldResiduals | LinearResiduals:
        if self.fold_of_row is not None:
            return FoldResiduals(self.residuals, self.fold_of_row, len(self.bands or self.models))
        if self.ridge is not None:
            return self.ridge.jackknife()
        return LinearResiduals(self.residuals, cast(Floats, self.slopes))

    @cached_property
    def _by_segment(self) -> list[FoldResiduals | LinearResiduals]:
        return [self._plus.only(rows) for rows in rows_by_code(cast(Codes, self.segment_of_row))]

    def _terms(self, X: object, n_jobs: int | None) -> Floats:
        if self.bands is not None:
            jobs, count = ((band, X) for band in self.bands), len(self.bands)
            read = run_jobs(BandModels.read, jobs, count, n_jobs, "Predicting", "threads")
            return np.transpose(read)
        if self.ridge is not None:
            return self.ridge.expand(linear_features(self.models[0], X))
        predictions = each_prediction(self.models, n_jobs, X)
        if self.slopes is None:
            return predictions
        with np.errstate(invalid="ignore"):
            centres = predictions.mean(axis=1, keepdims=True)
            return np.hstack([centres, predictions - centres])

    def read(
        self,
        X: object,
        n_jobs: int | None,
        levels: Sequence[Fraction] = (),
        segment: Codes | None = None,
    ) -> tuple[ReadSignals, Floats]:
        """Return the new rows' predictions, for the shift check, and levels × 2 × rows of bounds.

        All are NaN where a model gave no finite prediction. A `segment` past the last is new.
        """
        centres, bounds = np.empty(row_count(X)), np.empty((len(levels), 2, row_count(X)))
        partner = partners(len(self.residuals), row_count(X))
        width = len(self.ridge.origin if self.ridge else self.models) + 3 * len(self.bands or ())
        for rows, part in chunks(X, 2 + width):
            terms = self._terms(part, n_jobs)
            unscored = ~np.isfinite(terms).all(axis=tuple(range(1, terms.ndim)))
            terms[unscored] = 0
            centres[rows] = self._plus.left_out(terms, partner[rows])
            self._fill(bounds[..., rows], terms, levels, None if segment is None else segment[rows])
            centres[rows][unscored] = bounds[..., rows][..., unscored] = np.nan
        return partial(_signals, centres, segment), bounds

    def _fill(
        self, bounds: Floats, terms: Floats, levels: Sequence[Fraction], segment: Codes | None
    ) -> None:
        parts: list[tuple[FoldResiduals | LinearResiduals, Any]] = [(self._plus, slice(None))]
        if segment is not None:
            bounds[:] = [[-np.inf], [np.inf]]
            known = self._by_segment
            parts = [(known[code], own) for code, own in rows_of_each(segment, len(known))]
        for plus, rows in parts:
            for level, (lower, upper) in zip(levels, bounds, strict=True):
                lower[rows], upper[rows] = plus.bounds(terms[rows], level)


def partners(training_rows: int, new_rows: int) -> Integers:
    """Return a training row for each new row, whose models are to read it for the shift check.

    A training row's output comes from models that never saw it, and like must meet like.
    """
    return np.random.default_rng(0).integers(training_rows, size=new_rows)


def _signals(predictions: Floats, segment: Codes | None, stride: int = 1) -> Signals:
    sample = predictions[::stride]
    return Signals(
        [sample], np.zeros(len(sample), np.int32) if segment is None else segment[::stride]
    )


def prediction_tails(predictions: Floats, y: Floats) -> Floats:
    return tail_scores(Matrix(predictions, "The model's prediction"), y)


def _residuals(predictions: Floats, y: Floats) -> Floats:
    return np.asarray(prediction_tails(predictions, y).max(axis=0))


def each_prediction(models: list[Any], n_jobs: int | None, X: object) -> Floats:
    """Return rows × models."""
    jobs = ((model, X) for model in models)
    found = run_jobs(_predicted, jobs, len(models), n_jobs, "Predicting", "threads")
    return as_floats(found, "The model's prediction").reshape(len(models), row_count(X)).T.copy()


def _predicted(model: Any, X: Any) -> Any:
    return model.predict(X)


def _bagged(model: object, data: TrainingRows, rows: Integers) -> tuple[object, Mask, Floats]:
    trained, unseen = train(model, data[rows]), np.bincount(rows, minlength=len(data)) == 0
    return trained, unseen, numbers(trained, take(data.X, np.flatnonzero(unseen)))


def _band_without(
    train_band: TrainBand, data: TrainingRows, fold: Integers, seed: int
) -> tuple[BandModels, Floats]:
    band = train_band(data.without(fold), np.random.default_rng(seed))
    return band, band.read(take(data.X, fold))
