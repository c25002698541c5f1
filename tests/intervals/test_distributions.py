from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur import DemurWarning, DistributionPredictor, InputError, IntervalPredictor, ShiftError
from tests.reference import conformal, richer
from tests.sets.samples import LEVELS, each_left_out

NUMBER = st.integers(-6, 6)
ROW = st.tuples(NUMBER, NUMBER, st.sampled_from([0.5, 1, 4]), st.sampled_from("aab"))


@pytest.mark.filterwarnings("ignore::demur.DemurWarning")
@settings(max_examples=40)
@given(st.lists(ROW, min_size=3, max_size=12), LEVELS)
def test_every_split_matches_the_reference_and_keeps_the_quantiles(pool, q):
    at_most, under, level = Counter(), Counter(), conformal.exact(q)
    for (held, y, scale, segments), new in each_left_out(*zip(*pool, strict=True)):
        [centre], [truth], [unit], [site] = new
        predictor = DistributionPredictor(held, y, scale=scale, segments=segments)
        found = predictor.predict([centre], scale=[unit], segments=[site])
        points = (centre + unit * (y - held) / scale)[segments == site].tolist()
        [upper], [lower] = found.quantile(q), found.quantile(q, side="lower")
        assert upper == conformal.threshold(points, 1 - level)
        assert lower == -conformal.threshold([-point for point in points], level)
        if points:
            count = sum(point <= truth for point in points)
            assert found.cdf(truth) == (count + 0.5) / (len(points) + 1)
            assert found.crps([truth]) == pytest.approx(richer.crps(points, truth))
        at_most[site] += int(truth <= upper) - level
        under[site] += int(truth < lower) - level
    assert min(at_most.values()) >= 0 >= max(under.values())


def test_the_smooth_cdf_of_the_truth_is_uniform_despite_ties():
    random = np.random.default_rng(0)
    predictions, errors = random.integers(10**6, size=(2, 20_000)), random.poisson(1, (2, 20_000))
    y = predictions + errors
    found = DistributionPredictor(predictions[0], y[0]).predict(predictions[1])
    levels = [0.1, 0.3, 0.5, 0.9]
    np.testing.assert_allclose(
        np.quantile(found.cdf(y[1], smooth=True), levels), levels, atol=0.015
    )


def test_intervals_several_levels_and_later_changes_to_the_input():
    holdout, y, batch = np.random.default_rng(0).normal(size=(3, 500))
    expected = IntervalPredictor(holdout, y, symmetric=False).predict(batch, 0.1)
    found = DistributionPredictor(holdout, y).predict(batch)
    batch[:] = 0
    assert found.interval(0.1).to_frame().equals(expected.to_frame())
    assert np.array_equal(found.quantile([0.5, 0.95])[:, 1], expected.upper)
    assert str(found).startswith("500 distributions, from the errors of 500 rows.")
    with pytest.raises(ShiftError):
        DistributionPredictor(holdout, y).predict(holdout * 100)


def test_rows_that_nothing_is_known_of():
    predictor = DistributionPredictor([0] * 9, range(9), scale=[1] * 9, segments=["a"] * 9)
    with pytest.warns(DemurWarning, match="infinite quantiles"):
        found = predictor.predict([np.nan, 0, 0, 1], scale=[1, np.nan, 1, 0], segments=[*"aaba"])
    assert found.quantile(0.5).tolist() == [np.inf, np.inf, np.inf, 1]
    np.testing.assert_array_equal(found.crps(3), [np.nan, np.nan, np.nan, 2])
    np.testing.assert_array_equal(found.cdf(3), [np.nan, np.nan, np.nan, 0.95])
    with pytest.warns(DemurWarning, match="needs 99 hold-out rows"):
        assert found.quantile(0.99)[3] == np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DistributionPredictor([[0, 1]], [0]), "one number a row"),
        (lambda: DistributionPredictor([0], [1], scale=[0]), "Keep it above 0"),
        (lambda: DistributionPredictor([0], [1]).predict([0]).quantile(50), "write 0.5"),
        (lambda: DistributionPredictor([0], [1]).predict([0]).crps([1, 2]), "2 rows"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
