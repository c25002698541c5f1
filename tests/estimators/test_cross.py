from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from demur import BootstrapConformalRegressor, CrossConformalRegressor, DemurWarning, InputError
from demur.estimators import rows as rows_module
from tests.reference.refitting import bootstrap_bounds, cross_bounds

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(90, 3)), rng.normal(size=(7, 3))
Y = X[:, 0] + rng.normal(size=90)
TREE = DecisionTreeRegressor(max_depth=3, random_state=0)


class Nearest(RegressorMixin, BaseEstimator):
    """One nearest neighbour on the first feature, with tied ones averaged. It is quick."""

    def fit(self, X, y):
        self.x_, self.y_ = X[:, 0], y
        return self

    def predict(self, X):
        gaps = np.abs(X[:, :1] - self.x_)
        nearest = gaps == gaps.min(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return nearest @ self.y_ / nearest.sum(axis=1)


def bounds(model, X, **options):
    intervals = model.predict_interval(X, **options)
    return intervals.lower, intervals.upper


@pytest.mark.parametrize("cv", [2, 7, LeaveOneOut(), KFold(3)], ids=str)
def test_equals_refitting_in_one_chunk_or_many(cv, monkeypatch):
    weights = np.exp(X[:, 1])
    model = CrossConformalRegressor(TREE, cv=cv, random_state=1).fit(X, Y, sample_weight=weights)
    folds = [np.flatnonzero(model.fold_of_row_ == fold) for fold in np.unique(model.fold_of_row_)]
    expected = cross_bounds(TREE, X, Y, folds, NEW, Fraction(1, 10), weights)
    np.testing.assert_allclose(bounds(model, NEW), expected)
    monkeypatch.setattr(rows_module, "CHUNK_VALUES", 6)
    np.testing.assert_allclose(bounds(model, NEW), expected)


@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(3, fit_intercept=False)], ids=str)
def test_the_jackknife_of_a_linear_model_takes_one_fit(model, form, monkeypatch):
    rows, y = X[:30], Y[:30]
    expected = cross_bounds(model, rows, y, np.arange(30)[:, None], NEW, Fraction(1, 10))
    fits, fit = [], type(model).fit
    monkeypatch.setattr(type(model), "fit", lambda *given: fits.append(1) or fit(*given))
    jackknife = CrossConformalRegressor(model, cv=LeaveOneOut()).fit(form(rows), y)
    np.testing.assert_allclose(bounds(jackknife, form(NEW)), expected, rtol=1e-5)
    assert len(fits) == 1


@pytest.mark.filterwarnings("ignore:LinearRegression kept")
@pytest.mark.parametrize(
    ("model", "sizes"), [(Ridge(positive=True), 1), (LinearRegression(), [1e-9, 1, 1e3])], ids=str
)
def test_a_linear_model_with_no_closed_form_is_refitted(model, sizes):
    rows, y = X[:20] * sizes, -Y[:20]
    expected = cross_bounds(model, rows, y, np.arange(20)[:, None], NEW * sizes, Fraction(1, 10))
    jackknife = CrossConformalRegressor(model, cv=LeaveOneOut()).fit(rows, y)
    np.testing.assert_allclose(bounds(jackknife, NEW * sizes), expected, rtol=1e-5)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(-3, 3)), min_size=6, max_size=9))
def test_the_jackknife_keeps_its_bound_over_every_split_of_a_pool(pool):
    X, y = np.array(pool)[:, :1] / 1, np.array(pool)[:, 1] / 10
    covered = 0
    for new in range(len(y)):
        model = CrossConformalRegressor(Nearest(), alpha=0.2, cv=LeaveOneOut())
        (low,), (high,) = bounds(model.fit(np.delete(X, new, 0), np.delete(y, new)), X[[new]])
        covered += bool(low <= y[new] <= high)
    assert Fraction(covered, len(y)) >= 1 - 2 * Fraction(1, 5)


@pytest.mark.parametrize("wrapper", [CrossConformalRegressor, BootstrapConformalRegressor])
def test_coverage_is_near_the_target_and_no_batch_is_refused(wrapper):
    coverages = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(260, 1))
        y = X[:, 0] + rng.standard_t(3, 260)
        lower, upper = bounds(wrapper(Nearest(), random_state=seed).fit(X[:60], y[:60]), X[60:])
        coverages.append(np.mean((lower <= y[60:]) & (y[60:] <= upper)))
    assert 0.88 < np.mean(coverages) < 0.95


