"""From a model's outputs to a predicted class and one score a row: PSP's pre-classification."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.base.errors import InputError, check_both_have
from demur.base.intrinsics import larger
from demur.base.kernels import kernel
from demur.base.text import some
from demur.base.threads import map_blocks
from demur.inputs.arrays import Codes, Floats, Matrix, Precision, kernel_form, narrowest, round_to
from demur.inputs.classes import (
    align_columns,
    given_classes,
    holdout_classes,
    is_numbered,
    true_codes,
)
from demur.inputs.factorize import factorize, look_up
from demur.inputs.labels import Labels
from demur.inputs.top import find_top


@dataclass(frozen=True)
class Scored:
    """Each row's predicted class, as a code into `labels`, and its score: NaN if set aside.

    Where those come from a refinement, `raw` holds the model's own.
    """

    predicted: Codes
    score: Floats
    labels: Labels
    precision: Precision
    raw: "Scored | None" = None

    @property
    def relabelled(self) -> int:
        return 0 if self.raw is None else int((self.predicted != self.raw.predicted).sum())


@dataclass(frozen=True)
class Scoring:
    """The form of the hold-out's outputs, which every batch must share.

    With a label and a confidence but no list of classes, `open_classes` is set. A label that is
    new in the batch is then never accepted, but its rows still count in m. Setting them aside would
    treat the batch unlike the hold-out, whose labels are all known, and break the guarantee.
    """

    classes: Labels
    columns: tuple[Hashable, ...] | None
    is_matrix: bool
    takes_predicted: bool
    open_classes: bool
    logits: bool
    precision: Precision

    @classmethod
    def of_holdout(
        cls, scores: Matrix, y: Any, classes: Any, predicted: Any, logits: bool
    ) -> tuple["Scoring", Codes]:
        """Return the form of these outputs, and the code of each true label."""
        is_matrix, columns = scores.width > 1, None
        if is_matrix:
            labels, columns = holdout_classes(scores, classes)
        elif predicted is None:
            raise InputError(
                "scores has one number a row, which could be a confidence or the probability of "
                "one class. For a confidence, pass the model's labels as predicted=. For the "
                "probability p of the second of two classes, pass the two columns [1 - p, p]."
            )
        elif classes is None:
            labels = _labels_in_use(y, predicted, scores.rows)
        else:
            labels = given_classes(classes)
        is_open = not is_matrix and classes is None
        scoring = cls(
            labels, columns, is_matrix, predicted is not None, is_open, logits, scores.precision
        )
        numbered = is_matrix and is_numbered(scores, classes)
        return scoring, true_codes(y, labels, scores.rows, numbered=numbered)

    @property
    def uses_log_odds(self) -> bool:
        return self.logits and self.is_matrix

    def batch_matrix(self, scores: Any, predicted: Any) -> Matrix:
        """Check that a batch has the hold-out's form, and put its columns in the same order."""
        check_both_have("predicted labels", self.takes_predicted, predicted is not None)
        matrix = Matrix(scores)
        if self.is_matrix:
            align_columns(matrix, self.classes, self.columns)
        elif matrix.width != 1:
            raise InputError(
                f"scores has {matrix.width:,} columns, but the hold-out had one confidence a row."
            )
        return matrix

    def score(
        self, matrix: Matrix, predicted: Any, precision: Precision = "float64", narrow: bool = True
    ) -> Scored:
        """Score each row: if `narrow`, in the narrowest of three precisions, so that ties hold."""
        precision = narrowest(precision, self.precision, matrix.precision)
        labels, codes = self.classes, np.empty(matrix.rows, np.int32)
        if predicted is not None:
            codes, distinct = factorize(predicted, "predicted", matrix.rows)
            labels = labels.extended(distinct) if self.open_classes else labels
            codes = look_up(labels.codes(distinct), codes)
        score = np.empty(matrix.rows)
        narrowed = narrow and precision != matrix.precision

        def score_block(rows: slice) -> None:
            block = matrix.block(rows)
            if narrowed and self.uses_log_odds:
                block = round_to(block, precision)
            if predicted is None:
                find_top(block, codes[rows], score[rows])
            else:
                _pick(block, codes[rows], score[rows])
            if self.uses_log_odds:
                score[rows] = log_odds(block, codes[rows])
            elif narrowed:
                score[rows] = round_to(score[rows], precision)

        map_blocks(score_block, matrix.rows, matrix.width)
        return Scored(codes, score, labels, precision)


def _labels_in_use(y: Any, predicted: Any, rows: int) -> Labels:
    true, said = factorize(y, "y", rows)[1], factorize(predicted, "predicted", rows)[1]
    labels = Labels.found_in(said, true)
    shared = {*labels.codes(true).tolist()} & {*labels.codes(said).tolist()}
    # A handful of rows, or a single label, may simply be all wrong.
    if rows >= 10 and min(len(true), len(said)) > 1 and max(shared, default=-1) < 0:
        raise InputError(
            f"No true label is ever predicted: y holds {some(true)}, and predicted holds "
            f"{some(said)}. Give both in the same form, such as names for both."
        )
    return labels


@kernel
def _pick(block: Floats, columns: Codes, scores: Floats) -> None:
    for row in range(len(block)):
        column = columns[row] if block.shape[1] > 1 else 0
        scores[row] = block[row, column] if columns[row] >= 0 else np.nan


def log_odds(logits: Floats, columns: Codes) -> Floats:
    """Return log(p / (1 − p)) of each row's column. Unlike p, it does not saturate into ties."""
    others, odds = np.empty(logits.shape), np.empty(len(logits))
    _against_best_other(kernel_form(logits), columns, others, odds)
    np.exp(others, out=others)
    return np.asarray(odds - np.log(_row_sums(others)))


@kernel
def _against_best_other(logits: Floats, columns: Codes, others: Floats, gaps: Floats) -> None:
    floor = -700.0  # adds nothing to a sum that holds exp(0), and keeps exp on its fast path
    # Each step is a pass of its own, with no branch, so that it can be vectorised.
    flat, copied = logits.reshape(-1), others.reshape(-1)
    any_nan = False
    for place in range(len(flat)):
        copied[place] = flat[place]
        any_nan |= np.isnan(flat[place])
    for row in range(len(logits)):
        own = np.uint64(max(columns[row], 0))
        gaps[row], others[row, own] = others[row, own], -np.inf
    for row in range(len(logits)):
        best = -np.inf
        for column in range(logits.shape[1]):
            best = larger(best, others[row, column])
        for column in range(logits.shape[1]):
            others[row, column] -= best
        missing = columns[row] < 0 or (any_nan and np.isnan(logits[row]).any())
        gaps[row] = np.nan if missing else gaps[row] - best
    for place in range(len(copied)):
        copied[place] = copied[place] if copied[place] > floor else floor


@kernel(fastmath={"reassoc"})
def _row_sums(terms: Floats) -> Floats:
    sums = np.empty(len(terms))
    for row in range(len(terms)):
        total = 0.0
        for column in range(terms.shape[1]):
            total += terms[row, column]
        sums[row] = total
    return sums
