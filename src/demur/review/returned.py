"""Reading what reviewers sent back, and tying each answer to its row."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from demur.answers import ANSWER, KEY, NOTE
from demur.answers.votes import UNNAMED, Answer, Entry, Votes
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import counted, some
from demur.base.wording import command, option
from demur.inputs.arrays import Codes, Integers
from demur.inputs.labels import MISSING, UNKNOWN, Labels, is_missing
from demur.io import paths
from demur.io.columns import as_text
from demur.io.header import match_names
from demur.io.source import Needed, ReadOptions, Source, walk
from demur.pipeline.safeguards import open_sheets
from demur.review import label_studio
from demur.review.delimited import guarded, unguarded
from demur.review.label_studio import ANNOTATOR, GROUND_TRUTH, TYPED, Cells
from demur.review.rows import RULING, Key, Picked
from demur.review.sheet import CANDIDATES, LIKELIEST, REVIEWER, headers, label_texts
from demur.review.workbook import failed_cells, unread_sheets

MOST_NAMED = 5
_AS_ONE = " If it is a part of the batch, name all the parts at once: their folder, or 'p*.csv'."


class SheetRow(NamedTuple):
    """One row of a sheet. `place` words where it stands, and `label` is None if it is blank."""

    key: Key
    label: Any
    note: str | None
    reviewer: str
    is_ruling: bool
    place: Callable[[], str]

    def __str__(self) -> str:
        return f"{self.label!r} ({self.place()})"


@dataclass(frozen=True)
class Returned:
    """One sheet that came back. `cells` has its other columns as text, a row for each answer."""

    name: str
    title: str  # with the sheet's name, if its workbook may have several
    answers: list[SheetRow]
    cells: pl.DataFrame
    is_export: bool = False  # of Label Studio
    failed: Sequence[str] = ()  # where a row with no label has a formula that gave nothing
    unread: Sequence[str] = ()  # other sheets of its workbook that may hold answers


def read_returned(path: FilePath, options: ReadOptions) -> Iterator[Returned]:
    """Read workbooks, their sheets saved in another format, or an export of Label Studio."""
    if paths.extension(path) == ".json":
        with paths.local_copy(path) as file:
            found = list(label_studio.read_export(file, name := str(path)))
        answers = (_answer(cells, partial(_place, path, str, place)) for cells, place in found)
        yield Returned(name, name, list(filter(None, answers)), pl.DataFrame(), is_export=True)
        return
    sources = open_sheets(path, replace(options, sheet=None))
    for source in sources:
        read = [each.sheet for each in sources if each.name == source.name]
        unread = unread_sheets(source, read) if source.sheet == read[0] else []
        yield replace(_read_sheet(source), unread=unread)


def _read_sheet(source: Source) -> Returned:
    is_plain = source.sheet in (None, "review")
    title = source.name if is_plain else f"{source.name}, sheet {source.sheet!r}"
    is_export = set(label_studio.ALWAYS_EXPORTED) <= set(source.head.columns)
    more = [TYPED, *label_studio.EXPORTED, "id"] if is_export else [REVIEWER]
    names = match_names([KEY, ANSWER, NOTE, *more], source.head.columns)
    # An export has a column of answers only if there is one.
    if lacking := [name for name in ([KEY] if is_export else [KEY, ANSWER]) if name not in names]:
        writers = command("review") + " or " + command("plan")
        problem = f"{source.name} has no column {some(lacking)}, so it is not a sheet that "
        hint = "If the column was deleted or renamed, bring it back."
        hint += _AS_ONE if len(lacking) == 2 else ""
        raise InputError(problem + writers + " wrote.", hint)
    answers, parts, failed, broken = [], [], [], failed_cells(source)
    for _, _, block, values, _ in walk([source], Needed(labels=list(names))):
        place = partial(_place, title, block.place)
        found = ((row, _answer(cells, partial(place, row))) for row, cells in _cells(values))
        own = [(row, answer) for row, answer in found if answer]
        answers += [answer for _, answer in own]
        if broken:
            blank = (block.place(row) for row, answer in own if answer.label is None)
            failed += [f"{title}, cell {broken[at]}" for at in blank if at in broken]
        kept = block.cells[np.array([row for row, _ in own], np.int64)]
        parts.append(as_text(kept.drop(pl.selectors.by_name(names.values()))))
    return Returned(
        source.name, title, answers, pl.concat(parts, how="diagonal"), is_export, failed
    )


def _cells(values: pl.DataFrame) -> Iterator[tuple[int, Cells]]:
    """Yield what each row holds. One with a class both chosen and typed comes twice."""

    def column(name: str, as_text: bool = False) -> list[Any]:
        if name not in values:
            return [None] * len(values)
        return (values[name].cast(pl.String) if as_text else values[name]).to_list()

    names = column(REVIEWER, True)
    if ANNOTATOR in values:
        names = list(map(label_studio.annotator, column(ANNOTATOR, True)))
    rulings = [cell is not None and cell.lower() == "true" for cell in column(GROUND_TRUTH, True)]
    rows = zip(column(KEY), column(ANSWER), column(NOTE, True), names, rulings, strict=True)
    for row, (cells, typed) in enumerate(zip(map(Cells._make, rows), column(TYPED), strict=True)):
        if typed is not None and not is_missing(typed):
            yield row, cells._replace(label=typed)
        yield row, cells


def _place(file: FilePath, word: Callable[[Any], str], row: Any) -> str:
    return f"{file}, {word(row)}"


def _answer(cells: Cells, place: Callable[[], str]) -> SheetRow | None:
    key_text, label, note, name, is_ruling = cells
    label, note = None if is_missing(label) else label, None if is_missing(note) else note
    if key := Key.parse(key_text):
        reviewer = UNNAMED if is_missing(name) else " ".join(str(name).split())
        return SheetRow(key, label, note, reviewer, is_ruling or key.purpose == RULING, place)
    if label is None and note is None:
        return None
    fault = "is empty" if is_missing(key_text) else f"is {key_text!r}, which demur did not write"
    raise InputError(
        f"{place()} has the answer {note if label is None else label!r}, but its {KEY} {fault}.",
        "Copy the key back from the sheet as it first was, or clear the answer.",
    )


@dataclass(frozen=True)
class Returns:
    """All that came back. Arrays have an entry for each of `numbers`, the distinct rows."""

    files: Sequence[Returned]

    @cached_property
    def every(self) -> list[SheetRow]:
        return [answer for file in self.files for answer in file.answers]

    @cached_property
    def numbers(self) -> Integers:
        return np.unique(np.array([answer.key.row for answer in self.every], np.int64))

    @cached_property
    def copies(self) -> dict[int, int]:
        """For each file that only repeats another, or is an earlier save of it, that other."""
        if len(self.files) < 2:
            return {}
        keys = [{one.key for one in file.answers} for file in self.files]
        said = [set(map(_said, file.answers)) - {None} for file in self.files]
        originals: list[int] = []
        copies = {}
        for at in sorted(range(len(said)), key=lambda at: -len(said[at])):
            same = [other for other in originals if keys[at] == keys[other]]
            if same := [other for other in same if said[at] and said[at] <= said[other]]:
                copies[at] = same[0]
            else:
                originals.append(at)
        return copies

    def counted_once(self) -> Iterator[tuple[Returned, SheetRow]]:
        """Yield every row, without its label where that is a repeat within a file or in a copy."""
        for at, file in enumerate(self.files):
            seen = set()
            for one in file.answers:
                is_repeat = at in self.copies or (said := _said(one)) in seen
                yield file, one._replace(label=None) if is_repeat else one
                seen.add(None if is_repeat else said)

    def answers(self, classes: Sequence[str] = ()) -> list[Answer]:
        """Return each label and note that came back. A copy of an answer is not another one.

        Labels are text as it was written, but for any escapes in the `classes` that were offered.
        """
        meant, names, found = unescaping(classes), dict[str, str](), []
        for _, one in self.counted_once():
            if one.label is not None or one.note is not None:
                label = None if one.label is None else meant.get(text := _text(one.label), text)
                name = names.setdefault(one.reviewer.casefold(), one.reviewer)
                found.append(Answer(one.key.row, name, label, one.note, one.is_ruling))
        return found

    def places(self, answers: Sequence[SheetRow]) -> Integers:
        return np.searchsorted(self.numbers, [answer.key.row for answer in answers])

    def check_rows(self, rows: Picked, table: str) -> None:
        """Refuse answers that would land on other rows than the reviewers saw."""
        contents = dict(zip(rows.numbers.tolist(), rows.contents, strict=True))
        for answer in self.every:
            handout, row, _, purpose = answer.key
            if row not in contents or Key.of(handout, row, contents[row], purpose) != answer.key:
                raise InputError(
                    f"{answer.place()} does not match its row of {table}.",
                    f"Either the sheet is of another run, or its {KEY} was edited, or {table} was "
                    "sorted or edited since the sheet was made. Merge with the file that the "
                    "sheet was made from.",
                )
        for file in self.files:
            self._check_whole_rows(file, rows)

    def _beside(self, file: Returned, rows: Picked) -> Iterator[tuple[pl.Series, pl.Series]]:
        """Yield each column that a file shares with the table: as it came back, and as it was."""
        places, shared = self.places(file.answers), _shared(file, rows)
        others = file.cells.drop(pl.selectors.by_name(shared.values()))
        renamed = [_bare(column) for column in others if column.count() == len(column)]
        for name in rows.schema if renamed else shared:
            column = _bare(as_text(rows.cells[[name]]).to_series())
            was, whole = column[places], column.implode()
            if name in shared:
                yield _bare(file.cells[shared[name]]), was
            else:  # under a new header, a column is known by its cells
                yield from ((now, was) for now in renamed if now.is_in(whole).all())

    def _check_whole_rows(self, file: Returned, rows: Picked) -> None:
        answered = pl.Series([each.label is not None for each in file.answers], dtype=pl.Boolean)
        for now, was in self._beside(file, rows):
            if was.n_unique() < 0.9 * len(was):  # its values do not tell the rows apart
                continue
            moved = (answered & (now != was) & now.is_in(was.implode())).arg_true()
            if len(moved) > 1:
                raise InputError(
                    f"{file.answers[moved[0]].place()} has the {now.name!r} of another row, as do "
                    f"{counted(len(moved) - 1, 'more row')}.",
                    "Some columns were sorted without the others, so the answers may be beside "
                    f"the wrong {KEY}. Undo that sort.",
                )

    def settle(self, classes: Labels) -> tuple[Codes, pl.Series | None]:
        """Return each row's label, as a position in `classes` or MISSING, and any notes."""
        meant = unescaping(label_texts(classes))
        given = [meant.get(x, x) if isinstance(x := one.label, str) else x for one in self.every]
        found = classes.encode(given, ANSWER)
        if len(unknown := np.flatnonzero(found == UNKNOWN)):
            raise _mistyped([self.every[at] for at in unknown], classes)
        places = self.places(self.every)
        codes, notes = np.empty(len(self.numbers), np.int32), np.empty(len(self.numbers), object)
        codes[places], notes[places] = found, [one.note for one in self.every]
        # Most rows come back once, and need no vote.
        repeated = np.flatnonzero(np.bincount(places)[places] > 1)
        votes = self._votes([self.every[at] for at in repeated], found[repeated].tolist())
        for place, own in zip(np.searchsorted(self.numbers, [*votes]), votes.values(), strict=True):
            codes[place] = int(own.answers[0].label or 0) if own.answers else MISSING
            notes[place] = "\n".join(own.notes) or None
        return codes, pl.Series(notes.tolist()) if any(notes) else None

    def _votes(self, rows: list[SheetRow], codes: list[int]) -> dict[int, Votes]:
        """Put together the answers to each row, and refuse any that disagree."""
        answers = [
            Answer(each.key.row, each.reviewer, None if code == MISSING else code, each.note)
            for each, code in zip(rows, codes, strict=True)
        ]
        entries: dict[int, list[Entry]] = {}
        for answer in answers:
            entries.setdefault(answer.row, []).append(Entry(answer))
        votes = {row: Votes.of(own) for row, own in entries.items()}
        labels = {row: {each.label for each in own.answers} for row, own in votes.items()}
        if disputed := [row for row, own in labels.items() if len(own) > 1]:
            own = (one for one in self.every if one.key.row == disputed[0])
            rivals = (one for one in own if one.label is not None)
            raise InputError(
                f"Reviewers disagree on {counted(len(disputed), 'row')}, such as the one answered "
                f"{' and '.join(map(str, rivals))}.",
                "Clear the wrong answers.",
            )
        return votes

    def strays(self, rows: Picked, classes: Labels) -> Iterator[str]:
        """Word what reviewers wrote elsewhere than where it is read."""
        for file in self.files:
            if file.failed:
                yield (
                    f"Counted as blank: {counted(len(file.failed), 'row')} with an error such as "
                    f"#N/A, or a formula with no saved value, the first in {file.failed[0]}. Put "
                    "the labels there as plain values, and merge again."
                )
            if file.unread:
                yield (
                    f"Not merged: the sheet {some(file.unread)} of {file.name}. If it holds "
                    f"answers, give it the columns {KEY} and {ANSWER}, and merge again."
                )
            hints = match_names([LIKELIEST, CANDIDATES], file.cells.columns)
            known = {*_shared(file, rows).values(), *hints.values()}
            added = [one.name for one in file.cells if one.count() and one.name not in known]
            if added and not file.is_export:  # whose columns have names in ASCII
                yield f"Not merged: the column {some(added)}, added or renamed in {file.name}."
            blank = np.array([answer.label is None for answer in file.answers], bool)
            for now, was in self._beside(file, rows):
                edited = np.flatnonzero(blank & now.ne_missing(was).to_numpy())
                new, old = (classes.encode(cells[edited], now.name) for cells in (now, was))
                if len(typed := edited[(new >= 0) & (new != old)]):
                    yield (
                        f"Not merged: {counted(len(typed), 'label')} typed in the column "
                        f"{now.name!r}, the first in {file.answers[typed[0]].place()}. Move them "
                        f"to {ANSWER}, and merge again."
                    )


