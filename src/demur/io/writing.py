"""Writing blocks of a batch, with columns added, in the format that a path names."""

import codecs
import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.io import paths
from demur.io.columns import Schema, arrange, flat, json_key, json_text
from demur.io.delimited import Delimited
from demur.io.json_lines import JsonLines
from demur.io.json_rows import JsonDocument
from demur.io.source import Source
lazy from demur.io.workbook import check_size, write_workbook

_LEVELS = {"lzma": {"preset": 1}, "compression.zstd": {"level": 3}}


class Writer:
    """Threads `encode` the blocks, and `write` takes what they give, in order."""

    # Whether scores that were read from text are written as numbers.
    typed = True

    def __init__(self, name: str, like: Source | None = None, decimal_comma: bool = False) -> None:
        self.packing = name if paths.compression(name) else None
        self.schema: Schema = {}  # of the batch, known after the first pass
        self.added: Schema = {}

    def check_size(self, rows: int) -> None:
        """Refuse more than the format holds."""

    def copies(self, source: Source) -> bool:
        """Tell whether the lines of a source can be copied as they stand."""
        return False

    def encode(self, cells: pl.DataFrame, added: pl.DataFrame) -> Any:
        return arrange(cells, self.schema).hstack(added)

    def extend(self, lines: pl.Series, added: pl.DataFrame) -> Any:
        """Encode copied lines, with the added cells at their ends."""
        raise NotImplementedError

    def write(self, path: Path, pieces: Iterable[Any]) -> None:
        raise NotImplementedError


class ParquetWriter(Writer):
    def _sink(self, stream: pl.LazyFrame, file: IO[bytes]) -> None:
        stream.sink_parquet(file, compression="snappy", engine="streaming")

    def write(self, path: Path, pieces: Iterable[pl.DataFrame]) -> None:
        faults: list[BaseException] = []

        def frames(*_: Any) -> Iterator[pl.DataFrame]:
            try:
                yield from pieces
            except BaseException as fault:  # Polars would pass it on as an error of its own
                faults.append(fault)

        stream = register_io_source(frames, schema=self.schema | self.added)
        try:
            with path.open("wb") as file:
                self._sink(stream, file)
        except pl.exceptions.PolarsError as error:  # as for a full disk
            raise OSError(str(error)) from error
        if faults:
            raise faults[0]


class ArrowWriter(ParquetWriter):
    def _sink(self, stream: pl.LazyFrame, file: IO[bytes]) -> None:
        # The newest types of text are unknown to older readers.
        stream.sink_ipc(file, compat_level=pl.CompatLevel.oldest(), engine="streaming")


