"""demur demo"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from demur.cli.command import reporting_faults, show


def demo(
    folder: Annotated[Path, Argument(help="Where to write its files.")] = Path("demur-demo"),
) -> None:
    """Train a model on handwritten digits, decide its predictions, and check the result."""
    from demur.cli import app
    from demur.demo import ALPHA, Demo

    with reporting_faults():
        example = Demo.prepare(folder)
    show(f"{example}\n")
    files = [str(example.holdout), str(example.batch), "--alpha", ALPHA, "-o", str(example.output)]
    show(f"$ demur decide {shlex.join(files)}\n")
    if status := app(["decide", *files], standalone_mode=False):
        raise SystemExit(status)
    show(f"\n{example.outcome()}")
