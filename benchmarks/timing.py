"""How every benchmark times its contenders and reports them."""

import time


def best_time(work, repeats=5, budget=3.0):
    """Return the shortest of a few runs, in seconds. The first run, which may compile, is left
    out unless it alone uses up the budget several times over."""
    start = time.perf_counter()
    work()
    first = time.perf_counter() - start
    if first > 5 * budget:
        return first
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(title, ours, **peers):
    """Time demur beside its peers, and print one row of a Markdown table."""
    own = best_time(ours)
    times = {name: best_time(work) for name, work in peers.items()}
    fastest = min(times, key=times.get)
    peer = times[fastest]
    print(f"| {title} | {own:.3g} s | {fastest} {peer:.3g} s | {peer / own:.1f}× |", flush=True)


def print_header():
    print("| work | demur | fastest peer | ratio |\n|---|---|---|---|")
