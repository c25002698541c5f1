"""Worked examples, the forms that scores come in, and input that is refused."""

import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logsumexp

import demur
from tests.selection.outputs import calibrated, decide, one_label

HOLD = [step / 100 for step in range(99, 80, -1)]
HOLD_WRONG = [confidence in (0.90, 0.83, 0.81) for confidence in HOLD]
BATCH = [0.995, 0.95, 0.91, 0.90, 0.85, 0.80]
NAMES = ["owl", "cat", "dog", "ant"]

PROBA, Y = calibrated(900)
HELD, TRUTH, NEW = PROBA[:500], Y[:500], PROBA[500:]


@pytest.fixture(scope="module")
def expected():
    return demur.Selector(HELD, TRUTH, by="class").decide(NEW, 0.1)


def assert_same(decisions, expected):
    assert np.array_equal(decisions.accepted, expected.accepted)
    assert np.array_equal(decisions.q_value, expected.q_value)


@pytest.mark.parametrize(
    ("alpha", "count"), [(0.1, 3), (1 - 0.9, 3), (0.12, 5), (0.2, 6), (0.09, 0)]
)
def test_worked_example(alpha, count):
    decisions = decide(one_label(HOLD, HOLD_WRONG), BATCH, alpha, guard=False)
    assert decisions.p_value.tolist() == [0.25, 0.25, 0.25, 0.5, 0.5, 1]
    assert decisions.accepted.tolist() == [row < count for row in range(6)]
    assert decisions.label.tolist() == [0] * count + [None] * (6 - count)


def test_worked_example_with_the_guard():
    decisions = decide(one_label(HOLD, HOLD_WRONG), BATCH, 0.1)
    assert not decisions.accepted.any()
    assert decisions.q_value[:3].tolist() == [0.104166666667] * 3  # 5/48, rounded up


@pytest.mark.parametrize("held_type", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("batch_type", [np.float16, np.float32, np.float64])
def test_tied_scores_stand_or_fall_together_in_any_precision(held_type, batch_type):
    rng = np.random.default_rng(0)
    votes = rng.choice([0.4, 0.6, 0.8, 1.0], 2000)
    wrong = rng.random(1000) > votes[:1000]
    expected = decide(one_label(votes[:1000], wrong), votes[1000:], 0.15)
    assert np.array_equal(expected.accepted, votes[1000:] > 0.7)
    selector = one_label(votes[:1000].astype(held_type), wrong)
    assert_same(decide(selector, votes[1000:].astype(batch_type), 0.15), expected)


@pytest.mark.parametrize("types", [(np.float32, np.float64), (np.float64, np.float32)])
def test_tied_logits_stay_tied_across_precisions(types):
    logits = np.log(np.round(PROBA, 1) + 0.01)
    single = logits.astype(np.float32)
    expected = demur.Selector(single[:500], TRUTH, logits=True).decide(single[500:], 0.1)
    selector = demur.Selector(logits[:500].astype(types[0]), TRUTH, logits=True)
    assert_same(selector.decide(logits[500:].astype(types[1]), 0.1), expected)


@pytest.mark.parametrize("classes", [2, 4, 60])
@pytest.mark.parametrize("given", [False, True])
def test_logits_are_ranked_by_log_odds(classes, given):
    logits = 300 * np.random.default_rng(0).normal(size=(200, classes))
    predicted = np.arange(200) % classes if given else logits.argmax(axis=1)
    options = {"predicted": predicted} if given else {}
    selector = demur.Selector(logits, predicted, logits=True, **options)
    others = np.where(np.arange(classes) == predicted[:, None], -np.inf, logits)
    log_odds = logits[np.arange(200), predicted] - logsumexp(others, axis=1)
    score = selector.decide(logits, 0.1, **options).score
    assert score == pytest.approx(log_odds, rel=1e-12)
    assert len(set(score)) == 200


def test_log_probabilities_may_hold_minus_infinity():
    rows = [[0, -np.inf, -np.inf], [-0.5, -1, -np.inf], [-np.inf] * 3, [0, np.nan, -1]]
    score = demur.Selector(np.log(HELD[:, :3]), TRUTH % 3, logits=True).decide(rows, 0.1).score
    assert np.array_equal(score, [np.inf, 0.5, np.nan, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda matrix: np.repeat(matrix, 2, axis=1)[:, ::2],
        lambda matrix: matrix.astype(">f8"),
        lambda matrix: 7 * matrix - 100,
        pd.DataFrame,
        lambda matrix: pl.DataFrame(matrix, orient="row"),
        lambda matrix: pd.concat([pd.Series(column) for column in matrix.T.copy()], axis=1),
        lambda matrix: pd.DataFrame(matrix, index=np.arange(len(matrix))[::-1], dtype="Float64"),
        lambda matrix: pl.DataFrame(matrix, schema=["0", "1", "2", "3"], orient="row"),
    ],
)
def test_every_form_of_matrix_decides_alike(form, expected):
    assert_same(demur.Selector(form(HELD), TRUTH, by="class").decide(form(NEW), 0.1), expected)


@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda y: y[:, None],
        lambda y: y.astype(object),
        lambda y: np.char.add(" ", np.char.upper(y)),
        lambda y: pd.Series(y, index=np.arange(len(y))[::-1]),
        lambda y: pd.Series(y, dtype="category"),
        lambda y: pd.DataFrame({"y": y}),
        pl.Series,
        lambda y: pl.Series(y, dtype=pl.Categorical),
    ],
)
def test_every_form_of_labels_decides_alike(form, expected):
    selector = demur.Selector(HELD, form(np.array(NAMES)[TRUTH]), classes=NAMES, by="class")
    decisions = selector.decide(NEW, 0.1)
    assert_same(decisions, expected)
    assert decisions.predicted.tolist() == [NAMES[k] for k in NEW.argmax(axis=1)]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("classes", [None, NAMES, sorted(NAMES)])
