"""Full conformal intervals, for which every row both trains and calibrates."""

from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from demur.base.levels import Level, exact_level, whole_number
from demur.base.ranks import conforms
from demur.estimators.base import Regressor, warn_if_too_few
from demur.estimators.ensembles import Ensemble
from demur.estimators.folds import Seed
from demur.estimators.jobs import run_jobs
from demur.estimators.linear import closed_form, linear_features
from demur.estimators.models import Model, TrainingRows, numbers, train
from demur.estimators.refits import FullWrapper, Joined
from demur.estimators.rows import ModelInput, chunks, row_count
from demur.inputs.arrays import ArrayLike, Floats, as_numbers, refuse_rows
from demur.intervals.full import grid_bounds, ridge_bounds
from demur.intervals.residuals import Limits, Range, checked_bounds
from demur.intervals.result import Intervals
from demur.intervals.ridge import RidgeFit
from demur.protocol.guarantee import Basis, Guarantee
from demur.protocol.levels import repeated_by_level


@dataclass(repr=False, eq=False)
class FullConformalRegressor(Regressor, FullWrapper):
    """Full conformal intervals: the range of values that conform once the model trains on them.

    The guarantee: if the rows of `fit` and a new row are exchangeable, its interval holds the true
    value with probability ≥ 1 − alpha, over all those rows. That is exact for `LinearRegression`
    and `Ridge`, which need no refit. Any other model is refitted about `grid_size` + 16 times a
    row, and the guarantee then holds only as far as the grid finds every conforming value. A model
    that fits its rows perfectly finds that every value conforms, and gives infinite bounds.

    Where the conforming values form several pieces, the interval spans them all. The closed form,
    here and for the jackknife+, is not used in a pipeline, with `positive=True` or an iterative
    solver, for a sparse matrix of over 16 million cells, or where `LinearRegression` drops a
    direction of badly scaled features. To keep it, transform X beforehand in a way that learns
    nothing from these rows.

    Args:
        estimator: An untrained regressor. Put any pipeline or search inside it.
        alpha: The share of intervals that may miss.
        grid_size: How many candidates span the range of y. Where the last one conforms, the search
            widens to 1,024 times that range, and then gives an infinite bound.
        bounds: The lowest and highest possible value, such as `(0, None)`. The model is never
            trained on a candidate outside them.
        n_jobs: How many rows to work on at once.
        random_state: Decides the order in which the model meets the rows.

    Attributes:
        estimator_: A model of the training rows, for `predict`.
        exact_: Whether the bounds have a closed form.

    Raises:
        InputError: From `fit`, if an option or the rows cannot be used.

    References:
        Vovk, Gammerman and Shafer (2005), "Algorithmic Learning in a Random World".
        Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), "Distribution-Free Predictive
            Inference for Regression".

    Examples:
        >>> import demur
        >>> from sklearn.linear_model import Ridge
        >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
        >>> model = demur.FullConformalRegressor(Ridge(), random_state=0).fit(X, y)
        >>> model.predict_interval([[10]]).upper.round()
        array([12.])
    """

    estimator: Model
    _: KW_ONLY
    alpha: Level = 0.1
    grid_size: int = 25
    bounds: Range = None
    n_jobs: int | None = None
    random_state: Seed = None

    def _fit(self, data: TrainingRows) -> None:
        whole_number(self.grid_size, "grid_size", 2)
        self._range = checked_bounds(self.bounds, data.y)
        data, _, folds = self._keep(data, "SplitConformalRegressor")
        self.estimator_, self._ensemble, self._shift_check = train(self.estimator, data), None, None
        # A row of weight 0 may lie outside the span that the closed form is written in.
        weighed = np.all(data.params["estimator"].get("sample_weight", 1))
        if ridge := closed_form(self.estimator_, data) if weighed else None:
            self._ensemble, self._shift_check = Ensemble.of_ridge(self.estimator_, ridge, data.y)
        elif folds:
            trained = Ensemble.of_folds(self.estimator, data, folds, self.n_jobs)
            self._ensemble, self._shift_check = trained
        self.exact_ = ridge is not None

    @repeated_by_level
    def predict_interval(
        self,
        /,
        X: ModelInput,
        alpha: Level | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        allow_shift: bool = False,
        **params: object,
    ) -> Intervals:
        """Return an interval for each row.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            alpha: A level in place of the estimator's own. A list of them gives a `ByLevel`.
            sample_weight: Shape (rows,). The new rows' own, if `fit` had them.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
            **params: The new rows' values of any other argument that `fit` had for each row.

        Returns:
            The `Intervals`, in the order of the rows.

        Raises:
            NotFittedError: Before `fit`.
            ShiftError: If the model's outputs on the batch are unlike those on unseen training
                rows.

        Examples:
            >>> import demur
            >>> from sklearn.linear_model import Ridge
            >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
            >>> model = demur.FullConformalRegressor(Ridge(), random_state=0).fit(X, y)
            >>> model.predict_interval([[10]]).upper.round()
            array([12.])
        """
        X, level = self._batch(X, alpha, params | {"sample_weight": sample_weight})
        level, given, shift = exact_level(level), self._row_params(X, sample_weight, params), None
        if self._ensemble:
            shift = self._screen(self._ensemble.read(X, self.n_jobs)[0], X, allow_shift, [level])
        warn_if_too_few(len(self._training), level, "every interval is infinite", unit=self._unit)
        if self._ensemble and (ridge := self._ensemble.ridge):
            bounds = _exact(self.estimator_, ridge, X, level, given.get("sample_weight"))
        else:
            search = partial(_searched, self.estimator, level, self.grid_size, self._range)
            jobs = zip(self._each_joined(X, given), numbers(self.estimator_, X), strict=True)
            found = run_jobs(search, jobs, row_count(X), self.n_jobs, "Refitting")
            bounds = np.reshape(found, (-1, 2)).T
        basis: Basis = "training rows" if self.exact_ else "grid"
        return self._intervals(bounds, Guarantee("intervals", [level], basis=basis), shift)


def _exact(model: object, ridge: RidgeFit, X: object, alpha: Fraction, weights: Any) -> Floats:
    if weights is not None:
        weights = as_numbers(weights, "sample_weight")
        bad = ~np.isfinite(weights) | (weights < 0)
        refuse_rows(bad, "sample_weight", "is negative or not finite.")
    found = np.empty((2, row_count(X)))
    for rows, part in chunks(X, 4 * len(ridge.origin)):
        own = None if weights is None else weights[rows]
        found[:, rows] = ridge_bounds(ridge, linear_features(model, part), alpha, own)
    return found


def _searched(
    model: object, alpha: Fraction, points: int, possible: Limits, joined: Joined, centre: float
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
