"""Putting users' numbers, whatever their scale and shape, where a linear model can use them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import each_sliced, either
from demur.inputs.arrays import Floats
from demur.selection.refinement.products import add_product, add_product_of_inverse_squares

# Probabilities that were rounded, or had a constant added, can pass 1 by a little.
_SLACK = 1.01


@dataclass(frozen=True)
class Standard:
    """Gives each column, the last axis, mean 0 and variance 1. A constant column becomes 0."""

    centre: Floats
    factor: Floats

    @classmethod
    def learn(cls, values: Floats) -> Standard:
        rows = tuple(range(values.ndim - 1))
        centre, spread = values.mean(axis=rows), values.std(axis=rows)
        varies = spread > 1e-9 * np.abs(centre)
        return cls(centre, np.divide(1, spread, out=np.zeros_like(spread), where=varies))

    def __call__(self, values: Floats) -> Floats:
        centred = values - self.centre
        centred *= self.factor
        return centred


@dataclass(frozen=True)
class Stretch:
    """A rising map of each column onto finite numbers, which stretches it near any natural end.

    Shares, in 0–1 or 0–100, become log-odds, and other columns of one sign become logs. `floor`
    and `ceiling` are those ends, or infinite. Values are first held between `low` and `high`, and
    a missing one is taken as `typical`.
    """

    floor: Floats
    low: Floats
    typical: Floats
    high: Floats
    ceiling: Floats

    @classmethod
    def learn(cls, values: Floats) -> Stretch:
        return cls(*map(np.array, zip(*map(_describe, values.T), strict=True)))

    def __call__(self, values: Floats) -> Floats:
        held = np.clip(np.where(np.isnan(values), self.typical, values), self.low, self.high)
        has_floor, has_ceiling = np.isfinite(self.floor), np.isfinite(self.ceiling)
        above = np.where(has_floor, held - self.floor, 1)
        below = np.where(has_ceiling, self.ceiling - held, 1)
        return np.where(has_floor | has_ceiling, np.log(above / below), held)


def _describe(column: Floats) -> tuple[float, ...]:
    known = column[np.isfinite(column)]
    if len(known) == 0 or known.min() == known.max():
        return -np.inf, 0.0, 0.0, 0.0, np.inf
    least, low, typical, high, most = np.quantile(known, [0, 0.01, 0.5, 0.99, 1]).tolist()
    reach = high - low or most - least
    floor, low, high, ceiling = -np.inf, low - reach, high + reach, np.inf
    # A value at an end is put half as far from it as the nearest other value.
    if least >= 0:
        floor, low = 0.0, known[known > 0].min() / 2
    if most <= 0 or (least >= 0 and most <= 100 * _SLACK):
        ceiling = 0.0 if most <= 0 else max(most, 1.0 if most <= _SLACK else 100.0)
        high = (known[known < ceiling].max() + ceiling) / 2
        if ceiling:  # or the two ends of a yes-or-no column would meet in the middle
            low, high = min(low, ceiling / 4), max(high, 3 * ceiling / 4)
    return floor, float(low), typical, float(high), ceiling


_ROOT_HALF = np.float64(0.5**0.5).view(np.uint64)
_ONE, _FRACTION = np.float64(1).view(np.uint64), np.uint64(2**52 - 1)
# Of log((1 + s) / (1 − s)) / s in s², highest power first.
_SERIES = tuple(2 / odd for odd in range(19, 0, -2))


@kernel
def take_logs(values: Floats) -> None:
    """Replace numbers that were float32 by their logs, or by −∞ where they are not above 0.

    NumPy's float64 log takes one number at a time on most processors, and this is vectorised.
    """
    for at in each_sliced(0, len(values)):
        value = values[at]
        # Split it into a power of 2 and a factor between √½ and √2.
        bits = np.float64(value).view(np.uint64) + (_ONE - _ROOT_HALF)
        power = np.int32(bits >> np.uint64(52)) - np.int32(1023)
        factor = np.uint64((bits & _FRACTION) + _ROOT_HALF).view(np.float64)
        ratio, series = (factor - 1) / (factor + 1), 0.0
        for term in _SERIES:
            series = series * (ratio * ratio) + term
        log = either(value < np.inf, np.int32(power) * np.log(2.0) + ratio * series, np.inf)
        values[at] = either(value > 0, log, -np.inf)


LANDMARKS = 384
# In more dimensions than this, a few thousand rows are all far apart.
MOST_DIMENSIONS = 48
# The distance at which likeness falls to a quarter, in typical distances between two rows.
REACH = 1.0
# Keeps whitening from blowing up directions in which the rows hardly vary.
RIDGE = 0.03


class Landmarks(NamedTuple):
    """A row's likeness to some rows learnt from, which lets a linear model draw curved borders.

    Likeness is 1 / (1 + d²)², at the distance d between whitened profiles.

    `whitening` is new × old dimensions, and `points` is new dimensions × landmarks.
    """

    whitening: Floats
    points: Floats

    @classmethod
    def learn(cls, profile: Floats) -> Landmarks:
        """Take the first of some standardised rows, which are in random order."""
        variance, axes = np.linalg.eigh(profile.T @ profile / len(profile))
        whitening = axes / np.sqrt(variance + RIDGE)
        typical = np.sqrt(2 * max((variance / (variance + RIDGE)).sum(), 1))
        whitening /= REACH * typical
        points = profile[:LANDMARKS] @ whitening
        return cls(np.ascontiguousarray(whitening.T), np.ascontiguousarray(points.T))

    def __call__(self, profile: Floats) -> Floats:
        """Return rows × landmarks."""
        sums = np.zeros((len(profile), self.points.shape[1]), order="F")
        add_product(sums, *self._terms(profile))
        return np.divide(1, np.square(sums, out=sums), out=sums)

    def add_weighed(self, totals: Floats, profile: Floats, weights: Floats) -> None:
        """Do `totals += self(profile) @ weights.T`."""
        add_product_of_inverse_squares(totals, *self._terms(profile), weights)

    def _terms(self, profile: Floats) -> tuple[Floats, Floats]:
        """Return the factors of 1 + d², as (1 + |point|²) + |place|² − 2 place · point."""
        terms = np.zeros((len(profile), len(self.points) + 2), order="F")
        add_product(place := terms[:, 2:], profile, self.whitening)
        terms[:, 0], terms[:, 1] = 1, sum(place.T**2)
        alone = 1 + (self.points**2).sum(axis=0)
        return terms, np.column_stack([alone, np.ones(len(alone)), -2 * self.points.T])


def smooth_basis(likeness: Floats) -> Floats:
    """Return the Nyström map of the rows learnt from, after which a ridge favours smooth fits."""
    values, vectors = np.linalg.eigh(likeness[: likeness.shape[1]])
    return np.asarray(vectors / np.sqrt(np.maximum(values, 0) + 1e-4))
