import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from demur.base.ranks import rows_needed
from demur.selection import cutoffs
from demur.selection.calibration_set import CalibrationSet
from demur.selection.cutoffs import Start, find_cutoffs, past_ties, planned_starts, walk
from tests.reference.rule import rows_that_pass


def cutoff_of(score, wrong, alpha, seed=0):
    rows = CalibrationSet(score, wrong, np.zeros(len(score), np.int32), 1, seed=seed)
    return find_cutoffs(rows, [Fraction(alpha)], Fraction(9, 10))[0]


@settings(max_examples=150)
@given(
    st.integers(0, 10**6),
    st.integers(22, 200),
    st.sampled_from([1, 3, 20, 100, 10**6]),
    st.sampled_from([0.1, 0.2, 0.35]),
)
def test_the_walk_is_the_literal_one(seed, rows, steps, alpha):
    rng = np.random.default_rng(seed)
    score = rng.integers(0, steps, 20 + rows) / steps
    wrong, coin = (
        rng.random(20 + rows) < alpha * (1.3 - score + np.sin(20 * score) / 2),
        rng.random(),
    )
    starts = past_ties(planned_starts(rows, alpha, 0.1), score[:20], wrong[:20], alpha)
    rest = list(zip(score[20:], wrong[20:].tolist(), strict=True))
    order = 20 + np.argsort(-score[20:], kind="stable")
    found = walk(score[order], np.cumsum(wrong[order]), starts, alpha, coin)
    assert found == rows_that_pass(rest, starts, alpha, coin)


def test_tied_rows_are_walked_in_the_order_that_they_were_drawn(monkeypatch):
    rng, walked = np.random.default_rng(0), []
    score, wrong = rng.integers(0, 5, 2000) / 5, rng.random(2000) < 0.5
    monkeypatch.setattr(cutoffs, "walk", lambda _, errors, *__: walked.append(errors) or 0)
    cutoffs.cutoff(score, wrong, 0.1, 0.1, 0.5)
    rest = sorted(range(cutoffs.MOST_PILOT_ROWS, 2000), key=lambda row: -score[row])
    np.testing.assert_array_equal(walked, [np.cumsum(wrong[rest])])


@given(st.floats(0.001, 0.95), st.floats(1e-6, 0.9), st.floats(1, 1e5))
def test_the_starts_spend_the_chance_of_failure_and_each_can_pass(alpha, failure, times):
    rows = int(times * rows_needed(alpha, failure))
    starts = planned_starts(rows, alpha, failure)
    assert sum(start.share for start in starts) == pytest.approx(failure)
    assert [start.rank for start in starts] == sorted(start.rank for start in starts)
    assert starts[-1].rank == rows
    assert (1 - alpha) ** starts[0].rank <= starts[0].share * (1 + 1e-9)


@pytest.mark.parametrize("tie", [math.inf, -1.0])
def test_every_holdout_of_a_small_population_keeps_the_confidence(tie):
    """Rows score 0, -1 or -2. A coin that is rounded up can only make fewer tests pass."""
    rows, alpha, starts = 6, 0.5, [Start(2, 0.2, tie), Start(4, 0.1)]
    counts, orders, lowest = [], [], []
    for level in map(np.array, itertools.combinations_with_replacement(range(3), rows)):
        ways = math.factorial(rows) / math.prod(map(math.factorial, np.bincount(level)))
        for wrong, coin in itertools.product(itertools.product([0, 1], repeat=rows), [0.5, 1]):
            if passed := walk(-level.astype(float), np.cumsum(wrong), starts, alpha, coin):
                counts.append(np.bincount(2 * level + wrong, minlength=6))
                orders.append(ways / 2)
                below = level[passed] if passed < rows else 3
                lowest.append([level[passed - 1] <= each < below for each in range(3)])

    rng = np.random.default_rng(0)
    mass, error = rng.dirichlet([1, 1, 1], 2000), rng.beta(*[rng.uniform(1, 60, (2000, 1))] * 2)
    error = np.clip(error + rng.normal(0, 0.3, (2000, 3)) * rng.random((2000, 1)) ** 2, 0.01, 0.99)
    cells = np.stack([mass * (1 - error), mass * error], axis=2).reshape(-1, 6)
    is_bad = np.cumsum(mass * (error - alpha), axis=1) > 0
    chance = np.exp(np.log(cells) @ np.transpose(counts)) * orders
    failure = (chance * (is_bad @ np.transpose(lowest))).sum(axis=1)
    assert 0.1 < failure.max() <= 0.3


@pytest.mark.parametrize("steps", [1, 4, 10**9])
def test_a_flawless_holdout_needs_only_the_fewest_rows(steps):
    rng = np.random.default_rng(0)
    for rows in [113, *range(114, 500, 3)]:
        found = cutoff_of(rng.integers(0, steps, rows) / steps, np.zeros(rows, bool), "0.02", rows)
        assert found == (-np.inf if rows >= 114 else np.inf)


@pytest.mark.parametrize("floor", [-np.inf, 2.0])
def test_a_cutoff_is_found_in_the_top_hundredth(floor):
    """With a floor, nearly all rows tie, so that a pilot often shows no others."""
    rng = np.random.default_rng(0)
    for _ in range(20):
        positive = rng.random(20_000) < 0.016
        score = np.maximum(rng.normal(3.5 * positive), floor)
        assert np.mean(score[positive] > cutoff_of(score, ~positive, "0.2")) > 0.6


def test_a_tie_is_tested_whole():
    rng = np.random.default_rng(0)
    found = [cutoff_of(np.ones(2000), rng.random(2000) < 0.04, "0.05") for _ in range(200)]
    best = binom.cdf(binom.ppf(0.1, 2000, 0.05) - 1, 2000, 0.04)
    assert np.mean(np.less(found, 1)) > best - 0.1


def test_one_seed_does_not_give_every_holdout_the_same_coin():
    """With 30 rows and one error, a 10% rule passes for about two coins in five."""
    passed = [cutoff_of(np.ones(30), np.arange(30) == row, "0.1") < 1 for row in range(30)]
    assert 5 < sum(passed) < 20
