"""How work in a process is timed, and how times are written."""

import math
import time


def best_time(work, repeats=200, budget=0.3):
    """Return the shortest of some runs, in seconds. The first, which may compile, is left out."""
    work()
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds):
    rounded = float(f"{seconds:.2g}")
    unit = min(2, max(0, -math.floor(math.log10(rounded) / 3)))
    return f"{rounded * 1000**unit:g} {('s', 'ms', 'µs')[unit]}"


def ratio(times):
    return f"{times:,.0f}×" if times >= 10 else f"{times:.2g}×"
