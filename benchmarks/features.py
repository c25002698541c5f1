"""Time every feature through each interface that has it, in milliseconds."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit

import demur
from benchmarks.feature_jobs import ALPHA, FEATURES
from benchmarks.processes import best_cost, in_new_folder
from benchmarks.simulated import backtest, regression, simulated_probabilities
from benchmarks.tables import scaled, show
from benchmarks.timing import best_time, ratio

TRUTHS = "label", "correct", "positive", "value"


def draw(rows, seed, forecast):
    """Return some rows with every field that a feature may need."""
    random = np.random.default_rng([seed, 1])
    (prob, label), (x, value) = (
        simulated_probabilities(rows, 10, 6, seed),
        regression(rows, 3, seed),
    )
    positive = random.random(rows) < 0.1
    risk = expit(random.normal(3 * positive - 2))
    return SimpleNamespace(
        id=np.arange(rows),
        prob=prob,
        label=label,
        costly=0.9 * prob + np.eye(10, dtype=np.float32)[label] / 10,
        confidence=prob.max(axis=1),
        correct=prob.argmax(axis=1) == label,
        document=np.arange(rows) // 3,
        weight=random.uniform(0.5, 2, rows),
        risk=risk,
        pair=np.column_stack([1 - risk, risk]),
        positive=positive,
        x=x,
        prediction=x[:, 0].copy(),
        value=value,
        flag=random.random((rows, 6)) < 0.3,
        forecast=forecast,
    )


def in_polars(values):
    if isinstance(values, pl.DataFrame):
        return values
    if values.ndim == 1:
        return pl.Series(values)
    return pl.DataFrame({str(at): column for at, column in enumerate(values.T)})


def in_pandas(values):
    """Each column is a block of its own, as `read_csv` gives them."""
    if isinstance(own := in_polars(values), pl.Series):
        return pd.Series(values)
    return pd.concat({column.name: column.to_pandas() for column in own}, axis=1)


def converted(rows, form):
    return SimpleNamespace(**{name: form(values) for name, values in vars(rows).items()})


def table(rows, names):
    parts = []
    for name in names:
        own = in_polars(getattr(rows, name))
        if isinstance(own, pl.Series):
            own = own.to_frame(name)
        elif name != "forecast":
            own = own.select(pl.all().name.prefix("flag_" if name == "flag" else "prob_"))
        parts.append(own)
    return pl.concat(parts, how="horizontal")


def command_seconds(feature, held, new):
    names = feature.columns.split()
    files = {
        "holdout": (held, names),
        "batch": (new, [name for name in names if name not in TRUTHS]),
        "later": (new, names),
        "costly-holdout": (held, ["id", "costly"]),
        "costly-batch": (new, ["id", "costly"]),
    }
    with in_new_folder():
        for name, contents in files.items():
            if name == "holdout" or f" {name}.parquet" in feature.command:
                table(*contents).write_parquet(f"{name}.parquet")
        if "rule.json" in feature.command:
            demur.rule_file("holdout.parquet", "rule.json", alpha=ALPHA)
        return best_cost(f"demur {feature.command}", scaled(2)).seconds


def milliseconds(seconds):
    return "" if seconds is None else f"{float(f'{1000 * seconds:.2g}'):,g}"


def timed(title, held_rows, rows):
    yield title, "arrays", "frames", "estimator", "command", "beside"
    past, future = backtest(rows // 7)
    pair = draw(held_rows, 0, past), draw(rows, 1, future)
    frames = [[converted(part, form) for part in pair] for form in (in_pandas, in_polars)]
    for name, feature in FEATURES.items():
        seconds = dict.fromkeys(["arrays", "frames", "estimator", "command"])
        if feature.call:
            if feature.columns != "forecast":
                seconds["arrays"] = best_time(partial(feature.call, *pair))
            seconds["frames"] = max(best_time(partial(feature.call, *own)) for own in frames)
        if feature.estimator:
            seconds["estimator"] = best_time(partial(feature.estimator, *pair))
        if feature.command:
            seconds["command"] = command_seconds(feature, *pair)
        theirs, own = {}, next(filter(None, seconds.values()))
        for peer, time in feature.peers.items():
            theirs[time(*pair) / own] = peer
        beside = f"{theirs[min(theirs)]} {ratio(min(theirs))}" if theirs else ""
        yield name, *map(milliseconds, seconds.values()), beside


def small():
    return timed("1,000 rows", 2000, 1000)


def large():
    return timed(f"{scaled(1_000_000):,} rows", 10_000, scaled(1_000_000))


if __name__ == "__main__":
    show(small, large)
