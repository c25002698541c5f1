"""Which rows to learn from: doubtful ones that differ from each other, and a few others."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from demur.inputs.arrays import Floats, Integers

# Clustering grows with the square of a round's size, and a large round is varied without it.
MOST_CLUSTERS = 1500
MOST_CANDIDATES = 12_000


def spread_out(
    candidates: Integers,
    place: Callable[[Integers], Floats] | None,
    size: int,
    random: np.random.Generator,
    weights: Floats | None = None,
) -> Integers:
    """Cluster the candidates, and take the most typical of each cluster; then the first others."""
    candidates, chosen = candidates[: max(size, MOST_CANDIDATES)], np.empty(0, np.int64)
    if place is not None and 0 < size < len(candidates) and size <= MOST_CLUSTERS:
        points = place(candidates)
        means = KMeans(
            size, init="random", n_init=1, max_iter=6, random_state=random.integers(2**31)
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal rows
            means.fit(
                points, sample_weight=None if weights is None else weights[: len(points)] + 1e-9
            )
        offset = ((points - means.cluster_centers_[means.labels_]) ** 2).sum(axis=1)
        order = np.argsort(
            offset if weights is None else offset * TYPICAL - np.log(weights[: len(points)] + 1e-9),
            kind="stable",
        )
        chosen = order[np.unique(means.labels_[order], return_index=True)[1]]
    others = np.delete(np.arange(len(candidates)), chosen)
    return candidates[np.append(chosen, others)[:size]]


TYPICAL = 3.0


def to_learn_from(
    order: Integers,
    risk: Floats,
    place: Callable[[Integers], Floats] | None,
    size: int,
    *,
    breadth: float,
    explored: int,
    random: np.random.Generator,
) -> Integers:
    """Choose from among the first `breadth` × `size` of `order`.

    `explored` of them are drawn from all the others instead, to test the model where it is sure.
    """
    candidates = order[: round(breadth * size)]
    chosen = spread_out(candidates, place, size - explored, random, risk[candidates])
    luck = random.exponential(size=len(risk)) / np.sqrt(risk + risk.mean() / 10 + 1e-30)
    luck[chosen] = np.inf
    return random.permutation(np.append(chosen, np.argsort(luck)[:explored]))
