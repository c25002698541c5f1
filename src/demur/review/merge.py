"""Taking people's answers back: into final labels, or into a hold-out."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from demur.answers import SOURCE
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.text import Paragraphs, Summarised, counted, share, some
from demur.base.wording import command, message, option
from demur.inputs.arrays import Codes, Integers, Mask
from demur.inputs.labels import MISSING, Labels, gather
from demur.io import paths
from demur.io.columns import Schema
from demur.io.header import match_names
from demur.io.reading import Tables, files_of, open_tables
from demur.io.source import DecimalMark, Encoding, Needed, ReadBlock, Source, walk
from demur.io.writing import Writer, write_table, writer_type
from demur.pipeline.job import PREFIX
from demur.pipeline.options import ColumnNames, TableOptions
from demur.pipeline.safeguards import check_output, existing_columns
from demur.review.audit import Audit
from demur.review.returned import Returns, read_returned
from demur.review.rows import Handout, Picked, among, numbered, pick_rows
from demur.review.sheet import ACCEPTED, SUGGESTION
from demur.review.tables import (
    TRUE_LABEL,
    Run,
    Unlabelled,
    empty_truth,
    holds_decisions,
    is_accepted,
)
from demur.saving.migrations import version_1

FINAL, NOTES = PREFIX + "final_label", PREFIX + "note"
DECIDED = Needed(labels=[ACCEPTED, SUGGESTION])


@dataclass(frozen=True, repr=False)
class Merged(Summarised):
    """Who gave the labels of `output`, and what each audit found.

    `rest` is the file of the rows outside a sample. `warnings` name what was not merged.
    """

    output: str
    rows: int
    by_model: int
    by_person: int
    unlabelled: int
    audits: Sequence[Audit] = ()
    alpha: float | None = None
    rest: str | None = None
    warnings: Sequence[str] = ()

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def paragraphs(self) -> Paragraphs:
        if self.alpha is None:
            rest = f"Wrote {self.rest}: the batch without those rows, to decide."
            hint = "Take those rows out of the batch before you decide it: "
            hint += option("rest", "FILE") + " does."
            wrote = f"Wrote {self.output}: a hold-out of {counted(self.rows, 'labelled row')}."
            return [wrote, rest if self.rest else hint, *self.warnings]
        answer = (
            f"Of {counted(self.rows, 'row')}, the model labelled {self.by_model:,} "
            f"({share(self.by_model, self.rows)}) and people {self.by_person:,}."
        )
        if self.unlabelled:
            answer += f" {counted(self.unlabelled, 'row has', 'rows have')} no label yet."
        audits = [audit.sentences(self.alpha) for audit in self.audits]
        return [answer, *audits, *self.warnings, f"Wrote {self.output}"]


def merge_file(
    table: Tables,
    reviews: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    new_labels: Sequence[Hashable] = (),
    confidence: Level = 0.95,
    rest: FilePath | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
) -> Merged:
    """Join people's answers to the table that their rows came from.

    Decisions gain `demur_final_label`, and `demur_source`: "model" or "person". Of a batch that
    `plan_file` drew a sample from, the sampled rows become a hold-out, with `true_label`.

    Args:
        table: The decisions that `review_file` read, or the batch that `plan_file` did.
        reviews: The workbooks that came back, their sheets as CSV, or exports of Label Studio.
        output: A table of any format.
        new_labels: Answers to take although they are not among the model's classes.
        confidence: That of the audit's interval.
        rest: After a sample, where to write the batch's other rows.
        predicted: The column of the model's labels.
        score: The columns of the classes' scores, as a list or a pattern such as "prob_*"; or that
            of the one confidence.
        classes: The label of each score column, in order.
        positive: Of two classes, the one whose probability the score is.
        logits: Whether the scores are logits or log-probabilities.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.

    Returns:
        Who labelled what: `by_model`, `by_person` and `unlabelled`, and any `audits`.

    Raises:
        InputError: If a sheet is of another table, reviewers disagree, or an answer is no class.
            Nothing is written then.

    References:
        Clopper and Pearson (1934), "The Use of Confidence or Fiducial Limits Illustrated in the
            Case of the Binomial".

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> _ = demur.decide_file(rows, batch, "decisions.csv", alpha=0.05)
        >>> _ = demur.review_file("decisions.csv", "review.xlsx", audit=20)
        >>> demur.merge_file("decisions.csv", "review.xlsx", "labels.csv").by_model
        99
    """
    chosen, certainty = TableOptions.among(locals()), float(exact_level(confidence, "confidence"))
    listed = [reviews] if isinstance(reviews, str | os.PathLike) else reviews
    new: list[Hashable] = [new_labels] if isinstance(new_labels, str) else [*new_labels]
    answers = Returns([file for review in listed for file in read_returned(review, chosen.reading)])
    for answer in answers.every:
        if answer.key.handout.kind == "c":
            problem = f"{answer.place()} is from a campaign's sheet."
            raise InputError(problem, "Give it to `demur campaign answer`.")
    is_sample = any(answer.key.handout.kind == "s" for answer in answers.every)
    sources = open_tables(table, chosen.reading if is_sample else None)
    inputs: list[FilePath] = [*files_of(sources), *(file.name for file in answers.files)]
    for path in filter(None, (output, rest)):
        check_output(path, inputs)
        writer_type(path)
        inputs.append(path)
    if is_sample and not holds_decisions(sources):
        known = [answer.label for answer in answers.every if answer.label is not None]
        batch = Unlabelled.read(sources, chosen, [*dict.fromkeys(known)])
        return _merge_sample(batch, answers, new, output, rest)
    if rest is not None:
        problem = message("is for a sample that {} drew, and this is a review.", command("plan"))
        raise InputError.about("rest", problem)
    return _merge_review(Run(table, decimal), answers, new, certainty, output)


def _check_origin(answers: Returns, kind: str, ids: Sequence[str], table: str) -> None:
    for answer in answers.every:
        if (handout := answer.key.handout).kind != kind or handout.run not in ids:
            origin = "a sample of another batch" if handout.kind == "s" else "another run"
            raise InputError(
                f"{answer.place()} is from {origin}, not from {table}.",
                "Merge it with the file that it was made from.",
            )


def _refuse_loss(path: FilePath, numbers: Integers, codes: Codes, classes: Labels) -> None:
    """Refuse to replace people's labels in an earlier output, unless its rows get them again."""
    names = existing_columns(path, [FINAL, SOURCE, TRUE_LABEL])
    if (label := FINAL if FINAL in names else TRUE_LABEL) not in names:
        return
    given, lost = dict(zip(numbers.tolist(), codes.tolist(), strict=True)), 0
    for *_, values, first in walk(open_tables(path), Needed(labels=names), every_cell=False):
        before = classes.encode(values[label], label)
        by_person = before != MISSING
        if SOURCE in names:
            by_person &= values[SOURCE].cast(pl.String).ne_missing("model").to_numpy()
        lost += sum(given.get(first + row) != before[row] for row in np.flatnonzero(by_person))
    if lost:
        raise InputError(
            f"{path} holds {counted(lost, 'label')} from people that this merge would lose or "
            "change.",
            "Give the earlier sheets too, or choose another name.",
        )


