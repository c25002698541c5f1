"""The built-in models that a learner blends. Each is left out where it does not suit the pool."""

import warnings
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
lazy from sklearn.base import clone
lazy from sklearn.dummy import DummyClassifier
lazy from sklearn.ensemble import ExtraTreesClassifier
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.neural_network import MLPClassifier

from demur.base.threads import one_thread, thread_count
from demur.estimators.models import probabilities
from demur.inputs.arrays import Codes, Floats, Integers
from demur.labelling import kernel_ridge
from demur.labelling.examples import Examples, Member, Scorer
from demur.labelling.kernel_ridge import KernelRidge
from demur.labelling.metric import FEWEST_CLASSES, MOST_COLUMNS, MOST_WHITENED_COLUMNS, Metric
from demur.labelling.vectors import RowView, Vectors

FEWEST_ROWS = 20
FEWEST_CENTRES, MOST_CENTRES = 1000, 6000
MOST_PRODUCTS = 600e9  # to score a pool once
MOST_PRODUCTS_A_ROW = 1.5e6  # of the pool, to train on more rows than there are centres
MOST_TARGETS = 50_000_000
MOST_CLASSES_OF_A_TABLE = 100
MOST_SOFTMAX_ROWS = 6000
MOST_TREE_ROWS = 20_000
FEWEST_TREE_ROWS_FOR_THREADS = 1000
MOST_TREE_VALUES = 400_000  # a tree holds a number for each class in each node
# No model is taken to rule a class out more surely than this.
LEAST_CHANCE = 1e-3


def built_in(vectors: Vectors, examples: Examples, may_smooth: bool) -> list[Member | None]:
    forest, relevance = trees(vectors, examples) or (None, None)
    near = kernel(vectors, examples, may_smooth, relevance)
    place = near.place if near and vectors.pool.learns else None
    return [near, forest, place and softmax_model(vectors, examples, place)]


def log_chances(chances: Floats) -> Floats:
    return np.asarray(np.log(chances + np.float32(LEAST_CHANCE)), np.float32)


def _given_scores(which: int, classes: int, view: RowView) -> Floats:
    return log_chances(view.chances(which, classes))


def given(vectors: Vectors, examples: Examples) -> list[Member]:
    """Return the user's own models."""
    checked, count = vectors[examples.rows[: examples.checked]], len(vectors.pool.models)
    scorers = (partial(_given_scores, which, examples.classes) for which in range(count))
    return [Member(score, score(checked), 1 / count) for score in scorers]


@dataclass(frozen=True)
class _Placer:
    metric: Metric
    is_smoothed: bool

    def __call__(self, view: RowView) -> Floats:
        return self.metric(view.smoothed if self.is_smoothed else view.plain)


def _kernel_scores(model: KernelRidge, place: Scorer, view: RowView) -> Floats:
    return model(place(view))


def _placers(
    vectors: Vectors, rows: RowView, columns: Codes, may_smooth: bool, relevance: Floats | None
) -> list[_Placer]:
    """Return the spaces to try, the likeliest best last."""
    is_smoothed = may_smooth and vectors.smoothed is not None
    points = attrgetter("smoothed" if is_smoothed else "plain")
    own = np.vstack([points(rows), vectors.class_names[0]])
    metric = Metric.of(own, columns, lambda: points(vectors.sample))
    placers = [_Placer(metric, False), _Placer(metric, True)][: 1 + is_smoothed]
    if relevance is not None and vectors.width == vectors.table_width <= MOST_COLUMNS:
        placers.insert(0, _Placer(Metric.weighted(rows.plain, relevance), False))
    return placers


