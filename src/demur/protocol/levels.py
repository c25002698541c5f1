"""One batch's sets or intervals at several levels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import wraps
from typing import Any, Concatenate, Protocol, Self, cast, overload

import numpy as np
lazy import polars as pl

from demur.base.errors import InputError
from demur.base.levels import Level, doubt_miss_rate, exact_level
from demur.base.text import Paragraphs, some
from demur.inputs.arrays import Array, Integers
from demur.protocol.rows import RowResult, Rows, keeps_index

Levels = Sequence[Level] | Array


@dataclass(frozen=True, repr=False, eq=False)
class ByLevel[Result: RowResult](RowResult):
    """What a list of levels gives. Each level's guarantee holds by itself.

    `np.asarray` puts the levels on the last axis, and a frame's columns are named as `lower_0.1`.

    Attributes:
        results: The result at each alpha, in the order given. `at` looks one up.

    Examples:
        >>> import demur
        >>> both = demur.IntervalPredictor([0] * 9, range(1, 10)).predict([100], [0.1, 0.5])
        >>> both.at(0.5).upper, both.to_frame().columns
        (array([105.]), ['lower_0.1', 'upper_0.1', 'lower_0.5', 'upper_0.5'])
    """

    per_row = ()
    results: dict[float, Result]

    def at(self, alpha: Level) -> Result:
        """Return the result at one of the levels."""
        if (level := float(exact_level(alpha))) not in self.results:
            raise InputError.about("alpha", f"must be one of {some(list(self.results))}.")
        return self.results[level]

    def __getitem__(self, rows: Rows) -> Self:
        if isinstance(cast(object, rows), float | Fraction):
            raise InputError("Brackets choose rows.", f"For one level, use result.at({rows}).")
        return super().__getitem__(rows)

    def __len__(self) -> int:
        return len(next(iter(self.results.values())))

    def _array(self) -> Array:
        return np.stack([result._array() for result in self.results.values()], axis=-1)

    def _fields_of(self, rows: slice | Integers) -> dict[str, Any]:
        return {"results": {level: result[rows] for level, result in self.results.items()}}

    def _take_index(self, index: Any) -> None:
        super()._take_index(index)
        for result in self.results.values():
            result._take_index(index)

    def to_frame(self) -> pl.DataFrame:
        """Return each level's columns in turn."""
        return pl.DataFrame(
            [
                column.alias(f"{column.name}_{level}")
                for level, result in self.results.items()
                for column in result.to_frame()
            ]
        )

    def paragraphs(self) -> Paragraphs:
        each = self.results.items()
        return [part for level, own in each for part in (f"At alpha {level}:", *own.paragraphs())]


def are_several(alpha: object) -> bool:
    return isinstance(alpha, list | tuple) or getattr(alpha, "ndim", 0) > 0


def listed_levels(alpha: Any) -> list[Fraction]:
    """Check a level, or a list of them."""
    levels = list(map(exact_level, alpha if are_several(alpha) else [alpha]))
    if not levels or len(set(levels)) < len(levels):
        raise InputError.about("alpha", "must list at least one level, and none twice.")
    return levels


def by_level[Result: RowResult](alpha: Any, predict: Callable[[Any], Result]) -> Result:
    """Predict at one level, or at each of a list. `Predicts` has the type of the latter."""
    if not are_several(alpha):
        return predict(alpha)
    return cast(Result, ByLevel({float(level): predict(level) for level in listed_levels(alpha)}))


class Predicts[**Arguments, Result: RowResult](Protocol):
    @overload
    def __call__(self, *values: Arguments.args, **keywords: Arguments.kwargs) -> Result: ...
    @overload
    def __call__(self, rows: Any, /, alpha: Levels, **options: Any) -> ByLevel[Result]: ...


class PredictMethod[**Arguments, Result: RowResult](Protocol):
    def __get__(self, owner: Any, kind: Any = None, /) -> Predicts[Arguments, Result]: ...


def takes_levels[**Arguments, Result: RowResult](
    method: Callable[Concatenate[Any, Arguments], Result],
) -> PredictMethod[Arguments, Result]:
    """Mark a method that calls `by_level` itself, so as to run its model once. It `keeps_index`."""
    return cast("PredictMethod[Arguments, Result]", keeps_index(method))


def repeated_by_level[**Arguments, Result: RowResult](
    method: Callable[Concatenate[Any, Arguments], Result],
) -> PredictMethod[Arguments, Result]:
    """Let a method of some rows and `alpha` take a list of levels. It `keeps_index`."""
    call = cast(Callable[..., Result], method)

    @wraps(method)
    def each(self: object, /, *values: Any, **keywords: Any) -> Any:
        if not are_several(alpha := values[1] if len(values) > 1 else keywords.get("alpha")):
            result = call(self, *values, **keywords)
            doubt_miss_rate(getattr(self, "alpha", 0) if alpha is None else alpha)
            return result
        rows = [[*own] if isinstance(own, Iterator) else own for own in values[:1]]
        if len(values) > 1:
            return by_level(alpha, lambda level: each(self, *rows, level, *values[2:], **keywords))
        return by_level(alpha, lambda level: each(self, *rows, **keywords | {"alpha": level}))

    return takes_levels(cast(Any, each))
