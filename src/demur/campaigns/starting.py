"""Beginning a campaign on a pool."""

import os
import secrets
from collections.abc import Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import msgspec

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.public import named_keywords
from demur.base.text import Paragraphs, Summarised, counted, some
from demur.base.wording import command, message, option
from demur.campaigns.finding import PoolFinder
from demur.campaigns.options import CampaignOptions, new_campaign, reading_of
from demur.campaigns.roles import PoolRoles
from demur.campaigns.state import Location, Recipe, locations
from demur.campaigns.table import PoolTable
from demur.io import paths
from demur.io.reading import Tables
from demur.labelling.records import as_name
from demur.labelling.summary import CampaignSummary
from demur.pipeline.options import ColumnNames


@dataclass(frozen=True, repr=False)
class Started(Summarised):
    """A campaign that was just begun.

    Attributes:
        output: The campaign's file.
        summary: Where it stands, and what it will certify.
        classes: The labels that reviewers are offered.
        columns: What each of the pool's columns was taken for.
    """

    output: str
    summary: CampaignSummary
    classes: Sequence[Hashable]
    columns: PoolRoles

    def to_dict(self) -> dict[str, object]:
        own = {"output": self.output, "classes": [*self.classes]}
        return own | {"columns": msgspec.to_builtins(self.columns)} | self.summary.to_dict()

    def paragraphs(self) -> Paragraphs:
        summary, roles = self.summary, self.columns
        text = f"Started {self.output}, to label {counted(summary.rows, 'row')}."
        if summary.known:
            text += f" {summary.known:,} have labels already, which are taken as answers."
        if roles.open_ended:
            text += " " + summary.kind[0]
            if summary.within is None:
                text += message(
                    " If they are classes, start again with {}.", option("open_ended", False)
                )
        elif self.classes:
            text += f" The classes are {some(self.classes)}, and any that reviewers add."
        else:
            text += " The classes are those that reviewers type."
        seen = f"Reviewers see {some(roles.shown, 8)}."
        if roles.open_ended:
            seen = f"Reviewers see {some(roles.shown or ['row'], 8)}, and the model's value."
        elif not roles.shown:
            seen = message("Reviewers see only each row's number. {} adds more.", option("columns"))
        then = message(" {} writes the first rows to label.", command("campaign_next"))
        promise = f"Once it is done: {summary.guarantee.sentence}"
        return [text, promise, *roles.paragraphs(summary.guarantee.positive), seen + then]


@named_keywords
def campaign_start_file(
    pool: Tables,
    output: FilePath,
    *,
    columns: ColumnNames = None,
    **options: Unpack[CampaignOptions],
) -> Started:
    """Begin a `Campaign` on a table, and keep it in a file for the other commands.

    With neither `text` nor `features`, every column is learnt from but two kinds. Ids are those so
    named, row numbers, and codes that no two rows share. What looks like labels is hidden from
    reviewers too: such names as "label", "class" and "prediction", cells that hold the classes or
    follow a model's labels, and a lone category at one end of the table. To learn from one of
    those, name it in full.

    Args:
        pool: The rows to label: files, folders or patterns, as one table. It is held in memory.
        output: The campaign's file, such as "job.demur". It must not exist.
        columns: Those that reviewers see. By default, all but labels, scores and embeddings.
        alpha: The share of labels that may be wrong, or with `by` one for each group.
        recall: In place of alpha, the share of the class `positive` that must be found.
        positive: That class; or the one whose probability a lone score is.
        confidence: How sure the certificate is. By default 0.95.
        by: "class", or a mapping from names to classes, to certify each group by itself.
        segment: A column, or several as "a,b", to certify each of its values by itself.
        second_opinions: Ask another reviewer wherever an answer differs from the model's label.
        text: The columns of text, which are joined.
        features: Other columns to learn from, such as "x_*": numbers, categories or embeddings,
            with or without gaps. Give "" to learn from a model's outputs alone.
        score: A model's score for each class, such as "prob_*", or its one confidence; in a list,
            those of several models. By default they are found by their usual names. They may be
            probabilities, percentages or logits, in any shape that a batch may have.
        predicted: The column of a model's or an LLM's labels, or one for each model. Only this and
            `score` take a path into a nested value, such as "output.label".
        classes: The labels that reviewers are offered. Scores that are not named after them must
            be in this order.
        open_ended: Whether `predicted` holds values with no classes, as in `Campaign`.
        within: How near to the answer such a number is right: an amount, or a share as "10%".
        known: A column of labels that exist already, and is blank in the other rows.
        embed: A sentence model's name or folder, to read the texts with. It is loaded only here
            and by `campaign_predict_file`.
        seed: Decides every random choice. By default 0.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.

    Returns:
        What the `columns` were taken for, and the campaign's `summary`.

    Raises:
        InputError: If the output exists, or the pool cannot be used. No file is left then.

    Examples:
        >>> import demur, polars as pl
        >>> pl.DataFrame({"id": range(99), "text": "Where is my card?"}).write_csv("pool.csv")
        >>> demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05).columns.text
        ['text']
    """
    _check_new(output)
    table = PoolTable.read(pool, reading := reading_of(options))
    roles = PoolFinder(table, {**options, "columns": columns}).roles()
    classes, embed = options.get("classes"), options.get("embed")
    recipe = Recipe(
        id=secrets.token_hex(3),
        pool=locations(pool, output),
        encoding=reading.encoding if isinstance(reading.encoding, str) else list(reading.encoding),
        decimal=reading.decimal,
        sheet=reading.sheet,
        digests=table.digests,
        roles=roles,
        classes=None if classes is None else [as_name(each, "classes") for each in classes],
        embed=None if embed is None else _model_at(embed, output),
    )
    with paths.drafting(output) as draft:
        ledger = new_campaign(table, roles, options, draft).ledger
        with closing(ledger.store):
            recipe.keep(ledger.store)
            started = Started(
                os.fspath(output), CampaignSummary.of(ledger), ledger.offered.values, roles
            )
        _check_new(output)
    return started


def _model_at(embed: FilePath, state: FilePath) -> Location | str:
    return Location.of(embed, state) if Path(embed).exists() else os.fspath(embed)


def _check_new(output: FilePath) -> None:
    if paths.is_url(output):
        raise InputError(f"A campaign's file must be on this machine, unlike {output}.")
    if Path(output).expanduser().exists():
        hint = message("Go on with {}, or choose another name.", command("campaign_next"))
        raise InputError(f"{output} exists, and a campaign never replaces a file.", hint)
    if paths.extension(output) in paths.FORMATS or paths.is_standard(output):
        problem = f"A campaign's file is no table, so it cannot be named {output}."
        raise InputError(problem, "End its name in .demur.")
    paths.check_writable(output)
