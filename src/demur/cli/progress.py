"""A bar for each pass of a long run, with rows a second and the time left."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

QUIET_SECONDS = 1.0


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, float], None]]:
    """Yield the `progress` of a job on tables. A short run shows nothing, and imports nothing."""
    stack = ExitStack()
    bars: list[Any] = []
    passes: dict[str, dict[str, Any]] = {}
    began = last = time.monotonic()

    def advance(stage: str, rows: int, share: float) -> None:
        nonlocal last
        now = passes.setdefault(stage, {"began": last, "rows": 0, "share": 0.0})
        now["rows"], now["share"], last = now["rows"] + rows, now["share"] + share, time.monotonic()
        if last - began < QUIET_SECONDS:
            return
        if not bars:
            bars.append(stack.enter_context(_rich_progress()))
        seconds = max(last - now["began"], 1e-6)
        speed = f"{now['rows']:,} rows, {now['rows'] / seconds:,.0f} a second"
        if "task" not in now:
            now["task"] = bars[0].add_task(stage, total=1 if now["share"] else None, speed=speed)
        bars[0].update(now["task"], completed=now["share"], speed=speed)

    with stack:
        yield advance


def _rich_progress() -> Any:
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[speed]}"
    return Progress(
        *columns, TimeRemainingColumn(), "left", console=Console(stderr=True), transient=True
    )
