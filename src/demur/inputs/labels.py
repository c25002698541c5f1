"""Which values are the same label: of a class, or of a segment."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from demur.inputs.arrays import Array, Codes
from demur.inputs.factorize import factorize, look_up

if TYPE_CHECKING:
    import polars as pl

UNKNOWN = -1
MISSING = -2

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0*")
_TRUTH_VALUES = {"true": "1", "false": "0"}


def is_missing(value: object) -> bool:
    """Tell None, NaN, pandas' NA and blank text from labels. The text "NA" is a label."""
    if isinstance(value, str):
        return not value.strip()
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA has no truth value
        return True


def _written(value: Hashable) -> str:
    """Return what " 1" and "1" share. A number has no spelling of its own, so 1.0 shares it too."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text.strip())


def _spelling(value: Hashable) -> str:
    """Return what "1" and "1.0" share."""
    whole = _WHOLE_NUMBER.fullmatch(text := _written(value))
    return whole[1] if whole else text


def _meaning(value: Hashable) -> str:
    """Return what "Cat" and "cat", or "TRUE" and 1, share."""
    text = _spelling(value).casefold()
    return _TRUTH_VALUES.get(text, text)


_EVER_LOOSER = (_written, _spelling, _meaning)


def _natural_order(value: Any) -> tuple[bool, Any]:
    return (False, value) if isinstance(value, int | float) else (True, str(value))


class Labels:
    """Distinct labels, numbered by position.

    A value matches the label that it equals. Failing that, it matches the one label, if there is
    just one, that differs from it only in type, surrounding spaces or letter case.

    >>> Labels(("cat", "1")).encode([" Cat", 1.0, "dog", None], "y")
    array([ 0,  1, -1, -2], dtype=int32)
    """

    def __init__(self, values: Iterable[Hashable]) -> None:
        self.values = tuple(values)

    @classmethod
    def found_in(cls, *columns: Collection[Any]) -> "Labels":
        """Collect the labels of some columns' distinct values, in an order of their own.

        Letter case and a closing ".0" tell two labels apart only where every column holds both,
        as with the characters "a" and "A", or the codes "250" and "250.0".
        """
        if all(type(value) is int for column in columns for value in column):  # one spelling each
            return cls(sorted(set().union(*columns)))
        spellings: dict[str, list[dict[str, Hashable]]] = defaultdict(lambda: [{} for _ in columns])
        for position, column in enumerate(columns):
            for value in sorted((v for v in column if not is_missing(v)), key=_natural_order):
                tidy = value.strip() if isinstance(value, str) else value
                spellings[_meaning(value)][position].setdefault(_written(value), tidy)
        labels: list[Hashable] = []
        for by_column in spellings.values():
            by_spelling = {key: v for column in by_column[::-1] for key, v in column.items()}
            if all(len(column) > 1 for column in by_column):
                labels.extend(by_spelling.values())
            else:
                tidiest = min((column for column in by_column if column), key=len)
                labels.append(by_spelling[next(iter(tidiest))])
        return cls(sorted(labels, key=_natural_order))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def array(self) -> Array:
        """The labels as a read-only array, of objects where their types differ."""
        kinds = {type(value) for value in self.values}
        if len(kinds) == 1 and kinds <= {bool, int, float, str}:
            array = np.array(self.values)
        else:
            array = np.fromiter(self.values, object, len(self))
        array.flags.writeable = False
        return array

    @cached_property
    def _exact(self) -> dict[Hashable, int]:
        return {value: code for code, value in enumerate(self.values) if not is_missing(value)}

    @cached_property
    def _loose(self) -> tuple[dict[str, int], ...]:
        tables: tuple[dict[str, int], ...] = ({}, {}, {})
        for code, value in enumerate(self.values):
            for table, loosen in zip(tables, _EVER_LOOSER, strict=True):
                key = loosen(value)
                table[key] = UNKNOWN if key in table else code
        return tables

    def code(self, value: Hashable) -> int:
        """Return a value's position, or UNKNOWN, or MISSING."""
        if is_missing(value):
            return MISSING
        if value in self._exact:
            return self._exact[value]
        for table, loosen in zip(self._loose, _EVER_LOOSER, strict=True):
            if (found := table.get(loosen(value))) is not None:
                return found
        return UNKNOWN

    def codes(self, distinct: Sequence[Hashable]) -> Codes:
        codes = np.fromiter(map(self._exact.get, distinct, repeat(-1)), np.int32, len(distinct))
        for at in np.flatnonzero(codes < 0).tolist():
            codes[at] = self.code(distinct[at])
        return codes

    def encode(self, values: object, name: str, rows: int | None = None) -> Codes:
        """Return `code` of every row of a column."""
        codes, distinct = factorize(values, name, rows)
        return look_up(self.codes(distinct), codes)

    def extended(self, distinct: Sequence[Hashable]) -> "Labels":
        """Return these labels, followed by any new ones among `distinct`."""
        new = Labels.found_in([value for value in distinct if self.code(value) == UNKNOWN])
        return Labels(self.values + new.values) if new else self

    def decode(self, codes: Codes) -> Array:
        """Return the label of each code, with None for the negative ones."""
        if codes.min(initial=0) >= 0:
            return self.array[codes]
        return np.fromiter((*self.values, None), object)[np.maximum(codes, -1)]


def gather(values: "Iterable[object] | pl.Series", positions: Array) -> "pl.Series":
    """Return the value at each position as a Polars column, with null at a negative one."""
    import polars as pl

    indices = pl.Series(positions)
    return pl.Series(values, strict=False).gather(indices.set(indices < 0, None))
