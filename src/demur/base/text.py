"""Numbers, lists and tables as they are worded in summaries and messages."""

import html
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from itertools import islice

from demur.base.wording import Spelling, in_python, spelled

LINE_WIDTH = 100
MOST_TABLE_ROWS = 30


def percent(level: float | Fraction) -> str:
    """Word a level that the user chose, in full: 0.025 is "2.5%"."""
    return f"{float(level * 100):.12g}%"


def share(part: float, whole: float) -> str:
    """Word a measured share, without rounding a few to none or most to all."""
    if not whole:
        return "-"
    value = 100 * part / whole
    if 0 < value < 0.1:
        return "<0.1%"
    return ">99.9%" if 99.9 < value < 100 else f"{value:.1f}%"


def share_above(bound: float) -> str:
    """Word an upper bound on a share, rounded up to two digits."""
    return percent(Fraction(Context(2, ROUND_CEILING).create_decimal(repr(bound))))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def number_text(value: float | None, digits: int = 4) -> str:
    """Word a measured number in a few digits, but a large one whole."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def some(values: Iterable[object], most: int = 5) -> str:
    """List the first few values."""
    first = list(islice(values, most + 1))
    return ", ".join(map(repr, first[:most])) + (", …" if len(first) > most else "")


@dataclass(frozen=True)
class Table:
    """Texts or counts under a header. The first `text_columns` are set left, the rest right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | int | None]]
    text_columns: int = 1

    def _shown(self) -> list[Sequence[str]]:
        rows = [self.header, *([*map(_entry, row)] for row in self.rows[:MOST_TABLE_ROWS])]
        if (hidden := len(self.rows) - MOST_TABLE_ROWS) > 0:
            rows.append([f"… {hidden:,} more", *[""] * (len(self.header) - 1)])
        return rows

    def text(self) -> str:
        rows = self._shown()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join(
                entry.ljust(width) if column < self.text_columns else entry.rjust(width)
                for column, (entry, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        )

    def html(self) -> str:
        def line(tag: str, row: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(entry)}</{tag}>" for entry in row)

        header, *rows = self._shown()
        body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
        return f"<table><thead><tr>{line('th', header)}</tr></thead><tbody>{body}</tbody></table>"


def _entry(value: str | int | None) -> str:
    return "-" if value is None else value if isinstance(value, str) else f"{value:,}"


Paragraphs = list[str | Table]


class Summarised:
    """A result that shows as sentences and tables, on a terminal and in a notebook."""

    def paragraphs(self) -> Paragraphs:
        """Return the summary: the answer first, then the promise, then the detail."""
        raise NotImplementedError

    def text(self, spelling: Spelling = in_python) -> str:
        """Return the summary as it is printed."""
        lines = textwrap.TextWrapper(LINE_WIDTH, break_on_hyphens=False, break_long_words=False)
        return "\n\n".join(
            part.text() if isinstance(part, Table) else lines.fill(spelled(part, spelling))
            for part in self.paragraphs()
        )

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        parts = (
            part.html() if isinstance(part, Table) else f"<p>{html.escape(part)}</p>"
            for part in self.paragraphs()
        )
        # These classes keep Jupyter from reading a label's "$" as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
