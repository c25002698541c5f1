"""Calibrated objects as versioned JSON. Reading such a file runs no code from it."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Hashable
from fractions import Fraction
from pathlib import Path
from typing import Any, ClassVar, Self, get_origin

import numpy as np

from demur.base.atomic import FilePath, replacing
from demur.base.errors import InputError

FORMAT = "demur"
VERSION = 1


class Saveable:
    """An object whose whole state is one dataclass of arrays and plain values.

    Declare it as `class Selector(Saveable, state=HoldOut)`. The dataclass's fields are the file
    format, so changing them takes a new VERSION and a migration.
    """

    kinds: ClassVar[dict[str, tuple[type["Saveable"], type]]] = {}
    _state: Any
    #: The name that the object was saved under, if it was loaded from a file that has one.
    model_name: str | None = None
    #: Which columns of a table it was calibrated on, if it was saved from the command line.
    table_columns: dict[str, Any] | None = None

    def __init_subclass__(cls, state: type | None = None) -> None:
        if state is not None:
            Saveable.kinds[cls.__name__] = cls, state

    @classmethod
    def _from_state(cls, state: Any) -> Self:
        made = cls.__new__(cls)
        made._state = state
        return made

    def save(
        self, path: FilePath, *, model: str | None = None, columns: dict[str, Any] | None = None
    ) -> None:
        """Write this object as JSON, whole or not at all.

        `model` names the model that it belongs to. `columns` is kept as `table_columns`.
        """
        import msgspec

        kind = next(base.__name__ for base in type(self).__mro__ if base.__name__ in self.kinds)
        state, columns = _plain(self._state), self.table_columns if columns is None else columns
        document = {
            "format": FORMAT,
            "version": VERSION,
            "kind": kind,
            "model": self.model_name if model is None else str(model),
            "columns": columns,
            "checksum": _checksum(state, columns),
            "state": state,
        }
        with replacing(path) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n")


def read(path: FilePath, model: str | None = None) -> Any:
    """Rebuild a saved object of any class that has been imported."""
    import msgspec

    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or was not saved by demur: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} was not saved by demur.")
    version, kind, saved_for = map(document.get, ("version", "kind", "model"))
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path} has format version {version}, and this demur reads up to {VERSION}. "
            "Upgrade demur."
        )
    columns = document.get("columns")
    if version != VERSION or document.get("checksum") != _checksum(document.get("state"), columns):
        raise InputError(f"{path} is damaged, or was edited. Save it again from the hold-out.")
    if str(kind) not in Saveable.kinds:
        raise InputError(f"{path} holds a {kind!r}, which this demur lacks. Upgrade demur.")
    if model is not None and model != saved_for:
        owner = "names no model" if saved_for is None else f"belongs to the model {saved_for!r}"
        raise InputError(f"{path} {owner}, but {model!r} was asked for.")
    saved_class, state_type = Saveable.kinds[str(kind)]
    try:
        # Not strict, because infinities are saved as text.
        state: Any = msgspec.convert(document["state"], state_type, strict=False, dec_hook=_rebuilt)
    except (msgspec.ValidationError, LookupError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    loaded = saved_class._from_state(state)
    loaded.model_name, loaded.table_columns = saved_for, columns
    return loaded


def _checksum(*parts: Any) -> str:
    # Kernels trust their indices, and an edited number would change the promise unseen.
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        numbers = value.ravel().tolist()
        if not np.isfinite(value).all():
            numbers = list(map(_plain, numbers))
        return {"dtype": value.dtype.name, "shape": list(value.shape), "values": numbers}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, Fraction) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    if callable(value):
        raise InputError(
            f"Your own function {getattr(value, '__name__', value)!r} cannot be saved, because a "
            "saved file holds no code. Use a built-in method, or keep the hold-out instead."
        )
    raise InputError(f"{value!r} cannot be saved: labels must be texts, numbers or booleans.")


def _rebuilt(kind: Any, value: Any) -> Any:
    if kind is Fraction:
        return Fraction(value)
    if kind is Hashable and not isinstance(value, dict):
        return tuple(_rebuilt(kind, part) for part in value) if isinstance(value, list) else value
    if (get_origin(kind) or kind) is np.ndarray and np.dtype(value["dtype"]).kind in "biuf":
        return np.array(value["values"], value["dtype"]).reshape(value["shape"])
    raise TypeError(f"unexpected {type(value).__name__}")
