"""The two passes over a source: count every block, then answer every block from the total."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.base.kernels import Pace
from demur.base.threads import thread_count
from demur.io import paths
from demur.io.columns import Schema, union
from demur.io.joining import SmallFiles, joined
from demur.io.source import Chunk, ColumnReader, Source
from demur.io.writing import Writer
from demur.pipeline.job import Job
from demur.protocol.counts import Counts

# Called with the rows of a block that is done, and their share of its source.
Tick = Callable[[int, float], None]

MOST_THREADS = 8
SMALL_FILES_BYTES = 32 << 20  # stay in memory for the second pass, as opening each is the cost
# Once glibc has freed a block, it keeps memory for any of up to that size, at most 32 MB (see
# M_MMAP_THRESHOLD in mallopt). Otherwise each block of rows has its pages faulted in anew.
RETAINED_BYTES = 30 << 20


def no_tick(rows: int, share: float) -> None:
    pass


@dataclass(frozen=True)
class Kept:
    """What the first pass kept of a block, so that the second need not parse and score it again."""

    pending: Any
    rows: int
    is_lines: bool


@dataclass
class Receipt:
    """What a pass saw of a source. The second pass must see the same."""

    stamp: Hashable
    rows: int = 0
    checksum: int = 0
    kept: list[Kept] = field(default_factory=list, compare=False)  # of the first blocks

    def checksum_of(self, values: pl.DataFrame) -> int:
        """Frames have no date to tell a change by. A sum of hashes ignores how rows are blocked."""
        return int(values.hash_rows().sum()) if self.stamp is None else 0

    def add(self, rows: int, checksum: int) -> None:
        self.rows, self.checksum = self.rows + rows, (self.checksum + checksum) % 2**64


@dataclass(frozen=True)
class Survey:
    """What the first pass learns of some rows. It is small, and it adds up."""

    counts: Counts
    schema: Schema
    precisions: frozenset[pl.DataType]

    def __add__(self, other: Survey) -> Survey:
        schema = union(self.schema, other.schema)
        return Survey(self.counts + other.counts, schema, self.precisions | other.precisions)


def count_source(
    source: Source, job: Job, writer: Writer | None, room: float, tick: Tick = no_tick
) -> tuple[Survey, Receipt]:
    """Make the first pass over one source, and keep about `room` bytes of its work."""
    receipt, reader = Receipt(source.stamp()), ColumnReader(source, job.columns.needed())
    every_cell = source.columns_vary and not (writer and writer.copies(source))
    room = 0 if receipt.stamp is None else room

    def count(chunk: Chunk) -> tuple[Survey, Kept, int, float]:
        block, values = reader.read(chunk, every_cell)
        with job.columns.locating(source.name, block.place):
            counts, pending = job.count(values)
        shown = block.cells if every_cell else source.head
        schema = dict(shown.schema)
        if writer is None or writer.typed:
            schema |= dict.fromkeys(reader.numbers_as_text(shown), pl.Float64())
        narrowest = min({values[name].dtype for name in job.columns.flat_scores}, key=str)
        survey = Survey(counts, schema, frozenset([narrowest] if len(values) else []))
        kept = Kept(pending, len(values), block.is_lines)
        return survey, kept, receipt.checksum_of(values), chunk.share

    total, pace = None, Pace()
    for survey, kept, checksum, share in _in_order(count, reader.chunks(every_cell)):
        total = survey if total is None else total + survey
        receipt.add(kept.rows, checksum)
        if room > 0:
            receipt.kept.append(kept)
            room -= kept.pending.nbytes
        pace.advance(share)
        tick(kept.rows, share)
    assert total is not None
    return total, receipt


def count_joined(
    sources: Sequence[Source], job: Job, writer: Writer | None, room: float, tick: Tick
) -> Iterator[tuple[Source, Survey, Receipt]]:
    """Make the first pass over all sources, small files together. `room` is for each source."""
    spare = SMALL_FILES_BYTES
    for source in joined(sources):
        if not isinstance(source, SmallFiles):
            yield source, *count_source(copy(source), job, writer, room, tick)
        elif counted := _count_together(read := copy(source), job, writer, room):
            for_each_member(source, tick)(counted[1].rows, 1)
            spare -= read.size()
            yield read if spare >= 0 else source, *counted
        else:
            for member in source.members:
                yield member, *count_source(copy(member), job, writer, room, tick)


def _count_together(
    source: SmallFiles, job: Job, writer: Writer | None, room: float
) -> tuple[Survey, Receipt] | None:
    """Return None if the files must be read one by one, as they are to word a fault."""
    with suppress(InputError), source.reading():
        stamp = source.stamp()
        if source.reads_as_members(job.columns.needed()):
            survey, receipt = count_source(source, job, writer, room)
            return survey, replace(receipt, stamp=stamp)
    return None


def for_each_member(source: Source, tick: Tick) -> Tick:
    """Let joined files count for as many sources as they are."""
    members = len(source.members) if isinstance(source, SmallFiles) else 1
    return lambda rows, share: tick(rows, share * members)


def answer_source(
    source: Source, job: Job, writer: Writer, first: Receipt, tick: Tick = no_tick
) -> Iterator[Any]:
    """Make the second pass over one source, and yield its blocks ready to write."""
    name = f"{source.name} or a file after it" if isinstance(source, SmallFiles) else source.name
    changed = InputError(
        f"{name} changed while it was read, so nothing was written.",
        "Run again once it is complete. A lazy frame must give the same rows each time.",
    )
    receipt = Receipt(source.stamp())
    if receipt.stamp != first.stamp:
        raise changed
    reader, copies = ColumnReader(source, job.columns.needed()), writer.copies(source)

    def answer(pair: tuple[Chunk, Kept | None]) -> tuple[Any, int, int, float]:
        (chunk, kept), parsed, checksum = pair, None, 0
        if kept is None:
            block, values = reader.read(chunk, every_cell=not copies)
            kept = Kept(job.score(values), len(values), block.is_lines)
            parsed, checksum = None if copies else (block, values), receipt.checksum_of(values)
        added = job.added(kept.pending)
        if added.dtypes != list(writer.added.values()):
            added = added.cast(pl.Schema(writer.added))
        if copies and kept.is_lines and len(lines := chunk.lines()) == kept.rows:
            return writer.extend(lines, added), kept.rows, checksum, chunk.share
        block, values = parsed or reader.read(chunk, every_cell=True)
        if len(values) != kept.rows:
            raise changed
        cells = reader.with_numbers(block.cells, values) if writer.typed else block.cells
        return writer.encode(cells, added), kept.rows, checksum, chunk.share

    pairs = zip(reader.chunks(every_cell=True), chain(first.kept, repeat(None)), strict=False)
    try:
        for piece, rows, checksum, share in _in_order(answer, pairs):
            receipt.add(rows, checksum)
            tick(rows, share)
            yield piece
    except InputError:
        if source.stamp() == first.stamp:
            raise
    if receipt != first or source.stamp() != first.stamp:
        raise changed


def write_part(
    source: Source, job: Job, writer: Writer, receipt: Receipt, path: str, tick: Tick = no_tick
) -> tuple[None, Receipt]:
    """Write one source's rows as a file of their own. Doing it twice does no harm."""
    writer.check_size(receipt.rows)
    with paths.drafting(path) as draft:
        writer.write(draft, answer_source(source, job, writer, receipt, tick))
    return None, receipt


def _in_order[Result](work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
    """Map over threads, taking only a few items ahead so that memory stays flat."""
    items = iter(items)
    if len(first := list(islice(items, 2))) < 2:  # threads would take longer to start
        yield from map(work, first)
        return
    items = chain(iter(first), items)
    del first  # so that those blocks are let go too
    np.empty(RETAINED_BYTES, np.uint8)
    threads = min(thread_count(), MOST_THREADS)
    ahead: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
