"""Both Venn–Abers fits for every score that a new row could have, as step functions.

Only the scores at which a fit rises are kept: about n^⅔ of them.
"""

from dataclasses import dataclass, replace

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import count, each, either
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Integers, Precision, kernel_form, round_to
from demur.inputs.factorize import tally
from demur.inputs.sorted_scores import SortedScores, first_at_least
from demur.probabilities.isotonic import fits_of_a_new_row

StepArrays = tuple[Floats, Integers, Floats, Floats]


@dataclass(frozen=True)
class Steps:
    """The fits in each stratum, which has one step more than it has `edges`.

    Stratum s has its steps from `edges.starts[s] + s`. A score on an edge has the lower fit of the
    step after it, and the upper fit of the step before.
    """

    edges: SortedScores
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, rows: SortedScores, positives: SortedScores) -> Steps:
        """`positives` are those of `rows` in which the event happened."""
        strata = len(rows.sizes)

        def of_some(some: slice) -> tuple[Floats, Integers, Floats, Floats]:
            return _steps(rows.part(some), positives.part(some))

        parts = map_blocks(of_some, strata, len(rows.values) // strata)
        edges, sizes, lower, upper = map(np.concatenate, zip(*parts, strict=True))
        return cls(SortedScores(edges, np.append(0, sizes.cumsum())), lower, upper)

    def rounded(self, precision: Precision) -> Steps:
        """Return the steps for scores of a narrower type, so that ties with the hold-out hold."""
        edges = replace(self.edges, values=round_to(self.edges.values, precision))
        return replace(self, edges=edges)

    def kernel_arrays(self) -> StepArrays:
        given = self.edges.values, self.edges.starts, self.lower, self.upper
        edges, starts, lower, upper = map(kernel_form, given)
        return edges, starts, lower, upper


def _steps(rows: SortedScores, positives: SortedScores) -> tuple[Floats, Integers, Floats, Floats]:
    """Return the edges, how many each stratum has, and the lower and the upper fits."""
    # A new row can come first in its stratum, or after each distinct score.
    is_cut = np.r_[True, rows.values[1:] != rows.values[:-1], True][: len(rows.values) + 1]
    is_cut[rows.starts] = True
    cuts = np.flatnonzero(is_cut)[1:]
    first = np.searchsorted(cuts, rows.starts, "right")
    x, starts = np.insert(cuts, first[:-1], rows.starts[:-1]), first + np.arange(len(first))
    ranks = rows.places(positives.values, positives.stratum)
    y = np.append(0, tally(ranks, len(rows.values)).cumsum())[x]
    upper = fits_of_a_new_row(x, y, starts, 1)
    # Seen from the other end, the slopes change sign.
    lower = 0 - fits_of_a_new_row(-x[::-1], y[::-1].copy(), len(x) - starts[::-1], 0)[::-1]

    rises = np.append(False, (lower[1:] != lower[:-1]) | (upper[1:] != upper[:-1]))
    rises[starts[:-1]] = False
    edges = np.flatnonzero(rises)
    steps = np.sort(np.append(edges, starts[:-1]))
    sizes = np.diff(edges.searchsorted(starts))
    return rows.values[x[edges] - 1], sizes, lower[steps], upper[steps]


@kernel
def look_up_fits(
    edges: Floats,
    starts: Integers,
    lower: Floats,
    upper: Floats,
    scores: Floats,
    segment: Codes,
    events: int,
    normalise: bool,
    found: Floats,
    first: int,
) -> int:
    """Fill `found[:, first:]` with the merged, lower and upper fits. Count the rows with none.

    The last `events` columns of `scores` each have a stratum in every segment. A column before
    them is the complement of the one after it.
    """
    width, segments, lacking = scores.shape[1], (len(starts) - 1) // events, 0
    merged, lows, highs = found[0, first:], found[1, first:], found[2, first:]
    for row in each(len(scores)):
        lacks = (segment[row] >= segments) | np.isnan(scores[row, width - 1])
        own, total = either(lacks, 0, segment[row]), 0.0
        for event in range(events):
            stratum, column = np.uint64(own * events + event), width - events + event
            score, stop = scores[row, np.uint64(column)], starts[stratum + np.uint64(1)]
            place = past = first_at_least(edges, starts[stratum], stop, score)
            if len(edges) and count(edges[np.minimum(place, len(edges) - 1)] == score):
                # The score is on an edge, or on several if they were rounded.
                past = first_at_least(edges, place, stop, np.nextafter(score, np.inf))
                past = either(score == np.inf, stop, past)
            low = either(lacks, 0.0, lower[np.uint64(np.minimum(place + 1, past)) + stratum])
            high = either(lacks, 1.0, upper[np.uint64(np.maximum(place, past - 1)) + stratum])
            lows[row, column], highs[row, column] = low, high
            merged[row, column] = probability = either(lacks, np.nan, high / (1 - low + high))
            total = total + probability
        if events < width:
            merged[row, 0], lows[row, 0] = 1 - total, 1 - highs[row, 1]
            highs[row, 0] = 1 - lows[row, 1]
        elif normalise:
            for column in range(width):
                merged[row, column] /= total
        lacking += count(lacks)
    return lacking
