"""A whole batch between its two passes."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, cast

import polars as pl
lazy import dask.dataframe

from demur.base.errors import InputError
from demur.io.frames import Frame
from demur.io.header import match_names
from demur.io.source import ReadOptions, Source, walk
from demur.io.streams import streamed
from demur.io.writing import Writer
from demur.pipeline.cluster import on_each_source
from demur.pipeline.documents import WeakestFields
from demur.pipeline.job import Job
from demur.pipeline.passes import (
    Receipt,
    Survey,
    Tick,
    answer_source,
    count_joined,
    count_source,
    for_each_member,
    no_tick,
)

# How much of the first pass's work is kept for the second.
KEPT_BYTES = 200 << 20
SMALLEST_ROOM = 8 << 20


@dataclass(frozen=True)
class CountedBatch:
    """A batch after the first pass. Its `job` holds the counts."""

    sources: Sequence[Source]
    job: Job
    survey: Survey
    receipts: list[Receipt]
    counted: Sequence[Source]  # one for each receipt: the sources, or small files joined

    def prepare(self, writer: Writer) -> Writer:
        writer.schema, writer.added = self.survey.schema, self.job.added_schema()
        columns = self.job.columns
        if columns.predicted and columns.classes is None:  # the batch may hold any new label
            own = match_names([columns.predicted], list(writer.schema)).get(columns.predicted, "")
            dtype = writer.schema.get(own)
            if dtype is not None and (dtype == pl.String or self.job.format.open_values):
                writer.added |= dict.fromkeys(
                    writer.added.keys() & {"demur_label", "demur_suggestion"}, dtype
                )
        if taken := match_names(list(writer.added), list(writer.schema)):
            raise InputError(
                f"The batch already has a column {next(iter(taken.values()))!r}, which the output "
                "would overwrite.",
                "Use the batch as it first was, or rename the column.",
            )
        return writer

    def pieces(self, writer: Writer, tick: Tick = no_tick) -> Iterator[Any]:
        """Make the second pass in this process."""
        return chain.from_iterable(
            answer_source(copy(source), self.job, writer, receipt, for_each_member(source, tick))
            for source, receipt in zip(self.counted, self.receipts, strict=True)
        )

    def to_frame(self) -> Any:
        writer = self.prepare(Writer(""))
        schema = writer.schema | writer.added
        if all(isinstance(source, Frame) and source.is_partition for source in self.sources):
            return self._to_dask(writer, pl.DataFrame(schema=schema))
        return streamed(lambda _: self.pieces(writer), schema)

    def _to_dask(self, writer: Writer, empty: pl.DataFrame) -> Any:
        added = empty[list(writer.added)].to_pandas(use_pyarrow_extension_array=True)
        job = dask.delayed(self.job, traverse=False)
        parts = [
            dask.delayed(_answer_partition)(source.frame, job)  # type: ignore[attr-defined]
            for source in self.sources
        ]
        meta = self.sources[0].meta.assign(**added)  # type: ignore[attr-defined]
        return dask.dataframe.from_delayed(parts, meta, verify_meta=False)


def _answer_partition(frame: Any, job: Job) -> Any:
    source = Frame("the batch", ReadOptions(), frame)
    blocks = walk([source], job.columns.needed(), every_cell=False)
    added = pl.concat(job.added(job.score(block.values)) for block in blocks)
    columns = added.to_pandas(use_pyarrow_extension_array=True)
    return frame.assign(**{name: column.array for name, column in columns.items()})


def count_batch(
    job: Job,
    sources: Sequence[Source],
    writer: Writer | None,
    client: object,
    progress: Tick,
    one_file: bool,
) -> CountedBatch:
    """Make the first pass. Where documents are the unit, another before it finds their scores."""
    rows, stamps = 0, None
    if job.format.unit == "document":
        stamps, holdout = [source.stamp() for source in sources], cast(Any, job.procedure).holdout
        job = replace(job, weakest=WeakestFields.find(sources, job.columns, holdout, job.outputs))

    def tick(more: int, share: float) -> None:
        nonlocal rows
        rows += more
        if writer and one_file:
            writer.check_size(rows)
        progress(more, share)

    room = KEPT_BYTES / len(sources) if writer and client is None else 0
    shared = job, writer, room if room >= SMALLEST_ROOM else 0  # each source keeps at least a block
    if client is None and one_file:
        passes = count_joined(sources, *shared, tick)
    else:
        each = on_each_source(client, count_source, sources, shared, repeat(()), tick)
        passes = ((source, *found) for source, found in zip(sources, each, strict=True))
    total, receipts, counted = None, [], []
    for source, survey, receipt in passes:
        counted.append(source)
        total = survey if total is None else total + survey
        receipts.append(receipt)
    assert total is not None
    if len(total.precisions) > 1 and job.precision is None:
        # Tied scores must stay tied, so all files are compared in the narrowest type of any.
        narrowed = replace(job, precision=min(total.precisions, key=str))
        return count_batch(narrowed, sources, writer, client, progress, one_file)
    if job.weakest is not None:
        if stamps != [source.stamp() for source in sources]:
            raise InputError("The batch changed while it was read, so nothing was written.")
        total = replace(total, counts=job.procedure.count(job.outputs(job.weakest.rows))[0])
    return CountedBatch(sources, replace(job, counts=total.counts), total, receipts, counted)
