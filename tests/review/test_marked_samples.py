"""A review's answers, and a stratified sample, as hold-outs."""

import json
from collections import Counter
from math import comb
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.stats import chisquare

import demur
from demur.cli import app
from demur.review.rows import draw
from demur.review.samples import Stratified, sample_among_answers
from tests.flags import refused
from tests.review.sheets import text


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(rows, seed, share=0.4):
    random = np.random.default_rng(seed)
    is_fraud = random.random(rows) < share
    p = 1 / (1 + (1 - share) / share * np.exp(-3 * random.normal(3 * is_fraud - 1.5)))
    ids = [f"{seed}-{row}" for row in range(rows)]
    truth = np.where(is_fraud, "fraud", "fine")
    return pl.DataFrame({"id": ids, "prob_fine": 1 - p, "prob_fraud": p, "truth": truth})


def answer(rows, sheet="sheet.csv", truth="truth", change=lambda sheet: sheet):
    given = dict(zip(rows["id"], rows[truth], strict=True))
    change(text(sheet).with_columns(your_label=pl.col("id").replace_strict(given))).write_csv(sheet)
    return sheet


def reviewed(audit=300, **options):
    batch = table(1000, 1)
    demur.decide_file(table(600, 0), batch.drop("truth"), "decisions.csv", alpha=0.02)
    demur.review_file("decisions.csv", "sheet.csv", audit=audit)
    return batch, demur.merge_file("decisions.csv", answer(batch, **options), "labels.csv")


def sampled():
    return text("labels.csv")[json.loads(Path("labels.csv.demur.json").read_text())["rows"]]


def is_uniform(drawn, outcomes):
    times = Counter(drawn)
    return len(times) == outcomes and chisquare(list(times.values())).pvalue > 0.001


@pytest.mark.parametrize("accepted", [3, 5])
def test_every_sample_of_the_batch_is_as_likely_whatever_was_accepted(accepted):
    random, drawn = np.random.default_rng(0), []
    for _ in range(1500):
        audit = draw(accepted, 2, random)
        taken, left = sample_among_answers(accepted, 6 - accepted, audit, random)
        assert set(taken) <= set(audit)
        drawn.append((*taken, *(accepted + left)))
    assert is_uniform(drawn, comb(6, 2))


def test_a_stratified_sample_is_random_in_the_batch_and_in_the_rare_class():
    predicted = np.array([1, 1, 1, 1, 1, 0, 0])
    drawn = [Stratified.drawn(predicted, 1, 2, seed) for seed in range(1500)]
    assert is_uniform([tuple(one.plain) for one in drawn], comb(7, 2))
    rare = [tuple(one.numbers[one.numbers < 5]) for one in drawn]
    for size in 3, 4:
        assert is_uniform([one for one in rare if len(one) == size], comb(5, size))


def test_last_weeks_answers_are_this_weeks_hold_out():
    batch, merged = reviewed()
    assert merged.is_holdout
    marked = sampled()
    assert (len(marked), set(marked["demur_source"])) == (300, {"person"})
    assert 0 < (marked["demur_accepted"] == "false").sum() < merged.by_person - 300

    plain, new = batch.filter(pl.col("id").is_in(marked["id"].implode())), table(500, 2)
    result = demur.decide_file("labels.csv", new.drop("truth"), alpha=0.05, save="saved.json")
    expected = demur.decide_file(plain, new.drop("truth"), alpha=0.05)
    assert result.summary.to_dict() == expected.summary.to_dict()
    assert "random sample of 300 rows" in result.holdout.note
    assert demur.check_file("saved.json", new, alpha=0.05).passed
    assert (
        demur.sets_file("labels.csv", new.drop("truth"), alpha=0.1).summary.overall["rows"] == 500
    )


def test_answers_check_a_rule():
    rule = demur.rule_file(table(900, 3), alpha=0.05).calibrated
    reviewed()
    assert (checked := demur.check_file(rule, "labels.csv")).passed
    watched = demur.monitor_file(rule, ["labels.csv"], state="watch.json")
    assert (watched.passed, watched.new_rows) == (True, len(checked.holdout.values))
    text("labels.csv").with_columns(demur_final_label=pl.lit("fine")).write_csv("labels.csv")
    assert not demur.check_file(rule, "labels.csv").passed


def test_answers_without_an_audit_are_refused():
    reviewed(audit=0)
    with refused("partly the model's own.*--audit 300"):
        demur.rule_file("labels.csv", alpha=0.1)


@pytest.mark.parametrize(
    "change", [lambda sheet: sheet.head(-40), lambda sheet: sheet.with_columns(your_label=None)]
)
def test_rows_that_were_deleted_or_left_blank_are_refused(change):
    assert not reviewed(change=change)[1].is_holdout
    with refused("not answered or not settled"):
        demur.rule_file("labels.csv", alpha=0.1)


def test_answers_that_were_filtered_or_are_the_models_are_refused():
    reviewed()
    labels = text("labels.csv")
    with refused("the model's own answers in demur_suggestion"):
        demur.rule_file("labels.csv", alpha=0.1, label="demur_suggestion")
    with refused("partly the model's own"):
        demur.rule_file(labels, alpha=0.1)
    for changed in labels.filter(demur_source="person"), labels.sort("prob_fine"), labels[:-1]:
        changed.write_csv("labels.csv")
        with refused("sorted, deleted or added"):
            demur.rule_file("labels.csv", alpha=0.1)


