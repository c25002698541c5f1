"""A table of any format, as blocks of rows."""

import codecs
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

import polars as pl

from demur.base.errors import InputError
from demur.base.levels import checked_choice
from demur.base.text import some
from demur.base.wording import message, one_of, option
from demur.io import paths
from demur.io.cells import plain
from demur.io.header import match_names
from demur.io.inner import Inner
from demur.io.nested import FirstRows
from demur.io.numbers import (
    first_unclear_point,
    parse_numbers,
    shows_both_marks,
    shows_decimal_comma,
    shows_decimal_point,
)
from demur.io.totals import summary_row
lazy from demur.io.pipes import Spool

_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([., ]\d{3})+")
_NO_NUMBER = "is not a number", "Correct it, or leave the cell empty."
_MARKS = one_of(option("decimal", mark) for mark in ("point", "comma"))
_UNCLEAR = "can be read in two ways", message("Name the decimal mark: {}.", _MARKS)


DecimalMark = Literal["point", "comma"]
#: A name such as "cp1252", or "old.csv=cp1252" for one file, or a list of these.
Encoding = str | Sequence[str]


@dataclass(frozen=True)
class ReadOptions:
    """How a file was saved, where it does not tell."""

    encoding: Encoding = "utf-8"
    decimal: DecimalMark | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        checked_choice("point" if self.decimal is None else self.decimal, "decimal", DecimalMark)
        for encoding in self._encodings().values():
            try:
                "".encode(encoding)
            except LookupError:
                hint = "Common ones are cp1252 and utf-16."
                raise InputError.about("encoding", f"{encoding} is not known.", hint) from None

    def _encodings(self) -> dict[str, str]:
        given = [self.encoding] if isinstance(self.encoding, str) else self.encoding
        return {file: name for file, _, name in (each.rpartition("=") for each in given)}

    def encoding_of(self, path: str) -> tuple[str, bool]:
        """Return a file's encoding, and whether that was named for it and not for all files."""
        encodings = self._encodings()
        for file, name in encodings.items():
            if file and (paths.identity(file) == paths.identity(path) or _ends_in(path, file)):
                return codecs.lookup(name).name, True
        return codecs.lookup(encodings.get("", "utf-8")).name, False


def _ends_in(path: str, pattern: str) -> bool:
    return fnmatch(path, pattern) or fnmatch(path, f"*/{pattern}")


@dataclass(frozen=True)
class Needed:
    """Each name is a column's, or a path into one.

    Attributes:
        nested: The type of each that holds a list a row. A source is given whole columns here.
        flatten: Makes single values of those lists.
        may_lack: Whether a file may have no row with the paths, as one of failed requests has not.
    """

    numbers: Sequence[str] = ()
    labels: Sequence[str] = ()
    nested: Mapping[str, Any] = field(default_factory=dict)
    flatten: Callable[[pl.DataFrame], pl.DataFrame] = pl.DataFrame.clone
    may_lack: bool = False

    @property
    def names(self) -> list[str]:
        return list(self.schema)

    @property
    def schema(self) -> dict[str, pl.DataType]:
        flat = dict.fromkeys(self.labels, pl.String()) | dict.fromkeys(self.numbers, pl.Float64())
        return flat | dict(self.nested)

    def no_rows(self) -> pl.DataFrame:
        empty = {dtype: pl.Series(dtype=dtype) for dtype in set(self.schema.values())}
        return self.flatten(pl.DataFrame({name: empty[own] for name, own in self.schema.items()}))


@dataclass(frozen=True)
class Block:
    cells: pl.DataFrame
    place: Callable[[int], str]  # words where a row stands in the file, such as "line 7"
    is_lines: bool = False  # whether each line is a whole row, so that it can be copied


@dataclass(frozen=True)
class Chunk:
    """A block that is read but not parsed, so that threads can parse.

    `parse(True)` gives every cell, with text left as text. `parse(False)` may give only the
    needed columns, and numbers as numbers.
    """

    parse: Callable[[bool], Block]
    share: float  # of the source
    lines: Callable[[], pl.Series] = pl.Series

    @classmethod
    def of(cls, block: Block, share: float) -> Chunk:
        return cls(lambda _: block, share)


