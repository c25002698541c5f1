"""A pool's features, sorted into numbers, other columns and a sparse matrix."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy from scipy import sparse

from demur.base.errors import InputError
from demur.base.text import some
from demur.estimators.features import numbers_or_none
from demur.estimators.rows import CHUNK_VALUES, columns
from demur.inputs.arrays import Array, Floats, Integers, is_frame, is_tensor, to_numpy
from demur.inputs.labels import is_missing

MOST_COLUMNS_IN_DOUBLE = 128


@dataclass(frozen=True)
class FeatureColumns:
    """`numbers` is rows × columns, with NaN for a gap. A user's matrix of them is not copied.

    Columns go by name in a frame, and otherwise by position. `labels` has the texts of those that
    are not numbers, with "" for a gap.
    """

    numbers: Array
    names: Sequence[Hashable] = ()
    labels: dict[Hashable, list[str]] = field(default_factory=dict)
    sparse: Any = None

    @classmethod
    def of(cls, features: Any, rows: int) -> FeatureColumns:
        nothing = np.empty((rows, 0), np.float32)
        if features is None:
            return cls(nothing)
        if sparse.issparse(features):
            matrix = sparse.csr_array(features, dtype=np.float32, copy=True)
            matrix.sum_duplicates()
            matrix.data[~np.isfinite(matrix.data)] = 0
            return cls(nothing, sparse=matrix)
        if is_tensor(features) or (isinstance(features, list) and hasattr(features[0], "shape")):
            features = to_numpy(features, "features")
        if isinstance(features, np.ndarray) and features.dtype.kind in "biuf":
            matrix = (
                np.ma.filled(features.astype(float), np.nan)
                if np.ma.is_masked(features)
                else features
            )
            matrix = np.asarray(matrix).reshape(rows, -1)
            return cls(matrix, range(matrix.shape[1]))
        numbers, labels = dict[Hashable, Array](), dict[Hashable, list[str]]()
        for name, column in _named_columns(features):
            if (values := numbers_or_none(column)) is None:
                labels[name] = ["" if is_missing(cell) else str(cell) for cell in column]
            else:
                numbers[name] = values
        table = np.array([*numbers.values()], _precision(len(numbers))).T if numbers else nothing
        return cls(table, list(numbers), labels)

    def shaped_like(self, other: FeatureColumns) -> FeatureColumns:
        """Return the columns of `other`, in its order. An empty one may be of either kind."""
        place = {name: at for at, name in enumerate(self.names)}
        empty = {
            name
            for name, at in place.items()
            if name in other.labels and np.isnan(self.numbers[:, at]).all()
        }
        lacking = [name for name in other.names if name not in place]
        lacking += [name for name in other.labels if name not in {*self.labels, *empty}]
        widths = [getattr(own.sparse, "shape", ())[1:] for own in (self, other)]
        is_wider = 0 in place and len(self.names) + len(self.labels) > len(other.names) + len(
            other.labels
        )
        if lacking or is_wider or widths[0] != widths[1]:
            names = dict.fromkeys(name[0] if isinstance(name, tuple) else name for name in lacking)
            unlike = f": {some(names)} differs" if lacking else ""
            raise InputError.about(
                "features", f"must have the pool's columns, each of the same kind{unlike}."
            )
        labels = {name: self.labels.get(name, [""] * len(self.numbers)) for name in other.labels}
        numbers = self.numbers[:, [place[name] for name in other.names]]
        return FeatureColumns(numbers, other.names, labels, self.sparse)

    def block(self, rows: Integers | slice) -> Floats:
        """Return a copy of some rows' numbers. An infinite one is a gap."""
        with np.errstate(over="ignore"):
            block = np.array(self.numbers[rows], _precision(len(self.names)), order="C")
        if not np.isfinite(block).all():
            block[~np.isfinite(block)] = np.nan
        return block

    def has_gaps(self) -> bool:
        return any(np.isnan(block).any() for block in self.blocks())

    def blocks(self) -> Iterator[Floats]:
        step = max(1, CHUNK_VALUES // max(1, self.numbers.shape[1]))
        return (self.block(slice(at, at + step)) for at in range(0, len(self.numbers), step))


def _precision(columns: int) -> type[np.floating[Any]]:
    """A table may hold such numbers as times, which float32 cannot tell apart."""
    return np.float64 if columns <= MOST_COLUMNS_IN_DOUBLE else np.float32


def _named_columns(features: Any) -> Iterator[tuple[Hashable, Array]]:
    """Yield each column. One that holds a vector in each cell, as an embedding, becomes many."""
    if not is_frame(features) or len(set(features.columns)) < len(features.columns):
        yield from enumerate(columns(features))
        return
    for name in features.columns:
        own = list(columns(np.asarray(features[name])))
        own = _unpacked(own[0]) if len(own) == 1 and own[0].dtype == object else own
        yield from (((name, place), column) for place, column in enumerate(own))


def _unpacked(column: Array) -> list[Array]:
    """Return the columns of a column of vectors. Other lists, such as tags, become texts."""
    is_list = np.array([isinstance(cell, np.ndarray | list | tuple) for cell in column])
    if not is_list.any():
        return [column]
    try:
        vectors = np.array(list(column[is_list]), np.float32).reshape(is_list.sum(), -1)
    except ValueError, TypeError:
        texts = (
            " ".join(map(str, cell)) if own else ""
            for cell, own in zip(column, is_list, strict=True)
        )
        return [np.fromiter(texts, object)]
    whole = np.full((vectors.shape[1], len(column)), np.nan, np.float32)
    whole[:, is_list] = vectors.T
    return list(whole)