class ExcelWriter(Writer):
    def check_size(self, rows: int) -> None:
        check_size(rows, len(self.schema) + len(self.added))

    def encode(self, cells: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
        cells = arrange(cells, self.schema, cast=False).hstack(added)
        # A float32 0.1 would show as 0.100000001.
        cells = cells.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
        return pl.DataFrame({column.name: flat(column) for column in cells})

    def write(self, path: Path, pieces: Iterable[pl.DataFrame]) -> None:
        write_workbook(path, [*self.schema, *self.added], pieces)


class TextWriter(Writer):
    def _bytes(self, frame: pl.DataFrame, **style: Any) -> bytes:
        frame.write_csv(buffer := io.BytesIO(), include_header=False, **style)
        return self._packed(buffer.getvalue())

    def _packed(self, text: bytes) -> bytes:
        """Packed pieces, end to end, are one packed file. So threads can pack."""
        if not self.packing:
            return text
        packer = paths.compression(self.packing)
        level = _LEVELS.get(packer.__name__, {"compresslevel": 3})
        return bytes(packer.compress(text, **level))

    def _start(self) -> bytes:
        return b""

    def write(self, path: Path, pieces: Iterable[bytes]) -> None:
        with path.open("wb") as file:
            file.write(self._start())
            file.writelines(pieces)


class CsvWriter(TextWriter):
    """A .csv is written as the batch's first file was, so that it opens where that one does."""

    typed = False

    def __init__(self, name: str, like: Source | None = None, decimal_comma: bool = False) -> None:
        super().__init__(name)
        dialect = like.dialect if isinstance(like, Delimited) else None
        self.separator = ";" if dialect and dialect.separator == ";" else ","
        if paths.extension(name) in (".tsv", ".tab"):
            self.separator = "\t"
        elif paths.is_standard(name) and dialect and dialect.separator != " ":
            self.separator = dialect.separator
        self._mark = codecs.BOM_UTF8 if dialect and dialect.byte_order_mark else b""
        comma = decimal_comma and self.separator != ","
        self._style: dict[str, Any] = {"separator": self.separator, "decimal_comma": comma}

    def copies(self, source: Source) -> bool:
        dialect = source.origin.dialect if isinstance(source.origin, Delimited) else None
        own = self.separator, [*self.schema]
        return dialect is not None and (dialect.separator, dialect.names) == own

    def _start(self) -> bytes:
        names = self._quoted(pl.Series([*self.schema, *self.added], dtype=pl.String))
        header = self.separator.join(name or '""' for name in names) + "\n"
        return self._packed(self._mark + header.encode())

    def encode(self, cells: pl.DataFrame, added: pl.DataFrame) -> bytes:
        cells = arrange(cells, self.schema, cast=False).hstack(added)
        return self._bytes(pl.DataFrame({c.name: flat(c) for c in cells}), **self._style)

    def extend(self, lines: pl.Series, added: pl.DataFrame) -> bytes:
        columns = [lines, *(self._quoted(flat(column)) for column in added)]
        return self._bytes(pl.DataFrame(columns), quote_style="never", **self._style)

    def _quoted(self, column: pl.Series) -> pl.Series:
        if column.dtype != pl.String:
            return column
        marks = f'[{self.separator}"\n\r]'
        if not column.str.join("").str.contains(marks).any():  # one search costs less than many
            return column
        quoted = '"' + column.str.replace_all('"', '""', literal=True) + '"'
        return quoted.zip_with(column.str.contains(marks), column).alias(column.name)


class JsonWriter(TextWriter):
    def copies(self, source: Source) -> bool:
        return isinstance(source.origin, JsonLines)

    def encode(self, cells: pl.DataFrame, added: pl.DataFrame) -> bytes:
        return self._objects(pl.lit("{"), [*cells, *added])

    def extend(self, lines: pl.Series, added: pl.DataFrame) -> bytes:
        kept = pl.lit(lines).str.strip_suffix("}").str.strip_chars_end()
        return self._objects(pl.when(kept == "{").then(kept).otherwise(kept + ","), [*added])

    def _objects(self, opening: pl.Expr, columns: list[pl.Series]) -> bytes:
        members = [pl.lit(json_key(column.name)) + pl.lit(json_text(column)) for column in columns]
        lines = pl.select(opening + pl.concat_str(members, separator=",") + "}")
        return self._bytes(lines, quote_style="never")


class JsonListWriter(JsonWriter):
    """One list, with a row on each line."""

    def _packed(self, text: bytes) -> bytes:
        return text

    def write(self, path: Path, pieces: Iterable[bytes]) -> None:
        pack, before = super()._packed, b"\n"
        with path.open("wb") as file:
            file.write(pack(b"["))
            for lines in filter(None, pieces):
                file.write(pack(before + lines[:-1].replace(b"\n", b",\n")))
                before = b",\n"
            file.write(pack(b"\n]\n"))


WRITERS: dict[str, type[Writer]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), CsvWriter),
    **dict.fromkeys((".parquet", ".pq"), ParquetWriter),
    **dict.fromkeys((".jsonl", ".ndjson"), JsonWriter),
    **dict.fromkeys((".arrow", ".feather", ".ipc"), ArrowWriter),
    ".json": JsonListWriter,
    ".xlsx": ExcelWriter,
}


def writer_type(path: FilePath, like: Source | None = None) -> type[Writer]:
    """Standard output takes the format of `like`, if that is text."""
    if paths.is_standard(path):
        if isinstance(like, JsonDocument) and not like.is_json_lines:
            return JsonListWriter
        return JsonWriter if isinstance(like, JsonLines) else CsvWriter
    kind = WRITERS.get(paths.extension(path))
    if kind is None or (paths.compression(path) and not issubclass(kind, TextWriter)):
        raise InputError(
            f"Cannot tell which format to write {path} in.",
            "End its name in .csv, .tsv, .parquet, .jsonl, .json, .xlsx, .arrow or .feather; text "
            "may add .gz or .zst. A folder of parts ends in a slash.",
        )
    return kind


def write_table(
    path: FilePath, like: Source | None, schema: Schema, rows: int, blocks: Iterable[pl.DataFrame]
) -> None:
    """Write some rows whole or not at all, in the format that the path's extension names."""
    writer = writer_type(path, like)(os.fspath(path), like)
    writer.schema = schema
    writer.check_size(rows)
    with paths.drafting(path) as draft:
        writer.write(draft, (writer.encode(cells, pl.DataFrame()) for cells in blocks))
