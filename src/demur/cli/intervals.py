"""demur intervals"""

from typing import Annotated, Any

from typer import Option

import demur
from demur.cli import options as o
from demur.cli.command import command
from demur.cli.reporting import REPORT, reported


@command(o.LABEL, o.NUMBER_COLUMNS, o.WEIGHT, o.READING, o.SAVE, o.CLUSTER, REPORT)
@reported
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
    **options: Any,
) -> Any:
    """Give each row an interval that holds the true value."""
    return demur.intervals_file(
        holdout,
        batch,
        output,
        alpha=alpha,
        confidence=confidence,
        symmetric=symmetric,
        bounds=None if lowest is None and highest is None else (lowest, highest),
        allow_shift=allow_shift,
        **options,
    )
