"""One number a row, counted in 16 bins a stratum that are cut at the hold-out's quantiles."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import count, each, each_sliced, either, fold_at, smaller, tile
from demur.base.text import share
from demur.inputs.arrays import Codes, Floats, Integers, kernel_form
from demur.inputs.factorize import tally
from demur.inputs.sorted_scores import SortedScores
from demur.shift.findings import LARGE_GAP, Finding, evidence_needed, is_large, shares_differ

FEWEST_ROWS = 5
FEWEST_ROWS_IN_GROUP = 20

# Where the hold-out's scores are cut into 16 bins. The upper edges lie just above their
# quantiles, so that a rise shows as well as a fall where many scores are tied.
_QUANTILES = np.array([0, 1, 4, 10, 18, 28, 39, 50, 55, 68, 80, 90, 96, 99, 100]) / 100
_JUST_ABOVE = _QUANTILES > 0.5
BINS = 16
# Higher scores count as this, since no edge can lie just above infinity.
_HIGHEST = np.float32(3e38)


@dataclass(frozen=True)
class Histograms:
    """Stratum s is row `row_of_stratum[s]` of `edges`, and of the hold-out's `counts`.

    Strata too small to judge share the last row, which is never read.
    """

    row_of_stratum: Codes
    edges: Floats
    counts: Integers

    @classmethod
    def of(cls, scores: SortedScores) -> Histograms:
        judged = np.flatnonzero(scores.sizes >= FEWEST_ROWS)
        places = scores.starts[judged, None] + _ranks(scores.sizes[judged])
        edges = np.full((len(judged) + 1, BINS), np.inf, np.float32)
        with np.errstate(over="ignore"):
            found = np.minimum(scores.values[places].astype(np.float32), _HIGHEST)
            edges[:-1, :-1] = np.where(_JUST_ABOVE, np.nextafter(found, np.float32(np.inf)), found)
        unfilled = cls(_numbering(judged, len(scores.sizes)), edges, np.empty(0, np.int64))
        return replace(unfilled, counts=unfilled.count(scores.values, scores.stratum))

    def count(self, scores: Floats, stratum: Codes) -> Integers:
        """Count scores by stratum and bin, leaving out NaN and strata that are out of range."""
        counts = np.zeros(self.edges.shape, np.int64)
        given = kernel_form(scores, np.float64), kernel_form(stratum)
        if len(self.row_of_stratum) == 1:
            _count_first_stratum(*given, self.edges[0], counts[0])
        else:
            _count_bins(*given, self.row_of_stratum, self.edges, counts)
        return counts

    @cached_property
    def _usual_sizes(self) -> tuple[float, float]:
        sizes = np.abs(self.edges[:-1, :-1])
        return (float(np.median(sizes)) / 20, 4 * float(sizes.max())) if sizes.size else (0, np.inf)

    def count_odd_sizes(self, scores: Floats, stratum: Codes) -> Integers:
        """Count, for each row of `edges`, the scores that are huge and those that are tiny."""
        (least, greatest), sizes = self._usual_sizes, np.abs(scores)
        counts = np.zeros((2, len(self.edges)), np.int64)
        for own, is_odd in zip(counts, (sizes > greatest, sizes < least), strict=True):
            if is_odd.any():
                odd = stratum[is_odd]
                own += tally(self.row_of_stratum[odd[odd < len(self.row_of_stratum)]], len(own))
        return counts

    def bins(self, scores: Floats, stratum: Codes) -> Integers:
        """Return the place of each score's bin among all of `counts`."""
        row = self.row_of_stratum[stratum]
        with np.errstate(over="ignore"):
            values = np.minimum(scores.astype(np.float32), _HIGHEST)
        return np.asarray(row * BINS + (values[:, None] >= self.edges[row]).sum(axis=1))

    def matching(self, batch: Integers, bins: Integers, weights: Floats) -> Floats:
        """Return the hold-out's weights, changed to add up to the batch's counts in each bin."""
        held = np.bincount(bins, weights, batch.size).reshape(batch.shape)
        # Where the hold-out has no rows, its next lower bin stands in, or else its lowest.
        nearest = np.maximum.accumulate(np.where(held > 0, np.arange(BINS), 0), axis=1)
        nearest = np.maximum(nearest, (held > 0).argmax(axis=1, keepdims=True))
        places = nearest + BINS * np.arange(len(batch))[:, None]
        wanted = np.bincount(places.ravel(), batch.ravel(), batch.size)
        return np.asarray(weights * wanted[bins] / np.maximum(held.ravel()[bins], 1e-300))

    def evidence(self) -> float:
        """Return the least that `findings` asks of a difference, where there is one stratum."""
        return evidence_needed(2 * (int(self.counts[0].sum()) + 1))

    def findings(
        self,
        batch: Integers,
        where: Callable[[int], str],
        what: str = "scores",
        among: int = 1,
        unit: str = "row",
    ) -> list[Finding]:
        """Compare a batch's counts with the hold-out's.

        `where` words a stratum, and `among` comparisons of one batch share the false alarms.
        """
        rows = np.flatnonzero(batch[:-1].any(axis=1))
        held_below, held = _below_each_edge(self.counts[rows])
        seen_below, seen = _below_each_edge(batch[rows])
        # The edges were chosen from the hold-out, so pay for each place that one could have had.
        tests = 2 * among * (int(held.sum()) + len(rows))
        real = shares_differ(held_below, held, seen_below, seen, tests)
        seen_share = seen_below / seen
        found = _common_drift(held, seen_share, seen, what, among, unit) if len(rows) > 1 else []
        if not real.any():
            return found
        held_share = held_below / held
        gap, large = np.abs(held_share - seen_share), is_large(held_share, seen_share)
        worst = np.unravel_index(np.argmax(real * (1 + gap + large)), real.shape)
        row, edge = rows[worst[0]], worst[1]
        evidence = (
            f"{share(seen_share[worst], 1)} of its {what}"
            f"{where(int(np.argmax(self.row_of_stratum == row)))} are under "
            f"{self.edges[row, edge]:.4g}, against {share(held_share[worst], 1)} of the hold-out's"
        )
        is_lower = bool(seen_share[worst] > held_share[worst])
        return [Finding(gap[worst], large[worst], evidence, is_lower), *found]


