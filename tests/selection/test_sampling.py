import numpy as np
import pandas as pd
import pytest

import demur
from tests.selection.outputs import calibrated


@pytest.mark.parametrize("logits", [False, True])
def test_labels_follow_the_probabilities(logits):
    proba = np.array([0.6, 0.3, 0.1]) + np.random.default_rng(0).normal(0, 1e-4, (20_000, 3))
    drawn = demur.sample_labels(np.log(proba) + 5 if logits else proba, logits=logits)
    assert np.bincount(drawn) / 20_000 == pytest.approx([0.6, 0.3, 0.1], abs=0.012)


def test_draws_depend_on_the_row_and_the_seed_alone():
    proba, _ = calibrated(500, sharpness=1)
    drawn = demur.sample_labels(proba)
    assert np.array_equal(demur.sample_labels(proba[::-3]), drawn[::-3])
    assert np.array_equal(demur.sample_labels(proba.astype(np.float32)), drawn)
    assert np.array_equal(demur.sample_labels(pd.DataFrame(proba)[[2, 0, 3, 1]]), drawn)
    assert not np.array_equal(demur.sample_labels(proba, seed=1), drawn)


def test_ties_are_broken_evenly_among_the_largest():
    scores = np.column_stack([np.full(4000, 5.0), np.linspace(0, 4, 4000), np.full(4000, 5.0)])
    drawn = demur.sample_labels(scores, ties_only=True, classes=["a", "b", "c"])
    assert set(drawn) == {"a", "c"}
    assert np.mean(drawn == "a") == pytest.approx(0.5, abs=0.03)


def test_sampled_labels_keep_the_guarantee():
    errors = []
    for seed in range(60):
        proba, y = calibrated(1000, seed=seed)
        predicted = demur.sample_labels(proba, seed=seed)
        selector = demur.Selector(proba[:500], y[:500], predicted=predicted[:500])
        decisions = selector.decide(proba[500:], 0.1, predicted=predicted[500:])
        errors.append(demur.metrics.false_decision_proportion(y[500:], decisions))
    assert 0.07 < np.mean(errors) < 0.1 + 3 * np.std(errors) / np.sqrt(60)


def test_other_scores_are_refused_and_a_nan_draws_nothing():
    with pytest.raises(demur.InputError, match=r"position 1.* logits=True"):
        demur.sample_labels([[0.5, 0.5], [3.0, -2.0]])
    assert demur.sample_labels([[np.nan, 1], [0, 1]]).tolist() == [None, 1]
