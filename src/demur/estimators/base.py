"""What every estimator shares: checking the rows, routing their metadata, and plain prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, ClassVar, Self, cast, get_type_hints

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin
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

from demur.base.errors import InputError, warn
from demur.base.levels import exact_level
from demur.base.public import Public
from demur.base.ranks import rows_needed
from demur.base.text import counted, some
from demur.estimators.copies import find_sources
from demur.estimators.ensembles import Ensemble
from demur.estimators.models import TrainingRows, is_frozen, probabilities
from demur.estimators.rows import (
    ModelInput,
    checked_column,
    checked_labels,
    checked_numbers,
    pickable,
    row_count,
)
from demur.inputs.arrays import Array, ArrayLike, Floats, Integers
from demur.inputs.classes import given_classes
from demur.inputs.factorize import factorize
from demur.inputs.order import check_same_order
from demur.inputs.outputs import OutputFormat, RowInputs
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import Alpha, Groups
from demur.intervals.residuals import UNBOUNDED
from demur.intervals.result import Intervals, IntervalSummary
from demur.online.windows import Window
from demur.protocol.guarantee import Guarantee, Unit
from demur.saving import schemas
from demur.saving.convert import check_version, rebuilt, to_state
from demur.sets.scorer import SetScorer
from demur.shift.check import ReadSignals, ShiftCheck
from demur.shift.harm import coverage_promise


class Wrapper(Public, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that trains copies of a model. Subclasses give `_fit`."""

    # Sample weights are the models' to ask for. The rest are the wrapper's own.
    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED, "groups": True}
    # From scikit-learn 1.10 a model asks for weights unbidden, so scoring must take them too.
    __metadata_request__score: ClassVar = {"sample_weight": True}

    estimator: Any
    alpha: Any
    estimator_: Any
    # What fitting leaves beside the public attributes, as `schemas.Estimator` pickles it.
    _fitted: bool = False
    _unit: Unit
    _range: tuple[float, float]
    _format: OutputFormat
    _scorer: SetScorer
    _fold_scores: SortedScores
    _ensemble: Ensemble | None
    _shift_check: ShiftCheck | None
    _training: TrainingRows
    _errors: list[Window]

    def fit(
        self,
        X: ModelInput,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Train and calibrate.

        Args:
            X: Shape (rows, features), or any other form that the model takes.
            y: Shape (rows,). The labels.
            sample_weight: Shape (rows,). A weight a row, for training only: every row calibrates
                alike.
            groups: Shape (rows,). One key a row, such as a patient. A model is never calibrated on
                a group that it trained on, and the guarantee is for a random row of a new group.
                Without them, the copies of a row are treated as a group.
            **params: Passed to the model's `fit`, and sliced where they have one value a row.

        Returns:
            This estimator.

        Raises:
            InputError: If an option or the rows cannot be used.

        Examples:
            >>> import demur
            >>> from sklearn.linear_model import Ridge
            >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
            >>> model = demur.CrossConformalRegressor(Ridge(), random_state=0).fit(X, y)
            >>> len(model.residuals_)
            80
        """
        self._fit(self._start(X, y, sample_weight, groups, params))
        self._fitted = True
        return self

    def _fit(self, data: TrainingRows) -> None:
        raise NotImplementedError

    def _models(self) -> dict[str, Any]:
        """Return the models to train, by their role."""
        return {"estimator": self.estimator}

    def _labelled(self, X: object, y: object) -> TrainingRows:
        """Check the labels, and the options that depend on them."""
        raise NotImplementedError

    def _start(
        self,
        X: object,
        y: object,
        sample_weight: object,
        groups: object,
        params: dict[str, object],
        **columns: object,
    ) -> TrainingRows:
        """Refuse what can be refused before a long fit, and return the rows."""
        self._fitted = False  # a failed fit must not leave half of the last one
        for role, model in self._models().items():
            _check_model(role, model)
        if y is None:
            problem = "requires y to be passed, but the target y is None."
            raise InputError(f"{type(self).__name__} {problem}")
        given = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
        check_same_order(given | params | columns)
        data = self._labelled(pickable(X), y)
        if sample_weight is not None:
            params["sample_weight"] = checked_column(sample_weight, "sample_weight", len(data))
        if groups is not None:
            groups = checked_column(groups, "groups", len(data))
        data = replace(data, params=self._route(params, groups), groups=groups)
        found = self._find_units(data)
        self._unit = "row" if found is None else "source" if groups is None else "group"
        return replace(data, units=found)

    def _find_units(self, data: TrainingRows) -> Integers | None:
        if data.groups is None:
            return find_sources(data.X, data.y)
        codes, distinct = factorize(data.groups, "groups")
        return codes.astype(np.int64) if len(distinct) < len(data) else None

    def _route(self, params: dict[str, object], groups: object) -> dict[str, dict[str, Any]]:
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

    def predict(self, X: ModelInput) -> Array:
        """Return the model's plain predictions, which carry no guarantee.

        Args:
            X: Shape (rows, features), or any other form that the model takes.

        Returns:
            Shape (rows,).

        Raises:
            NotFittedError: Before `fit`.

        Examples:
            >>> import demur
            >>> from sklearn.linear_model import Ridge
            >>> X, y = [[n] for n in range(80)], [n + n % 3 for n in range(80)]
            >>> model = demur.CrossConformalRegressor(Ridge(), random_state=0).fit(X, y)
            >>> model.predict([[10]]).round()
            array([11.])
        """
        self._check_fitted()
        return cast(Array, self.estimator_.predict(X))

    def _batch(
        self, X: object, alpha: Alpha | None = None, beside: Mapping[str, object] | None = None
    ) -> tuple[Any, Any]:
        """Return new rows, and the level to use on them. `beside` are the other arguments."""
        self._check_fitted()
        if beside:
            check_same_order({"X": X, **beside})
        return pickable(X), self.alpha if alpha is None else alpha

    def _allows(self, allow_shift: bool | None) -> bool:
        """Unless told, only report a shift among groups: the check takes rows as independent."""
        return self._has_groups if allow_shift is None else allow_shift

    @property
    def _has_groups(self) -> bool:
        return self._unit in ("group", "row of a group")

    def _worded(self, guarantee: Guarantee) -> Guarantee:
        return guarantee if self._unit == "row" else replace(guarantee, unit=self._unit)

    def _screen(
        self, read: ReadSignals, X: object, allow_shift: bool | None, levels: Sequence[Fraction]
    ) -> str | None:
        """Check new rows against the out-of-fold outputs of an estimator that has no hold-out."""
        check, promise = self._shift_check, partial(coverage_promise, levels)
        return (
            check.screen(read, row_count(X), self._allows(allow_shift), promise) if check else None
        )

    def _calibrated(self) -> Any:
        """Return the selector or predictor, for `check` and `Monitor`."""
        raise InputError(
            f"A {type(self).__name__} cannot be checked or monitored. That takes the hold-out of a "
            "SelectiveClassifier, or of split sets or intervals, to compare new rows with.",
            "Measure it on the new rows with demur.metrics.",
        )

    def _model_outputs(self, X: object) -> tuple[ArrayLike, RowInputs]:
        raise NotImplementedError

    def _check_fitted(self) -> None:
        if not self._fitted:  # asking first skips a slow look at the model's tags
            check_is_fitted(self)

    @property
    def n_features_in_(self) -> int:
        return int(self._first_model.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        return cast(Array, self._first_model.feature_names_in_)

    @property
    def _first_model(self) -> Any:
        return self.estimator_ if hasattr(self, "estimator_") else self.estimators_[0]

    def __getstate__(self) -> dict[str, object]:
        state = dict(vars(self))
        fields = [name for name in schemas.Estimator.__struct_fields__ if f"_{name}" in state]
        own = to_state({name: state.pop(f"_{name}") for name in fields}, schemas.Estimator)
        return state | {"_saved": (schemas.VERSION, {name: own[name] for name in fields})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_saved" not in state:
            raise InputError("This pickle is of demur 0.1.0.", "Open it with demur.upgrade(path).")
        version, own = state.pop("_saved")
        check_version(version, "The pickle")
        saved, types = rebuilt(own, schemas.Estimator), get_type_hints(Wrapper)
        for name in own:
            state[f"_{name}"] = rebuilt(getattr(saved, name), types.get(f"_{name}", object))
        for name, value in state.items():
            setattr(self, name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        model = next(iter(self._models().values()))
        if hasattr(model, "__sklearn_tags__"):
            inner = get_tags(model)
            tags.input_tags = inner.input_tags
            tags.target_tags.positive_only = inner.target_tags.positive_only
        return tags


class Regressor(RegressorMixin, Wrapper):  # type: ignore[misc]
    def _labelled(self, X: object, y: object) -> TrainingRows:
        exact_level(self.alpha)
        return TrainingRows(X, checked_numbers(y, row_count(X)))

    def _intervals(
        self, bounds: Floats, guarantee: Guarantee, shift: str | None = None
    ) -> Intervals:
        """Return 2 × rows of bounds within the target's known range. NaN rules nothing out."""
        if (unscored := np.isnan(bounds[0])).any():
            warn(IntervalSummary.of_unscored(int(unscored.sum())))
            bounds[:, unscored] = [[-np.inf], [np.inf]]
        lower, upper = bounds if self._range == UNBOUNDED else bounds.clip(*self._range)
        return Intervals(lower, upper, guarantee=self._worded(guarantee), shift=shift)


def _gives_probabilities(wrapper: Wrapper) -> bool:
    return hasattr(getattr(wrapper, "estimator_", wrapper.estimator), "predict_proba")


class Classifier(ClassifierMixin, Wrapper):  # type: ignore[misc]
    classes_: Array

    def _labelled(self, X: object, y: object) -> TrainingRows:
        y, found = checked_labels(y, row_count(X))
        # A trained model keeps its classes, and the score layer deals with labels that it lacks.
        models = self._models().values()
        known = [getattr(m, "classes_", found) if is_frozen(m) else found for m in models]
        self.classes_ = np.asarray(known[0]) if len(known) == 1 else np.union1d(*known)
        if len(self.classes_) < 2:
            raise InputError.about(
                "y", f"holds only one class, {some(found.tolist())}, of two needed."
            )
        self._check_levels()
        return TrainingRows(X, y, self.classes_)

    def _check_levels(self) -> None:
        Groups.from_by(getattr(self, "by", None), given_classes(self.classes_)).levels(self.alpha)

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ModelInput) -> Floats:
        """Return the model's own probabilities, in the order of `classes_`."""
        self._check_fitted()
        return probabilities(self.estimator_, pickable(X), self.classes_)


