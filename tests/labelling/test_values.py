"""Campaigns on a model's open-ended values."""

from datetime import date
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binom

import demur
from tests.labelling.pools import frozen, until
from tests.reference import campaign as reference


def codes(rows=600, seed=0, sure_and_wrong=0.0):
    random = np.random.default_rng(seed)
    said = np.array([f"{row:05}" for row in range(rows)], object)
    confidence = 1 - 0.7 * random.random(rows) ** 4
    wrong = random.random(rows) > confidence
    wrong[np.argsort(-confidence)[: int(sure_and_wrong * rows)]] = True
    return {"predicted": said, "scores": confidence}, np.where(wrong, said + "-B", said)


def test_answers_are_delivered_and_every_other_row_keeps_the_models_value():
    pool, truth = codes()
    labelled = demur.Campaign(alpha=0.05, **pool).run(truth.take)
    asked, summary = labelled.asked, labelled.summary
    assert summary.certified
    assert summary.asked < 400
    assert labelled.label.tolist() == np.where(asked, truth, pool["predicted"]).tolist()
    assert labelled.corrected.tolist() == (asked & (truth != pool["predicted"])).tolist()
    assert summary.corrected == labelled.corrected.sum()
    assert summary.shares[1].low <= (truth != pool["predicted"]).mean() <= summary.shares[1].high
    assert "open-ended values, not classes" in " ".join(str(labelled).split())
    assert labelled.to_frame()["label"].to_list() == labelled.label.tolist()
    with pytest.raises(demur.InputError, match="trains no model"):
        _ = labelled.estimator


def test_every_audit_asks_the_rows_that_the_reference_does_and_fails_as_often():
    rows, audited, budget, delta = 8, 4, 2, 0.3
    wrong, said = {1, 3, 4, 6, 7}, np.arange(100.0, 100 + rows)
    truth = said + np.where(np.isin(range(rows), [*wrong]), 3, 0.5)
    allowed, failures = reference.allowed_errors(rows, audited, budget, delta)[0], []
    for audit in combinations(range(rows), audited):
        campaign = frozen(rows, audit, delta=delta, alpha=0.25, values=said, within=1)
        campaign._learner.prior = 1e6 * campaign._learner.prior  # an order that does not adapt
        labelled = campaign.run(truth.take)
        expected = reference.review(range(rows), {*audit}, wrong, allowed, budget)
        assert np.flatnonzero(labelled.asked).tolist() == sorted([*audit, *expected])
        failures.append((np.abs(labelled.label - truth) > 1).sum() > budget)
    assert np.mean(failures) == float(reference.failure(allowed, rows, audited, budget)) > 0


@pytest.mark.usefixtures("few_rounds")
def test_a_model_that_is_sure_and_wrong_fails_no_more_often_than_allowed():
    pool, truth = codes(300, sure_and_wrong=0.15)
    runs = (demur.Campaign(alpha=0.05, confidence=0.8, seed=seed, **pool) for seed in range(40))
    failures = sum((each.run(truth.take).label != truth).mean() > 0.05 for each in runs)
    assert 0 < failures <= binom.ppf(0.999, 40, 0.2)


@pytest.mark.usefixtures("few_rounds")
def test_review_learns_nothing_from_which_audited_values_are_wrong():
    pool, truth = codes(800)
    pool["features"] = np.random.default_rng(1).normal(size=800)
    orders = []
    for picked in (slice(15), slice(-15, None)):
        campaign = demur.Campaign(alpha=0.05, **pool)
        audit = until(campaign, truth, "audit")
        answers = pool["predicted"][audit]
        answers[picked] = "another"
        campaign.answer(audit, answers)
        campaign.next()
        orders.append(campaign.ledger.handed_out("review").tolist())
    assert orders[0] == orders[1] != []


@pytest.mark.parametrize("helper", ["features", "texts", "another model"])
@pytest.mark.usefixtures("light_learner")
def test_what_tells_the_wrong_values_saves_labels(helper):
    said = np.arange(1000) + 0.5
    is_wrong = np.random.default_rng(0).random(1000) < 0.2
    truth = said + 9 * is_wrong
    pool = {
        "features": {"features": is_wrong * 1.0},
        "texts": {"texts": np.where(is_wrong, "a smudged fax", "a clean print")},
        "another model": {"predicted": {"ours": said, "theirs": truth}},
    }[helper]
    labelled = demur.Campaign(alpha=0.05, **{"predicted": said} | pool).run(truth.take)
    assert labelled.summary.asked < 400  # of the 750 that a blind order needs
    assert (labelled.label[~labelled.asked] == said[~labelled.asked]).all()


def test_the_log_likelihoods_of_long_texts_keep_their_order():
    pool, truth = codes()
    pool["scores"] = 300 * np.log(pool["scores"]) - 50
    assert demur.Campaign(alpha=0.05, **pool).run(truth.take).summary.asked < 400


