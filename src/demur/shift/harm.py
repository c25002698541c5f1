"""What a shift does to a promise, estimated by reweighting the hold-out to be like the batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from demur.base.ranks import conformal_rank
from demur.inputs.arrays import Array, Codes, Floats, Integers, Mask
from demur.inputs.sorted_scores import SortedScores

# A promise is clearly missed where the estimate is this many times alpha, and beyond chance.
CLEARLY = 1.5
# Standard errors for beyond chance, in all rows: one time in ten.
BEYOND_CHANCE = 1.28
# By chance alone, the worst of k strata is about √(2 log k) of them out. It needs this many more.
WORST_STRATUM_MARGIN = 0.8
EM_STEPS = 100


class Signals(NamedTuple):
    """What is compared of some rows: numbers, within their strata, and any predicted classes."""

    values: Sequence[Array]
    stratum: Array
    predicted: Array | None = None

    def take(self, rows: slice | Integers) -> Signals:
        predicted = None if self.predicted is None else self.predicted[rows]
        return Signals([column[rows] for column in self.values], self.stratum[rows], predicted)


@dataclass(frozen=True)
class LabelledRows:
    """Hold-out rows: their signals, and what came of them.

    Attributes:
        scores: For coverage, the nonconformity scores: a column, or one for each tail.
        truth: A classifier's true classes.
        true_stratum: Where coverage holds by true class, the strata that it holds in.
        conditions: Rows × columns, where each row's threshold depends on them.
    """

    signals: Signals
    scores: Sequence[Array] = ()
    truth: Array | None = None
    true_stratum: Array | None = None
    conditions: Array | None = None

    def take(self, rows: Integers) -> LabelledRows:
        optional = self.truth, self.true_stratum, self.conditions
        taken = (None if one is None else one[rows] for one in optional)
        return LabelledRows(self.signals.take(rows), [one[rows] for one in self.scores], *taken)


class Exposure(NamedTuple):
    """Which hold-out rows a promise is `about`, which of those `failed`, and its level for each."""

    about: Mask
    failed: Mask
    level: Floats
    outcome: str


#: A promise, as it falls on any hold-out rows.
Promise = Callable[[LabelledRows], Exposure]


def coverage_promise(levels: Sequence[Fraction], rows: LabelledRows) -> Exposure:
    """`levels` has one for each tail, or for each group of true classes."""
    stratum = rows.signals.stratum if rows.true_stratum is None else rows.true_stratum
    about, strata = stratum >= 0, int(stratum.max(initial=0)) + 1
    failed, level = np.zeros(len(stratum), bool), np.zeros(len(stratum))
    for tail, scores in enumerate(rows.scores):
        alphas = [levels[tail]] if rows.true_stratum is None else levels
        ordered = SortedScores.of(scores[about], stratum[about], strata)
        sizes = zip(ordered.sizes.tolist(), cycle(alphas), strict=False)
        ranks = np.array([conformal_rank(size, alpha) for size, alpha in sizes])
        failed |= scores > ordered.at_ranks(ranks)[stratum]
        level += np.array(alphas, float)[stratum % len(alphas)]
    return Exposure(about, failed, level, "of the truths would be missed")


def label_shift_weights(
    predicted: Integers, truth: Integers, wanted: Floats, steps: int = EM_STEPS
) -> Floats:
    """Weigh each true class so that the predicted ones come in the numbers `wanted`.

    This is the estimate of Lipton, Wang and Smola (2018), found by EM so that none is negative.
    """
    pairs, pair, times = np.unique(predicted * len(wanted) + truth, False, True, True)
    (said, true), weights = np.divmod(pairs, len(wanted)), np.ones(len(pairs))
    for _ in range(steps):
        ratio = wanted[said] / np.maximum(np.bincount(said, times * weights)[said], 1e-12)
        weights *= np.bincount(true, times * ratio)[true] / np.bincount(true, times)[true]
    return weights[pair]


class Harm(NamedTuple):
    """The estimated share that fails in one stratum, or with None in all, and its level."""

    stratum: int | None
    estimate: float
    level: float
    is_clear: bool


def estimate_harm(exposure: Exposure, stratum: Codes, weights: Floats) -> Harm | None:
    """Return the harm where it is clearest, or else overall. None if nothing is promised."""
    about = exposure.about
    failed, level, weights = exposure.failed[about], exposure.level[about], weights[about]
    if not weights.any():
        return None
    found, strata = [], np.count_nonzero(np.bincount(stratum[about]))
    worst_of_many = np.sqrt(2 * np.log(1 + strata)) + WORST_STRATUM_MARGIN
    for keys, needed in (
        (np.zeros(len(failed), int), BEYOND_CHANCE),
        (stratum[about], worst_of_many),
    ):
        total = partial(np.bincount, keys)
        share = weights / np.maximum(total(weights), 1e-300)[keys]
        estimate, allowed = total(share * failed), total(share * level)
        # Unweighted, these rows set the threshold. So only the change is subject to chance.
        change = share - 1 / total()[keys]
        spread, heaviest = np.sqrt(total(change**2 * level)) + 1e-12, np.zeros(len(estimate))
        np.maximum.at(heaviest, keys, change * failed)
        excess = estimate - allowed - needed**2 / 3 * heaviest  # as in Bernstein's inequality
        evidence = (estimate > CLEARLY * allowed) * excess / spread
        worst = int(evidence.argmax())
        found.append(Harm(worst, estimate[worst], allowed[worst], evidence[worst] > needed))
    return found[1] if found[1].is_clear else found[0]._replace(stratum=None)
