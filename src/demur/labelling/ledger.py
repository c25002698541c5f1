"""A campaign's state: its rounds and answers, and from them which rows need an answer now.

It knows neither the pool's contents nor the learner. Nothing that can be worked out is stored, so a
correction, or a crash between two steps, needs no repair.
"""

from collections.abc import Hashable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple, cast

import numpy as np

from demur.answers import CANNOT_TELL, is_cannot_tell
from demur.answers.store import AnswerStore
from demur.answers.votes import Answer, Entry, Label, Votes, former_labels
from demur.base.errors import InputError
from demur.base.wording import message, option
from demur.inputs.arrays import Codes, Integers, Mask
from demur.inputs.labels import UNKNOWN, Labels, is_missing
from demur.labelling import certificate
from demur.labelling.corrections import code_of, counted, winning
from demur.labelling.records import NO_LABEL, Freeze, Name, Round, Setup, as_name, decode, encode

SETUP, CLASSES = "campaign", "classes"
MOST_CLASSES = 10_000
# Where the model's risk is lower, an answer against it that is not yet confirmed is likely a slip.
RISK_OF_A_SLIP = 0.2

Phase = Literal["learning", "audit", "review", "done"]


class Standing(NamedTuple):
    """Where one stratum's review stands.

    `wrong` rows of its audit were wrong, of which `wrong_left` are not yet in the order of
    striking. `struck` is the part of that order which must be answered: all, unless `is_enough`.
    """

    budget: int
    allowed: int
    wrong: int
    wrong_left: int
    struck: Integers
    is_enough: bool


class Progress(NamedTuple):
    """`waiting` rows need an answer now. `needs_round` tells whether they will be too few."""

    phase: Phase
    waiting: Integers
    needs_round: bool
    standings: Sequence[Standing] = ()


