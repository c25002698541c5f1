"""What a command does to a block of rows."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from demur.answers import PREFIX
from demur.base.errors import ShiftError
from demur.inputs.outputs import ModelOutputs, OutputFormat
from demur.io.columns import Schema
from demur.pipeline.documents import WeakestFields
from demur.pipeline.roles import ColumnRoles
from demur.protocol.counts import Counts, Procedure
from demur.shift.findings import ALLOW_SHIFT
lazy from demur.selection.holdout import OFF_SCALE

_RENAMED = {"predicted": "suggestion"}


@dataclass(frozen=True)
class Fields:
    """What a procedure keeps of a block's `rows`, and then of their documents' weakest."""

    pending: Any
    rows: int

    @property
    def nbytes(self) -> int:
        return int(self.pending.nbytes)


@dataclass(frozen=True)
class Job:
    """A procedure, and the columns of a table that hold outputs in its `format`."""

    procedure: Procedure[Any, Any, Any]
    format: OutputFormat
    columns: ColumnRoles
    # A score such as 92 among 0.92s stops the run, since a few would pass the test for shift.
    checks_scale: bool = False
    counts: Counts | None = None  # of the whole batch, once it has been counted
    precision: pl.DataType | None = None  # the narrowest, where the batch's files differ
    # Where documents are the unit. These give the batch's counts, and a block's mean nothing.
    weakest: WeakestFields | None = None

    def outputs(self, values: pl.DataFrame) -> ModelOutputs:
        if self.precision is not None:
            values = values.cast(dict.fromkeys(self.columns.flat_scores, self.precision))
        return self.format.read(self.columns.matrix(values), self.columns.row_inputs(values))

    def count(self, values: pl.DataFrame) -> tuple[Counts, Any]:
        for name in self.columns.flat_scores if self.checks_scale else ():
            scores, whole = values[name].to_numpy(), self.columns.whole
            if (above := scores > OFF_SCALE * whole).any():
                problem = f"the column {name!r} has {scores[above][0]:g}."
                hint = f"The hold-out's scores lie from 0 to {whole:g}, so that is another scale. "
                raise ShiftError(problem, hint + ALLOW_SHIFT).in_row(above.nonzero()[0][0])
        if self.weakest is None:
            return self.procedure.count(self.outputs(values))
        counts, pending = self.procedure.count(self.outputs(self.weakest.beside(values)))
        return counts, Fields(pending, len(values))

    def score(self, values: pl.DataFrame) -> Any:
        if self.weakest is None:
            return self.procedure.score(self.outputs(values))
        return Fields(self.procedure.score(self.outputs(self.weakest.beside(values))), len(values))

    def added(self, pending: object) -> pl.DataFrame:
        """Return the columns to add to a block, once the whole batch is counted."""
        assert self.counts is not None
        if isinstance(pending, Fields):
            return self.added(pending.pending).head(pending.rows)
        frame = self.procedure.apply(pending, self.counts).to_frame()
        kept = (column for column in frame if column.name != "score")
        return pl.DataFrame([one.alias(PREFIX + _RENAMED.get(one.name, one.name)) for one in kept])

    def added_schema(self) -> Schema:
        return dict(self.added(self.score(self.columns.needed().no_rows())).schema)
