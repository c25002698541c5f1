"""A conformal test martingale: wealth from betting that new rows are stranger than earlier ones.

Each row gets a smoothed p-value among all earlier rows of its stratum, and then joins them. For
exchangeable rows those are independent and uniform (Vovk, Gammerman and Shafer 2005), so every bet
is fair, and the wealth ever reaches 1 / δ with probability at most δ (Ville's inequality).
"""

import math
from dataclasses import dataclass

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import count, each, either
from demur.inputs.arrays import Codes, Floats, Integers, kernel_form
from demur.inputs.sorted_scores import SortedScores, find_places, first_at_least, order_by_stratum

# A bet says that p-values up to `tail` have become `rise` times as common.
_TAILS, _RISES = np.array(
    [
        (tail, rise)
        for tail in (0.005, 0.02, 0.05, 0.1, 0.2, 0.5)
        for rise in (1.3, 1.8, 3, 8)
        if tail * rise < 0.95
    ]
).T.copy()
_FALLS = (1 - _TAILS * _RISES) / (1 - _TAILS)
# The share of an account's money not yet staked after t rows is 1 / √(1 + t / this). Money held
# back is what lets a late change be seen almost as soon as an early one.
STAKING_ROWS = 500
MOST_WEALTH = 1e250


@dataclass
class Martingale:
    """An account for each stratum, which bets on that stratum's rows, and a last one for all rows.

    The wealth is half the last account's, and half the mean of the others'. Earlier rows are kept
    sorted, but for the few `recent` ones.
    """

    earlier: SortedScores
    recent_scores: Floats
    recent_strata: Codes
    stakes: Floats
    rows: Integers
    wealth: Floats

    @classmethod
    def of(cls, holdout: SortedScores) -> Martingale:
        accounts = len(holdout.sizes) + 1
        stakes, rows = np.zeros((accounts, len(_TAILS))), np.zeros(accounts, np.int64)
        return cls(holdout, np.empty(0), np.empty(0, np.int32), stakes, rows, np.ones(accounts))

    @property
    def suspect(self) -> int | None:
        """The stratum whose own account holds most of the wealth, if one does."""
        stratum, strata = int(np.argmax(self.wealth[:-1])), len(self.wealth) - 1
        return stratum if strata > 1 and self.wealth[stratum] / strata > self.wealth[-1] else None

    def update(self, scores: Floats, strata: Codes, draws: Floats) -> Floats:
        """Bet on each row in turn, and return the wealth after each. A higher score is stranger."""
        accounts = self.stakes, self.rows, self.wealth
        p_values = self.p_values(scores, strata, draws)
        return _bet(p_values, kernel_form(strata), *accounts)

    def p_values(self, scores: Floats, strata: Codes, draws: Floats) -> Floats:
        """Rank each row among the earlier ones, which it then joins."""
        p_values, done = np.empty(len(scores)), 0
        while done < len(scores):
            # A scan of the recent rows and a merge cost about the same at this many.
            room = 64 + 4 * math.isqrt(len(self.earlier.values)) - len(self.recent_scores)
            rows = slice(done, done + room)
            self.recent_scores = np.append(self.recent_scores, scores[rows])
            self.recent_strata = np.append(self.recent_strata, strata[rows])
            recent = self.recent_scores, self.recent_strata
            _rank(self.earlier.values, self.earlier.starts, *recent, draws[rows], p_values[rows])
            done += room
            if done <= len(scores):
                self._merge()
        return p_values

    def _merge(self) -> None:
        order = order_by_stratum(self.recent_scores, self.recent_strata)
        scores, strata = self.recent_scores[order], self.recent_strata[order]
        values, starts = self.earlier.values, self.earlier.starts
        added = np.append(0, np.bincount(strata, minlength=len(starts) - 1).cumsum())
        places = np.empty_like(strata)
        find_places(values, starts, scores, strata, places)
        self.earlier = SortedScores(np.insert(values, places, scores), starts + added)
        self.recent_scores, self.recent_strata = scores[:0], strata[:0]


@kernel
def _rank(
    values: Floats, starts: Integers, scores: Floats, strata: Codes, draws: Floats, p_values: Floats
) -> None:
    """Fill in the p-values of the last rows of `scores`."""
    first, earlier = len(scores) - len(p_values), np.empty((len(p_values), 3), np.int64)
    for new in each(len(p_values)):
        score, stratum = scores[first + new], strata[first + new]
        start, stop = starts[stratum], starts[stratum + 1]
        above = first_at_least(values, start, stop, np.nextafter(score, np.inf))
        earlier[new, 0] = stop - start
        earlier[new, 1] = stop - first_at_least(values, start, stop, score)
        earlier[new, 2] = either(score == np.inf, 0, stop - above)
    for new in range(len(p_values)):
        score, stratum = scores[first + new], strata[first + new]
        total, at_least, higher = earlier[new, 0], earlier[new, 1], earlier[new, 2]
        for other in each(first + new + 1):
            same, its_score = strata[other] == stratum, scores[other]
            total += count(same)
            at_least += count(same & (its_score >= score))
            higher += count(same & (its_score > score))
        p_values[new] = (higher + draws[new] * (at_least - higher)) / total


@kernel(seconds_a_value=3e-5)
def _bet(p_values: Floats, strata: Codes, stakes: Floats, rows: Integers, wealth: Floats) -> Floats:
    after, last = np.empty(len(p_values)), len(wealth) - 1
    in_strata = wealth[:last].sum()
    for row, p_value in enumerate(p_values):
        before = wealth[strata[row]]
        for account in (np.int64(strata[row]), last):
            held = 1 / math.sqrt(1 + (rows[account] + 1) / STAKING_ROWS)
            staked = (1 / math.sqrt(1 + rows[account] / STAKING_ROWS) - held) / len(_TAILS)
            for bet in range(len(_TAILS)):
                payout = _RISES[bet] if p_value <= _TAILS[bet] else _FALLS[bet]
                stakes[account, bet] = min((stakes[account, bet] + staked) * payout, MOST_WEALTH)
                held += stakes[account, bet]
            wealth[account] = held
            rows[account] += 1
        in_strata += wealth[strata[row]] - before
        after[row] = (wealth[last] + max(in_strata, wealth[strata[row]]) / last) / 2
    return after
