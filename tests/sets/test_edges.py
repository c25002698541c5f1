"""Scores at a threshold, and at the ends of a scale."""

import numpy as np
import pytest

from demur import SetPredictor
from demur.inputs.labels import Labels
from demur.inputs.outputs import ModelOutputs
from demur.sets import Hierarchy, Ordinal
from demur.sets.scorer import SetScorer
from demur.sets.scores import LAC
from tests.reference import richer
from tests.sets.samples import METHODS, calibrated


def block_of(values, randomize):
    outputs = ModelOutputs.of_classifier(values, [], None, {})
    return SetScorer.of(LAC(), randomize).block(outputs, slice(None))


@pytest.mark.parametrize("method", METHODS)
def test_a_score_equal_to_its_own_classs_threshold_is_kept(method):
    rows, y = np.tile([0.5, 0.3, 0.2], (30, 1)), np.arange(30) % 3
    predictor = SetPredictor(rows, y, method=method, by="class", randomize=False, allow_empty=True)
    assert predictor.predict(rows[:1], 0.2).mask.all()


def test_every_grades_score_matches_its_definition():
    block = block_of(calibrated(30, 4)[0], randomize=False)
    expected = [[richer.ordinal(row, label) for label in range(4)] for row in block.values.tolist()]
    assert Ordinal().over(Labels((0, 1, 2, 3))).of_all(block).tolist() == expected


def test_a_trees_score_takes_a_random_share_of_the_mass_that_the_next_node_adds():
    block = block_of(np.array([[0.4, 0.1, 0.3, 0.2]]), randomize=True)
    tree = Hierarchy({"all": ["even", 1, 3], "even": [0, 2]}).over(Labels((0, 1, 2, 3)))
    before, added = np.array([0, 0.7, 0.4, 0.7]), np.array([0.4, 0.3, 0.3, 0.3])
    assert tree.of_all(block)[0] == pytest.approx(before + block.draws[0] * added)


def test_a_range_holds_a_grade_that_its_own_threshold_left_out():
    holdout, y = np.tile([[0.4, 0.3, 0.3], [0.05, 0.9, 0.05], [0.3, 0.3, 0.4]], (9, 1)), [0, 1, 2]
    predictor = SetPredictor(holdout, y * 9, method="ordinal", by="class")
    assert predictor.predict([[0.45, 0.1, 0.45]], 0.1).to_list() == [[0, 1, 2]]
