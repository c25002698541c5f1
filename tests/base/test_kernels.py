import os
import subprocess
import sys
from itertools import product

import numba
import numpy as np
import pytest

from demur.base.kernels import kernel
from demur.base.lanes import larger, smaller
from demur.inputs.arrays import kernel_form, round_to
from demur.inputs.draws import row_draws
from demur.inputs.top import find_top


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # A file where a folder should be stops even root from writing.
    blocker = tmp_path / "__pycache__"
    blocker.touch()
    (tmp_path / "double.py").write_text(
        "from demur.base.kernels import kernel\n"
        "@kernel\ndef double(x): return 2 * x\n"
        "print(double.compiled(21), double.compiled.stats.cache_path)"
    )
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker / "below"))
    command = [sys.executable, tmp_path / "double.py"]
    done = subprocess.run(
        command, env=os.environ | nowhere, capture_output=True, text=True, check=True
    )
    assert done.stdout == "42 None\n"


@pytest.mark.parametrize("width", [2, 31, 32, 333])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_find_top_is_argmax(width, dtype):
    block = np.round(np.random.default_rng(0).normal(-3, size=(200, width))).astype(dtype) + 0
    block[0], block[1, -1], block[2, -1], block[3, 0] = -np.inf, np.inf, np.nan, -np.nan
    columns, scores = np.empty(200, np.int32), np.empty(200)
    find_top(kernel_form(block), columns, scores)
    assert np.array_equal(scores, block.max(axis=1), equal_nan=True)
    assert np.array_equal(columns, np.where(np.isnan(scores), -1, block.argmax(axis=1)))


def test_draws_are_uniform_and_independent_even_for_orderly_rows():
    block = np.column_stack([np.arange(50_000.0), np.zeros(50_000)])
    draws = row_draws(block, seed=0)
    assert np.abs(np.sort(draws) - np.linspace(0, 1, 50_000)).max() < 0.01
    for other in (np.roll(draws, 1), row_draws(block, seed=1), row_draws(block, 0, stream=1)):
        assert abs(np.corrcoef(draws, other)[0, 1]) < 0.02
    assert np.array_equal(row_draws(block * [1, -1], seed=0), draws)


def test_bfloat16_rounds_to_the_nearest_even():
    values = np.array([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, -np.inf, np.nan])
    expected = [1, 1 + 2**-6, 1 + 2**-7, -np.inf, np.nan]
    assert np.array_equal(round_to(values, "bfloat16"), expected, equal_nan=True)


@kernel
def extremes(values):
    low, high = values.dtype.type(np.inf), values.dtype.type(-np.inf)
    for value in values:
        low, high = smaller(low, value), larger(high, value)
    return low, high


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_running_extremes_pass_over_nan_wherever_it_stands(dtype):
    for place in range(70):
        values = np.arange(70, dtype=dtype)
        values[place] = np.nan
        assert extremes.interpret(values) == extremes.compiled(values)
        assert extremes.compiled(values) == (np.nanmin(values), np.nanmax(values))


def double(value):
    return 2 * value


def flip_a_bit(content):
    return content[:2000] + bytes([content[2000] ^ 1]) + content[2001:]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(double).compiled(1)
    return tmp_path


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        *product(["*.nbi", "*.nbc"], [lambda _: b"", lambda c: c[:-9], lambda c: bytes(len(c))]),
        ("*.nbc", flip_a_bit),
    ],
)
def test_a_damaged_cache_is_compiled_again_and_mended(cache, files, damage):
    (file,) = cache.rglob(files)
    file.write_bytes(damage(file.read_bytes()))
    for hits in (0, 1):
        assert (fresh := kernel(double).compiled)(21) == 42
        assert fresh.stats.cache_hits.total() == hits


def test_code_cached_for_other_types_is_not_run(cache):
    # Two processes that compile at once may give their files the same number.
    kernel(double).compiled(0.5)
    for_integers, for_floats = sorted(cache.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert kernel(double).compiled(0.75) == 1.5


def test_a_cache_that_can_be_neither_read_nor_replaced_is_passed_over(cache):
    (index,) = cache.rglob("*.nbi")
    index.unlink()
    index.mkdir()
    assert kernel(double).compiled(21) == 42
