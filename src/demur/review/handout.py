"""Handing rows to people: the abstained ones of a run, or a random sample of a batch."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from demur.answers import ANSWER
from demur.answers.verdicts import RIGHT, WRONG
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import checked_seed, whole_number
from demur.base.text import Paragraphs, Summarised, counted, some
from demur.base.wording import command, message, option
from demur.inputs.arrays import Codes, Integers, Mask
from demur.io import paths
from demur.io.source import DecimalMark, ReadOptions
from demur.pipeline.safeguards import check_output
from demur.review import label_studio
from demur.review.delimited import write_delimited
from demur.review.returned import read_returned
from demur.review.rows import Handout, Picked, among, draw, numbered
from demur.review.sheet import Sheet, check_sheet_rows, make_sheet
from demur.review.tables import Run, Unlabelled, empty_truth, is_accepted
from demur.review.workbook import write_workbook
lazy from demur.pipeline.documents import document_ids
lazy from demur.review.samples import Stratified

SEPARATORS = {".csv": ",", ".tsv": "\t"}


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
    verdicts: bool = False
    # Where documents are the unit, how many the rows are of. The other counts are then of those.
    documents: int | None = None
    rare: str | None = None  # the predicted class that a sample's other rows were drawn from

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def paragraphs(self) -> Paragraphs:
        unit, handed = (
            ("row", self.rows) if self.documents is None else ("document", self.documents)
        )
        what = f"the {counted(handed - self.drawn, f'abstained {unit}')}"
        if self.rare is not None:
            what = (
                f"a random sample of {self.drawn:,} of the batch's {self.drawn_from:,} rows, and "
            )
            what += f"{handed - self.drawn:,} more of those predicted as {self.rare!r}"
        elif self.is_sample:
            what = f"a random sample of {handed:,} of the batch's {self.drawn_from:,} {unit}s"
        elif self.drawn:
            what += f", and an audit of {self.drawn:,} of the {self.drawn_from:,} accepted ones"
        what += "" if self.documents is None else f", in {counted(self.rows, 'row')}"
        parts: Paragraphs = [f"Wrote {self.output}: {what}."]
        if self.drawn:
            noun = "are the columns" if self.hidden[1:] else "is the column"
            also = f" So {noun} {some(self.hidden)}." if self.hidden else ""
            left = f"the model's {'scores' if self.verdicts else 'answers'} are left out"
            if not self.is_scored:
                left = message("no column was taken for scores ({} names any)", option("score"))
            parts.append("The rows are shuffled, and " + left + f".{also}")
        if self.rare is not None:
            use = "The extra rows count only with {}, and the rest of this batch can only be "
            use += "decided so. For {}, sets or a cascade, draw a plain sample instead."
            parts.append(message(use, option("by", "class"), command("flag")))
        every = " Every row needs a label, the hard ones too." if self.is_sample else ""
        if self.verdicts:
            parts.append(
                f"An answer is {RIGHT}, {WRONG}, or the true value.{excel_warning(self.output)}"
            )
        return [*parts, how_to_answer(self.output, "merge") + every]


def excel_warning(sheet: str) -> str:
    text = " Excel changes values such as 007 in a text file: for Excel, write .xlsx."
    return text if paths.extension(sheet) in SEPARATORS else ""


def how_to_answer(sheet: str, taker: str) -> str:
    then = f"Have the column {ANSWER} filled in"
    if paths.extension(sheet) == ".json":
        then = (
            f"In Label Studio, use {_configuration(sheet)} as the labelling interface and import "
            "the tasks. Export the project as JSON when it is labelled"
        )
    return f"{then}, and then run " + command(taker) + "."


def review_file(
    decisions: FilePath,
    output: FilePath,
    *,
    audit: int = 0,
    columns: Sequence[str] | None = None,
    seed: int = 0,
    decimal: DecimalMark | None = None,
) -> Review:
    """Write the abstained rows of a run for people to label.

    The sheet has `your_label` and `your_note` to fill in, the batch's own columns, and a `row_key`
    that ties each row to its run. Without an audit it also shows the model's label
    (`demur_suggestion`), the three likeliest, and any set of candidates; in Label Studio, that
    label is a pre-annotation. It holds at most 1,000,000 rows.

    In a workbook every cell is text, and one past Excel's 32,767 characters is cut, with a mark.
    In a CSV, an apostrophe stands before a cell that would start a formula.

    Args:
        decisions: What `decide_file` or `apply_file` wrote.
        output: A workbook (.xlsx), a .csv or .tsv, or tasks for Label Studio (.json). Those get a
            labelling interface (.xml) beside them, which replaces no edited one.
        audit: Shuffle in this many accepted rows, drawn at random, and hide all that the model
            said but an open value. `merge_file` then measures the error among the accepted rows.
            Where documents are the unit, they are drawn whole.
        columns: The batch's columns to show. By default, all but the scores.
        seed: Decides the audit's rows.
        decimal: The decimal mark, where 1,234 could be either.

    Returns:
        What was handed out: `rows`, of which `drawn` are the audit.

    Raises:
        InputError: If the decisions were edited, or the output would replace someone's work.

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> _ = demur.decide_file(rows, batch, "decisions.csv", alpha=0.05)
        >>> demur.review_file("decisions.csv", "review.xlsx", audit=20).rows
        20
    """
    run = Run(decisions, decimal)
    check_sheet_path(output, run.files)
    handout, sheet, _ = review_sheet(run, audit, columns, seed)
    write_sheet(sheet, output)
    counts = len(sheet.keys), handout.drawn, run.sidecar.accepted
    left = run.sidecar.rows - run.sidecar.accepted
    documents = left + handout.drawn if run.unit == "document" else None
    return Review(
        os.fspath(output), *counts, sheet.hidden, verdicts=sheet.verdicts, documents=documents
    )


def write_sample(
    batch: Unlabelled, output: FilePath, size: int, columns: Sequence[str] | None, seed: int
) -> Review:
    """Write a random sample of a batch for people to label, with the model's answers hidden."""
    check_sheet_path(output, batch.files)
    sheet = sample_sheet(batch, size, columns, seed).sheet
    write_sheet(sheet, output)
    documents = None if batch.document is None else size
    counts = len(sheet.keys), size, _units(batch)
    is_scored = bool(batch.columns.scores)
    return Review(
        os.fspath(output), *counts, sheet.hidden, True, is_scored, sheet.verdicts, documents
    )


