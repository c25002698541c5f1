"""PSP and rules on bare scores, errors, strata and weights."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from demur.selection.calibration_set import CalibrationSet
from demur.selection.cutoffs import find_cutoffs
from demur.selection.psp import Buckets, StepUp

ALPHA = Fraction(1, 10)


def draw(rng, rows, hard_share):
    """Hard rows score as high as easy ones, and err far more often."""
    hard, score = rng.random(rows) < hard_share, rng.random(rows)
    is_error = rng.random(rows) < (1 - score) * np.where(hard, 0.9, 0.1)
    return CalibrationSet(score, is_error, np.zeros(rows, np.int32), 1), hard


def trials(count):
    """Yield a hold-out with few hard rows, the same weighted to a batch of many, and the batch."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        holdout, hard = draw(rng, 2000, 0.2)
        weight = np.where(hard, 1, (0.2 / 0.8) / (0.8 / 0.2))
        yield holdout, replace(holdout, weight=weight, seed=seed), draw(rng, 4000, 0.8)[0]


def error(batch, accepted):
    return batch.is_error[accepted].sum() / max(accepted.sum(), 1)


def test_weights_keep_the_false_discovery_rate_of_psp_under_a_known_shift():
    def error_of_psp(holdout, batch):
        bucket = (buckets := Buckets(holdout)).of(batch.score, batch.stratum)
        return error(batch, StepUp(buckets, buckets.count(bucket), [ALPHA], True).accepts[bucket])

    errors = [[error_of_psp(one, batch) for one in both] for *both, batch in trials(200)]
    plain, weighted = np.mean(errors, axis=0)
    assert plain > 0.2
    assert 0.05 < weighted < 0.107  # alpha, and three standard errors


def test_weights_keep_the_confidence_of_a_rule_under_a_known_shift():
    def true_error(holdout):
        (cutoff,) = find_cutoffs(holdout, [ALPHA], Fraction(9, 10))
        return (1 - np.clip(cutoff, 0, 1)) / 2 * (0.8 * 0.9 + 0.2 * 0.1)

    errors = np.array([list(map(true_error, both)) for *both, _ in trials(200)])
    plain, weighted = (errors > ALPHA).mean(axis=0)
    assert plain > 0.9
    assert weighted <= 0.1
