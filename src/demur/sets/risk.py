"""Conformal risk control for a user's own loss (Angelopoulos et al. 2024)."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.base.errors import InputError, warn
from demur.base.kernels import kernel
from demur.base.levels import exact_level
from demur.base.ranks import rows_needed
from demur.base.text import Summarised, Table, counted
from demur.base.threads import BLOCK_VALUES
from demur.inputs.arrays import Codes, Floats, Integers, Matrix, as_numbers
from demur.inputs.classes import given_classes
from demur.inputs.labels import Labels
from demur.inputs.limits import check_holdout_rows
from demur.inputs.strata import Segments
from demur.saving.saveable import Saveable
from demur.shift.check import place


@dataclass(frozen=True)
class Losses:
    """The hold-out's `rows` in each segment, and its total loss as segments × settings."""

    settings: Labels
    bound: float
    segments: Segments
    rows: Integers
    totals: Floats
    numeric: bool

    def decode(self, codes: Codes) -> NDArray[Any]:
        """Return settings, with None for −1. An infinite number comes back from a file as text."""
        saved = self.settings.values
        values = (float(one) if self.numeric and isinstance(one, str) else one for one in saved)
        return Labels(tuple(values)).decode(codes)


@dataclass(frozen=True, repr=False, eq=False)
class RiskChoice(Summarised):
    """The boldest setting that keeps the risk, or None where the hold-out can vouch for none."""

    alpha: float
    losses: Losses
    codes: Codes

    @property
    def setting(self) -> Any:
        """The one setting, where there are no segments."""
        return self.for_rows(None, rows=1).tolist()[0]

    @property
    def by_segment(self) -> dict[Hashable, Any]:
        chosen = self.losses.decode(self.codes).tolist()
        return {self.losses.segments.name(code): one for code, one in enumerate(chosen)}

    def for_rows(self, segments: Any, *, rows: int | None = None) -> NDArray[Any]:
        """Return the setting of each row's segment: None for one that the hold-out lacks."""
        codes, _ = self.losses.segments.of_batch(segments, len(segments) if rows is None else rows)
        return self.losses.decode(np.append(self.codes, -1).take(codes, mode="clip"))

    def paragraphs(self) -> list[str | Table]:
        losses = self.losses
        rows = [
            [
                "all" if losses.segments.names is None else str(segment),
                "none" if code < 0 else str(setting),
                f"{size:,}",
                f"{totals[code] / size:.4g}",
            ]
            for (segment, setting), code, size, totals in zip(
                self.by_segment.items(), self.codes, losses.rows, losses.totals, strict=True
            )
        ]
        return [
            Table(["segment", "setting", "hold-out rows", "their mean loss"], rows),
            f"On average over hold-outs and new rows, the loss is at most {self.alpha:g}"
            f"{'' if losses.segments.names is None else ', in each segment'}, provided that new "
            "rows are drawn like the hold-out. Where no setting is given, do what has no loss.",
        ]


class RiskController(Saveable, state=Losses):
    """Chooses a setting, such as a threshold, under which the expected loss is at most `alpha`.

    The expectation is over the hold-out and a new row, which must be exchangeable.

    Args:
        losses: Rows × settings of hold-out losses, or a function from a setting to each row's loss.
            No row's loss may rise from one setting to the next.
        settings: The settings, from the boldest to the most cautious. Fix them before seeing
            losses.
        bound: The highest loss that any row could have. The lowest is 0.
        segments: One key a row. Each segment then gets a setting of its own.

    >>> controller = RiskController([[1, 0.5, 0]] + [[0.5, 0, 0]] * 8, [0.9, 0.5, 0.1])
    >>> controller.choose(0.15).setting
    0.5
    """

    _state: Losses

    def __init__(
        self,
        losses: Any | Callable[[Any], Any],
        settings: Any,
        *,
        bound: float = 1.0,
        segments: Any = None,
    ) -> None:
        grid = given_classes(settings, "settings")
        if not (isinstance(bound, Real) and 0 < bound < math.inf and len(grid)):
            raise InputError("There must be at least one setting, and bound must be above 0.")
        if callable(losses):
            columns = [as_numbers(losses(setting), "The loss") for setting in grid.values]
            losses = np.column_stack(columns)
        matrix = Matrix(losses, "losses")
        check_holdout_rows(matrix.rows)
        if matrix.width != len(grid):
            raise InputError(
                f"losses has {counted(matrix.width, 'column')}, but there are "
                f"{counted(len(grid), 'setting')}."
            )
        found, segment = Segments.of_holdout(segments, matrix.rows, len(grid))
        totals = np.zeros((len(found), len(grid)))
        step = max(1, BLOCK_VALUES // len(grid))
        for first in range(0, matrix.rows, step):  # in order, so that the sums are repeatable
            rows = slice(first, first + step)
            block = matrix.block(rows, np.float64)
            if (bad := _add_losses(block, segment[rows], float(bound), totals)) >= 0:
                raise InputError(_fault(block[bad], first + bad, bound))
        numeric = all(isinstance(setting, Real) for setting in grid.values)
        self._state = Losses(grid, float(bound), found, np.bincount(segment), totals, numeric)

    def choose(self, alpha: float) -> RiskChoice:
        """Return the first setting with (total loss + bound) / (rows + 1) ≤ `alpha`."""
        losses, bound = self._state, Fraction(f"{self._state.bound:.12g}")
        if bound == 1:
            level = exact_level(alpha)
        elif isinstance(alpha, Real) and 0 < alpha < losses.bound:
            level = Fraction(f"{float(alpha):.12g}") / bound
        else:
            raise InputError(f"alpha must lie between 0 and the bound {losses.bound:g}: {alpha!r}.")
        allowed = [float((level * (rows + 1) - 1) * bound) for rows in losses.rows.tolist()]
        kept = losses.totals <= np.array(allowed)[:, None]
        codes = np.where(kept[:, -1], kept.argmax(axis=1), -1).astype(np.int32)
        if (codes < 0).any():
            segment, needed = int(codes.argmin()), rows_needed(level)
            where = place(losses.segments, segment)
            if losses.rows[segment] < needed:
                mend = f"It has {losses.rows[segment]:,} rows, and {needed:,} are needed."
            else:
                mend = "Add a more cautious setting."
            warn(f"The hold-out can vouch for no setting{where} at this level. {mend}")
        return RiskChoice(float(alpha), losses, codes)


def _fault(row: Floats, position: int, bound: float) -> str:
    if not (inside := (row >= 0) & (row <= bound)).all():
        return (
            f"Each loss must lie from 0 to the bound {bound:g}, but the row at position "
            f"{position} has {row[~inside][0]:g}. Pass bound= with the highest possible loss."
        )
    return (
        f"The loss of the row at position {position} rises from one setting to the next. List the "
        "settings from the boldest to the most cautious; the loss must never rise along them."
    )


@kernel
def _add_losses(losses: Floats, segments: Codes, bound: float, totals: Floats) -> int:
    """Add to `totals`, and return the first row that is out of range or rises, or −1."""
    for row in range(len(losses)):
        own, total = losses[row], totals[segments[row]]
        faults = 0 if own[0] <= bound and own[-1] >= 0 else 1
        for setting in range(len(own) - 1):
            faults += not own[setting + 1] <= own[setting]
        if faults:
            return row
        for setting in range(len(own)):
            total[setting] += own[setting]
    return -1
