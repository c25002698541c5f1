"""Split conformal estimators: train on some rows, and hand the others to the score layer."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Unpack

from demur.base.public import named_keywords
from demur.estimators.bands import learn_scale, scales
from demur.estimators.base import Classifier, Regressor
from demur.estimators.folds import Seed
from demur.estimators.models import Model, numbers, probabilities, train
from demur.estimators.rows import ModelInput
from demur.estimators.splitting import CoverageOptions, Split, WeighableSplit
from demur.inputs.arrays import ArrayLike, Floats
from demur.inputs.outputs import RowInputs
from demur.inputs.strata import Alpha, By
from demur.intervals.predictor import IntervalPredictor
from demur.intervals.residuals import Range
from demur.intervals.result import Intervals
from demur.protocol.levels import by_level, takes_levels
from demur.sets import PredictionSets, SetPredictor
from demur.sets.scores import Method, score_for


@dataclass(repr=False, eq=False)
class SplitConformalClassifier(Classifier, WeighableSplit):
    """Sets of labels from any classifier, at the cost of one fit.

    The guarantee: if the rows of `fit` and a new row are exchangeable, its set holds the true label
    with probability ≥ 1 − alpha, over all those rows.

    Args:
        estimator: A classifier with `predict_proba`, or a `decision_function` whose softmax is
            taken. Put any pipeline or search inside it. A trained one goes in as
            `FrozenEstimator(model)`, and then every row calibrates.
        alpha: The share of sets that may miss, or a mapping from group to share.
        method, by, allow_empty, randomize: As in `SetPredictor`.
        holdout_size: The share, or the number, of rows that calibrate.
        random_state: Decides the split and the draws.

    Attributes:
        estimator_: The trained model.
        predictor_: The `SetPredictor` of its probabilities.
        holdout_rows_: The positions of the rows that were held out to calibrate it.

    Raises:
        InputError: From `fit`, if an option or the rows cannot be used.

    References:
        Vovk, Gammerman and Shafer (2005), "Algorithmic Learning in a Random World".
        Sadinle, Lei and Wasserman (2019), "Least Ambiguous Set-Valued Classifiers with Bounded
            Error Levels".

    Examples:
        >>> import demur
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = [[n % 2 + n / 999] for n in range(200)], [n % 2 for n in range(200)]
        >>> model = demur.SplitConformalClassifier(GaussianNB(), random_state=0).fit(X, y)
        >>> model.predict_set([[1.1]]).to_list()
        [[1]]
    """

    estimator: Model
    _: KW_ONLY
    alpha: Alpha = 0.1
    method: Method = "lac"
    by: By = None
    allow_empty: bool = False
    randomize: bool = False
    holdout_size: float = 0.25
    random_state: Seed = None

    def _calibrate(self, split: Split) -> None:
        score, self.estimator_ = score_for(self.method), train(self.estimator, split.training)
        seed = split.seed()

        def make(split: Split) -> SetPredictor:
            return SetPredictor(
                probabilities(self.estimator_, split.holdout.X, self.classes_),
                split.holdout.y,
                classes=self.classes_,
                method=score,
                by=self.by,
                allow_empty=self.allow_empty,
                randomize=self.randomize,
                seed=seed,
                **split.options,
            )

        self.predictor_ = self._predictor(split, make)

    def _model_outputs(self, X: object) -> tuple[Floats, RowInputs]:
        return probabilities(self.estimator_, self._batch(X)[0], self.classes_), {}

    @takes_levels
    @named_keywords
    def predict_set(
        self, X: ModelInput, alpha: Alpha | None = None, **options: Unpack[CoverageOptions]
    ) -> PredictionSets:
        """Return a set for each row.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            alpha: A level in place of the estimator's own. A list of them gives a `ByLevel`.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            conditions: Shape (rows, columns). Each row's conditions, if the hold-out had them.
            weights: Shape (rows,). Each row's density ratio, if the hold-out had them.
            confidence: Hold the coverage for this share of i.i.d. hold-outs, in all strata at once,
                and not on average. That is a training-conditional guarantee.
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
            >>> model = demur.SplitConformalClassifier(GaussianNB(), random_state=0).fit(X, y)
            >>> model.predict_set([[1.1]]).to_list()
            [[1]]
        """
        X, level = self._batch(X, alpha, options)
        scores = probabilities(self.estimator_, X, self.classes_)
        predict = partial(self.predictor_.predict, scores, **self._passed(options))
        return by_level(level, lambda one: self._told(predict(one)))

    def p_values(
        self,
        X: ModelInput,
        *,
        segments: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        smooth: bool = False,
    ) -> Floats:
        """Return conformal p-values, as `SetPredictor.p_values` does.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            weights: Shape (rows,). Each row's density ratio, if the hold-out had them.
            smooth: Break ties by a draw for each row, so that the true class's p-value is uniform.

        Returns:
            Shape (rows, classes), in the order of `classes_`.

        Raises:
            NotFittedError: Before `fit`.

        Examples:
            >>> import demur
            >>> from sklearn.naive_bayes import GaussianNB
            >>> X, y = [[n % 2 + n / 999] for n in range(200)], [n % 2 for n in range(200)]
            >>> model = demur.SplitConformalClassifier(GaussianNB(), random_state=0).fit(X, y)
            >>> model.p_values([[1.1]]).round(2)
            array([[0.02, 1.  ]])
        """
        X = self._batch(X, beside={"segments": segments, "weights": weights})[0]
        scores = probabilities(self.estimator_, X, self.classes_)
        return self.predictor_.p_values(scores, segments=segments, weights=weights, smooth=smooth)


@dataclass(repr=False, eq=False)
class SplitConformalRegressor(Regressor, WeighableSplit):
    """Intervals from any regressor, at the cost of one fit.

    The guarantee: if the rows of `fit` and a new row are exchangeable, its interval holds the true
    value with probability ≥ 1 − alpha, over all those rows.

    Args:
        estimator: A regressor. Put any pipeline or search inside it. A trained one goes in as
            `FrozenEstimator(model)`, and then every row calibrates unless `scale` must train.
        alpha: The share of intervals that may miss.
        scale: A second regressor, which learns how large the first one's errors are, so that hard
            rows get wide intervals. It learns from three more fits within the training rows.
        symmetric, bounds: As in `IntervalPredictor`.
        holdout_size: The share, or the number, of rows that calibrate.
        random_state: Decides the split.

    Attributes:
        estimator_, scale_: The trained models.
        predictor_: The `IntervalPredictor` of their outputs.
        holdout_rows_: The positions of the rows that were held out to calibrate it.

    Raises:
        InputError: From `fit`, if an option or the rows cannot be used.

    References:
        Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), "Distribution-Free Predictive
            Inference for Regression".

    Examples:
        >>> import demur
        >>> from sklearn.linear_model import Ridge
        >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
        >>> model = demur.SplitConformalRegressor(Ridge(), random_state=0).fit(X, y)
        >>> model.predict_interval([[10]]).upper.round()
        array([12.])
    """

    estimator: Model
    _: KW_ONLY
    alpha: Alpha = 0.1
    scale: Model | None = None
    symmetric: bool = True
    bounds: Range = None
    holdout_size: float = 0.25
    random_state: Seed = None

    def _models(self) -> dict[str, Any]:
        return super()._models() | ({} if self.scale is None else {"scale": self.scale})

    def _calibrate(self, split: Split) -> None:
        self.estimator_ = train(self.estimator, split.training)
        learnt = learn_scale(self.scale, self.estimator, split.training, split.rng)
        self.scale_, self._least_scale = learnt
        self.predictor_ = self._predictor(split, self._of_errors)

    def _of_errors(self, split: Split) -> IntervalPredictor:
        return IntervalPredictor(
            numbers(self.estimator_, split.holdout.X),
            split.holdout.y,
            scale=self._scale(split.holdout.X),
            symmetric=self.symmetric,
            bounds=self.bounds,
            **split.options,
        )

    def _scale(self, X: object) -> Floats | None:
        return None if self.scale_ is None else scales(self.scale_, self._least_scale, X)

    def _model_outputs(self, X: object) -> tuple[Floats, RowInputs]:
        X = self._batch(X)[0]
        return numbers(self.estimator_, X), RowInputs(scale=self._scale(X))

    @takes_levels
    @named_keywords
    def predict_interval(
        self, X: ModelInput, alpha: Alpha | None = None, **options: Unpack[CoverageOptions]
    ) -> Intervals:
        """Return an interval for each row.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            alpha: A level in place of the estimator's own. A list of them gives a `ByLevel`.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            conditions: Shape (rows, columns). Each row's conditions, if the hold-out had them.
            weights: Shape (rows,). Each row's density ratio, if the hold-out had them.
            confidence: Hold the coverage for this share of i.i.d. hold-outs, in all strata at once,
                and not on average. That is a training-conditional guarantee.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
                By default that is done only if `fit` had groups.

        Returns:
            The `Intervals`, in the order of the rows.

        Raises:
            NotFittedError: Before `fit`.
            ShiftError: If the model's outputs on the batch are unlike those on unseen training
                rows.

        Examples:
            >>> import demur
            >>> from sklearn.linear_model import Ridge
            >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
            >>> model = demur.SplitConformalRegressor(Ridge(), random_state=0).fit(X, y)
            >>> model.predict_interval([[10]]).upper.round()
            array([12.])
        """
        X, level = self._batch(X, alpha, options)
        predictions, passed = numbers(self.estimator_, X), self._passed(options)
        predict = partial(self.predictor_.predict, predictions, scale=self._scale(X), **passed)
        return by_level(level, lambda one: self._told(predict(one)))
