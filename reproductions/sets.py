"""The conformal notes on adaptive prediction sets (APS)."""

import numpy as np
import polars as pl
from matplotlib.colors import ListedColormap, to_rgb
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import demur
from demur import metrics
from reproductions import drawing
from reproductions.experiment import Array, Result, Settings, averaged
from reproductions.regression import ALPHA

SHADES = ("#FFF3C4", "#E69F00", "#00456E")  # light to dark, for sets of 1, 2 and 3


def aps_map(settings: Settings) -> Result:
    """APS on three Gaussian blobs: sets grow where the classes meet."""
    rng, rows = np.random.default_rng(0), []
    for spread in 0.4, 1.0:  # the second is drawn
        model = LogisticRegression().fit(*_blobs(1_000, rng, spread))
        (X, y), (new, truth) = _blobs(5_000, rng, spread), _blobs(20_000, rng, spread)
        predictor = demur.SetPredictor(model.predict_proba(X), y, method="aps")
        sets = predictor.predict(model.predict_proba(new), ALPHA)
        rows.append((spread, "all", 1.0, metrics.coverage(truth, sets)))
        for size, covered in metrics.coverage_by_size(truth, sets).items():
            if share := np.mean(sets.sizes == size):
                rows.append((spread, str(size), share, covered))
    table = pl.DataFrame(rows, ["spread", "size", "share", "coverage"], orient="row")
    drawn = table.filter(spread=spread)

    figure, (left, middle, right) = drawing.panels(1, 3, height=3)
    side = np.linspace(-3, 3, 240)
    plane = model.predict_proba(np.dstack(np.meshgrid(side, side)).reshape(-1, 2))
    # A grid is no sample of the blobs, and demur would say so.
    sizes = predictor.predict(plane, ALPHA, allow_shift=True).sizes
    colours = np.array([to_rgb(colour) for colour in drawing.COLOURS])[plane.argmax(axis=1)]
    faded = 1 - (1 - colours) * np.floor(plane.max(axis=1, keepdims=True) * 10) / 10
    place = {"origin": "lower", "extent": (-3, 3, -3, 3), "interpolation": "nearest"}
    left.imshow(faded.reshape(len(side), -1, 3), **place)
    left.set(title="the likeliest class, paler where less sure")
    image = middle.imshow(
        sizes.reshape(len(side), -1), ListedColormap(SHADES), vmin=0.5, vmax=3.5, **place
    )
    figure.colorbar(image, ticks=[1, 2, 3], shrink=0.7)
    middle.set(title="size of the set")
    right.bar(drawn["size"][1:], drawn["share"][1:], color=drawing.GREY, label="share of rows")
    right.plot(drawn["size"], drawn["coverage"], "o", color=drawing.COLOURS[0], label="coverage")
    drawing.target(right, 1 - ALPHA)
    right.set(xlabel="size of the set")
    right.legend(loc=(0.45, 0.6))
    return Result(table, figure)


def top_mass(settings: Settings) -> Result:
    """Sets that trust the softmax lose coverage when it is too sure, and APS does not."""
    rng, trials, sharpnesses = np.random.default_rng(0), [], (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
    for _ in range(settings.size(200, 15)):
        model = LogisticRegression().fit(*_blobs(1_000, rng))
        (X, y), (new, truth) = _blobs(500, rng), _blobs(1_000, rng)
        for sharpness in sharpnesses:
            holdout, batch = (softmax(sharpness * model.decision_function(x), 1) for x in (X, new))
            plain = demur.SetPredictor(holdout, y, method="aps")
            exact = demur.SetPredictor(holdout, y, method="aps", randomize=True, allow_empty=True)
            mass_above = (batch[:, None, :] * (batch[:, None, :] > batch[:, :, None])).sum(axis=2)
            for method, sets in (
                ("APS", plain.predict(batch, ALPHA)),
                ("top mass", mass_above < 1 - ALPHA),
                ("randomised APS", exact.predict(batch, ALPHA)),
            ):
                found = {"coverage": metrics.coverage(truth, sets), "size": metrics.mean_size(sets)}
                trials.append({"sharpness": sharpness, "method": method, **found})
    table = averaged(trials, "sharpness", "method")

    figure, (left, right) = drawing.panels(1, 2)
    for panel, measure in (left, "coverage"), (right, "size"):
        drawing.curves(panel, table, "sharpness", measure, "method")
        drawing.log_sizes(panel, sharpnesses)
        panel.set(xlabel="factor on the logits (1 is well calibrated)")
    drawing.target(left, 1 - ALPHA)
    right.set(ylabel="mean size")
    right.legend()
    return Result(table, figure)


def _blobs(rows: int, rng: np.random.Generator, spread: float = 1.0) -> tuple[Array, Array]:
    y = rng.integers(3, size=rows)
    angle = 2 * np.pi * y / 3
    return rng.normal(np.column_stack([np.sin(angle), np.cos(angle)]), spread), y
