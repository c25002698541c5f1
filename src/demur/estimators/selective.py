"""A classifier that answers where it can be trusted, and abstains elsewhere."""

from typing import Any, ClassVar, Self

from demur.estimators.base import Classifier
from demur.estimators.models import probabilities, train
from demur.estimators.rows import row_count
from demur.estimators.split import Split, SplitWrapper
from demur.inputs.strata import Alpha, By
from demur.selection import Counts, Decisions, Selector
from demur.sets.scores import Method


class SelectiveClassifier(Classifier, SplitWrapper):
    """Trains a classifier, and calibrates a `Selector` (PSP) on rows that it did not train on.

    The guarantee: if the rows of `fit` and of a batch are exchangeable, then in each group and
    segment the expected share of wrong labels among the accepted rows is at most alpha. The
    expectation is over all those rows, and a batch that accepts nothing has no errors.

    Args:
        estimator: The classifier that suggests labels. Put any pipeline or search inside it. A
            trained one goes in as `FrozenEstimator(model)`; once both models are, every row
            calibrates.
        alpha: The share of accepted rows that may be wrong, or a mapping from group to share.
        scorer: A second classifier, whose probability of each suggestion ranks the rows. It is
            needed where `estimator` has neither `predict_proba` nor `decision_function`.
        by, refine, sets: As in `Selector`. Refinement may change the suggestions.
        holdout_size: The share, or the number, of rows that calibrate.
        random_state: Decides the split and the selector's random choices.

    Attributes:
        estimator_, scorer_: The trained models.
        selector_: The `Selector` of their outputs.
        holdout_rows_: The positions of the rows that calibrated it.
    """

    __metadata_request__fit: ClassVar = {"extra": True}

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: Alpha = 0.05,
        scorer: Any = None,
        by: By = None,
        refine: bool = False,
        sets: Method | None = None,
        holdout_size: float = 0.25,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.scorer = scorer
        self.by = by
        self.refine = refine
        self.sets = sets
        self.holdout_size = holdout_size
        self.random_state = random_state

    def _models(self) -> dict[str, Any]:
        return super()._models() | ({} if self.scorer is None else {"scorer": self.scorer})

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        segments: Any = None,
        extra: Any = None,
        **params: Any,
    ) -> Self:
        """Split the rows at random, train on one part, and calibrate on the other.

        `segments` and `extra` are as in `Selector`, and the rest as in `SplitConformalClassifier`.
        """
        data = self._start(X, y, sample_weight, groups, params)
        return self._fit_split(data, segments=segments, extra=extra)

    def _calibrate(self, split: Split) -> Any:
        model = train(self.estimator, split.training)
        self.scorer_ = None if self.scorer is None else train(self.scorer, split.training, "scorer")
        # A model's label need not be its likeliest class, as after threshold tuning.
        self._suggests = self.scorer is not None or not self.refine
        scores, predicted = self._outputs(model, split.holdout.X)
        self.selector_ = Selector(
            scores,
            split.holdout.y,
            classes=self.classes_,
            predicted=predicted,
            by=self.by,
            seed=split.seed(),
            refine=self.refine,
            sets=self.sets,
            **split.options,
        )
        return model

    def _outputs(self, model: Any, X: Any) -> tuple[Any, Any]:
        scores = probabilities(model if self.scorer_ is None else self.scorer_, X, self.classes_)
        if not self._suggests:
            return scores, None
        return scores, model.predict(X) if row_count(X) else self.classes_[:0]

    def decide(self, X: Any, alpha: Alpha | None = None, **options: Any) -> Decisions:
        """Decide one whole batch. `options` are those of `Selector.decide`: `segments`, `extra`,
        `guard`, `allow_shift`, `set_alpha`, and `counts` for a batch in blocks."""
        X, level = self._batch(X, alpha)
        scores, predicted = self._outputs(self.estimator_, X)
        return self.selector_.decide(
            scores, level, predicted=predicted, **self._with_leeway(options)
        )

    def count(self, X: Any, **options: Any) -> Counts:
        """Count one block of a batch, as `Selector.count` does."""
        X = self._batch(X, None)[0]
        scores, predicted = self._outputs(self.estimator_, X)
        return self.selector_.count(scores, predicted=predicted, **options)
