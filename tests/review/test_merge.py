import json
import re
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import demur
from tests import flags
from tests.reference.audits import exact_interval
from tests.review.sheets import accepted_ids, answered, read, save, text


@pytest.fixture
def rows(decided, truth):
    """The rows of a review with an audit of 60, all rightly answered."""
    demur.review_file("decisions.csv", "review.xlsx", audit=60)
    return answered(truth)


def merge(rows, **options):
    return demur.merge_file("decisions.csv", save(rows), "labels.csv", **options)


def refused(rows, message):
    with pytest.raises(demur.InputError, match=message):
        merge(rows)
    assert not Path("labels.csv").exists()


def test_rows_sorted_deleted_and_left_blank(rows, monkeypatch):
    monkeypatch.setattr("demur.io.text_files.CHUNK_BYTES", 5_000)
    kept = sorted(rows[20:], key=lambda row: row["your_label"])
    for row in kept[::7]:
        row["your_label"] = None
    given = {row["id"]: row["your_label"] for row in kept if row["your_label"]}
    merged, decisions, labels = merge(kept), text("decisions.csv"), text("labels.csv")

    assert labels[:, :-2].equals(decisions)
    for name, model, final, source in labels["id", "demur_label", *labels.columns[-2:]].rows():
        expected = (given[name], "person") if name in given else (model, model and "model")
        assert (final, source) == expected
    counts = [labels["demur_source"].eq_missing(each).sum() for each in ("model", "person", None)]
    assert [merged.by_model, merged.by_person, merged.unlabelled] == counts

    audited = labels.filter(demur_accepted="true", demur_source="person")
    wrong = (audited["demur_label"] != audited["demur_final_label"]).sum()
    (audit,) = merged.audits
    assert (audit.rows, audit.answered, audit.wrong) == (60, len(audited), wrong)
    assert 0 < wrong < len(audited) < 60
    assert audit.low == pytest.approx(exact_interval(wrong, 60, 0.95)[0])
    assert audit.high == pytest.approx(exact_interval(wrong + 60 - len(audited), 60, 0.95)[1])


def test_an_audit_whose_rows_were_all_deleted_still_counts(rows):
    accepted = accepted_ids()
    (audit,) = merge([row for row in rows if row["id"] not in accepted]).audits
    assert (audit.rows, audit.answered, audit.low, audit.high) == (60, 0, 0, 1)


def test_an_unfilled_sheet_is_named_first(rows):
    merged = demur.merge_file("decisions.csv", "review.xlsx", "labels.csv")
    assert merged.paragraphs()[0] == "review.xlsx has no answers. Was it saved?"
    assert "at most" not in str(merged)
    both = demur.merge_file("decisions.csv", [save(rows), "review.xlsx"], "labels.csv")
    assert both.unanswered == ["review.xlsx"]
    demur.write_report(both, "page.html")
    page = Path("page.html").read_text()
    assert "review.xlsx has no answers" in page
    assert re.search(r"<h1[^>]*>With 95% confidence, at most [\d.]+% of 400 labels", page)


def test_an_audit_above_alpha_says_so(rows):
    assert not merge(rows).promise_broken
    Path("labels.csv").unlink()
    with pytest.warns(demur.DemurWarning, match="The promise has broken for decisions.csv"):
        merged = merge([row | {"your_label": "007"} for row in rows])
    assert merged.to_dict()["promise_broken"]
    assert merged.paragraphs()[1].startswith("The promise has broken")


def test_labels_on_standard_output_are_not_called_a_file(rows, capfd):
    summary = " ".join(str(demur.merge_file("decisions.csv", save(rows), "-")).split())
    assert pl.read_csv(capfd.readouterr().out.encode())["demur_final_label"].count() == 400
    assert "of the 400 labels are wrong" in summary
    assert summary.endswith("Wrote to standard output")


def test_a_sheet_as_people_save_it_gives_the_same_labels(rows):
    merge(rows)
    frame = pl.DataFrame(rows).with_columns(
        your_label=" " + pl.col("your_label").str.to_uppercase()
    )
    body = frame.select(frame.columns[::-1]).rename(str.title).write_csv(separator=";")
    Path("back.csv").write_text(f"Reviewed in März\n\n{body};;;;\n", encoding="cp1252")
    demur.merge_file("decisions.csv", "back.csv", "again.csv", encoding="cp1252")
    assert text("again.csv").equals(text("labels.csv"))


