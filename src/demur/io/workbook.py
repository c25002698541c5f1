"""Excel workbooks."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from functools import cache, cached_property, partial
from io import BytesIO
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
lazy from traceback import clear_frames

import polars as pl
lazy import fastexcel
lazy import xlsxwriter

from demur.base.errors import InputError
from demur.base.text import some
from demur.base.wording import message, option
from demur.io import paths
from demur.io.header import SAMPLE_ROWS, column_names, header_row
from demur.io.source import Block, Chunk, Needed, Source, without_empty_rows

MOST_ROWS = 1_048_575  # under the header
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767
LARGEST_EXACT = 10**15
NO_DATE = "1899-12-31 "  # stands before a time of day


class Workbook(Source):
    @cached_property
    def head(self) -> pl.DataFrame:
        return self._table.cells.head(1000)

    def chunks(self, needed: Needed, every_cell: bool) -> Iterator[Chunk]:
        yield Chunk.of(self._table, 1)

    def _open(self) -> Any:
        with self.reading(), paths.open_bytes(self.path) as file:
            return fastexcel.read_excel(file.read())

    def sheet_texts(
        self, rows: int | None = None, but: Collection[str | None] = ()
    ) -> dict[str, pl.DataFrame]:
        """Return the first rows of each sheet as text, or none if the file is no workbook."""

        with suppress(fastexcel.FastExcelError):  # reading it as a table names the fault
            book = self._open()
            load = partial(book.load_sheet, header_row=None, n_rows=rows, dtypes="string")
            return {name: load(name).to_polars() for name in book.sheet_names if name not in but}
        return {}

    @cached_property
    def _table(self) -> Block:
        logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)  # of each empty column
        try:
            book = self._open()
            load = partial(book.load_sheet, header_row=None, skip_rows=0)
            names = [name for name in book.sheet_names if self.sheet in (None, name)]
            sheets = {name: load(name, dtypes="string").to_polars() for name in names}
            sheet = self._choose(sheets, book.sheet_names)
            text = sheets[sheet]
            top = header_row(text.head(SAMPLE_ROWS).fill_null("").rows()) or 0
            header, text = text.fill_null("").row(top), text[top + 1 :]
            body = partial(load, sheet, skip_rows=top + 1, schema_sample_rows=None)
            typed = text
            with suppress(fastexcel.CalamineCellError):  # it finds no types beside a #NAME?
                typed = text if text.is_empty() else body().to_polars()
            numbers = cache(lambda: body(dtypes="float").to_polars())
            columns = [
                _as_shown(typed[:, at], text[:, at], partial(lambda at: numbers()[:, at], at))
                for at in range(text.width)
            ]
        except fastexcel.FastExcelError as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"Cannot read {self.name} as a workbook: {reason}") from None
        cells = pl.DataFrame(dict(zip(column_names(header, self.name), columns, strict=True)))
        return without_empty_rows(cells, lambda row: f"row {top + row + 2}")

    def _choose(self, sheets: dict[str, pl.DataFrame], names: list[str]) -> str:
        filled = [name for name, cells in sheets.items() if not cells.is_empty()]
        tables = [name for name in filled if min(sheets[name].shape) > 1] or filled
        if len(tables) == 1:
            return tables[0]
        if sheets and not tables:
            raise InputError(f"{self.name} is empty: it has no header.")
        hint = message("Name one with {}.", option("sheet"))
        raise InputError(f"{self.name} has the sheets {some(names)}.", hint)


def _as_shown(typed: pl.Series, text: pl.Series, numbers: Callable[[], pl.Series]) -> pl.Series:
    """Return a column from fastexcel's readings of it: in one type, as text and as numbers.

    The first drops the text "NA" and takes TRUE for 1, and the second rounds to 9 decimals.
    """
    rounded = text.cast(pl.Float64, strict=False)
    has_words = typed.dtype.is_float() and rounded.count() < text.count()
    mixed = typed.count() < text.count() or has_words
    if typed.dtype == pl.Duration and not mixed:
        return _as_hours(typed)
    if typed.dtype == pl.String or mixed or text.str.starts_with(NO_DATE).any():
        if rounded.count():
            exact = numbers()
            text = exact.cast(pl.String).zip_with((exact != rounded).fill_null(False), text)
        return text.str.strip_prefix(NO_DATE)
    # Excel keeps whole numbers as floats, and dates as times.
    if typed.dtype.is_float() and ((typed == typed.round()) & (typed.abs() < 1e16)).all():
        return typed.cast(pl.Int64)
    if typed.dtype == pl.Datetime and (typed == typed.dt.truncate("1d")).all():
        return typed.cast(pl.Date)
    return typed


def _as_hours(spans: pl.Series) -> pl.Series:
    """Write durations as Excel shows them: 30:00:00."""
    span = pl.first()
    rest = (span.abs() + pl.datetime(2000, 1, 1)).dt.to_string(":%M:%S%.f")
    sign = pl.when(span < pl.duration(seconds=0)).then(pl.lit("-")).otherwise(pl.lit(""))
    return spans.to_frame().select(sign + span.abs().dt.total_hours().cast(pl.String) + rest)[:, 0]


def check_size(rows: int, columns: int = 0) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"An Excel sheet holds at most {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, and "
            "the output has more.",
            "Write .csv or .parquet instead.",
        )


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    # On a fault XlsxWriter leaves its archive open. One in a file would print a traceback later.
    with TemporaryDirectory() as scratch:
        packed = BytesIO()
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch})
        yield book
        try:
            book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            clear_frames((error.__context__ or error).__traceback__)
            raise OSError(str(error)) from error
    path.write_bytes(packed.getbuffer())


def write_workbook(path: Path, names: list[str], frames: Iterable[pl.DataFrame]) -> None:
    """Write one sheet of flat columns, a row at a time."""
    check_size(0, len(names))  # XlsxWriter passes over the columns that do not fit
    with new_workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        formats = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        for column, name in enumerate(names):
            sheet.set_column(column, column, min(max(len(name) + 2, 12), 40))
            write_text(sheet, 0, column, name)
        rows = (row for frame in frames for row in frame.iter_rows())
        for number, row in enumerate(rows, 1):
            for column, value in enumerate(row):
                kind = type(value)
                is_exact = kind is int and abs(value) < LARGEST_EXACT
                if is_exact or (kind is float and isfinite(value)):
                    sheet.write_number(number, column, value)
                elif kind is bool:
                    sheet.write_boolean(number, column, value)
                elif kind in formats and value.year > 1900 and not getattr(value, "tzinfo", None):
                    sheet.write_datetime(number, column, value, formats[kind])
                elif value is not None:
                    write_text(sheet, number, column, str(value))


def excel_length(text: str) -> int:
    """Count characters as Excel does: in units of UTF-16."""
    return len(text.encode("utf-16-le")) // 2


def write_text(sheet: Any, row: int, column: int, text: str) -> None:
    """Write text that stays text, whole: never a formula, a link or markup."""
    if 2 * len(text) > LONGEST_TEXT and (length := excel_length(text)) > LONGEST_TEXT:
        raise InputError(
            f"Row {row:,}, column {column + 1} of the output has {length:,} characters, and an "
            f"Excel cell holds at most {LONGEST_TEXT:,}. An emoji counts as two.",
            "Write .csv or .parquet instead.",
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
