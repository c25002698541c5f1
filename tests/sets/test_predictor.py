import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from demur import DemurWarning, InputError, PredictionSets, SetPredictor
from demur.base import threads as blocks
from tests.sets.samples import METHODS, calibrated

HOLDOUT, Y = calibrated(300, 3)
BATCH, TRUTH = calibrated(400, 3, seed=1)
NAMES = ["c", "a", "b"]


def test_a_score_equal_to_the_threshold_is_in():
    assert SetPredictor([[0.3, 0.7]] * 20, [0] * 20).predict([[0.3, 0.7]], 0.1).to_list() == [
        [0, 1]
    ]


def test_one_hot_rows_that_are_often_wrong_give_every_class():
    predictor = SetPredictor([[1, 0, 0]] * 20, [0] * 15 + [1] * 5, method="aps")
    assert predictor.predict([[1, 0, 0]], 0.1).to_list() == [[0, 1, 2]]


@pytest.mark.parametrize("alpha", [0.05, 0.2, 0.6])
def test_tied_classes_are_both_in_or_both_out(alpha):
    mask = SetPredictor(HOLDOUT, Y, method="aps").predict([[0.5, 0.25, 0.25]], alpha).mask
    assert mask[0, 1] == mask[0, 2]


def test_the_likeliest_class_is_in_unless_empty_sets_are_allowed():
    holdout, unsure = [[0.9, 0.1]] * 20, [[0.4, 0.6], [0.5, 0.5]]
    assert SetPredictor(holdout, [0] * 20).predict(unsure, 0.1).to_list() == [[1], [0, 1]]
    empty = SetPredictor(holdout, [0] * 20, allow_empty=True).predict(unsure, 0.1)
    assert empty.to_list() == empty.to_frame()["set"].to_list() == [[], []]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_labels_and_frames(frame):
    def named(scores, order):
        return frame({name: scores[:, NAMES.index(name)] for name in order})

    plain, y = SetPredictor(HOLDOUT, Y).predict(BATCH, 0.1), np.array(NAMES)[Y]
    expected = [[NAMES[label] for label in labels] for labels in plain.to_list()]
    assert SetPredictor(HOLDOUT, y, classes=NAMES).predict(BATCH, 0.1).to_list() == expected
    other_index = pd.Series(y, index=np.arange(len(y)) + 7)
    sets = SetPredictor(named(HOLDOUT, NAMES), other_index).predict(named(BATCH, "abc"), 0.1)
    assert sets.to_frame().to_dict(as_series=False) == {
        "set": expected,
        "set_size": plain.sizes.tolist(),
    }


@pytest.mark.parametrize("method", METHODS)
def test_a_row_gets_the_same_set_alone_in_a_batch_and_across_threads(method, monkeypatch):
    predictor = SetPredictor(HOLDOUT, Y[:, None], method=method, randomize=True)
    whole = predictor.predict(BATCH, 0.2).mask
    assert all((predictor.predict([BATCH[row]], 0.2).mask == whole[row]).all() for row in range(20))
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 100)
    assert np.array_equal(predictor.predict(BATCH[::-1], 0.2).mask[::-1], whole)


def test_draws_differ_by_row_and_by_seed():
    alike = [[0.6, 0.3, 0.1]] + np.arange(200)[:, None] * [1e-6, -1e-6, 0]
    predictors = (SetPredictor(HOLDOUT, Y, method="aps", randomize=True, seed=s) for s in (0, 1))
    first, second = (p.predict(alike, 0.25, allow_shift=True).sizes for p in predictors)
    assert set(first) == {1, 2}
    assert (first != second).any()


@pytest.mark.parametrize("method", ["lac", "aps"])
def test_logits_give_the_sets_of_their_softmax(method):
    plain = SetPredictor(HOLDOUT, Y, method=method).predict(BATCH, 0.1)
    predictor = SetPredictor(np.log(HOLDOUT) + 800, Y, method=method, logits=True)
    assert np.array_equal(predictor.predict(np.log(BATCH) - 3, 0.1).mask, plain.mask)
    assert predictor.predict([[-np.inf, 0, -np.inf]], 0.1).to_list() == [[1]]


@pytest.mark.parametrize("total", [0.9999, 1.00001])
def test_rounded_probabilities_are_accepted(total):
    assert len(SetPredictor(HOLDOUT * total, Y).predict(BATCH * total, 0.1)) == len(BATCH)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("narrow", [np.float16, np.float32])
