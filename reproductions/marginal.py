"""The conformal notes on marginal coverage: what it is, and the ways to get it."""

from itertools import product

import numpy as np
import polars as pl
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import LeaveOneOut
from sklearn.neural_network import MLPRegressor

import demur
from demur import metrics
from reproductions import drawing
from reproductions.experiment import Array, Result, Settings, averaged
from reproductions.regression import ALPHA, GRID, draw, mean, measured, powers, ridge, seed, split


def bands(settings: Settings) -> Result:
    """A confidence band shrinks to nothing as rows are added, and a prediction band does not."""
    rng, sizes, trials = np.random.default_rng(0), (40, 400, 4_000), []
    figure, axes = drawing.panels(1, len(sizes), sharey=True)
    for panel, size in zip(axes, sizes, strict=True):
        for _ in range(settings.size(200, 6)):
            X, y = draw(size, rng, growth=0)
            found = {
                "confidence": _confidence_band(X, y),
                "prediction": split(ridge(), rng).fit(X, y).predict_interval(powers(GRID)),
            }
            new = rng.normal(mean(GRID), 0.3)
            for name, aim in ("confidence", mean(GRID)), ("prediction", new):
                trials.append({"band": name, "rows": size, **measured(aim, found[name])})
        drawing.dots(panel, X[:400, 0], y[:400])
        for index, (name, bounds) in enumerate(found.items()):
            drawing.band(panel, GRID, bounds, index, f"{name} band")
        panel.set(title=f"n = {size:,}")
        panel.label_outer()
    axes[-1].legend()
    return Result(averaged(trials, "band", "rows").sort("band", "rows"), figure)


def _confidence_band(X: Array, y: Array) -> demur.Intervals:
    """Return least squares' textbook interval for the mean at each point of the grid."""
    design, grid = (np.insert(rows, 0, 1, axis=1) for rows in (X, powers(GRID)))
    coefficients, squares, rank, _ = np.linalg.lstsq(design, y)
    leverage = (grid @ np.linalg.inv(design.T @ design) * grid).sum(axis=1)
    freedom = len(y) - rank
    half = stats.t.ppf(1 - ALPHA / 2, freedom) * np.sqrt(squares / freedom * leverage)
    return demur.Intervals(grid @ coefficients - half, grid @ coefficients + half)


def one_split(settings: Settings) -> Result:
    """One run of split conformal: the scores, the threshold, the band and its misses."""
    rng, shares = np.random.default_rng(0), []
    model = ridge().fit(*draw(300, rng))
    for _ in range(settings.size(1_000, 100)):  # to show how far one run may stray
        (X, y), (new, truth) = draw(200, rng), draw(1_000, rng)
        predictor = demur.IntervalPredictor(model.predict(X), y)
        intervals = predictor.predict(model.predict(new), ALPHA)
        shares.append(metrics.covered(truth, intervals).mean())
    scores, threshold = np.abs(y - model.predict(X)), predictor.predict([0], ALPHA).upper[0]
    rank, missed = int((scores <= threshold).sum()), ~metrics.covered(truth, intervals)

    figure, (left, middle, right) = drawing.panels(1, 3)
    left.hist(scores, 25, color=drawing.GREY)
    left.axvline(threshold, color=drawing.COLOURS[0])
    left.set(title=f"the threshold is score {rank} of {len(y)}", xlabel="absolute residual")
    drawing.dots(middle, X[:, 0], y)
    drawing.dots(right, new[:, 0], truth)
    right.scatter(new[missed, 0], truth[missed], s=12, marker="x", lw=0.8, color=drawing.COLOURS[1])
    for panel, title in (middle, "the hold-out"), (right, f"new rows: {missed.mean():.1%} missed"):
        drawing.band(panel, GRID, predictor.predict(model.predict(powers(GRID)), ALPHA))
        panel.set(title=title, ylim=(-5, 5))
    low, high = np.quantile(shares, [0.05, 0.95])
    row = {"rank": rank, "coverage": np.mean(shares), "percentile_5": low, "percentile_95": high}
    return Result(pl.DataFrame([row]), figure)


