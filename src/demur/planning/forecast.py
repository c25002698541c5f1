"""How much would be accepted with another number of labels, by simulation from a pilot.

Resampling the pilot would repeat its luck: if its surest rows show no error, nor would any copies
of them. So the chance of an error is fitted as a smooth curve over the scores' ranks, and
each trial draws a curve from what the pilot leaves open, and then a hold-out from that curve.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from statistics import NormalDist

import numpy as np

from demur.inputs.arrays import Floats, Integers, Mask
from demur.selection.calibration_set import CalibrationSet, per_level
from demur.selection.cutoffs import find_cutoffs
from demur.selection.psp import Buckets, StepUp

TRIALS = 100
FEWEST_TRIALS = 10
# What one estimate may cost, in rows drawn, and what a rule pays for each stratum.
ROWS_AN_ESTIMATE = 600_000
ROWS_A_STRATUM = 500
BATCH_ROWS = 5_000
MOST_PILOT_ROWS = 50_000
# The curve's log-odds bend at these normal scores, by about BEND each.
KNOTS = np.array([-1.5, -0.75, 0, 0.75, 1.5])
BEND = 0.7


@dataclass(frozen=True)
class Estimate:
    """A share of the batch: its mean over the trials, and the range of the middle 80% of them."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, shares: Floats) -> Estimate:
        return cls(float(shares.mean()), *np.quantile(shares, [0.1, 0.9]).tolist())


@dataclass(frozen=True)
class Acceptance:
    """The share of a large batch that is expected to be accepted, with `labels` rows in all."""

    labels: int
    psp: Estimate
    rule: Estimate


def share_accepted(
    holdout: CalibrationSet,
    levels: Sequence[Fraction],
    confidence: Fraction | None = None,
    like: CalibrationSet | None = None,
) -> float:
    """Return what PSP, or a rule of this confidence, accepts of a large batch.

    `levels` has each stratum's alpha. The batch has the scores of `like`, or else of `holdout`.
    """
    batch = holdout if like is None else like
    if confidence is not None:
        cutoffs = find_cutoffs(holdout, levels, confidence)
        return float(np.mean(batch.score > cutoffs[batch.stratum]))
    buckets = Buckets(holdout)
    counts = buckets.count(buckets.of(batch.score, batch.stratum))
    accepts = StepUp(buckets, counts, levels, guard=True, is_large=True).accepts
    return float(counts[accepts].sum() / counts.sum())


