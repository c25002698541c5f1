from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from demur import DemurWarning, InputError, MultiLabelPredictor, ShiftError, metrics
from tests.reference import conformal, richer
from tests.sets.samples import LEVELS, each_left_out

SCORES = st.lists(st.integers(-3, 3), min_size=3, max_size=3)
POOLS = st.lists(
    st.tuples(SCORES, st.sets(st.integers(0, 2)), st.sampled_from("aab")), min_size=3, max_size=15
)
CONTROLS = st.sampled_from(["all", "share", "each"])
quiet = pytest.mark.filterwarnings("ignore::demur.DemurWarning")

RANDOM = np.random.default_rng(0)
HOLDOUT, BATCH = RANDOM.random((2, 2000, 3))
Y = RANDOM.random((2000, 3)) < HOLDOUT


@quiet
@given(POOLS, SCORES, CONTROLS, LEVELS)
def test_sets_match_the_reference(holdout, new, control, alpha):
    scores, y, segments = zip(*holdout, strict=True)
    predictor = MultiLabelPredictor(scores, y, control=control, segments=segments)
    peers = [(row, labels) for row, labels, segment in holdout if segment == "a"]
    expected = richer.multi_label_set(peers, new, alpha, control)
    assert predictor.predict([new], alpha, segments=["a"]).to_list() == [expected]


@quiet
@settings(max_examples=30)
@given(POOLS, CONTROLS, LEVELS)
def test_the_bound_over_every_split(pool, control, alpha):
    spare = Counter()
    for (scores, y, segments), (row, [labels], [site]) in each_left_out(*zip(*pool, strict=True)):
        predictor = MultiLabelPredictor(scores, y, control=control, segments=segments)
        kept = predictor.predict(row, alpha, segments=[site]).mask[0].astype(int).tolist()
        for part in [{label} for label in labels] if control == "each" else [labels]:
            cell = (site, *part) if control == "each" else site
            spare[cell] += conformal.exact(alpha) - richer.missed(kept, part, 1, control)
    assert min(spare.values(), default=0) >= 0


def test_labels_in_any_form():
    lists = [["abc"[label] for label in np.flatnonzero(row)] for row in Y]
    frame = pd.DataFrame(Y, columns=[*"abc"])[[*"cab"]]
    expected = MultiLabelPredictor(HOLDOUT, Y).predict(BATCH, 0.1).mask
    for y in (lists, pl.Series(lists), frame, Y.astype(int).tolist(), sparse.csr_array(Y)):
        predictor = MultiLabelPredictor(HOLDOUT, y, classes=[*"abc"])
        assert np.array_equal(predictor.predict(BATCH, 0.1).mask, expected)


def test_metrics_measure_what_is_promised():
    whole, share = (MultiLabelPredictor(HOLDOUT, Y, control=one) for one in ("all", "share"))
    assert metrics.coverage(Y, whole.predict(HOLDOUT, 0.1)) == 1801 / 2000
    assert np.array_equal(share.predict(BATCH, 0.1).mask, share.threshold(0.1) <= BATCH)
    assert 0.098 < metrics.missed_share(Y, share.predict(HOLDOUT, 0.1)) < 0.1
    assert "a set holds at least 90% of its row's true labels" in share.predict(BATCH, 0.1).promise
    assert metrics.coverage(Y, whole.predict(HOLDOUT, 0.1, confidence=0.99)) > 0.91


def test_missing_numbers_shift_and_blocks():
    predictor = MultiLabelPredictor(HOLDOUT, Y, control="share")
    with pytest.warns(DemurWarning, match="1 row gets a full set"):
        assert predictor.predict([[0, np.nan, 0], [0, 0, 0]], 0.1).sizes.tolist() == [3, 0]
    counts = sum(predictor.predict_block(block, 0.1).counts for block in np.split(BATCH, 4))
    assert str(predictor.summarise(counts, 0.1)) == str(predictor.predict(BATCH, 0.1))
    with pytest.raises(ShiftError, match="another scale"):
        predictor.predict(BATCH * 100, 0.1)
    with pytest.raises(InputError, match="not for"):
        predictor.predict(BATCH, 0.1, confidence=0.9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": [0, 1]}, "a list of labels for each row"),
        ({"y": [[0], ["cat"]]}, "holds 'cat'"),
        ({"y": np.array([[0, 1], [2, 0]])}, "only 0 and 1.*position 1"),
        ({"y": [[0]]}, "1 row,"),
        ({"scores": [[0, 1], [np.nan, 0]]}, "position 1"),
        ({"control": "recall"}, "control must be one of"),
    ],
)
def test_bad_holdouts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        MultiLabelPredictor(**{"scores": [[0, 1], [1, 0]], "y": [[0], []]} | options)
