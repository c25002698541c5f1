import pickle
import warnings
from collections import defaultdict
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit, softmax

import demur
from demur import DemurWarning, InputError, ShiftError, VennAbers
from demur.base import threads
from tests.reference import venn_abers as reference


def stacked(result):
    return np.array([result.probability, result.lower, result.upper])


def sample(rows, classes, seed):
    random = np.random.default_rng(seed)
    logits = 1.5 * random.normal(size=(rows, classes))
    return softmax(2 * logits, axis=1), (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def test_matches_two_isotonic_fits_a_row_on_every_small_holdout():
    new = np.arange(-1, 8) / 2
    for scores in ([0], [0, 1, 1], [0, 0, 1, 2, 2, 3]):
        for y in product([0, 1], repeat=len(scores)):
            expected = np.array([reference.binary(scores, y, own) for own in new], float).T
            found = VennAbers(scores, y).predict(new.tolist(), allow_shift=True)
            np.testing.assert_array_equal(stacked(found)[1:], expected[1:])
            np.testing.assert_allclose(found.probability, expected[0])


@pytest.mark.parametrize(("classes", "digits"), list(product([2, 4], [1, 9])))
def test_matches_the_reference_for_each_class_in_each_segment(classes, digits):
    scores, y = sample(90, classes, digits)
    scores = scores.round(digits) / scores.round(digits).sum(axis=1, keepdims=True)
    segments, held, new = np.arange(90) % 2, slice(80), slice(75, 90)
    calibrator = VennAbers(scores[held], y[held], segments=segments[held])
    found = stacked(calibrator.predict(scores[new], segments=segments[new]))
    for row, (own, segment) in enumerate(zip(scores[new], segments[new], strict=True)):
        kept = np.flatnonzero(segments[held] == segment)
        if classes > 2:
            expected = reference.one_against_the_rest(scores[kept], y[kept], own)
        else:
            merged, lower, upper = reference.binary(scores[kept, 1], y[kept], own[1])
            expected = [1 - merged, merged], [1 - upper, lower], [1 - lower, upper]
        np.testing.assert_allclose(found[:, row], np.array(expected, float), atol=1e-12)


@pytest.mark.parametrize("block", [8, 1000])
def test_a_segment_may_begin_with_the_score_that_ends_the_one_before(block, monkeypatch):
    monkeypatch.setattr(threads, "BLOCK_VALUES", block)
    segments, y = np.arange(24) // 4, np.tile([0, 1, 1, 1, 0, 1, 0, 0], 3)
    scores = (segments + np.tile([0, 0, 1, 1], 6)) / 8
    with warnings.catch_warnings(action="ignore", category=DemurWarning):
        found = VennAbers(scores, y, segments=segments).predict(scores, segments=segments)
    own = segments[:, None] == segments
    expected = [reference.binary(scores[own[at]], y[own[at]], scores[at]) for at in range(24)]
    np.testing.assert_allclose(stacked(found).T, np.array(expected, float))


@pytest.mark.parametrize(("classes", "seed"), list(product([2, 3], range(3))))
def test_the_matching_probability_is_exactly_calibrated_over_every_split(classes, seed):
    scores, y = sample(18, classes, seed)
    scores[:6], segments, outcomes = scores[6:12], np.arange(18) % 2, defaultdict(list)
    for row in range(18):
        held = np.arange(18) != row
        calibrator = VennAbers(scores[held], y[held], segments=segments[held])
        found = calibrator.predict(scores[[row]], segments=segments[[row]])
        for k in range(classes):
            said = (found.upper if y[row] == k else found.lower)[0, k]
            outcomes[k, segments[row], Fraction(said).limit_denominator(99)].append(y[row] == k)
    assert any(0 < said < 1 for *_, said in outcomes)
    for (*_, said), happened in outcomes.items():
        assert Fraction(int(sum(happened)), len(happened)) == said


@pytest.mark.parametrize("columns", [1, slice(None)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_plain_array_gets_what_any_other_form_does(columns, dtype):
    (scores, y), batch = sample(2000, 2, 0), sample(3000, 2, 1)[0]
    calibrator, notes = VennAbers(scores[:, columns].astype(dtype), y), set()
    for dropped in (0, 60, 120, 180, 240, 300, 1500):  # from no shift to a large one
        plain = batch[batch[:, 1].argsort()[dropped:], columns].astype(dtype)
        one, other = (
            calibrator.predict(form, allow_shift=True) for form in (plain, pd.DataFrame(plain))
        )
        np.testing.assert_array_equal(stacked(one), stacked(other))
        assert one.shift == other.shift
        notes.add(one.shift is None)
    assert notes == {True, False}


def test_a_row_does_not_depend_on_its_batch_or_block():
    calibrator, batch = VennAbers(*sample(500, 3, 0)), sample(70_000, 3, 1)[0]
    whole = calibrator.predict(batch)
    np.testing.assert_array_equal(stacked(calibrator.predict(batch[-2:])), stacked(whole)[:, -2:])
    np.testing.assert_allclose(whole.probability.sum(axis=1), 1)
    assert calibrator.predict(batch[:0]).probability.shape == (0, 3)
    assert calibrator.predict([]).text() == "No rows, so no probabilities."


def test_frames_labels_and_logits():
    (scores, y), names = sample(300, 3, 0), np.array(["cat", "dog", "owl"])
    expected, frame = VennAbers(scores, y).predict(scores[:9]), pd.DataFrame(scores, columns=names)
    found = VennAbers(frame, names[y]).predict(frame[["owl", "cat", "dog"]][:9])
    np.testing.assert_array_equal(stacked(found), stacked(expected))
    assert VennAbers(frame, names[y]).predict(frame[7:9]).to_pandas().index.tolist() == [7, 8]
    assert found.to_frame()["upper_dog"].to_list() == expected.upper[:, 1].tolist()
    of_logits = VennAbers(np.log(scores) + 3, y, logits=True).predict(np.log(scores[:9]) + 3)
    np.testing.assert_array_equal(stacked(of_logits), stacked(expected))
    one = VennAbers(np.log(frame["dog"]), names[y], positive="Dog").predict(np.log(scores[:9, 1]))
    np.testing.assert_array_equal(stacked(one)[1:], stacked(expected)[1:, :, 1])
    assert one.to_frame().columns == ["probability", "lower", "upper"]
    assert "Nothing is proven of the merged" in one.promise


@pytest.mark.parametrize(("held", "new"), [("float64", "float32"), ("float32", "float64")])
def test_ties_hold_across_precisions(held, new):
    scores, y = sample(400, 2, 0)
    scores = scores[:, 1].round(1)
    expected = stacked(VennAbers(scores, y).predict(scores))
    found = VennAbers(scores.astype(held), y).predict(scores.astype(new))
    np.testing.assert_array_equal(stacked(found), expected)
    with pytest.raises(InputError, match="Calibrate on float16 too"):
        VennAbers(scores, y).predict(scores.astype("float16"))


def test_a_narrow_score_that_stands_for_many_gets_the_bounds_of_them_all():
    scores, y = sample(400, 2, 0)
    scores = 1 + 1e-9 * scores[:, 1]
    calibrator = VennAbers(scores, y)
    each, found = calibrator.predict(scores), calibrator.predict(np.ones(1, np.float32))
    assert (found.lower[0], found.upper[0]) == (each.lower.min(), each.upper.max())


@pytest.mark.parametrize("classes", [2, 3])
def test_a_missing_score_or_a_new_segment_gets_no_probability(classes):
    scores, y = sample(60, classes, 0)
    batch = scores[:3].copy()
    batch[0, 0] = np.nan
    with pytest.warns(DemurWarning, match="1 row has a missing score"):
        assert np.isnan(VennAbers(scores, y).predict(batch).probability[0]).all()
    with pytest.warns(DemurWarning, match="2 rows have the segment 'b'"):
        found = VennAbers(scores, y, segments=["a"] * 60).predict(batch, segments=list("aba"))
    assert np.isnan(found.probability).all(axis=1).tolist() == [True, True, False]
    assert (found.upper - found.lower)[:2].min() == 1


def test_a_label_that_the_model_lacks_keeps_its_share():
    scores, y = sample(3000, 2, 0)
    y[::3] = 7
    with pytest.warns(DemurWarning, match="no class for the true label 7"):
        calibrator = VennAbers(scores, y, classes=[0, 1])
    assert calibrator.predict(scores).probability.sum(axis=1).mean() == pytest.approx(2 / 3, 0.02)


def test_a_reversed_score_warns_and_a_constant_one_does_not():
    scores, y = sample(200, 2, 0)
    with pytest.warns(DemurWarning, match="lower scores"):
        VennAbers(scores[:, 0], y)
    assert VennAbers(np.zeros(200), y).predict([0]).lower[0] == y.sum() / 201


def test_a_balanced_holdout_and_another_scale_are_refused():
    (scores, y), (batch, truth) = sample(2000, 2, 0), sample(2000, 2, 1)
    rare = batch[(truth == 0) | (np.arange(2000) % 20 == 0)]
    with pytest.raises(ShiftError, match="allow_shift"):
        VennAbers(scores, y).predict(rare)
    assert "unlike" in VennAbers(scores, y).predict(rare, allow_shift=True).shift
    with pytest.raises(ShiftError, match="another scale"):
        VennAbers(scores[:, 1], y).predict(100 * batch[:, 1])


@pytest.mark.parametrize("classes", [2, 3])
def test_a_saved_or_pickled_one_gives_the_same(classes, tmp_path):
    scores, y = sample(200, classes, 0)
    for options in ({}, {"segments": np.arange(200) % 3}):
        calibrator = VennAbers(scores, y, **options)
        expected = calibrator.predict(scores, **options)
        calibrator.save(tmp_path / "saved.json")
        assert not calibrator.__getstate__()["added"]
        for copy in (demur.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(calibrator))):
            found = copy.predict(scores, **options)
            np.testing.assert_array_equal(stacked(found), stacked(expected))
            assert repr(found) == repr(expected)


def test_bad_input_is_refused():
    pair = [[0.9, 0.1], [0.2, 0.8]]
    for call, message in [
        (lambda: VennAbers([], []), "no rows"),
        (lambda: VennAbers([1, 2], ["ham", "spam"]), "positive="),
        (lambda: VennAbers([1, 2], [1, None]), "no true label"),
        (lambda: VennAbers([1, np.nan], [0, 1]), "missing or infinite"),
        (lambda: VennAbers([1, 2], [0, 1, 1]), "3 rows"),
        (lambda: VennAbers([1, 2], [0, 1], classes=[0, 1]), "positive="),
        (lambda: VennAbers(pair, [0, 1], positive=0), "classes="),
        (lambda: VennAbers(pair, [0, 1]).predict(np.array([[3.0, -1.0]])), "logits=True"),
        (lambda: VennAbers(pair, [0, 1]).predict(np.array([0.5, 0.5])), "1 column"),
        (lambda: VennAbers(pair, [0, 1], segments=[1, 1]).predict(np.array(pair)), "segments"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_calibration_error_by_hand():
    error, said = demur.metrics.calibration_error, [0.1, 0.2, 0.7, 0.8]
    assert error([0, 1, 1, 1], said, bins=2) == pytest.approx((0.35 + 0.25) / 2)
    assert error(list("abbb"), said, positive="b", bins=1) == pytest.approx(0.75 - 0.45)
    three = [[0.5, 0.3, 0.2], [0.1, 0.7, 0.2]]
    assert error([0, 2], three, bins=1) == pytest.approx(0.1)
    assert error(list("ac"), three, classes=list("abc"), positive="c") == pytest.approx(0.3)
    for wrong, message in (([0.5, 2], "from 0 to 1"), ([0.5, np.nan], "missing"), ([], "no rows")):
        with pytest.raises(InputError, match=message):
            error([0, 1], wrong)


def test_calibrating_lowers_the_error_that_the_plot_shows():
    random = np.random.default_rng(0)
    margins = random.normal(size=8000)
    y = np.where(random.random(8000) < expit(margins), "spam", "ham")
    raw = expit(4 * margins)
    found = VennAbers(raw[:4000], y[:4000], positive="spam").predict(raw[4000:])
    before = demur.metrics.calibration_error(y[4000:], raw[4000:], positive="spam")
    assert demur.metrics.calibration_error(y[4000:], found) < 0.03 < 0.15 < before

    ax = Figure().add_subplot()
    demur.plot.reliability(raw[4000:], y[4000:], positive="spam", label="_$raw^$", ax=ax)
    demur.plot.reliability(found, y[4000:], ax=ax).figure.draw_without_rendering()
    assert f"error {before:.1%}" in ax.get_legend().get_texts()[0].get_text()
    np.testing.assert_allclose(*ax.lines[-1].get_data(), atol=0.08)