def test_a_mistyped_label_is_named_and_a_new_one_can_be_allowed(rows):
    rows[3]["your_label"] = "<scrpt>"
    refused(rows, r"'<scrpt>' \(back.xlsx, row 5\): is '<script>' meant")
    merge(rows, new_labels=["<scrpt>"])
    assert text("labels.csv").filter(id=rows[3]["id"])["demur_final_label"].item() == "<scrpt>"


def test_several_reviewers_add_up(rows):
    files = [save(rows[:80], "one.xlsx"), save(rows[70:], "two.xlsx")]
    merged = demur.merge_file("decisions.csv", files, "both.csv")
    assert (merged.unlabelled, merged.audits[0].answered) == (0, 60)


def test_an_answer_that_cannot_be_placed_is_refused(rows):
    refused([*rows, rows[0] | {"row_key": None}], "its row_key is empty")
    refused([rows[0] | {"row_key": "17"}, *rows[1:]], "row 2 has the answer .* did not write")
    issue, row, check = rows[0]["row_key"].rsplit("-", 2)
    refused([rows[0] | {"row_key": f"{issue}-{int(row) + 1}-{check}"}], "does not match its row")
    refused([{"id": row["id"], "your_label": "007"} for row in rows], "no column 'row_key'")


def test_columns_sorted_apart_from_the_keys_are_refused(rows):
    pairs = zip(rows, rows[::-1], strict=True)
    refused([row | {"row_key": other["row_key"]} for row, other in pairs], "sorted without")


def test_a_workbook_of_another_run_is_refused(rows):
    text("decisions.csv").reverse().write_csv("decisions.csv")
    refused(rows, "sorted or edited since")
    demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.05)
    refused(rows, "(?s)from another run.*repeat the first .*brings it back")
    demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.1)
    assert merge(rows).unlabelled == 0


def test_what_is_written_beside_the_answers_is_kept_or_named(decided):
    demur.review_file("decisions.csv", "review.xlsx")
    rows = [row | {"mine": None} for row in read()]
    rows[0] |= {"your_note": "unsure", "mine": "007"}
    rows[1]["demur_suggestion"] = "007" if rows[1]["demur_suggestion"] != "007" else "=1+1"
    added, typed = merge(rows).warnings
    assert "'mine'" in added
    assert "1 label typed in the column 'demur_suggestion', the first in back.xlsx, row 3" in typed
    assert text("labels.csv").filter(demur_note="unsure")["id"].to_list() == [rows[0]["id"]]


def test_the_round_trip_through_label_studio(rows, truth):
    merge(rows)
    demur.review_file("decisions.csv", "tasks.json", audit=60)
    tasks = json.loads(Path("tasks.json").read_bytes())
    for task in tasks:
        chosen = {"type": "choices", "value": {"choices": [truth[task["data"]["id"]]]}}
        skipped = {"result": [{"value": {"choices": ["nope"]}}], "was_cancelled": True}
        task["annotations"] = [skipped, {"result": [chosen], "was_cancelled": False}]
    Path("export.json").write_text(json.dumps(tasks))
    demur.merge_file("decisions.csv", "export.json", "again.csv")
    assert text("again.csv").equals(text("labels.csv"))


@pytest.mark.parametrize("decisions", ["d.parquet", "d.jsonl", "d.xlsx", "d.csv.gz", "parts/"])
def test_decisions_of_any_format_and_by_a_rule(truth, decisions):
    demur.apply_file(demur.rule_file("holdout.csv", alpha=0.1).calibrated, "batch.csv", decisions)
    demur.review_file(decisions, "review.xlsx", audit=400)
    demur.merge_file(decisions, save(answered(truth)), "labels.parquet")
    assert dict(pl.read_parquet("labels.parquet")["id", "demur_final_label"].rows()) == truth


