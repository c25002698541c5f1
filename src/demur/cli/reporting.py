"""--report, for the commands that have a page."""

import sys
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any

from typer import Option

from demur.cli.command import Command

REPORT = {
    "report": Annotated[
        str | None, Option(metavar="FILE.html", help="Also write a page about the run, to send on.")
    ]
}


@dataclass(frozen=True)
class _Reported:
    result: Any
    path: str

    def __str__(self) -> str:
        return f"{self.result}\n\nWrote {self.path}"

    def to_dict(self) -> dict[str, Any]:
        return {**self.result.to_dict(), "report": self.path}


def reported(function: Command) -> Command:
    """Make a command that takes REPORT write the page of its result."""

    @wraps(function)
    def run(report: str | None, **arguments: Any) -> Any:
        if report is None:
            return function(**arguments)
        from demur.report.page import check_report_path, write_report

        check_report_path(report, filter(None, map(arguments.get, ["output", "save"])))
        result = function(**arguments)
        write_report(result, report, command=["demur", *sys.argv[1:]])
        return _Reported(result, report)

    return run
