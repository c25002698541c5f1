"""Sets from classifiers that each lack one fold, so that every row trains and calibrates."""

from functools import partial
from typing import Any

import numpy as np

from demur.base.levels import Level, exact_level
from demur.estimators.base import Classifier, CrossWrapper
from demur.estimators.folds import cross_fit, generator
from demur.estimators.models import Data, probabilities, refuse_frozen, train
from demur.estimators.results import sets_of, warn_if_too_few
from demur.estimators.rows import chunks, row_count
from demur.estimators.watch import ClassWatch
from demur.inputs.arrays import Floats, Matrix
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import Groups
from demur.sets import PredictionSets
from demur.sets.cross import FoldScores
from demur.sets.predictor import all_scores, holdout_scores
from demur.sets.probabilities import Probabilities
from demur.sets.scores import Method, score_for


class CrossConformalClassifier(Classifier, CrossWrapper):
    """CV+ and jackknife+ sets (Romano, Sesia and Candès 2020).

    The guarantee: if the n rows of `fit` and a new row are i.i.d., its set holds the true label
    with probability ≥ 1 − 2·alpha − √(2/n), over all those rows. That needs equal folds drawn
    without regard to the data, which stratified and grouped folds are not. With `LeaveOneOut()`
    it is ≥ 1 − 2·alpha. Coverage is usually near 1 − alpha.

    Args:
        estimator: An untrained classifier with `predict_proba` or `decision_function`. Put any
            pipeline or search inside it.
        alpha: The share of sets that is meant to miss.
        method, allow_empty, randomize: As in `SetPredictor`.
        cv: A number of shuffled folds, or a splitter whose test folds partition the rows.
        n_jobs: How many models to train at once.
        random_state: Decides the folds, where `cv` is a number, and the draws.

    Attributes:
        estimator_: A model of all the rows, for `predict` and the likeliest class.
        estimators_: The model without each fold.
        fold_of_row_: The fold that each training row was left out in.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: Level = 0.1,
        method: Method = "lac",
        allow_empty: bool = False,
        randomize: bool = False,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.method = method
        self.allow_empty = allow_empty
        self.randomize = randomize
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, data: Data) -> Any:
        refuse_frozen(self.estimator, type(self).__name__, "Use SplitConformalClassifier for one.")
        self._score, rng = score_for(self.method), generator(self.random_state)
        folds = self._draw_folds(data, rng)
        model = train(self.estimator, data)
        outputs = partial(wide_probabilities, classes=self.classes_)
        self.estimators_, own = cross_fit(self.estimator, data, folds, outputs, self.n_jobs)
        matrix = Matrix(own, "The model's probability")
        self._reader = Probabilities.of_holdout(
            matrix, self.classes_, randomize=self.randomize, seed=int(rng.integers(2**63))
        )
        truth = data.codes
        scores = holdout_scores(matrix, truth, self._reader, self._score)
        self._scores = FoldScores(SortedScores.of(scores, self.fold_of_row_, len(folds)))
        compared = ClassWatch.compare(
            own, truth, self._reader, Groups.from_by(None, self._reader.classes)
        )
        self._watch = ClassWatch(compared, self.classes_, self.estimators_, self.fold_of_row_)
        return model

    def predict_set(
        self, X: Any, alpha: Level | None = None, *, allow_shift: bool = False
    ) -> PredictionSets:
        """Return a set for each row. A batch whose probabilities are unlike those of the training
        rows raises `ShiftError`, unless `allow_shift`."""
        X, level = self._batch(X, alpha)
        level, shift = exact_level(level), self._watch.note(X, allow_shift or self._grouped)
        warn_if_too_few(len(self.fold_of_row_), level, "every set is full")
        mask = np.empty((row_count(X), len(self.classes_)), bool)
        unscored = np.zeros(len(mask), bool)
        for rows, part in chunks(X, 4 * len(self.classes_)):
            lower = np.zeros(mask[rows].shape, np.int32)
            for fold, model in enumerate(self.estimators_):
                chances = wide_probabilities(model, part, self.classes_)
                scores = all_scores(Matrix(chances), self._reader, self._score)
                self._scores.add_lower(fold, scores, lower)
                unscored[rows] |= np.isnan(scores[:, 0])
            mask[rows] = self._scores.mask(lower, level)
            if not self.allow_empty:
                mask[rows] |= top_classes(probabilities(self.estimator_, part, self.classes_))
        return sets_of(mask, unscored, self.classes_, self._cross_promise("sets", level), shift)


def wide_probabilities(model: Any, X: Any, classes: Any) -> Floats:
    """Return probabilities as float64, so that all the models' are scored alike."""
    return probabilities(model, X, classes).astype(np.float64, copy=False)


def top_classes(chances: Floats) -> Any:
    return chances == chances.max(axis=1, keepdims=True)
