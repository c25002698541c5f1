"""Time the first run after installing, when no kernel is compiled yet."""

import tempfile
from functools import cache, partial

import numpy as np
import polars as pl

from benchmarks.files_data import better, class_scores, predictions
from benchmarks.processes import best_cost, cost_of, in_new_folder
from benchmarks.simulated import backtest
from benchmarks.tables import scaled, show
from benchmarks.timing import duration

ROWS = 10_000
BOTH = "holdout.csv batch.csv --alpha 5%"
# In this order each command finds the files that it needs.
COMMANDS = {
    "decide": f"{BOTH} -o decisions.csv",
    "decide --report": f"{BOTH} --report report.html",
    "rule": "holdout.csv --alpha 5% -o rule.json",
    "apply": "rule.json batch.csv -o applied.csv",
    "check": "rule.json later.csv",
    "monitor": "rule.json later.csv --state monitor.json",
    "flag": "holdout.csv batch.csv --positive 3 --precision 90% --recall 90% -o flags.csv",
    "cascade": f"{BOTH} --costly-holdout costly.csv --budget 50% --send send.csv --save two.json",
    "sets": f"{BOTH} -o sets.csv",
    "intervals": "values.csv new-values.csv --alpha 5% -o intervals.csv",
    "forecast": "backtest.csv forecast.csv --alpha 20% -o bounds.csv",
    "plan": "holdout.csv --alpha 5%",
    "review": "decisions.csv -o review.csv --audit 100",
    "merge": "decisions.csv answered.csv -o labels.csv",
    "campaign start": "batch.csv -o job.demur --alpha 5%",
    "campaign status": "job.demur",
}
PREAMBLE = """
import numpy as np, demur
with np.load("arrays.npz") as arrays:
    held, y, new, truth, guess, value = arrays.values()
"""
CALLS = {
    "`Selector`": "demur.Selector(held, y).decide(new, 0.05)",
    "`Rule`": "demur.Selector(held, y).rule(0.05).decide(new)",
    "`check`": "demur.check(demur.Selector(held, y).rule(0.05), new, truth)",
    "`Monitor`": "demur.Monitor(demur.Selector(held, y).rule(0.05)).update(new, truth)",
    "`plan`": "demur.plan(0.05, demur.Selector(held, y))",
    "`Flagger`": "demur.Flagger(held[:, 3], y == 3).flag(new[:, 3], precision=0.9, recall=0.9)",
    "`Cascade`": "demur.Cascade(held, 0.9 * held + 0.1 * np.eye(10)[y], y, alpha=0.05)"
    ".to_send(new)",
    "LAC sets": "demur.SetPredictor(held, y, method='lac').predict(new, 0.05)",
    "APS sets": "demur.SetPredictor(held, y, method='aps').predict(new, 0.05)",
    "`MultiLabelPredictor`": "demur.MultiLabelPredictor(held, np.eye(10)[y]).predict(new, 0.05)",
    "`VennAbers`": "demur.VennAbers(held, y).predict(new)",
    "`IntervalPredictor`": "demur.IntervalPredictor(guess, value).predict(guess, 0.05)",
    "with conditions": "demur.IntervalPredictor(guess, value, conditions=held > 0.5)"
    ".predict(guess, 0.05, conditions=new > 0.5)",
    "`BoxPredictor`": "demur.BoxPredictor(held, np.eye(10)[y]).predict(new, 0.05)",
    "`DistributionPredictor`": "demur.DistributionPredictor(guess, value).predict(guess).cdf(0)",
    "`OnlineIntervals`": "demur.OnlineIntervals(alpha=0.1).replay(guess, value)",
}


def write_inputs():
    held, new, values = class_scores(ROWS, 0), class_scores(ROWS, 1), predictions(ROWS, 0)
    past, future = backtest(ROWS // 50)
    for name, frame in {
        "holdout": held.with_row_index("id"),
        "costly": better(held).with_row_index("id"),
        "batch": new.drop("label").with_row_index("id"),
        "later": new,
        "values": values,
        "new-values": predictions(ROWS, 1).drop("label"),
        "backtest": past,
        "forecast": future,
    }.items():
        frame.write_csv(f"{name}.csv")
    pairs = (held.drop("label"), held), (new.drop("label"), new), (values["prediction"], values)
    arrays = [part.to_numpy() for outputs, frame in pairs for part in (outputs, frame["label"])]
    np.savez("arrays.npz", *map(np.ascontiguousarray, arrays))


def with_empty_cache(job):
    with tempfile.TemporaryDirectory() as folder:
        return cost_of(job, NUMBA_CACHE_DIR=folder)


@cache
def mapie_seconds():
    return best_cost("import mapie.classification", 4).seconds


def first(job):
    seconds = best_cost(job, scaled(2), with_empty_cache).seconds
    return duration(seconds), f"{seconds / mapie_seconds():.2f}"


def commands():
    yield "command", "time", "share"
    with in_new_folder():
        write_inputs()
        yield "importing MAPIE", duration(mapie_seconds()), 1
        for name, arguments in COMMANDS.items():
            yield f"`{name}`", *first(f"demur {name.partition(' --')[0]} {arguments}")
            if name == "review":
                pl.read_csv("review.csv").with_columns(your_label=0).write_csv("answered.csv")


def calls():
    yield "call", "time", "share"
    with in_new_folder():
        write_inputs()
        for name, code in CALLS.items():
            yield name, *first(PREAMBLE + code)


def large():
    rows = scaled(2_000_000)
    yield f"{rows:,} rows of Parquet", "first run", "second run"
    with in_new_folder():
        class_scores(ROWS, 0).write_csv("holdout.csv")
        class_scores(rows, 1).drop("label").write_parquet("batch.parquet")
        for name in ("decide", "sets"):
            job = f"demur {name} holdout.csv batch.parquet --alpha 5% -o {name}.parquet"
            with tempfile.TemporaryDirectory() as folder:
                run = partial(cost_of, job, NUMBA_CACHE_DIR=folder)
                yield f"`demur {name}`", duration(run().seconds), duration(run().seconds)


if __name__ == "__main__":
    show(commands, calls, large)
