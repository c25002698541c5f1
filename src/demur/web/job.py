"""What the page needs of a job, be it a campaign, the review of decisions, or a sample."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from demur.answers import CANNOT_TELL, is_cannot_tell
from demur.answers.store import AnswerStore
from demur.answers.votes import Answer, Label, Votes
from demur.base.atomic import FilePath
from demur.base.text import Paragraphs, Summarised, counted
from demur.inputs.arrays import Integers
from demur.web.tally import Tally

#: The setting that signs what a page is handed.
SECRET = "page secret"
REPORT, REST = "report.html", "rest.csv"


class Status(NamedTuple):
    """Where a job stands, in words for the lead.

    `filled` is the share that is done, `files` has the name and the title of each download, and
    `early` says what the labels are worth until it is done.
    """

    is_done: bool
    headline: str
    detail: str
    filled: float
    facts: Sequence[tuple[str, str]]
    files: Sequence[tuple[str, str]]
    early: str
    warnings: Sequence[str] = ()
    steps: Sequence[str] = ()
    step: str = ""


class Deliverable(NamedTuple):
    """The result in words. `alarms` say that a promise has broken, or may have."""

    paragraphs: Paragraphs
    alarms: Sequence[str] = ()


class ServedJob(ABC):
    """Rows to label. Only `cells`, `export` and `outcome` may be called beside another call.

    Attributes:
        folder: That of the table, which the paths in it may start from.
        text_column: One that is known to hold a text, if any.
        listed: The classes that there were before any answer.
        second_opinions: Whether an answer against the model needs another reviewer's.
        open_values: Whether reviewers judge each row's `model_value`, and choose no class.
        waiting: The rows that need an answer, in an order that tells nothing of them.
    """

    waiting: Integers
    is_done: bool
    second_opinions: bool
    text_column: str | None = None
    open_values = False

    def __init__(self, title: str, store: AnswerStore, folder: Path, listed: list[str]) -> None:
        self.title, self.store, self.folder = title, store, folder
        self.listed, self.tally = listed, Tally(store, self.counted)
        self.cannot_tell = next(filter(is_cannot_tell, listed), CANNOT_TELL)
        self._known = {*listed, self.cannot_tell}

    @property
    def added(self) -> list[str]:
        """The new classes. One whose answers were all undone was a slip, and is gone."""
        if self.open_values:
            return []
        in_use = (self.text(label) for label, count in self.tally.given.items() if count)
        return sorted(text for text in in_use if text not in self._known)

    def text(self, stored: Label | None) -> str:
        """Spell a label of the store."""
        return "" if stored is None else str(stored)

    def counted(self, row: int, votes: Votes) -> Votes:
        """Return a row's votes with one label for all the answers that agree."""
        return votes

    def model_value(self, row: int) -> str | None:
        """Return the open value to judge, which is confirmed by giving it, or EMPTY for a blank.

        With None the row's own cells are judged, and the answers are RIGHT and WRONG.
        """
        return None

    def spoken(self, row: int, label: Label | None) -> str:
        """Spell one of a row's `counted` labels so that giving it again is that answer."""
        return self.text(label)

    def keep_ahead(self, in_hand: int, pace: float) -> None:  # noqa: B027
        """See that rows do not run out, with so many in hand and so many answered a second."""

    def close(self) -> None:
        self.store.close()

    def unsettled(self) -> list[str]:
        """Word the rows that have an answer, and that only somebody else can settle."""
        votes = self.tally.votes
        answered = self.waiting[np.isin(self.waiting, np.fromiter(votes, np.int64))]
        given = (votes[row].answers for row in answered.tolist())
        if not (names := [own[0].reviewer for own in given if len(own) == 1]):
            return []
        rows, alone = counted(len(names), "row waits", "rows wait"), len(set(names)) == 1
        who = f"somebody other than {names[0]}" if alone and names[0] else "another reviewer"
        text = f"{rows} for a second opinion, from {who}."
        if len(self.tally.times) == 1:
            text += " One person cannot finish this: send the reviewers’ link to a second."
        return [text]

    @abstractmethod
    def cells(self, rows: Sequence[int]) -> pl.DataFrame:
        """Return what reviewers may see of some rows, as text."""

    @abstractmethod
    def first_rows(self, count: int) -> Sequence[int]:
        """Return up to so many of its rows, to judge the columns by."""

    @abstractmethod
    def read_on(self) -> None:
        """Bring `tally`, `waiting` and `is_done` up to date, with what others have written too."""

    @abstractmethod
    def record(self, answer: Answer, *, blind: bool, receipt: str) -> None:
        """Keep an answer whose label is text, as `AnswerStore.record` does."""

    @abstractmethod
    def likely(self, row: int) -> list[str]:
        """Return a few classes to offer first, or none. The model's label must not stand out."""

    @abstractmethod
    def model_label(self, row: int) -> Label | None:
        """Return what the model said before the row was asked, as the store would spell it."""

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def export(
        self, output: FilePath, report: FilePath | None = None, rest: FilePath | None = None
    ) -> Summarised:
        """Write the labels so far, and perhaps the report, and the rows outside a sample."""

    @abstractmethod
    def outcome(self) -> Deliverable:
        """Word the result, with its certificate or its bound."""


def table_downloads(stem: str) -> list[tuple[str, str]]:
    formats = {"csv": "Download as CSV", "xlsx": "Excel", "parquet": "Parquet"}
    return [(f"{stem}.{extension}", title) for extension, title in formats.items()]
