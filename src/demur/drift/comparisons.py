"""What the checks of decisions, flags and coverage share: above all, their tests."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from demur.base.errors import InputError
from demur.base.laws import beta_binomial, binomial, hypergeometric
from demur.base.text import counted
from demur.drift.findings import ErrorCounts
from demur.inputs.arrays import Array, Codes, Floats, Integers, Mask
from demur.selection.calibration_set import CalibrationSet

# Hold-out and new rows are compared above the scores where their pooled error is these many times
# alpha, and among all rows.
POOLED_ERRORS = (1, 2, np.inf)


def refuse_given(arguments: Mapping[str, object], problem: str) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError.about(name, problem, "Leave it out.")


def unplaced(placed: Mask, unit: str = "row") -> list[str]:
    if placed.all():
        return []
    which = "no score, or a segment or class that the hold-out lacks"
    if not placed.any():
        raise InputError(f"Nothing can be checked: every {unit} has {which}.")
    return [f"Not checked, for having {which}: {counted(int((~placed).sum()), unit)}."]


def against_alpha(rows: Integers, errors: Integers, alphas: Floats) -> ErrorCounts:
    """The binomial test, for a promise that is about one calibration's true error."""
    return ErrorCounts.under(binomial, errors, rows, alphas)


def against_rank(rows: Integers, errors: Integers, sizes: Array, ranks: Array) -> ErrorCounts:
    """The k-th of n scores leaves a Beta(n + 1 − k, k) share beyond it, or with ties less."""
    # Where k > n the threshold is infinite, and any Beta will do, since nothing is missed.
    return ErrorCounts.under(beta_binomial, errors, rows, np.maximum(sizes + 1 - ranks, 1), ranks)


def against_alpha_and_holdout(
    too_many: ErrorCounts, held: CalibrationSet, new: CalibrationSet, alphas: Floats
) -> Callable[[Integers], float]:
    """Return the p-value of any strata, for a promise that holds on average.

    PSP leaves about half of all hold-outs a little above alpha, so an excess counts only if the
    new rows also err more than the hold-out's. New rows in no stratum are left out.
    """
    known = new.stratum >= 0
    score = np.append(held.score, new.score[known])
    stratum = np.append(held.stratum, new.stratum[known])
    wrong = np.append(held.is_error, new.is_error[known])
    tests = [*_against_holdout(score, stratum, wrong, len(held.score), alphas)]

    def p_value(strata: Integers) -> float:
        worse = min(test.p_value(strata) for test in tests) * len(tests)
        return max(too_many.p_value(strata), worse)

    return p_value


def _against_holdout(
    score: Floats, stratum: Codes, wrong: Mask, first_new: int, alphas: Floats
) -> Iterator[ErrorCounts]:
    """Fisher's exact test, above thresholds that are chosen blind to which rows are new."""
    order = np.lexsort((-score, stratum))
    score, stratum, wrong, is_new = score[order], stratum[order], wrong[order], order >= first_new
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
