"""Kernels for the scores that depend on which classes are likelier: APS, RAPS, SAPS and top-k.

A class's score follows from its probability, and from the mass and the number of the classes that
are strictly likelier. Mass is added up in whole units of 2**-62. Such a sum is the same in any
order, so the three ways of reaching a score here agree bit for bit, whatever the column order.
"""

from typing import Any, NamedTuple

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import larger, smaller
from demur.inputs.arrays import Codes, Floats, Integers

BY_MASS, BY_TOP, BY_RANK = range(3)
UNITS_IN_ONE = 2.0**62
TILE_ROWS = 128
FAR = np.float32(1e9)


class Formula(NamedTuple):
    kind: int
    penalty: float = 0.0
    free_ranks: int = 0


@kernel
def _units(probability: Any) -> Any:
    return np.int64(larger(0.0, np.float64(probability)) * UNITS_IN_ONE)


@kernel
def _score(formula: Formula, own: Any, mass: int, likelier: int, top: float, draw: float) -> Any:
    if formula.kind == BY_RANK:
        return likelier + draw
    if formula.kind == BY_TOP:
        return top + (likelier - 1 + draw) * formula.penalty if likelier else draw * top
    share = (mass + _units(draw * own)) / UNITS_IN_ONE
    # Rows may sum to a little more than 1.
    return smaller(1.0, share) + formula.penalty * max(likelier + 1 - formula.free_ranks, 0)


@kernel
def _split(values: Floats, row: int, pivot: Any) -> tuple[int, int, Any, Any]:
    """Return the mass and count above `pivot`, the least value above it and the greatest other."""
    mass, count = 0, 0
    zero, infinity = values.dtype.type(0), values.dtype.type(np.inf)
    next_up, next_down = infinity, -infinity
    for column in range(values.shape[1]):
        value = values[row, column]
        above = value > pivot
        mass += _units(value if above else zero)
        count += above
        # Values on the wrong side are moved out of the way. A branch would stop the vectoriser.
        next_up = smaller(next_up, value + FAR * values.dtype.type(not above))
        next_down = larger(next_down, value - FAR * values.dtype.type(above))
    return mass, count, next_up, next_down if next_down > -1 else -infinity


@kernel
def true_scores(
    formula: Formula, values: Floats, top: Floats, draws: Floats, truth: Codes
) -> Floats:
    """Return the score of one class a row."""
    scores = np.empty(len(values))
    for row in range(len(values)):
        own = values[row, truth[row]]
        mass, likelier, _, _ = _split(values, row, own)
        scores[row] = _score(formula, own, mass, likelier, top[row], draws[row])
    return scores


@kernel
def scores_by_pairs(formula: Formula, values: Floats, top: Floats, draws: Floats) -> Floats:
    """Score every class by comparing each pair. With few classes that beats a sort.

    A tile of rows is turned on its side, so that each comparison is of many rows at once.
    """
    width = values.shape[1]
    scores = np.empty(values.shape)
    # Classes are compared four at a time, and the spare ones are likelier than none.
    tile = np.full((-(-width // 4) * 4, TILE_ROWS), -1.0)
    units = np.zeros(tile.shape, np.int64)
    ones = np.ones(tile.shape, np.int64)
    mass, likelier = np.zeros(TILE_ROWS, np.int64), np.zeros(TILE_ROWS, np.int64)
    found = np.empty(TILE_ROWS)
    for first in range(0, len(values), TILE_ROWS):
        rows = slice(first, first + TILE_ROWS)
        part, part_top, part_draws, out = values[rows], top[rows], draws[rows], scores[rows]
        for column in range(width):
            for row in range(len(part)):
                tile[column, row] = part[row, column]
            for row in range(TILE_ROWS):
                units[column, row] = _units(tile[column, row])
        for column in range(width):
            if formula.kind == BY_MASS:
                _sum_above(tile, column, units, mass)
            if formula.kind != BY_MASS or formula.penalty:
                _sum_above(tile, column, ones, likelier)
            for row in range(len(part)):
                own, draw = tile[column, row], part_draws[row]
                found[row] = _score(formula, own, mass[row], likelier[row], part_top[row], draw)
            for row in range(len(part)):
                out[row, column] = found[row]
    return scores


@kernel
def _sum_above(tile: Floats, column: int, amounts: Integers, totals: Integers) -> None:
    """Add up, for each row of a tile, the amounts of the classes that are likelier than one."""
    for row in range(tile.shape[1]):
        totals[row] = 0
    for first in range(0, len(tile), 4):
        for row in range(tile.shape[1]):
            total = totals[row]
            for step in range(4):
                other = np.uint64(first + step)
                total += amounts[other, row] & -np.int64(tile[other, row] > tile[column, row])
            totals[row] = total


@kernel
def scores_in_order(
    formula: Formula, values: Floats, top: Floats, draws: Floats, ascending: Integers
) -> Floats:
    """Score every class, given each row's `argsort`."""
    width = values.shape[1]
    scores = np.empty(values.shape)
    for row in range(len(values)):
        passed = mass = likelier = 0
        previous = top[row]
        for rank in range(width):
            column = np.uint64(ascending[row, width - 1 - rank])
            own = values[row, column]
            if own < previous:
                mass, likelier, previous = passed, rank, own
            scores[row, column] = _score(formula, own, mass, likelier, top[row], draws[row])
            passed += _units(own)
    return scores


@kernel
def cutoffs(formula: Formula, values: Floats, top: Floats, draws: Floats, limits: Floats) -> Floats:
    """Return each row's least probability that scores within its limit, or +∞ if none does."""
    least = np.full(len(values), np.inf, values.dtype)
    for row in range(len(values)):
        if _score(formula, top[row], 0, 0, top[row], draws[row]) <= limits[row]:
            least[row] = _cutoff(formula, values, row, top[row], draws[row], limits[row])
    return least


@kernel
def _cutoff(formula: Formula, values: Floats, row: int, top: Any, draw: float, limit: float) -> Any:
    """Bisect on the probability, with one vectorised pass a step and no sort.

    Scores rise as probabilities fall, so the answer lies from `low` up to `high`, which is in.
    """
    number = values.dtype.type
    low, high, step = number(-np.inf), top, 0.125
    mass = count = 0
    if not top > 0 or limit == np.inf:
        return low
    # Whatever lies under `high` has at least its mass and count, and `high` itself, above it.
    while low < high and _score(formula, 0, mass + _units(high), count + 1, top, draw) <= limit:
        while True:
            pivot = number(np.sqrt(np.float64(low) * high) if low > 0 else high * step)
            step *= step
            if not low <= pivot < high:
                pivot = np.nextafter(high, low)
            mass, count, next_up, next_down = _split(values, row, pivot)
            if _score(formula, next_down, mass, count, top, draw) <= limit:
                high = next_down
                break
            low = next_up
            if low == high or (
                _score(formula, low, mass - _units(low), count - 1, top, draw) <= limit
            ):
                return low
    return high
