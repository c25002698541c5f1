"""Quantiles that cross give what the same quantiles give in order."""

import numpy as np
import polars as pl
import pytest

from demur import IntervalPredictor, OnlineIntervals, intervals_file

RNG = np.random.default_rng(0)
CENTRES = RNG.uniform(0, 10, 400)
BANDS = CENTRES[:, None] + RNG.uniform(1, 2, (400, 2)) * [-1, 1]
Y = CENTRES + RNG.standard_normal(400)
# More often in the batch, which is no shift.
CROSSED = np.where(RNG.random((400, 1)) < np.linspace(0, 1, 400)[:, None], BANDS[:, ::-1], BANDS)


@pytest.mark.parametrize("symmetric", [True, False])
def test_in_a_predictor(symmetric):
    found, right = (
        IntervalPredictor(bands[:200], Y[:200], symmetric=symmetric).predict(bands[200:], 0.1)
        for bands in (CROSSED, BANDS)
    )
    assert found.to_frame().equals(right.to_frame())


def test_in_a_stream():
    found, right = (
        OnlineIntervals(bands[:100], Y[:100]).replay(bands[100:], Y[100:])
        for bands in (CROSSED, BANDS)
    )
    assert found.to_frame().equals(right.to_frame())


def test_in_a_table():
    rows = pl.DataFrame({"lower": CROSSED[:, 0], "upper": CROSSED[:, 1], "actual": Y})
    found = intervals_file(rows[:200], rows[200:], alpha=0.1).to_frame().collect()
    right = IntervalPredictor(BANDS[:200], Y[:200]).predict(BANDS[200:], 0.1)
    assert found["demur_upper"].to_list() == right.upper.tolist()


def test_a_missing_end_stays_missing():
    with pytest.warns(UserWarning, match="2 rows"):
        found = IntervalPredictor(BANDS, Y).predict([[np.nan, 1], [1, np.nan]], 0.1)
    assert np.isinf(found.widths).all()
