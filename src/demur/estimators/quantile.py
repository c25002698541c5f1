"""Conformalised quantile regression (Romano, Patterson and Candès 2019), for any model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.estimators.base import Regressor
from demur.estimators.jobs import run_jobs
from demur.estimators.models import is_frozen, train
from demur.estimators.rows import row_count
from demur.estimators.split import Range, Split, WeighableSplit
from demur.inputs.arrays import Floats, as_floats
from demur.intervals import IntervalPredictor, Intervals

ROLES = ("lower", "upper", "median")
# What libraries call the setting that makes a model aim at a quantile.
LOSS_NAMES = ("loss", "objective", "strategy")


@dataclass(frozen=True)
class QuantileModels:
    """Trained models for the low end, the high end and perhaps the middle, or one for them all."""

    models: list[Any]

    def band(self, X: Any) -> Floats:
        """Return rows × 2. Where the two quantiles cross, they change places."""
        if not row_count(X):
            return np.empty((0, 2))
        columns = _columns(self.models[:2], X)
        if len(columns) < 2:
            raise InputError(
                f"{type(self.models[0]).__name__} predicts one number a row, and has no quantile "
                "setting that is in use. Give it a quantile loss, as in "
                'HistGradientBoostingRegressor(loss="quantile"); or name the setting with '
                "quantile_param=; or pass a pair of models, for a low and a high quantile."
            )
        band = np.empty((2, row_count(X)))
        np.minimum(columns[0], columns[-1], out=band[0])
        np.maximum(columns[0], columns[-1], out=band[1])
        return band.T

    def predict(self, X: Any) -> Floats:
        """Return the middle quantile, or else the middle of the band."""
        return np.asarray(np.median(_columns(self.models[2:] or self.models, X), axis=0))

    @property
    def n_features_in_(self) -> int:
        return int(self.models[0].n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        return self.models[0].feature_names_in_


def _columns(models: list[Any], X: Any) -> list[Floats]:
    outputs = (as_floats(model.predict(X), "The model's prediction") for model in models)
    return [column for output in outputs for column in np.atleast_2d(output.T)]


class QuantileConformalRegressor(Regressor, WeighableSplit):
    """Intervals whose width follows the noise: a quantile model's band, widened until it covers.

    The guarantee: if the rows of `fit` and a new row are exchangeable, its interval holds the true
    value with probability ≥ 1 − alpha, over all those rows, however poor the quantiles are.

    Args:
        estimator: One model whose quantile is a setting, which is trained at alpha / 2, at
            1 − alpha / 2, and at the median for `predict`. Or a pair of models, low and high, with
            a third for `predict` if wanted. Or one model that predicts two or more columns, whose
            first and last are taken. Trained ones go in as `FrozenEstimator(model)`.
        alpha: The share of intervals that may miss.
        quantile_param: The name of the quantile setting, where it is not found unaided.
        symmetric, bounds: As in `IntervalPredictor`.
        holdout_size: The share, or the number, of rows that calibrate.
        n_jobs: How many models to train at once.
        random_state: Decides the split.

    Attributes:
        estimators_: The trained models: low, high and median, as far as they are separate.
        predictor_: The `IntervalPredictor` of their band.
        holdout_rows_: The positions of the rows that calibrated it.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: Level = 0.1,
        quantile_param: str | None = None,
        symmetric: bool = True,
        bounds: Range = None,
        holdout_size: float = 0.25,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.quantile_param = quantile_param
        self.symmetric = symmetric
        self.bounds = bounds
        self.holdout_size = holdout_size
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _models(self) -> dict[str, Any]:
        if not isinstance(self.estimator, list | tuple):
            return super()._models()
        if len(self.estimator) not in (2, 3):
            raise InputError(
                "A list of models must be (low, high) or (low, high, median), but it holds "
                f"{len(self.estimator)}."
            )
        return dict(zip(ROLES, self.estimator, strict=False))

    def _calibrate(self, split: Split) -> Any:
        fits = [(model, split.training, role) for role, model in self._models().items()]
        if len(fits) == 1 and (name := self._setting()):
            tail = exact_level(self.alpha) / 2
            fits = [
                (clone(self.estimator).set_params(**{name: float(level)}), *fits[0][1:])
                for level in (tail, 1 - tail, 0.5)
            ]
        self.estimators_ = run_jobs(train, fits, len(fits), self.n_jobs)
        models = QuantileModels(self.estimators_)
        self.predictor_ = IntervalPredictor(
            models.band(split.holdout.X),
            split.holdout.y,
            symmetric=self.symmetric,
            bounds=self.bounds,
            **split.options,
        )
        return models

    def _setting(self) -> str | None:
        if is_frozen(self.estimator):
            return None
        return self.quantile_param or quantile_setting(self.estimator.get_params())

    def predict_interval(self, X: Any, **options: Any) -> Intervals:
        """Return an interval for each row. `options` are those of `IntervalPredictor.predict`:
        `segments`, `weights`, `confidence` and `allow_shift`."""
        if "alpha" in options:
            raise InputError("The quantiles were trained for one alpha. Fit again for another.")
        X, level = self._batch(X, None)
        return self.predictor_.predict(self.estimator_.band(X), level, **self._with_leeway(options))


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
        raise InputError(
            f"Say which setting is the quantile, with quantile_param=: {sorted(found)}."
        )
    return found[0] if found and np.size(params.get(found[0], 0.5)) == 1 else None
