"""The time that a plan, a page, a review and a merge take, beside the decision itself.

python -m benchmarks.review [--rows 1000000]
"""

import argparse
import contextlib
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import demur
from benchmarks.timing import best_time

CLASSES = [f"intent_{number}" for number in range(10)]


def table(rows, random):
    chances = random.dirichlet([0.01] * len(CLASSES), rows)
    truth = (chances.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1).clip(max=9)
    scores = pl.DataFrame(chances.astype(np.float32), [f"prob_{name}" for name in CLASSES])
    own = {"text": "message " + pl.col("id").cast(pl.String), "label": np.array(CLASSES)[truth]}
    return scores.with_row_index("id").with_columns(**own)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows, random = parser.parse_args().rows, np.random.default_rng(0)
    table(3_000, random).write_csv("holdout.csv")
    table(rows, random).drop("label").write_csv("batch.csv")

    def decide():
        return demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.035)

    def review():
        Path("review.xlsx").unlink(missing_ok=True)
        demur.review_file("decisions.csv", "review.xlsx", audit=1_000)

    result = decide()
    review()
    pl.read_excel("review.xlsx").with_columns(your_label=pl.lit(CLASSES[0])).write_excel(
        "back.xlsx"
    )
    print(f"{rows:,} rows, of which {result.summary.abstained:,} are abstained.\n")
    print("| work | time |\n|---|---|")
    for name, work in {
        "`plan` from a pilot": lambda: demur.plan(0.035, result.calibrated),
        "`decide_file`": decide,
        "`write_report`": lambda: demur.write_report(result, "report.html"),
        "`review_file`": review,
        "`merge_file`": lambda: demur.merge_file("decisions.csv", "back.xlsx", "labels.csv"),
    }.items():
        print(f"| {name} | {best_time(work, repeats=1):.2f} s |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
