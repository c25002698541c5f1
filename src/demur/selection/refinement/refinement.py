"""Splitting the hold-out, and applying what one part of it taught to any other rows."""

from dataclasses import dataclass

import numpy as np

from demur.base.errors import InputError
from demur.base.text import counted
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Integers, Mask, check_length, narrowest, round_to
from demur.inputs.outputs import ModelOutputs, OutputFormat
from demur.inputs.strata import Strata
from demur.selection.refinement.features import RawRows
from demur.selection.refinement.learning import learn
from demur.selection.refinement.model import ChoiceModel
from demur.selection.refinement.schedule import FEWEST_ROWS, Schedule, judge
from demur.selection.scoring import Scored, score_rows

MAX_EXTRA_COLUMNS = 4_096
# The rows that a fit takes at the least, once those with no score are left out.
FEWEST_TO_FIT = 40


@dataclass(frozen=True)
class Refinement:
    """What was learnt, and from how many rows. `extra` is the format of any extra columns.

    `model` is None if the hold-out was too small to learn from, or nothing better was found.
    """

    extra: OutputFormat | None
    learnt_rows: int
    model: ChoiceModel | None

    @classmethod
    def learn(
        cls, outputs: ModelOutputs, strata: Strata, truth: Codes, segment: Codes, seed: int
    ) -> tuple[Refinement, Mask]:
        """Return the refinement, and which rows it has not seen: only those may calibrate."""
        form = None
        if (extra := outputs.inputs.get("extra")) is not None:
            form = ModelOutputs.of_numbers(extra, {}, "extra").format
            if form.width > MAX_EXTRA_COLUMNS:
                problem = f"has {form.width:,} columns, and must have 1 to {MAX_EXTRA_COLUMNS:,}."
                raise InputError.about("extra", problem)
        columns, unseen = _extra(outputs, form), np.ones(len(outputs), bool)
        if len(outputs) < FEWEST_ROWS:
            return cls(form, 0, None), unseen
        plain, raw = score_rows(outputs), score_rows(outputs, "float32")
        inputs = _Inputs(outputs, columns, raw, segment)
        schedule = Schedule(len(outputs), inputs.width, seed)
        size, seen, model = schedule.first_size, 0, None
        while size > seen:
            # Whatever is decided here, the next size too, depends on the rows in `part` alone.
            part, seen, model = schedule.order[:size], size, None
            part = part[~np.isnan(raw.score[part])]
            if len(part) < FEWEST_TO_FIT:
                break
            lesson = learn(inputs.take(part), truth[part], outputs.format.logits)
            wrong, was_wrong = lesson.predicted != truth[part], plain.predicted[part] != truth[part]
            is_useful, gain = judge(lesson, wrong, plain.score[part], was_wrong)
            model = lesson.model if is_useful else None
            met = np.unique(strata.number(strata.groups.of_class[lesson.predicted], segment[part]))
            size = schedule.next_size(size, gain, float(wrong.mean()), len(met))
        unseen[schedule.order[:seen]] = False
        return cls(form, seen, model), unseen

    def score(self, outputs: ModelOutputs, segment: Codes, narrow: bool = True) -> Scored:
        """Relabel and score each row, from that row alone."""
        columns = _extra(outputs, self.extra)
        if (model := self.model) is None:
            return score_rows(outputs, narrow=narrow)
        for numbers in filter(None, (outputs, columns)):
            numbers.refuse_half_precision(", so a refined selector would rank a row differently")
        raw = score_rows(outputs, "float32")
        inputs = _Inputs(outputs, columns, raw, segment)
        label, score = raw.predicted.copy(), raw.score.copy()

        def score_block(rows: slice) -> None:
            has_score = ~np.isnan(raw.score[rows])
            for whole, part in zip((label, score), model(inputs.block(rows)), strict=True):
                np.copyto(whole[rows], part, where=has_score)

        map_blocks(score_block, len(outputs), 2 * inputs.width + model.width)
        return Scored(label, score, raw.labels, raw.precision, raw, raw.values)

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

    outputs: ModelOutputs
    extra: ModelOutputs | None
    raw: Scored
    segment: Codes

    @property
    def width(self) -> int:
        return self.outputs.format.width + (self.extra.format.width if self.extra else 0)

    def block(self, rows: slice) -> RawRows:
        scores = _numbers(self.outputs, rows)
        extra = _numbers(self.extra, rows) if self.extra else scores[:, :0]
        return RawRows(scores, self.raw.predicted[rows], self.segment[rows], extra)

    def take(self, positions: Integers) -> RawRows:
        ascending = np.sort(positions)

        def take_block(rows: slice) -> tuple[Floats, Floats]:
            block = self.block(rows)
            wanted = ascending[slice(*ascending.searchsorted([rows.start, rows.stop]))] - rows.start
            return block.scores[wanted], block.extra[wanted]

        parts = zip(*map_blocks(take_block, len(self.outputs), self.width), strict=True)
        order = ascending.searchsorted(positions)
        scores, extra = (np.vstack(part, dtype=float)[order] for part in parts)
        return RawRows(scores, self.raw.predicted[positions], self.segment[positions], extra)


def _extra(outputs: ModelOutputs, form: OutputFormat | None) -> ModelOutputs | None:
    if form is None or (extra := outputs.inputs.get("extra")) is None:
        return None
    check_length(len(columns := form.read(extra)), "extra", len(outputs))
    return columns


def _numbers(outputs: ModelOutputs, rows: slice) -> Floats:
    precision = narrowest(outputs.format.precision, "float32")
    return round_to(outputs.matrix.block(rows, np.float32), precision)
