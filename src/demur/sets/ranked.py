"""Kernels for the scores that depend on which classes are likelier: APS, RAPS, SAPS and top-k.

A class's score follows from its probability, and from the mass and the number of the classes that
are strictly likelier. Mass is added up in whole units of 2**-62. Such a sum is the same in any
order, so all the ways of reaching a score here agree bit for bit, whatever the column order.
"""

from typing import Any, NamedTuple

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import across, count, each, either, fold, larger, scan, smaller, tile
from demur.inputs.arrays import Codes, Floats, Integers

BY_MASS, BY_TOP, BY_RANK = range(3)
UNITS_IN_ONE = 2.0**62
TILE_ROWS = 128
SHORT_STEPS = 4
FAR = np.float32(1e9)


class Formula(NamedTuple):
    kind: int
    penalty: float = 0.0
    free_ranks: int = 0


@kernel
def _units(probability: Any) -> Any:
    """Return `int(probability * UNITS_IN_ONE)`, or 0 for a negative one or NaN.

    AVX2 cannot turn floats into 64-bit integers, but it can shift their digits by their exponent.
    """
    bits = np.float64(probability).view(np.uint64)
    digits = (bits << np.uint64(11)) | np.uint64(1 << 63)
    shift = np.uint64(1024) - (bits >> np.uint64(52))
    return np.int64(either(shift < np.uint64(64), digits >> shift, np.uint64(0)))


@kernel
def _score(formula: Formula, own: Any, mass: Any, likelier: Any, top: Any, draw: Any) -> Any:
    if formula.kind == BY_RANK:
        return likelier + draw
    if formula.kind == BY_TOP:
        return either(likelier > 0, top + (likelier - 1 + draw) * formula.penalty, draw * top)
    share = np.uint64(mass + _units(draw * own)) / UNITS_IN_ONE  # unsigned, it vectorises
    extra_ranks = np.float64(np.uint64(np.maximum(likelier + 1 - formula.free_ranks, 0)))
    # Rows may sum to a little more than 1.
    return smaller(1.0, share) + formula.penalty * extra_ranks


@kernel
def _above(values: Floats, row: Any, pivot: Any) -> tuple[Any, Any]:
    """Return the mass and the number of the values above `pivot`."""
    mass, likelier, zero = 0, np.int32(0), values.dtype.type(0)
    for column in across(0, values.shape[1]):
        value = values[row, column]
        mass = fold(np.add, mass, _units(either(value > pivot, value, zero)))
        likelier = fold(np.add, likelier, np.int32(value > pivot))
    return mass, np.int64(likelier)


@kernel
def _neighbours(values: Floats, row: Any, pivot: Any) -> tuple[Any, Any, Any]:
    """Return how many values are above `pivot`, the least of them, and the greatest other or −∞."""
    number = values.dtype.type
    likelier, up, down = np.int32(0), number(np.inf), number(-np.inf)
    for column in across(0, values.shape[1]):
        value = values[row, column]
        likelier = fold(np.add, likelier, np.int32(value > pivot))
        # Values on the wrong side are moved out of the way. A branch would stop the vectoriser.
        away = FAR * number(value > pivot)
        up, down = fold(smaller, up, value + (FAR - away)), fold(larger, down, value - away)
    return np.int64(likelier), up, either(down > -1, down, number(-np.inf))


@kernel
def true_scores(
    formula: Formula, values: Floats, top: Floats, draws: Floats, truth: Codes
) -> Floats:
    """Return the score of one class a row."""
    scores = np.empty(len(values))
    for row in each(len(values)):
        own = values[row, truth[row]]
        mass, likelier = _above(values, row, own)
        scores[row] = _score(formula, own, mass, likelier, top[row], draws[row])
    return scores


@kernel
def _turn(values: Floats, turned: Floats) -> None:
    """Lay a tile of rows on its side, so that each step on a class is of many rows at once."""
    for column in range(values.shape[1]):
        for row in each(len(values)):
            turned[column, row] = values[row, column]