def test_ties_survive_a_change_of_precision(method, narrow):
    for row in ([0.7, 0.2, 0.1], [0.6, 0.3, 0.1], [0.45, 0.35, 0.2]):
        for holdout, batch in ((narrow, np.float64), (np.float64, narrow)):
            predictor = SetPredictor(np.array([row] * 20, holdout), [1] * 20, method=method)
            assert predictor.predict(np.array([row], batch), 0.1).to_list() == [[0, 1]]
            assert predictor.p_values(np.array([row], batch))[0, 1] == 1


def test_thresholds_can_be_read():
    rows, y = [[0.75, 0.25]] * 20, [0, 1] * 10
    assert SetPredictor(rows, y).threshold(0.1) == 0.75
    assert SetPredictor(rows, y, method="aps", by="class").threshold(0.1) == {0: 0, 1: 0.75}
    both = SetPredictor(rows, y, by="class", segments=["a"] * 20).threshold(0.05)
    assert both == {(0, "a"): np.inf, (1, "a"): np.inf}
    with pytest.raises(InputError, match="threshold of its own"):
        SetPredictor(rows, y, weights={"*": 1}).threshold(0.1)


def test_levels_by_group():
    predictor = SetPredictor(HOLDOUT, Y, by={"rare": [0]}, allow_empty=True)
    sets = predictor.predict(BATCH, {"rare": 0.02, "*": 0.3})
    assert np.array_equal(sets.mask, predictor.p_values(BATCH) > [0.02, 0.3, 0.3])
    assert "98% for 'rare', 70% for '*'" in sets.promise


def test_a_class_with_no_holdout_rows_is_always_in():
    predictor = SetPredictor(HOLDOUT[Y < 2], Y[Y < 2], by="class")
    with pytest.warns(DemurWarning, match="0 rows of the class 2, and 9 are needed"):
        assert predictor.predict(BATCH[TRUTH < 2], 0.1).mask[:, 2].all()


@pytest.mark.parametrize("method", ["lac", "aps", "margin", lambda p: -p])
@pytest.mark.parametrize("classes", [3, 60])
def test_missing_numbers_and_new_segments_get_full_sets(method, classes):
    holdout, y = calibrated(100, classes)
    predictor, batch = SetPredictor(holdout, y, method=method, segments=["a"] * 100), holdout[:4]
    batch[0, 1] = batch[1] = np.nan
    with pytest.warns(DemurWarning) as caught:
        sets = predictor.predict(batch, 0.5, segments=["a", "a", "new", "a"])
    assert (sets.sizes == classes).tolist() == [True, True, True, False]
    assert [str(warning.message) for warning in caught] == [
        "The hold-out lacks the segment 'new', so 1 row gets a full set.",
        "A missing number means that 2 rows get a full set.",
    ]
    assert caught[0].filename == __file__
    assert (predictor.p_values(batch[:3], segments=["a", "a", "new"]) == 1).all()


def test_labels_that_the_model_lacks_count_as_misses():
    with pytest.warns(DemurWarning, match="no class for the true label 'fox'"):
        predictor = SetPredictor([[0.9, 0.1]] * 19, ["a"] * 17 + ["fox"] * 2, classes=["a", "b"])
    assert predictor.predict([[0.9, 0.1]], 0.15).to_list() == [["a"]]
    with pytest.warns(DemurWarning, match="the model rules out"):
        assert predictor.predict([[0.9, 0.1]], 0.1).to_list() == [["a", "b"]]


@pytest.mark.parametrize("empty", [[], np.empty((0, 3))])
def test_an_empty_batch(empty):
    predictor = SetPredictor(HOLDOUT, Y)
    sets = predictor.predict(empty, 0.1)
    assert (sets.mask.shape, sets.to_list(), sets.to_frame().height) == ((0, 3), [], 0)
    assert str(predictor.summarise(predictor.count(empty, 0.1), 0.1)).startswith("No rows")


def with_cell(value):
    changed = HOLDOUT.copy()
    changed[7, 1] = value
    return changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": np.log(HOLDOUT)}, "holds -.* at position 0.*logits=True"),
        ({"scores": HOLDOUT * 100}, "sums to 100"),
        ({"scores": with_cell(np.inf)}, "sums to inf at position 7"),
        ({"scores": with_cell(np.nan)}, "missing or infinite.*position 7"),
        ({"scores": HOLDOUT[:, 0]}, "every class.*1 - p, p"),
        ({"scores": HOLDOUT[:0], "y": []}, "no rows"),
        ({"y": Y[1:]}, "299 rows"),
        ({"y": Y + 1}, "Pass classes="),
        ({"weights": -np.ones(300)}, "negative"),
        ({"weights": np.zeros(300)}, "Every hold-out weight is 0"),
        ({"weights": {0: 1, 1: 2}}, "no weight for 2"),
        ({"weights": {"cat": 1, "*": 1}}, "names 'cat'"),
        ({"weights": {0: -1, "*": 1}}, "not negative"),
    ],
)
def test_bad_holdouts_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        SetPredictor(**{"scores": HOLDOUT, "y": Y} | arguments)


