"""Rows of any X that a model takes, and their columns: checked, picked and joined."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np
lazy import pandas
lazy import polars
lazy from scipy import sparse
lazy from sklearn.utils import column_or_1d, indexable
lazy from sklearn.utils.multiclass import type_of_target

from demur.base.errors import InputError
from demur.base.text import some
from demur.inputs.arrays import (
    Array,
    ArrayLike,
    Floats,
    Integers,
    as_numbers,
    check_length,
    is_a,
    is_frame,
    one_per_row,
    refuse_unlabelled,
    to_numpy,
)
from demur.inputs.factorize import factorize
from demur.inputs.labels import is_missing

CHUNK_VALUES = 1 << 22


class HasShape(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


#: Whatever the model takes, with a row for each example: frames, texts and sparse matrices too.
ModelInput = ArrayLike | HasShape


def pickable(X: Any, name: str = "X") -> Any:
    """Return X in a form whose rows can be picked. Only a few sparse formats need to change."""
    if sparse.issparse(X):
        return X if X.format == "csc" else X.tocsr()
    if X is None or isinstance(X, str | bytes | Mapping) or np.isscalar(X):
        problem = f"must hold rows, as an array, a frame or a list does, not {type(X).__name__}."
        raise InputError.about(name, problem)
    if is_a(X, "polars", "LazyFrame"):
        raise InputError.about(name, "is a lazy frame.", "Call .collect() on it first.")
    if is_frame(X) or (isinstance(X, np.ndarray) and X.ndim):  # spares importing scikit-learn
        return X
    return indexable(list(X) if isinstance(X, Iterator) else X)[0]


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take(X: Any, rows: Integers | slice) -> Any:
    """Return some rows, by position."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if isinstance(rows, slice):
        return X[rows]
    if is_a(X, "pyarrow", "Table", "Array", "ChunkedArray"):
        return X.take(rows)
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows.tolist()]


def columns(X: Any) -> Iterator[Array]:
    """Yield each column of an X that is not sparse. Texts, or other objects, make one column."""
    if is_a(X, "pandas", "DataFrame"):
        yield from (column.to_numpy() for _, column in X.items())
    elif is_a(X, "polars", "DataFrame") or is_a(X, "pyarrow", "Table"):
        for column in X if is_frame(X) else X.columns:
            yield from columns(np.asarray(column))
    elif hasattr(X, "shape"):
        values = to_numpy(X, "X")
        yield from values.reshape(len(values), -1).T
    elif all(isinstance(row, list | tuple) and len(row) == len(X[0]) for row in X):
        yield from (np.fromiter((row[at] for row in X), object) for at in range(len(X[0])))
    else:
        yield np.fromiter(X, object)


def chunks(X: Any, width: int) -> Iterator[tuple[slice, Any]]:
    """Yield parts of X small enough that `width` numbers for each of their rows take 32 MB."""
    count, step = row_count(X), max(1, CHUNK_VALUES // width)
    for start in range(0, count, step):
        rows = slice(start, start + step)
        yield rows, X if count <= step else take(X, rows)


def one_a_row(value: Any, rows: int) -> bool:
    """Tell whether an argument of `fit` goes with the rows, and so is sliced with them."""
    if isinstance(value, str | bytes | Mapping):
        return False
    if hasattr(value, "shape"):
        return tuple(value.shape[:1]) == (rows,)
    return hasattr(value, "__len__") and len(value) == rows


def take_each(arguments: Mapping[str, object], rows: Integers, total: int) -> dict[str, Any]:
    """Return some rows of each argument that has a value for all `total`, and the others whole."""
    return {
        key: take(one, rows) if one_a_row(one, total) else one for key, one in arguments.items()
    }


def stack(first: Any, second: Any) -> Any:
    """Return the rows of `first` and then those of `second`. Frames are matched by name."""
    if sparse.issparse(first) or sparse.issparse(second):
        _check_widths(first, second)
        return sparse.vstack([first, second], format="csr")
    if is_frame(first) and is_frame(second):
        if differing := set(first.columns) ^ set(second.columns):
            raise InputError(f"Only one of the two frames has {some(sorted(differing, key=str))}.")
        second = second[list(first.columns)]
    if is_a(first, "pandas", "DataFrame", "Series"):
        return _stack_pandas(first, second)
    if is_a(first, "polars", "DataFrame") and is_a(second, "polars", "DataFrame"):
        return polars.concat([first, second], how="vertical_relaxed")
    if not hasattr(first, "shape"):
        return [*first, *(np.asarray(second) if is_frame(second) else second)]
    first, second = np.asarray(first), np.asarray(second)
    _check_widths(first, second)
    return np.concatenate([first, second])


def _stack_pandas(first: Any, second: Any) -> Any:
    if not isinstance(second, type(first)):
        second = np.asarray(second)
        _check_widths(first, second)
        names = {"columns": first.columns} if first.ndim == 2 else {}
        second = type(first)(second, **names)
    both = pandas.concat([first, second], ignore_index=True)
    if first.ndim == 1:
        return both
    # pandas turns categories that differ into plain objects, which the model may not take.
    categorical = first.select_dtypes("category").columns
    return both.astype(dict.fromkeys(categorical, "category")) if len(categorical) else both


def _check_widths(first: Any, second: Any) -> None:
    if np.shape(first)[1:] != np.shape(second)[1:]:
        raise InputError(
            f"The two sets of rows must have the same features, but their shapes are "
            f"{np.shape(first)} and {np.shape(second)}."
        )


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
    except TypeError, ValueError:
        kind = "unknown"
    if kind not in ("binary", "multiclass"):
        raise InputError(
            f"Unknown label type: {kind}.",
            f"Classes must be all text or all whole numbers, but y holds {some(distinct)}. For a "
            "continuous target, use a regressor.",
        )
    return labels, classes
