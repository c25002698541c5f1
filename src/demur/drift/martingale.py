"""A conformal test martingale: wealth from betting that new rows are stranger than earlier ones.

Each row gets a smoothed p-value among all earlier rows of its stratum, and then joins them. For
exchangeable rows those are independent and uniform (Vovk, Gammerman and Shafer 2005), so every bet
is fair, and the wealth ever reaches 1 / δ with probability at most δ (Ville's inequality).
"""

import math
from dataclasses import dataclass

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import each_sliced, smaller
from demur.inputs.arrays import Codes, Floats, Integers
from demur.inputs.sorted_scores import SortedScores, rows_of_each

# A bet says that p-values up to `tail` have become `rise` times as common.
_TAILS, _RISES = np.array(
    [
        (tail, rise)
        for tail in (0.005, 0.02, 0.05, 0.1, 0.2, 0.5)
        for rise in (1.3, 1.8, 3, 8)
        if tail * rise < 0.95
    ]
).T
_FALLS = (1 - _TAILS * _RISES) / (1 - _TAILS)
# What each bet pays for a p-value up to each of these levels.
_LEVELS = np.append(np.unique(_TAILS), np.inf)
_PAYOUTS = np.where(_LEVELS[:, None] <= _TAILS, _RISES, _FALLS)
# The share of an account's money not yet staked after t rows is 1 / √(1 + t / this). Money held
# back is what lets a late change be seen almost as soon as an early one.
STAKING_ROWS = 500
MOST_WEALTH = 1e250
ROWS_AT_ONCE = 4096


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
        p_values, last = self.p_values(scores, strata, draws), len(self.wealth) - 1
        if last == 1:  # both accounts have the same rows
            wealth = self._bet(last, p_values)
            for accounts in self.stakes, self.rows, self.wealth:
                accounts[0] = accounts[last]
            return wealth
        in_strata, (own, gains) = self.wealth[:last].sum(), np.empty((2, len(scores)))
        for stratum, rows in rows_of_each(strata, last):
            before = self.wealth[stratum]
            own[rows] = self._bet(stratum, p_values[rows])
            gains[rows] = np.diff(own[rows], prepend=before)
        # When one stratum has lost a fortune, the sum of the gains is mostly rounding error.
        in_strata = np.maximum(np.append(in_strata, gains).cumsum()[1:], own)
        return np.asarray((self._bet(last, p_values) + in_strata / last) / 2)

    def p_values(self, scores: Floats, strata: Codes, draws: Floats) -> Floats:
        """Rank each row among the earlier ones, which it then joins."""
        new = slice(len(self.recent_scores), None)
        self.recent_scores = np.append(self.recent_scores, scores)
        self.recent_strata = np.append(self.recent_strata, strata)
        rows = self.recent_scores, self.recent_strata
        recent = SortedScores.of(*rows, len(self.earlier.sizes))
        _keep_earlier(counts := _counts(recent, *rows), recent.starts, self.recent_strata)
        lower, at_most, total = counts[:, new] + _counts(self.earlier, scores, strata)
        # Ranking the recent rows anew and merging them cost about the same at this many.
        if len(recent.values) > 32 + math.isqrt(len(self.earlier.values)) // 4:
            self._merge(recent)
        return np.asarray((total - at_most + draws * (at_most - lower + 1)) / (total + 1))

    def _merge(self, recent: SortedScores) -> None:
        values, starts = self.earlier.values, self.earlier.starts
        places = self.earlier.places(recent.values, recent.stratum)
        merged = np.insert(values, places, recent.values)
        self.earlier = SortedScores(merged, starts + recent.starts)
        self.recent_scores, self.recent_strata = np.empty(0), np.empty(0, np.int32)

    def _bet(self, account: int, p_values: Floats) -> Floats:
        """Return an account's wealth after each of these rows of its own."""
        rows = self.rows[account] + np.arange(len(p_values) + 1)
        held = 1 / np.sqrt(1 + rows / STAKING_ROWS)
        staked, wealth = -np.diff(held) / len(_TAILS), held[1:]
        for first in range(0, len(p_values), ROWS_AT_ONCE):
            part = slice(first, first + ROWS_AT_ONCE)
            stakes = _PAYOUTS[_LEVELS.searchsorted(p_values[part])]
            _compound(self.stakes[account], staked[part], stakes)
            wealth[part] += stakes.sum(axis=1)
            self.stakes[account], self.wealth[account] = stakes[-1], wealth[part][-1]
        self.rows[account] = rows[-1]
        return np.asarray(wealth)


def _counts(among: SortedScores, scores: Floats, strata: Codes) -> Integers:
    """Return how many scores of each row's stratum are under its own, at most that, and in all."""
    stops = among.starts[strata + 1]
    above = np.where(scores < np.inf, among.places(np.nextafter(scores, np.inf), strata), stops)
    return np.asarray(np.stack([among.places(scores, strata), above, stops]) - among.starts[strata])


@kernel(seconds_a_value=3e-6)
def _keep_earlier(counts: Integers, starts: Integers, strata: Codes) -> None:
    """Cut some rows' `_counts` among themselves down to the rows that came before each.

    Each stratum has a Fenwick tree of the ranks that it has met.
    """
    trees, met = np.zeros(len(strata), np.int32), np.zeros(len(starts), np.int64)
    for row, stratum in enumerate(strata):
        tree, rank = trees[starts[stratum] : starts[stratum + 1]], int(counts[0, row])
        for kind in range(2):
            node, found = int(counts[kind, row]), 0
            while node:
                found += tree[node - 1]
                node &= node - 1
            counts[kind, row] = found
        while rank < len(tree):
            tree[rank] += 1
            rank |= rank + 1
        counts[2, row] = met[stratum]
        met[stratum] += 1


@kernel(seconds_a_value=2e-7)
def _compound(stakes: Floats, staked: Floats, payouts: Floats) -> None:
    """Turn each row's `payouts` into the stakes after it. `staked` is added to each one before."""
    for row, after in enumerate(payouts):
        for bet in each_sliced(0, len(stakes)):
            after[bet] = smaller(MOST_WEALTH, (stakes[bet] + staked[row]) * after[bet])
        stakes = after
