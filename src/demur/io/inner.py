"""Taking the values that a job needs out of nested cells."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from demur.base.errors import InputError
from demur.io import nested
from demur.io.header import match_names
from demur.io.numbers import NO_VALUE


class Inner:
    """The needed values that lie inside the cells of one table, whose first rows are `head`."""

    def __init__(self, head: nested.FirstRows, schema: Mapping[str, Any], may_lack: bool) -> None:
        lists = [name for name, dtype in schema.items() if dtype.is_nested()]
        dotted = [name for name in schema if "." in name or "[" in name]
        whole = match_names(dotted, head.cells.columns)
        self.paths: dict[str, nested.CellPath] = {}
        #: What to read each column as that holds some.
        self.columns: dict[str, Any] = {}
        for name in [*lists, *(name for name in dotted if name not in whole)]:
            is_number = nested.leaf_of(schema[name]).is_float()
            if path := nested.find_path(name, head, is_number, may_lack):
                self.paths[name] = path
                known = self.columns.get(path.column, path.dtype)
                self.columns[path.column] = nested.merged(known, path.dtype)
        self._schema = schema

    def read(self, cells: pl.DataFrame) -> dict[str, pl.Series]:
        typed = {name: nested.typed(cells[name], dtype) for name, dtype in self.columns.items()}
        return {
            name: _as_type(path.follow(typed[path.column]).alias(name), self._schema[name])
            for name, path in self.paths.items()
        }


def _as_type(values: pl.Series, dtype: Any) -> pl.Series:
    """Numbers keep their precision, and labels their type unless they are in lists."""
    if not values.count():
        return pl.repeat(None, len(values), dtype=dtype, eager=True).alias(values.name)
    leaf, wanted = nested.leaf_of(values.dtype), nested.leaf_of(dtype)
    if nested.with_leaves(values.dtype, wanted) != dtype:
        what = "a list" if dtype.is_nested() else "one value"
        raise InputError(f"{values.name!r} must hold {what} in each row.")
    if (leaf.is_float() and wanted.is_float()) or not (dtype.is_nested() or wanted.is_float()):
        return values
    if leaf == pl.String and wanted.is_float():
        _refuse_words(values)
    return values.cast(dtype, strict=False)


def _refuse_words(texts: pl.Series) -> None:
    items = texts.to_frame("text").with_row_index()
    while items["text"].dtype.is_nested():
        items = items.explode("text")
    text = pl.col("text")
    is_word = text.cast(pl.Float64, strict=False).is_null() & ~text.str.to_lowercase().is_in(
        NO_VALUE
    )
    for row, word in items.filter(is_word).head(1).rows():
        raise InputError(f"{word!r:.80} in {texts.name!r} is not a number.").in_row(row)
