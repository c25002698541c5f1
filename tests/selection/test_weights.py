"""Weights for decisions and rules: their definition, their guarantee, and what they refuse."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm

import demur
from demur.inputs.labels import Labels
from demur.selection.weighting import chances_under_a_cap, counting_chances
from tests.reference.psp import psp
from tests.reference.weighted import mean_error, thinned, weights_for_shares

ALL = [{0, 1, 2}]
rows = st.tuples(st.sampled_from([0, 1, 2]), st.integers(0, 7), st.sampled_from([0, 0, 1])).map(
    lambda row: (row[0], row[1] / 7, (row[0] + row[2]) % 3)
)
levels = st.fractions(Fraction(1, 6), Fraction(5, 6), max_denominator=6)


def decided(holdout, batch, alpha, **options):
    predicted, score, truth = zip(*holdout, strict=True)
    selector = demur.Selector(score, truth, predicted=predicted, classes=[0, 1, 2], **options)
    said, scores, _ = zip(*batch, strict=True)
    found = selector.decide(scores, alpha, predicted=said, guard=False, allow_shift=True)
    return found.accepted.tolist()


@settings(max_examples=25)
@given(
    st.lists(rows, min_size=6, max_size=30), st.lists(rows, min_size=1), levels, st.integers(0, 9)
)
def test_decisions_are_psp_on_the_thinned_rows(holdout, batch, alpha, seed):
    holdout = [*holdout, (0, 1.0, 0), (1, 1.0, 1), (2, 1.0, 2)]
    truths, by_class = [row[2] for row in holdout], {0: 4, 1: 1, 2: 2}
    by_score = [1 + 3 * row[1] for row in holdout]
    by_shares = weights_for_shares(truths, {1: 0.125})
    for options, weights, bound in (
        ({"weights": by_class}, [by_class[truth] for truth in truths], 4),
        ({"weights": [by_class[truth] for truth in truths]}, [by_class[t] for t in truths], 4),
        ({"weights": by_score, "max_weight": 4}, by_score, 4),
        ({"class_shares": {1: 0.125}}, by_shares, max(by_shares)),
    ):
        expected = psp(thinned(holdout, weights, bound, seed), batch, ALL, [alpha])[0]
        assert decided(holdout, batch, alpha, seed=seed, **options) == expected


def exact_error(pool, weights, batch_rows, alpha, bound):
    def chances(held):
        own = [weights[at] for at in held]
        return counting_chances(own, np.zeros(len(own), np.int32), Labels([0]), bound(own))

    def accept(holdout, batch):
        return psp(holdout, batch, ALL, [alpha])[0]

    return mean_error(pool, weights, batch_rows, chances, accept)


@settings(max_examples=15)
@given(
    st.lists(st.tuples(rows, st.sampled_from([1, 2, 4, 4])), min_size=6, max_size=6),
    st.integers(1, 2),
    levels,
)
def test_the_guarantee_holds_over_every_split_and_thinning(pool, batch_rows, alpha):
    pool, weights = zip(*pool, strict=True)
    assert exact_error(pool, weights, batch_rows, alpha, lambda _: 4) <= alpha


def test_the_hold_outs_own_largest_weight_would_break_it():
    pool, weights, alpha = [(0, 1.0, 1)] + [(0, 0.5, 0)] * 5, [16] + [1] * 5, Fraction(1, 5)
    assert exact_error(pool, weights, 1, alpha, max) > 3 * alpha
    assert exact_error(pool, weights, 1, alpha, lambda _: 16) <= alpha


def two_classes(random, y, apart=3.0):
    """The scores of a model that was trained on even classes."""
    p = expit(apart * random.normal(apart * (y - 0.5)))
    return np.column_stack([1 - p, p])


def true_error(cutoff, share, apart=3.0):
    """Of the rows of `two_classes` that are predicted as 1 with a score above the cut-off."""
    if cutoff == np.inf:
        return 0
    edge = np.log(cutoff / (1 - cutoff)) / apart if cutoff > 0.5 else 0
    wrong, right = (1 - share) * norm.sf(edge + apart / 2), share * norm.sf(edge - apart / 2)
    return wrong / (wrong + right)


def test_a_rule_holds_for_a_hold_out_with_set_numbers_of_each_class():
    random, y, errors = np.random.default_rng(0), np.repeat([0, 1], 4000), []
    for seed in range(60):
        scores = two_classes(random, y)
        for shares in {1: 0.1}, None:
            selector = demur.Selector(scores, y, by="class", class_shares=shares, seed=seed)
            errors.append(true_error(selector.rule(0.1).cutoffs[1], 0.1))
    weighted, plain = np.reshape(errors, (-1, 2)).T
    assert (weighted > 0.1).mean() <= 0.1 < 0.9 < (plain > 0.1).mean()
    assert (weighted > 0).mean() > 0.5


def shifted(random, rows, mean):
    """The model's score does not see that it errs more where x is large."""
    x, score = random.normal(mean, 1, rows), random.random(rows)
    right = random.random(rows) > 0.5 * expit(3 * (x - 1)) * (1 - score)
    return score, right, np.exp(0.8 * x)


