"""The pooled error of many small strata, and the bound for one batch, on real models' scores.

python -m benchmarks.small_strata --data FOLDER
"""

import numpy as np

import demur
from benchmarks.real_scores import LEVELS, data_folder, splits

RUNS = 200
# The model, its hold-out rows or None for half, and the strata: by class, or so many segments.
CASES = [
    ("cifar100_repvgg", 2000, "class", 0),
    ("cifar100_repvgg", 5000, "class", 0),
    ("imdb", 5000, None, 100),
    ("imdb", 3000, None, 40),
    ("imdb", 2000, None, 20),
    ("imdb", 3000, "class", 20),
    ("agnews_gpt2", 3000, None, 100),
    ("agnews_gpt2", 3000, None, 20),
    ("cifar10_repvgg", None, "class", 0),
    ("news20", None, "class", 0),
    ("pathmnist", None, "class", 0),
    ("cifar10_repvgg", None, None, 0),
    ("imdb", None, None, 0),
]


def measure(folder, name, rows, by, segments):
    rng, totals, bounds = np.random.default_rng(0), np.zeros((2, 3)), []
    for held, y, batch, truth in splits(folder, name, RUNS, rows):
        old, new = (
            rng.integers(segments, size=len(one)) if segments else None for one in (y, truth)
        )
        selector = demur.Selector(held, y, by=by, segments=old)
        for guard, total in enumerate(totals):
            found = selector.decide(batch, LEVELS[name], segments=new, guard=bool(guard))
            wrong = (found.predicted != truth)[found.accepted]
            total += len(truth), len(wrong), wrong.sum()
        if len(wrong):
            bounds.append((found.summary.error_bound, wrong.mean()))
    pooled = (
        f"{took / of:.1%}, {bad / max(took, 1) / LEVELS[name]:.2f}" for of, took, bad in totals
    )
    bound, error = np.reshape(bounds, (-1, 2)).T
    typical = f"{np.median(bound) / LEVELS[name]:.2f}" if bounds else "-"
    return [*pooled, f"{typical}, {(error > bound).sum() / RUNS:.1%}"]


if __name__ == "__main__":
    folder = data_folder(__doc__)
    print(
        "| model | hold-out | strata | `guard=False` | default | bound, passed |"
        + "\n|"
        + "---|" * 6
    )
    for name, rows, by, segments in CASES:
        strata = " × ".join(filter(None, [by, segments and f"{segments} segments"])) or "one"
        figures = " | ".join(measure(folder, name, rows, by, segments))
        print(f"| {name} | {f'{rows:,}' if rows else 'half'} | {strata} | {figures} |", flush=True)
