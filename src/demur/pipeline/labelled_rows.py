"""A truth that lies in another file, and one table that is both the hold-out and the batch."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import cast

import polars as pl

from demur.base.errors import InputError
from demur.base.text import counted, some
from demur.base.wording import joined, message, one_of, option, rerun
from demur.io.columns import flat
from demur.io.numbers import NO_VALUE
from demur.io.reading import Tables, files_of, open_tables
from demur.io.source import Needed, Source, walk
from demur.io.view import Part, View
from demur.pipeline.columns import read_columns
from demur.pipeline.finding.finder import MOST_OFFERED, Finder
from demur.pipeline.finding.names import IDS, MARKS, Naming, has_word, naming
from demur.pipeline.finding.sample import Sample
from demur.pipeline.options import TableOptions


class NothingToSplit(InputError):
    """No truth that only some rows have tells a table's hold-out from its batch."""


class TruthFile:
    """`options` name its truth as the joined rows have it."""

    def __init__(self, first: Source, options: TableOptions) -> None:
        self.sources = open_tables(cast(Tables, options.truth_file), options.reading, "truth")
        self.name, own = self.sources[0].name, Sample(first)
        named = {
            role: options.named[role] for role in ("label", "correct") if role in options.named
        }
        finder = Finder(self.sources[0], TableOptions(named))
        self.id, id_of_truth = id_columns(own, finder, options.id)
        role, names = _truth_in(finder, id_of_truth)
        needed = Needed(labels=[*names, *filter(None, [id_of_truth])])
        values, place = read_columns(self.sources, needed)
        # The model's own answer may well have the target's name too.
        renamed = [
            f"{name} ({PurePath(self.name).name})" if own.has(name) else name for name in names
        ]
        self.cells = pl.DataFrame(
            {new: values[old] for old, new in zip(names, renamed, strict=True)}
        )
        self.options = replace(
            options,
            named={**options.named, role: renamed} if role else options.named,
            joined=None if role else renamed[0],
            truth_file=None,
            id=None,
            truth_files=files_of(self.sources),
        )
        self.ids = None if id_of_truth is None else as_ids(values[id_of_truth])
        if self.ids is not None:
            _refuse_odd_ids(self.ids, self.name, place)

    def split(
        self, sources: Sequence[Source], has_batch: bool
    ) -> tuple[list[Source], list[Source]]:
        """Return the rows that have a truth, with it, and the others. With a batch, all must."""
        labelled, others, taken = [], [], pl.Series(dtype=pl.UInt32)
        rows = 0
        for source in sources:
            parts, needed = [], Needed(labels=[self.id] if self.id else source.head.columns[:1])
            for *_, block, values, _ in walk([source], needed, every_cell=False):
                places = self._places(values.to_series(), rows)
                if has_batch and self.id and places.has_nulls():
                    row = places.is_null().arg_true()[0]
                    problem = f"the id {values[row, 0]!r} is not in {self.name}."
                    hint = "Every row of a hold-out needs its truth."
                    raise InputError(problem, hint, source=source.name, place=block.place(row))
                cells = self.cells[places]
                kept = places.is_not_null() & (has_batch or _is_filled(cells.to_series(), False))
                parts.append(Part(kept, cells.filter(kept)))
                taken, rows = taken.append(places.drop_nulls()), rows + len(values)
            labelled.append(View(source, parts))
            others.append(View(source, [Part(~part.kept, pl.DataFrame()) for part in parts]))
        self._check(taken, rows, sources[0].name, has_batch)
        return [*labelled], [*others]

    def _places(self, ids: pl.Series, start: int) -> pl.Series:
        places = pl.int_range(len(self.cells), dtype=pl.UInt32, eager=True)
        if self.ids is None:
            return places[start : start + len(ids)].extend_constant(None, len(ids))[: len(ids)]
        return as_ids(ids).replace_strict(self.ids, places, default=None, return_dtype=pl.UInt32)

    def _check(self, taken: pl.Series, rows: int, table: str, has_batch: bool) -> None:
        if self.ids is None:
            if rows != len(self.cells):
                problem = f"{self.name} has {counted(len(self.cells), 'row')} and no ids, but "
                problem += f"{table} has {rows:,}."
                raise InputError(problem, "Give both a column of ids.")
        elif (repeated := self.ids[taken.filter(taken.is_duplicated())]).len():
            raise InputError(
                f"{table} has the id {some(repeated.unique(maintain_order=True))} more than once.",
                "Keep one row for each.",
            )
        elif not has_batch and len(taken) < len(self.ids):
            lacking = self.ids.filter(~self.ids.is_in(self.ids[taken].implode()))
            raise InputError(f"{table} lacks the id {some(lacking)}, which {self.name} has.")


def id_columns(table: Sample, truth: Finder, given: str | None) -> tuple[str | None, str | None]:
    """Return the ids' name in each file. A truth of one column goes by position."""
    if given is not None:
        own, _, other = given.partition("=") if not table.has(given) else (given, "", "")
        finder = Finder(table.source, TableOptions(), sample=table)
        return finder.matching(own, "id", [])[0], truth.matching(other or own, "id", [])[0]
    if len(truth.sample.columns) == len(truth.sample.values) == 1:
        return None, None
    shared = [name for name in truth.unnamed if table.has(name)]
    distinct = [
        name for name in shared if 2 * truth.sample.values[name].n_unique() > truth.sample.rows
    ]
    names = [name for name in shared if has_word(name, IDS)] or distinct
    if len(names) != 1:
        ways = one_of(option("id", name) for name in names[:MOST_OFFERED] or ["COLUMN"])
        hint = message(
            "Add {}. Where its names differ, give both, as in {}.",
            ways,
            option("id", "custom_id=ticket"),
        )
        raise truth.fault(f"has no one column of ids that {table.source.name} has too", hint)
    return table.spelling(names[0]), names[0]


