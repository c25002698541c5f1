"""The rows to label: any mix of texts, features and existing models' outputs."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from demur.base.errors import InputError
from demur.base.text import counted
from demur.estimators.rows import ModelInput, pickable, row_count
from demur.inputs.arrays import Array, ArrayLike, Codes, one_per_row, to_numpy
from demur.inputs.classes import given_classes
from demur.inputs.labels import Labels, is_missing
from demur.inputs.order import check_same_order
from demur.labelling.columns import FeatureColumns
from demur.labelling.given_models import GivenModel, Outputs, read_models
from demur.labelling.ledger import check_classes

MOST_ROWS = 20_000_000


@dataclass(frozen=True)
class Pool:
    """`classes` are those that were listed, or else those of the `models`."""

    rows: int
    texts: list[str] | None
    features: Any
    models: Sequence[GivenModel]
    classes: Labels
    positive: Hashable | None

    @classmethod
    def read(
        cls,
        texts: ArrayLike | None,
        features: ModelInput | None,
        scores: Outputs,
        predicted: Outputs,
        classes: ArrayLike | None,
        positive: Hashable | None,
        **others: Any,
    ) -> "Pool":
        """Check a user's arguments. `others` are any more that have a value for each row."""
        given = {"texts": texts, "features": features, "scores": scores, "predicted": predicted}
        parts = dict(_parts(given))
        if not parts:
            problem = "There is nothing to label: give texts, features, or a model's outputs."
            raise InputError(problem)
        parts |= {name: own for name, own in others.items() if own is not None}
        parts = {name: pickable(own, name) for name, own in parts.items()}
        check_same_order(parts)
        rows = _common_length(parts)
        listed = None if classes is None else given_classes(classes)
        models, found = read_models(scores, predicted, listed, positive)
        check_classes(len(found))
        own_texts = None if texts is None else _as_texts(parts["texts"])
        return cls(rows, own_texts, parts.get("features"), models, found, positive)

    @property
    def learns(self) -> bool:
        """Whether there is more to learn from than a model's outputs."""
        return self.texts is not None or self.features is not None

    @cached_property
    def columns(self) -> FeatureColumns:
        return FeatureColumns.of(self.features, self.rows)

    def shaped_like(self, pool: "Pool") -> "Pool":
        """Return these later rows with a pool's columns, or refuse them if they lack any part."""
        widths = ([model.codes.shape[1] for model in own.models] for own in (self, pool))
        if (self.texts is None, next(widths)) != (pool.texts is None, next(widths)):
            raise InputError(
                "Give later rows as the pool was given: its texts, features and scores."
            )
        later = replace(self, classes=pool.classes)
        vars(later)["columns"] = self.columns.shaped_like(pool.columns)
        return later

    def fingerprint(self, *others: Codes) -> str:
        """Return a hash of all the contents, and of `others`."""
        digest = hashlib.sha256()
        outputs = (array for model in self.models for array in (model.codes, model.chances))
        parts = self.texts or (), *self.columns.labels.values(), *outputs, *others
        for part in (*parts, *self._sparse_parts()):
            digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
        for block in self.columns.blocks():
            digest.update(np.where(np.isnan(block), np.float32(np.inf), block).data)
        return digest.hexdigest()

    def _sparse_parts(self) -> Sequence[Array]:
        if not sparse.issparse(matrix := self.columns.sparse):
            return ()
        return matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)


def _parts(given: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in given.items():
        if isinstance(value, Mapping) and name in ("scores", "predicted"):
            yield from ((f"{name}[{key!r}]", own) for key, own in value.items() if own is not None)
        elif value is not None:
            yield name, value


def _common_length(parts: Mapping[str, Any]) -> int:
    (first, rows), *others = ((name, row_count(own)) for name, own in parts.items())
    for name, own in others:
        if own != rows:
            raise InputError.about(name, f"has {counted(own, 'row')}, but {first} has {rows:,}.")
    if not rows:
        raise InputError("The pool has no rows.")
    if rows > MOST_ROWS:
        problem = f"The pool has {rows:,} rows, and the limit is {MOST_ROWS:,}."
        raise InputError(problem, "Label it in parts.")
    return rows


def _as_texts(texts: Any) -> list[str]:
    cells = texts
    if not isinstance(texts, list | tuple):
        cells = one_per_row(to_numpy(texts, "texts"), "texts").tolist()
    for row, cell in enumerate(cells):
        if isinstance(cell, list | tuple | dict | np.ndarray):
            hint = "Join a row's texts into one, or give numbers as features."
            raise InputError.about(
                "texts", "holds several values in place of one text.", hint, row=row
            )
    return ["" if is_missing(cell) else str(cell) for cell in cells]
