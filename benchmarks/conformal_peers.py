"""MAPIE, crepes and TorchCP behind one face, for the benchmarks of sets and intervals.

Each is given the model's outputs ready made, so that no model is timed.
"""

import importlib
import importlib.util
import sys
import warnings

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from benchmarks.timing import best_time, print_header

warnings.simplefilter("ignore")


def torchcp(module):
    """Import part of TorchCP without its packages' `__init__`, which need graph libraries."""
    parts = f"torchcp.{module}".split(".")
    for depth in (1, 2, 3):
        name = ".".join(parts[:depth])
        if name not in sys.modules and parts[depth - 1] != "utils" and depth < len(parts):
            sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
    return importlib.import_module(".".join(parts))


class GivenProbabilities(ClassifierMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.classes_, self.n_features_in_ = np.arange(X.shape[1]), X.shape[1]
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


class GivenPredictions(RegressorMixin, BaseEstimator):
    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        return X[:, self.column]


def torchcp_sets(method, holdout, y, alpha, *, by=None, logits=False, randomize=False):
    """Return a function from a batch to its sets, as the next two do."""
    import torch

    options = {"score_type": "softmax" if logits else "identity"}
    name, settings = {
        "lac": ("LAC", {}),
        "margin": ("Margin", {}),
        "aps": ("APS", {"randomized": randomize}),
        "raps": ("RAPS", {"randomized": randomize, "penalty": 0.01, "kreg": 1}),
        "saps": ("SAPS", {"randomized": randomize, "weight": 0.2}),
        "top_k": ("TOPK", {"randomized": randomize}),
    }[method]
    score = getattr(torchcp(f"classification.score.{name.lower()}"), name)(**options, **settings)
    if by is None:
        predictor = torchcp("classification.predictor.split").SplitPredictor(score)
    else:
        module = torchcp("classification.predictor.class_conditional")
        predictor = module.ClassConditionalPredictor(score)
    if method == "margin":  # it writes into its input
        holdout = holdout.copy()
    predictor.calculate_threshold(torch.from_numpy(holdout), torch.from_numpy(y), alpha)
    return lambda batch: predictor.predict_with_logits(torch.from_numpy(batch))


def mapie_sets(method, holdout, y, alpha):
    from mapie.classification import SplitConformalClassifier

    model = GivenProbabilities().fit(holdout)
    predictor = SplitConformalClassifier(model, 1 - alpha, conformity_score=method)
    predictor.conformalize(holdout, y)
    return lambda batch: predictor.predict_set(batch)[1][:, :, 0]


def crepes_sets(holdout, y, alpha):
    from crepes import ConformalClassifier

    predictor = ConformalClassifier().fit(1 - holdout[np.arange(len(y)), y])
    return lambda batch: predictor.predict_set(1 - batch, confidence=1 - alpha, smoothing=False)


def mapie_intervals(predictions, y, alpha):
    """One column of predictions, or three for CQR: low, high and median."""
    from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor

    models = [GivenPredictions(column).fit(predictions) for column in range(predictions.shape[1])]
    if len(models) == 1:
        predictor, options = SplitConformalRegressor(models[0], 1 - alpha), {}
    else:
        predictor = ConformalizedQuantileRegressor(models, 1 - alpha, prefit=True)
        options = {"symmetric_correction": True}
    predictor.conformalize(predictions, y)
    return lambda batch: predictor.predict_interval(batch, **options)[1][:, :, 0]


def simulated_probabilities(rows, classes, spread, seed, logits=False):
    """Return the float32 softmax of normal logits, and labels drawn from it."""
    random = np.random.default_rng(seed)
    raw = spread * random.standard_normal((rows, classes), np.float32)
    scores = np.exp(raw - raw.max(axis=1, keepdims=True))
    scores /= scores.sum(axis=1, keepdims=True)
    y = (scores.cumsum(axis=1) > random.random((rows, 1), np.float32)).argmax(axis=1)
    return raw if logits else scores, y


def race(title, ours, **peers):
    """Print a row as `timing.compare` does. A slow peer is (work on a slice, times to scale by)."""
    ours()  # it may compile
    own, times = best_time(ours, repeats=15, budget=0.5), {}
    for name, peer in peers.items():
        work, scale = peer if isinstance(peer, tuple) else (peer, 1)
        times[name + " (from a slice)" * (scale > 1)] = scale * best_time(work, budget=0.25)
    fastest = min(times, key=times.get)
    peer = times[fastest]
    print(f"| {title} | {own:.2g} s | {fastest} {peer:.2g} s | {peer / own:,.1f}× |", flush=True)


def run(sections):
    """Run the sections named on the command line, or all."""
    print_header()
    for name in sys.argv[1:] or sections:
        sections[name]()
