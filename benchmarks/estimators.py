"""Time the estimators beside MAPIE and crepes.

python -m benchmarks.estimators [cv] [jackknife] [memory] [cqr] [others] [full]
"""

import resource
import time

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut

import demur
from benchmarks.simulated import FreeClassifier, FreeRegressor, regression, simulated_probabilities
from benchmarks.timing import compare, run


def classification(rows, seed=0):
    chances, labels = simulated_probabilities(rows, 10, 3.5, seed)
    return chances.astype(float), labels


def assert_equal_bounds(ours, theirs):
    np.testing.assert_allclose(np.c_[ours.lower, ours.upper], theirs[1][:, :, 0], atol=1e-9)


def cv():
    from mapie.regression import CrossConformalRegressor

    for rows, new in ((500, 100), (10_000, 10_000)):
        (X, y), batch, folds = regression(rows), regression(new, seed=1)[0], KFold(10)
        ours = demur.CrossConformalRegressor(Ridge(), cv=folds).fit(X, y)
        theirs = CrossConformalRegressor(Ridge(), cv=folds).fit_conformalize(X, y)
        assert_equal_bounds(
            ours.predict_interval(batch[:300]), theirs.predict_interval(batch[:300])
        )
        compare(
            f"CV+ `predict_interval`, ridge, 10 folds, {rows:,} and {new:,} rows",
            lambda ours=ours, batch=batch: ours.predict_interval(batch),
            MAPIE=lambda theirs=theirs, batch=batch: theirs.predict_interval(batch),
        )


def jackknife():
    from mapie.regression import CrossConformalRegressor

    for rows in (200, 2000):
        (X, y), batch = regression(rows), regression(rows, seed=1)[0]

        def ours(X=X, y=y, batch=batch):
            model = demur.CrossConformalRegressor(Ridge(), cv=LeaveOneOut())
            return model.fit(X, y).predict_interval(batch)

        def theirs(X=X, y=y, batch=batch):
            model = CrossConformalRegressor(Ridge(), cv=LeaveOneOut())
            return model.fit_conformalize(X, y).predict_interval(batch)

        assert_equal_bounds(ours(), theirs())
        compare(
            f"jackknife+, ridge, fit and predict, {rows:,} and {rows:,} rows", ours, MAPIE=theirs
        )


def memory():
    """Run this part first: the peak is that of the whole process."""
    (X, y), batch = regression(100_000), regression(1_000_000, seed=1)[0]
    for name, folds in (("CV+, 10 folds", 10), ("jackknife+", LeaveOneOut())):
        start = time.perf_counter()
        demur.CrossConformalRegressor(Ridge(), cv=folds).fit(X, y).predict_interval(batch)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        seconds = time.perf_counter() - start
        print(f"| {name}, ridge, 100,000 and 1,000,000 rows | {seconds:.2g} s, {peak:.0f} MB | | |")


def cqr_at(rows, new):
    from mapie.regression import ConformalizedQuantileRegressor

    sizes = f"{rows:,} and {new:,} rows"
    (X, y), batch = regression(rows, 1), regression(new, 1, seed=1)[0]
    three = [FreeRegressor(level).fit(X, y) for level in (0.05, 0.95, 0.5)]
    compare(
        f"CQR, {sizes}",
        lambda: (
            demur.QuantileConformalRegressor(list(map(FrozenEstimator, three)))
            .fit(X, y)
            .predict_interval(batch)
        ),
        MAPIE=lambda: (
            ConformalizedQuantileRegressor(three, prefit=True)
            .conformalize(X, y)
            .predict_interval(batch, symmetric_correction=True)
        ),
    )


def cqr():
    """The other split estimators are in the sweep."""
    cqr_at(1000, 1000)
    cqr_at(10_000, 1_000_000)


def others_at(rows):
    from mapie.classification import CrossConformalClassifier
    from mapie.regression import JackknifeAfterBootstrapRegressor

    (X, y), batch = regression(rows, 1), regression(rows, 1, seed=1)[0]
    compare(
        f"bootstrap, 30 resamples, {rows:,} and {rows:,} rows",
        lambda: (
            demur.BootstrapConformalRegressor(FreeRegressor(), random_state=0)
            .fit(X, y)
            .predict_interval(batch)
        ),
        MAPIE=lambda: (
            JackknifeAfterBootstrapRegressor(FreeRegressor())
            .fit_conformalize(X, y)
            .predict_interval(batch)
        ),
    )
    (chances, labels), more = classification(rows), classification(rows, seed=1)[0]

    def ours():
        model = demur.CrossConformalClassifier(FreeClassifier(), cv=KFold(5), allow_empty=True)
        return model.fit(chances, labels).predict_set(more).mask

    def theirs():
        model = CrossConformalClassifier(FreeClassifier(), cv=KFold(5))
        return model.fit_conformalize(chances, labels).predict_set(more, agg_scores="crossval")[1]

    assert (ours() != theirs()[:, :, 0]).mean() < 0.002  # MAPIE rounds the rank in its own way
    compare(f"CV+ classifier, 10 classes, {rows:,} and {rows:,} rows", ours, MAPIE=theirs)


def others():
    others_at(500)
    others_at(4000)


def full():
    """Neither peer has full conformal prediction."""
    (X, y), batch = regression(10_000), regression(10_000, seed=1)[0]
    compare(
        "full conformal, ridge, exact, 10,000 and 10,000 rows",
        lambda: demur.FullConformalRegressor(Ridge()).fit(X, y).predict_interval(batch),
    )
    grid = demur.FullConformalRegressor(FreeRegressor()).fit(X[:1000], y[:1000])
    compare(
        "full conformal, on a grid, 1,000 and 100 rows", lambda: grid.predict_interval(batch[:100])
    )
    sets = demur.FullConformalClassifier(FreeClassifier()).fit(*classification(1000))
    more = classification(100, seed=1)[0]
    compare("full conformal, 10 classes, 1,000 and 100 rows", lambda: sets.predict_set(more))


if __name__ == "__main__":
    run(memory, cv, jackknife, cqr, others, full)
