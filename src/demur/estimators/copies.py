"""Telling copies of one row from rows that are equal by chance.

Copies must stay on one side of a split, and calibrate once. Chance ties must not: new rows tie with
the training rows just as often, so holding each value out whole would break exchangeability.
Copies still train, except in full conformal and the closed form of the jackknife+.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from demur.estimators.rows import columns
from demur.inputs.arrays import Array, Integers, Mask, to_numpy

# A repeat is no surprise where this many others like it were to be expected.
PLAUSIBLE = 0.05
# Rows that come this often on average take few values, whatever those are made of.
OFTEN = 8
# Fewer distinct rows than this are few, however seldom they come.
FEW = 10
# So many distinct rows do not all come in pairs, or in threes, by chance.
FEWEST_FOR_A_PATTERN = 20

#: Given some rows, a code for each of their values in one column.
Column = Callable[[Integers], Integers]


def find_sources(X: Any, y: Array) -> Integers | None:
    """Return a number for each row, which its copies share, or None if there are no copies."""
    rows, features = np.arange(len(y)), _equal_rows(X, len(y))
    if features is None:
        return None
    value = _joined(features, _codes(y))
    _, first, times = np.unique(value, return_index=True, return_counts=True)
    # A whole table may have been repeated, chance ties and all.
    repeats = int(np.gcd.reduce(times)) if len(times) >= FEWEST_FOR_A_PATTERN else 1
    by_chance = _by_chance(X, y, first, times // repeats)
    earlier = np.empty_like(rows)
    earlier[np.argsort(value, kind="stable")] = rows - np.repeat(times.cumsum() - times, times)
    source = _joined(value, np.where(by_chance[value], earlier // repeats, 0))
    return source if source.max() + 1 < len(y) else None


def _equal_rows(X: Any, count: int) -> Integers | None:
    """Return a code that equal rows share. One continuous column shows that there are none."""
    tied, code = np.arange(count), np.zeros(count, np.int64)
    for column in _columns(X):
        code = _joined(code, column(tied))
        shared = np.bincount(code)[code] > 1
        tied, code = tied[shared], code[shared]
        if not len(tied):
            return None
    found = np.arange(count) + count
    found[tied] = code
    return _codes(found)


def _by_chance(X: Any, y: Array, first: Integers, times: Integers) -> Mask:
    """Tell, of each distinct row, whether chance explains how many `times` it comes."""
    total = int(times.sum())
    # Chance makes the counts vary at least as a Poisson's do.
    if len(times) < FEW or (times.mean() >= OFTEN and times.var() >= times.mean() / 4):
        return np.ones(len(times), bool)

    def others(codes: Integers) -> Array:
        return np.asarray(np.bincount(codes, times)[codes] - times)

    # How many others to expect like each row: those that match it on the first columns, times the
    # chance that they match on the rest if those are independent.
    so_far = np.zeros(len(times), np.int64)
    expected = rest = np.maximum(others(so_far), 1)
    for codes in chain((column(first) for column in _columns(X)), [_codes(y[first])]):
        so_far = _joined(so_far, codes)
        expected = np.maximum(others(so_far), expected * others(codes) / rest)
        if not (expected[times > 1] >= PLAUSIBLE).any():
            break
    explained: Mask = (expected >= PLAUSIBLE) | (times >= max(OFTEN, math.sqrt(total)))
    # Columns depend on each other, so where chance explains most repeats it explains the rest.
    return explained | bool(2 * (times - 1)[explained].sum() >= (times - 1).sum())


def _columns(X: Any) -> Iterator[Column]:
    if not sparse.issparse(X):
        for values in columns(X):
            yield lambda rows, values=values: _codes(values[rows])  # type: ignore[misc]
        return
    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        (X := X.copy()).sum_duplicates()
    # Each row's n-th entry serves as a column. After one-hot encoding, that is the n-th variable.
    for nth in range(np.diff(X.indptr).max()):

        def entries(rows: Integers, nth: int = nth) -> Integers:
            held = X.indptr[rows] + nth < X.indptr[rows + 1]
            at = np.where(held, X.indptr[rows] + nth, 0)
            return _joined((X.indices[at] + 1) * held, _codes(X.data[at]) * held)

        yield entries


def _codes(values: Array) -> Integers:
    if values.dtype == object:
        code: dict[object, int] = {}
        return np.array([code.setdefault(_key(cell), len(code)) for cell in values], np.int64)
    return np.unique(values, return_inverse=True)[1]


def _key(cell: object) -> object:
    """Stand in for a cell that may be unhashable, or unequal to itself."""
    if isinstance(cell, str | int):
        return cell
    if isinstance(cell, list | tuple | dict):  # their repr would cut a long array short
        return tuple(map(_key, cell.items() if isinstance(cell, dict) else cell))
    return (to_numpy(cell, "X").tobytes() if hasattr(cell, "shape") else repr(cell),)


def _joined(first: Integers, second: Integers) -> Integers:
    return _codes(first.astype(np.int64) * (int(second.max()) + 1) + second)
