"""`demur forecast`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level
from demur.base.text import Paragraphs, Summarised
from demur.base.wording import option
from demur.forecasting.predictor import ForecastIntervals
from demur.forecasting.result import ForecastBounds
from demur.intervals.residuals import Range, checked_bounds
from demur.io import paths
from demur.io.reading import Tables, files_of, is_path, open_tables
from demur.io.source import DecimalMark, Encoding, ReadOptions
from demur.io.writing import write_table, writer_type
from demur.pipeline.calibrating import is_saved
from demur.pipeline.safeguards import check_output
from demur.saving.saveable import load


@dataclass(frozen=True, repr=False)
class ForecastRun(Summarised):
    """The calibrated object, the forecast's bounds, and the file that they were written to."""

    calibrated: ForecastIntervals
    bounds: ForecastBounds
    output: str | None

    def paragraphs(self) -> Paragraphs:
        wrote = [] if self.output in (None, paths.STANDARD) else [f"Wrote {self.output}"]
        return [*self.bounds.paragraphs(), *wrote]

    def to_dict(self) -> dict[str, object]:
        bounds = self.bounds
        figures = {"rows": len(bounds), "bounds": bounds.records(), "notes": bounds.notes}
        return {"kind": "forecast", **figures, "files": {"output": self.output}}


def forecast_file(
    backtest: Tables | ForecastIntervals,
    forecast: Tables,
    *,
    alpha: Level | Sequence[Level],
    output: FilePath | None = None,
    actuals: Tables | None = None,
    save: FilePath | None = None,
    models: str | Sequence[str] | None = None,
    id: str | None = None,
    time: str | None = None,
    cutoff: str | None = None,
    label: str | None = None,
    bounds: Range = None,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
) -> ForecastRun:
    """Add bounds to a forecast, from a backtest. Both are read into memory.

    Args:
        backtest: A table as for `ForecastIntervals`, or that object, or the file it was saved in.
        forecast: The table to add bounds to.
        alpha: The share of actuals that may be missed, or a list of such shares.
        output: Where to write the forecast with its bounds.
        actuals: Earlier output with the actual values joined to it, to `update` by first.
            It needs `save`, unless `backtest` is the object.
        save: Where to save the calibration, which may be where it came from.
        models, id, time, cutoff, label, bounds: As for `ForecastIntervals`.
        encoding, decimal, sheet: How the files were saved, where they do not tell.

    Returns:
        A summary to print, with `bounds` and `calibrated`.

    Examples:
        >>> import demur
        >>> backtest = [{"ds": t + 1, "cutoff": t, "y": 11, "ETS": 10} for t in range(20)]
        >>> demur.forecast_file(backtest, [{"ds": 21, "ETS": 10}], alpha=0.1).bounds.upper
        array([11.])
    """
    options = ReadOptions(encoding, decimal, sheet)
    named = {"models": models, "id": id, "time": time, "cutoff": cutoff, "label": label}
    given = {key: own for key, own in (named | {"bounds": bounds}).items() if own is not None}
    saved = [os.fspath(backtest)] if is_path(backtest) and is_saved(backtest) else []
    made: Any = backtest
    if saved:
        with paths.local_copy(saved[0]) as file:
            made = load(file)
    is_made = isinstance(made, ForecastIntervals)
    if saved and not is_made:
        raise InputError(f"{saved[0]} holds a {made.kind()}, which is not for forecasts.")
    if is_made:
        _check_settled(made, given)
    if actuals is not None and save is None and (saved or not is_made):
        hint = "Add " + option("save", saved[0] if saved else "forecasts.json") + "."
        raise InputError.about("actuals", "would be forgotten after this run, unless saved.", hint)
    past = [] if is_made else open_tables(made, options, "backtest")
    future = open_tables(forecast, options, "forecast")
    arrived = [] if actuals is None else open_tables(actuals, options, "table of actuals")
    inputs = files_of([*past, *future, *arrived])
    if output is not None:
        writer_type(output)
        check_output(output, inputs + saved)
    if save is not None:
        check_output(save, inputs if output is None else [*inputs, output])

    made = made if is_made else ForecastIntervals(past, **given)  # type: ignore[arg-type]
    if arrived:
        made.update(arrived)
    result = made.predict(future, alpha)
    if output is not None:
        frame = result.to_frame()
        write_table(output, future[0], dict(frame.schema), len(frame), frame.iter_slices(100_000))
    if save is not None:
        made.save(save)
    return ForecastRun(made, result, None if output is None else os.fspath(output))


def _check_settled(made: ForecastIntervals, given: dict[str, Any]) -> None:
    """Refuse an option that differs from what the backtest was read with."""
    settled = vars(made.columns) | {"models": {m.name for m in made.models}, "bounds": made.bounds}
    for key, own in given.items():
        if key == "bounds":
            own = checked_bounds(own, np.empty(0))
        elif key == "models":
            own = {own} if isinstance(own, str) else set(own)
        if own != settled[key]:
            raise InputError.about(key, "was settled otherwise by the backtest.", "Leave it out.")
