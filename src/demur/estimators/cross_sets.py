"""Sets from classifiers that each lack one fold, so that every row trains and calibrates."""

from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from demur.base.errors import warn
from demur.base.levels import Level, exact_level
from demur.base.ranks import conformal_rank
from demur.estimators.base import Classifier, warn_if_too_few
from demur.estimators.cross_base import CrossWrapper
from demur.estimators.ensembles import partners
from demur.estimators.folds import Folds, Seed, cross_fit, fold_of_row, generator, one_of_each
from demur.estimators.models import Model, TrainingRows, probabilities, refuse_frozen, train
from demur.estimators.rows import ModelInput, chunks, row_count, take
from demur.inputs.arrays import Array, Floats, Integers, Mask, kernel_form
from demur.inputs.classes import given_classes
from demur.inputs.outputs import ModelOutputs, OutputFormat
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import ONE_GROUP, Groups, Strata
from demur.inputs.top import find_top
from demur.protocol.guarantee import Guarantee
from demur.protocol.levels import repeated_by_level
from demur.sets import PredictionSets
from demur.sets.cross import add_lower
from demur.sets.probabilities import Likeliest
from demur.sets.result import SetSummary
from demur.sets.scorer import SetScorer
from demur.sets.scores import Method, score_for
from demur.shift.harm import Signals


class RefittingClassifier(Classifier):
    """A classifier whose rows all train. Out-of-fold probabilities stand in for a hold-out."""

    def _train_whole(self, data: TrainingRows, rng: np.random.Generator) -> None:
        seed, classes = int(rng.integers(2**63)), given_classes(self.classes_)
        self._scorer = SetScorer.of(score_for(self.method), self.randomize, seed)
        name = "The model's probability"
        self._format = OutputFormat(name, len(classes), None, "float64", (), classes)
        self.estimator_, self._shift_check = train(self.estimator, data), None

    def _train_folds(
        self, data: TrainingRows, folds: list[Integers], groups: Groups
    ) -> ModelOutputs:
        """Train a model without each fold, and return each row's outputs under that of its fold."""
        chances = partial(wide_probabilities, classes=self.classes_)
        self.estimators_, own = cross_fit(self.estimator, data, folds, chances, self.n_jobs)
        self.fold_of_row_, likeliest = fold_of_row(folds), Likeliest(self._format.read(own))
        likeliest.note(slice(0, len(own)))
        segment, stratum = np.zeros(len(own), np.int32), groups.of_labels(own.shape[1])[data.codes]
        scores = self._scorer.of_truth(likeliest.outputs, truth := data.codes, strict=False)
        self._shift_check = likeliest.shift_check(Strata(groups), segment, scores, truth, stratum)
        return likeliest.outputs

    def _signals(self, X: object, stride: int) -> Signals:
        sample = X if stride == 1 else take(X, np.arange(0, row_count(X), stride))
        top, predicted = np.empty(row_count(sample)), np.empty(row_count(sample), np.int32)
        for rows, part in chunks(sample, len(self.classes_)):
            chances = np.empty((row_count(part), len(self.classes_)))
            folds = self.fold_of_row_[partners(len(self.fold_of_row_), len(chances))]
            for fold in np.unique(folds):
                own = np.flatnonzero(folds == fold)
                chances[own] = probabilities(self.estimators_[fold], take(part, own), self.classes_)
            find_top(kernel_form(chances), predicted[rows], top[rows])
        return Signals([top], np.zeros(len(top), np.int32), predicted)

    def _sets(
        self, mask: Mask, unscored: Mask, guarantee: Guarantee, shift: str | None
    ) -> PredictionSets:
        if unscored.any():
            warn(SetSummary.of_unscored(int(unscored.sum())))
            mask[unscored] = True
        return PredictionSets(mask, self.classes_, guarantee=self._worded(guarantee), shift=shift)


