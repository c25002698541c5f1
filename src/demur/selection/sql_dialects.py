"""How each database quotes, converts and compares."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from demur.base.errors import InputError
from demur.base.text import some
from demur.base.wording import option

SPACES = " \t\n\r"
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _standard(text: str) -> str:
    if "\\" in text:
        raise InputError(
            f"The label {text!r} has a backslash, which databases read in different ways.",
            "Pass " + option("dialect") + f", one of {some(DIALECTS, 20)}.",
        )
    return _quoted(text)


def _joined(character: str, text: str) -> str:
    """Give backslashes and line ends by number, so that no setting or editor can change them."""
    pieces = enumerate(re.split(r"([\\\x01-\x1f])", text))
    parts = [f"{character}({ord(own)})" if at % 2 else _quoted(own) for at, own in pieces if own]
    return f"({' || '.join(parts)})" if len(parts) > 1 else parts[0]


def _escaped(text: str) -> str:
    return f"'{text.translate(_ESCAPES)}'"


def _hexadecimal(text: str) -> str:
    """MySQL reads other text by the connection's character set and its mode."""
    is_plain = text.isascii() and text.isprintable() and "\\" not in text
    return "_utf8mb4 " + (_quoted(text) if is_plain else f"X'{text.encode().hex()}'")


@dataclass(frozen=True)
class Dialect:
    """In each template, {0} is a column or an expression.

    Attributes:
        literal: Writes a text.
        text, double: A column of any type, such as an enum or a decimal, as that type.
        trimmed: A text less the characters {1} at its ends.
        exact: A text that equals only the same characters, whatever the column's collation.
        number: A column, whose text is {1}, to compare with labels that are numbers.
        upper_names: Whether a name that was created without quotes is kept in upper case.
    """

    literal: Callable[[str], str] = _standard
    quote: str = '"'
    text: str = "CAST({0} AS VARCHAR)"
    double: str = "CAST({0} AS DOUBLE PRECISION)"
    trimmed: str = "TRIM({0}, {1})"
    exact: str = "{0}"
    number: str = "{0}"
    upper_names: bool = False

    def name(self, column: str) -> str:
        quote = self.quote
        if self.upper_names and re.fullmatch(r'"[^"]+"', column):
            column = column[1:-1]
        elif self.upper_names and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", column):
            column = column.upper()
        if not column or "\0" in column or "\\" in column or (quote == "`" and quote in column):
            raise InputError(f"The column name {column!r} cannot be written in SQL.", "Alias it.")
        return quote + column.replace(quote, quote * 2) + quote

    def value(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"The label {text!r} cannot be written in SQL.")
        return self.literal(text)


_CHR = Dialect(partial(_joined, "CHR"))
_GOOGLE = Dialect(_escaped, "`", text="CAST({0} AS STRING)")
_NUMERAL = "'^[-+]?[0-9]+([.][0-9]*)?(e[-+]?[0-9]+)?$'"
DIALECTS = {
    # SQLite takes a mistyped name in double quotes for a text.
    "sqlite": Dialect(partial(_joined, "CHAR"), quote="`", exact="{0} COLLATE BINARY"),
    "postgresql": replace(
        _CHR,
        exact='{0} COLLATE "C"',
        number=f'CASE WHEN {{1}} COLLATE "C" ~ {_NUMERAL} THEN CAST({{1}} AS NUMERIC) END',
    ),
    "duckdb": replace(_CHR, exact='{0} COLLATE "C"'),
    "trino": _CHR,
    "snowflake": replace(_CHR, text="COLLATE(CAST({0} AS VARCHAR), '')", upper_names=True),
    "redshift": replace(
        _CHR, text="COLLATE(CAST({0} AS VARCHAR(MAX)), 'case_sensitive')", trimmed="BTRIM({0}, {1})"
    ),
    "mysql": Dialect(
        _hexadecimal,
        "`",
        text="CONVERT({0} USING utf8mb4)",
        double="CAST({0} AS DOUBLE)",
        trimmed="REGEXP_REPLACE({0}, '^[[:space:]]+|[[:space:]]+$', '')",
        exact="CAST({0} AS BINARY)",
        # Left to itself, it takes an enum for its position and any word for 0. Without CONCAT, the
        # cast cuts a result of REGEXP_REPLACE at its point.
        number=f"CASE WHEN {{1}} REGEXP {_NUMERAL} THEN CAST(CONCAT({{1}}) AS DECIMAL(65, 30)) END",
    ),
    "bigquery": replace(_GOOGLE, double="CAST({0} AS FLOAT64)", exact="COLLATE({0}, '')"),
    "spark": replace(_GOOGLE, double="CAST({0} AS DOUBLE)", trimmed="TRIM(BOTH {1} FROM {0})"),
}


def dialect_named(name: str | None) -> Dialect:
    if name is not None and name not in DIALECTS:
        raise InputError.about("dialect", f"must be one of {some(DIALECTS, 20)}, not {name!r}.")
    return Dialect() if name is None else DIALECTS[name]
