"""The tables that rows are handed out from: a run's decisions, or a batch with no labels."""

import hashlib
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from demur.answers import SOURCE
from demur.base.errors import InputError
from demur.base.text import counted, some
from demur.base.wording import command, message, option
from demur.inputs.arrays import Codes, Mask
from demur.inputs.factorize import factorize
from demur.inputs.labels import Labels
from demur.inputs.values import is_open_ended
from demur.io.columns import has_text
from demur.io.header import match_names
from demur.io.reading import files_of, open_tables
from demur.io.source import DecimalMark, Needed, ReadOptions, Source, walk
from demur.pipeline.documents import document_ids
from demur.pipeline.options import TableOptions
from demur.pipeline.roles import ColumnRoles
from demur.pipeline.sidecar import Sidecar, read_sidecar, sidecar_path
from demur.review.rows import Handout, Judging, Picked, RowChoice, numbered, pick_rows
from demur.review.sheet import ACCEPTED, SUGGESTION
lazy from demur.pipeline.finding.finder import Finder, NoScores, OneScore

TRUE_LABEL, MARK = "true_label", "correct"
# About a hold-out's size, in which answers are told from classes.
ROWS_TO_TELL_BY = 1000


class Run:
    """A table of decisions and its sidecar. Its `classes` are complete after a `pick`."""

    def __init__(self, decisions: object, decimal: DecimalMark | None) -> None:
        if not isinstance(decisions, str | os.PathLike):
            raise InputError("Give the path that the decisions were written to, by decide_file.")
        self.name = os.fspath(decisions)
        self.sources = open_tables(decisions, ReadOptions(decimal=decimal), "decisions")
        if not holds_decisions(self.sources):
            problem = f"{self.name} has no column {ACCEPTED}: " + command("decide")
            raise InputError(problem + " did not write it.")
        if match_names([SOURCE], self.sources[0].head.columns):
            raise InputError(
                f"{self.name} was written by " + command("merge") + ".",
                "Give the decisions that it was made from. To add answers, merge those with all "
                "of the sheets, the earlier ones too.",
            )
        self.sidecar: Sidecar = read_sidecar(decisions)
        self.files = [*files_of(self.sources), sidecar_path(decisions)]
        self.classes, self.columns = Labels(self.sidecar.classes), self.sidecar.columns
        self.unit = "document" if "documents" in self.columns.inputs else "row"
        said = SUGGESTION if match_names([SUGGESTION], self.sources[0].head.columns) else None
        self.judging = Judging(said, self.sidecar.within) if self.sidecar.open_values else None

    @property
    def decided(self) -> Needed:
        """The columns that say what became of each row."""
        said = [SUGGESTION] if self.judging is None or self.judging.column else []
        return Needed(labels=[ACCEPTED, *said, *self.columns.inputs.get("documents", ())])

    @cached_property
    def documents(self) -> pl.DataFrame:
        """Each document's id, its number of fields, and how many of those were accepted."""
        steps = walk(self.sources, self.decided, every_cell=False)
        fields = (
            pl.DataFrame({"id": document_ids(own, self.columns), "accepted": is_accepted(own)})
            .group_by("id", maintain_order=True)
            .agg(pl.col("accepted").sum(), fields=pl.len())
            for *_, own, _ in steps
        )
        return pl.concat(fields).group_by("id", maintain_order=True).sum()

    @property
    def id(self) -> str:
        return self.sidecar.fingerprint[:6]

    def pick(self, choose: RowChoice, scores: bool = True) -> Picked:
        """Take the chosen rows, with their `scores` if need be, and refuse an edited table."""
        accepted = 0

        def seeing(values: pl.DataFrame, first: int) -> Mask:
            nonlocal accepted
            accepted += int(is_accepted(values).sum())
            # Given only a label and a confidence, a batch may bring labels that the hold-out lacks.
            if self.judging is None:
                self.classes = self.classes.extended(values[SUGGESTION].unique().to_list())
            return choose(values, first)

        needed = self.columns.needed() if scores else Needed()
        needed = replace(needed, labels=[*dict.fromkeys([*needed.labels, *self.decided.labels])])
        rows = pick_rows(self.sources, needed, seeing)
        found, recorded = (rows.total, accepted), self.sidecar
        if self.unit == "document":
            found = len(self.documents), int((self.documents["accepted"] > 0).sum())
        if found != (recorded.rows, recorded.accepted):
            raise InputError(
                f"{self.name} has {counted(found[0], self.unit)} with {found[1]:,} accepted, "
                f"but its run had {recorded.rows:,} with {recorded.accepted:,}.",
                f"It was edited, or {self.files[-1]} is of another run. Decide again.",
            )
        return rows


def holds_decisions(sources: Sequence[Source]) -> bool:
    return bool(match_names([ACCEPTED], sources[0].head.columns))


def is_accepted(values: pl.DataFrame) -> Mask:
    text = values[ACCEPTED].cast(pl.String).str.to_lowercase()
    return text.eq_missing("true").to_numpy()


