"""Kernels for the scores that depend on which classes are likelier: APS, RAPS, SAPS and top-k.

A class's score follows from its probability, and from the mass and the number of the classes that
are strictly likelier. Mass is added up in whole units of 2**-62. Such a sum is the same in any
order, so the three ways of reaching a score here agree bit for bit, whatever the column order.
"""

from typing import Any, NamedTuple

import numpy as np

from demur.core.arrays import Codes, Floats, Integers
from demur.core.kernels import kernel

BY_MASS, BY_TOP, BY_RANK = range(3)
UNITS_IN_ONE = 2.0**62
TILE_ROWS = 128


class Formula(NamedTuple):
    kind: int
    penalty: float = 0.0
    free_ranks: int = 0


@kernel
def _units(probability: Any) -> Any:
    return np.int64(np.float64(probability if probability > 0 else 0) * UNITS_IN_ONE)


@kernel
def _score(formula: Formula, own: Any, mass: int, likelier: int, top: Any, draw: float) -> Any:
    if formula.kind == BY_RANK:
        return likelier + draw
    if formula.kind == BY_TOP:
        return top + (likelier - 1 + draw) * formula.penalty if likelier else draw * top
    share = (mass + _units(draw * own)) / UNITS_IN_ONE
    # Rows may sum to a little more than 1.
    capped = share if share < 1 else 1.0
    return capped + formula.penalty * max(likelier + 1 - formula.free_ranks, 0)


@kernel(fastmath={"nnan", "nsz"})
def _split(values: Floats, row: int, pivot: Any) -> tuple[int, int, Any, Any]:
    """Return the mass and count above `pivot`, the least value above it and the greatest other."""
    mass, count = 0, 0
    highest = next_up = values.dtype.type(np.inf)
    lowest = next_down = values.dtype.type(-np.inf)
    for column in range(values.shape[1]):
        value = values[row, column]
        above = value > pivot
        mass += _units(value) if above else 0
        count += above
        upper, lower = (value, lowest) if above else (highest, value)
        next_up = upper if upper < next_up else next_up
        next_down = lower if lower > next_down else next_down
    return mass, count, next_up, next_down


@kernel
def true_scores(formula: Formula, values: Floats, top: Floats, draws: Floats, truth: Codes) -> Any:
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
    tile, units = np.zeros((width, TILE_ROWS)), np.zeros((width, TILE_ROWS), np.int64)
    mass, likelier = np.empty(TILE_ROWS, np.int64), np.empty(TILE_ROWS, np.int64)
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
            for row in range(TILE_ROWS):
                mass[row] = likelier[row] = 0
            for other in range(width):
                for row in range(TILE_ROWS):
                    above = tile[other, row] > tile[column, row]
                    mass[row] += units[other, row] * above
                    likelier[row] += above
            for row in range(len(part)):
                own, draw = tile[column, row], part_draws[row]
                found[row] = _score(formula, own, mass[row], likelier[row], part_top[row], draw)
            for row in range(len(part)):
                out[row, column] = found[row]
    return scores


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
