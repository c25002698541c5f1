"""Draws the README's picture from the demo's batch: python docs/tools/picture.py"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import demur
from demur.demo import ALPHA, LEVEL, Demo
from demur.report.plots.style import BLUE, INK, PALE, RED

HEIGHT, GAP = 13, 3
LIGHT_BLUE = "#A9D0E6"

with tempfile.TemporaryDirectory() as folder:
    demo = Demo.prepare(Path(folder))
    demur.decide_file(demo.holdout, demo.batch, demo.output, alpha=LEVEL)
    rows = pl.read_csv(demo.output)

rows = rows.with_columns(wrong=pl.col("demur_suggestion") != demo.truth)
rows = rows.sort(pl.max_horizontal("^prob_.*$"), descending=True)

figure = Figure((10, 2.9))
ax = figure.add_axes((0.01, 0, 0.98, 1), aspect="equal")
start = 0
for accepted, title in (True, "Accepted"), (False, "Sent to people"):
    wrong = rows.filter(demur_accepted=accepted)["wrong"].to_numpy()
    x, y = np.divmod(np.arange(len(wrong)), HEIGHT)
    ax.scatter(start + x, y, 46, np.where(wrong, RED, LIGHT_BLUE), linewidths=0)
    ax.text(start - 0.4, -3, title, color=BLUE, fontsize=14, weight="bold")
    counts = f"{len(wrong)} rows, {wrong.mean():.1%} wrong"
    ax.text(start - 0.4, -1.3, counts, color=INK, fontsize=11)
    start += x[-1] + GAP
caption = (
    f"A model's predictions on {len(rows)} handwritten digits, the surest on the left. "
    f"The wrong ones are orange. The error allowed was {ALPHA}."
)
ax.text(-0.4, HEIGHT + 1.2, caption, color=PALE, fontsize=10.5)
ax.set(xlim=(-1, start), ylim=(HEIGHT + 2, -5))
ax.set_axis_off()
figure.savefig(Path(__file__).parents[1] / "images" / "decided.png", dpi=150)
