from fractions import Fraction

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LinearRegression, Ridge

from demur.intervals.full import ridge_bounds
from demur.intervals.ridge import RidgeFit
from tests.reference.refitting import cross_bounds, value_conforms

ROWS, ALPHA = 14, Fraction(1, 4)


def features(shape):
    """Return training rows, then three new rows."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(ROWS + 3, 30 if shape == "wide" else 3)) + 2
    if shape == "collinear":
        X = np.column_stack([X, X[:, 0] - 2 * X[:, 1], np.full(len(X), 0.1)])
    elif shape == "rare category":  # of one training row and one new row; of one new row alone
        X = np.column_stack(
            [X, np.isin(np.arange(len(X)), [0, ROWS]), np.arange(len(X)) == ROWS + 1]
        )
    elif shape == "far out":
        X[0] *= 8
        X[ROWS:] *= [[3], [-10], [40]]
    elif shape == "wide with copies":
        X = np.tile(rng.normal(size=(len(X), 10)), 3) ** np.repeat([1, 2, 3], 10)
        X[1] = X[ROWS] = X[0]
    return X[:ROWS], X[:ROWS, 0] + rng.normal(size=ROWS), X[ROWS:]


@pytest.fixture(
    params=["plain", "collinear", "wide", "wide with copies", "rare category", "far out"]
)
def data(request):
    return features(request.param)


@pytest.fixture(autouse=True)
def unchecked():
    """The reference trains thousands of small models, whose checks would take most of the time."""
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        yield


@pytest.fixture(params=[(0, True), (0, False), (0.5, True), (0.5, False), (1e-5, True)], ids=str)
def setting(request):
    penalty, intercept = request.param
    model = Ridge(penalty, solver="svd") if penalty else LinearRegression()
    return model.set_params(fit_intercept=intercept), penalty, intercept


@pytest.fixture(
    params=[None, np.random.default_rng(2).uniform(0.2, 3, ROWS + 1)], ids=["equal", "weighted"]
)
def weights(request):
    return request.param


def test_leaving_one_out_equals_refitting(data, setting, weights):
    (X, y, X_new), (model, penalty, intercept) = data, setting
    weights = None if weights is None else np.r_[weights[: ROWS - 1], 0]
    fit = RidgeFit.of(X, y, penalty, intercept, weights)
    expected = cross_bounds(model, X, y, np.arange(ROWS)[:, None], X_new, ALPHA, weights)
    np.testing.assert_allclose(
        fit.jackknife().bounds(fit.expand(X_new), ALPHA), expected, rtol=1e-6
    )


def test_full_conformal_bounds_are_the_last_values_that_conform(data, setting, weights):
    (X, y, X_new), (model, penalty, intercept) = data, setting
    own, new = (None, None) if weights is None else (weights[:-1], np.full(3, weights[-1]))
    lower, upper = ridge_bounds(RidgeFit.of(X, y, penalty, intercept, own), X_new, ALPHA, new)
    for x, low, high in zip(X_new, lower, upper, strict=True):
        for bound, way in ((low, -1), (high, 1)):
            if np.isinf(bound):
                assert value_conforms(model, X, y, x, way * 1e7, ALPHA, weights)
                continue
            step = way * 1e-3 * (1 + abs(bound))
            inside = bound - way * min(abs(step), (high - low) / 2)
            assert value_conforms(model, X, y, x, inside, ALPHA, weights)
            for far in (1, 300, 1e4):
                assert not value_conforms(model, X, y, x, bound + far * step, ALPHA, weights)


def test_the_hull_takes_in_a_separate_piece_of_the_set():
    model, pieces = Ridge(0.01, fit_intercept=False), 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, y, x = rng.normal(size=(5, 1)), rng.normal(size=5), np.array([[9.0]])
        fit = RidgeFit.of(X, y, 0.01, False)
        (low,), (high,) = ridge_bounds(fit, x, Fraction(2, 3))
        candidates = np.linspace(-300, 300, 6001)
        rows = np.append(X, x)
        labels = np.column_stack([np.tile(y, (len(candidates), 1)), candidates])
        residuals = np.abs(labels - np.outer(labels @ rows / (rows @ rows + model.alpha), rows))
        inside = np.flatnonzero(residuals[:, -1] <= np.sort(residuals[:, :-1])[:, 1])
        hull = candidates[inside[[0, -1]]]
        if max(-low, high) < 300:
            np.testing.assert_allclose((low, high), hull, atol=0.11)
            pieces += np.diff(inside).max() > 1
    assert pieces
