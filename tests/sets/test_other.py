"""A true label that the model has no column for is covered as "some other class"."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

import demur
from tests.selection.outputs import calibrated

pytestmark = pytest.mark.filterwarnings("ignore::demur.DemurWarning")
CLASSES = ["a", "b", "c", "d"]


def with_unknown(rows, share):
    proba, y = calibrated(rows)
    unknown = np.random.default_rng(1).random(rows) < share
    return proba, np.where(unknown, "z", np.array(CLASSES)[y])


@pytest.mark.parametrize("by", [None, {"first": ["a"]}])
@pytest.mark.parametrize("unknown", [1, 2, 3])
def test_coverage_over_every_split(unknown, by):
    proba, y = with_unknown(10, 0)
    y[:unknown], hits = "z", []
    for new in map(list, combinations(range(10), 1)):
        old = np.delete(np.arange(10), new)
        predictor = demur.SetPredictor(proba[old], y[old], classes=CLASSES, by=by, allow_empty=True)
        hits += demur.metrics.covered(y[new], predictor.predict(proba[new], 0.2)).tolist()
    assert Fraction(sum(hits), len(hits)) >= Fraction(4, 5)


def test_sets_hold_it_only_where_the_level_needs_it(tmp_path):
    proba, y = with_unknown(6000, 0.05)
    demur.SetPredictor(proba[:3000], y[:3000], classes=CLASSES).save(tmp_path / "sets.json")
    predictor = demur.load(tmp_path / "sets.json")
    for alpha, needed in ((0.01, True), (0.2, False)):
        sets = predictor.predict(proba[3000:], alpha)
        assert sets.mask.shape == (3000, 4)
        assert sets.to_frame()["set_other"].to_list() == sets.other.tolist() == [needed] * 3000
        assert demur.metrics.coverage(y[3000:], sets) > 1 - alpha - 0.02
        assert "some other class" in str(sets)
    by_class = demur.SetPredictor(proba[:3000], y[:3000], classes=CLASSES, by="class")
    sets = by_class.predict(proba[3000:], 0.1)
    assert demur.metrics.coverage(y[3000:], sets, by="class")["z"] == 1


def test_with_every_label_known_no_set_holds_it():
    sets = demur.SetPredictor(*with_unknown(500, 0), classes=CLASSES).predict([[0.25] * 4], 0.1)
    assert (sets.other.tolist(), sets.to_frame().columns) == ([False], ["set", "set_size"])


def test_abstained_rows_are_covered():
    proba, y = with_unknown(6000, 0.08)
    selector = demur.Selector(proba[:3000], y[:3000], classes=CLASSES, sets="lac")
    found = selector.decide(proba[3000:], 0.15, set_alpha=0.05)
    assert demur.metrics.covered(y[3000:], found.sets)[~found.accepted].mean() >= 0.95
    assert found.accepted.any()
    assert not found.sets.other[found.accepted].any()
