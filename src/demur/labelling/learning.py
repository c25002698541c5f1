"""A round before the freeze, or else the freeze itself, with its audit."""

import zlib

import numpy as np

from demur.inputs.arrays import Codes, Integers
from demur.inputs.strata import Segments
from demur.labelling import choice, schedule
from demur.labelling.forecast import Forecast
from demur.labelling.learner import Assessment, Learner
from demur.labelling.ledger import Ledger, split_by
from demur.labelling.records import NO_LABEL, Freeze, Round, Stratum

# This share of a round tests the model where it is sure. A model from elsewhere gets more at first.
EXPLORED, EXPLORED_AT_FIRST = 0.05, 0.3


def learn_or_freeze(ledger: Ledger, learner: Learner, segments: Segments, segment: Codes) -> Round:
    random, is_left = ledger.round_randomness(), ledger.likeliest < 0
    is_left[ledger.handed_out("learning")] = False
    left = np.flatnonzero(is_left)
    found = learner.assess(ledger, ledger.likeliest, left, random)
    if found is None and len(left):
        size = max(schedule.usual_size(ledger.rows), ledger.rows - len(left))
        rows = choice.spread_out(random.permutation(left), learner.placing(), size, random)
        nothing = np.full(len(rows), NO_LABEL, np.int32)
        return Round("learning", rows, nothing, np.ones(len(rows)), ledger.labelled)
    found = found or Assessment(np.empty(0, np.int32), np.empty(0))
    riskiest = found.riskiest(random)
    forecast = Forecast(ledger, left, found, riskiest, segments, segment, learner.learns)
    if size := schedule.learning_size(forecast):
        freeze, at = None, _to_learn_from(forecast, size, random)
    else:
        freeze, at = _freeze(forecast)
    return Round(
        "audit" if freeze else "learning",
        left[at],
        suggested=found.label[at],
        risk=found.risk[at],
        labelled=ledger.labelled,
        errors_left=float(forecast.risk.sum()),
        still_needed=round(max(size, forecast.needed)),
        freeze=freeze,
        likely=found.likely and found.likely(left[at]),
    )


def _to_learn_from(forecast: Forecast, size: int, random: np.random.Generator) -> Integers:
    ledger, order, place = forecast.ledger, forecast.most_urgent(), forecast.found.place
    explored = round(size * (EXPLORED if ledger.rounds else EXPLORED_AT_FIRST))
    if ledger.target.recall and ledger.rounds:
        chosen = order[: size - explored]
    elif place is None:
        # These will all be asked in the end, and a spread of them shows the model's curve best.
        candidates = order[: max(size, round(forecast.rows_until(forecast.ready)))]
        chosen = random.permutation(candidates)[: size - explored]
    else:
        # While the model knows little, its doubts say little, so the choice is wide. Towards the
        # end, it keeps to the rows that review may reach anyway.
        wide = 3 * size * (1 + 5 * size / max(1, ledger.labelled))
        candidates = order[: round(max(size, min(wide, forecast.rows_until(0.5))))]
        chosen = choice.spread_out(
            candidates, lambda at: place(forecast.left[at]), size - explored, random, forecast.risk
        )
    return np.append(chosen, choice.explore(forecast.risk, chosen, explored, random))


def _freeze(forecast: Forecast) -> tuple[Freeze, Integers]:
    """Fix the labels, and each audit's size and delta. Only then draw the audit, from `left`."""
    ledger, left, (stratum, names, levels) = forecast.ledger, forecast.left, forecast.partition
    label = np.full(ledger.rows, NO_LABEL, np.int32)
    label[left] = forecast.found.label
    sizes = [each.audited for each in forecast.outlooks]
    delta = float(1 - ledger.target.confidence) / max(1, int(np.count_nonzero(sizes)))
    # A later campaign on this pool that knows these answers must not repeat the draw.
    random = np.random.default_rng([ledger.target.seed, len(ledger.rounds), zlib.crc32(left.data)])
    listed, rows = split_by(np.arange(len(left)), stratum[left], len(names)), np.bincount(stratum)
    audits, strata = [], []
    for at, (name, own) in enumerate(zip(names, listed, strict=True)):
        audits.append(random.choice(own, sizes[at], replace=False))
        alpha = None if ledger.target.recall else levels[at]
        strata.append(
            Stratum(*name, alpha, int(rows[at]), len(own), sizes[at], delta, random.random())
        )
    return Freeze(label, stratum, strata), np.concatenate(audits)
