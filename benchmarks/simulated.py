"""Made-up outputs of models, and models that take no time, so that only the libraries are timed."""

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


def simulated_probabilities(rows, classes, spread, seed, logits=False):
    """Return the float32 softmax of normal logits, and labels drawn from it."""
    random = np.random.default_rng(seed)
    raw = spread * random.standard_normal((rows, classes), np.float32)
    scores = np.exp(raw - raw.max(axis=1, keepdims=True))
    scores /= scores.sum(axis=1, keepdims=True)
    y = (scores.cumsum(axis=1) > random.random((rows, 1), np.float32)).argmax(axis=1)
    return raw if logits else scores, y


def simulated_predictions(rows, seed):
    """Return predictions, true values, scales and 100 segments."""
    random = np.random.default_rng(seed)
    predictions, scale = random.normal(size=rows), random.uniform(0.5, 2, rows)
    y = predictions + scale * random.normal(size=rows)
    return predictions, y, scale, random.integers(100, size=rows)


def bands(predictions, scale):
    """Return a low quantile, a high one and the median."""
    return predictions[:, None] + scale[:, None] * [-1.5, 1.5, 0]


def backtest(series):
    """Return forecasts of a week from six cutoffs with their actuals, and those of the next."""
    random = np.random.default_rng(0)
    shop, cutoff, ahead = np.indices((series, 7, 7)).reshape(3, -1) * [[1], [7], [1]]
    usual = random.lognormal(4, 1.5, series)[shop]
    rows = pl.DataFrame({"unique_id": shop, "cutoff": cutoff, "ds": cutoff + ahead + 1})
    rows = rows.with_columns(model=usual, y=usual * random.gamma(20, 1 / 20, len(rows)))
    return rows.filter(pl.col("cutoff") < 42), rows.filter(cutoff=42).drop("cutoff", "y")


def regression(rows, features=20, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    return X, X[:, 0] + random.normal(size=rows)


class FreeClassifier(ClassifierMixin, BaseEstimator):
    """The features are the probabilities."""

    def fit(self, X, y=None):
        self.classes_, self.n_features_in_ = np.arange(X.shape[1]), X.shape[1]
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


class GivenPredictions(RegressorMixin, BaseEstimator):
    """One feature is the prediction."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        return X[:, self.column]
