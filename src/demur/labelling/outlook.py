"""How many labels a stratum still needs, if it is frozen now, and the audit that needs fewest.

These are forecasts from the learner's own risks. They set the cost, and never the guarantee.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import gammaincinv, nbdtrik

from demur.inputs.arrays import Floats

AUDIT_SIZES = 40
# The audit's luck is averaged over these quantiles.
LUCK = (np.arange(8) + 0.5) / 8
# Few labelled rows show how fast the risk falls among the surer ones, so an audit is planned for
# several such falls: these powers of the learner's.
FALLS = 0.7, 1.0, 1.4


class Outlook(NamedTuple):
    """The best audit has `audited` rows. With those to review, `needed` are still to be asked."""

    audited: int
    needed: float


def rows_until(risk: Floats, errors: float | Floats) -> Floats:
    """Return how many rows, riskiest first as in `risk`, must go to leave so many errors."""
    left = np.append(0, np.cumsum(risk[::-1], dtype=float))
    return np.asarray(len(risk) - np.interp(errors, left, np.arange(len(left))))


def outlook(risk: Floats, budget: int, delta: float, pace: float = 1.0) -> Outlook:
    """Weigh a larger audit against a longer review. `risk` is in falling order.

    The review is taken to need only the share `pace` of the rows that this order would.
    """
    listed = len(risk)
    without_audit = Outlook(0, max(0, listed - budget))
    if without_audit.needed < 2:
        return without_audit
    # With a smaller audit, even one that finds no error shows nothing.
    smallest = listed * (1 - delta ** (1 / (budget + 1)))
    sizes = np.unique(np.ceil(np.geomspace(smallest, max(smallest, listed - budget), AUDIT_SIZES)))
    rate = np.minimum(sizes / listed, 1 - 1e-9)
    allowed = np.maximum(nbdtrik(delta, budget + 1, 1 - rate), 0)
    # Review stops at the (allowed + 1)-th audited error, counted from the surest row.
    luck = gammaincinv(allowed[:, None] + 1, LUCK) - allowed[:, None] - 1
    errors = (allowed[:, None] + 1 + luck * np.sqrt(1 - rate[:, None])) / rate[:, None]
    top = max(float(risk[listed // 100]), 1e-30)
    curves = (np.where(risk < top, top * (risk / top) ** fall, risk) for fall in FALLS)
    struck = np.mean([rows_until(curve, errors) for curve in curves], axis=(0, 2))
    costs = sizes + pace * struck * (1 - rate)
    best = int(costs.argmin())
    return min(
        without_audit, Outlook(int(sizes[best]), float(costs[best])), key=lambda own: own.needed
    )
