import numpy as np
import pytest
from scipy.stats import hypergeom

from demur.inputs.sorted_scores import SortedScores
from demur.shift import findings, histograms


@pytest.mark.parametrize(("held", "seen"), [(10, 40), (300, 300), (50, 3000), (2000, 8)])
def test_a_table_is_flagged_only_if_its_exact_tail_is_that_small(held, seen):
    steps = [np.unique(np.linspace(0, size, 60).astype(int)) for size in (held, seen)]
    held_part, seen_part = (grid.ravel() for grid in np.meshgrid(*steps))
    flagged = findings.shares_differ(held_part, np.int64(held), seen_part, np.int64(seen), tests=1)
    chance = hypergeom(held + seen, held_part + seen_part, held)
    tail = np.minimum(chance.cdf(held_part), chance.sf(held_part - 1))
    assert (tail[flagged] <= findings.FALSE_ALARMS).all()
    assert flagged[tail < findings.FALSE_ALARMS / 1000].all()


@pytest.mark.parametrize("steps", [2, 5, 10**6])
@pytest.mark.parametrize("strata", [1, 30])
def test_false_alarms_stay_within_a_budget_large_enough_to_measure(monkeypatch, steps, strata):
    monkeypatch.setattr(findings, "FALSE_ALARMS", 0.05)
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        score, stratum = (
            rng.integers(0, steps, 1200) / steps,
            rng.integers(0, strata, 1200, np.int32),
        )
        check = histograms.Histograms.of(SortedScores.of(score[:200], stratum[:200], strata))
        alarms += bool(check.findings(check.count(score[200:], stratum[200:]), str))
    assert alarms <= 300 * 0.05


def test_scores_are_counted_in_the_bins_of_their_stratum():
    rng = np.random.default_rng(0)
    score, stratum = np.round(rng.normal(size=900), 1), rng.integers(0, 3, 900, np.int32)
    check = histograms.Histograms.of(SortedScores.of(score[:300], stratum[:300], 3))
    score[-1], stratum[-3:-1] = np.nan, [-1, 3]
    for own, counts in enumerate(check.count(score, stratum)[:3]):
        values = score[(stratum == own) & ~np.isnan(score)].astype(np.float32)
        bins = np.searchsorted(check.edges[own], values, side="right")
        assert counts.tolist() == np.bincount(bins, minlength=histograms.BINS).tolist()
