"""Shrinking a lucky stratum's error towards that of the others: see docs/selection-method.md.

All that is used of a stratum's own rows is V, and what is symmetric in hold-out and batch. So the
threshold is still a stopping time, and Theorem 1 holds in each stratum.
"""

import numpy as np

from demur.inputs.arrays import Array, Floats, Integers

# The weight of the other strata is that of `strength` errors: more, the more alike they are.
WEAKEST, STRONGEST, STRENGTH_TIMES_VARIANCE = 2, 12, 0.35
# A few strata cannot show that they are alike. This over their number is added to the variance.
DOUBT = 0.2
# The shrunk error is an estimate that errs both ways, so it may be this many times alpha.
LENIENCE = 1.1


def strengths(rows: Integers, errors: Integers) -> Floats:
    """Return each stratum's `strength`, from how much the error rates of all the others vary."""

    def of_others(values: Array) -> Floats:
        return np.asarray(values.sum(dtype=float) - values)

    strata = np.maximum(of_others(rows > 0), 1)
    rate = of_others(errors) / np.maximum(of_others(rows), 1)
    expected_squares = rate**2 * of_others(rows**2)
    squares = of_others(errors**2) - 2 * rate * of_others(errors * rows) + expected_squares
    beyond_chance = squares * strata / np.maximum(strata - 1, 1) - (1 - rate) * of_others(errors)
    variance = np.maximum(beyond_chance, 0) / np.maximum(expected_squares, 1e-9) + DOUBT / strata
    return np.asarray(np.clip(STRENGTH_TIMES_VARIANCE / variance, WEAKEST, STRONGEST))


def lowest_alpha(errors: Integers, rows: Floats, others: Floats, strength: Floats) -> Floats:
    """Return the level that the shrunk error meets: e · (V + k) / (e · rows + k) / LENIENCE.

    That is the posterior mean of an error rate that has a gamma prior of mean e and shape k.
    """
    return np.asarray(others * (errors + strength) / (others * rows + strength) / LENIENCE)
