"""Small tables of a made-up model's outputs."""

import numpy as np
import polars as pl

CLASSES = ["bird", "cat", "dog"]
SCORES = [f"prob_{name}" for name in CLASSES]


def outputs(rows, seed, decimals=4):
    """Return an id, a score for each class, a site and the truth."""
    rng = np.random.default_rng(seed)
    scores = rng.dirichlet([0.2] * 3, rows).round(decimals)
    truth = (scores.cumsum(axis=1)[:, :-1] < rng.random((rows, 1))).sum(axis=1)
    return pl.DataFrame(
        {
            "id": [f"{row:05}" for row in range(rows)],
            **dict(zip(SCORES, scores.T, strict=True)),
            "site": rng.choice(["north", "south"], rows),
            "label": np.array(CLASSES)[truth],
        },
        schema_overrides={"id": pl.String},
    )


def with_confidence(frame):
    """Return the same rows as a predicted label and its confidence."""
    scores = frame[SCORES].to_numpy()
    predicted = np.array(CLASSES)[scores.argmax(axis=1)]
    return frame.drop(SCORES).with_columns(predicted=predicted, confidence=scores.max(axis=1))


def prices(rows, seed):
    rng = np.random.default_rng(seed)
    prediction, spread = rng.uniform(5, 50, rows).round(2), rng.uniform(1, 4, rows).round(2)
    actual = (prediction + spread * rng.standard_normal(rows)).round(2)
    site = rng.choice(["north", "south"], rows)
    return pl.DataFrame(
        {"prediction": prediction, "spread": spread, "site": site, "actual": actual}
    )


HOLDOUT, BATCH = outputs(400, 0), outputs(300, 1).drop("label")


def save(frame, path):
    """Write a table with Polars alone, so that no test leans on demur's own writers."""
    methods = {
        ".csv": "write_csv",
        ".parquet": "write_parquet",
        ".jsonl": "write_ndjson",
        ".xlsx": "write_excel",
    }
    getattr(frame, methods[path.suffix])(path)
    return path


def load(path):
    """Read a table back. The cells of CSV stay text."""
    if path.suffix == ".xlsx":
        return pl.read_excel(path, infer_schema_length=None)
    if ".jsonl" in path.suffixes:
        return pl.read_ndjson(path, infer_schema_length=None)
    if path.suffix == ".parquet":
        return pl.read_parquet(path)
    return pl.read_csv(path, infer_schema=False, separator="\t" if ".tsv" in path.suffixes else ",")


def labels_in_memory(holdout=HOLDOUT, batch=BATCH, alpha=0.1, **settings):
    """Return the accepted labels of the score layer, for the whole batch at once."""
    from demur import Selector

    selector = Selector(holdout[SCORES].to_numpy(), holdout["label"], classes=CLASSES, **settings)
    return selector.decide(batch[SCORES].to_numpy(), alpha).label.tolist()
