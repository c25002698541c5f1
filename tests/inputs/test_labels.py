import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from demur.inputs.factorize import factorize
from demur.inputs.labels import MISSING, UNKNOWN, Labels

NUMBERS = np.random.default_rng(0).integers(-3000, 3000, 20_000)


@pytest.mark.parametrize(
    "values",
    [
        NUMBERS,
        NUMBERS * 10**12,
        NUMBERS.astype(np.int8),
        NUMBERS.astype(np.uint64),
        NUMBERS > 0,
        NUMBERS / 4,
        NUMBERS.astype(str),
        NUMBERS.astype(str)[::-2],
        NUMBERS.astype(np.dtypes.StringDType()),
        pd.Series(NUMBERS.astype(str)),
        pl.Series(NUMBERS),
        pl.Series(["b", None, "a", "b"]),
        pl.Series([3, None, 1, 3]),
        pl.Series([True, False, True]),
        pl.Series([datetime.date(2020, 1, 1), None]),
        pl.Series([None, None]),
        ["a", 1, None, "a"],
    ],
)
def test_factorize_gives_back_every_row(values):
    rows = values.tolist() if isinstance(values, np.ndarray) else list(values)
    codes, distinct = factorize(values, "y")
    assert [distinct[code] for code in codes] == rows
    assert len(distinct) == len(set(rows))


@pytest.mark.parametrize(
    ("classes", "value", "code"),
    [
        (("cat", "dog"), " Dog ", 1),
        (("0", "1"), 1.0, 1),
        ((0, 1), "1.0", 1),
        ((False, True), "TRUE", 1),
        (("Mu\u0308ller",), "M\u00fcller", 0),
        (("a", "A"), "A", 1),
        (("a", "A"), " A", 1),
        (("ab", "AB"), "Ab", UNKNOWN),
        (("007", "1.1"), "7", UNKNOWN),
        (("007", "1.1"), "1.10", UNKNOWN),
        (("None", "NA"), "NA", 1),
        *[(("nan", "None"), blank, MISSING) for blank in (None, np.nan, pd.NA, pd.NaT, "", " ")],
    ],
)
def test_which_values_are_the_same_label(classes, value, code):
    assert Labels(classes).code(value) == code


def test_case_tells_labels_apart_only_where_both_columns_use_both():
    assert Labels.found_in(["Cat", "cat ", "dog"], ["cat", "dog"]).values == ("cat", "dog")
    assert Labels.found_in(["a", "A"], ["A", "a", None]).values == ("A", "a")
    codes = Labels.found_in(["250", "250.0"], ["250.0", "250"])
    assert codes.codes([" 250.0", "250", 250.0]).tolist() == [1, 0, 0]
    assert Labels.found_in([10, 9], ["9.0", "10"]).values == (9, 10)
