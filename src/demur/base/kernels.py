"""The one way that hot loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast, overload

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Function | None = None, /, **options: Any) -> Any:
    """Compile a function with Numba: without the GIL, and cached wherever that is possible.

    Spread the work with `demur.base.threads`. Numba's own `parallel=True` is unsafe under some
    mixes of threads and fork, and services and Dask use both.
    """
    if function is None:
        return partial(kernel, **options)
    jit = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, jit(cache=True)(function))
    except RuntimeError:  # no folder is writable: compile in each process
        return cast(Function, jit()(function))