def kernel(
    vectors: Vectors, examples: Examples, may_smooth: bool, relevance: Floats | None
) -> Member | None:
    """Learn what the user's models get wrong, so that far from any answer they stand."""
    names, named = vectors.class_names
    classes, models = examples.classes, range(len(vectors.pool.models))
    if not vectors.width or not len(examples.rows) + len(names):
        return None
    some = slice(MOST_TARGETS // max(classes, vectors.width))
    view, columns = vectors[examples.rows[some]], np.append(examples.columns[some], named)
    placers = _placers(vectors, view, columns, may_smooth, relevance)
    points = [np.vstack([place(view), place.metric(names)]) for place in placers]
    start = np.full((len(columns), classes), 1 / classes, np.float32)
    if models:
        start[: len(view.rows)] = np.mean(
            [view.chances(which, classes) for which in models], axis=0
        )
    targets = (columns[:, None] == np.arange(classes)) - start
    best, shape, penalty = 0, kernel_ridge.SHAPES[0], kernel_ridge.PENALTIES[1]
    if len(view.rows):
        with one_thread():
            best, shape, penalty = kernel_ridge.tune(points, targets, columns, start)
    affordable = MOST_PRODUCTS / vectors.pool.rows / (vectors.width + classes + 200)
    centres = int(np.clip(affordable, FEWEST_CENTRES, MOST_CENTRES))
    if len(columns) > centres:
        centres = min(centres, int(np.sqrt(MOST_PRODUCTS_A_ROW * vectors.pool.rows / len(columns))))
    model, left_out = KernelRidge.fit(
        points[best], targets, shape, penalty, centres, examples.checked
    )
    place = placers[best]
    return Member(
        partial(_kernel_scores, model, place),
        left_out.astype(np.float32),
        8,
        place,
    )


def _chances(model: Any, classes: int, inputs: Floats) -> Floats:
    return probabilities(model, inputs, np.arange(classes)).astype(np.float32)


def _suits_table(vectors: Vectors, examples: Examples) -> bool:
    has_table = vectors.table_width > 0 and not vectors.encoder.is_vector
    is_enough = len(examples.rows) >= FEWEST_ROWS and examples.classes <= MOST_CLASSES_OF_A_TABLE
    return has_table and is_enough


def _tree_scores(forest: Any, classes: int, view: RowView) -> Floats:
    return _chances(forest, classes, view.table)


def trees(vectors: Vectors, examples: Examples) -> tuple[Member, Floats] | None:
    """Trees pass over a table's useless columns, and find its steps, as no distance does.

    With the member comes how much use each column was.
    """
    if not _suits_table(vectors, examples):
        return None
    classes = examples.classes
    some = slice(max(examples.checked, min(MOST_TREE_ROWS, MOST_TREE_VALUES // classes)))
    forest = ExtraTreesClassifier(
        64,
        max_features=min(0.4, 30 / vectors.table_width),
        bootstrap=True,
        oob_score=_no_score,
        random_state=examples.seed,
        n_jobs=thread_count() if len(examples.rows) >= FEWEST_TREE_ROWS_FOR_THREADS else 1,
    )
    # scikit-learn's threads race to reset the filters of warnings, and then warn of having none.
    with warnings.catch_warnings(record=True):
        forest.fit(vectors[examples.rows[some]].table, examples.columns[some])
    left_out = np.zeros((examples.checked, classes), np.float32)
    left_out[:, forest.classes_] = forest.oob_decision_function_[: examples.checked]
    forest.n_jobs = 1  # threads would add up the trees in no set order
    return Member(partial(_tree_scores, forest, classes), left_out, 5), forest.feature_importances_


def _no_score(*_: object) -> float:
    return 0.0


def _network_inputs(place: Scorer, view: RowView) -> Floats:
    return (points := place(view)) * np.float32(np.sqrt(points.shape[1]))


def _linear_inputs(view: RowView) -> Floats:
    inputs = np.hstack([view.table, view.vectors.meaning[view.rows]], dtype=np.float32)
    # Stretched, to divide the penalty by 1.5: the option's name differs between releases.
    return np.asarray(inputs * 1.5**0.5)


def _mean_log_scores(models: list[Any], inputs: Scorer, classes: int, view: RowView) -> Floats:
    own = inputs(view)
    return np.asarray(np.mean([log_chances(_chances(one, classes, own)) for one in models], axis=0))


def softmax_model(vectors: Vectors, examples: Examples, place: Scorer) -> Member | None:
    """Far from the answers a kernel's scores fade, while these grow surer.

    It is a small network for a few columns, and for many a logistic regression.
    """
    if len(examples.rows) < FEWEST_ROWS or examples.classes > MOST_CLASSES_OF_A_TABLE:
        return None
    if vectors.width <= MOST_WHITENED_COLUMNS:
        inputs_of: Scorer = partial(_network_inputs, place)
        model = MLPClassifier(64, alpha=2, solver="lbfgs", max_iter=60)
    elif examples.classes < FEWEST_CLASSES:
        inputs_of, model = _linear_inputs, LogisticRegression(max_iter=60)
    else:
        return None
    inputs = inputs_of(vectors[examples.rows[:MOST_SOFTMAX_ROWS]])

    models: list[Any] = []

    def scores(trained: Integers, tested: Integers) -> Floats:
        columns = examples.columns[trained]
        own = clone(model) if len(np.unique(columns)) > 1 else DummyClassifier()
        models.append(own.set_params(random_state=examples.seed + len(models)))
        return log_chances(
            _chances(own.fit(inputs[trained], columns), examples.classes, inputs[tested])
        )

    with one_thread():
        left_out = examples.cross_validated(scores, len(inputs))
    # The folds' models together are steadier than one more on all the rows.
    return Member(partial(_mean_log_scores, models, inputs_of, examples.classes), left_out, 1)