def warn_if_too_few(
    rows: int, alpha: Fraction, outcome: str, group: str = "", unit: Unit = "row"
) -> None:
    if rows < rows_needed(alpha):
        noun = {"group": "group", "source": "distinct row"}.get(unit, "row")
        warn(
            f"At this level, {rows_needed(alpha):,} {noun}s are needed. With "
            f"{counted(rows, noun if noun != 'row' else 'training row')}{group}, {outcome}."
        )


def _check_model(role: str, model: object) -> None:
    if isinstance(model, type) or not hasattr(model, "fit"):
        problem = f"must be a scikit-learn model, with its brackets as in Ridge(), not {model!r}."
        raise InputError.about(role, problem)
    tagged = not is_frozen(model) and hasattr(model, "__sklearn_tags__")
    if tagged and get_tags(model).input_tags.pairwise:
        raise InputError.about(
            role,
            "takes a precomputed kernel or distances, whose rows cannot be split.",
            "Give it the kernel as a function, or train it first and pass FrozenEstimator(model).",
        )


def _unrouted(model: object, params: dict[str, object], *, own: bool) -> dict[str, object]:
    """Return a model's arguments without metadata routing. The main model gets all that are named
    for it, and a second model those that its `fit` names."""
    splitter = getattr(model, "cv", None)
    routing = get_routing_for_object(splitter) if hasattr(splitter, "split") else None
    takes_groups = routing is not None and bool(routing.consumes("split", ["groups"]))
    return {
        name: value
        for name, value in params.items()
        if (takes_groups if name == "groups" else own) or has_fit_parameter(model, name)
    }
