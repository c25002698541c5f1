"""The members' scores as one label for each row, and the chance that it is wrong (stacking)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

from demur.inputs.arrays import Codes, Floats, Integers, Mask
from demur.labelling import members
from demur.labelling.members import Examples, Member
from demur.labelling.own_estimator import OwnEstimator
from demur.labelling.risk import fit_logistic
from demur.labelling.vectors import Vectors

# The weights start where a user's own model is all, and this many rows' evidence moves them.
PRIOR_ROWS = 3
# A class has a risk of its own once it has about this many errors.
PRIOR_ERRORS = 6
LIKELY_CLASSES = 5
BLOCK_VALUES = 1 << 21
MOST_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Stack:
    examples: Examples
    members: Sequence[Member]
    weights: Floats

    @classmethod
    def fit(
        cls, vectors: Vectors, examples: Examples, own: OwnEstimator | None, may_smooth: bool = True
    ) -> "Stack | None":
        given = members.given(vectors, examples)
        if own is None:
            base = partial(
                members.blend, [each.score for each in given], _weights(given, len(given), examples)
            )
            learnt = [
                members.kernel(vectors, examples, base, may_smooth),
                members.trees(vectors, examples),
            ]
        else:
            learnt = [own.member(vectors, examples)]
        if not (found := [*given, *(each for each in learnt if each is not None)]):
            return None
        return cls(examples, found, _weights(found, len(given), examples))

    def blocks(self, rows: Integers) -> Iterator[slice]:
        step = min(MOST_BLOCK_ROWS, BLOCK_VALUES // len(self.examples.class_codes))
        return (slice(start, start + step) for start in range(0, len(rows), step))

    def scores(self, vectors: Vectors, rows: Integers) -> list[Floats]:
        return [member.score(vectors, rows) for member in self.members]

    def likely(self, vectors: Vectors, rows: Integers) -> Codes:
        codes = self.examples.class_codes
        count = min(LIKELY_CLASSES, len(codes))
        scores = (self.blended(self.scores(vectors, rows[block])) for block in self.blocks(rows))
        top = [np.argpartition(own, -count, axis=1)[:, -count:] for own in scores]
        return np.sort(codes[np.vstack([np.empty((0, count), int), *top])], axis=1)

    def blended(self, scores: Sequence[Floats]) -> Floats:
        return np.asarray(
            sum(np.float32(weight) * own for weight, own in zip(self.weights, scores, strict=True))
        )


def _weights(found: Sequence[Member], given: int, examples: Examples) -> Floats:
    """Return the blend, with no negative weight, that is nearest to the left-out rows' labels."""
    belief = np.arange(len(found)) < (given or len(found))
    if (len(found) == 1 and not given) or not found:
        return belief.astype(float)
    centred = [
        own - own.mean(axis=1, keepdims=True)
        for own in (examples.one_hot(slice(examples.checked)), *(each.left_out for each in found))
    ]
    truth, *scores = (own.ravel() for own in centred)
    gram = np.array(
        [[one @ other for other in scores] for one in scores], float
    ) + PRIOR_ROWS * np.eye(len(found))
    moments = np.array([one @ truth for one in scores]) + PRIOR_ROWS * belief / belief.sum()
    root = np.linalg.cholesky(gram)
    weights = nnls(root.T, np.linalg.solve(root, moments))[0]
    return np.asarray(weights if weights.sum() > 1e-3 else 1e-3 * belief)


@dataclass(frozen=True)
class Judge:
    """Labels rows by a stack, and gives each label's risk.

    `barred` classes are never a label. With a `positive` class, a label is wrong only if the row is
    of that class.
    """

    stack: Stack
    vectors: Vectors
    barred: Mask
    positive: int | None

    def assess(self, rows: Integers, fixed: Codes | None) -> tuple[Codes, Floats]:
        """Return the rows' labels, unless `fixed`, and their risks. Labels are columns."""
        curve, by_class = self._fit_curve()
        label, risk = np.empty(len(rows), np.int32), np.empty(len(rows))
        for block in self.stack.blocks(rows):
            scores = self.stack.scores(self.vectors, rows[block])
            label[block], signals = self._signals(
                scores, rows[block], None if fixed is None else fixed[block]
            )
            risk[block] = expit(signals @ curve + by_class[label[block]])
        return label, risk

    def _signals(
        self, scores: Sequence[Floats], rows: Integers, label: Codes | None
    ) -> tuple[Codes, Floats]:
        """Return the labels, and what tells how likely each is to be wrong."""
        blended, each = self.stack.blended(scores), np.arange(len(rows))
        if label is None:
            label = (
                (np.where(self.barred, -np.inf, blended) if self.barred.any() else blended)
                .argmax(axis=1)
                .astype(np.int32)
            )
        own = blended[each, label]
        blended[each, label] = -np.inf
        rival = (
            blended.argmax(axis=1) if self.positive is None else np.full(len(rows), self.positive)
        )
        margin = (own - np.maximum(blended[each, rival], -1)) / self.stack.weights.sum()
        models = self.vectors.pool.models
        backing = (
            model.log_odds(rows, label) if self.positive is None else -model.log_odds(rows, rival)
            for model in models
        )
        # Far out, log-odds overstate how much safer a row is.
        odds = [2 * np.arcsinh(own / 2) for own in backing]
        margins = [own[each, label] - own[each, rival] for own in scores[len(models) :]]
        return label, np.column_stack([np.ones(len(rows)), margin, *odds, *margins])

    def _fit_curve(self) -> tuple[Floats, Floats]:
        examples, found = self.stack.examples, self.stack.members
        rows, truth = examples.rows[: examples.checked], examples.columns[: examples.checked]
        label, signals = self._signals([each.left_out for each in found], rows, None)
        is_wrong = truth != label if self.positive is None else truth == self.positive
        given = len(self.vectors.pool.models)
        learnt = len(found) - given
        belief = [0, 0 if given else -5, *[-1 / max(1, given)] * given, *[0] * learnt]
        curve = fit_logistic(signals, is_wrong, belief, [1.5, 3, *[0.4] * given, *[1] * learnt])
        risk, classes = expit(signals @ curve), len(examples.class_codes)
        excess, weight = (
            np.bincount(label, own, classes) for own in (is_wrong - risk, risk * (1 - risk))
        )
        return curve, excess / (weight + PRIOR_ERRORS)
