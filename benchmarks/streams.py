"""Coverage, width and speed of the online methods, beside MAPIE.

python -m benchmarks.streams [quality] [speed]
"""

import time

import numpy as np
from mapie.regression import TimeSeriesRegressor
from mapie.subsample import BlockBootstrap
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from statsmodels.datasets import co2, elnino

import demur
from benchmarks.simulated import FreeRegressor, regression
from benchmarks.timing import HEADER, compare, run

ALPHA = 0.1
RULES = {
    "demur, default": {},
    "demur, symmetric": {"symmetric": True},
    "demur, ACI": {"adapt": "aci"},
    "demur, decay 0.99": {"adapt": "none", "decay": 0.99},
    "demur, window 100": {"adapt": "none", "window": 100},
}


def lagged(series, lags):
    windows = sliding_window_view(series, lags + 1)
    return windows[:, :-1], windows[:, -1]


def series():
    """Yield a name, features, values, and how many rows come before the stream."""
    weekly = co2.load_pandas().data["co2"].interpolate().to_numpy()
    yield "CO₂, weekly", *lagged(weekly, 4), 600
    yield "El Niño, monthly", *lagged(elnino.load_pandas().data.to_numpy()[:, 1:].ravel(), 12), 300
    rng, now = np.random.default_rng(1), np.arange(2600)
    x, noise = rng.normal(size=(2, len(now)))
    yield "steady", x[:, None], x + noise, 600
    yield (
        "noise jumps ×5",
        x[:, None],
        x + noise * np.where((now - 400) // 500 % 2 & (now > 600), 5, 1),
        600,
    )
    yield "mean drifts", x[:, None], x + noise + np.maximum(now - 600, 0) / 300, 600
    calm = np.exp(lfilter([0.15], [1, -0.98], rng.normal(size=len(now))))
    yield "volatility clusters", x[:, None], x + noise * calm, 600


def mapie_steps(model, X, y, step=None):
    bounds = np.empty((len(y), 2))
    for now in range(len(y)):
        x, truth = X[now : now + 1], y[now : now + 1]
        options = {"ensemble": step is None, "confidence_level": 1 - ALPHA}
        bounds[now] = model.predict(x, allow_infinite_bounds=True, **options)[1][0, :, 0]
        if step:
            model.adapt_conformal_inference(x, truth, gamma=step, **options)
        model.update(x, truth, ensemble=step is None)
    return demur.Intervals(*bounds.T)


def enbpi_steps(model, X, y):
    bounds = np.empty((len(y), 2))
    for now in range(len(y)):
        found = model.predict_interval(X[now : now + 1])
        bounds[now] = found.lower[0], found.upper[0]
        model.update(X[now : now + 1], y[now : now + 1])
    return demur.Intervals(*bounds.T)


def enbpi_pair(model, X, y, resamples):
    ours = demur.EnbPIRegressor(model, n_resamples=resamples, block_size=10, random_state=0)
    blocks = BlockBootstrap(resamples, length=10, random_state=0)
    return ours.fit(X, y), TimeSeriesRegressor(model, method="enbpi", cv=blocks).fit(X, y)


class QuickRidge(Ridge):
    """Ridge without its input checks, which would take most of the time."""

    def predict(self, X):
        return X @ self.coef_ + self.intercept_


def contenders(X, y, start):
    half = start // 2
    model = QuickRidge().fit(X[:half], y[:half])
    history, stream = (X[half:start], y[half:start]), (X[start:], y[start:])
    for name, options in RULES.items():
        if name.endswith("ACI"):
            options = options | {"window": start - half}  # as MAPIE's is
        online = demur.OnlineIntervals(model.predict(history[0]), history[1], **options)
        yield name, online.replay(model.predict(stream[0]), stream[1])
    theirs = TimeSeriesRegressor(model, method="aci", cv="prefit").fit(*history)
    yield "MAPIE, ACI", mapie_steps(theirs, *stream, step=0.005)
    ours, theirs = enbpi_pair(QuickRidge(), X[:start], y[:start], 20)
    yield "demur, EnbPI", enbpi_steps(ours, *stream)
    yield "MAPIE, EnbPI", mapie_steps(theirs, *stream)


def quality():
    print(
        "| series | method | coverage | worst 100 rows | mean width | interval score | infinite |"
    )
    print("|---|---|---|---|---|---|---|")
    for title, X, y, start in series():
        for name, found in contenders(X, y, start):
            covered, finite = demur.metrics.covered(y[start:], found), np.isfinite(found.widths)
            kept = demur.Intervals(found.lower[finite], found.upper[finite])
            score = demur.metrics.interval_score(y[start:][finite], kept, ALPHA)
            worst = sliding_window_view(covered, 100).mean(axis=1).min()
            print(
                f"| {title} | {name} | {covered.mean():.1%} | {worst:.0%} | "
                f"{kept.widths.mean():.2f} | {score:.2f} | {(~finite).sum()} |",
                flush=True,
            )


def online_steps(stream, model, X, y):
    for now in range(len(y)):
        stream.predict(model.predict(X[now : now + 1]))
        stream.update(y[now : now + 1])


def speed_with(rows):
    history, steps = regression(rows, 1), regression(200, 1, seed=1)
    model = FreeRegressor().fit(*history)
    theirs = TimeSeriesRegressor(model, method="aci", cv="prefit").fit(*history)
    for name in ("demur, default", "demur, ACI"):
        stream = demur.OnlineIntervals(
            model.predict(history[0]), history[1], window=rows, **RULES[name]
        )
        compare(
            f"200 steps, {name.split(', ')[1]}, {rows:,} rows kept",
            lambda stream=stream: online_steps(stream, model, *steps),
            MAPIE=lambda: mapie_steps(theirs, *steps, step=0.005),
        )
    replayed = demur.OnlineIntervals(model.predict(history[0]), history[1], window=rows)
    compare(
        f"200 steps in one `replay`, default, {rows:,} rows kept",
        lambda: replayed.replay(model.predict(steps[0]), steps[1]),
        MAPIE=lambda: mapie_steps(theirs, *steps, step=0.005),
    )
    ours, ensemble = enbpi_pair(FreeRegressor(), *history, 30)
    few = regression(50, 1, seed=1)
    compare(
        f"50 steps, EnbPI, 30 models, {rows:,} rows kept",
        lambda: enbpi_steps(ours, *few),
        MAPIE=lambda: mapie_steps(ensemble, *few),
    )


def speed():
    print(HEADER)
    speed_with(1000)
    speed_with(20_000)
    print("\n| rows kept | default | ACI | decay |\n|---|---|---|---|")
    rng = np.random.default_rng(0)
    for rows in (1000, 100_000, 1_000_000):
        cells, y = [], rng.normal(size=rows + 10_000)
        for options in ({}, {"adapt": "aci"}, {"adapt": "none", "decay": 1 - 5 / rows}):
            stream = demur.OnlineIntervals(np.zeros(rows), y[:rows], window=rows, **options)
            start = time.perf_counter()
            stream.replay(np.zeros(10_000), y[rows:])
            cells.append(f"{(time.perf_counter() - start) * 100:.0f} µs")
        print(f"| {rows:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    run(quality, speed, header="")
