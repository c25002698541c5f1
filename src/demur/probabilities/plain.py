"""A small, plain array of one event's scores, checked and predicted in one kernel.

Reading a batch in any form and judging it for shift costs some hundred microseconds, which is far
more than the search. Any batch that raises a doubt here is left to that general path.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.base.kernels import SECONDS_A_LANE, kernel
from demur.inputs.arrays import Floats, Integers, kernel_form
from demur.inputs.outputs import OutputFormat
from demur.probabilities.steps import Steps, look_up_fits
from demur.sets.probabilities import sum_tolerance, survey
from demur.shift.histograms import Histograms, surely_alike

MOST_ROWS = 30_000


@dataclass(frozen=True)
class PlainPredictor:
    """For arrays of the hold-out's own type, whose rows have this shape."""

    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]
    arguments: tuple[Floats, Integers, Floats, Floats, Floats, Integers]
    tolerance: float
    evidence: float

    @classmethod
    def of(cls, form: OutputFormat, steps: Steps, held: Histograms) -> PlainPredictor | None:
        """Return None where even a plain array needs more than a look-up."""
        is_plain = not (form.inputs or form.logits or form.columns)
        if not is_plain or len(steps.edges.starts) > 2 or "16" in form.precision:
            return None
        arguments = *steps.kernel_arrays(), kernel_form(held.edges), kernel_form(held.counts)
        shape = (2,) if form.width == 2 else ()
        return cls(np.dtype(form.precision), shape, arguments, sum_tolerance(2), held.evidence())

    def predict(self, scores: Any) -> Floats | None:
        """Return the merged, lower and upper fits, or None for a batch that needs more care."""
        if type(scores) is not np.ndarray or scores.dtype != self.dtype or not scores.ndim:
            return None
        if not 0 < (rows := len(scores)) <= MOST_ROWS or scores.shape[1:] != self.row_shape:
            return None
        found = np.empty((3, *scores.shape))
        # A copy has the one form that is compiled, and is made sooner than a read-only view.
        given = scores.astype(np.float64, order="C").reshape(rows, -1), found.reshape(3, rows, -1)
        return found if _predict(*self.arguments, self.tolerance, self.evidence, *given) else None


@kernel(seconds_a_value=SECONDS_A_LANE)
def _predict(
    edges: Floats,
    starts: Integers,
    lower: Floats,
    upper: Floats,
    bin_edges: Floats,
    held: Integers,
    tolerance: float,
    evidence: float,
    scores: Floats,
    found: Floats,
) -> bool:
    if scores.shape[1] == 2 and not survey(scores, tolerance, np.empty(len(scores))):
        return False
    segment = np.zeros(len(scores), np.int32)
    lacking = look_up_fits(edges, starts, lower, upper, scores, segment, 1, False, found, 0)
    return not lacking and surely_alike(scores[:, -1], bin_edges, held, evidence)
