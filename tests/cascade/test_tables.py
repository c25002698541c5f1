"""`demur cascade`: two runs, and what follows them."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import demur
from demur.cli import app
from tests.cascade.models import NAMES, pair, two_models

CHEAP, COSTLY, Y = two_models(1_600)
HELD, NEW = slice(1_000), slice(1_000, None)
START = "cascade h.csv b.csv --costly-holdout hc.csv --alpha 10% --budget 50%"


def run(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


@pytest.fixture(autouse=True)
def second(tmp_path, monkeypatch):
    """Write the tables, and return the costly model's answers for the whole batch, shuffled."""
    monkeypatch.chdir(tmp_path)
    ids = pl.DataFrame({"id": [f"r{row}" for row in range(1_600)]})
    first = ids.hstack(pl.DataFrame(CHEAP, [f"prob_{name}" for name in NAMES], orient="row"))
    first = first.with_columns(text="about " + pl.col("id"), truth=NAMES[Y])
    second = ids.with_columns(answer=pair(COSTLY)[0], confidence=pair(COSTLY)[1])
    first[HELD].write_csv("h.csv")
    first[NEW].write_csv("labelled.csv")
    first[NEW].drop("truth").write_csv("b.csv")
    second[HELD].reverse().write_csv("hc.csv")
    second[NEW].reverse().write_csv("c.csv")
    return second[NEW].reverse()


def on_arrays():
    costly = pair(COSTLY[HELD])
    return demur.Cascade(CHEAP[HELD], costly, NAMES[Y[HELD]], classes=NAMES, alpha=0.1, budget=0.5)


def test_two_runs_decide_as_arrays_do_and_review_and_merge_follow(second):
    expected = on_arrays().decide(CHEAP[NEW], pair(COSTLY[NEW]))
    assert f"on {expected.sent.sum()} of 600 rows" in run(f"{START} --send s.csv --save c.json")
    sent = pl.read_csv("s.csv")
    assert sent.columns == ["id", "text"]
    assert sent["id"].to_list() == [f"r{1_000 + row}" for row in np.flatnonzero(expected.sent)]
    second.join(sent, on="id", how="semi").write_csv("c.csv")
    run("cascade c.json b.csv --costly c.csv -o out.csv")
    out = pl.read_csv("out.csv")
    assert out["demur_label"].to_list() == expected.label.tolist()
    assert out["demur_sent"].to_list() == expected.sent.tolist()

    run("review out.csv -o sheet.csv")
    sheet = pl.read_csv("sheet.csv")
    assert not [name for name in sheet.columns if name.startswith("prob_")]
    sheet.with_columns(your_label=pl.lit("eel")).write_csv("sheet.csv")
    run("merge out.csv sheet.csv -o final.csv --holdout h.csv")
    final = pl.read_csv("final.csv")["demur_final_label"].to_list()
    assert final == [label or "eel" for label in expected.label] + NAMES[Y[HELD]].tolist()


@pytest.mark.parametrize("output", ["out.parquet", "out.jsonl", "out.csv"])
def test_failed_rows_go_to_review_and_others_are_ignored(second, output):
    lost = [f"r{1_000 + row}" for row in on_arrays().to_send(CHEAP[NEW])[:3]]
    blank = pl.when(pl.col("id") != lost[0]).then(pl.col("confidence"))
    second.filter(~pl.col("id").is_in(lost[1:])).with_columns(blank).write_parquet("c.parquet")
    words = run(f"{START} --costly c.parquet -o {output}")
    assert "no usable answer for 3," in words
    assert "Ignored, as not asked for" in words
    run(f"review {output} -o sheet.csv")
    assert set(lost) <= set(pl.read_csv("sheet.csv")["id"])


def test_a_second_try_fills_in_the_failed_rows(second):
    second.with_columns(confidence=None).write_csv("first.csv")
    assert "no usable" not in run(f"{START} --costly first.csv --costly c.csv")


def test_a_rule_its_check_and_its_report():
    run(f"{START} --confidence 90% --costly c.csv -o out.csv --save c.json --report page.html")
    expected = on_arrays().rule().decide(CHEAP[NEW], pair(COSTLY[NEW]))
    assert pl.read_csv("out.csv")["demur_label"].to_list() == expected.label.tolist()
    assert "Sent on to the costly model" in Path("page.html").read_text()
    run("check c.json labelled.csv --costly c.csv")
    assert "--costly is needed" in run("check c.json labelled.csv", status=2)
    pl.read_csv("labelled.csv").with_columns(pl.col("truth").reverse()).write_csv("labelled.csv")
    run("check c.json labelled.csv --costly c.csv", status=1)


