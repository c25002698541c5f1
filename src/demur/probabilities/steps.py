"""Both Venn–Abers fits for every score that a new row could have, as step functions.

The isotonic fit of n rows is the slope of the lower convex hull of their running totals. A new
row moves the totals on one side of it, so one sweep finds its fit at every place in the order
(Vovk, Petej and Fedorova 2015). Only the scores at which a fit rises are kept: about n^⅔.
"""

from dataclasses import dataclass, replace

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import count, each, either
from demur.inputs.arrays import Codes, Floats, Integers, Precision, kernel_form, round_to
from demur.inputs.sorted_scores import SortedScores, first_at_least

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
        strata, most = len(rows.sizes), int(rows.sizes.max())
        # Pages that are never written cost nothing, so the steps need not be counted first.
        edges, lower, upper = np.empty((3, len(rows.values) + strata))
        starts = np.zeros(strata + 1, np.int64)
        given = kernel_form(rows.values), kernel_form(rows.starts)
        events = kernel_form(positives.values), kernel_form(positives.starts)
        work = np.empty((8, most + 2), np.int64)
        _fill_steps(*given, *events, work, edges, starts, lower, upper)
        kept, steps = slice(starts[-1]), slice(starts[-1] + strata)
        return cls(
            SortedScores(edges[kept].copy(), starts), lower[steps].copy(), upper[steps].copy()
        )

    def rounded(self, precision: Precision) -> Steps:
        """Return the steps for scores of a narrower type, so that ties with the hold-out hold."""
        edges = replace(self.edges, values=round_to(self.edges.values, precision))
        return replace(self, edges=edges)

    def kernel_arrays(self) -> StepArrays:
        given = self.edges.values, self.edges.starts, self.lower, self.upper
        edges, starts, lower, upper = map(kernel_form, given)
        return edges, starts, lower, upper


@kernel(seconds_a_value=7e-6)
def _fill_steps(
    scores: Floats,
    starts: Integers,
    positives: Floats,
    positive_starts: Integers,
    work: Integers,
    edges: Floats,
    edge_starts: Integers,
    lower: Floats,
    upper: Floats,
) -> None:
    """Fill in the last four. `work` has eight rows, each as long as a stratum and two more."""
    x, y, back_x, back_y, run, back_run = work[0], work[1], work[2], work[3], work[4], work[5]
    kept = 0
    for stratum in range(len(starts) - 1):
        first, found, size = starts[stratum], positive_starts[stratum], 0
        x[0] = y[0] = 0  # the rows and the positives up to each distinct score
        for row in range(first, starts[stratum + 1]):
            if row + 1 == starts[stratum + 1] or scores[row + 1] != scores[row]:
                while found < positive_starts[stratum + 1] and positives[found] <= scores[row]:
                    found += 1
                size += 1
                x[size], y[size] = row + 1 - first, found - positive_starts[stratum]
        # A new negative is a new positive once the order and the labels are both reversed.
        for place in range(size + 1):
            back_x[size - place], back_y[size - place] = -x[place], y[place] - x[place]
        _to_slopes(back_x, back_y, back_run, size, work[6], work[7])
        _to_slopes(x, y, run, size, work[6], work[7])
        for place in range(size + 1):
            low = (back_run[size - place] - back_y[size - place]) / back_run[size - place]
            high, step = y[place] / run[place], kept + stratum
            if place == 0:
                lower[step], upper[step] = low, high
            elif low != lower[step] or high != upper[step]:
                edges[kept] = scores[first + x[place] - 1]
                lower[step + 1], upper[step + 1] = low, high
                kept += 1
        edge_starts[stratum + 1] = kept


@kernel
def _to_slopes(
    x: Integers, y: Integers, run: Integers, last: int, hull_x: Integers, hull_y: Integers
) -> None:
    """Find the fit of a new positive after each point of the totals, as a rise over a `run`.

    The rise replaces `y`. The new row moves the points before it by (−1, −1). The stack holds the
    hull from the row's own segment onwards, with its left end on top. All is in whole numbers,
    so ties are exact.
    """
    top = -1
    for point in range(last, -1, -1):
        top = _push(hull_x, hull_y, top, x[point], y[point])
    for point in range(last + 1):
        new_x, new_y = x[point] - 1, y[point] - 1
        if point == 0:
            top = _push(hull_x, hull_y, top, new_x, new_y)
        elif (new_y - hull_y[top]) * run[point - 1] < (new_x - hull_x[top]) * y[point - 1]:
            top = _push(hull_x, hull_y, top - 1, new_x, new_y)
        y[point], run[point] = hull_y[top - 1] - hull_y[top], hull_x[top - 1] - hull_x[top]


@kernel
def _push(hull_x: Integers, hull_y: Integers, top: int, x: int, y: int) -> int:
    """Put a point on the left of a lower hull, drop those that it hides, and return the top."""
    while top > 0 and (
        (hull_y[top] - y) * (hull_x[top - 1] - x) >= (hull_y[top - 1] - y) * (hull_x[top] - x)
    ):
        top -= 1
    hull_x[top + 1], hull_y[top + 1] = x, y
    return top + 1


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
