from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import demur
from tests.reference.abstained import swap_set
from tests.selection.outputs import calibrated, fractions, splits

levels = st.sampled_from(fractions(Fraction(1, 8), Fraction(3, 4), 8))
weights = st.lists(st.integers(1, 5), min_size=3, max_size=3)
rows = st.tuples(weights.map(lambda w: tuple(each / sum(w) for each in w)), st.integers(0, 2))


def run(holdout, batch, alpha, set_alpha, guard, by=None):
    selector = demur.Selector(*zip(*holdout, strict=True), sets="lac", by=by)
    scores = [p for p, _ in batch]
    return selector.decide(scores, alpha, set_alpha=set_alpha, guard=guard, allow_shift=True)


@pytest.mark.parametrize("guard", [False, True])
def test_sets_hold_the_literal_swap_sets_and_rarely_more(guard):
    equal = []
    for seed in range(40):
        proba, y = calibrated(32, classes=4, seed=seed, sharpness=1.5)
        if seed % 2:
            proba = np.ceil(proba * 8) / np.ceil(proba * 8).sum(axis=1, keepdims=True)
        pool = list(zip(proba.tolist(), y.tolist(), strict=True))
        alpha, set_alpha = Fraction(1 + seed % 3, 8), Fraction(1, 3)
        decisions = run(pool[:24], pool[24:], alpha, set_alpha, guard)
        for row, found in enumerate(decisions.sets.to_list()):
            expected = {decisions.predicted[row]}
            if not decisions.accepted[row]:
                expected = swap_set(pool[:24], pool[24:], row, alpha, set_alpha, guard)
            # Counts cannot tell where a row stands within its bucket, so both places are allowed.
            assert set(found) >= expected
            equal.append(set(found) == expected)
    assert np.mean(equal) > 0.97


def test_sets_of_several_groups_hold_the_literal_swap_sets():
    equal, shrunk = [], 0
    for seed in range(60):
        proba, y = calibrated(46, classes=3, seed=seed, sharpness=1.5)
        pool = list(zip(proba.tolist(), y.tolist(), strict=True))
        given = pool[:36], pool[36:], Fraction(15 + seed % 3 * 8, 101), Fraction(1, 3)
        decisions = run(*given, True, "class")
        shrunk += (decisions.step_up.passes() != decisions.step_up.passes(inside=True)).any()
        for row in np.flatnonzero(~decisions.accepted):
            expected = swap_set(*given[:2], row, *given[2:], "class")
            assert set(decisions.sets.to_list()[row]) >= expected
            equal.append(decisions.sets.sizes[row] == len(expected))
    assert shrunk >= 3
    assert np.mean(equal) > 0.9


@settings(max_examples=30)
@given(st.lists(rows, min_size=7, max_size=8), st.integers(1, 3), levels, levels, st.booleans())
def test_coverage_given_abstention_over_every_split(pool, batch_rows, alpha, set_alpha, guard):
    abstained = covered = 0
    for holdout, batch, chance in splits(pool, batch_rows):
        decisions = run(holdout, batch, alpha, set_alpha, guard)
        for row in np.flatnonzero(~decisions.accepted):
            abstained += chance
            covered += chance * int(decisions.sets.mask[row, batch[row][1]])
    assert covered >= (1 - set_alpha) * abstained


@pytest.mark.parametrize("method", ["lac", "aps", "raps", "saps", "margin", "top_k"])
def test_abstained_rows_are_covered_and_accepted_ones_hold_their_label(method):
    proba, y = calibrated(12_000, classes=8)
    selector = demur.Selector(proba[:6000], y[:6000], sets=method)
    decisions = selector.decide(proba[6000:], 0.1, set_alpha=0.1)
    left = ~decisions.accepted
    covered = decisions.sets.mask[np.arange(6000), y[6000:]]
    assert 0.88 < covered[left].mean() < (0.92 if method == "lac" else 0.97)
    assert (decisions.sets.sizes[~left] == 1).all()
    assert decisions.sets.mask[np.arange(6000), decisions.predicted].all()
    assert "at least 90% of those sets" in " ".join(str(decisions).split())


def test_ordinary_sets_would_fall_short_on_those_rows():
    proba, y = calibrated(12_000, classes=8)
    left = ~demur.Selector(proba[:6000], y[:6000]).decide(proba[6000:], 0.04).accepted
    sets = demur.SetPredictor(proba[:6000], y[:6000]).predict(proba[6000:], 0.1)
    assert sets.mask[np.arange(6000), y[6000:]][left].mean() < 0.89


def test_unguarded_groups_are_separate_and_blocks_and_saving_change_nothing(tmp_path):
    proba, y = calibrated(3000)
    held, new, options = (
        proba[:2000],
        proba[2000:],
        {"alpha": 0.05, "set_alpha": 0.2, "guard": False},
    )
    selector = demur.Selector(held, y[:2000], by="class", sets="aps")
    whole = selector.decide(new, **options).sets.mask
    for label in range(4):
        own, mine = held.argmax(axis=1) == label, new.argmax(axis=1) == label
        alone = demur.Selector(held[own], y[:2000][own], sets="aps").decide(new[mine], **options)
        assert np.array_equal(alone.sets.mask, whole[mine])
    selector.save(tmp_path / "selector.json")
    loaded = demur.load(tmp_path / "selector.json")
    parts = [loaded.decide(b, counts=loaded.count(new), **options) for b in np.split(new, [1, 400])]
    assert np.array_equal(np.concatenate([part.sets.mask for part in parts]), whole)
    assert parts[1].to_frame()["set"].to_list() == parts[1].sets.to_list()


def test_a_row_with_no_score_gets_every_label():
    proba, y = calibrated(300)
    selector = demur.Selector(np.log(proba), y, logits=True, sets="lac")
    assert selector.decide([[np.nan, 0, 0, 0]], 0.1, set_alpha=0.1).sets.mask.all()


def test_sets_must_be_asked_for_and_need_probabilities():
    proba, y = calibrated(50)
    with pytest.raises(demur.InputError, match="sets='lac'"):
        demur.Selector(proba, y).decide(proba, 0.1, set_alpha=0.1)
    with pytest.raises(demur.InputError, match="every class"):
        demur.Selector(proba[:, 0], y, predicted=y, sets="lac")
