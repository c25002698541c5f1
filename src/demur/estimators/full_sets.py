"""Full conformal sets, for which every row both trains and calibrates."""

from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from demur.estimators.base import Classifier
from demur.estimators.cross_sets import top_classes, wide_probabilities
from demur.estimators.folds import cross_fit, fold_of_row
from demur.estimators.jobs import run_jobs
from demur.estimators.models import Data, probabilities, train
from demur.estimators.refits import FullWrapper, Joined
from demur.estimators.results import promise, sets_of, warn_if_too_few
from demur.estimators.rows import take
from demur.estimators.watch import ClassWatch
from demur.inputs.arrays import Matrix
from demur.inputs.strata import Alpha, By, Groups
from demur.sets import PredictionSets
from demur.sets.full import FullTest
from demur.sets.probabilities import Probabilities
from demur.sets.scores import Method, score_for


class FullConformalClassifier(Classifier, FullWrapper):
    """Full conformal sets, at the cost of one fit for each new row and class.

    The guarantee: if the rows of `fit` and a new row are exchangeable, its set holds the true
    label with probability ≥ 1 − alpha, over all those rows, less the chance that the label is of a
    class that `fit` never met. A model that fits its rows perfectly gives full sets.

    Args:
        estimator: An untrained classifier with `predict_proba` or `decision_function`. Put any
            pipeline or search inside it.
        alpha: The share of sets that may miss, or a mapping from group to share.
        method, by, allow_empty, randomize: As in `SetPredictor`.
        n_jobs: How many rows to work on at once.
        random_state: Decides the order in which the model meets the rows, and the draws.

    Attributes:
        estimator_: A model of the training rows, for `predict` and the likeliest class.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: Alpha = 0.1,
        method: Method = "lac",
        by: By = None,
        allow_empty: bool = False,
        randomize: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.method = method
        self.by = by
        self.allow_empty = allow_empty
        self.randomize = randomize
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, data: Data) -> Any:
        score = score_for(self.method)
        rng, folds = self._keep(data, "SplitConformalClassifier")
        model = train(self.estimator, data)
        outputs = partial(wide_probabilities, classes=self.classes_)
        reader = Probabilities.of_holdout(
            Matrix(outputs(model, take(data.X, slice(1)))),
            self.classes_,
            randomize=self.randomize,
            seed=int(rng.integers(2**63)),
        )
        self._test = FullTest(reader, score, Groups.from_by(self.by, reader.classes))
        self._watch = None
        if folds:
            models, own = cross_fit(self.estimator, data, folds, outputs, self.n_jobs)
            compared = ClassWatch.compare(own, data.codes, reader, self._test.groups)
            self._watch = ClassWatch(compared, self.classes_, models, fold_of_row(folds))
        return model

    def predict_set(
        self,
        X: Any,
        alpha: Alpha | None = None,
        *,
        sample_weight: Any = None,
        allow_shift: bool = False,
        **params: Any,
    ) -> PredictionSets:
        """Return a set for each row. The other arguments are as in `FullConformalRegressor`."""
        X, level = self._batch(X, alpha)
        groups, given = self._test.groups, self._row_params(X, sample_weight, params)
        levels, chances = groups.levels(level), probabilities(self.estimator_, X, self.classes_)
        shift = self._watch.note(X, allow_shift) if self._watch else None
        self._warn_of_small_groups(levels)
        known = top_classes(chances) & (not self.allow_empty)
        jobs = (
            (self.estimator, joined, self._test, levels, kept)
            for joined, kept in zip(self._each_joined(X, given), known, strict=True)
        )
        found = run_jobs(_conforming, jobs, len(known), self.n_jobs, "Refitting")
        mask = np.array(found, bool).reshape(known.shape)
        each = "That holds in each group of true classes, at its own level." * (len(groups) > 1)
        promised = promise("sets", 1 - max(levels), each)
        return sets_of(mask, np.isnan(chances.sum(axis=1)), self.classes_, promised, shift)

    def _warn_of_small_groups(self, levels: list[Fraction]) -> None:
        groups = self._test.groups
        group_of_row = groups.of_class[self._data.codes]
        sizes = np.bincount(group_of_row, minlength=len(groups)).tolist()
        for name, size, level in zip(groups.names.values, sizes, levels, strict=True):
            if len(groups) == 1:
                warn_if_too_few(size, level, "every set is full")
            else:
                warn_if_too_few(size, level, "it is in every set", f" of {name!r}")


def _conforming(
    model: Any, joined: Joined, test: FullTest, levels: list[Fraction], known: Any
) -> list[bool]:
    """Return one row's set. The classes that are `known` to be in it need no fit."""
    classes, truth = joined.data.classes, joined.data.codes
    assert classes is not None

    def keeps(code: int) -> bool:
        data, truth[joined.place] = joined.labelled(classes[code]), code
        chances = wide_probabilities(train(model, data), data.X, classes)
        return test.keeps(chances, truth, joined.place, levels)

    return [kept or keeps(code) for code, kept in enumerate(known)]