def test_frames_are_matched_by_name(library, classes, expected):
    held, new = (library.DataFrame(dict(zip(NAMES, m.T, strict=True))) for m in (HELD, NEW))
    selector = demur.Selector(held, np.array(NAMES)[TRUTH], classes=classes, by="class")
    assert_same(selector.decide(new[NAMES[::-1]], 0.1), expected)
    with pytest.raises(demur.InputError, match="lacks 'ant'"):
        selector.decide(new[NAMES[:3]], 0.1)


def test_classes_rename_a_frames_columns(expected):
    held, new = (pd.DataFrame(matrix, columns=list("abcd")) for matrix in (HELD, NEW))
    selector = demur.Selector(held, np.array(NAMES)[TRUTH], classes=NAMES, by="class")
    assert_same(selector.decide(new[list("dcba")], 0.1), expected)


def test_a_label_and_a_confidence_decide_as_the_matrix_does(expected):
    selector = demur.Selector(HELD.max(axis=1), TRUTH, predicted=HELD.argmax(axis=1), by="class")
    assert_same(selector.decide(NEW.max(axis=1), 0.1, predicted=NEW.argmax(axis=1)), expected)


def test_given_labels_take_their_own_column():
    predicted = np.arange(900) % 4
    selector = demur.Selector(HELD, TRUTH, predicted=predicted[:500])
    decisions = selector.decide(NEW, 0.1, predicted=predicted[500:])
    assert np.array_equal(decisions.score, NEW[np.arange(400), predicted[500:]])


def test_the_order_of_the_holdout_does_not_matter(expected):
    order = np.random.default_rng(0).permutation(500)
    assert_same(demur.Selector(HELD[order], TRUTH[order], by="class").decide(NEW, 0.1), expected)


def test_unusable_rows_are_set_aside_in_both():
    options = {"classes": [0, 1], "predicted": [0] * 19 + [0, 7]}
    selector = demur.Selector([*HOLD, None, 0.999], [*map(int, HOLD_WRONG), 1, 1], **options)
    predicted = [0] * 6 + [0, 7, None]
    decisions = selector.decide([*BATCH, np.nan, 1, 1], 0.1, predicted=predicted, guard=False)
    assert decisions.accepted.tolist() == [True] * 3 + [False] * 6
    assert np.isnan(decisions.p_value[6:]).all()
    assert (decisions.summary.set_aside, decisions.summary.holdout_set_aside) == (3, 2)
    assert "3 batch rows" in str(decisions)
    assert decisions.to_frame()["predicted"].to_list() == [0] * 7 + [None, None]