def test_without_a_bound_the_guarantee_holds_under_a_cap():
    random, found = np.random.default_rng(1), []
    for seed in range(100):
        (score, right, own), (new, truth, weights) = (
            shifted(random, 3000, 0),
            shifted(random, 600, 0.8),
        )
        weighted = demur.Selector(score, correct=right, weights=own, seed=seed)
        accepted = weighted.decide(new, 0.05, weights=weights).accepted
        assert not accepted[weights > 1.001 * weighted.holdout.weighting.bound].any()
        plain = demur.Selector(score, correct=right).decide(new, 0.05).accepted
        found.append([(~truth & one).sum() / max(one.sum(), 1) for one in (accepted, plain)])
        found[-1].append(accepted.mean())
    weighted, plain, share = np.mean(found, axis=0)
    assert weighted < 0.055 < 0.08 < plain
    assert share > 0.3


def test_the_cap_is_set_by_rows_that_do_not_count():
    weights = np.random.default_rng(2).uniform(1, 9, 500)
    chances, cap = chances_under_a_cap(weights, seed=3)
    others = np.where(chances > 0, weights / 2, weights)
    assert chances_under_a_cap(others, seed=3)[1] == cap
    assert chances[weights >= cap].sum() == 0
    assert np.array_equal(chances[chances > 0], weights[chances > 0] / cap)


@pytest.fixture(scope="module")
def capped():
    random = np.random.default_rng(4)
    (score, right, own), batch = shifted(random, 4000, 0), shifted(random, 2000, 0.8)
    return demur.Selector(score, correct=right, weights=own), *batch


def test_heavy_rows_are_counted_alike_in_blocks_and_after_saving(capped, tmp_path):
    selector, score, _, weights = capped
    weights = np.append(np.nan, weights[1:])
    whole = selector.decide(score, 0.05, weights=weights)
    heavy = int((~(weights <= selector.holdout.weighting.bound)).sum())
    assert whole.summary.outweighed == heavy > 1
    assert f"as heavier or with no weight: {heavy} rows" in whole.summary.weighting
    assert "for want of a score" not in str(whole)
    selector.save(tmp_path / "saved.json")
    for same in demur.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(selector)):
        blocks = slice(700), slice(700, None)
        counts = sum(same.count(score[one], weights=weights[one]) for one in blocks)
        parts = [
            same.decide(score[one], 0.05, weights=weights[one], counts=counts) for one in blocks
        ]
        assert np.array_equal(np.concatenate([one.accepted for one in parts]), whole.accepted)
        assert parts[0].summary.to_dict() == whole.summary.to_dict()


def test_under_a_cap_nothing_is_decided_without_its_weight(capped):
    selector, score, right, weights = capped
    rule = selector.rule(0.2)
    accepted = rule.decide([1.0, 1.0], weights=[1, 1e9]).accepted
    assert accepted.tolist() == [True, False]
    assert demur.check(rule, score, correct=right, weights=weights).passed
    for call in (
        lambda: selector.decide(score, 0.1),
        lambda: rule.decide(score),
        lambda: rule.accepts(None, 1.0),
        rule.to_sql,
    ):
        with pytest.raises(demur.InputError, match="max_weight"):
            call()


@pytest.fixture(scope="module")
def balanced():
    random = np.random.default_rng(5)
    y, truth = np.repeat([0, 1], 2000), (random.random(5000) < 0.05).astype(int)
    return two_classes(random, y), y, two_classes(random, truth), truth


def test_the_shift_check_compares_the_weighted_hold_out(balanced):
    scores, y, batch, truth = balanced
    with pytest.raises(demur.ShiftError, match="class_shares"):
        demur.Selector(scores, y, by="class").decide(batch, 0.1)
    selector = demur.Selector(scores, y, by="class", weights={0: 1.9, 1: 0.1})
    decisions = selector.decide(batch, 0.1)
    assert decisions.summary.shift is None
    assert decisions.guarantee.basis == "class weights"
    wrong = (decisions.predicted != truth)[decisions.accepted].mean()
    assert wrong <= decisions.summary.error_bound < 0.1
    assert demur.check(selector, batch, truth, 0.1).passed
    assert "of its rows are predicted as" in selector.decide(scores, 0.1).summary.shift


