"""Conformal risk control for a user's own loss (Angelopoulos et al. 2024)."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.levels import exact_level
from demur.base.ranks import rows_needed
from demur.base.text import Paragraphs, Summarised, Table, counted
from demur.base.threads import BLOCK_VALUES
from demur.inputs.arrays import Array, ArrayLike, Codes, Floats, Integers, as_numbers, refuse_rows
from demur.inputs.classes import given_classes
from demur.inputs.labels import Labels
from demur.inputs.outputs import ModelOutputs, RowInputs, check_inputs
from demur.inputs.strata import Groups, Strata
from demur.protocol.guarantee import Guarantee
from demur.saving.saveable import Saveable


@dataclass(frozen=True, repr=False, eq=False)
class RiskChoice(Summarised):
    """The boldest setting that keeps the risk, or None where the hold-out can vouch for none.

    Attributes:
        guarantee: What is promised of the loss.

    Examples:
        >>> import demur
        >>> controller = demur.RiskController([[1, 0.5, 0]] + [[0.5, 0, 0]] * 8, [0.9, 0.5, 0.1])
        >>> controller.choose(0.15).by_segment
        {None: 0.5}
    """

    guarantee: Guarantee
    controller: RiskController
    codes: Codes

    @property
    def alpha(self) -> float:
        """The risk that is kept."""
        return float(self.guarantee.alpha)

    @property
    def setting(self) -> Any:
        """The one setting, where there are no segments."""
        return self.for_rows(None, rows=1).tolist()[0]

    @property
    def by_segment(self) -> dict[Hashable, Any]:
        """The setting of each segment."""
        segments = self.guarantee.strata.keys(by_group=False)
        return dict(zip(segments, self._settings(self.codes).tolist(), strict=True))

    def for_rows(self, segments: Any, *, rows: int | None = None) -> Array:
        """Return the setting of each row's segment: None for one that the hold-out lacks."""
        strata = self.guarantee.strata
        check_inputs(["segments"] if strata.is_segmented else [], RowInputs(segments=segments))
        codes, _ = strata.segments.codes(segments, len(segments) if rows is None else rows)
        return self._settings(np.append(self.codes, -1).take(codes, mode="clip"))

    def _settings(self, codes: Codes) -> Array:
        """An infinite number comes back from a file as text."""
        saved, numeric = self.controller.settings.values, self.controller.numeric
        settings = Labels(float(s) if numeric and isinstance(s, str) else s for s in saved)
        return settings.decode(codes)

    def paragraphs(self) -> Paragraphs:
        losses = self.controller
        rows = [
            [
                str(segment) if losses.strata.is_segmented else "all",
                "none" if code < 0 else str(setting),
                f"{size:,}",
                f"{totals[code] / size:.4g}",
            ]
            for (segment, setting), code, size, totals in zip(
                self.by_segment.items(), self.codes, losses.rows, losses.totals, strict=True
            )
        ]
        header = ["segment", "setting", "hold-out rows", "their mean loss"]
        return [Table(header, rows), self.guarantee.sentence]


