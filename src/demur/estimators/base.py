"""What every estimator shares: checking the rows, routing their metadata, and plain prediction."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import (
    UNUSED,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from demur.base.errors import InputError
from demur.base.levels import exact_level
from demur.estimators.folds import draw_folds, fold_of_row
from demur.estimators.models import Data, is_frozen, probabilities
from demur.estimators.results import plus_promise
from demur.estimators.rows import pickable, row_count
from demur.estimators.targets import checked_column, checked_labels, checked_numbers
from demur.inputs.arrays import Floats, Integers
from demur.inputs.classes import given_classes
from demur.inputs.strata import Groups


class Wrapper(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that trains copies of a model. Subclasses give `_fit`."""

    # Sample weights are the models' to ask for. The rest are the wrapper's own.
    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED, "groups": True}

    estimator: Any
    alpha: Any
    estimator_: Any

    def fit(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Train and calibrate.

        Args:
            X: The features, in any form that the model takes.
            y: The labels.
            sample_weight: A weight a row, for training only: every row calibrates alike.
            groups: One key a row, such as a patient. A model is never calibrated on a group that
                it trained on, unless `cv` is a splitter that ignores groups.
            **params: Passed to the model's `fit`, and sliced where they have one value a row.
        """
        data = self._start(X, y, sample_weight, groups, params)
        self.estimator_ = self._fit(data)
        return self

    def _fit(self, data: Data) -> Any:
        """Calibrate, and return the model that `predict` uses."""
        raise NotImplementedError

    def _models(self) -> dict[str, Any]:
        """Return the models to train, by their role."""
        return {"estimator": self.estimator}

    def _labelled(self, X: Any, y: Any) -> Data:
        """Check the labels, and the options that depend on them."""
        raise NotImplementedError

    def _start(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, params: dict[str, Any]
    ) -> Data:
        """Refuse what can be refused before a long fit, and return the rows."""
        self.__dict__.pop("estimator_", None)  # a failed fit must not leave half of the last one
        for role, model in self._models().items():
            _check_model(role, model)
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        data = self._labelled(pickable(X), y)
        if sample_weight is not None:
            params["sample_weight"] = checked_column(sample_weight, "sample_weight", len(data))
        if groups is not None:
            groups = checked_column(groups, "groups", len(data))
        self._grouped = groups is not None
        return replace(data, params=self._route(params, groups), groups=groups)

    def _route(self, params: dict[str, Any], groups: Any) -> dict[str, dict[str, Any]]:
        grouped = params if groups is None else params | {"groups": groups}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **grouped)
            return {role: routed[role]["fit"] for role in self._models()}
        return {
            role: _unrouted(model, grouped, own=role not in ("scorer", "scale"))
            for role, model in self._models().items()
        }

    def get_metadata_routing(self) -> Any:
        """Return how `fit` hands metadata to the models."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(method_mapping=mapping, **self._models())

    def predict(self, X: Any) -> Any:
        """Return the model's plain predictions, which carry no guarantee."""
        self._check_fitted()
        return self.estimator_.predict(X)

    def _batch(self, X: Any, alpha: Any) -> tuple[Any, Any]:
        """Return new rows, and the level to use on them."""
        self._check_fitted()
        return pickable(X), self.alpha if alpha is None else alpha

    def _with_leeway(self, options: dict[str, Any]) -> dict[str, Any]:
        """Only report a shift where rows come in groups: the check takes them as independent."""
        return options | {"allow_shift": True} if self._grouped else options

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # asking first skips a slow look at the model's tags
            check_is_fitted(self)

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        model = next(iter(self._models().values()))
        if hasattr(model, "__sklearn_tags__"):
            inner = get_tags(model)
            tags.input_tags = inner.input_tags
            tags.target_tags.positive_only = inner.target_tags.positive_only
        return tags


class Regressor(RegressorMixin, Wrapper):  # type: ignore[misc]
    def _labelled(self, X: Any, y: Any) -> Data:
        exact_level(self.alpha)
        return Data(X, checked_numbers(y, row_count(X)))


def _gives_probabilities(wrapper: Wrapper) -> bool:
    return hasattr(getattr(wrapper, "estimator_", wrapper.estimator), "predict_proba")


class Classifier(ClassifierMixin, Wrapper):  # type: ignore[misc]
    classes_: NDArray[Any]

    def _labelled(self, X: Any, y: Any) -> Data:
        y, found = checked_labels(y, row_count(X))
        # A trained model keeps its classes, and the score layer deals with labels that it lacks.
        models = self._models().values()
        known = [getattr(m, "classes_", found) if is_frozen(m) else found for m in models]
        self.classes_ = np.asarray(known[0]) if len(known) == 1 else np.union1d(*known)
        if len(self.classes_) < 2:
            raise InputError(f"y holds only one class, {y[:1].tolist()[0]!r}, and two are needed.")
        Groups.from_by(getattr(self, "by", None), given_classes(self.classes_)).levels(self.alpha)
        return Data(X, y, self.classes_)

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Return the model's own probabilities, in the order of `classes_`."""
        self._check_fitted()
        return probabilities(self.estimator_, pickable(X), self.classes_)


class CrossWrapper(Wrapper):
    """An estimator that trains a model without each fold of `cv`."""

    cv: Any

    def _draw_folds(self, data: Data, rng: np.random.Generator) -> list[Integers]:
        folds = draw_folds(data, self.cv, rng)
        self.fold_of_row_, self._folds = fold_of_row(folds), len(folds)
        blind = isinstance(self.cv, int | np.integer | KFold | LeaveOneOut)
        self._even = data.groups is None and (blind or len(folds) == len(data))
        return folds

    def _cross_promise(self, noun: str, alpha: Fraction) -> str:
        return plus_promise(noun, alpha, len(self.fold_of_row_), self._folds, self._even)


def _check_model(role: str, model: Any) -> None:
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise InputError(
            f"{role} must be a scikit-learn model, with its brackets as in Ridge(), not {model!r}."
        )
    tagged = not is_frozen(model) and hasattr(model, "__sklearn_tags__")
    if tagged and get_tags(model).input_tags.pairwise:
        raise InputError(
            f"{role} takes a precomputed kernel or distances, whose rows cannot be split. Give it "
            "the kernel as a function, or train it first and pass FrozenEstimator(model)."
        )


def _unrouted(model: Any, params: dict[str, Any], *, own: bool) -> dict[str, Any]:
    """Return a model's arguments without metadata routing. The main model gets all that are named
    for it, and a second model those that its `fit` names."""
    splitter = getattr(model, "cv", None)
    takes_groups = hasattr(splitter, "split") and bool(
        get_routing_for_object(splitter).consumes("split", ["groups"])
    )
    return {
        name: value
        for name, value in params.items()
        if (takes_groups if name == "groups" else own) or has_fit_parameter(model, name)
    }
