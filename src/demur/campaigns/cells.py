"""A column as numbers, vectors or text: the same, in whichever format it was saved."""

import hashlib
from collections.abc import Iterable

import numpy as np
import polars as pl

from demur.inputs.arrays import Floats
from demur.io.columns import flat
from demur.io.numbers import parse_numbers, shows_decimal_comma
from demur.io.source import DecimalMark
from demur.review.rows import literal

SAMPLE_ROWS, BLOCK_ROWS = 2000, 20_000
_VECTOR = r"^\s*[\[{(](?:[-+\d\s.,eE]|(?i:nan|null))*[\]})]\s*$"


def sample(column: pl.Series) -> pl.Series:
    """Return filled cells from all over a column, which may be sorted."""
    filled = literal(column).drop_nulls() if column.has_nulls() else literal(column)
    return filled.gather_every(max(1, len(filled) // SAMPLE_ROWS))


def texts(column: pl.Series) -> pl.Series:
    """Return the cells as text, with null for a blank one. 1.0 is "1", and TRUE is "true"."""
    column = literal(column)
    text = flat(column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
    cell = pl.first().str.strip_chars().str.replace_all("\r\n", "\n", literal=True)
    text = text.to_frame().select(pl.when(cell != "").then(cell)).to_series()
    if text.str.contains(r"^(?i:true|false)$").all():
        return text.str.to_lowercase()
    is_whole = text.str.contains(r"^-?\d+$")
    # Beside "250", "250.0" is a code of its own.
    if not is_whole.any() and text.str.contains(r"^-?\d+\.0$").all():
        return text.str.strip_suffix(".0")
    return text


def numbers(column: pl.Series, decimal: DecimalMark | None, gaps: bool = False) -> pl.Series | None:
    """Return a column of numbers as floats. With `gaps`, a few words, such as "?", are nulls."""
    if (column := literal(column)).dtype.is_numeric():
        return (column if column.dtype.is_float() else column.cast(pl.Float64)).fill_nan(None)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return None
    some = sample(column := column.cast(pl.String))
    comma = decimal == "comma" if decimal else shows_decimal_comma([some])
    for cells in (some, column):
        found, fault = parse_numbers(cells, comma, declared=True)
        if fault is not None and not (gaps and 2 * found.count() > cells.count()):
            return None
    return found.fill_nan(None) if found.count() else None


def _vectors(column: pl.Series) -> Floats | None:
    """With no filled cell, the matrix has no columns."""
    if column.dtype == pl.String and sample(column).head(50).str.contains(_VECTOR).all():
        parts = column.str.extract_all(r"[^\s,\[\]{}()]+")
        column = parts.cast(pl.List(pl.Float32), strict=False)
    if isinstance(column.dtype, pl.Array):
        if column.dtype.inner.is_float() and not column.has_nulls():  # with no copy
            return np.asarray(column.to_numpy(), np.float32)
        column = column.arr.to_list()
    if not (isinstance(column.dtype, pl.List) and column.dtype.inner.is_numeric()):
        return None
    is_filled = column.list.len().fill_null(0) > 0
    if len(widths := (filled := column.filter(is_filled)).list.len().unique()) > 1:
        return None
    matrix = np.full((len(column), widths[0] if len(widths) else 0), np.nan, np.float32)
    if matrix.size:
        found = filled.explode().cast(pl.Float32).to_numpy()
        matrix[is_filled.to_numpy()] = found.reshape(-1, widths[0])
    return matrix


def vector_length(column: pl.Series) -> int:
    """Return how many numbers each cell lists, as a list or as its text; or else 0."""
    found = _vectors(sample(column))
    return 0 if found is None else found.shape[1]


def vectors(column: pl.Series, length: int) -> Floats | None:
    """Return rows × numbers, with NaN for a blank cell, or None if a cell holds others."""
    found = _vectors(literal(column))
    if found is not None and not found.size:
        return np.full((len(found), length), np.nan, np.float32)
    return found if found is not None and found.shape[1] == length else None


def has_fractions(values: pl.Series) -> bool:
    return (values != values.round()).any()


def steady(values: pl.Series) -> pl.Series:
    """Cut fractions to about 7 digits, since programs save fewer or more. Whole numbers stay."""
    return values.cast(pl.Float32 if has_fractions(values) else pl.Float64)


def digest(column: pl.Series, decimal: DecimalMark | None) -> str:
    content = hashlib.sha256()
    blocks: Iterable[Floats | None] = [None]
    if (values := numbers(column, decimal)) is not None and values.count():
        blocks = [steady(values).to_numpy()]
    elif length := vector_length(column):
        starts = range(0, len(column), BLOCK_ROWS)
        blocks = (vectors(column.slice(start, BLOCK_ROWS), length) for start in starts)
    for block in blocks:
        if block is None:
            content.update(texts(column).fill_null("").str.join("\x1e")[0].encode())
            break
        content.update(np.where(np.isnan(block), np.inf, block + 0.0).data)  # -0.0 is 0.0
    return content.hexdigest()[:16]
