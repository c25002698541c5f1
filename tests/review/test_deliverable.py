import json
from contextlib import nullcontext
from fractions import Fraction
from pathlib import Path

import polars as pl
import pytest

import demur
from tests import flags
from tests.reference.audits import most_wrong
from tests.report.test_commands import demur as run
from tests.review.sheets import accepted_ids, answered, save, text


def audited(truth, size, seed=0):
    demur.review_file("decisions.csv", "review.xlsx", audit=size, seed=seed)
    return answered(truth)


def merge(*sheets, output="labels.csv", **options):
    files = [save(rows, f"back{number}.xlsx") for number, rows in enumerate(sheets)]
    return demur.merge_file("decisions.csv", files, output, **options)


def test_audits_are_pooled_unless_they_share_a_seed_and_bound_the_whole_file(decided, truth):
    small, large, apart = audited(truth, 20), audited(truth, 50), audited(truth, 40, seed=1)
    merged, accepted = merge(large, small, apart), accepted_ids()
    labels = text("labels.csv")
    corrected = set(labels.filter(pl.col("demur_label") != pl.col("demur_final_label"))["id"])
    drawn = {row["id"] for row in large + apart} & accepted
    assert 50 < len(drawn) < 90
    assert sorted(audit.rows for audit in merged.audits) == [20, 40, 50]
    assert (merged.audit.rows, merged.audit.wrong) == (len(drawn), len(drawn & corrected))
    bound = most_wrong(len(accepted), len(drawn), len(drawn & corrected), Fraction(95, 100))
    assert merged.most_wrong == bound - len(corrected)
    assert merged.error_bound == merged.most_wrong / 400
    assert f"at most {merged.most_wrong} of the 400 labels" in merged.bound()
    assert "only the largest" in merged.audited()[0]


def test_a_full_audit_leaves_no_error(decided, truth):
    assert merge(audited(truth, 400)).error_bound == 0


def test_without_an_audit_the_bound_is_that_of_the_run(decided, truth):
    merged, run = merge(audited(truth, 0)), decided.summary
    assert merged.most_wrong == round(run.error_bound * run.accepted) > 0
    assert f"With 90% confidence, at most {merged.most_wrong} of the 400" in merged.bound()
    sidecar = Path("decisions.csv.demur.json")
    older = {
        key: own for key, own in json.loads(sidecar.read_text()).items() if key != "most_wrong"
    }
    sidecar.write_text(json.dumps(older))
    assert "no bound" in demur.merge_file("decisions.csv", "back0.xlsx", "labels.csv").bound()


def test_a_shifted_batch_has_no_bound_without_an_audit(truth):
    batch = text("batch.csv")
    batch.filter(pl.col("prob_007").cast(float) > 0.5).sample(
        400, with_replacement=True, seed=0
    ).write_csv("batch.csv")
    run = demur.decide_file(
        "holdout.csv", "batch.csv", "decisions.csv", alpha=0.1, allow_shift=True
    )
    assert run.summary.shift
    assert run.summary.accepted
    demur.review_file("decisions.csv", "review.xlsx")
    assert demur.merge_file("decisions.csv", "review.xlsx", "labels.csv").error_bound is None


@pytest.mark.parametrize("sheet", ["review.xlsx", "review.csv", "review.json"])
def test_a_column_named_like_a_pattern_is_passed_on(truth, sheet):
    text("batch.csv").insert_column(2, pl.Series("^a$", ["x", "y"] * 200)).write_parquet(
        "b.parquet"
    )
    demur.decide_file("holdout.csv", "b.parquet", "d.parquet", alpha=0.1)
    demur.review_file("d.parquet", sheet, audit=20)
    assert not demur.merge_file("d.parquet", sheet, "labels.csv").warnings
    assert text("labels.csv")["^a$"].to_list() == ["x", "y"] * 200
    first = pl.read_parquet("b.parquet").drop("id", "text")
    assert first.columns[0] == "^a$"
    assert demur.plan_file(batch=first, sample=5, output=f"sample_{sheet}")
    first.with_columns(pl.first() + "\nz").write_csv("first.csv")
    assert demur.decide_file("holdout.csv", "first.csv", alpha=0.1).summary.rows == 400


