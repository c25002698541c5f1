from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

from demur import FullConformalRegressor, InputError
from tests.estimators.test_cross import NEW, Nearest, X, Y, bounds


class SameRidge(Ridge):
    """Ridge, in a form that is not known to have a closed form."""


class Median(RegressorMixin, BaseEstimator):
    def __init__(self, least=-np.inf):
        self.least = least

    def fit(self, X, y):
        assert y.min() >= self.least
        self.median_ = np.median(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.median_)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_grid_just_encloses_the_exact_bounds(weighted):
    new = np.vstack([NEW[:1], [9, 0, 0]])  # the second lies beyond the range of y
    own, given = ({"sample_weight": np.exp(x[:, 1]) if weighted else None} for x in (X, new))
    exact, grid = (FullConformalRegressor(m).fit(X, Y, **own) for m in (Ridge(), SameRidge()))
    assert (exact.exact_, grid.exact_) == (True, False)
    (low, high), (lower, upper) = bounds(exact, new, **given), bounds(grid, new, **given)
    margins = np.r_[low - lower, upper - high]
    assert -1e-6 < margins.min() <= margins.max() < 0.01
    assert "grid" in grid.predict_interval(new, **given).promise


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-3, 3)), min_size=5, max_size=9))
@pytest.mark.parametrize("model", [Ridge(0.3), Median()], ids=str)
def test_coverage_over_every_split_of_a_pool(model, pool):
    X, y = np.array(pool)[:, :1] / 1, np.array(pool)[:, 1] / 10
    covered = 0
    for new in range(len(y)):
        full = FullConformalRegressor(model, alpha=0.3, grid_size=5)
        (low,), (high,) = bounds(full.fit(np.delete(X, new, 0), np.delete(y, new)), X[[new]])
        covered += bool(low <= y[new] <= high)
    assert Fraction(covered, len(y)) >= Fraction(7, 10)


def test_a_model_that_fits_any_value_gives_infinite_bounds():
    found = bounds(FullConformalRegressor(Nearest()).fit(X, Y), NEW[:1])
    np.testing.assert_array_equal(found, [[-np.inf], [np.inf]])


def test_no_candidate_lies_outside_the_known_range():
    model = FullConformalRegressor(Median(least=0), bounds=(0, None)).fit(X, np.exp(Y))
    lower, upper = bounds(model, NEW[:1])
    assert lower == 0 < upper < np.inf


def test_weights_are_refused_unless_the_candidate_has_its_own():
    weighted = FullConformalRegressor(Ridge()).fit(X, Y, sample_weight=np.ones(90))
    plain = FullConformalRegressor(Ridge()).fit(X, Y)
    for model, weights, message in [
        (weighted, None, "both to fit and for the new rows"),
        (plain, np.ones(7), "both to fit and for the new rows"),
        (weighted, np.ones(6), "has 6 rows"),
        (weighted, -np.ones(7), "negative"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict_interval(NEW, sample_weight=weights)


def test_changing_x_after_the_fit_changes_nothing():
    frame, y = pd.DataFrame(X), Y.copy()
    model = FullConformalRegressor(SameRidge(), grid_size=3).fit(frame, y)
    expected = bounds(model, NEW[:1])
    frame.iloc[:] = y[:] = 0
    np.testing.assert_array_equal(bounds(model, NEW[:1]), expected)
