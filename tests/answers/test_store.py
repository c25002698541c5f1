import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from demur import InputError
from demur.answers.store import AnswerStore
from demur.answers.votes import UNNAMED, Agreement, Answer, agreement, former_labels


def labels_of(store, row=0):
    return [answer.label for answer in store.votes()[row].answers]


def delivered(*deliveries):
    """Return a store with each delivery of (reviewer, label) pairs, all for row 0."""
    store = AnswerStore()
    for delivery in deliveries:
        store.record([Answer(0, *pair) for pair in delivery])
    return store


@pytest.mark.parametrize(
    ("deliveries", "label"),
    [
        ([[("a", "x")], [("a", "x")], [("b", "y")]], None),
        ([[("a", "x"), ("a", "x"), ("b", "y")]], None),
        ([[("a", "x")], [("b", "y")], [("c", "y")]], "y"),
        ([[("a", "x")], [("a", "y")], [("a", "x")]], "x"),
        ([[("a", "x"), ("a", "y")]], None),
        ([[(UNNAMED, "x"), (UNNAMED, "x"), (UNNAMED, "y")]], "x"),
        ([[(UNNAMED, "x"), (UNNAMED, "x")], [(UNNAMED, "y")]], "y"),
        ([[("a", "x"), ("b", "x"), ("c", "y", None, True)]], "y"),
        ([[("a", "x")], [("a", None, "a note")]], "x"),
    ],
)
def test_answers_settle(deliveries, label):
    votes = delivered(*deliveries).votes()[0]
    assert (votes.settled(), votes.is_conflict) == (label, label is None)


def test_one_answer_against_the_model_waits_for_a_second_opinion():
    assert delivered([("a", "x")]).votes()[0].settled(doubting="y") is None
    assert delivered([("a", "x"), ("b", "x")]).votes()[0].settled(doubting="y") == "x"


def test_a_correction_is_remembered_unless_it_was_blind():
    store = delivered([("a", "x")], [("a", "y")])
    store.answered()
    assert set(former_labels(store.entries(0))) == {"x", "y"}
    store.record([Answer(0, "a", "z")], blind=True)
    store.answered()
    assert list(former_labels(store.entries(0))) == ["z"]
    store.record([Answer(0, "a", None)], blind=True)
    assert labels_of(store) == []


def test_a_repeated_delivery_does_not_undo_a_correction():
    store = AnswerStore()
    for label, is_new in (("x", True), ("y", True), ("x", False)):
        assert store.record([Answer(0, "a", label)], receipt=label) == is_new
    assert labels_of(store) == ["y"]


def test_agreement_is_counted_in_pairs():
    votes = delivered([("a", "x"), ("b", "x"), ("c", "y")]).votes().values()
    assert agreement(votes) == {"a": Agreement(1, 2), "b": Agreement(1, 2), "c": Agreement(0, 2)}


def test_a_row_is_in_one_hand_until_it_is_answered_or_abandoned():
    store, rows = AnswerStore(), [5, 3, 8]
    assert store.lease("a", rows, 2) == store.lease("a", rows, 2) == [5, 3]
    assert store.lease("b", rows, 2, seconds=0) == [8]
    store.record([Answer(5, "a", "x")])
    assert store.lease("a", rows, 3) == [3, 8]
    assert store.lease("b", rows, 3) == [5]


def test_reviewers_who_share_a_file_never_get_the_same_row(tmp_path):
    def work(name):
        with closing(AnswerStore(tmp_path / "answers")) as store:
            while True:
                with store.transaction():
                    rows = store.lease(name, sorted({*range(60)} - {*store.answered()}), 3)
                if not rows:
                    return
                store.record([Answer(row, name, "x") for row in rows])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    assert sorted(AnswerStore(tmp_path / "answers").answered()) == list(range(60))


def test_a_failed_transaction_keeps_nothing():
    store = AnswerStore()

    def fail():
        with store.transaction():
            store.keep("name", b"value")
            store.record([Answer(0, "a", "x")])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (store.setting("name"), store.votes()) == (None, {})


def test_other_files_are_refused_and_left_as_they_were(tmp_path):
    (text := tmp_path / "text").write_text("id,label\n" * 100)
    AnswerStore(tmp_path / "newer").close()
    for name, change in (("other", "CREATE TABLE t (x)"), ("newer", "PRAGMA user_version = 99")):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(change)
    for name, cause in (("text", "not a database"), ("other", "did not write"), ("newer", "99")):
        with pytest.raises(InputError, match=cause):
            AnswerStore(tmp_path / name)
    assert text.read_text() == "id,label\n" * 100
