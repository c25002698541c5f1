"""The walk that places a rule's cut-off, one threshold at a time."""

import math


def binomial_cdf(errors, rows, alpha):
    return sum(math.comb(rows, k) * alpha**k * (1 - alpha) ** (rows - k) for k in range(errors + 1))


def lowest_passing_threshold(rows, starts, shares, alpha):
    """`rows` are (score, wrong). Return the lowest threshold that passes, or None."""
    lowest, in_hand = None, 0
    for t in sorted({*starts, *(score for score, _ in rows)}, reverse=True):
        in_hand += sum(share for start, share in zip(starts, shares, strict=True) if start == t)
        chosen = [wrong for score, wrong in rows if score >= t]
        if in_hand and binomial_cdf(sum(chosen), len(chosen), alpha) <= in_hand:
            lowest = t
        else:
            in_hand = 0
    return lowest


def witness_rows(rows):
    """`rows` are (label, score, stratum, wrong). Return the positions that the tests leave out."""
    right = [(*row[:3], place) for place, row in enumerate(rows) if not row[3]]
    return {min(row for row in right if row[0] == label)[3] for label, *_ in right}
