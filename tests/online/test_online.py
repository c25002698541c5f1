import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import demur
from demur import (
    DemurWarning,
    InputError,
    IntervalPredictor,
    OnlineIntervals,
    OnlineSets,
    SetPredictor,
    metrics,
)
from demur.online import windows
from tests.reference.streams import adaptive_thresholds, automatic_thresholds

rng = np.random.default_rng(0)
NOISE = rng.normal(size=3000)
JUMPS = NOISE * np.repeat([1, 6, 1], 1000)
CHANCES = rng.dirichlet([0.5] * 4, 900)
LABELS = (CHANCES.cumsum(axis=1) > rng.uniform(size=(900, 1))).argmax(axis=1)
RULES = [{}, {"adapt": "aci", "step": 0.05}, {"adapt": "aci", "decay": 0.97}]


@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.sampled_from([Fraction(1, 10), Fraction(45, 100)]),
    st.sampled_from([0, Fraction(1, 100), Fraction(2, 5)]),
    st.integers(12, 40),
    st.sampled_from([None, 0.97]),
    st.sampled_from([0, 3]),
)
def test_equals_the_literal_rule(seed, alpha, step, window, decay, delay):
    rng = np.random.default_rng(seed)
    scores = (rng.exponential(size=130) * np.repeat(rng.uniform(1, 9, 5), 26)).round(seed % 3)
    history, scores = scores[: seed % 50], scores[50:]
    adapt = {"adapt": "aci", "step": step} if step else {"adapt": "none"}
    stream = OnlineIntervals(
        0 * history,
        history,
        alpha=alpha,
        window=window,
        decay=decay,
        delay=delay,
        symmetric=True,
        **adapt,
    )
    expected = adaptive_thresholds(history, scores.tolist(), alpha, step, window, decay or 1, delay)
    np.testing.assert_array_equal(stream.replay(0 * scores, scores).upper, expected)


def test_the_default_equals_its_literal_rule():
    scores = np.abs(NOISE[:260] * np.repeat([1, 9, 1, 1], 65)) + np.r_[np.zeros(200), np.arange(60)]
    found = OnlineIntervals(alpha=0.25, window=100, symmetric=True).replay(0 * scores, scores).upper
    expected = automatic_thresholds(scores.tolist(), Fraction(1, 4), [100, 48, 12])
    np.testing.assert_array_equal(found, expected)


def test_separate_tails_follow_a_drift_in_the_mean():
    y = NOISE + np.arange(3000) / 200
    found = OnlineIntervals().replay(np.zeros(3000), y)
    assert 0.89 < metrics.coverage(y, found) < 0.91
    assert found.widths[-500:].mean() < 1.2 * 2 * 1.645


@pytest.mark.parametrize("options", RULES, ids=["auto", "aci", "decay"])
def test_long_windows_give_the_same_answers_from_a_tree(options, monkeypatch):
    expected = OnlineIntervals(window=200, **options).replay(np.zeros(600), JUMPS[700:1300])
    monkeypatch.setattr(windows, "MOST_IN_A_PLAIN_LIST", 0)
    stream = pickle.loads(pickle.dumps(OnlineIntervals(window=200, **options)))
    assert stream.replay(np.zeros(600), JUMPS[700:1300]).to_frame().equals(expected.to_frame())


def just_outside(low, high, now):
    return np.nextafter(high, np.inf) if np.isfinite(high) else 0.0


HOSTILE = {
    "just outside": just_outside,
    "just inside": lambda low, high, now: high if np.isfinite(high) else 1.0,
    "constant": lambda low, high, now: 0.0,
    "doubling": lambda low, high, now: 2.0 ** (now % 500),
    "vanishing": lambda low, high, now: 1 / (1 + now),
    "lull, then storm": lambda low, high, now: just_outside(low, high, now) if now > 600 else 0.0,
}


