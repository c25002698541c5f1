import pickle

import numpy as np
import pytest

import demur


def draw(rows=4000, share=0.05, seed=0, gap=3):
    random = np.random.default_rng(seed)
    y = random.random(rows) < share
    return random.normal(size=rows) + gap * y, y


SCORE, Y = draw()
NEW, TRUTH = draw(seed=1)
BOTH = {"precision": 0.9, "recall": 0.95}


def fates(found):
    return found.flagged.tolist(), found.cleared.tolist()


def test_every_form_of_one_ranking_gives_the_same_flags():
    expected = demur.Flagger(SCORE, Y).flag(NEW, **BOTH)
    assert expected.to_review.any()
    words = np.where(Y, "fraud", np.where(SCORE > 0, "fine", "refund"))

    def logits(score):
        return np.column_stack([score + 5, 5 + 0 * score, 5 + 0 * score])

    named = {"positive": "fraud", "classes": ["fraud", "fine", "refund"]}
    others = [
        demur.Flagger(-SCORE, Y, reverse=True).flag(-NEW, **BOTH),
        demur.Flagger(SCORE, 10.0 + Y, above=10).flag(NEW, **BOTH),
        demur.Flagger(logits(SCORE), words, logits=True, **named).flag(logits(NEW), **BOTH),
        demur.Flagger(abs(SCORE), Y, predicted=SCORE > 0).flag(abs(NEW), predicted=NEW > 0, **BOTH),
    ]
    assert [fates(found) == fates(expected) for found in others] == [True] * 4


def test_where_the_cutoffs_cross_a_row_is_flagged():
    flagger = demur.Flagger(SCORE, Y)
    found = flagger.flag(NEW, precision=0.5, recall=0.5)
    assert found.summary.segments[0].clear_below > found.summary.segments[0].flag_above
    assert fates(found) == fates(flagger.flag(NEW, precision=0.5))


def test_rows_with_no_score_or_a_new_segment_are_never_cleared():
    flagger = demur.Flagger(SCORE, Y, segments=["a"] * len(Y))
    rows = {"scores": [np.nan, -9, -9], "segments": ["a", "b", "a"]}
    by_recall = flagger.flag(**rows, recall=0.9)
    assert fates(by_recall) == ([True, True, False], [False, False, True])
    assert by_recall.summary.flagged == 2
    for found in flagger.flag(**rows, precision=0.9), flagger.rule(**BOTH).flag(**rows):
        assert found.to_review.tolist() == [True, True, False]
        assert found.summary.to_review == 2


@pytest.mark.parametrize("types", [("float32", "float64"), ("float64", "float32")])
@pytest.mark.parametrize("tie", [0.3, 0.7])
def test_a_tie_at_the_cutoff_survives_another_precision(types, tie):
    flagger = demur.Flagger(np.array([0.1] * 50 + [tie] * 50, types[0]), [0] * 50 + [1] * 50)
    assert flagger.rule(recall=0.9).flag(np.array([tie], types[1])).flagged.all()


def test_fewer_positives_are_a_shift_for_precision_but_not_for_recall():
    held, y = draw(20_000, 0.3, gap=2)
    new, truth = draw(20_000, 0.03, seed=1, gap=2)
    flagger = demur.Flagger(held, y)
    assert "may not hold" in flagger.rule(precision=0.8).flag(new).summary.shift
    assert flagger.flag(new, recall=0.9).flagged[truth].mean() > 0.85
    with pytest.raises(demur.ShiftError):
        flagger.flag(100 * new, recall=0.9)
    weighted = demur.Flagger(held, y, weights={True: 0.03 / 0.3, False: 0.97 / 0.7})
    found = weighted.flag(new, precision=0.6, recall=0.9)
    assert found.summary.shift is None
    assert truth[found.flagged].mean() == pytest.approx(0.6, abs=0.1)
    assert (
        found.summary.segments[0].clear_below
        == flagger.flag(held, recall=0.9).summary.segments[0].clear_below
    )


