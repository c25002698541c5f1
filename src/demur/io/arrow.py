"""What Polars cannot read by itself: pandas frames, Arrow's streams, odd zones and some URLs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from demur.io import paths
from demur.io.header import column_names
from demur.io.streams import streamed


def from_pandas(frame: Any, source: str) -> pl.DataFrame:
    """Return a frame's columns, after the levels of its index that have a name of their own."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names = column_names([str(name) for name in frame.columns], source)
    return _to_polars(pa.table([_array(column) for _, column in frame.items()], names))


def _array(column: Any) -> Any:
    column = column.sparse.to_dense() if hasattr(column, "sparse") else column
    try:
        return pa.array(column)
    except pa.ArrowException, OverflowError:  # mixed types, or Python's own objects
        # NumPy would abridge a large array.
        texts = [str(cell.tolist() if isinstance(cell, np.ndarray) else cell) for cell in column]
        return pa.array(texts, pa.string(), mask=column.isna().to_numpy())


def from_arrow(table: Any, source: str) -> pl.DataFrame:
    return _to_polars(pa.table(table).rename_columns(column_names(table.schema.names, source)))


def scan_parquet(path: str) -> tuple[pl.LazyFrame, dict[str, str]]:
    """Return a stream of a file's rows, and pandas' notes on it."""

    def batches(names: list[str] | None) -> Iterator[Any]:
        with paths.open_bytes(path) as file:
            yield from pq.ParquetFile(file).iter_batches(columns=names)

    with paths.open_bytes(path) as file:
        return _scan(batches, pq.read_schema(file))


def scan_ipc(path: str, source: str) -> tuple[pl.LazyFrame, dict[str, str]]:
    """Return the same of Arrow's file or stream, which is read a record batch at a time."""

    def batches(names: list[str] | None) -> Iterator[Any]:
        with _ipc(path) as (_, found):
            yield from (batch.select(names) if names else batch for batch in found)

    with _ipc(path) as (schema, _):
        column_names(schema.names, source)
        return _scan(batches, schema)


@contextmanager
def _ipc(path: str) -> Iterator[tuple[Any, Iterator[Any]]]:
    try:
        with paths.open_bytes(path) if paths.is_url(path) else pa.OSFile(path) as file:
            start = file.read(6)
            file.seek(0)
            if start.startswith(b"FEA1"):
                raise OSError("it is Feather of version 1. Save it again, as version 2.")
            if start == b"ARROW1":
                reader = pa.ipc.open_file(file)
                yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
            else:
                yield (reader := pa.ipc.open_stream(file)).schema, reader
    except pa.ArrowException as error:
        raise OSError(str(error)) from error


def _scan(
    batches: Callable[[list[str] | None], Iterator[Any]], schema: Any
) -> tuple[pl.LazyFrame, dict[str, str]]:
    query = streamed(
        lambda names: (_to_polars(pa.table(batch)) for batch in batches(names)),
        _to_polars(schema.empty_table()).schema,
    )
    return query, {"pandas": (schema.metadata or {}).get(b"pandas", b"{}").decode()}


def _to_polars(table: Any) -> pl.DataFrame:
    schema = pa.schema(map(_with_known_zones, table.schema))
    return pl.DataFrame(table if schema == table.schema else table.cast(schema))


def _with_known_zones(field: Any) -> Any:
    """Polars has no zone for an offset that is not whole hours, so such times go to UTC."""
    kind = field.type
    if pa.types.is_timestamp(kind) and ":" in (kind.tz or "") and not kind.tz.endswith(":00"):
        kind = pa.timestamp(kind.unit, "UTC")
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_with_known_zones, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_with_known_zones(kind.key_field), _with_known_zones(kind.item_field))
    elif isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        inner = _with_known_zones(kind.value_field)
        kind = kind if inner == kind.value_field else pa.large_list(inner)
    elif pa.types.is_dictionary(kind) and pa.types.is_timestamp(kind.value_type):
        return _with_known_zones(field.with_type(kind.value_type))
    return field.with_type(kind)
