"""A round after the audit: more rows are put in the order of striking, likeliest errors first.

The certificate holds only if that order sees nothing of the audit but how many of its wrong rows
are left. So audited rows are ranked like any others, and only rows off the list are learnt from.
"""

from collections.abc import Sequence

import numpy as np

from demur.inputs.arrays import Floats
from demur.labelling import schedule
from demur.labelling.learner import Assessment, Learner
from demur.labelling.ledger import Ledger, Standing, split_by
from demur.labelling.outlook import rows_until
from demur.labelling.records import NO_LABEL, Freeze, Round
from demur.labelling.risk import recalibrated

# The last round lists every row, and few of them will be asked.
MOST_SHORTLISTS = 100_000


def review(
    ledger: Ledger, learner: Learner, freeze: Freeze, standings: Sequence[Standing]
) -> Round:
    random, is_listed = ledger.round_randomness(), freeze.label >= 0
    is_listed[ledger.handed_out("review")] = False
    listed, visible = np.flatnonzero(is_listed), np.where(is_listed, NO_LABEL, ledger.likeliest)
    frozen = freeze.label[listed]
    found = learner.assess(ledger, visible, listed, random, frozen)
    found = found or Assessment(frozen, np.full(len(listed), 0.5))
    risk = recalibrated(found.risk, ledger, visible) if learner.learns else found.risk
    orders = split_by(found.riskiest(random), freeze.stratum[listed], len(standings))
    ahead = [_rows_to_go(risk[order], own) for order, own in zip(orders, standings, strict=True)]
    most_rounds = schedule.MOST_LEARNING_ROUNDS[learner.learns] + schedule.ROUNDS_AFTER_LEARNING
    sizes = schedule.review_sizes(ahead, ledger.rows, most_rounds - len(ledger.rounds))
    at = np.concatenate([order[:size] for order, size in zip(orders, sizes, strict=True)])
    errors = (
        own.wrong_left * (each.listed / each.audited - 1) if each.audited else risk[order].sum()
        for each, own, order in zip(freeze.strata, standings, orders, strict=True)
    )
    return Round(
        "review",
        listed[at],
        suggested=frozen[at],
        risk=found.risk[at],
        labelled=ledger.labelled,
        errors_left=float(sum(errors)),
        still_needed=round(sum(ahead)),
        likely=found.likely and found.likely(listed[at[:MOST_SHORTLISTS]]),
    )


def _rows_to_go(risk: Floats, standing: Standing) -> float:
    """Estimate the rows that a stratum must still strike off, from the count of errors left."""
    if standing.is_enough:
        return 0.0
    most: float = len(risk) - standing.budget
    if standing.allowed >= 0:
        kept = (standing.allowed + 1) / (standing.wrong_left + 1)
        most = min(most, float(rows_until(risk, kept * float(risk.sum()))))
    return max(1.0, most)
