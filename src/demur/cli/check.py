"""demur check"""

from fractions import Fraction
from typing import Annotated, Any

from typer import Argument, Option

import demur
from demur.cli import options as o
from demur.cli.command import command


@command(o.LABEL, o.NUMBER_COLUMNS, o.DECISION_COLUMNS, o.WEIGHT, o.READING)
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
    **options: Any,
) -> Any:
    """Test on new labels whether a promise still holds. The exit status is 1 if not."""
    levels = None if alpha is None else o.grouping(alpha, None, group)["alpha"]
    return demur.check_file(
        saved, labelled, alpha=levels, confidence=confidence, significance=significance, **options
    )
