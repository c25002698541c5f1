import json

import numpy as np
import pytest

import demur
from tests.selection.outputs import calibrated, decide, one_label


def words(result):
    return " ".join(str(result).split())


def test_the_summary_gives_the_counts_the_cutoffs_and_the_promise():
    proba, y = calibrated(3000)
    selector = demur.Selector(proba[:2000], y[:2000], by={"critical": [0]})
    decisions = selector.decide(proba[2000:], {"critical": 0.05, "*": 0.1})
    accepted = decisions.accepted.sum()
    assert f"Accepted {accepted} of 1,000 rows" in words(decisions)
    assert f"left {1000 - accepted} for review" in words(decisions)
    assert "On average" in words(decisions)
    critical = decisions.predicted == 0
    for record, own in zip(decisions.summary, (critical, ~critical), strict=True):
        assert (record.rows, record.accepted) == (own.sum(), decisions.accepted[own].sum())
        assert np.array_equal(decisions.accepted[own], decisions.score[own] > record.cutoff)
        assert f"{record.cutoff:.6g}" in words(decisions)
    assert [(r.group, r.alpha) for r in decisions.summary] == [("critical", 0.05), ("*", 0.1)]


@pytest.mark.parametrize(("labels", "accepts"), [(48, False), (49, True)])
def test_too_few_labels(labels, accepts):
    decisions = decide(one_label(np.ones(labels), [0] * labels), np.ones(600), 0.02)
    assert decisions.accepted.all() == accepts
    assert decisions.summary[0].labels_needed == (None if accepts else 49)
    assert ("takes at least 49 hold-out rows there, and it has 48" in words(decisions)) != accepts
    json.dumps(decisions.summary.to_dict(), allow_nan=False)


def test_a_segment_or_label_that_the_holdout_lacks_accepts_nothing():
    selector = demur.Selector(
        [1] * 30, ["a"] * 30, predicted=["a"] * 30, by="class", segments=[1] * 30
    )
    decisions = selector.decide([1] * 4, 0.1, predicted=list("aaab"), segments=[1, 2, None, 1])
    assert decisions.label.tolist() == ["a", None, None, None]
    assert decisions.q_value[1:].tolist() == [1, 1, 1]
    needs = {(r.group, r.segment): r.labels_needed for r in decisions.summary}
    assert needs == {("a", 1): None, ("a", 2): 9, ("a", None): 9, ("b", 1): 9}


def test_an_inaccurate_model_is_told_the_lowest_alpha():
    selector = one_label(np.ones(999), np.arange(999) < 300)
    decisions = decide(selector, np.ones(500), 0.05)
    assert "not accurate enough" in words(decisions)
    assert "would accept something is 30.1%" in words(decisions)
    assert decide(selector, np.ones(500), decisions.summary[0].lowest_alpha).accepted.all()


def test_the_labels_said_to_be_needed_are_enough():
    scores, wrong = np.arange(100) < 10, np.arange(100) >= 10
    needed = decide(one_label(scores, wrong), np.tile(scores, 9), 0.05).summary[0].labels_needed
    assert needed == 199
    more = one_label(np.resize(scores, needed), np.resize(wrong, needed))
    assert decide(more, np.tile(scores, 9), 0.05).accepted.sum() == 90


def test_a_small_batch_is_told_to_use_a_rule():
    selector = one_label(np.arange(100), np.arange(100) < 95)
    assert "use a rule" in words(decide(selector, [99], 0.05))


def test_many_groups_print_briefly_and_labels_stay_text():
    proba, y = calibrated(2000, classes=200)
    names = np.array([f"<b>{k}" for k in range(200)])
    decisions = demur.Selector(proba, names[y], classes=names, by="class").decide(proba, 0.01)
    assert len(decisions.summary) == 200
    assert len(str(decisions).splitlines()) < 65
    assert "&lt;b&gt;0" in decisions._repr_html_()
    assert "<b>" not in decisions._repr_html_()


def test_a_label_that_the_holdout_never_predicted_is_withheld():
    selector = demur.Selector([1] * 99, ["spam"] * 99, predicted=["spam"] * 99)
    said = ["spam"] * 200 + ["I cannot tell"] * 2
    for decisions in (
        selector.decide([1] * 202, 0.1, predicted=said),
        selector.rule(0.1).decide([1] * 202, predicted=said),
    ):
        assert decisions.label.tolist() == ["spam"] * 200 + [None] * 2
        assert (decisions.summary.rows, decisions.summary.abstained) == (202, 2)
        assert "never gave in the hold-out: 2 rows" in words(decisions)
