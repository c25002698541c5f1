import numpy as np
import pytest

from demur.inputs.sorted_scores import SortedScores
from demur.shift.histograms import Histograms

ODD = [-np.inf, np.inf, -1.7e308, 1.7e308, 0.0, -0.0, 5e-324]
DRAWS = {
    "even": lambda rng: rng.random(300),
    "crowded": lambda rng: 1 - rng.random(300) ** 40,
    "tied": lambda rng: rng.integers(4, size=300) / 3,
    "constant": lambda rng: np.ones(300),
    "odd": lambda rng: rng.choice(ODD, 300),
    "infinite": lambda rng: rng.choice(ODD[:2], 300),
}


@pytest.mark.parametrize("strata", [1, 3, 200])
@pytest.mark.parametrize("name", DRAWS)
def test_places_and_bins_are_those_of_a_plain_search(name, strata):
    rng = np.random.default_rng(0)
    values, own = DRAWS[name](rng), rng.integers(strata, size=300, dtype=np.int32)
    held = SortedScores.of(values, own, strata)
    scores, stratum = np.r_[values, DRAWS[name](rng), ODD], np.r_[own, own, own[: len(ODD)]]
    held.fill_places(scores, stratum, places := np.empty_like(stratum))
    rows = zip(scores, stratum, strict=True)
    assert places.tolist() == [held.starts[s] + (held[s] < score).sum() for score, s in rows]

    histograms = Histograms.of(held)
    expected = np.bincount(histograms.bins(scores, stratum), minlength=histograms.counts.size)
    left_out = np.r_[scores, np.nan, 1, 1], np.r_[stratum, np.int32([0, -1, strata])]
    assert histograms.count(*left_out).ravel().tolist() == expected.tolist()
