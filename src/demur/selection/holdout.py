"""What a selector keeps of the hold-out: a predicted class, a true class and a score a row."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.text import some
from demur.inputs.arrays import Codes, Floats, Integers, Mask, Matrix, Precision, round_to
from demur.inputs.draws import checked_seed
from demur.inputs.limits import check_holdout_rows
from demur.inputs.strata import By, Groups, Segments
from demur.selection.abstained import AbstainedSets
from demur.selection.layout import Layout
from demur.selection.refinement import Refinement
from demur.selection.scoring import Scored, Scoring
from demur.sets.probabilities import check_logits_precision
from demur.sets.scores import Method


@dataclass(frozen=True)
class HoldOut:
    """The calibration rows, less the `set_aside` that have no score or no known predicted class.

    Log-odds cannot be narrowed after the fact, so those of float64 logits are kept a second
    time, as `float32_score`, worked out from the narrowed logits.

    With a `refinement`, the rows that it learnt from are left out, `predicted` and `score` are
    the refined ones, and `raw_score` is the model's own score.
    """

    scoring: Scoring
    layout: Layout
    seed: int
    set_aside: int
    predicted: Codes
    truth: Codes
    segment: Codes
    score: Floats
    float32_score: Floats | None
    refinement: Refinement | None
    raw_score: Floats | None
    sets: AbstainedSets | None

    @classmethod
    def read(
        cls,
        scores: Any,
        y: Any,
        *,
        classes: Any,
        predicted: Any,
        by: By,
        segments: Any,
        logits: bool,
        refine: bool,
        extra: Any,
        sets: Method | None,
        seed: int,
    ) -> "HoldOut":
        matrix = Matrix(scores)
        check_holdout_rows(matrix.rows)
        scoring, truth = Scoring.of_holdout(matrix, y, classes, predicted, bool(logits))
        groups = Groups.from_by(by, scoring.classes, keep_rest=scoring.open_classes)
        all_segments, segment = Segments.of_holdout(segments, matrix.rows, len(groups))
        seed = checked_seed(seed)
        if refine:
            refinement, unseen = Refinement.learn(
                scoring, groups, matrix, predicted, truth, segment, extra, seed
            )
            rows = refinement.score(scoring, matrix, predicted, segment, extra)
        else:
            _refuse_extra(extra)
            refinement, unseen = None, np.ones(matrix.rows, bool)
            rows = scoring.score(matrix, predicted)
        usable = unseen & ~np.isnan(rows.score)
        if not usable.any():
            raise InputError(
                "No hold-out row has both a score and a predicted label that is one of the "
                f"classes {some(scoring.classes.values)}."
            )
        float32_score = None
        if scoring.uses_log_odds and rows.precision == "float64":
            narrowed = scoring.score(matrix, predicted, "float32").score
            float32_score = np.where(np.isnan(narrowed), rows.score, narrowed)[usable]
        return cls(
            scoring,
            Layout(groups, all_segments),
            seed,
            int(unseen.sum() - usable.sum()),
            rows.predicted[usable],
            truth[usable],
            segment[usable],
            rows.score[usable],
            float32_score,
            refinement,
            None if rows.raw is None else rows.raw.score[usable],
            None if sets is None else AbstainedSets.of(sets, scoring, matrix, truth, usable),
        )

    def score_batch(
        self, scores: Any, predicted: Any, segments: Any, extra: Any, narrow: bool = True
    ) -> Scored:
        """Check a batch's form, and label and score its rows as the calibration rows were."""
        matrix = self.scoring.batch_matrix(scores, predicted)
        if self.scoring.uses_log_odds:
            check_logits_precision(matrix, self.scoring.precision, self._has_ties)
        if self.refinement is None:
            _refuse_extra(extra)
            return self.scoring.score(matrix, predicted, narrow=narrow)
        segment = self.layout.segments.of_batch(segments, matrix.rows)[0]
        return self.refinement.score(self.scoring, matrix, predicted, segment, extra, narrow)

    @cached_property
    def _has_ties(self) -> bool:
        return len(np.unique(self.score)) < len(self.score)

    @property
    def is_refined(self) -> bool:
        return self.raw_score is not None

    @property
    def score_name(self) -> str:
        if self.is_refined:
            return "refined score"
        return "log-odds" if self.scoring.uses_log_odds else "score"

    @property
    def wrong(self) -> Any:
        return self.predicted != self.truth

    @cached_property
    def cell(self) -> Codes:
        classes = len(self.scoring.classes)
        return self.layout.cells(self.predicted, self.score, self.segment, classes)

    @cached_property
    def trusted_classes(self) -> Mask:
        """Which classes may be accepted. With no list of classes, only those predicted here.

        Any other label could be anything, such as a language model's "I cannot tell".
        """
        times = np.bincount(self.predicted, minlength=len(self.scoring.classes))
        return np.asarray((times > 0) | (not self.scoring.open_classes))

    def withheld(self, rows: Scored, cell: Codes) -> Integers:
        """Return the positions of the rows that have a cell, but a label that is not trusted."""
        trusted = np.pad(self.trusted_classes, (0, len(rows.labels) - len(self.trusted_classes)))
        if trusted.all():
            return np.empty(0, np.int64)
        return np.flatnonzero((cell >= 0) & ~trusted[rows.predicted])

    @cached_property
    def fingerprint(self) -> str:
        parts = self.score, self.cell, self.wrong
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

    def score_in(self, precision: Precision) -> Floats:
        """Return the scores as a batch of this precision would have had them."""
        if self.is_refined:
            return self.score
        if not self.scoring.uses_log_odds:
            return round_to(self.score, precision)
        if precision == "float64" or self.float32_score is None:
            return self.score
        return self.float32_score


def _refuse_extra(extra: Any) -> None:
    if extra is not None:
        raise InputError("extra is for a refinement to learn from. Make one with refine=True.")
