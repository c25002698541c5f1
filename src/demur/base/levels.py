"""Error and confidence levels as exact fractions."""

from fractions import Fraction
from typing import Any

import numpy as np

from demur.base.errors import InputError

Level = float | Fraction


def exact_level(value: Any, name: str = "alpha") -> Fraction:
    """Read a level as a decimal of at most 12 significant digits. A Fraction stays as it is.

    >>> exact_level(1 - 0.9)
    Fraction(1, 10)
    """
    try:
        if isinstance(value, str | bytes):
            raise TypeError
        if isinstance(value, Fraction):
            level = value
        else:
            # A float32 0.1 is 0.10000000149 as a float, but prints as what the user wrote.
            number = float(str(value) if isinstance(value, np.floating) else value)
            level = Fraction(f"{number:.12g}")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number between 0 and 1, not {value!r}.") from None
    if not 0 < level < 1:
        hint = f" For {float(level):g}%, write {float(level / 100):g}." if 1 <= level < 100 else ""
        raise InputError(f"{name} must be above 0 and below 1, not {value}.{hint}")
    return level
