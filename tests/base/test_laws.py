import numpy as np
import pytest
from scipy import stats

from demur.base.laws import beta_binomial, binomial, binomial_tails, gamma_quantile, hypergeometric

BINOMIAL = [(0, 0.3), (1, 0.5), (50, 0.0), (200, 0.02), (300_000, 0.1)]
URNS = [(0, 0, 0), (5, 5, 5), (10, 7, 6), (1000, 20, 100), (10**7, 10**5, 5000)]
BETAS = [(0, 1, 1), (9, 1, 1), (500, 1, 40), (80, 30, 1), (100_000, 100, 901)]


@pytest.mark.parametrize(
    ("ours", "theirs", "shape"),
    [
        *((binomial, stats.binom, shape) for shape in BINOMIAL),
        *((hypergeometric, stats.hypergeom, shape) for shape in URNS[1:]),
        *((beta_binomial, stats.betabinom, shape) for shape in BETAS),
    ],
)
def test_both_tails_are_scipys(ours, theirs, shape):
    law = ours(*shape)
    counts = np.arange(-1, law.least + len(law.chances) + 1)
    chances = theirs(*shape).pmf(counts)
    below, above = chances.cumsum(), chances[::-1].cumsum()[::-1]
    for place in np.unique(np.linspace(0, len(counts) - 1, 60).astype(int)):
        assert law.at_most(counts[place]) == pytest.approx(below[place], rel=1e-6, abs=1e-290)
        assert law.at_least(counts[place]) == pytest.approx(above[place], rel=1e-6, abs=1e-290)


def test_an_empty_urn_gives_none():
    assert hypergeometric(*URNS[0]).at_most(0) == 1


def test_a_sum_of_binomials_is_binomial():
    total = binomial(30_000, 0.2) + binomial(50_000, 0.2)
    for count in (15_000, 16_000, 17_500):
        assert total.at_least(count) == pytest.approx(stats.binom.sf(count - 1, 80_000, 0.2))


@pytest.mark.parametrize("chance", [0.001, 0.05, 0.5, 0.9])
def test_many_binomial_tails_at_once_are_scipys(chance):
    random = np.random.default_rng(0)
    rows = np.exp(random.uniform(0, 14, 300)).astype(int)
    spread = np.sqrt(rows * chance * (1 - chance)) * random.exponential(3, 300)
    counts = np.maximum(rows * chance - spread, 0).astype(int)
    fewer, as_many = binomial_tails(counts, rows, chance)
    assert fewer == pytest.approx(stats.binom.cdf(counts - 1, rows, chance), rel=1e-7, abs=1e-290)
    assert as_many == pytest.approx(stats.binom.pmf(counts, rows, chance), rel=1e-7, abs=1e-290)


@pytest.mark.parametrize("shape", [1, 2, 77, 10_000])
def test_the_gamma_quantile_is_scipys_rounded_up(shape):
    assert 0 <= gamma_quantile(shape, 0.08) - stats.gamma.isf(0.08, shape) < 1e-6
