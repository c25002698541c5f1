import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from demur import InputError
from demur.answers.store import Answer, AnswerStore


@pytest.fixture
def path(tmp_path):
    return tmp_path / "answers.db"


@pytest.fixture
def store(path):
    with closing(AnswerStore(path)) as store:
        store.ask([7, 3, 5])
        yield store


def test_rows_are_leased_in_the_order_asked_and_to_one_reviewer_each(store):
    assert (store.lease("a", 2), store.lease("b", 2), store.lease("c")) == ([7, 3], [5], [])
    assert store.lease("a", 3) == [7, 3]


def test_a_lease_that_ran_out_frees_its_row_and_an_answer_does_not(store):
    store.lease("a", 3, seconds=0)
    store.record([Answer(7, "a", "cat"), Answer(3, "a", None, "blurred")])
    assert store.lease("b", 3) == [3, 5]


def test_a_second_opinion_comes_from_someone_else(store):
    store.record([Answer(row, "a", "cat") for row in (7, 3, 5)])
    store.ask([3], opinions=2)
    assert (store.lease("a"), store.lease("b", 3), store.lease("c")) == ([], [3], [])


def test_the_majority_wins_and_a_tie_is_a_conflict(store):
    said = {7: ["cat", "dog", "cat"], 3: ["cat", "dog"], 5: [None]}
    for row, labels in said.items():
        store.record([Answer(row, str(n), label, "hard") for n, label in enumerate(labels)])
    votes = store.votes()
    assert {row: own.majority for row, own in votes.items()} == {7: "cat", 3: None, 5: None}
    assert votes[7].notes == ("hard",)


def test_an_answer_given_twice_counts_once_and_can_be_replaced(store):
    store.record([Answer(7, "a", 1), Answer(7, "a", 1), Answer(7, "a", 1, "sure")])
    assert store.votes()[7].labels == {1: 1}
    store.record([Answer(7, "a", "1")], replacing=True)
    assert store.votes()[7] == ({"1": 1}, ())


def test_answers_are_kept_all_or_none(store):
    with pytest.raises(InputError, match="never asked"):
        store.record([Answer(7, "a", "cat"), Answer(4, "a", "cat")])
    assert store.votes() == {}


def test_reviewers_who_work_at_once_never_get_the_same_row(store, path):
    store.ask(range(100, 160))

    def review(reviewer):
        done = []
        with closing(AnswerStore(path)) as own:
            while rows := own.lease(reviewer, 2):
                own.record([Answer(row, reviewer, "cat") for row in rows])
                done += rows
        return done

    with ThreadPoolExecutor(4) as pool:
        rows = [row for done in pool.map(review, "abcd") for row in done]
    assert sorted(rows) == sorted(store.votes()) == [3, 5, 7, *range(100, 160)]


def test_a_newer_store_is_refused(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade demur"):
        AnswerStore(path)
