"""Labelling a whole pool with few answers, to a certificate (active learning, then an audit)."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from demur.answers import is_cannot_tell
from demur.answers.store import IN_MEMORY, AnswerStore
from demur.answers.votes import UNNAMED, Answer, Votes
from demur.base.atomic import FilePath
from demur.base.errors import InputError, warn
from demur.base.levels import Level, whole_number
from demur.base.public import Public
from demur.base.text import Paragraphs, Summarised, counted, some
from demur.base.wording import option
from demur.estimators.models import Model
from demur.estimators.rows import ModelInput
from demur.inputs.arrays import ArrayLike, Integers, one_per_row, to_numpy, unwrapped
from demur.inputs.factorize import factorize
from demur.inputs.labels import Labels, is_missing
from demur.inputs.strata import ONE_GROUP, Alpha, By, Strata
from demur.labelling.embedding import Embed
from demur.labelling.given_models import Outputs
from demur.labelling.learner import Learner
from demur.labelling.learning import learn_or_freeze
from demur.labelling.ledger import SETUP, Ledger, check_classes, with_answers
from demur.labelling.pool import Pool
from demur.labelling.records import NO_LABEL, Setup, Target, as_name, encode
from demur.labelling.result import LabelledPool
from demur.labelling.review import review
from demur.labelling.summary import CampaignSummary
from demur.labelling.targets import groups_of, named_classes, read_target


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
        texts: A text for each row.
        features: Rows × columns: embeddings, a sparse matrix, or a frame with numbers, categories
            and gaps.
        scores: A model's probabilities or logits, rows × classes; or with `predicted`, one
            confidence a row. For several models, a mapping from their names to those.
        predicted: A model's or an LLM's labels, or such a mapping.
        classes: The labels, in the order of the columns of `scores`. Answers may bring more.
        known: Labels that exist already, chosen in any way: one for each row with None for the
            rest, or a mapping from position to label. They are taken as answers.
        estimator: A scikit-learn classifier, in place of the built-in learner. A pipeline gets the
            texts or the features as they were given, and any other gets them as numbers.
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
        known: ArrayLike | Mapping[int, Hashable] | None = None,
        estimator: Model | None = None,
        embed: Embed | None = None,
        by: By = None,
        segments: ArrayLike | None = None,
        second_opinions: bool = False,
        seed: int = 0,
        path: FilePath | None = None,
    ) -> None:
        target = read_target(alpha, recall, positive, confidence, by, second_opinions, seed)
        beside = {"segments": segments, "known": None if isinstance(known, Mapping) else known}
        pool = Pool.read(texts, features, scores, predicted, classes, positive, **beside)
        strata, self._segment = Strata.of(ONE_GROUP, segments, pool.rows)
        self._segments = strata.segments
        self._learner = Learner(pool, estimator, embed)
        self._is_numbered = (
            classes is None and pool.classes.values[:2] == (0, 1) and predicted is None
        )
        fingerprint = "" if path is None else pool.fingerprint(self._segment)
        setup = _setup(target, pool, fingerprint, known, segments is not None, classes is not None)
        store = AnswerStore(IN_MEMORY if path is None else Path(path).absolute())
        store.keep(SETUP, encode(setup))
        self.ledger = Ledger(store)
        _check_same(self.ledger.setup, setup, path)
        self._learner.prepare(store)

    @property
    def done(self) -> bool:
        """Whether the certificate holds. A correction can undo that."""
        return self.ledger.progress().phase == "done"

    @property
    def summary(self) -> CampaignSummary:
        """The labels spent, the phase, and an estimate of the labels still needed."""
        return CampaignSummary.of(self.ledger)

    def paragraphs(self) -> Paragraphs:
        return self.summary.paragraphs()

    def next(self) -> Integers:
        """Return the rows that need an answer now: what is left of a round, or else a new one.

        Returns:
            Their positions, in an order that tells nothing of them. None are left when it is done.

        Examples:
            >>> import demur
            >>> len(demur.Campaign(alpha=0.05, features=range(400)).next())
            28
        """
        ledger = self.ledger
        # Rows that wait only for another opinion go out with the next round.
        while (now := ledger.progress()).needs_round and ledger.is_answered[now.waiting].all():
            self.plan_round()
        return ledger.shuffled(ledger.progress().waiting)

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

    def answer(
        self, rows: ArrayLike | int, labels: ArrayLike | Hashable, *, reviewer: str = UNNAMED
    ) -> None:
        """Keep some answers: in any order, in parts or twice. They are on disk when this returns.

        Args:
            rows: Positions in the pool.
            labels: One for each: a class, a new class or "cannot tell". None leaves a row waiting.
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
        if self.ledger.target.second_opinions and not reviewer:
            problem = "is needed with second opinions, to tell one from a correction."
            raise InputError.about("reviewer", problem)
        if isinstance(rows, int | np.integer):
            rows, labels = [rows], [labels]
        positions = _positions(rows, self.ledger.rows, "rows")
        self._record(positions, _each(labels, len(positions)), [str(reviewer)] * len(positions))

    def _record(self, rows: Integers, labels: list[Any], reviewers: list[str]) -> None:
        given = zip(rows.tolist(), reviewers, labels, strict=True)
        if not (answers := [Answer(*each) for each in given if not is_missing(each[2])]):
            return
        before = len(self.ledger.classes)
        self.ledger.record(answers)
        self.ledger.progress()
        new = [each for each in self.ledger.classes.values[before:] if not is_cannot_tell(each)]
        if new and self._is_numbered:
            self._is_numbered = False
            warn(
                f"The answers hold {some(new)}, but the columns of scores are only numbered. If "
                f"they stand for other labels, a campaign with {option('classes')} asks for fewer."
            )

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
            if self.ledger.answers == before:
                raise InputError(
                    f"ask gave no label for {counted(len(waiting), 'row')}, such as {waiting[0]}.",
                    'No row can be left out. Where there is no label, answer "cannot tell".',
                )
        return self.result()

    def _take(self, rows: Integers, ask: Callable[[Integers], Iterable[Hashable]]) -> None:
        held = (Votes.of(self.ledger.store.entries(row)).answers for row in rows.tolist())
        reviewers = [f"opinion {len(own) + 1}" if own else UNNAMED for own in held]
        if not isinstance(labels := ask(rows.copy()), Iterator):
            self._record(rows, _each(labels, len(rows)), reviewers)
            return
        given = 0
        for given, label in enumerate(labels, 1):
            if given <= len(rows):
                self._record(rows[given - 1 : given], [unwrapped(label)], [reviewers[given - 1]])
        _check_count(given, len(rows))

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

    def labelled_so_far(self) -> LabelledPool:
        ledger, summary = self.ledger, self.summary
        label, left = ledger.label.copy(), np.flatnonzero(ledger.label < 0)
        codes = label.copy()
        if ledger.freeze:
            codes[left] = ledger.freeze.label[left]
        elif found := self._learner.assess(ledger, label, left, np.random.default_rng(0)):
            codes[left] = found.label
        train = partial(self._learner.trained, ledger.classes, label)
        asked = ledger.is_answered.copy()
        return LabelledPool(ledger.classes, codes, asked, label >= 0, summary, train)


