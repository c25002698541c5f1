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

from demur import InputError, estimate_weights

rng = np.random.default_rng(0)
HOLDOUT, BATCH = rng.normal(size=(2000, 2)), rng.normal([0.7, 0], size=(3000, 2))


def test_recovers_a_known_density_ratio():
    weights = estimate_weights(HOLDOUT, BATCH)
    for X, found in ((HOLDOUT, weights.holdout), (BATCH, weights.batch)):
        assert np.abs(np.log(found) - (0.7 * X[:, 0] - 0.7**2 / 2)).mean() < 0.06
    assert weights.effective_size == pytest.approx(2000 * np.exp(-(0.7**2)), rel=0.1)
    assert f"worth about {weights.effective_size:,.0f}" in str(weights)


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
    expected = estimate_weights(HOLDOUT, BATCH).batch
    np.testing.assert_allclose(estimate_weights(holdout, batch).batch, expected)
    with pytest.raises(InputError, match="Only one of the two frames has 'b'"):
        estimate_weights(holdout, batch[["a"]])


def test_text_and_sparse_features():
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    weights = estimate_weights(["old"] * 80 + ["new"] * 20, ["old"] * 20 + ["new"] * 80, model)
    assert weights.holdout[80:].min() > 5 * weights.holdout[:80].max()
    found = estimate_weights(sparse.coo_array(HOLDOUT), sparse.csr_array(BATCH))
    np.testing.assert_allclose(found.batch, estimate_weights(HOLDOUT, BATCH).batch, rtol=0.02)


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
