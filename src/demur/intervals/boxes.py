"""Intervals for several targets that all hold at once."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from demur.base.errors import InputError, check_both_have
from demur.base.levels import Level, exact_level
from demur.base.ranks import conformal_ranks
from demur.base.text import counted, percent
from demur.base.threads import map_blocks
from demur.conformal.batch import Batch, check_amounts, check_finite
from demur.conformal.calibration import Calibration, Thresholds, named_groups
from demur.conformal.predictor import SplitPredictor, Terms
from demur.conformal.results import CoverageResult, Findings, Origin, promise
from demur.inputs.arrays import Codes, Floats, Matrix, check_length, kernel_form
from demur.inputs.limits import check_holdout_rows
from demur.inputs.sorted_scores import find_places
from demur.inputs.strata import REST, Alpha, Segments
from demur.intervals.residuals import NO_SCALE, UNBOUNDED, Outputs, fill_bounds, tail_scores
from demur.intervals.result import Intervals, IntervalSummary, width_text
from demur.shift.check import ColumnComparison, Columns, Reader

if TYPE_CHECKING:
    import polars as pl

MOST_TARGETS_SHOWN = 8


class BoxSummary(IntervalSummary):
    kind = "boxes"
    everything = "an unbounded box"
    other_cause = "too few for this many targets at this level"

    def measures(self, totals: Floats) -> dict[str, Any]:
        """`mean_widths` has one entry a target, over the bounded boxes."""
        rows, infinite = int(totals[0]), int(totals[1])
        means = (totals[2:] / (rows - infinite)).tolist() if rows > infinite else None
        return {"rows": rows, "mean_widths": means, "infinite": infinite}

    def headline(self) -> str:
        rows, means, infinite = self.overall.values()
        sides = f", {_sides(means)} on average" if means else ""
        unbounded = f", and {infinite:,} unbounded" if infinite else ""
        return f"{counted(rows - infinite, 'box', 'boxes')}{sides}{unbounded}."

    def worded(self, measures: dict[str, Any]) -> dict[str, str]:
        return {"mean widths": _sides(measures["mean_widths"] or [None])}


def _sides(widths: list[Any]) -> str:
    more = " × …" * (len(widths) > MOST_TARGETS_SHOWN)
    return " × ".join(map(width_text, widths[:MOST_TARGETS_SHOWN])) + more


@dataclass(frozen=True, repr=False, eq=False)
class Boxes(CoverageResult):
    """Bounds as rows × targets. `boxes[target]` gives one target's `Intervals`."""

    lower: Floats
    upper: Floats
    targets: tuple[Hashable, ...]
    promise: str = ""

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, target: Hashable) -> Intervals:
        column = {name: column for column, name in enumerate(self.targets)}[target]
        return Intervals(self.lower[:, column], self.upper[:, column])

    def to_frame(self) -> "pl.DataFrame":
        """Return a Polars frame with the columns `<target>_lower` and `<target>_upper`."""
        import polars as pl

        ends = {"lower": self.lower, "upper": self.upper}
        named = enumerate(self.targets)
        return pl.DataFrame({f"{name}_{e}": ends[e][:, at] for at, name in named for e in ends})

    def _totals(self, segments: Codes, segment_count: int) -> Floats:
        widths = self.upper - self.lower
        infinite = np.isinf(widths).any(axis=1)
        widths[infinite] = 0
        columns = (None, infinite, *widths.T)
        return np.column_stack([np.bincount(segments, one, segment_count) for one in columns])

    @cached_property
    def summary(self) -> BoxSummary:
        return self._summary(BoxSummary, self.promise)


@dataclass(frozen=True)
class BoxState:
    """Each target's errors are a group of `calibration`. `worst` holds each row's highest rank."""

    outputs: Outputs
    calibration: Calibration
    worst: Calibration
    comparison: ColumnComparison