class Source:
    """A table that can be read more than once. Nothing is read until it is asked for."""

    # Whether a later row may bring a column or a type that `head` lacks.
    columns_vary = False
    is_file = True  # whether its name is a path, by which it can be opened again
    spool: Spool | None = None

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.decimal, self.sheet = options.decimal, options.sheet
        self.encoding, self.has_own_encoding = options.encoding_of(name)
        self.partition: dict[str, str | None] = {}  # what its folders' names say, as site=north

    @property
    def path(self) -> str:
        """Where its bytes are."""
        return self.spool.path if self.spool else self.name

    @property
    def origin(self) -> Source:
        """The file or frame, of which this may show only some rows."""
        return self

    def partition_beside(self, names: Sequence[str]) -> list[pl.Expr]:
        """Return the columns that Spark and Hive keep in the folders' names alone."""
        own = match_names(list(self.partition), names)
        cells = self.partition.items()
        return [pl.lit(cell, pl.String).alias(key) for key, cell in cells if key not in own]

    def chunks(self, needed: Needed, every_cell: bool) -> Iterator[Chunk]:
        """Yield at least one chunk, and the same rows in each on every pass."""
        raise NotImplementedError

    def stamp(self) -> Hashable:
        """Return something that changes when the table does, or None if nothing is known."""
        return paths.stamp(self.path)

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first rows."""
        raise NotImplementedError

    def column_names(self) -> list[str]:
        """Return the file's own columns, which may be known without reading any row."""
        return self.head.columns

    @cached_property
    def first_rows(self) -> FirstRows:
        return FirstRows(self.head)

    def own_names(self, names: Sequence[str]) -> dict[str, str]:
        """Return this table's spelling of each column."""
        found = match_names(names, self.head.columns)
        if self.columns_vary and self.head.is_empty():  # an empty file of JSON Lines has no header
            return {name: name for name in names}
        if lacking := [name for name in names if name not in found]:
            hint = f"Its columns are {some(self.head.columns, 12)}."
            raise InputError(f"{self.name} has no column {some(lacking)}.", hint)
        return found

    def decimal_comma(self, numbers: Sequence[str]) -> bool:
        if self.decimal:
            return self.decimal == "comma"
        return self.may_show_commas and shows_decimal_comma(self.head[name] for name in numbers)

    @cached_property
    def may_show_commas(self) -> bool:
        """False spares a search of each column of `head` for a comma."""
        return not self.head.is_empty() and pl.String in self.head.dtypes

    def doubts_points(self, numbers: Sequence[str]) -> bool:
        """Tell whether 1.234 may be a whole number here, for all that the first rows show."""
        return False

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Word the faults of a damaged file."""
        try:
            yield
        except UnicodeError as error:
            usual = (option("encoding", f"{self.name}={name}") for name in ("cp1252", "utf-16"))
            hint = message("Name this file's encoding, as in {} (Excel on Windows) or {}.", *usual)
            if _follows_utf8(error):  # another encoding would garble the rest
                problem = f"{self.name} is UTF-8 text only in part."
                raise InputError(problem, "Save each of its parts again as UTF-8.") from None
            raise InputError(f"{self.name} is not {self.encoding} text.", hint) from None
        except (pl.exceptions.PolarsError, *paths.DAMAGE) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"Cannot read {self.name}: {reason}") from error


def _follows_utf8(error: UnicodeError) -> bool:
    """Tell whether more letters of UTF-8 came before a fault than chance would make."""
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        return False
    return error.start - len(error.object[: error.start].decode()) >= 10


class ColumnReader:
    """Takes a job's columns from the blocks of one source, under the job's names for them."""

    def __init__(self, source: Source, needed: Needed) -> None:
        self.source = source
        self._inner = inner = Inner(source.first_rows, needed.schema, needed.may_lack)
        self._all = needed
        self._needed = needed = Needed(
            [name for name in needed.numbers if name not in inner.paths],
            [name for name in needed.labels if name not in inner.paths],
        )
        self._names = source.own_names(needed.names)
        source.own_names([name for name in self._all.nested if name not in inner.paths])
        own = self._names.__getitem__
        self._own = Needed([*map(own, needed.numbers)], [*map(own, needed.labels)], inner.columns)
        self.decimal_comma = source.decimal_comma(self._own.numbers)
        self._doubts_points = source.doubts_points(self._own.numbers)
        first = source.head[list(self._own.numbers)] if source.may_show_commas else ()
        self._thousands = bool(source.decimal) or shows_both_marks(first)

    def chunks(self, every_cell: bool) -> Iterator[Chunk]:
        with self.source.reading():
            yield from self.source.chunks(self._own, every_cell)

    def numbers_as_text(self, cells: pl.DataFrame) -> dict[str, str]:
        """Return the number columns that these cells hold as text, each with the job's name."""
        schema = cells.schema
        names = {self._names[name]: name for name in self._needed.numbers}
        return {own: name for own, name in names.items() if schema.get(own) == pl.String}

    def with_numbers(self, cells: pl.DataFrame, values: pl.DataFrame) -> pl.DataFrame:
        parsed = [values[name].alias(own) for own, name in self.numbers_as_text(cells).items()]
        return cells.with_columns(parsed) if parsed else cells

    def read(self, chunk: Chunk, every_cell: bool) -> tuple[Block, pl.DataFrame]:
        """Return a block, and the job's columns of it with the numbers parsed."""
        with self.source.reading():
            block = chunk.parse(every_cell)
        values = {name: block.cells[own] for name, own in self._names.items()}
        for name in self._needed.labels:
            if values[name].dtype.is_extension():  # such as a month for a segment
                values[name] = plain(values[name])
        numbers = [values[name] for name in self._needed.numbers]
        doubted = self._doubts_points and not shows_decimal_point(numbers)
        for name, cells in zip(self._needed.numbers, numbers, strict=True):
            values[name], row = parse_numbers(cells, self.decimal_comma, self._thousands)
            if row is None and doubted:
                row = first_unclear_point(cells)
            if row is not None:
                cell = cells[row : row + 1].to_list()[0]
                unclear = not self.source.decimal and _GROUPED.fullmatch(str(cell).strip())
                fault, hint = _UNCLEAR if unclear else _NO_NUMBER
                problem = f"{cell!r:.80} in the column {cells.name!r} {fault}."
                raise InputError(problem, hint, source=self.source.name, place=block.place(row))
        for name in self._needed.numbers[:1]:
            if (row := summary_row(block.cells, values[name])) is not None:
                problem = f"the row sums up other rows, with {values[name][row]:g} in {name!r}."
                hint = "Delete it, and any subtotals: each row must be one prediction."
                raise InputError(problem, hint, source=self.source.name, place=block.place(row))
        if block.cells.is_empty() and self._all.nested:
            return block, self._all.no_rows()
        try:
            return block, self._all.flatten(pl.DataFrame(values | self._inner.read(block.cells)))
        except InputError as error:
            error.source = self.source.name
            error.place = None if error.row is None else block.place(error.row)
            raise


