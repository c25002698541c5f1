"""`demur decide` on random halves of a real model's outputs for CIFAR-10, saved as CSV."""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.real_scores import data_folder, splits
from demur.cli import app

SPLITS = 100


def decide(folder, *flags):
    files = [str(folder / name) for name in ("holdout.csv", "batch.csv", "out.csv")]
    with contextlib.redirect_stdout(io.StringIO()):
        status = app(
            ["decide", *files[:2], "--alpha", "1%", "-o", files[2], *flags], standalone_mode=False
        )
    assert not status
    decided = pl.read_csv(files[2])
    return decided["demur_accepted"].to_numpy(), decided["demur_suggestion"].to_numpy()


def main():
    names, results = [f"prob_{k}" for k in range(10)], {"": [], "--by class": []}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for held, y, new, truth in splits(data_folder(__doc__), "cifar10_repvgg", SPLITS):
            pl.DataFrame(held, names).with_columns(label=y).write_csv(folder / "holdout.csv")
            pl.DataFrame(new, names).write_csv(folder / "batch.csv")
            for flags, found in results.items():
                accepted, said = decide(folder, *flags.split())
                wrong = said != truth
                parts = [accepted, *(accepted & (said == k) for k in range(10))]
                errors = [(wrong & part).sum() / max(1, part.sum()) for part in parts]
                found.append([wrong.mean(), accepted.mean(), *errors])
    print("| flags | bare error | accepted | error | in the worst class |\n|---|---|---|---|---|")
    for flags, found in results.items():
        mean, spread = 100 * np.mean(found, 0), 100 * np.std(found, 0, ddof=1) / np.sqrt(SPLITS)
        worst = 3 + np.argmax(mean[3:])
        errors = " | ".join(f"{mean[i]:.2f} ± {spread[i]:.2f}%" for i in (2, worst))
        print(f"| {flags or 'none'} | {mean[0]:.1f}% | {mean[1]:.1f}% | {errors} |")


if __name__ == "__main__":
    main()
