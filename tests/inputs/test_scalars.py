"""An array or a tensor of one value stands for that value."""

import numpy as np
import pandas as pd
import pytest

import demur


@pytest.fixture(
    params=[
        ("numpy", "array"),
        pytest.param(("torch", "tensor"), marks=pytest.mark.models),
        pytest.param(("jax.numpy", "array"), marks=pytest.mark.models),
    ]
)
def tensor(request):
    library, function = request.param
    return getattr(pytest.importorskip(library), function)


def test_a_rule_accepts_them(tensor):
    score = np.resize([0.6, 0.9], 400)
    selector = demur.Selector(score, score < 0.7, predicted=[0] * 400, segments=[7] * 400)
    rule = selector.rule(0.05)
    assert rule.accepts(tensor(0), tensor(0.9), tensor(7)) is True
    assert rule.accepts(tensor([0]), tensor([0.9]), 7) is True
    assert not rule.accepts(tensor(0), tensor(0.6), 7)
    assert not rule.accepts(tensor(0), tensor(0.9), tensor(8))
    assert not rule.accepts(0, pd.NA, 7)
    with pytest.raises(demur.InputError, match="one label and one number"):
        rule.accepts(tensor([0, 0]), 0.9, 7)


def test_lists_of_them_are_labels_and_ids(tensor):
    stream = demur.OnlineSets([tensor([0.9, 0.1])] * 19, [tensor(0) for _ in range(19)])
    stream.predict([[0.9, 0.1]] * 2, ids=[tensor(4), tensor(5)])
    stream.update(tensor(0), ids=tensor(4))
    assert (stream.waiting, stream.coverage) == ([5], 1)
