"""The arguments and options that commands share, each defined once."""

import re
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

COLUMNS_PANEL = "Columns, where the usual names don't settle them"
FILES_PANEL = "Files"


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


def grouping(alpha: Fraction, by: str | None, groups: list[str] | None) -> dict[str, Any]:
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


def _column(help: str, metavar: str = "COLUMN") -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=COLUMNS_PANEL)


def _file(help: str, metavar: str | None = None) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=FILES_PANEL)


def _split(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",")]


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
    str | None,
    Option(
        "--output",
        "-o",
        metavar="PATH",
        help="A .csv, .tsv, .parquet, .jsonl or .xlsx, or a folder. Without it, only the summary.",
    ),
]
ErrorRate = Annotated[
    Fraction, level_option("The share of accepted rows that may be wrong, as 2%.")
]
MissRate = Annotated[Fraction, level_option("The share of rows whose truth may be missed, as 10%.")]
CoverageConfidence = Annotated[
    Fraction | None,
    level_option("Hold the coverage for this share of hold-outs, as 95%, not on average."),
]
By = Annotated[Literal["class"] | None, Option(help="Hold the promise for each class.")]
Groups = Annotated[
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
    str | None, Option(metavar="NAME", help="lac (the default), aps, raps, saps, margin or top_k.")
]
Seed = Annotated[int | None, Option(help="Decides every random choice. By default 0.")]
AllowShift = Annotated[
    bool,
    Option(
        "--allow-shift", help="Go on, without the promise, if the batch is unlike the hold-out."
    ),
]

# Sets of options that `command` adds to a command, and passes on as the fields of tables.Options.
LABEL = {"label": Annotated[str | None, _column("The hold-out's truth.")]}
SEGMENT = {
    "segment": Annotated[
        str | None, _column("Hold the promise for each value of this column, such as a site.")
    ]
}
SCORES = {
    "score": Annotated[
        list[str] | None,
        _column("The classes' scores, as a,b,c or 'prob_*'; or the one confidence.", "COLUMNS"),
    ],
    "classes": Annotated[
        str | None,
        Option(
            metavar="A,B,…",
            callback=_split,
            help="The label of each score column, in order.",
            rich_help_panel=COLUMNS_PANEL,
        ),
    ],
    "positive": Annotated[
        str | None, _column("Of two classes, the one whose probability the score is.", "CLASS")
    ],
    "logits": Annotated[
        bool,
        Option(
            "--logits",
            help="The scores are logits or log-probabilities.",
            rich_help_panel=COLUMNS_PANEL,
        ),
    ],
    **SEGMENT,
}
DECISION_COLUMNS = {
    "predicted": Annotated[str | None, _column("The model's label.")],
    **SCORES,
    "extra": Annotated[
        list[str] | None,
        _column("More numbers for --refine to learn from, such as a second model's.", "COLUMNS"),
    ],
}
WEIGHT = {
    "weight": Annotated[
        str | None, _column("How much likelier each row is in the batch than in the hold-out.")
    ]
}
NUMBER_COLUMNS = {
    "predicted": Annotated[str | None, _column("The model's prediction.")],
    "score": Annotated[str | None, Option(hidden=True)],
    "lower": Annotated[str | None, _column("A low quantile, in place of one prediction.")],
    "upper": Annotated[str | None, _column("A high quantile.")],
    "scale": Annotated[str | None, _column("How large an error is expected in each row.")],
    **SEGMENT,
}
READING = {
    "encoding": Annotated[str, _file("Of text files, such as cp1252 or utf-16.", "NAME")],
    "decimal": Annotated[
        Literal["point", "comma"] | None, _file("The decimal mark, where 1,234 could be either.")
    ],
    "sheet": Annotated[str | None, _file("Of a workbook with several.", "NAME")],
    "model_name": Annotated[
        str | None,
        _file("Save under this model's name, and refuse a file saved under another.", "NAME"),
    ],
}
SAVE = {
    "save": Annotated[
        str | None,
        _file("Save the calibration, to use later in place of the hold-out.", "FILE.json"),
    ]
}
CLUSTER = {
    "cluster": Annotated[
        str | None, _file("Run on Dask: a scheduler's address, or local.", "ADDRESS")
    ]
}
JSON = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
DEFAULTS = {"encoding": "utf-8", "logits": False}
