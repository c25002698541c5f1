"""The output keeps every cell, and appears whole or not at all."""

import json
import os
from contextlib import nullcontext, suppress
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import Mock

import openpyxl
import polars as pl
import pytest

from demur import InputError, decide_file, intervals_file
from demur.io import workbook
from demur.io.parts import Parts
from demur.io.writing import write_table
from tests.pipeline.samples import (
    BATCH,
    HOLDOUT,
    labels_in_memory,
    load,
    prices,
    save,
    with_confidence,
)

ODD_CELLS = [
    "00123",
    "None",
    "NA",
    "1234567890123456789",
    "=1+1",
    "<script>",
    "O'Brien",
    'a,"b"\nc',
    "<r>x</r>",
    " 1e5 ",
]


def cells_of(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


@pytest.mark.parametrize("target", ["csv", "tsv", "parquet", "jsonl", "xlsx"])
def test_cells_are_copied_as_they_were(holdout, target):
    batch = save(BATCH[: len(ODD_CELLS)].with_columns(id=pl.Series(ODD_CELLS)), Path("b.csv"))
    decide_file(holdout, batch, f"out.{target}", alpha=0.1)
    assert load(Path(f"out.{target}"))["id"].to_list() == ODD_CELLS
    if target == "xlsx":
        assert {row[0].data_type for row in cells_of("out.xlsx")} == {"s"}


def test_lines_of_csv_are_kept_and_added_labels_are_quoted():
    names = {"cat": 'cat, "tabby"'}
    held, batch = (
        with_confidence(f).with_columns(pl.col(pl.String).replace(names)) for f in (HOLDOUT, BATCH)
    )
    batch.write_csv("b.csv", float_precision=6, quote_style="non_numeric")
    decide_file(held, "b.csv", "out.csv", alpha=0.1)
    before, after = (Path(name).read_text().splitlines()[1:] for name in ("b.csv", "out.csv"))
    assert all(new.startswith(old + ",") for old, new in zip(before, after, strict=True))
    assert load(Path("out.csv"))["demur_label"].to_list() == [
        names.get(x, x) for x in labels_in_memory()
    ]


def test_a_european_csv_comes_back_as_one(holdout):
    BATCH.write_csv("b.csv", separator=";", decimal_comma=True, include_bom=True)
    decide_file(holdout, "b.csv", "out.csv", alpha=0.1)
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfid;")
    assert pl.read_csv("out.csv", separator=";", decimal_comma=True)[
        "demur_q_value"
    ].dtype.is_float()


def test_json_rows_pass_through_whole(holdout, small_blocks):
    rows = [row | {"id": number} for number, row in enumerate(BATCH.to_dicts())]
    rows[5]["prob_cat"] = str(rows[5]["prob_cat"])
    rows[200] |= {"id": "text", "late": {"a": [1, "b"]}, "long": 10**25}
    Path("b.jsonl").write_text("".join(json.dumps(row) + "\r\n" for row in [*rows, {}]) + "\n")
    decide_file(holdout, "b.jsonl", "out.jsonl", alpha=0.1)
    written = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [{k: v for k, v in row.items() if "demur" not in k} for row in written] == [*rows, {}]
    assert [row["demur_label"] for row in written] == [*labels_in_memory(), None]
    for name in ("out.csv", "out.parquet"):
        decide_file(holdout, "b.jsonl", name, alpha=0.1)
        table = load(Path(name))["id", "late", "long"]
        assert table.rows()[199:201] == [
            ("199", None, None),
            ("text", '{"a":[1,"b"]}', str(10**25)),
        ]


def test_infinite_bounds_are_text_where_the_format_has_no_infinity():
    for name in ("out.jsonl", "out.xlsx", "out.csv"):
        intervals_file(prices(5, 0), prices(3, 1), name, alpha=0.1)
        assert load(Path(name))["demur_lower", "demur_upper"].row(0) == ("-inf", "inf")


def test_types_that_csv_json_and_excel_lack():
    frame = pl.DataFrame(
        {
            "long": [2**62 + 1],
            "day": [date(2026, 3, 1)],
            "list": [[1, 2]],
            "bytes": [b"hi"],
            "wait": [timedelta(1)],
            "none": [None],
        }
    ).with_columns(small=pl.lit(0.1, pl.Float32), kind=pl.lit("a", pl.Categorical))
    for name in ("out.xlsx", "out.csv", "out.jsonl"):
        write_table(name, None, dict(frame.schema), len(frame), [frame])
    values = [cell.value for cell in cells_of("out.xlsx")[1]]
    assert values[:1] + values[2:] == [str(2**62 + 1), "[1,2]", "aGk=", "P1D", None, 0.1, "a"]
    assert values[1].date() == date(2026, 3, 1)
    assert load(Path("out.csv")).row(0) == (
        str(2**62 + 1),
        "2026-03-01",
        "[1,2]",
        "aGk=",
        "P1D",
        None,
        "0.1",
        "a",
    )
    row = json.loads(Path("out.jsonl").read_text())
    assert (row["long"], row["list"], row["none"], row["small"]) == (2**62 + 1, [1, 2], None, 0.1)


def test_what_excel_cannot_hold_is_refused(holdout, monkeypatch):
    with pytest.raises(InputError, match="32,767"):
        decide_file(holdout, BATCH.with_columns(id=pl.lit("x" * 40_000)), "out.xlsx", alpha=0.1)
    monkeypatch.setattr(workbook, "MOST_ROWS", 299)
    with pytest.raises(InputError, match="at most 299 rows"):
        decide_file(holdout, BATCH, "out.xlsx", alpha=0.1)
    assert list(Path().iterdir()) == [holdout]


def test_inputs_are_never_overwritten(holdout):
    batch = save(BATCH, Path("b.csv"))
    os.link(batch, "link.csv")
    for output in (holdout, "./b.csv", "link.csv"):
        with pytest.raises(InputError, match="also an input"):
            decide_file(holdout, batch, output, alpha=0.1)
    with pytest.raises(InputError, match=r"also an input|\.json"):
        decide_file(holdout, batch, alpha=0.1, save=holdout)
    decide_file(holdout, batch, "out.csv", alpha=0.1)
    with pytest.raises(InputError, match="already has a column 'demur_accepted'"):
        decide_file(holdout, "out.csv", "again.csv", alpha=0.1)


@pytest.mark.parametrize("target", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_run_that_stops_leaves_the_old_output(holdout, target, fault, small_blocks):
    output = Path(f"out.{target}")
    output.write_text("old")

    def stop(stage, rows, share):
        if stage == "Writing":
            raise fault

    with pytest.raises(type(fault)):
        decide_file(holdout, BATCH, output, alpha=0.1, progress=stop)
    assert output.read_text() == "old"
    assert sorted(Path().iterdir()) == [holdout, output]


@pytest.mark.parametrize("when", ["Counting", "Writing"])
def test_a_file_that_changes_is_an_error(holdout, when, small_blocks):
    batch = save(BATCH, Path("b.csv"))

    def edit(stage, rows, share):
        if stage == when:
            with batch.open("r+b") as file:
                file.seek(-3, os.SEEK_END)
                file.write(b"x")

    with pytest.raises(InputError, match=r"b\.csv changed"):
        decide_file(holdout, batch, "out.parquet", alpha=0.1, progress=edit)
    assert not Path("out.parquet").exists()


def test_a_lazy_frame_that_changes_is_an_error(holdout):
    with pytest.raises(InputError, match="same rows each time"):
        decide_file(
            holdout,
            BATCH.lazy().with_columns(pl.col("prob_cat") + pl.col("prob_dog").shuffle() * 1e-9),
            "out.csv",
            alpha=0.1,
        )


def test_a_folder_gets_a_part_for_each_file_and_then_a_manifest(holdout):
    batch = [save(BATCH[:100], Path("a.csv")), save(BATCH[100:], Path("b.csv"))]

    def stop(stage, rows, share):
        if stage == "Writing" and rows == 200:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        decide_file(holdout, batch, "out/", alpha=0.1, progress=stop)
    assert not list(Path("out").iterdir())
    decide_file(holdout, batch, "out/*.parquet", alpha=0.1)
    manifest = json.loads(Path("out/_manifest.json").read_text())
    assert [(part["source"], part["rows"]) for part in manifest["parts"]] == [
        ("a.csv", 100),
        ("b.csv", 200),
    ]
    assert pl.read_parquet("out/*.parquet")["demur_label"].to_list() == labels_in_memory()
    with pytest.raises(InputError, match="not empty"):
        decide_file(holdout, batch, "out", alpha=0.1)


@pytest.mark.parametrize("when", ["Counting", "Writing"])
def test_of_two_runs_into_one_folder_one_is_refused_and_harms_nothing(holdout, when):
    second = []

    def overtake(stage, rows, share):
        if stage == when:
            with suppress(InputError):
                second.append(decide_file(holdout, BATCH[:50], "out/", alpha=0.1))

    with pytest.raises(InputError, match="not empty") if when == "Counting" else nullcontext():
        decide_file(holdout, BATCH, "out/", alpha=0.1, progress=overtake)
    assert len(second) == (when == "Counting")
    files = sorted(path.name for path in Path("out").iterdir())
    assert files == ["_demur.json", "_manifest.json", "part-000000.parquet"]
    rows = [json.loads(Path("out", name).read_text())["rows"] for name in files[:2]]
    assert rows == [len(load(Path("out", files[2])))] * 2 == [50 if second else 300] * 2


def test_a_folder_whose_manifest_cannot_be_written_is_left_empty(holdout, monkeypatch):
    monkeypatch.setattr(Parts, "write_manifest", Mock(side_effect=OSError("full")))
    with pytest.raises(OSError, match="full"):
        decide_file(holdout, BATCH, "out/", alpha=0.1)
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize("output", ["out.xlsx", "out/*.xlsx"])
def test_the_added_columns_count_towards_the_width_of_a_sheet(holdout, output, monkeypatch):
    width = len(decide_file(holdout, BATCH, alpha=0.1).to_frame().collect_schema())
    monkeypatch.setattr(workbook, "MOST_COLUMNS", width - 1)
    with pytest.raises(InputError, match=f"{width - 1} columns"):
        decide_file(holdout, BATCH, output, alpha=0.1)
    assert not list(Path().rglob("*.xlsx*"))
    monkeypatch.setattr(workbook, "MOST_COLUMNS", width)
    decide_file(holdout, BATCH, output, alpha=0.1)


def test_an_emoji_counts_twice_towards_the_length_of_a_cell():
    def write(text):
        write_table("out.xlsx", None, {"a": pl.String()}, 1, [pl.DataFrame({"a": [text]})])

    for longest in ("😀" * 16_383 + "x", "語" * 32_767):
        write(longest)
        assert cells_of("out.xlsx")[1][0].value == longest
        with pytest.raises(InputError, match="32,768 characters"):
            write(longest + "x")
