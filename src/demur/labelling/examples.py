"""What the members of a learner are trained on, and what each gives back."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from sklearn.exceptions import ConvergenceWarning

from demur.inputs.arrays import Codes, Floats, Integers
from demur.inputs.labels import Labels
from demur.labelling.vectors import RowView

Scorer = Callable[[RowView], Floats]

FOLDS = 3
MOST_CHECKED_ROWS = 3000
MOST_CHECKED_SCORES = 2_000_000


@dataclass(frozen=True)
class Examples:
    """Labelled rows in random order. The first `checked` are to get scores that did not see them.

    `class_codes` are the classes that may be predicted, and `columns` the position of each row's.
    """

    rows: Integers
    columns: Codes
    class_codes: Codes
    names: Labels
    checked: int
    seed: int

    @classmethod
    def of(
        cls,
        label: Codes,
        classes: Labels,
        named: int,
        random: np.random.Generator,
        frozen: Codes | None = None,
    ) -> Examples:
        """The classes are the first `named`, those in `label` and any `frozen`, and no other."""
        rows = random.permutation(np.flatnonzero(label >= 0))
        seen = label if frozen is None else np.append(label, frozen)
        # Codes follow the order in which answers came, the audit's too, so columns go by rows.
        later, first = np.unique(seen[seen >= named], return_index=True)
        codes = np.append(np.arange(named), later[np.argsort(first)]).astype(np.int32)
        names = Labels(classes.values[code] for code in codes)
        checked = min(len(rows), MOST_CHECKED_ROWS, MOST_CHECKED_SCORES // max(1, len(codes)))
        return cls(
            rows, columns_of(label[rows], codes), codes, names, checked, int(random.integers(2**30))
        )

    @property
    def classes(self) -> int:
        return len(self.class_codes)

    def cross_validated(self, scores: Callable[[Integers, Integers], Floats], most: int) -> Floats:
        """Return the checked rows' scores, from `scores(trained on, tested on)` of positions."""
        left_out = np.zeros((self.checked, self.classes), np.float32)
        fold = np.arange(min(len(self.rows), max(most, self.checked))) % FOLDS
        for own in range(FOLDS) if self.checked >= FOLDS else ():
            tested = np.flatnonzero(fold[: self.checked] == own)
            left_out[tested] = scores(np.flatnonzero(fold != own), tested)
        return left_out


def columns_of(label: Codes, class_codes: Codes) -> Codes:
    order = np.argsort(class_codes)
    return order[np.searchsorted(class_codes[order], label)].astype(np.int32)


@contextmanager
def early_rounds() -> Iterator[None]:
    """Silence what scikit-learn says of few rows, of equal rows and of a quick fit."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes|The least populated class")
        yield


class Member(NamedTuple):
    """One model of a blend. Its scores are rows × classes, and `left_out` has the checked rows'.

    Times about `weight`, they are log-probabilities. `place` gives rows as points.
    """

    score: Scorer
    left_out: Floats
    weight: float
    place: Scorer | None = None
