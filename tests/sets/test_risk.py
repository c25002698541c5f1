from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur import DemurWarning, InputError, RiskController
from tests.reference import conformal, richer
from tests.sets.samples import each_left_out

SETTINGS = ["bold", "fair", "shy"]
FALLING = st.lists(st.integers(0, 4), min_size=3, max_size=3).map(lambda row: sorted(row)[::-1])
POOLS = st.lists(st.tuples(FALLING, st.sampled_from("aab")), min_size=2, max_size=12)


@pytest.mark.filterwarnings("ignore::demur.DemurWarning")
@settings(max_examples=60)
@given(POOLS, st.sampled_from([0.5, 1, 1.6, 2, 3]))
def test_every_split_matches_the_reference_and_keeps_the_risk(pool, alpha):
    spare = Counter()
    for (losses, segments), ([own], [site]) in each_left_out(*zip(*pool, strict=True)):
        choice = RiskController(losses, SETTINGS, bound=4, segments=segments).choose(alpha)
        [setting] = choice.for_rows([site])
        peers = dict(zip(SETTINGS, losses[segments == site].T.tolist(), strict=True))
        assert setting == richer.controlled(peers, alpha, 4)
        loss = 0 if setting is None else int(own[SETTINGS.index(setting)])
        spare[site] += conformal.exact(alpha) - loss
    assert min(spare.values()) >= 0


def test_a_loss_function():
    values = np.arange(1, 100)
    choice = RiskController(lambda limit: values > limit, range(100)).choose(0.45)
    assert (choice.setting, choice.by_segment) == (55, {None: 55})
    assert "the loss is at most 0.45" in str(choice)


@pytest.mark.parametrize(
    ("losses", "message"), [([[0, 0]] * 5, "9 are needed"), ([[1, 0.5]] * 50, "more cautious")]
)
def test_no_setting_is_given_that_cannot_be_vouched_for(losses, message):
    with pytest.warns(DemurWarning, match=message):
        assert RiskController(losses, [1, 2]).choose(0.1).setting is None


@pytest.mark.parametrize(
    ("losses", "alpha", "message"),
    [
        ([[1, 0], [0, 1]], 0.5, "never rise.* at position 1"),
        ([[2, 0]], 0.5, "has 2 at position 0. Pass bound="),
        ([[1, np.nan]], 0.5, "has nan"),
        ([[0, -1]], 0.5, "has -1"),
        ([[1, 0, 0]], 0.5, "3 columns"),
        ([[1, 0]], 1, "alpha"),
    ],
)
def test_bad_input_is_refused(losses, alpha, message):
    with pytest.raises(InputError, match=message):
        RiskController(losses, [1, 2]).choose(alpha)
