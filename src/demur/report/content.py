"""What a page says, apart from how it looks."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib.figure
import matplotlib.style

from demur.base.text import Table
from demur.report.plots.style import SIZE

# Text stays text, for the browser to set in any script. A fixed salt makes the page repeatable.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "demur"}

TERMS = (
    "The hold-out is a set of rows whose truth is known, on which the model's answers were "
    "checked. The batch is the new rows."
)
EXPLORATORY = (
    "The promise is for an alpha that was chosen beforehand. Choosing it after looking at this "
    "curve voids the promise, unless fresh labels are then used."
)
RANDOM_SAMPLE = (
    "The hold-out is a random sample of the same kind of rows.",
    "It was not balanced by class, cleared of hard cases, or taken from another time or source.",
)
NEVER_SEEN = (
    "The model never saw the hold-out.",
    "It was not trained or tuned on those rows, nor chosen for doing best on them.",
)
TRUE_LABELS = (
    "The hold-out's labels are the truth.",
    "Errors are measured against them, so any mistakes in them carry over.",
)


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    address: str
    exploratory: bool

    @classmethod
    def of(
        cls, title: str, caption: str, draw: Callable[..., Any], *, exploratory: bool = False
    ) -> Figure:
        """Call `draw(ax=…)`, and keep the picture as a data address."""
        file = io.BytesIO()
        with matplotlib.style.context(["default", _SVG]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = matplotlib.figure.Figure(SIZE, layout="constrained")
            draw(ax=figure.add_subplot())
            figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
        address = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
        return cls(title, caption, address, exploratory)


@dataclass(frozen=True)
class Advice:
    """One thing to change, what it is expected to bring, and how to do it."""

    change: str
    how: str
    gain: str = ""


@dataclass(frozen=True, kw_only=True)
class Content:
    """`facts` are (number, meaning). `filled` is the share of the bar under the answer.

    `terms` explains the promise's words, under it. `alarms` stand out above everything else.
    """

    kind: str
    answer: str
    facts: Sequence[tuple[str, str]]
    promise: str
    shift: str | None = None
    figures: Sequence[Figure] = ()
    details: Sequence[str | Table] = ()
    advice_title: str = ""
    advice: Sequence[Advice] = ()
    assumptions: Sequence[tuple[str, str]] = ()
    settings: dict[str, str] = field(default_factory=dict)
    advice_note: str = ""
    filled: float | None = None
    terms: str = TERMS
    alarms: Sequence[str] = ()
