"""Reading what reviewers sent back, and tying each answer to its row."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from demur.answers import ANSWER, KEY, NOTE
from demur.answers.votes import UNNAMED, Answer
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.text import counted, some
from demur.inputs.arrays import Integers
from demur.inputs.labels import Labels, is_missing
from demur.io import paths
from demur.io.columns import as_text
from demur.io.header import match_names
from demur.io.source import Needed, ReadOptions, Source, walk
from demur.pipeline.safeguards import open_sheets
from demur.review import label_studio
from demur.review.delimited import guarded, unguarded
from demur.review.label_studio import ANNOTATOR, GROUND_TRUTH, TYPED, Cells
from demur.review.rows import RULING, Handout, Key, Picked, literal
from demur.review.settling import Given
from demur.review.sheet import (
    CANDIDATES,
    LIKELIEST,
    NOT_FOR,
    REVIEWER,
    SUGGESTION,
    WHO_SAID_WHAT,
    headers,
    label_texts,
)
from demur.review.workbook import failed_cells, unread_sheets

_INDEX = re.compile(r"\s*|Unnamed: 0(\.\d+)?")


class SheetRow(NamedTuple):
    """One row of a sheet. `place` words where it stands, and `label` is None if it is blank."""

    key: Key
    label: Any
    note: str | None
    reviewer: str
    is_ruling: bool
    place: Callable[[], str]


@dataclass(frozen=True)
class Returned:
    """One sheet that came back. `cells` has its other columns as text, a row for each answer."""

    name: str
    title: str  # with the sheet's name, if its workbook may have several
    answers: list[SheetRow]
    cells: pl.DataFrame
    headers: Sequence[str]
    is_export: bool = False  # of Label Studio
    failed: Sequence[str] = ()  # where a row with no label has a formula that gave nothing
    unread: Sequence[str] = ()  # other sheets of its workbook that may hold answers


def read_returned(path: FilePath, options: ReadOptions, if_other: str = "") -> Iterator[Returned]:
    """Read workbooks, their sheets saved in another format, or an export of Label Studio.

    `if_other` is a hint for a table that is none of these.
    """
    if paths.extension(path) == ".json":
        with paths.local_copy(path) as file:
            found = list(label_studio.read_export(file, name := str(path)))
        answers = (_answer(cells, partial(_place, path, str, place)) for cells, place, _ in found)
        shown = list(found[0][2]) if found else []
        yield Returned(name, name, list(filter(None, answers)), pl.DataFrame(), shown, True)
        return
    sources = open_sheets(path, replace(options, sheet=None))
    for source in sources:
        read = [each.sheet for each in sources if each.name == source.name]
        unread = unread_sheets(source, read) if source.sheet == read[0] else []
        yield replace(_read_sheet(source, if_other), unread=unread)


def _read_sheet(source: Source, if_other: str) -> Returned:
    is_plain = source.sheet in (None, "review")
    title = source.name if is_plain else f"{source.name}, sheet {source.sheet!r}"
    exported = match_names(label_studio.ALWAYS_EXPORTED, source.head.columns)
    is_export = len(exported) == len(label_studio.ALWAYS_EXPORTED)
    more = [TYPED, *label_studio.EXPORTED, "id"] if is_export else [REVIEWER]
    names = match_names([KEY, ANSWER, NOTE, *more], source.head.columns)
    # An export has a column of answers only if there is one.
    if lacking := [name for name in ([KEY] if is_export else [KEY, ANSWER]) if name not in names]:
        problem = f"{source.name} has no column {some(lacking)}, so it is no reviewer's sheet."
        hint = "If the column was deleted or renamed, bring it back."
        raise InputError(problem, f"{hint} {if_other}" if if_other and len(lacking) == 2 else hint)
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
    cells, shown = pl.concat(parts, how="diagonal"), source.head.columns
    return Returned(source.name, title, answers, cells, shown, is_export, failed)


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


def _name(reviewer: object) -> str:
    return UNNAMED if reviewer is None else " ".join(str(reviewer).split())


def _answer(cells: Cells, place: Callable[[], str]) -> SheetRow | None:
    key_text, label, note, name, is_ruling = cells
    label, note = None if is_missing(label) else label, None if is_missing(note) else note
    if key := Key.parse(key_text):
        return SheetRow(key, label, note, _name(name), is_ruling or key.purpose == RULING, place)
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

    @property
    def unanswered(self) -> list[str]:
        """The names of the files that have rows, and no label in any of their sheets."""
        filled = {f.name for f in self.files if any(one.label is not None for one in f.answers)}
        return [*dict.fromkeys(f.name for f in self.files if f.answers and f.name not in filled)]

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

    def _counted_once(self) -> Iterator[tuple[Returned, SheetRow]]:
        """Yield each row that says something, without its label where that is only a repeat."""
        may_repeat = len(self.numbers) < len(self.every)
        for at, file in enumerate(self.files):
            seen = set()
            for one in file.answers:
                said = _said(one) if may_repeat else None
                is_repeat = said is not None and (at in self.copies or said in seen)
                seen.add(said)
                if one.note is not None or (one.label is not None and not is_repeat):
                    yield file, one._replace(label=None) if is_repeat else one

    def answers(self, classes: Sequence[str] = ()) -> list[Answer]:
        """Return each label and note that came back. A copy of an answer is not another one.

        Labels are text as it was written, but for any escapes in the `classes` that were offered.
        Sheets have no order, so rulings that differ count as ordinary answers.
        """
        return _answers(((one, one.reviewer) for _, one in self._counted_once()), classes)

    def given(self, classes: Labels) -> Given:
        """Return the answers for a merge, where a reviewer with no name goes by the file's."""
        kept = list(self._counted_once())
        named = ((one, one.reviewer or file.title) for file, one in kept)
        handed: dict[Handout, list[int]] = defaultdict(list)
        for one in self.every:
            handed[one.key.handout].append(one.key.row)
        return Given(
            _answers(named, label_texts(classes)),
            {handout: np.unique(own) for handout, own in handed.items()},
            lambda at: ", ".join(filter(None, [kept[at][1].reviewer, kept[at][1].place()])),
            lambda row: next(one for one in self.every if one.key.row == row).place(),
        )

    def shown(self, rows: Picked) -> list[str]:
        """Return the table's columns that reviewers were shown."""

        def has(file: Returned, header: str) -> bool:
            if not file.is_export:
                return False
            return any(label_studio.is_variable_of(header, name) for name in file.headers)

        shared = {name for file in self.files for name in _shared(file, rows)}
        return [
            name
            for name, header in headers(list(rows.schema)).items()
            if name in shared or any(has(file, header) for file in self.files)
        ]

    def without_own_names(self, rows: Picked) -> Returns:
        """Forget reviewers who are the table's own column of that name, as 0.1.0 showed it."""
        if not (own := match_names([REVIEWER], list(rows.schema))):
            return self
        cells = as_text(rows.cells[[own[REVIEWER]]]).to_series().to_list()
        names = dict(zip(rows.numbers.tolist(), map(_name, cells), strict=True))

        def checked(file: Returned) -> Returned:
            if _shared(file, rows).get(own[REVIEWER]) or file.is_export:
                return file
            if 2 * sum(one.reviewer == names[one.key.row] for one in file.answers) < len(
                file.answers
            ):
                return file
            return replace(file, answers=[one._replace(reviewer=UNNAMED) for one in file.answers])

        return Returns(list(map(checked, self.files)))

    def places(self, answers: Sequence[SheetRow]) -> Integers:
        return np.searchsorted(self.numbers, [answer.key.row for answer in answers])

    def check_rows(self, rows: Picked, table: str, hint: str = "") -> None:
        """Refuse answers that would land on other rows than the reviewers saw."""
        contents = dict(zip(rows.numbers.tolist(), rows.contents, strict=True))
        for answer in self.every:
            handout, row, _, purpose = answer.key
            if row not in contents or Key.of(handout, row, contents[row], purpose) != answer.key:
                raise InputError(
                    f"{answer.place()} does not match its row of {table}.",
                    hint
                    or f"Either the sheet is of another run, or its {KEY} was edited, or {table} "
                    "was sorted or edited since the sheet was made. Merge with the file that the "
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
                    f"{file.answers[moved[0]].place()} has the {now.name.strip()!r} of another "
                    f"row, as do {counted(len(moved) - 1, 'more row')}.",
                    "Some columns were sorted without the others, so the answers may be beside "
                    f"the wrong {KEY}. Undo that sort.",
                )

    def strays(self, rows: Picked, classes: Labels, is_open: bool = False) -> Iterator[str]:
        """Word what reviewers wrote elsewhere than where it is read."""
        for file in self.files:
            if file.failed:
                yield (
                    f"Counted as blank: {counted(len(file.failed), 'row')} with an error such as "
                    f"#N/A, or a formula with no saved value, the first in {file.failed[0]}. Put "
                    "the labels there as plain values, and run this again."
                )
            if file.unread:
                yield (
                    f"Not taken: the sheet {some(file.unread)} of {file.name}. If it holds "
                    f"answers, give it the columns {KEY} and {ANSWER}, and run this again."
                )
            ours = [LIKELIEST, CANDIDATES, WHO_SAID_WHAT, NOT_FOR, SUGGESTION]
            hints = match_names(ours, file.cells.columns)
            known = {*_shared(file, rows).values(), *hints.values()}
            others = (one for one in file.cells if one.name not in known)
            added = [one.name for one in others if one.count() and not _is_index(one)]
            if added and not file.is_export:  # whose columns have names in ASCII
                yield f"Not taken: the column {some(added)}, added or renamed in {file.name}."
            blank = np.array([answer.label is None for answer in file.answers], bool)
            for now, was in self._beside(file, rows):
                edited = np.flatnonzero(blank & now.ne_missing(was).to_numpy())
                new, old = (classes.encode(cells[edited], now.name) for cells in (now, was))
                typed = edited[(new >= 0) & (new != old)]
                if is_open and now.name == SUGGESTION:
                    typed = edited[now[edited].fill_null("").to_numpy() != ""]
                if len(typed):
                    yield (
                        f"Not taken: {counted(len(typed), 'label')} typed in the column "
                        f"{now.name.strip()!r}, the first in {file.answers[typed[0]].place()}. "
                        f"Move them to {ANSWER}, and run this again."
                    )
        for copy, original in self.copies.items():
            yield (
                f"Counted once: {self.files[copy].title} only repeats "
                f"{self.files[original].title}. If they are two people's work, give each a column "
                f"{REVIEWER} with the name."
            )


