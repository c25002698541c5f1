"""From what the user names to the tables that it stands for."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote

import polars as pl

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.forks import check_polars_threads
from demur.inputs.arrays import is_a, is_frame
from demur.io import paths
from demur.io.delimited import Delimited
from demur.io.frames import Frame, Parquet
from demur.io.json_lines import JsonLines
from demur.io.source import ReadOptions, Source
from demur.io.workbook import Workbook


class HasColumns(Protocol):
    @property
    def columns(self) -> object: ...


#: A path, folder, pattern or URL; a frame of Polars (lazy too), pandas or Dask; or a list of these.
Tables = FilePath | HasColumns | Sequence[FilePath | HasColumns]

JSON_ROWS = "Rows in JSON go in a .jsonl file, one object a line."
SOURCES = {"csv": Delimited, "parquet": Parquet, "jsonl": JsonLines, "excel": Workbook}


def open_tables(
    tables: Tables, options: ReadOptions | None = None, role: str = "batch"
) -> list[Source]:
    """Return the sources, in the order of their rows."""
    check_polars_threads()
    listed = tables if isinstance(tables, list | tuple) else [tables]
    options = options or ReadOptions()
    sources = [source for table in listed for source in _open(table, options, role)]
    if not sources:
        raise InputError(f"The {role} names no file.")
    parts = [source.name for source in sources if isinstance(source, Parquet)]
    if len(sources) > 1 or (parts and not paths.is_file(str(listed[0]))):  # not one file by name
        paths.refuse_versioned(parts)
    seen = set()
    for file in files_of(sources):
        if (identity := paths.identity(file)) in seen:
            raise InputError(f"{file} is in the {role} twice, so its rows would count twice.")
        seen.add(identity)
    return sources


def files_of(sources: Sequence[Source]) -> list[str]:
    return [source.name for source in sources if not isinstance(source, Frame)]


def _open(table: Any, options: ReadOptions, role: str) -> list[Source]:
    if isinstance(table, str | os.PathLike):
        return [_open_file(file, os.fspath(table), options) for file in paths.expand(table)]
    if is_a(table, "dask.dataframe", "DataFrame"):
        parts = enumerate(table.to_delayed())
        return [
            Frame(f"partition {number} of the {role}", options, part, table._meta)
            for number, part in parts
        ]
    if is_frame(table) or isinstance(table, pl.LazyFrame):
        return [Frame(f"the {role}", options, table)]
    raise InputError(f"The {role} must be a path or a frame, not {type(table).__name__}.")


def _open_file(file: str, named: str, options: ReadOptions) -> Source:
    if (kind := paths.FORMATS.get(paths.extension(file))) is None:
        hint = "Its name must end in .csv, .tsv, .parquet, .jsonl or .xlsx, and text may add .gz."
        hint += f" {JSON_ROWS}" if paths.extension(file) == ".json" else ""
        raise InputError(f"Cannot tell the format of {file}.", hint)
    source = SOURCES[kind](file, options)
    for key, value in re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", _below(file, named)):
        is_null = value == "__HIVE_DEFAULT_PARTITION__"
        source.partition[unquote(key)] = None if is_null else unquote(value)
    return source


def _below(file: str, named: str) -> str:
    """Return a file's path from the folder or the pattern that it was found by."""
    return file.removeprefix(named if paths.is_url(named) else str(Path(named).expanduser()))
