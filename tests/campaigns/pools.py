"""A small pool, the command, and a simulated reviewer for each kind of sheet."""

import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
from click.testing import CliRunner

from demur.cli import app
from tests.review import sheets

ROWS = 300
CLASSES = ["billing", "delivery", "returns"]
_random = np.random.default_rng(0)
CODES = _random.integers(3, size=ROWS)
TRUTH = np.array(CLASSES)[CODES]
POOL = pl.DataFrame({"id": range(ROWS)}).with_columns(
    x_a=(np.cos(2.1 * CODES) + _random.normal(0, 0.35, ROWS)).round(4),
    x_b=(np.sin(2.1 * CODES) + _random.normal(0, 0.35, ROWS)).round(4),
)
SAID = np.where(_random.random(ROWS) < 0.85, TRUTH, _random.choice(CLASSES, ROWS))
SURE = np.where(SAID == TRUTH, 0.9, 0.6) - _random.random(ROWS).round(3) / 5
SCORES = {f"prob_{c}": np.where(c == SAID, SURE, (1 - SURE) / 2) for c in CLASSES}
TEXTS = [f"a question about {name} number {row}" for row, name in enumerate(TRUTH)]


def run(line, status=0):
    """Return what a command printed, on one line."""
    result = CliRunner().invoke(app, ["campaign", *shlex.split(line)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def data(line):
    return json.loads(run(f"{line} --json"))


def start(more=""):
    return run(f"start pool.csv -o job.demur --alpha 5% {more}")


def read(path):
    if path.endswith(".json"):
        return [task["data"] for task in json.loads(Path(path).read_text())]
    return sheets.read(path) if path.endswith(".xlsx") else sheets.text(path).to_dicts()


def filled(path):
    return [row | {"your_label": str(TRUTH[int(row["id"])])} for row in read(path)]


def save(rows, path):
    if path.endswith(".xlsx"):
        sheets.save(rows, path)
    elif path.endswith(".json"):
        Path(path).write_text(json.dumps(list(map(_task, rows))))
    else:
        pl.DataFrame(rows, infer_schema_length=None).write_csv(path)
    return path


def _task(row):
    result = {"from_name": "your_label", "value": {"choices": [row["your_label"]]}}
    shown = {name: cell for name, cell in row.items() if name != "your_label"}
    return {"data": shown, "annotations": [{"completed_by": 1, "result": [result]}]}


def first_round(more=""):
    start(more)
    run("next job.demur -o round.csv")
    return filled("round.csv")


def answer(rows, more="", path="back.csv"):
    return data(f"answer job.demur {save(rows, path)} {more}")


def exported():
    run("export job.demur -o labels.csv")
    return sheets.text("labels.csv")
