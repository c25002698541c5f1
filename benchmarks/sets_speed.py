"""Time sets beside their peers: `python -m benchmarks.sets_speed [SECTION…]`."""

from functools import partial

import numpy as np

from benchmarks.peers import crepes_sets, mapie_sets, torchcp_sets
from benchmarks.simulated import simulated_probabilities
from benchmarks.timing import compare, run, sliced
from demur import SetPredictor

ALPHA = 0.1
HOLDOUT_ROWS = 20_000
# Rows, classes, and the spread of logits that gives about 70% accuracy.
WIDE, TALL = (25_000, 1000, 9), (2_000_000, 10, 3.5)


def draw(shape, logits=False):
    rows, classes, spread = shape
    holdout, y = simulated_probabilities(HOLDOUT_ROWS, classes, spread, 0, logits)
    return holdout, y, simulated_probabilities(rows, classes, spread, 1, logits)[0]


def time_sets(title, data, method, whole=False, **options):
    holdout, y, batch = data
    ours = SetPredictor(holdout, y, method=method, **options)
    theirs = torchcp_sets(method, holdout, y, ALPHA, **options)
    values = batch.size if whole or method in ("lac", "margin") else 2_500_000
    peers = {"TorchCP": sliced(theirs, batch, values)}
    if not options and method in ("lac", "aps", "top_k"):
        peers["MAPIE"] = sliced(mapie_sets(method, holdout, y, ALPHA), batch, 1_000_000)
    if not options and method == "lac":
        peers["crepes"] = sliced(crepes_sets(holdout, y, ALPHA), batch, 2000)
    size = ours.predict(batch, ALPHA).sizes.mean()
    title = f"{title}, {len(batch):,} × {batch.shape[1]:,} (sets of {size:.3g})"
    compare(title, partial(ours.predict, batch, ALPHA), **peers)


def main_paths():
    for data in map(draw, (WIDE, TALL)):
        time_sets("APS", data, "aps", whole=True)
        time_sets("LAC", data, "lac")


def other_scores():
    for data in map(draw, (WIDE, TALL)):
        time_sets("randomised APS", data, "aps", randomize=True)
        for title, method in {"RAPS": "raps", "SAPS": "saps", "top-k": "top_k"}.items():
            time_sets(title, data, method)
        time_sets("margin", data, "margin")


def options():
    for shape in (WIDE, TALL):
        data = draw(shape)
        time_sets("LAC by class", data, "lac", by="class")
        time_sets("APS by class", data, "aps", by="class")
        time_sets("LAC from logits", draw(shape, logits=True), "lac", logits=True)


def other_shapes():
    time_sets("APS, flat probabilities", draw((25_000, 1000, 1)), "aps")
    data = draw((200_000, 100, 6))
    time_sets("APS", data, "aps")
    time_sets("LAC", data, "lac")


def small_batches():
    for data in map(draw, ((1000, 10, 3.5), (1, 10, 3.5))):
        time_sets("APS", data, "aps")
        time_sets("LAC", data, "lac")


def calibration():
    from crepes import ConformalClassifier

    for rows, classes, spread in (WIDE, TALL):
        holdout, y = simulated_probabilities(rows, classes, spread, 0)
        for method in ("lac", "aps"):
            peers = {"TorchCP": partial(torchcp_sets, method, holdout, y, ALPHA)}
            if method == "lac":
                peers["MAPIE"] = partial(mapie_sets, method, holdout, y, ALPHA)
                peers["crepes"] = partial(crepes_sets, holdout, y, ALPHA)
            title = f"calibrate {method.upper()}, {rows:,} × {classes:,}"
            compare(title, partial(SetPredictor, holdout, y, method=method), **peers)

    holdout, y, batch = draw((200_000, 10, 3.5))
    theirs = ConformalClassifier().fit(1 - holdout[np.arange(len(y)), y])
    compare(
        "p-values, 200,000 × 10",
        partial(SetPredictor(holdout, y).p_values, batch),
        crepes=sliced(lambda rows: theirs.predict_p(1 - rows, smoothing=False), batch, 2000),
    )


if __name__ == "__main__":
    run(main_paths, other_scores, options, other_shapes, small_batches, calibration)
