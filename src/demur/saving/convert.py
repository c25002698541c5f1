"""Between live objects, the plain values of their schemas, and JSON."""

import math
from collections.abc import Hashable
from fractions import Fraction
from typing import Any, cast, get_origin

import msgspec
import numpy as np

from demur.base.errors import InputError
from demur.inputs.labels import Labels
from demur.saving import schemas
from demur.saving.labels import tagged, untagged


def to_state(value: object, schema: type[msgspec.Struct]) -> dict[str, Any]:
    """Return the attributes that a schema names, as Python's own types and arrays."""
    return cast(dict[str, Any], _plain(rebuilt(value, schema)))


def rebuilt(value: object, kind: Any) -> Any:
    """Return `value` as a `kind`, field by field. Text may stand for an infinity or a fraction."""
    return msgspec.convert(value, kind, strict=False, from_attributes=True, dec_hook=_rebuilt)


def _plain(value: object) -> object:
    if isinstance(value, msgspec.Struct):
        return {name: _plain(own) for name, own in msgspec.structs.asdict(value).items()}
    if isinstance(value, list | tuple) and value and isinstance(value[0], msgspec.Struct):
        return list(map(_plain, value))
    return value.values if isinstance(value, Labels) else value


def _rebuilt(kind: Any, value: Any) -> object:
    kind = get_origin(kind) or kind
    if kind is Hashable and isinstance(value, list):
        return tuple(_rebuilt(kind, part) for part in value)
    if kind is Hashable and isinstance(value, dict):
        return untagged(value)
    if isinstance(value, kind):
        return value
    if kind is Labels:
        return Labels(_rebuilt(Hashable, label) for label in value)
    if kind is np.ndarray and np.dtype(value["dtype"]).kind in "biuf":
        return np.array(value["values"], value["dtype"]).reshape(value["shape"])
    if kind is Fraction:
        return Fraction(value)
    if hasattr(kind, "restored"):
        return kind.restored(value)
    raise TypeError(f"unexpected {type(value).__name__}")


def to_json(value: Any) -> object:
    """Return a state in JSON's types, which have no array, fraction or infinity."""
    if isinstance(value, dict):
        return {name: to_json(own) for name, own in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        numbers = value.ravel().tolist()
        for place in np.flatnonzero(~np.isfinite(value)).tolist():
            numbers[place] = str(numbers[place])
        return {"dtype": value.dtype.name, "shape": list(value.shape), "values": numbers}
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    if isinstance(value, np.generic):
        return to_json(value.item())
    if isinstance(value, Fraction) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    if label := tagged(value):
        return to_json(label)
    if callable(value):
        raise InputError(
            f"Your own function {getattr(value, '__name__', value)!r} cannot be saved, because a "
            "saved file holds no code.",
            "Use a built-in method, or keep the hold-out instead.",
        )
    raise InputError(f"{value!r} cannot be saved: labels must be texts, numbers, dates or bins.")


def check_version(version: object, name: object) -> None:
    if isinstance(version, int) and version > schemas.VERSION:
        problem = f"{name} has format version {version}, and this demur reads up to "
        raise InputError(f"{problem}{schemas.VERSION}.", "Upgrade demur.")
