"""Cut-offs whose true error is at most alpha with high probability: see docs/rules.md."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from demur.base.ranks import rows_needed
from demur.inputs.arrays import Codes, Floats, Integers, Mask

MOST_PILOT_ROWS = 100
MOST_STARTS = 6
START_SPACING = 1.6
_LARGEST = float(np.finfo(np.float64).max)


def failure_per_cell(rows: Integers, alphas: Floats, confidence: Fraction) -> float:
    """Share the chance of failure among the cells that have the rows to pass any test.

    Given their sizes the cells are independent, so the chances of success multiply.
    """
    testable = rows * np.log1p(-alphas) <= math.log(1 - confidence)
    return -math.expm1(math.log(confidence) / max(1, int(testable.sum())))


def cutoffs_by_cell(
    score: Floats,
    wrong: Mask,
    cell: Codes,
    levels: Sequence[Fraction],
    cells: int,
    confidence: Fraction,
    seed: int,
    uncounted: Mask | None = None,
) -> Floats:
    """Return each cell's cut-off. `levels` has the alpha of each group."""
    alphas = np.tile(np.array(levels, float), cells // len(levels))
    rows = np.bincount(cell, minlength=cells)
    failure = failure_per_cell(rows, alphas, confidence)
    shuffled = np.random.default_rng([seed, 1]).permutation(len(score))
    order, ends = shuffled[np.argsort(cell[shuffled], kind="stable")], np.cumsum(rows)
    cutoffs = np.full(cells, np.inf)
    for found in np.flatnonzero(rows * np.log1p(-alphas) <= math.log(failure)):
        own = order[ends[found] - rows[found] : ends[found]]
        cutoffs[found] = cutoff(
            score[own],
            wrong[own],
            alphas[found],
            failure,
            None if uncounted is None else uncounted[own],
        )
    return cutoffs


def start_depths(rows: int, alpha: float, failure: float) -> Floats:
    """Return where the walks start, as shares of the rows counted from the top, ending with 1.

    A test near the top has too few rows to pass, and one near the bottom has too many errors. So
    the first start lies between the fewest rows that can pass and all of them.
    """
    fewest = rows_needed(alpha, failure) / rows
    first = min(math.sqrt(fewest), 5 * fewest)
    steps = min(round(-math.log(first) / math.log(START_SPACING)), MOST_STARTS - 1)
    return np.geomspace(first, 1, steps + 1) if steps > 0 and rows >= 10 else np.ones(1)


def cutoff(
    score: Floats, wrong: Mask, alpha: float, failure: float, uncounted: Mask | None = None
) -> float:
    """Return the score above which one cell accepts. Its rows must be in random order.

    The `uncounted` rows are right ones that the tests leave out, which only makes them stricter.
    """
    from scipy.special import bdtr

    depths = start_depths(len(score), alpha, failure)
    pilot_rows = min(len(score) // 10, MOST_PILOT_ROWS) if len(depths) > 1 else 0
    pilot = np.sort(score[:pilot_rows])[::-1]
    ranks = np.clip(np.rint(depths[:-1] * (pilot_rows + 1)).astype(int), 1, pilot_rows)
    starts = np.maximum(np.append(pilot[ranks - 1], -_LARGEST), -_LARGEST)
    # An early start's share is not spent when it passes: it is carried on to the later ones.
    shares = 0.5 ** np.arange(len(starts))
    shares *= failure / shares.sum()

    if uncounted is not None:
        score = np.where(uncounted, -np.inf, score)
    score, wrong = score[pilot_rows:], wrong[pilot_rows:]
    every, errors = np.sort(score), np.sort(score[wrong])
    thresholds = np.unique(np.concatenate([starts, every[every > -np.inf]]))[::-1]
    trials = len(every) - np.searchsorted(every, thresholds)
    misses = len(errors) - np.searchsorted(errors, thresholds)
    p_values = bdtr(misses, trials, alpha)

    places = np.searchsorted(-thresholds, -starts)
    lowest, in_hand = -1, 0.0
    for first, stop, share in zip(places, [*places[1:], len(thresholds)], shares, strict=True):
        in_hand += share
        failures = np.flatnonzero(p_values[first:stop] > in_hand)
        if len(failures):
            stop, in_hand = first + failures[0], 0.0
        lowest = stop - 1 if stop > first else lowest
    if lowest < 0:
        return math.inf
    if trials[lowest] == len(every):
        return -math.inf
    # Midway to the next score, so that rounding cannot move a tie across the cut-off.
    passed, below = thresholds[lowest], every[len(every) - trials[lowest] - 1]
    middle = min(passed, _LARGEST) / 2 + max(below, -_LARGEST) / 2
    return float(middle if below <= middle < passed else below)
