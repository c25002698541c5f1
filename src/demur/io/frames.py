"""Parquet files, and frames of Polars, pandas and Dask."""

import re
from collections.abc import Hashable, Iterator
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote

import polars as pl

from demur.inputs.arrays import is_a
from demur.io.source import Block, Chunk, Needed, ReadOptions, Source

BLOCK_BYTES = 1 << 24
ADDED_ROW_BYTES = 64


class Scanned(Source):
    """A table that Polars streams."""

    def scan(self) -> pl.LazyFrame:
        raise NotImplementedError

    def rows(self) -> int | None:
        """Return the number of rows, if that costs nothing."""
        return None

    @cached_property
    def head(self) -> pl.DataFrame:
        with self.reading():
            return self.scan().head(1000).collect()

    def chunks(self, needed: Needed, every_cell: bool) -> Iterator[Chunk]:
        query = self.scan()
        query = query if every_cell else query.select(pl.selectors.by_name(needed.names))
        rows, start = self.rows(), 0
        row_bytes = self.head.estimated_size() // max(1, self.head.height) + ADDED_ROW_BYTES
        size = 1 + int(BLOCK_BYTES // row_bytes)
        for cells in query.collect_batches(chunk_size=size, engine="streaming"):
            yield Chunk.of(Block(cells, partial(_place, start)), len(cells) / rows if rows else 0)
            start += len(cells)
        if start == 0:
            yield Chunk.of(Block(query.clear().collect(), partial(_place, 0)), 1)


def _place(start: int, row: int) -> str:
    return f"row {start + row + 1}"


class Parquet(Scanned):
    folders = ""  # the file's path from the folder or pattern that it was found by

    def scan(self) -> pl.LazyFrame:
        query = pl.scan_parquet(self.name, glob=False, hive_partitioning=False)
        # Spark and Hive keep the columns that they partition by in the folders' names alone.
        for key, value in re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", self.folders):
            if unquote(key) not in query.collect_schema():
                cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                query = query.with_columns(pl.lit(cell, pl.String).alias(unquote(key)))
        return query

    def rows(self) -> int:
        return int(self.scan().select(pl.len()).collect().item())


class Frame(Scanned):
    """A frame, or one partition of a Dask frame."""

    def __init__(self, name: str, options: ReadOptions, frame: Any, meta: Any = None) -> None:
        super().__init__(name, options)
        self.frame, self.meta = frame, meta  # Dask's empty frame with the partitions' types

    @property
    def is_partition(self) -> bool:
        return is_a(self.frame, "dask.delayed", "Delayed")

    def stamp(self) -> Hashable:
        return None

    def scan(self) -> pl.LazyFrame:
        return self._lazy

    @cached_property
    def _lazy(self) -> pl.LazyFrame:
        frame = self.frame.compute() if self.is_partition else self.frame
        return (pl.from_pandas(frame) if is_a(frame, "pandas", "DataFrame") else frame).lazy()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lazy"}
