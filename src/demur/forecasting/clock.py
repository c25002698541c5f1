"""Times as whole numbers, and how many steps of a series lie between two of them."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from demur.base.errors import InputError
from demur.forecasting.windows import Windows
from demur.inputs.arrays import Codes, Integers, Mask
from demur.io.cells import plain

DAY = 86_400_000_000
MONTH = 30.436875 * DAY
EVERY_DAY = "1111111"
THURSDAY = 3  # on which 1970 began
# Months differ in length, and summer time moves a day by an hour.
TOLERANCE = 0.25
MAX_HORIZON = 100_000
# Fewer days than this cannot show that a weekday is left out of a daily series.
FEWEST_DAYS = 10
MOST_STEPS_A_DAY = 1440
# If more of the day than this has rows, the others are only missing.
MOST_HOURS_OPEN = 0.8
_OFFSET = r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"


class TimeForm(NamedTuple):
    """Whether times are dates, and their time zone if they have one."""

    is_date: bool
    zone: str | None

    def __str__(self) -> str:
        if not self.is_date:
            return "numbers"
        return "dates with a time zone" if self.zone else "dates without a time zone"


def ticks(column: pl.Series, name: str) -> tuple[Integers, TimeForm]:
    """Return whole numbers as they are, or dates as microseconds, and which they were."""
    times = plain(column)
    if times.dtype in (pl.String, pl.Categorical, pl.Enum):
        times = _parsed(times.cast(pl.String).str.strip_chars())
    is_date = times.dtype in (pl.Date, pl.Datetime)
    if is_date:
        whole = times.dt.epoch("us")
    elif times.dtype.is_numeric():
        whole = times.cast(pl.Int64, strict=False)
        whole = whole if times.dtype.is_integer() else whole.set(whole != times, None)
    else:
        whole = pl.repeat(None, len(times), eager=True)
    if whole.has_nulls():
        row = whole.is_null().arg_true()[0]
        problem = f"The column {name!r} has {column[row]!r:.60} in row {row + 1}, which is no time."
        raise InputError(problem, "Use whole numbers, or dates such as 2024-12-31 throughout.")
    if not is_date and _are_calendar_codes(numbers := whole.to_numpy()):
        problem = f"The column {name!r} has times such as {numbers[0]}, which do not count evenly."
        raise InputError(problem, "Write them as dates, such as 2024-12 or 2024-12-31.")
    return whole.to_numpy(), TimeForm(is_date, getattr(times.dtype, "time_zone", None))


def _are_calendar_codes(numbers: Integers) -> bool:
    """Tell whether numbers are a year and a month, week or day, and jump from one to the next."""
    if not len(numbers) or not re.fullmatch(r"(19|20)\d{4}(\d\d)?", str(numbers[0])):
        return False
    periods, within = np.divmod(numbers, 100)
    return bool(np.ptp(periods) and 1 <= within.min() < within.max() <= 53)


def _parsed(texts: pl.Series) -> pl.Series:
    if not texts.str.contains(r"^\d{4}-").any():
        return texts.cast(pl.Float64, strict=False)
    # Only the year may come first: 01/02/2024 could be either of two days.
    dates = texts.set(~texts.str.contains(r"^\d{4}-").fill_null(False), None)
    dates = dates.str.replace(r"^(\d{4}-\d\d)$", "$1-01")
    try:
        times = dates.str.to_datetime(time_unit="us", time_zone="UTC", strict=False)
    except pl.exceptions.ComputeError:  # no cell has a known form
        return pl.repeat(None, len(texts), eager=True)
    return times if dates[:1].str.contains(_OFFSET).any() else times.dt.replace_time_zone(None)


@dataclass(frozen=True)
class Clock:
    """The length of a step in ticks, and when the series are open: only those times are steps.

    Attributes:
        weekdays: Which days are open, from Monday.
        hours: Which of a day's steps are open. It is "1" where a step is a day.
        day_start: How long after local midnight the first of them begins.
        lead: How many steps ahead the first row of a window usually is.
    """

    is_date: bool
    step: float
    weekdays: str = EVERY_DAY
    hours: str = "1"
    day_start: int = 0
    zone: str | None = None
    lead: int = 1

    @property
    def form(self) -> TimeForm:
        return TimeForm(self.is_date, self.zone)

    @classmethod
    def found(cls, form: TimeForm, windows: Windows) -> Self:
        gaps = windows.gaps()
        clock = cls(form.is_date, _usual(gaps), zone=form.zone)
        clock = clock._on_calendar(gaps, windows) if form.is_date else clock
        first = clock.steps(windows.cutoff, windows.time[windows.starts[:-1]])
        return replace(clock, lead=int(_usual(first.clip(1))))

    def _on_calendar(self, gaps: Integers, windows: Windows) -> Self:
        step, months = self.step, round(self.step / MONTH)
        is_uneven = (np.abs(gaps / step - np.rint(gaps / step)) * step > DAY / 2).any()
        if months and abs(step - months * MONTH) < 4 * DAY and is_uneven:
            return replace(self, step=months * MONTH)
        step = DAY if abs(step - DAY) <= DAY / 12 else int(step)
        if DAY % step or (a_day := DAY // step) > MOST_STEPS_A_DAY:
            return self
        # A step begins a little before its row, so that summer time moves no daily row to another.
        day_start = int(self._local(windows.time[:1])[0] - step // 12) % step
        clock = replace(self, step=step, day_start=day_start)
        seen = clock._slots(pl.Series(windows.time).unique().to_numpy())
        if a_day == 1 and len(seen) < FEWEST_DAYS:
            return clock
        cutoffs, ends = map(clock._slots, (windows.cutoff, windows.time[windows.starts[1:] - 1]))
        hours = _open(seen, cutoffs, ends, a_day)
        hours |= hours.mean() > MOST_HOURS_OPEN
        days = _open(_days(seen, a_day), _days(cutoffs, a_day), _days(ends, a_day), 7)
        return replace(clock, weekdays=_as_text(days), hours=_as_text(hours))

    def _local(self, times: Integers) -> Integers:
        if self.zone is None:
            return times
        dates = pl.Series(times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.zone)
        return dates.dt.replace_time_zone(None).dt.epoch("us").to_numpy()

    def _slots(self, times: Integers) -> Integers:
        """Return the steps since 1970, open or not."""
        return (self._local(times) - self.day_start) // int(self.step)

    @property
    def _is_always_open(self) -> bool:
        return "0" not in self.weekdays + self.hours

    def steps(self, start: Integers, end: Integers) -> Codes:
        """Return the steps up to each end, rounded up, as for a cutoff between two rows."""
        if self._is_always_open:
            steps = (end - start) / self.step
            steps -= TOLERANCE
            np.ceil(steps, out=steps)
        else:
            steps = (self._open_steps(end) - self._open_steps(start)).astype(np.float64)
        return np.clip(steps, 0, MAX_HORIZON + 1, out=steps).astype(np.int32)

    def _open_steps(self, times: Integers) -> Integers:
        """Count the open steps up to each time, from a Monday."""
        days, hours = (np.array([*text], np.int64) for text in (self.weekdays, self.hours))
        so_far = np.outer(days, hours).cumsum()
        weeks, within = np.divmod(self._slots(times) + THURSDAY * len(hours), len(so_far))
        return np.asarray(weeks * so_far[-1] + so_far[within])

    def horizons(self, windows: Windows, origin: Integers) -> Codes:
        """Return how many steps each row lies after its window's origin: 0 for one of the past."""
        is_ahead = windows.time > (origins := windows.spread(origin))
        steps = self.steps(origins, windows.time)
        if self._is_always_open:
            return np.maximum(steps, is_ahead)
        # A row at a time that seemed closed is a step all the same.
        rows = is_ahead.cumsum()
        rows -= windows.spread((rows - is_ahead)[windows.starts[:-1]])
        return np.maximum(steps, rows).astype(np.int32)


def _usual(values: Integers | Codes) -> float:
    return float(np.quantile(values, 0.25, method="lower"))  # missing rows make some larger


def _days(slots: Integers, a_day: int) -> Integers:
    """Return the days since a Monday."""
    return slots // a_day + THURSDAY


def _open(seen: Integers, cutoffs: Integers, ends: Integers, cycle: int) -> Mask:
    """Tell which places of a cycle are open: all but those that windows pass and no row is in.

    That a window passes it matters, since short windows a week apart lack weekdays too.
    """
    first = (cutoffs + 1) % cycle
    stop = first + (ends - cutoffs).clip(0, cycle)
    changes = np.bincount(first, minlength=2 * cycle) - np.bincount(stop, minlength=2 * cycle)
    is_passed = changes.cumsum().reshape(2, cycle).any(axis=0)
    return np.asarray((np.bincount(seen % cycle, minlength=cycle) > 0) | ~is_passed)


def _as_text(is_open: Mask) -> str:
    return "".join(map(str, is_open.astype(int)))
