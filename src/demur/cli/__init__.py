"""The demur command: argument parsing and printing, and errors in its own words."""

import gc
import signal
from typing import Any

import click

import demur
from demur.cli import campaign
from demur.cli.commands import COMMANDS
from demur.cli.running import TYPED
from demur.cli.serve import serve

HELP = """Label a pool with few answers, or accept only the sure predictions, with a guarantee.

Exit status: 0 done, 1 a check failed, 2 bad input or usage, 3 the batch is unlike the hold-out."""


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class _App(_Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        TYPED.set(tuple(args))  # so that a message can give the whole command to run instead
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would exit with 1, as a failed check does
            ctx.exit(128 + signal.SIGINT)


_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
app = _App("demur", help=HELP, context_settings=_settings)
click.version_option(demur.__version__, message="demur %(version)s")(app)
_campaign = _Group("campaign", help=campaign.HELP, short_help=campaign.HELP)
for _name, _command in (COMMANDS | {"serve": serve, "campaign": _campaign}).items():
    _group = _campaign if _name.startswith(campaign.PREFIX) else app
    _group.add_command(_command, _name.removeprefix(campaign.PREFIX))


def main() -> None:
    # A short run is mostly imports, and the collector's work on them would add a fifth to it.
    gc.set_threshold(200_000)
    try:
        # Expanded, a hold-out's pattern would spill into the batch. demur expands its own.
        app(prog_name="demur", windows_expand_args=False)
    finally:
        gc.freeze()
