"""A biased model's outputs in each form that a selector takes, as keyword arguments."""

from functools import cache
from unittest import mock

import numpy as np

import demur
from demur.selection.refinement import learning

HELD = 700
MATRICES = ["probabilities", "wide", "votes", "logits", "margins", "own labels"]
FORMS = [*MATRICES, "label", "percent", "second model", "segments"]


def softmax(logits):
    odds = np.exp(logits)
    return odds / odds.sum(axis=1, keepdims=True)


def biased(rows, classes=4, seed=0):
    """Return logits that favour class 0, the true labels, and the logits of a better model."""
    rng = np.random.default_rng(seed)
    true = 4 * rng.normal(size=(rows, classes))
    y = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
    logits = true + rng.normal(size=true.shape)
    logits[:, 0] += 3 + 2 * np.abs(true[:, 1])
    return logits, y, true


def form(name, rows=2000, seed=0):
    """Return the arguments that have a value a row, the true labels, and the other arguments."""
    logits, y, better = biased(rows, 15 if name == "wide" else 4, seed)
    proba, said, site = softmax(logits), logits.argmax(axis=1), np.arange(rows) % 3
    label = {"scores": proba.max(axis=1), "predicted": said}
    given = {
        "probabilities": {"scores": proba},
        "wide": {"scores": proba},
        "votes": {"scores": softmax(logits / 3).round(1)},
        "logits": {"scores": np.where(better < -5, -np.inf, logits)},
        "margins": {"scores": 1e4 * logits - 1e6},
        "own labels": {"scores": proba, "predicted": np.where(site == 0, 1, said)},
        "label": label,
        "percent": label | {"scores": (100 * proba.max(axis=1)).round()},
        "second model": label | {"extra": softmax(better)[:, ::-1]},
        "segments": label | {"predicted": np.where(site == 1, 3 - said, said), "segments": site},
    }[name]
    if name == "logits":
        given["scores"][:, 0] = logits[:, 0]
    return given, y, {"logits": name == "logits"}


def part(given, rows):
    return {name: values[rows] for name, values in given.items()}


# Two folds run the same code as four, in half the time.
@mock.patch.object(learning, "FOLDS", 2)
def refined(given, y, **options):
    return demur.Selector(y=y[:HELD], refine=True, **part(given, slice(HELD)), **options)


@cache
def case(name):
    """Return a refined selector, a batch and its true labels."""
    given, y, options = form(name)
    return refined(given, y, **options), part(given, slice(HELD, None)), y[HELD:]
