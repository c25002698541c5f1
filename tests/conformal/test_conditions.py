import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import demur
from demur import InputError, IntervalPredictor, SetPredictor
from tests.reference import conditions as reference

pytestmark = pytest.mark.filterwarnings("ignore:No finite threshold")
KINDS = ["groups", "feature", "collinear", "counts"]


def drawn(kind, rows, random):
    flags = (random.random((rows, 3)) < [0.5, 0.4, 0.15]).astype(float)
    return {
        "groups": flags,
        "feature": np.c_[flags[:, 0], random.exponential(size=rows)],
        "collinear": np.c_[flags, 1 - flags[:, 0], np.zeros(rows), flags.sum(axis=1)],
        "counts": random.integers(0, 4, (rows, 2)).astype(float),
    }[kind]


def uppers(conditions, scores, alpha, new, weights=None, own=None):
    predictor = IntervalPredictor(0 * scores, scores, conditions=conditions, weights=weights)
    return predictor.predict_block(np.zeros(len(new)), alpha, conditions=new, weights=own).upper


def noisy(rows, seed=0):
    random = np.random.default_rng(seed)
    flags = pd.DataFrame(random.random((rows, 2)) < [0.3, 0.2], columns=["rush", "rain"])
    return flags, random.normal(size=rows) * (1 + flags.to_numpy() @ [3, 2])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rows", "alpha"), [(9, 0.25), (39, 0.1), (199, 0.2)])
