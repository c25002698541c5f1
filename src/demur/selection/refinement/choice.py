"""A softmax over each row's candidate labels (McFadden's conditional logit), and its fitting."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.sparse import csc_array

from demur.inputs.arrays import Floats, Integers
from demur.selection.refinement.candidates import Candidates
from demur.selection.refinement.products import add_product, chosen_products
from demur.selection.refinement.transforms import Landmarks

MOST_STEPS = 35
FEW_UNITS = 128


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

    @property
    def has_few_units(self) -> bool:
        """Whether it is quicker to weigh a row by every unit than to fetch those of its slots."""
        return len(self.profile) <= FEW_UNITS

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

    def logits(
        self,
        found: Candidates,
        landmarks: Landmarks | None = None,
        add: Callable[[Floats, Floats, Floats], None] = add_product,
    ) -> Floats:
        """Return rows × slots.

        With `landmarks`, the profile still lacks its likeness to them, which is slow to hold.
        `add` may be a quicker `add_product`, where ties do not matter.
        """
        logits, (units, width) = found.offsets.copy(order="F"), self.profile.shape
        add(_by_slot(logits), _by_slot(found.evidence), self.evidence[None])
        add(logits[:, :1], found.row_evidence, self.row_evidence[:1])
        add(logits[:, -1:], found.row_evidence, self.row_evidence[1:])
        held = found.profile[:, :width]
        if width and self.has_few_units:
            # The first and last columns are for no unit, and for one that was never learnt.
            by_unit = np.zeros((len(logits), units + 2), order="F")
            add(by_unit[:, 1:-1], held, self.profile[:, : held.shape[1]])
            if landmarks is not None:
                curved = self.profile[:, held.shape[1] :]
                landmarks.add_weighed(by_unit[:, 1:-1], held[:, 1:], curved)
            logits += by_unit.T.take(found.places, mode="clip").T
        elif width:
            profile = held if landmarks is None else np.hstack([held, landmarks(held[:, 1:])])
            weights = np.vstack([self.profile, np.zeros(width)])
            logits += chosen_products(profile, weights, found.units.clip(max=units))
        return logits

    def gradient(self, found: Candidates, slope: Floats) -> Coefficients:
        """Return the derivative in each weight, given that in each logit."""
        (rows, slots), (units, width) = slope.shape, self.profile.shape
        if not width:
            by_unit = np.zeros((units + 1, 0))
        elif self.has_few_units:
            by_unit = np.bincount(found.places.ravel(), slope.ravel("F"), (units + 1) * rows)
            by_unit = by_unit.reshape(-1, rows) @ found.profile[:, :width]
        else:
            entries = slope.ravel(), found.units.ravel() + 1, slots * np.arange(rows + 1)
            by_unit = csc_array(entries, (units + 1, rows)) @ found.profile[:, :width]
        evidence = slope.ravel("F") @ _by_slot(found.evidence)
        return Coefficients(evidence, slope[:, :: slots - 1].T @ found.row_evidence, by_unit[1:])


def _by_slot(values: Floats) -> Floats:
    """Return one row for each slot of each row."""
    return values.reshape(values.shape[0] * values.shape[1], -1, order="F")


def add_by_blas(totals: Floats, values: Floats, weights: Floats) -> None:
    totals += (weights @ values.T).T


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

    spread, width = prior.flat(), prior.profile.shape[1]
    # Steps scaled by a rough guess at the curvature converge several times sooner.
    squares = (found.profile[:500, :width] ** 2).mean(axis=0)
    found, outcome = found.take(rows, width), outcome[rows]
    if not prior.has_few_units:
        found = replace(found, profile=np.ascontiguousarray(found.profile))
    curvature = prior.shaped(np.ones(len(spread)))
    curvature.profile[:] = squares / max(len(prior.profile), 1)
    step = spread / np.sqrt(1 + 0.05 * len(rows) * curvature.flat() * spread**2)
    free = spread > 0
    penalty = np.divide(step, spread, out=np.zeros_like(step), where=free) ** 2

    def objective(scaled: Floats) -> tuple[float, Floats]:
        weights = prior.shaped(step * scaled)
        losses, slope = losses_and_slopes(weights.logits(found, add=add_by_blas), outcome)
        flat = weights.gradient(found, slope).flat()
        return losses.sum() + (penalty * scaled**2).sum() / 2, step * flat + penalty * scaled

    begin = start.widened(width).flat()
    begin = np.divide(begin, step, out=np.zeros_like(step), where=free)
    options = {"maxiter": MOST_STEPS, "ftol": 1e-5}
    best = minimize(objective, begin, jac=True, method="L-BFGS-B", options=options).x
    return prior.shaped(step * best)
