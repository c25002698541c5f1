import csv
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pytest

import demur
from demur.answers.votes import Answer
from demur.io.source import ReadOptions
from demur.review.handout import write_sheet
from demur.review.returned import Returns, read_returned
from demur.review.rows import Handout, Key
from demur.review.sheet import Sheet
from tests.review.sheets import save, text

KEYS = [str(Key.of(Handout("c", "abc123", 1, 0), row, "")) for row in range(3)]


def campaign_sheet(classes):
    return Sheet(KEYS, pl.DataFrame({"text": [*"xyz"]}), pl.DataFrame(), classes, [])


def answers(*files, classes=()):
    read = [each for file in files for each in read_returned(file, ReadOptions())]
    return Returns(read).answers(classes)


@pytest.mark.parametrize(("name", "separator"), [("review.csv", ","), ("review.tsv", "\t")])
def test_a_sheet_as_text_starts_no_formula_and_reads_back(truth, name, separator):
    odd = pl.Series(["=1+1", " @x", "-2.5", "+a\tb", 'é "q"\nz'] * 80)
    text("batch.csv").with_columns(odd.alias("=odd")).write_csv("batch.csv")
    demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.1)
    demur.review_file("decisions.csv", name)
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    starts = {cell for row in [header, *rows] for cell in row if cell.strip()[:1] in [*"=+-@"]}
    assert starts == {"-2.5"}
    assert not demur.merge_file("decisions.csv", name, "labels.csv").warnings
    for row in rows:  # the suggestion is copied, with any apostrophe
        row[0] = row[header.index("demur_suggestion")]
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([header, *rows])
    assert not demur.merge_file("decisions.csv", name, "labels.csv").warnings
    assert text("labels.csv")["demur_final_label"].equals(text("labels.csv")["demur_suggestion"])
    for theirs in name, "batch.csv":
        with pytest.raises(demur.InputError, match="reviewer's work"):
            demur.review_file("decisions.csv", theirs)


def test_a_sheet_with_no_classes_takes_any_text(decided):
    write_sheet(campaign_sheet([]), "open.xlsx")
    assert not openpyxl.load_workbook("open.xlsx")["review"].data_validations.dataValidation
    with pytest.raises(demur.InputError, match="campaign_answer_file"):
        demur.merge_file("decisions.csv", "open.xlsx", "labels.csv")


@pytest.mark.parametrize("classes", [[], ["a\x1b"]])
def test_a_campaigns_tasks_take_a_typed_class(decided, classes):
    write_sheet(campaign_sheet(classes), "tasks.json")
    typed, note = (tag.get("name") for tag in ElementTree.parse("tasks.xml").iter("TextArea"))
    tasks = json.loads(Path("tasks.json").read_bytes())
    results = [{"from_name": name, "value": {"text": [name]}} for name in (typed, note)]
    tasks[0]["annotations"] = [{"result": results, "completed_by": 7, "ground_truth": True}]
    chosen = [{"value": {"choices": ["a\\x1b"]}}]
    tasks[2]["annotations"] = [{"result": chosen, "completed_by": {"id": 1, "email": "a@b.c"}}]
    Path("back.json").write_text(json.dumps(tasks))
    assert answers("back.json", classes=["a\x1b"]) == [
        Answer(0, "annotator 7", typed, note, is_ruling=True),
        Answer(2, "a@b.c", "a\x1b"),
    ]


def test_a_copy_or_an_earlier_save_is_not_another_vote(decided):
    rows = [{"row_key": key, "your_label": 1} for key in KEYS]
    shutil.copy(save([*rows, rows[0]], "a.xlsx"), "copy.xlsx")
    pl.DataFrame([*rows[:2], rows[2] | {"your_label": None}]).write_csv("early.csv")
    once = [Answer(row, "", "1") for row in range(3)]
    assert answers("early.csv", "a.xlsx", "a.xlsx", "copy.xlsx") == once
    named = save([row | {"Reviewer": " B "} for row in rows], "b.xlsx")
    assert answers("a.xlsx", named) == once + [Answer(row, "B", "1") for row in range(3)]
