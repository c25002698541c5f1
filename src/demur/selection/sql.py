"""A rule as one SQL expression."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from demur.base.errors import InputError
from demur.base.text import some
from demur.inputs.arrays import Floats
from demur.selection.holdout import HoldOut


@dataclass(frozen=True)
class SqlDialect:
    name_quote: str
    escaped_quote: str
    escapes_backslash: bool


STANDARD = SqlDialect('"', "''", False)
DIALECTS = dict.fromkeys(("sqlite", "postgresql", "duckdb", "trino"), STANDARD) | {
    "snowflake": SqlDialect('"', "''", True),
    "redshift": SqlDialect('"', "''", True),
    "mysql": SqlDialect("`", "''", True),
    "bigquery": SqlDialect("`", "\\'", True),
    "spark": SqlDialect("`", "\\'", True),
}


class _Quoting:
    def __init__(self, dialect: str | None) -> None:
        if dialect is not None and dialect not in DIALECTS:
            problem = f"must be one of {some(DIALECTS, 20)}, not {dialect!r}."
            raise InputError.about("dialect", problem)
        self.named, self.dialect = dialect is not None, DIALECTS.get(dialect or "", STANDARD)

    def name(self, column: str) -> str:
        quote = self.dialect.name_quote
        if not column or "\0" in column or "\\" in column or (quote == "`" and quote in column):
            raise InputError(f"The column name {column!r} cannot be written in SQL.", "Alias it.")
        return quote + column.replace(quote, quote * 2) + quote

    def value(self, value: Hashable) -> str:
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, int | float) and math.isfinite(value):
            return repr(value)
        text = str(value)
        if "\0" in text:
            raise InputError(f"The label {text!r} cannot be written in SQL.")
        if "\\" in text and not self.named:
            raise InputError(
                f"The label {text!r} has a backslash, which databases read in different ways.",
                f"Pass dialect=, one of {some(DIALECTS, 20)}.",
            )
        if self.dialect.escapes_backslash:
            text = text.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
        return "'" + text.replace("'", self.dialect.escaped_quote) + "'"


def _number(value: float) -> str:
    # The exponent makes it a double, not a decimal. SQL has no portable infinity.
    return f"{max(min(value, 1e308), -1e308):.16e}"


def rule_to_sql(
    holdout: HoldOut, cutoffs: Floats, label: str, score: str, segment: str, dialect: str | None
) -> str:
    write, strata = _Quoting(dialect), holdout.strata
    label, score, segment = write.name(label), write.name(score), write.name(segment)
    classes = holdout.format.classes.values
    is_text = all(isinstance(name, str) for name in classes)
    # As `accepts` does, read " Cat" as "cat".
    caseless = is_text and len({str(name).casefold() for name in classes}) == len(classes)
    tidy = "LOWER(TRIM({}))" if caseless else "TRIM({})" if is_text else "{}"
    members = defaultdict(list)
    for code in np.flatnonzero(holdout.trusted_classes).tolist():
        members[int(strata.groups.of_class[code])].append(tidy.format(write.value(classes[code])))

    def cutoff_in(segment_code: int) -> str:
        own = strata.table(cutoffs)[segment_code]
        cases = [
            f"WHEN {tidy.format(label)} IN ({', '.join(names)}) THEN {_number(own[group])}"
            for group, names in members.items()
        ]
        return f"CASE {' '.join(cases)} END"

    cutoff = cutoff_in(0)
    if strata.is_segmented:
        cases = []
        for code in range(len(strata.segments)):
            name = strata.segments.name(code)
            test = "IS NULL" if name is None else f"= {write.value(name)}"
            cases.append(f"WHEN {segment} {test} THEN {cutoff_in(code)}")
        cutoff = f"CASE {' '.join(cases)} END"
    # Many databases sort NaN above every number, so the score is bounded from above as well.
    accepted = f"{score} > {cutoff} AND {score} <= {_number(math.inf)}"
    return f"(CASE WHEN {accepted} THEN 1 ELSE 0 END = 1)"
