import json
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur import DemurWarning, InputError, IntervalPredictor, Intervals, ShiftError
from demur.base import threads as blocks
from tests.reference import conformal as reference
from tests.sets.samples import LEVELS, each_left_out

NUMBER = st.integers(-6, 6)
FEATURES = (NUMBER, NUMBER, st.sampled_from([0.5, 1, 4]), st.sampled_from("aab"), st.integers(1, 7))
POOLS = st.lists(st.tuples(*FEATURES, NUMBER), min_size=3, max_size=20)
quiet = pytest.mark.filterwarnings("ignore::demur.DemurWarning")


def ranked(rows, **options):
    """A hold-out in which the half-width equals the rank."""
    return IntervalPredictor(np.zeros(rows), np.arange(1, rows + 1), **options)


def ends(intervals):
    return list(zip(intervals.lower.tolist(), intervals.upper.tolist(), strict=True))


def arguments(low, high, scale, segments, weights, weighted):
    options = {"scale": scale, "segments": segments, "weights": weights if weighted else None}
    return {"predictions": np.column_stack([low, high]), **options}


@quiet
@settings(max_examples=150)
@given(POOLS, st.tuples(*FEATURES), LEVELS, st.booleans(), st.booleans())
def test_intervals_match_the_reference(holdout, new, alpha, symmetric, weighted):
    *columns, y = zip(*holdout, strict=True)
    predictor = IntervalPredictor(y=y, symmetric=symmetric, **arguments(*columns, weighted))
    found = predictor.predict(alpha=alpha, **arguments(*([part] for part in new), weighted))
    if not weighted:
        holdout, new = [(*row[:4], 1, row[5]) for row in holdout], (*new[:4], 1)
    assert ends(found) == [reference.interval(holdout, new, alpha, symmetric)]


@quiet
@settings(max_examples=40)
@given(POOLS, LEVELS, st.booleans(), st.booleans())
def test_coverage_in_each_segment_over_every_split(pool, alpha, symmetric, weighted):
    # Tenths are not exact in binary, so rounding gets its chance to lose tied rows.
    pool = [(lo / 10, hi / 10, scale * 0.3, *rest, y / 10) for lo, hi, scale, *rest, y in pool]
    surplus = defaultdict(Fraction)
    for (*columns, y), (*new, truth) in each_left_out(*zip(*pool, strict=True)):
        predictor = IntervalPredictor(y=y, symmetric=symmetric, **arguments(*columns, weighted))
        [(lower, upper)] = ends(predictor.predict(alpha=alpha, **arguments(*new, weighted)))
        chance, hit = int(new[4][0]) if weighted else 1, int(lower <= truth[0] <= upper)
        surplus[new[3][0]] += chance * (hit - 1 + reference.exact(alpha))
    assert min(surplus.values()) >= 0


@pytest.mark.parametrize("alpha", [0.1, 0.25, 0.45])
def test_distinct_scores_cover_no_more_than_they_must(alpha):
    hits = 0
    for holdout, (prediction, truth) in each_left_out(*np.random.default_rng(0).random((2, 13))):
        [(lower, upper)] = ends(IntervalPredictor(*holdout).predict(prediction, alpha))
        hits += int(lower <= truth[0] <= upper)
    assert 0 <= Fraction(hits, 13) - (1 - reference.exact(alpha)) < Fraction(1, 13)


@pytest.mark.parametrize("symmetric", [True, False])
def test_confidence_holds_for_that_share_of_holdouts(symmetric):
    random, failures = np.random.default_rng(0), 0
    for _ in range(500):
        predictor = IntervalPredictor(
            np.zeros(200), random.uniform(-1, 1, 200), symmetric=symmetric
        )
        failures += predictor.predict([0], 0.1, confidence=0.9).widths[0] / 2 < 0.9
    assert (0.05 if symmetric else 0) < failures / 500 < 0.12


@pytest.mark.parametrize(
    ("rows", "alpha", "rank"), [(9, 0.1, 9), (99, 0.1, 90), (99, 0.45, 55), (149, 0.18, 123)]
)
def test_exact_ranks(rows, alpha, rank):
    assert ends(ranked(rows).predict([0], alpha)) == [(-rank, rank)]
    assert ranked(rows, segments=["a"] * rows).threshold(alpha) == {"a": rank}


@pytest.mark.parametrize(
    ("rows", "symmetric", "confidence", "needed"),
    [(5, True, None, 9), (18, False, None, 19), (28, True, 0.95, 29)],
)
def test_too_few_rows_give_infinite_intervals(rows, symmetric, confidence, needed):
    with pytest.warns(DemurWarning, match=f"has {rows} rows, and {needed} are needed"):
        found = ranked(rows, symmetric=symmetric).predict([0], 0.1, confidence=confidence)
    assert ends(found) == [(-np.inf, np.inf)]


