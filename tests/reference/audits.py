"""Clopper and Pearson's interval, and the hypergeometric bound, from their definitions."""

from math import comb

from tests.reference.campaign import at_most


def chance(hits, rows, rate):
    return sum(comb(rows, k) * rate**k * (1 - rate) ** (rows - k) for k in hits)


def exact_interval(hits, rows, confidence):
    """Return the rates under which neither so many nor so few hits would be a surprise."""
    tail = (1 - confidence) / 2

    def last_rate(holds):
        low, high = 0.0, 1.0
        for _ in range(50):
            middle = (low + high) / 2
            low, high = (middle, high) if holds(middle) else (low, middle)
        return low

    return (
        last_rate(lambda rate: chance(range(hits, rows + 1), rows, rate) < tail),
        last_rate(lambda rate: chance(range(hits + 1), rows, rate) > tail),
    )


def most_wrong(accepted, drawn, found, confidence):
    """Return the most wrong rows with which a draw would not too rarely hold as few as `found`."""
    possible = range(accepted + 1)
    return max(own for own in possible if at_most(found, accepted, own, drawn) > 1 - confidence)
