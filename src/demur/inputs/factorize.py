"""A column of labels as small integers and its distinct values, without sorting it."""

import itertools
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from demur.base.errors import InputError
from demur.base.forks import check_polars_threads
from demur.base.kernels import kernel
from demur.base.lanes import count, each, each_sliced, fold_at
from demur.inputs.arrays import (
    Array,
    Codes,
    Integers,
    check_length,
    is_a,
    kernel_form,
    one_per_row,
    to_numpy,
    unwrapped,
)

# Whole numbers index a table directly if they span less than this, or less than there are rows.
DIRECT_RANGE = 1 << 16
FEWEST_TEXTS_FOR_POLARS = 3000  # fewer take less time than its calls do


def factorize(values: Any, name: str, rows: int | None = None) -> tuple[Codes, list[Hashable]]:
    """Return `codes` and `distinct`, where `distinct[codes[i]]` is row i, as a Python value."""
    if is_a(values, "pandas", "DataFrame") and values.shape[1] == 1:
        values = values.iloc[:, 0]
    elif is_a(values, "polars", "DataFrame") and values.width == 1:
        values = values.to_series()

    if is_a(values, "pandas", "Series", "Index"):
        check_length(len(values), name, rows)
        try:
            codes, distinct = values.factorize(use_na_sentinel=False)
        except TypeError:
            raise _not_labels(name) from None
        return codes.astype(np.int32), distinct.tolist()
    if is_a(values, "polars", "Series"):
        check_length(len(values), name, rows)
        if values.dtype.is_nested():
            raise _not_labels(name)
        if values.dtype == pl.String and len(values) < FEWEST_TEXTS_FOR_POLARS:
            values = np.array(values.to_list(), object)
        elif values.has_nulls() or not values.dtype.is_numeric():
            return _factorize_polars(values)
    if isinstance(values, list | tuple):  # asarray would turn a NaN among strings into "nan"
        if values and unwrapped(values[0]) is not values[0]:
            values = list(map(unwrapped, values))
        values = np.array(values, dtype=object)
    return _factorize_array(one_per_row(to_numpy(values, name), name, rows), name)


def distinct_rows(matrix: Array) -> tuple[Codes, Integers]:
    """Return a code for each row of 32- or 64-bit numbers, and the first row that has each code."""
    codes = np.empty(len(matrix), np.int32)
    return codes, _code_by_hash(kernel_form(matrix).view(np.uint32), codes)


@kernel
def look_up(table: Array, codes: Codes) -> Array:
    """Return `table[codes]` unchecked, and without NumPy's copy of the codes as int64."""
    found = np.empty(len(codes), table.dtype)
    for row in each_sliced(0, len(codes)):
        found[row] = table[codes[row]]
    return found


def tally(codes: Codes, size: int) -> Integers:
    """Return `np.bincount` of codes under `size`, in one pass where NumPy makes three."""
    counts = np.zeros(size, np.int64)
    _tally(kernel_form(codes), counts)
    return counts


@kernel
def _tally(codes: Codes, counts: Integers) -> None:
    for row in each(len(codes)):
        fold_at(np.add, counts, np.uint32(codes[row]), 1)


def _not_labels(name: str) -> InputError:
    return InputError.about(name, "must hold one label a row, such as a number or a text.")


def _factorize_polars(series: pl.Series) -> tuple[Codes, list[Hashable]]:
    check_polars_threads()
    distinct = series.drop_nulls().unique(maintain_order=True)
    if series.dtype in (pl.String, pl.Categorical, pl.Enum):
        codes = series.cast(pl.Enum(distinct.cast(pl.String))).to_physical().cast(pl.Int32)
    else:
        positions = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
        codes = series.replace_strict(distinct, positions, default=None, return_dtype=pl.Int32)
    missing = [None] if series.has_nulls() else []
    return codes.fill_null(len(distinct)).to_numpy(writable=True), distinct.to_list() + missing


def _factorize_array(values: Array, name: str) -> tuple[Codes, list[Hashable]]:
    if values.dtype in ("datetime64[ns]", "timedelta64[ns]"):  # they would become bare integers
        values = values.astype(values.dtype.name.replace("[ns]", "[us]"))
    codes = np.empty(len(values), np.int32)
    if len(values) == 0:
        return codes, []
    if values.dtype.kind in "iub" and values.dtype != np.uint64:
        numbers = kernel_form(values, np.int64)
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < max(DIRECT_RANGE, len(values)):
            codes, first_rows = _code_small_range(numbers, low, high)
            return codes, values[first_rows].tolist()
    if values.dtype.kind in "iufU" and values.itemsize % 4 == 0:
        words = kernel_form(values).view(np.uint32).reshape(len(values), -1)
        return codes, values[_code_by_hash(words, codes)].tolist()

    numbering: defaultdict[Hashable, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(numbering.__getitem__, values.tolist()), np.int32, len(values))
    except TypeError:
        raise _not_labels(name) from None
    return codes, [value.item() if isinstance(value, np.generic) else value for value in numbering]


def _code_small_range(numbers: Integers, low: int, high: int) -> tuple[Codes, Integers]:
    """Return the codes, and the first row of each."""
    offsets, first_rows = np.empty(len(numbers), np.int32), np.full(high - low + 1, len(numbers))
    _find_first_rows(numbers, low, offsets, first_rows)
    first_rows = np.sort(first_rows[first_rows < len(numbers)])
    code_of = np.empty(high - low + 1, np.int32)
    code_of[offsets[first_rows]] = np.arange(len(first_rows))
    return look_up(code_of, offsets), first_rows


@kernel
def _find_first_rows(numbers: Integers, low: int, offsets: Codes, first_rows: Integers) -> None:
    for row in each(len(numbers)):
        offsets[row] = offset = numbers[row] - low
        fold_at(np.minimum, first_rows, np.uint64(offset), row)


def _code_by_hash(words: NDArray[np.uint32], codes: Codes) -> Integers:
    """Fill `codes`, and return the first row of each code."""
    size = 1024
    while True:  # start again with a larger table whenever this one is half full
        first_rows = np.empty(size // 2, np.int64)
        found = _fill_table(words, codes, np.full(size, -1, np.int32), first_rows)
        if found >= 0:
            return first_rows[:found]
        size *= 8


@kernel(seconds_a_value=5e-6, sized_by="codes")
def _fill_table(words: NDArray[np.uint32], codes: Codes, table: Codes, first_rows: Integers) -> int:
    for row in each(len(words)):
        state = np.uint64(0)
        for column in range(words.shape[1]):
            state = (state ^ np.uint64(words[row, column])) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        codes[row] = np.int64(state >> np.uint64(32)) & (len(table) - 1)
    found = 0
    for row in range(len(words)):
        place = np.int64(codes[row])
        while table[place] >= 0:
            other, differing = first_rows[table[place]], 0
            for column in each_sliced(0, words.shape[1]):
                differing += count(words[row, column] != words[other, column])
            if not differing:
                break
            place = (place + 1) & (len(table) - 1)
        if table[place] < 0:
            if found == len(first_rows):
                return -1
            table[place] = found
            first_rows[found] = row
            found += 1
        codes[row] = table[place]
    return found
