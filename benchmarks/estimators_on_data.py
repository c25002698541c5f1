"""Coverage and width of every regressor on four real tables, beside MAPIE, at 90%.

python -m benchmarks.estimators_on_data --data FOLDER [concrete airfoil community protein forest]
"""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from lightgbm import LGBMRegressor
from mapie import regression as mapie
from mapie.conformity_scores import ResidualNormalisedScore
from quantile_forest import RandomForestQuantileRegressor
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut, train_test_split
from sklearn.preprocessing import StandardScaler

import demur

TABLES = ("concrete", "airfoil", "community", "protein")
# MAPIE builds a matrix of training rows × new rows, so protein is sampled.
MOST_ROWS = 4000
TREES = LGBMRegressor(
    n_estimators=40, learning_rate=0.2, num_leaves=15, max_bin=31, n_jobs=1, verbose=-1
)
QUANTILE_TREES = clone(TREES).set_params(objective="quantile", alpha=0.5)


def split(path, seed):
    """Return an 80/20 split, with the target in units of its mean absolute value."""
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    table = np.random.default_rng(seed).permutation(table)[:MOST_ROWS]
    X, new, y, truth = train_test_split(table[:, :-1], table[:, -1], test_size=0.2, shuffle=False)
    scaler, unit = StandardScaler().fit(X), np.abs(y).mean()
    return scaler.transform(X), y / unit, scaler.transform(new), truth / unit


def contenders(X, y, seed):
    """Yield a method, and demur's and MAPIE's fitted estimators, on the same hold-out or folds."""

    def on_holdout(ours, theirs):
        held = ours.set_params(random_state=seed).fit(X, y, groups=range(len(y))).holdout_rows_
        theirs.fit(np.delete(X, held, 0), np.delete(y, held)).conformalize(X[held], y[held])
        return ours, theirs

    def on_all(ours, theirs):
        return ours.fit(X, y, groups=range(len(y))), theirs.fit_conformalize(X, y)

    yield (
        "split, trees",
        on_holdout(
            demur.SplitConformalRegressor(TREES), mapie.SplitConformalRegressor(TREES, prefit=False)
        ),
    )
    scaled = ResidualNormalisedScore(clone(TREES), random_state=seed)
    yield (
        "split with a scale, trees",
        on_holdout(
            demur.SplitConformalRegressor(TREES, scale=TREES),
            mapie.SplitConformalRegressor(TREES, conformity_score=scaled, prefit=False),
        ),
    )
    yield (
        "CQR, trees",
        on_holdout(
            demur.QuantileConformalRegressor(QUANTILE_TREES),
            mapie.ConformalizedQuantileRegressor(QUANTILE_TREES),
        ),
    )
    folds = KFold(5, shuffle=True, random_state=seed)
    yield (
        "CV+, trees",
        on_all(
            demur.CrossConformalRegressor(TREES, cv=folds),
            mapie.CrossConformalRegressor(TREES, cv=folds),
        ),
    )
    yield (
        "bootstrap, ridge",
        on_all(
            demur.BootstrapConformalRegressor(Ridge(), random_state=seed),
            mapie.JackknifeAfterBootstrapRegressor(Ridge(), random_state=seed),
        ),
    )
    yield (
        "jackknife+, ridge",
        on_all(
            demur.CrossConformalRegressor(Ridge(), cv=LeaveOneOut()),
            mapie.CrossConformalRegressor(Ridge(), cv=LeaveOneOut()),
        ),
    )
    yield (
        "full, ridge",
        (demur.FullConformalRegressor(Ridge()).fit(X, y, groups=range(len(y))), None),
    )


def measured(found, truth):
    if isinstance(found, tuple):
        found = demur.Intervals(*found[1][:, :, 0].T)
    return demur.metrics.coverage(truth, found), found.widths.mean()


def cells(figures):
    return "{:.1%} | {:.3f}".format(*np.mean(figures, axis=0)) if figures else " | "


def table(folder, name, splits):
    figures = defaultdict(lambda: ([], []))
    for seed in range(splits):
        X, y, new, truth = split(folder / f"{name}.csv", seed)
        for method, pair in contenders(X, y, seed):
            for model, found in zip(pair, figures[method], strict=True):
                if model is not None:
                    found.append(measured(model.predict_interval(new), truth))
    for method, (ours, theirs) in figures.items():
        print(f"| {name} | {method} | {cells(ours)} | {cells(theirs)} |", flush=True)


class TunedForest(RandomForestQuantileRegressor):
    """It predicts the pair of quantiles whose calibrated band is shortest out of bag."""

    def fit(self, X, y):
        tails = np.arange(1, 7) / 20
        quantiles = super().fit(X, y).predict(X, [*tails, *(1 - tails)], oob_score=True)
        bands = [quantiles[:, [at, at + len(tails)]] for at in range(len(tails))]
        widths = [demur.IntervalPredictor(b, y).predict(b, 0.1).widths.mean() for b in bands]
        best = float(tails[np.argmin(widths)])
        return self.set_params(default_quantiles=[best, 1 - best])


def forest(folder, splits):
    """CQR with a quantile forest on community, as in Romano, Patterson and Candès (2019)."""
    for name, kind in (("5% and 95%", RandomForestQuantileRegressor), ("tuned", TunedForest)):
        figures = []
        for seed in range(splits):
            X, y, new, truth = split(folder / "community.csv", seed)
            model = kind(default_quantiles=[0.05, 0.95], random_state=seed)
            cqr = demur.QuantileConformalRegressor(model, holdout_size=0.5, random_state=seed)
            figures.append(
                measured(cqr.fit(X, y, groups=range(len(y))).predict_interval(new), truth)
            )
        widths = ", ".join(f"{width:.2f}" for _, width in figures)
        print(f"| community | CQR, forest, {name} | {cells(figures)} | widths: {widths} | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds tables/")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("parts", nargs="*", default=[*TABLES, "forest"], metavar="PART")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        "| table | method | coverage | width | MAPIE's coverage | MAPIE's width |\n"
        + "|---" * 6
        + "|"
    )
    for part in arguments.parts:
        if part == "forest":
            forest(arguments.data / "tables", arguments.splits)
        else:
            table(arguments.data / "tables", part, arguments.splits)