class GroupHistograms(NamedTuple):
    """The hold-out's `counts` by true group, each in the bins of its segment's `row`."""

    row: Codes
    counts: Integers

    @classmethod
    def of(
        cls, pooled: Histograms, scores: Floats, segment: Codes, stratum: Codes
    ) -> GroupHistograms:
        sizes = np.bincount(stratum[stratum >= 0], minlength=1)
        judged = np.flatnonzero(sizes >= min(FEWEST_ROWS, int(sizes.max())))
        row = np.empty(len(sizes), np.int32)
        row[stratum[stratum >= 0]] = pooled.row_of_stratum[segment[stratum >= 0]]
        edges = pooled.edges[np.append(row[judged], -1)]
        by_stratum = Histograms(_numbering(judged, len(sizes)), edges, pooled.counts)
        return cls(row[judged], by_stratum.count(scores, stratum)[:-1])

    def least_gap(self, batch: Integers, tests: int) -> float:
        """Return how far the batch lies beyond every group, or 0 if a mix of them explains it."""
        held_below, held = _below_each_edge(self.counts)
        seen_below, seen = _below_each_edge(batch[self.row])
        real = shares_differ(held_below, held, seen_below, seen, tests)
        # Nothing differs significantly from a few rows, so a rare group would excuse any batch.
        # It excuses only one that looks like those rows.
        real |= held < min(FEWEST_ROWS_IN_GROUP, held.mean() / 2)
        gaps = real * (seen_below / np.maximum(seen, 1) - held_below / held)
        firsts = np.flatnonzero(np.diff(self.row, prepend=-1))
        beyond = (np.minimum.reduceat(sign * gaps, firsts).max() for sign in (1, -1))
        return max(0.0, *beyond)


def _numbering(judged: Integers, strata: int) -> Codes:
    numbers = np.full(strata, len(judged), np.int32)
    numbers[judged] = np.arange(len(judged))
    return numbers


