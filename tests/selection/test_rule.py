import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import demur
from demur.selection.calibration_set import CalibrationSet
from demur.selection.cutoffs import cutoff, witnesses
from tests.reference.rule import witness_rows
from tests.selection.outputs import calibrated, one_label

GRID = np.linspace(0, 1, 400)
POPULATIONS = {
    "calibrated": (GRID, 0.4 * (1 - GRID)),
    "just too many errors everywhere": (GRID, np.full(400, 0.1001)),
    "tied": (np.round(GRID * 4) / 4, 0.3 * (1 - GRID) + 0.02),
    "wrong at the top": (GRID, np.where(GRID > 0.9, 0.4, np.where(GRID > 0.3, 0.02, 0.2))),
    "a good tie under a bad top": (np.where(GRID > 0.9, GRID, 0), np.where(GRID > 0.9, 0.2, 0.09)),
    "waves": (GRID, 0.1 + 0.09 * np.sin(25 * GRID)),
    "good, then barely bad": (GRID, np.select([GRID > 0.6, GRID > 0.55], [0, 0.91], 0.1)),
}


def true_error(population, above):
    scores, errors = population
    return errors[scores > above].mean() if (scores > above).any() else 0


@pytest.mark.parametrize("name", POPULATIONS)
@pytest.mark.parametrize("rows", [100, 1500])
def test_the_failure_rate_is_at_most_one_minus_confidence(name, rows):
    rng, (scores, errors), trials = np.random.default_rng(0), POPULATIONS[name], 600
    failures = 0
    for _ in range(trials):
        drawn = rng.integers(0, 400, rows)
        found = cutoff(scores[drawn], rng.random(rows) < errors[drawn], 0.1, 0.1, rng.random())
        failures += true_error(POPULATIONS[name], found) > 0.1
    assert failures <= binom.ppf(0.999, trials, 0.1)


def test_the_confidence_covers_every_segment_at_once():
    rng, population = np.random.default_rng(0), POPULATIONS["good, then barely bad"]
    failures, shares = 0, []
    for _ in range(200):
        drawn = rng.integers(0, 400, 4000)
        wrong = rng.random(4000) < population[1][drawn]
        rule = one_label(GRID[drawn], wrong, segments=rng.integers(0, 8, 4000)).rule(0.1)
        failures += any(true_error(population, r.cutoff) > 0.1 for r in rule.summary)
        shares.append(rule.summary.accepted / 4000)
    assert 0 < failures <= binom.ppf(0.999, 200, 0.1)
    assert np.mean(shares) > 0.3


@pytest.mark.parametrize(("labels", "accepts"), [(21, False), (22, True)])
def test_the_fewest_labels_for_a_rule(labels, accepts):
    rule = one_label(np.linspace(0.5, 1, labels), [0] * labels).rule(0.1)
    assert rule.accepts(0, 0.1) == accepts
    assert rule.summary[0].labels_needed == (None if accepts else 22)
    assert "With 90% confidence" in str(rule)


LABELS = np.array(["O'Brien", 'say "hi"', "x'); DROP TABLE rows; --", "plain"], object)
SITES = np.array(["l'est", "west", None], object)


