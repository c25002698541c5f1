"""Many small files, read as one: each block costs milliseconds, however few its rows."""

import io
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from demur.io import paths, text_files
from demur.io.delimited import CsvDialect, Delimited
from demur.io.frames import Parquet, counted_indexes
from demur.io.header import match_names
from demur.io.json_lines import JsonLines
from demur.io.numbers import has_unclear_marks
from demur.io.source import Needed, ReadOptions, Source, walk
from demur.io.totals import summary_row_in_any

SMALL_BYTES = 1 << 17
FEWEST_FILES = 8
_FILE = "\0file"


class SmallFiles(Source):
    """Small files of one kind. It words no fault: its `members` are then read one by one."""

    has_semicolons = False

    def __init__(self, members: Sequence[Source]) -> None:
        super().__init__(members[0].name, ReadOptions(decimal=members[0].decimal))
        self.members = members

    def stamp(self) -> Hashable:
        return tuple(member.stamp() for member in self.members)

    def member_rows(self) -> list[int]:
        raise NotImplementedError

    def size(self) -> int:
        """Return the bytes that it holds once it is read."""
        raise NotImplementedError

    def reads_as_members(self, needed: Needed) -> bool:
        """Tell whether each file alone would give the same rows, and pass the same checks."""
        step = next(walk([self], needed))
        rows, cells, values = np.array(self.member_rows()), step.block.cells, step.values
        if rows.sum() != len(values) or not len(values):
            return False
        numbers = match_names(needed.numbers, cells.columns).values()
        if not self.decimal and has_unclear_marks(
            [cells[name] for name in numbers], self.has_semicolons
        ):
            return False  # each file must show its own decimal mark
        starts = (rows.cumsum() - rows)[rows > 0]
        for column in values:  # a file may lack a key, or spell it in another way
            if (
                column.has_nulls()
                and np.minimum.reduceat(column.is_null().to_numpy(), starts).any()
            ):
                return False
        first = [name for name in needed.numbers[:1] if name in values]
        return not any(summary_row_in_any(cells, values[name], starts) for name in first)


class _JoinedText(SmallFiles, text_files.TextSource):
    def __init__(self, members: Sequence[Source]) -> None:
        super().__init__(members)
        self.partition = members[0].partition

    @cached_property
    def texts(self) -> list[bytes]:
        """Each file's lines, of which the last has its end too."""
        texts = (Path(member.path).read_bytes() for member in self.members)
        return [text if text[-1:] in b"\n" else text + b"\n" for text in texts]

    @contextmanager
    def opened(self, newline: str | None = "") -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        yield (stream := io.BytesIO(b"".join(self.texts))), stream

    def size(self) -> int:
        return sum(map(len, self.texts))

    def member_rows(self) -> list[int]:
        return [text.count(b"\n") for text in self.texts]


class _JoinedLines(_JoinedText, JsonLines):
    pass


class _JoinedCsv(_JoinedText, Delimited):
    @cached_property
    def dialect(self) -> CsvDialect:
        first = copy(self.members[0])
        assert isinstance(first, Delimited)
        return first.dialect

    @cached_property
    def texts(self) -> list[bytes]:
        first, *others = super().texts
        return [first, *(text.partition(b"\n")[2] for text in others)]

    def member_rows(self) -> list[int]:
        # Between two quotes, a line's end is text.
        first, *others = (b"".join(text.split(b'"')[::2]).count(b"\n") for text in self.texts)
        return [first - 1, *others]

    def reads_as_members(self, needed: Needed) -> bool:
        dialect = self.dialect
        is_plain = dialect.header_lines == 1 and dialect.newline == "" and not dialect.escapes
        if not is_plain or any(text.count(b'"') % 2 for text in self.texts):
            return False
        self.has_semicolons = dialect.separator == ";"
        return super().reads_as_members(needed)


class _JoinedParquet(SmallFiles, Parquet):
    def scan(self) -> pl.LazyFrame:
        return self._rows.lazy().drop(_FILE)

    @cached_property
    def _rows(self) -> pl.DataFrame:
        files = [member.path for member in self.members]
        # Polars refuses files whose columns or types differ.
        query = pl.scan_parquet(
            files, glob=False, hive_partitioning=False, include_file_paths=_FILE
        )
        rows = query.with_columns(pl.col(_FILE).replace_strict(files, range(len(files)))).collect()
        keys = [key.meta.output_name() for key in self.members[0].partition_beside(rows.columns)]
        folders = ([member.partition[key] for member in self.members] for key in keys)
        return rows.with_columns(
            pl.Series(key, cells, pl.String)[rows[_FILE]]
            for key, cells in zip(keys, folders, strict=True)
        )

    def member_rows(self) -> list[int]:
        return list(np.bincount(self._rows[_FILE].to_numpy()))

    def size(self) -> int:
        return int(self._rows.estimated_size())


def joined(sources: Sequence[Source]) -> Iterator[Source]:
    """Yield the sources in order, with each run of small and like files as one."""
    for kind, alike in groupby(map(_described, sources), key=lambda described: described[0]):
        for members in _runs((source, size) for _, source, size in alike):
            if kind is None or len(members) < FEWEST_FILES:
                yield from members
            else:
                yield kind[0](members)


def _runs(sized: Iterator[tuple[Source, int]]) -> Iterator[list[Source]]:
    """Gather as many files as make one block."""
    members: list[Source] = []
    total = 0
    for source, size in sized:
        if members and total + size >= text_files.CHUNK_BYTES:
            yield members
            members, total = [], 0
        members.append(source)
        total += size + 1
    yield members


def _described(source: Source) -> tuple[tuple[type[SmallFiles], object] | None, Source, int]:
    """Return what a source must share with others to be joined, the source, and its size."""
    path = source.path
    if not source.is_file or paths.is_url(path) or paths.compression(path):
        return None, source, 0
    with source.reading():
        if (size := paths.stamp(path)[0]) > SMALL_BYTES or source.encoding != "utf-8":
            return None, source, 0
        if type(source) is Delimited:
            with paths.open_bytes(path) as file:
                return (_JoinedCsv, (file.readline(), source.partition)), source, size
        if type(source) is JsonLines:
            return (_JoinedLines, source.partition), source, size
        if (
            type(source) is Parquet
            and (notes := copy(source).notes) is not None
            and not counted_indexes(notes)
        ):
            return (_JoinedParquet, [*source.partition]), source, size
    return None, source, 0
