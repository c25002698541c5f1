"""Documents whose fields lie anywhere in a batch. Each one's weakest field speaks for it."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import polars as pl

from demur.inputs.arrays import Floats
from demur.inputs.outputs import ModelOutputs
from demur.io.source import Source, walk
from demur.pipeline.roles import ColumnRoles
lazy from demur.selection.holdout import HoldOut


def document_ids(values: pl.DataFrame, columns: ColumnRoles) -> pl.Series:
    """Return the ids as text, since one file may have as numbers what another has as text."""
    return values[columns.inputs["documents"][0]].cast(pl.String)


@dataclass(frozen=True)
class WeakestFields:
    """For each document, in the order of the ids, the field with the lowest score or with none."""

    rows: pl.DataFrame
    columns: ColumnRoles

    @classmethod
    def find(
        cls,
        sources: Sequence[Source],
        columns: ColumnRoles,
        holdout: HoldOut,
        read: Callable[[pl.DataFrame], ModelOutputs],
    ) -> WeakestFields:
        """Pass over the batch, with memory for about two rows a document."""
        parts: list[tuple[pl.DataFrame, Floats]] = []
        kept = waiting = 0
        for step in walk(list(map(copy, sources)), columns.needed(), every_cell=False):
            values = step.values.with_columns(document_ids(step.values, columns))
            with columns.locating(step.source.name, step.block.place):
                fields = holdout.place(read(values), narrow=False).fields
            assert fields is not None
            parts.append(_weakest([(values, fields.score)], columns))
            if (waiting := waiting + len(parts[-1][1])) > kept:
                parts = [_weakest(parts, columns)]
                kept, waiting = len(parts[0][1]), 0
        ids = document_ids(rows := _weakest(parts, columns)[0], columns)
        if ids.is_duplicated().any():  # its segment is spelled in two ways, or changes
            with columns.locating("the batch", lambda row: f"the document {ids[row]!r}"):
                holdout.place(read(rows))
        return cls(rows.filter(ids.is_first_distinct()), columns)

    def beside(self, values: pl.DataFrame) -> pl.DataFrame:
        """Return a block, followed by the weakest field of each of its documents."""
        own, ids = document_ids(values, self.columns), document_ids(self.rows, self.columns)
        found = ids.search_sorted(own.unique()).clip(upper_bound=max(len(ids) - 1, 0))
        return pl.concat([values.with_columns(own), self.rows[found]], how="diagonal_relaxed")


def _weakest(
    parts: Sequence[tuple[pl.DataFrame, Floats]], columns: ColumnRoles
) -> tuple[pl.DataFrame, Floats]:
    """Keep the weakest of these rows for each document and segment, by id and then by score."""
    rows = pl.concat([values for values, _ in parts], how="diagonal_relaxed")
    score = np.concatenate([own for _, own in parts])
    keys = {"id": document_ids(rows, columns), "score": pl.Series(score, nan_to_null=True)}
    keys |= {f"segment {name}": rows[name] for name in columns.inputs.get("segments", ())}
    ranked = pl.DataFrame(keys).with_row_index().sort("id", "score")  # nulls come first
    kept = ranked.unique([*keys.keys() - {"score"}], keep="first", maintain_order=True)["index"]
    return rows[kept], score[kept.to_numpy()]
