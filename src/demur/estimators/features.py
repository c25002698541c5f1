"""Any table as numbers, and the classifiers that `estimate_weights` tries on them by default."""

from numbers import Real
from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from sklearn.ensemble import HistGradientBoostingClassifier
lazy from sklearn.feature_extraction.text import TfidfVectorizer
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.preprocessing import scale

from demur.estimators.rows import columns, row_count
from demur.inputs.arrays import Array, Floats
from demur.inputs.labels import is_missing

# Trees take a dense table, so they get only this many of the sparse columns: the fullest.
MOST_SPARSE_FOR_TREES = 50


def candidates(X: Any, seed: int | None) -> list[tuple[Any, Any]]:
    """Return classifiers with their features, simplest first. Each sees more kinds of shift.

    They are linear in the features, then in their squares too, which is exact for a normal feature
    whose spread changes, and then trees, for shapes and interactions. No step sees which rows are
    the batch's, so all the rows may share it.
    """
    numbers, marks = _encoded(X)
    gaps = np.isnan(numbers)
    plain = _standardised(numbers)
    others = [sparse.csr_array(gaps[:, gaps.any(axis=0)].astype(float)), marks]
    squares = [_standardised(plain**2), _scaled(marks.power(2))][: 1 + sparse.issparse(X)]
    fullest = np.argsort(-marks.count_nonzero(axis=0), kind="stable")[:MOST_SPARSE_FOR_TREES]
    linear = LogisticRegression(max_iter=1000)
    trees = HistGradientBoostingClassifier(
        max_iter=60, max_leaf_nodes=8, l2_regularization=10, random_state=seed
    )
    return [
        (linear, _beside(plain, *others)),
        (linear, _beside(plain, *others, *squares)),
        (trees, np.hstack([numbers, marks[:, fullest].toarray()])),
    ]


def _encoded(X: Any) -> tuple[Floats, Any]:
    """Return the numeric columns, with NaN for a gap, and the others as a sparse matrix."""
    numbers, marks = [], [sparse.csr_array((row_count(X), 0))]
    if sparse.issparse(X):
        (X := sparse.csr_array(X, dtype=float, copy=True)).data[~np.isfinite(X.data)] = 0
        marks.append(_scaled(X))
    else:
        for column in columns(X):
            if (values := numbers_or_none(column)) is None:
                texts = ["" if is_missing(cell) else str(cell) for cell in column]
                marks.append(_terms_of(texts))
            elif (known := np.isfinite(values)).any():
                numbers.append(np.where(known, values, np.nan))
    table = np.column_stack(numbers).astype(float) if numbers else np.zeros((row_count(X), 1))
    return table, sparse.csr_array(sparse.hstack(marks))


def numbers_or_none(column: Array) -> Floats | None:
    """Return a column of numbers or times, with NaN for a gap, or None if it holds others."""
    if column.dtype.kind in "mM":
        return np.where(np.isnat(column), np.nan, column.astype(np.int64))
    if column.dtype.kind in "biuf":
        return column
    cells = [np.nan if is_missing(cell) else cell for cell in column]
    return np.array(cells, np.float64) if all(isinstance(cell, Real) for cell in cells) else None


def _terms_of(texts: list[str]) -> Any:
    """A text is marked as a whole, which suits a category, and by each of its words."""
    terms = TfidfVectorizer(analyzer=lambda text: {text, *text.lower().split()}, use_idf=False)
    found = terms.fit_transform(texts)
    return found[:, found.count_nonzero(axis=0) > 1]


def _standardised(numbers: Floats) -> Floats:
    spread = np.nanstd(numbers, axis=0)
    centred = np.nan_to_num(numbers - np.nanmean(numbers, axis=0))
    return np.asarray(centred / np.where(spread, spread, 1))


def _scaled(matrix: Any) -> Any:
    return sparse.csr_array(scale(matrix, with_mean=False)) if matrix.shape[1] else matrix


def _beside(*parts: Any) -> Any:
    if any(sparse.issparse(part) and part.shape[1] for part in parts):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.hstack([part for part in parts if part.shape[1]])
