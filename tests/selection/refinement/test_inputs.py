from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import demur
from tests.selection.refinement.forms import HELD, biased, case, form, part, refined, softmax


def test_a_small_hold_out_is_used_whole():
    given, y, _ = form("probabilities")
    proba = given["scores"]
    plain = demur.Selector(proba[:499], y[:499]).decide(proba[499:], 0.3)
    selector = demur.Selector(proba[:499], y[:499], refine=True, extra=y[:499])
    small = selector.decide(proba[499:], 0.3, extra=y[499:])
    assert small.q_value.tobytes() == plain.q_value.tobytes()
    assert (small.summary.learnt_rows, small.summary.relabelled) == (0, 0)
    assert "too small" in str(small)


def test_a_model_with_too_few_errors_keeps_its_scores_but_not_the_rows_seen():
    proba = form("probabilities")[0]["scores"]
    selector = demur.Selector(proba[:1000], proba[:1000].argmax(axis=1), refine=True)
    decisions = selector.decide(proba[1000:], 0.05)
    assert decisions.score.tolist() == proba[1000:].max(axis=1).tolist()
    assert decisions.summary[0].holdout_rows == 850
    assert "Nothing beat the model's own" in " ".join(str(decisions).split())


def test_the_summary_counts_rows_learnt_from_and_relabelled():
    selector, batch, _ = case("probabilities")
    for decisions in (selector.decide(alpha=0.1, **batch), selector.rule(0.2).decide(**batch)):
        changed = (decisions.predicted != batch["scores"].argmax(axis=1)).sum()
        text = " ".join(str(decisions).split())
        assert changed > 100
        assert f"relabelled {changed:,} rows" in text
        assert "learnt from 400 hold-out rows, and the other 300 calibrate" in text


@pytest.mark.parametrize("name", ["votes", "logits", "second model"])
def test_float32_and_float64_twins_decide_alike(name):
    selector, batch, _ = case(name)
    given, y, options = form(name)
    narrow = {key: v.astype("float32") if v.dtype == float else v for key, v in given.items()}
    expected = selector.decide(alpha=0.1, **batch)
    for each in (selector, refined(narrow, y, **options)):
        for rows in (batch, part(narrow, slice(HELD, None))):
            assert each.decide(alpha=0.1, **rows).q_value.tobytes() == expected.q_value.tobytes()


def test_half_precision_is_matched_or_refused():
    selector, batch, _ = case("votes")
    half = batch["scores"].astype("float16")
    with pytest.raises(demur.InputError, match="Calibrate on float16 too"):
        selector.decide(half, 0.1)
    given, y, _ = form("votes")
    selector = refined({"scores": given["scores"].astype("float16")}, y)
    assert selector.count(half) == selector.count(batch["scores"])


@pytest.mark.parametrize("name", ["logits", "second model", "segments"])
def test_a_loaded_selector_is_bit_identical(tmp_path, name):
    selector, batch, _ = case(name)
    selector.save(tmp_path / "saved.json")
    before = selector.decide(alpha=0.1, **batch)
    after = demur.load(tmp_path / "saved.json").decide(alpha=0.1, **batch)
    assert after.score.tobytes() == before.score.tobytes()
    assert str(after) == str(before)


def test_a_version_1_file_opens():
    """Its model swaps "cat" and "dog" where the extra column is 1, and guesses where it is 0."""
    selector = demur.load(Path(__file__).parents[2] / "saving" / "v1" / "refined-selector.json")
    decisions = selector.decide(
        [0.9] * 3, 0.05, predicted=["cat", "dog", "cat"], extra=[1, 1, 0], guard=False
    )
    assert decisions.label.tolist() == ["dog", "cat", None]


@pytest.mark.parametrize(
    ("name", "key", "change"),
    [
        ("probabilities", "scores", lambda values: 100 * values),
        ("probabilities", "scores", np.log),
        ("percent", "scores", lambda values: values / 100),
        ("second model", "extra", np.log),
    ],
)
def test_a_batch_on_another_scale_is_caught(name, key, change):
    selector, batch, _ = case(name)
    with pytest.raises(demur.ShiftError):
        selector.decide(alpha=0.1, **batch | {key: change(batch[key])})


def test_odd_rows_are_set_aside_or_scored():
    logits, y, _ = biased(1400)
    proba = softmax(logits)
    odd = [[np.nan, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [0.25] * 4, [np.inf, 0, 1e300, 0]]
    extra = np.c_[logits[:, 1], np.full(1400, np.nan), np.ones(1400)]
    for start, row in enumerate(odd):
        proba[start::50] = row
    extra[::7, 0], extra[1::90, 0], y[::33] = np.nan, np.inf, 9
    with pytest.warns(demur.DemurWarning, match="no class for the true label 9"):
        selector = refined({"scores": proba, "extra": extra}, y, classes=range(4))
    decisions = selector.decide(proba[HELD:], 0.25, extra=extra[HELD:])
    assert selector.holdout.is_refined
    assert np.flatnonzero(~np.isfinite(decisions.score)).tolist() == list(range(0, 700, 50))
    assert decisions.summary.set_aside == 14
    assert set(decisions.predicted[::50]) == {None}


def test_a_hold_out_that_mostly_lacks_scores_is_not_refined():
    given, y, _ = form("probabilities")
    given["scores"][np.arange(2000) % 10 > 0] = np.nan
    assert not refined(given, y).holdout.is_refined


def test_labels_and_segments_that_the_hold_out_lacks():
    selector, batch, _ = case("segments")
    said, site = batch["predicted"].copy(), batch["segments"].copy()
    said[:5], site[5:10] = 77, 77
    decisions = selector.decide(batch["scores"], 0.3, predicted=said, segments=site)
    assert decisions.predicted[:5].tolist() == [77] * 5
    assert np.isfinite(decisions.score).all()
    assert decisions.accepted.any()
    assert not decisions.accepted[5:10].any()


def test_extra_columns_are_matched_by_name_and_checked():
    given, y, _ = form("second model")
    frame = pd.DataFrame(given.pop("extra"), columns=list("abcd"))
    selector = refined(given | {"extra": frame}, y)
    assert selector.count(**given, extra=frame[list("dbca")]) == selector.count(
        **given, extra=frame
    )
    for extra, message in [
        (None, "the batch has none"),
        (frame[:10], "extra has 10 rows"),
        (frame[["a", "b"]], "lacks 'c', 'd'"),
        (frame.rename(columns={"a": "z"}), "lacks 'a'"),
        (frame.assign(a="text"), "extra must hold only numbers"),
    ]:
        with pytest.raises(demur.InputError, match=message):
            selector.count(**given, extra=extra)
    with pytest.raises(demur.InputError, match="refine=True"):
        demur.Selector(y=y, **given, extra=frame)
    with pytest.raises(demur.InputError, match="the hold-out has none"):
        case("label")[0].count(**given, extra=frame)