def coverage(settings: Settings) -> Result:
    """Theorem 1: coverage lies between 1 − alpha and 1 − alpha + 1/(n + 1)."""
    rng, trials = np.random.default_rng(0), []
    sizes, levels = settings.size((20, 50, 100, 200, 500), (25, 200)), (0.05, ALPHA, 0.2, 0.3)
    model = ridge().fit(*draw(300, rng))
    for size, _ in product(sizes, range(settings.size(4_000, 400))):
        X, y = draw(size + 20, rng)
        holdout, batch = np.split(model.predict(X), [size])
        predictor = demur.IntervalPredictor(holdout, y[:size])
        for alpha in levels if size == 200 else [ALPHA]:
            share = metrics.coverage(y[size:], predictor.predict(batch, alpha))
            trials.append({"rows": size, "alpha": alpha, "coverage": share})
    table = averaged(trials, "rows", "alpha").with_columns(
        least=1 - pl.col("alpha"), most=1 - pl.col("alpha") + 1 / (pl.col("rows") + 1)
    )

    figure, ((running, by_size), (by_level, batches)) = drawing.panels(2, 2, height=2.3)
    shares = pl.DataFrame(trials).filter(rows=200, alpha=ALPHA)["coverage"].to_numpy()
    blue, strip = drawing.COLOURS[0], {"color": drawing.COLOURS[1], "alpha": 0.4, "lw": 0}
    running.plot(np.cumsum(shares) / np.arange(1, len(shares) + 1), color=blue)
    running.axhspan(1 - ALPHA, 1 - ALPHA + 1 / 201, label="Theorem 1's bounds", **strip)
    running.set(
        title="running mean, n = 200", xlabel="trials", ylabel="coverage", ylim=(0.88, 0.92)
    )
    running.legend()
    batches.hist(shares.reshape(-1, 100).mean(axis=1), 12, color=blue, histtype="step")
    batches.axvspan(1 - ALPHA, 1 - ALPHA + 1 / 201, **strip)
    batches.set(title="means of 100 trials, n = 200", xlabel="coverage")
    for panel, part, x in (
        (by_size, table.filter(alpha=ALPHA), "rows"),
        (by_level, table.filter(rows=200), "alpha"),
    ):
        panel.fill_between(part[x], 0, part["most"] - part["least"], **strip)
        excess = part["coverage"] - part["least"]
        panel.errorbar(part[x], excess, 2 * part["coverage_se"], fmt="o", color=blue)
        panel.set(xlabel=x, ylabel="coverage − (1 − alpha)")
    by_size.set(title=f"alpha = {ALPHA}", xlabel="hold-out rows, n")
    by_level.set(title="n = 200")
    drawing.log_sizes(by_size, sizes)
    return Result(table, figure)


def full_against_split(settings: Settings) -> Result:
    """Full conformal is narrower than split conformal when rows are few."""
    rng, trials = np.random.default_rng(0), []
    sizes = settings.size((20, 40, 80, 160, 320, 640), (20, 40, 320))
    for size, _ in product(sizes, range(settings.size(500, 40))):
        (X, y), (new, truth) = draw(size, rng), draw(50, rng)
        full = demur.FullConformalRegressor(ridge(), alpha=ALPHA)
        for method, model in ("split", split(ridge(), rng)), ("full", full):
            share = metrics.coverage(truth, model.fit(X, y).predict_interval(new))
            width = model.predict_interval(powers([0.5])).widths[0]
            trials.append({"rows": size, "method": method, "width": width, "coverage": share})
    table = averaged(trials, "rows", "method")

    figure, (left, right) = drawing.panels(1, 2)
    for panel, measure in (left, "width"), (right, "coverage"):
        drawing.curves(panel, table, "rows", measure, "method")
        drawing.log_sizes(panel, sizes)
    drawing.target(right, 1 - ALPHA)
    left.set(ylabel="mean width at x = 0.5", ylim=0)
    right.set(ylim=(0.85, 0.95))
    left.legend()
    return Result(table, figure)


