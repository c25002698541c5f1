import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from demur import InputError, SetPredictor
from demur.inputs.arrays import kernel_form
from demur.inputs.outputs import ModelOutputs
from demur.sets import RAPS, SAPS, ranked
from demur.sets.scorer import SetScorer
from demur.sets.scores import LAC, score_for
from tests.reference import conformal as reference
from tests.sets.samples import METHODS, calibrated

SETTINGS = {
    RAPS(0.3, 2): partial(reference.raps, penalty=0.3, free_ranks=2),
    SAPS(0.05): partial(reference.saps, penalty=0.05),
}


def awkward_block(classes, randomize, dtype=np.float64):
    """Peaked, flat, tied, uniform and one-hot rows."""
    random = np.random.default_rng(classes)
    rows = [
        *(calibrated(3, classes, concentration=shape)[0] for shape in (0.01, 0.3, 50)),
        random.multinomial(10, np.full(classes, 1 / classes), 3) / 10,
        np.full((1, classes), 1 / classes),
        np.eye(classes)[-1:] * 1.00001 - np.eye(classes)[:1] * 0.00001,
    ]
    outputs = ModelOutputs.of_classifier(np.concatenate(rows).astype(dtype), [], None, {})
    return SetScorer.of(LAC(), randomize).block(outputs, slice(None))


@pytest.mark.parametrize("randomize", [False, True])
@pytest.mark.parametrize("classes", [2, 5, 45])
@pytest.mark.parametrize("method", [*METHODS, *SETTINGS])
def test_scores_match_their_definitions(method, classes, randomize):
    block, literal = awkward_block(classes, randomize), (reference.SCORES | SETTINGS)[method]
    expected = [
        [float(literal(row, label, draw)) for label in range(classes)]
        for row, draw in zip(block.values[:-1].tolist(), block.draws, strict=False)
    ]
    found = score_for(method).of_all(block)[:-1] + (method == "lac")
    np.testing.assert_allclose(found, expected, atol=1e-14)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("randomize", [False, True])
@pytest.mark.parametrize("classes", [3, 70])
@pytest.mark.parametrize("method", METHODS)
def test_every_path_agrees_bit_for_bit_at_every_threshold(method, classes, randomize, dtype):
    block, score = awkward_block(classes, randomize, dtype), score_for(method)
    scores = score.of_all(block)
    rows, never = len(scores), np.full_like(block.top, np.inf)
    own = kernel_form(np.arange(rows, dtype=np.int32))
    for label in range(classes):
        true = score.of_truth(block, np.full(rows, label, np.int32))
        assert np.array_equal(true, scores[:, label])
        # LAC compares in the block's type, so its lower threshold must be one of that type.
        below = np.nextafter(true.astype(dtype if method == "lac" else float), -np.inf)
        for limits in (true, below.astype(float)):
            mask = np.empty(scores.shape, bool)
            score.fill(block, kernel_form(limits[:, None]), own, never, mask)
            assert np.array_equal(mask, scores <= limits[:, None])


def test_units_are_those_of_saved_scores():
    powers = 2.0 ** np.arange(-70, 1)
    values = np.concatenate(
        [powers, np.nextafter(powers, 0), powers * 1.2345, -powers, [0, 5e-324]]
    )
    expected = [int(max(value, 0) * 2**62) for value in values.tolist()]
    assert ranked._units.interpret(values).tolist() == expected
    assert [ranked._units.compiled(value) for value in values] == expected


@pytest.mark.parametrize("classes", [7, 70])
@pytest.mark.parametrize("method", METHODS)
def test_column_order_never_matters(method, classes):
    (holdout, y), (batch, _) = calibrated(100, classes), calibrated(200, classes, seed=1)
    order = np.random.default_rng(0).permutation(classes)
    plain = SetPredictor(holdout, y, method=method)
    shuffled = SetPredictor(holdout[:, order], y, classes=order, method=method)
    assert np.array_equal(plain.calibration.scores.values, shuffled.calibration.scores.values)
    masks = plain.predict(batch, 0.1).mask[:, order], shuffled.predict(batch[:, order], 0.1).mask
    assert np.array_equal(*masks)


def test_a_new_process_knows_every_score_by_name():
    code = "from demur.sets.scores import Score; Score.kinds['ordinal'], Score.kinds['hierarchy']"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_own_score_function():
    (holdout, y), (batch, _) = calibrated(100, 4), calibrated(50, 4, seed=1)
    own = SetPredictor(holdout, y, method=lambda p: 1 / np.sqrt(p), by="class")
    built_in = SetPredictor(holdout, y, by="class")
    assert np.array_equal(own.predict(batch, 0.2).mask, built_in.predict(batch, 0.2).mask)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "naive", "method must be one of 'lac'"),
        (lambda: lambda p: p[:, 0], "one score for each row and class"),
        (lambda: lambda p: p * np.nan, "gave NaN"),
        (lambda: RAPS(penalty=-1), "penalty"),
        (lambda: SAPS(penalty=np.nan), "penalty"),
        (lambda: RAPS(free_ranks=1.5), "free_ranks"),
    ],
)
def test_bad_methods_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        SetPredictor(*calibrated(20, 3), method=make())
