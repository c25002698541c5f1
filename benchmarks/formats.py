"""Time `demur decide` on files, as whole processes, beside Polars copying the same file."""

from pathlib import Path

from benchmarks.files_data import chat_replies, class_scores, confidences, label_pairs, write_batch
from benchmarks.processes import best_cost, in_new_folder
from benchmarks.tables import scaled, show
from benchmarks.timing import duration

HOLDOUT_ROWS, FEW_ROWS = 15_000, 1000
COPY = "import polars as pl; pl.scan_{0}('batch.{1}').sink_{0}('output.{1}')"
# The maker of the rows, their number, and the format.
CASES = {
    "CSV": (class_scores, 2_000_000, "csv"),
    "Parquet": (class_scores, 10_000_000, "parquet"),
    "Parquet, label and confidence": (confidences, 30_000_000, "parquet"),
    "JSON Lines, label–score pairs": (label_pairs, 300_000, "jsonl"),
    "JSON Lines, chat completions": (chat_replies, 100_000, "jsonl"),
}


def costs(make, rows, kind, repeats=2):
    """Return those of deciding, and of copying."""
    holdout = f"holdout.{kind}"
    with in_new_folder():
        method = kind.replace("jsonl", "ndjson")
        getattr(make(HOLDOUT_ROWS, 0), f"write_{method}")(holdout)
        write_batch(make, rows, Path(f"batch.{kind}"))
        decide = f"demur decide {holdout} batch.{kind} --alpha 5% -o output.{kind}"
        return [best_cost(job, scaled(repeats)) for job in (decide, COPY.format(method, kind))]


def decide():
    yield "file", f"{FEW_ROWS:,} rows", "rows", "time", "peak memory", "times a copy"
    for title, (make, rows, kind) in CASES.items():
        few = costs(make, FEW_ROWS, kind)[0]
        ours, copy = costs(make, scaled(rows), kind, 3 if kind == "csv" else 2)
        large = duration(ours.seconds), f"{ours.megabytes:,.0f} MB"
        slower = f"{ours.seconds / copy.seconds:.1f}"
        yield title, duration(few.seconds), f"{scaled(rows):,}", *large, slower


if __name__ == "__main__":
    show(decide)
