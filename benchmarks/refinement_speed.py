"""What refinement costs beside plain PSP. No other library refines, so there is no peer."""

from functools import partial

import numpy as np

import demur
from benchmarks.timing import best_time


def biased_outputs(rows, classes):
    """Return probabilities with a fault that takes every kind of weight to mend, and labels."""
    rng = np.random.default_rng(0)
    logits = 3 * rng.standard_normal((rows, classes), np.float32)
    y = (logits - np.log(rng.standard_exponential(logits.shape, np.float32) + 1e-30)).argmax(axis=1)
    logits += 2 * rng.standard_normal(classes, np.float32)
    logits[:, 0] += np.abs(logits[:, 1])
    odds = np.exp(logits)
    return odds / odds.sum(axis=1, keepdims=True), y


if __name__ == "__main__":
    print(
        "| hold-out | fit | batch rows | decide, refined | decide, plain |\n|---|---|---|---|---|"
    )
    for held, new, classes in [(5_000, 500_000, 10), (5_000, 100_000, 100), (25_000, 25_000, 1000)]:
        proba, y = biased_outputs(held + new, classes)
        made = partial(demur.Selector, proba[:held], y[:held])
        fit = best_time(partial(made, refine=True), repeats=1)
        refined, plain = (
            best_time(partial(made(refine=refine).decide, proba[held:], 0.2), budget=1)
            for refine in (True, False)
        )
        print(
            f"| {held:,} × {classes:,} | {fit:.2g} s | {new:,} | {refined:.2g} s | {plain:.2g} s |"
        )
