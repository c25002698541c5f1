"""A softmax over each row's candidate labels (McFadden's conditional logit), and its fitting.

Every sum runs within one row, in a fixed order. BLAS would round a row differently according to
the block that it came in, and so break ties.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize

from demur.base.kernels import kernel
from demur.inputs.arrays import Floats, Integers, KernelArrays
from demur.selection.refinement.candidates import Candidates

MOST_STEPS = 35
_SUMS = {"reassoc", "contract", "nsz"}


class Coefficients(NamedTuple):
    """A slot's logit is its offset plus three products.

    Attributes:
        evidence: Times the slot's evidence.
        row_evidence: Two vectors, times the row's evidence: for the first slot, and for the last.
        profile: One vector a unit, times as many leading columns of the row's profile.
    """

    evidence: Floats
    row_evidence: Floats
    profile: Floats

    def flat(self) -> Floats:
        return np.concatenate([self.evidence, self.row_evidence.ravel(), self.profile.ravel()])

    def shaped(self, flat: Floats) -> Coefficients:
        """Return views of a flat vector, in these shapes."""
        first, second = self.evidence.size, self.evidence.size + self.row_evidence.size
        row_evidence = flat[first:second].reshape(self.row_evidence.shape)
        return Coefficients(flat[:first], row_evidence, flat[second:].reshape(self.profile.shape))

    def widened(self, width: int) -> Coefficients:
        profile = np.pad(self.profile, ((0, 0), (0, width - self.profile.shape[1])))
        return Coefficients(self.evidence, self.row_evidence, profile)

    def logits(self, found: Candidates, rows: Integers) -> Floats:
        logits = found.offsets[rows]
        _fill_logits(rows, _arrays(found), self, logits)
        return logits


def _arrays(found: Candidates) -> KernelArrays:
    return found.units, found.evidence, found.row_evidence, found.profile


def losses_and_slopes(logits: Floats, outcome: Integers) -> tuple[Floats, Floats]:
    """Return each row's log loss, and its derivative in each logit."""
    true = np.arange(len(logits)), outcome
    shifted = np.maximum(logits - logits.max(axis=1, keepdims=True), -700)
    chances = np.exp(shifted)
    total = chances.sum(axis=1)
    chances /= total[:, None]
    chances[true] -= 1
    return np.log(total) - shifted[true], chances


def fit(
    found: Candidates, outcome: Integers, rows: Integers, prior: Coefficients, start: Coefficients
) -> Coefficients:
    """Return the likeliest weights on these rows, given each one's prior standard deviation."""

    spread, outcome = prior.flat(), outcome[rows]
    # Steps scaled by a rough guess at the curvature converge several times sooner.
    squares = (found.profile[:500, : prior.profile.shape[1]] ** 2).mean(axis=0)
    curvature = prior.shaped(np.ones(len(spread)))
    curvature.profile[:] = squares / max(len(prior.profile), 1)
    step = spread / np.sqrt(1 + 0.05 * len(rows) * curvature.flat() * spread**2)
    free = spread > 0
    penalty = np.divide(step, spread, out=np.zeros_like(step), where=free) ** 2

    def objective(scaled: Floats) -> tuple[float, Floats]:
        losses, slope = losses_and_slopes(prior.shaped(step * scaled).logits(found, rows), outcome)
        flat = np.zeros(len(scaled))
        total = prior.shaped(flat)
        _add_gradient(rows, _arrays(found), total, slope)
        return losses.sum() + (penalty * scaled**2).sum() / 2, step * flat + penalty * scaled

    begin = start.widened(prior.profile.shape[1]).flat()
    begin = np.divide(begin, step, out=np.zeros_like(step), where=free)
    options = {"maxiter": MOST_STEPS, "ftol": 1e-5}
    best = minimize(objective, begin, jac=True, method="L-BFGS-B", options=options).x
    return prior.shaped(step * best)


@kernel(seconds_a_value=1.0, fastmath=_SUMS)
def _dot(weights: Floats, values: Floats) -> float:
    total = 0.0
    for column in range(len(weights)):
        total += weights[column] * values[column]
    return total


@kernel(seconds_a_value=1.0, fastmath=_SUMS)
def _add(totals: Floats, factor: float, values: Floats) -> None:
    for column in range(len(totals)):
        totals[column] += factor * values[column]


@kernel(seconds_a_value=1.0, fastmath=_SUMS)
def _fill_logits(
    rows: Integers, found: KernelArrays, weights: Coefficients, logits: Floats
) -> None:
    (units, evidence, row_evidence, profile), (of_evidence, of_row, of_profile) = found, weights
    for place, row in enumerate(rows):
        for slot in range(units.shape[1]):
            logits[place, slot] += _dot(of_evidence, evidence[row, slot])
            if 0 <= units[row, slot] < len(of_profile):
                logits[place, slot] += _dot(of_profile[units[row, slot]], profile[row])
        logits[place, 0] += _dot(of_row[0], row_evidence[row])
        logits[place, -1] += _dot(of_row[1], row_evidence[row])


@kernel(seconds_a_value=1.0, fastmath=_SUMS)
def _add_gradient(
    rows: Integers, found: KernelArrays, weights: Coefficients, slope: Floats
) -> None:
    (units, evidence, row_evidence, profile), (of_evidence, of_row, of_profile) = found, weights
    for place, row in enumerate(rows):
        for slot in range(units.shape[1]):
            if abs(slope[place, slot]) > 1e-6:  # most slots of most rows are far less likely
                _add(of_evidence, slope[place, slot], evidence[row, slot])
                if 0 <= units[row, slot] < len(of_profile):
                    _add(of_profile[units[row, slot]], slope[place, slot], profile[row])
        _add(of_row[0], slope[place, 0], row_evidence[row])
        _add(of_row[1], slope[place, -1], row_evidence[row])
