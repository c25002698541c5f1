"""The shift check for decisions: scores within each cell, and predicted classes within each."""

from dataclasses import dataclass

import numpy as np

from demur.core.arrays import Codes, Floats, Integers, Precision
from demur.core.kernels import kernel
from demur.core.limits import MAX_CELLS
from demur.core.shift import Finding, ShiftCheck, class_mix_findings
from demur.core.sorted_scores import SortedScores
from demur.selection.holdout import HoldOut
from demur.selection.layout import Layout
from demur.selection.scoring import Scoring


@dataclass(frozen=True)
class Comparison:
    """The hold-out's side of the check.

    The shares of the cells themselves are never compared, since the guarantee holds within each.
    `class_mix` is segments × classes, with a last column for labels that are new in the batch.
    It is empty where each group is one class, or where it would be larger than MAX_CELLS.
    """

    scores: ShiftCheck
    class_mix: Integers

    @classmethod
    def of(cls, holdout: HoldOut, precision: Precision) -> "Comparison":
        layout, cell = holdout.layout, holdout.cell
        scores = ShiftCheck.of(SortedScores.of(holdout.score_in(precision), cell, len(layout)))
        shape = len(layout.segments), len(holdout.scoring.classes) + 1
        skipped = layout.groups.by_class or shape[0] * shape[1] > MAX_CELLS
        class_mix = np.zeros((0, 0) if skipped else shape, np.int64)
        _count_classes(holdout.predicted, holdout.segment, cell, class_mix)
        return cls(scores, class_mix)

    def count(
        self, score: Floats, predicted: Codes, segment: Codes, cell: Codes
    ) -> tuple[Integers, Integers]:
        class_mix = np.zeros_like(self.class_mix)
        _count_classes(predicted, segment, cell, class_mix)
        return self.scores.count(score, cell), class_mix

    def findings(
        self, score_bins: Integers, class_mix: Integers, scoring: Scoring, layout: Layout
    ) -> list[Finding]:
        found = self.scores.findings(score_bins, layout.place_of)
        if not class_mix.any():
            return found
        segments, width = class_mix.shape
        group = np.maximum(layout.group_of(width), 0)
        cell_of = (np.arange(segments)[:, None] * len(layout.groups) + group).ravel()
        names = scoring.classes.values
        return found + class_mix_findings(
            self.class_mix.ravel(),
            class_mix.ravel(),
            cell_of,
            lambda entry: repr(names[entry % width]) + layout.place_of(int(cell_of[entry])),
            open_classes=scoring.open_classes,
        )


@kernel
def _count_classes(predicted: Codes, segment: Codes, cell: Codes, counts: Integers) -> None:
    if counts.size:
        for row in range(len(cell)):
            if cell[row] >= 0:
                column = min(predicted[row], counts.shape[1] - 1)
                counts[np.uint32(segment[row]), np.uint32(column)] += 1
