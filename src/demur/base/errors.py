"""The errors and the warning that demur raises."""

import sys
import warnings
from types import FrameType


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the mend."""


class ShiftError(InputError):
    """The batch is so unlike the hold-out that the guarantee cannot be expected to hold."""


class DemurWarning(UserWarning):
    """The result is valid, but probably not what was hoped for."""


def check_both_have(what: str, in_holdout: bool, in_batch: bool) -> None:
    if in_holdout != in_batch:
        has, lacks = ("hold-out", "batch") if in_holdout else ("batch", "hold-out")
        raise InputError(
            f"The {has} has {what}, but the {lacks} has none. Give {what} for both or neither."
        )


def warn(message: str) -> None:
    """Warn at the line of the user's code that called into demur."""
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame and frame.f_globals.get("__name__", "").startswith("demur."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, DemurWarning, stacklevel=depth)
