"""The shift check for estimators that have no hold-out.

A training row's output comes from a model that never saw it. So that like meets like, each new row
is read by the model of a training row drawn at random, never by a model of all the rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.estimators.models import probabilities
from demur.estimators.rows import chunks, row_count, take
from demur.inputs.arrays import Codes, Floats, Integers, kernel_form
from demur.inputs.strata import Groups, Segments
from demur.inputs.top import find_top
from demur.sets.comparison import SetComparison
from demur.sets.probabilities import Probabilities
from demur.shift.check import ColumnComparison, Columns, judge


def partners(training_rows: int, new_rows: int) -> Integers:
    """Return a training row for each new row."""
    return np.random.default_rng(0).integers(training_rows, size=new_rows)


def _one_segment(rows: int) -> Codes:
    return np.zeros(rows, np.int32)


def _likeliest(chances: Floats) -> tuple[Floats, Codes]:
    top, predicted = np.empty(len(chances)), np.empty(len(chances), np.int32)
    find_top(kernel_form(chances), predicted, top)
    return top, predicted


class PredictionWatch:
    def __init__(self, own: Floats) -> None:
        self._rows, segment = len(own), _one_segment(len(own))
        self._comparison = ColumnComparison.of(["predictions"], [own], segment, Segments())

    def note(self, predictions: Floats, allow_shift: bool) -> str | None:
        """Raise ShiftError for a large difference, or return a sentence on a small one."""
        segment = _one_segment(len(predictions))

        def read(stride: int) -> Columns:
            return [predictions[::stride]]

        return judge(self._comparison, read, segment, Segments(), self._rows, allow_shift)


@dataclass(frozen=True)
class ClassWatch:
    comparison: SetComparison
    classes: Any
    models: list[Any]
    fold_of_row: Codes

    @staticmethod
    def compare(own: Floats, truth: Codes, reader: Probabilities, groups: Groups) -> SetComparison:
        """Return the training rows' side of the check, from their out-of-fold probabilities."""
        columns, segment = _likeliest(own), _one_segment(len(own))
        cell = groups.of_class[truth]
        return SetComparison.of(columns, reader.classes, groups, Segments(), segment, cell)

    def note(self, X: Any, allow_shift: bool) -> str | None:
        def read(stride: int) -> Columns:
            sample = X if stride == 1 else take(X, np.arange(0, row_count(X), stride))
            parts = [self._read(part) for _, part in chunks(sample, len(self.classes))]
            return [np.concatenate(column) for column in zip(*parts, strict=True)]

        segment, rows = _one_segment(row_count(X)), len(self.fold_of_row)
        return judge(self.comparison, read, segment, Segments(), rows, allow_shift)

    def _read(self, X: Any) -> Columns:
        chances = np.empty((row_count(X), len(self.classes)))
        folds = self.fold_of_row[partners(len(self.fold_of_row), len(chances))]
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            chances[rows] = probabilities(self.models[fold], take(X, rows), self.classes)
        return _likeliest(chances)
