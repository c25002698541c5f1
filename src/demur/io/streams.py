"""Frames that come one after another, as a lazy frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source


def streamed(
    frames: Callable[[list[str] | None], Iterable[pl.DataFrame]], schema: Mapping[str, Any]
) -> pl.LazyFrame:
    """`frames` is called for each run of a query, with the columns that it needs or None."""

    def wanted(names: Any, keep: Any, rows: int | None, _: object) -> Iterator[pl.DataFrame]:
        for frame in frames(names or None):
            if rows is not None:
                frame, rows = frame.head(rows), max(0, rows - len(frame))
            kept = frame if keep is None else frame.filter(keep)
            yield kept[names] if names else kept
            if rows == 0:
                return

    return register_io_source(wanted, schema=schema)
