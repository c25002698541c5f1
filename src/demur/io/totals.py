"""Rows that sum up other rows, as a spreadsheet has under its table."""

import re

import numpy as np
import polars as pl

from demur.inputs.arrays import Floats, Integers

_TOTAL = re.compile(
    r"\b((sub|grand)?tota+l[es]?|sum|summe|somme|suma|soma|gesamt\w*|итого)\b|^all$|[合总總][计計]",
    re.IGNORECASE,
)
_MEAN = re.compile(
    r"^\W*(overall |grand )?(average|avg|mean|mittelwert|moyenne)\W*$", re.IGNORECASE
)
LONGEST_CAPTION = 40
# How far a sum may be off, as its terms were rounded: with a caption, and without one.
LOOSELY, CLOSELY = 5e-3, 1e-4


def summary_row(cells: pl.DataFrame, numbers: pl.Series) -> int | None:
    """Return a row whose number is the total or the mean of others, if one plainly is.

    Only the first, the last and the largest are tried, so that a large table pays nothing.

    >>> sales = pl.DataFrame({"shop": ["a", "b", "c", "Total"], "sold": [4.0, 2.0, 3.0, 9.0]})
    >>> summary_row(sales, sales["sold"])
    3
    """
    if (last := len(numbers) - 1) < 3:
        return None
    for row in sorted({0, last, numbers.arg_max() or 0}):
        if not 0 < abs(value := numbers[row] or 0) < np.inf:
            continue
        is_edge, is_large = row in (0, last), abs(value) > 1  # no probability is taken for a sum
        is_total = is_large and _has_caption(cells, row, _TOTAL)
        is_mean = is_edge and _has_caption(cells, row, _MEAN)
        if not (is_total or is_mean or (is_edge and is_large)):
            continue
        column = numbers.to_numpy()
        column = column if np.isfinite(column.sum()) else np.nan_to_num(column, posinf=0, neginf=0)
        rest = column.sum(dtype=float) - value
        if is_mean and np.isclose(value, rest / last, LOOSELY, 0):
            return row
        if is_total and (np.isclose(value, rest, LOOSELY, 0) or _sums_up(value, column[:row])):
            return row
        if is_edge and np.isclose(value, rest, CLOSELY, 0):
            others = np.delete(column, row)
            if abs(value) > 3 * abs(others).max() and len(np.unique(others)) >= 10:
                return row
    return None


def summary_row_in_any(cells: pl.DataFrame, numbers: pl.Series, starts: Integers) -> bool:
    """Tell whether one of many tables, whose rows begin at `starts`, has such a row."""
    column = np.nan_to_num(numbers.cast(pl.Float64).to_numpy(), posinf=0, neginf=0)
    ends, sums = np.append(starts[1:], len(column)), np.add.reduceat(column, starts)
    edges = column[np.stack([starts, ends - 1])]
    doubted = (np.isclose(edges, sums - edges, LOOSELY, 0) & (abs(edges) > 1)).any(axis=0)
    for texts in cells.select(pl.selectors.string(include_categorical=True)).cast(pl.String):
        # Polars' patterns and Python's agree on these words.
        words = texts.str.contains(f"(?i){_TOTAL.pattern}|{_MEAN.pattern}")
        captions = (words & (texts.str.len_chars() <= LONGEST_CAPTION)).fill_null(False)
        doubted |= np.maximum.reduceat(captions.to_numpy(), starts)
    return any(
        summary_row(cells[start:end], numbers[start:end]) is not None
        for start, end in zip(starts[doubted].tolist(), ends[doubted].tolist(), strict=True)
    )


def _has_caption(cells: pl.DataFrame, row: int, words: re.Pattern[str]) -> bool:
    """Tell whether a row alone has such a cell. Many rows of "Total" are a series of their own."""
    return any(
        len(text) <= LONGEST_CAPTION and words.search(text) and (column == text).sum() == 1
        for column in cells
        if isinstance(column.dtype, pl.String | pl.Categorical) and (text := column[row])
    )


def _sums_up(value: float, above: Floats) -> bool:
    """Tell whether it is the sum of the last few rows, or of more than this block holds."""
    sums, largest = np.cumsum(above[::-1], dtype=float), np.maximum.accumulate(abs(above[::-1]))
    is_sum = np.isclose(sums, value, LOOSELY, 0) & (abs(value) > 1.5 * largest)
    return bool(is_sum[2:].any() or (len(above) >= 10 and abs(value) > 10 * largest[-1]))
