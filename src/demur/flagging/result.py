"""The answer for each row of a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy import polars as pl

from demur.base.text import Paragraphs, counted
from demur.flagging.holdout import FlagHoldOut
from demur.flagging.summary import FlagSummary
from demur.inputs.arrays import Array, Codes, Floats, Mask
from demur.inputs.labels import gather
from demur.protocol.guarantee import Guarantee
from demur.protocol.rows import RowResult
from demur.selection.psp import StepUp


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Flagged(RowResult):
    """Which rows are flagged and which cleared, in the input's order. Print it for a summary.

    No row is both. With one target, a row is left for review only under `precision`, if it has no
    score or its segment is new.

    Attributes:
        flagged: Shape (rows,), of bool. True where a row is taken for positive.
        cleared: Shape (rows,), of bool. True where it is taken for negative. Only `recall`
            promises anything of these.
        score: Shape (rows,). What the rows were ranked by: NaN for one that has no score.
        guarantee: What is promised.

    References:
        Jin and Candès (2023), "Selection by Prediction with Conformal p-values".

    Examples:
        >>> import demur
        >>> flagger = demur.Flagger([0.1] * 80 + [0.5] * 40 + [0.9] * 30, [0] * 100 + [1] * 50)
        >>> found = flagger.flag([0.9, 0.5, 0.1], precision=0.9, recall=0.9)
        >>> found.flagged.tolist(), found.to_review.tolist(), found.cleared.tolist()
        ([True, False, False], [False, True, False], [False, False, True])
    """

    per_row = ("flagged", "cleared", "score", "bucket")
    flagged: Mask
    cleared: Mask
    score: Floats
    guarantee: Guarantee
    holdout: FlagHoldOut
    summarise: Callable[[], FlagSummary]
    # PSP's thresholds, and each row's place among them.
    step_up: StepUp | None = None
    bucket: Codes | None = None

    def __len__(self) -> int:
        return len(self.flagged)

    def _array(self) -> Array:
        return self.flagged

    @cached_property
    def to_review(self) -> Mask:
        """The rows that are neither flagged nor cleared."""
        return ~(self.flagged | self.cleared)

    @cached_property
    def p_value(self) -> Floats:
        """The conformal p-value against a row's being negative. NaN for a rule, or recall alone."""
        if self.step_up is None:
            return np.full(len(self), np.nan)
        return self.step_up.buckets.p_values[self.bucket]

    @cached_property
    def q_value(self) -> Floats:
        """1 − the highest precision that would flag the row in this batch. NaN as `p_value` is."""
        return self.p_value if self.step_up is None else self.step_up.q_values[self.bucket]

    @cached_property
    def summary(self) -> FlagSummary:
        """What the batch came to.

        It has the totals `rows`, `flagged`, `cleared` and `to_review`; the `promise`; the
        `error_bound` on this batch's false flags, at 90% confidence; any `shift` in words; and
        `to_dict()`. Each of its `segments` has those totals, `flag_above` and `clear_below`.
        """
        self._refuse_slice()
        return self.summarise()

    def paragraphs(self) -> Paragraphs:
        if self.whole is None:
            return self.summary.paragraphs()
        headline = f"Flagged {int(self.flagged.sum()):,} of {counted(len(self), 'row')}."
        return [*filter(None, [headline, self.guarantee.sentence, self.whole.summary.shift])]

    def to_frame(self) -> pl.DataFrame:
        """Return flagged, cleared, accepted (either), predicted, score, and any p and q values."""
        said = np.where(self.to_review, -1, self.flagged)
        named = {"flagged": self.flagged, "cleared": self.cleared, "accepted": ~self.to_review}
        predicted = {"predicted": gather(self.holdout.positives.names.values, said)}
        numbers = ["score"] if self.step_up is None else ["score", "p_value", "q_value"]
        columns = {**named, **predicted, **{key: getattr(self, key) for key in numbers}}
        return pl.DataFrame(columns, nan_to_null=True)
