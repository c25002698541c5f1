"""Knowing a sheet that reviewers fill in, wherever it is in a file."""

from dataclasses import replace

import polars as pl

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.io import paths
from demur.io.header import SAMPLE_ROWS, match_names
from demur.io.reading import open_tables
from demur.io.source import Needed, Reader, Source
from demur.pipeline.options import Options
from demur.pipeline.sidecar import ANSWER, KEY, NOTE, SOURCE


def open_sheets(path: FilePath, options: Options) -> list[Source]:
    """Open tables. Of a workbook, take each sheet that has a review's columns, if any has."""
    sheets = []
    for source in open_tables(path, options, "review"):
        is_book = paths.FORMATS[paths.extension(source.name)] == "excel"
        names = _review_sheets(source) if is_book and options.sheet is None else []
        sheets += [type(source)(source.name, replace(options, sheet=n)) for n in names] or [source]
    return sheets


def _review_sheets(source: Source) -> list[str]:
    import fastexcel

    try:
        with source.reading(), paths.open_bytes(source.name) as file:
            book = fastexcel.read_excel(file.read())
        tops = {
            name: book.load_sheet(name, header_row=None, n_rows=SAMPLE_ROWS, dtypes="string")
            for name in book.sheet_names
        }
        return [name for name, top in tops.items() if any(map(_is_header, top.to_polars().rows()))]
    except fastexcel.FastExcelError:
        return []  # the reader of workbooks words the fault


def _is_header(row: tuple[str | None, ...]) -> bool:
    return len(match_names([KEY, ANSWER], [cell for cell in row if cell])) == 2


def holds_answers(path: FilePath) -> bool:
    """Tell whether a file exists, and is a review's sheet with something filled in."""
    if paths.FORMATS.get(paths.extension(path)) not in ("excel", "csv") or not paths.is_file(path):
        return False
    is_review = False
    try:
        # Any bytes are Latin-1, and the names that matter are ASCII.
        for source in open_sheets(path, Options(encoding="latin-1")):
            is_review = source.sheet is not None or _is_header(tuple(source.head.columns))
            if not is_review:
                continue
            filled = Needed(labels=list(match_names([ANSWER, NOTE], source.head.columns)))
            reader = Reader(source, filled)
            for chunk in reader.chunks(every_cell=True):
                values = reader.read(chunk, every_cell=True)[1].cast(pl.String)
                if any((column.str.strip_chars() != "").any() for column in values):
                    return True
    except InputError:
        return is_review
    return False


def refuse_replacing_merged(path: FilePath) -> None:
    """Refuse to write over final labels, some of which people gave."""
    if paths.extension(path) not in paths.FORMATS or not paths.is_file(path):
        return
    try:
        columns = open_tables(path, Options(encoding="latin-1"))[0].head.columns
    except InputError:
        return
    if SOURCE in columns:
        raise InputError(f"{path} holds merged labels. Choose another name, or delete it.")
