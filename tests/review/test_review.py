import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pytest

import demur
from tests.report.conftest import CLASSES
from tests.review.sheets import accepted_ids, answered, read, save, text


def test_the_workbook_holds_the_abstained_rows_as_text_with_their_likeliest_labels(decided):
    result = demur.review_file("decisions.csv", "review.xlsx")
    abstained = text("decisions.csv").filter(demur_accepted="false")
    rows = read()
    assert 0 < result.rows == len(rows) == decided.summary.abstained
    for row, source in zip(rows, abstained.iter_rows(named=True), strict=True):
        assert (row["id"], row["text"], row["your_label"]) == (source["id"], source["text"], None)
        top = sorted(CLASSES, key=lambda name: -float(source[f"prob_{name}"]))[:3]
        assert [line.split(" (")[0] for line in row["demur_likeliest"].split("\n")] == top
    book = openpyxl.load_workbook("review.xlsx")
    assert not any(cell.data_type == "f" for sheet in book for row in sheet.rows for cell in row)
    drop_down = book["review"].data_validations.dataValidation[0]
    assert (str(drop_down.sqref), drop_down.formula1) == (
        f"A2:A{len(rows) + 1}",
        "classes!$A$2:$A$6",
    )
    assert [cell.value for cell in book["classes"]["A"][1:]] == [*CLASSES, "cannot tell"]
    assert book["review"]["A2"].number_format == "@"


def test_nothing_marks_the_rows_of_an_audit(truth):
    batch = text("batch.csv")
    said = pl.Series(CLASSES).gather(batch[:, 2:].cast(pl.Float64).to_numpy().argmax(axis=1))
    batch.with_columns(guess=said, confidence=pl.lit("0.9"), logit_007=pl.lit(2)).write_csv(
        "batch.csv"
    )
    demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.1)
    result = demur.review_file("decisions.csv", "review.xlsx", audit=50)
    rows, accepted = read(), accepted_ids()
    assert list(rows[0]) == ["your_label", "id", "text", "your_note", "row_key"]
    assert result.hidden == ["guess", "confidence", "logit_007"]
    places = [place for place, row in enumerate(rows) if row["id"] in accepted]
    assert len(places) == 50
    assert len(rows) == 50 + 400 - len(accepted)
    assert 0.35 < sum(places) / 50 / len(rows) < 0.65
    assert len({row["row_key"].rsplit("-", 2)[0] for row in rows}) == 1
    with pytest.raises(demur.InputError, match="would sway"):
        demur.review_file("decisions.csv", "other.xlsx", audit=5, columns=["id", "guess"])


def test_an_audit_is_drawn_evenly_across_blocks_and_by_its_seed(decided, monkeypatch):
    def audited(seed):
        demur.review_file("decisions.csv", "review.xlsx", audit=100, seed=seed)
        return {row["id"] for row in read()} & accepted_ids()

    whole = audited(0)
    monkeypatch.setattr("demur.io.text_files.CHUNK_BYTES", 5_000)
    assert audited(0) == whole != audited(1)
    assert 150 < sum(int(name[-5:]) for name in whole) / 100 < 250


def test_candidate_sets_are_shown_unless_there_is_an_audit(truth):
    demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.1, set_alpha=0.1)
    demur.review_file("decisions.csv", "review.xlsx")
    sets = text("decisions.csv").filter(demur_accepted="false")["demur_set"]
    assert [row["demur_candidates"].split("\n") for row in read()] == list(map(json.loads, sets))
    demur.review_file("decisions.csv", "review.xlsx", audit=1)
    assert not any(name.startswith("demur_") for name in read()[0])


@pytest.mark.parametrize("cell", ["x" * 40_000, "😀" * 20_000, "x" + "😀" * 40_000], ids=len)
def test_a_text_too_long_for_excel_is_cut_visibly_and_a_clashing_column_renamed(truth, cell):
    batch = text("batch.csv").with_columns(row_key=pl.lit("mine"))
    long = pl.when(pl.int_range(400) % 40 == 0).then(pl.lit(cell)).otherwise("text")
    batch.with_columns(text=long).write_csv("batch.csv")
    demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.1)
    demur.review_file("decisions.csv", "review.xlsx", audit=400)
    assert sum(row["text"].endswith("too long for Excel]") for row in read()) == 10
    assert read()[0]["row_key (in the batch)"] == "mine"
    merged = demur.merge_file("decisions.csv", save(answered(truth)), "labels.csv")
    assert not merged.warnings
    assert text("labels.csv")["text"].str.len_chars().max() == len(cell)


