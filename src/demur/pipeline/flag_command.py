"""The command that flags the rows of a table."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level
from demur.base.wording import message, one_of, option
from demur.flagging.flagger import Flagger
from demur.flagging.procedures import flagging
from demur.flagging.rule import FlagRule
from demur.flagging.targets import Targets
from demur.io.reading import Tables, listed_tables
from demur.io.source import DecimalMark, Encoding, Source
from demur.pipeline.calibrating import Calibrated, HoldOutSource, calibrate, is_saved, open_pair
from demur.pipeline.depleted import check_depleted_alike
from demur.pipeline.finding.finder import Finder
from demur.pipeline.finding.flags import FlagSearch
from demur.pipeline.finding.sample import Sample
from demur.pipeline.holdout import read_labelled, whole_labels
from demur.pipeline.options import (
    ColumnNames,
    Progress,
    RunOptions,
    TableOptions,
    given,
    weighing_classes,
)
from demur.pipeline.roles import ColumnRoles
from demur.pipeline.running import FileResult, run
from demur.pipeline.safeguards import check_output


def flag_file(
    holdout: HoldOutSource,
    batch: Tables | None = None,
    output: FilePath | None = None,
    *,
    precision: Level | None = None,
    recall: Level | None = None,
    confidence: Level | None = None,
    positive: Hashable | None = None,
    above: float | None = None,
    normal: bool = False,
    reverse: bool = False,
    class_weights: Mapping[Any, float] | None = None,
    max_weight: float | None = None,
    seed: int | None = None,
    guard: bool = True,
    allow_shift: bool = False,
    label: str | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    logits: bool = False,
    segment: ColumnNames = None,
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
    """Flag the rows of a table at a target precision, a target recall, or both.

    The batch may be of any size. It is written as it was, with `demur_flagged`, `demur_cleared`,
    `demur_accepted` (either) and `demur_suggestion` added, and from PSP its p and q values.

    Args:
        holdout: The model's outputs on labelled rows, as a table like `batch`. Or a flagger, or
            the .json that it was saved in.
        batch: The model's outputs on new rows: a path, folder, pattern or URL, a frame, or a list
            of these. Without it, the rows of `holdout` that have no label; or with `confidence`
            and no `output`, none, and only the rule is made.
        output: A .csv, .tsv, .parquet, .jsonl, .json, .xlsx or .arrow; a folder, for a part for
            each file; or "-" for standard output. Without it, nothing is written.
        precision, recall, guard, allow_shift: As in `Flagger.flag`.
        confidence: Make a rule that holds for this share of hold-outs, and not on average.
        positive: The class to flag. By default 1, or true.
        above, reverse, max_weight, seed: As in `Flagger`.
        normal: All the hold-out's rows are normal, and the batch's anomalies are to be flagged.
        class_weights: How much commoner each class is in the batch than in the hold-out.
        label: The column of the truth. Like the scores, it is by default found by its name.
        predicted: The column of the model's labels, where the score is its confidence in them.
        score: The column of any score that is higher for the rows sought. Or those of the
            classes' scores, as a list or a pattern such as "prob_*".
        classes: The label of each score column, in order.
        logits: Whether the classes' scores are logits or log-probabilities.
        segment: The column of segments, or several to cross. The guarantee then holds in each.
        weight: The hold-out's column of how much commoner each row is in the batch.
        truth_file: A table that has the truth, to join to these rows.
        id: The column that both have, or "mine=theirs" where its names differ.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.
        model_name: Save under this model's name, and refuse a file that was saved under another.
        save: A .json for the flagger, to use in place of the hold-out; or with `confidence` for
            the rule, which `apply_file` takes.
        cluster: Run on Dask: a scheduler's address, "local", or a client.
        progress: Called after each block with the pass ("Counting" or "Writing"), the block's
            rows, and their share of the batch.

    Returns:
        A `FileResult`, whose `summary` is that of the whole batch.

    Raises:
        InputError: If a table cannot be read, or its columns cannot be told apart. Nothing is
            written then.
        ShiftError: If the batch is unlike the hold-out, in a way that harms a target.

    References:
        Jin and Candès (2023), "Selection by Prediction with Conformal p-values".

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"score": [0.1] * 90 + [0.9] * 30, "truth": [0] * 90 + [1] * 30})
        >>> demur.flag_file(rows, rows.drop("truth"), precision=0.9).summary.flagged
        30
    """
    tables, running = TableOptions.among(locals()), RunOptions.among(locals())
    settings = {
        "positive": positive,
        "above": above,
        "normal": normal or None,
        "reverse": reverse or None,
        "weights": class_weights,
        "max_weight": max_weight,
        "seed": seed,
    }
    settings = given(settings)
    _check_options(settings, tables)
    sources: Sequence[Source] = ()
    if (batch is not None and listed_tables(batch)) or output is not None or confidence is None:
        if normal and not (batch is not None and listed_tables(batch)):
            raise InputError("The batch is lacking: a hold-out of normal rows has none to flag.")
        holdout, sources, tables = open_pair(holdout, batch, tables)
    with weighing_classes(class_weights, tables):
        origin = _calibrate(holdout, sources[0] if sources else None, tables, settings)
    targets = Targets.of(origin.made.holdout, precision, recall, confidence)
    if confidence is None:
        return run(origin, flagging(origin.made.holdout, targets, guard), sources, running)
    rule = FlagRule(origin.made.holdout, targets)
    rule.model_name = origin.made.model_name
    of_rule = Calibrated(rule, origin.columns, origin.files, origin.holdout)
    if sources:
        return run(of_rule, rule.procedure, sources, running)
    check_depleted_alike(of_rule, (), allow_shift)
    if save is not None:
        check_output(save, origin.files)
        of_rule.save(save, model_name)
    written = None if save is None else os.fspath(save)
    return FileResult(rule, rule, origin.columns, origin.holdout, origin.files, written)


def _check_options(settings: Mapping[str, object], tables: TableOptions) -> None:
    passed = {*settings, *tables.named, *(["truth_file"] if tables.truth_file is not None else [])}
    if "normal" in passed and (
        unused := passed - {"normal", "reverse", "score", "segment", "seed"}
    ):
        problem = message(
            "takes every row for normal, so no {}.", one_of(map(option, sorted(unused)))
        )
        raise InputError.about("normal", problem)


def _calibrate(
    holdout: HoldOutSource, batch: Source | None, tables: TableOptions, settings: dict[str, Any]
) -> Calibrated[Flagger]:
    if is_saved(holdout):
        weight = tables.named.get("weight")
        return calibrate(Flagger, holdout, batch, tables, **settings, weight=weight)
    is_normal = settings.pop("normal", False)
    positive = None if is_normal or "above" in settings else settings.get("positive", 1)

    def find(finder: Finder, sources: Sequence[Source]) -> ColumnRoles:
        search = FlagSearch(finder, None if batch is None else Sample.start_of(batch), positive)
        return (
            search.scores(finder.base())
            if is_normal
            else search.roles(whole_labels(finder, sources))
        )

    table = read_labelled(cast(Tables, holdout), tables, find, "hold-out")
    if is_normal:
        reverse = settings.get("reverse", False)
        made = table.call(
            lambda scores, _, **own: Flagger.from_normal(scores, **own), reverse=reverse
        )
    else:
        made = table.calibrate(Flagger, **settings)
    inputs = {key: own for key, own in table.columns.inputs.items() if key != "weights"}
    return Calibrated(made, replace(table.columns, inputs=inputs), table.files, table)
