"""A truth in another file, and one file that is both hold-out and batch."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from demur import InputError, check_file, decide_file, intervals_file, rule_file, sets_file
from tests.flags import refused
from tests.pipeline.samples import (
    BATCH,
    HOLDOUT,
    labels_in_memory,
    load,
    outputs,
    prices,
    save,
    with_confidence,
)

OUTPUTS, TRUTH = HOLDOUT.drop("label"), HOLDOUT["id", "label"].sample(400, shuffle=True, seed=0)
NEW = BATCH.with_columns(id="new" + pl.col("id"))


def mixed(holdout, batch):
    """Return the rows of both in one table, each in its own order."""
    places = np.random.default_rng(0).permutation([True] * len(holdout) + [False] * len(batch))
    return pl.concat([holdout, batch], how="diagonal")[np.argsort(np.argsort(~places, stable=True))]


def labels_of(result):
    return result.to_frame().collect()["demur_label"].to_list()


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_the_truth_is_joined_by_id(suffix, small_blocks):
    held, truth = save(OUTPUTS, Path("h" + suffix)), save(TRUTH, Path("t" + suffix))
    result = decide_file(held, BATCH, alpha=0.1, truth_file=truth)
    assert labels_of(result) == labels_in_memory()
    with refused("also an input"):
        decide_file(held, BATCH, truth, alpha=0.1, truth_file=truth)


def test_the_truth_may_have_the_name_of_the_models_answer_and_its_id_another():
    held, batch = (with_confidence(own).rename({"predicted": "pet"}) for own in (OUTPUTS, BATCH))
    truth = save(TRUTH.rename({"id": "ticket", "label": "pet"}), Path("t.csv"))
    with refused("no one column of ids.*--id custom_id=ticket"):
        decide_file(held, batch, alpha=0.1, truth_file=truth)
    result = decide_file(held, batch, alpha=0.1, truth_file=truth, id="id=ticket")
    assert (result.columns.label, labels_of(result)) == ("pet (t.csv)", labels_in_memory())


@pytest.mark.parametrize(
    ("held", "truth", "fault"),
    [
        (
            OUTPUTS,
            TRUTH.filter(pl.col("id") != "00250"),
            "h.csv, line 252: the id '00250' is not in",
        ),
        (OUTPUTS, pl.concat([TRUTH, TRUTH[3]]), "t.csv, line 402: the id '.*' is repeated"),
        (OUTPUTS, TRUTH.with_columns(pl.col("id").shift()), "line 2: the row has no id"),
        (pl.concat([OUTPUTS, OUTPUTS[7]]), TRUTH, "h.csv has the id '00007' more than once"),
        (OUTPUTS, TRUTH[["label"]][1:], "399 rows and no ids"),
        (OUTPUTS, TRUTH.with_columns(pl.col("label").shift()), "no true label"),
    ],
)
def test_repeated_and_missing_ids_are_refused(held, truth, fault, small_blocks):
    with refused(fault):
        decide_file(
            save(held, Path("h.csv")), BATCH, alpha=0.1, truth_file=save(truth, Path("t.csv"))
        )


def test_rules_checks_and_marks_take_a_truth_file():
    rule_file(OUTPUTS, "rule.json", alpha=0.15, truth_file=TRUTH)
    new = outputs(300, 9)
    assert check_file("rule.json", new.drop("label"), truth_file=new["id", "label"]).passed
    marks = with_confidence(HOLDOUT).select("id", correct=pl.col("label") == pl.col("predicted"))
    result = decide_file(
        with_confidence(OUTPUTS), with_confidence(BATCH), alpha=0.1, truth_file=marks
    )
    assert labels_of(result) == labels_in_memory()


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("name", ["label", "pet"])
def test_the_unlabelled_rows_of_one_file_are_the_batch(suffix, name, small_blocks):
    table = mixed(HOLDOUT, NEW) if name == "pet" else pl.concat([NEW, HOLDOUT], how="diagonal")
    output = Path("out" + suffix)
    result = decide_file(
        save(table.rename({"label": name}), Path("all" + suffix)), output=output, alpha=0.1
    )
    assert load(output)["demur_label"].to_list() == labels_in_memory()
    assert load(output)["id"].equals(NEW["id"])
    assert "400 labelled rows" in str(result)


def test_one_file_may_have_its_truth_in_another_or_na_for_none():
    table = mixed(OUTPUTS, NEW)
    assert labels_of(decide_file(table, alpha=0.1, truth_file=TRUTH)) == labels_in_memory()
    with refused("lacks the id '00003'"):
        decide_file(table.filter(pl.col("id") != "00003"), alpha=0.1, truth_file=TRUTH)
    assert (
        labels_of(decide_file(mixed(HOLDOUT, NEW).fill_null("NA"), alpha=0.1)) == labels_in_memory()
    )
    held, batch = prices(200, 0), prices(50, 1).drop("actual")
    one, two = intervals_file(mixed(held, batch), alpha=0.1), intervals_file(held, batch, alpha=0.1)
    assert one.summary.overall == two.summary.overall


def test_one_file_must_have_rows_of_both_kinds():
    for table in HOLDOUT, BATCH:
        with refused("Give a hold-out and a batch"):
            decide_file(table, alpha=0.1)


def test_a_truth_file_is_read_by_its_names_and_may_not_be_the_models_answers():
    held, batch = (with_confidence(own).rename({"predicted": "label"}) for own in (OUTPUTS, BATCH))
    truth = HOLDOUT.select("id", "label", first_pass=held["label"])
    assert labels_of(decide_file(held, batch, alpha=0.1, truth_file=truth)) == labels_in_memory()
    with refused("own answer.*labels that people gave"):
        decide_file(held, batch, alpha=0.1, truth_file=truth.drop("label"))


NOTED = HOLDOUT.with_columns(note=pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.lit("easy")))


@pytest.mark.parametrize("held", [HOLDOUT, NOTED])
def test_a_calibration_is_saved_without_a_batch(held):
    assert "hold-out's own rows" in str(sets_file(held, alpha=0.1, save="alone.json"))
    assert "own rows" not in str(sets_file(held, BATCH, alpha=0.1, save="beside.json"))
    assert Path("alone.json").read_bytes() == Path("beside.json").read_bytes()
    with pytest.raises(InputError, match="Give a hold-out and a batch"):
        sets_file(held, output="sets.csv", alpha=0.1, save="both.json")


def test_the_gaps_of_another_column_than_the_truth_choose_no_holdout():
    with pytest.raises(InputError, match="have 'note', but its truth is 'label'"):
        decide_file(NOTED, alpha=0.1)
