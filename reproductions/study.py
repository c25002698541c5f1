"""Sun and Xia's simulation study: Figures 2 and 3."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
import polars as pl
from rich.console import Console
from rich.progress import track

import demur
from demur import metrics
from reproductions import drawing
from reproductions.experiment import Array, Result, Settings, averaged
from reproductions.mixture import SCORES, Mixture, model_outputs

CONTROLS: dict[str, Literal["class"] | None] = {"class-wise": "class", "overall": None}
LEVELS = (0.05, 0.1, 0.15, 0.2)


def class_wise(settings: Settings) -> Result:
    """Figure 2: class-wise error and power on imbalanced Gaussian mixtures."""
    return _study(settings, "class-wise")


def overall(settings: Settings) -> Result:
    """Figure 3: overall error and power on balanced Gaussian mixtures."""
    return _study(settings, "overall")


def outcomes(
    scores: Array, y: Array, predicted: Array | None, control: str, levels: Sequence[float]
) -> Iterator[dict[str, Any]]:
    """Calibrate on the first half of the rows, and give each group's outcome on the second."""
    half, by = len(y) // 2, CONTROLS[control]
    before, after = (None, None) if predicted is None else np.split(predicted, [half])
    selector = demur.Selector(
        scores[:half], y[:half], classes=np.unique(y), predicted=before, by=by
    )
    for alpha in levels:
        decisions = selector.decide(scores[half:], alpha, predicted=after, guard=False)
        errors = metrics.false_decision_proportion(y[half:], decisions, by=by)
        power = metrics.power(y[half:], decisions)
        for group, error in errors.items() if isinstance(errors, dict) else [("*", errors)]:
            found = {"group": str(group), "error": error, "power": power}
            yield {"control": control, "alpha": alpha, **found}


def worst_group(trials: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Average each group over the trials, and keep the one with the highest error."""
    groups = averaged(trials, *keys, "group")
    return groups.filter(pl.col("error").rank("ordinal", descending=True).over(keys) == 1)


def _study(settings: Settings, control: str) -> Result:
    shapes = settings.size(list(product((5, 10), (20, 100))), [(5, 20)])
    jobs = list(product(shapes, range(settings.size(200, 3))))
    console, trials = Console(stderr=True), []
    for (classes, dimensions), replication in track(
        jobs, control, console=console, transient=True, disable=not console.is_terminal
    ):
        mixture = Mixture(classes, dimensions, by_class=control == "class-wise")
        rows = model_outputs(mixture, replication, settings.cache)
        for score in SCORES:
            setting = {"K": classes, "d": dimensions, "score": score}
            found = outcomes(rows[score], rows["y"], rows["predicted"], control, LEVELS)
            trials += [setting | outcome for outcome in found]
    table = worst_group(pl.DataFrame(trials).drop("control"), "K", "d", "score", "alpha")

    figure, axes = drawing.panels(
        2, len(shapes), height=2.4, sharex=True, sharey="row", squeeze=False
    )
    for (top, bottom), part in zip(axes.T, table.partition_by("K", "d"), strict=True):
        drawing.diagonal(top, LEVELS)
        drawing.curves(top, part, "alpha", "error", "score")
        drawing.curves(bottom, part, "alpha", "power", "score")
        top.set(title=f"K = {part['K'][0]}, d = {part['d'][0]}", ylim=(0, 0.23))
        top.set_ylabel("highest class-wise FDR" if CONTROLS[control] else "FDR")
        bottom.set(xticks=LEVELS, ylim=(0, 1.02))
        top.label_outer()
        bottom.label_outer()
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return Result(table, figure)