def _setup(
    target: Target, pool: Pool, fingerprint: str, known: Any, is_segmented: bool, is_listed: bool
) -> Setup:
    classes = pool.classes
    if unknown := [name for name in named_classes(target) if classes.code(name) < 0]:
        if is_listed or len(classes) > 1:
            raise InputError(f"{some(unknown)} is not one of the classes {some(classes.values)}.")
        classes = Labels([*classes.values, *dict.fromkeys(unknown)])
    listed = len(classes)
    groups_of(target, classes)
    codes = np.full(pool.rows, NO_LABEL, np.int32)
    if known is not None:
        is_mapping = isinstance(known, Mapping)
        rows = _positions(list(known), pool.rows, "known") if is_mapping else slice(None)
        own, distinct = factorize(list(known.values()) if is_mapping else known, "known")
        check_classes(len(distinct))
        code_of, classes = with_answers(classes, listed, distinct, typed=False)
        table = [NO_LABEL if code is None else code for code in code_of]
        codes[rows] = np.array(table, np.int32)[own]
    names = [as_name(name, "classes") for name in classes.values]
    return Setup(target, fingerprint, names, listed, codes, is_segmented)


def _check_same(saved: Setup, given: Setup, path: FilePath | None) -> None:
    anew = "Resume it as it was begun, or give another path. Its answers are as they were."
    if (saved.fingerprint, len(saved.known)) != (given.fingerprint, len(given.known)):
        problem = f"{path} is the campaign of another pool: rows were changed, added or reordered."
        raise InputError(problem, anew)
    targets = [msgspec.structs.asdict(each.target) for each in (saved, given)]
    changed = [name for name, value in targets[0].items() if value != targets[1][name]]
    changed += ["classes"] if saved.classes[: saved.listed] != given.classes[: given.listed] else []
    is_same = saved.classes == given.classes and np.array_equal(saved.known, given.known)
    if changed or not is_same:
        name = (changed or ["known"])[0].replace("group_alphas", "alpha")
        raise InputError.about(name, f"is not what the campaign in {path} was begun with.", anew)


def _positions(rows: object, total: int, name: str) -> Integers:
    positions = one_per_row(to_numpy(rows, name), name)
    if len(positions) and positions.dtype.kind not in "iu":
        raise InputError.about(name, f"must hold positions in the pool, not {positions.dtype}.")
    if len(outside := positions[(positions < 0) | (positions >= total)]):
        raise InputError.about(
            name, f"holds {outside[0]}, but the pool's rows are 0 to {total - 1:,}."
        )
    return positions.astype(np.int64)


def _each(labels: Any, rows: int) -> list[Any]:
    if labels is None or isinstance(labels, str | Mapping):
        raise InputError.about("labels", f"must be one label a row, not a {type(labels).__name__}.")
    codes, distinct = factorize(list(labels) if isinstance(labels, Iterator) else labels, "labels")
    _check_count(len(codes), rows)
    return [distinct[code] for code in codes.tolist()]


def _check_count(labels: int, rows: int) -> None:
    if labels != rows:
        raise InputError(f"There are {counted(labels, 'label')} for {counted(rows, 'row')}.")
