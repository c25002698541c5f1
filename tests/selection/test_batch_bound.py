"""The bound on the wrong rows among those accepted in one batch."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

import demur
from demur.selection.batch_bound import ODDS_TIMES, most_wrong
from tests.selection.outputs import calibrated


def bound(n, m, errors, accepted):
    return most_wrong(*(np.atleast_1d(one) for one in (n, m, errors, accepted)))


def literal_bound(n, m, errors, limit=10):
    def evidence(wrong):
        drawn = Fraction(
            math.perm(n, errors) * math.perm(m, wrong), math.perm(n + m, errors + wrong)
        )
        odds = [Fraction(m, n) * Fraction(str(times)) for times in ODDS_TIMES]
        return (
            sum(each**wrong / (1 + each) ** (errors + wrong) for each in odds) / len(odds) / drawn
        )

    return next(wrong for wrong in range(m, -1, -1) if evidence(wrong) <= limit)


@pytest.mark.parametrize(("n", "m"), [(60, 60), (200, 30), (30, 200)])
def test_the_bound_is_the_last_count_with_little_evidence_against_it(n, m):
    assert [bound(n, m, v, m) for v in range(12)] == [literal_bound(n, m, v) for v in range(12)]


@pytest.mark.parametrize(("n", "m"), [(7, 7), (4, 14), (14, 4)])
def test_it_holds_at_all_cutoffs_at_once_over_every_split(n, m):
    bounds = [bound(n, m, errors, m) for errors in range(n)]
    failed = [
        any(place - errors > bounds[errors] for errors, place in enumerate(holdout))
        for holdout in combinations(range(n + m), n)
    ]
    assert 0 < Fraction(sum(failed), len(failed)) <= Fraction(1, 10)


def test_it_holds_for_the_worst_cutoffs_of_many_strata():
    rng, excess = np.random.default_rng(0), []
    for _ in range(60):
        wrong = rng.geometric(0.5, (8, 30)).cumsum(axis=1) - np.arange(1, 31)
        errors = np.argmax(wrong - 1.5 * np.arange(30), axis=1)
        large = np.full(8, 10**5)
        excess.append(wrong[np.arange(8), errors].sum() / bound(large, large, errors, large))
    assert 0.4 < np.quantile(excess, 0.9) <= 1


def test_a_stratum_pays_for_the_others_that_could_have_accepted():
    rows, only = np.full(20, 60), np.arange(20) == 0
    assert bound(rows, rows, 3 * only, 60 * only) == literal_bound(60, 60, 3, limit=10 * 5 * 20)


def test_it_is_close_where_errors_are_many():
    assert 230 < bound(10**4, 10**4, 200, 10**4) < 265
    assert 1.1 < bound(10**4, 10**9, 200, 10**9) / (200 * 10**5) < 1.25


def test_summaries_of_a_selector_and_of_a_rule_give_it():
    proba, y = calibrated(8000)
    selector = demur.Selector(proba[:4000], y[:4000])
    for found in (selector.decide(proba[4000:], 0.1), selector.rule(0.1).decide(proba[4000:])):
        error = demur.metrics.false_decision_proportion(y[4000:], found)
        assert error < found.summary.to_dict()["error_bound"] < 0.135
        assert "In this batch, with 90% confidence, at most 1" in str(found)
    assert selector.rule(0.1).summary.error_bound is None
    assert selector.decide(proba[4000:], 1e-4).summary.error_bound is None
