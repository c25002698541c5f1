"""The words in which a kernel's loop can take all its rows at once, when it runs as Python.

Compiled, `for row in each(n)` is a plain loop. As Python it runs once, with `row` an array of all
the rows, so each line is a NumPy operation. The body of such a loop must therefore not branch on a
row's values, nor read what another row wrote. `across` does the same for the columns of a row.
`compiling.py` has the compiled form of each word.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np


def each(rows: int) -> Iterable[Any]:
    """Go through `range(rows)`, in no order."""
    return (np.arange(rows),) if rows else ()


def each_sliced(start: int, stop: int) -> Iterable[Any]:
    """As `each`, for a variable that only indexes. As Python it is a slice, and so no copy."""
    return (slice(start, stop),)


def outer(one: Any, other: Any) -> Any:
    """Return `one * other`, where they are of an outer and an inner `each_sliced`."""
    return np.multiply.outer(one, other)


def each_by(keys: Any) -> Iterable[tuple[Any, Any]]:
    """Go through `enumerate(keys)`, in no order. The body may branch on the key."""
    return ((np.flatnonzero(keys == key), key) for key in np.unique(keys))


def tile(rows: int) -> int:
    """Return how many rows to work on together: compiled, `rows`, which fit the nearest cache."""
    return max(rows, 1 << 13)


def either(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true if condition else if_false`, with no branch. Both are worked out."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def larger(running: Any, value: Any) -> Any:
    """Return the larger float, in the type of `running`, which must not be NaN. `value` may be."""
    return np.fmax(running, value, dtype=np.result_type(running))


def smaller(running: Any, value: Any) -> Any:
    """Return the smaller float, as `larger` does."""
    return np.fmin(running, value, dtype=np.result_type(running))


def count(condition: Any) -> int:
    """Return in how many of the rows at hand a condition holds: compiled, 0 or 1."""
    return int(np.count_nonzero(condition))


def fold_at(combine: Any, totals: Any, place: Any, value: Any) -> None:
    """Do `totals[place] = combine(totals[place], value)`, where rows may share a place."""
    combine.at(totals, place, value)


def across(start: Any, stop: Any) -> Iterable[Any]:
    """Go through `range(start, stop)` inside an `each`, taking all the columns at once as well.

    Only `fold` and `scan` carry a value from one column to the next. Where the bounds differ by
    row, each row is given the others' columns too, and the body must leave those alone.
    """
    columns = np.arange(np.asarray(start).min(), np.asarray(stop).max())
    return (columns[:, None],) if len(columns) else ()


def fold(combine: Any, so_far: Any, value: Any) -> Any:
    """Return `combine(so_far, value)` in an `across`, for use after the last column."""
    if combine is np.add and value.dtype.kind == "f":  # `reduce` may add in pairs
        return scan(combine, so_far, value)[-1]
    return combine(so_far, _UFUNCS.get(combine, combine).reduce(value))


def scan(combine: Any, so_far: Any, value: Any) -> Any:
    """Return `combine(so_far, value)` in an `across`, for use at this column."""
    value = np.concatenate([combine(so_far, value[:1]), value[1:]])
    return _UFUNCS.get(combine, combine).accumulate(value)


_UFUNCS = {larger: np.fmax, smaller: np.fmin}
