"""Time intervals and metrics beside peers: `python -m benchmarks.intervals_speed [SECTION…]`."""

from copy import copy
from functools import partial

import numpy as np
from crepes import ConformalRegressor

from benchmarks.peers import mapie_intervals, torchcp
from benchmarks.simulated import bands, simulated_predictions, simulated_probabilities
from benchmarks.timing import best_time, compare, peak_megabytes, run
from demur import IntervalPredictor, SetPredictor, metrics

ALPHA = 0.1
ROWS, HOLDOUT_ROWS = 2_000_000, 20_000


def intervals():
    held, y, held_scale, held_segments = simulated_predictions(HOLDOUT_ROWS, 0)
    for rows in (ROWS, 1000):
        batch, _, scale, segments = simulated_predictions(rows, 1)
        cases = {
            "": ((None, None), (None, None)),
            " with a scale": ((held_scale, None), (scale, None)),
            " in 100 segments": ((None, held_segments), (None, segments)),
        }
        for title, (before, after) in cases.items():
            ours = IntervalPredictor(held, y, scale=before[0], segments=before[1])
            theirs = ConformalRegressor().fit(y - held, *before)
            peers = {"crepes": partial(theirs.predict_int, batch, *after, confidence=1 - ALPHA)}
            if not title:
                peers["MAPIE"] = partial(mapie_intervals(held[:, None], y, ALPHA), batch[:, None])
            work = partial(ours.predict, batch, ALPHA, scale=after[0], segments=after[1])
            compare(f"intervals, {rows:,} rows{title}", work, **peers)

        held_bands, new_bands = bands(held, held_scale), bands(batch, scale)
        compare(
            f"CQR, {rows:,} rows",
            partial(
                IntervalPredictor(held_bands[:, :2], y).predict, new_bands[:, :2].copy(), ALPHA
            ),
            MAPIE=partial(mapie_intervals(held_bands, y, ALPHA), new_bands),
        )


def calibration():
    held, y, _, segments = simulated_predictions(ROWS, 0)
    for title, bins in (("", None), (" in 100 segments", segments)):
        compare(
            f"calibrate intervals, {ROWS:,} rows{title}",
            partial(IntervalPredictor, held, y, segments=bins),
            crepes=lambda bins=bins: ConformalRegressor().fit(y - held, bins=bins),
        )


def measures():
    import torch
    from mapie.metrics import classification, conditional, regression

    predictions, y, scale, _ = simulated_predictions(ROWS, 0)
    found = IntervalPredictor(predictions[:999], y[:999], scale=scale[:999])
    found = found.predict(predictions, ALPHA, scale=scale)
    bounds = np.column_stack([found.lower, found.upper])[:, :, None]
    scores, labels = simulated_probabilities(ROWS, 10, 3.5, 0)
    sets = SetPredictor(scores[:999], labels[:999]).predict(scores, ALPHA)
    mask, theirs = sets.mask[:, :, None], torchcp("classification.utils.metrics")
    tensors = torch.from_numpy(sets.mask), torch.from_numpy(labels)
    compare(
        "coverage of 2,000,000 sets",
        partial(metrics.coverage, labels, sets),
        MAPIE=partial(classification.classification_coverage_score, labels, mask),
        TorchCP=partial(theirs.coverage_rate, *tensors),
    )
    for title, ours, peer in (
        (
            "mean size",
            partial(metrics.mean_size, sets),
            classification.classification_mean_width_score,
        ),
        (
            "coverage by size",
            partial(metrics.coverage_by_size, labels, sets),
            partial(classification.classification_ssc, labels),
        ),
    ):
        compare(f"{title} of 2,000,000 sets", ours, MAPIE=partial(peer, mask))
    for title, ours, peer in (
        ("coverage", metrics.coverage, regression.regression_coverage_score),
        ("coverage by width", metrics.coverage_by_size, regression.regression_ssc),
        (
            "interval score",
            partial(metrics.interval_score, alpha=ALPHA),
            partial(regression.regression_mwi_score, confidence_level=1 - ALPHA),
        ),
    ):
        compare(
            f"{title} of 2,000,000 intervals",
            partial(ours, y, found),
            MAPIE=partial(peer, y, bounds),
        )
    X, few = np.random.default_rng(0).normal(size=(4000, 10)), slice(4000)
    slab = partial(conditional.worst_slab_coverage, X, y[few], y_intervals=bounds[few])
    compare(
        "worst-slab coverage, 4,000 × 10, 1,000 directions",
        partial(metrics.worst_slab_coverage, y[few], bounds[few, :, 0], X),
        MAPIE=(partial(slab, n_directions=10), 100),
    )


def costs():
    """What has no peer: weights, the shift check, and memory."""
    for rows in (2000, 200_000):
        (held, y, weights, _), (batch, _, own, _) = (
            simulated_predictions(rows, 0),
            simulated_predictions(ROWS, 1),
        )
        weighted = IntervalPredictor(held, y, weights=weights)
        seconds = best_time(partial(weighted.predict, batch, ALPHA, weights=own))
        print(f"weighted intervals, {rows:,} hold-out rows: {seconds / ROWS * 1e9:.1f} ns a row")

    held, y, _, segments = simulated_predictions(HOLDOUT_ROWS, 0)
    batch, _, _, new_segments = simulated_predictions(ROWS, 1)
    cases = {
        "intervals": (IntervalPredictor(held, y), batch, {}),
        "intervals in segments": (
            IntervalPredictor(held, y, segments=segments),
            batch,
            {"segments": new_segments},
        ),
    }
    for rows, classes, spread in ((25_000, 1000, 9), (ROWS, 10, 3.5)):
        holdout = simulated_probabilities(HOLDOUT_ROWS, classes, spread, 0)
        batch = simulated_probabilities(rows, classes, spread, 1)[0]
        for method in ("lac", "aps"):
            cases[f"{method}, {classes} classes"] = SetPredictor(*holdout, method=method), batch, {}
    for title, (predictor, batch, options) in cases.items():
        unchecked = copy(predictor)
        unchecked.shift_check = None
        works = [partial(one.predict, batch, ALPHA, **options) for one in (predictor, unchecked)]
        checked, plain = np.min([[best_time(work) for work in works] for _ in range(4)], axis=0)
        peak = peak_megabytes(works[0])
        print(f"{title}: the shift check adds {checked / plain - 1:.0%}; peak {peak:.0f} MB")


if __name__ == "__main__":
    run(intervals, calibration, measures, costs)
