"""A pool with every row's label, and later rows with the labels of its model."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from demur.answers import CORRECT, FINAL, MODEL, PERSON, PREFIX, SOURCE
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import Paragraphs, Summarised, counted, some
from demur.campaigns.opening import OpenCampaign, open_campaign
from demur.campaigns.table import PoolTable, blocks
from demur.inputs.labels import MISSING, gather
from demur.io import paths
from demur.io.header import match_names
from demur.io.reading import Tables, open_tables
from demur.io.source import DecimalMark, Encoding, Needed, ReadBlock, ReadOptions, walk
from demur.io.writing import writer_type
from demur.labelling.corrections import KEPT, are_right, value_of
from demur.labelling.summary import CampaignSummary
from demur.pipeline.safeguards import check_output, existing_columns
from demur.review.delivery import NOTES, with_added
from demur.review.sheet import SUGGESTION
lazy from demur.report.campaign_page import campaign_content
lazy from demur.report.page import check_report_path, write_content

PROBABILITY = PREFIX + "probability"


@dataclass(frozen=True, repr=False)
class Exported(Summarised):
    """A pool that was written with its labels.

    Attributes:
        output: The table.
        by_model: How many labels are the model's.
        by_person: How many are answers, or were known.
        unlabelled: The rows with no label, as there is no model yet.
        summary: The campaign's. The labels have the certificate only if it is `certified`.
        report: The page that was written, if any.
    """

    output: str
    by_model: int
    by_person: int
    unlabelled: int
    summary: CampaignSummary
    report: str | None = None

    def to_dict(self) -> dict[str, object]:
        own = {key: value for key, value in vars(self).items() if key != "summary"}
        return own | self.summary.to_dict()

    def paragraphs(self) -> Paragraphs:
        wrote = [paths.wrote(path) for path in (self.output, self.report) if path]
        if self.summary.certified:
            return [*self.summary.paragraphs(), *wrote]
        text = (
            "These labels are uncertified: the campaign is not done, so nothing is promised of the "
            f"{self.by_model:,} that the model gave. People gave {self.by_person:,}."
        )
        if self.unlabelled:
            text += f" {counted(self.unlabelled, 'row has', 'rows have')} no label yet."
        return [text, *self.summary.paragraphs()[1:], *wrote]


def campaign_export_file(
    state: FilePath,
    output: FilePath,
    *,
    report: FilePath | None = None,
    pool: Tables | None = None,
    encoding: Encoding | None = None,
    sheet: str | None = None,
) -> Exported:
    """Write the pool with `demur_final_label`, `demur_source` and any `demur_note`.

    Open-ended values also get `demur_correct`: whether people found the model's right.

    Args:
        state: The campaign's file. Before it is done, the labels are uncertified.
        output: A .csv, .tsv, .parquet, .jsonl or .xlsx.
        report: Where to write a page with the certificate and the figures, ending in .html.
        pool: Where the pool went, if it moved, as in `open_campaign`.
        encoding: The pool's, if it was saved again in another.
        sheet: The pool's, if its workbook has gained others.

    Returns:
        How many labels are `by_model` and `by_person`, and the campaign's `summary`.

    Raises:
        InputError: If the pool was changed, or the output holds people's labels of other work.

    Examples:
        >>> import demur, polars as pl
        >>> pl.DataFrame({"size": [row / 8 for row in range(400)]}).write_csv("pool.csv")
        >>> _ = demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05)
        >>> _ = demur.open_campaign("job.demur").campaign.run(lambda rows: rows > 99)
        >>> demur.campaign_export_file("job.demur", "labels.csv").summary.certified
        True
    """
    return export(open_campaign(state, pool=pool, encoding=encoding, sheet=sheet), output, report)


def export(opened: OpenCampaign, output: FilePath, report: FilePath | None = None) -> Exported:
    inputs: list[FilePath] = [opened.path, *opened.table.files]
    check_output(output, inputs)
    writer_type(output)
    if report is not None:
        check_report_path(report, [*inputs, output])
    labelled, ledger = opened.labelled_so_far(), opened.ledger
    _refuse_loss(output, partial(_is_held, opened))
    source = np.where(labelled.codes < 0, -1, labelled.by_person)
    columns = {
        FINAL: gather(labelled.classes.values, labelled.codes),
        SOURCE: gather([MODEL, PERSON], source),
    }
    if labelled.corrected is not None:
        columns[CORRECT] = gather([True, False], np.where(source > 0, labelled.corrected, -1))
    if notes := {row: own.notes for row, own in ledger.store.votes().items() if own.notes}:
        blank = pl.repeat(None, ledger.rows, dtype=pl.String, eager=True)
        columns[NOTES] = blank.scatter(sorted(notes), ["\n".join(notes[r]) for r in sorted(notes)])
    _write(opened.table, pl.DataFrame(columns).cast({pl.Null: pl.String}), output)
    if report is not None:
        _write_page(opened, report, labelled.summary)
    return Exported(
        output=os.fspath(output),
        by_model=int((source == 0).sum()),
        by_person=int((source == 1).sum()),
        unlabelled=int((source < 0).sum()),
        summary=labelled.summary,
        report=None if report is None else os.fspath(report),
    )


def _write_page(opened: OpenCampaign, path: FilePath, summary: CampaignSummary) -> None:
    settings = {
        "Campaign": opened.path.name,
        "Pool": opened.table.listed,
        "Columns": opened.recipe.roles.taken(opened.target.positive),
        "Reviewers saw": some(opened.columns, 12)
        + (", and the model's value" if opened.target.open_ended else ""),
        "Seed": str(opened.target.seed),
    }
    write_content(campaign_content(summary, settings), path)


def _is_held(opened: OpenCampaign, row: int, label: Any) -> bool:
    """Tell whether a campaign has, or had, this label from a person."""
    ledger = opened.ledger
    if row >= ledger.rows:
        return False
    held = [ledger.setup.known[row], *(each.answer.label for each in ledger.store.entries(row))]
    if not ledger.target.open_ended:
        return (code := ledger.classes.code(label)) == MISSING or (code >= 0 and code in held)
    values = [value_of(each) for each in held[1:] if each not in (None, KEPT)]
    values += opened.said([row]) if KEPT in held else []
    if ledger.setup.known[row] >= 0:
        values.append(opened.known[row])
    return bool(are_right([label] * len(values), values, None).any())


def _refuse_loss(path: FilePath, is_held: Callable[[int, Any], bool]) -> None:
    """Refuse to replace people's labels in an earlier output, unless the campaign has them."""
    if len(names := existing_columns(path, [FINAL, SOURCE])) < 2:
        return
    lost = 0
    for *_, values, first in walk(open_tables(path), Needed(labels=names), every_cell=False):
        own = values.with_row_index(offset=first).filter(values[SOURCE].cast(pl.String) == PERSON)
        lost += sum(not is_held(*each) for each in own.select("index", FINAL).iter_rows())
    if lost:
        problem = f"{path} holds {counted(lost, 'label')} from people that would be lost."
        raise InputError(problem, "Choose another name.")


