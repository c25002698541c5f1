"""Sets that are one unbroken range of grades."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import polars as pl

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.lanes import across, each, either, fold, larger, scan, smaller
from demur.base.text import some
from demur.conformal.results import Origin
from demur.inputs.arrays import Array, Codes, Floats, Integers, Mask
from demur.inputs.classes import given_classes
from demur.inputs.labels import Labels, gather
from demur.sets.probabilities import Probabilities
from demur.sets.result import PredictionSets
from demur.sets.scores import LAC, Score


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GradeRanges(PredictionSets):
    """Sets that run from a `lowest` grade to a `highest`. Both are None for an empty set.

    Attributes:
        lowest, highest: Shape (rows,). The ends of each range.

    Examples:
        >>> import demur
        >>> predictor = demur.SetPredictor([[0.6, 0.3, 0.1]] * 9, [1] * 9, method="ordinal")
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).highest
        array([1])
    """

    grades: Labels
    ends: Codes

    def _fields_of(self, rows: slice | Integers) -> dict[str, Any]:
        return super()._fields_of(rows) | {"ends": self.ends[:, rows]}

    @cached_property
    def lowest(self) -> Array:
        return self.grades.decode(self.ends[0])

    @cached_property
    def highest(self) -> Array:
        return self.grades.decode(self.ends[1])

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame with the columns `set`, `set_size`, `lowest` and `highest`."""
        lowest, highest = (gather(self.grades.values, codes) for codes in self.ends)
        return super().to_frame().with_columns(lowest=lowest, highest=highest)


@dataclass(frozen=True)
class Ordinal(Score):
    """The shortest range that holds every grade above some probability.

    `grades` lists the classes from lowest to highest; numbers need no list. A grade scores as in
    LAC, but a dip between two likelier grades takes the probability of the lesser of them.

    Args:
        grades: Shape (classes,). The classes, from lowest to highest.
        columns: Set by the predictor: the column of each grade.

    Raises:
        InputError: From the predictor, if the grades are not its classes.

    References:
        Sadinle, Lei and Wasserman (2019), "Least Ambiguous Set-Valued Classifiers with Bounded
            Error Levels".

    Examples:
        >>> import demur
        >>> holdout, method = [[0.6, 0.3, 0.1]] * 9, demur.sets.Ordinal([0, 1, 2])
        >>> predictor = demur.SetPredictor(holdout, [1] * 9, method=method)
        >>> predictor.predict([[0.6, 0.3, 0.1]], alpha=0.1).to_list()
        [[0, 1]]
    """

    name = "ordinal"
    offset = LAC.offset
    grades: Sequence[Hashable] | None = None
    # The column of each grade, once the hold-out is known.
    columns: Sequence[int] = ()

    def over(self, classes: Labels) -> Ordinal:
        if self.grades is None:
            return Ordinal(*_by_number(classes))
        columns = classes.codes(given_classes(self.grades, "grades").values)
        columns = columns[columns >= 0]  # a scale may have grades that the model never saw
        if not np.array_equal(np.sort(columns), np.arange(len(classes))):
            raise InputError.about("grades", f"must name each class once: {some(classes.values)}.")
        return Ordinal([classes.values[column] for column in columns], columns.tolist())

    @cached_property
    def _order(self) -> Codes:
        check_has_classes(self.name, self.columns)
        return np.array(self.columns, np.int32)

    def of_all(self, block: Probabilities) -> Floats:
        return _filled_dips(block.values, self._order)

    def widened(self, limits: Floats, rounding: float) -> Floats:
        return LAC().widened(limits, rounding)

    def result(self, mask: Mask, classes: Array, origin: Origin) -> GradeRanges:
        grades, ends = Labels(self.grades or ()), _close_gaps(mask, self._order)
        return GradeRanges(mask, classes, origin=origin, grades=grades, ends=ends)


def check_has_classes(name: str, classes: Sequence[Hashable]) -> None:
    """Refuse a score with a structure where it was never set `over` the classes."""
    if not classes:
        raise InputError(f"The {name} method is for SetPredictor and SplitConformalClassifier.")


def _by_number(classes: Labels) -> tuple[list[Hashable], list[int]]:
    try:
        columns = np.argsort(classes.array.astype(np.float64)).tolist()
    except TypeError, ValueError:
        # The columns' order will not do: a model sorts "high", "low" and "medium" by spelling.
        raise InputError(
            f"The order of the grades {some(classes.values)} is not known.",
            "Name them by numbers or, in Python, list them in order in demur.sets.Ordinal.",
        ) from None
    return [classes.values[column] for column in columns], columns


@kernel
def _filled_dips(values: Floats, order: Codes) -> Floats:
    scores = np.empty(values.shape)
    for row in each(len(values)):
        peak = -np.inf
        for grade in across(0, len(order)):
            column = np.uint64(order[grade])
            scores[row, column] = peak = scan(larger, peak, values[row, column])
        peak = -np.inf
        for grade in across(0, len(order)):
            column = np.uint64(order[len(order) - 1 - grade])
            peak = scan(larger, peak, values[row, column])
            scores[row, column] = -smaller(peak, scores[row, column])
    return scores


@kernel
def span(mask: Mask, row: Any, order: Codes) -> tuple[Any, Any]:
    """Return the first and last place in `order` that a row marks, or −1 for both."""
    first, last = len(order), -1
    for place in across(0, len(order)):
        is_marked = mask[row, np.uint64(order[place])]
        first = fold(np.minimum, first, either(is_marked, place, len(order)))
        last = fold(np.maximum, last, either(is_marked, place, -1))
    return np.minimum(first, last), last


@kernel
def mark_places(mask: Mask, row: Any, order: Codes, start: Any, stop: Any) -> None:
    for place in across(start, stop):
        mask[row, np.uint64(order[np.uint64(place)])] |= (start <= place) & (place < stop)


@kernel
def _close_gaps(mask: Mask, order: Codes) -> Codes:
    """Fill the gaps that thresholds by class or ties can leave, and return each range's ends."""
    ends = np.empty((2, len(mask)), np.int32)
    for row in each(len(mask)):
        first, last = span(mask, row, order)
        ends[0, row], ends[1, row] = first, last
        mark_places(mask, row, order, first + 1, last)
    return ends
