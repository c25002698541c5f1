"""Time sets and decisions on large arrays, beside the fastest peer."""

from functools import partial

import numpy as np

import demur
from benchmarks.peers import stratcp_decisions, torchcp_sets
from benchmarks.simulated import simulated_probabilities
from benchmarks.tables import scaled, show
from benchmarks.timing import best_time, duration, ratio

ALPHA, HOLDOUT_ROWS = 0.1, 20_000
# Rows, classes, and the spread of logits that gives about 70% accuracy.
WIDE, TALL = (scaled(25_000), 1000, 9), (scaled(2_000_000), 10, 3.5)


def draw(rows, classes, spread, held_rows=HOLDOUT_ROWS):
    held, y = simulated_probabilities(held_rows, classes, spread, 0)
    return held, y, simulated_probabilities(rows, classes, spread, 1)[0]


def row(work, batch, ours, name, theirs):
    own, other = best_time(ours, budget=1), best_time(theirs, budget=1)
    shape = "{:,} × {:,}".format(*batch.shape)
    return work, shape, duration(own), f"{name} {duration(other)}", ratio(other / own)


def sets(method, held, y, batch):
    ours = partial(demur.SetPredictor(held, y, method=method).predict, batch, ALPHA)
    theirs = partial(torchcp_sets(method, held, y, ALPHA), batch)
    return row(f"{method.upper()} sets", batch, ours, "TorchCP", theirs)


def decisions(held, y, batch, alpha=0.05):
    def ours():
        return demur.Selector(held, y).decide(batch, alpha).accepted

    theirs = partial(stratcp_decisions, held, y, batch, alpha)
    return row("calibrate and decide", batch, ours, "stratcp", theirs)


def biased_outputs(rows, classes):
    """Return probabilities with a fault that takes every kind of weight to mend, and labels."""
    rng = np.random.default_rng(0)
    logits = 3 * rng.standard_normal((rows, classes), np.float32)
    y = (logits - np.log(rng.standard_exponential(logits.shape, np.float32) + 1e-30)).argmax(axis=1)
    logits += 2 * rng.standard_normal(classes, np.float32)
    logits[:, 0] += np.abs(logits[:, 1])
    odds = np.exp(logits)
    return odds / odds.sum(axis=1, keepdims=True), y


def refined(rows, classes, held_rows=5000):
    scores, y = biased_outputs(held_rows + rows, classes)
    made, batch = partial(demur.Selector, scores[:held_rows], y[:held_rows]), scores[held_rows:]
    ours, plain = (partial(made(refine=refine).decide, batch, 0.2) for refine in (True, False))
    return row("decide, refined", batch, ours, "unrefined", plain)


def large():
    yield "work", "batch", "time", "beside", "ratio"
    for shape in WIDE, TALL:
        data = draw(*shape)
        yield from (sets(method, *data) for method in ("aps", "lac"))
    # These spreads give about 85% accuracy.
    yield decisions(*draw(*WIDE[:2], 14, 25_000))
    yield decisions(*draw(*TALL[:2], 7, 15_000))
    yield refined(scaled(500_000), 10)


if __name__ == "__main__":
    show(large)
