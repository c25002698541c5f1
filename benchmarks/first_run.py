"""Time the first run after installing, when no kernel is compiled yet."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.files_data import better, class_scores, predictions, write_batch
from benchmarks.processes import best_cost, cost_of, in_new_folder
from benchmarks.simulated import backtest
from benchmarks.tables import scaled, show
from benchmarks.timing import duration

ROWS = 10_000
BOTH = "holdout.csv batch.csv --alpha 5%"
PREAMBLE = """
import numpy as np, demur
with np.load("arrays.npz") as arrays:
    held, y, new, truth, guess, value = arrays.values()
"""
SELECTOR, RULE = "demur.Selector(held, y)", "demur.Selector(held, y).rule(0.05)"
# Each job's commands, and its library calls. In this order each finds the files that it needs.
JOBS = {
    "decide; report": (
        [f"decide {BOTH} -o decisions.csv", f"decide {BOTH} --report report.html"],
        [f"{SELECTOR}.decide(new, 0.05)"],
    ),
    "rule; apply": (
        ["rule holdout.csv --alpha 5% -o rule.json", "apply rule.json batch.csv -o applied.csv"],
        [RULE, "demur.load('rule.json').decide(new)"],
    ),
    "check; monitor": (
        ["check rule.json later.csv", "monitor rule.json later.csv --state monitor.json"],
        [f"demur.check({RULE}, new, truth)", f"demur.Monitor({RULE}).update(new, truth)"],
    ),
    "flag; cascade": (
        [
            "flag holdout.csv batch.csv --positive 3 --precision 90% --recall 90% -o flags.csv",
            f"cascade {BOTH} --costly-holdout costly.csv --send send.csv --save cascade.json",
        ],
        [
            "demur.Flagger(held[:, 3], y == 3).flag(new[:, 3], precision=0.9, recall=0.9)",
            "demur.Cascade(held, 0.9 * held + 0.1 * np.eye(10)[y], y, alpha=0.05).to_send(new)",
        ],
    ),
    "plan; review; merge": (
        [
            "plan holdout.csv --alpha 5%",
            "review decisions.csv -o review.csv --audit 100",
            "merge decisions.csv review.csv -o labels.csv",
        ],
        [f"demur.plan(0.05, {SELECTOR})"],
    ),
    "campaign start; next; answer; status": (
        [
            "campaign start batch.csv -o job.demur --alpha 5%",
            "campaign next job.demur -o round.csv",
            "campaign answer job.demur round.csv",
            "campaign status job.demur",
        ],
        ["demur.Campaign(alpha=0.05, scores=new)"],
    ),
    "LAC sets; APS sets": (
        [f"sets {BOTH} --method {method} -o {method}.csv" for method in ("lac", "aps")],
        [
            f"demur.SetPredictor(held, y, method='{one}').predict(new, 0.05)"
            for one in ("lac", "aps")
        ],
    ),
    "multi-label; Venn–Abers": (
        [],
        [
            "demur.MultiLabelPredictor(held, np.eye(10)[y]).predict(new, 0.05)",
            "demur.VennAbers(held, y).predict(new)",
        ],
    ),
    "intervals; with conditions": (
        ["intervals values.csv new-values.csv --alpha 5% -o intervals.csv"],
        [
            "demur.IntervalPredictor(guess, value).predict(guess, 0.05)",
            "demur.IntervalPredictor(guess, value, conditions=held > 0.5)"
            ".predict(guess, 0.05, conditions=new > 0.5)",
        ],
    ),
    "boxes; distributions; streams": (
        [],
        [
            "demur.BoxPredictor(held, np.eye(10)[y]).predict(new, 0.05)",
            "demur.DistributionPredictor(guess, value).predict(guess).cdf(0)",
            "demur.OnlineIntervals(alpha=0.1).replay(guess, value)",
        ],
    ),
    "forecast": (
        ["forecast backtest.csv forecast.csv --alpha 20% -o bounds.csv"],
        [
            "from polars import read_csv as read\n"
            "demur.ForecastIntervals(read('backtest.csv')).predict(read('forecast.csv'), 0.2)"
        ],
    ),
}
SHEETS = "review.csv", "round.csv"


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


def first_seconds(job):
    # A campaign's commands change its file, so a second run would do less.
    seconds = best_cost(job, 1 if "job.demur" in job else scaled(2), with_empty_cache).seconds
    for sheet in SHEETS:
        if f"-o {sheet}" in job:
            pl.read_csv(sheet, infer_schema=False).with_columns(your_label=0).write_csv(sheet)
    return seconds


def small():
    def import_mapie():
        return cost_of("import mapie.classification").seconds

    with in_new_folder():
        write_inputs()
        # A shared machine's speed drifts, so the yardstick is taken anew beside each row.
        mapie, rows = [import_mapie(), import_mapie()], []
        for name, (commands, calls) in JOBS.items():
            jobs = [f"demur {one}" for one in commands], [PREAMBLE + one for one in calls]
            seconds = [list(map(first_seconds, own)) for own in jobs]
            mapie.append(import_mapie())
            shares = ("; ".join(f"{one / min(mapie[-2:]):.2f}" for one in own) for own in seconds)
            rows.append((name, *shares))
    yield f"share of {duration(np.median(mapie))}", "command", "in Python"
    yield from rows


def large():
    rows = scaled(10_000_000)
    yield f"{rows:,} rows of Parquet", "first run", "second run"
    with in_new_folder():
        class_scores(ROWS, 0).write_csv("holdout.csv")
        write_batch(class_scores, rows, Path("batch.parquet"))
        for name in ("decide", "sets"):
            job = f"demur {name} holdout.csv batch.parquet --alpha 5% -o {name}.parquet"
            with tempfile.TemporaryDirectory() as folder:
                run = partial(cost_of, job, NUMBA_CACHE_DIR=folder)
                yield f"`demur {name}`", duration(run().seconds), duration(run().seconds)


if __name__ == "__main__":
    show(small, large)
