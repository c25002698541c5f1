"""Time whole campaigns on made-up pools: the start, and the slowest round."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import demur
from benchmarks.processes import Cost, cost_of, in_new_folder
from benchmarks.tables import scaled, show
from benchmarks.timing import duration

CLASSES, ALPHA = 20, 0.02
WIDTHS = {"table": 16, "embeddings": 384}


def make_pool(kind, rows):
    """Return a pool on which a perfect model is wrong on several rows in a hundred, and labels."""
    random = np.random.default_rng(0)
    if kind == "values":  # an extractor's distinct codes
        sureness = random.normal(3.5, 2, rows)
        said = np.array([f"INV-{number:08}" for number in random.permutation(rows)], object)
        truth = np.where(random.logistic(size=rows) > sureness, said + "A", said)
        return {"predicted": said, "scores": 1 / (1 + np.exp(-1.5 * sureness))}, truth
    y = random.integers(CLASSES, size=rows)
    if kind == "texts":
        common = random.zipf(1.3, (rows, 10)) % 5000
        words = np.hstack([common, 5000 + 10 * y[:, None] + random.integers(13, size=(rows, 3))])
        names = ["".join(random.choice([*"etaoinshrdlucm"], 6)) for _ in range(words.max() + 1)]
        return {"texts": [" ".join(names[word] for word in own) for own in words]}, y
    centres = random.normal(size=(CLASSES, WIDTHS[kind])) * 3.7 / WIDTHS[kind] ** 0.5
    values = random.standard_normal((rows, WIDTHS[kind]), np.float32)
    values += centres.astype(np.float32)[y]
    return {"features": pl.DataFrame(values) if kind == "table" else values}, y


def in_python(kind, rows):
    """Return the cost of the start, and of each round."""

    def cost(start):
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        return Cost(time.perf_counter() - start, megabytes)

    pool, y = make_pool(kind, rows)
    start = time.perf_counter()
    campaign = demur.Campaign(alpha=ALPHA, **pool)
    costs = [cost(start)]
    while not campaign.done:
        start = time.perf_counter()
        asked = campaign.next()
        campaign.answer(asked, y[asked])
        costs.append(cost(start))
    return costs


def by_commands(kind, rows):
    """A round is `next` and then `answer`."""
    (pool, y), sheet = make_pool(kind, rows), Path("round.csv")
    with in_new_folder():
        pool["features"].with_row_index("id").write_csv("pool.csv")
        options = f"--alpha {ALPHA} --features 'column_*' --columns id"
        costs = [cost_of(f"demur campaign start pool.csv -o job.demur {options}")]
        while (asking := cost_of(f"demur campaign next job.demur -o {sheet}")) and sheet.exists():
            asked = pl.read_csv(sheet, infer_schema=False)
            asked.with_columns(your_label=y[asked["id"].cast(int)]).write_csv("answers.csv")
            sheet.unlink()
            taking = cost_of("demur campaign answer job.demur answers.csv")
            costs.append(Cost(asking.seconds + taking.seconds, asking.megabytes))
    return costs


def rounds():
    yield "pool", "start", "slowest round", "peak memory"
    for title, run, kind, rows in [
        ("{:,} × 16, a frame", in_python, "table", 2000),
        ("{:,} × 16, by commands", by_commands, "table", 5000),
        ("{:,} texts", in_python, "texts", 20_000),
        ("{:,} × 384, an array", in_python, "embeddings", 50_000),
        ("{:,} open-ended values", in_python, "values", 200_000),
    ]:
        with ProcessPoolExecutor(1) as process:  # so that the peak memory is its own
            start, *later = process.submit(run, kind, scaled(rows)).result()
        peak = max(cost.megabytes for cost in (start, *later))
        times = duration(start.seconds), duration(max(later).seconds)
        yield title.format(scaled(rows)), *times, f"{peak:,.0f} MB"


if __name__ == "__main__":
    show(rounds)
