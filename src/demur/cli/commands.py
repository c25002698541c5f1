"""Each command's flags. A flag is its function's keyword of that name, unless `run` says not."""

import shlex
from pathlib import Path
from typing import Any

import click

from demur.cli import parsing
from demur.cli.flags import (
    BATCH,
    COLUMNS,
    SHARED,
    Flag,
    amount,
    argument,
    arguments,
    column,
    columns,
    command,
    flag,
    level,
    number,
    sheets,
    switch,
)
from demur.cli.running import reporting_faults, run, show
lazy from demur.demo import ALPHA, Demo

COMMANDS: dict[str, click.Command] = {}


def add_command(name: str, help: str, shared: str, **own: Flag) -> None:
    """Add a command with its `own` flags, and then the `shared` ones that are named."""
    flags = own | {key: SHARED[key] for key in [*shared.split(), "as_json"]}
    COMMANDS[name] = command(help, lambda **given: run(name, given), flags)


def _demo(folder: str) -> None:
    with reporting_faults():
        example = Demo.prepare(Path(folder))
    holdout, batch, output = map(str, (example.holdout, example.batch, example.output))
    line = shlex.join([holdout, batch, "--alpha", ALPHA, "-o", output])
    show(f"{example}\n\n$ demur decide {line}\n")
    given = {"holdout": holdout, "batch": batch, "output": output, "alpha": parsing.level(ALPHA)}
    run("decide", given)
    show(f"\n{example.outcome()}")


COMMANDS["demo"] = command(
    "On handwritten digits, rehearse a campaign, and then decide a model's predictions.",
    _demo,
    {"folder": argument("Where to write its files.", required=False, default="demur-demo")},
)

FILES = "encoding decimal sheet"
CLASS_SCORES = "score classes positive logits"
DECISION_TABLES = (
    f"predicted {CLASS_SCORES} confidence_words segment document extra {FILES} model_name"
)
TRUTH = "label truth_file id"
VERDICT = f"{TRUTH} correct within"
WEIGHTS = "class_shares class_weights max_weight weight"
RUN = "allow_shift save cluster report"

ERROR_RATE = "The share of accepted rows that may be wrong, as 2%."
MISS_RATE = level("The share of rows whose truth may be missed, as 10%.", required=True)
SET_METHOD = flag("lac (the default), aps, raps, saps, margin or top_k.", metavar="NAME")
SHEET = "A workbook (.xlsx), a .csv or .tsv, or tasks for Label Studio (.json)."
OUTPUT = ("--output", "-o")
TABLES: dict[str, Any] = {"multiple": True, "metavar": "FILE"}
OF_SAMPLE: dict[str, Any] = {"section": "A sample to label"}

