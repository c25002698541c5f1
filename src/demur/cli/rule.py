"""demur rule"""

from fractions import Fraction
from typing import Annotated, Any

from typer import Option

import demur
from demur.cli import options as o
from demur.cli.command import command
from demur.cli.reporting import REPORT, reported


@command(o.LABEL, o.DECISION_COLUMNS, o.READING, REPORT)
@reported
def rule(
    holdout: o.HoldOut,
    alpha: o.ErrorRate,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE.json", help="Where to save the rule.")
    ] = None,
    confidence: Annotated[
        Fraction, o.level_option("How sure it is that the rule keeps its promise.")
    ] = "90%",  # type: ignore[assignment]
    by: o.By = None,
    group: o.Groups = None,
    refine: o.Refine = False,
    seed: o.Seed = None,
    **options: Any,
) -> Any:
    """Make fixed cut-offs that hold however the rows arrive, as a service needs."""
    options |= o.grouping(alpha, by, group)
    return demur.rule_file(
        holdout, output, confidence=confidence, refine=refine, seed=seed, **options
    )
