"""What the shift check must refuse, and what it must let pass."""

import re

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import demur
from tests.selection.outputs import calibrated, decide, one_label


@pytest.mark.parametrize("options", [{}, {"by": "class"}, {"refine": True}])
def test_a_batch_on_another_scale_is_refused(options):
    proba, y = calibrated(3000)
    selector = demur.Selector(proba[:2000], y[:2000], **options)
    with pytest.raises(demur.ShiftError, match=r"another scale.*allow_shift=True"):
        selector.decide(100 * proba[2000:], 0.1)
    assert "unlike the hold-out" in str(selector.decide(100 * proba[2000:], 0.1, allow_shift=True))


@pytest.mark.parametrize(("classes", "separation"), [(2, 2.0), (2, 1.0), (60, 2.5)])
def test_a_forest_calibrated_on_its_training_rows_is_refused(classes, separation):
    X, y = make_classification(
        4000, n_informative=10, n_classes=classes, class_sep=separation, random_state=0
    )
    scores = RandomForestClassifier(20, random_state=0).fit(X[:2000], y[:2000]).predict_proba(X)
    for by in None, "class":
        with pytest.raises(demur.ShiftError, match="trained on those rows"):
            demur.Selector(scores[:2000], y[:2000], by=by).decide(scores[2000:], 0.02)


def two_classes(rows, share, rng):
    y = (rng.random(rows) < share).astype(int)
    chance = 1 / (1 + np.exp(-2.4 * rng.normal(1.2 * (2 * y - 1))))
    return np.column_stack([1 - chance, chance]), y


def test_a_balanced_holdout_is_refused_only_where_it_breaks_the_promise():
    rng = np.random.default_rng(0)
    holdout, (batch, truth) = two_classes(4000, 0.5, rng), two_classes(20_000, 0.15, rng)
    by_class = demur.Selector(*holdout, by="class")
    with pytest.raises(demur.ShiftError, match=r"would be wrong in the group 1.*balanced"):
        by_class.decide(batch, 0.02)
    for selector in (by_class, demur.Selector(*holdout)):
        found = selector.decide(batch, 0.02, allow_shift=selector is by_class)
        errors = demur.metrics.false_decision_proportion(truth, found, by="class")
        error = errors[1] if selector is by_class else errors[0] * 0.85 + errors[1] * 0.15
        estimate = float(re.search(r"says that ([\d.]+)%", found.summary.shift)[1]) / 100
        assert estimate == pytest.approx(error, rel=0.35)
        assert "Were this batch like the hold-out" in str(found)


def test_a_batch_that_is_only_harder_is_reported_with_no_cause():
    (proba, y), (batch, _) = calibrated(4000), calibrated(4000, seed=1, sharpness=2)
    shift = demur.Selector(proba, y).decide(batch, 0.1).summary.shift
    assert shift.startswith("The batch differs from the hold-out")
    assert not re.search("trained|balanced|scale", shift)


def test_a_holdout_sampled_by_predicted_class_passes_once_that_is_said():
    rng = np.random.default_rng(0)
    proba, y = two_classes(30_000, 0.05, rng)
    chosen = np.concatenate([np.flatnonzero(proba.argmax(axis=1) == k)[:1000] for k in (0, 1)])
    selector = demur.Selector(proba[chosen], y[chosen], by="class", sampled_by_group=True)
    assert selector.decide(two_classes(50_000, 0.05, rng)[0], 0.02).summary.shift is None


def test_a_slight_difference_in_a_huge_batch_is_only_shown():
    rng = np.random.default_rng(0)
    for rows, shown in ((2000, False), (100_000, True)):
        selector = one_label(rng.normal(size=rows), np.zeros(rows))
        shift = decide(selector, rng.normal(-0.06, size=1_000_000), 0.1).summary.shift
        assert ("differs from" in (shift or "")) == shown


def test_a_shift_that_only_all_the_groups_together_show():
    rng = np.random.default_rng(0)
    site = np.arange(2000) % 200
    selector = one_label(rng.normal(size=2000), np.zeros(2000), segments=site)
    with pytest.raises(demur.ShiftError, match="across the groups its scores are lower"):
        decide(selector, rng.normal(-0.6, size=2000), 0.1, segments=site)


@pytest.mark.parametrize("digits", [0, 1, 15])
def test_exchangeable_rows_raise_no_alarm(digits):
    rng = np.random.default_rng(digits)
    for _ in range(100):
        held, new, groups = (
            rng.choice([6, 60, 2000]),
            rng.choice([1, 50, 20_000]),
            rng.choice([1, 40]),
        )
        score = np.round(rng.beta(5, 1, held + new), digits)
        label = np.minimum(rng.zipf(1.5, held + new), 500)
        site = rng.integers(0, groups, held + new)
        options = {"predicted": label[:held], "segments": site[:held]}
        by = rng.choice([None, "class"]) if groups == 1 else None
        selector = demur.Selector(score[:held], label[:held], by=by, **options)
        decisions = selector.decide(score[held:], 0.1, predicted=label[held:], segments=site[held:])
        assert decisions.procedure.judge(decisions.counted, allow_shift=True) is None


def test_infinite_log_odds_raise_no_alarm():
    proba, y = calibrated(4000, sharpness=8)
    with np.errstate(divide="ignore"):
        logits = np.log(np.round(proba, 1))
    selector = demur.Selector(logits[:2000], y[:2000], logits=True, by="class")
    assert selector.decide(logits[2000:], 0.1).summary.shift is None


@pytest.mark.parametrize("options", [{}, {"by": "class", "refine": True}])
def test_sampling_by_group_needs_the_groups_that_were_sampled(options):
    with pytest.raises(demur.InputError, match="sampled_by_group needs by="):
        demur.Selector(*calibrated(50), sampled_by_group=True, **options)


def test_a_shift_among_documents_is_told_in_documents():
    rng, ids = np.random.default_rng(0), np.arange(4000) // 2
    options = {"documents": ids, "segments": ids % 200}
    selector = demur.Selector(rng.normal(size=4000), correct=np.ones(4000, bool), **options)
    with pytest.raises(demur.ShiftError, match="of the documents") as raised:
        selector.decide(rng.normal(-0.6, size=4000), 0.1, **options)
    assert "rows" not in str(raised.value)
