"""From one model's answer, or from both, to one label and the chance that it is right."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import expit, ndtri

from demur.inputs.arrays import Array, Floats, Mask
from demur.selection.holdout import OFF_SCALE

KNOTS = 25
# Each logistic curve's coefficients are drawn towards these: a constant, and a slope in each
# model's confidence. The rows are the cheap model alone, both in agreement, and where they differ
# the cheap one's label and the costly one's.
PRIOR = np.array([[1.0, 1.0, 0.0], [1.5, 0.7, 0.7], [-1.0, 0.5, -0.5], [0.0, -0.5, 0.7]])
PRIOR_SPREAD = np.array([3.0, 1.0, 1.0])
# Rows that are not sent on keep the cheap model's order, whatever a few rows suggest.
LEAST_SLOPE = 0.05
NEWTON_STEPS = 25


@dataclass(frozen=True)
class RankScale:
    """Puts confidences of any kind on one scale: the normal quantile of their rank."""

    knots: Floats
    heights: Floats

    @classmethod
    def of(cls, confidence: Floats) -> RankScale:
        ordered = np.sort(confidence[np.isfinite(confidence)])
        if not (rows := len(ordered)):
            return cls(np.zeros(1), np.zeros(1))
        shares = expit(np.linspace(-1, 1, KNOTS) * np.log(2 * rows))
        knots = np.unique(ordered[(shares * rows).astype(int)])
        ranks = ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")
        return cls(knots, ndtri(ranks / (2 * rows)))

    def __call__(self, confidence: Floats) -> Floats:
        """Past the knots it still rises, by less than 1, so that no order is lost."""
        low, high = self.knots[[0, -1]]
        beyond = (confidence - confidence.clip(low, high)) / (high - low or 1)
        inside = np.interp(confidence, self.knots, self.heights)
        return np.asarray(inside + np.arctan(beyond) / 2)

    def above(self, confidence: Floats) -> int:
        """Count those above all that it was made from."""
        return int(np.count_nonzero(confidence > self.knots[-1]))

    def off_scale(self, confidence: Floats) -> int:
        """Count those like 92 among 0.92s, of which even one would be wrongly trusted."""
        is_unit = self.knots[0] >= 0 and self.knots[-1] <= 1
        return int(np.count_nonzero(confidence > OFF_SCALE)) if is_unit else 0


@dataclass(frozen=True)
class Merger:
    """Four logistic curves, as in `PRIOR`."""

    cheap: RankScale
    costly: RankScale
    coefficients: Floats

    @classmethod
    def learn(
        cls, cheap: Floats, costly: Floats, agree: Mask, cheap_right: Mask, costly_right: Mask
    ) -> Merger:
        """Fit to rows that the cheap model answered. NaN is where the costly one did not."""
        scales = RankScale.of(cheap), RankScale.of(costly)
        both = np.column_stack([np.ones(len(cheap)), scales[0](cheap), scales[1](costly)])
        alone, given = np.nan_to_num(both) * [1, 1, 0], ~np.isnan(costly)
        same, differ = given & agree, given & ~agree
        lessons = [
            (alone, cheap_right),
            (both[same], costly_right[same]),
            (both[differ], cheap_right[differ]),
            (both[differ], costly_right[differ]),
        ]
        fits = np.array([_logistic(*own, prior) for own, prior in zip(lessons, PRIOR, strict=True)])
        fits[0, 1] = max(fits[0, 1], LEAST_SLOPE)
        return cls(*scales, fits)

    def alone(self, cheap: Floats) -> Floats:
        """Return the chance that the cheap label is right, by its confidence alone."""
        constant, slope, _ = self.coefficients[0]
        return np.asarray(expit(constant + slope * self.cheap(cheap)))

    def together(self, cheap: Floats, costly: Floats, agree: Mask) -> tuple[Floats, Floats]:
        """Return the chance that the cheap label is right, and that the costly one is."""
        first, second = self.cheap(cheap), self.costly(costly)
        # No matrix product, whose rounding could depend on where a row stands.
        same, ours, theirs = (
            expit(a + b * first + c * second) for a, b, c in self.coefficients[1:]
        )
        return np.where(agree, same, ours), np.where(agree, same, theirs)


def _logistic(features: Array, right: Mask, prior: Floats) -> Floats:
    """Return the posterior mode under a normal prior, by Newton's method with short steps."""
    own, precision = prior.copy(), PRIOR_SPREAD**-2
    for _ in range(NEWTON_STEPS):
        chance = expit(features @ own)
        slope = features.T @ (right - chance) - precision * (own - prior)
        curvature = (features.T * chance * (1 - chance)) @ features + np.diag(precision)
        step = np.linalg.solve(curvature, slope)
        own += step / max(1, np.abs(step).max())
    return own
