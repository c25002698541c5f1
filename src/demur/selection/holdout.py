"""What a selector keeps of the hold-out: a predicted class, a true class and a score a row."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from demur.core.arrays import Codes, Floats, Matrix, Precision, round_to
from demur.core.draws import checked_seed
from demur.core.errors import InputError
from demur.core.grouping import By, Groups, Segments
from demur.core.limits import check_holdout_rows
from demur.core.text import some
from demur.selection.layout import Layout
from demur.selection.scoring import Scoring


@dataclass(frozen=True)
class HoldOut:
    """The calibration rows, less the `set_aside` that have no score or no known predicted class.

    Log-odds cannot be narrowed after the fact, so those of float64 logits are kept a second
    time, as `float32_score`, worked out from the narrowed logits.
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
        seed: int,
    ) -> "HoldOut":
        matrix = Matrix(scores)
        check_holdout_rows(matrix.rows)
        scoring, truth = Scoring.of_holdout(matrix, y, classes, predicted, bool(logits))
        groups = Groups.from_by(by, scoring.classes, keep_rest=scoring.open_classes)
        all_segments, segment = Segments.of_holdout(segments, matrix.rows, len(groups))
        rows = scoring.score(matrix, predicted)
        usable = ~np.isnan(rows.score)
        if not usable.any():
            raise InputError(
                "No hold-out row has both a score and a predicted label that is one of the "
                f"classes {some(scoring.classes.values)}."
            )
        float32_score = None
        if scoring.uses_log_odds and scoring.precision == "float64":
            narrowed = scoring.score(matrix, predicted, "float32").score
            float32_score = np.where(np.isnan(narrowed), rows.score, narrowed)[usable]
        return cls(
            scoring,
            Layout(groups, all_segments),
            checked_seed(seed),
            int(matrix.rows - usable.sum()),
            rows.predicted[usable],
            truth[usable],
            segment[usable],
            rows.score[usable],
            float32_score,
        )

    @property
    def wrong(self) -> Any:
        return self.predicted != self.truth

    @cached_property
    def cell(self) -> Codes:
        classes = len(self.scoring.classes)
        return self.layout.cells(self.predicted, self.score, self.segment, classes)

    @cached_property
    def fingerprint(self) -> str:
        parts = self.score, self.cell, self.wrong
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

    def score_in(self, precision: Precision) -> Floats:
        """Return the scores as a batch of this precision would have had them."""
        if not self.scoring.uses_log_odds:
            return round_to(self.score, precision)
        if precision == "float64" or self.float32_score is None:
            return self.score
        return self.float32_score
