"""How the answers to one row settle: by majority, by a ruling, or after a second opinion."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

Label = int | str
#: The reviewer of answers that came with no name. Each of them is taken for another person's.
UNNAMED = ""


def unnamed_after(answers: int) -> str:
    """Name whoever gives no name, and answers a row that went out with so many answers."""
    return f"opinion {answers + 1}" if answers else UNNAMED


class Answer(NamedTuple):
    """What one reviewer said of one row. With no `label`, it is only a note.

    A ruling settles the row, whatever the others said.
    """

    row: int
    reviewer: str
    label: Label | None
    note: str | None = None
    is_ruling: bool = False


class Entry(NamedTuple):
    """An answer as it was stored. Those that came together share a `delivery`.

    A blind one was given without sight of the model's label or of the progress. It erases what its
    reviewer said of the row before, so with no label it is an undo.
    """

    answer: Answer
    delivery: int = 0
    is_blind: bool = False
    time: float = 0.0


class Votes(NamedTuple):
    """The answers to one row that stand, oldest first, and all its notes."""

    answers: Sequence[Answer] = ()
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Votes:
        """A reviewer's later delivery replaces an earlier one, and a repeat counts once."""
        kept = _not_erased(entries)
        labelled = [each for each in kept if each.answer.label is not None]
        latest = {each.answer.reviewer: each.delivery for each in labelled}
        standing: dict[object, Answer] = {}
        for place, (answer, delivery, *_) in enumerate(labelled):
            if delivery == latest[answer.reviewer]:
                voice = answer.reviewer or place, answer.label, answer.is_ruling
                standing.setdefault(voice, answer)
        notes = dict.fromkeys(filter(None, (each.answer.note for each in kept)))
        return cls(list(standing.values()), list(notes))

    def settled(self, doubting: Label | None = None) -> Label | None:
        """Return the row's label, or None if it needs another answer.

        With second opinions, `doubting` is the model's label: one answer against it is not enough.

        >>> votes = Votes([Answer(0, "a", "cat")])
        >>> votes.settled(), votes.settled(doubting="cat"), votes.settled(doubting="dog")
        ('cat', 'cat', None)
        """
        if rulings := [answer.label for answer in self.answers if answer.is_ruling]:
            return rulings[-1]
        if len(self.answers) == 1:
            return self.answers[0].label if doubting in (None, self.answers[0].label) else None
        leaders = Counter(answer.label for answer in self.answers).most_common(2)
        is_tie = len(leaders) == 2 and leaders[0][1] == leaders[1][1]
        return leaders[0][0] if leaders and not is_tie else None

    @property
    def is_conflict(self) -> bool:
        return len(self.answers) > 1 and self.settled() is None


def former_labels(entries: Sequence[Entry], doubting: Label | None = None) -> Iterator[Label]:
    """Yield each label that a row has had, or that was taken back, unless that was done blindly."""
    so_far: list[Entry] = []
    for _, delivered in groupby(_not_erased(entries), lambda each: each.delivery):
        so_far += delivered
        if (label := Votes.of(so_far).settled(doubting)) is not None:
            yield label
    standing = Votes.of(entries).answers
    for answer, *_ in so_far:
        if answer.label is not None and all(answer[:3] != each[:3] for each in standing):
            yield answer.label


def _not_erased(entries: Sequence[Entry]) -> list[Entry]:
    blind = {each.answer.reviewer: each.delivery for each in entries if each.is_blind}
    return [each for each in entries if each.delivery >= blind.get(each.answer.reviewer, 0)]


class Agreement(NamedTuple):
    """Of the `compared` pairs of answers to one row, how many `agreed`."""

    agreed: int = 0
    compared: int = 0


def agreement(rows: Iterable[Votes]) -> dict[str, Agreement]:
    """Return how often each reviewer gave the same label as another who answered the same row.

    Whoever rules has seen the other answers, so a ruling shows nothing of agreement.
    """
    agreed, compared = Counter[str](), Counter[str]()
    for votes in rows:
        free = [answer for answer in votes.answers if not answer.is_ruling]
        given = Counter(answer.label for answer in free)
        for answer in free if len(free) > 1 else ():
            agreed[answer.reviewer] += given[answer.label] - 1
            compared[answer.reviewer] += len(free) - 1
    return {name: Agreement(agreed[name], pairs) for name, pairs in compared.items()}
