"""One look for all the figures. No series is told from another by its colour alone."""

import io
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from reproductions.experiment import Array

# Blue, orange, green and purple, in shades that stay apart under the common colour blindnesses.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7")
GREY = "#999999"
MARKERS = ("o", "s", "^", "D")
DASHES = ("-", "--", "-.", ":")
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4,
    "lines.linewidth": 1.3,
}


def panels(rows: int, columns: int, *, height: float = 2.7, **shared: Any) -> tuple[Figure, Any]:
    figure = Figure((9, height * rows), dpi=100, layout="constrained")
    return figure, figure.subplots(rows, columns, **shared)


def curves(axes: Axes, table: pl.DataFrame, x: str, y: str, by: str) -> None:
    """Draw a line for each value of `by`, with bars of two standard errors where there are some."""
    for index, part in enumerate(table.partition_by(by)):
        bars = 2 * part[f"{y}_se"].to_numpy() if f"{y}_se" in part.columns else None
        look: dict[str, Any] = {"color": COLOURS[index], "marker": MARKERS[index]}
        axes.errorbar(part[x], part[y], bars, label=str(part[by][0]), elinewidth=0.8, **look)
    axes.set(xlabel=x, ylabel=y)


def target(axes: Axes, level: float) -> None:
    axes.axhline(level, color="black", linestyle="--", linewidth=0.8)


def diagonal(axes: Axes, levels: Any) -> None:
    axes.plot(levels, levels, color="black", linestyle="--", linewidth=0.8)


def dots(axes: Axes, x: Array, y: Array) -> None:
    axes.scatter(x, y, s=4, color=GREY, linewidths=0)
    axes.set(xlabel="x", ylabel="y")


def band(axes: Axes, x: Array, bounds: Any, index: int = 0, label: str | None = None) -> None:
    """Draw the two edges of anything that has `lower` and `upper`."""
    look: dict[str, Any] = {"color": COLOURS[index], "linestyle": DASHES[index]}
    axes.plot(x, bounds.lower, label=label, **look)
    axes.plot(x, bounds.upper, **look)


def log_sizes(axes: Axes, sizes: Any) -> None:
    axes.set_xscale("log")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()


def save(figure: Figure, path: Path) -> None:
    """Write a PNG with a palette, which is a third of the size."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png")
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path)
