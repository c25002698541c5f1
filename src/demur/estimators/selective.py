"""A classifier that answers where it can be trusted, and abstains elsewhere."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self, Unpack

from demur.base.public import named_keywords
from demur.estimators.base import Classifier
from demur.estimators.folds import Seed
from demur.estimators.models import Model, probabilities, train
from demur.estimators.rows import ModelInput, row_count
from demur.estimators.split import Split, SplitWrapper
from demur.inputs.arrays import Array, ArrayLike, Floats
from demur.inputs.outputs import SideInputs
from demur.inputs.strata import Alpha, By
from demur.protocol.counts import Counts
from demur.selection.decisions import Decisions
from demur.selection.selector import DecideOptions, Selector
from demur.sets.scores import Method


@dataclass(repr=False, eq=False)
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

    estimator: Model
    _: KW_ONLY
    alpha: Alpha = 0.05
    scorer: Model | None = None
    by: By = None
    refine: bool = False
    sets: Method | None = None
    holdout_size: float = 0.25
    random_state: Seed = None

    def _models(self) -> dict[str, Any]:
        return super()._models() | ({} if self.scorer is None else {"scorer": self.scorer})

    def fit(  # type: ignore[override]
        self,
        X: ModelInput,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        extra: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Split the rows at random, train on one part, and calibrate on the other.

        `segments` and `extra` are as in `Selector`, and the rest as in `SplitConformalClassifier`.
        """
        data = self._start(X, y, sample_weight, groups, params)
        return self._fit_split(data, segments=segments, extra=extra)

    def _calibrate(self, split: Split) -> None:
        self.estimator_ = train(self.estimator, split.training)
        self.scorer_ = None if self.scorer is None else train(self.scorer, split.training, "scorer")
        # A model's label need not be its likeliest class, as after threshold tuning.
        self._suggests = self.scorer is not None or not self.refine
        scores, predicted = self._outputs(split.holdout.X)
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

    def _outputs(self, X: object) -> tuple[Floats, Array | None]:
        scorer = self.estimator_ if self.scorer_ is None else self.scorer_
        scores = probabilities(scorer, X, self.classes_)
        if not self._suggests:
            return scores, None
        return scores, self.estimator_.predict(X) if row_count(X) else self.classes_[:0]

    @named_keywords
    def decide(
        self, X: ModelInput, alpha: Alpha | None = None, **options: Unpack[DecideOptions]
    ) -> Decisions:
        X, level = self._batch(X, alpha)
        options["allow_shift"] = self._allows(options.get("allow_shift", False))
        scores, predicted = self._outputs(X)
        return self.selector_.decide(scores, level, predicted=predicted, **options)

    @named_keywords
    def count(self, X: ModelInput, **inputs: Unpack[SideInputs]) -> Counts:
        scores, predicted = self._outputs(self._batch(X)[0])
        return self.selector_.count(scores, predicted=predicted, **inputs)
