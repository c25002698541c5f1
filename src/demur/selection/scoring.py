"""From a classifier's outputs to a class and one score a row: PSP's pre-classification."""

from dataclasses import dataclass

import numpy as np

from demur.base.kernels import kernel
from demur.base.lanes import each, either, larger
from demur.base.threads import map_blocks
from demur.inputs.arrays import (
    ArrayLike,
    Codes,
    Floats,
    Precision,
    kernel_form,
    narrowest,
    round_to,
)
from demur.inputs.factorize import factorize, look_up
from demur.inputs.labels import MISSING, Labels
from demur.inputs.outputs import ModelOutputs, OutputFormat
from demur.inputs.top import find_top, pick, row_sums
from demur.inputs.values import lacks_value


@dataclass(frozen=True)
class Scored:
    """Each row's predicted class, as a code into `labels`, and its score: NaN if set aside.

    Where those come from a refinement, `raw` holds the model's own. Open `values` are as given.
    """

    predicted: Codes
    score: Floats
    labels: Labels
    precision: Precision
    raw: Scored | None = None
    values: ArrayLike | None = None

    @property
    def relabelled(self) -> int:
        return 0 if self.raw is None else int((self.predicted != self.raw.predicted).sum())


def uses_log_odds(form: OutputFormat) -> bool:
    return form.logits and form.width > 1


def score_rows(
    outputs: ModelOutputs, precision: Precision = "float64", narrow: bool = True
) -> Scored:
    """Score each row: if `narrow`, in the narrowest of three precisions, so that ties hold."""
    form, matrix, predicted = outputs.format, outputs.matrix, outputs.inputs.get("predicted")
    labels, codes, score = form.classes, np.empty(matrix.rows, np.int32), np.empty(matrix.rows)
    if form.open_values:
        codes[:] = 0
        if predicted is not None:
            codes[lacks_value(predicted, "predicted", matrix.rows)] = MISSING
    elif predicted is not None:
        codes, distinct = factorize(predicted, "predicted", matrix.rows)
        # A new label is never accepted, but its rows count in m. Setting them aside would treat the
        # batch unlike the hold-out, whose labels are all known, and break the guarantee.
        labels = labels.extended(distinct) if form.open_classes else labels
        codes = look_up(labels.codes(distinct), codes)
    precision = narrowest(precision, outputs.precision)
    narrowed, as_odds = narrow and precision != matrix.precision, uses_log_odds(form)

    def score_block(rows: slice) -> None:
        block, own = matrix.block(rows), codes[rows]
        if narrowed and as_odds:
            block = round_to(block, precision)
        if predicted is None and form.width > 1:
            find_top(block, own, score[rows])
        else:
            score[rows] = pick(block, own) if form.width > 1 else block[:, 0]
            score[rows][own < 0] = np.nan
        if as_odds:
            score[rows] = log_odds(block, own)
        elif narrowed:
            score[rows] = round_to(score[rows], precision)

    map_blocks(score_block, matrix.rows, matrix.width)
    return Scored(codes, score, labels, precision, values=predicted if form.open_values else None)


def log_odds(logits: Floats, columns: Codes) -> Floats:
    """Return log(p / (1 − p)) of each row's column. Unlike p, it does not saturate into ties."""
    others, odds = np.empty(logits.shape), np.empty(len(logits))
    _against_best_other(kernel_form(logits), columns, others, odds)
    np.exp(others, out=others)
    return np.asarray(odds - np.log(row_sums(others)))


@kernel
def _against_best_other(logits: Floats, columns: Codes, others: Floats, gaps: Floats) -> None:
    floor = -700.0  # adds nothing to a sum that holds exp(0), and keeps exp on its fast path
    for row in each(len(logits)):
        own, best, is_missing = columns[row], -np.inf, columns[row] < 0
        for column in range(logits.shape[1]):
            value = np.float64(logits[row, column])
            is_missing |= np.isnan(value)
            best = larger(best, either(column == own, -np.inf, value))
        for column in range(logits.shape[1]):
            others[row, column] = larger(floor, np.float64(logits[row, column]) - best)
        place = np.uint32(np.maximum(own, 0))
        others[row, place] = floor
        gaps[row] = either(is_missing, np.nan, np.float64(logits[row, place]) - best)
