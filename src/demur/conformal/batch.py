"""The columns that go with a model's outputs, checked, and the threshold of each batch row."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.threads import BLOCK_VALUES
from demur.conformal.calibration import Calibration, Candidates, Thresholds
from demur.inputs.arrays import Codes, Floats, Matrix, as_numbers, kernel_form


def check_finite(values: Floats, name: str, first_row: int = 0) -> None:
    """Refuse a hold-out with a missing or infinite number."""
    if not (finite := np.isfinite(values)).all():
        raise InputError(
            f"{name} is missing or infinite in the hold-out row at position "
            f"{first_row + np.argwhere(~finite)[0, 0]}. Fill it in: leaving out the hard rows "
            "would break the guarantee."
        )


def check_amounts(amounts: Floats, name: str, *, holdout: bool) -> None:
    """Refuse a negative weight or scale, and in a hold-out one that is not finite."""
    if not amounts.min(initial=0) >= 0 and len(negative := np.argwhere(amounts < 0)):
        raise InputError(
            f"{name} must not be negative, but is {amounts[tuple(negative[0])]:g} at position "
            f"{negative[0, 0]}."
        )
    if holdout:
        check_finite(amounts, name)


def checked_amounts(values: Any, name: str, rows: int, *, holdout: bool) -> Floats:
    """Return one weight or scale a row."""
    amounts = as_numbers(values, name, rows)
    check_amounts(amounts, name, holdout=holdout)
    return amounts


@dataclass(frozen=True)
class Batch:
    """A batch's outputs, with each row's segment and weight."""

    outputs: Matrix
    segments: Codes
    new_segments: frozenset[Hashable]
    weights: Floats | None

    @classmethod
    def of(
        cls, outputs: Matrix, calibration: Calibration, segments: Any, weights: Any = None
    ) -> "Batch":
        codes, new = calibration.segments.of_batch(segments, outputs.rows)
        if new:
            codes = np.minimum(codes, len(calibration.segments))
        if weights is not None:
            weights = checked_amounts(weights, "weights", outputs.rows, holdout=False)
        return cls(outputs, kernel_form(codes), frozenset(new), weights)

    def table(self, thresholds: Thresholds, candidates: Candidates) -> Floats | None:
        """Return every segment's thresholds, unless they are more than one block of rows needs."""
        rows = min(self.outputs.rows, BLOCK_VALUES // len(candidates.groups))
        if self.weights is not None or len(thresholds.calibration.segments) > rows:
            return None
        return thresholds.by_segment(candidates)

    def limits(
        self, rows: slice, thresholds: Thresholds, candidates: Candidates, table: Floats | None
    ) -> tuple[Floats, Codes, int]:
        """Return `limits` and `choice`, where `limits[choice]` are these rows' thresholds.

        Also count the rows whose weight leaves them no finite threshold.
        """
        segments = self.segments[rows]
        if table is not None:
            limits, choice = table, segments
        else:
            choice = kernel_form(np.arange(len(segments), dtype=np.int32))
            if self.weights is None:
                limits = thresholds.by_segment(candidates, segments)
            else:
                limits = kernel_form(thresholds.weighted(segments, self.weights[rows], candidates))
        if thresholds.calibration.weighting is None:
            return limits, choice, 0
        known = segments < len(thresholds.calibration.segments)
        return limits, choice, int(((limits == np.inf).any(axis=1)[choice] & known).sum())
