"""Class probabilities from a support vector machine, by LIBSVM's recipe.

scikit-learn has deprecated `SVC(probability=True)`, and its replacement calibrates one-against-all
votes, which is another model.
"""

from itertools import combinations

import numpy as np
from scipy.special import expit
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from reproductions.experiment import Array


def svm_probabilities(X: Array, y: Array, new: Array, kernel: str) -> Array:
    """Train on labels 0…K−1, K ≥ 3, with default settings, and score the `new` rows."""
    settings = {"gamma": 1 / (X.shape[1] * X.var())} if kernel == "rbf" else {}
    # One matrix product serves all six fits, each of which would work out its own kernel.
    gram = pairwise_kernels(X, metric=kernel, **settings)
    model = SVC(kernel="precomputed", decision_function_shape="ovo")
    unseen = np.empty((len(y), y.max() * (y.max() + 1) // 2))
    for train, test in StratifiedKFold(5).split(X, y):
        model.fit(gram[np.ix_(train, train)], y[train])
        unseen[test] = model.decision_function(gram[np.ix_(test, train)])
    margins = model.fit(gram, y).decision_function(pairwise_kernels(new, X, kernel, **settings))

    classes = len(model.classes_)
    wins = np.zeros((len(new), classes, classes))
    for pair, (first, second) in enumerate(combinations(range(classes), 2)):
        rows = (y == first) | (y == second)
        slope, offset = _platt(unseen[rows, pair], y[rows] == first)
        wins[:, first, second] = expit(slope * margins[:, pair] + offset).clip(1e-7, 1 - 1e-7)
        wins[:, second, first] = 1 - wins[:, first, second]
    return _coupled(wins)


def _platt(margins: Array, won: Array) -> Array:
    """Fit a sigmoid by Newton's method, to targets softened so that the slope stays finite."""
    targets = np.where(won, (won.sum() + 1) / (won.sum() + 2), 1 / ((~won).sum() + 2))
    design, line = np.column_stack([margins, np.ones(len(won))]), np.zeros(2)
    for _ in range(50):
        chance = expit(design @ line)
        curvature = design.T * (chance * (1 - chance)) @ design
        step = np.linalg.solve(curvature, design.T @ (targets - chance))
        line += step
        if np.abs(step).max() < 1e-6:
            break
    return line


def _coupled(wins: Array) -> Array:
    """Find the p that sums to 1 and minimises the sum of (wins[j, i]·p[i] − wins[i, j]·p[j])²."""
    rows, classes = wins.shape[:2]
    system, diagonal = np.ones((rows, classes + 1, classes + 1)), np.arange(classes)
    system[:, :-1, :-1] = -wins * wins.transpose(0, 2, 1)
    system[:, diagonal, diagonal] = (wins**2).sum(axis=1)
    system[:, -1, -1] = 0
    return np.linalg.solve(system, np.eye(classes + 1)[-1])[:, :-1]
