"""The selector against the paper, and the paper's theorems."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import demur
from demur.selection.psp import StepUp
from tests.reference.psp import guarded_psp, psp, shrunk_psp
from tests.selection.outputs import calibrated, decide, fractions, one_label, splits

CLASSES = [0, 1, 2]
GROUPINGS = [
    (None, {"*": {0, 1, 2}}),
    ("class", {0: {0}, 1: {1}, 2: {2}}),
    ({"pair": [0, 2]}, {"pair": {0, 2}, "*": {1}}),
]

labels = st.sampled_from(CLASSES)
scores = st.integers(0, 7).map(lambda step: step / 7)
LEVELS = fractions(Fraction(1, 12), Fraction(11, 12), 12)
levels = st.sampled_from(LEVELS)
labelled_rows = st.tuples(labels, scores, st.sampled_from([0, 0, 0, 1])).map(
    lambda row: (row[0], row[1], (row[0] + row[2]) % 3)
)


def cases(count):
    """Yield a hold-out, a batch and a generator. Hypothesis would take longer than the tests."""
    for draw in map(random.Random, range(count)):
        most, steps = draw.choice([4, 12, 40]), draw.choice([1, 3, 8])
        classes, errors = draw.choice([1, 3, 3]), draw.choice([0.05, 0.25, 0.5])
        held, new = draw.randint(1, most), draw.randint(0, most)
        rows = [(draw.randrange(classes), draw.randrange(steps) / 7) for _ in range(held + new)]
        holdout = [(*row, (row[0] + (draw.random() < errors)) % 3) for row in rows[:held]]
        yield holdout, rows[held:], draw


def calibrate(holdout, by=None):
    """Return a function that decides a batch."""
    predicted, score, truth = zip(*holdout, strict=True)
    selector = demur.Selector(score, truth, predicted=predicted, classes=CLASSES, by=by)

    def decided(batch, alpha, **options):
        said, scores = [row[0] for row in batch], [row[1] for row in batch]
        return selector.decide(scores, alpha, predicted=said, allow_shift=True, **options)

    return decided


def run(holdout, batch, alpha, by=None, **options):
    return calibrate(holdout, by)(batch, alpha, **options)


def test_decisions_and_p_values_are_the_papers():
    for holdout, batch, draw in cases(300):
        by, groups = draw.choice(GROUPINGS)
        alphas = {name: draw.choice(LEVELS) for name in groups}
        accepted, p_values = psp(holdout, batch, groups.values(), alphas.values())
        decisions = run(holdout, batch, alphas, by, guard=False)
        assert decisions.accepted.tolist() == accepted
        assert decisions.p_value.tolist() == [float(p) for p in p_values]


def test_the_guard_matches_its_definition():
    for holdout, batch, draw in cases(300):
        alpha = draw.choice(LEVELS)
        assert run(holdout, batch, alpha).accepted.tolist() == guarded_psp(holdout, batch, alpha)


def test_the_guard_of_several_groups_matches_its_definition():
    for holdout, batch, draw in cases(300):
        # Levels that no shrunk error can equal, as that is worked out in floats.
        alpha = Fraction(draw.randint(1, 60), 101)
        expected = shrunk_psp(holdout, batch, [{0}, {1}, {2}], alpha)
        assert run(holdout, batch, alpha, "class").accepted.tolist() == expected


@pytest.mark.parametrize(("rows", "guarded"), [(49, True), (50, False)])
def test_the_guard_ends_where_alpha_times_m_is_ten(rows, guarded):
    holdout = [(0, 0.9, 0)] + [(0, 0.1, 1)] * 60
    decisions = run(holdout, [(0, 0.95)] * 5 + [(0, 0.0)] * (rows - 5), 0.2)
    assert decisions.accepted.sum() == (0 if guarded else 5)


def test_a_q_value_is_the_smallest_alpha_that_accepts():
    for holdout, batch, draw in cases(200):
        alpha, by = draw.choice(LEVELS), draw.choice([None, "class"])
        at = partial(calibrate(holdout, by), batch, guard=draw.random() < 0.5)
        decisions = at(alpha)
        exact = [Fraction(f"{q:.12g}") for q in decisions.q_value]
        if Fraction(f"{float(alpha):.12g}") == alpha:
            assert decisions.accepted.tolist() == [q <= alpha for q in exact]
        for row, q in list(enumerate(decisions.q_value))[:2]:
            if q < 1:
                assert at(q).accepted[row]
                assert not at(q * (1 - 2e-11)).accepted[row]


@settings(max_examples=25)
@given(st.lists(labelled_rows, min_size=6, max_size=8), st.integers(1, 4), levels, st.booleans())
@example([(0, step / 7, int(step == 7)) for step in range(8)], 1, Fraction(1, 9), False)
@example([(0, step / 7, int(step == 7)) for step in range(8)], 1, Fraction(1, 9), True)
def test_theorem_1_over_every_split_of_a_pool(pool, batch_rows, alpha, guard):
    for by, groups in (GROUPINGS[0], GROUPINGS[2]):
        total = dict.fromkeys(groups, Fraction(0))
        for holdout, batch, chance in splits(pool, batch_rows):
            accepted = run(holdout, batch, alpha, by, guard=guard).accepted
            for name, group in groups.items():
                taken = [
                    row for row, a in zip(batch, accepted, strict=True) if a and row[0] in group
                ]
                wrong = sum(row[0] != row[2] for row in taken)
                total[name] += chance * wrong / max(len(taken), 1)
        assert max(total.values()) <= alpha


open_rows = st.tuples(st.integers(0, 5), scores, st.sampled_from([0, 0, 1, 6])).map(
    lambda row: (row[0], row[1], row[0] + row[2])
)


@settings(max_examples=25)
@given(st.lists(open_rows, min_size=7, max_size=8), st.integers(2, 4), levels, st.booleans())
# Rare labels are right and the common one is wrong. Setting the batch's new labels aside would
# leave only wrong rows, on the strength of the hold-out's rare ones.
@example([(i, 0.5, i) for i in range(7)] + [(7, 0.5, 8)] * 2, 3, Fraction(3, 10), False)
def test_theorem_1_with_no_list_of_classes(pool, batch_rows, alpha, guard):
    rate = Fraction(0)
    for holdout, new, chance in splits(pool, batch_rows):
        (said, score, truth), batch = zip(*holdout, strict=True), np.array(new)
        selector = demur.Selector(score, truth, predicted=said)
        taken = batch[
            selector.decide(batch[:, 1], alpha, predicted=batch[:, 0], guard=guard).accepted
        ]
        assert set(taken[:, 0]) <= set(said)
        rate += chance * int((taken[:, 0] != taken[:, 2]).sum()) / max(len(taken), 1)
    assert rate <= alpha


def test_theorem_2_an_accurate_model_loses_nothing():
    for holdout, batch, draw in cases(100):
        theta = Fraction(1 + sum(row[0] != row[2] for row in holdout), 1 + len(holdout))
        if theta < 1:
            assert run(holdout, batch, theta, guard=draw.random() < 0.5).accepted.all()


def test_the_guard_tames_rows_decided_one_at_a_time():
    rng = np.random.default_rng(0)
    pooled = {True: [], False: []}
    for _ in range(6):
        confidence = rng.beta(3, 1.3, 2150)
        selector = one_label(confidence[:2000], rng.random(2000) > confidence[:2000])
        for guard, errors in pooled.items():
            singles = confidence[2000:]
            errors += [
                1 - c for c in singles if decide(selector, [c], 0.05, guard=guard).accepted[0]
            ]
    assert np.mean(pooled[True]) < 0.07
    assert np.mean(pooled[False]) > 0.09


def test_the_guard_tames_many_small_segments():
    rng, totals = np.random.default_rng(0), np.zeros((2, 2))
    for _ in range(40):
        confidence, site = rng.random(6000), rng.integers(40, size=6000)
        chance = 0.005 + 0.2 * (1 - confidence) ** 2.5
        selector = one_label(
            confidence[:3000], rng.random(3000) < chance[:3000], segments=site[:3000]
        )
        for guard, total in enumerate(totals):
            found = decide(selector, confidence[3000:], 0.02, segments=site[3000:], guard=guard)
            total += chance[3000:][found.accepted].sum(), found.accepted.sum()
    paper, guarded = totals[:, 0] / totals[:, 1]
    assert guarded < 1.4 * 0.02 < paper
    assert totals[1, 1] > 0.01 * 40 * 3000


def test_without_the_guard_segments_are_separate_problems():
    proba, y = calibrated(3000)
    site = np.random.default_rng(1).choice(["north", "south", "east"], 3000)
    options = {"by": {"first": [0]}}
    alpha = {"first": 0.15, "*": 0.1}
    selector = demur.Selector(proba[:1500], y[:1500], segments=site[:1500], **options)
    together = selector.decide(proba[1500:], alpha, segments=site[1500:], guard=False)
    assert 0 < together.accepted.mean() < 1
    for name in set(site):
        held, new = site[:1500] == name, site[1500:] == name
        alone = demur.Selector(proba[:1500][held], y[:1500][held], **options)
        expected = alone.decide(proba[1500:][new], alpha, guard=False)
        assert np.array_equal(together.accepted[new], expected.accepted)
        assert np.array_equal(together.q_value[new], expected.q_value)


@pytest.mark.parametrize("by", [None, "class"])
def test_a_batch_in_blocks_is_one_batch(by):
    proba, y = calibrated(4000)
    selector = demur.Selector(proba[:1000], y[:1000], by=by)
    whole = selector.decide(proba[1000:], 0.08)
    blocks = np.split(proba[1000:], [0, 1, 700, 2500])
    total = pickle.loads(pickle.dumps(sum(map(selector.count, blocks))))
    assert total == selector.count(proba[1000:])
    parts = [selector.decide(block, 0.08, counts=total) for block in blocks]
    for field in ("accepted", "p_value", "q_value"):
        joined = np.concatenate([getattr(part, field) for part in parts])
        assert np.array_equal(joined, getattr(whole, field))
    assert str(selector.summarise(total, 0.08)) == str(whole) == str(parts[1])


def test_counts_from_elsewhere_are_refused():
    proba, y = calibrated(600)
    selector, other = demur.Selector(proba[:200], y[:200]), demur.Selector(proba[:99], y[:99])
    with pytest.raises(demur.InputError, match="another selector"):
        selector.decide(proba, 0.1, counts=other.count(proba))
    with pytest.raises(demur.InputError, match="another selector"):
        selector.count(proba) + other.count(proba)
    with pytest.raises(demur.InputError, match="does not include these rows"):
        selector.decide(proba, 0.1, counts=selector.count(proba[:300]))


def test_the_step_up_is_exact_where_floats_and_int64_are_not():
    buckets = one_label(np.arange(19.0), [1] + [0] * 18).holdout.buckets("float64")
    rows = 8 * 10**17  # at alpha 0.08, the first bucket needs exactly five eighths of them
    for chosen, passes in ((5 * 10**17, True), (5 * 10**17 - 1, False)):
        counts = np.array([chosen, rows - chosen, 0, 0])
        assert StepUp(buckets, counts, [Fraction(8, 100)], guard=True).accepts[0] == passes


def test_threads_and_pickles_give_the_same_decisions(monkeypatch):
    proba, y = calibrated(3000)
    selector = demur.Selector(proba[:1000], y[:1000], by="class")
    expected = pickle.loads(pickle.dumps(selector)).decide(proba, 0.1)
    monkeypatch.setattr("demur.base.threads.BLOCK_VALUES", 512)
    monkeypatch.setenv("DEMUR_THREADS", "3")
    with ThreadPoolExecutor(4) as pool:
        for decisions in pool.map(lambda _: selector.decide(proba, 0.1), range(4)):
            assert np.array_equal(pickle.loads(pickle.dumps(decisions)).q_value, expected.q_value)
