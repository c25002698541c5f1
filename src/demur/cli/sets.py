"""demur sets"""

from typing import Annotated, Any

from typer import BadParameter, Option

import demur
from demur.cli import options as o
from demur.cli.command import command
from demur.cli.reporting import REPORT, reported


@command(o.LABEL, o.SCORES, o.WEIGHT, o.READING, o.SAVE, o.CLUSTER, REPORT)
@reported
def sets(
    holdout: o.HoldOut,
    batch: o.Batch,
    alpha: o.MissRate,
    output: o.Output = None,
    method: o.SetMethod = None,
    by: o.By = None,
    group: o.Groups = None,
    confidence: o.CoverageConfidence = None,
    class_weight: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS=WEIGHT",
            help="How much commoner a class is in the batch. Others are 1. Repeatable.",
        ),
    ] = None,
    allow_empty: Annotated[
        bool, Option("--allow-empty", help="Let a set lack the likeliest class.")
    ] = False,
    randomize: Annotated[
        bool, Option("--randomize", help="Smooth the score's steps, for smaller sets.")
    ] = False,
    seed: o.Seed = None,
    allow_shift: o.AllowShift = False,
    **options: Any,
) -> Any:
    """Give each row a set of labels that holds the true one."""
    options |= o.grouping(alpha, by, group)
    return demur.sets_file(
        holdout,
        batch,
        output,
        method=method,
        confidence=confidence,
        class_weights=_weights(class_weight) if class_weight else None,
        allow_empty=allow_empty,
        randomize=randomize,
        seed=seed,
        allow_shift=allow_shift,
        **options,
    )


def _weights(pairs: list[str]) -> dict[str, float]:
    try:
        return {"*": 1.0} | {
            name: float(weight) for name, weight in (pair.rsplit("=", 1) for pair in pairs)
        }
    except ValueError:
        raise BadParameter("Write each as cat=2.5.", param_hint="--class-weight") from None
