"""Rehearsing a campaign against labels that are known, to see its cost."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import msgspec
import numpy as np
import polars as pl

from demur.answers import EMPTY
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.public import named_keywords
from demur.base.text import Paragraphs, Summarised, counted, share, some
from demur.base.wording import message, option
from demur.campaigns.finding import PoolFinder
from demur.campaigns.options import CampaignOptions, new_campaign, reading_of
from demur.campaigns.roles import PoolRoles
from demur.campaigns.table import PoolTable
from demur.inputs.arrays import Array
from demur.inputs.labels import Labels
from demur.inputs.values import as_marks
from demur.io.reading import Tables
from demur.labelling.corrections import are_right
from demur.labelling.summary import CampaignSummary
lazy from demur.report import campaign_page, page


@dataclass(frozen=True, repr=False)
class Rehearsal(Summarised):
    """What a campaign cost when a column answered, and how it really came out.

    Attributes:
        label: The column that answered.
        summary: The finished campaign's, with the labels that it `asked` for.
        wrong: How many of the final labels differ from that column.
        positives: With a target of recall, how many rows of that column are of the class.
        columns: What each of the pool's columns was taken for.
        report: The page that was written, if any.
    """

    label: str
    summary: CampaignSummary
    wrong: int
    positives: int | None
    columns: PoolRoles
    report: str | None = None

    def to_dict(self) -> dict[str, object]:
        own = {"label": self.label, "wrong": self.wrong, "positives": self.positives}
        more = {"columns": msgspec.to_builtins(self.columns), "report": self.report}
        return own | self.summary.to_dict() | more

    @property
    def outcome(self) -> str:
        summary = self.summary
        if self.positives is not None:
            found = summary.found or 0
            return (
                f"It found {found:,} of the {counted(self.positives, 'row')} of the class "
                f"{summary.guarantee.positive!r} ({share(found, self.positives)})."
            )
        differ = counted(self.wrong, "final label differs", "final labels differ")
        return f"{differ} from that column ({share(self.wrong, summary.rows)})."

    def paragraphs(self) -> Paragraphs:
        summary = self.summary
        cost = (
            f"With the column {self.label!r} answering for people, the campaign asked for "
            f"{summary.asked:,} of {counted(summary.rows, 'row')} "
            f"({share(summary.asked, summary.rows)}) in {counted(len(summary.rounds), 'round')}."
        )
        if summary.answers > summary.asked:
            cost += f" Second opinions made that {summary.answers:,} answers."
        strata = summary.tables()[:-1]
        taken = self.columns.paragraphs(summary.guarantee.positive)
        wrote = [f"Wrote {self.report}"] if self.report else []
        return [
            f"{cost} {self.outcome}",
            summary.guarantee.sentence,
            *summary.kind,
            *strata,
            *taken,
            *wrote,
        ]


@named_keywords
def campaign_rehearse_file(
    pool: Tables,
    *,
    label: str | None = None,
    correct: str | None = None,
    report: FilePath | None = None,
    **options: Unpack[CampaignOptions],
) -> Rehearsal:
    """Run a whole campaign with a column of labels in place of people, to see what it costs.

    Args:
        pool: Rows that all have labels.
        label: The column that answers. The learner never sees it. By default, it is found by its
            usual name.
        correct: In its place, a column that marks each of the model's labels right or wrong.
            They are then taken as open-ended values.
        report: Where to write a page about it, ending in .html.
        alpha, recall, positive, confidence, by, segment, second_opinions: The target, as in
            `campaign_start_file`.
        text, features, score, predicted, classes, open_ended, within, known: The columns, as there.
        embed, seed, encoding, decimal, sheet: As there.

    Returns:
        The campaign's `summary`, and how many of its labels were `wrong`.

    Raises:
        InputError: If the pool cannot be used, or a row has no label.

    Examples:
        >>> import demur, polars as pl
        >>> pool = pl.DataFrame({"size": [row / 8 for row in range(400)]})
        >>> pool = pool.with_columns(label=pl.col("size") > 20)
        >>> demur.campaign_rehearse_file(pool, label="label", alpha=0.05).summary.asked < 200
        True
    """
    given: dict[str, Any] = {**options, "label": label, "correct": correct}
    if correct is not None:
        _check_marks_alone(given)
        given["open_ended"] = True
    table, positive = PoolTable.read(pool, reading_of(options)), options.get("positive")
    if report is not None:
        page.check_report_path(report, table.files)
    finder = PoolFinder(table, given)
    name, roles = finder.truth(), finder.roles()
    del finder  # it holds on to every column
    answers = _answers(table, roles, name, positive, are_marks=correct is not None)
    labelled = new_campaign(table, roles, options).run(answers.take)
    if roles.open_ended:
        wrong = int((~are_right(labelled.label, answers, options.get("within"))).sum())
        positives = None
    else:
        true = labelled.classes.encode(answers, name)
        wrong = int(np.count_nonzero(true != labelled.codes))
        is_positive = true == labelled.classes.code(positive)
        positives = int(is_positive.sum()) if options.get("recall") else None
    written = None if report is None else os.fspath(report)
    result = Rehearsal(name, labelled.summary, wrong, positives, roles, written)
    if report is not None:
        alarm = f"This is a rehearsal: the column {name!r} answered, and no person. "
        seed = str(options.get("seed", 0))
        settings = {"Pool": table.listed, "Columns": roles.taken(positive), "Seed": seed}
        content = campaign_page.campaign_content(result.summary, settings, [alarm + result.outcome])
        page.write_content(content, report)
    return result


def _answers(
    table: PoolTable, roles: PoolRoles, name: str, positive: Hashable | None, are_marks: bool
) -> Array:
    """Return what the column of this name answers for each row."""
    truth = table.values(name) if roles.open_ended else table.texts(name)
    if truth.null_count():
        problem = f"the column {name!r} is blank in {counted(truth.null_count(), 'row')}."
        hint = "Any row may be asked for, so rehearse on rows that all have labels."
        if roles.open_ended and not are_marks:
            hint += f' Where there is rightly no value, write "{EMPTY}".'
        raise InputError(problem, hint, source=table.name)
    if not roles.open_ended:
        return _as_classes(truth, positive)
    return (_as_marked(roles.said(table), truth) if are_marks else truth).to_numpy()


def _check_marks_alone(given: Mapping[str, Any]) -> None:
    for name in ("label", "within", "known", "classes", "recall", "positive", "by"):
        if given.get(name) is not None:
            problem = message("only tells right from wrong, so it cannot go with {}.", option(name))
            raise InputError.about("correct", problem)


def _as_classes(truth: pl.Series, positive: Hashable | None) -> Array:
    found = Labels.found_in(truth.unique().to_list())
    if positive is not None and found.code(positive) < 0:
        problem = f"{positive!r} is not among the labels in {truth.name!r}: {some(found.values)}."
        raise InputError.about("positive", problem)
    return found.decode(found.encode(truth, truth.name))


def _as_marked(said: pl.Series, marks: pl.Series) -> pl.Series:
    """Return answers that confirm just the values that are marked right."""
    said = said.fill_null(EMPTY)
    return said.zip_with(pl.Series(as_marks(marks, "correct")), "not " + said)
