import numpy as np
import pytest
from scipy.stats import hypergeom

from demur.inputs.sorted_scores import SortedScores
from demur.shift import histograms as shift


@pytest.mark.parametrize(("held", "seen"), [(10, 40), (300, 300), (50, 3000), (2000, 8)])
def test_a_table_is_flagged_only_if_its_exact_tail_is_that_small(held, seen):
    steps = [np.unique(np.linspace(0, size, 60).astype(int)) for size in (held, seen)]
    held_part, seen_part = (grid.ravel() for grid in np.meshgrid(*steps))
    flagged = shift.shares_differ(held_part, np.int64(held), seen_part, np.int64(seen), tests=1)
    chance = hypergeom(held + seen, held_part + seen_part, held)
    tail = np.minimum(chance.cdf(held_part), chance.sf(held_part - 1))
    assert (tail[flagged] <= shift.FALSE_ALARMS).all()
    assert flagged[tail < shift.FALSE_ALARMS / 1000].all()


@pytest.mark.parametrize("steps", [2, 5, 10**6])
@pytest.mark.parametrize("cells", [1, 30])
def test_false_alarms_stay_within_a_budget_large_enough_to_measure(monkeypatch, steps, cells):
    monkeypatch.setattr(shift, "FALSE_ALARMS", 0.05)
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        score, cell = rng.integers(0, steps, 1200) / steps, rng.integers(0, cells, 1200, np.int32)
        check = shift.ShiftCheck.of(SortedScores.of(score[:200], cell[:200], cells))
        alarms += bool(check.findings(check.count(score[200:], cell[200:]), str))
    assert alarms <= 300 * 0.05


def test_scores_are_counted_in_the_bins_of_their_cell():
    rng = np.random.default_rng(0)
    score, cell = np.round(rng.normal(size=900), 1), rng.integers(0, 3, 900, np.int32)
    check = shift.ShiftCheck.of(SortedScores.of(score[:300], cell[:300], 3))
    score[-1], cell[-2] = np.nan, -1
    for own, counts in enumerate(check.count(score, cell)[:3]):
        values = score[(cell == own) & ~np.isnan(score)].astype(np.float32)
        bins = np.searchsorted(check.edges[own], values, side="right")
        assert counts.tolist() == np.bincount(bins, minlength=shift.BINS).tolist()


@pytest.mark.parametrize("held_rows", [3, 400])
def test_a_lone_cell_is_counted_as_one_of_several(held_rows):
    random = np.random.default_rng(0)
    held, scores = random.normal(size=held_rows).round(1), random.normal(size=2500).round(1)
    scores[:8] = [np.nan, np.inf, -np.inf, 1e300] * 2
    cells = random.choice(np.array([-2, -1, 0, 0, 0, 1], np.int32), len(scores))
    cells[:4] = 0
    lone, several = (
        shift.ShiftCheck.of(SortedScores.of(held, np.zeros(held_rows, np.int32), count))
        for count in (1, 2)
    )
    assert lone.count(scores).sum() == len(scores) - 2
    assert np.array_equal(lone.count(scores), several.count(scores))
    assert np.array_equal(
        lone.count(scores, cells), several.count(scores, cells - 2 * (cells == 1))
    )
