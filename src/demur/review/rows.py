"""Taking some rows out of a table of any size, and knowing them again later."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from demur.inputs.arrays import Integers, Mask
from demur.io.columns import Schema, arrange, flat, union
from demur.io.source import Block, Chunk, Needed, Reader, Source

# Given the needed columns of a block and the number of its first row, tells which rows to take.
Choice = Callable[[pl.DataFrame, int], Mask]


class Step(NamedTuple):
    """A block of a source, its needed columns, and the number of its first row in the table."""

    source: Source
    chunk: Chunk
    block: Block
    values: pl.DataFrame
    first: int


def walk(sources: Sequence[Source], needed: Needed, every_cell: bool = True) -> Iterator[Step]:
    first = 0
    for source in sources:
        reader = Reader(source, needed)
        for chunk in reader.chunks(every_cell):
            block, values = reader.read(chunk, every_cell)
            yield Step(source, chunk, block, values, first)
            first += len(values)


def among(numbers: Integers, first: int, rows: int) -> Mask:
    """Tell which of `rows` rows, numbered from `first`, are among the sorted `numbers`."""
    mask = np.zeros(rows, bool)
    mask[numbers[slice(*np.searchsorted(numbers, [first, first + rows]))] - first] = True
    return mask


def numbered(numbers: Integers) -> Choice:
    return lambda values, first: among(numbers, first, len(values))


def draw(rows: int, size: int, seed: int) -> Integers:
    """Return the sorted numbers of a simple random sample, or of all the rows if they are fewer."""
    return np.sort(np.random.default_rng(seed).choice(rows, min(size, rows), replace=False))


@dataclass(frozen=True)
class Picked:
    """Some of a table's `total` rows, in its order. `schema` is that of the whole table."""

    numbers: Integers
    values: pl.DataFrame
    total: int
    schema: Schema
    _parts: list[pl.DataFrame]

    @cached_property
    def cells(self) -> pl.DataFrame:
        return pl.concat(arrange(part, self.schema) for part in self._parts)

    @cached_property
    def contents(self) -> list[str]:
        """Each row's cells as one text."""
        joined = pl.concat_str(pl.all(), separator="\x1f", ignore_nulls=True)
        parts = (as_text(part).select(joined) for part in self._parts if len(part))
        return [text for part in parts for text in part.to_series()]


def pick(sources: Sequence[Source], needed: Needed, choose: Choice) -> Picked:
    """Take the chosen rows, in one pass."""
    numbers, chosen, parts, total = [], [], [], 0
    schema: Schema = {}
    for _, _, block, values, first in walk(sources, needed):
        mask = choose(values, first)
        numbers.append(first + np.flatnonzero(mask))
        chosen.append(values.filter(mask))
        parts.append(block.cells.filter(mask))
        schema, total = union(schema, dict(block.cells.schema)), first + len(mask)
    values = pl.concat(chosen, how="vertical_relaxed")
    return Picked(np.concatenate(numbers), values, total, schema, parts)


def as_text(cells: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({column.name: flat(column).cast(pl.String) for column in cells})


class Issue(NamedTuple):
    """One handing out of rows: a review of a run ("r"), or a sample of a batch ("s").

    `drawn` of its rows were drawn at random with `seed`: the audit, or the whole sample.
    """

    kind: str
    run: str
    drawn: int
    seed: int


class Key(NamedTuple):
    """What a sheet's row carries, so that it may be sorted, copied or saved as CSV.

    Nothing in it tells an audit row from the others. `check` ties it to the row's cells.
    """

    issue: Issue
    row: int
    check: str

    @classmethod
    def of(cls, issue: Issue, row: int, content: str) -> "Key":
        signed = "\x1f".join(map(str, [*issue, row, content]))
        return cls(issue, row, hashlib.blake2b(signed.encode(), digest_size=3).hexdigest())

    @classmethod
    def parse(cls, text: Any) -> "Key | None":
        pattern = r"([rs])([0-9a-f]{6})-([0-9]{1,9})-([0-9]{1,19})-([0-9]{1,15})-([0-9a-f]{6})"
        if not (parts := re.fullmatch(pattern, str(text).strip().lower())):
            return None
        return cls(Issue(parts[1], parts[2], int(parts[3]), int(parts[4])), int(parts[5]), parts[6])

    def __str__(self) -> str:
        kind, run, drawn, seed = self.issue
        return f"{kind}{run}-{drawn}-{seed}-{self.row}-{self.check}"
