"""Do decisions, sets or intervals still keep their promise on newly labelled rows?"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.text import counted
from demur.conformal.calibration import Calibration, Thresholds
from demur.drift.findings import CheckResult, Tally
from demur.drift.labelled import Checkable, checkable, decided_rows
from demur.drift.tails import ErrorCounts
from demur.inputs.arrays import Codes, Floats, Integers, Mask, as_numbers
from demur.inputs.strata import Alpha
from demur.intervals import IntervalPredictor
from demur.metrics import covered
from demur.selection import Rule, Selector
from demur.sets import SetPredictor

# Hold-out and new rows are compared above the scores where their pooled error is these many times
# alpha, and among all rows.
POOLED_ERRORS = (1, 2, np.inf)


def check(
    calibrated: Checkable,
    outputs: Any,
    y: Any,
    alpha: Alpha | None = None,
    *,
    confidence: Level | None = None,
    significance: Level = 0.01,
    **columns: Any,
) -> CheckResult:
    """Test a promise on a fresh random sample of labelled rows, overall and by group and segment.

    If the new rows are exchangeable with the hold-out, the check fails with probability at most
    `significance`, over both. For a rule, or with `confidence`, it tests the true error itself, and
    fails with at most that probability if that is within alpha. Checking again and again adds up
    false alarms: for that, use a `Monitor`.

    Args:
        calibrated: A Selector, Rule, SetPredictor or IntervalPredictor.
        outputs: The model's outputs for the new rows, in the hold-out's form.
        y: Their true labels.
        alpha: The level in use. A rule has its own.
        confidence: The one in use, if any, for sets and intervals.
        columns: What else the rows need: `predicted`, `segments`, `extra`, `scale` or `weights`.
    """
    calibrated, level = checkable(calibrated), float(exact_level(significance, "significance"))
    if isinstance(calibrated, Rule) != (alpha is None):
        raise InputError(
            "Pass alpha, the level that is in use."
            if alpha is None
            else "A rule keeps the alpha that it was made with. Leave alpha out."
        )
    if isinstance(calibrated, Selector | Rule):
        if confidence is not None:
            raise InputError("confidence is only for sets and intervals. Leave it out.")
        tally, notes = _tally_decisions(calibrated, outputs, y, alpha, columns)
        return CheckResult([*tally.records(level)], level, "accepted row", "wrong", notes)
    assert alpha is not None
    tally, notes = _tally_coverage(calibrated, outputs, y, alpha, confidence, columns)
    return CheckResult([*tally.records(level)], level, "row", "missed", notes)


def _unplaced(placed: Mask) -> list[str]:
    if placed.all():
        return []
    which = "no score, or a segment or class that the hold-out lacks"
    if not placed.any():
        raise InputError(f"Nothing can be checked: every row has {which}.")
    return [f"Not checked, for having {which}: {counted(int((~placed).sum()), 'row')}."]


def _against_alpha(rows: Integers, errors: Integers, alphas: Floats) -> ErrorCounts:
    from scipy.stats import binom

    return ErrorCounts.under(binom, errors, rows, rows, alphas)


def _tally_decisions(
    decider: Selector | Rule, scores: Any, y: Any, alpha: Any, columns: dict[str, Any]
) -> tuple[Tally, list[str]]:
    holdout, layout = decider.holdout, decider.holdout.layout
    if isinstance(decider, Rule):
        decisions, levels = decider.decide(scores, **columns), list(decider.terms.levels)
    else:
        decisions = decider.decide(scores, alpha, allow_shift=True, **columns)
        levels = layout.groups.levels(alpha)
    new, cell, wrong = decided_rows(holdout, scores, y, **columns)
    rows = np.bincount(cell[decisions.accepted], minlength=len(layout))
    errors = np.bincount(cell[decisions.accepted & wrong], minlength=len(layout))
    alphas = np.resize(np.array(levels, float), len(layout))
    too_many = _against_alpha(rows, errors, alphas)

    def p_value(cells: Integers) -> float:
        # PSP leaves about half of all hold-outs a little above alpha, so an excess counts only if
        # the new rows also err more than the hold-out's.
        worse = min((test.p_value(cells) * len(comparisons) for test in comparisons), default=0)
        return max(too_many.p_value(cells), worse)

    comparisons = []
    if isinstance(decider, Selector):
        known = cell >= 0
        pooled = (
            np.concatenate([holdout.score_in(new.precision), new.score[known]]),
            np.concatenate([holdout.cell, cell[known]]),
            np.concatenate([holdout.wrong, wrong[known]]),
        )
        is_new = np.arange(len(pooled[0])) >= len(holdout.score)
        comparisons = list(_against_holdout(*pooled, is_new, alphas))
    shift = decisions.summary.shift
    tally = Tally(layout.groups, layout.segments, rows, errors, alphas, p_value)
    return tally, ([shift] if shift else []) + _unplaced(cell >= 0)


def _against_holdout(
    score: Floats, cell: Codes, wrong: Mask, is_new: Mask, alphas: Floats
) -> Iterator[ErrorCounts]:
    """Fisher's exact test, above thresholds that are chosen blind to which rows are new."""
    from scipy.stats import hypergeom

    order = np.lexsort((-score, cell))
    score, cell, wrong, is_new = score[order], cell[order], wrong[order], is_new[order]
    place, first = np.arange(len(cell)), np.searchsorted(cell, cell)
    errors_before = np.append(0, np.cumsum(wrong))
    error_above = (errors_before[1:] - errors_before[first]) / (place + 1 - first)
    ends_tie = np.append((score[1:] != score[:-1]) | (cell[1:] != cell[:-1]), True)
    for times in POOLED_ERRORS:
        last, fits = np.full(len(alphas), -1), ends_tie & (error_above <= times * alphas[cell])
        np.maximum.at(last, cell[fits], place[fits])
        above = place <= last[cell]
        rows, errors, new_rows, new_errors = (
            np.bincount(cell[above & chosen], minlength=len(alphas))
            for chosen in (above, wrong, is_new, wrong & is_new)
        )
        most = np.minimum(errors, new_rows)
        yield ErrorCounts.under(hypergeom, new_errors, most, rows, errors, new_rows)


