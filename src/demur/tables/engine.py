"""The two passes over a batch: count every block, then answer every block from the total."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import polars as pl

from demur.core.blocks import thread_count
from demur.core.errors import InputError
from demur.tables import paths
from demur.tables.columns import Columns
from demur.tables.header import match_names
from demur.tables.schema import Schema, union
from demur.tables.source import Block, Keep, Pending, Reader, Source
from demur.tables.writing import Writer

Result = TypeVar("Result")
# Called with the rows of a block that is done, and their share of its source.
Tick = Callable[[int, float], None]

MOST_THREADS = 8


def no_tick(rows: int, share: float) -> None:
    pass


@dataclass(frozen=True)
class Job:
    """What a command does to a block. `settings` are its levels and choices, such as alpha."""

    calibrated: Any
    columns: Columns
    settings: dict[str, Any] = field(default_factory=dict)
    allow_shift: bool = False
    counts: Any = None  # of the whole batch, once it has been counted
    precision: pl.DataType | None = None  # the narrowest, where the batch's files differ

    def count(self, values: pl.DataFrame) -> Any:
        return self.call(self.calibrated.count, values)

    def summarise(self) -> Any:
        return self.calibrated.summarise(self.counts, allow_shift=self.allow_shift, **self.settings)

    def answer(self, values: pl.DataFrame) -> pl.DataFrame:
        """Return the columns to add to a block."""
        raise NotImplementedError

    def added_schema(self) -> Schema:
        needed = self.columns.needed()
        types = dict.fromkeys(needed.labels, pl.String()) | dict.fromkeys(
            needed.numbers, pl.Float64()
        )
        return dict(self.answer(pl.DataFrame(schema=types)).schema)

    def call(self, method: Callable[..., Any], values: pl.DataFrame, **settings: Any) -> Any:
        """Call a method of the calibrated object on a block."""
        if self.precision is not None:
            values = values.cast(dict.fromkeys(self.columns.scores, self.precision))
        return method(self.columns.matrix(values), **self.columns.arguments(values), **settings)


@dataclass(frozen=True)
class Receipt:
    """What a pass saw of a source. The second pass must see the same."""

    stamp: Hashable
    rows: int
    checksum: int


@dataclass(frozen=True)
class Tally:
    """What the first pass learns of some rows. It is small, and it adds up."""

    counts: Any
    schema: Schema
    precisions: frozenset[pl.DataType]

    def __add__(self, other: "Tally") -> "Tally":
        schema = union(self.schema, other.schema)
        return Tally(self.counts + other.counts, schema, self.precisions | other.precisions)


def count_source(
    source: Source, job: Job, writer: Writer | None, tick: Tick = no_tick
) -> tuple[Tally, Receipt]:
    """Make the first pass over one source."""
    copied = writer is not None and writer.copies(source)
    keep = Keep.CELLS if source.columns_vary and not copied else Keep.NEEDED
    walk = _Walk(source, job, tick)

    def count(block: Block, values: pl.DataFrame) -> Tally:
        shown = block.cells if keep is Keep.CELLS else source.head
        schema = dict(shown.schema)
        if writer is None or writer.typed:
            schema |= dict.fromkeys(walk.reader.numbers_as_text(shown), pl.Float64())
        narrowest = min(values[list(job.columns.scores)].dtypes, key=str)
        return Tally(job.count(values), schema, frozenset([narrowest] if len(values) else []))

    tallies = walk.map(count, keep)
    return sum(tallies, next(tallies)), walk.receipt


def answer_source(
    source: Source, job: Job, writer: Writer, receipt: Receipt, tick: Tick = no_tick
) -> Iterator[Any]:
    """Make the second pass over one source, and yield its blocks ready to write."""
    changed = InputError(
        f"{source.name} changed while it was read, so nothing was written. Run again once it is "
        "complete. A lazy frame must give the same rows each time."
    )
    if source.stamp() != receipt.stamp:
        raise changed
    walk = _Walk(source, job, tick)

    def answer(block: Block, values: pl.DataFrame) -> Any:
        if writer.typed and block.lines is None:
            parsed = walk.reader.numbers_as_text(block.cells)
            cells = block.cells.with_columns(
                values[name].alias(own) for own, name in parsed.items()
            )
            block = replace(block, cells=cells)
        return writer.encode(block, job.answer(values).cast(writer.added))  # type: ignore[arg-type]

    yield from walk.map(answer, Keep.LINES if writer.copies(source) else Keep.CELLS)
    if walk.receipt != receipt or source.stamp() != receipt.stamp:
        raise changed


def write_part(
    source: Source, job: Job, writer: Writer, receipt: Receipt, path: str, tick: Tick = no_tick
) -> tuple[None, Receipt]:
    """Write one source's rows as a file of their own. Doing it twice does no harm."""
    writer.check_size(receipt.rows)
    with paths.drafting(path) as draft:
        writer.write(draft, answer_source(source, job, writer, receipt, tick))
    return None, receipt


def check_free(schema: Schema, added: Schema) -> None:
    if taken := match_names(list(added), list(schema)):
        raise InputError(
            f"The batch already has a column {next(iter(taken.values()))!r}, which the output "
            "would overwrite. Use the batch as it first was, or rename the column."
        )


class _Walk:
    """One pass over the blocks of a source, spread over threads."""

    def __init__(self, source: Source, job: Job, tick: Tick) -> None:
        self.receipt = Receipt(source.stamp(), 0, 0)
        self.reader = Reader(source, job.columns.needed())
        self._columns, self._tick = job.columns, tick

    def map(self, work: Callable[[Block, pl.DataFrame], Result], keep: Keep) -> Iterator[Result]:
        stamp = self.receipt.stamp

        def run(pending: Pending) -> tuple[Result, int, int, float]:
            block, values = self.reader.read(pending[0])
            # Frames have no date to tell a change by. A sum of hashes ignores how rows are blocked.
            checksum = int(values.hash_rows().sum()) if stamp is None else 0
            with self._columns.explaining(self.reader.source.name, block.place):
                return work(block, values), len(values), checksum, pending[1]

        for result, rows, checksum, share in _in_order(run, self.reader.blocks(keep)):
            seen = self.receipt
            self.receipt = Receipt(stamp, seen.rows + rows, (seen.checksum + checksum) % 2**64)
            self._tick(rows, share)
            yield result


def _in_order(work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
    """Map over threads, taking only a few items ahead so that memory stays flat."""
    threads = min(thread_count(), MOST_THREADS)
    ahead: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
