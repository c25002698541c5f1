"""The commands that accept or abstain on the rows of a table, of any size."""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from demur.base.atomic import FilePath
from demur.base.errors import InputError
from demur.base.levels import Level
from demur.base.wording import command, option
from demur.inputs.strata import Alpha, By
from demur.inputs.values import Within
from demur.io import paths
from demur.io.reading import Tables
from demur.io.source import DecimalMark, Encoding
from demur.pipeline.calibrating import (
    Calibrated,
    HoldOutSource,
    calibrate,
    is_saved,
    open_batch,
    open_pair,
)
from demur.pipeline.depleted import check_depleted_alike
from demur.pipeline.options import ColumnNames, Progress, RunOptions, TableOptions
from demur.pipeline.running import FileResult, run
from demur.pipeline.safeguards import check_output
from demur.selection.whole_batch import WholeBatch
lazy from demur.flagging.rule import FlagRule
lazy from demur.pipeline.selecting import selector_for
lazy from demur.selection.rule import Rule
lazy from demur.sets.scores import Method, score_for


def decide_file(
    holdout: HoldOutSource,
    batch: Tables | None = None,
    output: FilePath | None = None,
    *,
    alpha: Alpha,
    by: By = None,
    refine: bool = False,
    sampled_by_group: bool = False,
    class_weights: Mapping[Any, float] | None = None,
    class_shares: Mapping[Any, float] | None = None,
    max_weight: float | None = None,
    estimate_shares: bool = False,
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
    segment: ColumnNames = None,
    weight: str | None = None,
    extra: ColumnNames = None,
    confidence_words: Sequence[str] | None = None,
    document: str | None = None,
    correct: ColumnNames = None,
    within: Within | None = None,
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
    """Accept the rows of a table that can be trusted, and abstain on the rest.

    The batch may be of any size. It is written as it was, with the columns `demur_accepted`,
    `demur_label`, `demur_suggestion`, `demur_p_value` and `demur_q_value` added.

    Args:
        holdout: The model's outputs on labelled rows, as a table like `batch`. Or a calibrated
            object, or the .json that it was saved in.
        batch: The model's outputs on new rows: a path, folder, pattern or URL, a frame, an array,
            a list of these, or a list of dicts. Without it, the rows of `holdout` with no label.
        output: A .csv, .tsv, .parquet, .jsonl, .json, .xlsx or .arrow; a folder, for a part for
            each file; or "-" for standard output. Without it, nothing is written.
        alpha: The false discovery rate to keep: the share of accepted rows that may be wrong. Or a
            mapping from group to share, in which "*" gives the rest.
        by, refine, sampled_by_group, class_shares, max_weight, seed: As in `Selector`.
        class_weights: How much commoner each true class is in the batch than in the hold-out.
        estimate_shares: Estimate the classes' shares from the batch. The promise is then
            approximate.
        guard, set_alpha, allow_shift: As in `Selector.decide`.
        set_method: The score of the abstained rows' sets. By default "lac".
        label: The column of the truth. Like the other columns, it is by default found by its usual
            name.
        predicted: The column of the model's labels.
        score: The columns of the classes' scores, as a list or a pattern such as "prob_*"; or that
            of the one confidence.
        classes: The label of each score column, in order.
        positive: Of two classes, the one whose probability the score is.
        logits: Whether the scores are logits or log-probabilities.
        segment: The column of segments, or several to cross. The guarantee then holds in each.
        weight: The column of how much likelier each row is in the batch than in the hold-out.
        extra: The columns of more numbers for a refinement to learn from.
        confidence_words: The words of a confidence, from the least sure, if they are unusual.
        document: The column of documents, each of which is accepted only as a whole.
        correct: In place of the truth, the column that says whether the model was right. Of
            several, all must say so.
        within: How far a predicted number may be from the truth and be right: 2.5, or "10%" of it.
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
        Sun and Xia, "A Unified Framework for Large-Scale Classification: Error Rate Control and
            Optimality".

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> demur.decide_file(rows, batch, "decisions.csv", alpha=0.05).summary.accepted
        99
    """
    tables, running = TableOptions.among(locals()), RunOptions.among(locals())
    holdout, sources, tables = open_pair(holdout, batch, tables)
    if set_alpha is None and set_method is not None:
        problem = "goes with " + option("set_alpha") + ", the level of the abstained rows' sets."
        raise InputError.about("set_method", problem)
    if set_alpha is not None and not is_saved(holdout):
        set_method = score_for(set_method or "lac", "set_method")
    settings = {
        "by": by,
        "refine": refine or None,
        "sampled_by_group": sampled_by_group or None,
        "sets": set_method,
        "seed": seed,
        "class_shares": class_shares,
        "max_weight": max_weight,
        "estimate_shares": estimate_shares or None,
    }
    origin = selector_for(holdout, sources, tables, class_weights, **settings)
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
    sampled_by_group: bool = False,
    class_weights: Mapping[Any, float] | None = None,
    class_shares: Mapping[Any, float] | None = None,
    max_weight: float | None = None,
    seed: int | None = None,
    label: str | None = None,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: ColumnNames = None,
    weight: str | None = None,
    extra: ColumnNames = None,
    confidence_words: Sequence[str] | None = None,
    document: str | None = None,
    correct: ColumnNames = None,
    within: Within | None = None,
    truth_file: Tables | None = None,
    id: str | None = None,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
) -> FileResult:
    """Make a rule from a labelled table, and save it with the names of its columns.

    Args:
        holdout: The model's outputs on labelled rows: a path or a frame. Or a selector, or its
            .json.
        output: The .json to save the rule in, if any.
        alpha, confidence: As in `Selector.rule`.
        by, refine, sampled_by_group, class_shares, max_weight, seed: As in `Selector`.
        class_weights: How much commoner each true class is in the batch than in the hold-out.
        label: The column of the truth. Like the other columns, it is by default found by its usual
            name.
        predicted: The column of the model's labels.
        score: The columns of the classes' scores, as a list or a pattern such as "prob_*"; or that
            of the one confidence.
        classes: The label of each score column, in order.
        positive: Of two classes, the one whose probability the score is.
        logits: Whether the scores are logits or log-probabilities.
        segment: The column of segments, or several to cross. The guarantee then holds in each.
        weight: The column of how much likelier each row is in the batch than in the hold-out.
        extra: The columns of more numbers for a refinement to learn from.
        confidence_words: The words of a confidence, from the least sure, if they are unusual.
        document: The column of documents, each of which is accepted only as a whole.
        correct: In place of the truth, the column that says whether the model was right. Of
            several, all must say so.
        within: How far a predicted number may be from the truth and be right: 2.5, or "10%" of it.
        truth_file: A table that has the truth, to join to these rows.
        id: The column that both have, or "mine=theirs" where its names differ.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.
        model_name: Save under this model's name, and refuse a file that was saved under another.

    Returns:
        A `FileResult`, whose `calibrated` is the rule.

    Raises:
        InputError: If a table cannot be read, or its columns cannot be told apart. Nothing is
            written then.

    References:
        Angelopoulos, Bates, Candès, Jordan and Lei (2021), "Learn then Test".

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> demur.rule_file(rows, "rule.json", alpha=0.05).calibrated.accepts("a", 0.95)
        True
    """
    tables = TableOptions.among(locals())
    if output is not None and paths.extension(output) != ".json":
        raise InputError(f"A rule is saved as JSON, so {output} must end in .json.")
    settings = {
        "by": by,
        "refine": refine or None,
        "sampled_by_group": sampled_by_group or None,
        "seed": seed,
        "class_shares": class_shares,
        "max_weight": max_weight,
    }
    origin = selector_for(holdout, (), tables, class_weights, **settings)
    check_depleted_alike(origin, ())
    rule = origin.made.rule(alpha, confidence=confidence)
    rule.model_name = origin.made.model_name
    if output is not None:
        check_output(output, origin.files)
        Calibrated(rule, origin.columns, []).save(output, model_name)
    written = None if output is None else os.fspath(output)
    return FileResult(rule, rule, origin.columns, origin.holdout, origin.files, written)


