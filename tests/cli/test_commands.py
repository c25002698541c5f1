import json
import os
import signal
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import polars as pl
import pytest
from click import BadParameter
from click.testing import CliRunner

from demur.cli import COMMANDS, app, progress
from demur.cli.parsing import grouping, level
from tests.pipeline.samples import (
    BATCH,
    HOLDOUT,
    SCORES,
    labels_in_memory,
    load,
    outputs,
    prices,
    save,
)

SOURCE = str(Path(__file__).parents[2] / "src")


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", SOURCE)
    save(HOLDOUT, Path("h.csv"))
    save(BATCH, Path("b.csv"))


def demur(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_decide_prints_a_summary_and_the_columns_taken():
    words = " ".join(demur("decide h.csv b.csv --alpha 10% -o out.csv").stdout.split())
    labels = labels_in_memory()
    assert load(Path("out.csv"))["demur_label"].to_list() == labels
    assert f"Accepted {sum(map(bool, labels))} of 300 rows" in words
    assert "'label' as the truth" in words


def test_groups_have_their_own_levels_and_json_is_the_whole_output():
    result = demur("decide h.csv b.csv --alpha 0.2 --group pets=cat,dog:5% --json -o out.csv")
    summary = json.loads(result.stdout)
    assert [(group["group"], group["alpha"]) for group in summary["groups"]] == [
        ("pets", 0.05),
        ("*", 0.2),
    ]
    assert summary["columns"]["scores"] == SCORES
    expected = labels_in_memory(alpha={"pets": 0.05, "*": 0.2}, by={"pets": ["cat", "dog"]})
    assert load(Path("out.csv"))["demur_label"].to_list() == expected


def test_levels_and_groups_are_read_exactly():
    assert level("0.45") == level("45%") == Fraction(9, 20)
    alpha = Fraction(1, 10)
    assert grouping(alpha, None, ["a=x:y,n:1"]) == {"by": {"a": ["x:y", "n:1"]}, "alpha": alpha}
    assert grouping(alpha, "class", ["cat:.01"]) == {
        "by": "class",
        "alpha": {"*": alpha, "cat": alpha / 10},
    }
    for text in ("0", "1", "2", "-0.1", "nan", "inf", "100%", "two", ""):
        with pytest.raises(BadParameter):
            level(text)
    for groups in (["a"], ["a=x", "a=y"], ["=x"]):
        with pytest.raises(BadParameter):
            grouping(alpha, None, groups)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("decide h.csv b.csv --alpha 2", "2%"),
        ("decide h.csv missing.csv --alpha 2%", "missing.csv"),
        ("decide b.csv b.csv --alpha 2%", "--label"),
        ("decide h.csv b.csv --alpha 2% --group a=cow", "'cow'"),
        ("decide h.csv b.csv --alpha 2% --group a:1%", "--by"),
        ("decide h.csv b.csv --alpha 2% -o out.pdf", "which format"),
        ("decide h.csv b.csv --alpha 2% -o no/out.csv", "does not exist"),
        ("decide h.csv b.csv --alpha 2% --encoding klingon", "--encoding"),
        ("sets h.csv b.csv --alpha 2% --method best", "'best'"),
        ("sets h.csv b.csv --alpha 2% --score prob_cat,prob_dog", "--logits"),
        ("intervals h.csv b.csv --alpha 2%", "--predicted"),
        ("apply h.csv b.csv", "demur rule"),
        ("check h.csv h.csv", "demur rule"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(line, message):
    result = demur(line, status=2)
    assert message in result.stderr
    assert not result.stdout
    assert sorted(os.listdir()) == ["b.csv", "h.csv"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("check saved.json h.csv", "--alpha is needed"),
        (
            "check rule.json h.csv --alpha 1%",
            "--alpha is not for a rule",
        ),
        (
            "decide saved.json b.csv --alpha 9% --by class",
            "saved.json is already calibrated, so it takes no --by",
        ),
        ("decide h.csv b.csv --alpha 9% --extra id", "h.csv: --extra is for"),
        (
            "decide b.csv h.csv --alpha 9%",
            "b.csv has no column that is plainly the truth. h.csv",
        ),
        ("sets h.csv b.csv --alpha 9% --class-weight x=2", "--class-weight names 'x'"),
        ("sets h.csv b.csv --alpha 9% --method best", "--method must"),
        ("intervals p.csv p.csv --alpha 9% --min 5 --max 1", "--min or --max must"),
        ("intervals gap.csv p.csv --alpha 9%", "gap.csv: the column 'prediction' is missing"),
        ("plan --alpha 9% --labels 1,000", "--labels must"),
    ],
)
def test_a_fault_names_the_flag_or_the_file_that_is_to_blame(line, start):
    if "saved.json" in line:
        demur("decide h.csv b.csv --alpha 10% --save saved.json")
    if "rule.json" in line:
        demur("rule h.csv --alpha 20% -o rule.json")
    rows = prices(99, 0)
    save(rows, Path("p.csv"))
    save(rows.with_columns(rows["prediction"].clone().scatter(5, None)), Path("gap.csv"))
    assert demur(line, status=2).stderr.startswith(f"Error: {start}")


def test_a_level_that_was_meant_as_the_share_right_is_doubted():
    assert "write --alpha 5%" in demur("decide h.csv b.csv --alpha 0.95").stderr


def test_a_shift_exits_with_3_and_names_the_flag():
    save(BATCH.with_columns(pl.col(SCORES) * 100), Path("b.csv"))
    assert "--allow-shift" in demur("decide h.csv b.csv --alpha 10% -o out.csv", status=3).stderr
    assert not Path("out.csv").exists()
    assert "unlike" in demur("decide h.csv b.csv --alpha 10% --allow-shift").stdout


def test_rule_apply_and_check():
    save(outputs(2000, 2), Path("h.csv"))
    rule = json.loads(
        demur("rule h.csv --alpha 10% --confidence 80% --segment site -o rule.json --json").stdout
    )
    assert rule["confidence"] == 0.8
    demur("apply rule.json b.csv -o out.parquet")
    cutoffs = {group["segment"]: group["cutoff"] for group in rule["groups"]}
    expected = BATCH.select(pl.max_horizontal(SCORES) > pl.col("site").replace_strict(cutoffs))
    assert load(Path("out.parquet"))["demur_accepted"].equals(expected.to_series())
    save(outputs(2000, 3), Path("fresh.csv"))
    demur("check rule.json fresh.csv")
    save(HOLDOUT.with_columns(pl.col("label").reverse()), Path("worse.csv"))
    assert json.loads(demur("check rule.json worse.csv --json", status=1).stdout)["passed"] is False


def test_sets_and_intervals_pass_on_their_options():
    demur("sets h.csv b.csv --alpha 60% --allow-empty --class-weight cat=2 -o out.csv")
    assert "[]" in load(Path("out.csv"))["demur_set"]
    demur("decide h.csv b.csv --alpha 5% --sets 10% --set-method aps -o out.csv")
    assert "demur_set_size" in load(Path("out.csv"))
    save(prices(200, 0), Path("p.csv"))
    demur(
        "intervals p.csv p.csv --alpha 10% --asymmetric --scale spread --min -20 "
        "--confidence 90% --save i.json -o out.parquet"
    )
    written = load(Path("out.parquet"))
    assert (
        written.select(
            pl.col("actual").cast(float).is_between("demur_lower", "demur_upper").mean()
        ).item()
        > 0.9
    )
    save(prices(200, 1), Path("fresh.csv"))
    demur("check i.json fresh.csv --alpha 10%")


def test_a_warning_is_one_line_and_a_file_cannot_steer_the_terminal():
    save(
        HOLDOUT.with_columns(HOLDOUT["label"].clone().scatter(0, "cow"), site=pl.lit("\x1b[2J")),
        Path("h.csv"),
    )
    result = demur("decide h.csv h.csv --alpha 10% --segment site")
    assert result.stderr.startswith("Warning: The model has no class for the true label 'cow'")
    assert "\x1b" not in result.output


def test_the_demo_controls_the_error_and_overwrites_only_its_own_files():
    lines = demur("demo").stdout.splitlines()
    assert any(line.startswith("$ demur decide") for line in lines)
    bare, abstaining = (float(line.split()[-1].rstrip("%")) for line in lines[-2:])
    assert abstaining < 3 < 5 < bare
    Path("batch.csv").write_text("mine")
    assert "overwrite" in demur("demo .", status=2).stderr


def test_progress_shows_speed_and_time_left_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert not demur("decide h.csv b.csv --alpha 10%").stderr
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress_bar() as advance:
        advance("Counting", 1500, 0.5)
    shown = capsys.readouterr().err
    assert all(words in shown for words in ("1,500 rows", "a second", "left"))


def test_help_imports_nothing_heavy():
    code = "import sys, demur.cli; print({'numpy', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    for name in COMMANDS:
        assert "Usage" in demur(f"{name.replace('_', ' ')} --help").stdout


def test_a_small_run_imports_only_what_it_needs():
    others = "numba scipy sklearn pyarrow pandas rich jinja2 xlsxwriter demur.flagging demur.sets"
    code = "import sys; from demur.cli import app; app(sys.argv[1:], standalone_mode=False);"
    code += f"print([name for name in {others.split()} if name in sys.modules])"
    line = [sys.executable, "-c", code, "decide", "h.csv", "b.csv", "--alpha", "10%", "-o", "o.csv"]
    environment = os.environ | {"DEMUR_COMPILE": "auto"}
    assert subprocess.check_output(line, text=True, env=environment).endswith("o.csv\n[]\n")


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize("sign", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_leaves_no_output(sign):
    save(pl.concat([BATCH] * 40), Path("b.csv"))
    # Python itself loses a Ctrl-C that comes while it imports pyexpat.
    start = "import pyexpat, xml.etree.ElementTree; from demur.cli import main; main()"
    line = [
        sys.executable,
        "-c",
        start,
        *["decide", "h.csv", "b.csv", "--alpha", "10%", "-o", "out.xlsx"],
    ]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process:
        while not list(Path().glob(".*.partial")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(getattr(signal, sign))
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == (-9 if sign == "SIGKILL" else 128 + getattr(signal, sign))
    assert not list(Path().glob("out*" if sign == "SIGKILL" else "*out*"))


def test_a_draft_whose_block_was_never_entered_is_cleared_away():
    code = "import ctypes; from demur.base.atomic import replacing; held = replacing('out.csv');"
    code += "held.__enter__(); ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not list(Path().glob("*out*"))


@pytest.mark.parametrize(
    "losing",
    [
        "ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGTERM))()",
        "with contextlib.suppress(SystemExit): signal.raise_signal(signal.SIGTERM)",
    ],
)
def test_a_signal_whose_exception_is_lost_still_stops_the_command(losing):
    script = (
        "import contextlib, ctypes, signal, time\n"
        "from demur.cli.running import reporting_faults\n"
        "with reporting_faults():\n"
        f"    {losing}\n"
        "    for _ in range(1000): time.sleep(0.01)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, b"")


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize(("before", "status"), [("SIG_DFL", 129), ("SIG_IGN", 0)])
def test_a_second_hangup_lets_the_clearing_finish_and_nohup_holds(before, status):
    script = (
        "from signal import *\n"
        "from demur.cli.running import reporting_faults\n"
        f"signal(SIGHUP, {before})\n"
        "with reporting_faults():\n"
        "    try: raise_signal(SIGHUP)\n"
        "    finally: raise_signal(SIGHUP); print('cleared')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (status, b"cleared\n")


@pytest.mark.skipif(os.name != "posix", reason="resource limits")
@pytest.mark.parametrize("target", ["csv", "parquet", "xlsx"])
def test_a_full_disk_is_one_message_and_no_output(target):
    import resource

    demur(f"decide h.csv b.csv --alpha 10% -o first.{target}")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        result = demur(f"decide h.csv b.csv --alpha 10% -o out.{target}", status=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"Cannot write out.{target}" in result.stderr
    assert not list(Path().glob("*out*"))