def _below_each_edge(counts: Integers) -> tuple[Integers, Integers]:
    totals = counts.cumsum(axis=1)
    return totals[:, :-1], totals[:, -1:]


def _ranks(sizes: Integers) -> Integers:
    return np.asarray(np.rint(_QUANTILES * (sizes.reshape(-1, 1) - 1)), np.int64)


@kernel
def _count_bins(
    scores: Floats, stratum: Codes, row_of_stratum: Codes, edges: Floats, counts: Integers
) -> None:
    for at in each(len(scores)):
        counted = (stratum[at] >= 0) & (stratum[at] < len(row_of_stratum)) & ~np.isnan(scores[at])
        # Scores are compared as float32, so that either precision agrees.
        value = smaller(_HIGHEST, np.float32(scores[at]))
        row = np.uint64(row_of_stratum[np.uint64(either(counted, stratum[at], 0))])
        found = np.uint64(8) * np.uint64(value >= edges[row, 7])
        found += np.uint64(4) * np.uint64(value >= edges[row, found + np.uint64(3)])
        found += np.uint64(2) * np.uint64(value >= edges[row, found + np.uint64(1)])
        fold_at(np.add, counts, (row, found + np.uint64(value >= edges[row, found])), counted)


@kernel
def _count_first_stratum(scores: Floats, stratum: Codes, edges: Floats, counts: Integers) -> None:
    """Count as `_count_bins` does. With one set of edges, a vectorised pass for each is quicker."""
    values = np.empty(tile(4096), np.float32)
    for first in range(0, len(scores), len(values)):
        own, own_strata = scores[first : first + len(values)], stratum[first : first + len(values)]
        reached = 0
        for at in each(len(own)):
            counted = (own_strata[at] == 0) & ~np.isnan(own[at])
            values[at] = either(counted, smaller(_HIGHEST, np.float32(own[at])), np.float32(np.nan))
            reached += count(counted)
        for place, edge in enumerate(edges):
            passed = np.int32(0)
            for at in each_sliced(0, len(own)):
                passed = np.int32(passed + count(values[at] >= edge))
            counts[place], reached = counts[place] + reached - passed, int(passed)


@kernel
def surely_alike(scores: Floats, edges: Floats, counts: Integers, evidence: float) -> bool:
    """Tell that `findings` would have none in one stratum, by the first test of `shares_differ`."""
    batch = np.zeros(counts.shape, np.int64)
    _count_first_stratum(scores, np.zeros(len(scores), np.int32), edges[0], batch[0])
    held, seen, held_part, seen_part = float(counts[0].sum()), float(len(scores)), 0.0, 0.0
    for place in range(BINS - 1):
        held_part, seen_part = held_part + counts[0, place], seen_part + batch[0, place]
        both, rows = held_part + seen_part, held + seen
        pearson = (held_part * seen - seen_part * held) ** 2 * rows
        if pearson > evidence * held * seen * both * (rows - both):
            return False
    return True


def _common_drift(
    held: Integers, seen_below: Floats, seen: Integers, what: str, among: int, unit: str
) -> list[Finding]:
    """Find a shift that many small strata share, though none can show it alone.

    A batch's share below a hold-out's fixed rank is a beta-binomial share, and so sub-Gaussian.
    Each edge is tested only in the direction in which ties cannot add to the gap.
    """
    weights = 4 / (1 / (held + 2) + 1 / seen)
    expected = (_ranks(held) + 1) / (held + 1)
    drift = (weights * (seen_below - expected)).sum(axis=0) / weights.sum()
    gaps = np.where(_JUST_ABOVE, -drift, drift)
    edge = int(np.argmax(gaps))
    gap = max(float(gaps[edge]), 0.0)
    if gap**2 * weights.sum() / 2 <= evidence_needed(among * len(gaps)):
        return []
    lower = not _JUST_ABOVE[edge]
    evidence = (
        f"across the groups its {what} are {'lower' if lower else 'higher'}, by {share(gap, 1)} "
        f"of the {unit}s"
    )
    return [Finding(gap, gap >= LARGE_GAP, evidence, lower)]
