"""Rows that are not independent: groups, and copies."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder

import demur
from demur.estimators.copies import find_sources
from tests.estimators.test_contract import KINDS, NEW, ROWS, X
from tests.estimators.test_cross import Nearest
from tests.reference.refitting import cross_bounds, hierarchical_threshold

ZERO = FrozenEstimator(DummyRegressor(strategy="constant", constant=0).fit([[0]], [0]))
GROUPED = [kind for kind in KINDS if "Full" not in kind.name]
pools = st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=4), min_size=5, max_size=8)


def named(kind):
    return kind.name


def on_groups(model, groups):
    """Fit on groups of true values."""
    y, keys = np.concatenate(groups), np.repeat(range(len(groups)), list(map(len, groups)))
    return model.fit(np.zeros((len(y), 1)), y, groups=keys)


def coverage(found, truth):
    return np.mean((found.lower <= truth) & (truth <= found.upper))


@pytest.mark.filterwarnings("ignore::demur.DemurWarning")
@settings(max_examples=30)
@given(pools)
def test_a_row_of_a_new_group_is_covered_over_every_split_of_a_pool(pool):
    alpha, covered = Fraction(27, 101), 0  # no sum of shares ties with it, for rounding to break
    for new, group in enumerate(pool):
        others = pool[:new] + pool[new + 1 :]
        model = on_groups(demur.SplitConformalRegressor(ZERO, alpha=alpha), others)
        (upper,) = model.predict_interval([[0]]).upper
        assert upper == pytest.approx(hierarchical_threshold(others, alpha), abs=1e-9)
        covered += Fraction(sum(int(value <= upper) for value in group), len(group))
    assert covered / len(pool) >= 1 - alpha


def test_too_few_groups_rule_nothing_out_however_many_rows_they_have():
    model = on_groups(demur.SplitConformalRegressor(ZERO), [range(50)] * 5)
    with pytest.warns(demur.DemurWarning, match="has 5 groups, and 9 are needed"):
        assert np.isinf(model.predict_interval([[0]]).upper).all()


def test_confidence_holds_over_hold_outs_of_groups():
    rng, failed = np.random.default_rng(0), 0
    for seed in range(100):
        groups = np.repeat(rng.random((50, 1)), 10, axis=1)
        model = on_groups(demur.SplitConformalRegressor(ZERO, random_state=seed), groups)
        failed += model.predict_interval([[0]], confidence=0.9).upper[0] < 0.9
    assert failed <= 10


def test_sets_pool_the_groups_in_each_class_and_segment(tmp_path):
    rng, keys = np.random.default_rng(0), np.repeat(np.arange(90), np.arange(90) % 5 + 1)
    X, site = rng.normal(size=(len(keys), 1)), rng.choice(["b", "a"], len(keys))
    y = (X[:, 0] + rng.normal(size=len(keys)) > 0).astype(int)
    trained, alpha = GaussianNB().fit(X, y), Fraction(27, 101)
    model = demur.SplitConformalClassifier(
        FrozenEstimator(trained), alpha=alpha, by="class", allow_empty=True, random_state=0
    ).fit(X, y, groups=keys, segments=site)
    chances, weights = trained.predict_proba(X), 1 / np.bincount(keys)[keys]
    weighted = demur.SetPredictor(
        chances, y, by="class", allow_empty=True, segments=site, weights=weights
    )
    expected = weighted.predict(chances, alpha, segments=site, weights=np.ones(len(y))).mask
    model.predictor_.save(tmp_path / "sets.json")
    for found in (
        pickle.loads(pickle.dumps(model)).predict_set(X, segments=site),
        demur.load(tmp_path / "sets.json").predict(chances, alpha, segments=site),
    ):
        np.testing.assert_array_equal(found.mask, expected)
        assert found.guarantee.unit == "group"
    np.testing.assert_array_equal(model.p_values(X, segments=site) > alpha, expected)


@pytest.mark.parametrize(
    "model",
    [
        demur.CrossConformalRegressor(ZERO.estimator, cv=LeaveOneOut()),
        demur.CrossConformalRegressor(ZERO.estimator, cv=KFold(2)),
        demur.BootstrapConformalRegressor(ZERO.estimator, random_state=0),
    ],
)
def test_the_cross_methods_rank_groups(model):
    on_groups(model, [[size] * size for size in range(1, 20)])
    assert model.predict_interval([[0]]).upper == pytest.approx([18])


def test_the_row_that_stands_for_a_group_is_a_random_one():
    model = demur.CrossConformalRegressor(ZERO.estimator, random_state=0)
    assert on_groups(model, [[0, 0, 0, 1]] * 400).residuals_.mean() == pytest.approx(0.25, abs=0.06)


def test_decisions_calibrate_on_one_row_a_group():
    kind = KINDS[0]
    model = kind.wrap(FrozenEstimator(GaussianNB().fit(X, kind.y)), sets="lac")
    found = model.fit(X, kind.y, groups=np.arange(ROWS) // 4).decide(NEW, set_alpha=0.1)
    assert found.summary.groups[0].holdout_rows == ROWS // 4
    for promise in (found.summary.guarantee, found.sets.guarantee):
        assert "only for a batch with one row from each" in promise.sentence


@pytest.mark.filterwarnings("ignore::demur.DemurWarning")
@pytest.mark.parametrize("kind", GROUPED, ids=named)
def test_a_shift_among_groups_is_reported_unless_told_to_refuse(kind):
    model, far = kind.wrap().fit(X, kind.y, groups=np.arange(ROWS) * 9 // 10), X + np.array([30, 0])
    found = getattr(model, kind.method)(far)
    assert found.summary.shift
    assert found.guarantee.unit == "group"
    with pytest.raises(demur.ShiftError):
        kind.answer(model, far, allow_shift=False)


@pytest.mark.parametrize("kind", KINDS, ids=named)
def test_copies_count_once_unless_each_is_given_a_group(kind):
    twice = np.tile(np.arange(ROWS), 2)
    model = kind.wrap().fit(X[twice], kind.y[twice])
    assert getattr(model, kind.method)(NEW).guarantee.unit == "source"
    if hasattr(model, "holdout_rows_"):
        assert set(np.bincount(twice[model.holdout_rows_])) == {0, 2}
    model.fit(X[twice], kind.y[twice], groups=np.arange(2 * ROWS))
    assert getattr(model, kind.method)(NEW).guarantee.unit == "row"


@pytest.mark.parametrize("how", ["Split", "Cross", "Bootstrap"])
def test_a_model_that_memorises_still_covers_with_copies(how):
    found = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X, y, rows = rng.normal(size=(400, 1)), rng.normal(size=400), rng.integers(200, size=500)
        model = getattr(demur, f"{how}ConformalRegressor")(Nearest(), random_state=seed)
        found.append(coverage(model.fit(X[rows], y[rows]).predict_interval(X[200:]), y[200:]))
    assert np.mean(found) > 0.87


def test_copies_do_not_vouch_for_noise():
    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(900, 2)), rng.integers(2, size=900), np.arange(1800) % 600
    model = demur.SelectiveClassifier(KNeighborsClassifier(1), alpha=0.1, random_state=0)
    assert not model.fit(X[rows], y[rows]).decide(X[600:]).accepted.any()


def test_the_jackknife_of_ridge_keeps_its_closed_form_with_copies():
    rows, y = np.arange(45) % 30, X[:30, 0] ** 2
    found = demur.CrossConformalRegressor(Ridge(), cv=LeaveOneOut()).fit(X[rows], y[rows])
    expected = cross_bounds(Ridge(), X[:30], y, np.arange(30)[:, None], NEW, Fraction(1, 10))
    np.testing.assert_allclose(found.predict_interval(NEW).upper, expected[1])


def _texts(X):
    return [f"word {row[0]}" for row in X]


def _table(X):
    return {"size": np.where(X[:, 0] > 1, np.nan, X[:, 0]), "name": _texts(X)}


@pytest.mark.parametrize(
    "form",
    [
        lambda X: np.where(X > 2, np.nan, X),
        lambda X: X[:, :, None].astype(np.float32),
        lambda X: sparse.csc_array(X * (X > [-9, 0])),
        lambda X: X.tolist(),
        list,
        _texts,
        lambda X: [{"pixels": np.pad(row, 600), "tags": ["a"]} for row in X],
        lambda X: pd.Series(_texts(X)),
        lambda X: pd.DataFrame(_table(X)).convert_dtypes(),
        lambda X: pl.DataFrame(_table(X) | {"vector": X}),
        lambda X: pa.table(_table(X)),
    ],
)
def test_copies_are_found_in_any_form(form):
    rows, y = np.append(np.arange(ROWS), [3, 3, *range(50)]), np.arange(ROWS) % 2
    found = find_sources(form(X[rows]), y[rows])
    np.testing.assert_array_equal(found[:, None] == found, rows[:, None] == rows)
    assert find_sources(form(X), y) is None


def _honest(name, rng, rows=1000):
    levels, noise = rng.integers(4, size=(rows, 5)), rng.integers(2, size=rows)
    shops, shop = rng.normal(size=(300, 8)), rng.integers(300, size=rows)
    blank = rng.random(rows) < 0.3
    return {
        "levels": (levels, levels.sum(axis=1) + noise > 8),
        "exact labels": (levels, levels.sum(axis=1)),
        "one-hot": (OneHotEncoder().fit_transform(levels), noise),
        "dense one-hot": (OneHotEncoder().fit_transform(levels).toarray(), noise),
        "rounded": (rng.normal(size=(rows, 1)).round(1), rng.normal(size=rows).round(1)),
        "shops": (shops[shop], noise),
        "few shops, exact labels": (shops[shop % 30], shop % 2),
        "blank rows": (rng.normal(size=(rows, 3)) * ~blank[:, None], noise),
    }[name]


@pytest.mark.parametrize(
    "name",
    ["levels", "exact labels", "one-hot", "dense one-hot", "rounded", "shops",
     "few shops, exact labels", "blank rows"],
)  # fmt: skip
def test_chance_ties_are_not_copies_but_a_repeat_of_their_table_is(name):
    X, y = _honest(name, np.random.default_rng(0))
    assert find_sources(X, y) is None
    twice = np.tile(np.arange(len(y)), 2)
    assert set(np.bincount(find_sources(X[twice], y[twice]))) == {2}
