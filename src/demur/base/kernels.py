"""Hot loops, which run as Python on small inputs and are compiled for large ones.

Importing Numba and compiling take seconds, and a small job needs milliseconds. So a process runs
kernels as Python until that has cost, or is about to cost, as much as compiled code would.
Both forms must give the same bits: a hold-out may be scored by one and its batch by the other, and
a tie that rounding breaks can break a guarantee. Where they could differ, spell the type out: with
NumPy a float32 stays one beside a Python number, and with Numba it becomes a float64.
"""

import os
import time
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from types import FunctionType
from typing import Any, overload

import numpy as np

from demur.base.errors import InputError
lazy from demur.base.compiling import COMPILED_WORDS, compiled

#: The seconds that a process may spend on kernels as Python: between what loading them from the
#: cache takes, and what compiling does.
PATIENCE = {"auto": 1.5, "always": 0.0, "never": np.inf}
# About what Python takes for each value of a kernel's largest array, with `each` and without.
SECONDS_A_LANE, SECONDS_A_STEP = 3e-8, 1e-6
# A job goes through several kernels, so one of this many values would use up the patience.
LARGE_JOB = 5_000_000


class Patience:
    """The seconds that are left of `PATIENCE`."""

    @cached_property
    def left(self) -> float:
        chosen = os.environ.get("DEMUR_COMPILE") or "auto"
        if chosen not in PATIENCE:
            raise InputError(f"DEMUR_COMPILE must be auto, always or never, not {chosen!r}.")
        return PATIENCE[chosen]


patience = Patience()


def expect_values(values: int) -> None:
    """Say how large a job is about to be done in blocks, so that a large one compiles at once."""
    if values >= LARGE_JOB and patience.left < np.inf:
        patience.left = 0.0


class Kernel:
    """A function in both its forms. The kernels that it calls take the same form as it does."""

    def __init__(self, function: Any, seconds_a_value: float | None = None, **options: object):
        update_wrapper(self, function)
        usual = SECONDS_A_LANE if "each" in function.__code__.co_names else SECONDS_A_STEP
        self.function, self.options = function, options
        self.seconds_a_value = seconds_a_value or usual

    def __call__(self, *arguments: Any) -> Any:
        if (left := patience.left) <= 0 or _most_values(arguments) * self.seconds_a_value > left:
            return self.compiled(*arguments)
        start = time.thread_time()
        found = self.interpret(*arguments)
        patience.left -= time.thread_time() - start
        return found

    def interpret(self, *arguments: Any) -> Any:
        """Run as Python. As in compiled code, overflow is silent and a result is a plain number."""
        given = (np.float64(one) if isinstance(one, float) else one for one in arguments)
        with np.errstate(all="ignore"):
            found = self.python(*given)
        return found.item() if isinstance(found, np.generic) else found

    @cached_property
    def python(self) -> Any:
        return self._calling("python", {})

    @cached_property
    def compiled(self) -> Any:
        made = compiled(self._calling("compiled", COMPILED_WORDS), **self.options)
        return vars(self).setdefault("compiled", made)  # threads that race must share one

    def _calling(self, form: str, words: dict[Any, Any]) -> Any:
        """Return a copy of the function whose kernels have one `form`, with `words` swapped."""
        names = dict(self.function.__globals__)
        for name in names.keys() & self.function.__code__.co_names:
            if isinstance(value := names[name], Kernel):
                names[name] = getattr(value, form)
            elif isinstance(value, FunctionType):
                names[name] = words.get(value, value)
        return FunctionType(self.function.__code__, names)


def _most_values(arguments: tuple[Any, ...]) -> int:
    sizes = (
        _most_values(one) if isinstance(one, tuple) else getattr(one, "size", 1)
        for one in arguments
    )
    return max(sizes, default=1)


@overload
def kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Make a `Kernel`. Options are Numba's, and `seconds_a_value` where the usual is far off."""
    return partial(kernel, **options) if function is None else Kernel(function, **options)
