"""Taking answers in, which needs neither the pool nor a model."""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace

from demur.answers import KEY, is_cannot_tell
from demur.answers.store import AnswerStore
from demur.answers.votes import UNNAMED, Answer, Label, Votes, unnamed_after
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import Paragraphs, Summarised, counted, some
from demur.base.wording import command, message, option
from demur.campaigns.sheets import ENCODING, receipt, shown_rows
from demur.campaigns.spelling import check_spelling, tidied
from demur.campaigns.state import Recipe, opened_ledger
from demur.campaigns.values import as_judged
from demur.io import paths
from demur.io.source import Encoding, ReadOptions
from demur.labelling.ledger import Ledger, with_answers
from demur.labelling.records import decode, encode
from demur.review.returned import Returned, Returns, SheetRow, read_returned
from demur.review.rows import Picked
from demur.review.sheet import label_texts


@dataclass(frozen=True, repr=False)
class Answered(Summarised):
    """What some sheets brought, and how many rows are still `waiting`.

    Attributes:
        new: The answers to rows that their reviewer had not answered.
        changed: Those that correct their reviewer's earlier one.
        repeated: Those that the campaign had already.
        outdated: Those that were corrected since they were first given, and so were not taken.
        blank: The rows of the sheets with no answer.
        new_classes: The classes that no answer had before.
        waiting: The rows that need an answer now.
        unsettled: The waiting rows that have an answer, and need another reviewer's.
        done: Whether the certificate holds.
        warnings: What was written elsewhere than where it is read.
    """

    new: int
    changed: int
    repeated: int
    outdated: int
    blank: int
    new_classes: Sequence[Hashable]
    waiting: int
    unsettled: int
    done: bool
    warnings: Sequence[str] = ()

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def paragraphs(self) -> Paragraphs:
        text = f"Took {counted(self.new, 'new answer')}."
        if self.changed:
            text += (
                f" {counted(self.changed, 'earlier answer was', 'earlier answers were')} changed."
            )
        if self.repeated:
            text += f" {self.repeated:,} had been taken already."
        if self.blank:
            text += f" {counted(self.blank, 'row is', 'rows are')} blank."
        if self.new_classes:
            noun = "class" if len(self.new_classes) == 1 else "classes"
            text += f" New {noun}: {some(self.new_classes, 100)}."
        parts: Paragraphs = [text, *self.warnings]
        if self.outdated:
            old = counted(self.outdated, "old answer that was", "old answers that were")
            hint = message("To go back to the old, add {}.", option("revert", True))
            parts.append(f"Not taken: {old} corrected since. " + hint)
        if self.done:
            return [
                *parts,
                message("It is done. {} writes the labels.", command("campaign_export")),
            ]
        then = message("{} writes the next rows.", command("campaign_next"))
        if self.waiting:
            other = f", {self.unsettled:,} of them from another reviewer" if self.unsettled else ""
            need = counted(self.waiting, "row needs", "rows need")
            then = f"{need} an answer{other}. " + then
        return [*parts, then]


def campaign_answer_file(
    state: FilePath,
    sheets: FilePath | Sequence[FilePath],
    *,
    reviewer: str | None = None,
    new_labels: Sequence[Hashable] = (),
    revert: bool = False,
    encoding: Encoding = "utf-8",
) -> Answered:
    """Keep the answers of some sheets: in any order, in parts or twice.

    A reviewer's later answer to a row corrects the earlier one. Answers with no name count as one
    reviewer's, unless they come together or their row was handed out for another opinion.

    Args:
        state: The campaign's file.
        sheets: What `campaign_next_file` wrote, filled in, or exports of Label Studio.
        reviewer: Who answered, where a sheet has no column "reviewer".
        new_labels: New classes to take, although they look like misspellings, or like "not sure".
        revert: Take an answer even if it was given before, and has been corrected since.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".

    Returns:
        How many answers were `new`, `changed` or `blank`, and any `new_classes`.

    Raises:
        InputError: If a sheet is of another campaign, its keys were moved, it misspells a class, or
            it has no name where a named reviewer has answered. Nothing is kept then.

    Examples:
        >>> import demur, polars as pl
        >>> pl.DataFrame({"size": [row / 8 for row in range(400)]}).write_csv("pool.csv")
        >>> _ = demur.campaign_start_file("pool.csv", "job.demur", alpha=0.05)
        >>> _ = demur.campaign_next_file("job.demur", "round.csv")
        >>> filled = pl.read_csv("round.csv").head(3).with_columns(your_label=pl.lit("small"))
        >>> filled.write_csv("round.csv")
        >>> demur.campaign_answer_file("job.demur", "round.csv").new
        3
    """
    with opened_ledger(state) as ledger:
        store, recipe = ledger.store, Recipe.of(ledger.store)
        listed = [sheets] if isinstance(sheets, str | os.PathLike) else sheets
        files = [file for each in listed for file in read_returned(each, ReadOptions(encoding))]
        names = [_name_for(file, reviewer, store) for file in files]
        returns = Returns(list(map(_named, files, names, strict=False)))
        shown = shown_rows(store, returns.numbers)
        _check_keys(returns, shown, recipe.id, state)
        with store.transaction():
            ledger.progress()
            _check_named(returns, store)
            before = ledger.offered
            given = returns.answers(label_texts(before))
            if ledger.target.open_ended:
                given = as_judged(given, returns, shown, ledger.target.within)
            else:
                given = tidied(given, ledger)
                meant = [new_labels] if isinstance(new_labels, str) else new_labels
                is_listed = bool(recipe.classes) or any(one.classes for one in recipe.roles.models)
                check_spelling(given, returns, ledger, before.extended([*meant]), is_listed)
            kept, counts = _sifted(given, ledger, revert, _edited(files, store))
            if kept:
                ledger.record(kept, typed=True)
            for own, name in zip(map(receipt, files), names, strict=True):
                if own is not None:
                    store.keep(own, name.encode())
            encodings = [encoding] if isinstance(encoding, str) else [*encoding]
            store.keep(ENCODING, encode(encodings), replacing=True)
        progress = ledger.progress()
        return Answered(
            **{kind: counts[kind] for kind in ("new", "changed", "repeated", "outdated")},
            blank=len(returns.numbers) - len({one.row for one in given if one.label is not None}),
            new_classes=[c for c in ledger.offered.values[len(before) :] if not is_cannot_tell(c)],
            waiting=len(progress.waiting),
            unsettled=int(ledger.is_answered[progress.waiting].sum()),
            done=progress.phase == "done",
            warnings=list(returns.strays(shown, ledger.offered, ledger.target.open_ended)),
        )