def _merge_review(
    run: Run, answers: Returns, new: list[Hashable], confidence: float, output: FilePath
) -> Merged:
    _check_origin(answers, "r", [run.id], run.name)

    def choose(values: pl.DataFrame, first: int) -> Mask:
        return among(answers.numbers, first, len(run.see(values)))

    rows = pick_rows(run.sources, DECIDED, choose)
    run.check(rows)
    answers.check_rows(rows, run.name)
    classes = run.classes.extended(new)
    (codes, notes), labels = answers.settle(classes), pl.Series(classes.values, strict=False)
    _refuse_loss(output, answers.numbers, codes, classes)

    def added(values: pl.DataFrame, first: int) -> pl.DataFrame:
        # The place of each row among the answers, with one past the last for those with none.
        place = np.full(len(values), len(codes))
        own = slice(*np.searchsorted(answers.numbers, [first, first + len(values)]))
        place[answers.numbers[own] - first] = np.arange(own.start, own.stop)
        person, model = padded[place], classes.encode(values[SUGGESTION], SUGGESTION)
        final = np.where(person >= 0, person, np.where(is_accepted(values), model, -1))
        source = np.where(person >= 0, 1, np.where(final >= 0, 0, -1))
        columns = {FINAL: gather(labels, final), SOURCE: gather(["model", "person"], source)}
        if notes is not None:
            columns[NOTES] = gather(notes, np.where(place < len(notes), place, -1))
        return pl.DataFrame(columns)

    def encoded(step: ReadBlock) -> Any:
        columns = added(step.values, step.first)
        copied = writer.copies(step.source) and step.block.is_lines
        if copied and len(lines := step.chunk.lines()) == len(columns):
            return writer.extend(lines, columns)
        return writer.encode(step.block.cells, columns)

    padded = np.append(codes, -1)
    writer = _writer(output, run.sources, rows.schema, rows.total, added(rows.values.clear(), 0))
    with paths.drafting(output) as draft:
        writer.write(draft, map(encoded, walk(run.sources, DECIDED)))

    accepted, by_person = is_accepted(rows.values), int((codes >= 0).sum())
    by_model = run.sidecar.accepted - int((accepted & (codes >= 0)).sum())
    wrong = codes != classes.encode(rows.values[SUGGESTION], SUGGESTION)
    counts = rows.total, by_model, by_person, rows.total - by_model - by_person
    audits = list(_audits(answers, accepted & (codes >= 0), wrong, confidence))
    strays = list(answers.strays(rows, classes))
    return Merged(os.fspath(output), *counts, audits, run.sidecar.alpha, warnings=strays)


