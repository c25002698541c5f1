"""Time the estimators beside MAPIE and crepes.

python -m benchmarks.estimators [cv] [jackknife] [memory] [split] [others] [full]
"""

import argparse
import resource
import time
import warnings

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut

import demur
from benchmarks.timing import best_time, compare, print_header

rng = np.random.default_rng(0)


class FreeRegressor(RegressorMixin, BaseEstimator):
    """A model that takes no time: the first feature, plus an offset that varies between fits."""

    def __init__(self, quantile=0.5):
        self.quantile = quantile

    def fit(self, X, y):
        self.offset_, self.n_features_in_ = 2 * self.quantile - 1 + y[:50].mean() / 10, X.shape[1]
        return self

    def predict(self, X):
        return X[:, 0] + self.offset_


class FreeClassifier(ClassifierMixin, BaseEstimator):
    """A model that takes no time: the features are the probabilities."""

    def fit(self, X, y):
        self.classes_, self.n_features_in_ = np.arange(X.shape[1]), X.shape[1]
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


def regression(rows, features=20):
    X = rng.normal(size=(rows, features))
    return X, X[:, 0] + rng.normal(size=rows)


def classification(rows, classes=10):
    chances = rng.dirichlet(np.full(classes, 0.2), rows)
    return chances, (chances.cumsum(axis=1) > rng.uniform(size=(rows, 1))).argmax(axis=1)


def assert_equal_bounds(ours, theirs):
    np.testing.assert_allclose(np.c_[ours.lower, ours.upper], theirs[1][:, :, 0], atol=1e-9)


def cv():
    from mapie.regression import CrossConformalRegressor

    for rows, new in ((500, 100), (10_000, 10_000)):
        (X, y), batch, folds = regression(rows), regression(new)[0], KFold(10)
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
        (X, y), batch = regression(rows), regression(rows)[0]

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
    """Run this part alone: the peak is that of the whole process."""
    (X, y), batch = regression(100_000), regression(1_000_000)[0]
    for name, folds in (("CV+, 10 folds", 10), ("jackknife+", LeaveOneOut())):
        start = time.perf_counter()
        demur.CrossConformalRegressor(Ridge(), cv=folds).fit(X, y).predict_interval(batch)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        seconds = time.perf_counter() - start
        print(f"| {name}, ridge, 100,000 and 1,000,000 rows | {seconds:.2g} s, {peak:.0f} MB | | |")


def split_at(rows, new):
    import crepes
    from mapie.classification import SplitConformalClassifier
    from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor

    sizes = f"{rows:,} and {new:,} rows"
    (X, y), batch = regression(rows, 1), regression(new, 1)[0]
    model = FreeRegressor().fit(X, y)

    def with_crepes():
        wrapper = crepes.WrapRegressor(model)
        wrapper.calibrate(X, y)
        return wrapper.predict_int(batch, confidence=0.9)

    compare(
        f"split regressor, {sizes}",
        lambda: (
            demur.SplitConformalRegressor(FrozenEstimator(model)).fit(X, y).predict_interval(batch)
        ),
        MAPIE=lambda: SplitConformalRegressor(model).conformalize(X, y).predict_interval(batch),
        crepes=with_crepes,
    )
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
    (chances, labels), more = classification(rows), classification(new)[0]
    classifier = FreeClassifier().fit(chances, labels)
    frozen = FrozenEstimator(classifier)
    for method in ("lac", "aps"):
        compare(
            f"split classifier, {method.upper()}, 10 classes, {sizes}",
            lambda method=method: (
                demur.SplitConformalClassifier(frozen, method=method)
                .fit(chances, labels)
                .predict_set(more)
            ),
            MAPIE=lambda method=method: (
                SplitConformalClassifier(classifier, conformity_score=method)
                .conformalize(chances, labels)
                .predict_set(more)
            ),
        )
    seconds = best_time(lambda: demur.SelectiveClassifier(frozen).fit(chances, labels).decide(more))
    print(f"| selective classifier, 10 classes, {sizes} | {seconds:.3g} s | | |")


def split():
    split_at(1000, 1000)
    split_at(10_000, 1_000_000)


def others_at(rows):
    from mapie.classification import CrossConformalClassifier
    from mapie.regression import JackknifeAfterBootstrapRegressor

    (X, y), batch = regression(rows, 1), regression(rows, 1)[0]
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
    (chances, labels), more = classification(rows), classification(rows)[0]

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
    (X, y), batch = regression(10_000), regression(10_000)[0]
    seconds = best_time(
        lambda: demur.FullConformalRegressor(Ridge()).fit(X, y).predict_interval(batch)
    )
    print(f"| full conformal, ridge, exact, 10,000 and 10,000 rows | {seconds:.3g} s | | |")
    grid = demur.FullConformalRegressor(FreeRegressor()).fit(X[:1000], y[:1000])
    seconds = best_time(lambda: grid.predict_interval(batch[:100]))
    print(f"| full conformal, on a grid, 1,000 and 100 rows | {seconds:.3g} s | | |")
    sets = demur.FullConformalClassifier(FreeClassifier()).fit(*classification(1000))
    more = classification(100)[0]
    seconds = best_time(lambda: sets.predict_set(more))
    print(f"| full conformal, 10 classes, 1,000 and 100 rows | {seconds:.3g} s | | |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, cv, jackknife, split, others, full)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    warnings.simplefilter("ignore")
    print_header()
    for name in parser.parse_args().parts:
        parts[name]()
