"""How every benchmark times its contenders and reports them."""

import argparse
import math
import sys
import time
import tracemalloc
import warnings
from functools import partial

HEADER = "| work | demur | fastest peer | ratio |\n|---|---|---|---|"


def best_time(work, repeats=200, budget=0.3):
    """Return the shortest of some runs, in seconds. The first, which may compile, is left out."""
    work()
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(work):
    """Return the most that Python, NumPy and Numba held at once during `work`."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def duration(seconds):
    rounded = float(f"{seconds:.2g}")
    unit = min(2, max(0, -math.floor(math.log10(rounded) / 3)))
    return f"{rounded * 1000**unit:g} {('s', 'ms', 'µs')[unit]}"


def ratio(times):
    return f"{times:,.0f}×" if times >= 10 else f"{times:.2g}×"


def sliced(predict, batch, values):
    """Return a slow peer's work on the first `values` of a batch, and what to scale its time by."""
    rows = min(len(batch), max(1, values * len(batch) // math.prod(batch.shape)))
    return partial(predict, batch[:rows]), len(batch) / rows


def fastest(peers):
    """Return the name and time of the fastest peer. † marks one that was `sliced`."""
    times = {}
    for name, peer in peers.items():
        work, scale = peer if isinstance(peer, tuple) else (peer, 1)
        times[name + "†" * (scale > 1)] = scale * best_time(work, budget=0.2)
    return min(times.items(), key=lambda item: item[1])


def compare(title, ours, **peers):
    """Time demur beside its peers, if it has any, and print one row of a Markdown table."""
    own, beside = best_time(ours), "|"
    if peers:
        name, peer = fastest(peers)
        beside = f"{name} {duration(peer)} | {ratio(peer / own)}"
    print(f"| {title} | {duration(own)} | {beside} |", flush=True)


def run(*sections, header=HEADER):
    """Run the sections named on the command line, or all."""
    named = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("sections", nargs="*", default=named, help=f"any of: {' '.join(named)}")
    chosen = parser.parse_args().sections
    if unknown := set(chosen) - set(named):
        parser.error(f"no such section: {' '.join(unknown)}")
    warnings.simplefilter("ignore")
    if header:
        print(f"\n{header}")
    for name in chosen:
        named[name]()