class Chosen(NamedTuple):
    """Rows to hand out. The `sheet` has them in the order to ask in, and `rows` in the table's."""

    handout: Handout
    sheet: Sheet
    rows: Picked


def review_sheet(
    run: Run,
    audit: int = 0,
    columns: Sequence[str] | None = None,
    seed: int = 0,
    *,
    blind: bool = False,
) -> Chosen:
    """Choose the abstained rows and an audit. With an audit, the sheet is always blind."""
    accepted = run.sidecar.accepted
    handout = Handout("r", run.id, min(whole_number(audit, "audit"), accepted), checked_seed(seed))
    check_sheet_rows(run.sidecar.rows - accepted + handout.drawn)
    rows = pick_handout(run, handout)
    check_sheet_rows(len(rows.numbers))
    shown = rows, handout, run.columns, run.classes, columns
    sheet = make_sheet(*shown, blind=blind or audit > 0, judging=run.judging)
    return Chosen(handout, sheet, rows)


def sample_sheet(
    batch: Unlabelled, size: int, columns: Sequence[str] | None = None, seed: int = 0
) -> Chosen:
    if whole_number(size, "sample", 1) > (units := _units(batch)):
        unit = "rows" if batch.document is None else "documents"
        raise InputError(f"The batch has {units:,} {unit}, too few for a sample of {size:,}.")
    if batch.document is not None:
        size = int((_places(batch.document, checked_seed(seed)) < size).sum())
    check_sheet_rows(size)
    rows = batch.pick(numbered(_sampled(batch, size, checked_seed(seed))))
    empty_truth(rows, batch)  # refuse now, and not after the labelling
    handout = Handout(batch.kind, batch.id(rows), size, seed)
    shown = rows, handout, batch.columns, batch.classes, columns
    sheet = make_sheet(*shown, blind=True, judging=batch.judging)
    return Chosen(handout, sheet, rows)