def _write(table: PoolTable, added: pl.DataFrame, output: FilePath) -> None:
    """Write a table's own cells, with these columns after them."""
    if taken := match_names(added.columns, list(table.schema)):
        problem = f"{table.name} has a column {some(taken.values())} already, which would be added."
        raise InputError(problem, "Rename it.")
    writer = writer_type(output, table.sources[0])(os.fspath(output), table.sources[0])
    writer.schema, writer.added = table.schema, dict(added.schema)
    writer.check_size(len(added))

    def encoded(step: ReadBlock) -> Any:
        return with_added(writer, step, added.slice(step.first, len(step.block.cells)))

    with paths.drafting(output) as draft:
        writer.write(draft, map(encoded, blocks(table.sources)))
        if [source.stamp() for source in table.sources] != table.stamps:
            raise InputError(f"{table.name} was changed while it was read.", "Run this again.")


@dataclass(frozen=True, repr=False)
class Predicted(Summarised):
    """Later rows that were written with a campaign's model's labels, which promise nothing.

    Attributes:
        output: The table.
        rows: How many rows it has.
        trained_on: How many of people's labels the model learnt from.
    """

    output: str
    rows: int
    trained_on: int

    def to_dict(self) -> dict[str, object]:
        return asdict(self) | {"certified": False}

    def paragraphs(self) -> Paragraphs:
        return [
            f"Labelled {counted(self.rows, 'row')} with the campaign's model, which learnt from "
            f"{counted(self.trained_on, 'label')}.",
            "This promises nothing: the certificate is about the pool's rows alone. For one about "
            "these rows, start a campaign on them.",
            paths.wrote(self.output),
        ]


def campaign_predict_file(
    state: FilePath,
    batch: Tables,
    output: FilePath,
    *,
    pool: Tables | None = None,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
) -> Predicted:
    """Label later rows with a model that is trained on a campaign's answers. It promises nothing.

    Args:
        state: The campaign's file.
        batch: Rows with the columns that the campaign learnt from.
        output: A table of any format. It gains `demur_suggestion` and `demur_probability`.
        pool: As in `open_campaign`.
        encoding: That of the batch's text files, if it is not UTF-8.
        decimal: The batch's decimal mark, where 1,234 could be either.
        sheet: The one to read, of a batch's workbook with several.

    Returns:
        The number of `rows`, and of the labels that the model was `trained_on`.

    Raises:
        InputError: If a column is lacking, there is no answer yet, or the pool was changed.

    Examples:
        >>> import demur, polars as pl
        >>> pl.DataFrame({"size": [row / 8 for row in range(400)]}).write_csv("pool.csv")
        >>> _ = demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05)
        >>> _ = demur.open_campaign("job.demur").campaign.run(lambda rows: rows > 99)
        >>> demur.campaign_predict_file("job.demur", pl.DataFrame({"size": [3.3]}), "new.csv").rows
        1
    """
    opened = open_campaign(state, pool=pool)
    if opened.target.open_ended:
        problem = f"{state} is a campaign on open-ended values, which trains no model to give one."
        raise InputError(problem, "Start a campaign on your model's values for the later rows.")
    later = PoolTable.read(batch, ReadOptions(encoding, decimal, sheet), "batch")
    check_output(output, [opened.path, *opened.table.files, *later.files])
    writer_type(output)
    _refuse_loss(output, lambda *_: False)
    roles = opened.recipe.roles
    parts = roles.learning(_with_columns(later, roles.learnt))
    labelled = opened.campaign.labelled_so_far()
    chances = (model := labelled.estimator).predict_proba(**parts)
    label = gather(model.classes_.tolist(), chances.argmax(axis=1))
    _write(
        later, pl.DataFrame({SUGGESTION: label, PROBABILITY: chances.max(axis=1).round(6)}), output
    )
    return Predicted(os.fspath(output), len(label), int(labelled.by_person.sum()))


def _with_columns(table: PoolTable, names: Sequence[str]) -> PoolTable:
    own = match_names(names, table.cells.columns)
    if lacking := [name for name in names if name not in own]:
        problem = f"{table.name} has no column {some(lacking)}, which the campaign learnt from."
        raise InputError(problem, f"Its columns are {some(table.cells.columns, 12)}.")
    return replace(table, cells=pl.DataFrame({name: table.cells[own[name]] for name in own}))
