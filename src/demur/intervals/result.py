"""Prediction intervals, and their summary."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from demur.base.errors import InputError
from demur.base.kernels import kernel
from demur.base.text import counted, share
from demur.conformal.results import CoverageResult, CoverageSummary
from demur.inputs.arrays import Codes, Floats, kernel_form

if TYPE_CHECKING:
    import polars as pl


class IntervalSummary(CoverageSummary):
    kind = "intervals"
    everything = "an infinite interval"

    def measures(self, totals: Floats) -> dict[str, Any]:
        """`mean_width` is that of the finite intervals."""
        rows, infinite = int(totals[0]), int(totals[1])
        mean = float(totals[2]) / (rows - infinite) if rows > infinite else None
        return {"rows": rows, "mean_width": mean, "infinite": infinite}

    def headline(self) -> str:
        rows, mean, infinite = self.overall.values()
        if mean is None:
            return f"{counted(rows, 'infinite interval')}." if rows else "No rows, so no intervals."
        apart = f", apart from {counted(infinite, 'infinite one')}" if infinite else ""
        return f"{counted(rows, 'interval')}, {width_text(mean)} wide on average{apart}."

    def worded(self, measures: dict[str, Any]) -> dict[str, str]:
        cells = {"mean width": width_text(measures["mean_width"])}
        if self.overall["infinite"]:
            cells["infinite"] = share(measures["infinite"], measures["rows"])
        return cells


def width_text(width: float | None) -> str:
    if width is None:
        return "-"
    return f"{width:,.0f}" if 1e3 <= width < 1e15 else f"{width:.4g}"


@dataclass(frozen=True, repr=False, eq=False)
class Intervals(CoverageResult):
    """One closed interval a row. A bound may be infinite; `lower > upper` is the empty interval.

    >>> Intervals([0, 1], [2, 5]).widths
    array([2., 4.])
    """

    lower: Floats
    upper: Floats
    promise: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "lower", np.asarray(self.lower, np.float64))
        object.__setattr__(self, "upper", np.asarray(self.upper, np.float64))
        if self.lower.ndim != 1 or self.lower.shape != self.upper.shape:
            raise InputError(
                f"lower and upper must hold one number a row, but their shapes are "
                f"{self.lower.shape} and {self.upper.shape}."
            )

    def __len__(self) -> int:
        return len(self.lower)

    @cached_property
    def widths(self) -> Floats:
        widths = np.zeros(len(self))
        return np.subtract(self.upper, self.lower, out=widths, where=self.lower < self.upper)

    def to_frame(self) -> "pl.DataFrame":
        """Return a Polars frame with the columns `lower` and `upper`."""
        import polars as pl

        return pl.DataFrame({"lower": self.lower, "upper": self.upper})

    def _totals(self, segments: Codes, segment_count: int) -> Floats:
        return _totals(kernel_form(self.lower), kernel_form(self.upper), segments, segment_count)

    @cached_property
    def summary(self) -> IntervalSummary:
        return self._summary(IntervalSummary, self.promise)


@kernel
def _totals(lower: Floats, upper: Floats, segments: Codes, segment_count: int) -> Floats:
    totals = np.zeros((segment_count, 3))
    for row in range(len(lower)):
        segment = np.uint64(segments[row])
        width = upper[row] - lower[row] if lower[row] < upper[row] else 0.0
        totals[segment, 0] += 1
        if width == np.inf:
            totals[segment, 1] += 1
        else:
            totals[segment, 2] += width
    return totals
