"""The share that a rule accepts from 3,000 hold-out rows, beside MAPIE's controller and PSP."""

import time
import warnings

import numpy as np
from mapie.risk_control import BinaryRisk, MultiClassificationLTTController, abstention_rate

import demur
from benchmarks.real_scores import LEVELS, data_folder, splits

SPLITS = 100


def mapie_cutoff(proba, y, alpha):
    """Control the accuracy among accepted rows on 100 score quantiles, and abstain least."""
    accuracy = BinaryRisk(lambda y, said: said == y, lambda y, said: said == said, True)
    grid = np.unique(np.quantile(proba.max(axis=1).astype(float), np.linspace(0, 0.99, 100)))
    controller = MultiClassificationLTTController(
        lambda scores: scores,
        [accuracy],
        [1 - alpha],
        confidence_level=0.9,
        best_predict_param_choice=abstention_rate,
        list_predict_params=grid,
        classes=np.arange(proba.shape[1]),
    )
    best = controller.calibrate(proba, y).best_predict_param
    return np.inf if best is None else best


def one_split(held, y, batch, truth, alpha):
    if held.max() > 1:  # MAPIE refuses such rows, so all three get them rescaled
        held, batch = (p / p.sum(axis=1, keepdims=True, dtype=float) for p in (held, batch))
    start = time.perf_counter()
    rule = demur.Selector(held, y).rule(alpha)
    middle = time.perf_counter()
    cutoff = mapie_cutoff(held, y, alpha)
    times = middle - start, time.perf_counter() - middle
    decisions = rule.decide(batch)
    psp = demur.Selector(held, y).decide(batch, alpha).accepted.mean()
    over = demur.metrics.false_decision_proportion(truth, decisions) > alpha
    return np.mean(batch.max(axis=1) >= cutoff), decisions.accepted.mean(), psp, over, *times


if __name__ == "__main__":
    folder = data_folder(__doc__)
    warnings.simplefilter("ignore")
    print("| outputs | alpha | MAPIE | rule | PSP | gap closed | batches over alpha | time ratio |")
    print("|---" * 8 + "|")
    for name, alpha in LEVELS.items():
        runs = np.array([one_split(*split, alpha) for split in splits(folder, name, SPLITS, 3000)])
        (mapie, rule, psp, over), (ours, theirs) = runs[:, :4].mean(0), np.median(runs[:, 4:], 0)
        print(
            f"| {name} | {alpha:.0%} | {mapie:.1%} | {rule:.1%} | {psp:.1%} | "
            f"{(rule - mapie) / (psp - mapie):.0%} | {over:.0%} | {theirs / ours:.0f}× |",
            flush=True,
        )
