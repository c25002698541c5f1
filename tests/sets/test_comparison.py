"""The shift check for sets, with 2,000 hold-out rows."""

import numpy as np
import pytest

from demur import DemurWarning, SetPredictor, ShiftError
from tests.sets.samples import calibrated


def two_classes(rows, share, seed, separation=1.0):
    """A model that was trained on equal shares, on rows with the given share of class 1."""
    random = np.random.default_rng(seed)
    y = (random.random(rows) < share).astype(int)
    second = 1 / (1 + np.exp(-2 * random.normal(np.where(y, separation, -1.5))))
    return np.column_stack([1 - second, second]), y


@pytest.mark.parametrize("by", [None, "class"])
def test_a_forest_calibrated_on_its_training_rows_is_refused(by):
    from sklearn.ensemble import RandomForestClassifier

    X, y = calibrated(4000, 4, concentration=1)
    forest = RandomForestClassifier(20, random_state=0).fit(X[:2000], y[:2000])
    predictor = SetPredictor(forest.predict_proba(X[:2000]), y[:2000], by=by)
    batch = forest.predict_proba(X[2000:])
    with pytest.raises(ShiftError, match="may have been trained on those rows"):
        predictor.predict(batch, 0.1)
    assert "unlike the hold-out" in predictor.predict(batch, 0.1, allow_shift=True).summary.shift


@pytest.mark.parametrize("rows", [1000, 100_000])
def test_a_harmful_mix_is_refused_unless_classes_are_covered_or_weighted(rows):
    (holdout, y), (batch, _) = two_classes(2000, 0.5, 0, 0.5), two_classes(rows, 0.95, 1, 0.5)
    predictor = SetPredictor(holdout, y)
    with pytest.raises(ShiftError, match="would be missed") as in_memory:
        predictor.predict(batch, 0.1)
    counts = sum(predictor.count(block, 0.1) for block in np.array_split(batch, 7))
    with pytest.raises(ShiftError) as in_blocks:
        predictor.summarise(counts, 0.1)
    assert str(in_blocks.value) == str(in_memory.value)
    for options in ({"by": "class"}, {"by": {"rare": [1]}}, {"weights": {0: 0.1, 1: 1.9}}):
        assert SetPredictor(holdout, y, **options).predict(batch, 0.1).summary.shift is None


def test_by_class_passes_a_batch_of_one_class_that_is_much_harder_than_the_other():
    holdout, batch = two_classes(2000, 0.5, 0, 0.1), two_classes(20_000, 1, 1, 0.1)[0]
    assert SetPredictor(*holdout, by="class").predict(batch, 0.1).summary.shift is None


@pytest.mark.filterwarnings("ignore::demur.DemurWarning")
@pytest.mark.parametrize("by", [None, "class"])
@pytest.mark.parametrize(("classes", "segments"), [(2, 1), (5, 200), (200, 1)])
def test_exchangeable_rows_pass_with_ties_at_any_size(classes, segments, by):
    for seed, rows in enumerate([5, 100, 10_000]):
        scores, y = calibrated(2000 + rows, classes, seed, concentration=1 / classes)
        scores, segment = (
            scores.round(2),
            np.random.default_rng(seed).integers(segments, size=len(y)),
        )
        predictor = SetPredictor(scores[:2000], y[:2000], by=by, segments=segment[:2000])
        assert predictor.predict(scores[2000:], 0.1, segments=segment[2000:]).summary.shift is None


def test_rows_with_a_missing_number_are_not_compared():
    holdout, batch = two_classes(2000, 0.5, 0), two_classes(10_000, 0.5, 1)[0]
    batch[:5000] = np.nan
    with pytest.warns(DemurWarning, match="5,000 rows"):
        assert SetPredictor(*holdout).predict(batch, 0.1).summary.shift is None


def test_a_slight_difference_is_only_reported():
    holdout, batch = two_classes(50_000, 0.5, 0), two_classes(200_000, 0.56, 1)[0]
    assert "differs from" in str(SetPredictor(*holdout).predict(batch, 0.1))


def test_rows_in_a_periodic_order_do_not_fool_the_screen():
    (holdout, y), (batch, truth) = two_classes(2000, 0.5, 0), two_classes(20_000, 0.5, 1)
    alternating = np.stack([batch[truth == label][:9000] for label in (0, 1)], axis=1)
    assert SetPredictor(holdout, y).predict(alternating.reshape(-1, 2), 0.1).summary.shift is None


def test_a_rare_class_may_be_common_in_the_batch():
    rng = np.random.default_rng(0)

    def outputs(y):
        top = np.where(y == 2, rng.uniform(0.4, 0.6, len(y)), rng.uniform(0.9, 1, len(y)))
        return np.where(np.arange(3) == y[:, None], top[:, None], (1 - top[:, None]) / 2)

    y = np.repeat([0, 1, 2], [1000, 985, 15])
    predictor = SetPredictor(outputs(y), y, by="class")
    assert predictor.predict(outputs(rng.integers(3, size=2000)), 0.1).summary.shift is None


def test_weights_are_checked_against_the_batch():
    holdout, batch = two_classes(4000, 0.5, 0, 0.5), two_classes(5000, 0.95, 1, 0.5)[0]
    with pytest.raises(ShiftError, match="of the truths would be missed"):
        SetPredictor(*holdout, weights={0: 1.2, 1: 0.8}).predict(batch, 0.1)


@pytest.mark.parametrize("by", [None, "class"])
def test_rounding_to_half_precision_is_no_shift(by):
    scores, y = calibrated(12_000, 3, concentration=0.02)
    predictor, batch = SetPredictor(scores[:6000], y[:6000], by=by), scores[6000:].astype("float16")
    assert predictor.predict(batch, 0.1).summary.shift is None
    assert predictor.summarise(predictor.count(batch, 0.1), 0.1).shift is None
