"""A rule accepts the scores above its cut-off, and not the cut-off itself."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import demur


@pytest.mark.parametrize("wrong_score", [0.6, 0.1 + 0.2, 1 / 3, np.nextafter(0.6, 1)])
def test_neighbouring_scores_are_told_apart_in_every_form(wrong_score):
    pair = [float(wrong_score), float(np.nextafter(wrong_score, 1))]
    truth, said = np.resize(["dog", "cat"], 400), ["cat"] * 400
    rule = demur.Selector(np.resize(pair, 400), truth, predicted=said).rule(0.1)

    assert rule.decide(pair, predicted=said[:2]).accepted.tolist() == [False, True]
    for label in "cat", " Cat":
        assert [rule.accepts(label, score) for score in pair] == [False, True]
    query = f"SELECT {rule.to_sql()} FROM (SELECT 'cat' AS predicted, ? AS score)"
    with closing(sqlite3.connect(":memory:")) as database:
        assert [database.execute(query, [score]).fetchone()[0] for score in pair] == [0, 1]


def test_a_rule_for_flags_tells_neighbouring_scores_apart():
    pair = [0.6, np.nextafter(0.6, 1)]
    rule = demur.Flagger(np.resize(pair, 400), [0, 1] * 200).rule(precision=0.9)
    assert rule.flag(pair).flagged.tolist() == [False, True]
