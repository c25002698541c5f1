"""What every estimator must do."""

import pickle
from dataclasses import dataclass
from functools import cache
from unittest import SkipTest

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import estimator_checks_generator

import demur
from demur import DemurWarning, InputError, ShiftError

ROWS = 160
rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(ROWS, 2)), rng.normal(size=(2, 2))
VALUES = X[:, 0] + 0.5 * rng.normal(size=ROWS)
LABELS = np.array(["low", "mid", "high"])[np.digitize(VALUES, [-0.5, 0.5])]


class Band(Ridge):
    """A quick quantile model."""

    def __init__(self, quantile=0.5, alpha=1.0):
        super().__init__(alpha)
        self.quantile = quantile

    def predict(self, X):
        return super().predict(X) + self.quantile - 0.5


@dataclass(frozen=True)
class Kind:
    name: str
    method: str

    @property
    def y(self):
        return VALUES if self.method == "predict_interval" else LABELS

    def model(self):
        if self.method != "predict_interval":
            return GaussianNB()
        return Band() if "Quantile" in self.name else Ridge()

    def wrap(self, model=None, **options):
        quick = {"n_resamples": 12, "cv": 3, "grid_size": 4, "random_state": 0, "alpha": 0.2}
        wrapper = getattr(demur, self.name)(self.model() if model is None else model)
        taken = wrapper.get_params(deep=False)
        return wrapper.set_params(**{k: v for k, v in (quick | options).items() if k in taken})

    def answer(self, wrapper, X, **options):
        """Return a result as an array, with one row for each of X."""
        result = getattr(wrapper, self.method)(X, **options)
        if self.method == "decide":
            return result.p_value[:, None]
        return result.mask if self.method == "predict_set" else np.c_[result.lower, result.upper]


KINDS = [Kind("SelectiveClassifier", "decide")]
KINDS += [Kind(f"{how}ConformalClassifier", "predict_set") for how in ("Split", "Cross", "Full")]
KINDS += [
    Kind(f"{how}ConformalRegressor", "predict_interval")
    for how in ("Split", "Quantile", "Cross", "CrossQuantile", "Bootstrap", "Full")
]


@pytest.fixture(params=KINDS, ids=lambda kind: kind.name)
def kind(request):
    return request.param


@cache
def fitted(kind):
    """For tests that do not fit it again."""
    return kind.wrap().fit(X, kind.y)


@cache
def usual_answer(kind):
    return kind.answer(fitted(kind), NEW)


def refits(kind):
    return not kind.name.startswith(("Selective", "Split", "Quantile"))


def failed_checks(estimator):
    failures = {}
    for wrapper, check in estimator_checks_generator(estimator):
        name = check.func.__name__
        # No random split treats a row of weight 2 as it does two rows.
        if not name.startswith("check_sample_weight_equivalence"):
            try:
                check(wrapper)
            except SkipTest:
                pass
            except Exception as error:
                failures[name] = error
    return failures


@pytest.mark.filterwarnings("ignore")
def test_passes_the_checks_of_scikit_learn(kind):
    assert not failed_checks(kind.wrap(n_resamples=2, cv=2))


def test_a_clone_and_a_pickle_give_the_same_answers(kind):
    wrapper, expected = fitted(kind), usual_answer(kind)
    for copy in (clone(wrapper).fit(X, kind.y), pickle.loads(pickle.dumps(wrapper))):
        np.testing.assert_array_equal(kind.answer(copy, NEW), expected)
    assert not hasattr(wrapper.estimator, "n_features_in_")


def test_jobs_side_by_side_give_the_same_answers(kind):
    expected = usual_answer(kind)
    with joblib.parallel_config("threading"):
        found = kind.answer(kind.wrap(n_jobs=2).fit(X, kind.y), NEW)
    np.testing.assert_array_equal(found, expected)


def test_a_row_alone_and_an_empty_batch(kind):
    wrapper = fitted(kind)
    np.testing.assert_allclose(kind.answer(wrapper, NEW[1:]), usual_answer(kind)[1:])
    assert len(kind.answer(wrapper, NEW[:0])) == 0
    assert "%" in str(getattr(wrapper, kind.method)(NEW))


