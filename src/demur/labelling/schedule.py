"""How large each round is, and when to freeze. Every round is a hand-off to people."""

from math import ceil, sqrt

import numpy as np

from demur.labelling.forecast import Forecast

# With features or texts, and with a model's outputs alone.
MOST_LEARNING_ROUNDS = {True: 11, False: 6}
ROUNDS_AFTER_LEARNING = 4


def usual_size(rows: int) -> int:
    """Return the size of a first round, which later ones seldom fall under."""
    return ceil(1.4 * sqrt(rows))


def learning_size(forecast: Forecast) -> int:
    """Return the size of the next round of learning, or 0 to freeze.

    The first forecasts are rough, so to freeze on one, it must show far fewer errors.
    """
    ledger = forecast.ledger
    done, usual, most = (
        len(ledger.rounds),
        usual_size(ledger.rows),
        MOST_LEARNING_ROUNDS[forecast.learns],
    )
    ahead = forecast.rows_until(forecast.ready * min(1, 0.4 + 0.1 * done))
    is_tested = done > forecast.learns or ledger.labelled >= 2 * usual
    if (is_tested and ahead <= usual / 4) or done >= most or forecast.needed <= usual / 2:
        return 0
    size = np.clip(
        forecast.pace * forecast.rows_until(forecast.ready) / (most - done),
        usual,
        max(usual, ledger.labelled),
    )
    return ceil(min(size, max(ahead, usual / 2), len(forecast.left)))


def review_sizes(ahead: list[float], rows: int, rounds_left: int) -> list[int]:
    """Return how many rows of each stratum to put in order, given those that each may need.

    A round is cut short where the certificate holds, so the last can take in all the rest.
    """
    part = max(1 / max(1, rounds_left), 1.5 * usual_size(rows) / max(1, sum(ahead)))
    return [ceil(part * own) if part < 1 or not own else rows for own in ahead]
