"""Each tool's columns are found, or one message gives the command for each reading."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from demur import InputError, decide_file, intervals_file, sets_file
from demur.cli import app
from demur.pipeline.holdout import read_holdout
from demur.pipeline.options import TableOptions
from tests.flags import refused
from tests.pipeline.samples import (
    BATCH,
    CLASSES,
    HOLDOUT,
    SCORES,
    labels_in_memory,
    outputs,
    prices,
    save,
    with_confidence,
)

CONFIDENT = with_confidence(HOLDOUT)
CHANCE = np.random.default_rng(0).random(400).round(3)
BINARY = pl.DataFrame(
    {"target": 1 * (np.random.default_rng(1).random(400) < CHANCE), "prediction": CHANCE}
)


def columns_of(frame, task="decisions", **options):
    return read_holdout(frame, TableOptions.among(options), task).columns


def renamed(frame, pattern, label="label"):
    names = {f"prob_{name}": pattern.format(name) for name in CLASSES}
    return frame.rename(names | {"label": label}, strict=False)


@pytest.mark.parametrize(
    ("pattern", "label", "predicted"),
    [
        ("{}", "truth", "predictions"),  # the AutoML benchmark
        ("{}", "obs", "pred"),  # caret
        (".pred_{}", "Class", ".pred_class"),  # tidymodels
        ("prediction_{}", "target", None),  # MLJAR
        ("{}_proba", "label", None),  # AutoGluon
        ("pet_probabilities_{}", "pet", "pet_predictions"),  # Ludwig
        ("prob.{}", "truth", "response"),  # mlr3
        ("prediction_score_{}", "y", "prediction_label"),  # PyCaret's raw scores
        ("P({})", "True Label", None),
    ],
)
def test_class_columns_are_found_among_ids_and_features(pattern, label, predicted):
    frame = renamed(HOLDOUT, pattern, label).with_columns(
        credit_score=CHANCE, p_value=CHANCE, zero=0
    )
    if predicted:
        frame = frame.with_columns(CONFIDENT["predicted"].alias(predicted))
    found = columns_of(frame)
    assert found.scores == tuple(map(pattern.format, CLASSES))
    assert (found.classes, found.label, found.predicted) == (tuple(CLASSES), label, predicted)


def test_a_class_may_start_with_the_word_class():
    frame = renamed(HOLDOUT, "prob_class_{}")
    assert columns_of(frame).classes == tuple(CLASSES)
    assert (
        columns_of(frame.with_columns(label="class_" + pl.col("label"))).classes[0] == "class_bird"
    )


def test_h2o_columns_take_the_labels_own_type():
    frame = BINARY.select(predict=1 * (CHANCE > 0.3), p0=1 - CHANCE, p1=CHANCE, y="target")
    found = columns_of(frame)
    assert (found.scores, found.classes, found.predicted) == (("p0", "p1"), (0, 1), "predict")


@pytest.mark.parametrize("pattern", ["{}", "prob_{}", "{}_score"])
def test_a_class_that_no_label_shows_is_taken_only_because_rows_then_add_up(pattern):
    frame = renamed(HOLDOUT.filter(pl.col("label") != "dog"), pattern)
    assert columns_of(frame).classes == tuple(CLASSES)
    feature = {pattern.format("credit"): 700.0}
    assert columns_of(frame.with_columns(**feature)).classes == tuple(CLASSES)


@pytest.mark.parametrize(
    "names",
    [
        ("true_label", "predicted_label", "confidence"),
        ("y", "prediction_label", "prediction_score"),
    ],
)
@pytest.mark.parametrize("whole", [1, 100])
def test_a_label_and_a_confidence(names, whole):
    names = dict(zip(("label", "predicted", "confidence"), names, strict=True))
    held, batch = (
        with_confidence(f).with_columns(pl.col("confidence") * whole).rename(names, strict=False)
        for f in (HOLDOUT, BATCH)
    )
    written = decide_file(held, batch, alpha=0.1).to_frame().collect()
    assert written["demur_label"].to_list() == labels_in_memory()


CODED = HOLDOUT.with_columns(pl.col("label").replace_strict(CLASSES, [0, 1, 2]))
LOGITS = HOLDOUT.with_columns((pl.col(SCORES) + 1e-6).log())


TRUTH_AND_SCORES = {"label": "label", "scores": tuple(SCORES)}


@pytest.mark.parametrize(
    ("frame", "truth", "expected"),
    [
        (BINARY, "target", {"scores": ("prediction",), "classes": (0, 1), "positive": 1}),
        (BINARY.select("target", stay=1 - CHANCE), "target", {"scores": ("stay",), "positive": 0}),
        (
            BINARY.select("target", pred=1 * (CHANCE > 0.7), prob=CHANCE),
            "target",
            {"scores": ("prob",), "positive": 1, "predicted": "pred"},
        ),
        (
            BINARY.select(
                Is_Late="target", margin_logit=np.log((CHANCE + 1e-3) / (1.001 - CHANCE))
            ),
            "Is_Late",
            {"positive": 1, "logits": True},
        ),
        (CODED, "label", {"classes": (0, 1, 2)}),
        (CODED.with_columns(label=(pl.col("label") + 1) % 3), "label", {"classes": (1, 2, 0)}),
        (CONFIDENT.rename({"label": "PCR"}), "PCR", {"label": "PCR"}),
        (HOLDOUT.with_columns(target="site"), "label", TRUTH_AND_SCORES),
        (HOLDOUT.with_columns(Human="site").rename({"label": "pet"}), "pet", {"label": "pet"}),
        (CONFIDENT.with_columns(score=CHANCE), "label", {"scores": ("confidence",)}),
        (CONFIDENT.rename({"label": "gold", "predicted": "label"}), "gold", {"predicted": "label"}),
        (
            CONFIDENT.rename({"predicted": "x7", "confidence": "x8"}).with_columns(x9=CHANCE),
            "label",
            {"predicted": "x7", "scores": ("x8",)},
        ),
        (HOLDOUT.with_columns(pet="label", label=CONFIDENT["predicted"]), "pet", {"label": "pet"}),
        (HOLDOUT.hstack(renamed(LOGITS[SCORES], "logit_{}")), "label", TRUTH_AND_SCORES),
        (renamed(LOGITS, "{}"), "label", {"scores": tuple(CLASSES), "logits": True}),
        (
            renamed(LOGITS, "{}_score").with_columns(credit_score=CHANCE),
            "label",
            {"scores": ("bird_score", "cat_score", "dog_score")},
        ),
        (renamed(HOLDOUT, "net-{}-out"), "label", {"classes": tuple(CLASSES)}),
        (HOLDOUT.hstack(HOLDOUT[["label"]].to_dummies()), "^label.*$", TRUTH_AND_SCORES),
        (
            CONFIDENT.with_columns(correct=pl.col("label") == pl.col("predicted")),
            "^(label|correct)$",
            {"label": "label", "correct": ()},
        ),
        (
            CONFIDENT.select("confidence", is_error=pl.col("label") != pl.col("predicted")),
            "is_error",
            {"correct": ("is_error",), "marks_errors": True},
        ),
    ],
)
def test_one_clear_reading_runs(frame, truth, expected):
    result = decide_file(frame, frame.drop(truth), alpha=0.2)
    assert {key: getattr(result.columns, key) for key in expected} == expected
    assert result.summary.accepted > 100


def test_a_truth_is_found_in_a_holdout_that_is_sorted_by_it(small_blocks):
    rows = outputs(3000, 2).sort("label").rename({"label": "pet"})
    rows = rows.rename(dict(zip(SCORES, ["a", "b", "c"], strict=True)))
    found = decide_file(save(rows, Path("h.csv")), rows.drop("pet"), alpha=0.1).columns
    assert (found.label, found.classes) == ("pet", tuple(CLASSES))


@pytest.mark.parametrize("filler", [None, "", "NA", -1])
def test_a_batch_may_have_a_filler_for_the_truth(filler):
    rows = HOLDOUT.rename({"label": "pet"})
    assert (
        decide_file(rows, rows.with_columns(pet=pl.lit(filler)), alpha=0.1).columns.label == "pet"
    )


def test_an_uncertainty_is_negated_and_a_confidence_that_errors_rise_with_is_refused():
    doubts = [
        with_confidence(own).with_columns(confidence=1 - pl.col("confidence"))
        for own in (HOLDOUT, BATCH)
    ]
    with refused("wrong more often as 'confidence' rises"):
        decide_file(*doubts, alpha=0.1)
    named = [own.rename({"confidence": "entropy"}) for own in doubts]
    for result in (
        decide_file(*named, alpha=0.1),
        decide_file(*doubts, alpha=0.1, score="confidence"),
    ):
        assert result.to_frame().collect()["demur_label"].to_list() == labels_in_memory()
    marked = CONFIDENT.select("confidence", flag=pl.col("label") != pl.col("predicted"))
    with refused("True must mean that the model was right"):
        decide_file(marked, marked, alpha=0.1, correct="flag", score="confidence")


SECOND = outputs(400, 5)
MIXED = HOLDOUT.select((pl.col(name) + SECOND[name] / 3) * 0.75 for name in SCORES)


@pytest.mark.parametrize(
    ("frame", "truth", "flags"),
    [
        (
            HOLDOUT.hstack(renamed(MIXED, "{}_proba")),
            "label",
            ["--score 'prob_*'", "--score '*_proba'"],
        ),
        (
            HOLDOUT.rename({"label": "a"}).with_columns(
                b=HOLDOUT["label"].clone().scatter(range(40), "cat")
            ),
            "^[ab]$",
            ["--label a", "--label b"],
        ),
        (
            CONFIDENT.rename({"label": "PCR"}),
            [],
            ["--label PCR --predicted predicted --score confidence"],
        ),
        (
            BINARY.select(flag="target", confidence=CHANCE),
            "flag",
            ["--label flag --score confidence --positive 1", "--correct flag"],
        ),
    ],
)
def test_each_offered_command_runs_and_gives_its_reading(frame, truth, flags):
    save(frame, Path("h.csv")), save(frame.drop(truth), Path("b.csv"))
    start = "decide h.csv b.csv --alpha 20%"
    refusal = CliRunner().invoke(app, start.split())
    offers = re.findall(r"To take (.*), run\n  demur (.*)", refusal.stderr)
    assert (refusal.exit_code, len(offers)) == (2, len(flags))
    for (taken, line), flag in zip(offers, flags, strict=True):
        assert line.startswith(f"{start} {flag}")
        done = CliRunner().invoke(app, shlex.split(line))
        assert taken in " ".join(done.stdout.split())


def test_a_positive_class_that_the_score_falls_with_is_refused():
    with refused("rises with the class '1'.* --positive 1"):
        decide_file(BINARY, BINARY, alpha=0.2, positive=0)


def test_a_score_that_follows_no_class_is_not_given_one():
    noise = BINARY.with_columns(pl.col("prediction").shuffle(0))
    with refused("one score a row.*--positive CLASS"):
        decide_file(noise, noise.drop("target"), alpha=0.2)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"prediction": "forecast", "actual": "Units"}, ("forecast",)),
        ({"prediction": "m1", "actual": "Units", "spread": "Human"}, ("m1",)),
    ],
)
def test_a_regression_is_found_by_what_follows_the_truth(names, expected):
    rows = prices(300, 0).rename(names)
    found = intervals_file(rows, rows.drop("Units"), alpha=0.1).columns
    assert (found.label, found.scores) == ("Units", expected)
    band = rows.select("Units", q10=pl.col(expected[0]) - 3, q90=pl.col(expected[0]) + 3)
    assert intervals_file(band, band.drop("Units"), alpha=0.1).columns.scores == ("q10", "q90")


def test_the_positive_class_may_be_either():
    one = decide_file(BINARY, BINARY, alpha=0.2, positive=1).to_frame().collect()
    other = BINARY.with_columns(prediction=(100 - 100 * pl.col("prediction")).round(1))
    zero = decide_file(other, other, alpha=0.2, positive=0).to_frame().collect()
    clear = one["prediction"] != 0.5
    assert one.filter(clear)["demur_suggestion"].to_list() == (1 * (CHANCE > 0.5))[clear].tolist()
    assert zero.filter(clear)["demur_suggestion"].equals(one.filter(clear)["demur_suggestion"])


def test_sets_take_percentages_but_not_one_confidence():
    percent = pl.col(SCORES) * 100
    sizes = [
        sets_file(HOLDOUT.with_columns(scale), BATCH.with_columns(scale), alpha=0.1)
        .to_frame()
        .collect()["demur_set_size"]
        for scale in (percent, pl.col(SCORES))
    ]
    assert (sizes[0] == sizes[1]).mean() > 0.99
    with pytest.raises(InputError, match="Sets need a probability for every class"):
        columns_of(CONFIDENT, "sets")


def test_labels_match_across_spellings_unless_classes_differ_only_so():
    codes = {"bird": "1", "cat": "None", "dog": "NA"}
    held = CONFIDENT.with_columns(pl.col("label", "predicted").replace(codes))
    batch = with_confidence(BATCH).with_columns(
        pl.col("predicted").replace(codes | {"bird": "1.0", "cat": " none"})
    )
    written = decide_file(held, batch, alpha=0.1, by="class").to_frame().collect()
    assert written["demur_label"].to_list() == list(map(codes.get, labels_in_memory(by="class")))

    letters = {"bird": "a", "cat": "A", "dog": "b"}
    frame = HOLDOUT.rename({f"prob_{k}": f"prob_{v}" for k, v in letters.items()})
    assert columns_of(frame.with_columns(pl.col("label").replace(letters))).classes == (
        "a",
        "A",
        "b",
    )


def test_the_truth_cannot_also_be_a_signal():
    with pytest.raises(InputError, match="named twice"):
        columns_of(HOLDOUT, label="label", segment="label")


@pytest.mark.parametrize("form", [lambda frame: frame, with_confidence])
def test_the_models_own_answer_is_not_taken_for_the_truth(form):
    own = CONFIDENT["predicted"].clone().scatter([0, 1, 2], CLASSES)
    held = form(HOLDOUT).rename({"label": "Agent Verdict"}).with_columns(category=own)
    batch = form(BATCH).with_columns(category=with_confidence(BATCH)["predicted"])
    for rows in batch, form(BATCH):
        found = decide_file(held, rows, alpha=0.1)
        assert found.to_frame().collect()["demur_label"].to_list() == labels_in_memory()
    with refused(r"own answer in 'category' in nearly every row.*--truth-file"):
        decide_file(held.drop("Agent Verdict"), batch, alpha=0.1)


@pytest.mark.parametrize("name", ["pet", "label", "true_label"])
@pytest.mark.parametrize("threshold", [0.5, 0.3])
def test_a_column_that_is_the_models_answer_in_both_files_is_never_the_truth(name, threshold):
    rows = pl.DataFrame({"p0": 1 - CHANCE, "p1": CHANCE, name: 1 * (threshold < CHANCE)})
    for options in {}, {"label": name}:
        with refused("own answer") as refusal:
            decide_file(rows[:200], rows[200:], alpha=0.1, **options)
        assert f"label={name!r}" not in str(refusal.value)


@pytest.mark.parametrize(("errors", "sharpness"), [(0, 40), (5, 40), (5, 2)])
def test_halves_of_one_file_need_no_flag_however_good_the_model(errors, sharpness):
    rng = np.random.default_rng(0)
    margin = rng.uniform(0.01, 1, 2000) * rng.choice([-1, 1], 2000)
    truth = (margin > 0) ^ (abs(margin).argsort().argsort() < 2 * errors)
    chance = 1 / (1 + np.exp(-sharpness * 2 * margin))
    rows = pl.DataFrame(
        {"p0": 1 - chance, "p1": chance, "smoker": rng.integers(2, size=2000), "y": 1 * truth}
    )
    rows = rows if errors else rows.rename({"y": "y_true"})
    assert decide_file(rows[:1000], rows[1000:], alpha=0.05).summary.accepted > 900


@pytest.mark.parametrize(("y", "doubt"), [("prediction", "own answer"), (2000, "never varies")])
def test_a_number_that_cannot_be_the_truth(y, doubt):
    rows = prices(99, 0).rename({"actual": "sales"}).with_columns(y=y)
    with refused(f"(?s){doubt}.*--label sales"):
        intervals_file(rows, rows, alpha=0.1)
    assert intervals_file(rows.with_columns(y="sales"), rows, alpha=0.1).columns.label == "y"


def test_the_predicted_labels_confidence_is_not_offered_as_one_classes_probability():
    rows = BINARY.select("target", pred=1 * (CHANCE > 0.5), score=CHANCE)
    assert columns_of(rows, "sets").is_positive_only
    with pytest.raises(InputError, match="Sets need") as refusal:
        columns_of(rows.with_columns(score=np.maximum(CHANCE, 1 - CHANCE)), "sets")
    assert "--positive" not in str(refusal.value)


def test_numbered_classes_that_start_with_the_word_class():
    rows = BINARY.select(
        prob_class_0=1 - CHANCE, prob_class_1=CHANCE, y=pl.format("class_{}", "target")
    )
    assert columns_of(rows).classes == ("class_0", "class_1")


@pytest.mark.parametrize("job", [decide_file, sets_file])
def test_the_order_of_the_holdouts_columns_changes_no_answer(job):
    one, other = (
        job(rows, BATCH, alpha=0.2)
        .to_frame()
        .with_columns(pl.selectors.list().list.sort())
        .collect()
        for rows in (HOLDOUT, HOLDOUT[HOLDOUT.columns[::-1]])
    )
    assert one.equals(other)


def test_cannot_tell_is_no_third_class_beside_one_score():
    unsure = pl.when(pl.int_range(400) % 40 == 0).then(pl.lit("cannot tell"))
    holdout = BINARY.with_columns(target=unsure.otherwise(pl.col("target").cast(str)))
    with pytest.warns(UserWarning, match="counts as wrong on 10"):
        result = decide_file(holdout, BINARY, alpha=0.3, positive="1")
    assert result.columns.classes == ("0", "1")
    (group,) = result.summary
    above = holdout.filter(np.maximum(CHANCE, 1 - CHANCE) > group.cutoff)
    wrong = above["target"] != (above["prediction"] > 0.5).cast(int).cast(str)
    assert group.holdout_errors == wrong.sum()
    assert "cannot tell" in above["target"]
    said = holdout.select("target", predicted=1 * (CHANCE > 0.5), score=CHANCE)
    assert (columns_of(said).classes, columns_of(said).positive) == (("0", "1"), 1)


def test_a_column_named_like_a_pattern_is_given_no_role():
    with refused("named like a pattern"):
        columns_of(BINARY.rename({"prediction": "^p$"}), score="^p$", positive=1)


WRONG = CONFIDENT["label"] != CONFIDENT["predicted"]


@pytest.mark.parametrize(
    ("frame", "dropped"),
    [
        (CONFIDENT.drop("label").with_columns(auto_ok=pl.col("confidence") > 0.7), "auto_ok"),
        (CONFIDENT.drop("label").with_columns(valid=~WRONG.to_numpy() | (CHANCE > 0.3)), "valid"),
        (CONFIDENT.rename({"label": "bert_pred"}), "bert_pred"),
        (BINARY.select(income="target", Labels=1 * (CHANCE > 0.5), Probabilities=CHANCE), []),
        (CONFIDENT.drop("confidence").with_columns(score=1 * ~WRONG.to_numpy()), []),
    ],
)
def test_what_only_looks_like_a_truth_or_a_confidence_does_not_run(frame, dropped):
    with pytest.raises(InputError):
        decide_file(frame, frame.drop(dropped), alpha=0.1)


def test_the_first_of_ranked_columns_is_the_answer():
    def ranked(frame):
        scores = frame[SCORES].to_numpy()
        order = np.argsort(-scores, axis=1, stable=True)
        labels = pl.DataFrame(order + 1, ["pred_1", "pred_2", "pred_3"])
        return labels.hstack(pl.DataFrame(-np.sort(-scores), ["prob_1", "prob_2", "prob_3"]))

    held = ranked(HOLDOUT).with_columns(label=CODED["label"] + 1)
    # A model may also count from 0, where the truth counts from 1.
    for columns in pl.all(), [pl.col("pred_1") - 1, pl.col("^(prob_1|label)$")]:
        result = decide_file(held.select(columns), ranked(BATCH).select(columns), alpha=0.1)
        found = result.to_frame().collect()["demur_label"]
        assert [own and CLASSES[int(own) - 1] for own in found] == labels_in_memory()


def test_a_failed_probability_is_no_logit():
    rows = BINARY.with_columns(BINARY["prediction"].clone().scatter(range(0, 400, 20), -1))
    result = decide_file(rows, rows.drop("target"), alpha=0.2)
    assert (result.columns.logits, result.summary.set_aside) == (False, 20)


@pytest.mark.parametrize(("name", "dropped"), [("label", []), ("previous", "previous")])
def test_the_models_answer_with_a_few_changes_is_no_truth(name, dropped):
    rows = with_confidence(outputs(2000, 3)).drop("label")
    rows = rows.with_columns(
        rows["predicted"].clone().scatter(range(0, 2000, 25), "cat").alias(name)
    )
    with refused("own answer"):
        decide_file(rows, rows.drop(dropped), alpha=0.1)
