"""Handing rows to people: the abstained ones of a run, or a random sample of a batch."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import Summarised, Table, counted, some
from demur.inputs.arrays import Mask
from demur.inputs.draws import checked_seed
from demur.inputs.labels import Labels
from demur.io import paths
from demur.io.header import match_names
from demur.io.reading import files_of, open_tables
from demur.io.source import Needed, Source
from demur.pipeline.class_columns import numbers_in
from demur.pipeline.finding import Finder
from demur.pipeline.options import Options
from demur.pipeline.roles import Columns
from demur.pipeline.sidecar import ANSWER, SOURCE, Record, read_record, record_path
from demur.review import label_studio
from demur.review.returned import read_returned
from demur.review.rows import Issue, Picked, among, as_text, draw, numbered, pick, walk
from demur.review.sheet import ACCEPTED, SUGGESTION, Sheet, check_sheet_rows, make_sheet
from demur.review.workbook import write_workbook

TRUTH = "true_label"


@dataclass(frozen=True, repr=False)
class Review(Summarised):
    """What was handed out: `rows` rows, of which `drawn` are a random sample of `drawn_from`.

    `hidden` names the columns, other than the scores, that were left out as the model's.
    """

    output: str
    rows: int
    drawn: int
    drawn_from: int
    hidden: Sequence[str]
    is_sample: bool = False
    is_scored: bool = True

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def paragraphs(self) -> list[str | Table]:
        what = f"the {counted(self.rows - self.drawn, 'abstained row')}"
        if self.is_sample:
            what = f"a random sample of {self.rows:,} of the batch's {self.drawn_from:,} rows"
        elif self.drawn:
            what += f", and an audit of {self.drawn:,} of the {self.drawn_from:,} accepted ones"
        parts: list[str | Table] = [f"Wrote {self.output}: {what}."]
        if self.drawn:
            also = f" So is the column {some(self.hidden)}." if self.hidden else ""
            left = "the model's answers are left out"
            if not self.is_scored:
                left = "no column was taken for the model's scores (--score names any)"
            parts.append(f"The rows are shuffled, and {left}.{also}")
        then = f"Have the column {ANSWER} filled in"
        if paths.extension(self.output) == ".json":
            then = (
                f"In Label Studio, use {_configuration(self.output)} as the labelling interface "
                "and import the tasks. Export the project as JSON when it is labelled"
            )
        every = " Every row needs a label, the hard ones too." * self.is_sample
        return [*parts, f"{then}, and then run demur merge.{every}"]


class Run:
    """A table of decisions and its record. It counts the accepted rows as they are read."""

    def __init__(self, decisions: FilePath, options: Options) -> None:
        if not isinstance(decisions, str | os.PathLike):
            raise InputError("Give the path that the decisions were written to, by decide_file.")
        self.name = os.fspath(decisions)
        self.sources = open_tables(decisions, Options(decimal=options.decimal), "decisions")
        if not holds_decisions(self.sources):
            raise InputError(
                f"{self.name} has no column {ACCEPTED}: demur decide did not write it."
            )
        if match_names([SOURCE], self.sources[0].head.columns):
            raise InputError(
                f"{self.name} was written by demur merge. Give the decisions that it was made "
                "from. To add answers, merge those with all of the sheets, the earlier ones too."
            )
        self.record: Record = read_record(decisions)
        self.files = [*files_of(self.sources), record_path(decisions)]
        self.classes, self.accepted_so_far = Labels(self.record.classes), 0

    @property
    def id(self) -> str:
        return self.record.fingerprint[:6]

    def see(self, values: pl.DataFrame) -> Mask:
        """Take note of a block, and return which of its rows are accepted."""
        accepted = is_accepted(values)
        self.accepted_so_far += int(accepted.sum())
        # Given only a label and a confidence, a batch may bring labels that the hold-out lacks.
        self.classes = self.classes.extended(values[SUGGESTION].unique().to_list())
        return accepted

    def check(self, rows: Picked) -> None:
        found, recorded = (rows.total, self.accepted_so_far), self.record
        if found != (recorded.rows, recorded.accepted):
            raise InputError(
                f"{self.name} has {counted(found[0], 'row')} with {found[1]:,} accepted, but its "
                f"run had {recorded.rows:,} with {recorded.accepted:,}. It was edited, or "
                f"{self.files[-1]} is of another run. Run demur decide again."
            )


def holds_decisions(sources: Sequence[Source]) -> bool:
    return bool(match_names([ACCEPTED], sources[0].head.columns))


def is_accepted(values: pl.DataFrame) -> Mask:
    text = values[ACCEPTED].cast(pl.String).str.to_lowercase()
    return text.eq_missing("true").to_numpy()


def review_file(
    decisions: FilePath,
    output: FilePath,
    *,
    audit: int = 0,
    columns: Sequence[str] | None = None,
    seed: int = 0,
    **options: Any,
) -> Review:
    """Write the abstained rows of a run for people to label.

    Args:
        decisions: What `decide_file` or `apply_file` wrote.
        output: A workbook (.xlsx), or tasks for Label Studio (.json).
        audit: Shuffle in this many accepted rows, drawn at random, and hide all that the model
            said. `merge_file` then measures the error among the accepted rows.
        columns: The batch's columns to show. By default, all but the scores.
        seed: Decides the audit's rows.
    """
    run = Run(decisions, Options(**options))
    record = run.record
    _check_output(output, run.files)
    audited = draw(record.accepted, _checked_size(audit, "audit", 0), checked_seed(seed))
    check_sheet_rows(record.rows - record.accepted + len(audited))

    def choose(values: pl.DataFrame, _: int) -> Mask:
        before, accepted = run.accepted_so_far, run.see(values)
        chosen = ~accepted
        chosen[accepted] = among(audited, before, int(accepted.sum()))
        return chosen

    needed = record.columns.needed()
    rows = pick(run.sources, replace(needed, labels=[*needed.labels, ACCEPTED, SUGGESTION]), choose)
    run.check(rows)
    issue = Issue("r", run.id, len(audited), seed)
    sheet = make_sheet(rows, issue, record.columns, run.classes, columns, blind=audit > 0)
    _write(sheet, output)
    return Review(os.fspath(output), len(sheet.keys), len(audited), record.accepted, sheet.hidden)


@dataclass(frozen=True)
class Unlabelled:
    """A batch before any decision: its columns, its classes and its size."""

    sources: Sequence[Source]
    columns: Columns
    needed: Needed
    classes: Labels
    rows: int

    @classmethod
    def read(
        cls, sources: Sequence[Source], options: Options, known: Sequence[Any]
    ) -> "Unlabelled":
        """`known` are labels that help to find the columns of the classes."""
        if holds_decisions(sources):
            raise InputError(
                f"{sources[0].name} holds decisions. Give the batch as it was before demur decide."
            )
        try:
            columns = _find_columns(sources[0], options, Labels.found_in(known).values)
        except InputError as error:
            if "usual names for the model's scores" not in str(error):
                raise
            if not options.classes:
                raise InputError(f"{error} If it is not scored yet, add --classes A,B.") from None
            columns = Columns((), classes=tuple(options.classes), predicted=options.predicted)
        classes, rows = Labels(columns.classes or ()), 0
        needed = columns.needed() if columns.scores else Needed(labels=sources[0].head.columns[:1])
        for *_, values, first in walk(sources, needed, every_cell=False):
            rows = first + len(values)
            if columns.classes is None and columns.predicted:
                classes = classes.extended(values[columns.predicted].unique().to_list())
        return cls(sources, columns, needed, classes, rows)

    @property
    def id(self) -> str:
        return hashlib.sha256(str(self.rows).encode()).hexdigest()[:6]


def _find_columns(source: Source, options: Options, labels: Sequence[Any]) -> Columns:
    """Find the model's columns, with perhaps no label at hand to tell the classes by."""

    def find(known: Sequence[Any]) -> Columns:
        return Finder(source, options, labelled=False).for_classes(None, known)

    if labels or options.classes:
        return find(labels or options.classes or ())
    both = f"name both classes, as in --classes OTHER,{options.positive or 'IT'}"
    if options.positive is not None:
        raise InputError(f"{source.name} has no labels to show the other class, so {both}.")
    try:
        return find(())
    except InputError as error:
        # Chances that add up to 1 are named after the classes.
        numbers = {name: numbers_in(source, name) for name in source.head.columns}
        chances = [n for n, c in numbers.items() if c is not None and c.is_between(0, 1).all()]
        with suppress(InputError):
            if len((columns := find(chances)).scores) > 1:
                return columns
        fault, is_one_score, _ = str(error).partition(" If it is the probability")
        if not is_one_score:
            raise
        raise InputError(
            f"{fault} If it is the probability of one of two classes, add --positive IT, and "
            f"{both}. If it is a confidence, name the model's own labels with --predicted COLUMN."
        ) from None