class AcceptanceForecast:
    """Simulated hold-outs of any size that are like a pilot."""

    def __init__(self, pilot: CalibrationSet, seed: int) -> None:
        self._pilot, self._seed = pilot, seed
        random = np.random.default_rng(seed)
        self._rows = random.permutation(len(pilot.score))[:MOST_PILOT_ROWS]
        self._stratum, wrong = pilot.stratum[self._rows], pilot.is_error[self._rows]
        _, place, ties = np.unique(pilot.score[self._rows], return_inverse=True, return_counts=True)
        self._rank, self._untied = (ties.cumsum() - ties / 2)[place], ties[place] == 1
        self._order = np.lexsort((self._rank, self._stratum))
        normal = np.vectorize(NormalDist().inv_cdf)(self._rank / len(wrong))[:, None]
        self._basis = np.hstack([np.ones_like(normal), normal, np.maximum(normal - KNOTS, 0)])
        self._curves = _plausible_curves(self._basis, wrong, random)

        # Strata err more or less often than the curve says, by a gamma-distributed factor.
        chance = _chance(self._basis @ self._curves.mean(axis=0))
        seen, expected = (np.bincount(self._stratum, weights) for weights in (wrong, chance))
        excess = ((seen - expected) ** 2).sum() - (chance * (1 - chance)).sum()
        prior = 1 / np.clip(excess / (expected**2).sum(), 0.1, 1)
        self._factor = (prior + seen, 1 / (prior + expected)) if len(seen) > 1 else None

    def estimates(
        self, sizes: Iterable[int], levels: Sequence[Fraction], *confidences: Fraction | None
    ) -> Iterator[tuple[int, list[Estimate]]]:
        """Yield each number of labels, and what a rule of each confidence accepts. None is PSP."""
        limits = cache(lambda: np.array([self._limit(trial, levels) for trial in range(TRIALS)]))
        for labels in sizes:
            cost = labels + ROWS_A_STRATUM * min(self._pilot.strata, labels // 20)
            trials = int(np.clip(ROWS_AN_ESTIMATE // cost, FEWEST_TRIALS, TRIALS))
            found = [self._trial(trial, labels, levels, confidences) for trial in range(trials)]
            shares = np.transpose(found)
            # So few curves may be better or worse than the others.
            if trials < TRIALS and (own := limits()[:trials].mean()):
                shares = np.minimum(shares * limits().mean() / own, 1)
            yield labels, list(map(Estimate.of, shares))

    def _trial(
        self,
        trial: int,
        labels: int,
        levels: Sequence[Fraction],
        confidences: Sequence[Fraction | None],
    ) -> list[float]:
        # Every size meets the same curves, and each hold-out begins with the smaller ones, so that
        # estimates differ by the size alone.
        chance = self._chances(trial)
        of_batch, of_rows, of_errors = np.random.default_rng([self._seed, trial]).spawn(3)
        every = np.resize(self._order, len(self._order) * -(-BATCH_ROWS // len(self._order)))
        batch = self._draw_rows(every, chance, of_batch)
        holdout = self._draw_rows(of_rows.integers(len(chance), size=labels), chance, of_errors)
        return [share_accepted(holdout, levels, own, batch) for own in confidences]

    def risks(self, trial: int, rows: int) -> dict[int, Floats]:
        """Return the chances of error in a batch of this size by stratum, from the least sure."""
        order = self._order[(2 * np.arange(rows) + 1) * len(self._order) // (2 * rows)]
        strata, firsts = np.unique(self._stratum[order], return_index=True)
        risks = np.split(self._chances(trial)[order], firsts[1:])
        return dict(zip(strata.tolist(), risks, strict=True))

    def _limit(self, trial: int, levels: Sequence[Fraction]) -> float:
        """Return about what endless labels would accept."""
        stratum = self._stratum[self._order]
        excess = self._chances(trial)[self._order] - per_level(levels)[stratum]
        surer = np.append(np.cumsum(excess[::-1])[::-1], 0)
        return float(np.mean(surer[:-1] <= surer[np.cumsum(np.bincount(stratum))[stratum]]))

    def _chances(self, trial: int) -> Floats:
        log_odds = self._basis @ self._curves[trial]
        if self._factor is not None:
            random = np.random.default_rng([self._seed, trial])
            log_odds += np.log(random.gamma(*self._factor))[self._stratum]
        return _chance(log_odds)

    def _draw_rows(
        self, rows: Integers, chance: Floats, random: np.random.Generator
    ) -> CalibrationSet:
        error, jitter = random.random((len(rows), 2)).T
        return replace(
            self._pilot,
            is_error=error < chance[rows],
            stratum=self._stratum[rows],
            # Copies of one row must not tie, unless the model's own scores do.
            score=self._rank[rows] + self._untied[rows] * (jitter - 0.5),
        )


def _chance(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)


def _plausible_curves(basis: Floats, wrong: Mask, random: np.random.Generator) -> Floats:
    """Draw a curve for each trial from the posterior of a logistic regression."""
    precision = np.array([5.0, 1.5, *[BEND] * len(KNOTS)]) ** -2
    curve = np.zeros(basis.shape[1])
    for _ in range(50):  # Newton's method
        chance = _chance(basis @ curve)
        curvature = (basis.T * (chance * (1 - chance))) @ basis + np.diag(precision)
        step = np.linalg.solve(curvature, basis.T @ (wrong - chance) - precision * curve)
        curve += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    # A normal law about the mode allows far too many errors where none was seen, so its draws are
    # resampled by how well they fit the pilot.
    noise = random.standard_normal((min(2_000, 5_000_000 // len(wrong)), len(curve)))
    curves = curve + noise @ np.linalg.cholesky(np.linalg.inv(curvature)).T
    signed = np.where(wrong[:, None], -basis, basis)
    misfit = np.array([np.logaddexp(0, signed @ each).sum() for each in curves])
    log_weights = ((noise**2).sum(axis=1) - curves**2 @ precision) / 2 - misfit
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(curves[random.choice(len(curves), TRIALS, p=weights / weights.sum())])
