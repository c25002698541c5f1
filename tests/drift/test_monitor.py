from itertools import permutations

import numpy as np
import pytest
from scipy.stats import binom

import demur
from demur.drift import martingale
from demur.inputs.sorted_scores import SortedScores
from tests.reference.martingale import account, smoothed_p_values
from tests.selection.outputs import calibrated


@pytest.mark.parametrize("strata", [1, 3])
def test_p_values_and_wealth_match_their_definitions(strata, monkeypatch):
    monkeypatch.setattr(martingale, "ROWS_AT_ONCE", 64)
    rng = np.random.default_rng(0)
    score = rng.choice([-np.inf, np.inf, *range(20)], 340)
    stratum, draws = rng.integers(0, strata, 340, np.int32), rng.random(300)
    rows = list(zip(score, stratum, strict=True))
    expected = np.array(smoothed_p_values(rows[:40], rows[40:], draws))
    ranked, betting = (
        martingale.Martingale.of(SortedScores.of(score[:40], stratum[:40], strata))
        for _ in range(2)
    )
    assert ranked.p_values(score[40:], stratum[40:], draws) == pytest.approx(expected)

    bets = list(zip(martingale._TAILS, martingale._RISES, strict=True))
    by_cell = [account(expected[stratum[40:] == own], bets, 500) for own in range(strata)]
    wealth = (account(expected, bets, 500) + np.mean(by_cell)) / 2
    assert betting.update(score[40:], stratum[40:], draws)[-1] == pytest.approx(wealth)
    assert betting.wealth[:-1] == pytest.approx(by_cell)


def test_wealth_stays_a_number_through_a_long_alarm():
    betting = martingale.Martingale.of(SortedScores.of(np.zeros(9), np.zeros(9, np.int32), 1))
    wealth = betting.update(np.arange(2000.0), np.zeros(2000, np.int32), np.full(2000, 0.5))
    assert martingale.MOST_WEALTH <= wealth[-1] < np.inf


def test_p_values_are_uniform_over_every_order_of_a_pool():
    pairs = []
    for order in permutations([1.0, 2.0, 3.0, 4.0, 5.0]):
        scores, strata = np.array(order), np.zeros(5, np.int32)
        ranked = martingale.Martingale.of(SortedScores.of(scores[:3], strata[:3], 1))
        pairs.append(tuple(ranked.p_values(scores[3:], strata[3:], np.ones(2))))
    assert sorted(pairs) == sorted([(i / 4, j / 5) for i in range(1, 5) for j in range(1, 6)] * 6)


def watched(kind, seed, held=300, rows=2300):
    """Return a calibrated object, and the outputs, labels and segments of a stream."""
    rng = np.random.default_rng(seed)
    site = rng.integers(0, 3, rows)
    if kind in ("intervals", "tails"):
        outputs, y = np.zeros(rows), np.round(rng.normal(size=rows), 1)
        make, options = demur.IntervalPredictor, {"symmetric": kind == "intervals"}
    else:
        outputs, y = calibrated(rows, seed=seed, sharpness=6)
        make, options = demur.SetPredictor if kind == "sets" else demur.Selector, {}
    made = make(outputs[:held], y[:held], segments=site[:held], **options)
    return made.rule(0.2) if kind == "rule" else made, outputs[held:], y[held:], site[held:]


@pytest.mark.parametrize("kind", ["selector", "sets", "intervals", "tails"])
def test_false_alarms_stay_rare_however_long_it_is_watched(kind):
    alarms = 0
    for seed in range(120):
        made, outputs, y, site = watched(kind, seed, held=40)
        monitor = demur.Monitor(made, false_alarm=0.2, seed=seed)
        alarms += monitor.update(outputs, y, segments=site).alarm
    assert alarms <= binom.ppf(0.999, 120, 0.2)


@pytest.mark.parametrize("kind", ["selector", "rule", "sets", "intervals", "tails"])
def test_a_late_change_in_one_segment_is_found_and_named(kind, tmp_path):
    made, outputs, y, site = watched(kind, 0)
    changed = (np.arange(2000) >= 1500) & (site == 2)
    y = np.where(changed, y + 2.5 if y.dtype.kind == "f" else np.maximum(y, 1), y)
    whole = demur.Monitor(made).update(outputs[:1900], y[:1900], segments=site[:1900])
    assert 1500 < whole.alarm_row < 1900
    assert "in the segment 2" in " ".join(str(whole).split())

    monitor = demur.Monitor(made)
    for rows in np.split(np.arange(1900), [0, 1, 2, 700, 1510]):
        monitor.update(outputs[rows], y[rows], segments=site[rows]).save(tmp_path / "monitor.json")
        monitor = demur.load(tmp_path / "monitor.json")
    assert (monitor.alarm_row, monitor.rows) == (whole.alarm_row, 1900)
    assert monitor.evidence == pytest.approx(whole.evidence, rel=1e-9)


@pytest.mark.parametrize(("kind", "stake"), [("intervals", 1), ("tails", 0.5)])
def test_two_tails_share_the_chance_of_a_false_alarm(kind, stake):
    made, outputs, y, site = watched(kind, 0)
    monitor = demur.Monitor(made).update(outputs[:1], y[:1], segments=site[:1])
    assert monitor.evidence == pytest.approx(stake, rel=0.01)


def test_a_model_that_gets_better_raises_no_alarm():
    made, outputs, _, site = watched("selector", 0)
    monitor = demur.Monitor(made).update(outputs, outputs.argmax(axis=1), segments=site)
    assert str(monitor).startswith("No alarm after 2,000 labelled rows: they do not show")


def test_bad_rows_are_refused_and_leave_no_trace():
    made, outputs, y, site = watched("selector", 0)
    monitor = demur.Monitor(made)
    with pytest.raises(demur.InputError, match="no true label"):
        monitor.update(outputs[:2], [y[0], None], segments=site[:2])
    assert (monitor.rows, monitor.evidence) == (0, 1)
    with pytest.raises(demur.InputError, match="weighted"):
        demur.Monitor(demur.IntervalPredictor([0, 0], [1, 2], weights=[1, 2]))


def test_one_row_of_a_new_class_is_an_error_of_the_model():
    made, outputs, _, site = watched("selector", 0)
    with pytest.warns(demur.DemurWarning, match="counts as wrong on 1 row"):
        assert demur.Monitor(made).update(outputs[:1], ["new"], segments=site[:1]).evidence > 1
