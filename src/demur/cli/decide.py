"""demur decide"""

from fractions import Fraction
from typing import Annotated, Any

from typer import Option

import demur
from demur.cli import options as o
from demur.cli.command import command
from demur.cli.reporting import REPORT, reported


@command(o.LABEL, o.DECISION_COLUMNS, o.READING, o.SAVE, o.CLUSTER, REPORT)
@reported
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
    sets: Annotated[
        Fraction | None,
        o.level_option("Give abstained rows sets of labels that miss this often, as 10%."),
    ] = None,
    set_method: o.SetMethod = None,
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
        set_alpha=sets,
        set_method=set_method,
        seed=seed,
        allow_shift=allow_shift,
        **options,
    )
