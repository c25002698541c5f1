import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import demur
from demur.cli import app


def week(seed, rows=300, worse=0.0, digits=9):
    rng = np.random.default_rng(seed)
    sure = (0.5 + rng.beta(4, 0.7, rows) / 2).round(digits)
    truth = np.where(rng.random(rows) < sure - worse, "a", "b")
    return pl.DataFrame({"prob_a": sure, "prob_b": 1 - sure, "truth": truth})


def watch(*tables, saved="rule.json", **options):
    return demur.monitor_file(saved, list(tables), state="watch.json", **options)


@pytest.fixture(autouse=True)
def rule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demur.rule_file(week(0, 1000), "rule.json", alpha=0.05)
    for number in 1, 2:
        week(number).write_csv(f"week{number}.csv")


def test_one_run_a_week_is_one_run_on_all_weeks():
    assert watch("week1.csv").is_new
    weekly = watch("week*.csv")
    assert (weekly.new_rows, weekly.repeated_rows, weekly.monitor.rows) == (300, 300, 600)
    whole = demur.monitor_file("rule.json", "week*.csv", state="other.json")
    assert demur.load("watch.json").evidence == whole.monitor.evidence != 1


@pytest.mark.parametrize("digits", [1, 9])
def test_a_table_counts_once_however_it_is_named_sorted_or_grown(digits):
    rows = week(3, digits=digits)
    rows.write_csv("log.csv")
    rows.sort("truth").write_csv("sorted.csv")
    assert watch("log.csv", "sorted.csv").new_rows == 300
    before = Path("watch.json").read_bytes()
    assert "Passed over 300 rows" in str(watch("log.csv"))
    assert Path("watch.json").read_bytes() == before
    pl.concat([rows, week(4, 50, digits=digits)]).write_csv("export.csv")
    assert watch("export.csv").new_rows == 50
    assert watch(week(5, digits=digits)).monitor.rows == 650


def test_a_short_table_is_known_only_whole_or_by_its_name():
    week(3, 2).write_csv("log.csv")
    watch("log.csv")
    longer = pl.concat([week(3, 2), week(4, 3)])
    longer.write_csv("log.csv")
    assert watch("log.csv").new_rows == 3
    assert watch(pl.concat([week(3, 2), week(5, 3)])).new_rows == 5


@pytest.mark.parametrize("earlier", [week(0, 1000), week(1)])
def test_an_overlap_is_refused_and_nothing_is_counted(earlier):
    watch("week1.csv")
    with pytest.raises(demur.InputError, match="just the scores of rows"):
        watch("week2.csv", pl.concat([earlier.tail(150), week(3, 150)]))
    assert demur.load("watch.json").rows == 300


def test_a_table_sorted_by_its_errors_raises_no_alarm():
    rows = week(3, 1000).sort("truth", descending=True)
    as_sorted = demur.Monitor(demur.load("rule.json"))
    assert as_sorted.update(rows.drop("truth").to_numpy(), rows["truth"]).alarm
    assert watch(rows).passed


def test_the_state_belongs_to_one_holdout_and_one_level():
    watch("week1.csv", false_alarm=0.05)
    other = demur.rule_file(week(9), alpha=0.05).calibrated
    with pytest.raises(demur.InputError, match="another hold-out"):
        watch("week2.csv", saved=other)
    with pytest.raises(demur.InputError, match="cannot change"):
        watch("week2.csv", false_alarm=0.5)
    with pytest.raises(demur.InputError, match="is a Rule, not a Monitor"):
        demur.monitor_file(other, "week2.csv", state="rule.json")
    assert watch("week2.csv").monitor.false_alarm == 0.05


def test_a_fault_is_placed_in_its_own_table():
    rows = week(3).with_columns(pl.Series("truth", ["a"] * 299 + [None]))
    rows.write_csv("week3.csv")
    with pytest.raises(demur.InputError, match=r"week3\.csv.*301"):
        watch("week*.csv")
    assert not Path("watch.json").exists()


def test_intervals_with_two_tails_are_watched():
    rng = np.random.default_rng(0)
    predictor = demur.IntervalPredictor(np.zeros(500), rng.normal(size=500), symmetric=False)
    same, wider = (
        pl.DataFrame({"prediction": 0.0, "truth": rng.normal(0, size, 200)}) for size in (1, 3)
    )
    assert watch(same, saved=predictor).passed
    assert not watch(wider, saved=predictor).passed


def test_the_exit_status_is_1_from_the_alarm_on():
    week(3, worse=0.3).write_csv("worse.csv")
    runs = [
        CliRunner().invoke(app, ["monitor", "rule.json", name, "--state", "watch.json", "--json"])
        for name in ("week1.csv", "worse.csv", "worse.csv", "week2.csv")
    ]
    assert [run.exit_code for run in runs] == [0, 1, 1, 1]
    assert 300 < json.loads(runs[-1].stdout)["alarm_row"] < 600
