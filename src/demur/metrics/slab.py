"""Worst-slab coverage: a search for a part of the feature space that is covered too seldom."""

import math

import numpy as np

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.levels import Level, checked_seed, exact_level, whole_number
from demur.base.threads import map_blocks
from demur.inputs.arrays import ArrayLike, Floats, Integers, Mask, Matrix, check_length, refuse_rows
from demur.inputs.order import check_same_order
from demur.metrics.sets_and_intervals import Predictions, covered

SEARCH_SHARE = 0.25
FEWEST_ROWS = 40


def worst_slab_coverage(
    y: ArrayLike,
    result: Predictions,
    X: ArrayLike,
    *,
    share: Level = 0.1,
    directions: int = 1000,
    seed: int = 0,
) -> float:
    """Return the coverage in the worst slab `a ≤ v·x ≤ b` found (Cauchois, Gupta and Duchi 2021).

    A random quarter of the rows picks the slab, among those along each feature and along
    `directions` random ones that hold at least `share` of them. The other rows measure it, so the
    search does not bias the figure (Romano, Sesia and Candès 2020). Features are standardised
    first. It is NaN if none of the other rows lies in the slab. By default it rests on about 7.5%
    of the rows, so with few it is noisy.

    Args:
        y: Shape (rows,). The truth of each row.
        result: Sets or intervals; or shape (rows, classes) of bool; or shape (rows, 2) of bounds.
        X: Shape (rows, features), of numbers.
        share: The least share of the rows that a slab holds.
        directions: How many random directions to search.
        seed: Decides every random choice.

    Returns:
        The coverage in that slab, as a measure of conditional coverage.

    Raises:
        InputError: If there are under 40 rows, or a feature is missing.

    References:
        Cauchois, Gupta and Duchi (2021), "Knowing What You Know".
        Romano, Sesia and Candès (2020), "Classification with Valid and Adaptive Coverage".

    Examples:
        >>> import demur
        >>> X = [[n] for n in range(200)]
        >>> demur.metrics.worst_slab_coverage(range(200), [[0, 149]] * 200, X, share=0.2) < 0.5
        True
    """
    check_same_order({"y": y, "X": X})
    hits, matrix = covered(y, result), Matrix(X, "X")
    check_length(matrix.rows, "X", len(hits))
    if len(hits) < FEWEST_ROWS:
        raise InputError(f"Worst-slab coverage needs at least {FEWEST_ROWS} rows.")
    directions = whole_number(directions, "directions")
    features = matrix.block(slice(None), np.float64)
    refuse_rows(~np.isfinite(features), "X", "is missing or infinite.")

    random = np.random.default_rng(checked_seed(seed))
    search, rest = np.split(random.permutation(len(hits)), [int(SEARCH_SHARE * len(hits))])
    searched, searched_hits = features[search], hits[search]
    spread = searched.std(axis=0)
    # Equal rows must fall on the same side of an edge, which a matrix product does not promise.
    distinct, twin = np.unique(searched, axis=0, return_inverse=True)
    mixes = random.standard_normal((directions, matrix.width)) / np.where(spread > 0, spread, 1)
    fewest = math.ceil(exact_level(share, "share") * len(search))

    def worst_of(projections: Floats) -> Floats:
        along = np.ascontiguousarray(projections[:, twin])
        return _worst_slabs(along, np.argsort(along, axis=1), searched_hits, fewest)

    cost = 4 * len(search)
    slabs = np.concatenate(
        map_blocks(lambda part: worst_of(distinct.T[part]), matrix.width, cost)
        + map_blocks(lambda part: worst_of(mixes[part] @ distinct.T), directions, cost)
    )
    worst = int(slabs[:, 0].argmin())
    along = features[:, worst] if worst < matrix.width else features @ mixes[worst - matrix.width]
    inside = rest[(slabs[worst, 1] <= along[rest]) & (along[rest] <= slabs[worst, 2])]
    return float(hits[inside].mean()) if len(inside) else math.nan


@kernel(seconds_a_value=5e-6)
def _worst_slabs(along: Floats, orders: Integers, hits: Mask, fewest: int) -> Floats:
    """Return, for each direction, the lowest coverage of at least `fewest` rows, and its edges."""
    rows = len(hits)
    slabs = np.empty((len(along), 3))
    # The places where a slab can start or stop, which are never inside a run of equal values.
    rows_before, hits_before = np.zeros(rows + 1, np.int64), np.zeros(rows + 1, np.int64)
    edges = np.full(rows + 1, -np.inf)
    for direction, order in enumerate(orders):
        values, places, total = along[direction], 1, 0
        for position in range(rows):
            total += hits[order[position]]
            value = values[order[position]]
            following = values[order[position + 1]] if position + 1 < rows else np.inf
            if value < following:
                rows_before[places], hits_before[places] = position + 1, total
                edges[places] = value / 2 + following / 2
                places += 1
        first, last = _lowest_mean(rows_before[:places], hits_before[:places], fewest)
        rate = (hits_before[last] - hits_before[first]) / (rows_before[last] - rows_before[first])
        slabs[direction] = rate, edges[first], edges[last]
    return slabs


@kernel
def _lowest_mean(rows: Integers, hits: Integers, fewest: int) -> tuple[int, int]:
    """Find the span of lowest mean in cumulative counts, by Dinkelbach's method.

    Each pass finds the span that falls furthest under the best mean so far.
    """
    first, last = 0, len(rows) - 1
    while True:
        found = _furthest_under(rows, hits, fewest, first, last)
        if found == (first, last):
            return found
        first, last = found


@kernel
def _furthest_under(
    rows: Integers, hits: Integers, fewest: int, first: int, last: int
) -> tuple[int, int]:
    held, size = hits[last] - hits[first], rows[last] - rows[first]
    heights = hits * size - rows * held
    lowest = start = peak = 0
    for stop in range(1, len(rows)):
        while rows[stop] - rows[start] >= fewest:
            peak = start if heights[start] > heights[peak] else peak
            start += 1
        if start > 0 and heights[stop] - heights[peak] < lowest:
            lowest, first, last = heights[stop] - heights[peak], peak, stop
    return first, last
