"""Run each kernel both as Python and compiled, and fail where they differ by a bit.

`tests/base/test_forms.py` does so on every kernel. To do so all through other tests:
`pytest -p tests.both_forms`.
"""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest

from demur.base.kernels import Kernel, _most_values

# So that a test with many calls, or large ones, still ends.
CALLS_OF_A_KERNEL, SECONDS_A_CALL = 12, 0.1


def copied(value, copies):
    """Copy the arrays that a kernel may write to. One that is passed twice stays one."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        return copies.setdefault(id(value), value.copy(order="K"))
    if isinstance(value, tuple):
        parts = [copied(part, copies) for part in value]
        return value._make(parts) if hasattr(value, "_make") else tuple(parts)
    return value


def assert_same(ours, theirs, name):
    if isinstance(theirs, tuple):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, name)
    else:
        np.testing.assert_array_equal(ours, theirs, f"the forms of {name} differ", strict=True)


@contextmanager
def compared():
    """Give how often each kernel has been compared."""
    calls = Counter()

    def call(kernel, *arguments):
        is_slow = _most_values(arguments) * kernel.seconds_a_value > SECONDS_A_CALL
        if is_slow or calls[kernel] >= CALLS_OF_A_KERNEL:
            return kernel.compiled(*arguments)
        calls[kernel] += 1
        copies = copied(arguments, {})
        found = kernel.compiled(*arguments)
        assert_same((kernel.interpret(*copies), copies), (found, arguments), kernel.__name__)
        return found

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Kernel, "__call__", call)
        patch.setenv("DEMUR_THREADS", "1")  # or another thread may write to an array meanwhile
        yield calls


@pytest.fixture(autouse=True)
def _in_both_forms():
    with compared():
        yield
