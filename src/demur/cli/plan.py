"""demur plan"""

from fractions import Fraction
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from demur.cli import options as o
from demur.cli.command import command
from demur.cli.review import SHEET_HELP, Shown, names

SAMPLE_PANEL = "A sample to label"


@command(o.LABEL, o.DECISION_COLUMNS, o.READING)
def plan(
    pilot: Annotated[
        str | None, Argument(help="The model's outputs on a first few labelled rows, if any.")
    ] = None,
    alpha: Annotated[
        Fraction | None, o.level_option("The share of accepted rows that may be wrong, as 2%.")
    ] = None,
    by: o.By = None,
    group: o.Groups = None,
    confidence: Annotated[Fraction, o.level_option("That of the rule.")] = "90%",  # type: ignore[assignment]
    labels: Annotated[
        str | None, Option(metavar="N,N,…", help="The numbers of labels to try.")
    ] = None,
    batch: Annotated[
        list[str] | None,
        Option(
            metavar="PATH", help="The unlabelled rows. Repeatable.", rich_help_panel=SAMPLE_PANEL
        ),
    ] = None,
    sample: Annotated[
        int | None,
        Option(metavar="N", help="Draw this many at random.", rich_help_panel=SAMPLE_PANEL),
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help=SHEET_HELP, rich_help_panel=SAMPLE_PANEL),
    ] = None,
    columns: Shown = None,
    seed: o.Seed = None,
    **options: Any,
) -> Any:
    """Say how many labels to get, and draw the rows to label."""
    from demur.review.planning import plan_file

    try:
        sizes = None if labels is None else [int(size) for size in labels.split(",")]
    except ValueError:
        raise BadParameter("Write them as 500,1000,2000.", param_hint="--labels") from None
    return plan_file(
        pilot,
        confidence=confidence,
        labels=sizes,
        batch=batch or None,
        sample=sample,
        output=output,
        columns=names(columns),
        seed=seed or 0,
        **(o.grouping(alpha, by, group) if alpha else {}),
        **options,
    )
