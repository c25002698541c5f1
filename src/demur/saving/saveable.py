"""Calibrated objects as versioned JSON, or as pickles that hold the same schema."""

import hashlib
import json
from collections.abc import Buffer, Mapping
from pathlib import Path
from typing import Any, Self, cast, get_type_hints

import msgspec

import demur
from demur.base.atomic import FilePath, replacing
from demur.base.errors import InputError
from demur.base.public import PUBLIC_NAMES, Public
from demur.saving import schemas
from demur.saving.convert import check_version, rebuilt, to_json, to_state
from demur.saving.migrations import version_1

FORMAT = "demur"


class Saveable(Public):
    """An object whose state is the attributes that the schema of the same name lists."""

    #: The name that the object was saved under, if it was loaded from a file that has one.
    model_name: str | None = None
    #: Which columns of a table it was calibrated on, if it was saved by a command.
    table_columns: object = None

    @classmethod
    def kind(cls) -> str:
        return next(base.__name__ for base in cls.__mro__ if base.__module__ == "demur")

    @classmethod
    def restored(cls, saved: msgspec.Struct) -> Self:
        return cls.__new__(cls)._restore(saved)

    def _restore(self, saved: msgspec.Struct) -> Self:
        types = get_type_hints(type(self))
        for name, value in msgspec.structs.asdict(saved).items():
            setattr(self, name, rebuilt(value, types.get(name, object)))
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Return the document, and any attributes that a user or a subclass has added."""
        kind = getattr(demur, self.kind())
        own = {*getattr(schemas, self.kind()).__struct_fields__, *dir(kind), *get_type_hints(kind)}
        return self._document() | {"added": {k: v for k, v in vars(self).items() if k not in own}}

    def _document(self) -> dict[str, Any]:
        columns = self.table_columns and to_state(self.table_columns, schemas.ColumnRoles)
        state = to_state(self, getattr(schemas, self.kind()))
        return {
            "version": schemas.VERSION,
            "model": self.model_name,
            "columns": columns,
            "state": state,
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        check_version(saved["version"], "The pickle")
        self._restore(rebuilt(saved["state"], getattr(schemas, self.kind())))
        vars(self).update(saved.get("added", {}))
        self.model_name = saved["model"]
        self.table_columns = rebuilt(saved["columns"], schemas.ColumnRoles | None)

    def save(self, path: FilePath, *, model: str | None = None) -> None:
        """Write this object as JSON, whole or not at all, for `demur.load`.

        Labels may be texts, numbers, dates, times, durations, or pandas' bins and periods.

        Args:
            path: The file to write.
            model: The name of the model that it belongs to.

        Raises:
            InputError: If it has your own score function, or labels that JSON cannot hold.

        Examples:
            >>> import demur
            >>> demur.IntervalPredictor([0] * 9, range(9)).save("prices.json", model="prices-v7")
        """
        content = self.to_bytes(model=model)
        with replacing(path) as draft:
            draft.write_bytes(content)

    def to_bytes(self, *, model: str | None = None) -> bytes:
        """Return what `save` would write, for a database or an object store, and `demur.load`.

        Args:
            model: The name of the model that it belongs to.

        Returns:
            JSON, in UTF-8.

        Raises:
            InputError: If it has your own score function, or labels that JSON cannot hold.

        Examples:
            >>> import demur
            >>> content = demur.IntervalPredictor([0] * 9, range(9)).to_bytes(model="prices-v7")
            >>> demur.load(content).model_name
            'prices-v7'
        """
        saved = cast(dict[str, object], to_json(self._document()))
        saved["model"] = self.model_name if model is None else str(model)
        document = {"format": FORMAT, "kind": self.kind(), "checksum": _checksum(saved), **saved}
        return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def load(path: FilePath | Buffer, *, model: str | None = None) -> Any:
    """Open what `save` wrote, in this release or an earlier one. It runs no code from the file.

    The file has the keys `format`, `version`, `kind` (the class), `model`, `columns` (those that a
    command read), `state` and `checksum`. In `state`, an array is its `dtype`, `shape` and flat
    `values`, and infinities and fractions are text. The checksum catches damage and edits, but it
    is no signature: load only files that you trust.

    Args:
        path: The JSON file, or its content as bytes, such as `to_bytes` gave.
        model: If given, a file that was saved under another model's name is refused.

    Returns:
        The selector, rule, predictor, stream or monitor, which gives the same results bit for bit.

    Raises:
        InputError: If the file is damaged, edited, of a newer version or of another model.

    Examples:
        >>> import demur
        >>> demur.IntervalPredictor([0] * 9, range(9)).save("prices.json", model="prices-v7")
        >>> demur.load("prices.json").model_name
        'prices-v7'
    """
    if isinstance(path, Buffer) and not isinstance(path, str):  # NumPy's texts are buffers too
        return _opened(bytes(path), "The content", model)
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return _opened(content, str(path), model)


def _opened(content: bytes, name: str, model: str | None) -> Any:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        if content.startswith(b"\x80") or name.endswith((".joblib", ".pickle", ".pkl")):
            hint = "If you trust it, open it with joblib.load or pickle.load."
            raise InputError(f"{name} looks like a pickle, not demur's JSON.", hint) from None
        raise InputError(f"{name} is damaged, or was not saved by demur: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{name} was not saved by demur.")
    version, kind, saved_for = map(document.get, ("version", "kind", "model"))
    check_version(version, name)
    if version not in (1, schemas.VERSION) or document.get("checksum") != _checksum(document):
        raise InputError(f"{name} is damaged, or was edited.", "Save it again from the hold-out.")
    saved_class = getattr(demur, str(kind)) if kind in PUBLIC_NAMES else None
    if not (isinstance(saved_class, type) and issubclass(saved_class, Saveable)):
        raise InputError(f"{name} holds a {kind!r}, which this demur lacks.", "Upgrade demur.")
    if model is not None and model != saved_for:
        owner = "names no model" if saved_for is None else f"belongs to the model {saved_for!r}"
        raise InputError(f"{name} {owner}, but {model!r} was asked for.")
    document.pop("added", None)
    loaded = saved_class.__new__(saved_class)
    try:
        loaded.__setstate__(version_1.document(document) if version == 1 else document)
    except (msgspec.ValidationError, LookupError, OverflowError, TypeError) as error:
        raise InputError(f"{name} is damaged: {error}.") from None
    return loaded


def _checksum(document: Mapping[str, object]) -> str:
    # Kernels trust their indices, and an edited number would change the promise unseen.
    parts = document.get("state"), document.get("columns")
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
