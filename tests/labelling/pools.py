"""Made-up pools, and campaigns whose freeze and audit are set by hand."""

from fractions import Fraction

import numpy as np

import demur
from demur.labelling import members
from demur.labelling.learner import Assessment
from demur.labelling.records import Freeze, Round, Stratum


def blobs(rows=600, classes=3, spread=0.45, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    angle = 2 * np.pi * y / classes
    return np.c_[np.cos(angle), np.sin(angle)] + spread * random.normal(size=(rows, 2)), y


def model_outputs(rows=1000, seed=0, sure_and_wrong=0.0):
    """Return a calibrated model's labels and confidences, and the truth, of 200 classes."""
    random = np.random.default_rng(seed)
    predicted, confidence = random.integers(200, size=rows), 1 - 0.7 * random.random(rows) ** 4
    wrong = random.random(rows) > confidence
    wrong[np.argsort(-confidence)[: int(sure_and_wrong * rows)]] = True
    return {"predicted": predicted, "scores": confidence}, (predicted + wrong) % 200


def lighten_learner(patch=setattr):
    """Leave out its trees and its network, which take most of a small round's time."""
    patch(members, "FEWEST_ROWS", 10**9)


def until(campaign, y, phase):
    """Answer rounds until one of this phase is out, and return its rows."""
    while len(rows := campaign.next()) and campaign.summary.phase != phase:
        campaign.answer(rows, y[rows])
    return rows


class Follower:
    """A learner that distrusts rows near any error that it is shown, the nearest most."""

    learns = True

    def __init__(self, prior):
        self.prior = np.asarray(prior, float)

    def trained(self, classes, label):
        raise NotImplementedError

    def assess(self, ledger, label, rows, random, fixed):
        errors = np.flatnonzero(label > 0)
        distance = np.abs(rows[:, None] - errors).min(axis=1, initial=len(label))
        return Assessment(fixed, 0.5 / (1 + distance) ** 2 + self.prior[rows] / 100)


def frozen(
    rows, audit, *, delta, coin=1.0, alpha=None, recall=None, learner=None, values=None, **options
):
    """Return a campaign in which every row is frozen as 0, and these are drawn for the audit."""
    target = {"alpha": alpha} if recall is None else {"recall": recall, "positive": 1}
    zeros = np.zeros(rows, np.int32)
    pool = {"predicted": zeros, "classes": [0, 1]} if values is None else {"predicted": values}
    campaign = demur.Campaign(**pool, **target, **options)
    campaign._learner = learner or Follower(np.arange(rows)[::-1] / rows)
    level = alpha and Fraction(str(alpha))
    stratum = Stratum("*", None, level, rows, rows, len(audit), float(delta), coin)
    audit = np.array(audit, np.int64)
    freeze = Freeze(zeros, zeros, [stratum])
    campaign.ledger.add(
        Round("audit", audit, zeros[audit], 0.5 + zeros[audit], 0, freeze=freeze), 0
    )
    return campaign
