"""Which cell, a group in a segment, each scored row falls in."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import mode
from typing import Any

import numpy as np

from demur.base.kernels import kernel
from demur.inputs.arrays import Codes
from demur.inputs.strata import REST, Groups, Segments
from demur.selection.scoring import Scored

SET_ASIDE = -1
UNSEEN = -2

CellName = tuple[Hashable, Hashable]


@dataclass(frozen=True)
class Placed:
    """Each row's segment and cell, and the rows in each cell that the hold-out lacks."""

    segment: Codes
    cell: Codes
    unseen: Counter[CellName]


@dataclass(frozen=True)
class Layout:
    """The cells: number s · groups + g is group g in segment s."""

    groups: Groups
    segments: Segments

    def __len__(self) -> int:
        return len(self.groups) * len(self.segments)

    def name(self, cell: int) -> CellName:
        segment, group = divmod(cell, len(self.groups))
        return self.groups.names.values[group], self.segments.name(segment)

    def place_of(self, cell: int) -> str:
        """Word a cell for the middle of a sentence."""
        group, segment = self.name(cell)
        parts = [f"the group {group!r}"] * (len(self.groups) > 1)
        parts += [f"the segment {segment!r}"] * (self.segments.names is not None)
        return "".join(f" in {part}" for part in parts)

    def level_of(self, group: Hashable, levels: Sequence[Fraction]) -> Fraction:
        """Return a group's level. A class that is new in the batch gets the most common one."""
        code = self.groups.names.code(group)
        return levels[code] if code >= 0 else mode(levels)

    def group_of(self, classes: int) -> Codes:
        """Return the group of each of this many classes. Those past the hold-out's are new."""
        new = np.arange(len(self.groups.of_class), classes, dtype=np.int32)
        if not self.groups.by_class:
            new[:] = self.groups.names.code(REST)
        return np.concatenate([self.groups.of_class, new])

    def cells(self, predicted: Codes, score: Any, segment: Codes, classes: int) -> Codes:
        """Return each row's cell, or SET_ASIDE, or UNSEEN."""
        cells = np.empty(len(predicted), np.int32)
        shape = len(self.groups), len(self.segments)
        _fill_cells(predicted, score, segment, self.group_of(classes), *shape, cells)
        return cells

    def place(self, rows: Scored, segments: Any) -> Placed:
        """Place a batch."""
        segment, new_segments = self.segments.of_batch(segments, len(rows.score))
        cell = self.cells(rows.predicted, rows.score, segment, len(rows.labels))
        unseen: Counter[CellName] = Counter()
        if new_segments or len(rows.labels) > len(self.groups.of_class):
            lacking, known = cell == UNSEEN, len(self.segments)
            group = self.group_of(len(rows.labels))[rows.predicted[lacking]]
            names = rows.labels if self.groups.by_class else self.groups.names
            keys = segment[lacking].astype(np.int64) * len(names) + group
            for key, times in zip(*np.unique(keys, return_counts=True), strict=True):
                code, group_code = divmod(int(key), len(names))
                name = self.segments.name(code) if code < known else new_segments[code - known]
                unseen[names.values[group_code], name] += int(times)
        return Placed(segment, cell, unseen)


@kernel
def _fill_cells(
    predicted: Codes,
    score: Any,
    segment: Codes,
    group_of: Codes,
    groups: int,
    segments: int,
    cells: Codes,
) -> None:
    for row in range(len(cells)):
        if np.isnan(score[row]):
            cells[row] = SET_ASIDE
        else:
            group = group_of[np.uint32(predicted[row])]
            known = group < groups and segment[row] < segments
            cells[row] = segment[row] * groups + group if known else UNSEEN
