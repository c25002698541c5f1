"""Weights for decisions, on files."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import demur
from demur.cli import app
from tests.selection.test_weights import shifted, two_classes


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def accepted():
    return pl.read_csv("out.csv")["demur_accepted"].to_list()


def test_classes_are_weighed_as_in_memory():
    random = np.random.default_rng(0)
    y, truth = np.repeat([0, 1], 800), (random.random(1500) < 0.1).astype(int)
    scores, batch = two_classes(random, y), two_classes(random, truth)
    for name, own, labels in ("h.csv", scores, y), ("b.csv", batch, truth):
        table = pl.DataFrame(own, ["prob_0", "prob_1"])
        table.with_columns(truth=labels, w=1 - 0.9 * labels).write_csv(name)
    pl.read_csv("b.csv").drop("truth", "w").write_csv("new.csv")
    decide = "decide h.csv new.csv --alpha 10% --by class -o out.csv"
    run(decide, status=3)
    plain = demur.Selector(scores, y, by="class")
    for flags, selector in (
        ("--class-weight 1=0.1", demur.Selector(scores, y, by="class", weights={0: 1, 1: 0.1})),
        ("--weight w", demur.Selector(scores, y, by="class", weights={0: 1, 1: 0.1})),
        ("--class-share 1=10%", demur.Selector(scores, y, by="class", class_shares={1: 0.1})),
        ("--estimate-shares", plain.estimate_shares(batch)),
    ):
        printed = run(f"{decide} {flags} --save saved.json")
        assert accepted() == selector.decide(batch, 0.1).accepted.tolist()
        assert f"{len(selector.holdout.score)} of the hold-out's 1,600 rows count" in printed
        assert ("only approximate" in printed) == ("estimate" in flags)
        run("check saved.json b.csv --alpha 10%")
    assert json.loads(Path("out.csv.demur.json").read_text())["most_wrong"] is None
    assert "takes no --class-share" in run("rule saved.json --alpha 9% --class-share 1=5%", 2)
    assert "--class-weight names '7'" in run(f"{decide} --class-weight 7=2", 2)
    assert "not both" in run(f"{decide} --class-weight 1=2 --weight w", 2)


def test_a_weight_for_each_row_needs_the_batchs_or_a_bound():
    random, names = np.random.default_rng(1), ["confidence", "correct", "w"]
    holdout, batch = shifted(random, 3000, 0), shifted(random, 800, 0.8)
    pl.DataFrame(holdout, names).write_csv("h.csv")
    pl.DataFrame(batch, names).drop("correct").write_csv("b.csv")
    pl.DataFrame(batch, names).select("confidence").write_csv("bare.csv")
    selector = demur.Selector(holdout[0], correct=holdout[1], weights=holdout[2])

    run("decide h.csv b.csv --alpha 10% --weight w -o out.csv --report page.html")
    assert accepted() == selector.decide(batch[0], 0.1, weights=batch[2]).accepted.tolist()
    page = Path("page.html").read_text()
    assert "The weights are true" in page
    assert "Left for review, as heavier" in page
    run("rule h.csv --alpha 20% --weight w -o rule.json")
    run("apply rule.json b.csv -o out.csv")
    assert accepted() == selector.rule(0.2).decide(batch[0], weights=batch[2]).accepted.tolist()

    assert "--max-weight" in run("decide h.csv bare.csv --alpha 10% --weight w", 2)
    assert "line" in run("decide h.csv bare.csv --alpha 10% --weight w --max-weight 2", 2)
    printed = run("decide h.csv bare.csv --alpha 10% --weight w --max-weight 40")
    assert "The bound on a weight is 40." in printed