@pytest.mark.parametrize("classes", [4, 100])
def test_a_row_with_any_nan_is_never_accepted(classes):
    proba, _ = calibrated(300, classes)
    selector = demur.Selector(proba, proba.argmax(axis=1))
    proba[np.arange(classes), np.arange(classes)] = np.nan
    accepted = selector.decide(proba, 0.1).accepted
    assert accepted.tolist() == [row >= classes for row in range(300)]


def test_a_true_label_with_no_column_is_an_error_of_the_model():
    y = np.where(np.arange(500) < 5, 9, HELD.argmax(axis=1))
    with pytest.warns(demur.DemurWarning, match="9, so it counts as wrong on 5 hold-out rows"):
        selector = demur.Selector(HELD, y, classes=[0, 1, 2, 3])
    assert selector.decide(NEW, 0.1).summary[0].holdout_errors == 5


@pytest.mark.parametrize("empty", [NEW[:0], [], pd.DataFrame(NEW[:0])])
def test_an_empty_batch_gives_an_empty_result(empty):
    decisions = demur.Selector(HELD, TRUTH).decide(empty, 0.1)
    assert len(decisions) == len(decisions.label) == len(decisions.to_frame()) == 0
    assert str(decisions) == "The batch has no rows."


@pytest.mark.parametrize(
    ("scores", "y", "options", "message"),
    [
        (HELD, [None, *TRUTH[1:]], {}, "no true label in 1 row, the first at position 0"),
        (HELD, np.where(TRUTH == 1, np.nan, TRUTH), {}, "no true label"),
        (HELD, np.ma.masked_equal(TRUTH, 1), {}, "no true label"),
        (HELD, TRUTH + 1, {}, "Pass classes="),
        (pd.DataFrame(HELD), TRUTH + 1, {}, "Pass classes="),
        (HELD, TRUTH - 1, {}, "Pass classes="),
        (HELD, TRUTH, {"classes": NAMES}, "No true label is one of the model's classes"),
        (HELD, TRUTH, {"classes": [0, 1, 2]}, "3 classes, but scores has 4 columns"),
        (HELD, TRUTH, {"classes": [0, 1, 2, 2]}, "2 more than once"),
        (HELD, TRUTH, {"classes": {0, 1, 2, 3}}, "in the order"),
        (HELD, TRUTH, {"classes": {1: 1, 0: 0, 2: 2, 3: 3}}, "in the order"),
        (HELD[:, :0], TRUTH, {}, "no columns"),
        (HELD, TRUTH[1:], {}, "499 rows"),
        (HELD, np.eye(4)[TRUTH], {}, "one value a row"),
        (HELD[:0], [], {}, "no rows"),
        (HELD[None], TRUTH, {}, "shape"),
        ([[0.5, 0.5], [1.0]], [0, 1], {}, "differ in length"),
        ([["high", "low"]], [0], {}, "only numbers"),
        (HELD * np.nan, TRUTH, {}, "No hold-out row has both"),
        (HELD[:, 0], TRUTH, {}, "could be a confidence"),
        (HELD[:, :1], TRUTH, {}, "could be a confidence"),
        (HELD[:, 0], TRUTH, {"predicted": np.array(NAMES)[TRUTH]}, "ever predicted"),
        (HELD, TRUTH, {"by": "classes"}, "by must be"),
        (HELD, TRUTH, {"by": {"a": [0, 1], "b": [1]}}, "in two groups"),
        (HELD, TRUTH, {"by": {"a": [9]}}, "not one of the classes"),
        (HELD, TRUTH, {"by": {"a": []}}, "no classes"),
        (HELD, TRUTH, {"segments": np.arange(500)}, "looks like an id"),
        (HELD, TRUTH, {"seed": None}, "seed must be"),
    ],
)
def test_a_bad_holdout_is_refused(scores, y, options, message):
    with pytest.raises(demur.InputError, match=message):
        demur.Selector(scores, y, **options)


@pytest.mark.parametrize(
    ("scores", "alpha", "options", "message"),
    [
        *[(NEW, alpha, {}, "alpha must be") for alpha in (0, 1, 2, -0.1, math.nan, "5%", None)],
        (NEW, {0: 0.1}, {}, "no level for 1, 2, 3"),
        (NEW, {"*": 0.1, "cow": 0.1}, {}, "'cow', which is not one of the groups"),
        (NEW[:, :3], 0.1, {}, "3 columns, but the hold-out had 4"),
        (NEW[0], 0.1, {}, "matrix of one row"),
        (NEW, 0.1, {"predicted": Y[500:]}, "both or neither"),
        (NEW, 0.1, {"segments": Y[500:]}, "both or neither"),
    ],
)
def test_a_bad_batch_is_refused(scores, alpha, options, message):
    with pytest.raises(demur.InputError, match=message):
        demur.Selector(HELD, TRUTH, by="class").decide(scores, alpha, **options)


