"""Intervals from models that each lack some rows, so that every row trains and calibrates."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, Self, cast

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.levels import Level, doubt_miss_rate, exact_level, whole_number
from demur.base.ranks import conformal_ranks, rows_needed
from demur.base.text import counted, some
from demur.estimators.bands import BandModels, learn_scale
from demur.estimators.base import Regressor, warn_if_too_few
from demur.estimators.cross_base import CrossWrapper, plus_guarantee
from demur.estimators.ensembles import UNSEGMENTED, BySegment, Ensemble
from demur.estimators.folds import Folds, Seed, generator, one_of_each, resample, units
from demur.estimators.linear import closed_form
from demur.estimators.models import Model, TrainingRows, refuse_frozen, train
from demur.estimators.rows import ModelInput, check_rows, pickable, row_count, take
from demur.inputs.arrays import ArrayLike, Codes, Integers, kernel_form
from demur.inputs.strata import NO_SEGMENTS, ONE_GROUP, Strata
from demur.intervals.residuals import Range, checked_bounds
from demur.intervals.result import Intervals
from demur.protocol.guarantee import Guarantee
from demur.protocol.levels import by_level, listed_levels, takes_levels
from demur.shift.check import ShiftCheck


class EnsembleRegressor(Regressor):
    """Subclasses give `_train`, and their guarantee."""

    __metadata_request__fit: ClassVar = {"segments": True}

    bounds: Range
    _for_frozen = "Use SplitConformalRegressor for one."

    @abstractmethod
    def _train(self, data: TrainingRows, segments: ArrayLike | None) -> tuple[Ensemble, ShiftCheck]:
        """Train the model of all the rows, and return those that lack some."""

    @abstractmethod
    def _guarantee(self, alpha: Fraction) -> Guarantee: ...

    def fit(  # type: ignore[override]
        self,
        X: ModelInput,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Train models that each lack some rows, and score each row by those that lack it.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            y: Shape (rows,). The true values.
            sample_weight: Shape (rows,). A weight a row, for training only.
            groups: Shape (rows,). One key a row, such as a patient. Each group is left out whole,
                and the guarantee is for a random row of a new group. Without them, the copies of a
                row are treated as a group.
            segments: Shape (rows,). One key a row, such as a site. The models train on all, and
                the guarantee holds in each.
            **params: Passed to the model's `fit`, and sliced where they have one value a row.

        Returns:
            This estimator.

        Raises:
            InputError: If an option or the rows cannot be used.

        Examples:
            >>> import demur
            >>> from sklearn.linear_model import Ridge
            >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
            >>> model = demur.CrossConformalRegressor(Ridge(), random_state=0).fit(X, y)
            >>> len(model.residuals_)
            80
        """
        data = self._start(X, y, sample_weight, groups, params, segments=segments)
        for role, model in self._models().items():
            if role != "scale":
                refuse_frozen(model, type(self).__name__, self._for_frozen)
        if segments is not None:
            check_rows(segments := pickable(segments, "segments"), "segments", len(data))
        self._range = checked_bounds(self.bounds, data.y)
        self._ensemble, self._shift_check = self._train(data, segments)
        self.residuals_, self._fitted = self._ensemble.residuals, True
        return self

    @staticmethod
    def _calibrating(
        data: TrainingRows, segments: ArrayLike | None, rng: np.random.Generator
    ) -> tuple[Integers, BySegment]:
        """Return the rows that calibrate, and their segments."""
        rows = one_of_each(data, rng)
        if segments is None:
            return rows, UNSEGMENTED
        strata, codes = Strata.of(ONE_GROUP, take(segments, rows), len(rows))
        return rows, BySegment(strata.segments, codes)

    @takes_levels
    def predict_interval(
        self,
        X: ModelInput,
        alpha: Level | None = None,
        *,
        segments: ArrayLike | None = None,
        allow_shift: bool | None = None,
    ) -> Intervals:
        """Return an interval for each row.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            alpha: A level in place of the estimator's own. A list of them gives a `ByLevel`.
            segments: Shape (rows,). Each row's segment, if `fit` had them.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
                By default that is done only if `fit` had groups.

        Returns:
            The `Intervals`, in the order of the rows.

        Raises:
            NotFittedError: Before `fit`.
            ShiftError: If the model's outputs on the batch are unlike those on unseen training
                rows.

        References:
            Barber, Candès, Ramdas and Tibshirani (2021), "Predictive Inference with the
                Jackknife+".

        Examples:
            >>> import demur
            >>> from sklearn.linear_model import Ridge
            >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
            >>> model = demur.CrossConformalRegressor(Ridge(), random_state=0).fit(X, y)
            >>> model.predict_interval([[10]]).upper.round()
            array([12.])
        """
        X, asked = self._batch(X, alpha, {"segments": segments})
        levels, ensemble = listed_levels(asked), cast(Ensemble, self._ensemble)
        segment = self._segment_of(segments, row_count(X))
        signals, found = ensemble.read(X, self.n_jobs, levels, segment)
        strata = Strata(segments=ensemble.segments or NO_SEGMENTS)

        def at(one: Level) -> Intervals:
            bounds = found[levels.index(level := exact_level(one))]
            shift = self._screen(signals, X, allow_shift, [level])
            self._warn_of_infinite(level, segment)
            # Above an alpha of 1/2, or inside a band, the ends can cross. Their midpoint only adds
            # coverage.
            crossed = bounds[0] > bounds[1]
            bounds[:, crossed] = bounds[:, crossed].mean(axis=0)
            return self._intervals(bounds, replace(self._guarantee(level), strata=strata), shift)

        doubt_miss_rate(max(levels))
        return by_level(asked, at)

    def _segment_of(self, segments: ArrayLike | None, rows: int) -> Codes | None:
        """Return each new row's segment, which is one past the last if `fit` lacked it."""
        known = cast(Ensemble, self._ensemble).segments
        if (known is None) != (segments is None):
            raise InputError.about("segments", "must be given both to fit and here, or to neither.")
        if known is None:
            return None
        codes, new = known.codes(segments, rows)
        if new:
            fate = counted(int((codes >= len(known)).sum()), "row gets", "rows get")
            warn(f"The training rows lack the segment {some(new)}, so {fate} an infinite interval.")
        return kernel_form(np.minimum(codes, len(known)))

    def _warn_of_infinite(self, level: Fraction, segment: Codes | None) -> None:
        ensemble = cast(Ensemble, self._ensemble)
        known, codes = ensemble.segments or NO_SEGMENTS, ensemble.segment_of_row
        codes = np.zeros(len(self.residuals_), np.int32) if codes is None else codes
        sizes, scored = np.bincount(codes), np.bincount(codes, np.isfinite(self.residuals_))
        ranks = conformal_ranks(sizes, level)
        used = np.bincount([0] if segment is None else segment, minlength=len(sizes))[: len(sizes)]
        if len(short := np.flatnonzero((used > 0) & (ranks > sizes))):
            names = [] if segment is None else [*map(known.name, short.tolist())]
            where = f" in the segment {some(names)}" if names else ""
            fewest = int(sizes[short].min())
            where = where if len(short) == 1 else f" or a few more{where}"
            outcome = f"every interval{'' if segment is None else ' there'} is infinite"
            warn_if_too_few(fewest, level, outcome, where, self._unit)
        if ((used > 0) & (scored < ranks) & (ranks <= sizes)).any():
            rows = counted(int(sizes.sum() - scored.sum()), "training row")
            outcome = "every interval is" if segment is None else "some intervals are"
            if ensemble.bands:
                warn(f"The scale is 0 on {rows} with an error, so {outcome} infinite.")
            else:
                warn(f"Every model has seen {rows}, so {outcome} infinite. Raise n_resamples.")


