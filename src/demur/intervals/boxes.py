"""Intervals for several targets that all hold at once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, overload

import numpy as np
lazy import polars as pl

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.ranks import conformal_ranks
from demur.base.text import counted, number_text
from demur.conformal.calibration import Calibration, CandidateColumns, Thresholds
from demur.conformal.predictor import SplitPredictor, fill_blocks
from demur.conformal.results import CoverageResult, Measures
from demur.inputs.arrays import (
    Array,
    ArrayLike,
    Codes,
    Floats,
    Matrix,
    check_finite,
    check_length,
    kernel_form,
)
from demur.inputs.outputs import ModelOutputs, RowInputs, checked_amounts
from demur.inputs.strata import Alpha, Groups, Strata
from demur.intervals.residuals import UNBOUNDED, band_rounding, fill_bounds, read_scale, tail_scores
from demur.intervals.result import Intervals, IntervalSummary
from demur.protocol.guarantee import Basis, Claim
from demur.protocol.levels import repeated_by_level
from demur.shift.check import ReadSignals, ShiftCheck
from demur.shift.harm import LabelledRows, Signals

MOST_TARGETS_SHOWN = 8


class BoxSummary(IntervalSummary):
    kind = "boxes"
    everything = "an unbounded box"
    other_cause = "too few for this many targets at this level"

    def measures(self, totals: Floats) -> Measures:
        """`mean_widths` has one entry a target, over the bounded boxes."""
        rows, infinite = int(totals[0]), int(totals[1])
        means = (totals[2:] / (rows - infinite)).tolist() if rows > infinite else None
        return {"rows": rows, "mean_widths": means, "infinite": infinite}

    def headline(self) -> str:
        rows, means, infinite = self.overall.values()
        sides = f", {_sides(means)} on average" if means else ""
        unbounded = f", and {infinite:,} unbounded" if infinite else ""
        return f"{counted(rows - infinite, 'box', 'boxes')}{sides}{unbounded}."

    def table_row(self, measures: Measures) -> dict[str, str]:
        return {"mean widths": _sides(measures["mean_widths"] or [None])}


def _sides(widths: Sequence[float | None]) -> str:
    more = " × …" if len(widths) > MOST_TARGETS_SHOWN else ""
    return " × ".join(map(number_text, widths[:MOST_TARGETS_SHOWN])) + more


@dataclass(frozen=True, repr=False, eq=False)
class Boxes(CoverageResult):
    """One box a row. `boxes[target]` gives one target's `Intervals`, and `boxes[:5]` some rows.

    Attributes:
        lower, upper: Shape (rows, targets). The ends.
        targets: The name of each column.

    Examples:
        >>> import demur
        >>> y = [[n, 10 * n] for n in range(1, 100)]
        >>> predictor = demur.BoxPredictor([[0, 0]] * 99, y)
        >>> predictor.predict([[0, 0]], alpha=0.1)[1].widths
        array([1820.])
    """

    summary_type = BoxSummary
    per_row = ("lower", "upper")
    lower: Floats
    upper: Floats
    targets: tuple[Hashable, ...]

    def __len__(self) -> int:
        return len(self.lower)

    @overload  # type: ignore[override]
    def __getitem__(self, key: slice | list[Any] | Array) -> Self: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: Hashable) -> Intervals: ...
    def __getitem__(self, key: Any) -> Self | Intervals:
        if isinstance(key, slice | range) or not isinstance(key, Hashable):
            return super().__getitem__(key)
        column = {name: column for column, name in enumerate(self.targets)}[key]
        intervals = Intervals(self.lower[:, column], self.upper[:, column])
        intervals._take_index(self.index)
        return intervals

    def _array(self) -> Array:
        return np.stack([self.lower, self.upper], axis=-1)

    def _measures(self) -> Sequence[Array]:
        widths = self.upper - self.lower
        widths[infinite := np.asarray(np.isinf(widths).any(axis=1))] = 0
        return infinite, *widths.T

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame with the columns `<target>_lower` and `<target>_upper`."""
        ends = {"lower": self.lower, "upper": self.upper}
        named = enumerate(self.targets)
        return pl.DataFrame({f"{name}_{e}": ends[e][:, at] for at, name in named for e in ends})


