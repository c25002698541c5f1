"""What each column of a pool is taken for, and those columns as a campaign's arguments."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, Literal, cast

import msgspec
import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.base.text import Paragraphs, some
from demur.base.wording import message, option
from demur.campaigns import cells
from demur.campaigns.table import PoolTable
from demur.inputs.arrays import Floats
from demur.pipeline.roles import ColumnRoles
from demur.review.rows import literal
lazy from demur.labelling.columns import MOST_COLUMNS_IN_DOUBLE

Reason = Literal["labels", "id", "prose", "other"]


class ModelColumns(msgspec.Struct, frozen=True):
    """One model's outputs: a score for each of `classes`, or else its label, one score, or both.

    Where they are no plain columns, `reading` makes those of the columns in `scores`.
    """

    scores: list[str] = []
    predicted: str | None = None
    classes: list[str] = []
    reading: ColumnRoles | None = None

    @property
    def names(self) -> list[str]:
        return [*filter(None, [self.predicted]), *self.scores]

    def labels(self, table: PoolTable, open_ended: bool = False) -> pl.Series | None:
        if self.reading is None:
            read = table.values if open_ended else table.texts
            return read(self.predicted) if self.predicted else None
        name = None if self.classes else self.reading.predicted
        return cells.texts(table.read_as(self.reading)[name]) if name else None

    def numbers(self, table: PoolTable) -> pl.DataFrame | Floats | None:
        if (reading := self.reading) is None:
            columns = [_numbers(table, name).cast(pl.Float32) for name in self.scores]
        elif not reading.scores:
            return None
        else:
            matrix = reading.matrix(table.read_as(reading))
            if reading.logits and self.classes:  # which a campaign knows by their sign
                matrix = matrix - np.fmax.reduce(matrix, axis=1, keepdims=True)
            columns = [pl.Series(own, dtype=pl.Float32) for own in matrix.T]
        if self.classes:
            return pl.DataFrame(dict(zip(self.classes, columns, strict=True)))
        return columns[0].to_numpy() if columns else None


class PoolRoles(msgspec.Struct, frozen=True):
    """The features are `numbers`, `categories`, and `vectors`, each with its length.

    `shown` are the columns that reviewers see, and `unused` says why some are not learnt from. If
    `open_ended`, the first model's labels are values with no classes. `features_as_named` has the
    names or patterns that give these features, for a message to repeat.
    """

    text: list[str]
    numbers: list[str]
    categories: list[str]
    vectors: dict[str, int]
    models: list[ModelColumns]
    known: str | None
    segment: list[str]
    shown: list[str]
    unused: dict[str, Reason]
    open_ended: bool = False
    features_as_named: list[str] = []

    def said(self, table: PoolTable) -> pl.Series:
        """Return the open-ended values that are to be certified."""
        return cast(pl.Series, self.models[0].labels(table, open_ended=True))

    @property
    def features(self) -> list[str]:
        return [*self.numbers, *self.categories, *self.vectors]

    @property
    def learnt(self) -> list[str]:
        return [*self.text, *self.features, *(name for one in self.models for name in one.names)]

    def learning(self, table: PoolTable) -> dict[str, Any]:
        """Return what a campaign or its model learns from. The table loses its unseen features."""
        parts: dict[str, Any] = {"features": self._features(table)}
        if self.text:
            joined = pl.concat_str(map(table.texts, self.text), separator="\n", ignore_nulls=True)
            parts["texts"] = pl.select(joined).to_series().to_list()
        if models := dict(enumerate(self.models)):
            parts["scores"] = {at: one.numbers(table) for at, one in models.items()}
            parts["predicted"] = {
                at: one.labels(table, self.open_ended) for at, one in models.items()
            }
        return parts

    def arguments(self, table: PoolTable) -> dict[str, Any]:
        parts = self.learning(table) | {"open_ended": self.open_ended}
        if self.known:
            parts["known"] = (table.values if self.open_ended else table.texts)(self.known)
        if self.segment:
            parts["segments"] = pl.DataFrame({name: table.texts(name) for name in self.segment})
        return parts

    def _features(self, table: PoolTable) -> Floats | pl.DataFrame | None:
        matrix = self._matrix(table) if self.numbers or self.vectors else None
        if not self.categories:
            return matrix
        named = {f"category {at}": table.texts(name) for at, name in enumerate(self.categories)}
        return pl.DataFrame(named).hstack(
            [] if matrix is None else pl.from_numpy(matrix, orient="row")
        )

    def _matrix(self, table: PoolTable) -> Floats:
        """Move the features into it block by block, as there may be no room for them twice."""
        width = sum(self.vectors.values()) + len(self.numbers)
        is_double = width <= MOST_COLUMNS_IN_DOUBLE
        order: Literal["F", "C"] = "F" if self.categories else "C"  # a frame can share the first
        matrix = np.empty((len(table.cells), width), float if is_double else np.float32, order)
        columns = {name: table.cells[name] for name in self.vectors}
        for name in self.numbers:
            columns[name] = _numbers(table, name)
            if is_double:
                columns[name] = cells.steady(literal(columns[name]).cast(pl.Float64).fill_nan(None))
        blocks = deque(pl.DataFrame(columns).iter_slices(cells.BLOCK_ROWS))
        table.forget(columns.keys() - {*self.shown, *self.segment})
        del columns
        for start in range(0, len(matrix), cells.BLOCK_ROWS):
            block, rows, at = blocks.popleft(), matrix[start : start + cells.BLOCK_ROWS], 0
            for name, length in self.vectors.items():
                if (found := cells.vectors(block.drop_in_place(name), length)) is None:
                    problem = f"the column {name!r} must list {length:,} numbers in each row."
                    raise InputError(problem, source=table.name)
                rows[:, at : (at := at + length)] = found
            if self.numbers:
                rows[:, at:] = block.cast(pl.Float64 if is_double else pl.Float32).to_numpy()
        return matrix

    def _taken(self, positive: object) -> Iterator[tuple[Sequence[str | None], str]]:
        yield self.text, "the text"
        for names, kind in ((self.numbers, "number"), (self.categories, "category")):
            many = f"{len(names):,} features ({kind.replace('y', 'ie')}s)"
            yield names, many if len(names) > 1 else f"a feature (a {kind})"
        yield from (([name], f"a vector of {width:,}") for name, width in self.vectors.items())
        for one in (one for one in self.models if not one.reading):
            values = "the model's value" if one is self.models[0] else "another model's value"
            yield [one.predicted], values if self.open_ended else "a model's label"
            role = "its confidence" if one.predicted else f"the probability of {positive!r}"
            yield one.scores, f"a model's scores of {some(one.classes, 3)}" if one.classes else role
        yield [self.known], "the labels that exist already"
        yield self.segment, "the segment"

    def taken(self, positive: object) -> str:
        """Word what was taken for what."""
        parts = [
            f"{some(names, 3)} as {role}" for names, role in self._taken(positive) if any(names)
        ]
        parts += [one.reading.taken.removesuffix(".") for one in self.models if one.reading]
        return "; ".join(parts) + "."

    def paragraphs(self, positive: object) -> Paragraphs:
        def unused(reason: Reason) -> list[str]:
            return [name for name, own in self.unused.items() if own == reason]

        text = f"Columns taken: {self.taken(positive)}"
        if names := unused("id"):
            text += f" Not learnt from, as an id or a row number: {some(names)}."
        if names := unused("other"):
            text += f" Not used: {some(names)}."
        parts: Paragraphs = [text]
        if names := unused("prose"):
            hint = message("To learn from that too, give {}.", self._options_with(names, []))
            parts.append(f"Warning: the text in {some(names)} is not learnt from. " + hint)
        if names := unused("labels"):
            hidden = "" if {*names} & {*self.shown} else " and hidden from reviewers"
            left = f"Left out{hidden}, as it looks like labels or a model's output: {some(names)}. "
            ways = "Name people's labels with {}, and a model's with {}. If it is neither, give {}."
            whole = self._options_with([], names if len(names) == 1 else ["COLUMN"])
            parts.append(left + message(ways, option("known"), option("predicted"), whole))
        return parts

    def _options_with(self, text: list[str], features: list[str]) -> str:
        """Name all that is learnt from as well, since either option alone would drop the rest."""
        named = {"text": [*self.text, *text], "features": [*self.features_as_named, *features]}
        given = [option(name, columns) for name, columns in named.items() if columns]
        return message(" ".join(["{}"] * len(given)), *given)


def _numbers(table: PoolTable, name: str) -> pl.Series:
    if table.cells[name].dtype.is_numeric():  # as it is, which takes no memory
        return table.cells[name]
    if (values := table.numbers(name)) is not None:
        return values
    if table.texts(name).count():
        found = some(table.texts(name).drop_nulls(), 3)
        problem = f"the column {name!r} must hold numbers, not {found:.80}."
        raise InputError(problem, source=table.name)
    return table.texts(name).cast(pl.Float64)
