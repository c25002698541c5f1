import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.special import expit

import demur
from demur.cli import app
from tests.reference.audits import exact_interval

BOTH = {"precision": 0.9, "recall": 0.95}


def table(seed, rows=3000):
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.05
    score = (random.normal(size=rows) + 3 * y).round(6)
    columns = {"id": np.arange(rows) + seed * rows, "amount": random.random(rows).round(2)}
    return pl.DataFrame({**columns, "risk": score, "verdict": np.where(y, "fraud", "fine")})


HELD, NEW = table(0), table(1)
BATCH = NEW.drop("verdict")
FLAGGER = demur.Flagger(HELD["risk"], HELD["verdict"], positive="fraud")
EXPECTED = FLAGGER.flag(NEW["risk"], **BOTH)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"held": HELD, "batch": BATCH, "new": NEW}.items():
        rows.write_csv(f"{name}.csv")


def run(line, status=0):
    done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def is_like(frame, found):
    pairs = ("demur_flagged", found.flagged), ("demur_cleared", found.cleared)
    return all(frame[name].to_list() == own.tolist() for name, own in pairs)


def chance(frame):
    return pl.Series(expit(3 * frame["risk"].to_numpy() - 7.5))


SHAPES = {
    "any number": lambda rows: rows,
    "a probability": lambda rows: rows.with_columns(prob_fraud=chance(rows)).drop("risk"),
    "class columns": lambda rows: rows.with_columns(
        prob_fraud=chance(rows), prob_fine=1 - chance(rows)
    ).drop("risk"),
    "nested": lambda rows: rows.with_columns(result=pl.struct(score="risk")).drop("risk"),
    "a confidence": lambda rows: rows.with_columns(
        prediction=pl.Series(np.where(chance(rows) > 0.5, "fraud", "fine")),
        confidence=0.5 + (chance(rows) - 0.5).abs(),
    ).drop("risk"),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_each_shape_is_found_flagged_and_reviewed(shape):
    demur.flag_file(shape(HELD), shape(BATCH), "out.parquet", positive="fraud", **BOTH)
    assert is_like(pl.read_parquet("out.parquet"), EXPECTED)
    assert demur.review_file("out.parquet", "sheet.csv").rows == EXPECTED.to_review.sum()


def test_parts_are_flagged_as_one_batch():
    for number, part in enumerate(BATCH.iter_slices(1000)):
        part.write_parquet(f"part{number}.parquet")
    result = demur.flag_file(FLAGGER, "part*.parquet", **BOTH)
    assert is_like(result.to_frame().collect(), EXPECTED)
    assert result.summary.to_dict() == EXPECTED.summary.to_dict()


def test_a_rule_is_saved_applied_and_checked():
    targets = "--positive fraud --precision 70% --recall 90% --confidence 90%"
    assert "This rule flags" in run(f"flag held.csv --label verdict {targets} --save rule.json")
    shown = json.loads(run("apply rule.json batch.csv -o out.csv --json"))
    found = FLAGGER.rule(precision=0.7, recall=0.9).flag(NEW["risk"])
    assert is_like(pl.read_csv("out.csv"), found)
    assert shown["flagged"] == found.flagged.sum() > 0
    assert "Passed" in run("check rule.json new.csv")
    NEW.with_columns(pl.col("verdict").shuffle(0)).write_csv("new.csv")
    assert "Failed" in run("check rule.json new.csv", 1)
    assert "demur apply" in run("flag rule.json batch.csv --recall 90%", 2)


def test_the_rows_between_are_reviewed_and_merged():
    run("flag held.csv batch.csv --positive fraud --precision 90% --recall 95% -o out.csv")
    run("review out.csv -o sheet.csv --audit 50")
    sheet, truth = pl.read_csv("sheet.csv"), dict(NEW["id", "verdict"].rows())
    sheet.with_columns(your_label=pl.col("id").replace_strict(truth)).write_csv("sheet.csv")
    run("merge out.csv sheet.csv -o labels.csv --second-opinions again.csv")
    labels = pl.read_csv("labels.csv")["demur_final_label"]
    between = EXPECTED.to_review
    assert labels.filter(between).equals(NEW["verdict"].filter(between))
    assert (labels == NEW["verdict"]).mean() > 0.98


def audited(size, **targets):
    demur.flag_file(HELD, BATCH, "out.csv", positive="fraud", **targets)
    demur.review_file("out.csv", "sheet.csv", audit=size)
    sheet, truth = pl.read_csv("sheet.csv"), dict(NEW["id", "verdict"].rows())
    return sheet.with_columns(your_label=pl.col("id").replace_strict(truth))


def merged(sheet, output="labels.csv"):
    sheet.write_csv("back.csv")
    return demur.merge_file("out.csv", "back.csv", output)


@pytest.mark.parametrize("targets", [BOTH, {"precision": 0.9}, {"recall": 0.95}])
def test_an_audit_keeps_flagged_and_cleared_rows_apart(targets):
    result, labels = merged(audited(300, **targets)), pl.read_csv("labels.csv")
    assert [own.kind for own in result.flag_audits] == ["flagged", "cleared"]
    for own in result.flag_audits:
        rows = labels.filter(f"demur_{own.kind}")
        seen = rows.filter(demur_source="person")
        wrong = (seen["demur_suggestion"] != seen["demur_final_label"]).sum()
        assert (own.rows, own.audit.rows, own.audit.wrong) == (len(rows), len(seen), wrong)
        interval = exact_interval(wrong, len(seen), 0.95)
        assert (own.audit.low, own.audit.high) == pytest.approx(interval)
        assert f"{wrong} of {len(seen)} {own.kind} rows" in " ".join(str(result).split())
    assert not result.promise_broken


def test_cleared_rows_do_not_hide_false_flags():
    sheet = audited(300, **BOTH).with_columns(your_label=pl.lit("fine"))
    with pytest.warns(demur.DemurWarning, match="The promise has broken"):
        result = merged(sheet)
    assert result.audit.high < 0.1
    demur.write_report(result, "page.html")
    for text in " ".join(str(result).split()), Path("page.html").read_text():
        assert "flagged rows above the 10% aimed at" in text
        assert "precision of 90% aims at 10% or less" in text
        assert "the error among all cleared rows is from 0.0%" in text


def test_deleted_audit_rows_widen_both_intervals():
    sheet = audited(300, **BOTH)
    whole, cut = merged(sheet), merged(sheet[20:], "fewer.csv")
    for one, other in zip(whole.flag_audits, cut.flag_audits, strict=True):
        assert other.audit.low <= one.audit.low < one.audit.high < other.audit.high


def test_an_audit_with_no_flag_says_so():
    assert "it drew no flagged row" in str(merged(audited(1, **BOTH)))


def test_anomalies_numbers_and_weights_on_files():
    normal = HELD.filter(verdict="fine").drop("verdict")
    result = demur.flag_file(normal, BATCH, normal=True, precision=0.9, save="normal.json")
    found = demur.Flagger.from_normal(normal["risk"]).flag(NEW["risk"], precision=0.9)
    assert is_like(result.to_frame().collect(), found)
    assert demur.flag_file("normal.json", BATCH, precision=0.9).summary.flagged > 0

    losses = HELD.with_columns(loss=(pl.col("verdict") == "fraud") * 9.5).drop("verdict")
    assert is_like(demur.flag_file(losses, BATCH, above=5, **BOTH).to_frame().collect(), EXPECTED)

    weights = {"fraud": 0.8, "fine": 1.0}
    found = demur.Flagger(HELD["risk"], HELD["verdict"], positive="fraud", weights=weights)
    weighed = HELD.with_columns(w=pl.col("verdict").replace_strict(weights))
    for given in {"weight": "w"}, {"class_weights": weights}:
        result = demur.flag_file(weighed, BATCH, positive="fraud", **given, **BOTH)
        assert is_like(result.to_frame().collect(), found.flag(NEW["risk"], **BOTH))


def test_the_page_gives_the_answer_and_the_promise():
    demur.write_report(EXPECTED, "page.html")
    page = Path("page.html").read_text()
    assert f"{EXPECTED.flagged.sum()} of 3,000 rows are flagged" in page
    assert "at least 90% of the flagged rows" in page


def test_a_misspelt_class_is_named_beside_the_real_ones():
    with pytest.raises(demur.InputError, match="'frud', but 'fine', 'fraud'"):
        demur.flag_file(HELD, BATCH, positive="frud", recall=0.9)


def test_the_models_own_label_is_not_taken_for_the_truth():
    rows = BATCH.with_columns(label=pl.col("risk") > 2)
    for given in {"batch": rows}, {"confidence": 0.9}:
        with pytest.raises(demur.InputError, match="label="):
            demur.flag_file(rows, precision=0.9, **given)
