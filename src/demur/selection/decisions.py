"""The answer for each row of a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from demur.base.text import Summarised, Table
from demur.inputs.arrays import Codes, Floats, Mask
from demur.inputs.factorize import look_up
from demur.inputs.labels import Labels
from demur.selection.holdout import HoldOut
from demur.selection.step_up import StepUp
from demur.selection.summary import DecisionSummary
from demur.sets.result import PredictionSets

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Ranked:
    """All that PSP needs of some rows to decide them, once the whole batch has been counted."""

    score: Floats
    codes: Codes
    labels: Labels
    bucket: Codes


@dataclass(frozen=True, eq=False, repr=False)
class Decisions(Summarised):
    """Which rows are accepted, in the input's order. Print it for a summary.

    Attributes:
        accepted: True where the prediction may be acted on.
        score: What the rows were ranked by: NaN for a row that was set aside.
        codes: Each row's predicted class, as a position in `classes`; negative if it has none.
        sets: With `set_alpha`, candidate labels for each row: for an accepted one, just its label.
    """

    accepted: Mask
    score: Floats
    codes: Codes
    _labels: Labels
    _summarise: Callable[[], DecisionSummary]
    holdout: HoldOut
    step_up: StepUp | None = None
    _bucket: Codes | None = None
    sets: PredictionSets | None = None

    def __len__(self) -> int:
        return len(self.accepted)

    @property
    def classes(self) -> NDArray[Any]:
        return self._labels.array

    @cached_property
    def predicted(self) -> NDArray[Any]:
        """The predicted label of every row, accepted or not: None if the row has none."""
        return self._labels.decode(self.codes)

    @cached_property
    def label(self) -> NDArray[Any]:
        """The accepted labels, with None where abstained."""
        return self._labels.decode(np.where(self.accepted, self.codes, -1)).astype(object)

    @cached_property
    def p_value(self) -> Floats:
        """The paper's selective p-value. NaN for a row set aside, and for a rule's decisions."""
        if self.step_up is None:
            return np.full(len(self), np.nan)
        return self.step_up.buckets.p_values[self._bucket]

    @cached_property
    def q_value(self) -> Floats:
        """The smallest alpha that would accept the row in this batch. NaN where `p_value` is.

        It is exact, but alpha is read to 12 digits: round it up to use it as one.
        """
        return self.p_value if self.step_up is None else self.step_up.q_values[self._bucket]

    @cached_property
    def summary(self) -> DecisionSummary:
        """A record for each group. For a block decided with `counts`, it is the whole batch's."""
        return self._summarise()

    def for_block(self, block: Ranked) -> "Decisions":
        """Return the decisions on another block of the same batch, without their sets."""
        assert self.step_up is not None
        accepted = look_up(self.step_up.accepts, block.bucket)
        own = accepted, block.score, block.codes, block.labels
        return Decisions(*own, self._summarise, self.holdout, self.step_up, block.bucket)

    def paragraphs(self) -> list[str | Table]:
        return self.summary.paragraphs()

    def to_frame(self) -> "pl.DataFrame":
        """Return accepted, label, predicted, score, from PSP p_value and q_value, and any sets."""
        import polars as pl

        codes = pl.Series(self.codes)
        classes = pl.Series(self._labels.values, strict=False)
        numbers = ["score"] if self.step_up is None else ["score", "p_value", "q_value"]
        columns = {
            "accepted": pl.Series(self.accepted),
            "label": classes.gather(codes.set(pl.Series(~self.accepted), None)),
            "predicted": classes.gather(codes.set(codes < 0, None)),
        }
        columns |= {name: pl.Series(getattr(self, name), nan_to_null=True) for name in numbers}
        frame = pl.DataFrame(columns)
        return frame if self.sets is None else frame.hstack(self.sets.to_frame())