def unescaping(classes: Sequence[str]) -> dict[str, str]:
    """Return the class that each text stands for, as Label Studio or a CSV sheet shows it."""
    shown = map(label_studio.choice, classes), guarded(pl.Series(classes, dtype=pl.String)), classes
    return {text: meant for texts in shown for text, meant in zip(texts, classes, strict=True)}


def _text(label: object) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _said(row: SheetRow) -> object:
    """Return what an answer and its copies share."""
    if row.label is None:
        return None
    return row.key, _text(row.label).strip(), row.reviewer.casefold(), row.is_ruling


def _bare(cells: pl.Series) -> pl.Series:
    return unguarded(cells).str.strip_chars()


def _shared(file: Returned, rows: Picked) -> dict[str, str]:
    """Return the file's header for each of the table's columns that it has."""
    written = headers(list(rows.schema))
    bare = unguarded(pl.Series(file.cells.columns, dtype=pl.String))
    own = dict(zip(bare, file.cells.columns, strict=True))
    found = match_names(list(written.values()), list(own))
    return {name: own[found[header]] for name, header in written.items() if header in found}


def _mistyped(answers: list[SheetRow], classes: Labels) -> InputError:
    first = list({str(answer.label).strip(): answer for answer in answers[::-1]}.items())[::-1]
    texts, lines = label_texts(classes), []
    for text, answer in first[:MOST_NAMED]:
        near = difflib.get_close_matches(text, texts, n=1)
        lines.append(f"  {answer}" + (f": is {near[0]!r} meant?" if near else ""))
    if len(first) > MOST_NAMED:
        lines.append(f"  and {len(first) - MOST_NAMED:,} more")
    count = counted(len(answers), "answer is", "answers are")
    hint = "Correct them, or name each class that really is new with " + option("new_labels") + "."
    return InputError("\n".join([f"{count} not one of the classes:", *lines, ""]), hint)
