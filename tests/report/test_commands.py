import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from demur.cli import app
from tests.review.sheets import answered, save


def demur(line, status=0):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def test_from_an_unlabelled_batch_to_final_labels(truth):
    planned = demur("plan --alpha 10% --by class --batch batch.csv --sample 200 -o sample.xlsx")
    assert "each of the 4 groups takes at least 36 labels" in planned
    demur(f"merge batch.csv {save(answered(truth, 'sample.xlsx'))} -o pilot.csv --rest rest.csv")
    planned = json.loads(demur("plan pilot.csv --alpha 10% --labels 100,400 --json"))
    assert [record["labels"] for record in planned["acceptance"]] == [100, 400]
    assert "Wrote r.html" in demur("decide pilot.csv rest.csv --alpha 10% -o d.csv --report r.html")
    assert "can be accepted" in Path("r.html").read_text("utf-8")
    assert "an audit of 30" in demur("review d.csv -o review.xlsx --audit 30 --columns id")
    merged = json.loads(demur(f"merge d.csv {save(answered(truth))} -o labels.csv --json"))
    assert (merged["rows"], merged["unlabelled"], merged["audits"][0]["answered"]) == (200, 0, 30)
    assert "a random sample of 30 rows" in demur("decide labels.csv batch.csv --alpha 10%")


def test_a_plan_needs_no_file():
    assert "at least 49 labels" in demur("plan --alpha 2%")
    assert "each of the 77 groups" in demur("plan --alpha 2% --by class --classes 77")
    assert "critical 1% 99" in demur("plan --alpha 5% --group critical=cat,dog:1%")


@pytest.mark.parametrize("command", ["rule holdout.csv", "sets holdout.csv batch.csv"])
def test_a_report_is_named_in_the_json(truth, command):
    assert json.loads(demur(f"{command} --alpha 10% --report r.html --json"))["report"] == "r.html"
    assert "The promise." in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan", "--alpha 0.02"),
        ("plan --alpha 2% --by class", "--classes"),
        ("plan --sample 5 --batch batch.csv", "all three"),
        ("plan --sample 401 --batch batch.csv -o out.xlsx", "too few for a sample"),
        ("decide holdout.csv batch.csv --alpha 2% -o out.csv --report no/r.html", "does not exist"),
        ("intervals holdout.csv batch.csv --alpha 2% -o out.csv --report batch.csv", ".html"),
        ("merge batch.csv holdout.csv -o out.csv", "no column 'row_key'"),
    ],
)
def test_bad_usage_is_named_before_anything_is_written(truth, line, message):
    assert message in demur(line, status=2)
    assert not list(Path().glob("out*"))
