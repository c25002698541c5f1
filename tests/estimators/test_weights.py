import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from demur import InputError, IntervalPredictor, estimate_weights

rng = np.random.default_rng(0)
HOLDOUT, BATCH = rng.normal(size=(2000, 2)), rng.normal([0.7, 0], size=(3000, 2))


@pytest.fixture(scope="module")
def weights():
    return estimate_weights(HOLDOUT, BATCH)


def test_recovers_a_known_density_ratio(weights):
    for X, found in ((HOLDOUT, weights.holdout), (BATCH, weights.batch)):
        assert np.abs(np.log(found) - (0.7 * X[:, 0] - 0.7**2 / 2)).mean() < 0.06
    assert weights.effective_size == pytest.approx(2000 * np.exp(-(0.7**2)), rel=0.1)
    assert f"worth about {weights.effective_size:,.0f}" in str(weights)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_change_of_spread_is_seen_and_coverage_restored(form):
    rng = np.random.default_rng(1)
    holdout, batch = rng.normal(size=(2000, 2)), rng.normal(size=(2000, 2)) * [2, 1]
    y, truth = (X[:, 0] * rng.normal(size=2000) for X in (holdout, batch))
    weights = estimate_weights(form(holdout), form(batch), cv=3)
    assert np.abs(np.log(weights.holdout * 2) - 3 / 8 * holdout[:, 0] ** 2).mean() < 0.2
    predictor = IntervalPredictor(np.zeros(2000), y, weights=weights.holdout)
    found = predictor.predict_block(np.zeros(2000), 0.1, weights=weights.batch)
    assert np.mean(np.abs(truth) <= found.upper) > 0.87


def test_a_change_of_correlation_is_seen():
    weights = estimate_weights(HOLDOUT[:1000], HOLDOUT[1000:] @ [[1, 0.8], [0, 0.6]], cv=3)
    alike = HOLDOUT[:1000].prod(axis=1) > 0
    assert weights.holdout[alike].mean() > 2 * weights.holdout[~alike].mean()


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        pl.DataFrame,
        lambda table: pd.DataFrame(table).convert_dtypes().astype({"site": "category"}),
        lambda table: pd.DataFrame(table).to_numpy(),
        lambda table: [list(row) for row in zip(*table.values(), strict=True)],
    ],
)
def test_gaps_and_text_columns_are_read_by_default(form):
    rng = np.random.default_rng(0)

    def table(share):
        gap, north, late = marks = rng.random((3, 600)) < share
        return marks, {
            "size": [None if own else rng.normal() for own in gap],
            "site": [None if own else "south" for own in north],
            "note": [f"{'late' if own else 'fine'} {rng.integers(10**9)}" for own in late],
            "empty": [np.nan] * 600,
        }

    (marks, holdout), (_, batch) = table(0.3), table(0.6)
    weights = np.log(estimate_weights(form(holdout), form(batch), cv=2).holdout)
    for mark in marks:
        assert weights[mark].mean() - weights[~mark].mean() == pytest.approx(np.log(3.5), abs=0.45)


def test_copies_do_not_give_themselves_away():
    model = KNeighborsClassifier(50, weights="distance")
    weights = estimate_weights(np.repeat(HOLDOUT[:500], 2, axis=0), HOLDOUT[1000:], model)
    assert weights.batch.mean() == pytest.approx(1, abs=0.3)


def test_equals_the_odds_of_cross_validated_predictions():
    source = np.repeat([0, 1], [2000, 3000])
    folds = StratifiedKFold(3, shuffle=True, random_state=4)
    chances = cross_val_predict(
        LogisticRegression(), np.vstack([HOLDOUT, BATCH]), source, cv=folds, method="predict_proba"
    )
    odds = chances[:, 1] / chances[:, 0]
    weights = estimate_weights(HOLDOUT, BATCH, LogisticRegression(), cv=3, random_state=4)
    np.testing.assert_allclose(np.r_[weights.holdout, weights.batch], odds / odds[:2000].mean())


def test_a_model_that_memorises_sees_no_shift_where_there_is_none():
    model = KNeighborsClassifier(100, weights="distance")
    weights = estimate_weights(HOLDOUT[:1000], HOLDOUT[1000:], model)
    assert weights.batch.mean() == pytest.approx(1, abs=0.1)


def test_a_certain_model_gives_finite_weights():
    weights = estimate_weights(HOLDOUT[:50], BATCH[:50], KNeighborsClassifier(1))
    assert np.isfinite(weights.batch).all()
    assert weights.holdout.min() > 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    holdout = frame({"a": HOLDOUT[:, 0], "b": HOLDOUT[:, 1]})
    batch = frame({"b": BATCH[:, 1], "a": BATCH[:, 0]})
    expected = estimate_weights(HOLDOUT, BATCH, LogisticRegression(), cv=2).batch
    found = estimate_weights(holdout, batch, LogisticRegression(), cv=2).batch
    np.testing.assert_allclose(found, expected)
    with pytest.raises(InputError, match="Only one of the two frames has 'b'"):
        estimate_weights(holdout, batch[["a"]])


def test_text_and_sparse_features(weights):
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    found = estimate_weights(["old"] * 80 + ["new"] * 20, ["old"] * 20 + ["new"] * 80, model)
    assert found.holdout[80:].min() > 5 * found.holdout[:80].max()
    found = estimate_weights(sparse.coo_array(HOLDOUT), sparse.csr_array(BATCH))
    np.testing.assert_allclose(found.batch, weights.batch, rtol=0.02)


@pytest.mark.parametrize(
    ("batch", "options", "message"),
    [
        (BATCH[:3], {}, "need 5 rows each"),
        (BATCH[:, :1], {}, "same features"),
        (None, {}, "X_batch must hold rows"),
        (BATCH, {"cv": 1}, "whole number from 2"),
        (BATCH, {"classifier": LinearSVC()}, "no predict_proba"),
        (BATCH, {"classifier": FrozenEstimator(LogisticRegression())}, "FrozenEstimator"),
    ],
)
def test_bad_input_is_refused(batch, options, message):
    with pytest.raises(InputError, match=message):
        estimate_weights(HOLDOUT, batch, **options)