def _answers(rows: Iterable[tuple[SheetRow, str]], classes: Sequence[str]) -> list[Answer]:
    meant, names, found = _unescaping(classes), dict[str, str](), []
    rulings: dict[int, set[str]] = defaultdict(set)
    for (key, written, note, _, is_ruling, _), reviewer in rows:
        label = None if written is None else meant.get(text := _text(written), text)
        name = names.setdefault(reviewer.casefold(), reviewer)
        found.append(Answer(key.row, name, label, note, is_ruling))
        if is_ruling and label is not None:
            rulings[key.row].add(label if label in meant else label.strip().casefold())
    at_odds = {row for row, labels in rulings.items() if len(labels) > 1}
    return [one._replace(is_ruling=False) if one.row in at_odds else one for one in found]


def _unescaping(classes: Sequence[str]) -> dict[str, str]:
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


def _is_index(column: pl.Series) -> bool:
    """Tell the row numbers that pandas and R add to a table that they save."""
    is_named = _INDEX.fullmatch(column.name) and not column.has_nulls()
    return bool(is_named and column.str.contains(r"^\d+$").all() and column.is_unique().all())


def _bare(cells: pl.Series) -> pl.Series:
    return unguarded(literal(cells)).str.strip_chars()


def _shared(file: Returned, rows: Picked) -> dict[str, str]:
    """Return the file's header for each of the table's columns that it has."""
    written = headers(list(rows.schema))
    bare = unguarded(pl.Series(file.cells.columns, dtype=pl.String))
    own = dict(zip(bare, file.cells.columns, strict=True))
    found = match_names(list(written.values()), list(own))
    return {name: own[found[header]] for name, header in written.items() if header in found}
