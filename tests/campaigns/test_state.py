"""The campaign's file: where its pool is, what changes it, and what a kill leaves."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import demur
from demur.answers.store import AnswerStore
from tests.campaigns.pools import (
    POOL,
    SCORES,
    TEXTS,
    data,
    filled,
    first_round,
    read,
    run,
    save,
    start,
)

RICH = POOL.with_columns(
    text=pl.Series(TEXTS),
    whole=(pl.col("id") % 7).cast(float),
    third=pl.when(pl.col("id") > 3).then(pl.col("x_a") / 3),
    urgent=pl.col("id") % 2 == 0,
    **SCORES,
)


@pytest.mark.parametrize(
    "line", ["status {}", "next {} -o r.csv", "answer {} pool.csv", "export {} -o l.csv"]
)
def test_no_command_makes_or_changes_a_file_that_is_no_campaign(line):
    assert "no campaign at" in run(line.format("job.demur"), 2)
    Path("empty").touch()
    for name in ("empty", "pool.csv"):
        assert "not a campaign's file" in run(line.format(name), 2)
    assert (sorted(map(str, Path().iterdir())), Path("empty").read_text()) == (
        ["empty", "pool.csv"],
        "",
    )


def test_start_replaces_nothing_and_leaves_nothing_when_it_fails():
    for fault in ("", "--alpha 5% --embed nowhere", "--alpha 5% --text lacking", "--recall 90%"):
        run(f"start pool.csv -o job.demur {fault}", 2)
    assert [path.name for path in Path().iterdir()] == ["pool.csv"]
    start()
    before = Path("job.demur").read_bytes()
    assert "never replaces" in run("start pool.csv -o job.demur --alpha 1%", 2)
    assert Path("job.demur").read_bytes() == before


def test_the_pool_is_found_after_a_move():
    Path("old").mkdir()
    run(f"start {Path('pool.csv').rename('old/pool.csv')} -o old/job.demur --alpha 5%")
    Path("old").rename("new")
    run("next new/job.demur -o round.csv")
    Path("new/pool.csv").rename("moved.csv")
    assert "--pool" in run("next new/job.demur -o round.csv", 2)
    run("next new/job.demur -o round.csv --pool moved.csv")
    Path("new/job.demur").rename("job.demur")
    run("export job.demur -o labels.csv")


def test_a_pattern_passes_over_the_campaigns_own_files_but_not_a_new_part():
    Path("pool.csv").unlink()
    POOL[:100].write_csv("a.csv")
    POOL[100:].select("x_b", "x_a", "id").write_csv("b.csv")
    run("start '*.csv' -o job.demur --alpha 5%")
    run("next job.demur -o round.csv")
    run("export job.demur -o labels.csv")
    run("export job.demur -o labels.csv")
    assert pl.read_csv("labels.csv")[POOL.columns].equals(POOL)
    POOL[:1].write_csv("c.csv")
    assert "301 rows" in run("next job.demur -o round.csv", 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pool: pool.reverse(), "edited or sorted"),
        (lambda pool: pool[1:], "299 rows"),
        (lambda pool: pool.with_columns(pool["id"].clone().scatter(5, 999)), "cells of 'id'"),
        (lambda pool: pool.with_columns(pl.col("x_a") + 0.001), "cells of 'x_a'"),
        (lambda pool: pool.drop("id"), "lacks the column 'id'"),
        (lambda pool: pool.with_columns(more=1), "gained the column 'more'"),
    ],
)
def test_a_changed_pool_is_refused(change, cause):
    start()
    change(POOL).write_csv("pool.csv")
    for line in ("next job.demur", "export job.demur", "predict job.demur pool.csv"):
        assert cause in run(f"{line} -o out.csv", 2)
    assert not Path("out.csv").exists()


def test_a_pool_that_was_only_saved_again_is_the_same():
    RICH.write_csv("pool.csv")
    back = save(first_round(), "back.csv")
    RICH.write_parquet("pool.parquet")
    RICH.write_ndjson("pool.jsonl")
    RICH.write_excel("pool.xlsx")
    as_excel = RICH.with_columns(
        pl.col("whole").cast(int),
        pl.col("third").round_sig_figs(15),
        pl.col("urgent").cast(str).str.to_uppercase(),
    )
    style = {"separator": ";", "decimal_comma": True, "line_terminator": "\r\n"}
    as_excel[RICH.columns[::-1]].write_csv("excel.csv", include_bom=True, **style)
    for name in ("pool.parquet", "pool.jsonl", "pool.xlsx", "excel.csv"):
        run(f"next job.demur -o round.csv --pool {name}")
    assert data(f"answer job.demur {back}")["waiting"] == 0


def test_a_frame_is_given_again():
    demur.campaign_start_file(POOL, "job.demur", alpha=0.05)
    assert "was a frame" in run("next job.demur -o round.csv", 2)
    opened = demur.open_campaign("job.demur", pool=POOL.to_pandas())
    assert opened.rows([7, 2])["id"].to_list() == ["7", "2"]


# Stops a command at its nth statement of SQL or rename, for every n, and copies what is on disk.
# The copy is what a kill would leave, with any journal. The last run is killed outright.
KILLED = """
import json, os, pathlib, shutil, signal, sqlite3, sys
from demur.cli import main
from tests.labelling.pools import lighten_learner
lighten_learner()
moments = []
def moment(statement):
    if not statement.lstrip().startswith(("SELECT", "--")) and statement[:20] != moment.last:
        moment.last = statement[:20]
        moments.append(shutil.copytree(".", f"../{len(moments):03}"))
