"""Label sets for the abstained rows, with coverage *given* that a row was abstained."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from demur.base.errors import InputError
from demur.base.text import percent
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Mask, Matrix, kernel_form
from demur.selection.scoring import Scoring
from demur.sets.probabilities import Probabilities
from demur.sets.result import PredictionSets
from demur.sets.scores import Method, ScoreRecord, score_for


@dataclass(frozen=True)
class AbstainedSets:
    """How labels are scored for sets, and the score of each calibration row's true label."""

    probabilities: Probabilities
    score: ScoreRecord
    true_scores: Floats

    @classmethod
    def of(
        cls, method: Method, scoring: Scoring, matrix: Matrix, truth: Codes, kept: Mask
    ) -> "AbstainedSets":
        if not scoring.is_matrix:
            raise InputError("Sets need a probability for every class, not one confidence a row.")
        reader = Probabilities(scoring.classes, scoring.columns, scoring.precision, scoring.logits)
        score, found = score_for(method).over(scoring.classes), np.empty(matrix.rows)

        def score_block(rows: slice) -> None:
            block = reader.block(matrix, rows)
            found[rows] = score.of_truth(block, np.maximum(truth[rows], 0))
            found[rows][np.isnan(block.top) | (truth[rows] < 0)] = np.inf

        map_blocks(score_block, matrix.rows, matrix.width)
        return cls(reader, ScoreRecord.of(score), found[kept])

    @cached_property
    def _has_ties(self) -> bool:
        return len(np.unique(self.true_scores)) < len(self.true_scores)

    def predict(
        self, matrix: Matrix, predicted: Codes, bucket: Codes, limits: Floats, promise: str
    ) -> PredictionSets:
        """Return each row's predicted label, and the others within its bucket's limit."""
        reader, score = self.probabilities, self.score.rebuilt()
        mask = np.empty((matrix.rows, len(reader.classes)), bool)
        if rounding := reader.rounding(matrix, self._has_ties):
            limits = score.widened(limits, rounding)

        def fill(rows: slice) -> None:
            block, own = reader.block(matrix, rows), mask[rows]
            choice, never = kernel_form(bucket[rows]), np.full_like(block.top, np.inf)
            score.fill(block, kernel_form(limits[:, None]), choice, never, own)
            own[np.arange(len(own)), np.maximum(predicted[rows], 0)] = True
            unscored = np.isnan(block.top) & (limits[choice] > -np.inf)
            own[unscored | (limits[choice] == np.inf)] = True

        map_blocks(fill, *mask.shape)
        return PredictionSets(mask, reader.classes.array, promise)


def sets_promise(alpha: Fraction) -> str:
    return (
        f"Each row left for review has a set of labels. Over many hold-outs and batches, at least "
        f"{percent(1 - alpha)} of those sets hold the true label, in each group."
    )