add_command(
    "decide",
    "Accept the rows of a batch that can be trusted, and abstain on the rest.",
    f"holdout batch output by group refine sampled_by_group {WEIGHTS} seed {VERDICT} "
    f"{DECISION_TABLES} {RUN}",
    alpha=level(ERROR_RATE, required=True),
    guard=switch(
        "Be stricter where a group has under 10 / alpha rows.", "--guard/--no-guard", default=True
    ),
    set_alpha=level("Give abstained rows sets of labels that miss this often, as 10%.", "--sets"),
    set_method=SET_METHOD,
    estimate_shares=switch(
        "Estimate the classes' shares from the batch. The promise is then approximate.",
        "--estimate-shares",
    ),
)
add_command(
    "cascade",
    "Say which rows need a costly model, and then decide by both models under one promise.",
    f"output by group seed {TRUTH} within predicted {CLASS_SCORES} confidence_words segment "
    f"{FILES} model_name allow_shift save report",
    holdout=argument("The cheap model's outputs on labelled rows, or a saved cascade's .json."),
    batch=arguments("The cheap model's outputs on new rows, with their ids."),
    costly_holdout=flag("The costly model's outputs on the hold-out's rows.", **TABLES),
    alpha=level(ERROR_RATE),
    budget=level("The largest share of rows to send on. By default, all that are worth it."),
    send=flag("First run: write the rows that need the costly model.", metavar="FILE"),
    costly=flag("Second run: the costly model's outputs on those. Repeatable.", **TABLES),
    confidence=level("Use fixed cut-offs that hold with this confidence, as a rule does."),
    costly_predicted=column("The costly model's label."),
    costly_score=columns("The costly model's scores, or its confidence."),
    costly_logits=switch(
        "Those are logits or log-probabilities.", "--costly-logits", section=COLUMNS
    ),
)
add_command(
    "flag",
    "Flag a rare class, or anomalies, at a target precision, a target recall, or both.",
    f"holdout batch output class_weights max_weight seed {TRUTH} predicted classes logits segment "
    f"weight {FILES} model_name {RUN}",
    positive=flag("The class to flag. By default 1, or true.", metavar="CLASS"),
    precision=level("The share of flagged rows that must be of that class, as 90%."),
    recall=level("The share of that class that must not be cleared, as 95%."),
    confidence=level("Make a rule that holds for this share of hold-outs, not on average."),
    above=amount("Flag rows whose true number exceeds this."),
    normal=switch("The hold-out has only normal rows: flag the batch's anomalies.", "--normal"),
    reverse=switch("A lower score is the more suspect.", "--reverse"),
    guard=switch("Be stricter with few rows, as decide is.", "--guard/--no-guard", default=True),
    score=columns("Any score that is higher for the rows sought, or the classes' scores."),
)
add_command(
    "sets",
    "Give each row a set of labels that holds the true one.",
    f"holdout batch output by group confidence class_weights seed {TRUTH} {CLASS_SCORES} segment "
    f"conditions weight {FILES} model_name {RUN}",
    alpha=MISS_RATE,
    method=SET_METHOD,
    allow_empty=switch("Let a set lack the likeliest class.", "--allow-empty"),
    randomize=switch(
        "Smooth the score's steps; with --allow-empty, coverage is then closer to the level. "
        "Sets may grow or shrink.",
        "--randomize",
    ),
)
add_command(
    "intervals",
    "Give each row an interval that holds the true value.",
    f"holdout batch output confidence {TRUTH} predicted lower upper scale segment "
    f"conditions weight {FILES} model_name {RUN}",
    alpha=MISS_RATE,
    symmetric=switch(
        "Calibrate both tails together, or each at half of alpha.",
        "--symmetric/--asymmetric",
        default=True,
    ),
    lowest=amount("The lowest possible value, as 0 for a price.", "--min"),
    highest=amount("The highest possible value.", "--max"),
    score=flag("The same as --predicted.", hidden=True),
)
add_command(
    "forecast",
    "Give the forecasts of one or many series intervals, from a backtest.",
    FILES,
    backtest=argument("What cross_validation of statsforecast or Prophet gave, or a saved .json."),
    forecast=arguments("The same models' forecasts, a row for each series and time."),
    alpha=level(
        "The share of actuals that may be missed, as 10%. Repeatable.", multiple=True, required=True
    ),
    output=flag("A .csv, .tsv, .parquet, .jsonl or .xlsx, or -.", *OUTPUT, metavar="FILE"),
    actuals=flag(
        "Earlier output with its actual values, to adapt to and --save. Repeatable.", **TABLES
    ),
    save=flag("Save the calibration, to use in place of the backtest.", metavar="FILE.json"),
    models=columns("A model's forecasts. Repeatable. By default, all.", "--model"),
    id=column("The series. By default unique_id."),
    time=column("The time that is forecast. By default ds."),
    cutoff=column("The last time that the model had seen. By default cutoff."),
    label=column("The actual value. By default y."),
    lowest=amount("The lowest possible value, as 0 for sales.", "--min"),
    highest=amount("The highest possible value.", "--max"),
)
add_command(
    "rule",
    "Make fixed cut-offs that hold however the rows arrive, as a service needs.",
    f"holdout by group refine sampled_by_group {WEIGHTS} seed {VERDICT} {DECISION_TABLES} report",
    alpha=level(ERROR_RATE, required=True),
    output=flag("Where to save the rule.", *OUTPUT, metavar="FILE.json"),
    confidence=level("How sure it is that the rule keeps its promise.", default="90%"),
)
add_command(
    "apply",
    "Accept or abstain on each row by a saved rule.",
    f"output allow_shift {DECISION_TABLES} weight cluster",
    rule=argument("A .json that demur rule or Rule.save wrote."),
    batch=arguments(BATCH),
)
add_command(
    "check",
    "Test on new labels whether a promise still holds. The exit status is 1 if not.",
    f"{TRUTH} correct {DECISION_TABLES} lower upper scale weight",
    saved=argument("A .json that demur rule or --save wrote."),
    labelled=arguments(
        "The model's outputs on a fresh random sample, with its truth; or what demur merge "
        "wrote of a review with an audit."
    ),
    alpha=level("The level in use. A rule has its own."),
    group=flag("A group's own level. Repeatable.", multiple=True, metavar="NAME:LEVEL"),
    confidence=level("The one in use, for sets and intervals."),
    costly=flag("For a cascade, the costly model's outputs on those rows.", **TABLES),
    precision=level("The one in use, for a flagger."),
    recall=level("The one in use, for a flagger."),
    significance=level("The chance of a false alarm.", default="1%"),
)
add_command(
    "monitor",
    "Add new labels to a running watch on the model. The exit status is 1 after an alarm.",
    f"seed {TRUTH} correct {DECISION_TABLES} lower upper scale weight",
    saved=argument("A .json that demur rule or --save wrote."),
    labelled=arguments("The model's outputs on fresh random samples, with their truth."),
    state=flag(
        "The watch's own file. The first run starts it.", required=True, metavar="FILE.json"
    ),
    false_alarm=level("The chance of ever raising one if nothing changes. By default 1%."),
)
add_command(
    "plan",
    "Say how many labels to get, and draw the rows to label.",
    f"by group columns seed {VERDICT} {DECISION_TABLES}",
    pilot=argument("The model's outputs on a first few labelled rows, if any.", required=False),
    alpha=level(ERROR_RATE),
    confidence=level("That of the rule.", default="90%"),
    labels=flag("The numbers of labels to try.", metavar="N,N,…", type=parsing.sizes),
    batch=flag(
        "The unlabelled rows. With a pilot, total their cost in labels. Repeatable.",
        multiple=True,
        metavar="PATH",
    ),
    sample=number("Draw this many at random.", **OF_SAMPLE),
    rare=flag(
        "Draw half of them from the rows predicted as this class.", metavar="CLASS", **OF_SAMPLE
    ),
    output=flag(SHEET, *OUTPUT, metavar="FILE", **OF_SAMPLE),
)
add_command(
    "review",
    "Write the abstained rows for people to label.",
    "columns seed decimal",
    decisions=argument("What demur decide, demur flag or demur apply wrote."),
    output=flag(SHEET, *OUTPUT, required=True, metavar="FILE"),
    audit=number("Shuffle in N accepted rows, and hide all that the model said."),
)
add_command(
    "merge",
    "Join people's answers to the decisions, or make a hold-out of a labelled sample.",
    f"predicted {CLASS_SCORES} {FILES} report",
    table=argument("The decisions that were reviewed, or the batch that was sampled."),
    reviews=sheets("The workbooks that came back, or exports of Label Studio."),
    output=flag("A .csv, .tsv, .parquet, .jsonl or .xlsx.", *OUTPUT, required=True, metavar="FILE"),
    new_labels=flag(
        "Take this answer, though it is no class. Repeatable.",
        "--new-label",
        multiple=True,
        metavar="LABEL",
    ),
    confidence=level("That of the audit's interval, and of the file's bound.", default="95%"),
    conflicts=flag("Write any tied rows as a sheet, whose answers are rulings.", metavar="FILE"),
    second_opinions=flag(
        "Have another reviewer answer wherever one contradicts the model, on this sheet.",
        metavar="FILE",
    ),
    holdout=flag("Add the rows of the run's hold-out, for one deliverable.", metavar="FILE"),
    rest=flag("After a sample, write the batch's other rows.", metavar="FILE"),
)
