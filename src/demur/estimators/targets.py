"""The columns that go with X in `fit`, checked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target

from demur.base.errors import InputError
from demur.base.text import counted, some
from demur.estimators.rows import row_count
from demur.inputs.arrays import Floats, as_numbers, one_per_row, to_numpy
from demur.inputs.factorize import factorize
from demur.inputs.labels import is_missing


def checked_column(values: Any, name: str, rows: int) -> NDArray[Any]:
    column = one_per_row(to_numpy(values, name), name)
    check_rows(column, name, rows)
    return column


def check_rows(values: Any, name: str, rows: int) -> None:
    if (found := row_count(values)) != rows:
        raise InputError(f"{name} has {counted(found, 'row')}, but X has {rows:,}.")


def _target(y: Any, rows: int) -> NDArray[Any]:
    values = to_numpy(y, "y")
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported: y must hold labels or real numbers.")
    column = checked_column(values, "y", rows)
    if values.ndim == 2:
        column_or_1d(np.zeros((1, 1)), warn=True)  # scikit-learn's estimators all warn of this
    if rows == 0:
        raise InputError("X and y have no rows.")
    return column


def checked_numbers(y: Any, rows: int) -> Floats:
    numbers = as_numbers(_target(y, rows), "y")
    refuse_rows(~np.isfinite(numbers), "y is NaN or infinite", "Every row needs its true value.")
    return numbers


def checked_labels(y: Any, rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the labels, and their classes in scikit-learn's order."""
    labels = _target(y, rows)
    # In a list of text, NumPy would make NaN the label "nan".
    codes, distinct = factorize(y if isinstance(y, list) and np.ndim(y[0]) == 0 else labels, "y")
    missing = np.array([is_missing(label) for label in distinct])
    if missing.any():
        refuse_rows(missing[codes], "y has no label", "Every row needs its true label.")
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
            f"Unknown label type: {kind}. Classes must be all text or all whole numbers, but y "
            f"holds {some(distinct)}. For a continuous target, use a regressor."
        )
    return labels, classes


def refuse_rows(bad: NDArray[np.bool_], fault: str, mend: str) -> None:
    if bad.any():
        raise InputError(
            f"{fault} in {counted(int(bad.sum()), 'row')}, the first at position {bad.argmax()}. "
            f"{mend}"
        )


def checked_count(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}.")
    return int(value)
