"""Split conformal estimators: train on some rows, and hand the others to the score layer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from demur.estimators.base import Classifier, Regressor, Wrapper
from demur.estimators.folds import cross_fit, draw_folds, draw_holdout, generator, units
from demur.estimators.models import Data, is_frozen, numbers, probabilities, train, warn_if_trained
from demur.estimators.rows import one_a_row, pickable, take
from demur.estimators.targets import check_rows
from demur.inputs.arrays import Floats, Integers
from demur.inputs.strata import Alpha, By
from demur.intervals import IntervalPredictor, Intervals
from demur.sets import PredictionSets, SetPredictor
from demur.sets.scores import Method, score_for

Range = tuple[float | None, float | None] | None

SCALE_FOLDS = 3
# This share of the mean error is added to each learned scale. The scale model errs too, and a scale
# near 0 would give a few hold-out rows huge scores, which would widen every interval.
LEAST_SCALE = 0.25


@dataclass(frozen=True)
class Split:
    """The rows to train on, and those to calibrate on with their own keyword arguments."""

    training: Data
    holdout: Data
    options: dict[str, Any]
    rng: np.random.Generator

    def seed(self) -> int:
        return int(self.rng.integers(2**63))


class SplitWrapper(Wrapper):
    """An estimator that calibrates on rows that it did not train on."""

    __metadata_request__fit: ClassVar = {"segments": True}

    holdout_size: Any
    random_state: Any
    holdout_rows_: Integers

    def _fit_split(self, data: Data, **columns: Any) -> Self:
        """`columns` are the score layer's arguments that may hold one value a row."""
        rng = generator(self.random_state)
        for name, column in columns.items():
            if column is not None and not isinstance(column, Mapping):
                columns[name] = pickable(column, name)
                check_rows(columns[name], name, len(data))
        if all(map(is_frozen, self._models().values())):
            rows, split = np.arange(len(data)), Split(data, data, columns, rng)
        else:
            for role, model in self._models().items():
                warn_if_trained(role, model)
            rows = draw_holdout(data, self.holdout_size, rng)
            held = {k: take(v, rows) if one_a_row(v, len(data)) else v for k, v in columns.items()}
            split = Split(data.without(rows), data[rows], held, rng)
        self.estimator_, self.holdout_rows_ = self._calibrate(split), rows
        return self

    def _calibrate(self, split: Split) -> Any:
        """Train and calibrate, and return the model that `predict` uses."""
        raise NotImplementedError


class WeighableSplit(SplitWrapper):
    __metadata_request__fit: ClassVar = {"weights": True}

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        segments: Any = None,
        weights: Any = None,
        **params: Any,
    ) -> Self:
        """Split the rows at random, train on one part, and calibrate on the other.

        Args:
            X: The features, in any form that the model takes.
            y: The labels.
            sample_weight: A weight a row, for training only.
            groups: One key a row, such as a patient. Each group falls wholly in one part.
            segments: One key a row, such as a site. The guarantee then holds in each.
            weights: For calibration under a known shift, as the score layer takes them.
            **params: Passed to the model's `fit`, and sliced where they have one value a row.
        """
        data = self._start(X, y, sample_weight, groups, params)
        return self._fit_split(data, segments=segments, weights=weights)


