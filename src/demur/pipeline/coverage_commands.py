"""The commands that give each row of a table a set or an interval."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import demur
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level
from demur.inputs.strata import Alpha, By
from demur.io.reading import Tables, open_tables
from demur.io.source import DecimalMark, Encoding, Source
from demur.pipeline.calibrating import (
    Calibrated,
    HoldOutSource,
    calibrate,
    is_saved,
    open_pair,
)
from demur.pipeline.labelled_rows import NothingToSplit
from demur.pipeline.options import ColumnNames, Progress, RunOptions, TableOptions, weighing_classes
from demur.pipeline.running import FileResult, run
lazy from demur.intervals.residuals import Range
lazy from demur.sets.scores import Method


def sets_file(
    holdout: HoldOutSource,
    batch: Tables | None = None,
    output: FilePath | None = None,
    *,
    alpha: Alpha,
    confidence: Level | None = None,
    method: Method | None = None,
    by: By = None,
    class_weights: Mapping[Any, float] | None = None,
    allow_empty: bool = False,
    randomize: bool = False,
    seed: int | None = None,
    allow_shift: bool = False,
    label: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: ColumnNames = None,
    conditions: ColumnNames = None,
    weight: str | None = None,
    truth_file: Tables | None = None,
    id: str | None = None,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
    save: FilePath | None = None,
    cluster: object = None,
    progress: Progress | None = None,
) -> FileResult:
    """Give each row of a table a set of labels, in `demur_set` and `demur_set_size`.

    Args:
        holdout: The model's outputs on labelled rows, as a table like `batch`. Or a calibrated
            object, or the .json that it was saved in.
        batch: The model's outputs on new rows: a path, folder, pattern or URL, a frame, an array,
            a list of these, or a list of dicts. Without it, the rows of `holdout` with no label.
            A run that only saves needs none.
        output: A .csv, .tsv, .parquet, .jsonl, .json, .xlsx or .arrow; a folder, for a part for
            each file; or "-" for standard output. Without it, nothing is written.
        alpha: The miscoverage level: the share of truths that may be missed, or a share for each
            group.
        confidence: Hold the coverage for this share of i.i.d. hold-outs, in all strata at once, and
            not on average. That is a training-conditional guarantee.
        method, by, allow_empty, randomize, seed: As in `SetPredictor`.
        class_weights: Under label shift, how much commoner each class is in the batch.
        allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
        label: The column of the truth. Like the other columns, it is by default found by its usual
            name.
        score: The columns of the classes' scores, as a list or a pattern such as "prob_*"; or that
            of the one confidence.
        classes: The label of each score column, in order.
        positive: Of two classes, the one whose probability the score is.
        logits: Whether the scores are logits or log-probabilities.
        segment: The column of segments, or several to cross. The guarantee then holds in each.
        conditions: The columns of 0/1 groups, which may overlap, or of features to cover along.
        weight: The column of density ratios, under covariate shift.
        truth_file: A table that has the truth, to join to these rows.
        id: The column that both have, or "mine=theirs" where its names differ.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.
        model_name: Save under this model's name, and refuse a file that was saved under another.
        save: A .json to save the calibration in, to use later in place of the hold-out.
        cluster: Run on Dask: a scheduler's address, "local", or a client.
        progress: Called after each block with the pass ("Counting" or "Writing"), the block's
            rows, and their share of the batch.

    Returns:
        A `FileResult`, whose `summary` is that of the whole batch.

    Raises:
        InputError: If a table cannot be read, or its columns cannot be told apart. Nothing is
            written then.
        ShiftError: If the batch is unlike the hold-out, both surely and greatly.

    References:
        Vovk, Gammerman and Shafer (2005), "Algorithmic Learning in a Random World".

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> demur.sets_file(rows, batch, alpha=0.1).summary.overall["mean_size"]
        1.0
    """
    tables, running = TableOptions.among(locals()), RunOptions.among(locals())
    settings = {"method": method, "by": by, "weights": class_weights, "seed": seed}
    switches = {"allow_empty": allow_empty or None, "randomize": randomize or None}
    with weighing_classes(class_weights, tables):
        origin, sources = _calibrate(
            demur.SetPredictor, holdout, batch, tables, running, settings | switches
        )
    if weight and origin.made.class_weights is not None:
        raise InputError.about("weight", "is not for a hold-out with a weight for each class.")
    return run(origin, origin.made.at(alpha, confidence), sources, running)


def intervals_file(
    holdout: HoldOutSource,
    batch: Tables | None = None,
    output: FilePath | None = None,
    *,
    alpha: Alpha,
    confidence: Level | None = None,
    symmetric: bool = True,
    bounds: Range = None,
    allow_shift: bool = False,
    label: str | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    lower: str | None = None,
    upper: str | None = None,
    scale: str | None = None,
    segment: ColumnNames = None,
    conditions: ColumnNames = None,
    weight: str | None = None,
    truth_file: Tables | None = None,
    id: str | None = None,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
    save: FilePath | None = None,
    cluster: object = None,
    progress: Progress | None = None,
) -> FileResult:
    """Give each row of a table an interval, in `demur_lower` and `demur_upper`.

    Args:
        holdout: The model's outputs on labelled rows, as a table like `batch`. Or a calibrated
            object, or the .json that it was saved in.
        batch: The model's outputs on new rows: a path, folder, pattern or URL, a frame, an array,
            a list of these, or a list of dicts. Without it, the rows of `holdout` with no label.
            A run that only saves needs none.
        output: A .csv, .tsv, .parquet, .jsonl, .json, .xlsx or .arrow; a folder, for a part for
            each file; or "-" for standard output. Without it, nothing is written.
        alpha: The miscoverage level: the share of truths that may be missed, or a share for each
            group.
        confidence: Hold the coverage for this share of i.i.d. hold-outs, in all strata at once, and
            not on average. That is a training-conditional guarantee.
        symmetric, bounds: As in `IntervalPredictor`.
        allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
        label: The column of the truth. Like the other columns, it is by default found by its usual
            name.
        predicted, score: The column of the predictions, by either name.
        lower, upper: The columns of a low and a high quantile, in place of one prediction.
        scale: The column of each row's expected error.
        segment: The column of segments, or several to cross. The guarantee then holds in each.
        conditions: The columns of 0/1 groups, which may overlap, or of features to cover along.
        weight: The column of density ratios, under covariate shift.
        truth_file: A table that has the truth, to join to these rows.
        id: The column that both have, or "mine=theirs" where its names differ.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.
        model_name: Save under this model's name, and refuse a file that was saved under another.
        save: A .json to save the calibration in, to use later in place of the hold-out.
        cluster: Run on Dask: a scheduler's address, "local", or a client.
        progress: Called after each block with the pass ("Counting" or "Writing"), the block's
            rows, and their share of the batch.

    Returns:
        A `FileResult`, whose `summary` is that of the whole batch.

    Raises:
        InputError: If a table cannot be read, or its columns cannot be told apart. Nothing is
            written then.
        ShiftError: If the batch is unlike the hold-out, both surely and greatly.

    References:
        Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018), "Distribution-Free Predictive
            Inference for Regression".
        Romano, Patterson and Candès (2019), "Conformalized Quantile Regression".

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"prediction": 0.0, "truth": range(99)})
        >>> demur.intervals_file(rows, rows.drop("truth"), alpha=0.1).summary.overall
        {'rows': 99, 'mean_width': 178.0, 'infinite': 0}
    """
    tables, running = TableOptions.among(locals()), RunOptions.among(locals())
    settings = {"symmetric": None if symmetric else False, "bounds": bounds}
    origin, sources = _calibrate(demur.IntervalPredictor, holdout, batch, tables, running, settings)
    return run(origin, origin.made.at(alpha, confidence), sources, running)


def _calibrate(
    kind: type[Any],
    holdout: HoldOutSource,
    batch: Tables | None,
    tables: TableOptions,
    running: RunOptions,
    settings: Mapping[str, object],
) -> tuple[Calibrated[Any], Sequence[Source]]:
    """Return the predictor and its batch. To save needs no batch, so the hold-out may stand in."""
    whole = None
    if running.save and not running.output and batch is None and not is_saved(holdout):
        holdout = whole = open_tables(cast(Tables, holdout), tables.reading, "table")
    try:
        labelled, sources, options = open_pair(holdout, batch, tables)
        return calibrate(kind, labelled, sources[0], options, **settings), sources
    except NothingToSplit:
        if whole is None:
            raise
    origin = calibrate(kind, whole, whole[0], tables, **settings)
    assert origin.holdout is not None
    note = f"These figures are of the hold-out's own rows. {origin.holdout.note or ''}".strip()
    return replace(origin, holdout=replace(origin.holdout, note=note)), whole