def jackknife(settings: Settings) -> Result:
    """Jackknife+ and CV+ against split conformal, on 60 rows."""
    rng, trials = np.random.default_rng(0), []
    for _ in range(settings.size(300, 50)):
        (X, y), (new, truth) = draw(60, rng), draw(200, rng)
        models = {
            "split": split(ridge(), rng),
            "jackknife+": demur.CrossConformalRegressor(ridge(), alpha=ALPHA, cv=LeaveOneOut()),
            "CV+": demur.CrossConformalRegressor(ridge(), alpha=ALPHA, random_state=seed(rng)),
        }
        for method, model in models.items():
            intervals = model.fit(X, y).predict_interval(new)
            trials.append({"method": method, **measured(truth, intervals)})
    table = averaged(trials, "method")

    figure, (left, middle, right) = drawing.panels(1, 3)
    fitted, blue = models["jackknife+"], drawing.COLOURS[0]
    drawing.dots(left, X[:, 0], y)
    left.plot(GRID, fitted.predict(powers(GRID)), color=blue)
    rows = np.argsort(fitted.residuals_)[-3:]
    left_out = y - np.sign(y - fitted.predict(X)) * fitted.residuals_
    left.vlines(X[rows, 0], y[rows], left_out[rows], color=drawing.COLOURS[1])
    left.set(title="largest leave-one-out residuals")
    middle.errorbar(table["method"], table["coverage"], 2 * table["coverage_se"], fmt="o", c=blue)
    drawing.target(middle, 1 - ALPHA)
    middle.axhline(1 - 2 * ALPHA, color="black", linestyle=":", label="jackknife+'s bound")
    middle.set(title="coverage", ylim=(0.76, 0.95), xlim=(-0.5, 2.5))
    middle.legend(loc="lower left")
    widths = [part["width"] for part in pl.DataFrame(trials).partition_by("method")]
    right.boxplot(widths, tick_labels=list(models), whis=(5, 95), showfliers=False)
    right.set(title="mean width")
    return Result(table, figure)


def three_models(settings: Settings) -> Result:
    """Ridge, a neural network and a forest under one wrapper: the same coverage, other widths."""
    rng, trials = np.random.default_rng(0), []
    trees = settings.size(100, 30)
    for _ in range(settings.size(50, 3)):
        (X, y), (new, truth), edges = draw(1_000, rng), draw(2_000, rng), {}
        network = MLPRegressor(
            hidden_layer_sizes=(32, 16), learning_rate_init=0.01, random_state=seed(rng)
        )
        forest = RandomForestRegressor(trees, min_samples_leaf=5, random_state=seed(rng))
        # Ridge gets the three powers of x, and the others x alone.
        for name, model, width in ("ridge", ridge(), 3), ("MLP", network, 1), ("forest", forest, 1):
            wrapped = split(model, rng).fit(X[:, :width], y)
            intervals = wrapped.predict_interval(new[:, :width])
            trials.append({"model": name, **measured(truth, intervals)})
            edges[name] = wrapped.predict_interval(powers(GRID)[:, :width])
    table = averaged(trials, "model")

    figure, axes = drawing.panels(1, 4, sharey=True)
    for index, (name, share, width) in enumerate(table["model", "coverage", "width"].rows()):
        drawing.dots(axes[index], X[:400, 0], y[:400])
        drawing.band(axes[index], GRID, edges[name], index)
        drawing.band(axes[-1], GRID, edges[name], index)
        axes[index].set(title=f"{name}: {share:.1%}, {width:.2f} wide")
        axes[index].label_outer()
    axes[-1].set(title="all three", xlabel="x")
    return Result(table, figure)