class RiskController(Saveable):
    """Chooses a setting, such as a threshold, under which the expected loss is at most `alpha`.

    The expectation is over the hold-out and a new row, which must be exchangeable.

    Args:
        losses: Shape (rows, settings), of hold-out losses, or a function from a setting to each
            row's loss. No row's loss may rise from one setting to the next.
        settings: The settings, from the boldest to the most cautious. Fix them before seeing
            losses.
        bound: The highest loss that any row could have. The lowest is 0.
        segments: Shape (rows,). One key a row. Each segment then gets a setting of its own.

    Raises:
        InputError: If a loss rises, or lies outside 0 to `bound`.

    References:
        Angelopoulos, Bates, Fisch, Lei and Schuster (2024), "Conformal Risk Control".

    Examples:
        >>> import demur
        >>> controller = demur.RiskController([[1, 0.5, 0]] + [[0.5, 0, 0]] * 8, [0.9, 0.5, 0.1])
        >>> controller.choose(0.15).setting
        0.5
    """

    numeric: bool
    bound: float
    strata: Strata
    rows: Integers  # of the hold-out, in each segment
    totals: Floats  # of its losses, as segments × settings

    def __init__(
        self,
        losses: ArrayLike | Callable[[Any], ArrayLike],
        settings: ArrayLike,
        *,
        bound: float = 1.0,
        segments: ArrayLike | None = None,
    ) -> None:
        self.settings = grid = given_classes(settings, "settings")
        if not (isinstance(bound, Real) and 0 < bound < math.inf and len(grid)):
            raise InputError("There must be at least one setting, and bound must be above 0.")
        if callable(losses):
            losses = np.column_stack([as_numbers(losses(one), "The loss") for one in grid.values])
        matrix = ModelOutputs.of_numbers(losses, {"segments": segments}, "losses").matrix
        if matrix.width != len(grid):
            problem = f"has {counted(matrix.width, 'column')}, but there are "
            raise InputError.about("losses", f"{problem}{counted(len(grid), 'setting')}.")
        each_setting, segment = Strata.of(Groups.named(grid.values), segments, matrix.rows)
        self.strata, self.rows = Strata(segments=each_setting.segments), np.bincount(segment)
        self.bound, self.numeric = float(bound), all(isinstance(one, Real) for one in grid.values)
        self.totals = np.zeros((len(self.strata), len(grid)))
        step = max(1, BLOCK_VALUES // len(grid))
        for first in range(0, matrix.rows, step):  # in order, so that the sums are repeatable
            rows = slice(first, first + step)
            block = matrix.block(rows, np.float64)
            _add_losses(block, segment[rows], self.bound, self.totals, first)

    def choose(self, alpha: float) -> RiskChoice:
        """Return the boldest setting whose expected loss is at most `alpha`, in each segment.

        Args:
            alpha: The risk to keep, from 0 to `bound`.

        Returns:
            The `RiskChoice`. Where the hold-out can vouch for no setting it has None, and warns.
            Then do what has no loss, such as sending the row to a person.

        Raises:
            InputError: If `alpha` is out of that range.

        References:
            Angelopoulos, Bates, Fisch, Lei and Schuster (2024), "Conformal Risk Control".

        Examples:
            >>> import demur
            >>> losses = [[1, 0.5, 0]] + [[0.5, 0, 0]] * 8
            >>> demur.RiskController(losses, [0.9, 0.5, 0.1]).choose(0.6).setting
            0.9
        """
        bound = Fraction(f"{self.bound:.12g}")
        if bound == 1:
            level = exact_level(alpha)
        elif isinstance(alpha, Real) and 0 < alpha < self.bound:
            level = Fraction(f"{float(alpha):.12g}") / bound
        else:
            problem = f"must lie between 0 and the bound {self.bound:g}: {alpha!r}."
            raise InputError.about("alpha", problem)
        allowed = [float((level * (rows + 1) - 1) * bound) for rows in self.rows.tolist()]
        kept = self.totals <= np.array(allowed)[:, None]
        codes = np.where(kept[:, -1], kept.argmax(axis=1), -1).astype(np.int32)
        if (codes < 0).any():
            segment, needed = int(codes.argmin()), rows_needed(level)
            hint, where = "Add a more cautious setting.", self.strata.where(segment)
            if self.rows[segment] < needed:
                hint = f"It has {self.rows[segment]:,} rows, and {needed:,} are needed."
            warn(f"The hold-out can vouch for no setting{where} at this level. {hint}")
        return RiskChoice(Guarantee("loss", [level * bound], self.strata), self, codes)


def _add_losses(losses: Floats, segment: Codes, bound: float, totals: Floats, first: int) -> None:
    falling = losses[:, 1:] <= losses[:, :-1]
    if not (falling.all() and losses[:, 0].max() <= bound and losses[:, -1].min() >= 0):
        if (outside := ~((losses >= 0) & (losses <= bound))).any():
            problem = f"must lie from 0 to the bound {bound:g}, but has {losses[outside][0]:g}."
            hint = "Pass bound= with the highest possible loss."
            refuse_rows(outside, "losses", problem, hint, first)
        hint = "List the settings from the boldest to the most cautious."
        refuse_rows(~falling, "losses", "must never rise to the next setting, but do.", hint, first)
    if len(totals) == 1:
        totals += np.einsum("ij->j", losses)
    else:
        np.add.at(totals, segment, losses)
