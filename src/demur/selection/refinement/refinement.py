"""Splitting the hold-out, and applying what one part of it taught to any other rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.core.arrays import Codes, Mask, Matrix, narrowest, round_to
from demur.core.blocks import map_blocks
from demur.core.errors import InputError
from demur.core.text import counted
from demur.selection.refinement.extra import Extra, extra_matrix
from demur.selection.refinement.judge import Judge
from demur.selection.scoring import Scored, Scoring

FEWEST_ROWS = 1_000
# Keeps the split apart from a shuffle that the user, or a rule, made with the same seed.
_STREAM = 0x5EF1E


@dataclass(frozen=True)
class Refinement:
    """What was learnt, and from how many rows. `model` is None if the hold-out was too small."""

    extra: Extra | None
    learnt_rows: int
    model: Judge | None

    @classmethod
    def learn(
        cls,
        scoring: Scoring,
        matrix: Matrix,
        predicted: Any,
        truth: Codes,
        segment: Codes,
        extra: Any,
        seed: int,
    ) -> tuple["Refinement", Mask]:
        """Return the refinement, and which rows it has not seen: only those may calibrate."""
        form = None if extra is None else Extra.of_holdout(extra)
        columns = extra_matrix(form, extra, matrix.rows)
        unseen = np.ones(matrix.rows, bool)
        if matrix.rows < FEWEST_ROWS:
            return cls(form, 0, None), unseen
        part = np.random.default_rng([seed, _STREAM]).permutation(matrix.rows)[: matrix.rows // 4]
        unseen[part] = False
        raw = scoring.score(matrix, predicted, "float32")
        features = _features(form, raw, columns, slice(None))
        model = Judge.learn(features[part], raw.predicted[part] == truth[part])
        return cls(form, len(part), model), unseen

    def score(
        self, scoring: Scoring, matrix: Matrix, predicted: Any, segment: Codes, extra: Any
    ) -> Scored:
        """Relabel and score each row, from that row alone."""
        columns = extra_matrix(self.extra, extra, matrix.rows)
        if (model := self.model) is None:
            return scoring.score(matrix, predicted)
        _check_precision(matrix, scoring)
        if columns is not None and self.extra is not None:
            _check_precision(columns, self.extra)
        raw = scoring.score(matrix, predicted, "float32")
        score = np.empty(matrix.rows)

        def score_block(rows: slice) -> None:
            score[rows] = model.score(_features(self.extra, raw, columns, rows))

        map_blocks(score_block, matrix.rows, 8)
        score[np.isnan(raw.score)] = np.nan
        return Scored(raw.predicted, score, raw.labels, raw.precision, raw)

    def note(self, calibration_rows: int, relabelled: int) -> str:
        """Word what was done, for the summary."""
        if self.model is None:
            return (
                f"Not refined: that takes at least {FEWEST_ROWS:,} hold-out rows. This hold-out "
                "was used whole, with the model's own labels and scores."
            )
        return (
            f"Refined: {self.learnt_rows:,} hold-out rows were learnt from, and the other "
            f"{calibration_rows:,} calibrate. That relabelled {counted(relabelled, 'batch row')}."
        )


def _features(form: Extra | None, raw: Scored, extra: Matrix | None, rows: slice) -> Any:
    columns = [raw.score[rows, None]]
    if extra is not None and form is not None:
        columns.append(round_to(extra.block(rows, np.float32), form.precision))
    return np.hstack(columns)


def _check_precision(matrix: Matrix, holdout: Scoring | Extra) -> None:
    """Refuse numbers rounded more coarsely than those that the calibration rows were scored on."""
    expected = narrowest(holdout.precision, "float32")
    if matrix.rows and narrowest(matrix.precision, expected) != expected:
        raise InputError(
            f"{matrix.name} is in {matrix.precision}, but the hold-out's were in "
            f"{holdout.precision}, so a refined selector would rank the same row differently. "
            f"Make the selector from {matrix.precision} too."
        )
