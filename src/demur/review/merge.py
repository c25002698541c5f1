"""Taking people's answers back: into final labels, or into a hold-out."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.text import Summarised, Table, counted, share, some
from demur.inputs.arrays import Codes, Integers, Mask
from demur.inputs.labels import MISSING, Labels
from demur.io import paths
from demur.io.columns import Schema
from demur.io.header import match_names
from demur.io.reading import Tables, files_of, open_tables
from demur.io.source import Needed, Source
from demur.io.writing import Writer, writer_type
from demur.pipeline.job import PREFIX
from demur.pipeline.options import Options
from demur.pipeline.sidecar import SOURCE
from demur.review.audit import Audit
from demur.review.handout import TRUTH, Run, Unlabelled, empty_truth, holds_decisions, is_accepted
from demur.review.returned import Answers, read_returned
from demur.review.rows import Issue, Picked, Step, among, numbered, pick, walk
from demur.review.sheet import ACCEPTED, SUGGESTION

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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def paragraphs(self) -> list[str | Table]:
        if self.alpha is None:
            rest = f"Wrote {self.rest}: the batch without those rows, to decide."
            mend = "Take those rows out of the batch before you decide it: --rest FILE does."
            wrote = f"Wrote {self.output}: a hold-out of {counted(self.rows, 'labelled row')}."
            return [wrote, rest if self.rest else mend, *self.warnings]
        answer = (
            f"Of {counted(self.rows, 'row')}, the model labelled {self.by_model:,} "
            f"({share(self.by_model, self.rows)}) and people {self.by_person:,}."
        )
        if self.unlabelled:
            answer += f" {counted(self.unlabelled, 'row has', 'rows have')} no label yet."
        audits = [audit.worded(self.alpha) for audit in self.audits]
        return [answer, *audits, *self.warnings, f"Wrote {self.output}"]


def merge_file(
    table: Tables,
    reviews: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    new_labels: Sequence[Hashable] = (),
    confidence: Level = 0.95,
    rest: FilePath | None = None,
    **options: Any,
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
    """
    chosen, sureness = Options(**options), float(exact_level(confidence, "confidence"))
    listed = [reviews] if isinstance(reviews, str | os.PathLike) else reviews
    new: list[Hashable] = [new_labels] if isinstance(new_labels, str) else [*new_labels]
    answers = Answers([file for review in listed for file in read_returned(review, chosen)])
    is_sample = any(answer.key.issue.kind == "s" for answer in answers.every)
    reading = chosen if is_sample else Options()
    sources = open_tables(table, reading)
    inputs: list[FilePath] = [*files_of(sources), *(file.name for file in answers.files)]
    for path in filter(None, (output, rest)):
        paths.refuse_overwrite(path, inputs)
        paths.check_folder_of(path)
        writer_type(path)
        inputs.append(path)
    if is_sample and not holds_decisions(sources):
        known = [answer.label for answer in answers.every if answer.label is not None]
        batch = Unlabelled.read(sources, chosen, [*dict.fromkeys(known)])
        return _merge_sample(batch, answers, new, output, rest)
    if rest is not None:
        raise InputError("--rest is for a sample that demur plan drew, and this is a review.")
    return _merge_review(Run(table, chosen), answers, new, sureness, output)


def _check_origin(answers: Answers, kind: str, run: str, table: str) -> None:
    for answer in answers.every:
        if (issue := answer.key.issue)[:2] != (kind, run):
            origin = "a sample of another batch" if issue.kind == "s" else "another run"
            raise InputError(
                f"{answer.place()} is from {origin}, not from {table}. Merge it with the file that "
                "it was made from."
            )


def _refuse_loss(path: FilePath, numbers: Integers, codes: Codes, classes: Labels) -> None:
    """Refuse to replace people's labels in an earlier output, unless its rows get them again."""
    try:
        sources = open_tables(path, Options()) if paths.is_file(path) else []
        names = match_names([FINAL, SOURCE, TRUTH], sources[0].head.columns if sources else [])
    except InputError:
        return
    if (label := FINAL if FINAL in names else TRUTH) not in names:
        return
    given, lost = dict(zip(numbers.tolist(), codes.tolist(), strict=True)), 0
    for *_, values, first in walk(sources, Needed(labels=list(names)), every_cell=False):
        before = classes.encode(values[label], label)
        by_person = before != MISSING
        if SOURCE in names:
            by_person &= values[SOURCE].cast(pl.String).ne_missing("model").to_numpy()
        lost += sum(given.get(first + row) != before[row] for row in np.flatnonzero(by_person))
    if lost:
        raise InputError(
            f"{path} holds {counted(lost, 'label')} from people that this merge would lose or "
            "change. Give the earlier sheets too, or choose another name."
        )


