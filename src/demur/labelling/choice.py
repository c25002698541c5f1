"""Which rows to learn from: doubtful ones that differ from each other, and a few others."""

from collections.abc import Callable

import numpy as np
lazy from sklearn.cluster import KMeans

from demur.base.threads import one_thread
from demur.inputs.arrays import Floats, Integers
from demur.labelling.examples import early_rounds

# Clustering grows with the square of a round's size, and a large round is varied without it.
MOST_CLUSTERS = 1500
MOST_CANDIDATES = 12_000


def spread_out(
    candidates: Integers,
    place: Callable[[Integers], Floats] | None,
    size: int,
    random: np.random.Generator,
    risk: Floats | None = None,
) -> Integers:
    """Cluster the candidates, and take a typical, risky one of each cluster; then the first others.

    References:
        Zhdanov (2019), "Diverse Mini-Batch Active Learning".
    """
    candidates, chosen = candidates[: max(size, MOST_CANDIDATES)], np.empty(0, np.int64)
    if place is not None and 0 < size < len(candidates) and size <= MOST_CLUSTERS:
        points = place(candidates)
        weights = np.ones(len(points)) if risk is None else risk[candidates] + 1e-9
        seed = random.integers(2**31)
        means = KMeans(size, init="random", n_init=1, max_iter=6, random_state=seed)
        with early_rounds(), one_thread():
            means.fit(points, sample_weight=weights)
        oddness = ((points - means.cluster_centers_[means.labels_]) ** 2).sum(axis=1)
        order = np.argsort(2 * oddness - np.log(weights), kind="stable")
        chosen = order[np.unique(means.labels_[order], return_index=True)[1]]
    others = np.delete(np.arange(len(candidates)), chosen)
    return candidates[np.append(chosen, others)[:size]]


def explore(risk: Floats, chosen: Integers, size: int, random: np.random.Generator) -> Integers:
    """Draw rows that are not yet chosen: any, but the riskier more often."""
    luck = random.exponential(size=len(risk)) / np.sqrt(risk + risk.mean() / 10 + 1e-30)
    luck[chosen] = np.inf
    return np.argsort(luck)[:size]
