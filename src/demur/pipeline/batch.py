"""Running a job over a whole batch, and what comes of it."""

import os
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import Summarised, Table, counted
from demur.io import paths
from demur.io.frames import Frame
from demur.io.header import match_names
from demur.io.parts import Parts
from demur.io.reading import files_of
from demur.io.source import Reader, Source
from demur.io.writing import Writer, writer_type
from demur.pipeline.calibrating import Calibrated
from demur.pipeline.cluster import Runner, runner_for
from demur.pipeline.holdout import HoldOutTable
from demur.pipeline.job import Job
from demur.pipeline.options import Options
from demur.pipeline.passes import (
    Receipt,
    Tally,
    Tick,
    answer_source,
    count_source,
    no_tick,
    write_part,
)
from demur.pipeline.roles import Columns
from demur.pipeline.safeguards import refuse_replacing_merged
from demur.pipeline.sidecar import write_record

# How much of the first pass's work is kept for the second.
DRAFT_BYTES = 200 << 20
SMALLEST_ROOM = 8 << 20


@dataclass(frozen=True, repr=False)
class FileResult(Summarised):
    """What a job on tables came to. Print it for a summary.

    Attributes:
        calibrated: The selector, rule or predictor.
        summary: The whole batch's summary, as the calibrated object gives it.
        columns: Which columns were taken for what.
        holdout: The hold-out's rows, unless a calibrated object stood in their place.
        holdout_files: The files that the hold-out or the calibrated object came from.
        output: What was written, if anything.
        batch: The batch's sources, and what was counted of them.
    """

    calibrated: Any
    summary: Any
    columns: Columns
    holdout: HoldOutTable | None
    holdout_files: list[str]
    output: str | None
    batch: "CountedBatch | None" = None

    @property
    def batch_files(self) -> list[str]:
        return files_of(self.batch.sources) if self.batch else []

    @property
    def passed(self) -> bool:
        """False only for a check that failed."""
        return bool(getattr(self.summary, "passed", True))

    def paragraphs(self) -> list[str | Table]:
        files = len(self.batch_files)
        read = [f"Read {counted(files, 'file')} as one batch."] * (files > 1)
        wrote = [f"Wrote {self.output}"] * (self.output is not None)
        return [*self.summary.paragraphs(), str(self.columns), *read, *wrote]

    def to_dict(self) -> dict[str, Any]:
        files = {"holdout": self.holdout_files, "batch": self.batch_files, "output": self.output}
        return {**self.summary.to_dict(), "columns": self.columns.to_dict(), "files": files}

    def to_frame(self) -> Any:
        """Return the batch with the added columns, lazily: a Dask frame for one, else Polars'."""
        if self.batch is None:
            raise TypeError("This job had no batch.")
        return self.batch.to_frame()


@dataclass(frozen=True)
class CountedBatch:
    """A batch after the first pass. Its `job` holds the counts."""

    sources: Sequence[Source]
    job: Job
    tally: Tally
    receipts: list[Receipt]

    def prepare(self, writer: Writer) -> Writer:
        writer.schema, writer.added = self.tally.schema, self.job.added_schema()
        columns = self.job.columns
        if columns.predicted and columns.classes is None:  # the batch may hold any new label
            own = match_names([columns.predicted], list(writer.schema)).get(columns.predicted, "")
            if writer.schema.get(own) == pl.String:
                writer.added |= dict.fromkeys(("demur_label", "demur_suggestion"), pl.String())
        if taken := match_names(list(writer.added), list(writer.schema)):
            raise InputError(
                f"The batch already has a column {next(iter(taken.values()))!r}, which the output "
                "would overwrite. Use the batch as it first was, or rename the column."
            )
        return writer

    def pieces(self, writer: Writer, tick: Tick = no_tick) -> Iterator[Any]:
        """Make the second pass in this process."""
        return chain.from_iterable(
            answer_source(copy(source), self.job, writer, receipt, tick)
            for source, receipt in zip(self.sources, self.receipts, strict=True)
        )

    def to_frame(self) -> Any:
        writer = self.prepare(Writer(""))
        schema = writer.schema | writer.added
        if all(isinstance(source, Frame) and source.is_partition for source in self.sources):
            return self._to_dask(writer, pl.DataFrame(schema=schema))

        def frames(
            names: list[str] | None, keep: pl.Expr | None, rows: int | None, _: Any
        ) -> Iterator[pl.DataFrame]:
            for frame in self.pieces(writer):
                if rows is not None:
                    frame, rows = frame.head(rows), max(0, rows - len(frame))
                yield (frame if keep is None else frame.filter(keep)).select(
                    pl.selectors.by_name(names or list(schema))
                )
                if rows == 0:
                    return

        return register_io_source(frames, schema=schema)

    def _to_dask(self, writer: Writer, empty: pl.DataFrame) -> Any:
        import dask.dataframe

        added = empty[list(writer.added)].to_pandas(use_pyarrow_extension_array=True)
        job = dask.delayed(self.job, traverse=False)
        parts = [
            dask.delayed(_answer_partition)(source.frame, job)  # type: ignore[attr-defined]
            for source in self.sources
        ]
        meta = self.sources[0].meta.assign(**added)  # type: ignore[attr-defined]
        return dask.dataframe.from_delayed(parts, meta, verify_meta=False)


