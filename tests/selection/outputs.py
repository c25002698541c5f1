"""Made-up model outputs for the selection tests."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np

import demur


def calibrated(rows, classes=4, seed=0, sharpness=3.0):
    """Return probabilities, and true labels drawn from them."""
    rng = np.random.default_rng(seed)
    logits = sharpness * rng.normal(size=(rows, classes))
    proba = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return proba, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def one_label(confidence, wrong, **options):
    """A selector for a model that always says 0, with the classes 0 and 1."""
    predicted = np.zeros(len(wrong), int)
    truth = np.asarray(wrong, int)
    return demur.Selector(confidence, truth, predicted=predicted, classes=[0, 1], **options)


def decide(selector, confidence, alpha, **options):
    return selector.decide(confidence, alpha, predicted=np.zeros(len(confidence), int), **options)


def fractions(least, most, denominator):
    """List every level in a range. Small denominators land on the boundary of an inequality."""
    pairs = product(range(1, denominator + 1), repeat=2)
    return sorted({own for pair in pairs if least <= (own := Fraction(*pair)) <= most})


def splits(pool, batch_rows):
    """Yield each distinct hold-out and batch of a pool, and the chance of that split."""
    batches = Counter(combinations(sorted(pool), batch_rows))
    for batch, ways in batches.items():
        holdout = [*(Counter(pool) - Counter(batch)).elements()]
        yield holdout, batch, Fraction(ways, batches.total())
