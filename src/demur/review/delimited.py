"""A sheet as CSV or TSV, whose cells stay text when a spreadsheet opens it."""

from pathlib import Path

import polars as pl

from demur.review.sheet import Sheet

_FORMULA = r"\s*[-=+@\uff1d\uff0b\uff0d\uff20]"  # some spreadsheets take the wide signs too
_NUMBER = r"^\s*[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?\s*$"


def write_delimited(path: Path, sheet: Sheet, separator: str) -> None:
    cells = sheet.cells()
    # The header goes as a row, since two names may be alike once they are guarded.
    columns = [guarded(pl.Series([column.name]).append(column)) for column in cells]
    table = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    # Excel reads UTF-8 only after a byte-order mark. Where it splits at semicolons, quotes keep a
    # formula from starting inside a cell.
    table.write_csv(
        path, separator=separator, include_header=False, include_bom=True, quote_style="non_numeric"
    )


def guarded(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would take for a formula."""
    is_formula = cells.str.contains(f"^{_FORMULA}") & ~cells.str.contains(_NUMBER)
    return ("'" + cells).zip_with(is_formula.fill_null(False), cells).alias(cells.name)


def unguarded(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"^'({_FORMULA})", "$1")
