"""Sun and Xia, "A Unified Framework for Large-Scale Classification": Figures 1 and 4, Theorem 3."""

from itertools import product
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from sklearn.neighbors import KNeighborsClassifier

import demur
from demur import metrics
from reproductions import drawing
from reproductions.experiment import Array, Result, Settings, averaged
from reproductions.mixture import NEIGHBOURS, ROWS, Mixture
from reproductions.study import CONTROLS, outcomes, worst_group
from reproductions.svm import svm_probabilities

CIFAR10 = "scores/cifar10_repvgg.npz"


def indecision(settings: Settings) -> Result:
    """Figure 1: three classes, a linear SVM, and the rows that PSP abstains on."""
    rng, alpha = np.random.default_rng(0), 0.05
    y = rng.integers(3, size=3 * ROWS)
    X = np.array([[-2.3, 0.0], [0.0, 0.9], [3.0, 0.0]])[y] + rng.normal(size=(len(y), 2))
    holdout, batch = np.split(svm_probabilities(X[:ROWS], y[:ROWS], X[ROWS:], "linear"), 2)
    labels, truth = np.split(y[ROWS:], 2)
    predicted = batch.argmax(axis=1)

    accepted = {"linear SVM": np.ones(ROWS, bool)}
    for control, by in CONTROLS.items():
        selector = demur.Selector(holdout, labels, by=by)
        accepted[f"{control} PSP"] = selector.decide(batch, alpha, guard=False).accepted

    rows, points = [], X[-ROWS:]
    figure, axes = drawing.panels(1, 4, height=2.5, sharex=True, sharey=True)
    _classes(axes[0], points, truth, "true classes")
    for panel, (method, kept) in zip(axes[1:], accepted.items(), strict=True):
        wrong = predicted != truth
        error = wrong[kept].mean()
        by_class = {f"error_{k}": wrong[kept & (predicted == k)].mean() for k in range(3)}
        rows.append({"method": method, "accepted": kept.mean(), "error": error, **by_class})
        title = f"{method}\n{kept.mean():.0%} decided, {error:.1%} wrong"
        _classes(panel, points[kept], predicted[kept], title)
        panel.scatter(*points[~kept].T, s=7, marker="x", color="black", lw=0.5, label="abstained")
    figure.legend(*axes[-1].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return Result(pl.DataFrame(rows), figure)


def _classes(axes: Axes, points: Array, labels: Array, title: str) -> None:
    for k, (colour, marker) in enumerate(zip(drawing.COLOURS[:3], drawing.MARKERS, strict=False)):
        x, y = points[labels == k].T
        axes.scatter(x, y, s=8, color=colour, marker=marker, lw=0, label=f"class {k}")
    axes.set(title=title, xticks=[], yticks=[])


def oracle(settings: Settings) -> Result:
    """Theorem 3: PSP's power nears that of the best threshold as the hold-out and batch grow."""
    rng, mixture, levels = (
        np.random.default_rng(0),
        Mixture(5, 20, by_class=False),
        (0.05, 0.1, 0.2),
    )
    sizes = settings.size((100, 300, 1_000, 3_000, 10_000, 30_000), (100, 1_000, 30_000))
    model = KNeighborsClassifier(NEIGHBOURS).fit(*mixture.draw(ROWS, rng))
    # Rows are drawn from these points with fresh labels, so the oracle below is exact for them.
    X = mixture.draw(settings.size(300_000, 20_000), rng)[0]
    chance = np.sort(mixture.posterior(X)[np.arange(len(X)), model.predict(X)])[::-1]
    risk = np.cumsum(1 - chance) / np.arange(1, len(chance) + 1)  # the paper's R(t)
    passing = {alpha: int(np.searchsorted(risk, alpha, "right")) for alpha in levels}

    trials = []
    for size, _ in product(sizes, range(settings.size(500, 30))):
        holdout, batch = rng.choice(chance, (2, size))
        right, truth = rng.random((2, size)) < (holdout, batch)
        said = np.ones(size, bool)  # overall control looks only at whether a label is right
        selector = demur.Selector(holdout, right, predicted=said)
        for alpha, count in passing.items():
            decisions = selector.decide(batch, alpha, predicted=said, guard=False)
            trials.append(
                {
                    "alpha": alpha,
                    "rows": size,
                    "threshold": chance[count],
                    "oracle_power": chance[:count].sum() / chance.sum(),
                    "power": metrics.power(truth, decisions),
                    "error": metrics.false_decision_proportion(truth, decisions),
                    "unlike_oracle": np.mean(decisions.accepted != (batch > chance[count])),
                }
            )
    table = averaged(trials, "alpha", "rows").sort("alpha", "rows")

    figure, (left, middle, last) = drawing.panels(1, 3)
    left.plot(chance[::50], risk[::50], color="black")
    drawing.curves(middle, table, "rows", "power", "alpha")
    drawing.curves(last, table, "rows", "unlike_oracle", "alpha")
    for index, best in enumerate(table.unique("alpha", maintain_order=True).iter_rows(named=True)):
        colour = drawing.COLOURS[index]
        left.plot(best["threshold"], best["alpha"], drawing.MARKERS[index], color=colour, ms=7)
        middle.axhline(best["oracle_power"], color=colour, linestyle=":")
    left.set(title="the oracle threshold at each level", xlabel="t", ylabel="error above t, R(t)")
    middle.set(title="PSP, and the oracle (dotted)", xlabel="n = m", ylim=(0, 1))
    last.set(title="rows decided unlike the oracle", xlabel="n = m", ylabel="share", ylim=0)
    last.legend(title="alpha")
    for panel in middle, last:
        drawing.log_sizes(panel, [100, 1_000, 10_000])
    return Result(table, figure)


def cifar10(settings: Settings) -> Result:
    """Figure 4: CIFAR-10 at levels of 1% to 4%. It needs --data."""
    levels = (0.01, 0.02, 0.03, 0.04)
    with np.load(settings.data / CIFAR10) as saved:
        scores, y = saved["proba"], saved["y"]
    rng = np.random.default_rng(0)
    trials: list[dict[str, Any]] = []
    for _ in range(settings.size(200, 20)):
        order = rng.permutation(len(y))
        for control in CONTROLS:
            trials += outcomes(scores[order], y[order], None, control, levels)
    frame = pl.DataFrame(trials)

    figure, axes = drawing.panels(2, 2, height=2.3, sharex=True, sharey="row")
    for (top, bottom), part in zip(axes.T, frame.partition_by("control"), strict=True):
        for panel, measure in (top, "error"), (bottom, "power"):
            values = [level[measure].to_numpy() for level in part.partition_by("alpha")]
            panel.boxplot(
                values,
                positions=levels,
                widths=0.004,
                manage_ticks=False,
                whis=(5, 95),
                showfliers=False,
                medianprops={"color": drawing.COLOURS[1]},
            )
            panel.plot(levels, np.mean(values, axis=1), "o", color=drawing.COLOURS[0], label="mean")
        drawing.diagonal(top, levels)
        top.set(title=part["control"][0])
        bottom.set(xlabel="alpha", xticks=levels)
    axes[0, 0].set(ylabel="share wrong, of the accepted")
    axes[1, 0].set(ylabel="power")
    axes[0, 1].legend()
    return Result(worst_group(frame, "control", "alpha"), figure)
