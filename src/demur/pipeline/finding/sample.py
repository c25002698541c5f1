"""Some rows of a table, to find its columns' roles by."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import compress

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.inputs.arrays import Floats
from demur.inputs.factorize import factorize
from demur.inputs.labels import Labels
from demur.io import nested
from demur.io.cells import plain
from demur.io.columns import arrange, union
from demur.io.header import match_names
from demur.io.inner import Inner
from demur.io.numbers import NO_VALUE, parse_numbers
from demur.io.source import Chunk, ColumnReader, Needed, Source
from demur.pipeline.finding.evidence import label_keys
from demur.pipeline.finding.names import Naming, naming
from demur.pipeline.shapes import as_lists

ROWS, FEWEST_ROWS, MOST_CELLS = 2000, 200, 1_000_000


class Sample:
    """`values` has each flat column, and each value or flat list that lies inside the others."""

    def __init__(
        self, source: Source, cells: pl.DataFrame | None = None, rows: int | None = None
    ) -> None:
        """`cells` are by default the first. `rows` is the size of the table, if that is known."""
        self.source, cells = source, source.head if cells is None else cells
        most = min(ROWS, max(FEWEST_ROWS, MOST_CELLS // max(1, cells.width)))
        cells = _every(-(-len(cells) // most), cells)
        self.rows, self.columns, self.is_whole = len(cells), cells.columns, len(cells) == rows
        self.values = dict(zip(cells.columns, cells, strict=True))
        self._numbers = self._parsed(cells.columns)
        self.holder: dict[str, str] = {}  # the column of each path
        others = (plain(own) for name, own in self.values.items() if name not in self._numbers)
        self._typed = pl.DataFrame({c.name: nested.typed(c, nested.type_of(c)) for c in others})
        self._first_rows, self._series = nested.FirstRows(self._typed), dict[str, pl.Series]()
        for name, column in zip(self._typed.columns, self._typed, strict=True):
            if column.dtype.is_nested():
                del self.values[name]
            for path in nested.paths_in(name, column):
                if path not in self.values:
                    self._follow(path)

    @classmethod
    def across(cls, sources: Sequence[Source]) -> Sample:
        """Take rows from all along some tables, which may be sorted by class."""
        first = next((source for source in sources if not source.head.is_empty()), sources[0])
        chunks = (*_chunks(source) for source in _thinned(iter(sources)))
        parts, rows = [], 0
        for source, chunk in _thinned(chunks):
            with source.reading():
                cells = chunk.parse(True).cells
            parts.append(_every(len(cells) // ROWS, cells))
            rows += len(cells)
        schema, cells = reduce(union, (dict(part.schema) for part in parts)), parts[0]
        with suppress(InputError):  # for a column that no one type holds, and that may not matter
            cells = pl.concat(arrange(part, schema) for part in parts) if parts[1:] else cells
        return cls(first, cells, rows if len(parts) == len(sources) == 1 else None)

    @classmethod
    def start_of(cls, source: Source) -> Sample:
        """A view's own first rows are not its head."""
        return cls(source) if source.origin is source else cls.across([source])

    def _follow(self, path: str) -> bool:
        found = nested.find_path(path, self._first_rows, is_number=False)
        if found is None or not (found.steps or found.dtype.is_nested()):
            return False
        values = as_lists(found.follow(self._typed[found.column])).alias(path)
        if nested.leaf_of(values.dtype).is_nested():
            return False
        self.values[path], self.holder[path] = values, found.column
        self._numbers |= self._parsed([path])
        return True

    def _parsed(self, names: Sequence[str]) -> dict[str, Floats]:
        """Return those that are mostly numbers. Texts go end to end, as they may be thousands."""
        own = {name: self.values[name] for name in names}
        found = {
            n: c.alias("").cast(pl.Float64).to_numpy()
            for n, c in own.items()
            if c.dtype.is_numeric()
        }
        texts = [name for name, cells in own.items() if cells.dtype == pl.String and self.rows]
        for is_plain in (True, False) if texts else ():
            cells = pl.concat([pl.Series(dtype=pl.String), *(own[name] for name in texts)])
            if is_plain:
                numbers, is_filled = cells.cast(pl.Float64, strict=False), cells.is_not_null()
            else:
                comma = self.source.decimal_comma([n for n in texts if n in self.source.head])
                numbers = parse_numbers(cells, comma, declared=True)[0]
                is_filled = ~cells.str.to_lowercase().is_in(NO_VALUE).fill_null(True)
            shape = len(texts), self.rows
            read, filled = (
                o.to_numpy().reshape(shape).sum(1) for o in (numbers.is_not_null(), is_filled)
            )
            is_number = read == filled if is_plain else 2 * read > filled
            found |= compress(zip(texts, numbers.to_numpy().reshape(shape), strict=True), is_number)
            texts = [name for name in texts if name not in found]
        return found

    def spelling(self, text: str) -> str | None:
        """Return the one value that a user's name or path stands for."""
        if text in self.values:
            return text
        if (found := match_names([text], list(self.values)).get(text)) is not None:
            return found
        alike = [path for path in self.holder if _bare(path) == _bare(text)]
        return alike[0] if len(alike) == 1 else text if self._follow(text) else None

    def under(self, text: str) -> list[str]:
        return [path for path in self.holder if f"{_bare(path)}.".startswith(f"{_bare(text)}.")]

    def is_holder(self, text: str) -> bool:
        """Tell whether a user's name or path stands for several values."""
        return not match_names([text], list(self.values)) and len(self.under(text)) > 1

    def naming(self, name: str, role: tuple[str, ...]) -> Naming:
        """A path's last key counts too, but for less, as it lies among the keys of other things."""
        key = _bare(name).rpartition(".")[2] if name in self.holder else ""
        return max(naming(name, role), min(naming(key, role), Naming.WEAK) if key else Naming.NONE)

    def is_list(self, name: str) -> bool:
        return self.values[name].dtype.is_nested()

    def numbers(self, name: str) -> Floats | None:
        return self._numbers.get(name)

    def has_fractions(self, name: str) -> bool:
        return (numbers := self.numbers(name)) is not None and bool(
            (numbers > np.floor(numbers)).any()
        )

    def labels(self, name: str) -> Sequence[Hashable]:
        return labels_in(self.values[name])

    def lacks(self, name: str, labelled: Sample) -> bool:
        """Tell whether a value is absent, empty, or a filler such as -1 that `labelled` lacks."""
        if (own := self.spelling(name)) is None or not self.rows:
            return own is None
        if self.is_list(own):
            return False
        keys = set(label_keys(self.values[own])) - {*NO_VALUE}
        return len(keys) < 2 and keys.isdisjoint(label_keys(labelled.values[name]))

    @cached_property
    def _whole_columns(self) -> set[str]:
        return set(self.columns)

    def has(self, name: str) -> bool:
        return name in self._whole_columns or self.spelling(name) is not None

    def read(self, needed: Needed) -> pl.DataFrame:
        """Return what a `ColumnReader` would. All the names must be here."""
        values = Inner(self._first_rows, needed.nested, needed.may_lack).read(self._typed)
        lacking = pl.repeat(None, self.rows, dtype=pl.String, eager=True)
        values |= {
            name: self.values.get(self.spelling(name) or "", lacking) for name in needed.labels
        }
        for name in {*needed.numbers} - self._series.keys():
            numbers = self.numbers(self.spelling(name) or "")
            self._series[name] = pl.Series(
                np.full(self.rows, np.nan) if numbers is None else numbers
            )
        return needed.flatten(pl.DataFrame(values | {n: self._series[n] for n in needed.numbers}))


def labels_in(cells: pl.Series) -> Sequence[Hashable]:
    return Labels.found_in(factorize(plain(cells.alias("")), cells.name)[1]).values


def _every(step: int, cells: pl.DataFrame) -> pl.DataFrame:
    """Do as `gather_every`, whose query takes seconds on thousands of columns."""
    return cells[np.arange(0, len(cells), step)] if step > 1 else cells


def _bare(path: str) -> str:
    """Return what "a[0].b", "a.*.b" and "a.b" share."""
    return re.sub(r"\[[0*]\]|\.[0*](?=\.|$)", "", path).casefold()


def _chunks(source: Source) -> Iterator[tuple[Source, Chunk]]:
    return ((source, chunk) for chunk in ColumnReader(source, Needed()).chunks(every_cell=True))


def _thinned[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yield the first few, then ever fewer, and the last."""
    due, skipped = 0.0, []
    for index, item in enumerate(items):
        skipped = [item]
        if index >= due:
            due = max(index + 1, 1.4 * index)
            yield skipped.pop()
    yield from skipped
