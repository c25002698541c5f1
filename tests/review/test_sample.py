import polars as pl
import pytest

import demur
from tests.flags import refused
from tests.report.conftest import CLASSES
from tests.review.sheets import answered, read, save, text


def labelled(truth, batch="batch.csv", seed=0, **options):
    demur.plan_file(batch=batch, sample=50, output="review.xlsx", seed=seed, **options)
    demur.merge_file(batch, save(answered(truth)), "sample.csv", rest="rest.csv", **options)
    sample = text("sample.csv")
    assert sample["true_label"].to_list() == [truth[name] for name in sample["id"]]
    assert (len(sample), len(text("rest.csv"))) == (50, 350)


def test_an_empty_column_for_the_truth_is_filled_and_a_full_one_refused_at_once(truth):
    text("batch.csv").with_columns(true_label=None).write_csv("batch.csv")
    labelled(truth)
    with pytest.raises(demur.InputError, match="has labels in a column 'true_label'"):
        demur.plan_file(batch="holdout.csv", sample=5, output="other.xlsx")


def test_a_batch_that_is_not_scored_yet_needs_only_its_classes(truth):
    text("batch.csv")["id", "text"].write_csv("batch.csv")
    with refused("not scored yet, add --classes"):
        labelled(truth)
    labelled(truth, classes=CLASSES)


def test_a_second_sample_does_not_replace_the_labels_of_the_first(truth):
    labelled(truth)
    labelled(truth)
    with pytest.raises(demur.InputError, match=r"sample.csv holds \d+ labels from people"):
        labelled(truth, seed=1)
    with pytest.raises(demur.InputError, match=r"holdout.csv holds 600 labels"):
        demur.merge_file("batch.csv", "back.xlsx", "other.csv", rest="holdout.csv")


def test_a_part_of_the_batch_in_the_wrong_place_is_explained(truth):
    for number, part in enumerate(text("batch.csv").iter_slices(200)):
        part.write_csv(f"p{number}.csv")
    with refused("each file of the batch to --batch"):
        demur.plan_file("p1.csv", batch="p0.csv", sample=5, output="review.xlsx")
    labelled(truth, "p*.csv")
    with pytest.raises(demur.InputError, match="name all the parts at once"):
        demur.merge_file("p0.csv", ["p1.csv", "back.xlsx"], "other.csv")


@pytest.mark.parametrize("scores", ["prob_*", "confidence"])
def test_the_models_labels_are_hidden_under_any_names(truth, scores):
    batch = text("batch.csv")
    top = pl.Series(batch[:, 2:].cast(pl.Float64).to_numpy().argmax(axis=1))
    said = pl.Series(CLASSES).gather(top)
    if scores == "confidence":
        batch = batch.select("id", "text", predicted=said, confidence=0.9)
    batch = batch.with_columns(code=3 - top, tag="LABEL_" + said, site=pl.int_range(400) % 4)
    demur.plan_file(batch=batch, sample=30, output="review.xlsx")
    assert list(read()[0]) == ["your_label", "id", "text", "site", "your_note", "row_key"]


def test_a_sample_knows_its_batch_by_content_and_not_by_size(truth):
    demur.plan_file(batch="batch.csv", sample=50, output="review.xlsx")
    back, batch = save(answered(truth)), text("batch.csv")
    unsampled = ~pl.col("id").is_in([row["id"] for row in read()])
    other = pl.when(unsampled).then(pl.lit("other")).otherwise("text")
    batch.with_columns(text=other).write_csv("other.csv")
    with pytest.raises(demur.InputError, match="a sample of another batch"):
        demur.merge_file("other.csv", back, "sample.csv")
    for number, part in enumerate(batch.iter_slices(150)):
        part.write_csv(f"p{number}.tsv", separator="\t")
    assert demur.merge_file("p*.tsv", back, "sample.csv").rows == 50