def _merge_review(
    run: Run, answers: Answers, new: list[Hashable], confidence: float, output: FilePath
) -> Merged:
    _check_origin(answers, "r", run.id, run.name)

    def choose(values: pl.DataFrame, first: int) -> Mask:
        return among(answers.numbers, first, len(run.see(values)))

    rows = pick(run.sources, DECIDED, choose)
    run.check(rows)
    answers.check_rows(rows, run.name)
    classes = run.classes.extended(new)
    codes, notes, labels = answers.codes(classes), answers.notes(), _series(classes)
    _refuse_loss(output, answers.numbers, codes, classes)

    def added(values: pl.DataFrame, first: int) -> pl.DataFrame:
        # The place of each row among the answers, with one past the last for those with none.
        place = np.full(len(values), len(codes))
        own = slice(*np.searchsorted(answers.numbers, [first, first + len(values)]))
        place[answers.numbers[own] - first] = np.arange(own.start, own.stop)
        person, model = padded[place], classes.encode(values[SUGGESTION], SUGGESTION)
        final = np.where(person >= 0, person, np.where(is_accepted(values), model, -1))
        source = np.where(person >= 0, 1, np.where(final >= 0, 0, -1))
        columns = {FINAL: _at(labels, final), SOURCE: _at(pl.Series(["model", "person"]), source)}
        if notes is not None:
            columns[NOTES] = _at(notes, np.where(place < len(notes), place, -1))
        return pl.DataFrame(columns)

    def encoded(step: Step) -> Any:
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
    by_model = run.record.accepted - int((accepted & (codes >= 0)).sum())
    wrong = codes != classes.encode(rows.values[SUGGESTION], SUGGESTION)
    return Merged(
        os.fspath(output),
        rows.total,
        by_model,
        by_person,
        rows.total - by_model - by_person,
        list(_audits(answers, accepted & (codes >= 0), wrong, confidence)),
        run.record.alpha,
        warnings=list(answers.strays(rows, classes)),
    )


def _by_issue(answers: Answers) -> dict[Issue, Mask]:
    """Tell which of the rows came back from each handing out."""
    masks: dict[Issue, Mask] = defaultdict(lambda: np.zeros(len(answers.numbers), bool))
    for answer, place in zip(answers.every, answers.places(answers.every), strict=True):
        masks[answer.key.issue][place] = True
    return masks


def _audits(answers: Answers, checked: Mask, wrong: Mask, confidence: float) -> Iterator[Audit]:
    for issue, own in _by_issue(answers).items():
        if issue.drawn:
            counts = (int(mask.sum()) for mask in (own & checked, own & checked & wrong))
            yield Audit.of(issue.drawn, *counts, confidence)  # type: ignore[call-arg]


def _merge_sample(
    batch: Unlabelled,
    answers: Answers,
    new: list[Hashable],
    output: FilePath,
    rest: FilePath | None,
) -> Merged:
    name = batch.sources[0].name
    _check_origin(answers, "s", batch.id, name)
    rows = pick(batch.sources, batch.needed, numbered(answers.numbers))
    answers.check_rows(rows, name)
    classes = batch.classes.extended(new)
    codes = answers.codes(classes)
    _check_complete(answers, codes)
    _refuse_loss(output, np.arange(len(codes)), codes, classes)
    if rest is not None:
        _refuse_loss(rest, answers.numbers[:0], codes[:0], classes)
    cells = rows.cells.drop(pl.selectors.by_name(empty_truth(rows, name)))
    notes = [] if (found := answers.notes()) is None else [found.alias(NOTES)]
    labelled = pl.DataFrame([_at(_series(classes), codes).alias(TRUTH), *notes])
    writer = _writer(output, batch.sources, dict(cells.schema), len(codes), labelled)
    with paths.drafting(output) as draft:
        writer.write(draft, [writer.encode(cells, labelled)])
        if rest is not None:
            _write_rest(batch, rows, rest)
    strays, others = list(answers.strays(rows, classes)), os.fspath(rest) if rest else None
    return Merged(os.fspath(output), len(codes), 0, len(codes), 0, rest=others, warnings=strays)


def _write_rest(batch: Unlabelled, sample: Picked, path: FilePath) -> None:
    nothing, sampled = pl.DataFrame(), numbered(sample.numbers)
    writer = _writer(
        path, batch.sources, sample.schema, sample.total - len(sample.numbers), nothing
    )
    steps = walk(batch.sources, batch.needed)
    others = (step.block.cells.filter(~sampled(step.values, step.first)) for step in steps)
    with paths.drafting(path) as draft:
        writer.write(draft, (writer.encode(cells, nothing) for cells in others))


def _check_complete(answers: Answers, codes: Codes) -> None:
    why = "Every sampled row needs a label: leaving out the hard ones would break the guarantee."
    if (codes < 0).any():
        first = answers.every[int(np.argmax(codes[answers.places(answers.every)] < 0))]
        count = counted(int((codes < 0).sum()), "row has", "rows have")
        raise InputError(f"{count} no label, the first in {first.place()}. {why}")
    for issue, own in _by_issue(answers).items():
        if own.sum() < issue.drawn:
            raise InputError(
                f"Only {own.sum():,} of a sample's {issue.drawn:,} rows came back. {why}"
            )


def _writer(
    path: FilePath, sources: Sequence[Source], schema: Schema, rows: int, added: pl.DataFrame
) -> Writer:
    if taken := match_names(added.columns, list(schema)):
        raise InputError(
            f"{sources[0].name} already has a column {some(taken.values())}, which merge adds. "
            "Give the file that the sheets were made from, and all of the sheets at once."
        )
    writer = writer_type(path)(os.fspath(path), sources[0])
    writer.schema, writer.added = schema, dict(added.schema)
    writer.check_size(rows)
    return writer


def _series(classes: Labels) -> pl.Series:
    return pl.Series(classes.values, strict=False)


def _at(values: pl.Series, places: Any) -> pl.Series:
    """Return the value at each place, and null at a negative one."""
    indices = pl.Series(places)
    return values.gather(indices.set(indices < 0, None))
