"""What each command does to a block of rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from demur.base.errors import ShiftError
from demur.pipeline.roles import Columns

PREFIX = "demur_"


@dataclass(frozen=True)
class Job:
    """`settings` are a command's levels and choices, such as alpha.

    A block is first counted, which also gives a draft of its answer. Once the whole batch is
    counted, the draft is finished as the columns to add.
    """

    calibrated: Any
    columns: Columns
    settings: dict[str, Any] = field(default_factory=dict)
    allow_shift: bool = False
    counts: Any = None  # of the whole batch, once it has been counted
    precision: pl.DataType | None = None  # the narrowest, where the batch's files differ

    def check_scale(self, values: pl.DataFrame) -> None:
        """Stop at a score such as 92 among 0.92s: a few would pass the test for shift."""
        if self.allow_shift or not self._on_unit_scale:
            return
        highest = 2 * self.columns.whole
        for name in self.columns.scores:
            scores = values[name].to_numpy()
            if (above := scores > highest).any():
                raise ShiftError(
                    f"the column {name!r} has {scores[above][0]:g} at position {above.argmax()}, "
                    f"but the hold-out's scores all lie between 0 and {self.columns.whole:g}. It "
                    "seems to be on another scale. To go on without the promise, pass "
                    "allow_shift=True."
                )

    @cached_property
    def _on_unit_scale(self) -> bool:
        holdout = self.calibrated.holdout
        scores = holdout.raw_score if holdout.is_refined else holdout.score
        return not holdout.scoring.logits and bool(((scores >= 0) & (scores <= 1)).all())

    def count(self, values: pl.DataFrame) -> Any:
        return self.call(self.calibrated.count, values)

    def draft(self, values: pl.DataFrame) -> Any:
        raise NotImplementedError

    def count_and_draft(self, values: pl.DataFrame) -> tuple[Any, Any]:
        return self.count(values), self.draft(values)

    def size_of(self, draft: Any) -> float:
        """Return a draft's bytes. Polars' estimate leaves out the 16 that point to each text."""
        texts = draft["set_size"].sum() if "set_size" in draft else 2 * len(draft)
        return float(draft.estimated_size() + 16 * texts)

    def finish(self, draft: Any) -> pl.DataFrame:
        return _added(draft)

    def summarise(self) -> Any:
        return self.calibrated.summarise(self.counts, allow_shift=self.allow_shift, **self.settings)

    def answer(self, values: pl.DataFrame) -> pl.DataFrame:
        return self.finish(self.draft(values))

    def added_schema(self) -> dict[str, pl.DataType]:
        return dict(self.answer(self.no_rows()).schema)

    def no_rows(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.columns.needed().schema)

    def call(self, method: Callable[..., Any], values: pl.DataFrame, **settings: Any) -> Any:
        """Call a method of the calibrated object on a block."""
        if self.precision is not None:
            values = values.cast(dict.fromkeys(self.columns.scores, self.precision))
        return method(self.columns.matrix(values), **self.columns.arguments(values), **settings)


def _added(frame: pl.DataFrame) -> pl.DataFrame:
    names = {"predicted": "suggestion"}
    return pl.DataFrame(
        [c.alias(PREFIX + names.get(c.name, c.name)) for c in frame if c.name != "score"]
    )


class Decide(Job):
    """A draft is each row's predicted class and bucket, which is all that its decision needs."""

    def count_and_draft(self, values: pl.DataFrame) -> tuple[Any, Any]:
        ranked, counts = self.call(self.calibrated.rank, values)
        return counts, ranked

    def draft(self, values: pl.DataFrame) -> Any:
        return self.count_and_draft(values)[1]

    def size_of(self, draft: Any) -> float:
        return 16.0 * len(draft.score)

    def finish(self, draft: Any) -> pl.DataFrame:
        return _added(self._of_no_rows.for_block(draft).to_frame())

    @cached_property
    def _of_no_rows(self) -> Any:
        """Decisions that hold the whole batch's thresholds, worked out once."""
        settings = {"counts": self.counts, "allow_shift": True, **self.settings}
        return self.call(self.calibrated.decide, self.no_rows(), **settings)


class DecideWithSets(Job):
    """An abstained row's set needs its scores and the whole batch's counts together."""

    def draft(self, values: pl.DataFrame) -> pl.DataFrame:
        return values

    def finish(self, draft: pl.DataFrame) -> pl.DataFrame:
        settings = {"counts": self.counts, "allow_shift": True, **self.settings}
        return _added(self.call(self.calibrated.decide, draft, **settings).to_frame())


class Apply(Job):
    def draft(self, values: pl.DataFrame) -> Any:
        return self.call(self.calibrated.decide, values).to_frame()


class Predict(Job):
    """Sets or intervals."""

    _on_unit_scale = False  # sets refuse what is no probability, and numbers have no scale

    def count(self, values: pl.DataFrame) -> Any:
        return self.call(self.calibrated.count, values, **self.settings)

    def draft(self, values: pl.DataFrame) -> Any:
        return self.call(self.calibrated.predict_block, values, **self.settings).to_frame()

    def count_and_draft(self, values: pl.DataFrame) -> tuple[Any, Any]:
        result = self.call(self.calibrated.predict_block, values, **self.settings)
        return result.counts, result.to_frame()
