"""Ranges of grades, and nodes of a tree."""

from collections import Counter
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur import InputError, SetPredictor
from demur.sets import Hierarchy, Ordinal
from tests.reference import conformal, richer
from tests.sets.samples import LEVELS, calibrated, each_left_out, labelled, votes

pytestmark = pytest.mark.filterwarnings("ignore::demur.DemurWarning")

TREE = {"animal": ["pet", 4], "pet": [3, 0, "yak"], "thing": {"car": [1]}, "plant": 2}
NODES = {label: {label} for label in range(5)} | {"pet": {0, 3}, "animal": {0, 3, 4}}
NODES["*"] = set(range(5))
RANGES = [set(range(low, high + 1)) for low in range(5) for high in range(low, 5)]
METHODS = st.sampled_from(
    [
        ("ordinal", richer.ordinal, RANGES),
        (Hierarchy(TREE), partial(richer.hierarchy, nodes=NODES.values()), list(NODES.values())),
    ]
)
BY = st.sampled_from([None, "class"])


@given(labelled(classes=5, most=25), votes(5), METHODS, BY, LEVELS, st.booleans())
def test_sets_match_the_reference(holdout, row, method, by, alpha, allow_empty):
    method, score, shapes = method
    predictor = SetPredictor(
        *zip(*holdout, strict=True), method=method, by=by, allow_empty=allow_empty
    )
    rows, new = [(*pair, None, 1) for pair in holdout], (row, None, lambda label: 1)
    group_of = (lambda label: label) if by else (lambda label: 0)
    members = set(conformal.prediction_set(score, rows, new, alpha, group_of, allow_empty))
    expected = min((shape for shape in [set(), *shapes] if members <= shape), key=len)

    sets = predictor.predict([row], alpha)
    [record] = sets.to_frame().to_dicts()
    assert set(record["set"]) == expected
    if method == "ordinal":
        ends = min(expected, default=None), max(expected, default=None)
        assert (sets.lowest[0], sets.highest[0]) == (record["lowest"], record["highest"]) == ends
    else:
        assert NODES.get(sets.nodes[0], set()) == expected
        assert str(record["node"]) == str(sets.nodes[0])


@settings(max_examples=25)
@given(labelled(classes=5, fewest=4), METHODS, BY, LEVELS, st.booleans())
def test_coverage_over_every_split(pool, method, by, alpha, randomize):
    surplus = Counter()
    for holdout, (row, [label]) in each_left_out(*zip(*pool, strict=True)):
        options = {"method": method[0], "by": by, "randomize": randomize, "allow_empty": True}
        hit = SetPredictor(*holdout, **options).predict(row, alpha).mask[0, label]
        surplus[by and label] += int(hit) - 1 + conformal.exact(alpha)
    assert min(surplus.values()) >= 0


@pytest.mark.parametrize(
    ("classes", "method", "ends"),
    [
        (["high", "low", "medium"], Ordinal(["low", "medium", "high", "dire"]), ("low", "high")),
        (["10", "1", "2"], "ordinal", ("1", "10")),
    ],
)
def test_ranges_follow_the_grades_and_not_the_columns(classes, method, ends):
    predictor = SetPredictor([[0.4, 0.3, 0.3]] * 9, classes[:1] * 9, classes=classes, method=method)
    sets = predictor.predict([[0.45, 0.45, 0.1], [0.1, 0.45, 0.45]], 0.1)
    assert sets.to_list() == [classes, classes[1:]]
    assert (sets.lowest[0], sets.highest[0]) == ends


def test_a_tree_may_be_very_deep():
    chain = {f"n{depth}": [f"n{depth + 1}"] for depth in range(5000)} | {"n5000": [0, 1]}
    predictor = SetPredictor([[0.6, 0.4]] * 9, [1] * 9, method=Hierarchy(chain))
    assert predictor.predict([[0.6, 0.4], [0.1, 0.9]], 0.1).nodes.tolist() == ["n5000", 1]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("ordinal", "order of the grades"),
        (Ordinal(["a", "b"]), "each class once"),
        (Hierarchy(["a", "b", "c"]), "must be a mapping"),
        (Hierarchy({"x": ["a", "b"]}), "lacks the class 'c'"),
        (Hierarchy({"x": ["a", "b"], "y": ["b", "c"]}), "two parents"),
        (Hierarchy({"a": ["b", "c"]}), "must be leaves"),
        (Hierarchy({"x": ["a", "y"], "y": ["b", "x"], "z": ["c"]}), "loop"),
    ],
)
def test_bad_structures_are_refused(method, message):
    with pytest.raises(InputError, match=message):
        SetPredictor(calibrated(3, 3)[0], [*"abc"], classes=[*"abc"], method=method)