@kernel(seconds_a_value=2e-7)
def scores_by_pairs(formula: Formula, values: Floats, top: Floats, draws: Floats) -> Floats:
    """Score every class by comparing each pair. With few classes that beats a sort."""
    width, together = values.shape[1], min(tile(TILE_ROWS), len(values) + 1)
    scores = np.empty(values.shape)
    # Classes are compared four at a time, and the spare ones are likelier than none.
    turned = np.full((-(-width // 4) * 4, together), -1.0)
    units, ones = np.zeros(turned.shape, np.int64), np.ones(turned.shape, np.int64)
    mass, likelier = np.zeros(together, np.int64), np.zeros(together, np.int64)
    found = np.empty(together)
    for first in range(0, len(values), together):
        rows = slice(first, first + together)
        part_top, part_draws, out = top[rows], draws[rows], scores[rows]
        _turn(values[rows], turned)
        for column in range(width):
            for row in each(len(out)):
                units[column, row] = _units(turned[column, row])
        for column in range(width):
            if formula.kind == BY_MASS:
                _sum_above(turned, column, units, mass[: len(out)])
            if formula.kind != BY_MASS or formula.penalty:
                _sum_above(turned, column, ones, likelier[: len(out)])
            for row in each(len(out)):
                own, draw = turned[column, row], part_draws[row]
                found[row] = _score(formula, own, mass[row], likelier[row], part_top[row], draw)
            for row in each(len(out)):
                out[row, column] = found[row]
    return scores


@kernel
def _sum_above(turned: Floats, column: int, amounts: Integers, totals: Integers) -> None:
    """Add up, for each row of a tile, the amounts of the classes that are likelier than one."""
    totals[:] = 0
    for first in range(0, len(turned), 4):
        for row in each(len(totals)):
            own, total = turned[column, row], totals[row]
            for step in range(4):
                other = np.uint64(first + step)
                total += amounts[other, row] & -np.int64(turned[other, row] > own)
            totals[row] = total


@kernel(seconds_a_value=1e-7)
def scores_in_order(
    formula: Formula, values: Floats, top: Floats, draws: Floats, ascending: Integers
) -> Floats:
    """Score every class, given each row's `argsort`."""
    last = values.shape[1] - 1
    scores = np.empty(values.shape)
    for row in each(len(values)):
        passed = mass = likelier = 0
        for rank in across(0, last + 1):
            column = np.uint64(ascending[row, last - rank])
            own = values[row, column]
            # A class that ties with the one before keeps its mass and count.
            falls = own < values[row, np.uint64(ascending[row, last - np.maximum(rank - 1, 0)])]
            units = _units(own)
            passed = scan(np.add, passed, units)
            mass = scan(np.maximum, mass, falls * (passed - units))
            likelier = scan(np.maximum, likelier, falls * rank)
            scores[row, column] = _score(formula, own, mass, likelier, top[row], draws[row])
    return scores


@kernel(seconds_a_value=1e-7)
def cutoffs_by_rank(
    formula: Formula, values: Floats, top: Floats, draws: Floats, limits: Floats
) -> Floats:
    """Return each row's least probability that scores within its limit, or +∞ if none does.

    A tile's rows are sorted side by side, as far as its largest set goes. Of classes that tie only
    the first is scored truly, and that is enough.
    """
    width, together = values.shape[1], tile(TILE_ROWS)
    least = np.full(len(values), np.inf, values.dtype)
    turned, mass = np.empty((width, together), values.dtype), np.empty(together, np.int64)
    for first in range(0, len(values), together):
        rows = slice(first, first + together)
        part_top, part_draws, part_limits, out = top[rows], draws[rows], limits[rows], least[rows]
        _turn(values[rows], turned)
        mass[:] = 0
        for rank in range(width):
            own, taken = turned[rank], 0
            for later in range(rank + 1, width):
                others = turned[later]
                for row in each(len(out)):
                    one, other = own[row], others[row]
                    own[row], others[row] = larger(one, other), smaller(one, other)
            for row in each(len(out)):
                score = _score(formula, own[row], mass[row], rank, part_top[row], part_draws[row])
                is_in = score <= part_limits[row]
                out[row] = either(is_in, own[row], out[row])
                mass[row] += _units(own[row])
                taken += count(is_in)
            if not taken:
                break
    return least


@kernel(seconds_a_value=3e-7)
def cutoffs_by_bisection(
    formula: Formula, values: Floats, top: Floats, draws: Floats, limits: Floats
) -> Floats:
    """Do as `cutoffs_by_rank` for many classes, with one vectorised pass a step and no sort.

    Scores rise as probabilities fall, so the answer lies from `low` up to `high`, which is in.
    """
    number = values.dtype.type
    least = np.empty(len(values), values.dtype)
    for row in each(len(values)):
        peak, draw, limit = top[row], draws[row], limits[row]
        low, high, step = number(-np.inf), either(limit < np.inf, peak, number(-np.inf)), 0.125
        has_any = _score(formula, peak, 0, 0, peak, draw) <= limit
        # Whatever lies under `high` has at least its mass and count, and `high` itself, above it.
        goes_on = (high > 0) & (_score(formula, 0.0, _units(high), 1, peak, draw) <= limit)
        steps = mass = likelier = 0
        while count(goes_on):
            # Most sets are small, and a step to the next value needs no pass for the mass.
            wide, is_short, before = np.float64(high), steps < SHORT_STEPS, likelier
            pivot = number(either(low > 0, np.sqrt(low * wide), wide * step))
            is_between = (low <= pivot) & (pivot < high) & (not is_short)
            pivot = either(is_between, pivot, np.nextafter(high, low))
            likelier, up, down = _neighbours(values, row, pivot)
            if is_short:
                mass = mass + (likelier - before) * _units(up)
            else:
                mass, step = _above(values, row, pivot)[0], step * step
            is_down_in = _score(formula, down, mass, likelier, peak, draw) <= limit
            is_up_in = _score(formula, up, mass - _units(up), likelier - 1, peak, draw) <= limit
            beyond = _score(formula, 0.0, mass + _units(down), likelier + 1, peak, draw)
            high = either(goes_on, either(is_down_in, down, either(is_up_in, up, high)), high)
            low, steps = either(is_down_in, low, up), steps + 1
            goes_on &= (low < high) & (~is_down_in | (beyond <= limit))
        least[row] = either(has_any, high, number(np.inf))
    return least
