"""The columns that go with X in `fit`, checked."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target

from demur.base.errors import InputError
from demur.base.text import some
from demur.estimators.rows import row_count
from demur.inputs.arrays import (
    Array,
    Floats,
    as_numbers,
    check_length,
    one_per_row,
    refuse_unlabelled,
    to_numpy,
)
from demur.inputs.factorize import factorize
from demur.inputs.labels import is_missing


def check_rows(values: object, name: str, rows: int) -> None:
    check_length(row_count(values), name, rows, of="X has")


def checked_column(values: object, name: str, rows: int) -> Array:
    check_rows(column := one_per_row(to_numpy(values, name), name), name, rows)
    return column


def _target(y: object, rows: int) -> Array:
    values = to_numpy(y, "y")
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported: y must hold labels or real numbers.")
    column = checked_column(values, "y", rows)
    if values.ndim == 2:
        column_or_1d(np.zeros((1, 1)), warn=True)  # scikit-learn's estimators all warn of this
    if rows == 0:
        raise InputError("X and y have no rows.")
    return column


def checked_numbers(y: object, rows: int) -> Floats:
    numbers = as_numbers(_target(y, rows), "y")
    refuse_unlabelled(~np.isfinite(numbers), "is NaN or infinite")
    return numbers


def checked_labels(y: Any, rows: int) -> tuple[Array, Array]:
    """Return the labels, and their classes in scikit-learn's order."""
    labels = _target(y, rows)
    # In a list of text, NumPy would make NaN the label "nan".
    codes, distinct = factorize(y if isinstance(y, list) and np.ndim(y[0]) == 0 else labels, "y")
    missing = np.array([is_missing(label) for label in distinct])
    if missing.any():
        refuse_unlabelled(missing[codes])
    if labels.dtype == object and not isinstance(distinct[0], str):
        labels = np.array(distinct)[codes]
    try:
        classes = np.unique(np.array(distinct, labels.dtype))
        with np.errstate(invalid="ignore"):
            kind = type_of_target(np.repeat(classes, 2), "y")
    except (TypeError, ValueError):
        kind = "unknown"
    if kind not in ("binary", "multiclass"):
        raise InputError(
            f"Unknown label type: {kind}.",
            f"Classes must be all text or all whole numbers, but y holds {some(distinct)}. For a "
            "continuous target, use a regressor.",
        )
    return labels, classes
