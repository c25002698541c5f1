"""demur apply"""

from typing import Annotated, Any

from typer import Argument

import demur
from demur.cli import options as o
from demur.cli.command import command


@command(o.DECISION_COLUMNS, o.READING, o.CLUSTER)
def apply(
    rule: Annotated[str, Argument(help="A .json that demur rule or Rule.save wrote.")],
    batch: o.Batch,
    output: o.Output = None,
    allow_shift: o.AllowShift = False,
    **options: Any,
) -> Any:
    """Accept or abstain on each row by a saved rule."""
    return demur.apply_file(rule, batch, output, allow_shift=allow_shift, **options)
