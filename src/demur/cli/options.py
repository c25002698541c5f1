"""The arguments and flags that commands share, each defined once, and how their text is read."""

import re
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

COLUMNS_PANEL = "Columns, where the usual names don't settle them"


def level(text: str | Fraction) -> Fraction:
    """Read "2%" or "0.02".

    >>> level("2,5 %")
    Fraction(1, 40)
    """
    if isinstance(text, Fraction):
        return text
    digits = text.strip().removesuffix("%").replace(",", ".")
    try:
        value = Fraction(f"{float(Decimal(digits)):.12g}") / (100 if "%" in text else 1)
    except (InvalidOperation, ValueError):
        raise BadParameter(f"{text!r} is not a level. Write it as 2% or 0.02.") from None
    if not 0 < value < 1:
        hint = (
            f" For {digits} percent, write {digits}%."
            if 1 <= value < 100 and "%" not in text
            else ""
        )
        raise BadParameter(f"{text} must be above 0 and below 100%.{hint}")
    return value


def level_option(help: str, *names: str) -> Any:
    return Option(*names, parser=level, metavar="LEVEL", help=help)


def grouping(alpha: Fraction, by: str | None, groups: list[str] | None) -> dict[str, object]:
    """Return `by` and `alpha` of the score layer, from --by and each --group."""
    members: dict[str, list[str]] = {}
    levels: dict[str, Fraction] = {}
    for group in groups or ():
        # A class may hold a colon, so only a fraction or a percentage after one is a level.
        parts = re.fullmatch(r"([^=]+?)(?:=(.+?))?(?::\s*([\d.,]+\s*%|0?\.\d+))?", group)
        if parts is None or not (parts[2] or parts[3]) or parts[1] in {*members, *levels}:
            raise BadParameter(
                f"Write each group once, as critical=cat,dog:1%, not {group!r}.",
                param_hint="--group",
            )
        if parts[2]:
            members[parts[1]] = parts[2].split(",")
        if parts[3]:
            levels[parts[1]] = level(parts[3])
    if by and members:
        raise BadParameter(
            "Each class is its own group already. Give its level as cat:1%.", param_hint="--group"
        )
    return {"by": by or members or None, "alpha": {"*": alpha} | levels if levels else alpha}


def class_weights(pairs: list[str] | None) -> dict[str, float] | None:
    try:
        weights = {name: float(weight) for name, weight in (p.rsplit("=", 1) for p in pairs or ())}
    except ValueError:
        raise BadParameter("Write each as cat=2.5.", param_hint="--class-weight") from None
    return {"*": 1.0} | weights if weights else None


def sizes(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(size) for size in text.split(",")]
    except ValueError:
        raise BadParameter("Write them as 500,1000,2000.") from None


def _split(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",")]


def column(help: str, metavar: str = "COLUMN", **more: Any) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=COLUMNS_PANEL, **more)


def file(help: str, metavar: str | None = None) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Files")


def output(help: str, metavar: str = "FILE") -> Any:
    return Option("--output", "-o", metavar=metavar, help=help)


def of_sample(help: str, metavar: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="A sample to label")


Text = str | None
HoldOut = Annotated[
    str,
    Argument(
        help="The model's outputs on labelled rows that it did not train on, or a saved .json."
    ),
]
Batch = Annotated[
    list[str],
    Argument(help="Its outputs on new rows: files, folders or patterns, taken as one batch."),
]
Output = Annotated[
    Text,
    output(
        "A .csv, .tsv, .parquet, .jsonl or .xlsx, or a folder. Without it, only the summary.",
        "PATH",
    ),
]
ERROR_RATE = "The share of accepted rows that may be wrong, as 2%."
ErrorRate = Annotated[Fraction, level_option(ERROR_RATE)]
MissRate = Annotated[Fraction, level_option("The share of rows whose truth may be missed, as 10%.")]
CoverageConfidence = Annotated[
    Fraction | None,
    level_option("Hold the coverage for this share of hold-outs, as 95%, not on average."),
]
By = Annotated[Literal["class"] | None, Option(help="Hold the promise for each class.")]
Group = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=A,B:LEVEL",
        help="Hold it for a group of classes, at its own level if given. Repeatable.",
    ),
]
Refine = Annotated[
    bool, Option("--refine", help="Learn a better score on part of the hold-out, to accept more.")
]
SetMethod = Annotated[
    Text, Option(metavar="NAME", help="lac (the default), aps, raps, saps, margin or top_k.")
]
Seed = Annotated[int | None, Option(help="Decides every random choice. By default 0.")]
AllowShift = Annotated[
    bool,
    Option(
        "--allow-shift", help="Go on, without the promise, if the batch is unlike the hold-out."
    ),
]
SHEET = "A workbook (.xlsx), or tasks for Label Studio (.json)."
Shown = Annotated[
    Text,
    Option(
        metavar="A,B,…",
        callback=_split,
        help="The columns that reviewers see. By default, all but the scores.",
    ),
]

Label = Annotated[Text, column("The hold-out's truth.")]
Predicted = Annotated[Text, column("The model's label, or its predicted number.")]
Score = Annotated[
    list[str] | None,
    column("The classes' scores, as a,b,c or 'prob_*'; or the one confidence.", "COLUMNS"),
]
Classes = Annotated[
    Text, column("The label of each score column, in order.", "A,B,…", callback=_split)
]
Positive = Annotated[
    Text, column("Of two classes, the one whose probability the score is.", "CLASS")
]
Logits = Annotated[
    bool,
    Option(
        "--logits",
        help="The scores are logits or log-probabilities.",
        rich_help_panel=COLUMNS_PANEL,
    ),
]
Segment = Annotated[Text, column("Hold the promise for each value of this column, such as a site.")]
Extra = Annotated[
    list[str] | None,
    column("More numbers for --refine to learn from, such as a second model's.", "COLUMNS"),
]
Weight = Annotated[Text, column("How much likelier each row is in the batch than in the hold-out.")]
Lower = Annotated[Text, column("A low quantile, in place of one prediction.")]
Upper = Annotated[Text, column("A high quantile.")]
Scale = Annotated[Text, column("How large an error is expected in each row.")]

Encoding = Annotated[str, file("Of text files, such as cp1252 or utf-16.", "NAME")]
DecimalMark = Annotated[
    Literal["point", "comma"] | None, file("The decimal mark, where 1,234 could be either.")
]
Sheet = Annotated[Text, file("Of a workbook with several.", "NAME")]
ModelName = Annotated[
    Text, file("Save under this model's name, and refuse a file saved under another.", "NAME")
]
Save = Annotated[
    Text, file("Save the calibration, to use later in place of the hold-out.", "FILE.json")
]
Cluster = Annotated[Text, file("Run on Dask: a scheduler's address, or local.", "ADDRESS")]
Report = Annotated[
    Text, Option(metavar="FILE.html", help="Also write a page about the run, to send on.")
]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
