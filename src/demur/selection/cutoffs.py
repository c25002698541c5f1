"""Cut-offs whose true error is at most alpha with high probability.

The steps and their proof are in docs/selection-method.md.
"""

import math
import zlib
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from demur.base.laws import binomial, binomial_tails
from demur.base.ranks import rows_needed
from demur.inputs.arrays import Codes, Floats, Integers, Mask
from demur.inputs.factorize import tally
from demur.selection.calibration_set import CalibrationSet, per_level

# A pilot takes one row in PILOT_EVERY, where there are enough to spare for it.
PILOT_EVERY, MOST_PILOT_ROWS = 20, 50
MOST_STARTS = 6
# The main start has at most this many times the fewest rows that can pass.
DEEPEST_MAIN_START = 8
EARLY_SHARE = 0.15
_LARGEST = float(np.finfo(np.float64).max)


class Start(NamedTuple):
    """Where a walk gets a `share` of the chance of failure.

    That is after the `rank` highest rows, or after all that score at least `tie` if they are more.
    """

    rank: int
    share: float
    tie: float = math.inf


def failure_per_stratum(rows: Integers, alphas: Floats, confidence: Fraction) -> float:
    """Share the chance of failure among the strata that have the rows to pass any test.

    Given their sizes the strata are independent, so the chances of success multiply.
    """
    testable = rows * np.log1p(-alphas) <= math.log(1 - confidence)
    return -math.expm1(math.log(confidence) / max(1, int(testable.sum())))


def find_cutoffs(rows: CalibrationSet, levels: Sequence[Fraction], confidence: Fraction) -> Floats:
    """Return each stratum's cut-off, given its alpha."""
    alphas = per_level(levels)
    failure = failure_per_stratum(rows.sizes, alphas, confidence)
    # Most users keep one seed, which alone would give all their hold-outs the same coin.
    random = np.random.default_rng([rows.seed, 1, zlib.crc32(np.packbits(rows.is_error))])
    shuffled = random.permutation(np.flatnonzero(rows.counted & (rows.score > -np.inf)))
    order = shuffled[np.argsort(rows.stratum[shuffled], kind="stable")]
    sizes = tally(rows.stratum[order], rows.strata)
    ends, cutoffs = np.cumsum(sizes), np.full(rows.strata, np.inf)
    for each in np.flatnonzero(sizes * np.log1p(-alphas) <= math.log(failure)):
        own = order[ends[each] - sizes[each] : ends[each]]
        given = rows.score[own], rows.is_error[own], alphas[each], failure
        cutoffs[each] = cutoff(*given, coin=random.random())
    return cutoffs


def witnesses(rows: CalibrationSet, label: Codes) -> Mask:
    """Mark each label's right row with the lowest score.

    Where only known labels are accepted, a right row cannot both make its label known and count in
    a test. Of all the rows that could be given up for that, this one costs least.
    """
    lowest = np.full(label.max() + 1, np.inf)
    np.minimum.at(lowest, label, np.where(rows.is_error, np.inf, rows.score))
    tied = np.flatnonzero((rows.score == lowest[label]) & ~rows.is_error)
    tied = tied[np.argsort(rows.stratum[tied], kind="stable")]  # not by the order of the rows
    marked = np.zeros(len(label), bool)
    marked[tied[np.unique(label[tied], return_index=True)[1]]] = True
    return marked


def planned_starts(rows: int, alpha: float, failure: float) -> list[Start]:
    """Spread the chance of failure over some ranks, of which the last is `rows`.

    A test near the top has too few rows to pass, and one near the bottom has too many errors. So
    the main start lies between the fewest rows that can pass and all of them. Later ones get less,
    since they have more rows, and since a share that passes is carried on to them.
    """
    fewest = rows_needed(alpha, failure)
    main = min(math.sqrt(fewest * rows), DEEPEST_MAIN_START * fewest)
    count = min(1 + int(math.log2(rows / main) + 0.7), MOST_STARTS)
    early = rows_needed(alpha, EARLY_SHARE * failure)  # for a model that is good only at the top
    starts = [Start(early, EARLY_SHARE * failure)] if 1.3 * early < main else []
    share = (failure - sum(start.share for start in starts)) / (2 - 0.5 ** (count - 1))
    main = max(main, rows_needed(alpha, share))
    if count == 1 or main >= rows:
        return [Start(rows, failure)]
    ranks = (round(main * (rows / main) ** (step / (count - 1))) for step in range(count))
    return starts + [Start(rank, share / 2**step) for step, rank in enumerate(ranks)]