@pytest.mark.parametrize(
    ("options", "is_open"),
    [
        ({}, True),
        ({"predicted": np.arange(100) % 5}, False),
        ({"predicted": np.arange(100) % 5, "within": 1}, True),
        ({"predicted": np.arange(100) % 5, "open_ended": True}, True),
        ({"open_ended": False}, False),
        ({"classes": range(100)}, False),
        ({"by": "class"}, False),
        ({"scores": np.eye(100)}, False),
    ],
)
def test_values_are_told_from_classes(options, is_open):
    campaign = demur.Campaign(alpha=0.05, **{"predicted": range(100)} | options)
    assert (campaign.summary.corrected is not None) == is_open


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"within": 1, "classes": [1, 2]}, "classes= is for classes"),
        ({"within": 1, "open_ended": False}, "open_ended=False is for classes"),
        ({"open_ended": True, "by": "class"}, "by= is for classes"),
        ({"within": "a bit"}, "must be an amount"),
        ({"within": 1, "predicted": None, "features": range(100)}, "needs the model's values"),
        ({"within": 1, "scores": np.eye(100)}, "one confidence for each"),
    ],
)
def test_options_that_do_not_fit_values_are_refused(options, words):
    with pytest.raises(demur.InputError, match=words):
        demur.Campaign(alpha=0.05, **{"predicted": range(100)} | options)


@pytest.mark.parametrize(
    ("said", "answer", "label", "is_wrong"),
    [
        ("Ada", " ada", " ada", False),
        ("00123", 123, 123, True),
        (100, 109, 109, False),
        (100, 112, 112, True),
        (None, "(Empty)", None, False),
        (None, "Ada", "Ada", True),
        ("Ada", "(empty)", None, True),
        ("Ada", "Can't tell", "cannot tell", True),
        (date(2020, 1, 2), date(2020, 1, 2), date(2020, 1, 2), False),
        (date(2020, 1, 2), date(2020, 2, 1), "2020-02-01", True),
        ({"a": 1, "b": "x"}, {"b": "x", "a": 1}, {"a": 1, "b": "x"}, False),
        ({"a": 1, "b": "x"}, {"a": 1, "b": "y"}, {"a": 1, "b": "y"}, True),
    ],
)
def test_what_an_answer_does(said, answer, label, is_wrong):
    within = "10%" if said == 100 else None
    campaign = demur.Campaign(alpha=0.05, predicted=[said] * 3, open_ended=True, within=within)
    campaign.answer(0, answer)
    labelled = campaign.labelled_so_far()
    assert labelled.label.tolist() == [label, said, said]
    assert labelled.corrected.tolist() == [is_wrong, False, False]
    assert labelled.summary.cannot_tell == (label == "cannot tell")
    assert len(labelled.to_frame()) == 3


def test_second_opinions_settle_on_values_that_are_alike():
    campaign = demur.Campaign(alpha=0.05, predicted=[100.0] * 99, within=2, second_opinions=True)
    rows = campaign.next()[:4]
    campaign.answer(rows, [101, 150, 150, 150], reviewer="a")
    assert campaign.labelled_so_far().by_person[rows].tolist() == [True, False, False, False]
    campaign.answer(rows[1:], [151, 99, 170], reviewer="b")
    assert campaign.labelled_so_far().by_person[rows].tolist() == [True, True, False, False]
    campaign.answer(rows[2:], [100, 150], reviewer="c")
    labelled = campaign.labelled_so_far()
    assert labelled.label[rows].tolist() == [101, 151, 100, 150]
    assert labelled.corrected[rows].tolist() == [False, True, False, True]


def test_an_error_of_the_audit_that_is_withdrawn_still_counts():
    campaign = frozen(40, range(20), delta=0.1, alpha=0.2, values=range(40), open_ended=True)
    campaign.answer(range(20), ["other", *range(1, 20)])
    campaign.answer(0, 0)
    assert campaign.ledger.progress().standings[0].wrong == 1
    assert campaign.labelled_so_far().label[0] == 0


def test_it_resumes_with_segments_and_known_values_and_refuses_others(tmp_path):
    pool, truth = codes()
    pool |= {"segments": np.arange(600) % 2, "known": {7: "seven", 8: "00008"}}
    truth[7:9] = "seven", "00008"
    whole = demur.Campaign(alpha=0.1, **pool).run(truth.take)
    pool["path"] = tmp_path / "job.demur"
    until(demur.Campaign(alpha=0.1, **pool), truth, "audit")
    for series in (pl.Series, pd.Series):
        again = pool | {"predicted": series(pool["predicted"].tolist())}
        labelled = demur.Campaign(alpha=0.1, **again).run(truth.take)
        assert labelled.label.tolist() == whole.label.tolist()
    assert labelled.label[7] == "seven"
    assert (labelled.summary.known, len(labelled.summary.strata)) == (2, 2)
    for change, words in [
        ({"predicted": truth}, "another pool"),
        ({"known": {7: "7", 8: "00008"}}, "another pool"),
        ({"within": 1}, "within is not what"),
        ({"open_ended": False, "known": None}, "begun on open-ended values"),
    ]:
        with pytest.raises(demur.InputError, match=words):
            demur.Campaign(alpha=0.1, **pool | change)


def test_more_corrections_than_there_may_be_classes():
    campaign = demur.Campaign(alpha=0.05, predicted=np.arange(10_100))
    campaign.answer(np.arange(10_100), -1 - np.arange(10_100))
    with pytest.warns(demur.DemurWarning, match="only written in other ways"):
        campaign.next()
    assert campaign.result().label.tolist() == list(range(-1, -10_101, -1))
