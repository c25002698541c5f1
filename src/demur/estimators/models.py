"""Training the user's model on some rows, and reading its outputs."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
lazy from scipy.special import softmax
lazy from sklearn.base import clone
lazy from sklearn.dummy import DummyClassifier
lazy from sklearn.frozen import FrozenEstimator
lazy from sklearn.pipeline import Pipeline

from demur.base.errors import InputError, warn
from demur.base.public import Public
from demur.estimators.rows import ModelInput, row_count, take, take_each
from demur.inputs.arrays import Array, Codes, Floats, Integers, as_numbers, to_numpy


class Model(Protocol):
    """A scikit-learn estimator, or any that follows its conventions."""

    def fit(self, X: Any, y: Any, /) -> object: ...


@dataclass(frozen=True)
class TrainingRows:
    """Labelled rows, with the arguments of `fit` for each role that a model has.

    `classes` is None for regression. Rows with one number in `units` are a group, or copies, and it
    is None where every row stands alone.
    """

    X: Any
    y: Array
    classes: Array | None = None
    params: dict[str, dict[str, Any]] = field(default_factory=dict)
    groups: Array | None = None
    units: Integers | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Integers) -> TrainingRows:
        params = {role: take_each(given, rows, len(self)) for role, given in self.params.items()}
        groups, units = (None if keys is None else keys[rows] for keys in (self.groups, self.units))
        return TrainingRows(take(self.X, rows), self.y[rows], self.classes, params, groups, units)

    @property
    def codes(self) -> Codes:
        """The position of each label in `classes`, which must be sorted."""
        assert self.classes is not None
        return np.searchsorted(self.classes, self.y).astype(np.int32)

    def without(self, rows: Integers) -> TrainingRows:
        kept = np.ones(len(self), bool)
        kept[rows] = False
        return self[np.flatnonzero(kept)]


def is_frozen(model: object) -> bool:
    """Tell whether a model is trained already. In a pipeline, every step must be."""
    if isinstance(model, Pipeline):
        return all(is_frozen(step) for _, step in model.steps if step not in (None, "passthrough"))
    return isinstance(model, FrozenEstimator)


def refuse_frozen(model: object, method: str, hint: str) -> None:
    if is_frozen(_last_step(model)):
        problem = f"{method} trains the model many times, so it cannot take a FrozenEstimator."
        raise InputError(problem, hint)


def warn_if_trained(role: str, model: object) -> None:
    """Someone who hands over a trained model may have given only the rows to calibrate it on."""
    last = _last_step(model)
    if not is_frozen(last) and vars(last).keys() & {"n_features_in_", "classes_"}:
        warn(
            f"{role} is trained already, but a fresh copy will be trained on these rows. To keep "
            "it as it is, pass FrozenEstimator(model); to silence this, pass clone(model)."
        )


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def train(model: Any, data: TrainingRows, role: str = "estimator") -> Any:
    """Return a copy of the model, trained on the rows."""
    params = data.params.get(role, {})
    trained = clone(model)
    try:
        trained.fit(data.X, data.y, **params)
    except ValueError:
        # A part of the rows may lack a rare class. Many models then refuse to train on a single
        # class, and some on class numbers with a gap.
        present = None if data.classes is None else np.unique(data.y)
        if data.classes is None or present is None or len(present) == len(data.classes):
            raise
        if len(present) == 1:
            return DummyClassifier().fit(data.X, data.y)
        numbers = np.searchsorted(present, data.y)
        return RenumberedClassifier(clone(model).fit(data.X, numbers, **params), present)
    return trained


@dataclass(frozen=True)
class RenumberedClassifier(Public):
    """Stands among an estimator's fitted models for one that refused a gap in its class numbers.

    Attributes:
        model: The model, trained on the positions of the classes that its rows had.
        classes_: Those classes, of shape (classes,).

    Examples:
        >>> import demur, numpy as np
        >>> from sklearn.dummy import DummyClassifier
        >>> model = DummyClassifier().fit([[0]] * 3, [0, 1, 1])
        >>> demur.RenumberedClassifier(model, np.array([0, 2])).predict([[0]])
        array([2])
    """

    model: Any
    classes_: Array

    def predict(self, X: ModelInput) -> Array:
        """Return the model's labels, as the classes that they stand for."""
        labels: Array = self.classes_[self.model.predict(X)]
        return labels

    def predict_proba(self, X: ModelInput) -> Floats:
        """Return rows × `classes_` of probabilities."""
        return _own_probabilities(self.model, X)


def numbers(model: Any, X: object) -> Floats:
    """Return a regressor's predictions."""
    rows = row_count(X)
    return as_numbers(model.predict(X), "The model's prediction", rows) if rows else np.empty(0)


def probabilities(model: object, X: object, classes: Array) -> Floats:
    """Return rows × classes, with 0 for a class that the model did not meet in training."""
    if not row_count(X):
        return np.empty((0, len(classes)))
    own = _own_probabilities(model, X)
    met = np.asarray(getattr(model, "classes_", classes))
    if own.shape[1:] != met.shape:
        raise InputError(
            f"{type(model).__name__} must give one score for each of its {len(met):,} classes, "
            f"but its scores have the shape {own.shape}."
        )
    if np.array_equal(met, classes):
        return own
    column_of = {label: column for column, label in enumerate(classes.tolist())}
    aligned = np.zeros((len(own), len(classes)), own.dtype)
    aligned[:, [column_of[label] for label in met.tolist()]] = own
    return aligned


def _own_probabilities(model: object, X: object) -> Floats:
    if hasattr(model, "predict_proba"):
        return to_numpy(model.predict_proba(X), "predict_proba")
    if not hasattr(model, "decision_function"):
        raise InputError(
            f"{type(model).__name__} has neither predict_proba nor decision_function, so it gives "
            "no scores.",
            "Use a model that has one; SelectiveClassifier also takes it as scorer=.",
        )
    # The guarantees hold for any score, so these need not be calibrated.
    margins = np.asarray(model.decision_function(X), np.float64)
    if margins.ndim == 1:
        margins = np.column_stack([np.zeros(len(margins)), margins])
    softened: Floats = softmax(margins, axis=1)
    return softened
