"""The models that a learner blends. Each gives rows × classes of scores from about 0 to 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from demur.base.threads import thread_count
from demur.inputs.arrays import Codes, Floats, Integers
from demur.labelling import kernel_ridge
from demur.labelling.kernel_ridge import KernelRidge, Metric
from demur.labelling.vectors import Vectors

Scorer = Callable[[Vectors, Integers], Floats]

FEWEST_CENTRES, MOST_CENTRES = 1000, 4000
MOST_PRODUCTS = 600e9  # of scoring a pool once
MOST_TARGETS = 50_000_000
TREES = 64
MOST_CLASSES_FOR_TREES = 100
MOST_TREE_VALUES = 400_000  # a tree holds a number for each class in each node


@dataclass(frozen=True)
class Examples:
    """Labelled rows in random order. The first `checked` are to get scores that did not see them.

    `class_codes` are the classes that may be predicted, and `columns` the position of each row's.
    """

    rows: Integers
    columns: Codes
    class_codes: Codes
    checked: int
    seed: int

    def one_hot(self, rows: slice = slice(None)) -> Floats:
        return np.asarray(self.columns[rows, None] == np.arange(len(self.class_codes)), np.float32)


class Member(NamedTuple):
    """`left_out` has the scores of the checked rows. `place` gives rows as points."""

    score: Scorer
    left_out: Floats
    place: Scorer | None = None


def _given_scores(which: int, examples: Examples, vectors: Vectors, rows: Integers) -> Floats:
    classes = max(2, len(vectors.pool.classes))
    scores = vectors.pool.models[which].dense(rows, classes)
    # A model's classes come first, and it gives any later one no chance.
    more = len(examples.class_codes) - classes
    return (
        np.pad(scores, [(0, 0), (0, more)]) if more > 0 else scores[:, : len(examples.class_codes)]
    )


def given(vectors: Vectors, examples: Examples) -> list[Member]:
    scorers = (partial(_given_scores, which, examples) for which in range(len(vectors.pool.models)))
    return [Member(score, score(vectors, examples.rows[: examples.checked])) for score in scorers]


def blend(
    scorers: Sequence[Scorer], weights: Floats, vectors: Vectors, rows: Integers
) -> Floats | np.float32:
    parts = (
        np.float32(weight) * score(vectors, rows)
        for score, weight in zip(scorers, weights, strict=True)
    )
    return sum(parts, np.float32(0))


@dataclass(frozen=True)
class _KernelScores:
    base: Callable[[Vectors, Integers], Floats | np.float32]
    offset: Floats
    is_smoothed: bool
    metric: Metric
    model: KernelRidge

    def place(self, vectors: Vectors, rows: Integers) -> Floats:
        smoothed = vectors.smoothed if self.is_smoothed else None
        return self.metric(vectors.plain(rows) if smoothed is None else smoothed[rows])

    def __call__(self, vectors: Vectors, rows: Integers) -> Floats:
        return self.base(vectors, rows) + self.offset + self.model(self.place(vectors, rows))


def kernel(
    vectors: Vectors,
    examples: Examples,
    base: Callable[[Vectors, Integers], Floats | np.float32],
    may_smooth: bool,
) -> Member | None:
    """Learn what `base` gets wrong, so that far from any answer it is left as it is."""
    names, named = vectors.class_names
    classes = len(examples.class_codes)
    if not vectors.width or not len(examples.rows) + len(names):
        return None
    some = slice(MOST_TARGETS // max(classes, vectors.width))
    rows, columns = examples.rows[some], np.append(examples.columns[some], named)
    views = [np.vstack([vectors.plain(rows), names])]
    if may_smooth and vectors.smoothed is not None:
        views.append(np.vstack([vectors.smoothed[rows], names]))
    metrics = [Metric.of(view, columns) for view in views]
    views = [metric(view) for metric, view in zip(metrics, views, strict=True)]
    start = np.zeros((len(columns), classes), np.float32)
    start[: len(rows)] = base(vectors, rows)
    offset = np.full(
        classes, (1 - start[: len(rows)].sum() / max(1, len(rows))) / classes, np.float32
    )
    start += offset
    targets = (columns[:, None] == np.arange(classes)) - start
    view, shape, penalty = 0, kernel_ridge.SHAPES[0], kernel_ridge.PENALTIES[1]
    if len(rows):
        view, shape, penalty = kernel_ridge.tune(views, targets, columns, start)
    centres = np.clip(
        MOST_PRODUCTS / vectors.pool.rows / (vectors.width + classes + 200),
        FEWEST_CENTRES,
        MOST_CENTRES,
    )
    model, left_out = KernelRidge.fit(
        views[view], targets, shape, penalty, int(centres), examples.checked
    )
    scores = _KernelScores(base, offset, view > 0, metrics[view], model)
    return Member(scores, start[: examples.checked] + left_out, scores.place)


def _tree_scores(
    forest: ExtraTreesClassifier, classes: int, vectors: Vectors, rows: Integers
) -> Floats:
    scores = np.zeros((len(rows), classes), np.float32)
    scores[:, forest.classes_] = forest.predict_proba(vectors.table(rows))
    return scores


def trees(vectors: Vectors, examples: Examples) -> Member | None:
    """Trees pass over a table's useless columns, and find its steps, as no distance does."""
    classes, encoder = len(examples.class_codes), vectors.encoder
    has_table = vectors.table_width and not encoder.is_vector and (vectors.learns or classes <= 20)
    if not has_table or classes > MOST_CLASSES_FOR_TREES or len(examples.rows) < 10:
        return None
    some = slice(max(examples.checked, min(20_000, MOST_TREE_VALUES // classes)))
    forest = ExtraTreesClassifier(
        TREES,
        max_features=min(0.4, 30 / vectors.table_width),
        bootstrap=True,
        oob_score=_no_score,
        random_state=examples.seed,
        n_jobs=thread_count(),
    ).fit(vectors.table(examples.rows[some]), examples.columns[some])
    left_out = np.zeros((examples.checked, classes), np.float32)
    left_out[:, forest.classes_] = forest.oob_decision_function_[: examples.checked]
    forest.n_jobs = 1  # threads would add up the trees in no set order
    return Member(partial(_tree_scores, forest, classes), left_out)


def _no_score(*_: object) -> float:
    return 0.0