@pytest.mark.parametrize("form", ["plain", "tied", "weighted"])
def test_thresholds_are_those_of_a_linear_programme(kind, rows, alpha, form):
    random = np.random.default_rng(rows)
    held, new = np.split(drawn(kind, rows + 3, random), [rows])
    scores = random.integers(0, 3, rows) * 1.0 if form == "tied" else random.exponential(size=rows)
    weights = random.integers(1, 5, rows + 3) * 1.0 if form == "weighted" else np.ones(rows + 3)
    given = np.split(weights, [rows]) if form == "weighted" else ()
    expected = [
        max(0, reference.threshold(held, scores, alpha, row, weights[:rows], weight))
        for row, weight in zip(new, weights[rows:], strict=True)
    ]
    np.testing.assert_allclose(uppers(held, scores, alpha, new, *given), expected, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_threshold_is_where_the_regression_with_the_row_stops_keeping_it(kind):
    random = np.random.default_rng(1)
    (held, new), scores = np.split(drawn(kind, 62, random), [59]), 1 + random.random(59)
    for row, upper in zip(new, uppers(held, scores, 0.25, new), strict=True):
        keeps = partial(reference.keeps, held, scores, 0.25, row)
        assert keeps(upper - 1e-3)
        assert not keeps(upper + 1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["plain", "tied", "weighted", "infinite"])
def test_over_every_choice_of_the_new_row_each_tilt_is_covered(kind, form):
    rows, random = 40, np.random.default_rng(2)
    pool = drawn(kind, rows, random)
    y = random.exponential(size=rows) * (1 + 3 * pool[:, 0])
    y = np.round(y) if form == "tied" else y
    weights = random.integers(1, 4, rows) if form == "weighted" else np.ones(rows)
    scale = np.where(np.arange(rows) < 3 * (form == "infinite"), 0, 1.0)
    missed = np.zeros(rows)
    for new in range(rows):
        held, own = (
            {"conditions": pool[at], "weights": weights[at], "scale": scale[at]}
            for at in (np.arange(rows) != new, [new])
        )
        predictor = IntervalPredictor(np.zeros(rows - 1), np.delete(y, new), **held)
        missed[new] = y[new] > predictor.predict_block([0], 0.25, **own).upper[0]
    tilts = np.c_[np.ones(rows), pool - pool.min(axis=0), pool.max(axis=0) - pool]
    assert (4 * (missed * weights) @ tilts <= weights @ tilts).all()
    assert missed.any()


@pytest.mark.parametrize("symmetric", [True, False])
def test_groups_that_do_not_overlap_are_segments(symmetric):
    random = np.random.default_rng(3)
    site, y = np.repeat(range(4), [19, 39, 9, 5]), random.normal(size=72)
    fit = partial(IntervalPredictor, 0 * y, y, symmetric=symmetric)
    own = fit(conditions=np.eye(5)[site]).predict_block([0] * 5, 0.1, conditions=np.eye(5))
    other = fit(segments=site).predict_block([0] * 5, 0.1, segments=range(5))
    np.testing.assert_allclose([own.lower, own.upper], [other.lower, other.upper], rtol=1e-9)


def test_each_tail_of_each_segment_has_its_own_level():
    y, alpha, one = np.tile(np.arange(1.0, 100), 2), {"lower": 0.02, "upper": 0.1}, np.ones(198)
    predictor = IntervalPredictor(
        0 * y, y, conditions=one, segments=np.arange(198) // 99, symmetric=False
    )
    found = predictor.predict_block([0, 0], alpha, conditions=[1, 1], segments=[0, 1])
    np.testing.assert_allclose([found.lower, found.upper], [[2, 2], [90, 90]])


def test_each_segment_has_its_own_regression():
    (flags, y), site = noisy(600), np.arange(600) % 2
    both = IntervalPredictor(0 * y, y, conditions=flags, segments=site)
    found = both.predict_block([0] * 4, 0.2, conditions=flags[:4], segments=[1, 0, 1, 7]).upper
    np.testing.assert_allclose(found[[0, 2]], uppers(flags[1::2], y[1::2], 0.2, flags[:4:2]))
    assert found[3] == np.inf


def test_neither_units_nor_the_rest_of_the_batch_change_an_answer():
    random = np.random.default_rng(4)
    (held, new), scores = np.split(drawn("feature", 3200, random), [3000]), random.random(3000)
    found = uppers(held, scores, 0.1, new)
    assert found[7] == uppers(held, scores, 0.1, new[7:8])[0]
    assert (found[::-1] == uppers(held, scores, 0.1, new[::-1])).all()
    moved = uppers(held * 1e4 + 1e9, scores * 1e-12, 0.1, new * 1e4 + 1e9)
    np.testing.assert_allclose(moved * 1e12, found, rtol=1e-6)


def test_rare_or_missing_conditions_get_infinite_intervals_and_a_warning():
    flags, y = noisy(300)
    flags = flags.assign(snow=np.arange(300) < 3, hail=False)
    predictor = IntervalPredictor(0 * y, y, conditions=flags)
    new = [[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [np.nan, 0, 0, 0], [np.inf, 0, 0, 0]]
    with pytest.warns(UserWarning, match="for 4 rows.*needs 9.*'snow'.*'hail'"):
        intervals = predictor.predict([0] * 5, 0.1, conditions=new)
    assert np.isinf(intervals.widths).tolist() == [False, True, True, True, True]


def test_infinite_scores_in_one_group_leave_the_others_finite():
    flags, y = noisy(600)
    scale = np.where(flags["rush"] & (np.arange(600) % 2 == 0), 0, 1)
    predictor = IntervalPredictor(0 * y, y, conditions=flags, scale=scale)
    intervals = predictor.predict_block(0 * y, 0.1, conditions=flags, scale=np.ones(600))
    assert (np.isinf(intervals.widths) == flags["rush"]).all()


def test_the_promise_tells_groups_from_features():
    flags, y = noisy(300)
    flags = flags.assign(temp=np.arange(300))
    promise = IntervalPredictor(0 * y, y, conditions=flags).at(0.1).guarantee.sentence
    assert "conditions 'rush', 'rain'" in promise
    assert "linear function of the condition 'temp'" in promise


@pytest.mark.parametrize("options", [{}, {"by": "class"}, {"weights": {0: 1, 1: 2, 2: 3}}])
def test_sets_keep_the_classes_within_each_rows_threshold(options):
    random = np.random.default_rng(5)
    (held, new), y = np.split(drawn("feature", 123, random), [120]), random.integers(0, 3, 120)
    scores, batch = np.split(random.dirichlet([1, 1, 1], 123), [120])
    true, weights = 1 - scores[range(120), y], np.arange(1.0, 4) ** ("weights" in options)
    predictor = SetPredictor(scores, y, conditions=held, allow_empty=True, **options)
    for (row, label), kept in np.ndenumerate(predictor.predict(batch, 0.4, conditions=new).mask):
        own = (y == label) | ("by" not in options)
        given = new[row], 1 - batch[row, label], weights[y[own]], weights[label]
        assert kept == reference.keeps(held[own], true[own], 0.4, *given)


def test_a_saved_predictor_matches_columns_by_name(tmp_path):
    flags, y = noisy(300)
    predictor = IntervalPredictor(0 * y, y, conditions=flags)
    expected = predictor.predict(0 * y, 0.1, conditions=flags)
    predictor.save(tmp_path / "saved.json")
    for loaded in demur.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(predictor)):
        found = loaded.predict(0 * y, 0.1, conditions=flags[["rain", "rush"]])
        assert (found.upper == expected.upper).all()
        assert found.promise == expected.promise


def test_what_cannot_be_done_is_refused():
    flags, y = noisy(100)
    fit = partial(IntervalPredictor, 0 * y, y)
    predictor, sets = fit(conditions=flags), SetPredictor([[1, 0]] * 100, [0] * 100, conditions=y)
    for call, words in [
        (partial(fit, conditions=flags[:50]), "50 rows"),
        (partial(fit, conditions=["a"] * 100), "column of its own"),
        (partial(fit, conditions=y * np.nan), "missing"),
        (partial(fit, conditions=np.zeros((100, 201))), "limit"),
        (partial(predictor.predict, y, 0.1), "both or neither"),
        (partial(predictor.predict, y, 0.1, conditions=flags["rain"]), "conditions"),
        (partial(predictor.predict, y, 0.1, conditions=flags, confidence=0.9), "no exact bound"),
        (partial(predictor.threshold, 0.1), "of its own"),
        (partial(sets.p_values, [[1, 0]]), "no p-values"),
    ]:
        with pytest.raises(InputError, match=words):
            call()


@pytest.mark.parametrize("symmetric", [True, False])
def test_a_check_finds_the_group_that_is_missed(symmetric):
    (flags, y), (new, truth) = noisy(2000), noisy(2000, 1)
    predictor = IntervalPredictor(0 * y, y, conditions=flags, symmetric=symmetric)
    check = partial(demur.check, predictor, 0 * y, alpha=0.1, conditions=new)
    assert check(y=truth)
    failed = check(y=truth * np.where(new["rain"], 1.6, 0.8))
    assert "condition rain = 1" in str(failed).splitlines()[0] + str(failed).splitlines()[1]
    assert not failed


def test_a_batch_of_one_group_is_no_harmful_shift():
    (flags, y), (new, _) = noisy(3000), noisy(3000, 1)
    random, new = np.random.default_rng(0), new[new["rush"]]
    held, batch = (5 * one["rush"] + random.normal(size=len(one)) for one in (flags, new))
    with pytest.raises(demur.ShiftError):
        IntervalPredictor(held, held + y).predict(batch, 0.1)
    intervals = IntervalPredictor(held, held + y, conditions=flags).predict(
        batch, 0.1, conditions=new
    )
    assert intervals.shift.startswith("The batch differs")


@pytest.mark.parametrize("groups", [None, np.arange(800) // 2])
def test_split_estimators_take_conditions(groups):
    flags, y = noisy(800)
    X, given = np.arange(800.0)[:, None] / 800, {"conditions": flags, "groups": groups}
    model = demur.SplitConformalRegressor(Ridge(), random_state=0).fit(X, y, **given)
    widths = model.predict_interval(X, conditions=flags).widths
    assert widths[flags["rush"]].mean() > 1.5 * widths[~flags["rush"]].mean()
    model = demur.SplitConformalClassifier(LogisticRegression()).fit(X, y > 0, **given)
    assert "'rush'" in model.predict_set(X, conditions=flags, allow_shift=True).promise


def test_coverage_is_measured_in_overlapping_groups():
    flags = pl.DataFrame({"rush": [1, 1, 0], "rain": [0, 1, 1], "snow": [0, 0, 0]})
    measure = partial(demur.metrics.coverage, [1, 1, 9], [[0, 2]] * 3)
    assert measure(conditions=flags) == {"rush": 1, "rain": 0.5}
    with pytest.raises(InputError, match="coverage_by_feature"):
        measure(conditions=[0.5, 1, 2])


def test_files_give_what_arrays_give(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (flags, y), (new, _) = noisy(300), noisy(300, 1)
    flags.assign(prediction=0.0, truth=y).to_csv("holdout.csv", index=False)
    new.assign(prediction=0.0).to_csv("batch.csv", index=False)
    demur.intervals_file(
        "holdout.csv", "batch.csv", alpha=0.1, conditions="rush,rain", save="p.json"
    )
    demur.intervals_file("p.json", "batch.csv", "out.csv", alpha=0.1)
    np.testing.assert_allclose(pl.read_csv("out.csv")["demur_upper"], uppers(flags, y, 0.1, new))
    new.assign(prediction=0.0, rain="light").to_csv("batch.csv", index=False)
    with pytest.raises(InputError, match=r"'light' in the column 'rain'.*line 2"):
        demur.intervals_file("p.json", "batch.csv", alpha=0.1)
