"""The real data of docs/labels.md, from the folder in BENCH_DATA, and repeated runs on it."""

import os
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed

from benchmarks.tables import scaled

FOLDER = Path(os.environ.get("BENCH_DATA", "."))
# The models whose outputs are saved, and the alpha that suits each.
LEVELS = {
    "cifar10_repvgg": 0.01,
    "cifar100_repvgg": 0.05,
    "pathmnist": 0.02,
    "agnews_gpt2": 0.15,
    "news20": 0.02,
    "imdb": 0.02,
}


@cache
def arrays(path):
    with np.load(FOLDER / f"{path}.npz") as saved:
        return dict(saved)


def table(path):
    return pl.read_csv(FOLDER / path, infer_schema_length=None, try_parse_dates=True)


def split(rows, seed, held_rows=None):
    """Return the positions of a random hold-out, by default of half the rows, and of the rest."""
    return np.split(np.random.default_rng(seed).permutation(rows), [held_rows or rows // 2])


def outputs(name, seed):
    """Return a model's scores and the labels for a random half of the rows, and for the other."""
    scores, y = (arrays(f"scores/{name}")[key] for key in ("proba", "y"))
    held, new = split(len(y), seed)
    return scores[held], y[held], scores[new], y[new]


def _quietly(trial, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return trial(*arguments)


def over_seeds(count, trial, *arguments):
    """Return `trial(*arguments, seed)` for each seed, as an array. Each core takes some seeds."""
    calls = (delayed(_quietly)(trial, *arguments, seed) for seed in range(scaled(count)))
    return np.array(Parallel(n_jobs=-1)(calls), float)


def _codes(column):
    return np.unique(column.to_numpy(), return_inverse=True)[1]


def pool_of(name):
    """Return a campaign's arguments, and every row's label as a number."""
    if name == "banking77_minilm":
        vectors = (saved := arrays(f"pools/{name}"))["features"].astype(np.float32)
        return {"features": vectors / np.linalg.norm(vectors, axis=1, keepdims=True)}, saved["y"]
    if name == "banking77":
        rows = table(f"tables/{name}.csv")
        return {"texts": rows["text"]}, _codes(rows["category"])
    if name in ("letter", "dry_bean"):
        part, label = ("pools", "letter") if name == "letter" else ("tables", "Class")
        rows = table(f"{part}/{name}.csv")
        return {"features": rows.drop(label)}, _codes(rows[label])
    if name.endswith("gpt4o"):
        rows = table(f"pools/{name}.csv")
        predicted, y = np.split(_codes(pl.concat([rows["predicted"], rows["label"]])), 2)
        return {"scores": rows["confidence"].to_numpy(), "predicted": predicted}, y
    if name.startswith("imagenet"):
        saved = arrays(f"pools/{name}")
        return {"scores": saved["confidence"], "predicted": saved["predicted"]}, saved["y"]
    saved = arrays(f"rare/{name}")
    return {"scores": saved["score"]}, saved["y"]
