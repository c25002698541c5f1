"""The errors and the warning that demur raises."""

import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Self, SupportsInt

from demur.base.text import some
from demur.base.wording import Message, Term, joined


class InputError(ValueError):
    """The input cannot be used.

    Its fields say why, so that a program need not read the message.

    Attributes:
        problem: What is wrong, as a sentence. With an `argument`, that is its subject.
        hint: What to do about it, or "".
        argument: The keyword of the argument at fault, or None.
        row: The position of the first row at fault, from 0, or None.
        source: The file or table at fault, or None.
        columns: The columns of `source` that were read as `argument`.
        place: Where in `source` the fault is, such as "line 7", or None.

    Examples:
        >>> import demur
        >>> try:
        ...     demur.IntervalPredictor([0, 0], [1, None])
        ... except demur.InputError as error:
        ...     print(error.argument, error.row)
        y 1
    """

    def __init__(
        self, problem: str, hint: str = "", *, source: str | None = None, place: str | None = None
    ) -> None:
        super().__init__(problem)
        self.problem, self.hint, self.source, self.place = problem, hint, source, place
        self.argument: str | None = None
        self.row: int | None = None
        self.columns: Sequence[str] = ()

    @classmethod
    def about(cls, argument: str, problem: str, hint: str = "", *, row: int | None = None) -> Self:
        """Return the error of one argument, as in `about("alpha", "must be a number.")`."""
        error = cls(problem, hint)
        error.argument, error.row = argument, None if row is None else int(row)
        return error

    def in_row(self, row: SupportsInt) -> Self:
        self.row = int(row)
        return self

    @property
    def message(self) -> Message:
        """All the fields as one text, for a front end to spell."""
        text, source = joined(self.problem), self.source
        if self.columns:
            noun = "column" if len(self.columns) == 1 else "set of columns"
            text = f"the {noun} {some(self.columns, 3)} " + text
        elif self.argument is not None:
            text = joined(Term("argument", self.argument), " ", text)
        if self.row is not None:
            *start, end = text.parts
            place = self.place or f"position {self.row}"
            text = joined(*start, f"{str(end).removesuffix('.')} at {place}.")
        elif self.place is not None:
            source = f"{source}, {self.place}"
        text = f"{source}: " + text if source else text
        return text + " " + self.hint if self.hint else text

    def __str__(self) -> str:
        return str(self.message)


class ShiftError(InputError):
    """The batch is so unlike the hold-out that the guarantee cannot be expected to hold.

    Examples:
        >>> import demur
        >>> predictor = demur.IntervalPredictor(range(100), range(100))
        >>> try:
        ...     predictor.predict(range(500, 600), alpha=0.1)
        ... except demur.ShiftError as error:
        ...     print(error.problem[:32])
        The batch is unlike the hold-out
    """


class DemurWarning(UserWarning):
    """The result is valid, but probably not what was hoped for.

    Examples:
        >>> import warnings, demur
        >>> with warnings.catch_warnings(action="ignore", category=demur.DemurWarning):
        ...     demur.IntervalPredictor([0] * 5, range(5)).predict([0], alpha=0.1).upper
        array([inf])
    """


def warn(text: str) -> None:
    """Warn at the line of the user's code that called into demur."""
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame and frame.f_globals.get("__name__", "").startswith("demur."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(text, DemurWarning, stacklevel=depth)