class Ledger:
    """The state in a store. `progress` reads what others have written to it since.

    Attributes:
        label: Each row's settled answer or known label, as a position in `classes`, or NO_LABEL.
        likeliest: That, or for a row that waits for another opinion, its latest answer, unless
            that is likely a slip.
        suggested: The model's label for each row that is frozen or was handed out, or NO_LABEL.
        is_answered: Whether a row has any answer, settled or not.
        values: With open-ended values, each settled row's answer, as it is stored.
    """

    def __init__(self, store: AnswerStore) -> None:
        if (setup := store.setting(SETUP)) is None:
            raise InputError(f"{store.path} holds no campaign.")
        self.store, self.setup = store, decode(setup, Setup)
        self.target, self.rows = self.setup.target, len(self.setup.known)
        self.classes = Labels(self.setup.classes)
        self.rounds: list[Round] = []
        self.freeze: Freeze | None = None
        self.label: Codes = self.setup.known.copy()
        self.likeliest: Codes = self.label.copy()
        self.is_answered: Mask = np.zeros(self.rows, bool)
        self.suggested: Codes = np.full(self.rows, NO_LABEL, np.int32)
        self.values: dict[int, Label] = {}
        self._is_sure: Mask = np.zeros(self.rows, bool)
        self._was_wrong: Mask = np.zeros(self.rows, bool)
        self._answers: Codes = np.zeros(self.rows, np.int32)
        self._read = 0
        self._progress: Progress | None = None
        self.progress()

    @cached_property
    def positive(self) -> int:
        return self.classes.code(self.target.positive)

    @property
    def offered(self) -> Labels:
        """The classes as people know them. Open-ended values have none."""
        return Labels(()) if self.target.open_ended else self.classes

    @property
    def answers(self) -> int:
        """How many answers stand. A repeat or a correction is not another."""
        return int(self._answers.sum())

    @property
    def labelled(self) -> int:
        return int((self.label >= 0).sum())

    def is_round_due(self) -> bool:
        """Read on, and tell whether a round must be planned before any row is handed out.

        Rows that wait only for another opinion go out with the next round.
        """
        now = self.progress()
        return now.needs_round and bool(self.is_answered[now.waiting].all())

    def round_randomness(self) -> np.random.Generator:
        """Return the next round's, which is the same whoever plans it, and however often."""
        return np.random.default_rng([self.target.seed, len(self.rounds), 1])

    def shuffled(self, rows: Integers) -> Integers:
        """Put rows in an order that tells nothing of their risk, and is the same each time."""
        return rows[np.argsort(self._place[rows])]

    @cached_property
    def _place(self) -> Integers:
        return np.random.default_rng([self.target.seed]).permutation(self.rows)

    def handed_out(self, phase: str) -> Integers:
        """Return the rows of all rounds of a phase, in order."""
        own = [each.rows for each in self.rounds if each.phase == phase]
        return np.concatenate([np.empty(0, np.int64), *own])

    def is_error(self, answer: Codes, frozen: Codes) -> Mask:
        """Tell which answers count against the target, had the frozen label been delivered."""
        wrong = answer == self.positive if self.target.recall else answer != frozen
        return np.asarray(wrong)

    def add(self, planned: Round, after: int) -> None:
        """Hand out a round, unless someone else has added one since there were `after`."""
        self.store.keep(f"round {after + 1}", encode(planned))

    def record(
        self,
        answers: Sequence[Answer],
        *,
        typed: bool = False,
        blind: bool = False,
        receipt: str | None = None,
    ) -> bool:
        """Keep answers whose labels are classes, new ones too, as `AnswerStore.record` does.

        Answers about open-ended values must be in their stored form already.
        """
        if self.target.open_ended:
            return self.store.record(answers, blind=blind, receipt=receipt)
        with self.store.transaction():
            self._read_classes()
            given = list(dict.fromkeys(each.label for each in answers))
            codes, classes = with_answers(self.classes, self.setup.listed, given, typed)
            coding = dict(zip(given, codes, strict=True))
            coded = [each._replace(label=coding[each.label]) for each in answers]
            is_new = self.store.record(coded, blind=blind, receipt=receipt)
            if is_new and classes is not self.classes:
                self.store.keep(CLASSES, encode(classes.values), replacing=True)
        return is_new

    def _read_classes(self) -> None:
        if stored := self.store.setting(CLASSES):
            values = decode(stored, list[Name])
            self.classes = self.classes if len(values) == len(self.classes) else Labels(values)

    def progress(self) -> Progress:
        """Read on, and return what is to be done."""
        with self.store.lock:
            return self._read_on()

    def _read_on(self) -> Progress:
        answered = self.store.answered()
        changed = set(answered[self._read :])
        self._read = len(answered)
        self._read_classes()
        while stored := self.store.setting(f"round {len(self.rounds) + 1}"):
            self.rounds.append(added := decode(stored, Round))
            self.suggested[added.rows], self._progress = added.suggested, None
            self._is_sure[added.rows] = added.risk < RISK_OF_A_SLIP
            if added.freeze:
                self.freeze = added.freeze
                np.copyto(self.suggested, added.freeze.label, where=added.freeze.label >= 0)
                changed.update(answered)
            elif self.target.second_opinions:
                changed.update(added.rows[self.is_answered[added.rows]].tolist())
        for row in changed:
            self._settle(row)
        if changed or self._progress is None:
            self._progress = self._after_freeze(self.freeze) if self.freeze else self._learning()
        return self._progress

    def counted(self, votes: Votes) -> Votes:
        """Return a row's votes, with one label for answers that mean the same."""
        return counted(votes, self.target.within) if self.target.open_ended else votes

    def _settle(self, row: int) -> None:
        entries, suggested = self.store.entries(row), int(self.suggested[row])
        doubting = suggested if self.target.second_opinions and suggested >= 0 else None
        votes = self.counted(given := Votes.of(entries))
        settled = votes.settled(doubting) if votes.answers else int(self.setup.known[row])
        self.label[row] = _code(settled)
        is_likely = settled is None and not self._is_sure[row]
        self.likeliest[row] = _code(votes.answers[-1].label) if is_likely else self.label[row]
        self.is_answered[row], self._answers[row] = bool(votes.answers), len(votes.answers)
        self.values.pop(row, None)
        if self.target.open_ended and votes.answers and settled is not None:
            self.values[row] = winning(given, settled, self.target.within)
        # An error of the audit still counts if someone who could see its effect withdrew it.
        if self.freeze and len(entries) > 1:
            history = np.array([*former_labels([*map(_coded, entries)], doubting)], np.int32)
            self._was_wrong[row] = self.is_error(history, self.suggested[row]).any()

    def _learning(self) -> Progress:
        is_due = self.is_answered.copy()
        is_due[self.handed_out("learning")] = True
        return Progress("learning", np.flatnonzero(is_due & (self.label < 0)), needs_round=True)

    def _after_freeze(self, freeze: Freeze) -> Progress:
        is_open, audit = self.label < 0, self.handed_out("audit")
        is_due = (freeze.label < 0) | self.is_answered
        is_due[audit] = True
        if is_open[audit].any():
            return Progress("audit", np.flatnonzero(is_due & is_open), needs_round=False)
        standings = self._standings(freeze, audit, is_open)
        is_due[np.concatenate([each.struck for each in standings])] = True
        rows = np.flatnonzero(is_due & is_open)
        needs_round = not all(each.is_enough for each in standings)
        return Progress(
            "review" if len(rows) or needs_round else "done", rows, needs_round, standings
        )

    def _standings(self, freeze: Freeze, audit: Integers, is_open: Mask) -> list[Standing]:
        def count(rows: Mask | Integers) -> list[int]:
            return list(np.bincount(freeze.stratum[rows], minlength=len(freeze.strata)).tolist())

        is_wrong = np.zeros(self.rows, bool)
        is_wrong[audit] = self.is_error(self.label[audit], freeze.label[audit])
        is_wrong[audit] |= self._was_wrong[audit]
        wrong, unasked = count(is_wrong), count(is_open & (freeze.label >= 0))
        found = count(self.label == self.positive) if self.target.recall else []
        orders = split_by(self.handed_out("review"), freeze.stratum, len(freeze.strata))
        standings = []
        for at, (stratum, order) in enumerate(zip(freeze.strata, orders, strict=True)):
            if recall := self.target.recall:
                budget = certificate.miss_budget(recall, found[at])
            else:
                budget = certificate.error_budget(cast(Fraction, stratum.alpha), stratum.rows)
            allowed = certificate.allowed_errors(
                stratum.listed, stratum.audited, budget, stratum.delta, stratum.coin
            )
            limits = {"wrong_left": wrong[at], "unasked_left": unasked[at], "allowed": allowed}
            stop = certificate.rows_to_strike(
                is_wrong[order], is_open[order], budget=budget, **limits
            )
            left = wrong[at] - int(is_wrong[order].sum())
            standings.append(
                Standing(budget, allowed, wrong[at], left, order[:stop], stop is not None)
            )
        return standings