@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("options", RULES, ids=["auto", "aci", "decay"])
@pytest.mark.parametrize("enemy", HOSTILE)
def test_the_bound_holds_at_every_step_against_a_sequence_that_sees_the_intervals(
    enemy, options, delay
):
    alpha, misses, late = 0.2, 0, []
    stream = OnlineIntervals(alpha=alpha, delay=delay, **options)
    for now in range(800):
        found = stream.predict(0.0)
        late.append((found.lower[0], found.upper[0]))
        if now < delay:
            continue
        low, high = late.pop(0)
        stream.update(truth := HOSTILE[enemy](low, high, now))
        misses += not low <= truth <= high
        rows = now + 1 - delay
        allowance = alpha / options.get("step", 0.005) if options else 10 + math.sqrt(alpha * rows)
        assert misses - alpha * rows <= allowance + delay + 1
        assert misses - alpha * rows >= -allowance * (1 - alpha) / alpha - delay - 1
    assert stream.coverage == pytest.approx(1 - misses / rows)


@pytest.mark.parametrize("allow_empty", [False, True])
def test_sets_keep_the_bound_when_the_label_is_always_one_left_out(allow_empty):
    stream, misses = OnlineSets(classes=list("abcd"), allow_empty=allow_empty), 0
    for rows, chances in enumerate(CHANCES[:500], 1):
        mask = stream.predict([chances]).mask[0]
        stream.update("abcd"[mask.argmin()])
        misses += not mask.all()
        assert misses <= 0.1 * rows + 10 + math.sqrt(0.1 * rows) + 1
    assert stream.coverage == pytest.approx(1 - misses / 500)


def test_the_default_follows_a_jump_with_finite_intervals_at_any_scale():
    found = OnlineIntervals(np.zeros(300), NOISE[-300:]).replay(np.zeros(3000), JUMPS)
    covered = metrics.covered(JUMPS, found)
    assert covered[1000:1200].mean() > 0.85
    assert np.median(found.widths[2100:2300]) < 1.3 * 2 * 1.645
    assert np.isfinite(found.widths).all()
    tiny = OnlineIntervals(np.zeros(300), NOISE[-300:] / 2**40).replay(
        np.zeros(3000), JUMPS / 2**40
    )
    np.testing.assert_array_equal(tiny.upper * 2**40, found.upper)


@pytest.mark.parametrize("options", [{"window": 9}, {"decay": 0.99, "window": 100}])
def test_a_fixed_level_covers_exchangeable_data(options):
    found = OnlineIntervals(alpha=0.2, adapt="none", **options).replay(np.zeros(3000), NOISE)
    assert 0.79 < metrics.coverage(NOISE, found) < 0.86


@pytest.mark.parametrize("symmetric", [False, True])
def test_the_first_answers_are_those_of_split_conformal(symmetric):
    bands, scale = np.c_[-(NOISE[:500] ** 2), NOISE[:500] ** 2], np.exp(NOISE[500:1000])
    history = {
        "predictions": bands[:99],
        "y": NOISE[1000:1099],
        "scale": scale[:99],
        "bounds": (-5, None),
        "symmetric": symmetric,
    }
    found = OnlineIntervals(**history, adapt="aci").predict(bands[99:], scale=scale[99:])
    expected = IntervalPredictor(**history).predict(bands[99:], 0.1, scale=scale[99:])
    assert found.to_frame().equals(expected.to_frame())
    options = {"method": "aps", "randomize": True, "logits": True}
    history, batch = (np.log(CHANCES[:300]), LABELS[:300]), np.log(CHANCES[300:])
    found = OnlineSets(*history, adapt="none", **options).predict(batch)
    np.testing.assert_array_equal(
        found.mask, SetPredictor(*history, **options).predict(batch, 0.1).mask
    )


