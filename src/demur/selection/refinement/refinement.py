"""Splitting the hold-out, and applying what one part of it taught to any other rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.base.errors import InputError
from demur.base.text import counted
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Integers, Mask, Matrix, narrowest, round_to
from demur.inputs.strata import Groups
from demur.selection.refinement.extra import Extra, extra_matrix
from demur.selection.refinement.features import Rows
from demur.selection.refinement.learning import learn
from demur.selection.refinement.model import Model
from demur.selection.refinement.split import FEWEST_ROWS, Split, judge
from demur.selection.scoring import Scored, Scoring

# The rows that a fit takes at the least, once those with no score are left out.
FEWEST_TO_FIT = 40


@dataclass(frozen=True)
class Refinement:
    """What was learnt, and from how many rows.

    `model` is None if the hold-out was too small to learn from, or nothing better was found.
    """

    extra: Extra | None
    learnt_rows: int
    model: Model | None

    @classmethod
    def learn(
        cls,
        scoring: Scoring,
        groups: Groups,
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
        plain, raw = scoring.score(matrix, predicted), scoring.score(matrix, predicted, "float32")
        inputs = _Inputs(scoring, matrix, raw, segment, form, columns)
        split = Split(matrix.rows, inputs.width, seed)
        size, seen, model = split.first_size, 0, None
        while size > seen:
            # Whatever is decided here, the next size too, depends on the rows in `part` alone.
            part, seen, model = split.order[:size], size, None
            part = part[~np.isnan(raw.score[part])]
            if len(part) < FEWEST_TO_FIT:
                break
            lesson = learn(inputs.take(part), truth[part], scoring.logits)
            wrong = lesson.predicted != truth[part]
            was_wrong = plain.predicted[part] != truth[part]
            is_useful, gain = judge(lesson, wrong, plain.score[part], was_wrong)
            model = lesson.model if is_useful else None
            cells = np.unique(np.c_[groups.of_class[lesson.predicted], segment[part]], axis=0)
            size = split.next_size(size, gain, float(wrong.mean()), len(cells))
        unseen[split.order[:seen]] = False
        return cls(form, seen, model), unseen

    def score(
        self,
        scoring: Scoring,
        matrix: Matrix,
        predicted: Any,
        segment: Codes,
        extra: Any,
        narrow: bool = True,
    ) -> Scored:
        """Relabel and score each row, from that row alone."""
        columns = extra_matrix(self.extra, extra, matrix.rows)
        if (model := self.model) is None:
            return scoring.score(matrix, predicted, narrow=narrow)
        _check_precision(matrix, scoring)
        if columns is not None and self.extra is not None:
            _check_precision(columns, self.extra)
        raw = scoring.score(matrix, predicted, "float32")
        inputs = _Inputs(scoring, matrix, raw, segment, self.extra, columns)
        label, score = raw.predicted.copy(), raw.score.copy()

        def score_block(rows: slice) -> None:
            has_score = ~np.isnan(raw.score[rows])
            for whole, part in zip((label, score), model(inputs.block(rows)), strict=True):
                np.copyto(whole[rows], part, where=has_score)

        map_blocks(score_block, matrix.rows, inputs.width + model.width)
        return Scored(label, score, raw.labels, raw.precision, raw)

    def note(self, calibration_rows: int, relabelled: int) -> str:
        """Word what was done, for the summary."""
        if self.learnt_rows == 0:
            return (
                f"Not refined: the hold-out is too small, as that takes {FEWEST_ROWS:,} rows. It "
                "was used whole, with the model's own labels and scores."
            )
        outcome = f"That relabelled {counted(relabelled, 'row')}."
        if self.model is None:
            outcome = "Nothing beat the model's own labels and scores, so no row was relabelled."
        return (
            f"Refinement learnt from {self.learnt_rows:,} hold-out rows, and the other "
            f"{calibration_rows:,} calibrate. {outcome}"
        )


@dataclass(frozen=True)
class _Inputs:
    """A hold-out or a batch, read in float32 or narrower so that a float64 twin reads the same."""

    scoring: Scoring
    matrix: Matrix
    raw: Scored
    segment: Codes
    form: Extra | None
    extra: Matrix | None

    @property
    def width(self) -> int:
        return self.matrix.width + (0 if self.form is None else self.form.width)

    def block(self, rows: slice) -> Rows:
        scores = _numbers(self.matrix, rows, self.scoring)
        extra = scores[:, :0]
        if self.extra is not None and self.form is not None:
            extra = _numbers(self.extra, rows, self.form)
        return Rows(scores, self.raw.predicted[rows], self.segment[rows], extra)

    def take(self, positions: Integers) -> Rows:
        ascending = np.sort(positions)

        def take_block(rows: slice) -> tuple[Floats, Floats]:
            block = self.block(rows)
            wanted = ascending[slice(*ascending.searchsorted([rows.start, rows.stop]))] - rows.start
            return block.scores[wanted], block.extra[wanted]

        parts = zip(*map_blocks(take_block, self.matrix.rows, self.width), strict=True)
        scores, extra = (np.vstack(part)[ascending.searchsorted(positions)] for part in parts)
        return Rows(scores, self.raw.predicted[positions], self.segment[positions], extra)


def _numbers(matrix: Matrix, rows: slice, holdout: Scoring | Extra) -> Floats:
    return round_to(matrix.block(rows, np.float32), narrowest(holdout.precision, "float32")).astype(
        float
    )


def _check_precision(matrix: Matrix, holdout: Scoring | Extra) -> None:
    """Refuse numbers rounded more coarsely than those that the calibration rows were scored on."""
    expected = narrowest(holdout.precision, "float32")
    if matrix.rows and narrowest(matrix.precision, expected) != expected:
        raise InputError(
            f"{matrix.name} is in {matrix.precision}, but the hold-out's were in "
            f"{holdout.precision}, so a refined selector would rank the same row differently. "
            f"Make the selector from {matrix.precision} too."
        )
