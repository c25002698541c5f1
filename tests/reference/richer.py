"""Ranges, nodes, multi-label sets, boxes and distributions, by their definitions."""

import math
from fractions import Fraction
from itertools import pairwise

from tests.reference.conformal import INF, exact, threshold


def ordinal(row, label):
    """The highest level at which the range of the grades that reach it holds the label."""
    for level in sorted(row, reverse=True):
        reached = [grade for grade, p in enumerate(row) if p >= level]
        if min(reached) <= label <= max(reached):
            return -level
    raise AssertionError


def hierarchy(row, label, nodes):
    """The mass of the largest node that holds the likeliest class and lacks the label."""
    top = row.index(max(row))
    lacking = [node for node in nodes if top in node and label not in node]
    return max((sum(row[member] for member in node) for node in lacking), default=0)


def controlled(losses, alpha, bound=1):
    """The first setting with (Σ loss + bound) / (n + 1) ≤ alpha, given each setting's losses."""
    for setting, own in losses.items():
        if (sum(map(Fraction, own)) + bound) / Fraction(len(own) + 1) <= exact(alpha):
            return setting
    return None


def missed(row, labels, least, control):
    count = sum(row[label] < least for label in labels)
    return Fraction(count, max(len(labels), 1)) if control == "share" else min(count, 1)


def multi_label_set(holdout, new, alpha, control):
    if control == "each":
        held = [[-row[k] for row, labels in holdout if k in labels] for k in range(len(new))]
        return [k for k, p in enumerate(new) if -p <= threshold(held[k], alpha)]
    levels = [INF, *sorted({p for row, _ in holdout for p in row}, reverse=True)]
    losses = {t: [missed(row, labels, t, control) for row, labels in holdout] for t in levels}
    least = controlled(losses, alpha)
    return [label for label, p in enumerate(new) if least is None or p >= least]


def highest_ranks(errors):
    """For each row, the most errors that are under its own in any one target."""
    return [
        max(sum(other[target] < own for other in errors) for target, own in enumerate(row))
        for row in errors
    ]


def full_conformal_accepts(errors, new, alpha):
    *held, own = highest_ranks([*errors, new])
    return own <= threshold(held, alpha)


def box_half_widths(errors, alpha):
    bonferroni = math.ceil((1 - exact(alpha) / len(errors[0])) * (len(errors) + 1))
    rank = min(threshold(highest_ranks(errors), alpha) + 2, bonferroni)
    return [[*sorted(target), INF][rank - 1] for target in zip(*errors, strict=True)]


def crps(points, y):
    """∫ (F(t) − [t ≥ y])² dt, where F is the points' empirical distribution function."""
    knots = sorted([*points, y])
    return sum(
        (stop - start) * (sum(point <= start for point in points) / len(points) - (start >= y)) ** 2
        for start, stop in pairwise(knots)
    )
