"""Each series' recent errors, as they were known at each cutoff.

A scale never sees an actual from after its cutoff. So a row of the backtest is scored just as a
new forecast would be, however the windows overlap.
"""

import numpy as np

from demur.base.kernels import kernel
from demur.forecasting.windows import Windows
from demur.inputs.arrays import Floats, Integers, KernelArrays, kernel_form

# The columns of a series' record: the mean error at horizon 1, the mean size of the forecasts, the
# weight behind those means, and at how many times there was an actual.
ERROR, SIZE, WEIGHT, TIMES = range(4)


def no_records(series: int) -> Floats:
    return np.zeros((series, 4))


def replay(records: Floats, windows: Windows, errors: Floats, sizes: Floats, memory: int) -> Floats:
    """Add rows to their series' records, and return the record as it stood at each cutoff."""
    firsts = np.flatnonzero(np.diff(windows.series, prepend=-1, append=-1))
    arrays = firsts, windows.starts, windows.series, windows.cutoff, windows.time, errors, sizes
    return _replay(records, tuple(map(kernel_form, arrays)), 1 - 1 / memory)


@kernel(seconds_a_value=4e-6)
def _replay(records: Floats, arrays: KernelArrays, decay: float) -> Floats:
    firsts, starts, series, cutoffs, times, errors, sizes = arrays
    at_cutoffs = np.empty((len(series), 4))
    for each in range(len(firsts) - 1):
        window, stop = firsts[each], firsts[each + 1]
        record, start = records[series[window]], starts[window]
        error, size, weight, count = record[ERROR], record[SIZE], record[WEIGHT], record[TIMES]
        error, size, latest = error * weight, size * weight, -1
        for offset in _by_time(times[start : starts[stop]]):
            row = start + offset
            while window < stop and cutoffs[window] < times[row]:
                _note(at_cutoffs[window], error, size, weight, count)
                window += 1
            if errors[row] != errors[row]:
                continue
            if latest < 0 or times[row] > times[latest]:
                error, size, weight, count = error * decay, size * decay, weight * decay, count + 1
            error, size, weight, latest = error + errors[row], size + sizes[row], weight + 1, row
        _note(record, error, size, weight, count)
    return at_cutoffs


@kernel(inline="always")
def _note(record: Floats, error: float, size: float, weight: float, count: float) -> None:
    record[ERROR], record[SIZE] = error / max(weight, 1), size / max(weight, 1)
    record[WEIGHT], record[TIMES] = weight, count


@kernel(inline="always")
def _by_time(times: Integers) -> Integers:
    for row in range(1, len(times)):
        if times[row] < times[row - 1]:
            return np.argsort(times, kind="mergesort")
    return np.arange(len(times))


def exponent(causes: Floats, effects: Floats, groups: Integers) -> float:
    """Return p from 0 to 1 such that, within a group, effects grow about as causes ** p."""
    is_usable = (causes > 0) & (effects > 0)
    x, y, groups = np.log(causes[is_usable]), np.log(effects[is_usable]), groups[is_usable]
    x -= np.bincount(groups, x)[groups] / np.bincount(groups)[groups]
    spread = float(x @ x)
    return float(np.clip(x @ y / spread, 0, 1)) if spread > 1e-9 else 0.0