def test_another_alpha_at_use(kind):
    wrapper = fitted(kind)
    if kind.name.startswith("Quantile"):
        with pytest.raises(TypeError, match="alpha"):
            wrapper.predict_interval(NEW, alpha=0.05)
        return
    at_use = getattr(wrapper, kind.method)(X[:12], alpha=0.05)
    at_fit = getattr(kind.wrap(alpha=0.05).fit(X, kind.y), kind.method)(X[:12])
    assert_frame_equal(at_use.to_frame(), at_fit.to_frame(), rel_tol=1e-12, abs_tol=1e-12)
    assert not at_use.to_frame().equals(getattr(wrapper, kind.method)(X[:12]).to_frame())


def _dense(rows):
    return rows.toarray() if sparse.issparse(rows) else rows


def _frame(library):
    def made(X):
        columns = {"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b").tolist()}
        return pl.DataFrame(columns) if library is pl else pd.DataFrame(columns, -np.arange(len(X)))

    steps = [make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")]
    return made, steps, library.DataFrame


FORMS = {
    "pandas": _frame(pd),
    "polars": _frame(pl),
    "texts": (lambda X: [f"word{round(x)} more" for x in X[:, 0]], [CountVectorizer()], list),
    "sparse": (sparse.csc_array, [], sparse.sparray),
    "gaps": (lambda X: np.where(X > 1, np.nan, X), [SimpleImputer()], np.ndarray),
}


@pytest.mark.parametrize("form", FORMS)
def test_x_goes_to_the_model_untouched(kind, form):
    made, steps, expected = FORMS[form]

    def checked(rows):
        assert isinstance(rows, expected)
        return rows

    steps = [FunctionTransformer(checked), *steps, FunctionTransformer(_dense), kind.model()]
    wrapper = kind.wrap(make_pipeline(*steps), n_resamples=8, cv=2)
    wrapper.fit(made(X[:60]), kind.y[:60])
    assert np.isfinite(kind.answer(wrapper, made(NEW[:1]))).all()
    assert len(wrapper.predict(made(NEW))) == 2


def test_y_is_matched_by_position(kind):
    expected = usual_answer(kind)
    for y in (pd.Series(kind.y, np.arange(ROWS)[::-1]), pl.Series(kind.y), kind.y.tolist()):
        np.testing.assert_array_equal(kind.answer(kind.wrap().fit(X, y), NEW), expected)


def test_one_index_in_two_orders_is_refused(kind):
    frame, y, ones = pd.DataFrame(X), pd.Series(kind.y), pd.Series(np.ones(ROWS))
    both = "sample_weight" if "Full" in kind.name else None if refits(kind) else "segments"
    for name in {"y", "groups", "sample_weight", both} - {None}:
        given = {"y": y, name: (y if name == "y" else ones)[::-1]}
        with pytest.raises(InputError, match=f"{name} has the same index as X in another order"):
            kind.wrap().fit(frame, **given)
    if both:
        wrapper = kind.wrap().fit(frame, y, **{both: ones})
        with pytest.raises(InputError, match="another order"):
            kind.answer(wrapper, frame[:2], **{both: ones[:2][::-1]})


def test_wraps_a_search(kind):
    grid = {"alpha": [1.0]} if kind.y is VALUES else {"var_smoothing": [1e-9]}
    search = GridSearchCV(kind.model(), grid, cv=2)
    found = kind.answer(kind.wrap(search).fit(X, kind.y), NEW[:1])
    np.testing.assert_allclose(found, usual_answer(kind)[:1], atol=0.01)


def spy(kind, seen):
    """Return a model that checks that its metadata, which repeats X[:, 1], was sliced with X."""

    class Spy(type(kind.model())):
        def fit(self, X, y, sample_weight=None, marks=None, note=None):
            np.testing.assert_array_equal(sample_weight, np.exp(X[:, 1]))
            np.testing.assert_array_equal(marks, X[:, 1])
            seen.append(note)
            return super().fit(X, y, sample_weight=sample_weight)

    return Spy()


@pytest.mark.parametrize("routing", [False, True])
def test_metadata_is_sliced_with_the_rows(kind, routing):
    seen, weights = [], "importance" if routing else "sample_weight"
    with sklearn.config_context(enable_metadata_routing=routing):
        model = spy(kind, seen)
        if routing:
            model.set_fit_request(sample_weight=weights, marks=True, note=True)
        wrapper = kind.wrap(model)
        wrapper.fit(X, kind.y, marks=X[:, 1].tolist(), note="whole", **{weights: np.exp(X[:, 1])})
        own = {weights: np.exp(NEW[:, 1]), "marks": NEW[:, 1]} if "Full" in kind.name else {}
        kind.answer(wrapper, NEW, **own)
    assert set(seen) == {"whole"}


def test_routes_metadata_from_an_outer_tool(kind):
    seen, params = [], {"sample_weight": np.exp(X[:, 1]), "marks": X[:, 1]}
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            kind.wrap(spy(kind, seen)).fit(X, kind.y, marks=X[:, 1])
        model = spy(kind, seen).set_fit_request(sample_weight=True, marks=True)
        wrapper = kind.wrap(model, n_resamples=3, cv=2)
        scores = cross_val_score(wrapper, X, kind.y, cv=2, params=params, error_score="raise")
    assert seen
    assert scores.min() > 0.5


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_a_search_inside(kind, routing):
    grid = {"alpha": [1.0]} if kind.y is VALUES else {"var_smoothing": [1e-9]}
    wrapper = kind.wrap(GridSearchCV(kind.model(), grid, cv=GroupKFold(2)), n_resamples=3, cv=2)
    with sklearn.config_context(enable_metadata_routing=routing):
        if "Full" in kind.name:
            with pytest.raises(InputError, match="cannot keep groups apart"):
                wrapper.fit(X, kind.y, groups=np.arange(ROWS) // 4)
        else:
            assert wrapper.fit(X, kind.y, groups=np.arange(ROWS) // 4).score(X, kind.y) > 0.5


def test_a_trained_model_calibrates_on_every_row_or_is_refused(kind):
    model = FrozenEstimator(kind.model().fit(X[:60], kind.y[:60]))
    wrapper = kind.wrap((model, model) if "Quantile" in kind.name else model)
    if refits(kind):
        for frozen in (wrapper, kind.wrap(make_pipeline(SimpleImputer(), model))):
            with pytest.raises(InputError, match="cannot take a FrozenEstimator"):
                frozen.fit(X, kind.y)
    else:
        assert len(wrapper.fit(X[60:], kind.y[60:]).holdout_rows_) == 100
        np.testing.assert_array_equal(wrapper.predict(NEW), model.predict(NEW))


def test_a_batch_unlike_the_training_rows_is_refused(kind):
    wrapper, far = fitted(kind), X[:40] + np.array([30, 0])
    with pytest.raises(ShiftError, match="allow_shift"):
        kind.answer(wrapper, far)
    assert "is unlike" in getattr(wrapper, kind.method)(far, allow_shift=True).summary.shift


def test_too_few_rows_rule_nothing_out(kind):
    wrapper = kind.wrap(alpha=0.001).fit(X, kind.y)
    if kind.method == "decide":
        assert not wrapper.decide(NEW).accepted.any()
        return
    with pytest.warns(DemurWarning, match="999"):
        found = kind.answer(wrapper, NEW)
    assert (found if kind.method == "predict_set" else np.isinf(found)).all()


def test_a_failed_fit_leaves_no_half_of_the_last(kind):
    wrapper = kind.wrap().fit(X, kind.y)
    with pytest.raises(ValueError, match="NaN"):
        wrapper.fit(X * np.nan, kind.y)
    with pytest.raises(NotFittedError):
        kind.answer(wrapper, NEW)


def test_bad_input_is_refused(kind):
    gap = [*kind.y[:7].tolist(), np.nan, *kind.y[8:].tolist()]
    for wrapper, y, params, message in [
        (kind.wrap(), kind.y[1:], {}, "y has 159 rows, but X has 160"),
        (kind.wrap(), gap, {}, "1 row, the first at position 7"),
        (kind.wrap(), kind.y, {"groups": [1, 2]}, "groups has 2 rows"),
        (kind.wrap(alpha=5), kind.y, {}, "For 5%, write 0.05"),
        (kind.wrap(Ridge), kind.y, {}, "with its brackets"),
        (kind.wrap(SVC(kernel="precomputed")), kind.y, {}, "precomputed kernel"),
    ]:
        with pytest.raises(InputError, match=message):
            wrapper.fit(X, y, **params)