def _tally_coverage(
    predictor: SetPredictor | IntervalPredictor,
    outputs: Any,
    y: Any,
    alpha: Alpha,
    confidence: Level | None,
    columns: dict[str, Any],
) -> tuple[Tally, list[str]]:
    calibration = predictor.calibration
    result = predictor.predict_block(outputs, alpha, confidence=confidence, **columns)
    summary = predictor.summarise(result.counts, alpha, confidence=confidence, allow_shift=True)
    unweighted = {name: column for name, column in columns.items() if name != "weights"}
    cell = predictor.true_scores(outputs, y, **unweighted)[1]
    by_tail = len(cell) > len(result)
    missed = _missed(result, y, by_tail)

    cells = len(calibration.scores.sizes)
    known = (cell >= 0) & (cell < cells)
    rows, errors = (np.bincount(cell[own], minlength=cells) for own in (known, known & missed))
    assert summary.thresholds is not None
    alphas = np.resize(np.array(summary.thresholds.levels, float), cells)
    if confidence is None:
        test = _against_random_threshold(summary.thresholds, rows, errors, alphas)
    else:
        test = _against_alpha(rows, errors, alphas)
    notes = [summary.shift] if summary.shift else []
    notes += _unplaced(known[: len(result)])
    if calibration.weighting is not None:
        notes.append("With weights the test is approximate: it uses the effective sample size.")
    groups, segments = calibration.groups, calibration.segments
    return Tally(groups, segments, rows, errors, alphas, test.p_value, by_tail), notes


def _missed(result: Any, y: Any, by_tail: bool) -> Mask:
    if not by_tail:
        return ~covered(y, result)
    values = as_numbers(y, "y")
    return np.concatenate([values < result.lower, values > result.upper])


def _against_random_threshold(
    thresholds: Thresholds, rows: Integers, errors: Integers, alphas: Floats
) -> ErrorCounts:
    """The k-th smallest of n scores misses a Beta(n + 1 − k, k) share, or with ties less."""
    from scipy.stats import betabinom

    calibration = thresholds.calibration
    if calibration.weighting is None:
        sizes: Any = calibration.scores.sizes
        ranks: Any = thresholds.ranks[:-1].ravel()
    else:
        sizes = _effective_sizes(calibration)
        ranks = (1 - alphas) * (sizes + 1)
    # Where k > n the threshold is infinite, and any Beta will do, since nothing is missed.
    return ErrorCounts.under(betabinom, errors, rows, rows, np.maximum(sizes + 1 - ranks, 1), ranks)


def _effective_sizes(calibration: Calibration) -> Floats:
    assert calibration.weighting is not None
    cell, mass = calibration.scores.cells, calibration.weighting.mass
    weights = np.where(np.diff(cell, prepend=-1) > 0, mass, np.diff(mass, prepend=0))
    cells = len(calibration.scores.sizes)
    total, squares = np.bincount(cell, weights, cells), np.bincount(cell, weights**2, cells)
    return np.asarray(total**2 / np.maximum(squares, np.finfo(float).tiny))