def _code(stored: Label | None) -> int:
    """Return the class of a stored answer. Only those about open-ended values are texts."""
    return NO_LABEL if stored is None else code_of(stored)


def _coded(entry: Entry) -> Entry:
    if not isinstance(label := entry.answer.label, str):
        return entry
    return entry._replace(answer=entry.answer._replace(label=code_of(label)))


def split_by(rows: Integers, stratum: Codes, strata: int) -> list[Integers]:
    """Return the rows of each stratum, in their order. `stratum` has that of every row."""
    own = stratum[rows]
    ends = np.cumsum(np.bincount(own, minlength=strata))
    return np.split(rows[np.argsort(own, kind="stable")], ends[:-1])


def with_answers(
    classes: Labels, listed: int, answers: Sequence[Hashable], typed: bool
) -> tuple[list[int | None], Labels]:
    """Return the code of each answer, or None if it is blank, and the classes with any new ones.

    "Cat" is the class "cat". But "a" and "A" are two, unless people `typed` the answers. Only the
    first `listed` classes can have the name "cannot tell" for a class of their own.
    """
    codes: list[int | None] = []
    for answer in answers:
        label = answer.strip() if isinstance(answer, str) else answer
        code = classes.code(label)
        if is_cannot_tell(label) and not 0 <= code < listed:
            code = classes.code(label := CANNOT_TELL)
        elif code >= 0 and not typed and _is_other_letter(label, classes.values[code]):
            code = UNKNOWN
        if code == UNKNOWN:
            code, classes = len(classes), classes.with_another(as_name(label, "labels"))
            check_classes(len(classes))
        codes.append(None if is_missing(label) else code)
    return codes, classes


def check_classes(classes: int) -> None:
    if classes > MOST_CLASSES:
        problem = f"There are over {MOST_CLASSES:,} different labels, which is a campaign's limit."
        hint = "A label is a class that many rows share. For a model's free answers, add {}."
        raise InputError(problem, message(hint, option("open_ended", True)))


def _is_other_letter(label: Hashable, own: Hashable) -> bool:
    return isinstance(label, str) and len(label) == 1 and label != own == label.swapcase()