def test_many_anomalies_are_no_shift():
    new, truth = draw(share=0.45, seed=1)
    found = demur.Flagger.from_normal(SCORE[~Y]).flag(new, precision=0.9)
    assert found.flagged[truth].mean() > 0.8
    assert (found.summary.shift, found.summary.notes) == (None, [])


def test_a_score_that_points_the_wrong_way_is_remarked_on():
    for flagger in demur.Flagger(-SCORE, Y), demur.Flagger.from_normal(-SCORE[~Y]):
        assert "reverse=True" in str(flagger.flag(-NEW, precision=0.9))


def test_too_few_positives_clear_nothing_and_say_so():
    found = demur.Flagger([0, 1, 2, 3], [0, 0, 1, 1]).flag([-5], recall=0.9)
    assert found.flagged.all()
    assert "at least 9 positive hold-out rows" in str(found)


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        (lambda: demur.Flagger(SCORE, Y, positive="fraud"), "y"),
        (lambda: demur.Flagger([1, 2], [1, None]), "y"),
        (lambda: demur.Flagger([1, 2], [1, 0], positive=0, above=1), "above"),
        (lambda: demur.Flagger([[1, 0]] * 2, ["a", "b"], positive="a"), "scores"),
        (lambda: demur.Flagger(SCORE, Y, weights=abs(SCORE)), "weights"),
        (lambda: demur.Flagger(SCORE, Y).flag(NEW), None),
        (lambda: demur.Flagger(SCORE, Y).flag(NEW, recall=95), "recall"),
        (lambda: demur.Flagger.from_normal(SCORE).flag(NEW, recall=0.9), "recall"),
        (lambda: demur.Flagger.from_normal(SCORE).rule(precision=0.9), "confidence"),
    ],
)
def test_bad_input_is_refused_by_name(call, argument):
    with pytest.raises(demur.InputError) as raised:
        call()
    assert raised.value.argument == argument


def test_a_saved_flagger_and_rule_answer_alike(tmp_path):
    flagger = demur.Flagger(SCORE, Y, weights={True: 0.9, False: 1})
    for made, targets in (flagger, BOTH), (flagger.rule(**BOTH), {}):
        made.save(path := tmp_path / "made.json")
        for again in demur.load(path), pickle.loads(pickle.dumps(made)):
            assert fates(again.flag(NEW, **targets)) == fates(made.flag(NEW, **targets))


def test_a_check_fails_only_where_the_truth_has_changed():
    flagger = demur.Flagger(SCORE, Y)
    noise = np.random.default_rng(2).random(len(NEW))
    more_false, more_missed = TRUTH & (noise < 0.5), TRUTH | (noise < 0.02)
    for made, targets in (flagger, BOTH), (flagger.rule(**BOTH), {}):
        outcomes = [
            [record.passed for record in demur.check(made, NEW, y, **targets).records]
            for y in (TRUTH, more_false, more_missed)
        ]
        assert outcomes == [[True, True], [False, True], [True, False]]
    normal = demur.Flagger.from_normal(SCORE[~Y])
    assert demur.check(normal, NEW, TRUTH, precision=0.9)
    assert not demur.check(normal, NEW + 0.5, TRUTH, precision=0.9)


def test_a_check_names_the_rows_and_the_error_of_each_target():
    flagger = demur.Flagger(SCORE, Y)
    passed = demur.check(flagger, NEW, TRUTH, **BOTH)
    flags, verdict = passed.records[0], passed.paragraphs()[0]
    assert verdict.startswith(f"Passed: {flags.errors} of {flags.rows} flagged rows were negative")
    assert verdict.endswith(f"With {flags.rows} flagged rows, a small rise could be missed.")
    failed = demur.check(flagger, NEW, TRUTH | (np.arange(len(NEW)) % 50 == 0), **BOTH)
    missed, (verdict, table, *_) = failed.records[1], failed.paragraphs()
    assert f"Failed: {missed.errors} of {missed.rows} positive rows were cleared" in verdict
    assert [row[0] for row in table.rows] == ["positive rows", "flagged rows"]


def test_a_monitor_points_to_check():
    with pytest.raises(demur.InputError, match=r"cannot watch a Flagger.*check"):
        demur.Monitor(demur.Flagger(SCORE, Y))
