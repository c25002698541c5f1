"""A campaign's certificate, one row at a time and in exact fractions."""

from fractions import Fraction
from math import comb


def at_most(count, population, marked, drawn):
    """Return the chance that a draw without replacement holds at most `count` marked rows."""
    ways = sum(
        comb(marked, k) * comb(population - marked, drawn - k) for k in range(min(count, drawn) + 1)
    )
    return Fraction(ways, comb(population, drawn))


def failure(c, listed, audited, budget):
    return at_most(c, listed, budget + 1 + c, audited) if c >= 0 else Fraction(0)


def allowed_errors(listed, audited, budget, delta):
    """Return c, and the chance with which c + 1 may be used in its place."""
    if listed - audited <= budget:
        return audited, Fraction(0)
    c = max((c for c in range(audited) if failure(c, listed, audited, budget) <= delta), default=-1)
    if c + 1 == audited:
        return c, Fraction(0)
    low, high = (failure(own, listed, audited, budget) for own in (c, c + 1))
    return c, (delta - low) / (high - low)


def review(order, audit, wrong, allowed, budget):
    """Strike rows off in this order, and return those that had to be asked."""
    left, asked = list(order), []
    while len(wrong & audit & set(left)) > allowed and len(set(left) - audit) > budget:
        if (row := left.pop(0)) not in audit:
            asked.append(row)
    return asked
