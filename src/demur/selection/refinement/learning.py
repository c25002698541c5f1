"""Learning a model: a ladder of ever freer fits, blended by how each does on unseen rows."""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.optimize import minimize

from demur.inputs.arrays import Codes, Floats, Integers
from demur.selection.refinement.candidates import Candidates
from demur.selection.refinement.choice import Coefficients, add_by_blas, fit, losses_and_slopes
from demur.selection.refinement.features import Features, RawRows
from demur.selection.refinement.model import ChoiceModel, choose, design
from demur.selection.refinement.transforms import MOST_DIMENSIONS, Landmarks, Standard, smooth_basis

FOLDS = 4
MOST_WEIGHTS = 150_000
# In the blend, each step up the ladder must save this much summed log loss.
STEP_COST = 1.0
_FREE = 10.0


@dataclass(frozen=True)
class Rung:
    """The prior standard deviation of each kind of weight. With all at 0, only scale is learnt.

    Attributes:
        shape: Of the candidates' and the row's evidence, which all classes share.
        bias: Of each class's constant.
        linear: Of each class's weights on the row's profile.
        curved: Of each class's weights on the row's likeness to the landmarks.
    """

    shape: float = 0
    bias: float = 0
    linear: float = 0
    curved: float = 0

    def prior(self, found: Candidates, linear_width: int) -> Coefficients | None:
        """Return the deviation of each weight, or None if this rung does not suit these rows."""
        units, width = int(found.units.max()) + 1, found.profile.shape[1]
        spread = np.full(width, self.curved, float)
        spread[0], spread[1 : 1 + linear_width] = self.bias, self.linear
        spread = spread[spread > 0]
        if (self.curved and width == 1 + linear_width) or units * len(spread) > MOST_WEIGHTS:
            return None
        evidence = np.full(found.evidence.shape[2], self.shape, float)
        signals = found.row_evidence.shape[1]
        row_evidence = np.full((2, signals), self.shape * min(1, (8 / signals) ** 0.5), float)
        evidence[0] = row_evidence[:, 0] = _FREE
        if found.offsets.any():  # those have already settled the share of "none of these"
            row_evidence[1] = 0
        return Coefficients(evidence, row_evidence, np.tile(spread, (units, 1)))


LADDER = (
    Rung(),
    Rung(0.5),
    Rung(0.5, 0.5),
    Rung(0.5, 1.5, 0.3),
    Rung(1, 1.5, 0.3, 2),
    Rung(1, 1.5, 0.5, 8),
)


@dataclass(frozen=True)
class Lesson:
    """A model, and what cross-validation made of each row learnt from.

    `loss` is the row's log loss, and `plain_loss` the same on the ladder's first rung.
    """

    model: ChoiceModel
    predicted: Codes
    score: Floats
    loss: Floats
    plain_loss: Floats


def learn(rows: RawRows, truth: Codes, logits: bool) -> Lesson:
    """Learn from some rows in random order, all of which have a score."""
    features = Features.learn(rows, truth, logits)
    read = features(rows)
    evidence, of_row, profile = map(
        Standard.learn, (read.evidence, read.row_evidence, read.profile)
    )
    linear, landmarks = profile(read.profile), None
    linear_width, curved = linear.shape[1], slice(1 + linear.shape[1], None)
    if 0 < linear_width <= MOST_DIMENSIONS:
        landmarks = Landmarks.learn(linear)
    likeness = linear[:, :0] if landmarks is None else landmarks(linear)
    basis = smooth_basis(likeness)
    found = replace(read, evidence=evidence(read.evidence))
    found = design(found, of_row(read.row_evidence), np.hstack([linear, likeness @ basis]))

    is_true = (found.codes == truth[:, None]) & (found.codes >= 0)
    is_true[:, -1] = True
    outcome = is_true.argmax(axis=1)
    priors = [prior for rung in LADDER if (prior := rung.prior(found, linear_width))]
    fits, unseen = _climb(found, outcome, priors)
    shares = _blend(unseen, outcome)
    weights = _refit(found, outcome, priors, fits, shares)
    if weights.profile.shape[1] > curved.start:
        weights.profile[:, curved] = weights.profile[:, curved] @ basis.T
    else:
        landmarks = None
    blended = unseen @ shares
    losses = (losses_and_slopes(each, outcome)[0] for each in (blended, unseen[:, :, 0]))
    model = ChoiceModel(features, (evidence, of_row, profile), landmarks, weights)
    return Lesson(model, *choose(found.codes, blended), *losses)


def _climb(
    found: Candidates, outcome: Integers, priors: list[Coefficients]
) -> tuple[list[Coefficients], Floats]:
    """Cross-validate each rung. Return one fit of each, and rows × slots × rungs unseen logits."""
    rows = np.arange(len(outcome))
    latest = [priors[0].shaped(0 * priors[0].flat())] * FOLDS
    fits, unseen, losses = [], [], []
    for prior in priors:
        logits = np.empty(found.codes.shape)
        for fold in range(FOLDS):
            left_out = rows % FOLDS == fold
            latest[fold] = fit(found, outcome, rows[~left_out], prior, latest[fold])
            logits[left_out] = latest[fold].logits(found.take(rows[left_out]), add=add_by_blas)
        fits.append(prior.shaped(np.mean([each.flat() for each in latest], axis=0)))
        unseen.append(logits)
        losses.append(losses_and_slopes(logits, outcome)[0].sum())
        if len(fits) == len(priors) - 1 and losses[-1] > 1.02 * min(losses):
            break  # the last rung is the slowest, and would overfit still more
    return fits, np.stack(unseen, axis=-1)


def _blend(unseen: Floats, outcome: Integers) -> Floats:
    """Return the share of each rung in the mean of logits that does best on unseen rows."""

    rungs = unseen.shape[2]
    cost = STEP_COST * np.arange(rungs)

    def objective(shares: Floats) -> tuple[float, Floats]:
        losses, slope = losses_and_slopes(unseen @ shares, outcome)
        slope = np.tensordot(slope, unseen, 2)
        return float(losses.sum() + cost @ shares) / len(outcome), (slope + cost) / len(outcome)

    shares = minimize(
        objective,
        np.full(rungs, 1 / rungs),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * rungs,
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1, "jac": np.ones_like},
    ).x
    shares[shares < 0.03] = 0  # not worth its time in every batch
    return np.asarray(shares / shares.sum())


def _refit(
    found: Candidates,
    outcome: Integers,
    priors: list[Coefficients],
    fits: list[Coefficients],
    shares: Floats,
) -> Coefficients:
    """Fit the rungs in the blend to all the rows. Logits are linear, so the weights just add."""
    rows, used = np.arange(len(outcome)), np.flatnonzero(shares)
    top = priors[int(used[-1])]
    refits = [fit(found, outcome, rows, priors[rung], fits[rung]) for rung in used]
    return top.shaped(shares[used] @ [each.widened(top.profile.shape[1]).flat() for each in refits])
