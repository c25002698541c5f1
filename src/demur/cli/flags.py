"""Kinds of argument and flag, and the flags that several commands share."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import click

from demur.cli import parsing

#: Makes a parameter, given the keyword that its value goes to. Unless typed, that is None.
Flag = Callable[[str], click.Parameter]

COLUMNS = "Columns, if the data don't settle them (a nested value has a path, as a.b)"
BATCH = (
    "The model's outputs on new rows: files, folders or patterns, as one batch, or - for standard "
    "input. CSV, Parquet, JSON, JSON Lines, Excel, Arrow or NumPy."
)


class _Option(click.Option):
    def __init__(self, names: Sequence[str], section: str | None = None, **style: Any) -> None:
        super().__init__(names, **style)
        self.section = section


class _ByClass(click.Choice[str]):
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return f"{super().get_invalid_choice_message(value, ctx)} For a column, use --segment."


class _Command(click.Command):
    """Its help lists the flags in sections."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                sections.setdefault(getattr(option, "section", None) or "Options", []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=24)


def command(help: str, call: Callable[..., None], flags: Mapping[str, Flag]) -> click.Command:
    """Make a command that calls a function with each flag. A repeatable one is a list, or None."""

    def callback(**given: object) -> None:
        call(**{k: list(v) or None if isinstance(v, tuple) else v for k, v in given.items()})

    parameters = [make(keyword) for keyword, make in flags.items()]
    return _Command(None, callback=callback, params=parameters, help=help, short_help=help)


def argument(help: str, required: bool = True, **style: Any) -> Flag:
    return lambda keyword: click.Argument([keyword], required, help=help, **style)


def flag(help: str, *names: str, **style: Any) -> Flag:
    """Without `names`, it is named after its keyword."""

    def make(keyword: str) -> click.Option:
        typed = names or [f"--{keyword.replace('_', '-')}"]
        return _Option([*typed, keyword], help=help, show_default=True, **style)

    return make


arguments = partial(argument, nargs=-1)
sheets = partial(arguments, callback=lambda _, __, names: parsing.files(names))
switch = partial(flag, is_flag=True)
level = partial(flag, type=parsing.level, metavar="LEVEL")
number = partial(flag, type=int, metavar="N")
amount = partial(flag, type=float, metavar="NUMBER")
column = partial(flag, metavar="COLUMN", section=COLUMNS)
columns = partial(column, metavar="COLUMNS", multiple=True)
of_files = partial(flag, metavar="NAME", section="Files")
listed: dict[str, Any] = {"metavar": "A,B,…", "type": parsing.names}

SHARED = {
    "holdout": argument(
        "The model's outputs on labelled rows it did not train on, or a saved .json."
    ),
    "batch": arguments(
        f"{BATCH} Without it, the first file's rows that have no label.", required=False
    ),
    "output": flag(
        "A .csv, .tsv, .parquet, .jsonl, .json, .xlsx or .arrow, a folder, or - for standard "
        "output. Without it, only the summary.",
        "--output",
        "-o",
        metavar="PATH",
    ),
    "confidence": level("Hold the coverage for this share of hold-outs, as 95%, not on average."),
    "by": flag("Hold the promise for each class.", type=_ByClass(["class"])),
    "group": flag(
        "Hold it for a group of classes, at its own level if given. Repeatable.",
        multiple=True,
        metavar="NAME=A,B:LEVEL",
    ),
    "refine": switch("Learn a better score on part of the hold-out, to accept more.", "--refine"),
    "sampled_by_group": switch(
        "The hold-out has a set number of rows of each predicted group.", "--sampled-by-group"
    ),
    "class_weights": flag(
        "How much commoner a true class is in the batch. Others are 1. Repeatable.",
        "--class-weight",
        multiple=True,
        metavar="CLASS=WEIGHT",
    ),
    "class_shares": flag(
        "A true class's share of the batch, if the hold-out has other shares. Repeatable.",
        "--class-share",
        multiple=True,
        metavar="CLASS=SHARE",
    ),
    "max_weight": amount(
        "The largest --weight that any row could have. The batch then needs none."
    ),
    "seed": number("Decides every random choice. By default 0."),
    "allow_shift": switch(
        "Go on, without the promise, if the batch is unlike the hold-out.", "--allow-shift"
    ),
    "columns": flag("The columns that reviewers see. By default, all but the scores.", **listed),
    "label": column("The hold-out's truth."),
    "truth_file": column("A table that has the truth, to join by id.", metavar="FILE"),
    "id": column("The ids that both files have, or MINE=THEIRS where the names differ."),
    "correct": columns("In place of the truth, whether the model was right."),
    "within": column("How near to the truth a number is right, as 10% or 2.5.", metavar="AMOUNT"),
    "document": column("Accept each value of this column only with all of its rows."),
    "confidence_words": column("Unusual words of a confidence, from the least sure.", **listed),
    "predicted": column("The model's label, or its predicted number."),
    "score": columns(
        "The classes' scores, as a,b,c or 'prob_*'; a list of them; or one confidence."
    ),
    "classes": column("The label of each score column, in order.", **listed),
    "positive": column("Of two classes, the one whose probability the score is.", metavar="CLASS"),
    "logits": switch("The scores are logits or log-probabilities.", "--logits", section=COLUMNS),
    "segment": columns("Hold the promise for each value of this column, or of a,b together."),
    "conditions": columns("Hold the promise in each of these 0/1 groups, which may overlap."),
    "extra": columns("More numbers for --refine to learn from, such as a second model's."),
    "weight": column("How much likelier each row is in the batch than in the hold-out."),
    "lower": column("A low quantile, in place of one prediction."),
    "upper": column("A high quantile."),
    "scale": column("How large an error is expected in each row."),
    "encoding": of_files(
        "Of text files not in UTF-8, as cp1252; or of one, as a.csv=utf-16. Repeatable.",
        multiple=True,
    ),
    "decimal": of_files(
        "The decimal mark, where 1,234 could be either.",
        type=click.Choice(["point", "comma"]),
        metavar=None,
    ),
    "sheet": of_files("Of a workbook with several."),
    "model_name": of_files("Save under this model's name, and refuse a file saved under another."),
    "save": of_files("Save the calibration, to use in place of the hold-out.", metavar="FILE.json"),
    "cluster": of_files("Run on Dask: a scheduler's address, or local.", metavar="ADDRESS"),
    "report": flag("Also write a page about the run, to send on.", metavar="FILE.html"),
    "as_json": switch("Print the summary as JSON.", "--json"),
}
