"""When kernels run as Python, and when they are compiled."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

from demur import InputError
from demur.base import kernels
from demur.base.lanes import each
from demur.base.threads import BLOCK_VALUES, map_blocks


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


def test_a_call_may_be_sized_by_one_argument(watched):
    kernel = watched(lambda held, new: len(new), seconds_a_value=0.1, sized_by="new")
    assert kernel(np.ones(99), np.ones(3)) == 3
    assert kernel(np.ones(3), np.ones(99)) == "compiled"


def test_many_small_calls_are_compiled_in_the_end(watched, monkeypatch):
    monkeypatch.setattr(kernels.time, "thread_time", iter(np.arange(99) * 0.6).__next__)
    assert [watched(total)(np.ones(3)) for _ in range(5)] == [3, 3, 3, "compiled", "compiled"]


@pytest.mark.parametrize(
    ("chosen", "blocks", "as_python"), [("auto", 14, 14), ("auto", 16, 2), ("never", 99, 99)]
)
def test_a_job_is_compiled_once_its_pace_shows_it_too_long(
    watched, monkeypatch, chosen, blocks, as_python
):
    monkeypatch.setenv("DEMUR_COMPILE", chosen)
    monkeypatch.setenv("DEMUR_THREADS", "1")
    monkeypatch.setattr(kernels.time, "thread_time", itertools.count(step=0.1).__next__)
    kernel = watched(total)
    found = map_blocks(lambda _: kernel(np.ones(3)), blocks, BLOCK_VALUES)
    assert found == [3] * as_python + ["compiled"] * (blocks - as_python)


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
demur.IntervalPredictor(held[:, 0], held[:, 1], conditions=held > 0.5).predict(
    new[:, 0], 0.05, conditions=new > 0.5
)
demur.VennAbers(held, y).predict(new)
demur.Monitor(demur.Selector(held, y)).update(new, new.argmax(axis=1))
demur.plan(0.05, demur.Selector(held, y), labels=[100])
print({"numba", "scipy.stats", "sklearn", "polars"} & set(sys.modules))
"""


def test_small_jobs_import_nothing_slow():
    command = [sys.executable, "-c", SMALL_JOBS]
    found = subprocess.check_output(command, env=os.environ | {"DEMUR_COMPILE": ""}, text=True)
    assert found.strip() == "set()"
