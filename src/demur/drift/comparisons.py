"""The tests that checks of decisions, flags and coverage share."""

from collections.abc import Iterator

import numpy as np

from demur.base.errors import InputError
from demur.base.laws import binomial, hypergeometric
from demur.base.text import counted
from demur.drift.findings import ErrorCounts
from demur.inputs.arrays import Codes, Floats, Integers, Mask

# Hold-out and new rows are compared above the scores where their pooled error is these many times
# alpha, and among all rows.
POOLED_ERRORS = (1, 2, np.inf)


def unplaced(placed: Mask, unit: str = "row") -> list[str]:
    if placed.all():
        return []
    which = "no score, or a segment or class that the hold-out lacks"
    if not placed.any():
        raise InputError(f"Nothing can be checked: every {unit} has {which}.")
    return [f"Not checked, for having {which}: {counted(int((~placed).sum()), unit)}."]


def against_alpha(rows: Integers, errors: Integers, alphas: Floats) -> ErrorCounts:

    return ErrorCounts.under(binomial, errors, rows, alphas)


def against_holdout(
    score: Floats, stratum: Codes, wrong: Mask, is_new: Mask, alphas: Floats
) -> Iterator[ErrorCounts]:
    """Fisher's exact test, above thresholds that are chosen blind to which rows are new."""

    order = np.lexsort((-score, stratum))
    score, stratum, wrong, is_new = score[order], stratum[order], wrong[order], is_new[order]
    place, first = np.arange(len(stratum)), np.searchsorted(stratum, stratum)
    errors_before = np.append(0, np.cumsum(wrong))
    error_above = (errors_before[1:] - errors_before[first]) / (place + 1 - first)
    ends_tie = np.append((score[1:] != score[:-1]) | (stratum[1:] != stratum[:-1]), True)
    for times in POOLED_ERRORS:
        last, fits = np.full(len(alphas), -1), ends_tie & (error_above <= times * alphas[stratum])
        np.maximum.at(last, stratum[fits], place[fits])
        above = place <= last[stratum]
        rows, errors, new_rows, new_errors = (
            np.bincount(stratum[above & chosen], minlength=len(alphas))
            for chosen in (above, wrong, is_new, wrong & is_new)
        )
        yield ErrorCounts.under(hypergeometric, new_errors, rows, errors, new_rows)
