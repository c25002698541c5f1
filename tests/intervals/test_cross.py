from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.intervals.cross import FoldResiduals, LinearResiduals
from tests.reference.refitting import plus_bounds

levels = st.integers(1, 99).map(lambda percent: Fraction(percent, 100))
seeds = st.integers(0, 10_000)


@given(
    seeds,
    st.integers(2, 1500),
    st.integers(1, 12),
    st.sampled_from([0, 0.01, 1, 100]),
    st.sampled_from([0, 1, 12]),
    levels,
)
def test_selecting_across_folds_equals_sorting(seed, rows, folds, spread, digits, alpha):
    rng = np.random.default_rng(seed)
    fold_of_row = rng.choice(folds, rows, p=rng.dirichlet(np.ones(folds))).astype(np.int32)
    residuals = (rng.exponential(size=rows) * (1 + fold_of_row * (seed % 2))).round(digits)
    predictions = (spread * rng.normal(size=(6, folds))).round(digits)
    found = FoldResiduals(residuals, fold_of_row, folds).bounds(predictions, alpha)
    np.testing.assert_array_equal(found, plus_bounds(predictions[:, fold_of_row], residuals, alpha))


@pytest.mark.parametrize("residual", [0.0, 1e308, np.inf])
def test_residuals_that_all_tie(residual):
    folds = FoldResiduals(np.full(400, residual), np.arange(400, dtype=np.int32) % 2, 2)
    lower, upper = folds.bounds(np.zeros((1, 2)), Fraction(1, 2))
    assert (lower[0], upper[0]) == (-residual, residual)


@given(seeds, st.integers(2, 400), st.sampled_from([0, 0.001, 0.1, 10]), levels)
def test_passing_over_far_residuals_changes_no_bound(seed, rows, spread, alpha):
    rng = np.random.default_rng(seed)
    terms = 1 + seed % 3  # with one term, the bound on a model's move is reached
    residuals, slopes = rng.exponential(size=rows), spread * rng.standard_t(3, (rows, terms))
    residuals[: seed % 2] = np.inf
    predictions = rng.standard_t(2, (12, 1 + terms))
    predictions[0] = 0
    left_out = predictions[:, :1] + predictions[:, 1:] @ slopes.T
    found = LinearResiduals(residuals, slopes).bounds(predictions, alpha)
    np.testing.assert_allclose(found, plus_bounds(left_out, residuals, alpha), atol=1e-9)
