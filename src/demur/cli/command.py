"""What every command does alike: shared options, progress, printing, errors and exit statuses."""

import inspect
import json
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from fractions import Fraction
from typing import Any, NoReturn

import typer

from demur.base.errors import DemurWarning, InputError, ShiftError, warn
from demur.cli.options import CLUSTER, DEFAULTS, JSON
from demur.cli.progress import progress_bar

CHECK_FAILED, BAD_INPUT, SHIFTED = 1, 2, 3

# The score layer's messages name Python's arguments.
_ARGUMENT = re.compile(
    r"\b(?:(allow_shift|logits|refine|allow_empty|randomize)=True"
    r"|(classes|predicted|extra|scale|method|confidence|by)=(?=[\s.,]))"
)
_PHRASES = {
    r"(?<=^Error: )(alpha|by|confidence|extra|labels|method|seed)(?= (must|is|names) )": r"--\1",
    r"(?<=^Error: )weights(?= names )": "--class-weight",
    r"(?<=^Error: )bounds must be .*": "--min must not be above --max.",
    r"\b(Pass|Leave) alpha\b": r"\1 --alpha",
    r", or a function(?=, not )": "",
}
# Text from a file must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

Command = Callable[..., Any]


def command(*option_sets: dict[str, Any]) -> Callable[[Command], Command]:
    """Make a command of a function that returns something to print, with `to_dict()` for --json.

    The options of `option_sets` reach the function as `**options`. If the result has a false
    `passed`, the exit status is 1.
    """
    shared = {name: kind for options in option_sets for name, kind in options.items()}

    def decorate(function: Command) -> Command:
        def run(as_json: bool, **arguments: Any) -> None:
            watched = CLUSTER in option_sets and sys.stderr.isatty()
            with reporting_faults(), progress_bar() if watched else nullcontext() as progress:
                _doubt_level(arguments.get("alpha"))
                result = function(**arguments, **({"progress": progress} if progress else {}))
            if as_json:
                print(json.dumps(result.to_dict(), indent=2, default=str))
            else:
                show(str(result))
            if not getattr(result, "passed", True):
                raise typer.Exit(CHECK_FAILED)

        parameters = inspect.signature(function).parameters.values()
        own = [parameter for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD]
        added = [_option(name, kind, DEFAULTS.get(name)) for name, kind in shared.items()]
        run.__signature__ = inspect.Signature([*own, *added, _option("as_json", JSON, False)])  # type: ignore[attr-defined]
        run.__annotations__ = {
            p.name: p.annotation for p in inspect.signature(run).parameters.values()
        }
        run.__doc__ = function.__doc__
        return run

    return decorate


def _doubt_level(alpha: Fraction | None) -> None:
    if alpha is not None and 2 * alpha >= 1:
        wrong, right = (f"{float(100 * share):g}%" for share in (alpha, 1 - alpha))
        warn(f"--alpha {wrong} lets {wrong} be wrong. For {wrong} right, write --alpha {right}.")


def _option(name: str, kind: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def show(text: str, *, error: bool = False) -> None:
    """Print the score layer's words as the command line's."""
    text = _ARGUMENT.sub(lambda found: "--" + (found[1] or found[2]).replace("_", "-"), text)
    for phrase, flag in _PHRASES.items() if error else ():
        text = re.sub(phrase, flag, text)
    stream = sys.stderr if error else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(_CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding), file=stream)


@contextmanager
def reporting_faults() -> Iterator[None]:
    """Turn a fault into one message and an exit status, and a warning into one line."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _stop)  # so that drafts are cleared away
        sys.unraisablehook = _stop_again
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", DemurWarning)
            warnings.showwarning = lambda message, *_: show(f"Warning: {message}", error=True)
            yield
    except (InputError, OSError) as fault:
        show(f"Error: {fault}", error=True)
        raise typer.Exit(SHIFTED if isinstance(fault, ShiftError) else BAD_INPUT) from None


def _stop(number: int, _: Any) -> NoReturn:
    raise SystemExit(128 + number)


def _stop_again(lost: Any) -> None:
    """Repeat a signal whose exception was lost in a callback from C, as while a kernel loads."""
    if isinstance(lost.exc_value, SystemExit | KeyboardInterrupt):
        number = signal.SIGTERM if isinstance(lost.exc_value, SystemExit) else signal.SIGINT
        threading.Timer(0.01, signal.raise_signal, [number]).start()
    else:
        sys.__unraisablehook__(lost)
