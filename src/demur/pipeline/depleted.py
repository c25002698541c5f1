"""The rest of a batch after a stratified sample, which is short of the rare class.

Its rows, and any sample of them, are like no others, unless each predicted class is a group.
"""

from collections.abc import Sequence
from typing import Any

from demur.base.errors import ShiftError, warn
from demur.base.wording import command, message, option
from demur.io.frames import Frame
from demur.io.header import match_names
from demur.io.source import Source
from demur.pipeline.calibrating import Calibrated
from demur.pipeline.marked_samples import REST_OF
lazy from demur.selection.holdout import HoldOut

MOST_TABLES = 50
_WAYS_ON = message(
    "Pass {} to {} or {}, with no refinement or weights. For anything else, label a plain sample "
    "of the very rows to answer, which {} draws.",
    option("by", "class"),
    command("decide"),
    command("rule"),
    command("plan"),
)


def check_depleted_alike(
    origin: Calibrated[Any],
    batch: Sequence[Source],
    allow_shift: bool = False,
    *,
    is_saved: bool = False,
) -> None:
    """Refuse a hold-out and a batch of which just one is of such a rest.

    With no `batch`, or if it `is_saved`, the calibration is for any later one.
    """
    held, batch = _some_of(origin.holdout.sources if origin.holdout else ()), _some_of(batch)
    short = next((source.name for source in (*batch, *held) if _rest_of(source)), None)
    is_alike = held and batch and not is_saved and len({*map(_rest_of, (*held, *batch))}) == 1
    if short is None or is_alike or _is_by_class(getattr(origin.made, "holdout", None)):
        return
    problem = (
        f"By its column {REST_OF}, {short} is short of a rare class, of which a stratified sample "
        "took extra rows. So its rows are unlike those of any other table."
    )
    if not allow_shift:
        raise ShiftError(problem, _WAYS_ON)
    warn(problem + " The promise may not hold.")


def _some_of(sources: Sequence[Source]) -> Sequence[Source]:
    """A rest is one table, so thousands of parts need not all be opened to look for one."""
    if sources and isinstance(first := sources[0], Frame) and first.is_partition:
        return sources[:1]
    return sources[:: 1 + len(sources) // MOST_TABLES]


def _rest_of(source: Source) -> str | None:
    names = match_names([REST_OF], source.head.columns).values()
    return next((str(mark) for name in names for mark in source.head[name] if mark), None)


def _is_by_class(holdout: object) -> bool:
    if not isinstance(holdout, HoldOut) or holdout.is_refined or holdout.weighting:
        return False
    groups = holdout.strata.groups.of_class.tolist()
    return holdout.sampled_by_group or len({*groups}) == len(groups)
