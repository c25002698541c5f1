"""Which hold-out rows an abstained row is compared with, to give it a set of labels.

This is the swap method of Jin and Ren (2024), "Confidence on the Focal", on counts: a row is
compared with the hold-out rows that would have been abstained had they changed places with it.
"""

from fractions import Fraction
from functools import cache

import numpy as np

from demur.base.ranks import conformal_rank
from demur.inputs.arrays import Floats, Integers, Mask
from demur.selection.step_up import StepUp


def bucket_limits(step_up: StepUp, true_scores: Floats, wrong: Mask, alpha: Fraction) -> Floats:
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
    def threshold(cell: int, last_right: int, last_wrong: int) -> float:
        first = max(min(last_right, last_wrong) + 1, buckets.starts[cell])
        own = slice(np.searchsorted(bucket, first), ends[cell])
        scores = true_scores[own][bucket[own] > np.where(wrong[own], last_wrong, last_right)]
        rank = conformal_rank(len(scores), alpha)
        return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else np.inf

    limits = np.where(step_up.accepts, -np.inf, np.inf)
    for found in np.flatnonzero((~step_up.accepts & (step_up.counts > 0))[:-2]).tolist():
        cell, last_right = int(buckets.cell[found]), int(after_right[found])
        limits[found] = threshold(cell, last_right, int(after_wrong[found]))
        if own_may_pass[found]:
            limits[found] = max(limits[found], threshold(cell, last_right, found))
    return limits


def _last_before(passes: Mask) -> Integers:
    """Return the last earlier bucket that passes. One in an earlier cell is as good as none."""
    last = np.maximum.accumulate(np.where(passes, np.arange(len(passes)), -1))
    return np.append(-1, last[:-1])
