"""Each command's flags. A flag is its function's keyword of the same name, unless `run` says not."""

import shlex
from fractions import Fraction
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from demur.cli import options as o
from demur.cli.running import reporting_faults, run, show


def demo(
    folder: Annotated[Path, Argument(help="Where to write its files.")] = Path("demur-demo"),
) -> None:
    """Train a model on handwritten digits, decide its predictions, and check the result."""
    from demur.demo import ALPHA, Demo

    with reporting_faults():
        example = Demo.prepare(folder)
    holdout, batch, output = map(str, (example.holdout, example.batch, example.output))
    show(
        f"{example}\n\n$ demur decide {shlex.join([holdout, batch, '--alpha', ALPHA, '-o', output])}\n"
    )
    decide(holdout, [batch], o.level(ALPHA), output)
    show(f"\n{example.outcome()}")


def decide(
    holdout: o.HoldOut,
    batch: o.Batch,
    alpha: o.ErrorRate,
    output: o.Output = None,
    by: o.By = None,
    group: o.Group = None,
    refine: o.Refine = False,
    guard: Annotated[
        bool, Option(help="Be stricter where a group has under 10 / alpha rows.")
    ] = True,
    set_alpha: Annotated[
        Fraction | None,
        o.level_option(
            "Give abstained rows sets of labels that miss this often, as 10%.", "--sets"
        ),
    ] = None,
    set_method: o.SetMethod = None,
    seed: o.Seed = None,
    allow_shift: o.AllowShift = False,
    label: o.Label = None,
    predicted: o.Predicted = None,
    score: o.Score = None,
    classes: o.Classes = None,
    positive: o.Positive = None,
    logits: o.Logits = False,
    segment: o.Segment = None,
    extra: o.Extra = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.DecimalMark = None,
    sheet: o.Sheet = None,
    model_name: o.ModelName = None,
    save: o.Save = None,
    cluster: o.Cluster = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Accept the rows of a batch that can be trusted, and abstain on the rest."""
    run("decide", locals())


def sets(
    holdout: o.HoldOut,
    batch: o.Batch,
    alpha: o.MissRate,
    output: o.Output = None,
    method: o.SetMethod = None,
    by: o.By = None,
    group: o.Group = None,
    confidence: o.CoverageConfidence = None,
    class_weights: Annotated[
        list[str] | None,
        Option(
            "--class-weight",
            metavar="CLASS=WEIGHT",
            help="How much commoner a class is in the batch. Others are 1. Repeatable.",
        ),
    ] = None,
    allow_empty: Annotated[
        bool, Option("--allow-empty", help="Let a set lack the likeliest class.")
    ] = False,
    randomize: Annotated[
        bool, Option("--randomize", help="Smooth the score's steps, for smaller sets.")
    ] = False,
    seed: o.Seed = None,
    allow_shift: o.AllowShift = False,
    label: o.Label = None,
    score: o.Score = None,
    classes: o.Classes = None,
    positive: o.Positive = None,
    logits: o.Logits = False,
    segment: o.Segment = None,
    weight: o.Weight = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.DecimalMark = None,
    sheet: o.Sheet = None,
    model_name: o.ModelName = None,
    save: o.Save = None,
    cluster: o.Cluster = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Give each row a set of labels that holds the true one."""
    run("sets", locals() | {"class_weights": o.class_weights(class_weights)})


def intervals(
    holdout: o.HoldOut,
    batch: o.Batch,
    alpha: o.MissRate,
    output: o.Output = None,
    confidence: o.CoverageConfidence = None,
    symmetric: Annotated[
        bool,
        Option(
            "--symmetric/--asymmetric",
            help="Calibrate both tails together, or each at half of alpha.",
        ),
    ] = True,
    lowest: Annotated[
        float | None, Option("--min", help="The lowest possible value, as 0 for a price.")
    ] = None,
    highest: Annotated[float | None, Option("--max", help="The highest possible value.")] = None,
    allow_shift: o.AllowShift = False,
    label: o.Label = None,
    predicted: o.Predicted = None,
    score: Annotated[o.Text, Option(hidden=True)] = None,
    lower: o.Lower = None,
    upper: o.Upper = None,
    scale: o.Scale = None,
    segment: o.Segment = None,
    weight: o.Weight = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.DecimalMark = None,
    sheet: o.Sheet = None,
    model_name: o.ModelName = None,
    save: o.Save = None,
    cluster: o.Cluster = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Give each row an interval that holds the true value."""
    run("intervals", locals())


def rule(
    holdout: o.HoldOut,
    alpha: o.ErrorRate,
    output: Annotated[o.Text, o.output("Where to save the rule.", "FILE.json")] = None,
    confidence: Annotated[
        Fraction, o.level_option("How sure it is that the rule keeps its promise.")
    ] = "90%",  # type: ignore[assignment]
    by: o.By = None,
    group: o.Group = None,
    refine: o.Refine = False,
    seed: o.Seed = None,
    label: o.Label = None,
    predicted: o.Predicted = None,
    score: o.Score = None,
    classes: o.Classes = None,
    positive: o.Positive = None,
    logits: o.Logits = False,
    segment: o.Segment = None,
    extra: o.Extra = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.DecimalMark = None,
    sheet: o.Sheet = None,
    model_name: o.ModelName = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Make fixed cut-offs that hold however the rows arrive, as a service needs."""
    run("rule", locals())


def apply(
    rule: Annotated[str, Argument(help="A .json that demur rule or Rule.save wrote.")],
    batch: o.Batch,
    output: o.Output = None,
    allow_shift: o.AllowShift = False,
    predicted: o.Predicted = None,
    score: o.Score = None,
    classes: o.Classes = None,
    positive: o.Positive = None,
    logits: o.Logits = False,
    segment: o.Segment = None,
    extra: o.Extra = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.DecimalMark = None,
    sheet: o.Sheet = None,
    model_name: o.ModelName = None,
    cluster: o.Cluster = None,
    as_json: o.Json = False,
) -> None:
    """Accept or abstain on each row by a saved rule."""
    run("apply", locals())


def check(
    saved: Annotated[str, Argument(help="A .json that demur rule or --save wrote.")],
    labelled: Annotated[
        list[str], Argument(help="The model's outputs on a fresh random sample, with its truth.")
    ],
    alpha: Annotated[
        Fraction | None, o.level_option("The level in use. A rule has its own.")
    ] = None,
    group: Annotated[
        list[str] | None, Option(metavar="NAME:LEVEL", help="A group's own level. Repeatable.")
    ] = None,
    confidence: Annotated[
        Fraction | None, o.level_option("The one in use, for sets and intervals.")
    ] = None,
    significance: Annotated[Fraction, o.level_option("The chance of a false alarm.")] = "1%",  # type: ignore[assignment]
    label: o.Label = None,
    predicted: o.Predicted = None,
    score: o.Score = None,
    classes: o.Classes = None,
    positive: o.Positive = None,
    logits: o.Logits = False,
    segment: o.Segment = None,
    extra: o.Extra = None,
    lower: o.Lower = None,
    upper: o.Upper = None,
    scale: o.Scale = None,
    weight: o.Weight = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.DecimalMark = None,
    sheet: o.Sheet = None,
    model_name: o.ModelName = None,
    as_json: o.Json = False,
) -> None:
    """Test on new labels whether a promise still holds. The exit status is 1 if not."""
    run("check", locals())


def plan(
    pilot: Annotated[
        o.Text, Argument(help="The model's outputs on a first few labelled rows, if any.")
    ] = None,
    alpha: Annotated[Fraction | None, o.level_option(o.ERROR_RATE)] = None,
    by: o.By = None,
    group: o.Group = None,
    confidence: Annotated[Fraction, o.level_option("That of the rule.")] = "90%",  # type: ignore[assignment]
    labels: Annotated[
        o.Text, Option(metavar="N,N,…", callback=o.sizes, help="The numbers of labels to try.")
    ] = None,
    batch: Annotated[
        list[str] | None, o.of_sample("The unlabelled rows. Repeatable.", "PATH")
    ] = None,
    sample: Annotated[int | None, o.of_sample("Draw this many at random.", "N")] = None,
    output: Annotated[o.Text, o.of_sample(o.SHEET, "FILE", "--output", "-o")] = None,
    columns: o.Shown = None,
    seed: o.Seed = 0,
    label: o.Label = None,
    predicted: o.Predicted = None,
    score: o.Score = None,
    classes: o.Classes = None,
    positive: o.Positive = None,
    logits: o.Logits = False,
    segment: o.Segment = None,
    extra: o.Extra = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.DecimalMark = None,
    sheet: o.Sheet = None,
    model_name: o.ModelName = None,
    as_json: o.Json = False,
) -> None:
    """Say how many labels to get, and draw the rows to label."""
    run("plan", locals())


def review(
    decisions: Annotated[str, Argument(help="What demur decide or demur apply wrote.")],
    output: Annotated[str, o.output(o.SHEET)],
    audit: Annotated[
        int,
        Option(metavar="N", help="Shuffle in N accepted rows, and hide all that the model said."),
    ] = 0,
    columns: o.Shown = None,
    seed: o.Seed = 0,
    decimal: o.DecimalMark = None,
    as_json: o.Json = False,
) -> None:
    """Write the abstained rows for people to label."""
    run("review", locals())


def merge(
    table: Annotated[
        str, Argument(help="The decisions that were reviewed, or the batch that was sampled.")
    ],
    reviews: Annotated[
        list[str], Argument(help="The workbooks that came back, or exports of Label Studio.")
    ],
    output: Annotated[str, o.output("A .csv, .tsv, .parquet, .jsonl or .xlsx.")],
    new_labels: Annotated[
        list[str] | None,
        Option(
            "--new-label",
            metavar="LABEL",
            help="Take this answer, though it is no class. Repeatable.",
        ),
    ] = None,
    confidence: Annotated[Fraction, o.level_option("That of the audit's interval.")] = "95%",  # type: ignore[assignment]
    rest: Annotated[
        o.Text, Option(metavar="FILE", help="After a sample, write the batch's other rows.")
    ] = None,
    predicted: o.Predicted = None,
    score: o.Score = None,
    classes: o.Classes = None,
    positive: o.Positive = None,
    logits: o.Logits = False,
    encoding: o.Encoding = "utf-8",
    decimal: o.DecimalMark = None,
    sheet: o.Sheet = None,
    as_json: o.Json = False,
) -> None:
    """Join people's answers to the decisions, or make a hold-out of a labelled sample."""
    run("merge", locals())


COMMANDS = [demo, decide, sets, intervals, rule, apply, check, plan, review, merge]
