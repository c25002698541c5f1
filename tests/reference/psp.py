"""Algorithm 1 of Sun and Xia, line by line, in fractions. A row is (predicted, score[, truth])."""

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