def write_sample(
    batch: Unlabelled, output: FilePath, size: int, columns: Sequence[str] | None, seed: int
) -> Review:
    """Write a random sample of a batch for people to label, with the model's answers hidden."""
    _check_output(output, files_of(batch.sources))
    if _checked_size(size, "sample", 1) > batch.rows:
        raise InputError(f"The batch has {batch.rows:,} rows, too few for a sample of {size:,}.")
    check_sheet_rows(size)
    numbers = draw(batch.rows, size, checked_seed(seed))
    rows = pick(batch.sources, batch.needed, numbered(numbers))
    empty_truth(rows, batch.sources[0].name)  # refuse now, and not after the labelling
    issue = Issue("s", batch.id, size, seed)
    sheet = make_sheet(rows, issue, batch.columns, batch.classes, columns, blind=True)
    _write(sheet, output)
    kind = {"is_sample": True, "is_scored": bool(batch.columns.scores)}
    return Review(os.fspath(output), size, size, batch.rows, sheet.hidden, **kind)


def empty_truth(sample: Picked, batch: str) -> list[str]:
    """Return the batch's column for the labels, if it has one. It must be empty."""
    names = list(match_names([TRUTH], list(sample.schema)).values())
    if any((as_text(sample.cells[[name]])[name].str.strip_chars() != "").any() for name in names):
        raise InputError(
            f"{batch} has labels in a column {some(names)}, which is where demur merge puts the "
            "sample's. Rename that column."
        )
    return names


