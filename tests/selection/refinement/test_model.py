import numpy as np
import pytest
from scipy.optimize import minimize

import demur
from demur.selection.refinement import choice
from demur.selection.refinement.candidates import Candidates
from demur.selection.refinement.choice import Coefficients, fit
from demur.selection.refinement.products import add_product, chosen_products
from demur.selection.refinement.transforms import Stretch, take_logs
from tests.reference import refinement as reference
from tests.selection.outputs import calibrated
from tests.selection.refinement.forms import FORMS, HELD, case, form, part


@pytest.mark.parametrize("name", FORMS)
def test_matches_the_reference(monkeypatch, name):
    selector, batch, _ = case(name)
    batch = part(batch, slice(15))
    decisions = selector.decide(alpha=0.1, **batch)
    monkeypatch.setattr(choice, "FEW_UNITS", 0)
    assert selector.decide(alpha=0.1, **batch).score == pytest.approx(decisions.score, rel=1e-6)
    scores = batch["scores"].astype("float32").astype(float).reshape(15, -1)
    extra = batch.get("extra", scores[:, :0]).astype("float32").astype(float)
    said, site = batch.get("predicted", scores.argmax(axis=1)), batch.get("segments", [0] * 15)
    model = selector.holdout.refinement.model
    rows = zip(scores.tolist(), said, site, extra.tolist(), strict=True)
    labels, odds = zip(*(reference.refined(model, *row) for row in rows), strict=True)
    assert decisions.codes.tolist() == list(labels)
    assert decisions.score == pytest.approx(odds, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("few_units", [0, 2])
def test_fitting_finds_the_least_penalised_loss(monkeypatch, few_units):
    monkeypatch.setattr(choice, "FEW_UNITS", few_units)
    rng = np.random.default_rng(0)
    codes, outcome = rng.integers(-1, 2, (25, 3), np.int32), rng.integers(3, size=25)
    numbers = (rng.normal(size=(25, *shape)) for shape in ([3], [3, 2], [2], [2]))
    found = Candidates(codes, codes, *numbers)
    prior = Coefficients(np.array([5, 0.5]), np.full((2, 2), 1.0), np.full((2, 2), 0.3))
    zero = np.zeros(10)
    ours = fit(found, outcome, np.arange(25), prior, prior.shaped(zero))
    best = minimize(
        lambda w: reference.penalised_loss(prior.shaped(w), prior, found, outcome), zero
    )
    assert ours.flat() == pytest.approx(best.x, abs=0.01)


@pytest.mark.parametrize("name", FORMS)
def test_a_biased_model_leaves_fewer_rows_for_review(name):
    selector, batch, truth = case(name)
    given, y, options = form(name)
    given.pop("extra", None)
    plain = demur.Selector(y=y[:HELD], **part(given, slice(HELD)), **options)
    before = plain.decide(alpha=0.15, **part(given, slice(HELD, None)))
    after = selector.decide(alpha=0.15, **batch)
    assert after.accepted.mean() > before.accepted.mean() + 0.1
    assert (after.predicted != truth)[after.accepted].mean() < 2 * 0.15  # one batch only
    assert after.summary.relabelled == (after.predicted != before.predicted).sum()


@pytest.mark.parametrize(
    "values", [[0, 1], [0, 100], [0, 5], [-1, 0], [-1, 1], [0, 200], [0, 0.5, 1.00001], [3e9, 4e9]]
)
def test_a_column_on_any_scale_keeps_its_order(values):
    column = np.array(values, float)[:, None]
    stretch = Stretch.learn(column)
    assert (np.diff(stretch(column)[:, 0]) > 0).all()
    assert np.isfinite(stretch(np.array([[-np.inf], [np.nan], [np.inf]]))).all()


def test_logs_are_right_to_the_last_bits():
    values = np.random.default_rng(0).integers(1, 0x7F800000, 5000, np.int32).view("float32")
    values = np.r_[values, 1 + np.arange(-9, 9) / 2**23, 0.5**0.5, 2**0.5]
    take_logs(logs := np.r_[values, 0, -1, np.inf])
    np.testing.assert_allclose(logs, np.r_[np.log(values), -np.inf, -np.inf, np.inf], rtol=1e-15)


@pytest.mark.parametrize("width", [1, 3, 37, 400])
def test_a_row_has_the_same_products_alone(width):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(300, width)), rng.normal(size=(5, width))
    chosen = rng.integers(5, size=(300, 2))

    def products(rows):
        totals = np.zeros((len(values[rows]), 5), order="F")
        add_product(totals, values[rows], weights)
        return np.c_[totals, chosen_products(values[rows], weights, chosen[rows])]

    whole, plain = products(slice(None)), values @ weights.T
    assert whole == pytest.approx(np.c_[plain, np.take_along_axis(plain, chosen, axis=1)])
    for rows in (slice(1), slice(1, 4), slice(299, None)):
        assert products(rows).tolist() == whole[rows].tolist()


def test_a_second_model_relabels_whatever_the_order_of_its_columns():
    selector, batch, truth = case("second model")
    assert selector.holdout.refinement.model.features.partners.columns.tolist() == [3, 2, 1, 0]
    assert (selector.decide(alpha=0.1, **batch).predicted == truth).mean() > 0.75


def test_a_model_that_cannot_be_bettered_loses_little():
    proba, y = calibrated(23_000)
    plain, refined = (
        demur.Selector(proba[:3000], y[:3000], refine=refine).decide(proba[3000:], 0.1)
        for refine in (False, True)
    )
    assert refined.summary.learnt_rows == 450
    assert refined.accepted.mean() > plain.accepted.mean() - 0.02
