"""Labelling a whole pool with few answers, to a certificate (active learning, then an audit)."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial, wraps
from itertools import islice, repeat
from pathlib import Path
from typing import Any, cast

import numpy as np

from demur.answers.store import IN_MEMORY, AnswerStore
from demur.answers.votes import UNNAMED, Answer, Votes, unnamed_after
from demur.base.atomic import FilePath
from demur.base.errors import InputError, warn
from demur.base.levels import Level, whole_number
from demur.base.public import Public
from demur.base.text import Paragraphs, Summarised, counted
from demur.estimators.models import Model
from demur.estimators.rows import ModelInput
from demur.inputs.arrays import ArrayLike, Codes, Integers, unwrapped
from demur.inputs.labels import is_missing
from demur.inputs.strata import ONE_GROUP, Alpha, By, Strata
from demur.inputs.values import Within
from demur.labelling.corrections import stored_values
from demur.labelling.doubts import doubts
from demur.labelling.embedding import Embed
from demur.labelling.given_answers import check_count, label_of_each, positions
from demur.labelling.given_models import Outputs
from demur.labelling.given_values import takes_values
from demur.labelling.learner import Learner
from demur.labelling.learning import learn_or_freeze
from demur.labelling.ledger import SETUP, Ledger
from demur.labelling.pool import Pool
from demur.labelling.records import encode
from demur.labelling.result import LabelledPool, labelled_classes, labelled_values
from demur.labelling.review import review
from demur.labelling.setting_up import check_same, known_values, set_up
from demur.labelling.summary import CampaignSummary
from demur.labelling.targets import read_target


def _in_turn[Method: Callable[..., Any]](method: Method) -> Method:
    """Let threads share a campaign, as those that call an LLM will."""

    @wraps(method)
    def locked(campaign: Campaign, *values: Any, **keywords: Any) -> Any:
        with campaign.ledger.store.lock:
            return method(campaign, *values, **keywords)

    return cast(Method, locked)


class Campaign(Summarised, Public):
    """Label every row of a pool, asking people for as few as it can, with a certificate.

    With probability at least `confidence`, at most `alpha` of all the delivered labels differ
    from what the reviewers would have answered. The probability is over the campaign's own random
    audit: nothing is assumed of the data or of any model.

    Args:
        alpha: The share of labels that may be wrong, or with `by` one for each group.
        confidence: How sure the certificate is.
        recall: In place of alpha, the share of the class `positive` that must be found.
        positive: That class; or, of two, the one whose probability a lone score is.
        texts: A text for each row. The built-in learner reads its first 20,000 characters.
        features: Rows × columns: embeddings, a sparse matrix, or a frame with numbers, dates,
            categories, gaps, more texts or a column of vectors.
        scores: A model's probabilities or logits, rows × classes; or with `predicted`, one
            confidence a row, in any unit that rises. For several models, a mapping from their names
            to those.
        predicted: A model's or an LLM's labels, or such a mapping. Of several models' open-ended
            values, the first's are delivered, and the others show where to doubt them.
        classes: The labels, in the order of the columns of `scores`. Answers may bring more. Names
            that mean something give a learner of texts a start before any answer.
        open_ended: Whether `predicted` holds values with no classes, such as amounts or
            transcripts. Each stands unless an answer corrects it. By default it does if over a
            quarter of 40 or more are given by one row alone, and no option names a class. A value
            may be a dict, which is compared whole.
        within: Take them as such, and a number as right within an amount, or a share of the answer
            as "10%". With 0, 12.50 is 12.5.
        known: Labels that exist already, chosen in any way: one for each row with None for the
            rest, or a mapping from position to label. They are taken as answers, and never checked.
        estimator: A scikit-learn classifier, in place of the built-in learner. It gets
            numbers; but a pipeline gets a pool of texts alone, or of features alone, as given. In a
            round where it fails, the built-in learner stands in, with a warning.
        embed: A sentence model's name or folder, or a function from texts to vectors.
        by: "class", or a mapping from names to classes, to certify each group by itself.
        segments: A segment for each row, to certify each by itself.
        second_opinions: Ask another reviewer wherever an answer differs from the model's label, and
            a third after a tie. The certificate is then about the majority's answers.
        seed: Decides every random choice.
        path: A file for the state. The same call resumes it.

    Raises:
        InputError: If `path` holds a campaign with another pool or another target.

    References:
        Gui, Jin, Nair and Ren (2025), "ACS: An Interactive Framework for Conformal Selection".

    Examples:
        >>> import demur
        >>> from sklearn.datasets import load_digits
        >>> images, digits = load_digits(return_X_y=True)
        >>> campaign = demur.Campaign(alpha=0.05, features=images)
        >>> while len(rows := campaign.next()):
        ...     campaign.answer(rows, digits[rows])
        >>> labelled = campaign.result()
        >>> bool(labelled.asked.sum() < 400), bool((labelled.label != digits).mean() < 0.05)
        (True, True)
    """

    def __init__(
        self,
        *,
        alpha: Alpha | None = None,
        confidence: Level = 0.95,
        recall: Level | None = None,
        positive: Hashable | None = None,
        texts: ArrayLike | None = None,
        features: ModelInput | None = None,
        scores: Outputs = None,
        predicted: Outputs = None,
        classes: ArrayLike | None = None,
        open_ended: bool | None = None,
        within: Within | None = None,
        known: ArrayLike | Mapping[int, Hashable] | None = None,
        estimator: Model | None = None,
        embed: Embed | None = None,
        by: By = None,
        segments: ArrayLike | None = None,
        second_opinions: bool = False,
        seed: int = 0,
        path: FilePath | None = None,
    ) -> None:
        of_classes = {"classes": classes, "recall": recall, "positive": positive, "by": by}
        kind = takes_values(open_ended, within, scores, predicted, of_classes), within
        target = read_target(alpha, recall, positive, confidence, by, second_opinions, seed, *kind)
        beside: dict[str, Any] = {
            "segments": segments,
            "known": None if isinstance(known, Mapping) else known,
        }
        pool = Pool.read(texts, features, scores, predicted, classes, positive, *kind, **beside)
        self._values = pool.values
        known_rows, values = known_values(known if target.open_ended else None, pool)
        self._known = dict(zip(known_rows.tolist(), values.tolist(), strict=True))
        strata, self._segment = Strata.of(ONE_GROUP, segments, pool.rows)
        self._segments = strata.segments
        self._learner = Learner(pool, estimator, embed)
        self._index, self._doubted = pool.index, False
        fingerprint = "" if path is None else pool.fingerprint(self._segment)
        setup = set_up(target, pool, fingerprint, known, segments is not None)
        store = AnswerStore(IN_MEMORY if path is None else Path(path).absolute())
        store.keep(SETUP, encode(setup))
        self.ledger = Ledger(store)
        check_same(self.ledger.setup, setup, path)
        self._learner.prepare(store)

    @property
    def done(self) -> bool:
        """Whether the certificate holds. A correction can undo that."""
        return self.ledger.progress().phase == "done"

    @property
    @_in_turn
    def summary(self) -> CampaignSummary:
        """The labels spent, the phase, and an estimate of the labels still needed."""
        return CampaignSummary.of(self.ledger)

    def paragraphs(self) -> Paragraphs:
        return self.summary.paragraphs()

    @_in_turn
    def next(self) -> Integers:
        """Return the rows that need an answer now: what is left of a round, or else a new one.

        Returns:
            Their positions, in rising order. None are left when it is done.

        Examples:
            >>> import demur
            >>> len(demur.Campaign(alpha=0.05, features=range(400)).next())
            28
        """
        ledger = self.ledger
        ledger.progress()
        for doubt in () if self._doubted else doubts(ledger):
            self._doubted = True
            warn(doubt)
        while ledger.is_round_due():
            self.plan_round()
        return np.sort(ledger.progress().waiting)

    @_in_turn
    def plan_round(self) -> None:
        """Add a round if one will be needed, even while rows are out, so that nobody waits."""
        ledger = self.ledger
        if not (now := ledger.progress()).needs_round:
            return
        after = len(ledger.rounds)
        if ledger.freeze:
            planned = review(ledger, self._learner, ledger.freeze, now.standings)
        else:
            planned = learn_or_freeze(ledger, self._learner, self._segments, self._segment)
        ledger.add(planned, after)

    @_in_turn
    def answer(
        self, rows: ArrayLike | int, labels: ArrayLike | Hashable, *, reviewer: str | None = None
    ) -> None:
        """Keep some answers: in any order, in parts or twice. They are on disk when this returns.

        Several threads may answer at once.

        Args:
            rows: Positions in the pool.
            labels: One for each: a class, a new class or "cannot tell". None leaves a row waiting.
                Labels that differ only in letter case are one class, unless they are single
                letters or both are listed. Of open-ended values, give the right one, be it the
                model's or not, or "(empty)".
            reviewer: Who answered. A reviewer's later answer corrects an earlier one, and those of
                several settle by majority. With second opinions, it is required.

        Raises:
            InputError: If a position is not in the pool, or the lengths differ. Nothing is kept.

        Examples:
            >>> import demur
            >>> campaign = demur.Campaign(alpha=0.05, features=range(400))
            >>> campaign.answer(campaign.next()[:2], ["low", "cannot tell"])
            >>> campaign.summary.asked
            2
        """
        ledger, name = self.ledger, UNNAMED if reviewer is None else str(reviewer)
        if ledger.target.second_opinions and not name:
            problem = "is needed with second opinions, to tell one from a correction."
            raise InputError.about("reviewer", problem)
        if isinstance(rows, int | np.integer):
            rows, labels = [rows], [labels]
        asked = positions(rows, ledger.rows, "rows")
        ledger.progress()
        before = list(map(self._opinions, asked.tolist())) if name else []
        self._record(asked, self._label_of_each(labels, asked), [name] * len(asked))
        ledger.progress()
        are_disputed = (ledger.is_answered[asked] & (ledger.label[asked] < 0)).all()
        if before and are_disputed and before == list(map(self._opinions, asked.tolist())):
            raise InputError(
                f"{name!r} has answered these rows, and they wait for another reviewer."
            )

    def _opinions(self, row: int) -> set[Answer]:
        return set(Votes.of(self.ledger.store.entries(row)).answers)

    def _label_of_each(self, labels: Any, rows: Integers) -> list[Any]:
        return label_of_each(labels, rows, self._index, self.ledger.target.open_ended)

    def _record(self, rows: Integers, labels: list[Any], reviewers: list[str]) -> None:
        if self._values is not None:
            labels = stored_values(self._values[rows].tolist(), labels, self.ledger.target.within)
        given = zip(rows.tolist(), reviewers, labels, strict=True)
        if answers := [Answer(*each) for each in given if not is_missing(each[2])]:
            self.ledger.record(answers)

    def run(
        self, ask: Callable[[Integers], Iterable[Hashable]], *, batch_size: int | None = None
    ) -> LabelledPool:
        """Ask a function for every answer, until the certificate holds.

        If it fails, all that it has handed over is kept, and the same call goes on from there.

        Args:
            ask: Takes positions, and returns their labels. If it is a generator, each label is kept
                as soon as it is given, so that a failure loses none that was paid for.
            batch_size: The most rows in one call. By default, a whole round.

        Returns:
            The labelled pool.

        Raises:
            InputError: If `ask` gives no label for any row of a round, or too many or too few.

        Examples:
            >>> import demur
            >>> campaign = demur.Campaign(alpha=0.05, features=range(400))
            >>> campaign.run(lambda rows: (int(row > 99) for row in rows)).summary.certified
            True
        """
        step = self.ledger.rows if batch_size is None else whole_number(batch_size, "batch_size", 1)
        while len(waiting := self.next()):
            before = self.ledger.answers
            for start in range(0, len(waiting), step):
                self._take(waiting[start : start + step], ask)
            self.ledger.progress()
            if self.ledger.answers == before:
                raise InputError(
                    f"ask gave no label for {counted(len(waiting), 'row')}, such as {waiting[0]}.",
                    'No row can be left out. Where there is no label, answer "cannot tell".',
                )
        return self.result()

    def _take(self, rows: Integers, ask: Callable[[Integers], Iterable[Hashable]]) -> None:
        held = map(self._opinions, rows.tolist())
        reviewers = [unnamed_after(len(own)) for own in held]
        if not isinstance(labels := ask(rows.copy()), Iterator):
            self._record(rows, self._label_of_each(labels, rows), reviewers)
            return
        given = 0
        for given, label in enumerate(islice(labels, len(rows) + 1), 1):
            own = slice(given - 1, given)
            self._record(rows[own], [unwrapped(label)][: len(rows[own])], reviewers[own])
        if given != len(rows):  # a row was left out, so the others' labels may have slipped
            self.ledger.record(
                list(map(Answer, rows.tolist(), reviewers, repeat(None))), blind=True
            )
            check_count(given, len(rows))

    def result(self) -> LabelledPool:
        """Return every row's label. Before `done` they are uncertified, and it warns.

        Returns:
            The labelled pool.

        Examples:
            >>> import demur
            >>> campaign = demur.Campaign(alpha=0.05, features=range(400))
            >>> _ = campaign.run(lambda rows: rows > 99)
            >>> campaign.result().to_frame().columns
            ['label', 'source', 'asked']
        """
        if not (labelled := self.labelled_so_far()).summary.certified:
            warn("These labels are uncertified: the campaign is not done, so nothing is promised.")
        return labelled

    @_in_turn
    def labelled_so_far(self) -> LabelledPool:
        """Return what `result` does, with no warning. See `summary.certified` before any use."""
        ledger = self.ledger
        ledger.progress()
        train = partial(self._learner.trained, ledger.classes, ledger.label.copy())
        if self._values is not None:
            labelled = labelled_values(ledger, self._values, self._known, train)
        else:
            labelled = labelled_classes(ledger, train, self._guesses)
        labelled._take_index(self._index)
        return labelled

    def _guesses(self) -> Codes:
        """Return each row's answer, or else the label of a model that is trained on the answers."""
        label = self.ledger.label
        codes, left = label.copy(), np.flatnonzero(label < 0)
        if found := self._learner.assess(self.ledger, label, left, np.random.default_rng(0)):
            codes[left] = found.label
        return codes
