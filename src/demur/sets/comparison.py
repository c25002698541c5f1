"""The shift check for sets: each row's highest probability, and which class has it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Integers, Matrix, kernel_form
from demur.inputs.labels import Labels
from demur.inputs.limits import MAX_CELLS
from demur.inputs.sorted_scores import SortedScores
from demur.inputs.strata import Groups, Segments
from demur.inputs.top import find_top
from demur.sets.probabilities import Probabilities
from demur.shift.check import Columns, Profile, place, reference_rows
from demur.shift.histograms import (
    FEWEST_ROWS,
    LARGE_GAP,
    Finding,
    ShiftCheck,
    class_mix_findings,
    count_class_mix,
    shares_differ,
)

FEWEST_ROWS_IN_GROUP = 20


class Likeliest:
    """The highest probability and its class, for every `stride`-th row of a matrix.

    A pass over the matrix must `note` each block, which costs little while it is in the cache.
    """

    def __init__(self, matrix: Matrix, reader: Probabilities, stride: int = 1) -> None:
        self.matrix, self.reader, self.stride = matrix, reader, stride
        rows = -(-matrix.rows // stride)
        self.top, self.predicted = np.empty(rows), np.empty(rows, np.int32)

    def note(self, rows: slice, values: Floats) -> None:
        chosen = kernel_form(values[-rows.start % self.stride :: self.stride])
        part = slice(-(-rows.start // self.stride), -(-rows.stop // self.stride))
        find_top(chosen, self.predicted[part], self.top[part])

    def __call__(self, stride: int = 1) -> tuple[Floats, Codes]:
        """Return what was noted, or make another pass if that lacks some of these rows."""
        if stride % self.stride == 0:
            return self.top[:: stride // self.stride], self.predicted[:: stride // self.stride]
        other = Likeliest(self.matrix, self.reader, stride)
        shape = self.matrix.rows, self.matrix.width
        map_blocks(lambda rows: other.note(rows, self.reader.values(self.matrix, rows)), *shape)
        return other(stride)


@dataclass(frozen=True)
class GroupBins:
    """The hold-out's counts by true group, in the bins of their segment's `row`."""

    row: Codes
    counts: Integers

    @classmethod
    def of(cls, pooled: ShiftCheck, top: Floats, segment: Codes, cell: Codes) -> "GroupBins":
        sizes = np.bincount(cell[cell >= 0], minlength=1)
        cells = np.flatnonzero(sizes >= min(FEWEST_ROWS, sizes.max()))
        row = np.empty(len(sizes), np.int32)
        row[cell[cell >= 0]] = pooled.row_of_cell[segment[cell >= 0]]
        numbering = np.full(len(sizes), len(cells), np.int32)
        numbering[cells] = np.arange(len(cells))
        by_cell = ShiftCheck(numbering, pooled.edges[np.append(row[cells], -1)], pooled.holdout)
        return cls(row[cells], by_cell.count(top, cell)[:-1])

    def least_gap(self, batch: Integers, tests: int) -> float:
        """Return how far the batch lies beyond every group, or 0 if a mix of them explains it."""
        held_below, seen_below = self.counts.cumsum(axis=1), batch[self.row].cumsum(axis=1)
        held, seen = held_below[:, -1:], seen_below[:, -1:]
        real = shares_differ(held_below, held, seen_below, seen, tests)
        # Nothing differs significantly from a few rows, so a rare group would excuse any batch.
        # It excuses only one that looks like those rows.
        real |= held < min(FEWEST_ROWS_IN_GROUP, held.mean() / 2)
        gaps = real * (seen_below / np.maximum(seen, 1) - held_below / held)
        firsts = np.flatnonzero(np.diff(self.row, prepend=-1))
        beyond = (np.minimum.reduceat(sign * gaps, firsts).max() for sign in (1, -1))
        return max(0.0, *beyond)


@dataclass(frozen=True)
class SetComparison:
    """The hold-out's side of the check.

    Where coverage holds for each true group, the groups' shares are free to change. The mix of
    predicted classes is then not compared, and `by_group` is set. `class_mix` is segments ×
    classes, or else empty.
    """

    classes: Labels
    top: ShiftCheck
    class_mix: Integers
    by_group: GroupBins | None

    @classmethod
    def of(
        cls,
        columns: tuple[Floats, Codes],
        classes: Labels,
        groups: Groups,
        segments: Segments,
        segment: Codes,
        cell: Codes,
    ) -> "SetComparison":
        rows = reference_rows(len(segment), len(segments) * len(groups))
        top, predicted = columns[0][rows], columns[1][rows]
        segment, cell = segment[rows], cell[rows]
        pooled = ShiftCheck.of(SortedScores.of(top, segment, len(segments)))
        shape = (len(segments), len(classes))
        if len(groups) > 1 or shape[0] * shape[1] > MAX_CELLS:
            shape = (0, 0)
        by_group = GroupBins.of(pooled, top, segment, cell) if len(groups) > 1 else None
        return cls(classes, pooled, count_class_mix(predicted, segment, predicted, shape), by_group)

    def count(self, columns: Columns, segment: Codes) -> Profile:
        top, predicted = columns
        return self.top.count(top, segment), count_class_mix(
            predicted, segment, predicted, self.class_mix.shape
        )

    def findings(self, profile: Profile, segments: Segments) -> list[Finding]:
        bins, class_mix = profile
        found = self.top.findings(bins, partial(place, segments))
        if found and self.by_group is not None:
            gap = self.by_group.least_gap(bins, 2 * int(self.top.holdout.sum()))
            return [replace(one, large=one.large and gap >= LARGE_GAP) for one in found if gap]
        if not class_mix.any():
            return found
        width = len(self.classes)
        return found + class_mix_findings(
            self.class_mix.ravel(),
            class_mix.ravel(),
            np.arange(class_mix.size) // width,
            lambda at: repr(self.classes.values[at % width]) + place(segments, at // width),
        )
