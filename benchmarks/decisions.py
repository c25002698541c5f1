"""Time the selector, calibration and input checks included, beside stratcp."""

import timeit
import warnings

import numpy as np
import pandas as pd
import polars as pl
from stratcp.selection.single import get_sel_single
from stratcp.stratified import StratifiedCP

import demur
from benchmarks.timing import best_time, compare, print_header


def model_outputs(rows, classes, seed, dtype=np.float32):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, classes, rows)
    proba = rng.standard_normal((rows, classes), np.float32)
    proba[np.arange(rows), y] += np.sqrt(2 * np.log(classes)) + 1
    np.exp(3 * proba, out=proba)
    return (proba / proba.sum(axis=1, keepdims=True)).astype(dtype), y


def stratcp(held, y, batch, alpha=0.05):
    held, batch = np.asarray(held), np.asarray(batch)
    right, eligible = held.argmax(axis=1) == y, (np.ones(len(held)), np.ones(len(batch)))
    selected = get_sel_single(held.max(axis=1), right, batch.max(axis=1), alpha, *eligible)[0]
    return selected, batch.argmax(axis=1)


def decide(held, y, batch, **options):
    return demur.Selector(held, y, **options).decide(batch, 0.05).accepted


def beside_stratcp(title, held, y, batch, **options):
    compare(
        title, lambda: decide(held, y, batch, **options), stratcp=lambda: stratcp(held, y, batch)
    )


def main_sizes():
    for held_rows, rows, classes in ((15_000, 2_000_000, 10), (25_000, 25_000, 1000)):
        (held, y), (batch, _) = (
            model_outputs(held_rows, classes, 0),
            model_outputs(rows, classes, 1),
        )
        size = f"{held_rows:,} and {rows:,} × {classes:,}"
        beside_stratcp(size, held, y, batch)
        beside_stratcp(f"{size}, by class", held, y, batch, by="class")
        passes = {"`max()` of both": lambda held=held, batch=batch: (held.max(), batch.max())}
        compare(size, lambda held=held, y=y, batch=batch: decide(held, y, batch), **passes)


def other_forms():
    (held, y), (batch, _) = model_outputs(5000, 7, 2), model_outputs(300_000, 7, 3)
    names = [str(k) for k in range(7)]
    forms = {
        "float64": lambda matrix: matrix.astype(float),
        "column-major": np.asfortranarray,
        "pandas": pd.DataFrame,
        "Polars": lambda matrix: pl.DataFrame(matrix, names),
    }
    for name, form in forms.items():
        beside_stratcp(f"5,000 and 300,000 × 7, {name}", form(held), y, form(batch))
    beside_stratcp("5,000 and 300,000 × 7, logits", np.log(held), y, np.log(batch), logits=True)
    beside_stratcp("100 and 100 × 7", held[:100], y[:100], batch[:100])

    def with_sets():
        return demur.Selector(held, y, sets="lac").decide(batch[:5000], 0.02, set_alpha=0.1)

    def peer_with_sets():
        return StratifiedCP("tps", 0.02, 0.1, rand=False).fit(held, y).predict(batch[:5000])

    compare("5,000 and 5,000 × 7, sets for the abstained", with_sets, stratcp=peer_with_sets)


def rules():
    held, y = model_outputs(3000, 10, 4)
    rule = demur.Selector(held, y, by="class").rule(0.1)
    each = min(timeit.repeat(lambda: rule.accepts(3, 0.9), number=100_000, repeat=3)) / 100_000
    print(f"\nRule.accepts: {each * 1e6:.2f} µs a row")
    making = best_time(lambda: demur.Selector(held, y).rule(0.05))
    print(f"Making a rule from 3,000 rows: {making:.2g} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_header()
    main_sizes()
    other_forms()
    rules()
