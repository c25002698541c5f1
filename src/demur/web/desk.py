"""Handing rows to reviewers and taking their answers. Nothing here tells how the job stands."""

import hmac
import secrets
import time
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from demur.answers import EMPTY
from demur.answers.verdicts import RIGHT, WRONG
from demur.answers.votes import Answer, Entry
from demur.base.errors import InputError
from demur.labelling.limits import LIKELY_CLASSES
from demur.web.job import SECRET, ServedJob
from demur.web.showing import Display

#: An open page renews its rows. It must outlast the minute that a hidden tab's timers may take.
LEASE_SECONDS = 120.0
#: A page that says it is leaving may be reloading, or have another tab that renews in time.
GRACE_SECONDS = 20.0
#: The name that rulings are kept under.
RULER = "the lead's ruling"
GUIDELINES, LINKS, SIGHTED = "guidelines", "page links", "sighted "
MOST_CANDIDATES = 1000
HISTORY_PAGE, RECENT_ANSWERS, LONGEST_NAME = 50, 200, 60

Json = dict[str, Any]


class Desk:
    """One call at a time. All that must outlast the server is in the job's store, links too."""

    def __init__(self, job: ServedJob, display: Display, *, new_links: bool = False) -> None:
        self.job, self.display, store = job, display, job.store
        store.keep(SECRET, secrets.token_bytes(32))
        store.keep(LINKS, secrets.token_bytes(32), replacing=new_links)
        self._secret, links = store.setting(SECRET) or b"", store.setting(LINKS) or b""
        self.lead_token, self.reviewers_token = (
            hmac.digest(links, role, "sha256")[:16].hex() for role in (b"lead", b"reviewers")
        )
        #: The rows that each reviewer was last handed, and when.
        self.in_hand: dict[str, tuple[list[int], float]] = {}
        self._rows_at_once = 2 if display.loads_files else 1

    def _sign(self, data: bytes) -> bytes:
        return hmac.digest(self._secret, data, "sha256")[:8]

    def ticket(self, row: int) -> str:
        """Stand in for a row that was handed out. In a sorted table, its number would tell."""
        seal = self._sign(b"row %d" % row)
        return f"{row ^ int.from_bytes(self._sign(seal)):016x}{seal.hex()}"

    def row_of(self, ticket: str) -> int:
        try:
            row = int(ticket[:16], 16) ^ int.from_bytes(self._sign(bytes.fromhex(ticket[16:])))
        except ValueError:
            row = -1
        if not hmac.compare_digest(ticket.encode(), self.ticket(row).encode()):
            raise InputError("That row was not handed out here.", "Reload the page.")
        return row

    def _known_as(self, typed: str) -> str:
        """Return a name as it was first spelled, or "Ann" and "ann" could second each other."""
        name = " ".join(unicodedata.normalize("NFC", typed).split())
        has_controls = "Cc" in map(unicodedata.category, name)
        if not 0 < len(name) <= LONGEST_NAME or has_controls or name == RULER:
            raise InputError(f"Give a name of your own, of up to {LONGEST_NAME} characters.")
        self.job.read_on()
        known = chain(self.job.tally.times, self.in_hand)
        return next((each for each in known if each.casefold() == name.casefold()), name)

    @property
    def guidelines(self) -> str:
        return (self.job.store.setting(GUIDELINES) or b"").decode()

    def set_guidelines(self, text: str) -> None:
        self.job.store.keep(GUIDELINES, text.strip().encode(), replacing=True)

    @property
    def revision(self) -> int:
        """Changes with `setup`, which is too large to send with every row."""
        return zlib.crc32("\0".join([self.guidelines, *self.job.added]).encode())

    def setup(self) -> Json:
        job = self.job
        job.read_on()
        return {
            "job": self._sign(b"job").hex(),
            "title": job.title,
            "classes": [each for each in (*job.listed, *job.added) if each != job.cannot_tell],
            "cannot_tell": job.cannot_tell,
            "verdicts": job.open_values and {"right": RIGHT, "wrong": WRONG, "empty": EMPTY},
            "second_opinions": job.second_opinions,
            "guidelines": self.guidelines,
            "revision": self.revision,
        }

    def _is_blind(self, name: str, is_sighted: bool) -> bool:
        """Who has seen the progress, or that all is done, never answers blindly again."""
        if is_sighted or self.job.is_done:
            self.job.store.keep(SIGHTED + name, b"yes")
        return not self.job.store.setting(SIGHTED + name)

    def next(self, name: str, showing: str | None = None, *, is_sighted: bool = False) -> Json:
        """Return the reviewer's rows, and keep them theirs. The one they are `showing` stays."""
        self._is_blind(name := self._known_as(name), is_sighted)
        return self._view(name, self._lease(name, first=[self.row_of(showing)] if showing else []))

    def _lease(self, name: str, first: Sequence[int] = (), without: int = -1) -> list[int]:
        job = self.job
        with job.store.transaction():
            job.read_on()
            own, waiting = job.tally.own.get(name, {}), job.waiting
            before, _ = self.in_hand.get(name, ([], 0.0))
            held = (row for row in (*first, *before) if row in waiting)
            fresh = (r for r in chain(held, map(int, waiting)) if r not in own and r != without)
            offered = list(dict.fromkeys(islice(fresh, MOST_CANDIDATES)))
            rows = job.store.lease(name, offered, self._rows_at_once, LEASE_SECONDS)
        return sorted(rows, key=offered.index)

    def _view(self, name: str, rows: list[int]) -> Json:
        self.in_hand[name] = rows, time.time()
        self.keep_ahead()
        own = self.job.tally.own.get(name, {})
        last = next(reversed(own.values()), None)
        return {
            "name": name,
            "rows": [self.shown(row, name) for row in rows],
            "is_finished": self.job.is_done,
            "answered": len(own),
            "last": last and self._given(last),
            "revision": self.revision,
        }

    def keep_ahead(self) -> None:
        since = time.time() - LEASE_SECONDS
        active = [name for name, (_, when) in self.in_hand.items() if when > since]
        pace = sum(self.job.tally.pace(name) or 0 for name in active)
        self.job.keep_ahead(len(active) * self._rows_at_once, pace)

    def answer(
        self,
        name: str,
        ticket: str,
        label: str | None,
        note: str | None,
        receipt: str,
        *,
        is_sighted: bool,
    ) -> Json:
        """Keep an answer, or with no label withdraw one, and then return the next rows."""
        name, row, job = self._known_as(name), self.row_of(ticket), self.job
        # One wait for the disk. The answer comes last, so nothing reads it before it is kept.
        with job.store.transaction():
            rows, blind = self._lease(name, without=row), self._is_blind(name, is_sighted)
            job.record(Answer(row, name, _tidy(label), note), blind=blind, receipt=receipt)
        job.read_on()
        if label is None and row in job.waiting:
            job.store.lease(name, [row], 1, LEASE_SECONDS)
            rows = self._lease(name, first=[row])
        elif not rows or not all(each in job.waiting for each in rows):
            rows = self._lease(name)
        return self._view(name, rows)

    def rule(self, ticket: str, label: str, receipt: str) -> None:
        ruling = Answer(self.row_of(ticket), RULER, _tidy(label), is_ruling=True)
        self.job.record(ruling, blind=False, receipt=receipt)

    def leave(self, name: str) -> None:
        """Let the reviewer's rows go to others soon."""
        rows, _ = self.in_hand.get(name := self._known_as(name), ([], 0.0))
        self.job.store.lease(name, rows, len(rows), GRACE_SECONDS)

    def shown(self, row: int, name: str = "") -> Json:
        """Return a row for the screen. With no model, the reviewer's usual labels are offered."""
        job, ticket = self.job, self.ticket(row)
        if not (likely := job.likely(row)) and not job.open_values:
            recent = islice(reversed(job.tally.own.get(name, {}).values()), RECENT_ANSWERS)
            usual = Counter(job.text(each.answer.label) for each in recent)
            likely = [label for label, _ in usual.most_common(LIKELY_CLASSES)]
        fields = self.display.fields(row, f"media/{ticket}")
        return {
            "ticket": ticket,
            "fields": [each._asdict() for each in fields],
            "likely": sorted(set(likely) - {job.cannot_tell}),
        } | ({"value": job.model_value(row)} if job.open_values else {})

    def _given(self, entry: Entry) -> Json:
        row, _, label, note, _ = entry.answer
        return {"ticket": self.ticket(row), "label": self.job.text(label), "note": note}

    def answered_row(self, name: str, ticket: str) -> Json:
        name, row = self._known_as(name), self.row_of(ticket)
        if (entry := self.job.tally.own.get(name, {}).get(row)) is None:
            raise InputError("You have no answer to that row any more.")
        return self.shown(row, name) | self._given(entry)

    def history(self, name: str, start: int) -> list[Json]:
        """Return some of a reviewer's answers, the latest first."""
        own, items = self.job.tally.own.get(self._known_as(name), {}), []
        for row, entry in islice(reversed(own.items()), start, start + HISTORY_PAGE):
            given = self._given(entry)
            fields = self.display.fields(row, f"media/{given['ticket']}")
            image = next((each.value for each in fields if each.kind == "image"), None)
            items.append(given | {"gist": self.display.gist(row), "image": image})
        return items

    def file(self, ticket: str, column: int) -> tuple[Path, str] | None:
        return self.display.file(self.row_of(ticket), column)


def _tidy(label: str | None) -> str | None:
    if label is not None and not label.strip():
        raise InputError("A label cannot be blank.")
    return label
