"""Theorem 1 needs three things: that learning sees no calibration row, that hold-out and batch
rows then pass through one function of a single row, and that PSP does the rest."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

import demur
from demur.selection.refinement import learning, refinement
from demur.selection.refinement.schedule import Schedule
from demur.selection.whole_batch import WholeBatch, count_block
from tests.reference.psp import psp
from tests.selection.refinement.forms import FORMS, HELD, biased, case, form, part, refined, softmax


def calibration_rows(selector):
    learnt = Schedule(HELD, 1, 0).order[: selector.holdout.refinement.learnt_rows]
    return np.setdiff1d(np.arange(HELD), learnt)


@pytest.mark.parametrize("name", ["probabilities", "logits", "second model", "segments"])
def test_nothing_is_learnt_from_the_calibration_rows(name):
    selector, batch, _ = case(name)
    given, y, options = form(name)
    rows = calibration_rows(selector)
    y[rows] = 0
    for key, values in given.items():
        # New labels and segments sort first, so that every code moves.
        values[rows] = -1 - rows % 9 if key in ("predicted", "segments") else 50 - values[rows] ** 2
    given["scores"][rows[:40]] = np.nan
    other = refined(given, y, **options)
    before, after = (
        each.decide(alpha=0.1, allow_shift=True, **batch) for each in (selector, other)
    )
    assert selector.holdout.is_refined
    assert after.summary.learnt_rows == before.summary.learnt_rows
    assert after.score.tobytes() == before.score.tobytes()
    assert after.predicted.tolist() == before.predicted.tolist()


@pytest.mark.parametrize("name", FORMS)
def test_a_row_scores_the_same_wherever_it_stands(name):
    selector, batch, _ = case(name)
    whole = selector.decide(alpha=0.1, **batch)
    edges = [0, 0, 1, 2, 5, 22, 333, len(whole)]
    blocks = [part(batch, rows) for rows in map(slice, edges, edges[1:], strict=False)]
    total = sum(selector.count(**block) for block in blocks)
    pieces = [selector.decide(alpha=0.1, counts=total, **block) for block in blocks]
    for field in ("score", "codes", "accepted"):
        joined = np.concatenate([getattr(piece, field) for piece in pieces])
        assert joined.tobytes() == getattr(whole, field).tobytes()
    assert pieces[0].summary == whole.summary

    again = selector.decide(alpha=0.1, **part(form(name)[0], calibration_rows(selector)))
    assert again.score.tobytes() == selector.holdout.score.tobytes()
    assert again.codes.tolist() == selector.holdout.predicted.tolist()


def test_groups_go_by_the_new_labels_and_psp_decides():
    given, y, _ = form("votes", 1000)
    selector = refined(given, y, by={"low": [0, 1]})
    held = selector.holdout
    decisions = selector.decide(given["scores"][HELD:], {"low": 0.1, "*": 0.2}, guard=False)
    accepted, _ = psp(
        list(zip(held.predicted, held.score, held.truth, strict=True)),
        list(zip(decisions.codes, decisions.score, strict=True)),
        [{0, 1}, {2, 3}],
        [Fraction(1, 10), Fraction(1, 5)],
    )
    assert 0 < sum(accepted) < len(accepted)
    assert decisions.accepted.tolist() == accepted


@pytest.mark.parametrize("wrong", [2, 4, 7])
def test_error_is_held_over_every_split_of_a_pool(monkeypatch, wrong):
    """100 rows are learnt from. Nine more, some tied, go to calibration or batch in every way."""
    lessons, learn = {}, refinement.learn

    def learn_once(rows, truth, logits):
        key = rows.scores.tobytes(), truth.tobytes()
        return lessons.get(key) or lessons.setdefault(key, learn(rows, truth, logits))

    monkeypatch.setattr(refinement, "learn", learn_once)
    monkeypatch.setattr(refinement, "FEWEST_ROWS", 100)
    monkeypatch.setattr(learning, "FOLDS", 2)
    logits, y, _ = biased(105, seed=wrong)
    proba, free = softmax(logits), Schedule(105, 4, 0).order[100:]
    pool = proba[[0, 1, 2, 3, 4, 5, 6, 0, 1]]
    said = demur.Selector(proba, y, refine=True).decide(pool, 0.5)
    truth = said.codes.copy()
    truth[np.argsort(-said.score)[:wrong]] ^= 1  # the surest rows are the wrong ones

    errors = {Fraction(tenths, 10): [] for tenths in (2, 3, 5, 7, 9)}
    for held in map(list, combinations(range(9), 5)):
        proba[free], y[free], new = pool[held], truth[held], np.setdiff1d(range(9), held)
        selector = demur.Selector(proba, y, refine=True)
        counts, block = count_block(selector.holdout, selector.format.read(pool[new]))
        for alpha, found in errors.items():
            decisions = WholeBatch(selector.holdout, alpha, guard=False).apply(block, counts)
            mistakes = (decisions.codes != truth[new])[decisions.accepted]
            found.append(Fraction(int(mistakes.sum()), max(len(mistakes), 1)))
    assert selector.holdout.is_refined
    assert len(lessons) == 1
    assert any(errors[Fraction(9, 10)])
    assert all(sum(found) / len(found) <= alpha for alpha, found in errors.items())


def test_error_is_held_on_sorted_rows_with_noise_to_overfit(monkeypatch):
    monkeypatch.setattr(learning, "FOLDS", 2)  # quicker, and the guarantee does not rest on it
    errors = []
    for seed in range(12):
        logits, y, _ = biased(3600, 3, seed)
        noise = np.random.default_rng(seed + 99).normal(size=(3600, 8))
        held = np.lexsort([logits[:600, 0], y[:600]])
        selector = demur.Selector(
            logits[held], y[held], logits=True, refine=True, extra=noise[held], seed=seed
        )
        decisions = selector.decide(logits[600:], 0.1, extra=noise[600:])
        errors.append((decisions.predicted != y[600:])[decisions.accepted].mean())
    assert 0.07 < np.mean(errors) < 0.1 + 3 * np.std(errors) / np.sqrt(len(errors))
