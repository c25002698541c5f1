"""Pickles of release 0.1.0, which name its internal classes.

Each of those is read as a plain record, and each public object is made anew from its records.
"""

import bz2
import gzip
import io
import lzma
import os
import pickle
import re
import zlib
from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
lazy from joblib.numpy_pickle import NumpyUnpickler

import demur
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.public import PUBLIC_NAMES, Public
from demur.saving.migrations import version_1
from demur.saving.migrations.version_1 import State

_SCORES = ("LAC", "APS", "RAPS", "SAPS", "TopK", "Margin", "Ordinal", "Hierarchy")
# The packages of that release. A present class pickles as `demur.Name`, or `demur.sets.Name`.
_OLD_MODULE = re.compile(
    r"demur\.(core|selection|sets|intervals|drift|estimators|tables|report)\..+"
)
# joblib's compressions, by their first bytes.
_PACKED: dict[bytes, Callable[[bytes], bytes]] = {
    b"x": zlib.decompress,
    b"\x1f\x8b": gzip.decompress,
    b"BZ": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
    b"]\0": lzma.decompress,
}


def upgrade(path: FilePath) -> Any:
    """Open a pickle that demur 0.1.0 made, by `pickle` or by `joblib`. The file is not changed.

    Pickle what it returns, and later releases open that as it is. Like any pickle, the file can
    run code: open only one that you trust.

    Args:
        path: The file. It may hold estimators, selectors, rules, predictors, streams, monitors
            and a selector's counts, alone or inside other objects.

    Returns:
        What was pickled, which gives the same results.

    Raises:
        InputError: If the file is damaged, or holds a result, such as `Decisions`.

    Examples:
        >>> import demur, pickle
        >>> with open("model.pickle", "wb") as file:
        ...     pickle.dump(demur.IntervalPredictor([0] * 9, range(9)), file)
        >>> demur.upgrade("model.pickle")
        <IntervalPredictor: residuals of 9 rows>
    """

    class Unpickler(NumpyUnpickler):  # type: ignore[misc]
        def find_class(self, module: str, name: str) -> object:
            if _OLD_MODULE.fullmatch(module):
                return _stand_in(name)
            found = super().find_class(module, name)
            is_subclass = isinstance(found, type) and issubclass(found, Public)
            return _upgrading(found) if is_subclass and module != "demur" else found

    try:
        data = Path(path).read_bytes()
        data = next(
            (unpack(data) for start, unpack in _PACKED.items() if data.startswith(start)), data
        )
        loaded = Unpickler(os.fspath(path), io.BytesIO(data), ensure_native_byte_order=True).load()
    except (OSError, EOFError, LookupError, pickle.UnpicklingError, zlib.error) as error:
        raise InputError(f"Cannot read {path} as a pickle: {error!r}.") from error
    with Path(os.devnull).open("wb") as nowhere:
        pickle.dump(loaded, nowhere)  # it refuses any record that nothing was made of
    return loaded


class _Record(dict[Any, Any]):
    """An internal object, as its attributes. Some were dicts or named tuples, for their caches."""

    def __new__(cls, *_: object) -> Self:
        return super().__new__(cls)

    def __setstate__(self, state: State) -> None:
        self.update(state)

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise _is_a_result(type(self).__name__)

    def expand(self) -> None:
        """Stand for `LinearModel.expand`, which was pickled as a bound method."""


@cache
def _stand_in(name: str) -> object:
    if name in _SCORES:
        return getattr(demur.sets, name)
    if name == "_Renumbered":
        return demur.RenumberedClassifier
    if name not in PUBLIC_NAMES:
        return type(name, (_Record,), {})
    return _upgrading(getattr(demur, name))


def _is_a_result(name: str) -> InputError:
    problem = f"The pickle holds a result, {name}, which cannot be upgraded."
    return InputError(problem, "Compute it again.")


@cache
def _upgrading(public: type) -> type:
    """Return a class that becomes a public one, or a user's subclass of it, on taking a state."""
    name = next(base.__name__ for base in public.__mro__ if base.__name__ in PUBLIC_NAMES)
    migrate: Callable[[State], State] = _counts if name == "Counts" else _estimator
    if name in version_1.STATES:
        migrate = partial(_calibrated, name)
    elif name != "Counts" and not hasattr(public, "fit"):
        raise _is_a_result(name)

    def set_state(made: Any, state: State) -> None:
        # It may already be inside other objects, so it becomes the public class where it stands.
        object.__setattr__(made, "__class__", public)
        is_present = "_saved" in state or state.keys() >= {"version", "state"}
        getattr(made, "__setstate__", vars(made).update)(state if is_present else migrate(state))

    return type(f"Old{name}", (public,), {"__setstate__": set_state})