def test_labels_keep_their_type_and_may_be_new_in_the_batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    holdout = pl.DataFrame({"predicted": [1, 2] * 20, "confidence": [0.9] * 36 + [0.5] * 4})
    holdout = holdout.with_columns(truth=pl.Series([1, 2] * 18 + [2, 1] * 2))
    batch = pl.DataFrame(
        {"id": [*"abc"], "predicted": [1, 3, None], "confidence": [0.9, 0.1, None]}
    )
    demur.decide_file(holdout, batch, "d.parquet", alpha=0.1, guard=False)
    demur.review_file("d.parquet", "review.xlsx")
    demur.merge_file("d.parquet", save(answered({"b": 2, "c": 3})), "labels.parquet")
    assert pl.read_parquet("labels.parquet")["demur_final_label"].to_list() == [1, 2, 3]


def test_nothing_to_review_merges_too(truth):
    demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.9)
    assert demur.review_file("decisions.csv", "review.xlsx").rows == 0
    assert demur.merge_file("decisions.csv", "review.xlsx", "labels.csv").by_model == 400


def test_neither_merged_labels_nor_a_sheet_make_a_holdout(rows):
    merge(rows)
    Path("labels.csv.demur.json").unlink()  # with which the audit would make one
    for holdout, label in [
        ("labels.csv", None),
        ("decisions.csv", "demur_label"),
        ("back.xlsx", None),
    ]:
        with pytest.raises(demur.InputError, match="cannot be a hold-out"):
            demur.decide_file(holdout, "batch.csv", alpha=0.1, label=label)
    with pytest.raises(demur.InputError, match="also an input"):
        demur.merge_file("decisions.csv", "back.xlsx", "back.xlsx")


def test_a_labelled_sample_becomes_a_holdout_and_leaves_the_batch(truth):
    demur.plan_file(batch="batch.csv", sample=150, output="review.xlsx")
    rows = answered(truth)
    assert list(rows[0]) == ["your_label", "id", "text", "your_note", "row_key"]
    demur.merge_file("batch.csv", save(rows), "sample.csv", rest="rest.csv")
    sample, rest = text("sample.csv"), text("rest.csv")
    assert dict(sample["id", "true_label"].rows()) == {row["id"]: truth[row["id"]] for row in rows}
    assert pl.concat([sample[:, :-1], rest]).sort("id").equals(text("batch.csv"))
    assert demur.decide_file("sample.csv", "rest.csv", alpha=0.1).summary.rows == 250

    for table, sent, message in [
        ("batch.csv", rows[1:], "Only 149 of a sample's 150"),
        (
            "batch.csv",
            [rows[0] | {"your_label": " "}, *rows[1:]],
            "no label, the first in .* row 2",
        ),
        ("rest.csv", rows, "a sample of another batch"),
    ]:
        with pytest.raises(demur.InputError, match=message):
            demur.merge_file(table, save(sent), "other.csv")


def test_no_command_overwrites_a_reviewers_work(rows):
    pl.DataFrame(rows).write_csv("kim.csv")
    for theirs in save(rows, "kim.xlsx"), "kim.csv":
        before = Path(theirs).read_bytes()
        with pytest.raises(demur.InputError, match="reviewer's work"):
            demur.merge_file("decisions.csv", save(rows), theirs)
        with pytest.raises(demur.InputError, match="reviewer's work"):
            demur.decide_file("holdout.csv", "batch.csv", theirs, alpha=0.1)
        assert Path(theirs).read_bytes() == before
    for _ in range(2):  # an earlier output is no one's work
        demur.merge_file("decisions.csv", "back.xlsx", "labels.xlsx")


def test_added_sheets_are_read_or_ignored_and_failed_formulas_named(rows):
    book = openpyxl.load_workbook(save(rows))
    copy, notes = book.copy_worksheet(book["review"]), book.create_sheet("notes", 0)
    book.create_sheet("empty")
    for row in [["count", "count"], [1, 2]]:
        notes.append(row)
    book["review"]["A2"] = None  # answered on the copy alone
    for sheet in book["review"], copy:
        sheet["A3"], sheet["A4"] = "#N/A", "=VLOOKUP(B4,notes!A:B,2)"
    book.save("back.xlsx")
    merged = demur.merge_file("decisions.csv", "back.xlsx", "labels.csv")
    assert merged.by_person == len(rows) - 2
    assert "2 rows with an error" in merged.warnings[0]
    assert "back.xlsx, cell A3" in merged.warnings[0]


