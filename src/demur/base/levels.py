"""Checked options: levels as exact fractions, whole numbers and choices."""

import operator
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from demur.base.errors import InputError, warn
from demur.base.text import some

Level = float | Fraction
DOUBTFUL_MISS_RATE = 0.8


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
    except TypeError, ValueError:
        raise InputError.about(name, f"must be a number between 0 and 1, not {value!r}.") from None
    if not 0 < level < 1:
        hint = f"For {float(level):g}%, write {float(level / 100):g}." if 1 <= level < 100 else ""
        if "alpha" in name and 50 < level < 100:
            meant = float(1 - level / 100)
            hint = f"For {float(level):g}% right or covered, write {name}={meant:g}."
        raise InputError.about(name, f"must be above 0 and below 1, not {value}.", hint)
    return level


def doubt_miss_rate(alpha: object) -> None:
    """Warn of a checked alpha, or the highest of a mapping's, that looks like a coverage."""
    levels: Any = alpha.values() if isinstance(alpha, Mapping) else [alpha]
    if (rate := max(map(float, levels), default=0.0)) >= DOUBTFUL_MISS_RATE:
        share, meant = f"{100 * rate:g}%", f"alpha={1 - rate:g}"
        warn(f"alpha={rate:g} lets {share} be missed. For {share} covered, write {meant}.")


def level_above(above: NDArray[Any], below: NDArray[Any] | int = 1) -> NDArray[np.float64]:
    """Return the least number of 12 digits that is at least each ratio, to be used as a level.

    >>> level_above(np.array([1, 1]), np.array([10, 3])).tolist()
    [0.1, 0.333333333334]
    """
    ratio = np.clip(above / below, 1e-10, 1e10)
    scale = 10 ** (11 - np.floor(np.log10(ratio)))
    digits = np.rint(ratio * scale)
    too_low = digits / scale < ratio
    if np.ndim(below):  # where floats tie, whole numbers of Python's can tell
        tied = np.flatnonzero((digits / scale == ratio) & (digits % 1e6 > 0))
        for at, divisor in zip(tied, np.take(below, tied), strict=True):
            too_low[at] = int(digits[at]) * int(divisor) < int(above[at]) * int(scale[at])
    return np.asarray((digits + too_low) / scale)


def whole_number(value: object, name: str, least: int = 0, most: int | None = None) -> int:
    """Check a count, a size or a seed."""
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if is_whole and least <= (number := operator.index(value)) <= (most or number):  # type: ignore[arg-type]
        return number
    limit = "" if most is None else f" to {most:,}"
    raise InputError.about(name, f"must be a whole number from {least:,}{limit}, not {value!r}.")


def checked_seed(seed: object) -> int:
    return whole_number(seed, "seed", most=2**63 - 1)


def checked_choice[Choice: str](value: Choice, name: str, choices: object) -> Choice:
    """Check a value against the `Literal` type of its argument."""
    if value not in get_args(choices):
        raise InputError.about(name, f"must be one of {some(get_args(choices))}, not {value!r}.")
    return value
