"""demur decide"""

from typing import Annotated, Any

from typer import Option

import demur
from demur.cli import options as o
from demur.cli.command import command


@command(o.LABEL, o.DECISION_COLUMNS, o.READING, o.SAVE, o.CLUSTER)
def decide(
    holdout: o.HoldOut,
    batch: o.Batch,
    alpha: o.ErrorRate,
    output: o.Output = None,
    by: o.By = None,
    group: o.Groups = None,
    refine: o.Refine = False,
    guard: Annotated[
        bool, Option(help="Be stricter where a group has under 10 / alpha rows.")
    ] = True,
    seed: o.Seed = None,
    allow_shift: o.AllowShift = False,
    **options: Any,
) -> Any:
    """Accept the rows of a batch that can be trusted, and abstain on the rest."""
    options |= o.grouping(alpha, by, group)
    return demur.decide_file(
        holdout,
        batch,
        output,
        refine=refine,
        guard=guard,
        seed=seed,
        allow_shift=allow_shift,
        **options,
    )