@pytest.mark.parametrize("by", [None, "class", {"odd": ["O'Brien"]}])
@pytest.mark.parametrize("classes", [None, LABELS])
@pytest.mark.parametrize("segmented", [False, True])
def test_decide_accepts_and_sql_agree(by, classes, segmented):
    proba, y = calibrated(9000)
    predicted, score = LABELS[proba.argmax(axis=1)], proba.max(axis=1).astype(object)
    site = SITES[np.arange(9000) % 3] if segmented else np.full(9000, None)
    held = {"predicted": predicted[:8000], "segments": site[:8000] if segmented else None}
    selector = demur.Selector(score[:8000], LABELS[y[:8000]], classes=classes, by=by, **held)
    rule = selector.rule({"odd": 0.08, "*": 0.15} if isinstance(by, dict) else 0.15)
    predicted[-3:], score[-3:], score[-4] = ["new", None, " "], 1.0, None
    predicted[8000:8300] = [f" {label.upper()}" for label in predicted[8000:8300]]
    if segmented:
        site[-5], score[-5] = "elsewhere", 1.0

    new = {"predicted": predicted[8000:], "segments": site[8000:] if segmented else None}
    expected = rule.decide(score[8000:], **new).accepted.tolist()
    assert 300 < sum(expected) < 990
    assert expected[-4:] == [False] * 4
    rows = list(zip(predicted[8000:], score[8000:], site[8000:], strict=True))
    assert [rule.accepts(*row) for row in rows] == expected
    database = sqlite3.connect(":memory:")
    database.execute('CREATE TABLE rows ("the ""label""", "order", site)')
    database.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows)
    condition = rule.to_sql('the "label"', "order", "site")
    assert [found for (found,) in database.execute(f"SELECT {condition} FROM rows")] == expected
    database.close()


def test_rounding_cannot_move_a_tie_across_the_cutoff():
    votes = np.resize([0.6, 0.8, 1.0], 3000)
    rule = one_label(votes.astype(np.float32), votes < 0.7).rule(0.05)
    for form in (float, np.float32, np.float16):
        assert [rule.accepts(0, form(vote)) for vote in votes[:3]] == [False, True, True]


def test_a_rule_ignores_batching_and_only_reports_a_shift():
    proba, y = calibrated(4000)
    rule = demur.Selector(proba[:2000], y[:2000]).rule(0.1)
    whole = rule.decide(proba[2000:])
    low = np.argsort(whole.score)[:1000]
    part = rule.decide(proba[2000:][low])
    assert np.array_equal(part.accepted, whole.accepted[low])
    assert whole.summary.shift is None
    assert "unlike the hold-out" in part.summary.shift
    with pytest.raises(demur.ShiftError):
        rule.summarise(rule.count(proba[2000:][low]))
    total = rule.count(proba[2000:2500]) + rule.count(proba[2500:])
    assert rule.summarise(total).accepted == whole.accepted.sum()
    assert str(rule.summarise(total)) == str(whole)


@pytest.mark.parametrize("option", ["logits", "refine"])
def test_a_rule_on_a_derived_score_needs_decide(option):
    proba, y = calibrated(3000)
    scores = np.log(proba) if option == "logits" else proba
    rule = demur.Selector(scores, y, **{option: True}).rule(0.1)
    assert 0.3 < rule.decide(scores).accepted.mean() < 0.9
    with pytest.raises(demur.InputError, match=f"made with {option}"):
        rule.to_sql()
    with pytest.raises(demur.InputError, match="one row's" if option == "logits" else "refine"):
        rule.accepts(0, 0.9)


@pytest.mark.filterwarnings("ignore:The model says -1")
def test_labels_seen_once_do_not_vouch_for_the_common_one():
    said = [*range(475), *[-1] * 25]
    as_classes = {"predicted": said, "by": {}}  # so many lone labels would be taken for open values
    rule = demur.Selector([1] * 500, [*range(475), *[-2] * 25], **as_classes).rule(0.1)
    assert not rule.accepts(-1, 1)


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.booleans()), min_size=1))
def test_the_witnesses_are_those_of_the_literal_search(rows):
    label, score, stratum, wrong = map(np.array, zip(*rows, strict=True))
    found = witnesses(CalibrationSet(score.astype(float), wrong, stratum, 3), label)
    assert set(np.flatnonzero(found)) == witness_rows(rows)