def test_a_sample_finds_the_classes_without_labels_or_asks_for_them(truth):
    batch = text("batch.csv")
    bare = batch.rename(lambda name: name.removeprefix("prob_"))
    demur.plan_file(batch=bare, sample=5, output="review.xlsx")
    assert list(read()[0]) == ["your_label", "id", "text", "your_note", "row_key"]
    one = batch.select("id", target=pl.int_range(400) % 2, prediction="prob_007")
    for options in {}, {"positive": "1"}:
        with flags.refused("--classes OTHER,") as error:
            demur.plan_file(batch=one, sample=5, output="one.xlsx", **options)
        assert "--predicted target" not in str(error.value)
    found = demur.plan_file(batch=one, sample=5, output="one.xlsx", positive="1", classes=[0, 1])
    assert found.sample.rows == 5


@pytest.mark.parametrize("retyped", [{"id": " ID", "text": "TEXT"}, {"id": "No", "text": "Body"}])
def test_retyped_headers_do_not_hide_a_partial_sort(rows, retyped):
    rows = [{retyped.get(name, name): cell for name, cell in row.items()} for row in rows]
    pairs = zip(rows, rows[::-1], strict=True)
    refused([row | {"row_key": other["row_key"]} for row, other in pairs], "sorted without")
    assert bool(merge(rows).warnings) == ("No" in rows[0])


def test_every_sheet_with_answers_is_merged_or_named(rows):
    book = openpyxl.load_workbook(save(rows[:30]))
    second, pasted = book.create_sheet("second"), book.create_sheet("pasted")
    second.append(["row_key", "your_label"])
    for sheet, own in (second, rows[30:50]), (pasted, rows[50:]):
        for row in own:
            sheet.append([row["row_key"], "007"])
    book.save("back.xlsx")
    merged = demur.merge_file("decisions.csv", "back.xlsx", "labels.csv", sheet="review")
    assert merged.by_person == 50
    (warning,) = merged.warnings
    assert "the sheet 'pasted' of back.xlsx" in warning


@pytest.mark.parametrize("output", ["labels.csv", "labels.xlsx", "labels.parquet"])
def test_a_second_merge_loses_no_label_of_the_first(rows, output):
    one, two = save(rows[:80], "one.xlsx"), save(rows[80:], "two.xlsx")
    demur.merge_file("decisions.csv", one, output)
    before = Path(output).read_bytes()
    with pytest.raises(demur.InputError, match="holds 80 labels from people"):
        demur.merge_file("decisions.csv", two, output)
    with flags.refused("written by demur merge"):
        demur.merge_file(output, two, "more.csv")
    with flags.refused("written by demur merge"):
        demur.review_file(output, "more.xlsx")
    with pytest.raises(demur.InputError, match="holds merged labels"):
        demur.decide_file("holdout.csv", "batch.csv", output, alpha=0.1)
    assert Path(output).read_bytes() == before
    assert demur.merge_file("decisions.csv", [one, two], output).unlabelled == 0


def test_an_unnamed_index_is_not_taken_for_an_added_column(truth):
    text("batch.csv").to_pandas().to_csv("batch.csv")
    demur.decide_file("holdout.csv", "batch.csv", "decisions.csv", alpha=0.1)
    demur.review_file("decisions.csv", "review.xlsx")
    assert not merge(answered(truth)).warnings


def test_a_sheet_whose_lines_end_in_a_carriage_return(rows):
    pl.DataFrame(rows).write_csv("back.csv", line_terminator="\r")  # its cells hold line feeds
    assert demur.merge_file("decisions.csv", "back.csv", "labels.csv").by_person == len(rows)


def test_a_row_that_comes_back_twice_keeps_its_label_and_every_note(decided, truth):
    demur.review_file("decisions.csv", "review.xlsx")
    rows = answered(truth)[:3]
    first = [rows[0] | {"your_note": "a"}, rows[1] | {"your_label": None}, rows[2]]
    second = [rows[0] | {"your_label": None, "your_note": "b"}, rows[1] | {"your_label": None}]
    demur.merge_file("decisions.csv", [save(first), save(second, "more.xlsx")], "labels.csv")
    merged = text("labels.csv").filter(pl.col("id").is_in([row["id"] for row in rows]))
    assert merged["demur_final_label", "demur_note"].rows() == [
        (rows[0]["your_label"], "a\nb"),
        (None, None),
        (rows[2]["your_label"], None),
    ]
