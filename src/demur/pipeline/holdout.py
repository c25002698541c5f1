"""Reading a labelled table whole."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from demur.base.errors import InputError
from demur.inputs.factorize import factorize
from demur.inputs.labels import Labels
from demur.inputs.limits import MAX_CLASSES, check_holdout_rows
from demur.io.header import match_names
from demur.io.reading import Tables, files_of, open_tables
from demur.io.source import Needed, Reader, Source
from demur.pipeline.finding import Finder
from demur.pipeline.options import Options
from demur.pipeline.roles import Columns
from demur.pipeline.sidecar import refuse_reviewed
from demur.pipeline.truth import check_truth

# Decisions take any scores, sets a probability for every class, and intervals a number.
Task = Literal["decisions", "sets", "intervals"]


@dataclass(frozen=True)
class HoldOutTable:
    """A hold-out's columns, under the names in `columns`."""

    columns: Columns
    values: pl.DataFrame
    name: str
    files: list[str]
    place: Callable[[int], str]

    @property
    def scores(self) -> Any:
        return self.columns.matrix(self.values)

    @property
    def y(self) -> pl.Series:
        return self.values[self.columns.label or ""]

    def explaining(self) -> AbstractContextManager[None]:
        return self.columns.explaining(self.name, self.place)

    def calibrate(self, kind: Callable[..., Any], **settings: Any) -> Any:
        """Return `kind(scores, y, …)`, such as a Selector."""
        arguments = self.columns.arguments(self.values)
        if not self.columns.regression:
            arguments |= {"classes": self.columns.classes, "logits": self.columns.logits}
        with self.explaining():
            return kind(self.scores, self.y, **arguments, **settings)


def read_holdout(
    tables: Tables, options: Options, task: Task = "decisions", batch: Source | None = None
) -> HoldOutTable:
    """Find a labelled table's columns, and read them."""

    def find(finder: Finder, sources: Sequence[Source]) -> Columns:
        label = finder.truth(batch=batch)
        if task == "intervals":
            columns = finder.for_numbers(label)
        else:
            truth = read_columns(sources, Needed(labels=[label]))[0][label]
            labels = _distinct(truth, finder.source.name)
            columns = finder.for_classes(label, labels, matrix=task == "sets")
        check_truth(finder, columns, batch)
        # Beside a score for each class, predicted labels count only if the batch has them too.
        optional = columns.predicted if len(columns.scores) > 1 and not options.predicted else None
        if optional and batch and not match_names([optional], batch.head.columns):
            return replace(columns, predicted=None)
        return columns

    return read_labelled(tables, options, find, "hold-out")


def read_labelled(
    tables: Tables, options: Options, find: Callable[[Finder, Sequence[Source]], Columns], role: str
) -> HoldOutTable:
    sources = open_tables(tables, options, role)
    refuse_reviewed(sources, options.label)
    first = next((source for source in sources if not source.head.is_empty()), None)
    if first is None:
        raise InputError(f"{sources[0].name} has no rows.")
    columns = find(Finder(first, options), sources)
    values, place = read_columns(sources, columns.needed(labelled=True))
    name = first.name if len(sources) == 1 else f"the {role}"
    return HoldOutTable(columns, values, name, files_of(sources), place)


def read_columns(
    sources: Sequence[Source], needed: Needed
) -> tuple[pl.DataFrame, Callable[[int], str]]:
    """Return some columns of all the rows, and a function that words where a row stands."""
    frames, starts, places = [], [0], []
    for source in sources:
        reader = Reader(source, needed)
        for chunk in reader.chunks(every_cell=False):
            # Read whole, JSON's labels keep their types.
            block, values = reader.read(chunk, every_cell=source.columns_vary)
            frames.append(values)
            places.append((block.place, f" of {source.name}" if len(sources) > 1 else ""))
            starts.append(starts[-1] + len(values))
            check_holdout_rows(max(1, starts[-1]))

    def place(row: int) -> str:
        index = bisect_right(starts, row) - 1
        within, where = places[index]
        return within(row - starts[index]) + where

    return pl.concat(frames, how="vertical_relaxed", rechunk=True), place


def _distinct(column: pl.Series, source: str) -> Sequence[Hashable]:
    name = f"The column {column.name!r} of {source}"
    if column.n_unique() > MAX_CLASSES:
        raise InputError(f"{name} has more labels than the limit of {MAX_CLASSES:,} classes.")
    return Labels.found_in(factorize(column, name)[1]).values