class BoxPredictor(SplitPredictor[BoxSummary], state=BoxState):
    """Gives each row a box that holds all of its true values with probability ≥ 1 − alpha.

    The probability is over the hold-out and the row, which must be exchangeable. A row scores the
    highest rank of its errors, each among its own target's. So units do not matter, and errors
    that rise together are paid for once. The box is never wider than Bonferroni's.

    Args:
        predictions: Rows × targets, for a hold-out that the model did not train on.
        y: The true values, in the same shape. A frame with the same names is matched by name.
        scale: How large an error is expected, as one number a row or as rows × targets.
        segments: One key a row. Coverage then holds in each segment.

    >>> errors = np.arange(1, 100)[:, None] * [1, 10]
    >>> BoxPredictor(np.zeros((99, 2)), errors).predict([[0, 0]], alpha=0.1).upper
    array([[ 91., 910.]])
    """

    _state: BoxState
    _summary_type = BoxSummary

    def __init__(
        self, predictions: Any, y: Any, *, scale: Any = None, segments: Any = None
    ) -> None:
        matrix = Matrix(predictions, "predictions")
        check_holdout_rows(matrix.rows)
        outputs = Outputs.of_holdout(matrix, scale)
        targets = named_groups(outputs.columns or range(matrix.width))
        found, segment = Segments.of_holdout(segments, matrix.rows, len(targets))
        centres = matrix.block(slice(None), np.float64)
        truth = _per_target(y, "y", outputs, matrix.rows)
        check_finite(centres, "predictions")
        check_finite(truth, "y")
        scale = _scale(scale, outputs, matrix.rows, holdout=True)
        errors = np.maximum(*tail_scores(Matrix(centres.ravel()), truth.ravel(), scale))
        cells = _cells(segment, len(targets))
        calibration = Calibration.of(errors, cells, targets, found)

        places, ordered = np.empty(len(errors), np.int32), calibration.scores
        find_places(ordered.values, ordered.starts, errors, cells, places)
        smaller = (places - ordered.starts[cells]).reshape(centres.shape).max(axis=1)
        worst = Calibration.of(smaller.astype(np.float64), segment, named_groups([REST]), found)
        names = [f"predictions of {target!r}" for target in targets.names.values]
        comparison = ColumnComparison.of(names, _compared(matrix, 1), segment, found)
        self._state = BoxState(outputs, calibration, worst, comparison)

    def predict(
        self,
        predictions: Any,
        alpha: Level,
        *,
        scale: Any = None,
        segments: Any = None,
        allow_shift: bool = False,
    ) -> Boxes:
        """Return a box for each row, which misses some true value at most `alpha` of the time."""
        found = self._predict(predictions, scale, segments, self._terms(alpha, None))
        return self._as_whole(*found, allow_shift)

    def predict_block(
        self, predictions: Any, alpha: Level, *, scale: Any = None, segments: Any = None
    ) -> Boxes:
        """Predict part of a batch. Add up the results' `counts`, and pass them to `summarise`."""
        return self._as_part(*self._predict(predictions, scale, segments, self._terms(alpha, None)))

    def _predict(
        self, predictions: Any, scale: Any, segments: Any, terms: Terms
    ) -> tuple[Boxes, Reader]:
        outputs = self._state.outputs
        matrix, width = outputs.batch(predictions), outputs.width
        batch = Batch.of(matrix, self.calibration, segments)
        scale = _scale(scale, outputs, matrix.rows, holdout=False)
        rounding = self.calibration.rounding(outputs.precision, matrix.precision)
        limits = kernel_form(terms.thresholds.table.reshape(-1, 1))
        lower, upper = np.empty((2, matrix.rows * width))

        # Each target of each row is filled as a row of its own.
        def fill(rows: slice) -> Findings:
            flat = slice(rows.start * width, rows.stop * width)
            centres, cells = matrix.block(rows, np.float64), _cells(batch.segments[rows], width)
            parts = centres.reshape(-1, 1), scale[flat], limits, cells, rounding, UNBOUNDED
            if not fill_bounds(*parts, lower[flat], upper[flat]):
                return Findings()
            given = centres.ravel() + scale[flat] if len(scale) else centres
            return Findings(int((~np.isfinite(given)).reshape(-1, width).any(axis=1).sum()))

        start = Findings(new_segments=batch.new_segments)
        found = sum(map_blocks(fill, matrix.rows, 4 * width), start)
        origin = Origin(terms.thresholds, batch.segments, found)
        bounds = lower.reshape(-1, width), upper.reshape(-1, width)
        boxes = Boxes(*bounds, self.calibration.groups.names.values, terms.promise, origin=origin)
        return boxes, partial(_compared, matrix)

    def _thresholds(self, alpha: Alpha, confidence: Level | None) -> Thresholds:
        level, worst, width = exact_level(alpha), self._state.worst, self._state.outputs.width
        # Ranked along with the new row, a hold-out row may pass one more error than it does now.
        # So the new row may pass `worst + 1` errors, and must not pass the next.
        joint = worst.thresholds(level).table + 2
        bonferroni = conformal_ranks(np.append(worst.scores.sizes, 0), level / width)
        ranks = np.minimum(joint, bonferroni[:, None]).astype(np.int64).repeat(width, axis=1)
        return replace(self.calibration.thresholds(level), chosen=self.calibration.at_ranks(ranks))

    def _promise(self, thresholds: Thresholds) -> str:
        least = percent(1 - thresholds.levels[0])
        return promise(thresholds, f"at least {least} of the boxes hold all of their true values")


def _cells(segment: Codes, width: int) -> Codes:
    targets = np.tile(np.arange(width, dtype=np.int32), len(segment))
    return kernel_form(targets + (segment * width).repeat(width) if segment.any() else targets)


def _compared(predictions: Matrix, stride: int) -> Columns:
    return list(predictions.block(slice(None, None, stride)).T)


def _per_target(values: Any, name: str, outputs: Outputs, rows: int) -> Floats:
    matrix = Matrix(values, name)
    check_length(matrix.rows, name, rows)
    if rows and matrix.width != outputs.width:
        raise InputError(
            f"{name} has {counted(matrix.width, 'column')}, but there are "
            f"{counted(outputs.width, 'target')}."
        )
    if matrix.columns and outputs.columns and set(matrix.columns) == set(outputs.columns):
        matrix.reorder([matrix.columns.index(target) for target in outputs.columns])
    return matrix.block(slice(None), np.float64)


def _scale(scale: Any, outputs: Outputs, rows: int, *, holdout: bool) -> Floats:
    """Return the scale of each target of each row, end to end."""
    check_both_have("a scale", outputs.scaled, scale is not None)
    if scale is None:
        return NO_SCALE
    if Matrix(scale, "scale").width == 1:
        return kernel_form(outputs.scale(scale, rows, holdout=holdout).repeat(outputs.width))
    amounts = _per_target(scale, "scale", outputs, rows)
    check_amounts(amounts, "scale", holdout=holdout)
    return amounts.ravel()
