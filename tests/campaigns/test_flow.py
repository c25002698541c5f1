"""From a pool's file to its labels, through the command."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import demur
from demur.cli import app
from tests.campaigns.pools import (
    POOL,
    ROWS,
    SAID,
    SCORES,
    SURE,
    TEXTS,
    TRUTH,
    answer,
    data,
    exported,
    filled,
    first_round,
    read,
    run,
    save,
    start,
)


def finish():
    demur.open_campaign("job.demur").campaign.run(lambda rows: TRUTH[rows])


@pytest.mark.parametrize("sheet", ["round.xlsx", "round.csv", "round.json"])
def test_sheets_lead_to_the_labels_that_python_gives(sheet):
    start()
    layouts = set()
    while not (handed := data(f"next job.demur -o {sheet}"))["done"]:
        rows = filled(sheet)
        layouts |= {(*handed, *row, row["row_key"].rsplit("-", 2)[0]) for row in rows}
        assert data(f"answer job.demur {save(rows, sheet)}")["new"] == handed["rows"] == len(rows)
    assert len(layouts) == 1  # so nothing marks the audit
    assert "is done" in run("next job.demur -o other.csv")
    assert not Path("other.csv").exists()
    features = POOL.drop("id").to_numpy()
    expected = demur.Campaign(alpha=0.05, features=features).run(lambda rows: TRUTH[rows])
    labels = exported()
    assert labels.columns == [*POOL.columns, "demur_final_label", "demur_source"]
    assert labels["demur_final_label"].to_list() == expected.label.tolist()
    assert (labels["demur_source"] == "person").to_list() == expected.asked.tolist()
    status = data("status job.demur")
    assert status["certified"]
    assert "audit" in [each["phase"] for each in status["rounds"]]


def test_only_a_finished_campaign_exports_a_certificate():
    start()
    assert data("export job.demur -o labels.parquet")["unlabelled"] == ROWS
    run("next job.demur -o round.csv")
    answer(filled("round.csv"))
    early = run("export job.demur -o labels.csv --report page.html")
    assert "uncertified" in early
    assert "95% confidence" not in early
    assert "<h1>Uncertified" in (page := Path("page.html").read_text())
    assert "The promise." not in page
    finish()
    assert "With 95% confidence" in run("export job.demur -o labels.csv --report page.html")
    page = Path("page.html").read_text()
    assert "ncertified" not in page
    assert all(part in page for part in ("The promise.", "labels saved", "95% interval", "curve"))


def test_an_export_replaces_neither_an_input_nor_labels_of_other_work():
    rows = first_round()
    answer(rows)
    labels = exported()
    answer([rows[0] | {"your_label": "other"}])
    exported()
    assert "also an input" in run("export job.demur -o pool.csv", 2)
    assert "reviewer's work" in run("export job.demur -o back.csv", 2)
    labels.with_columns(demur_source=pl.lit("person")).write_csv("labels.csv")
    assert "would be lost" in run("export job.demur -o labels.csv", 2)


def test_peoples_text_stays_text():
    odd = ["=1+1", "<script>alert(1)</script>", "007", 'two\n"lines"', "$x$ 😀"]
    codes = np.arange(ROWS) % len(odd)
    pool = POOL.with_columns(x_a=codes + 0.5, your_label=pl.Series(odd)[codes])
    pool.write_csv("pool.csv")
    start("--features x_a --columns id,your_label")
    run("next job.demur -o round.xlsx")
    rows = read("round.xlsx")
    assert all(row["your_label (in the batch)"] == odd[int(row["id"]) % 5] for row in rows)
    said = [
        row | dict.fromkeys(["your_label", "your_note"], odd[int(row["id"]) % 5]) for row in rows
    ]
    assert sorted(answer(said, path="back.xlsx")["new_classes"]) == sorted(odd)
    run("next job.demur -o round.csv")
    assert '"=1+1"' not in Path("round.csv").read_text()
    demur.open_campaign("job.demur").campaign.run(lambda rows: [odd[row % 5] for row in rows])
    run("export job.demur -o labels.csv --report page.html")
    labels = pl.read_csv("labels.csv")
    assert labels["your_label"].to_list() == labels["demur_final_label"].to_list()
    assert labels["demur_note"].count() == len(rows)
    assert "<script>" not in Path("page.html").read_text()


def test_the_model_labels_later_rows_and_promises_nothing():
    pool = POOL.with_columns(text=pl.Series(TEXTS), predicted=SAID, confidence=SURE)
    pool.write_csv("pool.csv")
    start()
    finish()
    pool.drop("id").reverse().head(50).write_parquet("later.parquet")
    assert "promises nothing" in run("predict job.demur later.parquet -o new.csv")
    assert (pl.read_csv("new.csv")["demur_suggestion"].to_numpy() == TRUTH[::-1][:50]).mean() > 0.9
    assert "no column 'text'" in run(f"predict job.demur {save(POOL, 'few.csv')} -o new.csv", 2)


@pytest.mark.parametrize(
    "target",
    [
        "--alpha 10% --by class --group billing:5%",
        "--alpha 10% --group money=billing,returns:5% --segment site --confidence 90%",
        "--recall 90% --positive returns --seed 3",
    ],
)
def test_a_campaign_resumes_with_each_target_and_costs_what_its_rehearsal_did(target):
    pool = POOL.select("id", site=pl.col("id") % 2, **SCORES)
    pool.write_csv("pool.csv")
    pool.with_columns(answer=TRUTH).write_csv("known.csv")
    run(f"start pool.csv -o job.demur --features '' {target}")
    finish()
    status = data("status job.demur")
    rehearsal = data(f"rehearse known.csv --label answer --features '' {target}")
    assert (status["asked"], status["guarantee"]) == (rehearsal["asked"], rehearsal["guarantee"])
    final = exported()["demur_final_label"].to_numpy()
    assert rehearsal["wrong"] == (final != TRUTH).sum()


def test_a_rehearsal_keeps_the_answers_from_the_learner():
    noise = np.random.default_rng(1).integers(2, size=ROWS)
    POOL.with_columns(x_c=noise, x_copy=np.array(["p", "q"])[noise]).write_csv("pool.csv")
    line = "rehearse pool.csv --label x_c --alpha 5%"
    rehearsal = data(f"{line} --features 'x_*' --report page.html")
    assert rehearsal["asked"] > 0.8 * ROWS
    assert "a rehearsal" in Path("page.html").read_text()
    for flag in ("features", "text", "known", "predicted", "score", "segment"):
        assert "--" + flag in run(f"{line} --{flag} x_c", 2)
    POOL.with_columns(label=pl.when(pl.col("id") > 0).then(1)).write_csv("pool.csv")
    assert "blank in 1 row" in run("rehearse pool.csv --alpha 5%", 2)


def test_answer_and_status_need_no_pool():
    rows = first_round()
    Path("pool.csv").unlink()
    answer(rows)
    assert data("status job.demur")["asked"] == len(rows)


TRAINING_NOTHING = """
import sys, demur
from demur.web.opening import open_job
from demur.web.server import Server
demur.campaign_answer_file("early.demur", "back.csv")
print(demur.campaign_next_file("early.demur", "rest.csv").rows)
print(demur.campaign_status_file("job.demur").summary.certified)
print(demur.campaign_export_file("job.demur", "labels.csv").unlabelled)
print(open_job("job.demur", {}).status().is_done)
print(*{"sklearn", "scipy.stats"} & sys.modules.keys())
"""


def test_commands_that_train_nothing_do_not_wait_for_the_learners_imports():
    save((rows := first_round())[:5], "back.csv")
    shutil.copy("job.demur", "early.demur")
    finish()
    env = os.environ | {"PYTHONPATH": str(Path(demur.__file__).parents[1])}
    said = subprocess.check_output([sys.executable, "-c", TRAINING_NOTHING], text=True, env=env)
    assert said.split() == [str(len(rows) - 5), "True", "0", "True"]


def test_the_demo_leaves_a_pool_that_people_can_label():
    assert "$ demur campaign rehearse" in CliRunner().invoke(app, ["demo"]).stdout
    started = data("start demur-demo/pool.csv -o job.demur --alpha 2%")["columns"]
    assert started["shown"] == ["digit_image", "picture"]
    assert (len(started["numbers"]), started["text"], started["categories"]) == (64, [], [])
