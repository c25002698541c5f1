"""Trains on the labels so far, and says what it takes each other row for, and how surely."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from demur.answers import CANNOT_TELL
from demur.answers.store import IN_MEMORY, AnswerStore
from demur.base.errors import InputError
from demur.inputs.arrays import Codes, Floats, Integers
from demur.inputs.labels import Labels
from demur.labelling.embedding import Embed
from demur.labelling.encoding import Encoder
from demur.labelling.ledger import Ledger
from demur.labelling.members import Examples
from demur.labelling.own_estimator import OwnEstimator
from demur.labelling.pool import Pool
from demur.labelling.stack import Judge, Stack
from demur.labelling.trained import PoolClassifier
from demur.labelling.vectors import Vectors

MOST_CHECKED_ROWS = 6000
MOST_CHECKED_SCORES = 5_000_000


class Assessment(NamedTuple):
    """Some rows' labels, and the chance that each is wrong.

    For any rows, `place` gives their points, and `likely` their likeliest few classes.
    """

    label: Codes
    risk: Floats
    place: Callable[[Integers], Floats] | None = None
    likely: Callable[[Integers], Codes] | None = None


class Learner:
    """It keeps no model: each call trains anew, so the same labels always give the same result."""

    def __init__(self, pool: Pool, estimator: Any, embed: Embed | None) -> None:
        if embed is not None and pool.texts is None:
            raise InputError.about("embed", "needs texts to embed.")
        self.pool, self._encoder = pool, Encoder(pool, embed)
        self._own = None if estimator is None else OwnEstimator.of(estimator, pool)
        self._store: AnswerStore | None = None

    def prepare(self, store: AnswerStore) -> None:
        """Do now what is slow and the same in every round, and keep it in the store."""
        self._store = None if store.path == IN_MEMORY else store
        if self._own is None:
            _ = self.vectors.smoothed, self.vectors.class_names

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors(self.pool, self._encoder, self._store)

    @property
    def place(self) -> Callable[[Integers], Floats] | None:
        """Gives rows as points before anything is learnt, if they have texts or features."""
        if not (self.vectors.learns and self.vectors.width):
            return None
        smoothed = None if self._own else self.vectors.smoothed
        return self.vectors.plain if smoothed is None else smoothed.__getitem__

    def _examples(self, label: Codes, named: int, random: np.random.Generator) -> Examples:
        """A class is learnt only if it was `named`, or `label` has it: others must not show."""
        rows = random.permutation(np.flatnonzero(label >= 0))
        codes = np.union1d(np.arange(named), label[rows]).astype(np.int32)
        checked = min(len(rows), MOST_CHECKED_ROWS, MOST_CHECKED_SCORES // max(1, len(codes)))
        columns = np.searchsorted(codes, label[rows]).astype(np.int32)
        return Examples(rows, columns, codes, checked, int(random.integers(2**31)))

    def assess(
        self,
        ledger: Ledger,
        label: Codes,
        rows: Integers,
        random: np.random.Generator,
        fixed: Codes | None = None,
    ) -> Assessment | None:
        """Learn from `label` alone, and assess some rows, or the `fixed` labels of those.

        Returns None until there is a model, and a label that it may give.
        """
        named = ledger.setup.listed
        if fixed is not None:  # those classes were known at the freeze
            named = max(named, int(fixed.max(initial=-1)) + 1)
        examples = self._examples(label, named, random)
        codes, positive = examples.class_codes, ledger.positive if ledger.target.recall else None
        barred = (codes == positive) | (
            (codes == ledger.classes.code(CANNOT_TELL)) & (codes >= ledger.setup.listed)
        )
        if barred.all() or not len(rows):
            return None
        if len(codes) == 1:  # by Laplace's rule of succession
            return Assessment(
                np.full(len(rows), codes[0]),
                np.full(len(rows), 1 / (len(examples.rows) + 2)),
                self.place,
            )
        if (stack := Stack.fit(self.vectors, examples, self._own)) is None:
            return None
        columns = None if fixed is None else np.searchsorted(codes, fixed).astype(np.int32)
        found, risk = Judge(stack, self.vectors, barred, positive).assess(rows, columns)
        places = [partial(each.place, self.vectors) for each in stack.members if each.place]
        return Assessment(
            codes[found],
            risk,
            self.place and next(iter(places), self.place),
            partial(stack.likely, self.vectors),
        )

    def trained(self, classes: Labels, label: Codes) -> Any:
        """Return a classifier for later rows. "Cannot tell" is not one of its classes."""
        unclear = classes.code(CANNOT_TELL)
        label = np.where((label == unclear) & (unclear >= len(self.pool.classes)), -1, label)
        examples = self._examples(label, len(self.pool.classes), np.random.default_rng(0))
        names = Labels(classes.values[code] for code in examples.class_codes)
        if self._own and self._own.takes and not self.pool.models and len(examples.rows):
            return self._own.trained(self.vectors, examples.rows, names.array[examples.columns])
        # Vectors that were kept in a file may be of another version of a library.
        vectors = Vectors(self.pool, self._encoder) if self._store else self.vectors
        if (
            stack := Stack.fit(vectors, examples, self._own, may_smooth=False)
            if len(names)
            else None
        ) is None:
            raise InputError("There is no answer yet to train a model on.")
        return PoolClassifier(stack, vectors, names)
