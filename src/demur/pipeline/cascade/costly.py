"""The costly model's table, which is joined to the cheap model's by id."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.base.text import some
from demur.base.wording import option
from demur.inputs.arrays import Integers
from demur.inputs.outputs import OutputFormat
from demur.io.source import Needed, Source, walk
from demur.io.view import Part, View
from demur.pipeline.finding.finder import Finder
from demur.pipeline.finding.sample import Sample
from demur.pipeline.holdout import read_holdout
from demur.pipeline.labelled_rows import as_ids, id_columns
from demur.pipeline.options import TableOptions
from demur.pipeline.roles import ColumnRoles
from demur.selection.cascade.answers import Answers, Outputs

_TRUTH = "the hold-out's truth"


def outputs_in(values: pl.DataFrame, columns: ColumnRoles) -> Outputs:
    scores = columns.matrix(values)
    return (values[columns.predicted], scores) if columns.predicted else scores


def with_id(needed: Needed, id: str) -> Needed:
    return replace(needed, labels=[*dict.fromkeys([*needed.labels, id])])


def ids_of(cheap: Source, costly: Source, given: str | None) -> tuple[str, str]:
    """Return the name of the ids in each table."""
    ours, theirs = id_columns(Sample(cheap), Finder(costly, TableOptions()), given)
    if ours is None or theirs is None:
        hint = "Give it the ids of its rows, and name their column with " + option("id") + "."
        raise InputError(f"{costly.name} has no column of ids.", hint)
    return ours, theirs


def places_among(ids: pl.Series, known: pl.Series) -> pl.Series:
    """Return where each id stands among some distinct ones, or null."""
    places = pl.int_range(len(known), dtype=pl.Int64, eager=True)
    return ids.replace_strict(known, places, default=None, return_dtype=pl.Int64)


def refuse_unclear(ids: pl.Series, table: str) -> None:
    if ids.has_nulls():
        raise InputError(f"{table} has a row with no id.", "Each row needs an id of its own.")
    if ids.n_unique() < len(ids):
        repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True)
        problem = f"{table} has the id {some(repeated)} more than once."
        raise InputError(problem, "Keep one row for each.")


def refuse_unrelated(found: int, cheap: str, costly: str, id: str) -> None:
    if not found:
        problem = f"{costly} has no answer for any row that {cheap} sends on, going by {id!r}."
        hint = "Check the file, or name the ids in each, as in " + option("id", "id=custom_id")
        raise InputError(problem, hint + ".")


def find_columns(
    sources: Sequence[Source], id: str, ids: pl.Series, truth: pl.Series, options: TableOptions
) -> ColumnRoles:
    """Find the costly model's columns, by the truth of the hold-out's rows."""
    views, found = [], 0
    for source in sources:
        steps = walk([source], Needed(labels=[id]), every_cell=False)
        places = [places_among(as_ids(step.values[id]), ids) for step in steps]
        parts = [
            Part(own.is_not_null(), truth[own.drop_nulls()].to_frame(_TRUTH)) for own in places
        ]
        views.append(View(source, parts))
        found += sum(own.count() for own in places)
    refuse_unrelated(found, "the hold-out", sources[0].name, id)
    options = replace(options, named={**options.named, "label": [_TRUTH]})
    return replace(without_spare_labels(read_holdout(views, options).columns, options), label=None)


def without_spare_labels(columns: ColumnRoles, options: TableOptions) -> ColumnRoles:
    """Beside a score for each class, a later table may lack the predicted labels."""
    is_spare = columns.is_matrix and "predicted" not in options.named
    return columns.with_predicted(None) if is_spare else columns


@dataclass(frozen=True)
class CostlyRows:
    """The usable answers of a table, each a label and a confidence, in the order of their ids."""

    ids: pl.Series
    answers: Answers

    @classmethod
    def read(
        cls, sources: Sequence[Source], id: str, columns: ColumnRoles, form: OutputFormat
    ) -> CostlyRows:
        ids, blocks = [], []
        for source, _, block, values, _ in walk(sources, with_id(columns.needed(), id), False):
            with columns.locating(source.name, block.place):
                own = Answers.read(form, outputs_in(values, columns))
            # A second try at a failed row may follow it.
            ids.append(as_ids(values[id]).filter(own.given))
            blocks.append(own[own.given])
        refuse_unclear(known := pl.concat(ids), sources[0].name)
        labels, confidences = zip(*((own.label, own.confidence) for own in blocks), strict=True)
        answers = Answers(np.concatenate(labels), np.concatenate(confidences))
        order = known.arg_sort()
        return cls(known[order].rechunk(), answers[order.to_numpy()])

    def places(self, ids: pl.Series) -> Integers:
        """Return where each id stands, or −1. `places_among` would hash all ids for each block."""
        if self.ids.is_empty():
            return np.full(len(ids), -1)
        near = self.ids.search_sorted(ids).cast(pl.Int64).clip(upper_bound=len(self.ids) - 1)
        return np.where(self.ids[near].eq_missing(ids), near, -1)