def test_a_constant_model_is_no_shift():
    model = CrossConformalRegressor(DummyRegressor(), cv=2, random_state=0).fit(X, Y)
    assert "differs" not in str(model.predict_interval(np.zeros((5000, 3))))


def test_an_unseeded_splitter_is_asked_once():
    x = np.arange(1.0, 41)
    model = CrossConformalRegressor(KNeighborsRegressor(1), cv=KFold(5, shuffle=True))
    assert model.fit(x[:, None], x).residuals_.min() > 0


def test_a_constant_zero_model_gives_the_rank():
    zero = DummyRegressor(strategy="constant", constant=0)
    model = CrossConformalRegressor(zero, cv=2).fit(X[:29], np.arange(1, 30))
    np.testing.assert_array_equal(bounds(model, NEW[:1]), [[-27], [27]])
    model.set_params(bounds=(0, None)).fit(X[:29], np.arange(1, 30))
    np.testing.assert_array_equal(bounds(model, NEW[:1]), [[0], [27]])


HALVES = np.arange(45), np.arange(45, 90)


@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(5, random_state=0),
        TimeSeriesSplit(3),
        RepeatedKFold(n_splits=2, n_repeats=2),
        [HALVES],
        [(np.arange(90), HALVES[0]), HALVES],
    ],
)
def test_folds_that_do_not_partition_the_rows_are_refused(cv):
    with pytest.raises(InputError, match="must partition the rows"):
        CrossConformalRegressor(Ridge(), cv=cv).fit(X, Y)


@pytest.mark.parametrize(("cv", "message"), [(1, "from 2"), (91, "more folds"), ("loo", "from 2")])
def test_a_bad_number_of_folds_is_refused(cv, message):
    with pytest.raises(InputError, match=message):
        CrossConformalRegressor(Ridge(), cv=cv).fit(X, Y)


@pytest.mark.parametrize(
    "model",
    [
        CrossConformalRegressor(Nearest(), random_state=0),
        CrossConformalRegressor(Nearest(), cv=LeaveOneGroupOut()),
        CrossConformalRegressor(Nearest(), cv=KFold(7)),
        CrossConformalRegressor(Nearest(), cv=PredefinedSplit(np.arange(60) % 3)),
        CrossConformalRegressor(Nearest(), cv=LeaveOneOut()),
        BootstrapConformalRegressor(Nearest(), random_state=0),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_copies_in_one_group_never_train_for_each_other(model):
    x = np.repeat(np.arange(20.0), 3)
    assert model.fit(x[:, None], x**2, groups=x).residuals_.min() > 0
    assert "a random row of a new group" in model.predict_interval(X[:1, :1]).promise


def test_the_promise_states_the_proven_bound():
    for cv, bound in ((LeaveOneOut(), "80%"), (5, "71.5%")):
        intervals = CrossConformalRegressor(Ridge(), cv=cv).fit(X, Y).predict_interval(NEW)
        assert f"at least {bound} of the intervals" in intervals.promise


def test_a_row_with_no_prediction_gets_an_infinite_interval():
    model = CrossConformalRegressor(Nearest()).fit(X, Y)
    with pytest.warns(DemurWarning, match="missing number means that 1 row"):
        intervals = model.predict_interval(np.array([[np.nan], [0]]))
    assert np.isinf(intervals.widths).tolist() == [True, False]
    with pytest.raises(InputError, match="missing or infinite"):
        model.fit(np.vstack([X[1:], X[:1] * np.nan]), Y)


@pytest.mark.parametrize(("resamples", "alpha"), [(25, Fraction(1, 10)), (5, Fraction(3, 10))])
def test_the_bootstrap_equals_refitting(resamples, alpha):
    model = BootstrapConformalRegressor(TREE, alpha=alpha, n_resamples=resamples, random_state=0)
    expected = bootstrap_bounds(TREE, X, Y, model.fit(X, Y).resamples_, NEW, alpha)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(bounds(model, NEW), expected)


def test_the_number_of_resamples_is_binomial_and_may_be_too_few():
    model = BootstrapConformalRegressor(Nearest(), n_resamples=2)
    drawn = [len(model.set_params(random_state=seed).fit(X, Y).resamples_) for seed in range(150)]
    expected = 150 * stats.binom.pmf(np.arange(6), 5, (90 / 91) ** 90)
    assert stats.chisquare(np.bincount(drawn, minlength=6), expected).pvalue > 0.01
    model.set_params(random_state=drawn.index(0)).fit(X, Y)
    with pytest.warns(DemurWarning, match="Raise n_resamples"):
        assert np.isinf(bounds(model, NEW)).all()
