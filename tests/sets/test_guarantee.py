"""Sets against the literal reference, and coverage over every split of a pool."""

from collections import defaultdict
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur import SetPredictor
from demur.sets import RAPS, SAPS
from tests.reference import conformal as reference
from tests.sets.samples import LEVELS, METHODS, calibrated, each_left_out, labelled, votes

pytestmark = pytest.mark.filterwarnings("ignore::demur.DemurWarning")

# Penalties that are exact in binary, so that floats tie just where fractions do.
LITERAL = {name: reference.SCORES[name] for name in ("lac", "aps", "margin", "top_k")} | {
    RAPS(0.125): partial(reference.raps, penalty=0.125),
    SAPS(0.25): partial(reference.saps, penalty=0.25),
}
GROUPINGS = [(None, [0, 0, 0]), ("class", [0, 1, 2]), ({"odd": [1]}, [0, 1, 0])]
SEGMENT, WEIGHT = st.sampled_from("aab"), st.integers(1, 7)
CLASS_WEIGHTS = {0: 1, 1: 3, 2: 0.5}


@settings(max_examples=150)
@given(
    labelled(SEGMENT, WEIGHT, most=25),
    st.tuples(votes(), st.sampled_from("aabc"), WEIGHT),
    st.sampled_from(list(LITERAL)),
    st.sampled_from(GROUPINGS),
    st.sampled_from(["none", "rows", "classes"]),
    LEVELS,
    st.booleans(),
)
def test_sets_match_the_reference(holdout, new, method, grouping, weighted, alpha, allow_empty):
    (by, group_of), (row, segment, own) = grouping, new
    scores, y, segments, row_weights = zip(*holdout, strict=True)
    given_weights, batch_weights, literal_weights, weight_of = {
        "none": (None, None, [1] * len(y), lambda label: 1),
        "rows": (row_weights, [own], row_weights, lambda label: own),
        "classes": (CLASS_WEIGHTS, None, [CLASS_WEIGHTS[k] for k in y], CLASS_WEIGHTS.get),
    }[weighted]
    options = {"by": by, "segments": segments, "weights": given_weights, "allow_empty": allow_empty}
    predictor = SetPredictor(scores, y, method=method, **options)
    rows, score = list(zip(scores, y, segments, literal_weights, strict=True)), LITERAL[method]

    found = predictor.predict([row], alpha, segments=[segment], weights=batch_weights)
    literal_new = (row, segment, weight_of)
    assert found.to_list() == [
        reference.prediction_set(score, rows, literal_new, alpha, group_of.__getitem__, allow_empty)
    ]

    p_values = predictor.p_values([row], segments=[segment], weights=batch_weights)[0]
    for label, p_value in enumerate(p_values):
        peers = [r for r in rows if r[2] == segment and group_of[r[1]] == group_of[label]]
        held = [score(r[0], r[1]) for r in peers], [r[3] for r in peers]
        expected = reference.p_value(score(row, label), *held, weight_of(label))
        assert p_value == pytest.approx(expected, rel=1e-12)


@settings(max_examples=40)
@given(
    labelled(SEGMENT, WEIGHT, fewest=4),
    st.sampled_from(METHODS),
    st.sampled_from(GROUPINGS),
    st.sampled_from(["none", "rows", "classes"]),
    LEVELS,
    st.booleans(),
)
def test_coverage_in_each_cell_over_every_split(pool, method, grouping, weighted, alpha, randomize):
    (by, group_of), surplus = grouping, defaultdict(Fraction)
    for (scores, y, segments, weights), new in each_left_out(*zip(*pool, strict=True)):
        label = int(new[1][0])
        given_weights, batch_weights, chance = {
            "none": (None, None, 1),
            "rows": (weights, new[3], int(new[3][0])),
            "classes": (CLASS_WEIGHTS, None, Fraction(CLASS_WEIGHTS[label])),
        }[weighted]
        options = {"by": by, "segments": segments, "weights": given_weights, "randomize": randomize}
        predictor = SetPredictor(scores, y, method=method, allow_empty=True, **options)
        sets = predictor.predict(new[0], alpha, segments=new[2], weights=batch_weights)
        hit = int(sets.mask[0, label])
        surplus[new[2][0], group_of[label]] += chance * (hit - 1 + reference.exact(alpha))
    assert min(surplus.values()) >= 0


@pytest.mark.parametrize("alpha", [0.1, 0.25, 0.45])
@pytest.mark.parametrize("method", METHODS)
def test_distinct_scores_cover_no_more_than_they_must(method, alpha):
    hits = 0
    for (scores, y), (row, label) in each_left_out(*calibrated(13, 4)):
        predictor = SetPredictor(scores, y, method=method, randomize=True, allow_empty=True)
        hits += int(predictor.predict(row, alpha).mask[0, label[0]])
    assert 0 <= Fraction(hits, 13) - (1 - reference.exact(alpha)) < Fraction(1, 13)


def test_confidence_holds_for_that_share_of_holdouts_in_all_classes_at_once():
    # The true class's probability is uniform, so a set's least probability is its miss rate.
    random, failures, y = np.random.default_rng(0), 0, np.arange(200) % 2
    just_missed = [[0.2, 0.8], [0.8, 0.2]]
    for _ in range(400):
        true = random.random(200)
        first = np.where(y == 0, true, 1 - true)
        predictor = SetPredictor(np.column_stack([first, 1 - first]), y, by="class")
        failures += not predictor.predict(just_missed, 0.2, confidence=0.8).mask.all()
    assert 0.08 < failures / 400 < 0.2


def test_smooth_p_values_are_uniform_despite_ties():
    (holdout, y), (batch, truth) = calibrated(20_000, 3), calibrated(20_000, 3, seed=1)
    p_values = SetPredictor(holdout, y, method="top_k").p_values(batch, smooth=True)
    quantiles = np.quantile(p_values[np.arange(len(truth)), truth], [0.1, 0.3, 0.5, 0.9])
    np.testing.assert_allclose(quantiles, [0.1, 0.3, 0.5, 0.9], atol=0.015)
