"""The real models' outputs that benchmarks read from `--data FOLDER`/scores."""

import argparse
from pathlib import Path

import numpy as np

LEVELS = {
    "cifar10_repvgg": 0.01,
    "cifar100_repvgg": 0.05,
    "pathmnist": 0.02,
    "agnews_gpt2": 0.15,
    "news20": 0.02,
    "imdb": 0.02,
}


def data_folder(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="holds scores/NAME.npz")
    return parser.parse_args().data


def splits(folder, name, count, holdout_rows=None):
    """Yield (hold-out scores, labels, batch scores, labels), by default in random halves."""
    saved = np.load(folder / "scores" / f"{name}.npz")
    proba, y = saved["proba"], saved["y"]
    for seed in range(count):
        order = np.random.default_rng(seed).permutation(len(y))
        held, new = np.split(order, [holdout_rows or len(y) // 2])
        yield proba[held], y[held], proba[new], y[new]
