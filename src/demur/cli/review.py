"""demur review"""

from typing import Annotated, Any

from typer import Argument, Option

from demur.cli import options as o
from demur.cli.command import command

SHEET_HELP = "A workbook (.xlsx), or tasks for Label Studio (.json)."
Shown = Annotated[
    str | None,
    Option(metavar="A,B,…", help="The columns that reviewers see. By default, all but the scores."),
]


def names(text: str | None) -> list[str] | None:
    return None if text is None else text.split(",")


@command({"decimal": o.READING["decimal"]})
def review(
    decisions: Annotated[str, Argument(help="What demur decide or demur apply wrote.")],
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help=SHEET_HELP)],
    audit: Annotated[
        int,
        Option(metavar="N", help="Shuffle in N accepted rows, and hide all that the model said."),
    ] = 0,
    columns: Shown = None,
    seed: o.Seed = None,
    **options: Any,
) -> Any:
    """Write the abstained rows for people to label."""
    from demur.review.handout import review_file

    return review_file(
        decisions, output, audit=audit, columns=names(columns), seed=seed or 0, **options
    )
