"""Newly labelled rows, read as the hold-out's were."""

from typing import Any

from demur.base.errors import InputError
from demur.inputs.arrays import Codes, Mask
from demur.inputs.classes import true_codes
from demur.intervals import IntervalPredictor
from demur.selection import Rule, Selector
from demur.selection.holdout import HoldOut
from demur.selection.scoring import Scored
from demur.sets import SetPredictor

Checkable = Selector | Rule | SetPredictor | IntervalPredictor


def checkable(calibrated: Any) -> Checkable:
    if not isinstance(calibrated, Checkable):
        raise InputError(
            "Pass a Selector, Rule, SetPredictor or IntervalPredictor, not a "
            f"{type(calibrated).__name__}. demur.load opens a saved one."
        )
    return calibrated


def decided_rows(
    holdout: HoldOut,
    scores: Any,
    y: Any,
    *,
    predicted: Any = None,
    segments: Any = None,
    extra: Any = None,
) -> tuple[Scored, Codes, Mask]:
    """Return the rows' scores, their cells (negative where they have none), and which are wrong."""
    rows = holdout.score_batch(scores, predicted, segments, extra)
    is_open = holdout.scoring.open_classes
    truth = true_codes(y, rows.labels, len(rows.score), later=True, open_classes=is_open)
    return rows, holdout.layout.place(rows, segments).cell, truth != rows.predicted
