"""Cells that only Arrow has a type for, such as bytes and pandas' periods, as text."""

import json
import re

import polars as pl

_WEEK_ENDS = "SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"
# A period's length in nanoseconds, and how pandas shows it. Before pandas 2.2, the names were
# the capitals.
_TIMES = {
    **dict.fromkeys(("h", "H"), (3600 * 10**9, "%F %R")),
    **dict.fromkeys(("min", "T"), (60 * 10**9, "%F %R")),
    **dict.fromkeys(("s", "S"), (10**9, "%F %T")),
    **dict.fromkeys(("ms", "L"), (10**6, "%F %T%.3f")),
    **dict.fromkeys(("us", "U"), (10**3, "%F %T%.6f")),
    **dict.fromkeys(("ns", "N"), (1, "%F %T%.9f")),
}


def plain(column: pl.Series) -> pl.Series:
    """Return a column with no bytes and no extension type in it, at any depth."""
    if _is_plain(column.dtype):
        return column
    return column.to_frame().select(_plain(pl.first(), column.dtype).alias(column.name)).to_series()


def _is_plain(dtype: object) -> bool:
    if isinstance(dtype, pl.Struct):
        return all(_is_plain(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.Map):
        return _is_plain(dtype.key) and _is_plain(dtype.value)
    if isinstance(dtype, pl.List | pl.Array):
        return _is_plain(dtype.inner)
    return not isinstance(dtype, pl.Binary | pl.BaseExtension)


def _plain(cell: pl.Expr, dtype: object) -> pl.Expr:
    if _is_plain(dtype):
        return cell
    if isinstance(dtype, pl.BaseExtension):
        return _extension(cell.ext.storage(), dtype)
    if isinstance(dtype, pl.Struct):
        fields = enumerate(dtype.fields)
        own = (_plain(cell.struct[at], field.dtype).alias(field.name) for at, field in fields)
        return pl.when(cell.is_not_null()).then(pl.struct(own))
    if isinstance(dtype, pl.Map):
        entry = pl.Struct({"key": dtype.key, "value": dtype.value})
        return _plain(cell.map.entries(), pl.List(entry))
    if isinstance(dtype, pl.Array):
        return _plain(cell.arr.to_list(), pl.List(dtype.inner))
    if isinstance(dtype, pl.List):
        return cell.list.eval(_plain(pl.element(), dtype.inner))
    return cell.bin.encode("base64")


def _extension(stored: pl.Expr, dtype: pl.BaseExtension) -> pl.Expr:
    name, details = dtype.ext_name(), dtype.ext_metadata() or "{}"
    if name == "pandas.period":
        return _period(stored, json.loads(details)["freq"])
    if name == "pandas.interval":
        closed, left, right = json.loads(details)["closed"], stored.struct[0], stored.struct[1]
        if json.loads(details)["subtype"].startswith("duration"):
            left, right = left.dt.to_string("iso"), right.dt.to_string("iso")
        opening = "[" if closed in ("left", "both") else "("
        closing = "]" if closed in ("right", "both") else ")"
        return pl.concat_str(pl.lit(opening), left, pl.lit(", "), right, pl.lit(closing))
    return _plain(stored, dtype.ext_storage())


def _period(number: pl.Expr, frequency: str) -> pl.Expr:
    """Word periods, which are counted from 1970. A Parquet file may be read without pandas."""
    unit, _, anchor = re.sub(r"^\d+", "", frequency).partition("-")
    if unit in _TIMES:
        length, form = _TIMES[unit]
        times = pl.from_epoch(number * (length // 1000 or 1), "ns" if length == 1 else "us")
        return times.dt.to_string(form)
    if unit == "W":
        last = 7 * number - 4 + _WEEK_ENDS.index(anchor)
        return pl.format("{}/{}", (last - 6).cast(pl.Date), last.cast(pl.Date))
    if unit in ("D", "B"):
        days = number if unit == "D" else (number + 3) // 5 * 7 + (number + 3) % 5 - 3
        return days.cast(pl.Date).cast(pl.String)
    if unit.startswith("M"):
        return pl.date(1970 + number // 12, 1 + number % 12, 1).dt.to_string("%Y-%m")
    if unit.startswith("Q"):
        return pl.format("{}Q{}", 1970 + number // 4, 1 + number % 4)
    return (1970 + number).cast(pl.String)
