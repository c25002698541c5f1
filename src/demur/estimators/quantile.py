"""Conformalised quantile regression (Romano, Patterson and Candès 2019), for any model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Any, Unpack, cast

import numpy as np
from sklearn.base import clone

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.public import named_keywords
from demur.estimators.bands import Ends, low_high_median, quantile_band, quantile_columns
from demur.estimators.base import Regressor
from demur.estimators.folds import Seed
from demur.estimators.jobs import run_jobs
from demur.estimators.models import Model, TrainingRows, is_frozen, train
from demur.estimators.rows import ModelInput
from demur.estimators.splitting import CoverageOptions, Split, WeighableSplit
from demur.inputs.arrays import Floats
from demur.inputs.outputs import RowInputs
from demur.intervals.predictor import IntervalPredictor
from demur.intervals.residuals import Range
from demur.intervals.result import Intervals
from demur.protocol.rows import keeps_index

ROLES = ("lower", "upper", "median")
# What libraries call the setting that makes a model aim at a quantile.
LOSS_NAMES = ("loss", "objective", "strategy")


class QuantileModels(Regressor):
    """An estimator of a low and a high quantile, and perhaps of the median."""

    quantile_param: str | None
    estimators_: list[Any]

    def _models(self) -> dict[str, Any]:
        if not isinstance(self.estimator, list | tuple):
            return super()._models()
        if len(self.estimator) not in (2, 3):
            raise InputError(
                "A list of models must be of a low and a high quantile, and perhaps the median, "
                f"but it holds {len(self.estimator)}."
            )
        return dict(zip(ROLES, self.estimator, strict=False))

    def _setting(self) -> str | None:
        if is_frozen(self.estimator):
            return None
        return self.quantile_param or quantile_setting(cast(Any, self.estimator).get_params())

    def _train_quantiles(
        self, data: TrainingRows, n_jobs: int | None, *, band: bool = True, median: bool = True
    ) -> tuple[list[Any], Ends]:
        """Return the models, and the band's columns. A setting is only set to what is wanted."""
        fits = [(model, data, role) for role, model in self._models().items()]
        if len(fits) > 1 or not (name := self._setting()):
            return low_high_median(run_jobs(train, fits, len(fits), n_jobs), data.X)
        tail = exact_level(self.alpha) / 2
        levels = [*([tail, 1 - tail] if band else []), *([Fraction(1, 2)] if median else [])]
        models = (clone(self.estimator).set_params(**{name: float(level)}) for level in levels)
        return run_jobs(train, [(model, data) for model in models], len(levels), n_jobs), (0, -1)

    def predict(self, X: ModelInput) -> Floats:
        """Return each row's middle quantile, or else the middle of its band, with no guarantee.

        Args:
            X: Shape (rows, features), or any other form that the model takes.

        Returns:
            Shape (rows,).

        Raises:
            NotFittedError: Before `fit`.

        Examples:
            >>> import demur
            >>> from sklearn.linear_model import QuantileRegressor
            >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
            >>> model = demur.QuantileConformalRegressor(QuantileRegressor(), random_state=0)
            >>> _ = model.fit(X, y)
            >>> model.predict([[10]]).round()
            array([11.])
        """
        self._check_fitted()
        columns = quantile_columns(self.estimators_[2:] or self.estimators_, X)
        return np.asarray(np.median(columns, axis=0))


