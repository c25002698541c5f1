from fractions import Fraction
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur import BoxPredictor, InputError, Intervals, PredictionSets, metrics
from demur.metrics.slab import _worst_slabs

SETS = PredictionSets([[1, 0], [1, 1], [0, 1], [0, 0], [1, 1]], ["cat", "dog"])
LABELS = ["cat", " Dog", "cat", "dog", "fox"]
INTERVALS = Intervals([0, 0, -np.inf, 1], [2, 1, 0, 1])
VALUES = [2, 3, -5, 0]


def test_sets_with_any_labels():
    assert metrics.covered(LABELS, SETS).tolist() == [True, True, False, False, False]
    assert metrics.coverage(LABELS, SETS) == 0.4
    assert metrics.coverage(LABELS, SETS, by="class") == {"cat": 0.5, "dog": 0.5, "fox": 0}
    assert metrics.coverage(LABELS, SETS, by={"a": ["cat"]}) == {"a": 0.5, "*": 1 / 3}
    assert metrics.coverage(LABELS, SETS, segments=list("xxyyy")) == {"x": 1, "y": 0}
    both = metrics.coverage(LABELS, SETS, by={"a": ["cat"]}, segments=list("xxyyy"))
    assert both == {("a", "x"): 1, ("*", "x"): 1, ("a", "y"): 0, ("*", "y"): 0}
    assert metrics.coverage_by_size(LABELS, SETS) == {0: 0, 1: 0.5, 2: 0.5}
    assert metrics.mean_size(SETS) == 1.2
    assert metrics.mean_size(SETS, segments=[1, 1, 1, 1, None]) == {1: 1, None: 2}


def test_intervals_with_infinite_bounds():
    assert metrics.coverage(VALUES, INTERVALS) == 0.5
    assert metrics.mean_width(INTERVALS) == np.inf
    assert metrics.mean_width(INTERVALS, segments=list("aaba")) == {"a": 1, "b": np.inf}
    by_width = metrics.coverage_by_size(VALUES, INTERVALS, bins=2)
    assert by_width == {(0, 1): 0, (2, np.inf): 1}
    scores = metrics.interval_score(VALUES, INTERVALS, 0.1, segments=list("abcd"))
    assert scores == {"a": 2, "b": 1 + 20 * 2, "c": np.inf, "d": 20 * 1}


def test_bare_arrays_and_no_rows():
    assert metrics.coverage([0, 1, 0, 1, 1], SETS.mask) == 0.6
    assert metrics.mean_width([[0, 2], [1, 5]]) == 3
    assert np.isnan(metrics.coverage([], Intervals([], [])))
    assert metrics.coverage_by_feature([], Intervals([], []), []) == {}


def test_bins_of_a_feature_keep_ties_together_and_missing_values_apart():
    feature = [1, 1, 1, 7, None]
    expected = {(1, 1): 2 / 3, (7, 7): 0, None: 0}
    assert metrics.coverage_by_feature(LABELS, SETS, feature) == expected
    by_cuts = metrics.coverage_by_feature(LABELS, SETS, feature, bins=[7, 9])
    assert by_cuts == {(-np.inf, 7): 2 / 3, (7, 9): 0, None: 0}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.coverage(LABELS[1:], SETS), "4 rows"),
        (lambda: metrics.coverage([None, *LABELS[1:]], SETS), "position 0"),
        (lambda: metrics.coverage(LABELS, SETS.mask), "No label"),
        (lambda: metrics.coverage([0, np.nan, 0, 0], INTERVALS), "position 1"),
        (lambda: metrics.coverage(INTERVALS, VALUES), "true values first"),
        (lambda: metrics.coverage(VALUES, INTERVALS, by="class"), "for sets"),
        (lambda: metrics.coverage_by_size(VALUES, INTERVALS, bins=0), "from 1"),
        (lambda: metrics.worst_slab_coverage(VALUES, INTERVALS, VALUES), "at least 40 rows"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=4), st.integers(1, 4))
def test_the_slab_is_the_worst_of_all(rows, fewest):
    along, hits = np.array([[float(x) for x, _ in rows]]), np.array([hit for _, hit in rows])
    slabs = ((low <= along[0]) & (along[0] < high) for low, high in combinations(range(11), 2))
    worst = min(Fraction(int(hits[s].sum()), int(s.sum())) for s in slabs if s.sum() >= fewest)
    [(rate, low, high)] = _worst_slabs(along, along.argsort(), hits, fewest)
    assert rate == float(worst) == hits[(low <= along[0]) & (along[0] <= high)].mean()


def test_worst_slab_coverage_finds_a_weak_region_and_invents_none():
    random = np.random.default_rng(0)
    X, noise = random.normal(size=(8000, 3)) * [1, 1000, 1], random.normal(size=8000)
    intervals = Intervals(np.full(8000, -1.645), np.full(8000, 1.645))
    weak = X[:, 0] + X[:, 1] / 1000 > 1.4
    assert metrics.worst_slab_coverage(noise, intervals, X, directions=100) > 0.87
    assert metrics.worst_slab_coverage(noise * (1 + 2 * weak), intervals, X, directions=100) < 0.5


def test_a_bare_mask_needs_labels_from_zero_and_segments_may_be_rare():
    mask = np.tile(np.eye(2, dtype=bool), (100, 1))
    with pytest.raises(InputError, match="classes 0 to 1"):
        metrics.coverage([1, 2] * 100, mask)
    assert len(metrics.coverage([0, 1] * 100, mask, segments=range(200))) == 200


def test_the_targets_of_boxes_are_matched_by_name():
    y = pl.DataFrame({"a": np.arange(50.0), "b": np.arange(50.0) + 900})
    boxes = BoxPredictor(y, y).predict(y, 0.2)
    assert metrics.coverage(y[["b", "a"]], boxes) == 1