class FoldRegressor(EnsembleRegressor, CrossWrapper):
    def _guarantee(self, alpha: Fraction) -> Guarantee:
        smallest = None
        if (codes := cast(Ensemble, self._ensemble).segment_of_row) is not None:
            sizes = np.bincount(codes)  # a segment with too few rows misses nothing
            smallest = int(sizes[sizes >= rows_needed(alpha)].min(initial=len(codes)))
        return self._cross_guarantee("intervals", alpha, len(self.residuals_), smallest)


@dataclass(repr=False, eq=False)
class CrossConformalRegressor(FoldRegressor):
    """CV+ and jackknife+ intervals (Barber, Candès, Ramdas and Tibshirani 2021).

    The guarantee: if the n rows of `fit` and a new row are i.i.d., its interval holds the true
    value with probability ≥ 1 − 2·alpha − √(2/n), over all those rows. That needs equal folds drawn
    without regard to the data, which stratified folds are not. With `LeaveOneOut()` it is
    ≥ 1 − 2·alpha. Coverage is usually near 1 − alpha. With `groups`, read groups for rows.

    With `segments` and K folds it holds in each segment of m rows, with 2(K − 1) / (m + K) in place
    of √(2/n). With `LeaveOneOut()` that term is again 0.

    Args:
        estimator: An untrained regressor. Put any pipeline or search inside it.
        alpha: The share of intervals that is meant to miss.
        scale: A second regressor, which learns how large the first one's errors are, so that hard
            rows get wide intervals. Each fold has its own, at the cost of four more fits.
        cv: A number of shuffled folds, or a splitter whose test folds partition the rows.
            `LeaveOneOut()` costs one fit for `LinearRegression` and `Ridge`, and n for others.
        bounds: The lowest and highest possible value, such as `(0, None)`.
        n_jobs: How many models to train, or predict with, at once.
        random_state: Decides the folds, where `cv` is a number.

    Attributes:
        estimator_: A model of all the rows, for `predict`.
        fold_of_row_: The fold that each training row was left out in.
        residuals_: Each training row's absolute error under the model that lacks it, over its
            scale. Of a group, or of copies, one random row is taken.

    Raises:
        InputError: From `fit`, if an option or the rows cannot be used.

    References:
        Barber, Candès, Ramdas and Tibshirani (2021), "Predictive Inference with the Jackknife+".

    Examples:
        >>> import demur
        >>> from sklearn.linear_model import Ridge
        >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
        >>> model = demur.CrossConformalRegressor(Ridge(), random_state=0).fit(X, y)
        >>> model.predict_interval([[10]]).upper.round()
        array([12.])
    """

    estimator: Model
    _: KW_ONLY
    alpha: Level = 0.1
    scale: Model | None = None
    cv: Folds = 5
    bounds: Range = None
    n_jobs: int | None = None
    random_state: Seed = None

    def _models(self) -> dict[str, Any]:
        return super()._models() | ({} if self.scale is None else {"scale": self.scale})

    def _train(self, data: TrainingRows, segments: ArrayLike | None) -> tuple[Ensemble, ShiftCheck]:
        folds = self._draw_folds(data, rng := generator(self.random_state))
        rows, by = self._calibrating(data, segments, rng)
        self.estimator_ = train(self.estimator, data)
        if self.scale is not None:
            return Ensemble.of_bands(self._band_models, data, folds, rng, self.n_jobs, rows, by)
        if len(folds) == len(rows) and self._unit != "group":
            # The closed form leaves out one row, so it is of a model that has no copies.
            single = data if self._unit == "row" else data[rows]
            model = self.estimator_ if single is data else train(self.estimator, single)
            if ridge := closed_form(model, single):
                return Ensemble.of_ridge(model, ridge, single.y, by)
        return Ensemble.of_folds(self.estimator, data, folds, self.n_jobs, rows, by)

    def _band_models(self, data: TrainingRows, rng: np.random.Generator) -> BandModels:
        # The other folds' residuals would be cheaper to learn from, but their models saw this one.
        scale = learn_scale(self.scale, self.estimator, data, rng)
        return BandModels([train(self.estimator, data)], None, *scale)