@dataclass(repr=False, eq=False)
class QuantileConformalRegressor(QuantileModels, WeighableSplit):
    """Intervals whose width follows the noise: a quantile model's band, widened until it covers.

    The guarantee: if the rows of `fit` and a new row are exchangeable, its interval holds the true
    value with probability ≥ 1 − alpha, over all those rows, however poor the quantiles are.

    Args:
        estimator: One model whose quantile is a setting, which is trained at alpha / 2, at 1 −
            alpha / 2, and at the median for `predict`. Or models of a low and a high quantile, with
            a middle one for `predict` if wanted, in any order. Or one model that predicts two or
            more columns, whose lowest and highest are taken. Trained ones go in as
            `FrozenEstimator(model)`. The setting is found, in a pipeline or a search too, for
            `QuantileRegressor()`, `HistGradientBoostingRegressor(loss="quantile")`,
            `LGBMRegressor(objective="quantile")` and `XGBRegressor(objective="reg:quantileerror")`.
        alpha: The share of intervals that may miss.
        quantile_param: The name of the quantile setting, where it is not found unaided.
        symmetric, bounds: As in `IntervalPredictor`.
        holdout_size: The share, or the number, of rows that calibrate.
        n_jobs: How many models to train at once.
        random_state: Decides the split.

    Attributes:
        estimators_: The trained models: low, high and median, as far as they are separate.
        predictor_: The `IntervalPredictor` of their band.
        holdout_rows_: The positions of the rows that were held out to calibrate it.

    Raises:
        InputError: From `fit`, if an option or the rows cannot be used.

    References:
        Romano, Patterson and Candès (2019), "Conformalized Quantile Regression".

    Examples:
        >>> import demur
        >>> from sklearn.linear_model import QuantileRegressor
        >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
        >>> model = demur.QuantileConformalRegressor(QuantileRegressor(), random_state=0)
        >>> _ = model.fit(X, y)
        >>> model.predict_interval([[10]]).upper.round()
        array([12.])
    """

    estimator: Model | Sequence[Model]
    _: KW_ONLY
    alpha: Level = 0.1
    quantile_param: str | None = None
    symmetric: bool = True
    bounds: Range = None
    holdout_size: float = 0.25
    n_jobs: int | None = None
    random_state: Seed = None
    _ends = (0, -1)  # the columns of the band

    def _calibrate(self, split: Split) -> None:
        self.estimators_, self._ends = self._train_quantiles(split.training, self.n_jobs)
        self.predictor_ = self._predictor(split, self._of_bands)

    def _of_bands(self, split: Split) -> IntervalPredictor:
        return IntervalPredictor(
            self._band(split.holdout.X),
            split.holdout.y,
            symmetric=self.symmetric,
            bounds=self.bounds,
            **split.options,
        )

    def _band(self, X: object) -> Floats:
        return quantile_band(self.estimators_, self._ends, X)

    def _model_outputs(self, X: object) -> tuple[Floats, RowInputs]:
        return self._band(self._batch(X)[0]), {}

    @keeps_index
    @named_keywords
    def predict_interval(self, X: ModelInput, **options: Unpack[CoverageOptions]) -> Intervals:
        """Return an interval for each row. For another alpha, set it and fit again.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            conditions: Shape (rows, columns). Each row's conditions, if the hold-out had them.
            weights: Shape (rows,). Each row's density ratio, if the hold-out had them.
            confidence: Hold the coverage for this share of i.i.d. hold-outs, in all strata at once,
                and not on average. That is a training-conditional guarantee.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
                By default that is done only if `fit` had groups.

        Returns:
            The `Intervals`, in the order of the rows.

        Raises:
            NotFittedError: Before `fit`.
            ShiftError: If the model's outputs on the batch are unlike those on unseen training
                rows.

        Examples:
            >>> import demur
            >>> from sklearn.linear_model import QuantileRegressor
            >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
            >>> model = demur.QuantileConformalRegressor(QuantileRegressor(), random_state=0)
            >>> _ = model.fit(X, y)
            >>> model.predict_interval([[10]]).upper.round()
            array([12.])
        """
        X, level = self._batch(X, beside=options)
        found: Intervals = self.predictor_.predict(self._band(X), level, **self._passed(options))
        return self._told(found)


def quantile_setting(params: dict[str, Any]) -> str | None:
    """Return the name of the setting that picks a model's one quantile, at any depth.

    >>> quantile_setting({"model__loss": "quantile", "model__alpha": 0.9})
    'model__alpha'
    """
    found = []
    for prefix in {name[: name.rfind("__") + 2] if "__" in name else "" for name in params}:
        losses = [loss for key in LOSS_NAMES if isinstance(loss := params.get(prefix + key), str)]
        aims = [loss for loss in losses if "quantile" in loss.lower()]
        if prefix + "quantile" in params and (aims or not losses):
            found.append(prefix + "quantile")
        elif aims and hasattr(params.get(prefix[:-2]), "transform"):
            continue  # such as a step that bins by quantile
        elif aims:  # XGBoost and LightGBM list the setting only once it has been given
            found.append(prefix + ("quantile_alpha" if aims[0].startswith("reg:") else "alpha"))
    if len(found) > 1:
        raise InputError.about(
            "quantile_param", f"must say which is the quantile: {sorted(found)}."
        )
    return found[0] if found and np.size(params.get(found[0], 0.5)) == 1 else None
