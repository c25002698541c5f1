"""How many fewer rows refinement leaves for review, on real models' outputs."""

import numpy as np

import demur
from benchmarks.real_scores import LEVELS, data_folder, splits

SPLITS = 20
FLOOR = 0.02
HEADER = (
    "| outputs | alpha | left, plain | left, refined | ratio | error, refined | learnt from |\n"
    "|---|---|---|---|---|---|---|"
)


def measure(name, alpha, trials):
    """Print one row and return its ratio. A trial is (hold-out, labels, batch, labels), where
    hold-out and batch are keyword arguments."""
    results = []
    for holdout, y, batch, truth in trials:
        refined = demur.Selector(y=y, refine=True, **holdout).decide(alpha=alpha, **batch)
        holdout.pop("extra", None), batch.pop("extra", None)
        plain = demur.Selector(y=y, **holdout).decide(alpha=alpha, **batch)
        wrong = (refined.predicted != truth)[refined.accepted]
        left = 1 - plain.accepted.mean(), 1 - refined.accepted.mean()
        learnt = refined.summary.learnt_rows / len(y)
        results.append([*left, wrong.sum() / max(len(wrong), 1), learnt])
    before, after, error, learnt = np.mean(results, axis=0)
    noise = np.std(results, axis=0, ddof=1)[2] / np.sqrt(len(results))
    ratio = max(before, FLOOR) / max(after, FLOOR)
    print(
        f"| {name} | {alpha:.0%} | {before:.1%} | {after:.1%} | {ratio:.2f}× "
        f"| {100 * error:.2f} ± {noise:.2%} | {learnt:.0%} |",
        flush=True,
    )
    return ratio


def print_mean(ratios):
    print(f"\nGeometric mean: {np.exp(np.log(ratios).mean()):.2f}×\n", flush=True)


def trials_of(folder, name):
    for held, y, new, truth in splits(folder, name, SPLITS):
        yield {"scores": held}, y, {"scores": new}, truth


if __name__ == "__main__":
    folder = data_folder(__doc__)
    print(HEADER)
    print_mean([measure(name, alpha, trials_of(folder, name)) for name, alpha in LEVELS.items()])
