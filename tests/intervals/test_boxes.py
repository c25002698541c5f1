import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur import BoxPredictor, DemurWarning, InputError, IntervalPredictor, ShiftError, metrics
from tests.reference import conformal, richer
from tests.sets.samples import LEVELS, each_left_out

ERRORS = st.lists(st.integers(0, 12), min_size=3, max_size=3)
POOLS = st.lists(st.tuples(ERRORS, st.sampled_from("aaab")), min_size=3, max_size=16)


@pytest.mark.filterwarnings("ignore::demur.DemurWarning")
@settings(max_examples=50)
@given(POOLS, LEVELS)
def test_every_split_matches_the_reference_and_keeps_coverage(pool, alpha):
    surplus = Counter()
    for (errors, segments), (new, [site]) in each_left_out(*zip(*pool, strict=True)):
        predictor = BoxPredictor(np.zeros(errors.shape), -errors, segments=segments)
        boxes = predictor.predict([[0, 0, 0]], alpha, segments=[site])
        hit = metrics.covered(new, boxes)[0]
        if peers := errors[segments == site].tolist():
            assert boxes.upper[0].tolist() == richer.box_half_widths(peers, alpha)
            assert hit or not richer.full_conformal_accepts(peers, new[0].tolist(), alpha)
        surplus[site] += int(hit) - 1 + conformal.exact(alpha)
    assert min(surplus.values()) >= 0


def test_correlated_errors_give_narrower_boxes_than_bonferroni():
    random = np.random.default_rng(0)
    y = (random.normal(size=(12_000, 1)) + 0.3 * random.normal(size=(12_000, 5))) * 10 ** np.arange(
        5
    )
    boxes = BoxPredictor(np.zeros((2000, 5)), y[:2000]).predict(np.zeros((10_000, 5)), 0.1)
    assert 0.88 < metrics.coverage(y[2000:], boxes) < 0.92
    for target in range(5):
        alone = IntervalPredictor(np.zeros(2000), y[:2000, target]).predict([0], 0.1 / 5)
        assert boxes[target].widths[0] < 0.9 * alone.widths[0]


def test_one_target_is_a_plain_interval():
    boxes = BoxPredictor(np.zeros(99), np.arange(1, 100), scale=[2] * 99).predict(
        [0], 0.1, scale=[1]
    )
    assert boxes.upper.tolist() == [[45]]


def test_frames_scales_and_missing_numbers():
    ranks, zeros = np.arange(1, 100), pd.DataFrame({"a": [0] * 99, "b": 0})
    predictor = BoxPredictor(zeros, pd.DataFrame({"b": 10 * ranks, "a": ranks}), scale=zeros + 1)
    batch = pd.DataFrame({"b": [0, np.nan], "a": [5, 0]})
    with pytest.warns(DemurWarning, match="1 row gets an unbounded box"):
        boxes = predictor.predict(batch, 0.1, scale=pd.DataFrame({"b": [2, 1], "a": [1, 1]}))
    assert boxes.to_frame().to_dicts() == [
        {"a_lower": -86, "a_upper": 96, "b_lower": -1820, "b_upper": 1820},
        {"a_lower": -91, "a_upper": 91, "b_lower": -np.inf, "b_upper": np.inf},
    ]
    assert str(boxes).startswith("1 box, 182 × 3,640 on average, and 1 unbounded.")
    assert json.loads(json.dumps(boxes.summary.to_dict()))["mean_widths"] == [182, 3640]
    assert len(predictor.predict([], 0.1, scale=[])) == 0


def test_too_few_rows_shift_and_blocks():
    holdout, y, batch = np.random.default_rng(0).random((3, 2000, 4))
    with pytest.warns(DemurWarning, match="12 rows, too few for this many targets"):
        BoxPredictor(holdout[:12], y[:12]).predict(batch[:1], 0.1)
    predictor = BoxPredictor(holdout, y)
    counts = sum(predictor.predict_block(block, 0.1).counts for block in np.split(batch, 4))
    assert str(predictor.summarise(counts, 0.1)) == str(predictor.predict(batch, 0.1))
    with pytest.raises(ShiftError, match="predictions of 2"):
        predictor.predict(batch * [1, 1, 2, 1], 0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": [1, 2]}, "1 column, but there are 2 targets"),
        ({"y": [[1, 2], [3, np.nan]]}, "y is missing.*position 1"),
        ({"scale": [[1, 1], [1, -1]]}, "negative.*position 1"),
    ],
)
def test_bad_holdouts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        BoxPredictor(**{"predictions": np.zeros((2, 2)), "y": np.ones((2, 2))} | options)
