"""Intervals for forecasts, from a backtest of the same models."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from demur.base.errors import InputError, warn
from demur.base.levels import Level, doubt_miss_rate, exact_level
from demur.base.ranks import rows_needed
from demur.base.text import counted, some
from demur.base.wording import option
from demur.forecasting.adapting import MissLedger
from demur.forecasting.clock import MAX_HORIZON, Clock
from demur.forecasting.pooling import PooledErrors
from demur.forecasting.result import ForecastBounds
from demur.forecasting.scales import replay
from demur.forecasting.table import (
    HORIZON,
    USUAL_ID,
    LongColumns,
    LongTable,
    bound_columns,
    bound_names,
)
from demur.forecasting.windows import Windows
from demur.inputs.arrays import Codes, Floats, Integers
from demur.intervals.residuals import Range, checked_bounds
from demur.intervals.result import Intervals
from demur.io.reading import Tables
from demur.protocol.guarantee import Guarantee
from demur.protocol.rows import keeps_index
from demur.saving.saveable import Saveable

NEVER = np.iinfo(np.int64).min
MOST_OF_OTHER_FREQUENCY = 0.05


class ForecastIntervals(Saveable):
    """Gives the forecasts of one or many series intervals, from a backtest of the same models.

    Each error is divided by its series' recent errors, as known at its cutoff. These scores are
    pooled across series, and calibrated by split conformal prediction at each horizon. Coverage is
    about 1 − alpha if they stay as they were, which time series need not do. With `update`, the
    misses in the long run are bounded whatever happens.

    Args:
        backtest: A frame or file with a row for each series, cutoff and time, as from
            `cross_validation` of statsforecast or Prophet. Rows that lack a number are left out.
        models: The columns of forecasts. By default `yhat`, or else every other column of numbers.
        id: The column of the series. By default `unique_id`; with none, there is one series.
        time: The column of the time that is forecast: dates or whole numbers. A step may be any
            fixed time, a business day or hour, a month, a quarter or a year. Rows may be missing.
            Business hours count best in their own time zone, or with none.
        cutoff: The column of the last time that the model had seen.
        label: The column of the actual values.
        bounds: The lowest and highest possible value, such as `(0, None)` for sales.

    Raises:
        InputError: If a column is missing, a row is repeated, the series differ in frequency, or
            only some times have a time zone.

    References:
        Stankevičiūtė, Alaa and van der Schaar (2021), "Conformal Time-Series Forecasting".
        Gibbs and Candès (2021), "Adaptive Conformal Inference Under Distribution Shift".

    Examples:
        >>> import demur
        >>> backtest = [{"ds": t + 1, "cutoff": t, "y": 11, "ETS": 10} for t in range(20)]
        >>> demur.ForecastIntervals(backtest)
        <ForecastIntervals: 'ETS' on 1 series, up to 1 step ahead>
    """

    columns: LongColumns
    clock: Clock
    ids: list[str]
    #: For each series, the time of its latest actual, and the backtest's last cutoff.
    latest: Integers
    last_cutoff: Integers
    models: list[PooledErrors]
    ledgers: list[MissLedger]
    bounds: tuple[float, float]

    def __init__(
        self,
        backtest: Tables,
        *,
        models: str | Sequence[str] | None = None,
        id: str | None = None,
        time: str = "ds",
        cutoff: str = "cutoff",
        label: str = "y",
        bounds: Range = None,
    ) -> None:
        table = LongTable(backtest, "backtest")
        id = USUAL_ID if id is None and USUAL_ID in table.names else id
        table.require(id=id, time=time, cutoff=cutoff, label=label)
        self.columns = LongColumns(id, time, cutoff, label)
        named = [models] if isinstance(models, str) else models
        names = list(dict.fromkeys(table.models(self.columns) if named is None else named))
        if not names or {id, time, cutoff, label} & {*names}:
            hint = "Name its columns of forecasts with " + option("models") + "."
            raise InputError("The backtest has no model apart from its other columns.", hint)
        for name in names:
            table.require(models=name)
        table.read([id, time, cutoff], [label, *names], whole=False)

        series, self.ids = table.series(id, [])
        times, form = table.times(time)
        cutoffs, _ = table.times(cutoff, form)
        if (is_past := times <= cutoffs).any():
            problem = f"Row {is_past.argmax() + 1} of the backtest is not after its cutoff."
            raise InputError(problem, "Keep only rows that the model had not seen.")
        windows = Windows.of(series, cutoffs, times, "backtest")
        self.clock = Clock.found(form, windows)
        horizon = self.clock.horizons(windows, windows.cutoff)
        _check_horizons(windows, horizon)

        y = table.finite(label)[windows.order]
        self.bounds, self.ledgers, self.models = checked_bounds(bounds, y), [], []
        for name in names:
            predicted = table.finite(name)[windows.order]
            if np.isnan(y - predicted).all():
                raise InputError(f"No row of the backtest has both {label!r} and {name!r}.")
            self.models.append(PooledErrors.of(name, windows, horizon, predicted, y))
        self.latest, self.last_cutoff = np.full((2, len(self.ids)), NEVER)
        np.maximum.at(self.last_cutoff, windows.series, windows.cutoff)
        self._note_latest(windows, y)

    def _note_latest(self, windows: Windows, y: Floats) -> None:
        times = np.where(np.isnan(y), NEVER, windows.time)
        np.maximum.at(self.latest, windows.series, np.maximum.reduceat(times, windows.starts[:-1]))

    def __repr__(self) -> str:
        names, steps = some(model.name for model in self.models), self.models[0].last_horizon
        reach = f"up to {counted(steps, 'step')} ahead"
        return f"<ForecastIntervals: {names} on {len(self.ids):,} series, {reach}>"

    @keeps_index
    def predict(self, forecast: Tables, alpha: Level | Sequence[Level]) -> ForecastBounds:
        """Give each row of a forecast an interval, for each model that it has.

        Args:
            forecast: A frame or file with a row for each series and time. Without a column of
                cutoffs, each series' first row is as far ahead as in the backtest: usually one
                step.
            alpha: The share of actuals that may be missed, or a list of such shares.

        Returns:
            The intervals in the forecast's order. Those beyond the backtest's horizon are infinite.

        Examples:
            >>> import demur
            >>> backtest = [{"ds": t + 1, "cutoff": t, "y": 11, "ETS": 10} for t in range(20)]
            >>> bounds = demur.ForecastIntervals(backtest).predict([{"ds": 21, "ETS": 10}], 0.1)
            >>> bounds.lower, bounds.upper
            (array([9.]), array([11.]))
        """
        listed = list(alpha) if np.ndim(alpha) else [alpha]  # type: ignore[arg-type]
        if not (levels := list(dict.fromkeys(map(exact_level, listed)))):
            raise InputError.about("alpha", "has no level.")
        table, columns = LongTable(forecast, "forecast"), self.columns
        models = self._models_in(table)
        cutoff = columns.cutoff if columns.cutoff in table.names else None
        table.read([columns.id, columns.time, cutoff], [m.name for m in models], whole=True)
        series, new = table.series(columns.id, self.ids)
        notes = []
        if new:
            notes.append(
                f"The backtest lacks {len(new):,} of the series ({some(new, 3)}). Their widths go "
                "by the size of their forecasts, as is right if they are like the others."
            )
        windows, horizon = self._windows_of(table, series, cutoff, notes)
        last = models[0].last_horizon
        capped, back = horizon.clip(1, last + 1), _inverse(windows.order)
        doubt_miss_rate(max(levels))
        parts, fewest, warnings = {}, np.inf, []
        for model in models:
            predicted = np.where(horizon > 0, table.finite(model.name)[windows.order], np.nan)
            pool, scales = model.place(windows, capped, predicted)
            fewest = min(fewest, int(model.windows[pool].min()))
            place = windows.spread(pool) * (last + 2) + capped
            for level in levels:
                ledger, is_adapting = self._ledger(model, level)
                half = model.thresholds(ledger.levels()).take(place) * scales
                ends = self._ends(predicted, half, horizon)
                guarantee = Guarantee(
                    "intervals",
                    [level],
                    basis="any forecasts" if is_adapting else "backtest",
                    slack=ledger.allowance if is_adapting else 0,
                )
                parts[model.name, level] = Intervals(*ends[:, back], guarantee=guarantee)
                warnings += _why_infinite(half, predicted, horizon, last, is_adapting)
        if not warnings and fewest < rows_needed(min(levels)):
            notes.append(
                f"Some bounds rest on only {counted(int(fewest), 'window')}, whose errors may move "
                "together. Coverage can then fall short: backtest on more windows or series."
            )
        for warning in (warnings := list(dict.fromkeys(warnings))):
            warn(warning)
        first = next(iter(parts.values()))
        return ForecastBounds(
            first.lower,
            first.upper,
            guarantee=first.guarantee,
            horizon=horizon[back],
            notes=notes + warnings,
            parts=parts,
            cells=table.cells,
        )

    def _models_in(self, table: LongTable, hint: str = "") -> list[PooledErrors]:
        table.require(id=self.columns.id, time=self.columns.time)
        if self.columns.id is None and USUAL_ID in table.names:
            problem = f"The column {USUAL_ID!r} is in the {table.role}, but not in the backtest."
            raise InputError(problem, "Give it to both, or to neither.")
        if not (models := [model for model in self.models if model.name in table.names]):
            names = some(model.name for model in self.models)
            problem = f"None of the backtest's models, {names}, is in the {table.role}."
            raise InputError(problem, hint)
        return models

    def _windows_of(
        self, table: LongTable, series: Integers, cutoff: str | None, notes: list[str]
    ) -> tuple[Windows, Codes]:
        """Return a forecast's windows, and each row's horizon: 0 for a row of the past."""
        clock = self.clock
        times, _ = table.times(self.columns.time, clock.form)
        cutoffs = table.times(cutoff, clock.form)[0] if cutoff else 0 * times
        windows = Windows.of(series, cutoffs, times, "forecast")
        origin, lead = windows.cutoff, np.zeros(len(windows.series), np.int32)
        known = windows.series.clip(0, len(self.ids))
        latest = np.append(self.latest, NEVER)[known]
        if not cutoff:
            first, has_actual = windows.time[windows.starts[:-1]], latest > NEVER
            # Prophet lists the times that the model was fitted on as well.
            is_ahead = (first > np.append(self.last_cutoff, NEVER)[known]) | ~has_actual
            origin, lead[is_ahead] = np.where(is_ahead, first, latest), clock.lead
            late = np.count_nonzero(clock.steps(latest[has_actual], first[has_actual]) > clock.lead)
            if late or (clock.lead > 1 and is_ahead.any()):
                notes.append(_of_first_rows(int(late), clock.lead, self.columns.cutoff))
        horizon = clock.horizons(windows, origin) + windows.spread(lead)
        if not horizon.any():
            raise InputError(
                "No row of the forecast is after its cutoff, or after the last known actual.",
                "It must be of later times than the backtest.",
            )
        if cutoff and (origin < latest).any():
            notes.append(
                "Some cutoffs lie before actuals that the widths have learnt from, so coverage on "
                "those rows would look better than it is."
            )
        if past := np.count_nonzero(horizon == 0):
            notes.append(f"No bounds are given for {counted(int(past), 'row')} of the past.")
        return windows, horizon

    def _ledger(self, model: PooledErrors, alpha: Fraction) -> tuple[MissLedger, bool]:
        """Return the misses of a model at a level, and whether any actuals were counted."""
        for ledger in self.ledgers:
            if (ledger.model, ledger.alpha) == (model.name, alpha):
                return ledger, True
        return MissLedger.empty(model.name, alpha, len(self.ids), model.last_horizon + 2), False

    def _ends(self, predicted: Floats, half: Floats, horizon: Codes) -> Floats:
        # Rounding must not lose an actual that ties with the threshold, as counts often do.
        half = half * (1 + 1e-14)
        ends = np.array([predicted - half, predicted + half])
        ends[:, np.isnan(ends[0]) & (horizon > 0)] = [[-np.inf], [np.inf]]
        return np.asarray(ends.clip(*self.bounds, out=ends))

    def update(self, actuals: Tables) -> None:
        """Learn from actuals: each series' scale, and a stricter or laxer level at each horizon.

        Args:
            actuals: Rows that `predict` gave, with the actual values joined to them. Rows without
                one are passed over. Give all forecasts of a series and time in one call, since
                rows up to the series' latest known actual are not counted again.

        Examples:
            >>> import demur, polars as pl
            >>> backtest = [{"ds": t + 1, "cutoff": t, "y": 11, "ETS": 10} for t in range(20)]
            >>> intervals = demur.ForecastIntervals(backtest)
            >>> issued = intervals.predict([{"ds": 21, "ETS": 10}], 0.2).to_frame()
            >>> intervals.update(issued.with_columns(y=pl.lit(30)))
            >>> intervals.predict([{"ds": 22, "ETS": 10}], 0.2).widths.round(1)
            array([4.7])
        """
        table, columns = LongTable(actuals, "table of actuals"), self.columns
        hint = "Give the rows that predict returned, with the actual values joined."
        models = self._models_in(table, hint)
        table.require(label=columns.label)
        issued = [
            (model, alpha)
            for model in models
            for alpha in dict.fromkeys(bound_columns(table.names, model.name).values())
        ]
        if HORIZON not in table.names or not issued:
            problem = f"The actuals lack {HORIZON!r} or the bounds that their forecasts were given."
            raise InputError(problem, hint)
        ends = [name for model, alpha in issued for name in bound_names(model.name, alpha)]
        numbers = [columns.label, HORIZON, *(model.name for model in models), *ends]
        table.read([columns.id, columns.time], numbers, whole=False)
        series, new = table.series(columns.id, self.ids)
        times, _ = table.times(columns.time, self.clock.form)
        y, ahead = table.finite(columns.label), np.nan_to_num(table.finite(HORIZON))
        checked_bounds(self.bounds, y)
        predicted = [table.finite(model.name) for model in models]
        latest = np.append(self.latest, np.full(len(new), NEVER))
        is_labelled, is_later = ~np.isnan(y) & (ahead >= 1), times > latest[series]
        if seen := np.count_nonzero(is_labelled & ~is_later):
            rows = counted(int(seen), "row is", "rows are")
            warn(f"{rows} no later than the series' latest known actual, and so not counted.")
        if not len(kept := np.flatnonzero(is_labelled & is_later)):
            return
        # Forecasts of one time differ in their horizon, which so stands in for the cutoff.
        horizon = ahead[kept].clip(1, MAX_HORIZON).astype(np.int32)
        windows = Windows.of(
            series[kept], NEVER + horizon.astype(np.int64), times[kept], table.role
        )
        kept, horizon = kept[windows.order], horizon[windows.order]

        y, self.ids, self.latest = y[kept], self.ids + new, latest
        self.last_cutoff = np.append(self.last_cutoff, np.full(len(new), NEVER))
        self._note_latest(windows, y)
        for model, own in zip(models, predicted, strict=True):
            model.records, scaling = model.records_with(len(self.ids)), model.scaling
            errors = np.abs(y - own[kept]) / scaling.growths(horizon)
            replay(model.records, windows, errors, np.abs(own[kept]), scaling.memory)
        for model, alpha in issued:
            ledger, is_kept = self._ledger(model, alpha)
            lower, upper = (table.numbers(name)[kept] for name in bound_names(model.name, alpha))
            capped = horizon.clip(1, model.last_horizon + 1)
            # Blank bounds were not issued at this level, or are infinite ones that JSON has lost.
            is_spent = np.array([level <= 0 for level in ledger.levels()])
            counts = ~(np.isnan(lower) & np.isnan(upper)) | is_spent[capped]
            ledger.add(capped[counts], ((y < lower) | (y > upper))[counts])
            if not is_kept:
                self.ledgers.append(ledger)


def _of_first_rows(late: int, lead: int, cutoff: str) -> str:
    why = f"The forecasts of {late:,} series start well after the last known actual. "
    return (
        f"{why if late else ''}Each first row was taken as {counted(lead, 'step')} ahead, as in "
        f"the backtest. If it is not, add the column {cutoff!r}."
    )


def _inverse(order: Integers | slice) -> Integers | slice:
    if isinstance(order, slice):
        return order
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return back


def _check_horizons(windows: Windows, horizon: Codes) -> None:
    if horizon.max() > MAX_HORIZON:
        problem = f"The backtest looks more than {MAX_HORIZON:,} of its steps ahead."
        raise InputError(problem, "Its times must be evenly spaced, apart from missing rows.")
    first, last = horizon[windows.starts[:-1]], horizon[windows.starts[1:] - 1]
    is_slower = (first > 1) & (windows.lengths > 2) & (last == first * windows.lengths)
    if is_slower.mean() > MOST_OF_OTHER_FREQUENCY:
        problem = "The backtest's series differ in frequency, so their horizons are not alike."
        raise InputError(problem, "Take each frequency by itself.")


def _why_infinite(
    half: Floats, predicted: Floats, horizon: Codes, last: int, is_adapting: bool
) -> list[str]:
    if not (is_open := ~np.isfinite(half + predicted) & (horizon > 0)).any():
        return []
    is_missing, is_beyond = np.isnan(predicted), horizon > last
    few = "the backtest has too few rows like theirs for this level"
    causes = {
        "the forecast is missing": is_missing,
        f"the backtest looks only {counted(last, 'step')} ahead": is_beyond & ~is_missing,
        few + (", or many were missed lately" if is_adapting else ""): ~is_beyond & ~is_missing,
    }
    counts = {cause: int(np.count_nonzero(is_open & own)) for cause, own in causes.items()}
    return [
        f"{counted(rows, 'row gets', 'rows get')} the widest possible interval, as {cause}."
        for cause, rows in counts.items()
        if rows
    ]
