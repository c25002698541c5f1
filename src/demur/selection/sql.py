"""A rule as one SQL expression, which matches labels and compares scores as `decide` does."""

import math
import string
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import date
from typing import Any, cast

import numpy as np

from demur.base.errors import InputError
from demur.inputs.arrays import Floats
from demur.inputs.labels import Labels
from demur.inputs.strata import Segments
from demur.selection.holdout import OFF_SCALE, HoldOut
from demur.selection.sql_dialects import SPACES, Dialect, dialect_named

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class _Column:
    """A column of labels or segments. `Labels` alone says which spellings are which label."""

    def __init__(self, name: str, labels: Labels, dialect: Dialect) -> None:
        self.labels, self.dialect, self.name = labels, dialect, dialect.name(name)
        text = dialect.text.format(self.name)
        trimmed = dialect.trimmed.format(text, dialect.value(SPACES))
        self.whole, self.trimmed, self.lowered = map(
            dialect.exact.format, (text, trimmed, f"LOWER({trimmed})")
        )
        self.number = dialect.number.format(self.name, trimmed)
        self.are_numbers = all(map(_is_number, labels.values))
        self.are_dates = all(isinstance(value, date) for value in labels.values)

    def is_blank(self) -> str:
        return f"COALESCE({self.trimmed}, '') = ''"

    def equals(self, value: Hashable) -> str:
        if value is None:
            return self.is_blank()
        if not (test := self.is_one_of([self.labels.code(value)])):
            raise InputError(f"SQL cannot match the segment {value!r}.", "Name segments by texts.")
        return test

    def is_one_of(self, codes: Iterable[int]) -> str:
        values: dict[str, set[str]] = defaultdict(set)
        for code in codes:
            for key, value in self._matches(code):
                values[key].add(value)
        return " OR ".join(f"{key} IN ({', '.join(sorted(values[key]))})" for key in sorted(values))

    def _matches(self, code: int) -> Iterator[tuple[str, str]]:
        """Yield expressions of the column, each with a value at which it is this label."""
        label, find, write = self.labels.values[code], self.labels.code, self.dialect.value
        if self.are_numbers:
            yield self.number, repr(label)
        elif self.are_dates:
            yield self.name, f"'{label}'"
        else:
            for text in (text for text in _spellings(label) if find(text) == code):
                if find(f" {text} ") != code:
                    yield self.whole, write(text)
                elif find(text.upper()) != code or find(text.lower()) != code:
                    yield self.trimmed, write(text.strip())
                else:
                    for lowered in self._lowered(text.strip()):
                        yield self.lowered, lowered

    def _lowered(self, text: str) -> Iterator[str]:
        """LOWER goes by the database and the collation: it may know only ASCII, or be Turkish."""
        for cased in {text, text.upper(), text.lower(), text.capitalize()}:
            forms = {cased.translate(_ASCII_LOWER), cased.lower(), "".join(map(str.lower, cased))}
            yield from map(self.dialect.value, forms)
        if "I" in text:
            yield self.dialect.value(text.replace("I", "\N{LATIN SMALL LETTER DOTLESS I}").lower())


def _is_number(value: Hashable) -> bool:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def _spellings(label: Hashable) -> set[str]:
    """Return texts that a column might hold for a label. Some may turn out to be other labels."""
    own = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    text = own.strip()
    found = {own, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))}
    whole = text.removesuffix(".0")
    truth = {"true": "1", "false": "0", "1": "true", "0": "false"}.get(whole.lower(), whole)
    return found | {whole, f"{whole}.0", truth}


def _number(value: float) -> str:
    # The exponent makes it a double, not a decimal. SQL has no portable infinity.
    return f"{max(min(value, 1e308), -1e308):.16e}"


def _case(branches: Iterable[tuple[str, str | None]]) -> str | None:
    """Return the CASE of some tests and results, or None if none has a result."""
    cases = [f"WHEN {test} THEN {result}" for test, result in branches if result]
    return f"CASE {' '.join(cases)} END" if cases else None


def _segment_tests(segments: Segments, given: str | Sequence[str], dialect: Dialect) -> list[str]:
    """Return the condition of being in each segment, which may be made of several columns."""
    names, width = [given] if isinstance(given, str) else given, len(segments.columns) or 1
    if len(names) != width:
        problem = f"must name one column, not {len(names)}."
        if segments.columns:
            problem = f"must list {width} columns, for the hold-out's {list(segments.columns)}."
        raise InputError.about("segment", problem)
    keys = [segments.name(code) for code in range(len(segments))]
    if set(names) == set(segments.columns):
        names = cast(Sequence[str], segments.columns)
    by_column = zip(*cast(Any, keys), strict=True) if segments.columns else [keys]
    tests = []
    for name, parts in zip(names, by_column, strict=True):
        known = Labels.found_in([part for part in parts if part is not None], [])
        own = _Column(name, known if segments.columns else cast(Labels, segments.names), dialect)
        tests.append([own.equals(part) for part in parts])
    if width == 1:
        return tests[0]
    return [" AND ".join(f"({test})" for test in each) for each in zip(*tests, strict=True)]


def rule_to_sql(
    holdout: HoldOut,
    cutoffs: Floats,
    label: str,
    score: str,
    segment: str | Sequence[str],
    document: str,
    dialect: str | None,
) -> str:
    write, strata = dialect_named(dialect), holdout.strata
    labels, score = _Column(label, holdout.format.classes, write), write.name(score)
    members = defaultdict(list)
    for code in np.flatnonzero(holdout.trusted_classes).tolist():
        members[int(strata.groups.of_class[code])].append(code)
    tests = {group: labels.is_one_of(codes) for group, codes in members.items()}
    if holdout.format.open_values:
        tests = {
            0: f"NOT ({labels.is_blank()})" if "predicted" in holdout.format.inputs else "1 = 1"
        }
    by_segment = [
        _case((test, _number(own[group])) for group, test in tests.items() if own[group] < math.inf)
        for own in strata.table(cutoffs).tolist()
    ]
    cutoff = by_segment[0]
    if strata.is_segmented:
        in_segment = _segment_tests(strata.segments, segment, write)
        cutoff = _case(zip(in_segment, by_segment, strict=True))
    if cutoff is None:
        return "(1 = 0)"
    value, text = write.double.format(score), write.text.format(score)
    accepted = [
        f"{value} > {cutoff}",
        # Many databases sort NaN above every number.
        f"({value} <= {_number(math.inf)} OR LOWER({text}) IN ('inf', 'infinity'))",
    ]
    if cutoffs.min() < 0:  # SQLite and MySQL take an empty text, or any word, for 0
        accepted.append(f"({value} <> 0 OR REPLACE({text}, '0', '') <> {text})")
    # A query cannot raise the error that `decide` does. One of a document's fields is enough.
    in_scale = f"({value} <= {OFF_SCALE} OR {value} > {_number(math.inf)})"
    scale = [in_scale] if holdout.is_on_unit_scale else []
    if holdout.format.unit == "row":
        return f"({_one_if(*accepted, *scale)} = 1)"
    ids = _Column(document, Labels(()), write)
    window = f"OVER (PARTITION BY {ids.whole}) = 1"
    every = f"MIN({_one_if(*accepted, f'NOT ({ids.is_blank()})')}) {window}"
    return f"({' AND '.join([every, *(f'MAX({_one_if(one)}) {window}' for one in scale)])})"


def _one_if(*tests: str) -> str:
    return f"CASE WHEN {' AND '.join(tests)} THEN 1 ELSE 0 END"
