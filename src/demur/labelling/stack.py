"""Several models as one, each weighed by how well it predicts left-out rows (stacking)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.special import log_softmax

from demur.base.threads import one_thread
from demur.inputs.arrays import Codes, Floats, Integers
from demur.labelling import members
from demur.labelling.examples import Examples, Member, early_rounds
from demur.labelling.limits import LIKELY_CLASSES
from demur.labelling.own_estimator import OwnEstimator
from demur.labelling.vectors import Vectors

BLOCK_VALUES = 1 << 21
MOST_BLOCK_ROWS = 2048
# How far a weight is expected to be from where it starts, as a share of its member's usual one.
DOUBT = 0.3


@dataclass(frozen=True)
class Stack:
    examples: Examples
    members: Sequence[Member]
    weights: Floats

    @classmethod
    def fit(
        cls, vectors: Vectors, examples: Examples, own: OwnEstimator | None, may_smooth: bool = True
    ) -> Stack | None:
        """Return None if there is nothing to go on yet."""
        given = members.given(vectors, examples)
        with early_rounds():
            learnt = (
                [own.member(vectors, examples)]
                if own
                else members.built_in(vectors, examples, may_smooth)
            )
        if not (found := [*given, *filter(None, learnt)]):
            return None
        return cls(examples, found, _weights(found, len(given), examples))

    def scores(self, vectors: Vectors, rows: Integers) -> Iterator[tuple[slice, list[Floats]]]:
        """Yield each block of the rows, with every member's scores for it."""
        step = min(MOST_BLOCK_ROWS, BLOCK_VALUES // self.examples.classes)
        for start in range(0, len(rows), step):
            view = vectors[rows[start : start + step]]
            yield slice(start, start + step), [member.score(view) for member in self.members]

    def logits(self, scores: Sequence[Floats]) -> Floats:
        weighed = (
            np.float32(weight) * own for weight, own in zip(self.weights, scores, strict=True)
        )
        return np.asarray(sum(weighed))

    def likely(self, vectors: Vectors, rows: Integers) -> Codes:
        """Return each row's likeliest few classes, in the order of their codes."""
        codes = self.examples.class_codes
        count = min(LIKELY_CLASSES, len(codes))
        logits = (self.logits(own) for _, own in self.scores(vectors, rows))
        top = [np.argpartition(own, -count, axis=1)[:, -count:] for own in logits]
        return np.sort(codes.take(np.vstack([np.empty((0, count), int), *top])), axis=1)


def _weights(found: Sequence[Member], given: int, examples: Examples) -> Floats:
    """Fit the weights, none negative. Until the answers say otherwise, a user's models are all."""
    usual = np.array([each.weight for each in found])
    start = np.arange(len(found)) < given if given else np.full(len(found), 1 / len(found))
    if len(found) == given == 1 or not examples.checked:
        return np.asarray(usual * start)
    scores = np.array([each.weight * each.left_out for each in found], np.float32).reshape(
        len(found), -1
    )
    true = np.arange(examples.checked) * examples.classes + examples.columns[: examples.checked]

    def loss(shares: Floats) -> tuple[float, Floats]:
        logs = log_softmax(
            (shares.astype(np.float32) @ scores).reshape(-1, examples.classes), axis=1
        ).ravel()
        moved = (shares - start) / DOUBT
        slope = scores @ np.exp(logs) - scores[:, true].sum(axis=1, dtype=float)
        return moved @ moved / 2 - logs[true].sum(dtype=float), slope + moved / DOUBT

    bounds = [(1e-3, None)] * len(found)
    with one_thread():
        return np.asarray(usual * minimize(loss, start, jac=True, bounds=bounds, tol=1e-5).x)
