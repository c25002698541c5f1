from fractions import Fraction

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from demur import EnbPIRegressor, InputError, metrics
from tests.estimators.test_contract import failed_checks
from tests.reference.refitting import fitted, threshold

SERIES = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=2001))
X, Y = SERIES[:-1, None], SERIES[1:]


@pytest.mark.parametrize("symmetric", [False, True])
def test_equals_refitting_before_and_after_an_update(symmetric):
    model = EnbPIRegressor(
        Ridge(), n_resamples=6, block_size=5, window=30, symmetric=symmetric, random_state=0
    )
    resamples = model.fit(X[:60], Y[:60]).resamples_
    times = np.array([np.bincount(rows, minlength=60) for rows in resamples])
    assert (times.reshape(6, 12, 5).std(axis=2) == 0).all()
    each = np.array([fitted(Ridge(), X, Y, rows).predict(X[:90]) for rows in resamples])
    without = {row: each[times[:, row] == 0].mean(0) for row in range(60) if 0 in times[:, row]}
    errors = [Y[row] - predictions[row] for row, predictions in without.items()]
    centres = np.mean(list(without.values()), axis=0)
    for rows in (slice(60, 80), slice(80, 90)):
        found, latest = model.predict_interval(X[rows]), np.array(errors[-30:])
        down, up = (threshold(tail, Fraction(1, 20)) for tail in (-latest, latest))
        if symmetric:
            down = up = threshold(abs(latest), Fraction(1, 10))
        np.testing.assert_allclose(
            [found.lower, found.upper], [centres[rows] - down, centres[rows] + up]
        )
        model.update(X[rows], Y[rows])
        errors.extend(Y[rows] - centres[rows])


def test_covers_a_stationary_series_and_its_stream_one_that_jumps():
    model = EnbPIRegressor(Ridge(), random_state=0).fit(X[:800], Y[:800])
    assert 0.87 < metrics.coverage(Y[800:], model.predict_interval(X[800:])) < 0.93
    found = model.online().replay(model.predict(X[800:]), Y[800:] + 5)
    assert 0.88 < metrics.coverage(Y[800:] + 5, found) < 0.92


@pytest.mark.filterwarnings("ignore")
def test_passes_the_checks_of_scikit_learn():
    assert not failed_checks(EnbPIRegressor(Ridge(), n_resamples=4, random_state=0))


@pytest.mark.parametrize(
    ("options", "params", "message"),
    [
        ({"block_size": 2000}, {}, "Two blocks are needed"),
        ({"window": 0}, {}, "window must be"),
        ({"estimator": FrozenEstimator(Ridge())}, {}, "OnlineIntervals"),
        ({}, {"groups": Y > 0}, "one series"),
    ],
)
def test_bad_input_is_refused(options, params, message):
    with pytest.raises(InputError, match=message):
        EnbPIRegressor(**{"estimator": Ridge()} | options).fit(X, Y, **params)
