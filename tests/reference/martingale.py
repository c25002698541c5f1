"""The monitor's p-values and wealth, from their definitions."""

import math


def smoothed_p_values(holdout, stream, draws):
    """Rows are (score, cell)."""
    seen, p_values = list(holdout), []
    for (score, cell), draw in zip(stream, draws, strict=True):
        seen.append((score, cell))
        own = [other for other, its_cell in seen if its_cell == cell]
        p_values.append((sum(s > score for s in own) + draw * own.count(score)) / len(own))
    return p_values


def account(p_values, bets, staking_rows):
    """The wealth of a mixture over every bet (tail, rise) and every row at which it may begin."""

    def unstaked(rows):
        return (1 + rows / staking_rows) ** -0.5

    wealth = unstaked(len(p_values))
    for tail, rise in bets:
        payouts = [rise if p <= tail else (1 - tail * rise) / (1 - tail) for p in p_values]
        for begin in range(len(p_values)):
            stake = (unstaked(begin) - unstaked(begin + 1)) / len(bets)
            wealth += stake * math.prod(payouts[begin:])
    return wealth
