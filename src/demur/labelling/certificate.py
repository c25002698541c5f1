"""When the frozen labels that are left may be delivered. All of the guarantee is in this file.

Of `listed` rows with frozen labels, `audited` are drawn at random. Rows are then struck off the
list until few of the audit's wrong rows are left on it. Put the wrong rows in the reverse of the
order in which they would be struck. More than `budget` of them are delivered only if `budget` + 1
unaudited ones come before the (c + 1)-th audited one, and that chance is hypergeometric.

References:
    Gui, Jin, Nair and Ren (2025), "ACS: An Interactive Framework for Conformal Selection".
"""

from bisect import bisect_right
from fractions import Fraction
from functools import lru_cache

import numpy as np

from demur.base.laws import hypergeometric
from demur.inputs.arrays import Mask


def error_budget(alpha: Fraction, rows: int) -> int:
    """Return how many of the rows may be wrong."""
    return int(alpha * rows)


def miss_budget(recall: Fraction, found: int) -> int:
    """Return how many positives may be missed, beside those found."""
    return int(found * (1 - recall) / recall)


@lru_cache(4096)
def allowed_errors(listed: int, audited: int, budget: int, delta: float, coin: float = 1.0) -> int:
    """Return c, the most wrong rows of the audit that may stay on the list, or −1.

    The chance of failure rises with c in steps. A uniform `coin` takes the step that passes delta
    just often enough to spend all of it.

    >>> allowed_errors(10_000, 700, 260, 0.05), allowed_errors(1000, 100, 20, 0.05)
    (12, -1)
    """

    if listed - audited <= budget:
        return audited

    def failure(c: int) -> float:
        before, at = (
            hypergeometric(listed, budget + 1 + k, audited).at_most(k) for k in (c - 1, c)
        )
        return before + coin * (at - before)

    return bisect_right(range(audited), delta, key=failure) - 1


def rows_to_strike(
    wrong: Mask, unasked: Mask, *, wrong_left: int, unasked_left: int, allowed: int, budget: int
) -> int | None:
    """Return how many rows of an order must be struck off, or None if all of them are too few.

    `wrong` marks the audit's wrong rows in that order, and `unasked` the rows with no answer. The
    two counts are of such rows on the whole list.
    """
    enough = wrong_left - np.cumsum(np.append(0, wrong)) <= allowed
    enough |= unasked_left - np.cumsum(np.append(0, unasked)) <= budget
    return int(enough.argmax()) if enough.any() else None
