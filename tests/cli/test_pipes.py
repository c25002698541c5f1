"""Standard input and output, and other pipes."""

import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from demur import decide_file
from demur.cli import app
from tests.pipeline.samples import BATCH, HOLDOUT, labels_in_memory, outputs, save

DECIDE = ["decide", "--alpha", "10%"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    save(HOLDOUT, Path("h.csv"))


def demur(*arguments, piped=None):
    return CliRunner().invoke(app, arguments, input=piped)


def written(method, frame=BATCH, **style):
    getattr(frame, method)(buffer := io.BytesIO(), **style)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("piped", "read"),
    [
        (written("write_csv"), pl.read_csv),
        (gzip.compress(written("write_csv")), pl.read_csv),
        (written("write_csv", separator="\t"), lambda text: pl.read_csv(text, separator="\t")),
        (written("write_ndjson"), pl.read_ndjson),
        (written("write_json"), lambda text: pl.DataFrame(json.loads(text))),
        (written("write_parquet"), pl.read_csv),
        (written("write_ipc_stream"), pl.read_csv),
        (written("write_excel"), pl.read_csv),
    ],
    ids=["csv", "gzip", "tsv", "jsonl", "json", "parquet", "arrow", "excel"],
)
def test_a_batch_goes_through_in_its_own_text_format(piped, read):
    result = demur(*DECIDE, "h.csv", "-", "-o", "-", piped=piped)
    assert read(result.stdout_bytes)["demur_label"].to_list() == labels_in_memory()
    assert result.stderr.startswith("Accepted")
    assert sorted(path.name for path in Path().iterdir()) == ["h.csv", "temporary"]


def test_the_holdout_may_be_piped():
    save(BATCH, Path("b.csv"))
    result = demur(*DECIDE, "-", "b.csv", "--json", piped=written("write_csv", HOLDOUT))
    assert json.loads(result.stdout)["accepted"] == sum(map(bool, labels_in_memory()))


@pytest.mark.parametrize(
    ("tables", "piped", "fault"),
    [
        (["-", "-"], b"a\n", "given twice"),
        (["h.csv", "-"], b"", "Nothing came from standard input"),
        (["h.csv", "-"], written("write_csv") + b"1,high,0,0,x\n", "standard input, line 302"),
    ],
    ids=["twice", "empty", "bad"],
)
def test_a_fault_prints_no_table(tables, piped, fault):
    result = demur(*DECIDE, *tables, "-o", "-", piped=piped)
    assert (result.exit_code, result.stdout) == (2, "")
    assert fault in result.stderr


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_read_anew_each_time():
    os.mkfifo("pipe")
    for rows in 300, 200:
        text = written("write_csv", BATCH[:rows])
        threading.Thread(target=Path("pipe").write_bytes, args=[text], daemon=True).start()
        assert decide_file("h.csv", "pipe", alpha=0.1).to_frame().collect().height == rows


def test_a_closed_pipe_ends_quietly_and_leaves_nothing():
    process = subprocess.Popen(
        [sys.executable, "-m", "demur.cli", *DECIDE, "h.csv", "-", "-o", "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": tempfile.gettempdir()},
    )
    with process:
        process.stdout.close()
        process.stdin.write(written("write_csv", outputs(3000, 2).drop("label")))
        process.stdin.close()
        said = process.stderr.read().decode()
    assert process.returncode == 0
    assert said.startswith("Accepted")
    assert "Error" not in said
    assert not any(Path("temporary").iterdir())
