"""Running a procedure over a whole batch, and what comes of it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from demur.answers import SOURCE
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import Paragraphs, Summarised, counted
from demur.io import paths
from demur.io.reading import files_of
from demur.io.source import ColumnReader, Source
from demur.io.view import View
from demur.io.writing import Writer, writer_type
from demur.pipeline.calibrating import Calibrated
from demur.pipeline.cluster import client_for, on_each_source
from demur.pipeline.depleted import check_depleted_alike
from demur.pipeline.holdout import LabelledTable
from demur.pipeline.job import Job
from demur.pipeline.options import RunOptions
from demur.pipeline.passes import Tick, write_part
from demur.pipeline.roles import ColumnRoles
from demur.pipeline.safeguards import check_output, existing_columns
from demur.protocol.counts import Procedure
lazy from demur.flagging.procedures import Flagging
lazy from demur.io.parts import Parts
lazy from demur.pipeline.batch import CountedBatch, count_batch
lazy from demur.pipeline.sidecar import write_flag_sidecar, write_sidecar
lazy from demur.selection.decisions import Selection


@dataclass(frozen=True, repr=False)
class FileResult(Summarised):
    """What a command came to. Print it for a summary.

    Attributes:
        calibrated: The selector, rule or predictor.
        summary: The whole batch's summary, as the calibrated object gives it.
        columns: Which columns were taken for what.
        holdout: The hold-out's rows, unless a calibrated object stood in their place.
        holdout_files: The files that the hold-out or the calibrated object came from.
        output: What was written, if anything.
        batch: The batch's sources, and what was counted of them.

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> result = demur.decide_file(rows, batch, alpha=0.05)
        >>> result.to_frame().collect()["demur_accepted"].sum()
        99
    """

    calibrated: Any
    summary: Any
    columns: ColumnRoles
    holdout: LabelledTable | None
    holdout_files: list[str]
    output: str | None
    batch: CountedBatch | None = None

    @property
    def batch_files(self) -> list[str]:
        """The batch's files, in the order of their rows."""
        return files_of(self.batch.sources) if self.batch else []

    @property
    def passed(self) -> bool:
        """False only for a check that failed."""
        return bool(getattr(self.summary, "passed", True))

    def paragraphs(self) -> Paragraphs:
        files = len(self.batch_files)
        read = [f"Read {counted(files, 'file')} as one batch."] if files > 1 else []
        wrote = [] if self.output in (None, paths.STANDARD) else [f"Wrote {self.output}"]
        if self.batch and self.holdout and isinstance(self.batch.sources[0], View):
            read = [
                f"The {counted(len(self.holdout.values), 'labelled row')} are the hold-out, and "
                "the others the batch. The promise holds if the rows to label were drawn at random."
            ]
        read += [self.holdout.note] if self.holdout and self.holdout.note else []
        return [*self.summary.paragraphs(), str(self.columns), *read, *wrote]

    def to_dict(self) -> dict[str, object]:
        """Return what `--json` prints: the summary, the `columns` taken and the `files`."""
        files = {"holdout": self.holdout_files, "batch": self.batch_files, "output": self.output}
        return {**self.summary.to_dict(), "columns": self.columns.to_dict(), "files": files}

    def to_frame(self) -> Any:
        """Return the batch with the added columns, which is read again as it is needed.

        A named index of pandas becomes the first column. A time in a zone such as +05:30, which
        is neither named nor whole hours, becomes the same instant in UTC.

        Returns:
            A Dask frame with the same partitions if the batch was one, or else a Polars LazyFrame.

        Raises:
            TypeError: If the command had no batch.
        """
        if self.batch is None:
            raise TypeError("This command had no batch.")
        return self.batch.to_frame()


def run(
    origin: Calibrated[Any],
    procedure: Procedure[Any, Any, Any],
    sources: Sequence[Source],
    options: RunOptions,
) -> FileResult:
    """Count the batch, judge it, and write it with the procedure's columns added."""
    holdout = procedure.holdout if isinstance(procedure, Selection) else None
    check_depleted_alike(origin, sources, options.allow_shift, is_saved=options.save is not None)
    checks_scale = bool(holdout and holdout.is_on_unit_scale and not options.allow_shift)
    job = Job(procedure, origin.made.format, origin.columns, checks_scale)
    output, inputs = options.output, [*origin.files, *files_of(sources)]
    if options.cluster is not None:  # workers stand in other folders
        for source in sources:
            if source.is_file:
                source.name = source.origin.name = paths.absolute(source.name)
    if options.save is not None:
        check_output(options.save, inputs if output is None else [*inputs, output])
    parts, writer = (None, None) if output is None else _writer(output, inputs, sources[0], job)

    def ticker(stage: str) -> Tick:
        show = options.progress or (lambda *_: None)
        return lambda rows, share: show(stage, rows, share / len(sources))

    with client_for(options.cluster, sources[0]) as client:
        batch = count_batch(job, sources, writer, client, ticker("Counting"), one_file=not parts)
        summary = procedure.summarise(batch.survey.counts, options.allow_shift)
        written = None if output is None else os.fspath(output)
        came_from = origin.holdout, origin.files
        result = FileResult(origin.made, summary, job.columns, *came_from, written, batch)

        def describe() -> None:
            if not written or paths.is_standard(written):
                return
            doubts = origin.holdout is not None and origin.holdout.second_opinions
            if holdout:
                write_sidecar(written, holdout, summary, job.columns, doubts)
            elif isinstance(procedure, Flagging):
                write_flag_sidecar(written, procedure.holdout, summary, job.columns, doubts)

        if writer and parts:
            own = [(receipt, parts.path(number)) for number, receipt in enumerate(batch.receipts)]
            shared = batch.job, batch.prepare(writer)
            with parts.filling():
                done = on_each_source(client, write_part, sources, shared, own, ticker("Writing"))
                rows = [receipt.rows for _, receipt in done]
                describe()
                parts.write_manifest([source.name for source in sources], rows, result.to_dict())
        elif writer and written:
            with paths.drafting(written) as draft:
                batch.prepare(writer).write(draft, batch.pieces(writer, ticker("Writing")))
            describe()
    if options.save is not None:
        origin.save(options.save, options.model_name)
    return result


def _writer(
    output: FilePath, inputs: list[str], first: Source, job: Job
) -> tuple[Parts | None, Writer]:
    parts = Parts.named_by(output, first.name)
    check_output(parts.folder if parts else output, inputs)
    if existing_columns(output, [SOURCE]):
        raise InputError(f"{output} holds merged labels.", "Choose another name, or delete it.")
    name = parts.path(0) if parts else os.fspath(output)
    decimal_comma = ColumnReader(first, job.columns.needed()).decimal_comma
    writer = writer_type(name, first.origin)(name, first.origin, decimal_comma)
    if parts:
        parts.check_empty()
    return parts, writer