def _by_handout(answers: Returns) -> dict[Handout, Mask]:
    """Tell which of the rows came back from each handing out."""
    masks: dict[Handout, Mask] = defaultdict(lambda: np.zeros(len(answers.numbers), bool))
    for answer, place in zip(answers.every, answers.places(answers.every), strict=True):
        masks[answer.key.handout][place] = True
    return masks


def _audits(answers: Returns, checked: Mask, wrong: Mask, confidence: float) -> Iterator[Audit]:
    for handout, own in _by_handout(answers).items():
        if handout.drawn:
            counts = (int(mask.sum()) for mask in (own & checked, own & checked & wrong))
            yield Audit.of(handout.drawn, *counts, confidence)  # type: ignore[call-arg]


def _merge_sample(
    batch: Unlabelled,
    answers: Returns,
    new: list[Hashable],
    output: FilePath,
    rest: FilePath | None,
) -> Merged:
    name = batch.sources[0].name
    rows = pick_rows(batch.sources, batch.needed, numbered(answers.numbers), digest=True)
    _check_origin(answers, "s", [rows.digest, version_1.sample_id(batch.rows)], name)
    answers.check_rows(rows, name)
    classes = batch.classes.extended(new)
    codes, found = answers.settle(classes)
    _check_complete(answers, codes)
    _refuse_loss(output, np.arange(len(codes)), codes, classes)
    if rest is not None:
        _refuse_loss(rest, answers.numbers[:0], codes[:0], classes)
    cells = rows.cells.drop(pl.selectors.by_name(empty_truth(rows, name)))
    notes = [] if found is None else [found.alias(NOTES)]
    labelled = pl.DataFrame([gather(classes.values, codes).alias(TRUE_LABEL), *notes])
    writer = _writer(output, batch.sources, dict(cells.schema), len(codes), labelled)
    with paths.drafting(output) as draft:
        writer.write(draft, [writer.encode(cells, labelled)])
        if rest is not None:
            _write_rest(batch, rows, rest)
    strays, others = list(answers.strays(rows, classes)), os.fspath(rest) if rest else None
    return Merged(os.fspath(output), len(codes), 0, len(codes), 0, rest=others, warnings=strays)


def _write_rest(batch: Unlabelled, sample: Picked, path: FilePath) -> None:
    blocks, sampled = walk(batch.sources, batch.needed), numbered(sample.numbers)
    others = (each.block.cells.filter(~sampled(each.values, each.first)) for each in blocks)
    write_table(path, batch.sources[0], sample.schema, sample.total - len(sample.numbers), others)


def _check_complete(answers: Returns, codes: Codes) -> None:
    why = "Every sampled row needs a label: leaving out the hard ones would break the guarantee."
    if (codes < 0).any():
        first = answers.every[int(np.argmax(codes[answers.places(answers.every)] < 0))]
        count = counted(int((codes < 0).sum()), "row has", "rows have")
        raise InputError(f"{count} no label, the first in {first.place()}.", why)
    for handout, own in _by_handout(answers).items():
        if own.sum() < handout.drawn:
            problem = f"Only {own.sum():,} of a sample's {handout.drawn:,} rows came back."
            raise InputError(problem, why)


def _writer(
    path: FilePath, sources: Sequence[Source], schema: Schema, rows: int, added: pl.DataFrame
) -> Writer:
    if taken := match_names(added.columns, list(schema)):
        raise InputError(
            f"{sources[0].name} already has a column {some(taken.values())}, which merge adds.",
            "Give the file that the sheets were made from, and all of the sheets at once.",
        )
    writer = writer_type(path)(os.fspath(path), sources[0])
    writer.schema, writer.added = schema, dict(added.schema)
    writer.check_size(rows)
    return writer
