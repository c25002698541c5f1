"""What every command does alike: its call, progress, printing, errors and exit statuses."""

import json
import re
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from fractions import Fraction
from typing import Any, cast

from click import BadParameter
from click.exceptions import Exit

import demur
from demur.base.errors import DemurWarning, InputError, ShiftError, warn
from demur.base.wording import Term, message, option, spelled
from demur.cli.parsing import class_shares, class_weights, grouping
from demur.cli.progress import progress_bar
lazy from demur.io.paths import STANDARD
lazy from demur.report import page

CHECK_FAILED, BAD_INPUT, SHIFTED = 1, 2, 3
STOPPING = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
_RUNNING = threading.Event()
#: The arguments of this run.
TYPED = ContextVar[Sequence[str]]("typed")

# The keywords whose flags have other names.
FLAGS = {
    "by": "--by or --group",
    "set_alpha": "--sets",
    "sets": "--sets",
    "weights": "--class-weight",
    "class_weights": "--class-weight",
    "class_shares": "--class-share",
    "new_labels": "--new-label",
    "symmetric": "--asymmetric",
    "bounds": "--min or --max",
    "models": "--model",
    "texts": "--text",
    "scores": "--score",
    "segments": "--segment",
    "documents": "--document",
}
# Text from a file must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def run(name: str, flags: dict[str, Any]) -> None:
    """Call a command's function with the flags that were given, and print its result."""
    as_json = flags.pop("as_json", False)
    # A campaign's page needs more than its result, so those functions write their own.
    report = None if name.startswith("campaign") else flags.pop("report", None)
    keywords = _keywords(flags)
    watched = "cluster" in flags and sys.stderr.isatty()
    with reporting_faults(), progress_bar() if watched else nullcontext() as progress:
        for each in alpha if isinstance(alpha := flags.get("alpha"), list) else [alpha]:
            _doubt_level(each)
        if report is not None:
            if name == "cascade" and not (flags.get("costly") or flags.get("output")):
                later = message("is for the next run, which has {}.", option("costly"))
                raise InputError.about("report", later, "This run only says which rows to send on.")
            page.check_report_path(report, filter(None, map(flags.get, ["output", "save"])))
        keywords |= {"progress": progress} if watched else {}
        result = getattr(demur, f"{name}_file")(**keywords)
        if report is not None:
            page.write_page(result, report, ["demur", *sys.argv[1:]], as_flag)
    is_taken = STANDARD in (flags.get("output"), flags.get("rest"))  # standard output, by a table
    if as_json:
        summary = result.to_dict() | ({"report": report} if report else {})
        show(json.dumps(summary, indent=2, default=str), error=is_taken)
    else:
        show(result.text(as_flag) + (f"\n\nWrote {report}" if report else ""), error=is_taken)
    if not getattr(result, "passed", True):
        raise Exit(CHECK_FAILED)


def _keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the flags that were given, with those that Python takes in another form."""
    given: dict[str, Any] = flags | {"class_weights": class_weights(flags.get("class_weights"))}
    given["class_shares"] = class_shares(flags.get("class_shares"))
    if (bounds := (given.pop("lowest", None), given.pop("highest", None))) != (None, None):
        given["bounds"] = bounds
    if (group := given.pop("group", None)) and given.get("recall"):
        raise BadParameter("A recall is of one class. Leave it out.", param_hint="--group")
    if group and given["alpha"]:
        grouped = grouping(given["alpha"], given.get("by"), group)
        given |= {key: grouped[key] for key in grouped.keys() & flags.keys()}
    return {key: value for key, value in given.items() if value is not None}


def as_flag(term: Term) -> str:
    """Spell an option, an argument or a command as it is typed."""
    if term.kind == "rerun":
        added = map(as_flag, cast(tuple[Term], term.value))
        return " ".join(["demur", *map(shlex.quote, TYPED.get(())), *added])
    if term.kind == "command":
        return f"demur {term.name.replace('_', ' ')}"
    flag = f"--{term.name.replace('_', '-')}"
    if term.value is False and term.name not in FLAGS:
        return f"--no-{flag[2:]}"
    if term.value is None or isinstance(term.value, bool) or term.name == "sets":
        return FLAGS.get(term.name, flag)
    values = term.value if isinstance(term.value, list) else [term.value]
    return f"{flag} {shlex.quote(','.join(map(str, values)))}"


def show(text: str, *, error: bool = False) -> None:
    stream = sys.stderr if error else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(_CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding), file=stream)


@contextmanager
def reporting_faults() -> Iterator[None]:
    """Turn a fault into one message and an exit status, and a warning into one line."""
    if threading.current_thread() is threading.main_thread():
        for number in STOPPING:  # so that drafts are cleared away
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, _stop)
        sys.unraisablehook = _stop_again
    _RUNNING.set()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", DemurWarning)
            warnings.showwarning = lambda said, *_: show(f"Warning: {said}", error=True)
            yield
    except (InputError, OSError) as fault:
        text = spelled(fault.message, as_flag) if isinstance(fault, InputError) else fault
        show(f"Error: {text}", error=True)
        raise Exit(SHIFTED if isinstance(fault, ShiftError) else BAD_INPUT) from None
    finally:
        _RUNNING.clear()


class _Stopped(SystemExit):
    """C code can swallow an exception, as pyexpat's import does. The signal then comes again."""

    def __del__(self) -> None:
        if _RUNNING.is_set():
            threading.Timer(0.01, signal.raise_signal, [self.args[0] - 128]).start()


def _stop(number: int, _: object) -> None:
    # A closed terminal can send SIGHUP twice, and the second must not cut the clearing short.
    if not isinstance(sys.exception(), SystemExit):
        raise _Stopped(128 + number)


def _stop_again(lost: sys.UnraisableHookArgs) -> None:
    """Repeat a signal whose exception was lost in a callback from C, as while a kernel loads."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
    elif not isinstance(lost.exc_value, _Stopped):
        sys.__unraisablehook__(lost)


def _doubt_level(alpha: Fraction | None) -> None:
    if alpha is not None and 2 * alpha >= 1:
        wrong, right = (f"{float(100 * share):g}%" for share in (alpha, 1 - alpha))
        meant = f"{wrong} right, write --alpha {right}"
        if wrong == right:
            meant = "half a percent, write --alpha 0.5%"
        warn(f"--alpha {wrong} lets {wrong} be wrong. For {meant}.")
        warnings.filterwarnings("ignore", r"alpha=\S+ lets", DemurWarning)  # the library's own
