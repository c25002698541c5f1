"""Handing a campaign's rows to people."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count

import msgspec
import numpy as np
import polars as pl

from demur.answers import ANSWER, CANNOT_TELL, EMPTY
from demur.answers.store import AnswerStore
from demur.answers.verdicts import RIGHT
from demur.answers.votes import Votes
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import Paragraphs, Summarised, counted
from demur.base.wording import command, message
from demur.campaigns.opening import OpenCampaign, open_campaign
from demur.inputs.arrays import Integers
from demur.io import paths
from demur.io.reading import Tables
from demur.io.source import Encoding, ReadOptions
from demur.labelling.ledger import Ledger
from demur.labelling.records import decode, encode
from demur.review.handout import (
    check_configuration,
    check_sheet_path,
    excel_warning,
    how_to_answer,
    write_sheet,
)
from demur.review.returned import Returned, Returns, read_returned
from demur.review.rows import Handout, Key, Picked
from demur.review.sheet import NOT_FOR, SUGGESTION, Sheet, check_sheet_rows, headers, label_texts

ENCODING = "encoding of the last answers"


class Shown(msgspec.Struct, frozen=True):
    """Rows as they were handed out, so that answers can be checked with no pool at hand.

    A model's open-ended values are among them, as the column SUGGESTION.
    """

    rows: list[int]
    columns: dict[str, list[str | None]]


def _all_shown(store: AnswerStore) -> list[Shown]:
    stored = (store.setting(f"shown {number}") for number in count())
    return [decode(each or b"", Shown) for each in iter(stored.__next__, None)]


def shown_rows(store: AnswerStore, numbers: Integers) -> Picked:
    """Return those of some rows that were ever handed out, in the pool's order."""
    parts = _all_shown(store) or [Shown([], {"row": []})]
    rows = np.array([row for part in parts for row in part.rows], np.int64)
    schema = dict.fromkeys(parts[0].columns, pl.String())
    cells = pl.concat(pl.DataFrame(part.columns, schema) for part in parts)
    own = np.intersect1d(rows, numbers, return_indices=True)[1]
    return Picked(rows[own], pl.DataFrame(), len(rows), dict(schema), "", [cells[own]])


def _keep_shown(opened: OpenCampaign, rows: Integers) -> None:
    store = opened.ledger.store
    with store.transaction():
        parts = _all_shown(store)
        if len(new := np.setdiff1d(rows, [row for part in parts for row in part.rows])):
            shown = Shown(new.tolist(), opened.rows(new).to_dict(as_series=False))
            if opened.target.open_ended:
                shown.columns[SUGGESTION] = [value or EMPTY for value in opened.said(new)]
            store.keep(f"shown {len(parts)}", encode(shown))


def receipt(file: Returned) -> str | None:
    """Name what a sheet says, however it was sorted or saved; or return None if it says nothing."""
    said = {
        repr((str(one.key), str(one.label).strip(), one.note))
        for one in file.answers
        if one.label is not None or one.note is not None
    }
    return "taken " + hashlib.sha256("".join(sorted(said)).encode()).hexdigest() if said else None


@dataclass(frozen=True, repr=False)
class NextRows(Summarised):
    """A sheet of rows to label. The phase is not here, since it shows the audit.

    Attributes:
        output: The sheet, or None once the campaign is done.
        rows: How many rows it has.
        again: Those of them that have an answer, and need another reviewer's.
        done: Whether the certificate holds.
        open_ended: Whether reviewers confirm or correct a model's values, and choose no class.
    """

    output: str | None
    rows: int
    again: int = 0
    done: bool = False
    open_ended: bool = False

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def paragraphs(self) -> Paragraphs:
        if self.output is None:
            text = "The campaign is done, so no sheet was written. {} writes the labels."
            return [message(text, command("campaign_export"))]
        text = f"Wrote {self.output}: {counted(self.rows, 'row')} to label."
        if self.again:
            text += f" Of those, {self.again:,} must go to another reviewer: see {NOT_FOR}."
        ways = "a class, a new class"
        if self.open_ended:
            ways = (
                f'"{RIGHT}" to confirm its {SUGGESTION}, the true value, "{EMPTY}" if it has none,'
            )
        every = f' Every row needs an answer: {ways} or "{CANNOT_TELL}".'
        if self.open_ended:
            text += excel_warning(self.output)
        return [text, how_to_answer(self.output, "campaign_answer") + every]