def _name_for(file: Returned, reviewer: str | None, store: AnswerStore) -> str:
    """A sheet that comes again with a name added, or left out, is not another reviewer's."""
    name, own = " ".join((reviewer or UNNAMED).split()), receipt(file)
    before = None if own is None else store.setting(own)
    return name if before is None or (before and name) else before.decode()


def _named(file: Returned, reviewer: str) -> Returned:
    def name(one: SheetRow) -> str:
        return one.reviewer or reviewer or unnamed_after(one.key.handout.drawn)

    return replace(file, answers=[one._replace(reviewer=name(one)) for one in file.answers])


def _check_named(returns: Returns, store: AnswerStore) -> None:
    """Refuse an answer that may be a named reviewer's correction, or another one's opinion."""
    for one in returns.every:
        before = one.key.handout.drawn
        if one.label is None or one.reviewer != unnamed_after(before):
            continue
        names = [own.reviewer for own in Votes.of(store.entries(one.key.row)).answers]
        unnamed = {*map(unnamed_after, range(len(names)))}
        named = [name for name in names[before:] if name not in unnamed]
        if named and one.reviewer not in names:
            problem = f"{one.place()} names no reviewer, and {named[0]!r} has answered that row."
            hint = "If the sheet is theirs, add {}. If not, give its own reviewer's name."
            raise InputError(problem, message(hint, option("reviewer", named[0])))


def _check_keys(returns: Returns, shown: Picked, campaign: str, state: FilePath) -> None:
    for one in returns.every:
        if one.key.handout.kind != "c":
            hint = message("Give it to {}.", command("merge"))
            raise InputError(f"{one.place()} is from a review or a sample, not a campaign.", hint)
        if one.key.handout.run != campaign:
            problem = f"{one.place()} is from another campaign than {state}."
            raise InputError(problem, "Give it to the campaign that wrote it.")
    edited = f"If its {KEY} was edited, copy that back from the sheet as it first was."
    old = f"If {state} is an old copy, use the newest."
    returns.check_rows(shown, os.fspath(state), f"{edited} {old}")


def _edited(files: Sequence[Returned], store: AnswerStore) -> set[int]:
    """Return the rows whose answer was changed in its file, since that file was last taken in."""
    edited = set()
    for file in files:
        name = f"last in {paths.absolute(file.name)}{file.title.removeprefix(file.name)}"
        said: dict[int, list[str]] = defaultdict(list)
        for one in file.answers:
            if one.label is not None:
                said[one.key.row].append(str(one.label).strip())
        before = decode(store.setting(name) or encode({}), dict[int, list[str]])
        edited |= {row for row, own in said.items() if before.get(row, own) != own}
        store.keep(name, encode(said), replacing=True)
    return edited


def _sifted(
    given: list[Answer], ledger: Ledger, revert: bool, edited: set[int]
) -> tuple[list[Answer], Counter[str]]:
    """Leave out what was given before. It goes answer by answer, since an old sheet may grow."""
    labels = [*dict.fromkeys(one.label for one in given)]
    codes: Sequence[Label | None] = labels
    if not ledger.target.open_ended:
        codes = with_answers(ledger.classes, ledger.setup.listed, labels, typed=True)[0]
    code_of, kept, counts = dict(zip(labels, codes, strict=True)), [], Counter[str]()
    everyone = (one.reviewer for own in ledger.store.votes().values() for one in own.answers)
    names = {name.casefold(): name for name in everyone}
    for one in given:
        name = names.get(one.reviewer.casefold(), one.reviewer)
        entries = ledger.store.entries(one.row)
        votes, said = Votes.of(entries), (name, code_of[one.label], one.is_ruling)
        standing = {(own.reviewer, own.label, own.is_ruling) for own in votes.answers}
        earlier = {(own.reviewer, own.label, own.is_ruling) for own, *_ in entries}
        kind = "changed" if any(own.reviewer == name for own in votes.answers) else "new"
        if one.label is None:
            kind = "note"
        elif said in standing:
            kind = "repeated"
        elif said in earlier and not (revert or one.row in edited):
            kind = "outdated"
        counts[kind] += 1
        label = one.label if kind in ("new", "changed") else None
        note = None if one.note in votes.notes else one.note
        if label is not None or note is not None:
            kept.append(one._replace(reviewer=name, label=label, note=note))
    return kept, counts
