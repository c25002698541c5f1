from types import SimpleNamespace

import numpy as np
import pytest

import demur
from demur.metrics import false_decision_proportion, pooled_false_decision_rate, power


def decisions(predicted, accepted):
    codes = np.array(["abc".find(label) for label in predicted])
    return SimpleNamespace(
        codes=codes, accepted=np.array(accepted, bool), classes=np.array([*"abc"])
    )


Y = list("aabbbcza")
MADE = decisions("aaabbcb?", [1, 0, 1, 1, 1, 0, 1, 0])


def test_false_decision_proportion_goes_by_the_predicted_class():
    assert false_decision_proportion(Y, MADE) == 2 / 5
    assert false_decision_proportion(Y, MADE, by="class") == {"a": 1 / 2, "b": 1 / 3, "c": 0}
    assert false_decision_proportion(Y, MADE, by={"g": ["a", "c"]}) == {"g": 1 / 2, "*": 1 / 3}
    assert false_decision_proportion(Y, MADE, segments=list("xxxxyyyy")) == {"x": 1 / 3, "y": 1 / 2}


def test_power_is_the_share_of_right_predictions_kept():
    assert power(Y, MADE) == 3 / 5
    assert power(Y, MADE, by="class") == {"a": 1 / 2, "b": 1, "c": 0}
    assert power(Y, MADE, by="class", segments=list("xyxxyyyy"))["a", "y"] == 0


def test_pooling_sums_before_it_divides():
    batches = [(Y, MADE), (["a"], decisions("b", [1])), (["a"], decisions("b", [0]))]
    assert pooled_false_decision_rate(batches) == 3 / 6
    assert pooled_false_decision_rate(iter(batches), by="class") == {"a": 0.5, "b": 0.5, "c": 0}


def test_bad_labels_are_refused():
    for y, made, message in (
        (Y[1:], MADE, "7 rows"),
        ([None, *Y[1:]], MADE, "position 0"),
        (MADE, Y, "first"),
    ):
        with pytest.raises(demur.InputError, match=message):
            power(y, made)