def _truth_in(finder: Finder, id: str | None) -> tuple[str | None, list[str]]:
    """Return the truth's columns, after the option to name them by: None if they may be doubted."""
    for role in "correct", "label":
        if names := list(finder.named[role]):
            return role, names
    others = [name for name in finder.unnamed if name != id]
    if len(others) > 1:
        marks = [name for name in others if naming(name, MARKS) == Naming.USUAL]
        is_named = any(finder.truth_naming(name) >= Naming.WEAK for name in {*others} - {*marks})
        others = marks if len(marks) == 1 and not is_named else [finder.truth()]
    if not others:
        raise finder.fault("has no column but the ids")
    return "correct" if naming(others[0], MARKS) >= Naming.WEAK else None, others


def as_ids(cells: pl.Series) -> pl.Series:
    texts = flat(cells).cast(pl.String).str.strip_chars().replace("", None)
    return texts.str.replace(r"^(-?\d+)\.0$", "${1}")  # as once they passed through floats


def _refuse_odd_ids(ids: pl.Series, source: str, place: Callable[[int], str]) -> None:
    for row in (ids.is_null() | ~ids.is_first_distinct()).arg_true().head(1):
        problem = "the row has no id." if ids[row] is None else f"the id {ids[row]!r} is repeated."
        raise InputError(
            problem, "Each row needs an id of its own.", source=source, place=place(row)
        )


def _is_filled(cells: pl.Series, na_is_empty: bool) -> pl.Series:
    if cells.dtype.is_float():
        return cells.is_not_nan().fill_null(False)
    if cells.dtype != pl.String:
        return cells.is_not_null()
    texts = cells.str.strip_chars().str.to_lowercase()
    return ~texts.is_in([*NO_VALUE, "?"] if na_is_empty else [""]).fill_null(True)


def split_table(
    sources: Sequence[Source], options: TableOptions
) -> tuple[list[Source], list[Source], TableOptions]:
    """Return a table's labelled rows and its others, and the options to read them with."""
    if options.truth_file is not None:
        truth = TruthFile(sources[0], options)
        labelled, others = truth.split(sources, has_batch=False)
        options = truth.options
    else:
        name = _partly_filled(sources, options)
        options = replace(options, split_by=name)
        # R writes NA for a gap. Beside empty cells, it is a label.
        masks = [
            [
                [_is_filled(step.values[name], na) for na in (False, True)]
                for step in walk([own], Needed(labels=[name]), False)
            ]
            for own in sources
        ]
        na = all(pair[0].all() for own in masks for pair in own)
        labelled, others = (
            list[Source](
                View(source, [Part(pair[na] == side, pl.DataFrame()) for pair in own])
                for source, own in zip(sources, masks, strict=True)
            )
            for side in (True, False)
        )
    for views, lacks in (labelled, "no labelled row"), (others, "no row without a label"):
        if not any(part.kept.any() for view in views for part in cast(View, view).parts):
            raise NothingToSplit(f"{sources[0].name} has {lacks}.", _TWO_FILES)
    return labelled, others, options


_TWO_FILES = (
    "Give a hold-out and a batch, or one table that has labels in a random sample of its rows."
)


def check_split_by_truth(table: str, split_by: str, truth: Sequence[str]) -> None:
    """Rows that have a note, say, are no random sample."""
    if split_by not in truth:
        problem = f"Only some rows of {table} have {split_by!r}, but its truth is {some(truth)}."
        raise NothingToSplit(problem, _TWO_FILES)


def _partly_filled(sources: Sequence[Source], options: TableOptions) -> str:
    """Return the column of the truth: the user's, or else one that only some rows have."""
    finder = Finder(sources[0], options, sample=Sample.across(sources))
    if named := finder.named["label"] or finder.named["correct"]:
        return named[0]
    filled, rows = Counter[str](), 0
    degrees = {name: max(finder.truth_naming(name), naming(name, MARKS)) for name in finder.unnamed}
    names = [
        name
        for name in degrees
        if degrees[name]
        or not finder.sample.has_fractions(name)
        or not _is_filled(finder.sample.values[name], True).all()
    ]
    names = [name for name in names if not finder.sample.is_list(name)]
    for *_, values, _ in walk(sources, Needed(labels=names), every_cell=False) if names else ():
        filled.update({cells.name: int(_is_filled(cells, True).sum()) for cells in values})
        rows += len(values)
    partly = [
        name
        for name in names
        if 0 < filled[name] < (rows if degrees[name] >= Naming.WEAK else 0.9 * rows)
    ]
    partly = [name for name in partly if degrees[name] == max(map(degrees.__getitem__, partly))]
    if not partly:
        raise finder.fault(
            "has no column of labels that only some rows have", _TWO_FILES, NothingToSplit
        )
    if len(partly) > 1:
        lines = [*("\n  ", rerun({"label": name})) for name in partly[:MOST_OFFERED]]
        raise InputError(
            f"{sources[0].name} has {len(partly)} columns that only some rows have.",
            joined("Run the one that names the truth:", *lines),
        )
    return partly[0]
