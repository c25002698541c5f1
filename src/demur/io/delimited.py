"""CSV and TSV, with any usual separator."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import polars as pl

from demur.base.errors import InputError
from demur.io.header import SAMPLE_ROWS, column_names, header_row
from demur.io.numbers import parse_numbers, shows_decimal_point
from demur.io.r_tables import doubled_quotes, r_layout
from demur.io.source import Block, Chunk, Needed, without_empty_rows
from demur.io.text_files import LONGEST_ROW_BYTES, USUAL_WIDTH, TextSource, lines_of, occurrences

SEPARATORS = ",;\t|"
SAMPLE_BYTES = 1 << 17
# A cell between tabs that goes on after its closing quote. Polars may drop the quotes.
_PARTLY_QUOTED = r'[\t\n]"([^"\t\n]|"")*"[^"\t\r\n]'


@dataclass(frozen=True)
class CsvDialect:
    separator: str
    names: list[str]
    header_bytes: int  # up to the end of the header
    header_lines: int
    newline: str | None  # None where lines end in a bare carriage return
    byte_order_mark: bool
    escapes: bool = False  # whether a quote in a cell is written \"


class Delimited(TextSource):
    @cached_property
    def dialect(self) -> CsvDialect:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW_BYTES))
        with self.reading():
            with self.opened() as (stream, _):
                start = stream.read(SAMPLE_BYTES)
            ends = b"".join(start.split(b'"')[::2])  # a quoted cell may hold other line ends
            newline = None if b"\r" in ends and b"\n" not in ends else ""
            with self.opened(newline) as (stream, _):
                lines = stream.readlines(SAMPLE_BYTES) + list(islice(stream, 10))
            b"".join(lines).decode()  # so that a fault comes with the text before it
            text = [line.decode() for line in lines]
            if text and text[0][:4].count("\0") > 1:  # UTF-16 with no byte-order mark
                raise UnicodeError
        marked = start.startswith(codecs.BOM_UTF8)
        text[:1] = [line.removeprefix("\ufeff") for line in text[:1]]
        of_r = r_layout(text[:SAMPLE_ROWS])
        separator, header, header_lines = (
            (of_r.separator, of_r.header, 1) if of_r else self._find_header(text)
        )
        names = column_names(header, self.name)
        header_bytes = sum(map(len, lines[:header_lines]))
        escapes = bool(of_r and of_r.escapes)
        return CsvDialect(separator, names, header_bytes, header_lines, newline, marked, escapes)

    def _find_header(self, lines: list[str]) -> tuple[str, list[str], int]:
        """Take the separator under which the most rows have as many fields as the header."""
        readings, text = [], "".join(lines)
        absent = [one for one in SEPARATORS if one not in text]  # which all read it alike
        for separator in (one for one in SEPARATORS if one not in absent[1:]):
            reader = csv.reader(lines, delimiter=separator)
            rows, ends = [], []
            with suppress(csv.Error):
                for row in islice(reader, SAMPLE_ROWS):
                    rows.append(row)
                    ends.append(reader.line_num)
            if (top := header_row(rows)) is None:
                continue
            width = len(rows[top])
            # In one column of numbers with decimal commas, the first number is not a header.
            named = top == 0 or any(map(str.isalpha, "".join(rows[top])))
            fitting = sum(len(row) == width for row in rows[top:])
            merit = (named, width > 1, fitting, -top, width)
            readings.append((merit, (separator, rows[top], ends[top])))
        if not readings:
            raise InputError(f"{self.name} is empty: it has no header.")
        return max(readings, key=lambda reading: reading[0])[1]

    def _runs(self, short: bool = False) -> Iterator[tuple[bytes, float]]:
        skip, width = self.dialect.header_bytes, 0 if short else len(self.dialect.names)
        for run, share in self.runs(skip, self.dialect.newline, quoted=True, width=width):
            yield doubled_quotes(run) if self.dialect.escapes else run, share

    def quotes_in(self, text: bytes) -> int:
        return super().quotes_in(doubled_quotes(text) if self.dialect.escapes else text)

    @cached_property
    def head(self) -> pl.DataFrame:
        with self.reading():
            chunk, _ = next(self._runs(short=True))
            with suppress(pl.exceptions.PolarsError):
                return self._with_partition(self._polars(chunk, rows=1000))
            return self._with_partition(self._carefully(chunk, 0).head(1000))

    def column_names(self) -> list[str]:
        return self.dialect.names

    @cached_property
    def may_show_commas(self) -> bool:
        with self.reading():
            chunk, _ = next(self._runs(short=True))
        return bool(self.partition) or (b'"' if self.dialect.separator == "," else b",") in chunk

    def _with_partition(self, cells: pl.DataFrame) -> pl.DataFrame:
        more = self.partition_beside(self.dialect.names)
        return cells.with_columns(more) if more else cells

    def doubts_points(self, numbers: Sequence[str]) -> bool:
        # Spreadsheets write semicolons in the countries where a point marks thousands.
        if self.dialect.separator != ";" or self.decimal or self.decimal_comma(numbers):
            return False
        return not shows_decimal_point(self.head[name] for name in numbers)

    def chunks(self, needed: Needed, every_cell: bool) -> Iterator[Chunk]:
        as_text = self.decimal_comma(needed.numbers) or self.doubts_points(needed.numbers)
        numbers = [name for name in needed.numbers if name not in self.partition]
        for index, (chunk, share) in enumerate(self._runs()):
            parse = partial(self._block, chunk, index, numbers, as_text)
            yield Chunk(parse, share, partial(lines_of, chunk))

    def _block(
        self, chunk: bytes, index: int, numbers: Sequence[str], as_text: bool, every_cell: bool
    ) -> Block:
        block = self._parse(chunk, index, numbers, as_text or every_cell)
        has_breaks = b'"' in chunk and occurrences(chunk, "\n") > block.cells.height
        if has_breaks and (row := self._hiding_rows(block.cells, numbers)) is not None:
            problem = "a cell starts with a quote, and takes in the rows up to the next quote."
            hint = "If the quote is part of the text, double it and put the cell in quotes."
            raise InputError(problem, hint, source=self.name, place=block.place(row))
        cells = self._with_partition(block.cells)
        return Block(cells, block.place, block.is_lines and cells is block.cells)

    def _hiding_rows(self, cells: pl.DataFrame, numbers: Sequence[str]) -> int | None:
        """Return a row that is several: each of its lines has every field, and its numbers."""
        separator, width = self.dialect.separator, cells.width
        places = [cells.get_column_index(name) for name in numbers]
        for at, column in enumerate(cells if places and width > 1 else ()):
            column = column.alias("")
            if column.dtype != pl.String or not (breaks := column.str.contains("\n")).any():
                continue
            fields = column.str.count_matches(separator, literal=True)
            for row in (breaks & (fields > 0) & (fields % (width - 1) == 0)).arg_true():
                text = separator * at + column[row] + separator * (width - 1 - at)
                lines = [line.split(separator) for line in text.split("\n") if line.strip("\r")]
                if all(len(line) == width for line in lines):
                    texts = pl.Series([line[place] for line in lines for place in places])
                    if any(_are_numbers(texts, comma) for comma in (False, True)):
                        return int(row)
        return None

    def _parse(self, chunk: bytes, index: int, numbers: Sequence[str], as_text: bool) -> Block:
        place = partial(self._place, index)
        try:
            cells = self._polars(chunk, () if as_text else numbers)
        except pl.exceptions.PolarsError:
            if numbers and not as_text:
                return self._parse(chunk, index, numbers, as_text=True)
            return without_empty_rows(self._carefully(chunk, index), place)
        if self._misread_quotes(chunk, cells):
            return without_empty_rows(self._carefully(chunk, index), place)
        block = without_empty_rows(cells, place)
        # A row that stops short ends in a null.
        whole = block.cells.height == cells.height and not cells.to_series(-1).has_nulls()
        return replace(block, is_lines=whole)

    def _misread_quotes(self, chunk: bytes, cells: pl.DataFrame) -> bool:
        if self.dialect.separator != "\t" or b'"' not in chunk:
            return False
        text = pl.Series(["\n" + chunk.decode()])
        is_odd = occurrences(chunk, "\n") > cells.height or text.str.contains(_PARTLY_QUOTED).any()
        return is_odd and self._has_a_row_a_line(chunk)

    def _has_a_row_a_line(self, chunk: bytes) -> bool:
        """Many writers of tabs quote nothing. Every line then has all the fields."""
        if self.dialect.separator != "\t" or (tabs := len(self.dialect.names) - 1) == 0:
            return False
        lines = lines_of(chunk)
        return ((lines == "") | (lines.str.count_matches("\t", literal=True) == tabs)).all()

    def _polars(
        self, chunk: bytes, numbers: Sequence[str] = (), rows: int | None = None
    ) -> pl.DataFrame:
        names, separator = self.dialect.names, self.dialect.separator
        # From a chunk's first row Polars would guess the width, and even a compression.
        first_row = separator.join("0" * len(names)).encode() + b"\n"
        schema = dict.fromkeys(names, pl.String()) | dict.fromkeys(numbers, pl.Float64())
        style: dict[str, Any] = {"has_header": False, "separator": separator, "schema": schema}
        if b'"' not in chunk:
            style["quote_char"] = None  # which saves a quarter of the time
        if len(names) <= USUAL_WIDTH:
            return pl.read_csv(first_row + chunk, n_rows=rows, **style)[1:]
        if not numbers and b'"' not in chunk:
            with suppress(pl.exceptions.PolarsError):  # where rows differ in length
                return _split(chunk, separator, names).slice(0, rows)
        # Streaming cuts each column into pieces, and every later step pays for each of them.
        query = pl.scan_csv(first_row + chunk, n_rows=rows, **style)
        return query.collect(engine="in-memory").rechunk()[1:]

    def _carefully(self, chunk: bytes, index: int) -> pl.DataFrame:
        """Read what Polars refuses: a stray quote is text, and a fault is named by its line."""
        width = len(self.dialect.names)
        rows = []
        for line, row in self._rows(chunk, index):
            if len(row) > width:
                raise InputError(
                    f"the row has {len(row):,} fields, but the header has {width:,}.",
                    f"A cell that holds {self.dialect.separator!r} must be in quotes.",
                    source=self.name,
                    place=f"line {self._lines_before(index) + line}",
                )
            rows.append([cell or None for cell in row] + [None] * (width - len(row)))
        return pl.DataFrame(rows, dict.fromkeys(self.dialect.names, pl.String), orient="row")

    def _rows(self, chunk: bytes, index: int) -> Iterator[tuple[int, list[str]]]:
        """Yield each row of a chunk, after the line of the chunk that it starts on."""
        lines = io.StringIO(chunk.decode(), newline="")
        if self._has_a_row_a_line(chunk):
            for line, text in enumerate(lines_of(chunk), 1):
                yield line, [_unquoted(cell) for cell in text.split("\t")]
            return
        reader = csv.reader(lines, delimiter=self.dialect.separator, strict=True)
        line = 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error:
            problem = "a cell starts with a quote but does not end with one."
            place = f"line {self._lines_before(index) + line}"
            hint = "Close it, and double any quote inside."
            raise InputError(problem, hint, source=self.name, place=place) from None

    def _lines_before(self, index: int) -> int:
        """Count lines only when a message needs them, which spares every good run a pass."""
        earlier = islice(self._runs(), index)
        return self.dialect.header_lines + sum(chunk.count(b"\n") for chunk, _ in earlier)

    def _place(self, index: int, row: int) -> str:
        chunk, _ = next(islice(self._runs(), index, None))
        line, _ = next(islice(self._rows(chunk, index), row, None))
        return f"line {self._lines_before(index) + line}"


def _split(chunk: bytes, separator: str, names: list[str]) -> pl.DataFrame:
    """Read unquoted rows as text, which for thousands of columns is faster than a CSV reader."""
    cells = lines_of(chunk).str.split(separator).list.eval(pl.element().replace("", None))
    return cells.list.to_array(len(names)).arr.to_struct(names).struct.unnest()


def _unquoted(cell: str) -> str:
    """Take the quotes off a cell that is quoted as CSV quotes it. Any other quote is text."""
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    if is_quoted and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"')
    return cell


def _are_numbers(texts: pl.Series, comma: bool) -> bool:
    numbers, fault = parse_numbers(texts, comma, declared=True)
    return fault is None and numbers.count() > 0