def without_empty_rows(cells: pl.DataFrame, place: Callable[[int], str]) -> Block:
    """Drop the rows that hold nothing. In a table of one column they are missing values."""
    if any(one.dtype != pl.String and not one.has_nulls() for one in cells):
        return Block(cells, place)
    empty = pl.repeat(cells.width > 1, cells.height, eager=True)
    # Numbers are quicker to try, and the first of them mostly settles it.
    for column in chain((one for one in cells if one.dtype != pl.String), cells):
        if not empty.any():
            return Block(cells, place)
        own = column.alias("")  # Polars takes a name such as ^a$ for a pattern
        empty &= own.is_null() | (own.str.strip_chars() == "" if own.dtype == pl.String else False)
    kept = (~empty).arg_true()
    return Block(cells[kept], lambda row: place(kept[row]))


class ReadBlock(NamedTuple):
    """A block of a source, its needed columns, and the number of its first row in the table."""

    source: Source
    chunk: Chunk
    block: Block
    values: pl.DataFrame
    first: int


def walk(sources: Sequence[Source], needed: Needed, every_cell: bool = True) -> Iterator[ReadBlock]:
    first = 0
    for source in sources:
        reader = ColumnReader(source, needed)
        for chunk in reader.chunks(every_cell):
            # Read whole, JSON's labels keep their types.
            block, values = reader.read(chunk, every_cell or source.columns_vary)
            yield ReadBlock(source, chunk, block, values, first)
            first += len(values)