def apply_file(
    rule: FilePath | Rule | FlagRule,
    batch: Tables,
    output: FilePath | None = None,
    *,
    allow_shift: bool = False,
    predicted: str | None = None,
    score: ColumnNames = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    logits: bool = False,
    segment: ColumnNames = None,
    weight: str | None = None,
    extra: ColumnNames = None,
    confidence_words: Sequence[str] | None = None,
    document: str | None = None,
    encoding: Encoding = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    model_name: str | None = None,
    cluster: object = None,
    progress: Progress | None = None,
) -> FileResult:
    """Accept or abstain on each row of a table by a rule.

    Columns need naming only where they differ from those that the rule was saved with.

    Args:
        rule: A rule, or the .json that it was saved in.
        batch: The model's outputs on new rows: a path, folder, pattern or URL, a frame, or a list
            of these.
        output: A .csv, .tsv, .parquet, .jsonl, .json, .xlsx or .arrow; a folder, for a part for
            each file; or "-" for standard output. Without it, nothing is written.
        allow_shift: Go on, without the guarantee, although the batch is unlike the hold-out.
        predicted: The column of the model's labels.
        score: The columns of the classes' scores, as a list or a pattern such as "prob_*"; or that
            of the one confidence.
        classes: The label of each score column, in order.
        positive: Of two classes, the one whose probability the score is.
        logits: Whether the scores are logits or log-probabilities.
        segment: The column of segments, or several to cross. The guarantee then holds in each.
        weight: The column of each row's weight, if the rule's hold-out had them.
        extra: The columns of more numbers for a refinement to learn from.
        confidence_words: The words of a confidence, from the least sure, if they are unusual.
        document: The column of documents, each of which is accepted only as a whole.
        encoding: That of text files not in UTF-8, such as "cp1252"; or of one, as "a.csv=cp1252".
        decimal: The decimal mark, where 1,234 could be either.
        sheet: The one to read, of a workbook with several.
        model_name: Save under this model's name, and refuse a file that was saved under another.
        cluster: Run on Dask: a scheduler's address, "local", or a client.
        progress: Called after each block with the pass ("Counting" or "Writing"), the block's
            rows, and their share of the batch.

    Returns:
        A `FileResult`, whose `summary` is that of the whole batch.

    Raises:
        InputError: If a table cannot be read, or its columns cannot be told apart. Nothing is
            written then.
        ShiftError: If the batch is unlike the hold-out, both surely and greatly.

    Examples:
        >>> import demur, polars as pl
        >>> rows = pl.DataFrame({"id": range(99), "prob_a": 0.9, "prob_b": 0.1, "truth": "a"})
        >>> batch = rows.drop("truth")
        >>> _ = demur.rule_file(rows, "rule.json", alpha=0.05)
        >>> demur.apply_file("rule.json", batch, "decisions.csv").summary.accepted
        99
    """
    tables, running = TableOptions.among(locals()), RunOptions.among(locals())
    if not is_saved(rule):
        problem = "The first input must be a rule, such as the rule.json that " + command("rule")
        raise InputError(problem + " writes.")
    sources = open_batch(batch, rule, tables)
    origin = calibrate(Rule, rule, sources[0], tables)
    return run(origin, origin.made.procedure, sources, running)
