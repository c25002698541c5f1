"""The commands on tables. Most read a batch of any size, and write it with some columns added."""

import os
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import demur
from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level
from demur.base.wording import command, option
from demur.inputs.strata import Alpha, By
from demur.intervals.residuals import Range
from demur.io.reading import Tables
from demur.io.source import DecimalMark
from demur.pipeline.calibrating import (
    Calibrated,
    HoldOutSource,
    calibrate,
    is_saved,
    labelled_for,
    open_batch,
)
from demur.pipeline.options import ColumnNames, Progress, RunOptions, TableOptions
from demur.pipeline.running import FileResult, run
from demur.pipeline.safeguards import check_output
from demur.saving.saveable import Saveable
from demur.selection.rule import Rule
from demur.selection.selector import WholeBatch
from demur.sets.scores import Method


def decide_file(
    holdout: HoldOutSource,
    batch: Tables,
    output: FilePath | None = None,
    *,
    alpha: Alpha,
    by: By = None,
    refine: bool = False,
    seed: int | None = None,
    guard: bool = True,
    set_alpha: Level | None = None,
    set_method: Method | None = None,
    allow_shift: bool = False,
    label: str | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: str | None = None,
    extra: ColumnNames = None,
    encoding: str = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
    save: FilePath | None = None,
    cluster: object = None,
    progress: Progress | None = None,
) -> FileResult:
    tables, running = TableOptions.among(locals()), RunOptions.among(locals())
    sources = open_batch(batch, holdout, tables)
    if set_alpha is None and set_method is not None:
        problem = "goes with " + option("set_alpha") + ", the level of the abstained rows' sets."
        raise InputError.about("set_method", problem)
    if set_alpha is not None and not is_saved(holdout):
        set_method = set_method or "lac"
    settings = {"by": by, "refine": refine or None, "sets": set_method, "seed": seed}
    origin = calibrate(demur.Selector, holdout, sources[0], tables, **settings)
    psp = WholeBatch(origin.made.holdout, alpha, guard=guard, set_alpha=set_alpha)
    return run(origin, psp, sources, running)


def rule_file(
    holdout: HoldOutSource,
    output: FilePath | None = None,
    *,
    alpha: Alpha,
    confidence: Level = 0.9,
    by: By = None,
    refine: bool = False,
    seed: int | None = None,
    label: str | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: str | None = None,
    extra: ColumnNames = None,
    encoding: str = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
) -> FileResult:
    tables = TableOptions.among(locals())
    if output is not None and not is_saved(output):
        raise InputError(f"A rule is saved as JSON, so {output} must end in .json.")
    settings = {"by": by, "refine": refine or None, "seed": seed}
    origin = calibrate(demur.Selector, holdout, None, tables, **settings)
    rule = origin.made.rule(alpha, confidence=confidence)
    rule.model_name = origin.made.model_name
    if output is not None:
        check_output(output, origin.files)
        Calibrated(rule, origin.columns, []).save(output, model_name)
    written = None if output is None else os.fspath(output)
    return FileResult(rule, rule, origin.columns, origin.holdout, origin.files, written)


def apply_file(
    rule: FilePath | Rule,
    batch: Tables,
    output: FilePath | None = None,
    *,
    allow_shift: bool = False,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: str | None = None,
    extra: ColumnNames = None,
    encoding: str = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
    cluster: object = None,
    progress: Progress | None = None,
) -> FileResult:
    tables, running = TableOptions.among(locals()), RunOptions.among(locals())
    if not is_saved(rule):
        problem = "The first input must be a rule, such as the rule.json that " + command("rule")
        raise InputError(problem + " writes.")
    sources = open_batch(batch, rule, tables)
    origin = calibrate(Rule, rule, sources[0], tables)
    return run(origin, origin.made.procedure, sources, running)


def sets_file(
    holdout: HoldOutSource,
    batch: Tables,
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
    segment: str | None = None,
    weight: str | None = None,
    encoding: str = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
    save: FilePath | None = None,
    cluster: object = None,
    progress: Progress | None = None,
) -> FileResult:
    tables, running = TableOptions.among(locals()), RunOptions.among(locals())
    if class_weights and weight:
        raise InputError("Give a weight for each row or for each class, not both.")
    sources = open_batch(batch, holdout, tables)
    settings = {"method": method, "by": by, "weights": class_weights, "seed": seed}
    switches = {"allow_empty": allow_empty or None, "randomize": randomize or None}
    origin = calibrate(demur.SetPredictor, holdout, sources[0], tables, **settings, **switches)
    return run(origin, origin.made.at(alpha, confidence), sources, running)


def intervals_file(
    holdout: HoldOutSource,
    batch: Tables,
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
    segment: str | None = None,
    weight: str | None = None,
    encoding: str = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
    save: FilePath | None = None,
    cluster: object = None,
    progress: Progress | None = None,
) -> FileResult:
    tables, running = TableOptions.among(locals()), RunOptions.among(locals())
    sources = open_batch(batch, holdout, tables)
    settings = {"symmetric": None if symmetric else False, "bounds": bounds}
    origin = calibrate(demur.IntervalPredictor, holdout, sources[0], tables, **settings)
    return run(origin, origin.made.at(alpha, confidence), sources, running)


def check_file(
    saved: FilePath | Saveable,
    labelled: Tables,
    *,
    alpha: Alpha | None = None,
    confidence: Level | None = None,
    significance: Level = 0.01,
    label: str | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: str | None = None,
    extra: ColumnNames = None,
    lower: str | None = None,
    upper: str | None = None,
    scale: str | None = None,
    weight: str | None = None,
    encoding: str = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
) -> FileResult:
    origin, table = labelled_for(saved, labelled, TableOptions.among(locals()))
    check = partial(demur.check, origin.made, confidence=confidence, significance=significance)
    found = table.call(check, alpha=alpha)
    return FileResult(origin.made, found, table.columns, table, [*origin.files, *table.files], None)