@pytest.mark.parametrize(
    ("weights", "arguments", "message"),
    [
        (None, {"scores": BATCH[:, :2]}, "2 columns"),
        (None, {"scores": np.log(BATCH)}, "logits=True"),
        (None, {"alpha": 10}, "write 0.1"),
        (None, {"confidence": 95}, "confidence"),
        (None, {"segments": TRUTH}, "both or neither"),
        (None, {"weights": np.ones(400)}, "both or neither"),
        (np.ones(300), {}, "both or neither"),
        (np.ones(300), {"weights": np.ones(400), "confidence": 0.9}, "cannot be used with weights"),
        ({"*": 1}, {"weights": np.ones(400)}, "given once"),
    ],
)
def test_bad_batches_are_refused(weights, arguments, message):
    with pytest.raises(InputError, match=message):
        SetPredictor(HOLDOUT, Y, weights=weights).predict(
            **{"scores": BATCH, "alpha": 0.1} | arguments
        )


def test_blocks_add_up_to_the_summary_of_the_whole():
    predictor = pickle.loads(pickle.dumps(SetPredictor(HOLDOUT, Y, segments=np.arange(300) % 2)))
    batch, segments = BATCH.copy(), np.arange(400) % 3
    batch[[6, 300]] = np.nan
    with pytest.warns(DemurWarning):
        whole = predictor.predict(batch, 0.1, segments=segments, confidence=0.9)
    parts = [
        predictor.count(batch[rows], 0.1, segments=segments[rows], confidence=0.9)
        for rows in (slice(7), slice(7, 7), slice(7, None))
    ]
    summary = predictor.summarise(pickle.loads(pickle.dumps(sum(parts))), 0.1, confidence=0.9)
    assert str(summary) == str(whole)
    record = json.loads(json.dumps(summary.to_dict(), allow_nan=False))
    assert (record["rows"], record["unscored"], record["confidence"]) == (400, 2, 0.9)
    assert record["segments"][1]["mean_size"] == whole.sizes[segments == 1].mean()
    assert [cell["holdout_rows"] for cell in record["cells"]] == [150, 150]


def test_sets_built_by_hand_print_no_promise():
    sets = PredictionSets([[1, 0, 0], [1, 1, 1], [0, 0, 0], [0, 1, 0]], NAMES)
    assert str(sets) == (
        "4 sets, of 1.25 labels on average: 50.0% hold one label, 25.0% none, 25.0% every label."
    )


@pytest.mark.models
@pytest.mark.parametrize("logits", [False, True])
def test_tensors(logits):
    import jax.numpy as jnp
    import torch

    def sets(convert):
        holdout, batch = (convert(np.log(p) if logits else p) for p in (HOLDOUT, BATCH))
        predictor = SetPredictor(holdout, torch.from_numpy(Y), method="aps", logits=logits)
        return predictor.predict(batch, 0.1).mask

    expected = sets(np.float32)
    assert np.array_equal(sets(jnp.asarray), expected)
    assert np.array_equal(sets(lambda p: torch.tensor(p, requires_grad=True).float()), expected)
    assert (sets(lambda p: torch.tensor(p).bfloat16()) == expected).mean() > 0.98


@pytest.mark.parametrize(
    "options", [{"weights": {0: 3.0, "*": 1.0}}, {"by": {"first": [0]}}, {"by": "class"}]
)
def test_a_batch_of_fewer_rows_than_segments_gets_the_same_sets(options):
    predictor = SetPredictor(HOLDOUT, Y, segments=np.arange(300) % 5, **options)
    segments = np.arange(400) % 6  # the last is new
    whole = predictor.predict_block(BATCH, 0.3, segments=segments)
    pairs = [
        predictor.predict_block(BATCH[rows], 0.3, segments=segments[rows])
        for rows in np.arange(400).reshape(-1, 2)
    ]
    assert 0 < whole.mask.mean() < 1
    assert np.array_equal(np.vstack([pair.mask for pair in pairs]), whole.mask)
    assert sum(pair.counts for pair in pairs).outweighed == whole.counts.outweighed
