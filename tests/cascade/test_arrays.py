"""The forms that a cascade takes, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest

import demur
from tests.cascade.models import NAMES, pair, two_models

HELD = two_models(2_000)
CHEAP, COSTLY, Y = two_models(1_500, seed=1)


@pytest.fixture(scope="module")
def made():
    return demur.Cascade(*HELD, alpha=0.1, budget=0.5)


def test_it_accepts_more_than_the_cheap_model_within_its_budget(made):
    done, alone = made.decide(CHEAP, COSTLY), demur.Selector(HELD[0], HELD[2]).decide(CHEAP, 0.1)
    assert done.accepted.mean() > alone.accepted.mean() + 0.2
    assert done.sent.mean() <= 0.5
    assert f"costly model: {done.sent.sum():,} of 1,500 rows" in str(done)
    assert done.to_frame()["sent"].to_list() == done.sent.tolist()


def test_every_way_to_give_the_costly_outputs_decides_alike(made):
    rows, asked = made.to_send(CHEAP), []
    spoilt = np.roll(COSTLY, 1, axis=0)
    spoilt[rows] = COSTLY[rows]
    ways = [
        made.decide(CHEAP, COSTLY[rows]),
        made.decide(CHEAP, spoilt),
        made.decide(CHEAP, COSTLY[rows[::-1]], rows=rows[::-1]),
        made.decide(CHEAP, lambda own: asked.append(own) or COSTLY[own]),
        made.decide(CHEAP.astype(np.float32), COSTLY.astype(np.float32)),
        pickle.loads(pickle.dumps(made)).decide(CHEAP, COSTLY),
    ]
    assert all(np.array_equal(own.label, ways[0].label) for own in ways)
    assert np.array_equal(asked, [rows])


def test_either_model_may_be_in_any_form(made):
    (cheap, costly, y), expected = HELD, made.decide(CHEAP, COSTLY)
    backwards = lambda proba: pd.DataFrame(proba[:, ::-1], columns=NAMES[::-1])  # noqa: E731
    for first, second in (pair, pair), (pair, backwards), (backwards, pair):
        own = demur.Cascade(first(cheap), second(costly), NAMES[y], alpha=0.1, budget=0.5)
        done = own.decide(first(CHEAP), second(COSTLY))
        assert done.predicted.tolist() == NAMES[expected.predicted].tolist()
        assert np.array_equal(done.accepted, expected.accepted)
    own = demur.Cascade(cheap, np.log(costly) + 9, y, alpha=0.1, budget=0.5, logits="costly")
    assert np.mean(own.decide(CHEAP, np.log(COSTLY) - 9).accepted == expected.accepted) > 0.97


def test_a_function_is_asked_only_for_the_holdout_rows_that_are_needed(made):
    asked = []
    own = demur.Cascade(
        HELD[0], lambda rows: asked.extend(rows) or HELD[1][rows], HELD[2], alpha=0.1, budget=0.5
    )
    assert len(asked) == len(set(asked)) == 600 + made.traffic.sent
    assert own.selector.holdout.fingerprint == made.selector.holdout.fingerprint


def test_numbers_are_right_within_a_tolerance():
    def amounts(proba, y):
        true = 100.0 + np.arange(len(y))
        return true + np.where(proba.argmax(axis=1) == y, 0.5, 9 * proba[:, 0] + 2), proba.max(
            axis=1
        )

    cheap, costly, y = HELD
    truth = 100 + np.arange(len(y))
    own = demur.Cascade(amounts(cheap, y), amounts(costly, y), truth, alpha=0.1, within=1)
    done = own.decide(amounts(CHEAP, Y), amounts(COSTLY, Y))
    assert done.accepted.mean() > 0.7
    assert np.mean(abs(done.predicted - truth[:1500])[done.accepted] > 1) < 0.13


def test_groups_and_segments_have_their_own_levels():
    by, alpha = {"ants": 0}, {"ants": 0.05, "*": 0.2}
    own = demur.Cascade(*HELD, alpha=alpha, by=by, segments=["north", "south"] * 1_000)
    for each in own, own.rule():
        summary = each.decide(CHEAP, COSTLY, segments=["south", "north"] * 750).summary
        assert sorted(record.alpha for record in summary) == [0.05, 0.05, 0.2, 0.2]
    with pytest.raises(demur.InputError, match="has segments"):
        own.decide(CHEAP, pytest.fail)


def test_a_failed_row_is_never_accepted_even_where_all_others_are():
    made = demur.Cascade(*HELD, alpha=0.25)
    rows, costly = made.to_send(CHEAP), COSTLY.copy()
    costly[rows[:5]] = np.nan
    for own in made, made.rule():
        for done in own.decide(CHEAP, costly), own.decide(CHEAP, COSTLY[rows[5:]], rows=rows[5:]):
            assert np.flatnonzero(done.failed).tolist() == rows[:5].tolist()
            assert np.array_equal(done.accepted, ~done.failed)
            assert (done.summary.accepted, done.summary[0].rows) == (1_495, 1_500)


def test_a_row_with_no_cheap_output_goes_to_people(made):
    cheap = CHEAP.copy()
    cheap[0] = np.nan
    done = made.decide(cheap, COSTLY)
    assert (done.accepted[0], done.sent[0], done.summary.set_aside) == (False, False, 1)
    assert len(made.decide(CHEAP[:0])) == 0


def test_outputs_of_other_rows_are_refused(made):
    rows = made.to_send(CHEAP)
    with pytest.raises(demur.ShiftError, match="two models agree on"):
        made.decide(CHEAP, COSTLY[rows[::-1]])
    with pytest.raises(demur.ShiftError, match="two models agree on"):
        made.decide(CHEAP, CHEAP)
    with pytest.raises(demur.InputError, match="were asked for"):
        made.decide(CHEAP, COSTLY[rows[1:]])
    with pytest.raises(demur.InputError, match="were asked for"):
        made.decide(CHEAP, lambda _: COSTLY)
    with pytest.raises(demur.InputError, match="each once"):
        made.decide(CHEAP, COSTLY[:2], rows=[3, 3])
    with pytest.raises(demur.InputError, match="pandas index"):
        made.decide(CHEAP, pd.DataFrame(COSTLY).iloc[rows[::-1]])
    assert made.decide(pd.DataFrame(CHEAP), pd.DataFrame(COSTLY).iloc[rows]).accepted.any()
    with pytest.raises(demur.InputError, match="is needed"):
        made.decide(CHEAP)


def test_an_outage_and_another_scale_are_refused(made):
    with pytest.raises(demur.ShiftError, match="no usable answer for 100"):
        made.decide(CHEAP, COSTLY * np.nan)
    done = made.decide(CHEAP, COSTLY * np.nan, allow_shift=True)
    assert "may not hold" in done.summary.shift
    assert not done.accepted[done.sent].any()
    one = np.vstack([100 * CHEAP[0], CHEAP[1:]])
    for scaled in (CHEAP + 0.5, COSTLY), (CHEAP, 100 * COSTLY), (one, COSTLY):
        with pytest.raises(demur.ShiftError, match="same scale"):
            made.decide(*scaled)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"costly": HELD[0]}, "just the cheap one's"),
        ({"costly": HELD[1][:-1]}, "has 1,999 rows"),
        ({"costly": HELD[1][:, :4]}, "costly one's are"),
        ({"costly": HELD[1].max(axis=1)}, "one number a row"),
        ({"costly": (HELD[1].max(axis=1), HELD[1].argmax(axis=1))}, "labels first"),
        ({"costly": np.where(np.arange(2_000)[:, None] < 900, HELD[1], np.nan)}, "no usable"),
        ({"costly": np.where(np.arange(2_000)[:, None] < 90, HELD[1], np.nan)}, "no usable"),
        ({"y": NAMES[HELD[2]]}, "never right"),
        ({"budget": 50}, "write 0.5"),
    ],
)
def test_a_bad_holdout_is_refused(changes, words):
    given = dict(zip(("cheap", "costly", "y"), HELD, strict=True)) | changes
    with pytest.raises(demur.InputError, match=words):
        demur.Cascade(**given, alpha=0.1)


def test_a_useless_costly_model_is_seldom_called():
    own = demur.Cascade(HELD[1], two_models(2_000, seed=5)[0], HELD[2], alpha=0.05)
    assert len(own.to_send(COSTLY)) < 0.1 * len(COSTLY)


def test_with_no_row_to_send_no_costly_output_is_needed():
    own = demur.Cascade(*HELD, alpha=0.1, budget=0.001)
    assert "sends no row on" in str(own)
    assert own.decide(CHEAP, pytest.fail).accepted.any()


def test_saving_checking_and_the_report(made, tmp_path):
    for own in made, made.rule():
        own.save(tmp_path / "cascade.json")
        loaded = demur.load(tmp_path / "cascade.json")
        assert np.array_equal(loaded.decide(CHEAP, COSTLY).label, own.decide(CHEAP, COSTLY).label)
        assert demur.check(loaded, CHEAP, Y, costly=COSTLY).passed
        assert not demur.check(loaded, CHEAP, np.roll(Y, 1), costly=COSTLY).passed
    with pytest.raises(demur.InputError, match="hold-out's own"):
        demur.check(made, HELD[0], HELD[2], costly=HELD[1])
    costly = HELD[1].copy()
    costly[:40] = np.nan
    with pytest.warns(demur.DemurWarning, match="new rows fail as these did"):
        failing = demur.Cascade(HELD[0], costly, HELD[2], alpha=0.1)
    holdout = failing.selector.holdout
    assert set(holdout.wrong[holdout.score == -np.inf]) == {True}  # so they vouch for no cut-off
    demur.write_report(failing.decide(CHEAP, COSTLY), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Sent on to the costly model" in page
    assert "refine" not in page
