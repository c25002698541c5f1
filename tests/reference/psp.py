"""Algorithm 1 of Sun and Xia, line by line, in fractions. A row is (predicted, score[, truth])."""

import math
from fractions import Fraction


def psp(holdout, batch, groups, alphas):
    """Return each batch row's decision and p-value. `groups` is a list of sets of classes."""
    accepted, p_values = [False] * len(batch), [None] * len(batch)
    for group, alpha in zip(groups, alphas, strict=True):
        held = [row for row in holdout if row[0] in group]
        wrong = [score for predicted, score, truth in held if predicted != truth]
        members = [j for j, row in enumerate(batch) if row[0] in group]
        for j in members:  # equation 5
            p_values[j] = Fraction(1 + sum(s >= batch[j][1] for s in wrong), 1 + len(wrong))
        ordered = sorted(p_values[j] for j in members)
        theta = Fraction(1 + len(wrong), 1 + len(held))  # equation 7
        threshold = 0
        for rank, p in enumerate(ordered, start=1):  # equation 6
            if p <= rank * alpha / (theta * len(members)):
                threshold = p
        for j in members:
            accepted[j] = p_values[j] <= threshold
    return accepted, p_values


def guarded_psp(holdout, batch, alpha):
    """One group with the guard, trying every score of hold-out and batch as the threshold."""
    n, m = len(holdout), len(batch)
    lowest = None
    for t in sorted({row[1] for row in [*holdout, *batch]}, reverse=True):
        errors = sum(score >= t and predicted != truth for predicted, score, truth in holdout)
        held = sum(row[1] >= t for row in holdout)
        chosen = sum(row[1] >= t for row in batch)
        rate = Fraction(chosen, max(m, 1))
        if alpha * m < 10:
            rate = min(rate, Fraction(held + chosen, n + m))
        if Fraction(1 + errors, 1 + n) <= alpha * rate:
            lowest = t
    return [lowest is not None and row[1] >= lowest for row in batch]


def shrunk_psp(holdout, batch, groups, alpha):
    """The guard with several groups."""
    accepted = set().union(*(shrunk_group(holdout, batch, groups, own, alpha) for own in groups))
    return [j in accepted for j in range(len(batch))]


def shrunk_group(holdout, batch, groups, group, alpha):
    """Return its accepted rows. A threshold lies just above a wrong row, or under all rows."""
    held = [(score, said != truth) for said, score, truth in holdout if said in group]
    others = [(score, said != truth) for said, score, truth in holdout if said not in group]
    new = {j: row[1] for j, row in enumerate(batch) if row[0] in group}
    n, m, accepted = len(held), len(new), set()
    for t in [score for score, wrong in held if wrong] + [-math.inf]:
        errors = sum(wrong for score, wrong in held if score > t)
        chosen = {j for j, score in new.items() if score > t}
        pooled = Fraction(len(chosen) + sum(score > t for score, _ in held), max(n + m, 1))
        rate = Fraction(len(chosen), max(m, 1))
        rate = min(rate, pooled) if alpha * m < 10 else rate
        if Fraction(1 + errors, 1 + n) > alpha * rate:
            continue
        k = strength([[r[0] != r[2] for r in holdout if r[0] in g] for g in groups if g != group])
        above = [wrong for score, wrong in others if score > t]
        e = Fraction(sum(above), max(len(above), 1))
        if e * (errors + k) / (e * pooled * n + k) <= Fraction(11, 10) * alpha:
            accepted |= chosen
    return accepted


def strength(others):
    """`others` has, for each of the other groups, whether each of its rows is wrong."""
    others = [own for own in others if own]
    variance = Fraction(1, 5) / max(len(others), 1)
    if errors := sum(map(sum, others)):
        rate = Fraction(errors, sum(map(len, others)))
        squares = sum((sum(own) - rate * len(own)) ** 2 for own in others)
        excess = squares * len(others) / max(len(others) - 1, 1) - (1 - rate) * errors
        variance += max(excess, 0) / sum((rate * len(own)) ** 2 for own in others)
    return min(max(Fraction(35, 100) / variance, 2), 12)
