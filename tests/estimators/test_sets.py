"""Cross and full conformal sets."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, StratifiedKFold
from sklearn.svm import LinearSVC

from demur import (
    CrossConformalClassifier,
    DemurWarning,
    FullConformalClassifier,
    InputError,
    SplitConformalClassifier,
)
from tests.reference.refitting import cross_sets, full_sets

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(40, 1)), rng.normal(size=(12, 1))
Y = np.digitize(X[:, 0] + 0.5 * rng.normal(size=40), [-0.5, 0.5])
SCORES = {
    "lac": lambda chances, label: -chances[label],
    "aps": lambda chances, label: chances[chances > chances[label]].sum(),
}
pools = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=4)


class Votes(ClassifierMixin, BaseEstimator):
    """The classes' shares among the rows within 0.6, which often tie. It is quick."""

    def fit(self, X, y):
        self.classes_, self.x_ = np.unique(y), X[:, 0]
        self.votes_ = y[:, None] == self.classes_
        return self

    def predict_proba(self, X):
        votes = (np.abs(X[:, :1] - self.x_) < 0.6) @ (self.votes_ / 1) + 1 + 0 * X[:, :1]
        return votes / votes.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("method", SCORES)
@pytest.mark.parametrize("cv", [3, LeaveOneOut()], ids=str)
def test_cross_sets_equal_refitting(cv, method):
    model = CrossConformalClassifier(Votes(), cv=cv, method=method, allow_empty=True).fit(X, Y)
    folds = [np.flatnonzero(model.fold_of_row_ == fold) for fold in range(len(model.estimators_))]
    for alpha in (Fraction(1, 10), Fraction(1, 3), Fraction(7, 10)):
        expected = cross_sets(Votes(), X, Y, folds, NEW, alpha, SCORES[method])
        np.testing.assert_array_equal(model.predict_set(NEW, alpha).mask, expected)


@pytest.mark.parametrize("method", SCORES)
@pytest.mark.parametrize("by", [None, "class"])
def test_full_sets_equal_refitting(by, method):
    model = FullConformalClassifier(Votes(), by=by, method=method, allow_empty=True).fit(X, Y)
    for alpha in (Fraction(1, 6), Fraction(3, 5)):
        expected = full_sets(Votes(), X, Y, NEW, alpha, SCORES[method], by_class=bool(by))
        np.testing.assert_array_equal(model.predict_set(NEW, alpha).mask, expected)


@settings(max_examples=15)
@given(pools)
@pytest.mark.parametrize(
    ("model", "bound"),
    [
        (FullConformalClassifier(Votes(), alpha=0.3), Fraction(7, 10)),
        (CrossConformalClassifier(Votes(), alpha=0.2, cv=LeaveOneOut()), Fraction(6, 10)),
    ],
)
def test_coverage_over_every_split_of_a_pool(model, bound, pool):
    pool = np.array([*pool, (0, 0), (1, 0), (1, 1), (2, 1), (3, 2), (0, 2)])
    X, y = pool[:, :1] / 2, pool[:, 1]
    covered = 0
    for new in range(len(y)):
        model.set_params(allow_empty=True).fit(np.delete(X, new, 0), np.delete(y, new))
        covered += int(model.predict_set(X[[new]]).mask[0, y[new]])
    assert Fraction(covered, len(y)) >= bound


@pytest.mark.parametrize("wrapper", [CrossConformalClassifier, FullConformalClassifier])
def test_a_set_holds_the_likeliest_class_and_a_row_with_no_score_every_class(wrapper):
    model = wrapper(Votes(), alpha=0.75, method="aps", randomize=True, random_state=0).fit(X, Y)
    assert model.predict_set(NEW).mask[np.arange(12), model.predict_proba(NEW).argmax(1)].all()
    assert model.set_params(allow_empty=True).fit(X, Y).predict_set(NEW).sizes.min() == 0
    with pytest.warns(DemurWarning, match="missing number means that 1 row"):
        assert model.predict_set(np.array([[np.nan]])).mask.all()


class Consecutive(LogisticRegression):
    """It refuses a gap in the class numbers, as XGBoost does."""

    def fit(self, X, y):
        if set(y) != set(range(len(set(y)))):
            raise ValueError("Invalid classes")
        return super().fit(X, y)


@pytest.mark.parametrize("model", [LogisticRegression(), Consecutive(), LinearSVC()], ids=str)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_fold_that_lacks_a_rare_class(model, classes):
    y = np.r_[0, 1 + (X[1:, 0] > 0) * (classes == 3)]
    sets = CrossConformalClassifier(model, random_state=0).fit(X, y).predict_set(np.array([[2.0]]))
    assert sets.classes.tolist() == list(range(classes))
    assert sets.to_list() == [[classes - 1]]
    split = SplitConformalClassifier(model, holdout_size=0.5, random_state=0)
    seed = next(
        s for s in range(9) if 0 in split.set_params(random_state=s).fit(X, y).holdout_rows_
    )
    assert split.set_params(random_state=seed).fit(X, y).predict([[2.0]]) == classes - 1


def test_stratified_folds_promise_nothing():
    model = CrossConformalClassifier(Votes(), cv=StratifiedKFold(2)).fit(X, Y)
    assert "none is proven" in model.predict_set(NEW).promise


def test_a_small_class_is_in_every_full_conformal_set():
    model = FullConformalClassifier(Votes(), alpha={0: 0.01, "*": 0.3}, by="class").fit(X, Y)
    with pytest.warns(DemurWarning, match="rows of 0, it is in every set"):
        assert model.predict_set(NEW).mask[:, 0].all()


@pytest.mark.parametrize(
    ("y", "message"), [(X[:, 0], "use a regressor"), (np.zeros(40), "only one class")]
)
def test_labels_that_are_no_classes_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        CrossConformalClassifier(Votes()).fit(X, y)