@pytest.mark.filterwarnings("ignore:The model says -1")
def test_with_open_labels_the_accepted_rows_keep_alpha():
    """One label is always wrong. A fifth of the others, which are right, are never met."""
    rng, failures, useful = np.random.default_rng(0), 0, 0
    for bad in [0.095] * 300 + [0.02] * 20:
        said = np.where(rng.random(1000) < bad, -1, rng.integers(0, 500, 1000))
        rule = demur.Selector(np.ones(1000), np.abs(said), predicted=said).rule(0.1)
        known = (1 - bad) * len(set(said) - {-1}) / 500
        failures += rule.accepts(-1, 1) and bad / (bad + known) > 0.1
        useful += rule.accepts(-1, 1) and bad == 0.02
    assert failures <= binom.ppf(0.999, 300, 0.1)
    assert useful == 20


@pytest.mark.parametrize(("by", "needed"), [(None, 23), ("class", 22)])
def test_an_open_label_costs_one_row(by, needed):
    def rule(rows):
        return demur.Selector([1] * rows, [0] * rows, predicted=[0] * rows, by=by).rule(0.1)

    assert rule(needed).accepts(0, 1)
    assert rule(needed - 1).summary[0].labels_needed == needed


def test_cutoffs_that_prove_less_are_kept_and_say_so(tmp_path):
    rule = demur.Selector([1] * 22, [0] * 22, predicted=[0] * 22).rule(0.1)
    rule.save(tmp_path / "new.json")
    rule.cutoffs = np.array([-np.inf])  # as release 0.1.0 had it
    rule.save(tmp_path / "old.json")
    new, old = (demur.load(tmp_path / name) for name in ("new.json", "old.json"))
    assert old.accepts(0, 1)
    assert "earlier version" in str(old)
    assert "earlier version" in str(old.decide([1], predicted=[0]))
    assert "earlier version" not in str(new)


def test_a_forgotten_segment_is_refused():
    rule = one_label(np.ones(200), [0] * 200, segments=["a", None] * 100).rule(0.1)
    assert rule.accepts(0, 1, None)
    with pytest.raises(demur.InputError, match="needs the row's segment"):
        rule.accepts(0, 1)


def test_a_rule_refuses_a_percentage_where_the_holdout_had_shares():
    def rule(scale):
        return demur.Selector([0.9 * scale] * 99, ["a"] * 99, predicted=["a"] * 99).rule(0.05)

    for label in ("a", " A"):
        with pytest.raises(demur.InputError, match="divide it by 100"):
            rule(1).accepts(label, 55)
    assert rule(1).accepts("a", 1.001)
    assert rule(100).accepts("a", 95)
    for method in rule(1).decide, rule(1).count:
        with pytest.raises(demur.InputError, match="score is 55,"):
            method([0.95, np.nan, np.inf, 55], predicted=["a"] * 4)
    assert rule(100).decide([95], predicted=["a"]).accepted.all()
    with closing(sqlite3.connect(":memory:")) as database:
        for scale, score, accepted in [(1, 1.001, 1), (1, 2.5, 0), (1, 550, 0), (100, 95, 1)]:
            query = f"SELECT {rule(scale).to_sql()} FROM (SELECT 'a' AS predicted, ? AS score)"
            assert database.execute(query, [score]).fetchone() == (accepted,)


def test_a_documents_scale_is_that_of_its_lowest_field():
    def fields(scores):
        return {"predicted": ["a"] * len(scores), "documents": np.arange(len(scores)) // 2}

    held = [0.9, 2.5] * 99
    rule = demur.Selector(held, ["a"] * 198, **fields(held)).rule(0.05)
    assert rule.decide(held, **fields(held)).accepted.all()
    assert rule.accepts(["a", "a"], [0.9, 2.5])
    with pytest.raises(demur.InputError, match="score is 55,"):
        rule.accepts(["a", "a"], [90, 55])
    with pytest.raises(demur.InputError, match="score is 55,"):
        rule.decide([90, 55], **fields([90, 55]))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (predicted, score, document)")
        rows = [(0.9, 0), (2.5, 0), (90, 1), (55, 1)]
        database.executemany("INSERT INTO t VALUES ('a', ?, ?)", rows)
        found = database.execute(f"SELECT {rule.to_sql()} FROM t ORDER BY document").fetchall()
    assert found == [(1,), (1,), (0,), (0,)]
