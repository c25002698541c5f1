from itertools import permutations

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import HuberRegressor, QuantileRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer

from demur import InputError, IntervalPredictor, QuantileConformalRegressor

rng = np.random.default_rng(0)
X, NEW = rng.uniform(size=(2, 600, 1))
Y, NEW_Y = (x[:, 0] * rng.normal(size=600) for x in (X, NEW))
QUICK = {"loss": "quantile", "learning_rate": 0.5, "max_depth": 2}


def linear(quantile=0.5):
    return QuantileRegressor(quantile=quantile, alpha=0)


class Both(Ridge):
    def predict(self, X):
        return X * [1.6, 0, -1.6]  # in falling order


class Unusual(Ridge):
    def __init__(self, tau=0.5):
        super().__init__()
        self.tau = tau

    def predict(self, X):
        return X[:, 0] * 4 * (self.tau - 0.5)


def assert_follows_the_noise(model, **options):
    wrapper = QuantileConformalRegressor(model, random_state=0, **options).fit(X, Y)
    found = wrapper.predict_interval(NEW)
    assert np.mean((found.lower <= NEW_Y) & (found.upper >= NEW_Y)) > 0.84
    assert found.widths[NEW[:, 0] > 0.7].mean() > 2 * found.widths[NEW[:, 0] < 0.3].mean()
    assert np.abs(wrapper.predict(NEW)).mean() < 0.2


@pytest.mark.parametrize(
    "model",
    [
        linear(),
        GradientBoostingRegressor(n_estimators=10, **QUICK),
        HistGradientBoostingRegressor(max_iter=10, **QUICK),
        make_pipeline(KBinsDiscretizer(4, quantile_method="linear"), linear()),
        (linear(0.05), linear(0.95)),
        [linear(0.05), linear(0.95), Ridge()],
        Both(),
        FrozenEstimator(Both().fit(X, Y)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_kind_of_quantile_model(model):
    assert_follows_the_noise(model)


@pytest.mark.parametrize("frozen", [False, True])
def test_low_median_and_high_may_come_in_any_order(frozen):
    def answers(estimator):
        model = QuantileConformalRegressor(estimator, random_state=0).fit(X, Y)
        return np.c_[model.predict_interval(NEW).to_frame(), model.predict(NEW)]

    class Columns(Ridge):
        def predict(self, X):
            return X * 4 * (np.array(levels) - 0.5)

    ready = (lambda model: FrozenEstimator(model.fit(X, Y))) if frozen else (lambda model: model)
    expected = answers([ready(Unusual(level)) for level in (0.1, 0.8, 0.5)])
    for levels in permutations([0.1, 0.5, 0.8]):
        np.testing.assert_allclose(answers([ready(Unusual(level)) for level in levels]), expected)
        np.testing.assert_allclose(answers(ready(Columns())), expected)


def test_a_setting_with_an_unusual_name():
    assert_follows_the_noise(Unusual(), quantile_param="tau")


@pytest.mark.models
def test_lightgbm_and_xgboost():
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    small = {"n_estimators": 20, "max_depth": 2, "learning_rate": 0.3}
    assert_follows_the_noise(LGBMRegressor(objective="quantile", verbose=-1, **small))
    for levels in ({}, {"quantile_alpha": 0.5}, {"quantile_alpha": [0.05, 0.95]}):
        assert_follows_the_noise(XGBRegressor(objective="reg:quantileerror", **small, **levels))


def test_the_band_is_trained_at_half_of_alpha_and_calibrated_by_the_score_layer():
    model = QuantileConformalRegressor(DummyRegressor(strategy="quantile"), alpha=0.3).fit(X, Y)
    held = model.holdout_rows_
    band = np.quantile(np.delete(Y, held), [0.15, 0.85])
    expected = IntervalPredictor(np.tile(band, (len(held), 1)), Y[held]).predict([band], 0.3)
    np.testing.assert_allclose(model.predict_interval(NEW[:1]).to_frame(), expected.to_frame())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge(), "Give it a quantile loss"),
        (HuberRegressor(), "Give it a quantile loss"),
        (HistGradientBoostingRegressor(max_iter=1), "Give it a quantile loss"),
        (FrozenEstimator(linear().fit(X, Y)), "pair of models"),
        ([linear()], "of a low and a high quantile"),
    ],
)
def test_a_model_with_no_band_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        QuantileConformalRegressor(model).fit(X, Y)
