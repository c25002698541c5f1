"""A campaign's file, joined to its pool again."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from demur.answers.store import AnswerStore
from demur.base.atomic import FilePath
from demur.base.errors import InputError, warn
from demur.base.text import counted, some
from demur.base.wording import message, option
from demur.campaigns.state import Location, Recipe, locations, opened_ledger
from demur.campaigns.table import PoolTable
from demur.inputs.arrays import ArrayLike, Integers
from demur.inputs.strata import REST
from demur.inputs.values import as_values
from demur.io import paths
from demur.io.columns import as_text
from demur.io.header import match_names
from demur.io.reading import Tables
from demur.io.source import Encoding
from demur.labelling.doubts import doubts
from demur.labelling.ledger import Ledger
from demur.labelling.records import Target
from demur.labelling.result import LabelledPool, labelled_classes, labelled_values
lazy from demur.labelling.campaign import Campaign


@dataclass(frozen=True)
class OpenCampaign:
    """A campaign, and its pool.

    Attributes:
        campaign: The `Campaign`, resumed. What it is told goes into the file.
        columns: Those that reviewers see.
        text: The first of them that is learnt from as text, or None.
        folder: The pool's, from which any paths in its cells start.
    """

    path: Path
    recipe: Recipe
    target: Target
    table: PoolTable

    @cached_property
    def ledger(self) -> Ledger:
        """The campaign's state. Unlike `campaign`, it does not wait for the learner to load."""
        return Ledger(AnswerStore(self.path))

    @cached_property
    def campaign(self) -> Campaign:
        target, embed = self.target, self.recipe.embed
        if isinstance(embed, Location):
            embed = embed.found(self.path) or embed.absolute
        levels: dict[Hashable, Any] = {**dict(target.group_alphas), REST: target.alpha}
        return Campaign(
            alpha=levels if target.group_alphas else target.alpha,
            confidence=target.confidence,
            recall=target.recall,
            positive=target.positive,
            classes=self.recipe.classes,
            within=target.within,
            embed=embed,
            by=dict(target.by) if isinstance(target.by, list) else target.by,
            second_opinions=target.second_opinions,
            seed=target.seed,
            path=self.path,
            **self.recipe.roles.arguments(self.table),
        )

    def waiting(self) -> Integers:
        """Return the rows that `campaign.next` would, and load the learner only for a new round."""
        if self.ledger.is_round_due():
            self.campaign.next()
        else:
            for doubt in doubts(self.ledger):
                warn(doubt)
        return self.ledger.progress().waiting

    def labelled_so_far(self) -> LabelledPool:
        """Return the labels, and load the learner only if the model's are not yet fixed."""
        ledger = self.ledger
        ledger.progress()
        if not (ledger.freeze or self.target.open_ended):
            return self.campaign.labelled_so_far()

        def train() -> Any:
            return self.campaign.labelled_so_far().estimator

        if not self.target.open_ended:
            return labelled_classes(ledger, train)
        rows = np.flatnonzero(ledger.setup.known >= 0).tolist()
        known = dict(zip(rows, self.known[rows], strict=True)) if rows else {}
        return labelled_values(ledger, as_values(self._said, "predicted"), known, train)

    @property
    def columns(self) -> list[str]:
        return self.recipe.roles.shown or ["row"]

    @property
    def text(self) -> str | None:
        return next((name for name in self.recipe.roles.text if name in self.columns), None)

    @property
    def folder(self) -> Path:
        local = [file for file in self.table.files if not paths.is_url(file)]
        return Path(local[0] if local else self.path).absolute().parent

    @cached_property
    def _said(self) -> pl.Series:
        return self.recipe.roles.said(self.table)

    @cached_property
    def known(self) -> pl.Series:
        """The open-ended values that people had given before the campaign."""
        return self.table.values(self.recipe.roles.known or "")

    def said(self, positions: ArrayLike) -> list[str | None]:
        """Return the model's open-ended values of some rows."""
        return self._said.gather(np.asarray(positions, np.int64)).to_list()

    def rows(self, positions: ArrayLike) -> pl.DataFrame:
        """Return some rows as reviewers see them, as text. With no such column, their numbers."""
        own = np.asarray(positions, np.int64).reshape(-1)
        if not (shown := self.recipe.roles.shown):
            return as_text(pl.DataFrame({"row": own + 1}))
        return as_text(self.table.cells[shown][own])


def open_campaign(
    state: FilePath,
    *,
    pool: Tables | None = None,
    encoding: Encoding | None = None,
    sheet: str | None = None,
) -> OpenCampaign:
    """Resume a campaign that `campaign_start_file` began, to answer it or to get its model.

    Args:
        state: The campaign's file.
        pool: Where the pool went, if it moved apart from that file. This is remembered.
        encoding: The pool's, if it was saved again in another. So is this.
        sheet: The pool's, if its workbook has gained others. And this.

    Returns:
        Its `campaign`, and `rows(positions)`, which gives rows as reviewers may see them.

    Raises:
        InputError: If there is no such campaign, or its pool is gone or was changed.

    Examples:
        >>> import demur, polars as pl
        >>> pl.DataFrame({"size": [row / 8 for row in range(400)]}).write_csv("pool.csv")
        >>> _ = demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05)
        >>> labelled = demur.open_campaign("job.demur").campaign.run(lambda rows: rows > 99)
        >>> labelled.estimator.predict([[1.5], [40.0]]).tolist()
        [False, True]
    """
    with opened_ledger(state) as ledger:
        saved = Recipe.of(ledger.store)
        encodings = encoding if isinstance(encoding, str) else [*(encoding or ())]
        recipe = msgspec.structs.replace(
            saved,
            pool=saved.pool if pool is None else locations(pool, state) or saved.pool,
            encoding=encodings or saved.encoding,
            sheet=sheet or saved.sheet,
        )
        table = PoolTable.read(_found(saved, state) if pool is None else pool, recipe.reading)
        table = _unchanged(table, recipe, ledger.rows, state)
        if recipe != saved:
            recipe.keep(ledger.store)
        return OpenCampaign(Path(state).expanduser().absolute(), recipe, ledger.target, table)


def _found(recipe: Recipe, state: FilePath) -> list[FilePath]:
    places = [each.found(state) for each in recipe.pool]
    if places and all(places):
        return [*filter(None, places)]
    where = (
        f"is no longer at {recipe.pool[places.index(None)].absolute}"
        if places
        else "was a frame or a pipe"
    )
    raise InputError(f"The pool of {state} {where}.", message("Give it with {}.", option("pool")))


def _unchanged(table: PoolTable, recipe: Recipe, rows: int, state: FilePath) -> PoolTable:
    """Return the pool with its columns spelled as they were, or refuse it."""
    own = match_names(list(recipe.digests), table.cells.columns)
    if len(table.cells) != rows:
        change = f"it has {counted(len(table.cells), 'row')}, and had {rows:,}"
    elif lacking := [name for name in recipe.digests if name not in own]:
        change = f"it lacks the column {some(lacking)}"
    elif added := [name for name in table.cells.columns if name not in {*own.values()}]:
        change = f"it has gained the column {some(added)}"
    elif edited := [n for n, was in recipe.digests.items() if table.digests[own[n]] != was]:
        change = f"cells of {some(edited)} were edited or sorted"
    else:
        return replace(table, cells=table.cells.rename({now: was for was, now in own.items()}))
    hint = message("Put it back as it was, or name a copy with {}.", option("pool"))
    problem = f"The pool of {state} has changed: {change}."
    raise InputError(problem, hint + " The answers are safe.", source=table.name)