def test_a_level_for_each_tail():
    predictor = ranked(99, symmetric=False)
    assert ends(predictor.predict([0], {"lower": 0.01, "upper": 0.09})) == [(1, 91)]
    with pytest.raises(InputError, match="add up to less than 1"):
        predictor.predict([0], {"*": 0.5})


def test_weights():
    assert ranked(99, weights=[0.3] * 99).predict([0], 0.1, weights=[0.3]).upper == 90
    assert ranked(99, weights=[1e308] * 99).predict([0], 0.1, weights=[1e308]).upper == 90
    assert ranked(20, weights=[10] * 5 + [1] * 15).predict([0], 0.25, weights=[1]).upper == 5
    with pytest.warns(DemurWarning, match="no finite threshold exists for 3 rows"):
        found = ranked(20, weights=[1] * 20).predict([0] * 4, 0.1, weights=[50, np.inf, np.nan, 0])
    assert found.upper.tolist() == [np.inf, np.inf, np.inf, 18]


def test_crossed_quantiles_meet_in_the_middle():
    assert ends(IntervalPredictor([[-10, 10]] * 20, [2] * 20).predict([[-1, 1]], 0.1)) == [(0, 0)]


@pytest.mark.parametrize(("base", "dtype"), [(100, np.uint8), (1_700_000_000, np.int64)])
def test_integers_neither_wrap_nor_round(base, dtype):
    predictor = IntervalPredictor((base + np.arange(1, 21)).astype(dtype), np.full(20, base, dtype))
    assert ends(predictor.predict(np.array([base], dtype), 0.1)) == [(base - 19, base + 19)]


@pytest.mark.parametrize("types", [(np.float32, float), (float, np.float32), (float, float)])
def test_a_value_that_ties_with_the_whole_holdout_is_covered(types):
    for prediction, y, scale in np.random.default_rng(0).uniform(0.1, 9, (100, 3)).round(1):
        holdout, batch = (np.full(9, prediction, dtype) for dtype in types)
        predictor = IntervalPredictor(holdout, [y] * 9, scale=[scale] * 9)
        [(lower, upper)] = ends(predictor.predict(batch[:1], 0.1, scale=[scale]))
        assert lower <= y <= upper


@quiet
def test_a_scale_of_zero():
    predictor = ranked(19, scale=[0] + [1] * 18)
    assert ends(predictor.predict([1, 1], 0.1, scale=[0, 2])) == [(1, 1), (-37, 39)]
    assert ends(predictor.predict([1], 0.05, scale=[0])) == [(-np.inf, np.inf)]


@quiet
def test_bounds_are_respected():
    found = ranked(9, bounds=(0, 20)).predict([5, 15, -30, np.nan], 0.1)
    assert ends(found) == [(0, 14), (6, 20), (0, 0), (0, 20)]


def test_missing_numbers_and_new_segments_get_infinite_intervals():
    predictor = ranked(9, segments=["a"] * 9, scale=[1] * 9)
    with pytest.warns(DemurWarning) as caught:
        found = predictor.predict(
            [None, np.inf, 0, 0, 0], 0.1, segments=list("aaabA"), scale=[1, 1, np.nan, 1, 1]
        )
    assert ends(found) == [(-np.inf, np.inf)] * 4 + [(-9, 9)]
    assert [str(warning.message) for warning in caught] == [
        "The hold-out lacks the segment 'b', so 1 row gets an infinite interval.",
        "A missing number means that 3 rows get an infinite interval.",
    ]


def test_columns_series_and_frames():
    y = pd.Series(np.arange(1, 10), index=np.arange(9)[::-1])
    assert ends(IntervalPredictor(np.zeros((9, 1)), y.to_frame()).predict(y[:1], 0.1)) == [(-8, 10)]
    predictor = IntervalPredictor(pl.DataFrame({"low": [0] * 9, "high": [1] * 9}), y)
    found = predictor.predict(pd.DataFrame({"high": [5], "low": [2]}), 0.1)
    assert found.to_frame().to_dicts() == [{"lower": -6, "upper": 13}]
    assert len(predictor.predict([], 0.1)) == predictor.count([], 0.1).rows == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictions": [0, np.nan, 0]}, "predictions is missing.*position 1"),
        ({"predictions": np.zeros((3, 3))}, "3 columns"),
        ({"y": [1, 2, np.inf]}, "y is missing or infinite.*position 2"),
        ({"y": [1, 2]}, "2 rows"),
        ({"y": ["a", "b", "c"]}, "only numbers"),
        ({"scale": [1, -1, 1]}, "scale must not be negative.*position 1"),
        ({"weights": [1, np.nan, 1]}, "weights is missing"),
        ({"bounds": (2, None)}, "but has 1 at position 0"),
        ({"bounds": (5, 0)}, "bounds must be"),
    ],
)
def test_bad_holdouts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        IntervalPredictor(**{"predictions": [0, 0, 0], "y": [1, 2, 3]} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictions": [[0, 1]]}, "2 columns"),
        ({"scale": [1]}, "both or neither"),
        ({"weights": [1]}, "both or neither"),
        ({"alpha": np.nan}, "alpha"),
    ],
)
def test_bad_batches_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ranked(9).predict(**{"predictions": [0], "alpha": 0.1} | options)


