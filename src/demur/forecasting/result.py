"""A forecast with its bounds, for each model and level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.base.levels import Level, exact_level
from demur.base.text import Paragraphs, Table, counted, number_text, percent, some
from demur.forecasting.table import HORIZON, PROPHET, bound_columns, bound_names
from demur.inputs.arrays import Codes, Integers
from demur.intervals.result import Intervals

OWN = "own_"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ForecastBounds(Intervals):
    """Intervals in the forecast's row order. `lower` and `upper` are the first model's and level's.

    Attributes:
        horizon: Shape (rows,). The steps since the cutoff. It is 0 for a row of the past, such as
            Prophet lists, and the bounds there are NaN.
        notes: What to know about these rows, as sentences.
        parts: The `Intervals` of each model and level, as `of` gives them.
        cells: The forecast as it was read.

    Examples:
        >>> import demur
        >>> backtest = [{"ds": t + 1, "cutoff": t, "y": 11, "ETS": 10} for t in range(20)]
        >>> bounds = demur.ForecastIntervals(backtest).predict([{"ds": 21, "ETS": 10}], 0.1)
        >>> bounds.to_frame().columns
        ['ds', 'ETS', 'demur_horizon', 'ETS-lo-90', 'ETS-hi-90']
    """

    horizon: Codes
    notes: Sequence[str]
    parts: Mapping[tuple[str, Fraction], Intervals]
    cells: pl.DataFrame

    def _fields_of(self, rows: slice | Integers) -> dict[str, Any]:
        parts = {key: part[rows] for key, part in self.parts.items()}
        own = {"horizon": self.horizon[rows], "cells": self.cells[np.arange(len(self))[rows]]}
        return super()._fields_of(rows) | own | {"parts": parts, "notes": []}

    def _take_index(self, index: Any) -> None:
        super()._take_index(index)
        for part in self.parts.values():
            part._take_index(index)

    def of(self, model: str, alpha: Level) -> Intervals:
        """Return the intervals of one model at one level."""
        if (key := (model, exact_level(alpha))) not in self.parts:
            held = some((name, float(level)) for name, level in self.parts)
            raise InputError(f"There are no bounds for {model!r} at {alpha}, only for {held}.")
        return self.parts[key]

    def _added(self) -> dict[str, Any]:
        added: dict[str, Any] = {HORIZON: self.horizon}
        for key, part in self.parts.items():
            added |= zip(bound_names(*key), (part.lower, part.upper), strict=True)
        if [model for model, _ in self.parts] == [PROPHET]:  # the names that Prophet plots
            added |= {f"{PROPHET}_lower": self.lower, f"{PROPHET}_upper": self.upper}
        return added

    def _renamed(self) -> dict[str, str]:
        """The forecaster's own bounds must not pass for demur's, least of all in `update`."""
        names, added = self.cells.columns, self._added()
        if HORIZON in names:  # demur wrote this table
            return {}
        own = (name for model, _ in self.parts for name in bound_columns(names, model))
        return {name: OWN + name for name in own if name not in added and OWN + name not in names}

    def to_frame(self) -> pl.DataFrame:
        """Return the forecast with `demur_horizon`, and bounds named as `ETS-lo-90`.

        Bounds that the forecast came with are replaced, or at other levels renamed as
        `own_ETS-lo-80`. For Prophet at one level, `yhat_lower` and `yhat_upper` are set too.
        """
        added = (pl.Series(*each, nan_to_null=True) for each in self._added().items())
        return self.cells.rename(self._renamed()).with_columns(added)

    def records(self) -> list[dict[str, Any]]:
        """Return the figures of each model and level. `mean_width` is of the finite intervals."""
        records, is_ahead = [], self.horizon > 0
        for (model, alpha), part in self.parts.items():
            widths = part.widths[is_ahead]
            finite = widths[np.isfinite(widths)]
            mean = float(finite.mean()) if len(finite) else None
            infinite = len(widths) - len(finite)
            figures = {"alpha": float(alpha), "mean_width": mean, "infinite": infinite}
            records.append({"model": model, **figures, "promise": part.promise})
        return records

    def paragraphs(self) -> Paragraphs:
        rows = [
            [model, percent(1 - alpha), number_text(own["mean_width"]), own["infinite"]]
            for (model, alpha), own in zip(self.parts, self.records(), strict=True)
        ]
        ahead = counted(int(np.count_nonzero(self.horizon)), "forecast")
        replaced = [name for name in self._added() if name in self.cells.columns]
        renamed = self._renamed()
        return [
            f"Bounds for {ahead}, up to {counted(int(self.horizon.max(initial=0)), 'step')} ahead.",
            Table(["model", "level", "mean width", "infinite"], rows),
            self.promise + (" The same goes for the table's other rows." if rows[1:] else ""),
            *self.notes,
            *([f"The forecast's own {some(replaced)} are replaced."] if replaced else []),
            *([f"The forecast's {some(renamed)} now start with {OWN!r}."] if renamed else []),
        ]
