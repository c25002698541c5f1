"""Sets of labels for the abstained rows, with coverage *given* that a row was abstained.

This is the swap method of Jin and Ren (2024), "Confidence on the Focal", on counts: a row is
compared with the hold-out rows that would have been abstained had they changed places with it.
"""

from fractions import Fraction
from functools import cache

import numpy as np

from demur.base.ranks import conformal_rank
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Integers, Mask
from demur.inputs.outputs import ModelOutputs
from demur.selection.holdout import HoldOut
from demur.selection.psp import StepUp
from demur.sets.probabilities import probability_rounding


def abstained_sets(
    holdout: HoldOut,
    step_up: StepUp,
    alpha: Fraction,
    outputs: ModelOutputs,
    predicted: Codes,
    bucket: Codes,
) -> Mask:
    """Mark each row's predicted label, and the others within its bucket's limit."""
    scorer, scores = holdout.set_scorer, holdout.set_scores
    assert scorer is not None
    assert scores is not None
    limits = _bucket_limits(step_up, scores, holdout.wrong, alpha)
    rounding = probability_rounding(outputs, len(np.unique(scores)) < len(scores))
    mask = np.empty((len(outputs), outputs.format.width), bool)

    def fill(rows: slice) -> None:
        own, limit = mask[rows], limits[bucket[rows]]
        scorer.mark(scorer.block(outputs, rows), limits[:, None], bucket[rows], rounding, own)
        own[np.isinf(limit)] = (limit[np.isinf(limit)] > 0)[:, None]
        own[np.arange(len(own)), np.maximum(predicted[rows], 0)] = True

    map_blocks(fill, *mask.shape)
    return mask


def _bucket_limits(step_up: StepUp, true_scores: Floats, wrong: Mask, alpha: Fraction) -> Floats:
    """Return, for each bucket, the highest score of a label other than the predicted one.

    It is −∞ where the bucket is accepted. The predicted label needs none: it is in every set.
    """
    buckets = step_up.buckets
    # If the row is wrong and changes places with a better-scoring hold-out row, the better buckets
    # gain a batch row, and also lose an error if that hold-out row was wrong.
    after_right = _last_before(step_up.passes(0, 1))
    after_wrong = _last_before(step_up.passes(-1, 1))
    own_may_pass = step_up.passes(-1, 0)

    order = np.argsort(buckets.of_holdout, kind="stable")
    bucket, true_scores, wrong = buckets.of_holdout[order], true_scores[order], wrong[order]
    ends = np.searchsorted(bucket, buckets.starts[1:])

    @cache
    def threshold(stratum: int, last_right: int, last_wrong: int) -> float:
        first = max(min(last_right, last_wrong) + 1, buckets.starts[stratum])
        own = slice(np.searchsorted(bucket, first), ends[stratum])
        scores = true_scores[own][bucket[own] > np.where(wrong[own], last_wrong, last_right)]
        rank = conformal_rank(len(scores), alpha)
        return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else np.inf

    limits = np.where(step_up.accepts, -np.inf, np.inf)
    for found in np.flatnonzero((~step_up.accepts & (step_up.counts > 0))[:-2]).tolist():
        stratum, last_right = int(buckets.stratum[found]), int(after_right[found])
        limits[found] = threshold(stratum, last_right, int(after_wrong[found]))
        if own_may_pass[found]:
            limits[found] = max(limits[found], threshold(stratum, last_right, found))
    return limits


def _last_before(passes: Mask) -> Integers:
    """Return the last earlier bucket that passes. One in an earlier stratum is as good as none."""
    last = np.maximum.accumulate(np.where(passes, np.arange(len(passes)), -1))
    return np.append(-1, last[:-1])
