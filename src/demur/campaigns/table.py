"""A pool's files as one table in memory."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import polars as pl

from demur.answers import KEY, SOURCE
from demur.base.errors import InputError
from demur.campaigns import cells
from demur.io.columns import Schema, arrange, union
from demur.io.header import match_names
from demur.io.reading import Tables, files_of, open_tables
from demur.io.source import Needed, ReadBlock, ReadOptions, Source, walk
from demur.io.totals import summary_row

# As text, the fractions of a wider table would take eight times the memory.
MOST_COLUMNS_AS_TEXT = 100


@dataclass(frozen=True)
class PoolTable:
    """`schema` is that of the files, and `cells` may hold their numbers in less memory."""

    sources: Sequence[Source]
    reading: ReadOptions
    cells: pl.DataFrame
    schema: Schema
    stamps: list[Hashable]

    @classmethod
    def read(cls, tables: Tables, reading: ReadOptions, role: str = "pool") -> "PoolTable":
        sources = open_tables(tables, reading, role)
        if len(sources) > 1:  # a folder or a pattern may have gained sheets and exports
            sources = [each for each in sources if not _is_ours(each)] or sources
        stamps = [source.stamp() for source in sources]
        parts, schema, held = [], Schema(), Schema()
        for step in blocks(sources):
            parts.append(part := _packed(step.block.cells))
            schema = union(schema, dict(step.block.cells.schema))
            held = union(held, dict(part.schema))
        if not sum(map(len, parts)):
            raise InputError(f"{sources[0].name} has no rows.")
        whole = pl.concat(arrange(part, held) for part in parts)
        return cls(sources, reading, whole, schema, stamps)

    @property
    def name(self) -> str:
        return self.sources[0].name if len(self.sources) == 1 else "the pool"

    @property
    def files(self) -> list[str]:
        return files_of(self.sources)

    @property
    def listed(self) -> str:
        """Name the first files, without their folders: a page is made to be sent on."""
        names = [PurePath(file.partition("?")[0]).name for file in self.files]
        more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
        return ", ".join(names[:5]) + more or "a frame"

    @cached_property
    def digests(self) -> dict[str, str]:
        return {each.name: cells.digest(each, self.reading.decimal) for each in self.cells}

    def numbers(self, name: str) -> pl.Series | None:
        return cells.numbers(self.cells[name], self.reading.decimal, gaps=True)

    def refuse_totals(self, names: Sequence[str]) -> None:
        """Refuse a row that sums up the others in any of these columns."""
        for name in names:
            values = self.numbers(name)
            if values is not None and (row := summary_row(self.cells, values)) is not None:
                problem = f"row {row + 1:,} sums up other rows, with {values[row]:g} in {name!r}."
                raise InputError(problem, "Delete it: each row is one to label.", source=self.name)

    def texts(self, name: str) -> pl.Series:
        return cells.texts(self.cells[name])


def blocks(sources: Sequence[Source]) -> Iterator[ReadBlock]:
    """Walk through every cell of tables that need have no column in common."""
    rows = 0
    for source in sources:
        for step in walk([source], Needed(labels=source.head.columns[:1])):
            yield step._replace(first=rows)
            rows += len(step.block.cells)


def _is_ours(source: Source) -> bool:
    return bool(match_names([KEY, SOURCE], source.head.columns))


def _packed(block: pl.DataFrame) -> pl.DataFrame:
    if block.width <= MOST_COLUMNS_AS_TEXT:
        return block
    floats = (each.cast(pl.Float64, strict=False) for each in block if each.dtype == pl.String)
    return block.with_columns(
        each.cast(pl.Float32)
        for each in floats
        if each.count() == block[each.name].count()
        and cells.has_fractions(each)
        and (each.abs() < 1000).all()  # an amount keeps its cents
    )
