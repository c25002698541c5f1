"""MAPIE, crepes, TorchCP and stratcp behind one face.

Each is given the model's outputs ready made, so that no model is timed.
"""

import importlib
import importlib.util
import sys
import warnings

import numpy as np

from benchmarks.simulated import FreeClassifier, GivenPredictions

warnings.simplefilter("ignore")


def torchcp(module):
    """Import part of TorchCP without its packages' `__init__`, which need graph libraries."""
    parts = f"torchcp.{module}".split(".")
    for depth in (1, 2, 3):
        name = ".".join(parts[:depth])
        if name not in sys.modules and parts[depth - 1] != "utils" and depth < len(parts):
            sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
    return importlib.import_module(".".join(parts))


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

    model = FreeClassifier().fit(holdout)
    predictor = SplitConformalClassifier(model, 1 - alpha, conformity_score=method)
    predictor.conformalize(holdout, y)
    return lambda batch: predictor.predict_set(batch)[1][:, :, 0]


def crepes_sets(holdout, y, alpha):
    from crepes import ConformalClassifier

    predictor = ConformalClassifier().fit(1 - holdout[np.arange(len(y)), y])
    return lambda batch: predictor.predict_set(1 - batch, confidence=1 - alpha, smoothing=False)


def mapie_intervals(predictions, y, alpha, columns=None):
    """One column of predictions, or three for CQR: low, high and median."""
    from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor

    columns = columns or range(predictions.shape[1])
    models = [GivenPredictions(column).fit(predictions) for column in columns]
    if len(models) == 1:
        predictor, options = SplitConformalRegressor(models[0], 1 - alpha), {}
    else:
        predictor = ConformalizedQuantileRegressor(models, 1 - alpha, prefit=True)
        options = {"symmetric_correction": True}
    predictor.conformalize(predictions, y)
    return lambda batch: predictor.predict_interval(batch, **options)[1][:, :, 0]


def stratcp_decisions(holdout, y, batch, alpha):
    """Return the rows that it selects, and the label of every row."""
    from stratcp.selection.single import get_sel_single

    held, batch = np.asarray(holdout), np.asarray(batch)
    right, eligible = held.argmax(axis=1) == y, (np.ones(len(held)), np.ones(len(batch)))
    selected = get_sel_single(held.max(axis=1), right, batch.max(axis=1), alpha, *eligible)[0]
    return selected, batch.argmax(axis=1)
