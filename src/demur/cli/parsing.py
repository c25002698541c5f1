"""Reading the text of a flag: levels, groups, weights and lists."""

import glob
import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from pathlib import Path

from click import BadParameter


def level(text: str | Fraction) -> Fraction:
    """Read "2%" or "0.02".

    >>> level("2,5 %")
    Fraction(1, 40)
    """
    if isinstance(text, Fraction):
        return text
    digits = text.strip().removesuffix("%").replace(",", ".")
    try:
        value = Fraction(f"{float(Decimal(digits)):.12g}") / (100 if "%" in text else 1)
    except InvalidOperation, ValueError:
        raise BadParameter(f"{text!r} is not a level. Write it as 2% or 0.02.") from None
    if not 0 < value < 1:
        is_percent = 1 <= value < 100 and "%" not in text
        hint = f" For {digits} percent, write {digits}%." if is_percent else ""
        raise BadParameter(f"{text} must be above 0 and below 100%.{hint}")
    return value


def grouping(alpha: Fraction, by: str | None, groups: list[str] | None) -> dict[str, object]:
    """Return `by` and `alpha` of the score layer, from --by and each --group."""
    members: dict[str, list[str]] = {}
    levels: dict[str, Fraction] = {}
    for group in groups or ():
        # A class may hold a colon, so only a fraction or a percentage after one is a level.
        parts = re.fullmatch(r"([^=]+?)(?:=(.+?))?(?::\s*([\d.,]+\s*%|0?\.\d+))?", group)
        if parts is None or not (parts[2] or parts[3]) or parts[1] in {*members, *levels}:
            hint = f"Write each group once, as critical=cat,dog:1%, not {group!r}."
            raise BadParameter(hint, param_hint="--group")
        if parts[2]:
            members[parts[1]] = parts[2].split(",")
        if parts[3]:
            levels[parts[1]] = level(parts[3])
    if by and members:
        hint = "Each class is its own group already. Give its level as cat:1%."
        raise BadParameter(hint, param_hint="--group")
    return {"by": by or members or None, "alpha": {"*": alpha} | levels if levels else alpha}


def class_weights(pairs: list[str] | None) -> dict[str, float] | None:
    try:
        weights = {name: float(weight) for name, weight in (p.rsplit("=", 1) for p in pairs or ())}
    except ValueError:
        raise BadParameter("Write each as cat=2.5.", param_hint="--class-weight") from None
    return {"*": 1.0} | weights if weights else None


def class_shares(pairs: list[str] | None) -> dict[str, float] | None:
    parts = [pair.rpartition("=") for pair in pairs or ()]
    if not all(name for name, _, _ in parts):
        raise BadParameter("Write each as fraud=2%.", param_hint="--class-share")
    return {name: float(level(share)) for name, _, share in parts} or None


def sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in text.split(",")]
    except ValueError:
        raise BadParameter("Write them as 500,1000,2000.") from None


def files(patterns: Sequence[str]) -> list[str]:
    """Expand patterns of exports, as the shells of Windows do not. Tables expand their own."""
    found = []
    for name in patterns:
        is_pattern = name.lower().endswith(".json") and not Path(name).exists()
        found += sorted(glob.glob(name) if is_pattern else []) or [name]  # noqa: PTH207
    return found


def names(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]
