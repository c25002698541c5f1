"""The learner's closed forms and forecasts, against literal versions."""

import numpy as np
import pytest
from sklearn import kernel_ridge

from demur.labelling import certificate, vectors
from demur.labelling.kernel_ridge import KernelRidge, Shape
from demur.labelling.outlook import outlook
from tests.labelling.pools import blobs
from tests.reference.campaign import review

X, Y = blobs(60)
POINTS, TARGETS = X.astype(np.float32), np.eye(3)[Y] - 1 / 3


def test_kernel_ridge_matches_scikit_learn():
    model, _ = KernelRidge.fit(POINTS, TARGETS, Shape(0.7), 0.2, 60, 60)
    theirs = kernel_ridge.KernelRidge(alpha=0.2, kernel="rbf", gamma=0.7).fit(X, TARGETS)
    assert np.allclose(model(POINTS + 0.1), theirs.predict(X + 0.1), atol=1e-3)


@pytest.mark.parametrize("centres", [60, 20])
@pytest.mark.parametrize("shape", [Shape(0.7), Shape(0.3, peak=True)])
def test_left_out_scores_are_those_of_a_model_trained_without_the_row(centres, shape):
    _, left_out = KernelRidge.fit(POINTS, TARGETS, shape, 0.2, centres, 10)
    for row in range(10):
        others = np.arange(60) != row
        model, _ = KernelRidge.fit(POINTS[others], TARGETS[others], shape, 0.2, centres, 0)
        assert np.allclose(left_out[row], model(POINTS[[row]])[0], atol=0.01)


def test_neighbours_in_parts_of_a_pool_are_mostly_the_true_ones(monkeypatch):
    points = blobs(2000)[0]
    true = vectors._neighbours(points)
    monkeypatch.setattr(vectors, "MOST_DISTANCES", 2000 * 300)
    shared = [len({*a} & {*b}) for a, b in zip(true, vectors._neighbours(points), strict=True)]
    assert 0.85 < np.mean(shared) / true.shape[1] < 1


def test_the_audit_that_is_planned_costs_about_what_is_forecast_and_less_than_others():
    random, rows, budget = np.random.default_rng(0), 1000, 50
    risk = 0.5 * np.exp(-np.arange(rows) / 200)
    planned = outlook(risk, budget, 0.05)

    def cost(audited):
        costs = []
        for _ in range(40):
            wrong = {*np.flatnonzero(random.random(rows) < risk).tolist()}
            audit = {*random.choice(rows, audited, replace=False).tolist()}
            allowed = certificate.allowed_errors(rows, audited, budget, 0.05, random.random())
            costs.append(audited + len(review(range(rows), audit, wrong, allowed, budget)))
        return np.mean(costs)

    assert cost(planned.audited) == pytest.approx(planned.needed, rel=0.15)
    assert planned.needed < min(cost(planned.audited // 4), cost(planned.audited * 4))