class SplitConformalClassifier(Classifier, WeighableSplit):
    """Sets of labels from any classifier, at the cost of one fit.

    The guarantee: if the rows of `fit` and a new row are exchangeable, its set holds the true
    label with probability ≥ 1 − alpha, over all those rows.

    Args:
        estimator: A classifier with `predict_proba` or `decision_function`. Put any pipeline or
            search inside it. A trained one goes in as `FrozenEstimator(model)`, and then every
            row calibrates.
        alpha: The share of sets that may miss, or a mapping from group to share.
        method, by, allow_empty, randomize: As in `SetPredictor`.
        holdout_size: The share, or the number, of rows that calibrate.
        random_state: Decides the split and the draws.

    Attributes:
        estimator_: The trained model.
        predictor_: The `SetPredictor` of its probabilities.
        holdout_rows_: The positions of the rows that calibrated it.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SplitConformalClassifier(GaussianNB(), random_state=0).fit(X, y)
    >>> model.predict_set(X[:1]).to_list()
    [[0]]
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
        holdout_size: float = 0.25,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.method = method
        self.by = by
        self.allow_empty = allow_empty
        self.randomize = randomize
        self.holdout_size = holdout_size
        self.random_state = random_state

    def _calibrate(self, split: Split) -> Any:
        score, model = score_for(self.method), train(self.estimator, split.training)
        self.predictor_ = SetPredictor(
            probabilities(model, split.holdout.X, self.classes_),
            split.holdout.y,
            classes=self.classes_,
            method=score,
            by=self.by,
            allow_empty=self.allow_empty,
            randomize=self.randomize,
            seed=split.seed(),
            **split.options,
        )
        return model

    def predict_set(self, X: Any, alpha: Alpha | None = None, **options: Any) -> PredictionSets:
        """Return a set for each row. `options` are those of `SetPredictor.predict`: `segments`,
        `weights`, `confidence` and `allow_shift`."""
        X, level = self._batch(X, alpha)
        scores = probabilities(self.estimator_, X, self.classes_)
        return self.predictor_.predict(scores, level, **self._with_leeway(options))

    def p_values(self, X: Any, **options: Any) -> Floats:
        """Return rows × classes of conformal p-values, as `SetPredictor.p_values` does."""
        X = self._batch(X, None)[0]
        scores = probabilities(self.estimator_, X, self.classes_)
        return self.predictor_.p_values(scores, **options)


class SplitConformalRegressor(Regressor, WeighableSplit):
    """Intervals from any regressor, at the cost of one fit.

    The guarantee: if the rows of `fit` and a new row are exchangeable, its interval holds the true
    value with probability ≥ 1 − alpha, over all those rows.

    Args:
        estimator: A regressor. Put any pipeline or search inside it. A trained one goes in as
            `FrozenEstimator(model)`, and then every row calibrates unless `scale` must train.
        alpha: The share of intervals that may miss.
        scale: A second regressor, which learns how large the first one's errors are, so that
            hard rows get wide intervals. It learns from three more fits within the training rows.
        symmetric, bounds: As in `IntervalPredictor`.
        holdout_size: The share, or the number, of rows that calibrate.
        random_state: Decides the split.

    Attributes:
        estimator_, scale_: The trained models.
        predictor_: The `IntervalPredictor` of their outputs.
        holdout_rows_: The positions of the rows that calibrated it.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: Alpha = 0.1,
        scale: Any = None,
        symmetric: bool = True,
        bounds: Range = None,
        holdout_size: float = 0.25,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.scale = scale
        self.symmetric = symmetric
        self.bounds = bounds
        self.holdout_size = holdout_size
        self.random_state = random_state

    def _models(self) -> dict[str, Any]:
        return super()._models() | ({} if self.scale is None else {"scale": self.scale})

    def _calibrate(self, split: Split) -> Any:
        model = train(self.estimator, split.training)
        self.scale_, self._least_scale = self.scale, 0.0
        if self.scale is not None and not is_frozen(self.scale):
            errors = replace(split.training, y=self._training_errors(split))
            self.scale_ = train(self.scale, errors, "scale")
            self._least_scale = LEAST_SCALE * errors.y.mean() or 1.0
        self.predictor_ = IntervalPredictor(
            numbers(model, split.holdout.X),
            split.holdout.y,
            scale=self._scale(split.holdout.X),
            symmetric=self.symmetric,
            bounds=self.bounds,
            **split.options,
        )
        return model

    def _training_errors(self, split: Split) -> Floats:
        """Return errors on unseen rows: a flexible model makes almost none on its own."""
        data, folds = split.training, min(SCALE_FOLDS, units(split.training)[1])
        if is_frozen(self.estimator) or folds < 2:
            found = numbers(train(self.estimator, data), data.X)
        else:
            found = cross_fit(self.estimator, data, draw_folds(data, folds, split.rng), numbers)[1]
        return np.asarray(np.abs(data.y - found))

    def _scale(self, X: Any) -> Floats | None:
        return (
            None
            if self.scale_ is None
            else np.maximum(numbers(self.scale_, X), 0) + self._least_scale
        )

    def predict_interval(self, X: Any, alpha: Alpha | None = None, **options: Any) -> Intervals:
        """Return an interval for each row. `options` are those of `IntervalPredictor.predict`:
        `segments`, `weights`, `confidence` and `allow_shift`."""
        X, level = self._batch(X, alpha)
        predictions = numbers(self.estimator_, X)
        return self.predictor_.predict(
            predictions, level, scale=self._scale(X), **self._with_leeway(options)
        )
