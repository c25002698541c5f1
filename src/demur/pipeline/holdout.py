"""Reading a labelled table whole."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.base.text import counted
from demur.base.wording import option
from demur.inputs.arrays import Mask
from demur.inputs.values import as_marks
from demur.io.reading import Tables, files_of, open_tables
from demur.io.source import Needed, Source
from demur.pipeline.columns import read_columns
from demur.pipeline.finding.finder import Finder
from demur.pipeline.finding.sample import Sample, labels_in
from demur.pipeline.marked_samples import (
    RATE,
    SAMPLE,
    answer_sample,
    has_column,
    holds_answers,
    random_rows,
    with_answers_named,
)
from demur.pipeline.options import TableOptions
from demur.pipeline.roles import ColumnRoles
from demur.pipeline.safeguards import has_protocol, refuse_reviewed
lazy from demur.pipeline.finding.truth import TruthSearch
lazy from demur.pipeline.labelled_rows import TruthFile, check_split_by_truth

# Decisions take any scores, sets a probability for every class, and intervals a number.
Task = Literal["decisions", "sets", "intervals"]
# More are open values, which no columns are named after.
MOST_LABELS_TO_MATCH = 100_000


@dataclass(frozen=True)
class LabelledTable:
    """A hold-out's columns, under the names in `columns`.

    Of a file in which merge marked a random sample, `values` has only that, and `note` says so.
    `sources` have just the rows of `values`, for any other column to be read from.
    A stratified sample is `with_extra` too: with its extra rows of a rare class, and their rates.
    """

    columns: ColumnRoles
    values: pl.DataFrame
    name: str
    files: list[str]
    place: Callable[[int], str]
    sources: Sequence[Source]
    second_opinions: bool = False
    note: str | None = None
    with_extra: LabelledTable | None = None

    @property
    def y(self) -> pl.Series | None:
        return self.values[self.columns.label] if self.columns.label else None

    def call[Result](self, function: Callable[..., Result], **settings: object) -> Result:
        """Return `function(scores, y, …)`, and place its errors in the table."""
        with self.columns.locating(self.name, self.place):
            inputs = self.columns.row_inputs(self.values)
            if self.columns.correct:
                settings["correct"] = marks_in(self.values, self.columns)
            return function(self.columns.matrix(self.values), self.y, **inputs, **settings)

    def calibrate[Result](self, kind: Callable[..., Result], **settings: object) -> Result:
        if not self.columns.regression:
            settings |= {"classes": self.columns.classes, "logits": self.columns.logits}
        if self.columns.within is not None:
            settings["within"] = self.columns.within
        return self.call(kind, **settings)


def marks_in(values: pl.DataFrame, columns: ColumnRoles) -> Mask:
    """Tell which rows are right by all their marks."""
    marks = np.array([as_marks(values[name], "correct") for name in columns.correct])
    return np.asarray((marks != columns.marks_errors).all(axis=0))


def whole_labels(finder: Finder, sources: Sequence[Source]) -> Callable[[str], Sequence[Hashable]]:
    """Return a reader of a column's labels, of which a sample may lack the rare ones."""

    @cache
    def labels_of(name: str) -> Sequence[Hashable]:
        if finder.sample.is_whole:
            return finder.sample.labels(name)
        cells = read_columns(sources, Needed(labels=[name]))[0][name]
        is_open = cells.n_unique() > MOST_LABELS_TO_MATCH
        return finder.sample.labels(name) if is_open else labels_in(cells)

    return labels_of


def read_holdout(
    tables: Tables, options: TableOptions, task: Task = "decisions", batch: Source | None = None
) -> LabelledTable:
    """Find a labelled table's columns, and read them."""

    def find(finder: Finder, sources: Sequence[Source]) -> ColumnRoles:
        labels_of = whole_labels(finder, sources)
        base = finder.base(regression=task == "intervals")
        rows = None if batch is None else Sample.start_of(batch)
        columns = TruthSearch(finder, rows, base, task == "sets", labels_of).roles()
        # Beside a score for each class, predicted labels count only if the batch has them too.
        is_optional = columns.is_matrix and "predicted" not in finder.options.named
        if is_optional and columns.predicted and rows and not rows.has(columns.predicted):
            return columns.with_predicted(None)
        return columns

    return read_labelled(tables, options, find, "hold-out")


def read_labelled(
    tables: Tables,
    options: TableOptions,
    find: Callable[[Finder, Sequence[Source]], ColumnRoles],
    role: str,
) -> LabelledTable:
    whole = open_tables(tables, options.reading, role)
    refuse_reviewed(whole, options.named.get("label"), takes_audits=True)
    sources = list(map(random_rows, whole))
    if reviewed := [source for source in whole if holds_answers(source)]:
        options = with_answers_named(reviewed[0], options)
    first = next((source for source in sources if not source.head.is_empty()), None)
    if first is None:
        raise InputError(f"{sources[0].name} has no rows.")
    if options.truth_file is not None:
        truth = TruthFile(first, options)
        sources, options = truth.split(sources, has_batch=True)[0], truth.options
    elif options.id is not None:
        raise InputError.about("id", "goes with " + option("truth_file") + ".")
    sample = Sample.across(sources)
    columns = find(Finder(sample.source, options, sample=sample), sources)
    if options.split_by is not None:
        named = [columns.label] if columns.label else columns.correct
        check_split_by_truth(first.name, options.split_by, named)
    values, place = read_columns(sources, columns.needed(labelled=True))
    name = first.name if len(sources) == 1 else f"the {role}"
    files = [*files_of(sources), *options.truth_files]
    table = LabelledTable(columns, values, name, files, place, sources, has_protocol(sources))
    if reviewed:
        note = f"Of the answers in {name}, took a random sample of {counted(len(values), 'row')}."
        doubts = any(answer_sample(source).second_opinions for source in reviewed)
        return replace(table, note=note, second_opinions=doubts)
    if not any(has_column(source, SAMPLE) for source in whole):
        return table
    return _stratified(table, () if options.truth_files else whole)


def _stratified(table: LabelledTable, whole: Sequence[Source]) -> LabelledTable:
    if table.columns.weight and table.columns.weight.casefold() == RATE:
        raise InputError.about("weight", f"names {RATE}, which is no weight.", "Leave it out.")
    note = (
        f"Of the stratified sample {table.name}, took only the {counted(len(table.values), 'row')} "
        "drawn from the whole batch. For decisions with all the rows, pass "
    )
    table = replace(table, note=note + option("by", "class") + ".")
    if not whole or not all(has_column(source, RATE) for source in whole):
        return table
    needed = table.columns.needed(labelled=True)
    values, place = read_columns(whole, replace(needed, labels=[*needed.labels, SAMPLE, RATE]))
    note = f"{table.name} is a stratified sample, and all its {counted(len(values), 'row')} count."
    every_row = replace(table, values=values, place=place, sources=whole, note=note)
    return replace(table, with_extra=every_row)
