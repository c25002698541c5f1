import json
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import betabinom, binom

import demur
from tests.selection.outputs import calibrated, one_label


def test_misses_are_judged_by_the_beta_binomial():
    predictor = demur.IntervalPredictor(np.zeros(99), np.arange(1, 100))
    result = demur.check(predictor, np.zeros(1000), np.repeat([0, 500], [850, 150]), 0.1)
    (record,) = result.records
    assert (record.rows, record.errors) == (1000, 150)
    assert record.p_value == pytest.approx(betabinom.sf(149, 1000, 10, 90))
    assert result.passed
    assert binom.sf(149, 1000, 0.1) < 1e-6


def test_cells_are_added_up_exactly_and_each_test_pays_for_the_others():
    site = np.repeat(["a", "b", "c"], 19)
    predictor = demur.IntervalPredictor(np.zeros(57), np.tile(np.arange(19), 3), segments=site)
    y = np.where(np.arange(57) % 19 < np.repeat([3, 5, 9], 19), 99, 0)
    records = demur.check(predictor, np.zeros(57), y, 0.1, segments=site).records
    one = betabinom.pmf(np.arange(20), 19, 2, 18)
    assert records[0].p_value == pytest.approx(
        2 * np.convolve(np.convolve(one, one), one)[17:].sum()
    )
    assert records[3].p_value == pytest.approx(6 * one[9:].sum())


@pytest.mark.parametrize("kind", ["selector", "intervals"])
def test_false_alarms_over_every_split_of_a_pool(kind):
    score, wrong = np.arange(10.0), np.array([1, 1, 0, 1, 0, 0, 0, 0, 0, 0])
    p_values = []
    for chosen in combinations(range(10), 5):
        new = np.isin(np.arange(10), chosen)
        if kind == "selector":
            made = one_label(score[~new], wrong[~new])
            result = demur.check(made, score[new], wrong[new], 0.2, predicted=[0] * 5)
        else:
            made = demur.IntervalPredictor(np.zeros(5), score[~new])
            result = demur.check(made, np.zeros(5), score[new], 0.2)
        p_values.append(min((record.p_value for record in result.records), default=1))
    assert min(p_values) < 0.5
    for level in set(p_values):
        assert np.mean(np.array(p_values) <= level) <= level + 1e-9


@pytest.mark.parametrize("kind", [demur.Selector, demur.SetPredictor])
def test_a_small_holdout_and_many_new_labels_raise_few_false_alarms(kind):
    failures = naive = 0
    for seed in range(60):
        proba, y = calibrated(4300, seed=seed)
        made = kind(proba[:300], y[:300], by="class")
        result = demur.check(made, proba[300:], y[300:], 0.1, significance=0.05)
        failures += not result
        naive += any(binom.sf(r.errors - 1, r.rows, 0.1) < 0.01 for r in result.records)
    assert failures <= binom.ppf(0.999, 60, 0.05) < naive


@pytest.mark.parametrize("kind", ["selector", "rule", "sets"])
def test_labels_that_change_in_one_segment_fail_there(kind):
    proba, y = calibrated(12_000)
    site = np.arange(12_000) % 4
    make = demur.SetPredictor if kind == "sets" else demur.Selector
    made, alpha = make(proba[:6000], y[:6000], segments=site[:6000], by={"zero": [0]}), 0.1
    if kind == "rule":
        made, alpha = made.rule(0.1), None
    assert demur.check(made, proba[6000:], y[6000:], alpha, segments=site[6000:])
    changed = np.where(np.arange(12_000) % 16 == 3, (y + 1) % 4, y)
    result = demur.check(made, proba[6000:], changed[6000:], alpha, segments=site[6000:])
    assert {r.segment for r in result.records if not r.passed and "segment" in r.scope} == {3}
    assert str(result).startswith("Failed")
    assert json.loads(json.dumps(result.to_dict()))["passed"] is False


def test_a_worse_model_that_still_keeps_its_promise_passes():
    selector = one_label(np.ones(2000), np.arange(2000) < 20)
    assert demur.check(selector, np.ones(2000), np.arange(2000) < 150, 0.1, predicted=[0] * 2000)


def test_each_tail_is_checked_by_itself():
    y = np.random.default_rng(0).normal(size=4000)
    predictor = demur.IntervalPredictor(np.zeros(2000), y[:2000], symmetric=False)
    result = demur.check(predictor, np.zeros(2000), y[2000:] + 0.4, 0.1)
    assert {r.group: r.passed for r in result.records} == {"lower": True, "upper": False}


def test_with_confidence_or_weights():
    y = np.random.default_rng(0).normal(size=2000)
    zeros, weights = np.zeros(1000), np.linspace(0.5, 2, 1000)
    plain = demur.IntervalPredictor(zeros, y[:1000])
    weighted = demur.IntervalPredictor(zeros, y[:1000], weights=weights)
    for made, options in ((plain, {"confidence": 0.9}), (weighted, {"weights": weights})):
        assert demur.check(made, zeros, y[1000:], 0.1, **options)
        assert not demur.check(made, zeros, 1.5 * y[1000:], 0.1, **options)


def test_bad_arguments_are_refused():
    proba, y = calibrated(100)
    selector = demur.Selector(proba, y)
    for made, alpha, message in (
        (selector, None, "alpha is needed"),
        (selector.rule(0.3), 0.1, "alpha is not for a rule"),
        ("saved.json", 0.1, "demur.load"),
    ):
        with pytest.raises(demur.InputError, match=message):
            demur.check(made, proba, y, alpha)
    assert "nothing to check" in str(demur.check(selector, *calibrated(150, seed=9), 0.001))


def test_rows_in_new_segments_are_counted_or_refused():
    predictor = demur.IntervalPredictor([0] * 40, range(40), segments=["a"] * 40)
    result = demur.check(predictor, [0] * 3, [1] * 3, 0.1, segments=["a", "b", "b"])
    assert result.notes[-1].endswith("the hold-out lacks: 2 rows.")
    with pytest.raises(demur.InputError, match="Nothing can be checked"):
        demur.check(predictor, [0], [1], 0.1, segments=["b"])


def test_many_strata_that_were_lucky_in_the_holdout_raise_no_false_alarm():
    rng, failures = np.random.default_rng(0), 0
    for _ in range(25):
        score, site = rng.random(24_000), np.arange(24_000) % 60
        wrong = rng.random(24_000) < np.where(site < 20, 0.4, 0.1)
        made = one_label(score[:4200], wrong[:4200], segments=site[:4200])
        new = {"predicted": np.zeros(19_800, int), "segments": site[4200:]}
        result = demur.check(made, score[4200:], wrong[4200:], 0.05, **new)
        failures += not result
    assert result.records[0].errors > 0.07 * result.records[0].rows
    assert failures <= 1


@pytest.mark.parametrize("kind", [demur.Selector, demur.SetPredictor])
def test_the_holdouts_own_rows_are_refused_and_honest_ties_are_not(kind):
    proba, y = calibrated(3000)
    with pytest.raises(demur.InputError, match="seem to be the hold-out's own"):
        demur.check(kind(proba[:1000], y[:1000]), proba[500:2000], y[500:2000], 0.1)
    for digits in (1, 2, 3, 4):
        rounded = proba.round(digits) / proba.round(digits).sum(axis=1, keepdims=True)
        assert demur.check(kind(rounded[:1000], y[:1000]), rounded[1000:], y[1000:], 0.1)