def test_blocks_add_up_to_the_summary_of_the_whole(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 100)
    predictor, segments = ranked(38, segments=["x"] * 19 + ["y"] * 19), np.array(["x", "y"] * 100)
    whole = predictor.predict(np.zeros(200), 0.1, segments=segments)
    counts = sum(predictor.count(np.zeros(50), 0.1, segments=s) for s in np.split(segments, 4))
    summary = predictor.summarise(counts, 0.1)
    assert str(summary) == str(whole)
    assert str(summary).startswith("200 intervals, 55 wide on average.")
    records = json.loads(json.dumps(summary.to_dict(), allow_nan=False))["segments"]
    assert [record["mean_width"] for record in records] == [36, 74]


def test_intervals_built_by_hand_print_no_promise():
    intervals = Intervals([0, -np.inf, np.inf], [4, 0, -np.inf])
    assert intervals.widths.tolist() == [4, np.inf, 0]
    assert str(intervals) == ("3 intervals, 2 wide on average, apart from 1 infinite one.")


@pytest.mark.parametrize("rows", [500, 50_000])
def test_a_harmful_shift_in_predictions_or_scale_is_refused_unless_weighted(rows):
    random = np.random.default_rng(0)
    (holdout, y, scale), batch = random.random((3, 2000)), random.random((2, rows))
    predictor = IntervalPredictor(holdout, y, scale=scale)
    assert predictor.predict(batch[0], 0.1, scale=batch[1]).summary.shift is None
    with pytest.raises(ShiftError, match="probably on another scale"):
        predictor.predict(batch[0] * 100, 0.1, scale=batch[1])
    with pytest.raises(ShiftError, match="of its scales"):
        predictor.summarise(predictor.count(batch[0], 0.1, scale=batch[1] ** 3), 0.1)
    assert "differs" in str(predictor.predict(batch[0] ** 2, 0.1, scale=batch[1]))
    weighted = IntervalPredictor(holdout, y, weights=holdout)
    assert weighted.predict(batch[0] ** 0.5, 0.1, weights=batch[0] ** 0.5).summary.shift is None


def test_a_huge_batch_does_not_hide_a_small_segment_on_another_scale():
    rng = np.random.default_rng(0)
    held, batch = rng.random(2000), rng.random(1_000_000)
    predictor = IntervalPredictor(held, held, segments=np.arange(2000) < 200)
    small = np.arange(1_000_000) < 100
    with pytest.raises(ShiftError, match="in the segment True"):
        predictor.predict(np.where(small, 100 * batch, batch), 0.1, segments=small)


def test_a_trend_is_only_reported_unless_the_errors_grow_along_it():
    noise, time = np.random.default_rng(0).normal(size=2000), np.arange(2000.0)
    steady = IntervalPredictor(time, time + noise).predict(time + 2000, 0.1)
    assert "beyond the hold-out's range" in steady.summary.shift
    with pytest.raises(ShiftError, match="of the truths would be missed"):
        IntervalPredictor(time, time + time * noise).predict(time + 2000, 0.1)
    for factor in (100, 0.01):
        with pytest.raises(ShiftError, match="another scale"):
            IntervalPredictor(time, time + noise).predict(time * factor, 0.1)


def test_rounding_to_half_precision_is_no_shift():
    held, y, batch = np.random.default_rng(0).normal(1000, 0.5, (3, 5000))
    assert IntervalPredictor(held, y).predict(batch.astype("float16"), 0.1).summary.shift is None


@pytest.mark.filterwarnings("ignore::demur.DemurWarning")
def test_rows_heavier_than_the_hold_outs_are_no_shift():
    rng = np.random.default_rng(0)
    old, new = rng.random(2000), np.append(rng.random(1000), np.full(1000, 1.5))
    predictor = IntervalPredictor(old, old + rng.normal(0, old**4), weights=np.ones(2000))
    found = predictor.predict(new, 0.1, weights=np.where(new > 1, 1000, 1))
    assert found.summary.shift is None
    assert np.isinf(found.widths[1000:]).all()
    with pytest.raises(ShiftError):
        predictor.predict(new, 0.1, weights=np.ones(2000))
