"""Which values are the same label: of a class, or of a segment."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
lazy import polars as pl

from demur.inputs.arrays import Array, Codes
from demur.inputs.factorize import factorize, look_up

UNKNOWN = -1
MISSING = -2

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0*")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*)?")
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
    if isinstance(value, tuple):
        return str(tuple("" if part is None else _written(part) for part in value))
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


def _has_codes(values: Iterable[Hashable]) -> bool:
    """Tell whether digits stand as no number is written, as in "038" or "V10"."""
    texts = (value.strip() for value in values if isinstance(value, str))
    return any(not _NUMBER.fullmatch(text) and any(map(str.isdigit, text)) for text in texts)


def _are_different_codes(values: Iterable[Hashable], among_codes: bool) -> bool:
    """Tell whether texts that read as one number, such as "250.0" and "250.00", are two labels.

    An integer that passed through a float gains a point, so "250" may be either, unless codes
    around it show that the text was never a number.
    """
    texts = {value.strip() for value in values if isinstance(value, str)}
    pointed = sum(bool(_WHOLE_NUMBER.fullmatch(text)) for text in texts)
    return pointed > 1 or (pointed == 1 and among_codes and len(texts) > 1)


def is_same_label(one: Hashable, other: Hashable) -> bool:
    """Tell whether two values are one label, with no others around to tell them apart."""
    if _meaning(one) == _meaning(other):
        return not _are_different_codes((one, other), among_codes=False)
    text, number = (one, other) if isinstance(one, str) else (other, one)
    # A number has no spelling of its own, so 12.5 is "12.50" too.
    is_pair = isinstance(text, str) and isinstance(number, float)
    return (
        is_pair and bool(_NUMBER.fullmatch(written := _written(text))) and float(written) == number
    )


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
    def found_in(cls, *columns: Collection[Any]) -> Labels:
        """Collect the labels of some columns' distinct values, in an order of their own.

        Letter case tells two labels apart only where every column holds both, as with the
        characters "a" and "A". So does a closing ".0", and also where a column holds both forms
        of just a few of its numbers: a change of type would have doubled most.
        """
        if all(type(value) is int for column in columns for value in column):  # one spelling each
            return cls(sorted(set().union(*columns)))
        spellings: dict[str, list[dict[str, Hashable]]] = defaultdict(lambda: [{} for _ in columns])
        for position, column in enumerate(columns):
            for value in sorted((v for v in column if not is_missing(v)), key=_natural_order):
                tidy = value.strip() if isinstance(value, str) else value
                spellings[_meaning(value)][position].setdefault(_written(value), tidy)
        labels: list[Hashable] = []
        among_codes = _has_codes(chain(*columns))
        numbers = [by_column for key, by_column in spellings.items() if _NUMBER.fullmatch(key)]
        few_doubled = 2 * sum(max(map(len, by_column)) > 1 for by_column in numbers) < len(numbers)
        for by_column in spellings.values():
            by_spelling = {key: v for column in by_column[::-1] for key, v in column.items()}
            doubled = [len(column) > 1 for column in by_column]
            as_codes = among_codes or (few_doubled and any(doubled))
            if len(by_spelling) == 1 or (
                all(doubled) or _are_different_codes(by_spelling.values(), as_codes)
            ):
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
            self._enter(tables, code, value)
        return tables

    @staticmethod
    def _enter(tables: Sequence[dict[str, int]], code: int, value: Hashable) -> None:
        for table, loosen in zip(tables, _EVER_LOOSER, strict=True):
            key = loosen(value)
            table[key] = UNKNOWN if key in table else code

    @cached_property
    def _among_codes(self) -> bool:
        return _has_codes(self.values)

    def code(self, value: Hashable) -> int:
        """Return a value's position, or UNKNOWN, or MISSING."""
        if is_missing(value):
            return MISSING
        if value in self._exact:
            return self._exact[value]
        for table, loosen in zip(self._loose, _EVER_LOOSER, strict=True):
            if (found := table.get(loosen(value))) is not None:
                differs = _are_different_codes((value, self.values[found]), self._among_codes)
                return UNKNOWN if differs else found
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

    def extended(self, distinct: Sequence[Hashable]) -> Labels:
        """Return these labels, followed by any new ones among `distinct`."""
        new = Labels.found_in([value for value in distinct if self.code(value) == UNKNOWN])
        if not new:
            return self
        both = Labels(self.values + new.values)
        both._among_codes &= self._among_codes  # what matched a known label still does
        return both

    def with_another(self, value: Hashable) -> Labels:
        """Return these labels and a new one, without working out the others' spellings again."""
        both = Labels((*self.values, value))
        both._exact = self._exact | {value: len(self)}
        both._among_codes = self._among_codes or _has_codes([value])
        both._loose = tuple(map(dict.copy, self._loose))
        self._enter(both._loose, len(self), value)
        return both

    def decode(self, codes: Codes) -> Array:
        """Return the label of each code, with None for the negative ones."""
        if codes.min(initial=0) >= 0:
            return self.array[codes]
        return np.fromiter((*self.values, None), object)[np.maximum(codes, -1)]


def gather(values: Iterable[object] | pl.Series, positions: Array) -> pl.Series:
    """Return the value at each position as a Polars column, with null at a negative one."""

    indices = pl.Series(positions)
    return pl.Series(values, strict=False).gather(indices.set(indices < 0, None))