def _calibrated(kind: str, old: State) -> State:
    state = old["_state"] if "_state" in old else _stream(old)
    own = {"model": old.get("model_name"), "columns": old.get("table_columns")}
    known = dir(getattr(demur, kind))
    added = {name: value for name, value in old.items() if name[0] != "_" and name not in known}
    return version_1.document({"kind": kind, "state": state, **own}) | {"added": added}


def _stream(old: State) -> State:
    tracker, waiting = old["_tracker"], old["_waiting"]
    pasts = [
        {"scores": list(window["recent"]), "losses": window.get("losses", [])}
        for window in tracker["_windows"]
    ]
    limits, rows = (np.array([each[part] for each in waiting.values()]) for part in (0, 1))
    stream = {name: old[f"_{name}"] for name in ("delay", "predicted", "covered")}
    stream |= {
        "tracker": tracker | {"pasts": pasts},
        "ids": [*waiting],
        "thresholds": limits,
        "rows": rows,
    }
    if "_outputs" in old:
        return {"stream": stream, "outputs": old["_outputs"], "bounds": old["_bounds"]}
    own = {"score": _score_record(old["_method"]), "allow_empty": old["_allow_empty"]}
    return {"stream": stream, "probabilities": old["_reader"], **own}


def _score_record(score: Any) -> State:
    if isinstance(score, _Record):
        return {"name": "own", "settings": (score["function"],)}
    return {"name": score.name, "settings": [getattr(score, each.name) for each in fields(score)]}


def _counts(old: State) -> State:
    mix = old["class_mix"]
    return {
        "rows": int(old["buckets"].sum()),
        "fingerprint": old["selector"],
        "totals": old["buckets"],
        "unseen": old["unseen"],
        "shift": (*old["score_bins"], mix),
        **{name: old[name] for name in ("precision", "withheld", "relabelled")},
        "unscored": 0,
        "outweighed": 0,
    }


def _estimator(old: State) -> State:
    """Return the public attributes as they were, and the others in the schema."""
    kept = "even", "suggests", "least_scale", "range", "order", "history"
    own = {name: old[f"_{name}"] for name in kept if f"_{name}" in old}
    own |= {"least_scale": float(own["least_scale"])} if "least_scale" in own else {}
    own |= {"unit": "row of a group" if old.get("_grouped") else "row"}
    state = {
        name: value for name, value in old.items() if name[0] != "_" or name == "_metadata_request"
    }
    if "estimator_" not in old:
        return state | {"_saved": (2, {})}
    if isinstance(blend := old["estimator_"], _Record):  # of quantile models, or a bagged forecast
        del state["estimator_"]
        own |= {"shares": blend["shares"]} if "shares" in blend else {}
    if "_errors" in old:
        recent = (window["recent"] for window in old["_errors"])
        own["errors"] = [{"size": scores.maxlen, "scores": list(scores)} for scores in recent]
    if "_data" in old:
        own["training"] = old["_data"]
    if "_ensemble" in old:
        own["ensemble"] = old["_ensemble"] and _ensemble(old["_ensemble"])
    if test := old.get("_test") or (
        "_reader" in old and {"reader": old["_reader"], "score": old["_score"]}
    ):
        own["format"] = version_1.class_format(test["reader"]) | {"name": "The model's probability"}
        own["scorer"] = version_1.scorer(_score_record(test["score"]), test["reader"], False)
    if "_scores" in old:
        own["fold_scores"] = old["_scores"]["by_fold"]
    if "_watch" in old:
        watch = old["_watch"] or {}
        comparison = watch.get("comparison") or watch.get("_comparison")
        own["shift_check"] = version_1.shift_check(comparison, version_1.NO_SEGMENTS)
        if "models" in watch:
            state |= {"estimators_": watch["models"], "fold_of_row_": watch["fold_of_row"]}
    return state | {"_saved": (2, own | {"fitted": True})}


def _ensemble(old: State) -> State:
    residuals, terms = old["residuals"], old["terms"]
    found = {"residuals": residuals["residuals"], "fold_of_row": residuals.get("fold_of_row")}
    if isinstance(terms, partial):
        return found | {"models": terms.args[0], "slopes": residuals.get("slopes"), "ridge": None}
    linear = terms.__self__
    return found | {"models": [linear["model"]], "slopes": None, "ridge": linear["fit"]}
