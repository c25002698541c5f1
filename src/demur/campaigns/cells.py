"""A column as numbers, vectors or text: the same, in whichever format it was saved."""

import hashlib

import numpy as np
import polars as pl

from demur.inputs.arrays import Floats
from demur.io.columns import flat
from demur.io.numbers import parse_numbers, shows_decimal_comma
from demur.io.source import DecimalMark

SAMPLE_ROWS = 2000
_VECTOR = r"^\s*[\[{(](?:[-+\d\s.,eE]|(?i:nan|null))*[\]})]\s*$"


def _literal(column: pl.Series) -> pl.Series:
    """Polars takes a name such as "^a$" for a pattern, even in a method of its own column."""
    return column.alias(column.name + " ") if column.name.endswith(("$", "*")) else column


def sample(column: pl.Series) -> pl.Series:
    """Return filled cells from all over a column, which may be sorted."""
    filled = _literal(column).drop_nulls()
    return filled.gather_every(max(1, len(filled) // SAMPLE_ROWS))


def texts(column: pl.Series) -> pl.Series:
    """Return the cells as text, with null for a blank one. 1.0 is "1", and TRUE is "true"."""
    column = _literal(column)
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
    if (column := _literal(column)).dtype.is_numeric():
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


def vectors(column: pl.Series) -> Floats | None:
    """Return rows × numbers, if each filled cell lists as many, as a list or as its text."""
    column = _literal(column)
    if column.dtype == pl.String and sample(column).head(50).str.contains(_VECTOR).all():
        parts = column.str.extract_all(r"[^\s,\[\]{}()]+")
        column = parts.cast(pl.List(pl.Float32), strict=False)
    if isinstance(column.dtype, pl.Array):
        column = column.arr.to_list()
    if not (isinstance(column.dtype, pl.List) and column.dtype.inner.is_numeric()):
        return None
    is_filled = column.list.len().fill_null(0) > 0
    if len(widths := (filled := column.filter(is_filled)).list.len().unique()) != 1:
        return None
    found = filled.explode().cast(pl.Float32).to_numpy().reshape(-1, widths[0])
    if len(found) == len(column):
        return found
    matrix = np.full((len(column), widths[0]), np.nan, np.float32)
    matrix[is_filled.to_numpy()] = found
    return matrix


def has_fractions(values: pl.Series) -> bool:
    return (values != values.round()).any()


def digest(column: pl.Series, decimal: DecimalMark | None) -> str:
    """Hash a column. Fractions count to about 7 digits, since programs save fewer or more."""
    content: Floats | bytes | None = vectors(column)
    if (values := numbers(column, decimal)) is not None and values.count():
        kind = pl.Float32 if has_fractions(values) else pl.Float64
        content = values.cast(kind).to_numpy()
    if isinstance(content, np.ndarray):
        content = np.where(np.isnan(content), np.inf, content + 0.0)  # -0.0 is 0.0
        return hashlib.sha256(np.ascontiguousarray(content).data).hexdigest()[:16]
    content = texts(column).fill_null("").str.join("\x1e")[0].encode()
    return hashlib.sha256(content).hexdigest()[:16]
