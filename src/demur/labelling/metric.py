"""Distances in which each class is tight, and far from the others (discriminant analysis)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy from scipy import sparse

from demur.inputs.arrays import Codes, Floats

MOST_WHITENED_COLUMNS = 64
# With many columns and few classes, the directions that part the classes are mostly noise.
FEWEST_CLASSES, MOST_COLUMNS = 10, 1024
SHRINKAGE = 0.3


@dataclass(frozen=True)
class Metric:
    """Centres and stretches points, so that their mean squared length is about 1."""

    centre: Floats
    stretch: Floats | None = None
    is_angular: bool = False

    @classmethod
    def of(cls, points: Floats, codes: Codes, unlabelled: Callable[[], Floats]) -> Metric:
        rows, width = points.shape
        if width <= MOST_WHITENED_COLUMNS:
            centre = points.mean(axis=0)
            stretch = _whitening(points - _means(points, codes)[codes], 0.01 + 2 * width / rows)
            spread = np.sqrt((((points - centre) @ stretch) ** 2).sum(axis=1).mean())
            return cls(centre, (stretch / spread).astype(np.float32) if spread > 1e-6 else None)
        if len(np.unique(codes)) < FEWEST_CLASSES or width > MOST_COLUMNS:
            return cls(points.mean(axis=0))
        # The labelled rows are too few and too odd for this, so others join them, labelled roughly.
        others = unlabelled()
        centre = others.mean(axis=0)
        own, others = points - centre, others - centre
        counts = np.bincount(codes)[:, None]
        gram = own.T @ own + 0.2 * np.eye(width)
        guessed = (
            others @ np.linalg.solve(gram, (counts * _means(own, codes)).T).astype(np.float32)
        ).argmax(axis=1)
        points, codes = np.vstack([own, others]), np.append(codes, guessed)
        means = _means(points, codes)
        stretch = _whitening(points - means[codes], SHRINKAGE)
        apart = means[np.unique(codes)] @ stretch
        spreads, directions = np.linalg.eigh(apart.T @ apart)
        stretch = (
            stretch
            @ directions
            * (np.maximum(spreads, 0) / (spreads.mean() + 1e-30) + SHRINKAGE) ** 0.25
        )
        return cls(centre, stretch.astype(np.float32), is_angular=True)

    @classmethod
    def weighted(cls, points: Floats, relevance: Floats) -> Metric:
        """Shrink each column by how little use it is."""
        weights = relevance / (points.std(axis=0) + 1e-6)
        spread = np.linalg.norm(weights * points.std(axis=0)) + 1e-30
        return cls(points.mean(axis=0), np.diag(weights / spread).astype(np.float32))

    def __call__(self, points: Floats) -> Floats:
        points = points - self.centre
        if self.stretch is not None:
            points = points @ self.stretch
        if self.is_angular:
            points /= np.sqrt(np.einsum("ij,ij->i", points, points) + np.float32(1e-20))[:, None]
        return points


def _means(points: Floats, codes: Codes) -> Floats:
    shares = (1 / np.bincount(codes)[codes]).astype(np.float32)
    return np.asarray(sparse.csr_array((shares, (codes, np.arange(len(codes))))) @ points)


def _whitening(within: Floats, shrinkage: float) -> Floats:
    spreads, directions = np.linalg.eigh((within.T @ within).astype(float) / len(within))
    return np.asarray(
        directions / np.sqrt(np.maximum(spreads, 0) + shrinkage * spreads.mean() + 1e-9)
    )
