"""Faults that make a hold-out no guide to a batch at all, each named only on its own evidence."""

import numpy as np

from demur.inputs.arrays import Integers
from demur.shift.harm import LabelledRows
from demur.shift.histograms import FEWEST_ROWS_IN_GROUP

# On rows that it never saw, a model errs more than this in the tenth that it is least sure of.
FEWEST_ERRORS_OF_THE_LEAST_SURE = 0.15

OTHER_SCALE = (
    "Its numbers lie far from the hold-out's, so they are probably on another scale (0–100 and "
    "0–1, or logits and probabilities) or from another model: make both in the same way."
)
OTHER_INPUTS = (
    "The model's own top scores are as before, so what else the refinement reads has changed, such "
    "as the scale of its extra columns: make both in the same way."
)
TRAINING_ROWS = (
    "The model is surer of the hold-out, and hardly errs even where it is least sure. It may have "
    "been trained on those {}s: hold out others."
)


def share_beyond(binned: Integers) -> float:
    """Return the share of a batch that lies outside the range of the hold-out."""
    return float(binned[:-1, [0, -1]].sum() / max(int(binned[:-1].sum()), 1))


def of_predictions(held: Integers, binned: Integers, huge: Integers, tiny: Integers) -> str | None:
    """Numbers that merely leave the hold-out's range, as a trend's do, are no fault."""
    is_far = _most(held, binned, huge, 0.5) or _most(held, binned, tiny, 0.9)
    return OTHER_SCALE if is_far else None


def _most(held: Integers, binned: Integers, part: Integers, share: float) -> bool:
    """Tell whether `part` is over this share of the batch, or of one stratum of some size."""
    rows, part = binned[:-1].sum(axis=1), part[:-1]
    is_large = np.minimum(held[:-1].sum(axis=1), rows) >= FEWEST_ROWS_IN_GROUP
    return bool(part.sum() > share * rows.sum() or (is_large & (part > share * rows)).any())


def of_scores(
    holdout: LabelledRows, held: Integers, binned: Integers, is_lower: bool, unit: str
) -> str | None:
    (scores, *_), _, predicted = holdout.signals
    is_trained = False
    if is_lower and holdout.truth is not None and predicted is not None:
        least_sure = scores <= np.quantile(scores, 0.1, method="lower")
        wrong = predicted[least_sure] != holdout.truth[least_sure]
        is_trained = wrong.mean() < FEWEST_ERRORS_OF_THE_LEAST_SURE
    trained = TRAINING_ROWS.format(unit)
    below, above = binned[:, 0], binned[:, -1]
    if _most(held, binned, below + above, 0.9) or _most(held, binned, above, 0.5):
        return f"{OTHER_SCALE} Or: {trained}" if is_trained else OTHER_SCALE
    return trained if is_trained else None
