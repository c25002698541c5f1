"""Every answer that reviewers gave, and who has which row in hand, in one SQLite file."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice

from demur.answers.votes import Answer, Entry, Votes
from demur.base.atomic import FilePath
from demur.base.errors import InputError

VERSION = 1
APPLICATION_ID = int.from_bytes(b"dmur")
LEASE_SECONDS = 600.0
IN_MEMORY = ":memory:"

# Answers are only ever added, so a correction loses nothing and a reader need only read on.
_TABLES = (
    "delivery (number INTEGER PRIMARY KEY, receipt TEXT UNIQUE, is_blind INT, time REAL)",
    "answer (delivery INT, row INT, reviewer TEXT, label, note TEXT, is_ruling INT)",
    "lease (row INTEGER PRIMARY KEY, reviewer TEXT, until REAL)",
    "setting (name TEXT PRIMARY KEY, value BLOB)",
)
_NEW_ENTRIES = """
SELECT row, reviewer, label, note, is_ruling, delivery, is_blind, time
FROM answer JOIN delivery ON delivery = number WHERE answer.rowid > ? ORDER BY answer.rowid
"""


class AnswerStore:
    """A SQLite file, or with no path a store in memory. Each call is on disk before it returns.

    Several stores may share a file. Threads may share a store, and take turns by its `lock`.
    """

    def __init__(self, path: FilePath = IN_MEMORY) -> None:
        self.path, self.lock = path, threading.RLock()
        self._entries: dict[int, list[Entry]] = {}
        self._answered: list[int] = []  # the row of each entry
        with self._using():
            self._database = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self.close = weakref.finalize(self, self._database.close)
            self._check_format()

    def _check_format(self) -> None:
        marks = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version"
        application, version, changes = self._database.execute(marks).fetchone()
        if not changes:
            with self.transaction() as database:
                for table in _TABLES:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {VERSION}")
        elif application != APPLICATION_ID:
            raise InputError(f"{self.path} is a database that demur did not write.")
        elif version > VERSION:
            problem = f"{self.path} has the newer format version {version}."
            raise InputError(problem, "Upgrade demur.")

    @contextmanager
    def _using(self) -> Iterator[None]:
        """Have the connection alone, and word its faults."""
        try:
            with self.lock:
                yield
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot keep answers in {self.path}: {error}.") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Keep all that is written in the block, or none of it. Other writers wait."""
        with self._using():
            if self._database.in_transaction:
                yield self._database
                return
            with self._database as database:
                database.execute("BEGIN IMMEDIATE")
                yield database

    def setting(self, name: str) -> bytes | None:
        """Return what `keep` stored under this name."""
        with self._using():
            query = self._database.execute("SELECT value FROM setting WHERE name = ?", [name])
            return next((value for (value,) in query.fetchall()), None)

    def keep(self, name: str, value: bytes, *, replacing: bool = False) -> bool:
        """Store a value beside the answers, unless its name is taken, and tell which."""
        verb = "REPLACE" if replacing else "INSERT OR IGNORE"
        with self.transaction() as database:
            return (
                database.execute(f"{verb} INTO setting VALUES (?, ?)", [name, value]).rowcount > 0
            )

    def record(
        self, answers: Sequence[Answer], *, blind: bool = False, receipt: str | None = None
    ) -> bool:
        """Keep all of these answers as one delivery, or none, and tell which.

        One whose `receipt` was seen before is a repeat, and must not undo a later correction.
        """
        with self.transaction() as database:
            delivery = "INSERT OR IGNORE INTO delivery VALUES (NULL, ?, ?, ?)"
            if not (added := database.execute(delivery, [receipt, blind, time.time()])).rowcount:
                return False
            entries = ((added.lastrowid, *answer) for answer in answers)
            database.executemany("INSERT INTO answer VALUES (?, ?, ?, ?, ?, ?)", entries)
            done = (answer[:2] for answer in answers if answer.label is not None)
            database.executemany("DELETE FROM lease WHERE (row, reviewer) = (?, ?)", done)
        return True

    def answered(self) -> Sequence[int]:
        """Read on, and return the row of every answer so far, oldest first."""
        with self._using():
            new = self._database.execute(_NEW_ENTRIES, [len(self._answered)]).fetchall()
            for row, reviewer, label, note, is_ruling, delivery, is_blind, when in new:
                answer = Answer(row, reviewer, label, note, bool(is_ruling))
                self._entries.setdefault(row, []).append(
                    Entry(answer, delivery, bool(is_blind), when)
                )
                self._answered.append(row)
        return self._answered

    def entries(self, row: int) -> Sequence[Entry]:
        """Return a row's entries, as of the last call of `answered`."""
        return self._entries.get(row, ())

    def votes(self) -> dict[int, Votes]:
        """Return the answers to each row that has any."""
        self.answered()
        return {row: Votes.of(entries) for row, entries in self._entries.items()}

    def lease(
        self, reviewer: str, rows: Iterable[int], count: int = 1, seconds: float = LEASE_SECONDS
    ) -> list[int]:
        """Hand out the first of `rows` that nobody else has in hand, nor this reviewer answered.

        They are this reviewer's until they are answered or the time is up. Those in hand come
        first, so asking again loses none. Work `rows` out inside `transaction`, or another
        reviewer may answer one in between.
        """
        with self.transaction() as database:
            self.answered()
            database.execute("DELETE FROM lease WHERE until <= ?", [now := time.time()])
            holder = dict(database.execute("SELECT row, reviewer FROM lease").fetchall())
            rows = list(rows)
            in_hand = (row for row in rows if holder.get(row) == reviewer)
            free = (row for row in rows if row not in holder and not self._has(row, reviewer))
            chosen = list(islice(chain(in_hand, free), count))
            held = ((row, reviewer, now + seconds) for row in chosen)
            database.executemany("REPLACE INTO lease VALUES (?, ?, ?)", held)
        return chosen

    def _has(self, row: int, reviewer: str) -> bool:
        return any(each.reviewer == reviewer for each in Votes.of(self.entries(row)).answers)
