"""What a pool's columns are taken for, and what reviewers see of them."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import demur
from tests.campaigns.pools import (
    CLASSES,
    CODES,
    POOL,
    ROWS,
    SAID,
    SCORES,
    SURE,
    TEXTS,
    TRUTH,
    data,
    exported,
    read,
    run,
    start,
)

RANDOM = np.random.default_rng(2)
VECTORS = RANDOM.normal(size=(ROWS, 40)).astype(np.float32)


def columns(pool, flags=""):
    pool.write_csv("pool.csv")
    return data(f"start pool.csv -o job.demur --alpha 5% {flags}")["columns"]


def arguments():
    opened = demur.open_campaign("job.demur")
    return opened.recipe.roles.arguments(opened.table)


def test_with_no_flag_ids_and_labels_are_neither_learnt_from_nor_labels_shown():
    pool = POOL.with_columns(
        pl.Series("", range(1, ROWS + 1)),
        ticket=pl.Series([f"T{row * 7919 % 1009}" for row in range(ROWS)]),
        serial=RANDOM.permutation(ROWS) + 5000,
        y=RANDOM.normal(size=ROWS),
        remark=pl.Series(TEXTS),
        channel=RANDOM.choice(["mail", "phone"], ROWS),
        category=TRUTH,
        intent=TRUTH,
        labelId=CODES,
        predicted=SAID,
        confidence=SURE,
        code=np.unique(SAID, return_inverse=True)[1],
    )
    found = columns(pool.select("", pl.exclude("")))
    assert (found["text"], found["categories"]) == (["remark"], ["channel"])
    assert found["numbers"] == ["x_a", "x_b", "y"]
    assert found["models"] == [
        {"scores": ["confidence"], "predicted": "predicted", "classes": [], "reading": None}
    ]
    assert found["unused"] == dict.fromkeys(["", "id", "ticket", "serial"], "id") | dict.fromkeys(
        ["category", "intent", "labelId", "code"], "labels"
    )
    run("next job.demur -o round.csv")
    shown = ["(unnamed)", "id", "x_a", "x_b", "ticket", "serial", "y", "remark", "channel"]
    assert list(read("round.csv")[0]) == ["your_label", *shown, "your_note", "row_key"]


@pytest.mark.parametrize(("numbers", "flags"), [(0, ""), (2, ""), (20, ""), (20, "--features '*'")])
def test_the_hint_for_a_left_out_column_keeps_all_that_was_learnt_from(numbers, flags):
    name = "Gold tier" if flags else "Sales channel"
    pool = pl.DataFrame({name: TRUTH, "Message": TEXTS})
    pool.hstack(pl.DataFrame({f"x_{at}": VECTORS[:, at] for at in range(numbers)})).write_csv(
        "pool.csv"
    )
    said = start(flags and f"--text Message {flags}")
    assert "Left out and hidden from reviewers" in said
    hint = said.partition("If it is neither, give ")[2].partition(". ")[0]
    found = data(f"start pool.csv -o other.demur --alpha 5% {hint}")["columns"]
    assert (found["text"], found["categories"]) == (["Message"], [name])
    assert len(found["numbers"]) == numbers


def test_prose_that_goes_unused_is_warned_of():
    POOL.with_columns(remark=pl.Series(TEXTS)).write_csv("pool.csv")
    said = start("--features x_a")
    assert "Warning: the text in 'remark' is not learnt from" in said
    assert "give --text remark --features x_a." in said


def test_a_lone_category_at_the_end_is_doubted_unless_it_is_named():
    POOL.with_columns(kind=TRUTH).write_csv("pool.csv")
    assert "looks like labels or a model's output: 'kind'" in start()
    line = "start pool.csv -o other.demur --alpha 5% --features '*,kind'"
    found = data(line)["columns"]
    assert (found["numbers"], found["categories"]) == (["x_a", "x_b"], ["kind"])


def test_text_cells_become_numbers_with_gaps_and_vectors():
    ages = ["?", "", "NA", "1,5", *map(str, RANDOM.integers(90, size=ROWS - 4))]
    lists = [None, *(str(row.tolist()) for row in VECTORS[1:])]
    pool = POOL.select("id", age=pl.Series(ages), embedding=pl.Series(lists))
    found = columns(pool)
    assert (found["vectors"], found["shown"]) == ({"embedding": 40}, ["id", "age"])
    features = arguments()["features"]
    np.testing.assert_array_equal(features[:, :40], [[np.nan] * 40, *VECTORS[1:]])
    np.testing.assert_array_equal(features[:4, 40], [np.nan, np.nan, np.nan, 1.5])


@pytest.mark.parametrize("kind", ["list", "array", "wide"])
def test_an_embedding_is_learnt_from_and_not_shown(kind):
    vectors = np.tile(VECTORS, 3)
    pool = pl.DataFrame({"e": vectors.tolist() if kind == "list" else vectors})
    if kind == "wide":
        pl.DataFrame(vectors).write_csv(name := "pool.csv")
    else:
        pool.write_parquet(name := "pool.parquet")
    run(f"start {name} -o job.demur --alpha 5%")
    np.testing.assert_array_equal(arguments()["features"], vectors)
    run("next job.demur -o round.csv")
    assert list(read("round.csv")[0]) == ["your_label", "row", "your_note", "row_key"]


def test_several_texts_are_joined_and_only_chosen_columns_shown():
    pool = POOL.with_columns(head=pl.lit("Hi"), rest=pl.Series([None, *TEXTS[1:]]), predicted=SAID)
    pool.write_csv("pool.csv")
    assert "sway" in run("start pool.csv -o job.demur --alpha 5% --columns id,predicted", 2)
    found = columns(pool, "--text head,rest --columns rest,id")
    assert (found["numbers"], found["shown"]) == ([], ["rest", "id"])
    assert arguments()["texts"][:2] == ["Hi", f"Hi\n{TEXTS[1]}"]
    assert demur.open_campaign("job.demur").text == "rest"


LOGITS = {f"logit_{name}": np.log(SCORES[f"prob_{name}"]) for name in CLASSES}
NUMBERED = {f"s{at}": own for at, own in enumerate(SCORES.values())}
TWO = {"a": SAID, "b": SAID, "sure_a": SURE, "sure_b": SURE}


@pytest.mark.parametrize(
    ("outputs", "flags", "models"),
    [
        (SCORES, "", 1),
        (SCORES | {"prediction": SAID}, "--classes returns,delivery,billing,fraud", 1),
        (SCORES | {"said": np.unique(SAID, return_inverse=True)[1]}, "--predicted said", 1),
        (LOGITS, "", 1),
        (SCORES | LOGITS, "--score 'prob_*' --score 'logit_*'", 2),
        (NUMBERED, "--score s0 --score s1 --score s2 --classes billing,delivery,returns", 1),
        ({"predicted": SAID}, "", 1),
        ({"answer": SAID, "confidence": 100 * SURE}, "--predicted answer", 1),
        (TWO, "--predicted a,b --score 'sure_*'", 2),
        (TWO, "--predicted a --score sure_a --predicted b --score sure_b", 2),
    ],
)
def test_a_models_outputs_give_its_labels_and_are_never_shown(outputs, flags, models):
    found = columns(POOL.select("id", **outputs), flags)
    assert (len(found["models"]), found["shown"]) == (models, ["id"])
    assert exported()["demur_final_label"].to_list() == SAID.tolist()


def test_a_lone_score_needs_its_class():
    pool = POOL.select("id", score=SCORES["prob_returns"])
    pool.write_csv("pool.csv")
    assert "--positive" in run("start pool.csv -o job.demur --alpha 5% --score score", 2)
    columns(pool, "--positive returns --classes other,returns")
    said = exported()["demur_final_label"] == "returns"
    assert said.to_list() == (pool["score"] > 0.5).to_list()


def test_known_labels_are_answers_and_are_not_shown():
    known = pl.when(pl.col("id") < 40).then(pl.Series(CODES).cast(float))
    assert columns(POOL.with_columns(done=known), "--known done")["shown"] == POOL.columns
    people = exported().filter(demur_source="person")
    assert people["demur_final_label"].to_list() == list(map(str, CODES[:40]))
    assert "labelled it already" in run("start labels.csv -o other.demur --alpha 5%", 2)


def test_a_label_that_differs_from_the_scores_is_another_models():
    assert (
        len(columns(POOL.select("id", answer=TRUTH, **SCORES), "--predicted answer")["models"]) == 2
    )


def test_a_row_of_totals_is_refused():
    total = POOL.sum().with_columns(id=pl.lit("Total"))
    pl.concat([POOL, total], how="vertical_relaxed").write_csv("pool.csv")
    assert "sums up other rows" in run("start pool.csv -o job.demur --alpha 5%", 2)


def test_a_sentence_model_moves_with_the_folder(monkeypatch):
    def model(name):
        assert Path(name).is_dir()
        return SimpleNamespace(encode=lambda texts: [[c in t for c in CLASSES] for t in texts])

    monkeypatch.setattr("demur.labelling.embedding._sentence_model", model)
    Path("old/model").mkdir(parents=True)
    pl.DataFrame({"text": TEXTS}).write_csv("old/pool.csv")
    run(f"start old/pool.csv -o old/job --alpha 5% --embed old/model --classes {','.join(CLASSES)}")
    Path("old").rename("new")
    run("predict new/job new/pool.csv -o out.csv")
    assert pl.read_csv("out.csv")["demur_suggestion"].to_list() == TRUTH.tolist()


def test_any_name_is_a_columns_name():
    names = ["*", "^a.*$", "row_key", "a,b", "index"]
    pool = pl.DataFrame(dict(zip(names, VECTORS.T, strict=False)))
    assert columns(pool, "--columns row_key --columns a,b")["numbers"] == names
    run("next job.demur -o round.xlsx")
    assert list(read("round.xlsx")[0])[1:3] == ["row_key (in the batch)", "a,b"]
    assert exported().columns[:5] == names


@pytest.mark.parametrize(
    ("line", "at", "cause"),
    [
        (",-,-", 1, "only dashes"),
        (",mm,mm", 1, "row 1 has no numbers, but 'mm'"),
        ("```", ROWS + 1, "row 301 is a fence"),
    ],
)
def test_a_row_that_is_none_to_label_is_refused_but_not_one_with_gaps(line, at, cause):
    lines = Path("pool.csv").read_text().splitlines()
    Path("pool.csv").write_text("\n".join([*lines[:at], line, *lines[at:]]))
    assert cause in run("start pool.csv -o job.demur --alpha 5%", 2)
    Path("pool.csv").write_text("\n".join([*lines[:at], "300,?,NA", *lines[at:]]))
    assert "301 rows" in start()


@pytest.mark.parametrize("more", [{}, {"kind": pl.Series(["u", "v"] * 150)}])
def test_features_move_into_one_matrix_block_by_block(monkeypatch, more):
    monkeypatch.setattr("demur.campaigns.cells.BLOCK_ROWS", 70)
    wide = np.tile(VECTORS, 3).astype(float)
    pool = pl.DataFrame({"id": range(ROWS), "e": wide[:, :40]}).hstack(pl.DataFrame(wide))
    pool.with_columns(**more).write_parquet("pool.parquet")
    demur.campaign_start_file(
        "pool.parquet", "job.demur", alpha=0.05, features=["e", "column_*", *more]
    )
    opened = demur.open_campaign("job.demur")
    features = opened.recipe.roles.arguments(opened.table)["features"]
    assert np.array_equal(features[:, len(more) :], np.tile(VECTORS, 4))
    assert opened.table.cells.columns == ["id", *more]


def test_large_whole_numbers_such_as_times_keep_their_digits():
    times = 1_700_000_000 + CODES
    columns(POOL.with_columns(seconds=times))
    assert arguments()["features"][:, -1].tolist() == times.tolist()
