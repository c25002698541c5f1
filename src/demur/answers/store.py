"""Which rows need an answer, who has which in hand, and what each reviewer said."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

from demur.base.atomic import FilePath
from demur.base.errors import InputError

VERSION = 1
LEASE_SECONDS = 600.0

_TABLES = """
CREATE TABLE IF NOT EXISTS question (turn INTEGER PRIMARY KEY, row INT UNIQUE, opinions INT);
CREATE TABLE IF NOT EXISTS answer (row INT REFERENCES question (row), reviewer TEXT, label, note);
CREATE TABLE IF NOT EXISTS lease (row INT, reviewer TEXT, until REAL, PRIMARY KEY (row, reviewer));
CREATE UNIQUE INDEX IF NOT EXISTS said ON answer (row, reviewer, quote(label), quote(note));
"""
# A row is free for a reviewer who has not labelled it, while others' labels and leases are too few.
_FREE = """
SELECT row FROM question AS asked WHERE opinions > (
    SELECT count(DISTINCT reviewer) FROM answer WHERE row = asked.row AND label IS NOT NULL
) + (SELECT count(*) FROM lease WHERE row = asked.row AND reviewer != :reviewer)
AND NOT EXISTS (
    SELECT 1 FROM answer WHERE row = asked.row AND reviewer = :reviewer AND label IS NOT NULL
) ORDER BY row NOT IN (SELECT row FROM lease WHERE reviewer = :reviewer), turn LIMIT :count
"""


class Answer(NamedTuple):
    """What one reviewer said of one row. With no `label`, it is only a note."""

    row: int
    reviewer: str
    label: int | str | None
    note: str | None = None


class Votes(NamedTuple):
    """A row's answers: how many reviewers gave each label, and their notes."""

    labels: dict[int | str, int]
    notes: tuple[str, ...] = ()

    @property
    def majority(self) -> int | str | None:
        """The label that most gave, or None if there is none or a tie, which is a conflict."""
        most = max(self.labels.values(), default=0)
        leaders = [label for label, reviewers in self.labels.items() if reviewers == most]
        return leaders[0] if len(leaders) == 1 else None


class AnswerStore:
    """A SQLite file, or with no path a store in memory. Each call is on disk before it returns.

    Several processes or threads may share a file, each through a store of its own.
    """

    def __init__(self, path: FilePath = ":memory:") -> None:
        self._database = sqlite3.connect(path, timeout=60, isolation_level="IMMEDIATE")
        if (version := self._database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            self.close()
            raise InputError(f"{path} has the newer format version {version}.", "Upgrade demur.")
        self._database.executescript(
            f"PRAGMA foreign_keys = ON; {_TABLES} PRAGMA user_version = {VERSION}"
        )

    def close(self) -> None:
        self._database.close()

    def ask(self, rows: Iterable[int], opinions: int = 1) -> None:
        """Queue rows, in this order, until each has a label from this many reviewers."""
        with self._database as database:
            database.executemany(
                "INSERT INTO question (row, opinions) VALUES (?, ?) "
                "ON CONFLICT (row) DO UPDATE SET opinions = max(opinions, excluded.opinions)",
                zip(map(int, rows), repeat(opinions)),
            )

    def lease(self, reviewer: str, count: int = 1, seconds: float = LEASE_SECONDS) -> list[int]:
        """Hand out rows that nobody else will get, until they are answered or the time is up.

        Those that the reviewer has in hand come first, so asking again loses none.
        """
        with self._database as database:
            database.execute("DELETE FROM lease WHERE until <= ?", [now := time.time()])
            free = database.execute(_FREE, {"reviewer": reviewer, "count": count})
            rows = [row for (row,) in free]
            held = ((row, reviewer, now + seconds) for row in rows)
            database.executemany("REPLACE INTO lease VALUES (?, ?, ?)", held)
        return rows

    def record(self, answers: Sequence[Answer], *, replacing: bool = False) -> None:
        """Keep all of these answers, or none. One that is given twice counts once.

        With `replacing`, each takes the place of what its reviewer said of that row before.
        """
        try:
            with self._database as database:
                for table in ("lease", "answer") if replacing else ("lease",):
                    done = (answer[:2] for answer in answers)
                    database.executemany(
                        f"DELETE FROM {table} WHERE (row, reviewer) = (?, ?)", done
                    )
                database.executemany("INSERT OR IGNORE INTO answer VALUES (?, ?, ?, ?)", answers)
        except sqlite3.IntegrityError:
            raise InputError("An answer is for a row that was never asked.") from None

    def votes(self) -> dict[int, Votes]:
        """Return the answers of each row that has any."""
        labels: dict[int, dict[int | str, int]] = defaultdict(dict)
        notes: dict[int, tuple[str, ...]] = defaultdict(tuple)
        voted = "SELECT row, label, count(DISTINCT reviewer) FROM answer WHERE label IS NOT NULL"
        for row, label, reviewers in self._database.execute(f"{voted} GROUP BY 1, 2"):
            labels[row][label] = reviewers
        noted = "SELECT row, note FROM answer WHERE note != '' GROUP BY 1, 2 ORDER BY min(rowid)"
        for row, note in self._database.execute(noted):
            notes[row] += (note,)
        return {row: Votes(labels[row], notes.get(row, ())) for row in [*labels, *notes]}