def _answer_partition(frame: Any, job: Job) -> Any:
    reader = Reader(Frame("the batch", Options(), frame), job.columns.needed())
    added = pl.concat(job.answer(reader.read(chunk, False)[1]) for chunk in reader.chunks(False))
    columns = added.to_pandas(use_pyarrow_extension_array=True)
    return frame.assign(**{name: column.array for name, column in columns.items()})


def run(
    job: Job,
    origin: Calibrated,
    sources: Sequence[Source],
    output: FilePath | None,
    options: Options,
) -> FileResult:
    """Count the batch, judge it, and write it with the job's columns added."""
    inputs = [*origin.files, *files_of(sources)]
    if options.cluster is not None:  # workers stand in other folders
        for source in sources:
            source.name = source.name if isinstance(source, Frame) else paths.absolute(source.name)
    paths.refuse_overwrite(output, inputs)
    paths.refuse_overwrite(options.save, inputs if output is None else [*inputs, output])
    parts = None if output is None else Parts.named_by(output, sources[0].name)
    writer = None
    if output is not None:
        refuse_replacing_merged(output)
        name = parts.path(0) if parts else os.fspath(output)
        comma = Reader(sources[0], job.columns.needed()).decimal_comma
        writer = writer_type(name)(name, sources[0], comma)
        paths.check_folder_of(parts.folder if parts else name)
    if parts:
        parts.check_empty()
    if options.save is not None:
        paths.check_folder_of(options.save)

    with runner_for(options.cluster, sources[0]) as runner:
        batch = _count(job, sources, writer, runner, options, one_file=parts is None)
        result = FileResult(
            job.calibrated,
            batch.job.summarise(),
            job.columns,
            origin.holdout,
            origin.files,
            None if output is None else os.fspath(output),
            batch,
        )
        tick = _ticker("Writing", len(sources), options)
        if writer and parts:
            own = [(receipt, parts.path(number)) for number, receipt in enumerate(batch.receipts)]
            shared = batch.job, batch.prepare(writer)
            with parts.filling():
                rows = [
                    receipt.rows
                    for _, receipt in runner.each(write_part, sources, shared, own, tick)
                ]
            parts.write_manifest([source.name for source in sources], rows, result.to_dict())
        elif writer and output is not None:
            with paths.drafting(output) as draft:
                batch.prepare(writer).write(draft, batch.pieces(writer, tick))
    write_record(result)
    if options.save is not None:
        origin.save(job.calibrated, options.save, options)
    return result


def _count(
    job: Job,
    sources: Sequence[Source],
    writer: Writer | None,
    runner: Runner,
    options: Options,
    one_file: bool,
) -> CountedBatch:
    progress, rows = _ticker("Counting", len(sources), options), 0

    def tick(more: int, share: float) -> None:
        nonlocal rows
        rows += more
        if writer and one_file:
            writer.check_size(rows)
        progress(more, share)

    room = DRAFT_BYTES / len(sources) if writer and options.cluster is None else 0
    if room < SMALLEST_ROOM:  # each source keeps at least a block
        room = 0
    total, receipts = None, []
    for tally, receipt in runner.each(
        count_source, sources, (job, writer, room), [()] * len(sources), tick
    ):
        total = tally if total is None else total + tally
        receipts.append(receipt)
    assert total is not None
    if len(total.precisions) > 1 and job.precision is None:
        # Tied scores must stay tied, so all files are compared in the narrowest type of any.
        narrowed = replace(job, precision=min(total.precisions, key=str))
        return _count(narrowed, sources, writer, runner, options, one_file)
    return CountedBatch(sources, replace(job, counts=total.counts), total, receipts)


def _ticker(stage: str, sources: int, options: Options) -> Tick:
    progress = options.progress
    return (
        no_tick if progress is None else lambda rows, share: progress(stage, rows, share / sources)
    )