def campaign_next_file(
    state: FilePath,
    output: FilePath,
    *,
    pool: Tables | None = None,
    encoding: Encoding | None = None,
    sheet: str | None = None,
) -> NextRows:
    """Write the rows that need an answer now: what is left of a round, or else a new one.

    Args:
        state: The campaign's file.
        output: A workbook (.xlsx), a .csv or .tsv, or tasks for Label Studio (.json). It may
            replace a sheet whose answers were all taken in.
        pool: Where the pool went, if it moved, as in `open_campaign`.
        encoding: The pool's, if it was saved again in another.
        sheet: The pool's, if its workbook has gained others.

    Returns:
        The number of `rows`. Once the campaign is `done` there are none, and nothing is written.

    Raises:
        InputError: If the pool was changed, or the output holds work that was not taken in.

    Examples:
        >>> import demur, polars as pl
        >>> pl.DataFrame({"size": [row / 8 for row in range(400)]}).write_csv("pool.csv")
        >>> _ = demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05)
        >>> demur.campaign_next_file("job.demur", "round.xlsx").done
        False
    """
    opened = open_campaign(state, pool=pool, encoding=encoding, sheet=sheet)
    ledger = opened.ledger
    if ledger.progress().phase != "done":
        _check_replaceable(output, opened)
    if not len(rows := ledger.shuffled(opened.waiting())):
        return NextRows(None, 0, done=True)
    check_sheet_rows(len(rows))
    _keep_shown(opened, rows)
    votes = [Votes.of(ledger.store.entries(row)) for row in rows.tolist()]
    _check_replaceable(output, opened)  # training takes time, in which someone may save
    write_sheet(_sheet(opened.recipe.id, ledger, rows, votes), output)
    again = sum(bool(own.answers) for own in votes)
    return NextRows(os.fspath(output), len(rows), again, open_ended=ledger.target.open_ended)


def _sheet(campaign: str, ledger: Ledger, rows: Integers, votes: Sequence[Votes]) -> Sheet:
    """A key says how many answers its row had, so that the next is not taken for a correction."""
    shown = shown_rows(ledger.store, rows)
    places = np.searchsorted(shown.numbers, rows)
    keys = [
        str(Key.of(Handout("c", campaign, len(own.answers), 0), row, shown.contents[place]))
        for row, place, own in zip(rows.tolist(), places.tolist(), votes, strict=True)
    ]
    names = [
        "\n".join(dict.fromkeys(one.reviewer or "its first reviewer" for one in own.answers))
        for own in votes
    ]
    hints = pl.DataFrame({NOT_FOR: [name or None for name in names]} if any(names) else None)
    own = shown.cells[places]
    own = own.rename(headers(own.columns))
    if ledger.target.open_ended:
        hints = pl.DataFrame([own[SUGGESTION], *hints])
        return Sheet(keys, own.drop(SUGGESTION), hints, [], [], verdicts=True)
    classes, listed = label_texts(ledger.classes), ledger.setup.listed
    # A class that was typed by mistake, and corrected, is not offered.
    used = {*np.unique(ledger.label).tolist()}
    used |= {one.label for own in ledger.store.votes().values() for one in own.answers}
    typed = (name for code, name in enumerate(classes) if code >= listed and code in used)
    classes[listed:] = sorted(typed, key=str.casefold)
    return Sheet(keys, own, hints, classes, [])


def _held(output: FilePath, store: AnswerStore) -> list[Returned]:
    """Read a sheet that is about to be replaced, if need be as the last answers were read."""
    if os.fspath(output).lower().endswith((".xlsx", ".csv", ".tsv", ".json")):
        last = decode(store.setting(ENCODING) or encode([]), list[str])
        for encoding in ("utf-8", last) if paths.is_file(output) else ():
            with suppress(InputError):
                return list(read_returned(output, ReadOptions(encoding)))
    return []


def _check_replaceable(output: FilePath, opened: OpenCampaign) -> None:
    ledger = opened.ledger
    inputs: list[FilePath] = [opened.path, *opened.table.files]
    files = _held(output, ledger.store)
    held = Returns(files)
    if {one.key.handout[:2] for one in held.every} != {("c", opened.recipe.id)}:
        check_sheet_path(output, inputs)
        return
    if any(ledger.store.setting(own) is None for own in map(receipt, files) if own):
        hint = message("Give it to {} first, or choose another name.", command("campaign_answer"))
        raise InputError(f"{output} holds answers that the campaign does not have yet.", hint)
    shown = shown_rows(ledger.store, held.numbers)
    if len(shown.numbers) < len(held.numbers) or any(
        held.strays(shown, ledger.offered, ledger.target.open_ended)
    ):
        problem = f"{output} holds a reviewer's work outside {ANSWER}, which was not taken in."
        raise InputError(problem, "Choose another name, or delete it.")
    check_configuration(output)
