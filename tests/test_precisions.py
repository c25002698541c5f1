"""A hold-out in float64 and new rows in float32, with ties, are the same data."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import demur
from tests.selection.outputs import calibrated, decide, one_label


def tied_logits():
    proba, y = calibrated(4000, classes=3)
    return 1.7 * np.log(np.round(3 * proba) + 1e-3) + 20, y


@pytest.mark.parametrize("method", ["lac", "aps"])
def test_sets_from_logits(method):
    logits, y = tied_logits()
    predictor = demur.SetPredictor(logits[:2000], y[:2000], logits=True, method=method)
    wide, narrow = (predictor.predict(logits[2000:].astype(t), 0.1) for t in ("f8", "f4"))
    assert np.array_equal(wide.mask, narrow.mask)
    with pytest.raises(demur.InputError, match="Calibrate on float16 too"):
        predictor.predict(logits[2000:].astype("f2"), 0.1)


def test_bands_of_one_width_show_no_shift():
    centre, noise = np.random.default_rng(0).normal([[50], [0]], [[10], [1]], (2, 4000))
    bands = centre[:, None] + [-1.3, 1.3]
    predictor = demur.IntervalPredictor(bands[:2000], (centre + noise)[:2000])
    assert predictor.predict(bands[2000:].astype("f4"), 0.1).summary.shift is None


@pytest.mark.parametrize("seed", range(4))
def test_monitors_raise_no_alarm(seed):
    rng = np.random.default_rng(seed)
    guess = rng.choice(rng.normal(3, 1, 3), 6000)
    votes = np.column_stack([guess / 10, 1 - guess / 10])
    for make, outputs, y in (
        (demur.IntervalPredictor, guess, np.round(guess + rng.normal(0, 0.4, 6000))),
        (demur.SetPredictor, votes, (rng.random(6000) > votes[:, 0]).astype(int)),
    ):
        monitor = demur.Monitor(make(outputs[:2000], y[:2000]))
        assert not monitor.update(outputs[2000:].astype("f4"), y[2000:]).alarm


def test_decisions_from_half_precision_logits_need_such_a_holdout():
    logits, y = tied_logits()
    with pytest.raises(demur.InputError, match="Calibrate on float16 too"):
        demur.Selector(logits, y, logits=True).decide(logits.astype("f2"), 0.1)


def in_arrow(values):
    return pa.array(values, mask=np.isnan(values))


def arrow_column(values):
    return pd.Series(pd.arrays.ArrowExtensionArray(in_arrow(values)))


COLUMNS = {
    "arrow": arrow_column,
    "objects": lambda values: pd.Series(list(values), dtype=object),
    "sparse": lambda values: pd.Series(pd.arrays.SparseArray(values)),
    "nullable": lambda values: pd.Series(values, dtype="Float32"),
    "categories": lambda values: pd.Series(values).astype("category"),
}
FORMS = {
    **COLUMNS,
    **{f"{name} frame": lambda v, own=own: own(v).to_frame("p") for name, own in COLUMNS.items()},
    "masked": np.ma.masked_invalid,
    "big-endian": lambda values: values.astype(values.dtype.newbyteorder(">")),
    "list with None": lambda values: [*values[:-1], None],
    "list with NaN": lambda values: [*values[:-1], np.nan],
    "rows": lambda values: [*([value] for value in values[:-1]), [np.nan]],
    "polars": lambda values: pl.Series(in_arrow(values)),
    "pyarrow": in_arrow,
    "pyarrow table": lambda values: pa.table({"p": in_arrow(values)}),
}


@pytest.mark.parametrize(
    ("form", "dtype"),
    [(form, "f4") for form in FORMS]
    + [(form, "f2") for form in FORMS if not form.startswith(("nullable", "categories"))],
)
def test_ties_hold_in_every_container(form, dtype):
    votes = np.append(np.resize([0.6, 0.9], 400), np.nan)  # narrowed, 0.6 rises
    selector = one_label(votes[:-1], votes[:-1] < 0.7)
    decisions = decide(selector, FORMS[form](votes.astype(dtype)), 0.05, allow_shift=True)
    assert np.array_equal(decisions.accepted, votes > 0.7)
    narrow = one_label(FORMS[form](votes.astype(dtype)), votes < 0.7)
    assert narrow.format.precision == np.dtype(dtype).name


def test_arrow_doubles_stay_wide():
    assert one_label(arrow_column(np.ones(9)).to_frame(), [0] * 9).format.precision == "float64"
