"""Copied rows are refused, and independent ones never are, however they tie."""

import numpy as np
import pytest

import demur
from demur.inputs.copies import refuse_copies
from tests.selection.outputs import calibrated


@pytest.mark.parametrize("copies", [[2], [3], [1, 1, 2], [1, 5]])
def test_copies_are_refused_wherever_they_would_break_a_promise(copies):
    proba, y = calibrated(1200)
    rows = np.repeat(np.arange(1200), np.resize(copies, 1200))
    for make in (
        lambda: demur.Selector(proba[rows], y[rows], refine=True),
        lambda: demur.Selector(proba[rows], y[rows], by="class"),
        lambda: demur.SetPredictor(proba[rows], y[rows]).threshold(0.1, confidence=0.9),
    ):
        with pytest.raises(demur.InputError, match=f"each come exactly {copies[-1]} times"):
            make()


@pytest.mark.parametrize("rows", [30, 1000, 30_000])
def test_independent_rows_pass_however_coarse(rows):
    rng = np.random.default_rng(rows)
    for _ in range(40):
        for values in (2, rows // 20 + 1, rows // 3, rows, 30 * rows):
            assert refuse_copies(np.sort(rng.integers(values, size=rows))) is None
        assert refuse_copies(np.sort(rng.zipf(1.3, rows))) is None
