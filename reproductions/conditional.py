"""The conformal notes on coverage at a given x, and under a shift of x."""

import warnings
from itertools import product

import numpy as np
import polars as pl
from sklearn.linear_model import QuantileRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import demur
from demur import metrics
from reproductions import drawing
from reproductions.experiment import Array, Result, Settings, averaged
from reproductions.regression import (
    ALPHA,
    GRID,
    binned,
    draw,
    measured,
    observe,
    powers,
    ridge,
    seed,
    split,
)


def cqr(settings: Settings) -> Result:
    """CQR's width follows the noise, so its coverage is flatter than a constant width's."""
    rng, trials, bins = np.random.default_rng(0), [], []
    quantiles = make_pipeline(SplineTransformer(), QuantileRegressor(alpha=0))
    for _ in range(settings.size(100, 5)):
        (X, y), (new, truth), edges = draw(1_000, rng), draw(5_000, rng), {}
        adaptive = demur.QuantileConformalRegressor(
            quantiles, alpha=ALPHA, holdout_size=0.5, random_state=seed(rng)
        )
        for method, model, width in (
            ("constant width", split(ridge(), rng), 3),
            ("CQR", adaptive, 1),
        ):
            intervals = model.fit(X[:, :width], y).predict_interval(new[:, :width])
            trials.append({"method": method, **measured(truth, intervals)})
            found = binned(new[:, 0], truth, intervals, np.linspace(-2, 2, 11))
            bins += [{"method": method, **row} for row in found]
            edges[method] = model.predict_interval(powers(GRID)[:, :width])
    by_x = averaged(bins, "method", "x")
    extremes = by_x.group_by("method").agg(
        lowest_bin=pl.min("coverage"), highest_bin=pl.max("coverage")
    )

    figure, (left, right) = drawing.panels(1, 2)
    drawing.dots(left, X[:, 0], y)
    for index, (method, bounds) in enumerate(edges.items()):
        drawing.band(left, GRID, bounds, index, method)
    drawing.curves(right, by_x, "x", "coverage", "method")
    drawing.target(right, 1 - ALPHA)
    right.legend()
    return Result(averaged(trials, "method").join(extremes, "method").sort("method"), figure)


def spike(settings: Settings) -> Result:
    """Theorem 4: a narrow spike of noise is all but uncovered, while overall coverage holds."""
    rng, trials, grid = np.random.default_rng(0), [], GRID / 2
    figure, axes = drawing.panels(2, 3, height=2.2, sharex=True, sharey="row")
    for (top, bottom), width in zip(axes.T, (0.1, 0.3, 0.6), strict=True):
        bins = []
        for _ in range(settings.size(200, 15)):
            (x, y, inside), (new, truth, spiked) = (_spiked(n, width, rng) for n in (2_000, 4_000))
            plain = split(ridge(), rng).fit(powers(x), y)
            told = split(ridge(), rng).fit(powers(x), y, segments=inside)
            for method, intervals in (
                ("split", plain.predict_interval(powers(new))),
                ("spike as a segment", told.predict_interval(powers(new), segments=spiked)),
            ):
                there = metrics.covered(truth, intervals)[spiked].mean()
                setting = {"spike": width, "method": method}
                trials.append({**setting, **measured(truth, intervals), "in_spike": there})
                found = binned(new, truth, intervals, np.linspace(-1, 1, 41))
                bins += [setting | row for row in found]
        drawing.dots(top, x[:600], y[:600])
        drawing.band(top, grid, plain.predict_interval(powers(grid)))
        drawing.curves(bottom, averaged(bins, "method", "x"), "x", "coverage", "method")
        drawing.target(bottom, 1 - ALPHA)
        top.set(title=f"a spike {width} wide", ylim=(-8, 8))
        bottom.set(ylim=(0, 1.05))
        top.label_outer()
        bottom.label_outer()
    axes[1, -1].legend(loc="lower center")
    return Result(averaged(trials, "spike", "method"), figure)


def _spiked(rows: int, width: float, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    x = rng.uniform(-1, 1, rows)
    inside = np.abs(x) < width / 2
    return x, rng.normal(0, np.hypot(0.3, 3 * inside)), inside


def shift(settings: Settings) -> Result:
    """Weights restore the coverage that a Gaussian shift of x takes away."""
    rng, trials = np.random.default_rng(0), []
    for move, _ in product((0.0, 0.5, 1.0, 1.5, 2.0), range(settings.size(500, 15))):
        model = ridge().fit(*observe(rng.normal(size=500), rng))
        (X, y), (new, truth) = (observe(rng.normal(centre, 1, 500), rng) for centre in (0, move))
        holdout, batch = model.predict(X), model.predict(new)
        plain = demur.IntervalPredictor(holdout, y)
        # The density of N(move, 1) over that of N(0, 1) is in proportion to exp(move · x).
        weighted = demur.IntervalPredictor(holdout, y, weights=np.exp(move * X[:, 0]))
        with warnings.catch_warnings(action="ignore", category=demur.DemurWarning):  # counted below
            found = {
                "unweighted": plain.predict(batch, ALPHA, allow_shift=True),
                "weighted": weighted.predict(batch, ALPHA, weights=np.exp(move * new[:, 0])),
            }
        trials += [
            {
                "shift": move,
                "method": method,
                "coverage": metrics.coverage(truth, intervals),
                "infinite": np.isinf(intervals.widths).mean(),
                "refused": method == "unweighted" and _refuses(plain, batch),
            }
            for method, intervals in found.items()
        ]
    table = averaged(trials, "shift", "method")

    figure, (left, middle, right) = drawing.panels(1, 3)
    drawing.curves(left, table, "shift", "coverage", "method")
    drawing.target(left, 1 - ALPHA)
    left.legend()
    drawing.curves(middle, table, "shift", "infinite", "method")
    middle.set(ylabel="share of infinite intervals")
    drawing.curves(right, table.filter(method="unweighted"), "shift", "refused", "method")
    right.set(ylabel="share that raise ShiftError")
    return Result(table, figure)


def _refuses(predictor: demur.IntervalPredictor, batch: Array) -> bool:
    try:
        with warnings.catch_warnings(action="ignore", category=demur.DemurWarning):
            predictor.predict(batch, ALPHA)
    except demur.ShiftError:
        return True
    return False