@dataclass(repr=False, eq=False)
class CrossConformalClassifier(RefittingClassifier, CrossWrapper):
    """CV+ and jackknife+ sets (Romano, Sesia and Candès 2020).

    The guarantee: if the n rows of `fit` and a new row are i.i.d., its set holds the true label
    with probability ≥ 1 − 2·alpha − √(2/n), over all those rows. That needs equal folds drawn
    without regard to the data, which stratified folds are not. With `LeaveOneOut()` it is
    ≥ 1 − 2·alpha. Coverage is usually near 1 − alpha. With `groups`, read groups for rows. A
    model whose rows lack a rare class gives it the probability 0.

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

    Raises:
        InputError: From `fit`, if an option or the rows cannot be used.

    References:
        Romano, Sesia and Candès (2020), "Classification with Valid and Adaptive Coverage".
        Barber, Candès, Ramdas and Tibshirani (2021), "Predictive Inference with the Jackknife+".

    Examples:
        >>> import demur
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = [[n % 2 + n / 999] for n in range(200)], [n % 2 for n in range(200)]
        >>> model = demur.CrossConformalClassifier(GaussianNB(), random_state=0).fit(X, y)
        >>> model.predict_set([[1.1]]).to_list()
        [[1]]
    """

    estimator: Model
    _: KW_ONLY
    alpha: Level = 0.1
    method: Method = "lac"
    allow_empty: bool = False
    randomize: bool = False
    cv: Folds = 5
    n_jobs: int | None = None
    random_state: Seed = None

    def _fit(self, data: TrainingRows) -> None:
        refuse_frozen(self.estimator, type(self).__name__, "Use SplitConformalClassifier for one.")
        folds = self._draw_folds(data, rng := generator(self.random_state))
        self._train_whole(data, rng)
        scores = self._scorer.of_truth(self._train_folds(data, folds, ONE_GROUP), data.codes)
        rows = one_of_each(data, rng)
        self._fold_scores = SortedScores.of(scores[rows], self.fold_of_row_[rows], len(folds))

    @repeated_by_level
    def predict_set(
        self, X: ModelInput, alpha: Level | None = None, *, allow_shift: bool | None = None
    ) -> PredictionSets:
        """Return a set for each row.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            alpha: A level in place of the estimator's own. A list of them gives a `ByLevel`.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
                By default that is done only if `fit` had groups.

        Returns:
            The `PredictionSets`, in the order of the rows.

        Raises:
            NotFittedError: Before `fit`.
            ShiftError: If the model's outputs on the batch are unlike those on unseen training
                rows.

        Examples:
            >>> import demur
            >>> from sklearn.naive_bayes import GaussianNB
            >>> X, y = [[n % 2 + n / 999] for n in range(200)], [n % 2 for n in range(200)]
            >>> model = demur.CrossConformalClassifier(GaussianNB(), random_state=0).fit(X, y)
            >>> model.predict_set([[1.1]]).to_list()
            [[1]]
        """
        X, level = self._batch(X, alpha)
        level = exact_level(level)
        shift = self._screen(partial(self._signals, X), X, allow_shift, [level])
        count = len(self._fold_scores.values)
        warn_if_too_few(count, level, "every set is full", unit=self._unit)
        mask = np.empty((row_count(X), len(self.classes_)), bool)
        unscored, rank = np.zeros(len(mask), bool), conformal_rank(count, level)
        for rows, part in chunks(X, 4 * len(self.classes_)):
            lower = np.zeros(mask[rows].shape, np.int32)
            for fold, model in enumerate(self.estimators_):
                chances = wide_probabilities(model, part, self.classes_)
                scores = self._scorer.of_all(self._format.read(chances))
                add_lower(self._fold_scores[fold], scores, lower)
                unscored[rows] |= np.isnan(scores[:, 0])
            mask[rows] = lower < rank
            if not self.allow_empty:
                mask[rows] |= top_classes(probabilities(self.estimator_, part, self.classes_))
        return self._sets(mask, unscored, self._cross_guarantee("sets", level, count), shift)


def top_classes(chances: Floats) -> Mask:
    return np.asarray(chances == chances.max(axis=1, keepdims=True))


def wide_probabilities(model: object, X: object, classes: Array) -> Floats:
    """Return probabilities as float64, so that all the models' are scored alike."""
    return probabilities(model, X, classes).astype(np.float64, copy=False)
