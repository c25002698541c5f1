"""The command that serves the labelling page."""

import gc
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
lazy import webbrowser

import click

from demur.base.errors import InputError, warn
from demur.base.text import some
from demur.base.wording import message, option
from demur.cli.commands import CLASS_SCORES, FILES
from demur.cli.flags import SHARED, argument, command, flag, level, number, switch
from demur.cli.running import as_flag, reporting_faults, show
lazy from demur.web.desk import Desk
lazy from demur.web.job import ServedJob
lazy from demur.web.opening import open_job
lazy from demur.web.server import LOOPBACK, Server
lazy from demur.web.showing import Display

ROWS, RESULT, NETWORK = "Decisions or a sample", "The result, without a browser", "Other machines"

_OF_PAGE = {
    "browser": switch("Open the lead's link.", "--browser/--no-browser", default=True),
    "guidelines": flag("A text or Markdown file for reviewers. It is remembered.", metavar="FILE"),
    "media": flag("Show the images and sounds that cells name, from inside it.", metavar="FOLDER"),
    "host": flag(
        "The address to listen on: 0.0.0.0 for all. By default, only this machine can connect.",
        metavar="ADDRESS",
        section=NETWORK,
    ),
    "port": number(
        "By default last time's, or a free one.", type=click.IntRange(0, 65535), section=NETWORK
    ),
    "allow_host": flag(
        "Answer to this host name too, as behind a proxy. Repeatable.",
        multiple=True,
        metavar="NAME",
        section=NETWORK,
    ),
    "new_links": switch(
        "End the earlier links, and make new ones.", "--new-links", section=NETWORK
    ),
}
_OF_RESULT = {
    "export": flag("Write the labels so far, and serve nothing.", metavar="FILE", section=RESULT),
    "report": flag("Also write a page about them.", metavar="FILE.html", section=RESULT),
    "rest": flag(
        "After a sample, also write the batch's other rows.", metavar="FILE", section=RESULT
    ),
}
_OF_JOB = {
    "handout": argument(
        "After a table, a sheet that demur plan or demur review wrote: serve its rows.",
        required=False,
        metavar="[SHEET]",
    ),
    "pool": flag("Where a campaign's pool went, if it has moved.", multiple=True, metavar="PATH"),
    "audit": number("Shuffle in N accepted rows. By default a tenth, up to 300.", section=ROWS),
    "sample": number("Label N random rows of a batch, as its hold-out.", section=ROWS),
    "second_opinions": switch(
        "Ask another reviewer wherever one contradicts the model.",
        "--second-opinions",
        section=ROWS,
    ),
    "answers": flag(
        "Where to keep them. By default, beside the table.", metavar="FILE", section=ROWS
    ),
    "holdout": flag(
        "Add the rows of the run's hold-out to the labels.", metavar="FILE", section=ROWS
    ),
    "confidence": level("That of the audit's bound. By default 95%."),
} | {
    name: SHARED[name]
    for name in f"columns seed predicted correct within document {CLASS_SCORES} {FILES}".split()
}


def _open(job: str, **flags: Any) -> None:
    given = {
        name: flags[name]
        for name in _OF_JOB
        if flags[name] is not None and flags[name] is not False
    }
    with reporting_faults():
        if flags["export"] is None and (flags["report"] or flags["rest"]):
            name = "report" if flags["report"] else "rest"
            raise InputError.about(name, message("goes with {}.", option("export", "FILE")))
        with closing(open_job(job, given, will_train=flags["export"] is None)) as opened:
            if flags["export"] is None:
                _serve(opened, **{name: flags[name] for name in _OF_PAGE})
            else:
                result = opened.export(*(flags[name] for name in _OF_RESULT))
                show(result.text(as_flag))


def _serve(
    job: ServedJob,
    *,
    browser: bool,
    guidelines: str | None,
    media: str | None,
    host: str | None,
    port: int | None,
    allow_host: list[str] | None,
    new_links: bool,
) -> None:
    display = Display(job, media)
    if display.of_media and media is None:
        found = f"The column {some(display.of_media)} names images or sounds."
        warn(f"{found} To show them, give their folder with --media.")
    text = None if guidelines is None else _read_guidelines(guidelines)
    desk = Desk(job, display, new_links=new_links)
    if text is not None:
        desk.set_guidelines(text)
    server = Server(desk, host or LOOPBACK, port, allow_host or (), as_flag)
    if server.lost_port:
        warn(f"Last time's port, {server.lost_port}, is in use, so the links have changed.")
    reach = "Only this machine can open them. For a team, add --host 0.0.0.0."
    if not server.is_private:
        reach = "The connection is not encrypted, so use them only on a network that you trust."
    if job.second_opinions:
        reach += "\nSecond opinions need at least two reviewers."
    show(
        f"For reviewers:  {server.reviewers_link}\n"
        f"For the lead:   {server.lead_link}\n\n"
        f"The lead's link also shows the progress and the result.\n{reach}\n"
        f"Each answer is saved in {job.store.path} as it is given.\n"
        "Ctrl+C stops, and the same command goes on with the same links."
    )
    sys.stdout.flush()
    if browser:  # one in a terminal would not return
        threading.Thread(target=webbrowser.open, args=[server.lead_link], daemon=True).start()
    gc.freeze()  # or a full collection would now and then hold up a row
    with suppress(KeyboardInterrupt):
        server.run()


def _read_guidelines(path: str) -> str:
    try:
        return Path(path).read_text("utf-8-sig")
    except OSError as error:
        raise InputError.about("guidelines", f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not plain text in UTF-8.", "Save it as that.") from None


_JOB = {"job": argument("A campaign, decisions, or with --sample a batch.")}
serve = command(
    "Label a campaign, a run's abstained rows and audit, or a sample, on a page in the browser.",
    _open,
    _JOB | _OF_PAGE | _OF_JOB | _OF_RESULT,
)
