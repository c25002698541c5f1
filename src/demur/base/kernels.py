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
# After this many seconds as Python, a job's pace so far is taken for that of the rest.
TELLING_SECONDS = 0.15


class Patience:
    """The seconds that are left of `PATIENCE`."""

    @cached_property
    def left(self) -> float:
        chosen = os.environ.get("DEMUR_COMPILE") or "auto"
        if chosen not in PATIENCE:
            raise InputError(f"DEMUR_COMPILE must be auto, always or never, not {chosen!r}.")
        return PATIENCE[chosen]


patience = Patience()


class Pace:
    """Ends the patience early, when a job's first blocks show that the rest would use it up."""

    def __init__(self) -> None:
        self._allowed, self._done = patience.left, 0.0

    def advance(self, share: float) -> None:
        """Note that this much more of the job is done."""
        self._done += share
        if self._allowed - patience.left > max(TELLING_SECONDS, self._done * self._allowed):
            patience.left = 0.0


class Kernel:
    """A function in both its forms. The kernels that it calls take the same form as it does."""

    def __init__(
        self,
        function: Any,
        seconds_a_value: float | None = None,
        sized_by: str | None = None,
        **options: object,
    ) -> None:
        update_wrapper(self, function)
        code = function.__code__
        usual = SECONDS_A_LANE if {"each", "each_sliced"} & {*code.co_names} else SECONDS_A_STEP
        self.function, self.options = function, options
        self.seconds_a_value = seconds_a_value or usual
        self.sized_by = code.co_varnames.index(sized_by) if sized_by else slice(None)

    def expected_seconds(self, arguments: tuple[Any, ...]) -> float:
        """Return about how long a call would take as Python."""
        return _most_values(arguments[self.sized_by]) * self.seconds_a_value

    def __call__(self, *arguments: Any) -> Any:
        if (left := patience.left) <= 0 or self.expected_seconds(arguments) > left:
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


def _most_values(given: Any) -> int:
    if isinstance(given, tuple):
        return max(map(_most_values, given), default=1)
    return getattr(given, "size", 1)


@overload
def kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Make a `Kernel`. Options are Numba's, and two for its time as Python.

    That is `seconds_a_value` of the largest array, or of the argument that it is `sized_by`.
    """
    return partial(kernel, **options) if function is None else Kernel(function, **options)