moment.last = ""
def connect(*values, connect=sqlite3.connect, **options):
    (database := connect(*values, **options)).set_trace_callback(moment)
    return database
def replace(draft, target):
    os.kill(os.getpid(), signal.SIGKILL)
sqlite3.connect, pathlib.Path.replace = connect, replace
for line in json.loads(sys.argv[1]):
    sys.argv[1:] = ["campaign", *line.split()]
    try:
        main()
    except SystemExit as end:
        assert not end.code
"""


def killed(*lines):
    """Run commands in a copy of this folder, and return the folder as it was at each moment."""
    shutil.copytree(".", "moments/last", ignore=shutil.ignore_patterns("moments"))
    folders = Path(demur.__file__).parents[1], Path(__file__).parents[2]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    command = [sys.executable, "-c", KILLED, json.dumps(lines)]
    assert subprocess.run(command, cwd="moments/last", env=env, check=False).returncode == -9
    return sorted(Path("moments").iterdir())


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_a_kill_loses_no_answer_and_draws_no_second_audit():
    start()
    while True:
        run("next job.demur -o round.csv")
        if (status := data("status job.demur"))["phase"] == "audit":
            break
        shutil.copy("job.demur", "unanswered.demur")
        run(f"answer job.demur {save(filled('round.csv'), 'round.csv')}")
        shutil.copy("round.csv", "back.csv")
    audit = read("round.csv")
    shutil.copy("unanswered.demur", "job.demur")
    saved = data("status job.demur")["asked"]
    moments = killed("answer job.demur back.csv", "next job.demur -o new.csv")
    counts = [data(f"status {folder}/job.demur")["asked"] for folder in moments]
    assert (set(counts), counts) == ({saved, status["asked"]}, sorted(counts))
    assert len(moments) > 10
    for folder in moments:
        assert not (folder / "new.csv").exists()
        run(f"answer {folder}/job.demur back.csv")
        run(f"next {folder}/job.demur -o {folder}/new.csv")
        assert read(f"{folder}/new.csv") == audit
        assert data(f"status {folder}/job.demur") == status


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_a_killed_start_leaves_no_campaign():
    moments = killed("start pool.csv -o job.demur --alpha 5%")
    assert not any((folder / "job.demur").exists() for folder in moments)


def test_opening_a_campaign_keeps_the_locks_that_this_process_has_on_it():
    start()
    write = "import sqlite3; sqlite3.connect('job.demur', timeout=0).execute('BEGIN IMMEDIATE')"
    with closing(AnswerStore("job.demur")) as store, store.transaction():
        demur.campaign_status_file("job.demur")
        assert (
            b"locked" in subprocess.run([sys.executable, "-c", write], capture_output=True).stderr
        )
