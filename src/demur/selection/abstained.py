"""Sets of labels for the abstained rows, with coverage *given* that a row was abstained.

This is the swap method of Jin and Ren (2024), "Confidence on the Focal", on counts: a row is
compared with the hold-out rows that would have been abstained had they changed places with it.
"""

from fractions import Fraction
from functools import lru_cache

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
) -> tuple[Mask, Mask]:
    """Mark each row's predicted label, the others within its limit, and "some other class"."""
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
    return mask, limits[bucket] == np.inf


def _bucket_limits(step_up: StepUp, true_scores: Floats, wrong: Mask, alpha: Fraction) -> Floats:
    """Return, for each bucket, the highest score of a label other than the predicted one.

    It is −∞ where the bucket is accepted. The predicted label needs none: it is in every set.
    """
    buckets = step_up.buckets
    # If the row is wrong and changes places with a better-scoring hold-out row, the better buckets
    # gain a batch row, and also lose an error if that hold-out row was wrong.
    after_right = _last_before(step_up.passes(0, 1))
    after_wrong = _last_before(step_up.passes(-1, 1))
    # The row itself then makes a new threshold, just above it.
    for_wrong, for_right = (step_up.passes(errors, inside=True) for errors in (-1, 0))

    order = np.argsort(buckets.of_holdout, kind="stable")
    bucket, true_scores, wrong = buckets.of_holdout[order], true_scores[order], wrong[order]
    ends = np.searchsorted(bucket, buckets.starts[1:])

    @lru_cache(4)
    def abstained(stratum: int, last_right: int, last_wrong: int) -> Floats:
        """Return the scores of the hold-out rows past these buckets, highest first."""
        first = max(min(last_right, last_wrong) + 1, buckets.starts[stratum])
        own = slice(np.searchsorted(bucket, first), ends[stratum])
        is_past = bucket[own] > np.where(wrong[own], last_wrong, last_right)
        return -np.sort(-true_scores[own][is_past])

    def threshold(scores: Floats, fewest: int | None = None) -> float:
        """Return the conformal threshold, or a bound on that of any `fewest` or more of them."""
        rows = len(scores) if fewest is None else fewest
        place = rows - conformal_rank(rows, alpha)
        return float(scores[place]) if place >= 0 else np.inf

    limits = np.where(step_up.accepts, -np.inf, np.inf)
    for found in np.flatnonzero((~step_up.accepts & (step_up.counts > 0))[:-2]).tolist():
        stratum, last_right = int(buckets.stratum[found]), int(after_right[found])
        most = abstained(stratum, last_right, int(after_wrong[found]))
        limits[found] = threshold(most)
        if for_right[found]:
            limits[found] = threshold(most, ends[stratum] - np.searchsorted(bucket, found, "right"))
        elif for_wrong[found]:
            limits[found] = max(limits[found], threshold(abstained(stratum, last_right, found)))
    return limits


def _last_before(passes: Mask) -> Integers:
    """Return the last earlier bucket that passes. One in an earlier stratum is as good as none."""
    last = np.maximum.accumulate(np.where(passes, np.arange(len(passes)), -1))
    return np.append(-1, last[:-1])
