"""The coverage and the size of sets and intervals at 90%, on real data."""

import numpy as np
import polars as pl
from lightgbm import LGBMRegressor
from mapie import regression as mapie
from mapie.conformity_scores import ResidualNormalisedScore
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold

import demur
from benchmarks.real_data import outputs, over_seeds, split, table
from benchmarks.tables import show
from demur import metrics

ALPHA = 0.1
METHODS = "lac", "aps", "raps", "saps"
TREES = LGBMRegressor(
    n_estimators=40, learning_rate=0.2, num_leaves=15, max_bin=31, n_jobs=1, verbose=-1
)
QUANTILE_TREES = clone(TREES).set_params(objective="quantile", alpha=0.5)
# MAPIE builds a matrix of training rows × new rows, so a longer table is sampled.
MOST_ROWS = 4000


def sets_of(name, seed):
    held, y, batch, truth = outputs(name, seed)
    found = [demur.SetPredictor(held, y, method=own).predict(batch, ALPHA) for own in METHODS]
    return [(metrics.coverage(truth, own), metrics.mean_size(own)) for own in found]


def sets():
    yield "model", *map(str.upper, METHODS)
    for name in "cifar10_repvgg", "cifar100_repvgg", "agnews_gpt2":
        means = over_seeds(20, sets_of, name).mean(axis=0)
        yield name, *(f"{share:.1%}, {size:.2f}" for share, size in means)


def intervals_of(name, seed):
    """Return each method's coverage, its width, and MAPIE's on the same hold-out or folds."""
    rows = np.random.default_rng(seed).permutation(table(f"tables/{name}.csv").to_numpy())
    rows = rows[:MOST_ROWS]
    (X, y), (new, truth) = (
        (own[:, :-1], own[:, -1]) for own in np.split(rows, [len(rows) * 4 // 5])
    )
    scaled = ResidualNormalisedScore(clone(TREES), random_state=seed)
    folds, pairs = KFold(5, shuffle=True, random_state=seed), []
    for ours, theirs in [
        (demur.SplitConformalRegressor(TREES), mapie.SplitConformalRegressor(TREES, prefit=False)),
        (
            demur.SplitConformalRegressor(TREES, scale=TREES),
            mapie.SplitConformalRegressor(TREES, conformity_score=scaled, prefit=False),
        ),
        (
            demur.QuantileConformalRegressor(QUANTILE_TREES),
            mapie.ConformalizedQuantileRegressor(QUANTILE_TREES),
        ),
    ]:
        held = ours.set_params(random_state=seed).fit(X, y, groups=range(len(y))).holdout_rows_
        theirs.fit(np.delete(X, held, 0), np.delete(y, held)).conformalize(X[held], y[held])
        pairs.append((ours, theirs))
    ours = demur.CrossConformalRegressor(TREES, cv=folds).fit(X, y, groups=range(len(y)))
    pairs.append((ours, mapie.CrossConformalRegressor(TREES, cv=folds).fit_conformalize(X, y)))

    def measured(ours, theirs):
        found, other = ours.predict_interval(new), theirs.predict_interval(new)[1]
        widths = np.array([found.widths.mean(), np.diff(other, axis=1).mean()])
        return metrics.coverage(truth, found), *widths / np.abs(y).mean()

    return [measured(*pair) for pair in pairs]


def intervals():
    yield "table", "split", "with a scale", "CQR", "CV+"
    for name in "community", "protein":
        means = over_seeds(10, intervals_of, name).mean(axis=0)
        yield name, *("{:.1%}, {:.2f} ({:.2f})".format(*own) for own in means)


def bike(training_rows=5000):
    """Return predictions, true counts and six flags, for the rows that the model did not see."""
    rows = table("tables/bike.csv")
    rows = rows[np.random.default_rng(0).permutation(len(rows))]
    hour, year = pl.col("datetime").dt.hour(), pl.col("datetime").dt.year()
    X = rows.with_columns(hour=hour, year=year).drop("datetime", "casual", "registered", "count")
    (X, new), (y, truth) = (np.split(own.to_numpy(), [training_rows]) for own in (X, rows["count"]))
    flags = rows.select(
        rush=hour.is_in([7, 8, 17, 18]),
        rain=pl.col("weather") >= 3,
        night=hour < 6,
        day_off=pl.col("workingday") == 0,
        holiday=pl.col("holiday") == 1,
        hot=pl.col("temp") > 30,
    )
    model = HistGradientBoostingRegressor(random_state=0).fit(X, y)
    return model.predict(new), truth, flags[training_rows:]


def in_groups(predictions, y, flags, keyword, seed):
    held, new = split(len(y), seed, 2000)
    before, after = ({keyword: flags[rows]} if keyword else {} for rows in (held, new))
    predictor = demur.IntervalPredictor(predictions[held], y[held], **before)
    found = predictor.predict(predictions[new], ALPHA, **after)
    shares = metrics.coverage(y[new], found, conditions=flags[new]).values()
    return metrics.coverage(y[new], found), *shares


def conditions():
    *_, flags = data = bike()
    yield "intervals", "all", *(name.replace("_", " ") for name in flags.columns)
    for keyword in None, "conditions":
        shares = over_seeds(50, in_groups, *data, keyword).mean(axis=0)
        yield keyword or "plain", *(f"{share:.0%}" for share in shares)


def tilted(X, y, seed):
    """Return the coverage and median width with no shift, and shifted with each kind of weight."""
    random = np.random.default_rng(seed)
    train, held, test = np.split(random.permutation(len(y)), [len(y) // 4, len(y) // 2])
    design = np.column_stack([np.ones(len(y)), X])
    predictions = design @ np.linalg.lstsq(design[train], y[train])[0]
    tilt = np.exp(X[:, 4] - X[:, 0])
    shifted = random.choice(test, len(test) // 4, p=tilt[test] / tilt[test].sum())
    # The training rows are drawn like the hold-out, so they too can help to learn the weights.
    estimated = demur.estimate_weights(X[np.append(held, train)], X[shifted], random_state=seed)

    def measured(rows, weights=None, own=None):
        predictor = demur.IntervalPredictor(predictions[held], y[held], weights=weights)
        found = predictor.predict(predictions[rows], ALPHA, weights=own, allow_shift=True)
        return metrics.coverage(y[rows], found), np.median(found.widths)

    return (
        measured(test),
        measured(shifted),
        measured(shifted, tilt[held], tilt[shifted]),
        measured(shifted, estimated.holdout[: len(held)], estimated.batch),
    )


def airfoil():
    """The covariate shift of Tibshirani, Barber, Candès and Ramdas (2019)."""
    rows = table("tables/airfoil.csv").to_numpy()
    rows[:, [0, 4]] = np.log(rows[:, [0, 4]])  # frequency and suction
    trials = over_seeds(300, tilted, rows[:, :-1], rows[:, -1])
    published = {
        "no shift": "90.2%, 16.1",
        "shifted, no weights": "82.2%, 16.1",
        "true weights": "90.9%, 20.9",
        "estimated weights": "91.0%, 20.9",
    }
    yield "case", "demur", "published"
    for (title, theirs), (share, width) in zip(
        published.items(), trials.transpose(1, 2, 0), strict=True
    ):
        yield title, f"{share.mean():.1%}, {np.median(width):.1f}", theirs


if __name__ == "__main__":
    show(sets, intervals, conditions, airfoil)
