"""What the proof assumes of the audit's draw, and of the budgets and levels that go with it."""

from fractions import Fraction

import numpy as np
import pytest

import demur
from demur.labelling import certificate, shares
from tests.labelling.pools import frozen, model_outputs, until

pytestmark = pytest.mark.usefixtures("few_rounds")


def test_each_stratum_draws_distinct_rows_and_its_own_coin_and_they_share_delta():
    outputs, y = model_outputs(900)
    campaign = demur.Campaign(alpha=0.1, confidence=0.7, segments=np.arange(900) % 3, **outputs)
    until(campaign, y, "audit")
    freeze, audit = campaign.ledger.freeze, campaign.ledger.handed_out("audit")
    assert (freeze.label[audit] >= 0).all()
    distinct = np.bincount(freeze.stratum[np.unique(audit)])
    assert distinct.tolist() == [each.audited for each in freeze.strata]
    assert [each.delta for each in freeze.strata] == pytest.approx([0.1] * 3)
    assert len({each.coin for each in freeze.strata}) == 3


@pytest.mark.parametrize("recall", [Fraction(2, 3), Fraction(9, 10), Fraction(19, 20)])
def test_the_budget_of_misses_is_the_most_that_keep_the_recall(recall):
    for found in range(1, 60):
        budget = certificate.miss_budget(recall, found)
        assert Fraction(found, found + budget) >= recall > Fraction(found, found + budget + 1)


def test_each_of_the_four_bounds_of_a_share_has_a_quarter_of_delta(monkeypatch):
    tails, bound = [], shares.most_marked
    monkeypatch.setattr(shares, "most_marked", lambda *own: tails.append(own[-1]) or bound(*own))
    frozen(20, range(10), alpha=0.2, delta=0.2, confidence=0.8).run(lambda rows: 0 * rows)
    assert set(tails) == {0.05}


def test_review_waits_for_the_audits_last_answer():
    campaign = frozen(20, range(10), alpha=0.2, delta=0.2)
    campaign.answer(range(9), [1] * 9)
    campaign.plan_round()
    assert (campaign.summary.phase, campaign.next().tolist()) == ("audit", [9])