class BoxPredictor(SplitPredictor[Boxes]):
    """Gives each row a box that holds all of its true values with probability ≥ 1 − alpha.

    The probability is over the hold-out and the row, which must be exchangeable. A row scores the
    highest rank of its errors, each among its own target's. So units do not matter, and errors that
    rise together are paid for once. The box is never wider than Bonferroni's.

    Args:
        predictions: Shape (rows, targets). For a hold-out that the model did not train on.
        y: Shape (rows, targets). A frame with the same names is matched by name.
        scale: Shape (rows,) or (rows, targets). How large an error is expected.
        segments: Shape (rows,), or (rows, columns) to cross. Coverage then holds in each segment.

    Raises:
        InputError: If an argument cannot be used, as when lengths differ or a label is missing.

    References:
        Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), "Distribution-Free Predictive
            Inference for Regression".

    Examples:
        >>> import demur
        >>> y = [[n, 10 * n] for n in range(1, 100)]
        >>> predictor = demur.BoxPredictor([[0, 0]] * 99, y)
        >>> predictor.predict([[0, 0]], alpha=0.1).upper
        array([[ 91., 910.]])
    """

    result_type = Boxes
    # Each target's errors are a group of `calibration`. This holds each row's highest rank.
    worst_ranks: Calibration

    def __init__(
        self,
        predictions: ArrayLike,
        y: ArrayLike,
        *,
        scale: ArrayLike | None = None,
        segments: ArrayLike | None = None,
    ) -> None:
        outputs = ModelOutputs.of_numbers(predictions, RowInputs(scale=scale, segments=segments))
        self.format = outputs.format
        targets = Groups.named(self.format.columns or range(self.format.width))
        strata, segment = Strata.of(targets, segments, len(outputs))
        centres, truth = outputs.matrix.block(slice(None), np.float64), _per_target(y, "y", outputs)
        check_finite(centres, "predictions")
        check_finite(truth, "y")
        errors = np.maximum(*tail_scores(Matrix(centres.ravel()), truth.ravel(), _scale(outputs)))
        self.calibration = Calibration.of(errors, stratum := _each_target(strata, segment), strata)

        ordered = self.calibration.scores
        ranks = ordered.places(errors, stratum) - ordered.starts[stratum]
        smaller = ranks.reshape(centres.shape).max(axis=1)
        by_segment = Strata(segments=strata.segments)
        self.worst_ranks = Calibration.of(smaller.astype(np.float64), segment, by_segment)
        names = [f"predictions of {target!r}" for target in targets.names.values]
        rows = LabelledRows(_signals(outputs, segment, 1), [smaller])
        self.shift_check = ShiftCheck.of(by_segment, names, rows)

    @repeated_by_level
    def predict(
        self,
        predictions: ArrayLike,
        alpha: Level,
        *,
        scale: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        allow_shift: bool = False,
    ) -> Boxes:
        """Return a box for each row, which misses any true value at most `alpha` of the time.

        Args:
            predictions: Shape (rows, targets), in the hold-out's form.
            alpha: The miscoverage level, for all targets together. A list gives a `ByLevel`.
            scale: Shape (rows,) or (rows, targets), if the hold-out had one.
            segments: Shape (rows,). Each row's segment, if the hold-out had them.
            allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.

        Returns:
            The `Boxes`, in the order of the rows.

        Raises:
            InputError: If the rows are not in the hold-out's form.
            ShiftError: If the batch is unlike the hold-out, both surely and greatly.

        Examples:
            >>> import demur
            >>> y = [[n, 10 * n] for n in range(1, 100)]
            >>> predictor = demur.BoxPredictor([[0, 0]] * 99, y)
            >>> predictor.predict([[0, 0]], alpha=0.1).lower
            array([[ -91., -910.]])
        """
        outputs = self.format.read(predictions, RowInputs(scale=scale, segments=segments))
        return self.at(alpha).predict(outputs, allow_shift)

    def _predict(
        self, outputs: ModelOutputs, thresholds: Thresholds, stride: int
    ) -> tuple[Boxes, ReadSignals]:
        width, strata, scale = self.format.width, self.calibration.strata, _scale(outputs)
        rounding = band_rounding(outputs, self.calibration.has_ties)
        lower, upper = np.empty((2, len(outputs), width))

        # Each target of each row is filled as a row of its own.
        def fill(rows: slice, limits: Floats, choice: Codes) -> int:
            centres = outputs.matrix.block(rows, np.float64).reshape(-1, 1)
            units = scale[rows.start * width : rows.stop * width]
            given = centres, units, limits.reshape(-1, 1), _each_target(strata, choice)
            ends = lower[rows].ravel(), upper[rows].ravel()
            if not fill_bounds(*given, rounding, UNBOUNDED, *ends):
                return 0
            known = np.isfinite(centres[:, 0] + units if len(units) else centres)
            return int((~known).reshape(-1, width).any(axis=1).sum())

        targets = CandidateColumns.in_groups(range(width))
        origin = fill_blocks(fill, outputs, thresholds, targets, 4 * width)
        boxes = Boxes(lower, upper, strata.groups.names.values, origin=origin)
        return boxes, partial(_signals, outputs, origin.segment)

    def _thresholds(self, alpha: Alpha, confidence: Level | None) -> Thresholds:
        if confidence is not None:
            raise InputError.about("confidence", "is not for boxes.")
        level, worst, width = exact_level(alpha), self.worst_ranks, self.format.width
        # Ranked along with the new row, a hold-out row may pass one more error than it does now.
        # So the new row may pass `worst + 1` errors, and must not pass the next.
        joint = worst.thresholds(level).table + 2
        bonferroni = conformal_ranks(np.append(worst.scores.sizes, 0), level / width)
        ranks = np.minimum(joint, bonferroni[:, None]).astype(np.int64).repeat(width, axis=1)
        return replace(self.calibration.thresholds(level), chosen=self.calibration.at_ranks(ranks))

    def _claim(self) -> tuple[Claim, Basis]:
        return "boxes", "hold-out"


