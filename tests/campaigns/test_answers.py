"""What comes back: in parts, twice, corrected, from several people, or damaged."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from tests.campaigns.pools import (
    POOL,
    SAID,
    SURE,
    TRUTH,
    answer,
    data,
    exported,
    filled,
    first_round,
    read,
    run,
    save,
)

LISTED = "--classes billing,delivery,returns"


def as_(label, row):
    return row | {"your_label": label}


def label_of(row):
    return exported()["demur_final_label"][int(row["id"])]


def test_answers_come_in_parts_in_any_order_and_twice():
    rows = first_round()
    run("next job.demur -o again.xlsx")
    assert filled("again.xlsx") == rows
    taken = answer([*rows[:5], *(as_(None, row) for row in rows[5:])])
    assert (taken["new"], taken["blank"], taken["waiting"]) == (5, len(rows) - 5, len(rows) - 5)
    run("next job.demur -o rest.csv")
    assert filled("rest.csv") == rows[5:]
    taken = answer(rows[::-1], "back.csv", "all.xlsx")
    assert (taken["new"], taken["repeated"], taken["waiting"]) == (len(rows) - 5, 5, 0)
    assert data("status job.demur")["answers"] == len(rows)


def test_an_old_sheet_does_not_undo_a_correction_even_if_it_has_grown():
    first, second, *_ = first_round()
    answer([as_("wrong", first)])
    assert answer([first], path="corrected.csv")["changed"] == 1
    assert "--revert" in run("answer job.demur back.csv")
    taken = answer([as_("wrong", first), second])
    assert (taken["new"], taken["changed"], taken["outdated"]) == (1, 0, 1)
    assert label_of(first) == first["your_label"]
    assert data("answer job.demur back.csv --revert")["changed"] == 1
    assert label_of(first) == "wrong"


@pytest.mark.parametrize("sheet", ["round.csv", "round.xlsx", "round.json"])
def test_a_sheet_is_replaced_only_once_its_answers_were_taken(sheet):
    rows = first_round()
    answer(rows[:3], path=sheet)
    before = Path(save(rows, sheet)).read_bytes()
    assert "does not have yet" in run(f"next job.demur -o {sheet}", 2)
    assert Path(sheet).read_bytes() == before
    answer(rows[::-1], path=sheet)
    run(f"next job.demur -o {sheet}")
    assert not {row["id"] for row in rows} & {row["id"] for row in read(sheet)}


def test_next_replaces_no_other_work():
    rows = first_round()
    save([as_(None, row) | {"my label": "billing"} for row in rows], "round.csv")
    assert "outside your_label" in run("next job.demur -o round.csv", 2)
    assert "also an input" in run("next job.demur -o pool.csv", 2)
    assert "exists" in run(f"next job.demur -o {save(POOL, 'mine.csv')}", 2)
    run("next job.demur -o tasks.json")
    Path("tasks.xml").write_text("<View/>")
    assert "would replace it" in run("next job.demur -o tasks.json", 2)


def test_a_sheet_in_another_encoding_is_taken_and_then_replaced():
    path = Path(save([as_("café", first_round()[0])], "round.csv"))
    path.write_bytes(path.read_text("utf-8").encode("cp1252"))
    assert data("answer job.demur round.csv --encoding cp1252")["new_classes"] == ["café"]
    run("next job.demur -o round.csv")


def test_a_damaged_or_foreign_sheet_keeps_nothing():
    rows = first_round()
    run("start pool.csv -o other.demur --alpha 5%")
    run("next other.demur -o other.csv")
    good, last = save(rows[:3], "good.csv"), rows[-1]
    moved = [row | {"row_key": to["row_key"]} for row, to in zip(rows, rows[::-1], strict=True)]
    faults = {
        "another campaign": filled("other.csv"),
        "sorted without the others": moved,
        "row_key was edited": [last | {"row_key": last["row_key"][:-6] + "000000"}],
        "row_key is empty": [last | {"row_key": None}],
    }
    for cause, bad in faults.items():
        assert cause in run(f"answer job.demur {good} {save(bad, 'bad.csv')}", 2)
    assert data("status job.demur")["answers"] == 0


def test_only_a_slip_of_a_listed_class_is_refused():
    rows = first_round(LISTED)
    for slip in ("biling", "Delivrey", "cannot tel"):
        back = save([rows[1], as_(slip, rows[0])], "back.csv")
        assert "meant?" in run(f"answer job.demur {back}", 2)
    assert data("status job.demur")["answers"] == 0
    said = map(as_, ["fraud", " Billing", "Can't tell", "return"], rows, strict=False)
    assert answer(list(said), "--new-label return")["new_classes"] == ["fraud", "return"]
    assert answer([as_("return", rows[5])])["new"] == 1
    assert (label_of(rows[1]), label_of(rows[2])) == ("billing", "cannot tell")


def test_classes_that_were_not_listed_may_be_alike():
    rows = first_round()
    answer([as_("relevant", rows[0])])
    assert answer([as_("irrelevant", rows[1])])["new_classes"] == ["irrelevant"]
    said = map(as_, ["Relevant.", "\uff52elevant", "C", "C++", "misc."], rows[2:], strict=False)
    assert answer(list(said))["new_classes"] == ["C", "C++", "misc."]


@pytest.mark.parametrize("flags", ["", LISTED])
def test_doubt_and_misspellings_become_classes_only_when_named(flags):
    first, *others = first_round(flags)
    slips = dict.fromkeys(["Not sure", "?", "n/a"], "cannot tell") | {"biling": "billing"}
    for slip, meant in slips.items():
        back = save([as_(slip, first), *others], "back.csv")
        assert f"is {meant!r} meant?" in run(f"answer job.demur {back}", 2)
    assert answer(others)["new"] == len(others)
    assert "'billing' meant?" in run(f"answer job.demur {save([as_('biling', first)], back)}", 2)
    assert answer([as_("n/a", first)], "--new-label n/a")["new_classes"] == ["n/a"]


def test_a_new_class_takes_its_commonest_spelling():
    said = ["Delivery ", "delivery", "delivery ", "type A", "type A", "type B"]
    rows = list(map(as_, said, first_round(), strict=False))
    assert answer(rows)["new_classes"] == ["delivery", "type A", "type B"]
    assert label_of(rows[0]) == "delivery"


def test_a_tie_is_asked_again_and_agreement_is_reported():
    rows = first_round()
    answer(rows, "--reviewer A")
    taken = answer([as_("other", rows[0]), *rows[1:4]], "--reviewer B")
    assert (taken["new"], taken["waiting"], taken["unsettled"]) == (4, 1, 1)
    assert answer(rows, "--reviewer a")["new"] == 0
    assert data("status job.demur")["agreement"] == 0.75
    assert "tied on 1 row" in run("status job.demur")
    run("next job.demur -o round.json")
    again = [row for row in filled("round.json") if row["demur_not_for"]]
    assert [(row["id"], row["demur_not_for"]) for row in again] == [(rows[0]["id"], "A\nB")]
    assert answer(again)["unsettled"] == 0
    assert label_of(rows[0]) == rows[0]["your_label"]


def test_an_unnamed_second_opinion_is_no_correction():
    POOL.select("id", predicted=SAID, confidence=SURE).write_csv("pool.csv")
    rows = first_round("--second-opinions")
    doubted = {row["id"] for row in rows if SAID[int(row["id"])] != row["your_label"]}
    assert answer(rows)["unsettled"] == len(doubted) > 0
    assert answer(rows)["unsettled"] == len(doubted)
    assert data("next job.demur -o round.csv")["again"] == len(doubted)
    again = [row for row in filled("round.csv") if row["id"] in doubted]
    # These answers equal the first ones, and still must not be taken for those.
    assert "does not have yet" in run(f"next job.demur -o {save(again, 'round.csv')}", 2)
    taken = answer(again)
    assert (taken["new"], taken["changed"], taken["unsettled"]) == (len(doubted), 0, 0)
    people = exported().filter(demur_source="person").with_columns(pl.col("id").cast(int))
    assert people["demur_final_label"].to_list() == TRUTH[people["id"]].tolist()


def test_an_answer_that_is_changed_back_in_its_file_is_delivered():
    first, *others = first_round()
    for label in (first["your_label"], "slip", first["your_label"]):
        assert answer([as_(label, first), *others])["outdated"] == 0
        assert label_of(first) == label
    run("next job.demur -o round.json")
    assert "slip" not in Path("round.xml").read_text()


@pytest.mark.parametrize("names", [("--reviewer A", ""), ("", "--reviewer A")])
def test_one_sheet_with_and_without_a_name_is_one_opinion(names):
    rows = first_round()
    assert [answer(rows, name)["new"] for name in names] == [len(rows), 0]


def test_an_unnamed_answer_to_a_named_reviewers_row_is_ambiguous():
    first, *others = first_round()
    answer([first, *others], "--reviewer A")
    back = save([as_("other", first), *others], "back.csv")
    assert "--reviewer A" in run(f"answer job.demur {back}", 2)
    assert data(f"answer job.demur {back} --reviewer A")["changed"] == 1
    assert label_of(first) == "other"


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_sheet_that_pandas_saved_has_its_labels_and_is_replaced(kind):
    rows = pd.DataFrame(first_round()).assign(your_label=pd.Series([3, 4, 3]))
    (rows.to_csv if kind == "csv" else rows.to_excel)(f"round.{kind}")
    taken = data(f"answer job.demur round.{kind}")
    assert (taken["new_classes"], taken["warnings"]) == (["3", "4"], [])
    run(f"next job.demur -o round.{kind}")
