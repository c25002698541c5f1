"""A pool's features, sorted into numbers, other columns and a sparse matrix."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from demur.base.errors import InputError
from demur.estimators.features import numbers_or_none
from demur.estimators.rows import CHUNK_VALUES, columns
from demur.inputs.arrays import Array, Floats, Integers, is_frame, is_tensor, to_numpy
from demur.inputs.labels import is_missing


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
    def of(cls, features: Any, rows: int) -> "FeatureColumns":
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
            if (values := numbers_or_none(column, np.float32)) is None:
                labels[name] = ["" if is_missing(cell) else str(cell) for cell in column]
            else:
                numbers[name] = values
        table = np.array([*numbers.values()], np.float32).T if numbers else nothing
        return cls(table, list(numbers), labels)

    def shaped_like(self, other: "FeatureColumns") -> "FeatureColumns":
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
            raise InputError.about(
                "features", "must have the pool's columns, each of the same kind."
            )
        labels = {name: self.labels.get(name, [""] * len(self.numbers)) for name in other.labels}
        numbers = self.numbers[:, [place[name] for name in other.names]]
        return FeatureColumns(numbers, other.names, labels, self.sparse)

    def block(self, rows: Integers | slice) -> Floats:
        """Return a copy of some rows' numbers, as float32. An infinite one is a gap."""
        with np.errstate(over="ignore"):
            block = np.array(self.numbers[rows], np.float32, order="C")
        if not np.isfinite(block).all():
            block[~np.isfinite(block)] = np.nan
        return block

    def blocks(self) -> Iterator[Floats]:
        step = max(1, CHUNK_VALUES // max(1, self.numbers.shape[1]))
        return (self.block(slice(at, at + step)) for at in range(0, len(self.numbers), step))


def _named_columns(features: Any) -> Iterator[tuple[Hashable, Array]]:
    """Yield each column. One that holds a vector in each cell, as an embedding, becomes many."""
    names = list(features.columns) if is_frame(features) else None
    parts = (
        (features[[name]] for name in names)
        if names and len({*names}) == len(names)
        else [features]
    )
    count = 0
    for part in parts:
        own = list(columns(part))
        if len(own) == 1 and own[0].dtype == object and isinstance(own[0][0], np.ndarray | list):
            own = list(to_numpy(list(own[0]), "features").T)
        for place, column in enumerate(own):
            yield (count + place if part is features else (part.columns[0], place)), column
        count += len(own)
