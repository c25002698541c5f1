"""When kernels run as Python, and when they are compiled."""

import os
import subprocess
import sys

import numpy as np
import pytest

from demur import InputError
from demur.base import kernels
from demur.base.lanes import each
from demur.base.threads import map_blocks


def total(values):
    found = 0.0
    for value in values:
        found += value
    return found


def double(values):
    for row in each(len(values)):
        values[row] *= 2


@pytest.fixture
def _in_both_forms():
    """Leave the choice of form to the kernels."""


@pytest.fixture
def watched(monkeypatch):
    """Start afresh, and give a maker of kernels whose compiled form only says that it ran."""
    monkeypatch.delenv("DEMUR_COMPILE", raising=False)
    monkeypatch.setattr(kernels, "patience", kernels.Patience())
    monkeypatch.setattr(kernels, "compiled", lambda *_, **__: lambda *_: "compiled")
    return kernels.Kernel


def test_one_large_call_is_compiled_and_leaves_small_ones_as_they_were(watched):
    assert watched(total)(np.ones(2_000_000)) == "compiled"
    assert watched(total)(np.ones(3)) == 3
    assert watched(double)(np.ones(2_000_000)) is None
    assert watched(total, seconds_a_value=1.0)(np.ones(3)) == "compiled"


def test_many_small_calls_are_compiled_in_the_end(watched, monkeypatch):
    monkeypatch.setattr(kernels.time, "thread_time", iter(np.arange(99) * 0.6).__next__)
    assert [watched(total)(np.ones(3)) for _ in range(5)] == [3, 3, 3, "compiled", "compiled"]


@pytest.mark.parametrize(("chosen", "found"), [("auto", "compiled"), ("never", 3)])
def test_a_large_job_is_compiled_from_its_first_block(watched, monkeypatch, chosen, found):
    monkeypatch.setenv("DEMUR_COMPILE", chosen)
    kernel = watched(total)
    assert map_blocks(lambda _: kernel(np.ones(3)), 10_000, 10) == [3]
    assert set(map_blocks(lambda _: kernel(np.ones(3)), 2_000_000, 10)) == {found}


def test_always_compiles_at_once(watched, monkeypatch):
    monkeypatch.setenv("DEMUR_COMPILE", "always")
    assert watched(total)(np.ones(3)) == "compiled"


def test_another_choice_is_refused(watched, monkeypatch):
    monkeypatch.setenv("DEMUR_COMPILE", "1")
    with pytest.raises(InputError, match="auto, always or never"):
        watched(total)(np.ones(3))


SMALL_JOBS = """
import sys, numpy as np, demur
random = np.random.default_rng(0)
held, new = random.dirichlet(np.full(10, 0.1), (2, 1000))
y = held.argmax(axis=1)
demur.Selector(held, y).decide(new, 0.05)
demur.check(demur.Selector(held, y).rule(0.05), new, new.argmax(axis=1))
demur.SetPredictor(held, y, method="aps").predict(new, 0.05)
demur.IntervalPredictor(held[:, 0], held[:, 1]).predict(new[:, 0], 0.05)
print({"numba", "scipy.stats", "sklearn", "polars"} & set(sys.modules))
"""


def test_small_jobs_import_nothing_slow():
    command = [sys.executable, "-c", SMALL_JOBS]
    found = subprocess.check_output(command, env=os.environ | {"DEMUR_COMPILE": ""}, text=True)
    assert found.strip() == "set()"
