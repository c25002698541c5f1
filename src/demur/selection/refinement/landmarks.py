"""A row's likeness to some rows learnt from: what lets a linear model draw curved borders."""

from dataclasses import dataclass

import numpy as np

from demur.base.kernels import kernel
from demur.inputs.arrays import Floats

LANDMARKS = 384
# In more dimensions than this, a few thousand rows are all far apart.
MOST_DIMENSIONS = 48
# The distance at which likeness falls to a quarter, in typical distances between two rows.
REACH = 1.0
# Keeps whitening from blowing up directions in which the rows hardly vary.
RIDGE = 0.03


@dataclass(frozen=True)
class Landmarks:
    """Likeness is 1 / (1 + d²)², at the distance d between whitened profiles.

    `whitening` is new × old dimensions, and `points` is new dimensions × landmarks.
    """

    whitening: Floats
    points: Floats

    @classmethod
    def learn(cls, profile: Floats) -> "Landmarks":
        """Take the first of some standardised rows, which are in random order."""
        variance, axes = np.linalg.eigh(profile.T @ profile / len(profile))
        whitening = axes / np.sqrt(variance + RIDGE)
        typical = np.sqrt(2 * max((variance / (variance + RIDGE)).sum(), 1))
        whitening /= REACH * typical
        points = profile[:LANDMARKS] @ whitening
        return cls(np.ascontiguousarray(whitening.T), np.ascontiguousarray(points.T))

    def __call__(self, profile: Floats) -> Floats:
        likeness = np.zeros((len(profile), self.points.shape[1]))
        _fill_likeness(profile, self.whitening, self.points, likeness)
        return likeness


def smooth_basis(likeness: Floats) -> Floats:
    """Return the Nyström map of the rows learnt from, after which a ridge favours smooth fits."""
    values, vectors = np.linalg.eigh(likeness[: likeness.shape[1]])
    return np.asarray(vectors / np.sqrt(np.maximum(values, 0) + 1e-4))


@kernel(fastmath={"contract"})
def _fill_likeness(profile: Floats, whitening: Floats, points: Floats, likeness: Floats) -> None:
    for row in range(len(profile)):
        line = likeness[row]
        for axis in range(len(points)):
            place = 0.0
            for column in range(profile.shape[1]):
                place += whitening[axis, column] * profile[row, column]
            for point in range(len(line)):
                line[point] += (place - points[axis, point]) ** 2
        for point in range(len(line)):
            line[point] = 1 / (1 + line[point]) ** 2
