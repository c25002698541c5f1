"""CV+ with a scale, in segments, and around quantiles."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut

import demur
from demur import CrossConformalRegressor, DemurWarning, InputError
from demur import CrossQuantileConformalRegressor as CrossQuantile
from tests.reference.refitting import band_bounds, bootstrap_bounds, fitted


def draw(rows, rng):
    X = rng.uniform(size=(rows, 2))
    site = (X[:, 1] < 0.3).astype(int)
    return X, X[:, 0] * (1 + (1 + 4 * site) * rng.normal(size=rows)), site


rng = np.random.default_rng(0)
(X, Y, SITE), (NEW, _, NEW_SITE) = draw(120, rng), draw(12, rng)
ALPHA = Fraction(1, 5)


class Slope(RegressorMixin, BaseEstimator):
    """A quick quantile model: a line through 0."""

    def __init__(self, quantile=0.5):
        self.quantile = quantile

    def fit(self, X, y):
        self.slope_ = np.sort(y / X[:, 0])[int(self.quantile * len(y))]
        return self

    def predict(self, X):
        return self.slope_ * X[:, 0]


class Nearest(Slope):
    """A model that changes much with its rows. Its quantiles are no quantiles."""

    def fit(self, X, y):
        self.x_, self.y_ = X[:, 0], y
        return self

    def predict(self, X):
        return self.y_[np.abs(X[:, :1] - self.x_).argmin(axis=1)] * (0.5 + self.quantile)


def folds_of(model):
    return [np.flatnonzero(model.fold_of_row_ == fold) for fold in np.unique(model.fold_of_row_)]


@pytest.mark.parametrize("by_site", [False, True])
@pytest.mark.parametrize("cv", [2, 9, LeaveOneOut()], ids=str)
@pytest.mark.parametrize("kind", ["ridge", "scale", "quantile", "three"])
def test_equals_the_reference(kind, cv, by_site):
    model = {
        "ridge": CrossConformalRegressor(Ridge()),
        "scale": CrossConformalRegressor(Slope(), scale=Slope()),
        "quantile": CrossQuantile(Slope()),
        "three": CrossQuantile([Slope(0.5), Slope(0.9), Slope(0.1)]),
    }[kind].set_params(cv=cv, alpha=ALPHA, random_state=0)
    rows = np.arange(36 if isinstance(cv, LeaveOneOut) else 120)
    model.fit(X[rows], Y[rows], segments=SITE[rows] if by_site else None)
    folds = folds_of(model)

    def band_without(fold):
        def trained(one):
            return fitted(one, X, Y, np.setdiff1d(rows, folds[fold])).predict

        if kind in ("quantile", "three"):
            low, high = trained(Slope(0.1)), trained(Slope(0.9))
            return lambda X: (low(X), high(X), np.ones(len(X)))
        point = trained(model.estimator)
        if kind == "ridge":
            return lambda X: (point(X), point(X), np.ones(len(X)))
        own = model._ensemble.bands[fold]  # it was learnt on random inner folds
        return lambda X: (point(X), point(X), own.scale.predict(X) + own.least_scale)

    expected = band_bounds(
        band_without, X, Y, folds, NEW, ALPHA, SITE * by_site, NEW_SITE * by_site
    )
    for own in (model, pickle.loads(pickle.dumps(model))):
        found = own.predict_interval(NEW, segments=NEW_SITE if by_site else None)
        np.testing.assert_allclose(np.asarray(found).T, expected)


def test_the_bootstrap_in_one_segment_is_the_plain_one_and_two_differ():
    model = demur.BootstrapConformalRegressor(Slope(), alpha=ALPHA, random_state=0)
    found = model.fit(X, Y, segments=SITE * 0).predict_interval(NEW, segments=NEW_SITE * 0)
    expected = bootstrap_bounds(Slope(), X, Y, model.resamples_, NEW, ALPHA)
    np.testing.assert_allclose(np.asarray(found).T, expected)
    widths = model.fit(X, Y, segments=SITE).predict_interval(NEW[[0, 0]], segments=[0, 1]).widths
    assert widths[1] > 2 * widths[0]


def test_a_folds_scale_knows_nothing_of_that_fold():
    model = CrossConformalRegressor(Slope(), scale=Ridge(), cv=KFold(3), random_state=0)
    before = model.fit(X, Y)._ensemble.bands[0].read(NEW)
    after = model.fit(X, Y + 50 * (np.arange(120) < 40))._ensemble.bands[0].read(NEW)
    np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize(
    "model",
    [
        CrossQuantile(Nearest()),
        CrossConformalRegressor(Nearest(), scale=FrozenEstimator(Slope().fit(X, abs(Y)))),
    ],
    ids=["quantile", "scale"],
)
def test_leaving_one_out_misses_at_most_twice_alpha_in_each_segment_of_any_pool(model):
    pool, site = np.arange(16), np.arange(16) % 2
    model.set_params(cv=LeaveOneOut(), alpha=Fraction(1, 8))
    missed = np.zeros(2, int)
    for new in pool:
        rest = pool != new
        model.fit(X[:16][rest], Y[:16][rest], segments=site[rest])
        found = model.predict_interval(X[[new]], segments=site[[new]])
        assert np.isfinite(found.widths).all()
        assert found.guarantee.slack == Fraction(1, 8)
        missed[site[new]] += not demur.metrics.covered(Y[[new]], found)[0]
    assert 0 < missed.max() <= 2


@pytest.mark.parametrize(
    "model", [CrossQuantile(Slope()), CrossConformalRegressor(Slope(), scale=Slope())], ids=str
)
def test_folds_cover_each_segment_and_widths_follow_the_noise(model):
    rng, shares = np.random.default_rng(1), []
    for seed in range(25):
        (X, y, site), (new, truth, new_site) = draw(200, rng), draw(300, rng)
        model.set_params(cv=3, random_state=seed).fit(X, y, segments=site)
        found = model.predict_interval(new, segments=new_site, allow_shift=True)
        shares.append([*demur.metrics.coverage(truth, found, segments=new_site).values()])
    assert (np.abs(np.mean(shares, axis=0) - 0.905) < 0.03).all()
    assert found.widths[new[:, 0] > 0.8].mean() > 1.5 * found.widths[new[:, 0] < 0.2].mean()


def test_the_bootstrap_covers_each_segment():
    rng, shares = np.random.default_rng(2), []
    for seed in range(25):
        (X, y, site), (new, truth, new_site) = draw(200, rng), draw(300, rng)
        model = demur.BootstrapConformalRegressor(Slope(), n_resamples=20, random_state=seed)
        model.fit(X, y, segments=site)
        found = model.predict_interval(new, segments=new_site, allow_shift=True)
        shares.append([*demur.metrics.coverage(truth, found, segments=new_site).values()])
    assert (np.abs(np.mean(shares, axis=0) - 0.905) < 0.03).all()


def test_the_promise_is_that_of_the_smallest_segment_that_can_miss():
    site = np.repeat(["a", "b", "c"], [70, 45, 5])
    model = CrossConformalRegressor(Slope(), random_state=0).fit(X, Y, segments=site)
    promise = model.predict_interval(NEW, segments=["a"] * 12).promise
    assert "at least 64% of the intervals hold the true value, in each segment" in promise
    for segments, words in (["a", "c"], "5 training rows in .* 'c'"), (["a", "z"], "segment 'z'"):
        with pytest.warns(DemurWarning, match=words):
            widths = model.predict_interval(NEW[:2], segments=segments).widths
        assert np.isinf(widths).tolist() == [False, True]
    just_enough = model.predict_interval(NEW[:1], Fraction(1, 6), segments=["a"]).guarantee
    assert just_enough.slack == Fraction(1, 6) + Fraction(2 * (5 - 1), 5 + 5)
    assert len(model.predict_interval(NEW[:0], segments=[])) == 0


def test_segments_must_fit_the_rows():
    model = CrossConformalRegressor(Ridge())
    with pytest.raises(InputError, match="segments has 12 rows"):
        model.fit(X, Y, segments=NEW_SITE)
    with pytest.raises(InputError, match="another order"):
        model.fit(pd.DataFrame(X), Y, segments=pd.Series(SITE)[::-1])
    with pytest.raises(InputError, match="both to fit and here"):
        model.fit(X, Y, segments=SITE).predict_interval(NEW)
    with pytest.raises(InputError, match="both to fit and here"):
        model.fit(X, Y).predict_interval(NEW, segments=NEW_SITE)


@pytest.mark.parametrize("cv", [2, 20])
def test_a_scale_of_zero_on_rows_with_errors_rules_nothing_out(cv):
    zero = FrozenEstimator(Slope().fit(X, 0 * Y))
    model = CrossConformalRegressor(Slope(), scale=zero, cv=cv).fit(X, Y)
    with pytest.warns(DemurWarning, match="scale is 0"):
        assert np.isinf(model.predict_interval(NEW).widths).all()
