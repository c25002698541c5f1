"""The shift check for decisions: scores within each cell, and predicted classes within each."""

from dataclasses import dataclass

import numpy as np

from demur.inputs.arrays import Codes, Integers, Precision
from demur.inputs.limits import MAX_CELLS
from demur.inputs.sorted_scores import SortedScores
from demur.selection.counts import Counts
from demur.selection.holdout import HoldOut
from demur.selection.scoring import Scored
from demur.shift.histograms import Finding, ShiftCheck, class_mix_findings, count_class_mix


@dataclass(frozen=True)
class Comparison:
    """The hold-out's side of the check.

    The shares of the cells themselves are never compared, since the guarantee holds within each.
    `class_mix` is segments × classes, with a last column for labels that are new in the batch.
    It is empty where each group is one class, or where it would be larger than MAX_CELLS.
    A refined score can hide a change of scale, so `scores` then checks the model's own as well.
    """

    scores: tuple[ShiftCheck, ...]
    class_mix: Integers

    @classmethod
    def of(cls, holdout: HoldOut, precision: Precision) -> "Comparison":
        layout, cell = holdout.layout, holdout.cell
        scores = tuple(
            ShiftCheck.of(SortedScores.of(score, cell, len(layout)))
            for score in (holdout.raw_score, holdout.score_in(precision))
            if score is not None
        )
        shape = len(layout.segments), len(holdout.scoring.classes) + 1
        skipped = layout.groups.by_class or shape[0] * shape[1] > MAX_CELLS
        class_mix = count_class_mix(
            holdout.predicted, holdout.segment, cell, (0, 0) if skipped else shape
        )
        return cls(scores, class_mix)

    def count(self, rows: Scored, segment: Codes, cell: Codes) -> tuple[Integers, Integers]:
        class_mix = count_class_mix(rows.predicted, segment, cell, self.class_mix.shape)
        scores = (each.score for each in (rows.raw, rows) if each is not None)
        bins = [check.count(score, cell) for check, score in zip(self.scores, scores, strict=True)]
        return np.stack(bins), class_mix


class Comparisons(dict[Precision, Comparison]):
    """The comparison for each precision, made when a batch first needs it."""

    def __init__(self, holdout: HoldOut) -> None:
        self.holdout = holdout

    def __missing__(self, precision: Precision) -> Comparison:
        return self.setdefault(precision, Comparison.of(self.holdout, precision))

    def findings(self, counts: Counts) -> list[Finding]:
        held, layout, scoring = self[counts.precision], self.holdout.layout, self.holdout.scoring
        found: list[Finding] = []
        checks = zip(held.scores, counts.score_bins, ("scores", "refined scores"), strict=False)
        for check, bins, what in checks:
            if not any(finding.large for finding in found):
                found += check.findings(bins, layout.place_of, what, len(held.scores))
        if not counts.class_mix.any():
            return found
        segments, width = counts.class_mix.shape
        group = np.maximum(layout.group_of(width), 0)
        cell_of = (np.arange(segments)[:, None] * len(layout.groups) + group).ravel()
        names = scoring.classes.values
        return found + class_mix_findings(
            held.class_mix.ravel(),
            counts.class_mix.ravel(),
            cell_of,
            lambda entry: repr(names[entry % width]) + layout.place_of(int(cell_of[entry])),
            open_classes=scoring.open_classes,
        )