@pytest.mark.parametrize(
    ("decisions", "output"),
    [("d.csv", "l.csv"), ("d.parquet", "l.parquet"), ("d.jsonl", "l.jsonl"), ("d.csv", "l.xlsx")],
)
def test_the_hold_out_joins_the_deliverable(truth, decisions, output):
    held = text("holdout.csv").with_columns(site=pl.lit("north"), demur_note=pl.lit("n"))
    held.write_csv("holdout.csv")
    demur.decide_file("holdout.csv", "batch.csv", decisions, alpha=0.1)
    demur.review_file(decisions, "review.xlsx", audit=50)
    plain = demur.merge_file(decisions, back := save(answered(truth)), output)
    reader = {"csv": text, "parquet": pl.read_parquet, "xlsx": pl.read_excel}.get(output[2:])
    reader = reader or (lambda path: pl.read_ndjson(path, infer_schema_length=None))
    before = reader(output)
    merged = demur.merge_file(decisions, back, output, holdout="holdout.csv")
    labels = reader(output)
    assert (merged.rows, merged.from_holdout, merged.unlabelled) == (1000, 600, 0)
    assert merged.error_bound == plain.most_wrong / 1000
    assert labels[:400].select(before.columns).equals(before)
    columns = "id", "demur_final_label", "site", "demur_note"
    assert labels[400:][columns].rows() == held["id", "true_label", "site", "demur_note"].rows()
    assert set(labels[400:]["demur_source"]) == {"hold-out"}
    assert "true_label" not in labels.columns
    assert demur.merge_file(decisions, back, output).rows == 400  # its labels are not lost


def test_a_hold_out_that_is_still_in_the_batch_is_not_delivered_twice(truth):
    text("batch.csv").with_columns(true_label=pl.Series([*truth.values()]))[:200].write_csv("h.csv")
    demur.decide_file("h.csv", "batch.csv", "decisions.csv", alpha=0.1)
    with flags.refused("would come twice. Leave out --holdout"):
        merge(audited(truth, 5), holdout="h.csv")
    assert not Path("labels.csv").exists()


@pytest.mark.parametrize(("new", "is_broken"), [(1, False), (12, True)])
def test_a_new_class_breaks_the_promise_if_the_hold_out_shows_it(decided, truth, new, is_broken):
    rows = audited(truth, 0)
    rows = [row | {"your_label": "refund"} for row in rows[:new]] + rows[new:]
    (alarm,) = merge(rows, new_labels=["refund"]).alarms()
    assert "about as often, the promise has broken" in alarm
    with pytest.warns(demur.DemurWarning, match="has broken") if is_broken else nullcontext():
        merged = merge(rows, new_labels=["refund"], holdout="holdout.csv")
    assert (merged.promise_broken, len(list(merged.alarms()))) == (is_broken, is_broken)
    assert (merged.error_bound is None) == is_broken  # the run's own bound assumes no shift
    assert (merged.new_classes.rows, merged.new_classes.in_holdout) == (new, 0)


def test_the_page_of_a_merge(decided, truth):
    rows = [row | {"reviewer": "<b>A</b>"} for row in audited(truth, 60)]
    save(rows, "a.xlsx")
    save([rows[0] | {"your_label": "cannot tell", "reviewer": "B"}], "b.xlsx")
    line = "merge decisions.csv a.xlsx b.xlsx -o labels.csv --holdout holdout.csv --report r.html"
    merged = json.loads(run(f"{line} --json"))
    page = Path("r.html").read_text("utf-8")
    assert f"at most {merged['most_wrong']} of the" in page
    assert "--conflicts FILE" in page
    assert "&lt;b&gt;A" in page
    assert "<b>A" not in page
    assert rows[0]["id"] not in page

    with pytest.warns(demur.DemurWarning, match="has broken"):
        wrong = merge([row | {"your_label": "007"} for row in rows], output="wrong.csv")
    demur.write_report(wrong, "r.html")
    assert "promise has broken</h1>" in Path("r.html").read_text("utf-8")
    demur.plan_file(batch="batch.csv", sample=20, output="sample.xlsx")
    run(f"merge batch.csv {save(answered(truth, 'sample.xlsx'))} -o s.csv --report r.html")
    assert "a random sample of 20 rows" in Path("r.html").read_text("utf-8")