def test_arrays_need_no_other_library():
    script = (
        "import sys, demur, numpy\n"
        "print(demur.Selector(numpy.eye(2), [0, 1]).decide(numpy.eye(2), 0.5))\n"
        "print({'pandas', 'polars', 'torch', 'jax', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("set()\n")


@pytest.mark.models
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_tensors_decide_as_their_numbers_do(dtype):
    import jax.numpy as jnp
    import torch

    tensor = torch.tensor(PROBA, dtype=torch.float32, requires_grad=True).to(getattr(torch, dtype))
    numbers = tensor.detach().float().numpy()
    expected = demur.Selector(numbers[:500], TRUTH).decide(numbers[500:], 0.1)
    for scores, y in ((tensor, torch.tensor(Y)), (jnp.array(numbers, dtype), jnp.array(Y))):
        selector = demur.Selector(scores[:500], y[:500])
        assert_same(selector.decide(scores[500:], 0.1), expected)
        wide = selector.decide(PROBA[500:].astype(np.float32), 0.1)
        assert np.array_equal(wide.score, expected.score)


def test_segments_that_differ_only_in_case_or_spaces_are_one():
    tidy, typed = (
        np.resize(["north", "south"], 900),
        np.resize(["North", "south ", "north", "SOUTH"], 900),
    )
    first, second = (
        demur.Selector(HELD, TRUTH, segments=site[:500]).decide(NEW, 0.1, segments=site[500:])
        for site in (tidy, typed)
    )
    assert_same(first, second)


def test_a_bare_batch_is_refused_where_its_order_is_in_doubt():
    held = pd.DataFrame(HELD, columns=NAMES)
    selector = demur.Selector(held, np.array(NAMES)[TRUTH], classes=sorted(NAMES))
    with pytest.raises(demur.InputError, match="could be in either"):
        selector.decide(NEW, 0.1)


def test_dates_are_the_same_segments_in_any_form():
    days = np.resize(np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]"), 900)
    selector = demur.Selector(HELD, TRUTH, segments=pd.Series(days[:500]))
    assert len(selector.decide(NEW, 0.1, segments=days[500:]).summary) == 2


def test_the_limit_on_classes_holds_however_they_are_given(monkeypatch):
    monkeypatch.setattr("demur.inputs.classes.MAX_CLASSES", 3)
    demur.Selector([1] * 3, [0, 1, 2], predicted=[0, 1, 2])
    for scores, y, predicted in (
        ([1] * 4, [0, 0, 0, 0], [0, 1, 2, 3]),
        ([1] * 4, [0, 0, 1, 2], [0, 0, 1, 3]),
        (np.eye(4), [0, 0, 0, 0], None),
    ):
        with pytest.raises(demur.InputError, match="4 classes, and the limit is 3"):
            demur.Selector(scores, y, predicted=predicted)


def test_new_classes_do_not_each_look_at_every_level(monkeypatch):
    known, looks, hash_of = list(range(200)), [], Fraction.__hash__
    selector = demur.Selector([1] * 200, known, predicted=known, by="class")
    monkeypatch.setattr(Fraction, "__hash__", lambda level: looks.append(1) or hash_of(level))
    decisions = selector.decide([1] * 200, 0.1, predicted=range(200, 400), allow_shift=True)
    assert len(decisions.summary.groups) == 400
    assert len(looks) < 20 * 200


def test_a_class_that_the_truth_spells_otherwise_is_named():
    said, scores = ["returns"] * 10 + ["billing"] * 30, np.linspace(0.5, 1, 40)
    with pytest.warns(demur.DemurWarning, match="'returns' where the truth is 'return' on 10 "):
        demur.Selector(scores, ["return"] * 10 + ["billing"] * 30, predicted=said)
    for truth in ["return"] * 10 + ["returns"], ["return"] * 9, ["billing"] * 10:
        demur.Selector(scores, (truth + ["billing"] * 40)[:40], predicted=said)
