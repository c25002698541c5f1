"""Prediction intervals, and their summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy import polars as pl

from demur.base.errors import InputError
from demur.base.text import counted, number_text, share
from demur.conformal.results import CoverageResult, CoverageSummary, Measures
from demur.inputs.arrays import Array, Floats


class IntervalSummary(CoverageSummary):
    kind = "intervals"
    everything = "an infinite interval"

    def measures(self, totals: Floats) -> Measures:
        """`mean_width` is that of the finite intervals."""
        rows, infinite = int(totals[0]), int(totals[1])
        mean = float(totals[2]) / (rows - infinite) if rows > infinite else None
        return {"rows": rows, "mean_width": mean, "infinite": infinite}

    def headline(self) -> str:
        rows, mean, infinite = self.overall.values()
        if mean is None:
            return f"{counted(rows, 'infinite interval')}." if rows else "No rows, so no intervals."
        apart = f", apart from {counted(infinite, 'infinite one')}" if infinite else ""
        return f"{counted(rows, 'interval')}, {number_text(mean)} wide on average{apart}."

    def table_row(self, measures: Measures) -> dict[str, str]:
        texts = {"mean width": number_text(measures["mean_width"])}
        if self.overall["infinite"]:
            texts["infinite"] = share(measures["infinite"], measures["rows"])
        return texts


@dataclass(frozen=True, repr=False, eq=False)
class Intervals(CoverageResult):
    """One closed interval a row. A bound may be infinite; `lower > upper` is the empty interval.

    Args:
        lower, upper: Shape (rows,). The ends.

    Attributes:
        guarantee: What is promised of them, or None for intervals built by hand.
        shift: How the batch differs from the hold-out, or None.

    Raises:
        InputError: If the two shapes differ.

    Examples:
        >>> import demur
        >>> demur.Intervals([0, 1], [2, 5]).widths
        array([2., 4.])
    """

    summary_type = IntervalSummary
    per_row = ("lower", "upper")
    lower: Floats
    upper: Floats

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
        """The width of each interval: 0 for an empty one."""
        with np.errstate(invalid="ignore"):  # both ends may be the same infinity
            widths = self.upper - self.lower
        return np.fmax(widths, 0, out=widths)

    def _array(self) -> Array:
        return np.column_stack([self.lower, self.upper])

    def _measures(self) -> Sequence[Array]:
        infinite = np.isinf(self.widths)
        return infinite, np.where(infinite, 0, self.widths) if infinite.any() else self.widths

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame with the columns `lower` and `upper`."""
        return pl.DataFrame({"lower": self.lower, "upper": self.upper})
