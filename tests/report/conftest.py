from contextlib import chdir
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest

import demur

# Each would be something other than text in a workbook, a page or a plot.
CLASSES = ["=1+1", "<script>", "$x_$", "007"]


def table(rows, seed):
    random = np.random.default_rng(seed)
    chances = random.dirichlet([0.15] * len(CLASSES), rows)
    truth = (chances.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1).clip(max=3)
    own = {
        "id": [f"{seed}{row:05}".rjust(8, "0") for row in range(rows)],
        "text": [f'=HYPERLINK("x"), O\'Brien\n{row}' for row in range(rows)],
    }
    scores = {f"prob_{name}": chances[:, column] for column, name in enumerate(CLASSES)}
    return pl.DataFrame(own | scores | {"true_label": np.array(CLASSES)[truth]})


@cache
def _first_run():
    """Return what many tests start from: the files of a run, the truth, and its result."""
    with TemporaryDirectory() as folder, chdir(folder):
        table(600, 0).write_csv("holdout.csv")
        batch = table(400, 1)
        batch.drop("true_label").write_csv("batch.csv")
        result = demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.1)
        files = {path.name: path.read_bytes() for path in Path().iterdir()}
    return files, batch.select("id", "true_label").rows(), result


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """Write holdout.csv and batch.csv in an empty folder, and return each batch id's true label."""
    monkeypatch.chdir(tmp_path)
    files, labels, _ = _first_run()
    for name in "holdout.csv", "batch.csv":
        Path(name).write_bytes(files[name])
    return dict(labels)


@pytest.fixture
def decided(truth):
    files, _, result = _first_run()
    for name, content in files.items():
        Path(name).write_bytes(content)
    return result
