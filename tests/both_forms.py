"""Run kernels both as Python and compiled, and fail where they differ by a bit.

Every test does so for its first small call of each kernel. `--both-forms 20` compares more.
"""

import threading
from collections import Counter

import numpy as np
import pytest

from demur.base.kernels import Kernel

SECONDS_A_CALL = 0.003  # for each call that is asked for; slower ones are not compared


def pytest_addoption(parser):
    parser.addoption("--both-forms", type=int, default=1, help="calls of a kernel to compare")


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


@pytest.fixture(autouse=True)
def _in_both_forms(pytestconfig):
    most, calls = pytestconfig.getoption("both_forms"), Counter()
    alone = threading.Lock()  # or another thread's kernel may write to an array meanwhile

    def call(kernel, *arguments):
        seconds = kernel.expected_seconds(arguments)
        with alone:
            if calls[kernel] >= most or seconds > most * SECONDS_A_CALL:
                return kernel.compiled(*arguments)
            calls[kernel] += 1
            copies = copied(arguments, {})
            found = kernel.compiled(*arguments)
            assert_same((kernel.interpret(*copies), copies), (found, arguments), kernel.__name__)
        return found

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Kernel, "__call__", call)
        yield
