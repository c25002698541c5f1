"""Tables that could be misread in silence give the right answer, or are refused."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import click.core
import numpy as np
import polars as pl
import pytest

from demur import InputError, Selector, cli, decide_file, intervals_file
from demur.inputs.labels import UNKNOWN, Labels
from demur.io import text_files
from demur.io.totals import summary_row
from tests.flags import refused
from tests.pipeline.samples import (
    BATCH,
    HOLDOUT,
    labels_in_memory,
    load,
    prices,
    save,
    with_confidence,
)


def labels_of(result):
    return result.to_frame().collect()["demur_label"].to_list()


@pytest.mark.parametrize(
    "codes",
    [
        ("7.0", "7.00", "8", "9"),
        ("7.00", "7.0", "8", "9"),
        ("7", "7.0", "8", "9"),
        ("7.0", "7", "08", "V9"),
    ],
)
def test_codes_that_read_as_one_number_stay_apart(codes):
    def accepted(names):
        rng = np.random.default_rng(0)
        predicted = rng.choice([0, 2, 3], 600)
        truth = np.where((predicted == 0) & (rng.random(600) < 0.5), 1, predicted)
        names = np.array(names)
        rows = {"predicted": names[predicted], "confidence": rng.random(600), "truth": names[truth]}
        frame = pl.DataFrame(rows)
        files = save(frame, Path("h.csv")), save(frame.drop("truth"), Path("b.csv"))
        selector = Selector(rows["confidence"], rows["truth"], predicted=rows["predicted"])
        decisions = selector.decide(rows["confidence"], 0.1, predicted=rows["predicted"])
        return decide_file(*files, alpha=0.1).summary.accepted, decisions.accepted.sum()

    assert accepted(codes) == accepted(list("abcd"))


def test_which_spellings_of_a_number_are_one_label():
    assert Labels(("250.0", "401")).codes(["250.00", "250", 250]).tolist() == [UNKNOWN, 0, 0]
    assert Labels(("250.0", "038")).codes(["250", 250.0]).tolist() == [UNKNOWN, 0]
    assert Labels((0, 1)).code("1.000") == 1
    assert Labels.found_in(["0", "1"], ["0", "1", "0.0", "1.0"]).values == ("0", "1")
    assert Labels(("1", "2")).extended(["V10"]).code("1.0") == 0


@pytest.mark.parametrize("prefix", ["prob_", ".pred_", "prob.", "Score: "])
@pytest.mark.parametrize("names", [("_other_", "b", "c"), (".net", "__b", "c"), ("_a", "a", "c")])
def test_a_class_may_start_with_a_mark(prefix, names):
    spelled = dict(zip(("bird", "cat", "dog"), names, strict=True))
    columns = {f"prob_{old}": prefix + new for old, new in spelled.items()}
    holdout = HOLDOUT.rename(columns).with_columns(pl.col("label").replace(spelled))
    result = decide_file(holdout, BATCH.rename(columns), alpha=0.1)
    assert labels_of(result) == [spelled.get(label) for label in labels_in_memory()]
    unseen = holdout.filter(pl.col("label") != names[0])
    found = decide_file(unseen, BATCH.rename(columns), alpha=0.1, allow_shift=True)
    assert found.columns.classes == names


SALES = prices(60, 0).select(pl.format("shop {}", pl.int_range(60)), "prediction", "actual")


def summed(rows, caption, how="sum"):
    numbers = getattr(pl.col("prediction", "actual"), how)().round(1)
    return rows.select(pl.lit(caption, pl.String).alias(rows.columns[0]), numbers)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_a_row_of_totals_is_refused(suffix):
    totalled = save(pl.concat([SALES, summed(SALES, "Total")]), Path("t" + suffix))
    for tables in ((totalled, SALES), (SALES, totalled)):
        with pytest.raises(InputError, match=r"(line|row) 6[12]: the row sums up other rows"):
            intervals_file(*tables, alpha=0.1)


@pytest.mark.parametrize(
    ("parts", "line"),
    [
        ([SALES, summed(SALES, None)], 62),
        ([summed(SALES, "All"), SALES], 2),
        ([SALES, summed(SALES, "Average", "mean")], 62),
        ([SALES[:40], summed(SALES[:40], "North total"), SALES[40:]], 42),
        ([*[SALES] * 10, summed(pl.concat([SALES] * 10), "Grand Total")], 602),
    ],
)
def test_other_summaries_are_refused(parts, line, small_blocks):
    with pytest.raises(InputError, match=f"line {line}: the row sums up"):
        intervals_file(save(pl.concat(parts), Path("h.csv")), SALES, alpha=0.1)


def test_honest_rows_are_no_totals():
    rng = np.random.default_rng(0)
    for rows in rng.integers(4, 60, 300):
        for numbers in (rng.poisson(1, rows), rng.pareto(1, rows), rng.integers(-9, 9, rows)):
            assert summary_row(pl.DataFrame(), pl.Series(numbers, dtype=pl.Float64)) is None
    firms = pl.DataFrame({"firm": ["BP", "Eni", "Shell", "Total"], "price": [5.0, 15, 33, 60]})
    assert summary_row(firms, firms["price"]) is None
    levels = pl.DataFrame({"level": ["a", "b", "c", "Total"] * 2, "sold": [2.0, 3, 4, 9] * 2})
    assert summary_row(levels, levels["sold"]) is None


def unquoted(texts, separator):
    batch = BATCH.with_columns(BATCH["id"].clone().scatter(list(texts), list(texts.values())))
    batch.write_csv("b.txt", separator=separator, quote_style="never")
    return batch


@pytest.mark.parametrize(
    "texts",
    [
        {5: '"open', 20: 'screen 12"'},
        {5: '"open', 290: 'screen 12"'},
        {5: '"open'},
        {5: '"Hi" and "bye"'},
        {5: '"Hi" she said', 6: '"'},
    ],
)
def test_stray_quotes_between_tabs_are_text(holdout, texts, small_blocks):
    batch = unquoted(texts, "\t")
    for output in map(Path, ("out.tsv", "out.parquet")):
        decide_file(holdout, "b.txt", output, alpha=0.1)
        assert load(output)["id"].to_list() == batch["id"].to_list()
        assert load(output)["demur_label"].to_list() == labels_in_memory()


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_quote_that_takes_in_rows_is_refused(holdout, separator):
    unquoted({5: '"open', 20: 'screen 12"'}, separator)
    with pytest.raises(InputError, match=r"line 7: a cell starts with a quote, and takes in"):
        decide_file(holdout, "b.txt", alpha=0.1)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_quoted_cells_keep_their_breaks_and_separators(holdout, separator):
    text = f'a{separator}b{separator}c{separator}d{separator}e\n"f"'
    batch = BATCH.with_columns(id=pl.lit(text), site=pl.lit("two\nlines"))
    batch.write_csv("b.txt", separator=separator)
    assert decide_file(holdout, "b.txt", alpha=0.1).to_frame().collect()["id"].equals(batch["id"])


@pytest.mark.parametrize("old", ["cp1252", "utf-16"])
@pytest.mark.parametrize("form", ["{}", "h.csv={}", "./h.csv={}", "h*={}"])
def test_files_may_differ_in_encoding(old, form, monkeypatch):
    monkeypatch.setattr(text_files, "DECODED_BYTES", 101)
    batch = with_confidence(BATCH).with_columns(pl.col("predicted").replace("cat", "café"))
    holdout = with_confidence(HOLDOUT).write_csv().replace("cat", "café")
    Path("h.csv").write_text(holdout, old)
    save(batch, Path("b.csv"))
    with refused(r"h\.csv is not utf-8 text.* --encoding h\.csv=cp1252"):
        decide_file("h.csv", "b.csv", alpha=0.1)
    found = labels_of(decide_file("h.csv", "b.csv", alpha=0.1, encoding=form.format(old)))
    assert found == ["café" if label == "cat" else label for label in labels_in_memory()]


def test_no_encoding_is_suggested_for_a_file_in_two(holdout):
    text = BATCH.write_csv().replace("north", "nörd")
    Path("b.csv").write_bytes(text.encode() + "x,1,0,0,nörd\n".encode("cp1252"))
    with pytest.raises(InputError, match="UTF-8 text only in part"):
        decide_file(holdout, "b.csv", alpha=0.1)


def test_windows_leaves_patterns_to_demur(monkeypatch, capsys):
    for number, part in enumerate((HOLDOUT[:200], HOLDOUT[200:])):
        Path(f"h{number}.csv").write_text(part.write_csv().replace("north", "nörd"), "cp1252")
    Path("b.csv").write_text(BATCH.write_csv(), "utf-16")
    line = (
        "decide h*.csv b.csv --alpha 10% --score prob_* --encoding cp1252 --encoding b.csv=utf-16"
    )
    Path("prob_notes.txt").touch()
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["demur", *line.split()])
    monkeypatch.setattr(cli, "gc", SimpleNamespace(set_threshold=id, freeze=list))
    with pytest.raises(SystemExit) as stop:
        cli.main()
    assert stop.value.code == 0
    assert " of 300 rows" in capsys.readouterr().out
