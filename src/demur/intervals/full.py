"""Full conformal intervals: the hull of the values that conform once the model has trained on them.

A candidate y conforms if, after a fit to the n rows and (x, y), its absolute residual is at most
the k-th smallest of the other n, where k is the conformal rank.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from demur.base.ranks import conformal_rank
from demur.inputs.arrays import Floats, Integers
from demur.intervals.cross import (
    Bounds,
    around,
    contenders,
    for_rows_of_like_length,
    kth_in_rows,
    lengths,
    unbounded,
)
from demur.intervals.ridge import RidgeFit

MOST_DOUBLINGS = 10
BISECTIONS = 8
# From a gain of 1, a row's residual keeps up with the candidate's. A copy of the new row can have
# just that gain, and rounding must not break their tie.
STEEP = 1 - 1e-9


def ridge_bounds(
    fit: RidgeFit, X: Floats, alpha: Fraction, weights: Floats | None = None
) -> Bounds:
    """Return the exact hull for least squares or ridge. `weights` are the new rows' own.

    With t as the candidate's residual, y = μ(x) + (1 + w·leverage) · t, and row i's residual is
    rᵢ − gᵢt, where gᵢ = w · z(x) · z(xᵢ).
    """
    rank = conformal_rank(len(fit.residuals), alpha)
    if rank > len(fit.residuals):
        return unbounded(len(X))
    below, above = np.empty((2, len(X)))
    expanded = fit.expand(X)
    centres, terms = expanded[:, 0], expanded[:, 1:]
    stretch = fit.leverage(X, terms)
    if weights is not None:
        stretch, terms = np.where(weights > 0, stretch, 0) * weights, terms * weights[:, None]
    sizes = np.abs(fit.residuals)
    signed = np.where(fit.residuals < 0, -1, 1)[:, None] * fit.terms
    signed_lengths = lengths(signed)

    def prepare(longest: float) -> tuple[int, Callable[[Integers], None]]:
        reach = longest * signed_lengths
        kept, kept_rank = contenders(_overtaken(sizes, reach), _overtaken(sizes, -reach), rank)
        if may_return := reach.max() > STEEP:
            kept, kept_rank = np.ones(len(sizes), bool), rank
        kept_sizes, slopes = sizes[kept], signed[kept].T

        def fill(rows: Integers) -> None:
            gains = terms[rows] @ slopes
            for side, gain in ((above, gains), (below, -gains)):
                side[rows] = kth_in_rows(_overtaken(kept_sizes, gain), kept_rank)
                if may_return:
                    for row in np.flatnonzero(gain.max(axis=1) > STEEP):
                        side[rows[row]] = _last_conforming(sizes, gain[row], rank)

        return len(kept_sizes), fill

    for_rows_of_like_length(lengths(terms), prepare)
    free = np.isinf(stretch)  # the fit passes through any candidate
    below[free] = above[free] = np.inf
    return around(centres, (1 + stretch) * below, (1 + stretch) * above)


def _overtaken(sizes: Floats, gains: Floats) -> Floats:
    """Return the t ≥ 0 past which t first exceeds |size − gain · t|."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ends: Floats = sizes / (1 + gains)
    ends[gains < -STEEP] = np.inf
    return ends


def _last_conforming(sizes: Floats, gains: Floats, rank: int) -> float:
    """Return the largest t that exceeds fewer than k residuals, where some outgrow it again."""
    passes = np.sort(_overtaken(sizes, gains))
    returns = np.sort(sizes[gains > STEEP] / (gains[gains > STEEP] - STEEP))
    ends = np.append(passes, np.inf)
    exceeded = np.searchsorted(passes, ends, "left") - np.searchsorted(returns, ends, "right")
    return float(ends[exceeded < rank].max())


def grid_bounds(
    conforming: Callable[[float], bool], centre: float, low: float, high: float, points: int
) -> tuple[float, float]:
    """Return the hull of the candidates that conform, as far as a grid can tell.

    The grid spans `low` to `high` and takes in `centre`, the model's prediction. Each bound is a
    value that does not conform, just outside the last one that does.
    """
    low, high = min(low, centre), max(high, centre)
    span = high - low or abs(centre) or 1.0
    grid = np.linspace(low, high, points).tolist()
    return (
        _edge(conforming, [*(y for y in grid if y < centre), centre], -span),
        _edge(conforming, [*(y for y in grid[::-1] if y > centre), centre], span),
    )


def _edge(conforming: Callable[[float], bool], inwards: list[float], span: float) -> float:
    """Return one bound, given that side's grid from its end to the centre."""
    # The centre is taken to conform, so that a set too narrow for the grid is still enclosed.
    first = next((at for at, y in enumerate(inwards[:-1]) if conforming(y)), len(inwards) - 1)
    inside = inwards[first]
    if first:
        outside, bisections = inwards[first - 1], BISECTIONS
    else:
        for doubling in range(MOST_DOUBLINGS + 1):
            outside, bisections = inwards[0] + span * 2**doubling, BISECTIONS + doubling + 4
            if not conforming(outside):
                break
            inside = outside
        else:
            return span * np.inf
    for _ in range(bisections):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if conforming(middle) else (inside, middle)
    return outside