def _each_target(strata: Strata, segment: Codes) -> Codes:
    """Return the stratum of each target of each row, end to end."""
    width = len(strata.groups)
    targets = np.tile(np.arange(width, dtype=np.int32), len(segment))
    return kernel_form(strata.number(targets, segment.repeat(width)) if segment.any() else targets)


def _signals(outputs: ModelOutputs, segment: Codes, stride: int) -> Signals:
    return Signals(list(outputs.matrix.block(slice(None, None, stride)).T), segment[::stride])


def _per_target(values: ArrayLike, name: str, outputs: ModelOutputs) -> Floats:
    outputs.check_order(**{name: values})
    matrix, form = Matrix(values, name), outputs.format
    check_length(matrix.rows, name, len(outputs))
    if matrix.rows and matrix.width != form.width:
        problem = f"has {counted(matrix.width, 'column')}, but there are "
        raise InputError.about(name, f"{problem}{counted(form.width, 'target')}.")
    if matrix.columns and form.columns and set(matrix.columns) == set(form.columns):
        matrix.reorder([matrix.columns.index(target) for target in form.columns])
    return matrix.block(slice(None), np.float64)


def _scale(outputs: ModelOutputs) -> Floats:
    """Return the scale of each target of each row, end to end."""
    if (scale := outputs.inputs.get("scale")) is None or Matrix(scale, "scale").width == 1:
        return kernel_form(read_scale(outputs).repeat(outputs.format.width))
    amounts = _per_target(scale, "scale", outputs)
    return checked_amounts(amounts, "scale", outputs.is_holdout).ravel()