def test_frames_with_segments_and_the_models_forms_swapped():
    table = pl.DataFrame({"id": range(1_600), "site": ["north", "south"] * 800, "truth": NAMES[Y]})
    first = table.with_columns(predicted=pair(CHEAP)[0], score=pair(CHEAP)[1])
    logits = {f"logit_{name}": np.log(own) for name, own in zip(NAMES, COSTLY.T, strict=True)}
    second = table.select("id", **logits)
    both = {"costly_holdout": second, "costly": second, "costly_logits": True}
    result = demur.cascade_file(first[HELD], first[NEW], alpha=0.1, segment="site", **both)
    assert [record.segment for record in result.summary] == ["north", "south"]
    out = result.to_frame().collect().filter("demur_accepted")
    assert len(out) > 400
    assert (out["demur_label"] != out["truth"]).mean() < 0.15


def test_outputs_that_cannot_be_joined_are_refused(second):
    assert "--costly is needed" in run(f"{START} -o out.csv", status=2)
    assert "no answer for any row" in run(f"{START} --costly hc.csv -o out.csv", status=2)
    second.vstack(second[:1]).write_csv("c.csv")
    assert "more than once" in run(f"{START} --costly c.csv -o out.csv", status=2)
    second.drop("id").write_csv("c.csv")
    assert "no column 'id'" in run(f"{START} --costly c.csv -o out.csv", status=2)
    second.with_columns(pl.col("id").reverse()).write_csv("c.csv")
    assert "two models agree" in run(f"{START} --costly c.csv -o out.csv", status=3)
    pl.read_csv("b.csv").with_columns(id=pl.lit("same")).write_csv("b.csv")
    assert "more than once" in run(f"{START} --send out.csv", status=2)
    assert not Path("out.csv").exists()


def test_the_names_of_the_ids_are_saved():
    for name in "hc.csv", "c.csv":
        table = pl.read_csv(name).rename({"id": "custom_id"})
        table.with_row_index("id").write_csv(name)
    assert "id=custom_id" in run(START, status=2)
    run(f"{START} --id id=custom_id --save c.json")
    assert "joined by 'custom_id'" in run("cascade c.json b.csv --costly c.csv")


def test_one_table_may_hold_both_models_and_an_audit_shows_neither():
    for cheap, costly in ("h.csv", "hc.csv"), ("b.csv", "c.csv"):
        both = pl.read_csv(cheap).join(pl.read_csv(costly), on="id", maintain_order="left")
        both.rename({"answer": "big", "confidence": "how_sure"}).write_csv(cheap)
    named = "--score prob_* --costly-predicted big --costly-score how_sure"
    run(f"cascade h.csv b.csv --costly-holdout h.csv --costly b.csv --alpha 5% {named} -o out.csv")
    run("review out.csv -o sheet.csv --audit 10")
    assert {*pl.read_csv("sheet.csv").columns} == {
        "your_label",
        "id",
        "text",
        "your_note",
        "row_key",
    }


def test_a_report_on_the_first_run_is_refused_before_anything_is_written():
    assert "next run" in run(f"{START} --send s.csv --report page.html", 2)
    assert not Path("s.csv").exists()


def answered(truth, audit=0):
    run(f"review out.csv -o sheet.csv --audit {audit}")
    given = pl.col("id").replace_strict(truth["id"], truth["truth"])
    pl.read_csv("sheet.csv").with_columns(your_label=given).write_csv("sheet.csv")


def test_audited_answers_meet_their_own_costly_outputs():
    run(f"{START} --costly c.csv -o out.csv --save c.json")
    answered(labelled := pl.read_csv("labelled.csv"), 300)
    run("merge out.csv sheet.csv -o final.csv")
    labelled[json.loads(Path("final.csv.demur.json").read_text())["rows"]].write_csv("same.csv")
    checks = (demur.check_file("c.json", own, costly="c.csv") for own in ("final.csv", "same.csv"))
    assert next(checks).summary.to_dict() == next(checks).summary.to_dict()
    again = (
        demur.cascade_file(own, "b.csv", costly_holdout="c.csv", alpha=0.1).calibrated
        for own in ("final.csv", "same.csv")
    )
    assert next(again).selector.holdout.fingerprint == next(again).selector.holdout.fingerprint


def test_the_holdout_of_open_values_is_delivered_with_the_decisions():
    ids = pl.DataFrame({"id": [f"r{row}" for row in range(1_600)]})
    first, second = (
        ids.with_columns(predicted=pl.col("id") + pl.Series(said), confidence=sure)
        for said, sure in map(pair, (CHEAP, COSTLY))
    )
    first = first.with_columns(truth=pl.col("id") + pl.Series(NAMES[Y]))
    first[HELD].write_csv("h.csv")
    first[NEW].drop("truth").write_csv("b.csv")
    second.write_csv("hc.csv")
    run(f"{START} --costly hc.csv -o out.csv")
    answered(first)
    run("merge out.csv sheet.csv -o final.csv --holdout h.csv")
    final = pl.read_csv("final.csv").filter(pl.col("demur_source") != "model").join(first, on="id")
    assert len(final) > 1_000
    assert final["demur_final_label"].equals(final["truth"])