@dataclass(frozen=True)
class Unlabelled:
    """A batch before any decision: its columns, its classes and its size."""

    sources: Sequence[Source]
    columns: ColumnRoles
    needed: Needed
    classes: Labels
    rows: int
    judging: Judging | None = None

    @property
    def files(self) -> list[str]:
        return files_of(self.sources)

    @property
    def kind(self) -> str:
        """That of its samples' handouts."""
        return "s" if self.judging is None else "v" if self.judging.column else "m"

    def id(self, rows: Picked) -> str:
        """Stand for the batch, and for the column whose values reviewers confirm."""
        return _sample_id(rows.digest, (self.judging and self.judging.column) or None)

    @cached_property
    def document(self) -> Codes | None:
        """Each row's document, by number, if there are any."""
        if "documents" not in self.columns.inputs:
            return None
        steps = walk(self.sources, self.needed, every_cell=False)
        ids = pl.concat(document_ids(step.values, self.columns) for step in steps)
        return factorize(ids, "documents")[0]

    def pick(self, choose: RowChoice) -> Picked:
        return pick_rows(self.sources, self.needed, choose, digest=True)

    @classmethod
    def read(
        cls,
        sources: Sequence[Source],
        options: TableOptions,
        known: Sequence[Hashable],
        kind: str = "",
        found: ColumnRoles | None = None,
    ) -> Unlabelled:
        """`known` are labels that help to find the classes' columns. `kind` may be yet to find.

        The columns of open values may have been `found` before.
        """
        if holds_decisions(sources):
            hint = message("Give the batch as it was before {}.", command("decide"))
            raise InputError(f"{sources[0].name} holds decisions.", hint)
        is_marked = kind == "m" or (not kind and "correct" in options.named)
        is_open = is_marked or kind == "v" or (not kind and options.within is not None)
        try:
            if is_open:
                columns = found or _find_values(sources[0], options, kind)
            else:
                columns = _find_columns(sources[0], options, Labels.found_in(known).values)
        except NoScores as error:
            if not options.classes:
                error.hint += " If it is not scored yet, add " + option("classes", [*"AB"]) + "."
                raise
            predicted = Finder(sources[0], options, labelled=False).given("predicted")
            columns = ColumnRoles((), classes=tuple(options.classes)).with_predicted(predicted)
        classes, rows = Labels(columns.classes or ()), 0
        any_column = (
            [columns.predicted] if is_open and columns.predicted else sources[0].head.columns[:1]
        )
        needed = columns.needed() if columns.scores else Needed(labels=any_column)
        if not (kind or is_open) and columns.classes is None and columns.predicted:
            is_open = "documents" in columns.inputs or _has_open_answers(sources, columns)
        for *_, values, first in walk(sources, needed, every_cell=False):
            rows = first + len(values)
            if columns.classes is None and columns.predicted and not is_open:
                classes = classes.extended(values[columns.predicted].unique().to_list())
        judging = Judging(columns.predicted, columns.within) if is_open else None
        return cls(sources, columns, needed, classes, rows, judging)


def _sample_id(digest: str, column: str | None) -> str:
    return hashlib.sha256((digest + column).encode()).hexdigest()[:6] if column else digest


def shown_columns(sources: Sequence[Source], handout: Handout) -> ColumnRoles | None:
    """Return all that a merge needs of a sample of open values, unless those lie inside a cell."""
    if handout.kind != "v":
        return ColumnRoles(()) if handout.kind == "m" else None
    names, no_rows = sources[0].head.columns, numbered(np.empty(0, np.int64))
    digest = pick_rows(sources, Needed(labels=names[:1]), no_rows, digest=True).digest
    shown = (name for name in names if _sample_id(digest, name) == handout.run)
    return next(map(ColumnRoles(()).with_predicted, shown), None)


def _find_values(source: Source, options: TableOptions, kind: str) -> ColumnRoles:
    """Find a confidence and the model's values. Where marks are asked for, it may have none."""
    try:
        return Finder(source, options, labelled=False).for_values(kind != "m")
    except InputError as error:
        if kind == "v":
            error.hint += " Or the sample is of another batch, or this one has changed since."
        if kind or options.within is not None or "predicted" in options.named:
            raise
    return Finder(source, options, labelled=False).for_values(False)


def _has_open_answers(sources: Sequence[Source], columns: ColumnRoles) -> bool:
    answers: list[object] = []
    for step in walk(sources, columns.needed(), every_cell=False):
        answers.extend(step.values[columns.predicted].head(ROWS_TO_TELL_BY - len(answers)))
        if len(answers) == ROWS_TO_TELL_BY:
            break
    return is_open_ended(answers)


def _find_columns(source: Source, options: TableOptions, labels: Sequence[Hashable]) -> ColumnRoles:
    """Find the model's columns, with perhaps no label at hand to tell the classes by."""

    def find(known: Sequence[Hashable]) -> ColumnRoles:
        return Finder(source, options, labelled=False).for_classes(known)

    if labels or options.classes:
        return find(labels or options.classes or ())
    classes = option("classes", ["OTHER", options.positive or "IT"])
    both = message("name both classes, as in {}.", classes)
    if options.positive is not None:
        raise InputError(f"{source.name} has no labels to show the other class, so " + both)
    try:
        return find(())
    except InputError as error:
        if isinstance(error, OneScore):
            hint = "If it is the probability of one of two classes, add {}, and {} If it is a "
            hint += "confidence, name the model's own labels. {}"
            error.hint = message(
                hint, option("positive", "IT"), both, "Add " + option("predicted", "COLUMN") + "."
            )
        raise


def empty_truth(sample: Picked, batch: Unlabelled) -> list[str]:
    """Return the batch's column for the labels, if it has one. It must be empty."""
    truth = MARK if batch.kind == "m" else TRUE_LABEL
    names = list(match_names([truth], list(sample.schema)).values())
    if names and has_text(sample.cells[names]):
        raise InputError(
            f"{batch.sources[0].name} has labels in a column {some(names)}, which is where the "
            "sample's will go.",
            "Rename that column.",
        )
    return names