def past_ties(starts: list[Start], score: Floats, wrong: Mask, alpha: float) -> list[Start]:
    """Move each start to the end of the tie that a pilot shows it in, and join those that meet.

    No cut-off can lie within a tie, so a test there has fewer rows than it could, for no gain.
    """
    ranked, moved = np.sort(score)[::-1], list[Start]()
    for start in starts:
        tie = float(ranked[min(start.rank * len(score) // starts[-1].rank, len(score) - 1)])
        tied = wrong[score == tie]
        # A tie that is plainly too wrong may lie under a top that the pilot is too small to show.
        if len(tied) < 2 or binomial(len(tied), alpha).at_least(tied.sum()) < 0.05:
            moved.append(start)
        elif moved and moved[-1].tie == tie:
            moved[-1] = moved[-1]._replace(share=moved[-1].share + start.share)
        else:
            moved.append(start._replace(tie=tie))
    return moved


def cutoff(score: Floats, wrong: Mask, alpha: float, failure: float, coin: float) -> float:
    """Return the score above which one stratum accepts.

    Its rows must be enough to pass a test and in random order, and `coin` uniform from 0 to 1.
    """
    fewest = rows_needed(alpha, failure)
    can_spare = len(score) >= max(1.6 * fewest, 2 * PILOT_EVERY)
    pilot = min(len(score) // PILOT_EVERY, MOST_PILOT_ROWS) if can_spare else 0
    starts = planned_starts(len(score) - pilot, alpha, failure)
    if pilot:
        starts = past_ties(starts, score[:pilot], wrong[:pilot], alpha)
    ranked = score[order := pilot + np.argsort(-score[pilot:])]
    if (is_tied := ranked[1:] == ranked[:-1]).any():
        # Ties must stay in random order. This is several times as fast as a stable sort.
        tie = np.append(0, ~is_tied).cumsum() * len(score)
        order = np.sort(tie + order) - tie
    accepted = walk(ranked, np.cumsum(wrong[order]), starts, alpha, coin)
    if accepted in (0, len(ranked)):
        return -math.inf if accepted else math.inf
    # Midway to the next score, so that rounding cannot move a tie across the cut-off.
    passed, below = ranked[accepted - 1 : accepted + 1]
    middle = min(passed, _LARGEST) / 2 + below / 2
    return float(middle if below <= middle < passed else below)


def walk(ranked: Floats, errors: Integers, starts: list[Start], alpha: float, coin: float) -> int:
    """Return the most rows that pass, given the falling scores and the running count of errors."""
    ranks, shares, ties = map(np.array, zip(*starts, strict=True))
    ranks = np.maximum(ranks, np.searchsorted(-ranked, -ties, "right"))
    passes = p_values(errors[ranks - 1], ranks, alpha, coin) <= shares
    passes &= ranked[ranks - 1] <= ties  # else a cut-off could lie above the start
    gaps = 1 + np.flatnonzero(np.append(ranked[:-1] > ranked[1:], True))
    gained = np.bincount(np.searchsorted(gaps, ranks[passes]), shares[passes], len(gaps))
    firsts = np.flatnonzero(gained)
    # More rows with no more errors only lower the p-value, so only these gaps can end a walk.
    at_risk = np.flatnonzero((np.diff(errors[gaps - 1], prepend=0) > 0) | (gained > 0))
    p_value = np.zeros(len(gaps))
    p_value[at_risk] = p_values(errors[gaps[at_risk] - 1], gaps[at_risk], alpha, coin)

    accepted, in_hand = 0, 0.0
    for first, stop in pairwise([*firsts, len(gaps)]):
        in_hand += gained[first]
        failures = np.flatnonzero(p_value[first:stop] > in_hand)
        if len(failures):
            stop, in_hand = first + failures[0], 0.0
        accepted = gaps[stop - 1] if stop > first else accepted
    return int(accepted)


def p_values(errors: Integers, rows: Integers, alpha: float, coin: float) -> Floats:
    """Return the binomial chance of fewer errors, plus `coin` times that of as many.

    It is 1 where more than alpha of the rows are wrong.
    """
    found, hopeful = np.ones(len(rows)), errors <= alpha * rows
    fewer, as_many = binomial_tails(errors[hopeful], rows[hopeful], alpha)
    found[hopeful] = fewer + coin * as_many
    return found