def write_stratified_sample(
    batch: Unlabelled,
    output: FilePath,
    size: int,
    rare: object,
    columns: Sequence[str] | None,
    seed: int,
) -> Review:
    """Write a sample of which half is drawn from the rows that are predicted as a rare class."""
    check_sheet_path(output, batch.files)
    if whole_number(size, "sample", 2) > batch.rows:
        raise InputError(f"The batch has {batch.rows:,} rows, too few for a sample of {size:,}.")
    check_sheet_rows(size)
    sample = Stratified.of_class(batch, rare, size // 2, checked_seed(seed))
    rows = batch.pick(numbered(sample.numbers))
    empty_truth(rows, batch)
    handout = Handout("t", batch.id(rows), size // 2, seed)
    sheet = make_sheet(rows, handout, batch.columns, batch.classes, columns, blind=True)
    write_sheet(sheet, output)
    counts = len(sheet.keys), handout.drawn, batch.rows
    return Review(os.fspath(output), *counts, sheet.hidden, is_sample=True, rare=str(rare))


def _units(batch: Unlabelled) -> int:
    return batch.rows if batch.document is None else int(batch.document.max(initial=-1)) + 1


def _places(document: Codes, seed: int) -> Integers:
    """Return the place of each row's document in a random order."""
    return np.random.default_rng(seed).permutation(int(document.max()) + 1)[document]


def _sampled(batch: Unlabelled, rows: int, seed: int) -> Integers:
    """Return a sample's rows. Of documents, `rows` counts the fields of the first few drawn."""
    if batch.document is None:
        return draw(batch.rows, rows, seed)
    return np.sort(np.argsort(_places(batch.document, seed), stable=True)[:rows])


def pick_handout(table: Run | Unlabelled, handout: Handout) -> Picked:
    """Take the rows of a handout, and refuse a table that it was not made from."""
    if isinstance(table, Unlabelled):
        rows = table.pick(numbered(_sampled(table, handout.drawn, handout.seed)))
        check_origin(handout, table.kind, [table.id(rows)], "The handout", table.sources[0].name)
        return rows
    check_origin(handout, "r", [table.id], "The handout", table.name)
    audited, before = draw(table.sidecar.accepted, handout.drawn, handout.seed), 0
    if table.unit == "document":
        ids = table.documents.filter(pl.col("accepted") > 0)["id"]
        drawn = ids[audited[audited < len(ids)]].implode()  # `pick` refuses a table with fewer
        return table.pick(
            lambda own, _: (
                ~is_accepted(own) | document_ids(own, table.columns).is_in(drawn).to_numpy()
            )
        )

    def choose(values: pl.DataFrame, _: int) -> Mask:
        nonlocal before
        chosen = ~(accepted := is_accepted(values))
        chosen[accepted] = among(audited, before, count := int(accepted.sum()))
        before += count
        return chosen

    return table.pick(choose)


def check_origin(handout: Handout, kind: str, ids: Sequence[str], what: str, table: str) -> None:
    if handout.kind != kind or handout.run not in ids:
        origin = "a sample of another batch" if handout.is_sample else "another run"
        problem = f"{what} is from {origin}, not from {table}."
        hint: str = "Merge it with the file that it was made from."
        if handout.kind == "r":
            hint += message(
                " If that was replaced, repeat the first {} (or whichever command wrote it) with "
                "the same files and options, which brings it back.",
                command("decide"),
            )
        elif handout.kind == "v":
            hint += message(
                " If this is it, name the values that it showed, with {}.", option("predicted")
            )
        raise InputError(problem, hint)


def _configuration(tasks: FilePath) -> str:
    return os.fspath(tasks)[: -len(".json")] + ".xml"


def check_configuration(output: FilePath) -> None:
    """Refuse tasks whose labelling interface would replace someone's own."""
    if paths.extension(output) == ".json" and paths.is_file(beside := _configuration(output)):
        with paths.local_copy(beside) as file:
            if not label_studio.is_unedited(file.read_bytes()):
                problem = f"{beside} exists, and the labelling interface would replace it."
                raise InputError(problem, "Choose another name for the tasks, or move that file.")


def check_sheet_path(output: FilePath, inputs: Sequence[FilePath] = ()) -> None:
    """Refuse a path that names no kind of sheet, or is an input, or may hold someone's work."""
    if not os.fspath(output).lower().endswith((".xlsx", ".json", *SEPARATORS)):
        raise InputError(
            f"Cannot tell what to write to {output}.",
            "End its name in .xlsx for a workbook, in .csv or .tsv, or in .json for Label Studio.",
        )
    check_output(output, inputs)
    check_configuration(output)
    if not paths.is_file(output):
        return
    # Unlike a table, these never replace a file that is not plainly an unanswered review.
    try:
        answers = (each for file in read_returned(output, ReadOptions()) for each in file.answers)
        in_use = any(answer.label is not None or answer.note for answer in answers)
    except InputError:
        in_use = True
    if in_use:
        problem = f"{output} exists, and may hold a reviewer's work."
        raise InputError(problem, "Choose another name, or delete it.")


def write_sheet(sheet: Sheet, output: FilePath) -> None:
    """Write a sheet whole or not at all, to a path that `check_sheet_path` has passed."""
    with paths.drafting(output) as draft:
        if (extension := paths.extension(output)) == ".xlsx":
            write_workbook(draft, sheet)
        elif extension in SEPARATORS:
            write_delimited(draft, sheet, SEPARATORS[extension])
        else:
            label_studio.write_tasks(draft, sheet)
            with paths.drafting(_configuration(output)) as configuration:
                label_studio.write_configuration(configuration, sheet)
