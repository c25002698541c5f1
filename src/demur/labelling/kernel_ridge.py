"""Kernel ridge regression on the classes, tuned by its exact leave-one-out scores.

scikit-learn's has no such scores, and takes distances in double precision at a third of the speed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import cho_solve, get_lapack_funcs
lazy from scipy.special import logsumexp

from demur.inputs.arrays import Codes, Floats

MOST_ROWS_TO_TUNE = 900
ROWS_AT_ONCE = 2048
PENALTIES = 0.02, 0.2, 1.5


class Shape(NamedTuple):
    """exp(−gamma · distance²), or with a `peak` exp(−gamma · distance)."""

    gamma: float
    peak: bool = False

    def of(self, squared: Floats) -> Floats:
        """Turn squared distances into similarities, in place."""
        if self.peak:
            np.sqrt(np.maximum(squared, 0, out=squared), out=squared)
        squared *= np.float32(-self.gamma)
        # Smaller numbers would be denormal, which is slow.
        return np.asarray(np.exp(np.maximum(squared, np.float32(-20), out=squared), out=squared))


SHAPES = Shape(0.4), Shape(1.2), Shape(3.5), Shape(0.3, peak=True)


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """Return them by one product of matrices, with the squared lengths as two more columns."""
    lengths = [np.einsum("ij,ij->i", own, own)[:, None] for own in (points, centres)]
    left = np.hstack([points, lengths[0], np.ones_like(lengths[0])])
    return np.asarray(left @ np.hstack([-2 * centres, np.ones_like(lengths[1]), lengths[1]]).T)


def _factor(matrix: Floats, penalty: float) -> Floats:
    """Return the Cholesky factor of matrix + penalty · I, or a larger penalty if rounding needs."""
    own = matrix.T.copy(order="F")
    own[np.diag_indices_from(own)] += penalty
    factor, failed = get_lapack_funcs("potrf", [own])(own, lower=True, overwrite_a=True)
    return _factor(matrix, 10 * penalty) if failed and penalty < 1e6 else factor


def _inverse(factor: Floats) -> Floats:
    return np.asarray(get_lapack_funcs("trtri", [factor])(factor, lower=True)[0])


def _solve(similar: Floats, targets: Floats, penalty: float, checked: int) -> tuple[Floats, Floats]:
    """Return the weights, and the scores of each of the last rows as if it had been left out.

    That takes the diagonal of the inverse, and for the last rows only a corner of the factor.
    """
    factor, last = _factor(similar, penalty), slice(len(targets) - checked, None)
    weights = cho_solve((factor, True), targets.astype(np.float32), check_finite=False)
    corner = _inverse(factor[last, last]) if checked else factor[last, last]
    return weights, targets[last] - weights[last] / np.einsum("ij,ij->j", corner, corner)[:, None]


def _log_loss(scores: Floats, codes: Codes) -> float:
    """Return how badly scores rank the true classes, at the temperature that suits them best."""
    gaps = (scores - scores[np.arange(len(codes)), codes, None]).astype(np.float32)
    return min(float(logsumexp(gaps * heat, axis=1).mean()) for heat in (1.5, 3, 5, 8, 12, 20))


def tune(
    views: list[Floats], targets: Floats, codes: Codes, base: Floats
) -> tuple[int, Shape, float]:
    """Return the view of the rows, the shape and the penalty that predict left-out rows best.

    `targets` are what is to be added to the scores in `base`.
    """
    some = slice(None, None, -(-len(codes) // MOST_ROWS_TO_TUNE))
    distances = [squared_distances(view[some], view[some]) for view in views]

    def loss(view: int, shape: Shape, penalty: float) -> float:
        left_out = _solve(
            shape.of(distances[view].copy()), targets[some], penalty, len(codes[some])
        )[1]
        return _log_loss(base[some] + left_out, codes[some])

    last = len(views) - 1
    tried = {(last, *own): loss(last, *own) for own in ((s, p) for s in SHAPES for p in PENALTIES)}
    _, shape, penalty = min(tried, key=tried.__getitem__)
    tried |= {(view, shape, penalty): loss(view, shape, penalty) for view in range(last)}
    return min(tried, key=tried.__getitem__)


@dataclass(frozen=True)
class KernelRidge:
    centres: Floats
    shape: Shape
    weights: Floats

    @classmethod
    def fit(
        cls,
        points: Floats,
        targets: Floats,
        shape: Shape,
        penalty: float,
        most_centres: int,
        checked: int,
    ) -> tuple[KernelRidge, Floats]:
        """Return the model, and the leave-one-out scores of the first `checked` rows.

        Beyond `most_centres` rows, the last of them serve as centres for all (Nyström's method).
        """
        centres = points[::-1][:most_centres]
        similar = shape.of(squared_distances(centres, centres))
        if len(points) <= most_centres:
            weights, left_out = _solve(similar, targets[::-1], penalty, checked)
            return cls(centres.copy(), shape, weights), left_out[::-1]
        basis = _inverse(_factor(similar, 0.01)).T

        def features(rows: slice) -> Floats:
            return shape.of(squared_distances(points[rows], centres)) @ basis

        gram, moments = np.zeros((len(centres),) * 2), np.zeros((len(centres), targets.shape[1]))
        for start in range(0, len(points), 4 * ROWS_AT_ONCE):
            own = features(rows := slice(start, start + 4 * ROWS_AT_ONCE))
            gram += own.T @ own
            moments += own.T @ targets[rows]
        root = _inverse(_factor(gram, penalty)).astype(np.float32)
        projected, first = root @ moments.astype(np.float32), features(slice(checked)) @ root.T
        leverage = np.minimum(np.einsum("ij,ij->i", first, first), 0.999)[:, None]
        left_out = (first @ projected - leverage * targets[:checked]) / (1 - leverage)
        return cls(centres, shape, (basis @ (root.T @ projected)).astype(np.float32)), left_out

    def __call__(self, points: Floats) -> Floats:
        return np.asarray(self.shape.of(squared_distances(points, self.centres)) @ self.weights)
