"""A bound on the wrong rows among those accepted in one batch: see docs/selection-method.md.

List a stratum's wrong rows, surest first. If hold-out and batch are exchangeable, which of them are
the batch's is a draw without replacement. Any other law of that sequence, over this one, is a
martingale, whose logarithm ever reaches x with probability at most exp(−x) (Ville's inequality).
So the bound holds at all cut-offs at once, and at those that were chosen from the data.
"""

import math
from functools import partial

import numpy as np

from demur.base.laws import gamma_quantile, log_gamma
from demur.inputs.arrays import Floats, Integers

CONFIDENCE = 0.9
# The other law is an even mix of independent draws, at these multiples of a batch row's odds.
ODDS_TIMES = np.array([1.05, 1.15, 1.4, 2, 4, 12])
# The shares of all the evidence at which a stratum's bound is worked out.
SHARES = 24
# This share of the risk is that any stratum's evidence is large. The rest is that their sum is.
RISK_OF_ANY = 0.2


def most_wrong(holdout: Integers, batch: Integers, errors: Integers, accepted: Integers) -> int:
    """Return a bound, at CONFIDENCE, on the wrong accepted rows of all strata together.

    Each stratum has `holdout` and `batch` rows. Above its cut-off lie `errors` wrong rows of the
    first, and `accepted` rows of the second.
    """
    strata, used = np.count_nonzero(holdout * (batch > 0)), accepted > 0
    if not used.any():
        return 0
    rows = holdout[used, None], batch[used, None], errors[used, None], accepted[used, None]
    bound = partial(_most_at, *rows)
    if strata == 1:
        return int(bound(-np.log([1 - CONFIDENCE])).sum())

    each = math.log(strata / (RISK_OF_ANY * (1 - CONFIDENCE)))
    # The sum is at most that of independent exponentials.
    together = gamma_quantile(int(strata), (1 - RISK_OF_ANY) * (1 - CONFIDENCE))
    evidence = np.append(0, each * np.arange(1, SHARES + 1) / SHARES)
    most = bound(evidence[1:])
    # However the evidence is shared out, the total is within this bound for any price of it.
    at_price = (
        price * together + (most - price * evidence[:-1]).max(axis=1).sum()
        for price in np.append(0, most.max() * 0.7 ** np.arange(30))
    )
    return int(min(at_price) + 1e-9)


def _most_at(n: Integers, m: Integers, errors: Integers, accepted: Integers, x: Floats) -> Integers:
    """Return, for strata × x, the most wrong batch rows that give no more evidence than x."""
    odds = (m / n)[..., None] * ODDS_TIMES
    of_holdout = log_gamma(n - errors + 1) - log_gamma(n + 1)
    start = of_holdout - log_gamma(m + 1) + log_gamma(n + m + 1) - math.log(len(ODDS_TIMES))

    def evidence(wrong: Integers) -> Floats:
        mixed = wrong[..., None] * np.log(odds) - (wrong + errors)[..., None] * np.log1p(odds)
        drawn = log_gamma(m - wrong + 1) - log_gamma(n + m - errors - wrong + 1)
        return np.asarray(np.logaddexp.reduce(mixed, axis=-1) + drawn + start)

    # Past the number that is expected, the evidence only rises.
    low = np.minimum(np.ceil(errors * (m / n)).astype(np.int64), accepted).repeat(len(x), axis=1)
    high = accepted.repeat(len(x), axis=1)
    while (low < high).any():
        middle = (low + high + 1) // 2
        fits = (evidence(middle) <= x) | (low == high)
        low, high = np.where(fits, middle, low), np.where(fits, high, middle - 1)
    return low