@dataclass(repr=False, eq=False)
class BootstrapConformalRegressor(EnsembleRegressor):
    """The jackknife+ after a bootstrap (Kim, Xu and Barber 2020): intervals around a bagged model.

    The guarantee: if the rows of `fit` and a new row are i.i.d., its interval holds the true value
    with probability ≥ 1 − 2·alpha, over all those rows and the resamples. Coverage is usually near
    1 − alpha. With `groups`, read groups for rows. With `segments` it holds in each.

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
            Of a group, or of copies, one random row is taken.

    Raises:
        InputError: From `fit`, if an option or the rows cannot be used.

    References:
        Kim, Xu and Barber (2020), "Predictive Inference Is Free with the
            Jackknife+-after-Bootstrap".

    Examples:
        >>> import demur
        >>> from sklearn.linear_model import Ridge
        >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
        >>> model = demur.BootstrapConformalRegressor(Ridge(), random_state=0).fit(X, y)
        >>> model.predict_interval([[10]]).upper.round()
        array([12.])
    """

    estimator: Model
    _: KW_ONLY
    alpha: Level = 0.1
    n_resamples: int = 30
    bounds: Range = None
    n_jobs: int | None = None
    random_state: Seed = None

    def _train(self, data: TrainingRows, segments: ArrayLike | None) -> tuple[Ensemble, ShiftCheck]:
        wanted, rng = whole_number(self.n_resamples, "n_resamples", 2), generator(self.random_state)
        unit_of_row, count = units(data)
        # The proof draws from n + 1 rows, and keeps the resamples that happen to lack the new one.
        chance = (1 - 1 / (count + 1)) ** count
        drawn = rng.binomial(round(wanted / chance), chance)
        self.resamples_ = [resample(unit_of_row, count, rng) for _ in range(drawn)]
        resamples = self.resamples_ or [np.arange(len(data))]  # a draw of 0 gives no finite bound
        self.estimator_ = train(self.estimator, data)
        rows, by = self._calibrating(data, segments, rng)
        return Ensemble.of_resamples(self.estimator, data, resamples, self.n_jobs, rows, by)

    def _guarantee(self, alpha: Fraction) -> Guarantee:
        return plus_guarantee("intervals", alpha, even=True)
