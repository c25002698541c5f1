"""The quick reproductions find what docs/reproductions.md says that they find."""

import contextlib
import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn import config_context
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from reproductions import mixture, study, svm
from reproductions.command import EXPERIMENTS, main
from reproductions.experiment import Settings
from reproductions.mixture import Mixture

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A data folder, with a made-up model's outputs where CIFAR-10's belong."""
    folder, rng = tmp_path_factory.mktemp("reproductions"), np.random.default_rng(0)
    y = rng.integers(10, size=6_000)
    proba = softmax(3.3 * rng.normal(3.3 * np.eye(10)[y]), axis=1).astype(np.float32)
    (folder / "scores").mkdir()
    np.savez(folder / "scores/cifar10_repvgg.npz", proba=proba, y=y, classes=np.arange(10))
    return folder


@pytest.fixture
def run(folder):
    """Return an experiment's table. Its figure is made, but rendered only in the command's test."""
    with config_context(skip_parameter_validation=True, assume_finite=True):
        yield lambda name: EXPERIMENTS[name](Settings(quick=True, data=folder, cache=None)).table


def values(table, column, **where):
    found = (table.filter(**where) if where else table)[column].to_numpy()
    assert len(found)
    return found


def assert_error_is_held(table):
    assert (table["error"] <= table["alpha"] + 3 * table["error_se"]).all()


def assert_covers(table, most=0.91):
    slack = 3 * table["coverage_se"]
    assert len(table)
    assert (table["coverage"] + slack >= 0.9).all()
    assert (table["coverage"] - slack <= most).all()


def test_abstaining_halves_the_error_of_a_linear_svm(run):
    plain, class_wise, overall = run("psp-indecision").iter_rows(named=True)
    assert plain["error"] > 0.1
    for decided in class_wise, overall:
        assert decided["error"] < 0.06
        assert 0.7 < decided["accepted"] < 0.9
    assert class_wise["error_1"] < overall["error_1"] < plain["error_1"]


@pytest.mark.parametrize("name", ["psp-class-wise", "psp-overall"])
def test_every_score_holds_the_level_and_the_oracle_has_most_power(name, run):
    table = run(name)
    # Three replications give no standard error worth the name, so the levels are pooled.
    for score in mixture.SCORES:
        assert values(table, "error", score=score).mean() < np.mean(study.LEVELS) + 0.035
        assert (np.diff(values(table, "power", score=score)) > 0).all()
    power = {score: values(table, "power", score=score) for score in mixture.SCORES}
    assert (power["oracle"] == np.max(list(power.values()), axis=0)).all()
    assert (power["linear SVM"] > power["forest"]).all()


@pytest.mark.parametrize("control", study.CONTROLS)
def test_the_oracle_score_over_many_replications(control):
    rng, trials = np.random.default_rng(1), []
    population = Mixture(5, 20, by_class=control == "class-wise")
    for _ in range(40):
        model = KNeighborsClassifier(5).fit(*population.draw(1_000, rng))
        X, y = population.draw(2_000, rng)
        trials += study.outcomes(population.posterior(X), y, model.predict(X), control, (0.05, 0.2))
    table = study.worst_group(pl.DataFrame(trials), "control", "alpha").sort("alpha")
    assert_error_is_held(table)
    if control == "overall":
        assert table["power"].to_list() == pytest.approx([0.35, 0.88], abs=0.025)


def test_power_nears_the_oracle(run):
    table = run("psp-oracle")
    assert_error_is_held(table)
    for level in table.partition_by("alpha"):
        assert (np.diff(level["unlike_oracle"]) < 0).all()
        assert level["unlike_oracle"][-1] < 0.015
        assert level["power"][-1] == pytest.approx(level["oracle_power"][-1], abs=0.01)
        assert level["threshold"][0] < 1 - level["alpha"][0]
    assert table["power"][0] < table["oracle_power"][0] - 0.05


def test_low_levels_are_held_on_saved_scores(run):
    table = run("psp-cifar10")
    assert_error_is_held(table)
    overall, class_wise = (values(table, "power", control=c) for c in ("overall", "class-wise"))
    assert (overall > class_wise).all()
    assert overall[-1] > 0.9


def test_only_the_confidence_band_shrinks(run):
    table = run("notes-bands")
    confidence = values(table, "width", band="confidence")
    assert confidence[:-1] / confidence[1:] == pytest.approx(np.sqrt(10), rel=0.15)
    assert values(table, "width", band="prediction")[1:] == pytest.approx(2 * 1.645 * 0.3, rel=0.07)
    assert_covers(table.filter(band="prediction"))


def test_one_run_takes_rank_181_and_may_stray(run):
    found = run("notes-split").row(0, named=True)
    assert found["rank"] == 181
    assert found["coverage"] == pytest.approx(181 / 201, abs=0.008)
    assert found["percentile_5"] < 0.88 < 0.92 < found["percentile_95"]


def test_coverage_is_inside_its_bounds(run):
    table = run("notes-coverage")
    slack = 3 * table["coverage_se"]
    assert (table["least"] - slack <= table["coverage"]).all()
    assert (table["coverage"] <= table["most"] + slack).all()
    assert values(table, "coverage", rows=25) == pytest.approx(24 / 26, abs=0.012)


def test_full_is_narrower_than_split_on_few_rows(run):
    table = run("notes-full")
    ratio = values(table, "width", method="full") / values(table, "width", method="split")
    assert ratio[0] < ratio[1] < 0.9
    assert ratio[-1] == pytest.approx(1, abs=0.06)
    assert_covers(table)


def test_jackknife_and_cv_cover_far_above_their_bound_and_are_narrower(run):
    table = run("notes-jackknife")
    assert_covers(table)
    split, jackknife, cv = table["width"]
    assert jackknife < cv < split


def test_cqr_is_flatter_and_narrower(run):
    table = run("notes-cqr")
    cqr, constant = table.iter_rows(named=True)
    assert_covers(table)
    assert constant["lowest_bin"] < 0.8 < 0.86 < cqr["lowest_bin"]
    assert cqr["highest_bin"] < 0.94 < 0.99 < constant["highest_bin"]
    assert cqr["width"] < constant["width"]


def test_aps_adapts_but_over_covers_for_an_accurate_model(run):
    table = run("notes-aps")
    assert values(table, "size", spread=1.0).tolist() == ["all", "1", "2", "3"]
    assert values(table, "coverage", spread=1.0)[:3] == pytest.approx(0.9, abs=0.025)
    assert values(table, "coverage", spread=0.4, size="all") > 0.95


def test_aps_covers_where_top_mass_sets_do_not(run):
    table = run("notes-top-mass")
    assert_covers(table.filter(pl.col("method") != "top mass"))
    top_mass = values(table, "coverage", method="top mass")
    assert top_mass[0] > 0.99
    assert top_mass[-1] < 0.8


def test_a_spike_is_uncovered_unless_it_is_a_segment(run):
    table = run("notes-spike")
    assert_covers(table)
    narrow, middle, wide = values(table, "in_spike", method="split")
    assert narrow < 0.2 < middle < wide < 0.75
    assert (values(table, "in_spike", method="spike as a segment") > 0.88).all()


def test_weights_restore_coverage_under_shift(run):
    table = run("notes-shift")
    assert_covers(table.filter(method="weighted"), most=0.94)
    unweighted = values(table, "coverage", method="unweighted")
    assert (np.diff(unweighted) < 0).all()
    assert unweighted[-1] < 0.7
    refused = values(table, "refused", method="unweighted")
    assert refused[0] == 0
    assert refused[-1] > 0.4


def test_three_models_cover_alike_at_other_widths(run):
    table = run("notes-models")
    assert table["coverage"].to_numpy() == pytest.approx(0.9, abs=0.03)
    assert values(table, "width", model="forest") > 1.03 * values(table, "width", model="ridge")


def test_the_mixture_is_the_papers():
    population = Mixture(5, 16, by_class=True)
    assert population.priors * [6, 7, 8, 9, 10] == pytest.approx(6 * population.priors[0])
    assert Mixture(5, 16, by_class=False).priors == pytest.approx(0.2)
    assert population.means[:, 3].tolist() == [0.5, 1, 1.5, 2, 2.5]
    X = population.draw(20, np.random.default_rng(0))[0]
    joint = np.transpose([multivariate_normal(centre).pdf(X) for centre in population.means])
    joint *= population.priors
    assert population.posterior(X) == pytest.approx(joint / joint.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svm_probabilities_are_near_the_true_ones(kernel):
    population, rng = Mixture(3, 2, by_class=True), np.random.default_rng(0)
    (X, y), new = population.draw(900, rng), population.draw(200, rng)[0]
    found = svm.svm_probabilities(X, y, new, kernel)
    assert found.sum(axis=1) == pytest.approx(1)
    assert np.abs(found - population.posterior(new)).mean() < 0.06


def test_a_finished_replication_is_not_trained_again(tmp_path, monkeypatch):
    monkeypatch.setattr(mixture, "ROWS", 60)
    population = Mixture(3, 3, by_class=False)
    fresh = mixture.model_outputs(population, 0, None)
    mixture.model_outputs(population, 0, tmp_path)
    assert (mixture.model_outputs(population, 1, tmp_path)["y"] != fresh["y"]).any()
    monkeypatch.delattr(mixture, "_train_and_score")
    np.testing.assert_equal(mixture.model_outputs(population, 0, tmp_path), fresh)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["psp-cifar"], "no experiment psp-cifar. Choose from psp-indecision"),
        (["psp-cifar10"], "needs --data FOLDER"),
        (["--data", "nowhere"], "cifar10_repvgg.npz"),
    ],
)
def test_bad_usage_is_refused_before_any_work(arguments, cause, tmp_path, capsys):
    with contextlib.chdir(tmp_path), pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.png"))


def test_a_run_writes_pictures_and_tables_and_skips_what_needs_data(tmp_path, monkeypatch, capsys):
    two = {name: EXPERIMENTS[name] for name in ("psp-cifar10", "notes-split")}
    monkeypatch.setattr("reproductions.command.EXPERIMENTS", two)
    with contextlib.chdir(tmp_path):
        main(["--quick"])
    assert "Skipped: psp-cifar10" in capsys.readouterr().err
    (picture,) = tmp_path.rglob("*.png")
    assert picture == tmp_path / "build/reproductions/quick/notes-split.png"
    assert len(Image.open(picture).getcolors()) > 10
    assert pl.read_csv(picture.with_suffix(".csv"))["rank"].to_list() == [181]


def test_the_manual_shows_a_small_figure_of_each():
    page = (ROOT / "docs/reproductions.md").read_text()
    for name in EXPERIMENTS:
        assert f"(images/{name}.png)" in page
        assert (ROOT / f"docs/images/{name}.png").stat().st_size < 80_000


@pytest.mark.models
def test_the_vit_example_labels_a_folder(tmp_path, monkeypatch):
    digits = load_digits(n_class=2)
    for row, (pixels, label) in enumerate(zip(digits.images[:40], digits.target, strict=False)):
        place = tmp_path / str(label) if row < 32 else tmp_path
        place.mkdir(exist_ok=True)
        Image.fromarray((pixels * 15).astype(np.uint8)).save(place / f"{row}.PNG")
    (tmp_path / "notes.txt").write_text("not an image")
    output = tmp_path / "labels.csv"
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), "--alpha=0.2", f"--output={output}"])
    runpy.run_path(str(ROOT / "examples/vit_images.py"))
    table = pl.read_csv(output)
    assert table["image"].to_list() == [f"{row}.PNG" for row in range(32, 40)]
    assert table["label"].to_list() == digits.target[32:40].tolist()
