"""The peers behind one face: most calibrate, and return a function that answers a batch.

Each is given the model's outputs ready made, so that no model is timed.
"""

import importlib
import importlib.util
import sys
import warnings

import numpy as np
lazy import torch
lazy import venn_abers
lazy from crepes import ConformalClassifier, ConformalRegressor, martingales
lazy from mapie import classification, regression, risk_control
lazy from mapie._venn_abers import VennAbers as MapieVennAbers
lazy from stratcp.selection.single import get_sel_single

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


def torchcp_sets(method, holdout, y, alpha, *, by=None):
    options = {"score_type": "identity"}
    name, settings = {
        "lac": ("LAC", {}),
        "margin": ("Margin", {}),
        "aps": ("APS", {"randomized": False}),
        "top_k": ("TOPK", {"randomized": False}),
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
    model = FreeClassifier().fit(holdout)
    predictor = classification.SplitConformalClassifier(model, 1 - alpha, conformity_score=method)
    predictor.conformalize(holdout, y)
    return lambda batch: predictor.predict_set(batch)[1][:, :, 0]


def crepes_sets(holdout, y, alpha):
    predictor = ConformalClassifier().fit(1 - holdout[np.arange(len(y)), y])
    return lambda batch: predictor.predict_set(1 - batch, confidence=1 - alpha, smoothing=False)


def mapie_intervals(predictions, y, alpha, columns=None):
    """One column of predictions, or three for CQR: low, high and median."""
    columns = columns or range(predictions.shape[1])
    models = [GivenPredictions(column).fit(predictions) for column in columns]
    if len(models) == 1:
        predictor, options = regression.SplitConformalRegressor(models[0], 1 - alpha), {}
    else:
        predictor = regression.ConformalizedQuantileRegressor(models, 1 - alpha, prefit=True)
        options = {"symmetric_correction": True}
    predictor.conformalize(predictions, y)
    return lambda batch: predictor.predict_interval(batch, **options)[1][:, :, 0]


def crepes_intervals(predictions, y, alpha):
    predictor = ConformalRegressor().fit(y - predictions)
    return lambda batch: predictor.predict_int(batch, confidence=1 - alpha)


def crepes_monitor(scores):
    return lambda new: martingales.SimpleJumper().apply(
        martingales.semi_online_p_values(np.append(scores, new), seed=0)[len(scores) :]
    )


def package_venn_abers(scores, y):
    (calibrator := venn_abers.VennAbers()).fit(scores, y)
    return calibrator.predict_proba


def mapie_venn_abers(scores, y):
    """It is what MAPIE's VennAbersCalibrator runs, with no model to call."""
    (calibrator := MapieVennAbers()).fit(scores, y)
    return calibrator.predict_proba


def mapie_flags(score, y, target, level, method="bonferroni_holm"):
    """Where it finds no cut-off, precision flags nothing and recall flags all."""
    controller = risk_control.BinaryClassificationController(
        lambda p: np.column_stack([1 - p, p]), target, level, 0.9, fwer_method=method
    )
    found = controller.calibrate(score, y.astype(int)).best_predict_param
    cut_off = found if found is not None else np.inf if target == "precision" else -np.inf
    return lambda batch: batch >= cut_off


def mapie_rule(scores, y, alpha):
    """Control the accuracy among accepted rows on 100 score quantiles, and abstain least."""
    accuracy = risk_control.BinaryRisk(
        lambda y, said: said == y, lambda y, said: said == said, True
    )
    grid = np.unique(np.quantile(scores.max(axis=1).astype(float), np.linspace(0, 0.99, 100)))
    controller = risk_control.MultiClassificationLTTController(
        lambda scores: scores,
        [accuracy],
        [1 - alpha],
        confidence_level=0.9,
        best_predict_param_choice=risk_control.abstention_rate,
        list_predict_params=grid,
        classes=np.arange(scores.shape[1]),
    )
    best = controller.calibrate(scores, y).best_predict_param
    return lambda batch: (batch.max(axis=1) >= (np.inf if best is None else best), batch.argmax(1))


def stratcp_selection(score, right, new, alpha):
    return get_sel_single(score, right, new, alpha, np.ones(len(score)), np.ones(len(new)))[0]


def stratcp_decisions(holdout, y, batch, alpha):
    """Return the rows that it selects, and the label of every row."""
    right = holdout.argmax(axis=1) == y
    selected = stratcp_selection(holdout.max(axis=1), right, batch.max(axis=1), alpha)
    return selected, batch.argmax(axis=1)
