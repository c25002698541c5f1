"""Answers as they really come: in parts, twice, corrected, disputed, or from a function."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import demur
from demur import InputError
from demur.answers.votes import Answer
from tests.labelling.pools import blobs, frozen, model_outputs, until

OUTPUTS, TRUTH = model_outputs()


def start(**options):
    return demur.Campaign(alpha=0.05, **OUTPUTS, **options)


def test_answers_in_any_order_in_parts_and_twice_give_the_same_labels():
    whole, campaign = start().run(lambda rows: TRUTH[rows]), start()
    while len(rows := campaign.next()):
        assert campaign.next().tolist() == rows.tolist()
        first, rest = rows[::-2], rows[-2::-2]
        campaign.answer(first, TRUTH[first])
        campaign.answer(first, TRUTH[first].astype(str))
        if len(rest):
            assert sorted(campaign.next()) == sorted(rest)
        campaign.answer(rest.tolist(), TRUTH[rest].astype(float).tolist())
    labelled = campaign.result()
    assert (labelled.label == whole.label).all()
    assert labelled.summary.answers == labelled.asked.sum() == whole.asked.sum()
    assert len(labelled.summary.rounds) <= 15


def test_a_skipped_audit_row_is_asked_until_it_is_answered():
    campaign = start()
    audit = until(campaign, TRUTH, "audit")
    campaign.answer(audit, [None, *TRUTH[audit[1:]]])
    assert (campaign.next().tolist(), campaign.done) == ([audit[0]], False)
    with pytest.raises(InputError, match="cannot tell"):
        campaign.run(lambda rows: [np.nan] * len(rows))
    campaign.answer(audit[0], "Can't tell")
    labelled = campaign.run(lambda rows: TRUTH[rows])
    assert (labelled.label[audit[0]], labelled.summary.cannot_tell) == ("cannot tell", 1)


@pytest.mark.usefixtures("light_learner")
def test_the_model_never_answers_cannot_tell_and_such_rows_count_as_its_errors():
    X, y = blobs(spread=0.2)
    said = np.where(y == 2, "cannot tell", y.astype(str))
    labelled = demur.Campaign(alpha=0.05, features=X).run(lambda rows: said[rows])
    assert labelled.asked[labelled.label == "cannot tell"].all()
    assert (labelled.label != said).sum() <= 30
    assert sorted(labelled.estimator.classes_) == ["0", "1"]


def small(**options):
    """Of 20 rows, 10 are audited, and none of them may be wrong."""
    return frozen(20, range(10, 20), alpha=0.15, delta=0.05, **options)


def test_a_correction_that_finds_an_audit_error_takes_the_certificate_back():
    campaign = small()
    campaign.run(lambda rows: 0 * rows)
    campaign.answer([15], [1])
    assert not campaign.done
    with pytest.warns(demur.DemurWarning, match="uncertified"):
        assert str(campaign.result()).startswith("Uncertified")
    assert campaign.run(lambda rows: 0 * rows).summary.asked == 17


@pytest.mark.parametrize("blind", [False, True])
def test_an_audit_error_is_withdrawn_only_blindly(blind):
    campaign = small()
    campaign.answer(range(10, 20), [0] * 9 + [1])
    campaign.ledger.record([Answer(19, "", 0)], blind=blind)
    assert campaign.done == blind
    assert campaign.run(lambda rows: 0 * rows).label[19] == 0


def test_answers_that_were_not_asked_for_are_delivered_and_move_nothing():
    orders = []
    for is_eager in (False, True):
        campaign = start()
        audit = until(campaign, TRUTH, "audit")
        extra = np.setdiff1d(np.flatnonzero(campaign.ledger.freeze.label >= 0), audit)[:5]
        if is_eager:
            campaign.answer(extra, [999] * 5)
        campaign.answer(audit, [998] * len(audit))
        campaign.next()
        orders.append(campaign.ledger.handed_out("review").tolist())
    assert orders[0] == orders[1]
    assert (campaign.run(lambda rows: TRUTH[rows]).label[extra] == 999).all()


def test_a_tie_is_asked_again_and_a_majority_settles_it():
    campaign = start()
    rows = campaign.next()
    campaign.answer(rows, TRUTH[rows], reviewer="a")
    campaign.answer(rows[0], 999, reviewer="b")
    following = campaign.next()
    assert rows[0] in following
    assert len(following) > 1
    campaign.answer(rows[0], 999, reviewer="c")
    assert campaign.run(lambda rows: TRUTH[rows]).label[rows[0]] == 999


def test_second_opinions_are_asked_wherever_an_answer_differs_from_the_model():
    random, times = np.random.default_rng(0), np.zeros(len(TRUTH), int)

    def careless(rows):
        times[rows] += 1
        return np.where(
            random.random(len(rows)) < 0.06, random.integers(200, size=len(rows)), TRUTH[rows]
        )

    labelled = start(second_opinions=True).run(careless)
    assert (times[labelled.label != OUTPUTS["predicted"]] >= 2).all()
    assert (times == 1).sum() > 100
    assert labelled.summary.answers == times.sum()
    assert (labelled.label != TRUTH)[labelled.asked].mean() < 0.015
    assert "majority" in str(labelled)
    with pytest.raises(InputError, match="reviewer"):
        start(second_opinions=True).answer([0], [0])


def test_rounds_can_be_planned_while_rows_are_out_but_not_past_the_audit():
    campaign = start()
    for _ in range(20):
        campaign.plan_round()
    assert [each.phase for each in campaign.ledger.rounds].count("audit") == 1
    assert campaign.summary.phase == "audit"
    assert campaign.run(lambda rows: TRUTH[rows]).summary.certified


@pytest.mark.parametrize("way", ["generator", "batches"])
def test_a_function_that_fails_loses_no_answer_that_it_gave(way, tmp_path):
    paid = []

    def costly(row):
        if len(paid) == 70 and failing:
            raise TimeoutError
        paid.append(row)
        return TRUTH[row]

    def run():
        campaign = start(path=tmp_path / "job.demur")
        if way == "generator":
            return campaign.run(lambda rows: map(costly, rows))
        return campaign.run(lambda rows: [costly(row) for row in rows], batch_size=1)

    failing = True
    with pytest.raises(TimeoutError):
        run()
    failing = False
    assert run().asked.sum() == len(paid)
    assert len(paid) == start().run(lambda rows: TRUTH[rows]).asked.sum()


@pytest.mark.parametrize(
    ("rows", "labels", "cause"),
    [
        ([0, 1], [1], "1 label for 2 rows"),
        ([1000], [1], "0 to 999"),
        ([-1], [1], "0 to 999"),
        ([0.5], [1], "positions"),
        ([True], [1], "positions"),
        ([0], "cat", "one label a row"),
        ([0, 1], [1, object()], "texts, numbers or booleans"),
    ],
)
def test_bad_answers_are_refused_and_none_is_kept(rows, labels, cause):
    campaign = start()
    with pytest.raises(InputError, match=cause):
        campaign.answer(rows, labels)
    assert campaign.summary.asked == 0


def test_letter_case_parts_only_a_programs_single_letters():
    def classes_after(labels, typed):
        campaign = demur.Campaign(alpha=0.1, features=range(9))
        for row, label in enumerate(labels):
            campaign.ledger.record([Answer(row, "", label)], typed=typed)
        campaign.ledger.progress()
        return campaign.ledger.classes.values

    assert classes_after(["a", " A ", "cat", "CAT"], typed=False) == ("a", "A", "cat")
    assert classes_after(["a", " A "], typed=True) == ("a",)


def test_too_many_classes_are_refused_and_none_is_kept(monkeypatch):
    monkeypatch.setattr("demur.labelling.ledger.MOST_CLASSES", 2000)
    campaign = demur.Campaign(alpha=0.1, features=range(2001))
    with pytest.raises(InputError, match="over 2,000 different labels"):
        campaign.answer(range(2001), [f"class {row}" for row in range(2001)])
    assert campaign.summary.asked == 0


def test_a_doubted_audit_answer_that_is_taken_back_still_counts():
    campaign = small(second_opinions=True)
    campaign.answer(range(10, 20), [0] * 9 + [1], reviewer="a")
    assert "must go to a reviewer who has not" in " ".join(str(campaign).split())
    with pytest.raises(InputError, match="another reviewer"):
        campaign.answer(campaign.next(), [1], reviewer="a")
    campaign.answer([19], [0], reviewer="a")
    assert campaign.summary.phase == "review"


def test_a_doubted_answer_is_learnt_from_while_it_waits_unless_the_model_was_sure():
    campaign = start(second_opinions=True)
    campaign.answer(rows := campaign.next(), [999] * len(rows), reviewer="a")
    is_learnt, confidence = campaign.ledger.likeliest[rows] >= 0, OUTPUTS["scores"][rows]
    assert is_learnt[confidence < 0.6].all()
    assert not is_learnt[confidence > 0.95].any()
    assert 0 < is_learnt.sum() < len(rows)


def test_a_generator_that_leaves_a_row_out_keeps_none_of_its_labels():
    campaign = start()
    with pytest.raises(InputError, match="none of them is kept"):
        campaign.run(lambda rows: (TRUTH[row] for row in rows[1:]))
    assert campaign.summary.asked == 0


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.usefixtures("light_learner")
def test_threads_may_answer_one_campaign_at_once(is_saved, tmp_path):
    campaign = demur.Campaign(
        alpha=0.1, features=range(300), path=tmp_path / "job" if is_saved else None
    )
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda row: campaign.answer(row, f"class {row % 70}"), range(300)))
    assert campaign.run(list).label.tolist() == [f"class {row % 70}" for row in range(300)]


def test_a_slip_that_was_corrected_leaves_no_class():
    campaign = start()
    campaign.answer(campaign.next()[0], "slip")
    campaign.answer(rows := np.flatnonzero(campaign.ledger.is_answered), TRUTH[rows])
    labelled = campaign.run(lambda rows: TRUTH[rows])
    assert labelled.label.dtype.kind == "i"
    assert "slip" not in [each.label for each in labelled.summary.shares]


def test_pandas_labels_of_other_rows_are_refused():
    X, y = blobs()
    frame = pd.DataFrame(X).assign(y=y).sample(frac=1, random_state=0)
    campaign = demur.Campaign(alpha=0.05, features=frame[[0, 1]])
    rows = campaign.next()
    for wrong in (frame.y[rows], frame.y.iloc[rows].sort_index()):
        with pytest.raises(InputError, match="iloc"):
            campaign.answer(rows, wrong)
    with pytest.raises(InputError, match="could be positions"):
        demur.Campaign(alpha=0.05, features=frame[[0, 1]], known=frame.y[:9].to_dict())
    campaign.answer(rows, frame.y.iloc[rows])
    campaign.answer(rows, pd.Series(frame.y.to_numpy()[rows]))
    assert campaign.summary.asked == len(rows)


@pytest.mark.parametrize(
    ("options", "doubt"),
    [
        ({"alpha": 0.1, "classes": [0, 1]}, "other names"),
        ({"recall": 0.9, "positive": "yes"}, "names 'yes'"),
        ({"alpha": {"highh": 0.1, "*": 0.2}, "by": "class"}, "names 'highh'"),
    ],
)
@pytest.mark.usefixtures("light_learner")
def test_answers_in_other_terms_than_the_setup_are_pointed_out(options, doubt):
    campaign = demur.Campaign(features=range(400), **options)
    campaign.answer(rows := campaign.next(), np.where(rows < 200, "low", "high"))
    with pytest.warns(demur.DemurWarning, match=doubt):
        campaign.next()
