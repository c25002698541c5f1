"""The rest of a stratified sample is short of a class, and goes only with rows like its own."""

import polars as pl
import pytest

from demur import ShiftError, decide_file
from tests.pipeline.samples import BATCH, HOLDOUT

HELD, REST = (rows.with_columns(demur_rest_of=pl.lit("random-9-a")) for rows in (HOLDOUT, BATCH))


def test_a_calibration_on_a_rest_is_not_saved_for_other_batches():
    assert decide_file(HELD, REST, alpha=0.1).summary.accepted
    with pytest.raises(ShiftError, match="short of a rare class"):
        decide_file(HELD, REST, alpha=0.1, save="saved.json")


def test_weights_tie_the_classes_together_again():
    assert decide_file(HOLDOUT, REST, alpha=0.2, by="class").summary.accepted
    with pytest.raises(ShiftError, match="short of a rare class"):
        decide_file(HOLDOUT, REST, alpha=0.2, by="class", class_weights={"cat": 2, "*": 1})
