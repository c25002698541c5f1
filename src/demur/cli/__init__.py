"""The demur command: argument parsing and printing, with one module a command."""

import gc
import sys
from importlib import import_module

import typer

# Each names a module here, and the function in it. Commands import their work only when run.
COMMANDS = [
    "demo",
    "decide",
    "sets",
    "intervals",
    "rule",
    "apply",
    "check",
    "plan",
    "review",
    "merge",
]

app = typer.Typer(
    name="demur",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"demur.cli.{_name}"), _name))


def _print_version(wanted: bool) -> None:
    if wanted:
        print("demur", import_module("importlib.metadata").version("demur"))
        raise typer.Exit


@app.callback()
def _demur(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Show the version."
    ),
) -> None:
    """Accept the predictions that can be trusted, and abstain on the rest, with a guarantee.

    Exit status: 0 done, 1 a check failed, 2 bad input or usage, 3 the batch is unlike the hold-out.
    """


def main() -> None:
    # A short run is mostly start-up: Typer's work on the other commands, and the collector's
    # on the imports, would add a third to it.
    if (name := "".join(sys.argv[1:2])) in COMMANDS and name != "demo":
        app.registered_commands = [info for info in app.registered_commands if info.name == name]
    gc.set_threshold(200_000)
    try:
        app(prog_name="demur")
    finally:
        gc.freeze()
