"""How often the shift check refuses harmful shifts, and harmless ones.

python -m benchmarks.shifts --data FOLDER
"""

from functools import partial

import numpy as np

import demur
from benchmarks.real_scores import LEVELS, data_folder, splits

RUNS = 100


def with_shares(rng, truth, shares):
    """Choose as many rows as can be, with about these shares of the classes."""
    weights = (shares / np.bincount(truth))[truth]
    return rng.random(len(truth)) < weights / weights.max()


def jittered(rng, classes):
    return rng.lognormal(0, 0.5, classes)


def real(folder, name, shares, by=None, rows=None):
    rng = np.random.default_rng(0)
    for held, y, batch, truth in splits(folder, name, RUNS, rows):
        own = shares(rng, held.shape[1]) if callable(shares) else np.array(shares)
        kept = with_shares(rng, truth, own)
        yield partial(demur.Selector(held, y, by=by).decide, batch[kept], LEVELS[name]), truth[kept]


def fraud():
    rng = np.random.default_rng(0)

    def draw(rows, share):
        y = (rng.random(rows) < share).astype(int)
        chance = 1 / (1 + 97 / 3 * np.exp(4.5 - 3 * rng.normal(3 * y)))
        return np.column_stack([1 - chance, chance]), y

    for _ in range(RUNS):
        batch, truth = draw(50_000, 0.015)
        yield partial(demur.Selector(*draw(20_000, 0.03), by="class").decide, batch, 0.1), truth


def moved(by, noise):
    rng = np.random.default_rng(0)
    for _ in range(RUNS):
        old, new = rng.normal(0, 1, 2000), rng.normal(by, 1, 5000)
        y, truth = (x + noise(x) * rng.normal(size=len(x)) for x in (old, new))
        yield partial(demur.IntervalPredictor(old, y).predict, new, 0.1), truth


def outcome(predict, truth):
    """Return whether it is refused or reported, and the error in the worst group."""
    found, refused = predict(allow_shift=True), False
    try:
        predict()
    except demur.ShiftError:
        refused = True
    if isinstance(found, demur.Intervals):
        error = 1 - demur.metrics.coverage(truth, found)
    elif len(found.summary) == 1:
        error = demur.metrics.false_decision_proportion(truth, found)
    else:
        error = max(demur.metrics.false_decision_proportion(truth, found, by="class").values())
    return refused, found.summary.shift is not None and not refused, error


if __name__ == "__main__":
    scores = partial(real, data_folder(__doc__))
    cases = {
        "imdb by class, positives fall to 25% | 2%": scores("imdb", [3, 1], "class"),
        "the same, with 3,000 hold-out rows | 2%": scores("imdb", [3, 1], "class", 3000),
        "made-up fraud by class, from 3% to 1.5% | 10%": fraud(),
        "predictions rise by 1 sd, and the noise with them | 10%": moved(
            1, lambda x: np.exp(x / 2)
        ),
        "imdb, positives rise to 70% | 2%": scores("imdb", [3, 7]),
        "cifar10, class shares jittered | 1%": scores("cifar10_repvgg", jittered),
        "cifar100, class shares jittered | 5%": scores("cifar100_repvgg", jittered),
        "predictions rise by 0.3 sd | 10%": moved(0.3, np.ones_like),
        "predictions rise by 3 sd | 10%": moved(3, np.ones_like),
    }
    print("| shift | alpha | error | refused | only reported |" + "\n|" + "---|" * 5)
    for name, runs in cases.items():
        refused, reported, error = np.mean([outcome(*run) for run in runs], axis=0)
        print(f"| {name} | {error:.1%} | {refused:.0%} | {reported:.0%} |", flush=True)
