"""The running example of the conformal notes: a cubic, with noise that grows away from 0."""

from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

import demur
from demur import metrics
from reproductions.experiment import Array

ALPHA = 0.1
GRID = np.linspace(-2, 2, 200)


def powers(x: Any) -> Array:
    """Return x, x² and x³. Outside a pipeline, they let demur use ridge's closed forms."""
    return np.vander(x, 4, increasing=True)[:, 1:]


def mean(x: Array) -> Array:
    return np.polyval([-0.4, 0, 1.5, 0], x)


def draw(rows: int, rng: np.random.Generator, growth: float = 0.6) -> tuple[Array, Array]:
    """Return the powers of a uniform x, and y."""
    return observe(rng.uniform(-2, 2, rows), rng, growth)


def observe(x: Array, rng: np.random.Generator, growth: float = 0.6) -> tuple[Array, Array]:
    return powers(x), rng.normal(mean(x), 0.3 + growth * np.abs(x))


def ridge() -> Ridge:
    return Ridge(alpha=0.1)


def split(model: Any, rng: np.random.Generator) -> demur.SplitConformalRegressor:
    """Train on half of the rows and calibrate on the other half, as the notes do."""
    return demur.SplitConformalRegressor(
        model, alpha=ALPHA, holdout_size=0.5, random_state=seed(rng)
    )


def seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**32))


def measured(y: Array, intervals: demur.Intervals) -> dict[str, Any]:
    return {"coverage": metrics.coverage(y, intervals), "width": metrics.mean_width(intervals)}


def binned(x: Array, y: Array, intervals: demur.Intervals, edges: Array) -> list[dict[str, Any]]:
    """Return the coverage between each two edges, none of which may be without rows."""
    found = metrics.coverage_by_feature(y, intervals, x, bins=edges[1:-1].tolist())
    middles = ((edges[1:] + edges[:-1]) / 2).round(6)
    return [{"x": at, "coverage": share} for at, share in zip(middles, found.values(), strict=True)]