def test_the_answers_on_documents_are_whole_documents():
    def fields(seed):
        rows = table(900, seed).with_row_index()
        said = pl.format("v{}", pl.col("index") + 1000 * seed)
        is_right = (pl.col("prob_fraud") > 0.5) == (pl.col("truth") == "fraud")
        return rows.select(
            "id",
            doc=pl.col("index") // 3,
            predicted=said,
            confidence=pl.max_horizontal("prob_fine", "prob_fraud"),
            truth=pl.when(is_right).then(said).otherwise(pl.lit("other")),
        )

    batch, options = fields(1), {"alpha": 0.1, "document": "doc"}
    demur.decide_file(fields(0), batch.drop("truth"), "decisions.csv", **options)
    demur.review_file("decisions.csv", "sheet.csv", audit=80)
    demur.merge_file("decisions.csv", answer(batch), "labels.csv")
    holdout = demur.rule_file("labels.csv", **options).calibrated.holdout
    marked = sampled()["id"].implode()
    plain = demur.rule_file(batch.filter(pl.col("id").is_in(marked)), **options).calibrated.holdout
    assert (len(holdout.score), holdout.fingerprint) == (80, plain.fingerprint)


def stratified(**options):
    batch = table(8000, 4, share=0.05)
    batch.drop("truth").write_csv("batch.csv")
    line = "plan --batch batch.csv --sample 400 --rare fraud -o sheet.csv"
    printed = " ".join(CliRunner().invoke(app, line.split()).output.split())
    assert "200 more of those predicted as 'fraud'" in printed
    assert "count only with --by class" in printed
    return demur.merge_file("batch.csv", answer(batch, **options), "sample.csv", rest="rest.csv")


def test_a_stratified_sample_is_never_taken_for_a_plain_one():
    assert "decide it with by='class'" in " ".join(str(stratified()).split())
    sample, batch = pl.read_csv("sample.csv"), pl.read_csv("batch.csv")
    is_rare = pl.col("prob_fraud") > 0.5
    rare = sample.filter(is_rare)
    assert rare["demur_sampling_rate"].unique().to_list() == [
        len(rare) / len(batch.filter(is_rare))
    ]

    by_class = demur.decide_file("sample.csv", "rest.csv", alpha=0.3, by="class").summary
    assert [one.holdout_rows for one in by_class] == [400 - len(rare), len(rare)]
    assert by_class[1].accepted > 0
    assert by_class.shift is None
    for options in {}, {"by": {"both": ["fine", "fraud"]}}, {"by": "class", "class_shares": {}}:
        result = demur.rule_file("sample.csv", alpha=0.1, **options)
        assert len(result.calibrated.holdout.score) == 200
        assert "took only the 200 rows" in result.holdout.note
    assert len(demur.sets_file("sample.csv", "batch.csv", alpha=0.1).holdout.values) == 200

    for changed in sample[1:], sample.filter(pl.col("demur_sample").str.starts_with("extra")):
        with refused("deleted or repeated"):
            demur.rule_file(changed, alpha=0.1)

    # Another model puts other rows in the class, which were then not drawn at one rate.
    rescored = sample.with_columns(prob_fine=pl.col("prob_fine") * 3)
    assert len(demur.rule_file(rescored, alpha=0.1, by="class").calibrated.holdout.score) == 200


def test_the_rest_of_a_stratified_sample_goes_with_other_rows_only_by_class():
    stratified()
    flagging = {"positive": "fraud", "recall": 0.8}
    for use, options in [
        (demur.decide_file, {"alpha": 0.1}),
        (demur.decide_file, {"alpha": 0.1, "by": "class", "estimate_shares": True}),
        (demur.sets_file, {"alpha": 0.1}),
        (demur.flag_file, flagging),
    ]:
        with refused("rest.csv is short of a rare class"):
            use("sample.csv", "rest.csv", **options)
    with refused("rest.csv is short of a rare class"):
        demur.apply_file(demur.rule_file("sample.csv", alpha=0.1).calibrated, "rest.csv")
    demur.rule_file("sample.csv", "rule.json", alpha=0.3, by="class")
    assert demur.apply_file("rule.json", "rest.csv").summary.accepted
    assert len(demur.flag_file("sample.csv", "batch.csv", **flagging).holdout.values) == 200

    demur.plan_file(batch="rest.csv", sample=600, output="more.csv")
    filled = answer(table(8000, 4, share=0.05), "more.csv")
    demur.merge_file("rest.csv", filled, "second.csv", rest="last.csv")
    assert demur.flag_file("second.csv", "last.csv", **flagging).summary.flagged
    with refused("second.csv is short of a rare class"):
        demur.flag_file("second.csv", "batch.csv", **flagging)
    with refused("second.csv is short of a rare class"):
        demur.rule_file("second.csv", alpha=0.1)


def test_a_stratified_sample_must_come_back_whole():
    with refused("not the whole stratified sample"):
        stratified(change=lambda sheet: sheet.head(-1))
    with refused("predicts only 'fine'"):
        demur.plan_file(batch="batch.csv", sample=9, output="other.csv", rare="frad")