def test_a_workbook_with_answers_is_never_overwritten(decided, truth):
    demur.review_file("decisions.csv", "review.xlsx")
    before = Path(save(answered(truth), "review.xlsx")).read_bytes()
    with pytest.raises(demur.InputError, match="reviewer's work"):
        demur.review_file("decisions.csv", "review.xlsx")
    assert Path("review.xlsx").read_bytes() == before


def test_label_studio_gets_tasks_and_a_configuration_that_fit_each_other(decided):
    demur.review_file("decisions.csv", "tasks.json")
    tasks, view = json.loads(Path("tasks.json").read_bytes()), ElementTree.parse("tasks.xml")
    assert len(tasks) == decided.summary.abstained
    assert {tag.get("value")[1:] for tag in view.iter("Text")} <= set(tasks[0]["data"])
    offered = [tag.get("alias") or tag.get("value") for tag in view.iter("Choice")]
    assert offered == [*CLASSES, "cannot tell"]
    assert not any("$" in tag.get("value") for tag in view.iter("Choice"))
    assert tasks[0]["predictions"][0]["result"] == [
        {
            "from_name": view.find("Choices").get("name"),
            "to_name": view.find("Text").get("name"),
            "type": "choices",
            "value": {"choices": [tasks[0]["data"]["demur_suggestion"]]},
        }
    ]
    demur.review_file("decisions.csv", "tasks.json", audit=10)
    assert "demur" not in Path("tasks.json").read_text() + Path("tasks.xml").read_text()


def test_a_configuration_that_someone_wrote_or_edited_is_never_overwritten(decided):
    demur.review_file("decisions.csv", "tasks.json")
    tasks, ours = Path("tasks.json").read_bytes(), Path("tasks.xml").read_text()
    for theirs in ("<View />", ours.replace("</Choices>", '<Choice value="new" /></Choices>')):
        Path("tasks.xml").write_text(theirs)
        with pytest.raises(demur.InputError, match=r"tasks\.xml exists"):
            demur.review_file("decisions.csv", "tasks.json", audit=10)
        with pytest.raises(demur.InputError, match=r"tasks\.xml exists"):
            demur.plan_file(batch="batch.csv", output="tasks.json", sample=100)
        assert (Path("tasks.json").read_bytes(), Path("tasks.xml").read_text()) == (tasks, theirs)


def decide_among(classes):
    rows = pl.DataFrame({"id": range(len(classes)), "predicted": classes, "confidence": 0.9})
    demur.decide_file(rows.with_columns(truth="predicted"), rows, "odd.parquet", alpha=0.01)


def test_classes_that_xml_cannot_hold_are_chosen_and_come_back_as_they_were(truth):
    classes = ["a\x00b", "c\x1b$", "d\uffff", "e\nf", "<&>"]
    decide_among(classes)
    demur.review_file("odd.parquet", "tasks.json")
    choices = ElementTree.parse("tasks.xml").iter("Choice")
    offered = {tag.get("alias") or tag.get("value") for tag in choices} - {"cannot tell"}
    tasks = json.loads(Path("tasks.json").read_bytes())
    assert {task["predictions"][0]["result"][0]["value"]["choices"][0] for task in tasks} == offered
    Path("back.json").write_text(json.dumps([t | {"annotations": t["predictions"]} for t in tasks]))
    demur.merge_file("odd.parquet", "back.json", "labels.parquet")
    assert pl.read_parquet("labels.parquet")["demur_final_label"].to_list() == classes

    decide_among(["a\x01", "a\\x01"])
    with pytest.raises(demur.InputError, match="look alike"):
        demur.review_file("odd.parquet", "other.json")
    assert not list(Path().glob("*other*"))


def test_what_is_not_the_output_of_a_run_is_refused(decided):
    def refused(message, decisions="decisions.csv", output="review.xlsx", **options):
        with pytest.raises(demur.InputError, match=message):
            demur.review_file(decisions, output, **options)
        assert not Path("review.xlsx").exists()

    refused("did not write it", "batch.csv")
    refused("End its name in .xlsx", output="review.parquet")
    refused("also an input", output="decisions.csv.demur.json")
    refused("audit must be", audit=-1)
    refused("no column 'nope'", columns=["nope"])
    refused("Cannot find copy.csv.demur.json", shutil.copy("decisions.csv", "copy.csv"))
    text("copy.csv").head(300).write_csv("decisions.csv")
    refused("has 300 rows .* its run had 400")
    Path("decisions.csv.demur.json").write_text("{}")
    refused("damaged")