@pytest.mark.parametrize("options", RULES, ids=["auto", "aci", "decay"])
@pytest.mark.parametrize("kind", ["intervals", "sets"])
def test_steps_equal_a_replay_across_saving_and_pickling(kind, options, tmp_path):
    if kind == "sets":
        outputs, y = CHANCES[:300], LABELS[:300]
        stream = OnlineSets(classes=range(4), method="raps", delay=2, **options)
    else:
        outputs, y, stream = np.zeros(300), JUMPS[850:1150], OnlineIntervals(delay=2, **options)
    expected = pickle.loads(pickle.dumps(stream)).replay(outputs, y).to_frame().rows()
    for now in range(300):
        assert stream.predict(outputs[now : now + 1]).to_frame().row(0) == expected[now]
        if now in (0, 160):
            stream.save(tmp_path / "stream.json")
            before, stream = str(stream), demur.load(tmp_path / "stream.json")
            assert str(stream) == before
        if now >= 2:
            stream.update(y[now - 2])
    assert stream.waiting == [298, 299]


def test_labels_may_come_in_any_order_or_never(tmp_path):
    stream, days = OnlineIntervals([0] * 19, range(1, 20)), pd.date_range("2030-01-01", periods=3)
    stream.predict([0, 100, 200], ids=days)
    stream.save(tmp_path / "stream.json")
    stream = demur.load(tmp_path / "stream.json")
    stream.update(201, ids=days[2])
    stream.forget(days[:1])
    stream.update([150], ids=[days[1].to_pydatetime()])
    assert (stream.labelled, stream.coverage, stream.waiting) == (2, 0.5, [])
    assert "50.0% of their intervals" in str(stream)


@pytest.mark.parametrize(
    ("y", "ids", "message"),
    [
        (1, None, "1 label for 2 waiting rows"),
        ([1, 2, 3], None, "3 labels for 2 waiting rows"),
        ([1, np.nan], None, "position 1"),
        ([1, -1], None, "must hold possible values"),
        ([1, 2], ["a", "c"], "No row with the id 'c'"),
        ([1, 2], ["a", "a"], "more than once"),
        ([1, 2], "a", "ids names 1 row"),
    ],
)
def test_a_refused_update_changes_nothing(y, ids, message):
    stream = OnlineIntervals(bounds=(0, None))
    stream.predict([5, 6], ids=["a", "b"])
    with pytest.raises(InputError, match=message):
        stream.update(y, ids=ids)
    with pytest.raises(InputError, match="waiting for its label already"):
        stream.predict([7, 8], ids=["c", "b"])
    assert (stream.labelled, stream.waiting) == (0, ["a", "b"])


def test_a_row_with_a_missing_number_rules_nothing_out_and_teaches_nothing():
    intervals, sets = OnlineIntervals([0] * 9, range(9)), OnlineSets(CHANCES, LABELS)
    with pytest.warns(DemurWarning, match="1 row gets an infinite interval"):
        assert intervals.predict(np.nan).widths == np.inf
    with pytest.warns(DemurWarning, match="1 row gets a full set"):
        assert sets.predict([[np.nan] * 4]).mask.all()
    for stream in (intervals, sets):
        stream.update(1)
        assert (stream.labelled, stream.waiting) == (0, [])


def test_a_label_of_no_class_is_covered_by_a_full_set():
    stream = OnlineSets(classes=["cat", "dog"])
    assert stream.predict([[0.5, 0.5]]).mask.all()
    with pytest.raises(InputError, match="no label at position 0"):
        stream.update(None)
    with pytest.warns(DemurWarning, match="only a full set holds"):
        stream.update("fox")
    assert stream.coverage == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adapt": "fast"}, "adapt must be one of"),
        ({"step": 0.01}, "has no step"),
        ({"decay": 0.99}, "sets its own memory"),
        ({"adapt": "none", "decay": 0.95}, "must be above 0.95"),
        ({"window": 18}, "from 19 to"),
        ({"window": 10**9}, "to 1,000,000"),
        ({"delay": -1}, "delay must be"),
        ({"alpha": 10}, "write 0.1"),
        ({"predictions": np.zeros((1, 3)), "y": [0]}, "one stream for each"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        OnlineIntervals(**options)
