"""How kernels are compiled and cached, and the compiled form of the words in `lanes.py`."""

import math
import operator
import pickle
import zlib
from contextlib import suppress
from typing import Any

import numba
from llvmlite.ir import FunctionType
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import intrinsic

from demur.base import lanes


def compiled(function: Any, **options: object) -> Any:
    """Compile a function with Numba: without the GIL, and cached wherever that is possible.

    Spread the work with `demur.base.threads`. Numba's own `parallel=True` is unsafe under some
    mixes of threads and fork, and services and Dask use both.
    """
    made = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process
        made._cache = FunctionCache(function)  # all that `cache=True` does
        made._cache._cache_file.__class__ = _CheckedFiles
    return made


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """A cache whose damage costs only a compilation. Numba's own would raise, or run bad code."""

    def _load_index(self) -> object:
        with suppress(Exception):  # a damaged pickle can raise anything
            return super()._load_index()
        return {}

    def load(self, key: object) -> object:
        with suppress(Exception):
            checksum, content = super().load(key)
            if checksum == zlib.crc32(content):
                # Processes that compile at once can leave one's code under another's key.
                made_for, code = pickle.loads(content)
                return code if made_for == (key, self._source_stamp) else None
        return None

    def save(self, key: object, code: object) -> None:
        content = self._dump(((key, self._source_stamp), code))
        with suppress(OSError, ValueError):  # a full disk, or a damaged file name in the index
            super().save(key, (zlib.crc32(content), content))


def _extreme(name: str, beyond: str, identity: float) -> Any:
    def typed(_: object, running: Any, value: object) -> tuple[object, object]:
        def emit(context: object, builder: Any, signature: object, arguments: Any) -> object:
            (so_far, new), kind = arguments, arguments[0].type
            signature = FunctionType(kind, [kind] * 2)
            function = builder.module.declare_intrinsic(name, [kind], signature)
            # `nnan` is what lets LLVM vectorise, and under it a NaN is undefined behaviour. So NaN
            # is first replaced, by a comparison: a plain test for it would stop the vectoriser.
            is_number = builder.fcmp_ordered(beyond, new, start := kind(identity))
            number = builder.select(is_number, new, start)
            return builder.call(function, (so_far, number), fastmath=("nnan", "nsz"))

        return running(running, running), emit

    return intrinsic(typed)


def _either(typing: Any, condition: object, if_true: object, if_false: object) -> object:
    def generate(context: object, builder: Any, signature: object, arguments: Any) -> object:
        chosen = builder.select(*arguments)
        # In a search LLVM would otherwise make a branch, which is mispredicted half the time.
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = typing.unify_types(if_true, if_false)
    return kind(numba.types.boolean, kind, kind), generate


def _whole(_: object, value: object) -> object:
    whole = numba.types.int64
    return whole(whole), lambda context, builder, signature, arguments: arguments[0]


def _unsigned_range(start: int, stop: int) -> range:
    return range(numba.uint64(start), numba.uint64(stop))  # spares the check for a negative index


def _fold_at(combine: Any, totals: Any, place: Any, value: Any) -> None:
    totals[place] = combine(totals[place], value)


def _combine(combine: Any, so_far: Any, value: Any) -> Any:
    return combine(so_far, value)


_inlined = numba.njit(inline="always")
COMPILED_WORDS = {
    lanes.each: range,
    lanes.each_sliced: _inlined(_unsigned_range),
    lanes.outer: operator.mul,
    lanes.each_by: enumerate,
    lanes.across: range,
    lanes.fold: _inlined(_combine),
    lanes.scan: _inlined(_combine),
    lanes.tile: intrinsic(_whole),
    lanes.either: intrinsic(_either),
    # A running `max` of floats is not vectorised, and these are.
    lanes.larger: _extreme("llvm.maxnum", ">", -math.inf),
    lanes.smaller: _extreme("llvm.minnum", "<", math.inf),
    lanes.count: intrinsic(_whole),
    lanes.fold_at: _inlined(_fold_at),
}