def _checked_size(size: Any, name: str, least: int) -> int:
    if isinstance(size, bool) or not isinstance(size, int | np.integer) or size < least:
        raise InputError(f"{name} must be a number of rows from {least} up, not {size!r}.")
    return int(size)


def _configuration(tasks: FilePath) -> str:
    return os.fspath(tasks)[: -len(".json")] + ".xml"


def _check_output(output: FilePath, inputs: Sequence[str]) -> None:
    if not os.fspath(output).lower().endswith((".xlsx", ".json")):
        raise InputError(
            f"Cannot tell what to write to {output}. End its name in .xlsx for a workbook, or in "
            ".json for Label Studio."
        )
    paths.refuse_overwrite(output, inputs)
    paths.check_folder_of(output)
    if not paths.is_file(output):
        return
    # Unlike a table, these never replace a file that is not plainly an unanswered review.
    try:
        answers = (each for file in read_returned(output, Options()) for each in file.answers)
        in_use = any(answer.label is not None or answer.note for answer in answers)
    except InputError:
        in_use = True
    if in_use:
        raise InputError(
            f"{output} exists, and may hold a reviewer's work. Choose another name, or delete it."
        )


def _write(sheet: Sheet, output: FilePath) -> None:
    with paths.drafting(output) as draft:
        if paths.extension(output) == ".xlsx":
            write_workbook(draft, sheet)
            return
        label_studio.write_tasks(draft, sheet)
        with paths.drafting(_configuration(output)) as configuration:
            label_studio.write_configuration(configuration, sheet)
