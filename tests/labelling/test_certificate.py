"""The certificate: against its reference, over every audit of small pools, and by simulation."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

import demur
from demur.labelling import certificate, schedule
from demur.labelling.shares import most_marked
from tests.labelling.pools import Follower, blobs, frozen, lighten_learner, model_outputs, until
from tests.reference import campaign as reference


@pytest.mark.parametrize(
    ("listed", "audited", "budget", "c"),
    [(10_000, 700, 260, 12), (2000, 300, 100, 10), (1000, 100, 40, 0), (1000, 100, 20, -1)],
)
def test_the_errors_allowed_in_worked_examples(listed, audited, budget, c):
    assert certificate.allowed_errors(listed, audited, budget, 0.05) == c


@given(st.integers(1, 150), st.data())
def test_the_errors_allowed_match_the_reference_on_both_sides_of_the_coin(listed, data):
    audited, budget = (data.draw(st.integers(0, listed)) for _ in range(2))
    delta = Fraction(data.draw(st.integers(1, 300)), 1009)
    c, chance = reference.allowed_errors(listed, audited, budget, delta)
    ours = certificate.allowed_errors
    assert ours(listed, audited, budget, float(delta), min(1, float(chance) + 1e-6)) == c
    if chance > 1e-5:
        assert ours(listed, audited, budget, float(delta), float(chance) - 1e-6) == c + 1


@settings(max_examples=60)
@given(st.integers(2, 25), st.data())
def test_the_rows_asked_match_the_reference(rows, data):
    audit, wrong = (data.draw(st.sets(st.integers(0, rows - 1))) for _ in range(2))
    alpha, delta = Fraction(data.draw(st.integers(1, 9)), 20), Fraction(31, 101)
    y = np.isin(range(rows), list(wrong)).astype(int)
    campaign = frozen(rows, sorted(audit), alpha=alpha, delta=delta)
    labelled = campaign.run(lambda asked: y[asked])
    struck = campaign.ledger.handed_out("review").tolist()
    order = struck + [row for row in range(rows) if row not in struck]
    budget = int(alpha * rows)
    c, _ = reference.allowed_errors(rows, len(audit), budget, delta)
    expected = audit | {*reference.review(order, audit, wrong, c, budget)}
    assert {*np.flatnonzero(labelled.asked)} == expected
    assert labelled.label.tolist() == [y[row] if row in expected else 0 for row in range(rows)]


@pytest.fixture
def row_by_row(monkeypatch):
    """Let the order change after every row, which is the most that it may adapt."""
    monkeypatch.setattr(schedule, "review_sizes", lambda ahead, *_: [int(own > 0) for own in ahead])


def failure_rate(y, audited, **options):
    """Return the share of all audits after which the promise is broken."""
    failures, audits = 0, list(combinations(range(len(y)), audited))
    for audit in audits:
        wrong = (frozen(len(y), audit, **options).run(lambda rows: y[rows]).label != y).sum()
        allowed = (
            options["alpha"] * len(y) if "alpha" in options else (1 - options["recall"]) * y.sum()
        )
        failures += wrong > allowed
    return Fraction(int(failures), len(audits))


# The order starts at the left, so the errors on the right are those that the model is sure of.
POOL = np.array([0, 1, 0, 1, 1, 0, 1, 1])
LEVELS = {"alpha": Fraction(1, 4), "delta": Fraction(1, 4)}


@pytest.mark.usefixtures("row_by_row")
class TestEveryAudit:
    def test_the_coin_spends_exactly_delta(self):
        c, chance = reference.allowed_errors(8, 4, 2, LEVELS["delta"])
        strict, lax = (failure_rate(POOL, 4, coin=coin, **LEVELS) for coin in (1.0, 0.0))
        assert strict == reference.failure(c, 8, 4, 2) <= LEVELS["delta"] < lax
        assert (1 - chance) * strict + chance * lax == LEVELS["delta"]

    @pytest.mark.parametrize("seed", range(3))
    def test_no_pool_fails_more_often(self, seed):
        random = np.random.default_rng(seed)
        y, learner = (random.random(8) < 0.6).astype(int), Follower(random.random(8))
        levels = {"alpha": Fraction(1, 4), "delta": Fraction(2, 5)}
        assert failure_rate(y, 5, learner=learner, **levels) <= levels["delta"]

    def test_a_recall_holds_though_its_budget_grows_with_what_is_found(self):
        y, delta = np.array([1, 1, 1, 0, 1, 0, 1, 1, 0, 1]), Fraction(1, 5)
        assert 0 < failure_rate(y, 4, recall=Fraction(2, 3), delta=delta) <= delta

    def test_it_would_fail_with_one_more_error_allowed(self, monkeypatch):
        allowed = certificate.allowed_errors
        monkeypatch.setattr(certificate, "allowed_errors", lambda *given: allowed(*given) + 1)
        assert failure_rate(POOL, 4, **LEVELS) > LEVELS["delta"]

    def test_it_would_fail_if_the_order_saw_the_audit(self):
        class Peeking(Follower):
            def assess(self, ledger, label, *others):
                return super().assess(ledger, ledger.label, *others)

        assert failure_rate(POOL, 4, learner=Peeking(np.zeros(8)), **LEVELS) > LEVELS["delta"]


def test_the_learners_order_is_the_same_whichever_audited_rows_are_wrong(monkeypatch):
    X, y = blobs(spread=0.6)
    orders = []
    for wrong, label in ((slice(0, 30), "new"), (slice(-30, None), "cannot tell")):
        campaign = demur.Campaign(alpha=0.08, features=X)
        with monkeypatch.context() as until_the_audit:
            lighten_learner(until_the_audit.setattr)
            audit = until(campaign, y, "audit")
        answers = campaign.ledger.classes.decode(campaign.ledger.freeze.label[audit]).astype(object)
        answers[wrong] = label
        campaign.answer(audit, answers)
        campaign.next()
        orders.append(campaign.ledger.handed_out("review").tolist())
    assert len(orders[0]) > 20
    assert orders[0] == orders[1]


@pytest.mark.usefixtures("few_rounds")
def test_a_model_that_is_sure_and_wrong_fails_as_often_as_allowed_and_no_more():
    outputs, y = model_outputs(400, sure_and_wrong=0.15)
    runs, failures = 150, 0
    for seed in range(runs):
        campaign = demur.Campaign(alpha=0.05, confidence=0.7, seed=seed, **outputs)
        failures += (campaign.run(lambda rows: y[rows]).label != y).sum() > 20
    assert binom.ppf(0.001, runs, 0.2) < failures <= binom.ppf(0.995, runs, 0.3)


@pytest.mark.usefixtures("few_rounds")
def test_segments_share_the_chance_of_failure():
    outputs, y = model_outputs(600, sure_and_wrong=0.15)
    site, runs, failures = np.arange(600) % 3, 80, 0
    for seed in range(runs):
        campaign = demur.Campaign(alpha=0.1, confidence=0.7, segments=site, seed=seed, **outputs)
        wrong = campaign.run(lambda rows: y[rows]).label != y
        failures += np.bincount(site[wrong], minlength=3).max() > 20
    assert 0 < failures <= binom.ppf(0.995, runs, 0.3)


@given(st.integers(1, 60), st.data())
def test_a_bound_on_marked_rows_matches_its_definition(rows, data):
    drawn = data.draw(st.integers(0, rows))
    seen, tail = data.draw(st.integers(0, drawn)), Fraction(13, 1009)
    plausible = [
        marked
        for marked in range(seen, rows - drawn + seen + 1)
        if reference.at_most(seen, rows, marked, drawn) > tail
    ]
    assert most_marked(rows, drawn, seen, float(tail)) == max(plausible)


def test_a_class_share_is_covered_over_every_audit():
    y, misses, audits = (
        np.array([0, 1, 0, 0, 1, 0, 0, 1, 1, 1]),
        0,
        list(combinations(range(10), 6)),
    )
    for audit in audits:
        campaign = frozen(10, audit, alpha=Fraction(2, 5), delta=0.5, confidence=0.5)
        share = campaign.run(lambda rows: y[rows]).summary.shares[1]
        assert share.low <= share.share <= share.high
        misses += not share.low <= 0.5 <= share.high
    assert 0 < Fraction(misses, len(audits)) <= Fraction(1, 2)