def test_weights_go_with_segments_refinement_and_sets(balanced):
    scores, y, batch, truth = balanced
    options = {"segments": np.arange(len(y)) % 2, "refine": True, "sets": "lac"}
    selector = demur.Selector(scores, y, class_shares={1: 0.05}, **options)
    assert selector.holdout.truth.mean() == pytest.approx(0.05, abs=0.02)
    found = selector.decide(batch, 0.02, segments=np.arange(len(batch)) % 2, set_alpha=0.1)
    assert (found.predicted != truth)[found.accepted].mean() < 0.03
    assert found.sets.mask[np.arange(len(truth)), truth][~found.accepted].mean() > 0.85


def test_estimated_shares_are_near_and_said_to_be_approximate(balanced):
    scores, y, batch, _ = balanced
    plain = demur.Selector(scores, y, by="class")
    selector = plain.estimate_shares(batch)
    assert plain.holdout.weighting is None
    assert selector.holdout.truth.mean() == pytest.approx(0.05, abs=0.015)
    summary = selector.decide(batch, 0.1).summary
    assert "only approximate" in summary.promise
    assert summary.bound.startswith("Were the estimated shares exact")
    assert "only approximate" in selector.rule(0.1).summary.promise
    with pytest.raises(demur.InputError, match="already"):
        selector.estimate_shares(batch)


@pytest.mark.filterwarnings("ignore::demur.DemurWarning")
@pytest.mark.parametrize("given", [{"weights": {0: 9, 1: 1}}, {"class_shares": {0: 0.9, 1: 0.1}}])
def test_no_row_of_a_class_that_the_model_lacks_is_thinned_away(given):
    scores = two_classes(np.random.default_rng(0), y := np.resize([0, 1], 220))
    selector = demur.Selector(scores, [*y[:200], *[7] * 20], classes=[0, 1], **given)
    assert (selector.holdout.truth < 0).sum() == 20


def test_equal_weights_change_nothing_and_say_so(balanced):
    scores, y, *_ = balanced
    with pytest.warns(demur.DemurWarning, match="max_weight"):
        selector = demur.Selector(scores, y, weights=np.full(len(y), 3.0))
    assert selector.holdout.fingerprint == demur.Selector(scores, y).holdout.fingerprint


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"weights": [1, 2, 3]}, "has 3 rows"),
        ({"weights": [1, -1, 1, 1]}, "negative"),
        ({"weights": [1, np.nan, 1, 1]}, "missing"),
        ({"weights": [0, 0, 0, 0]}, "is 0 for every"),
        ({"weights": [1, 2, 3, 4], "max_weight": 3}, "is above max_weight"),
        ({"weights": [1, 2, 3, 4], "max_weight": np.inf}, "finite"),
        ({"weights": [1, 2, 3, 4], "max_weight": 1e12}, "none of the hold-out's"),
        ({"max_weight": 3}, "needs a weight"),
        ({"weights": {0: 1}}, "no weight for"),
        ({"weights": {0: 1, 1: 2}, "max_weight": 2}, "only for a weight a row"),
        ({"weights": {"*": 1}, "documents": [1, 1, 2, 2]}, "documents"),
        ({"weights": {"*": 1}, "y": None, "correct": [True] * 4}, "true class"),
        ({"weights": {"*": 1}, "class_shares": {0: 0.5}}, "already"),
        ({"class_shares": {0: 0.5, 1: 0.2}}, "adds up to 0.7"),
        ({"class_shares": {0: 2}}, "adds up to 2"),
        ({"class_shares": {7: 0.5}}, "class_shares names 7"),
        ({"class_shares": {1: 0.5}, "y": [0] * 4}, "has no row"),
        ({"class_shares": {0: 0.5}, "y": [0] * 4}, "has no row"),
        ({"class_shares": {0: 0.5}, "by": "class", "sampled_by_group": True}, "each true class"),
    ],
)
def test_bad_weights_are_refused(options, problem):
    with pytest.raises(demur.InputError, match=problem):
        demur.Selector([[0.9, 0.1], [0.2, 0.8]] * 2, **{"y": [0, 1, 0, 1]} | options)
