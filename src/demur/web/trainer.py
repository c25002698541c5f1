"""A process that plans a campaign's rounds, so that training never holds up a reviewer.

In a thread it would keep Python's lock for long stretches. It ends when the server does, however
that ends, since its input is then closed.
"""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from demur.base.atomic import FilePath
from demur.base.errors import InputError
lazy from demur.campaigns.opening import open_campaign

RETRY_SECONDS = 10.0
NICENESS = 10  # behind the page, yet not starved when the machine is busy


class Trainer:
    """`seconds` is what the last round took, and `fault` is why it failed, if it did."""

    def __init__(self, path: FilePath) -> None:
        self.seconds, self.fault = 1.0, ""
        self._path, self._not_before = os.fspath(path), 0.0
        self._process: subprocess.Popen[str] | None = None
        self._busy = threading.Lock()

    @property
    def is_busy(self) -> bool:
        return self._busy.locked()

    def start(self) -> subprocess.Popen[str]:
        """Have it read the pool now, and not when a round is wanted."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, self._path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                process_group=0,  # Ctrl+C is for the server
            )
        return self._process

    def plan(self, after: int) -> None:
        """Begin on the round that follows so many, unless one is in the making."""
        if time.monotonic() >= self._not_before and self._busy.acquire(blocking=False):
            threading.Thread(target=self._plan, args=[self.start(), after], daemon=True).start()

    def _plan(self, process: subprocess.Popen[str], after: int) -> None:
        assert process.stdin
        assert process.stdout
        try:
            print(after, file=process.stdin, flush=True)
            self.seconds, self.fault = json.loads(process.stdout.readline())
        except OSError, ValueError:
            self.fault = "Its process ended, as when memory runs out. The terminal may say more."
        self._not_before = time.monotonic() + RETRY_SECONDS if self.fault else 0.0
        self._busy.release()

    def close(self) -> None:
        """A round is kept whole or not at all, so it may be cut short."""
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()


def _plan_rounds(path: str) -> None:
    # Libraries print too, so the replies get a channel of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    campaign = None
    with suppress(InputError):  # it is tried again, and reported, when a round is wanted
        campaign = open_campaign(path).campaign
    for line in sys.stdin:
        began, fault = time.monotonic(), ""
        try:
            campaign = campaign or open_campaign(path).campaign
            campaign.ledger.progress()
            if len(campaign.ledger.rounds) == int(line):
                campaign.plan_round()
        except InputError as error:
            fault = str(error)
        os.write(replies.fileno(), json.dumps([time.monotonic() - began, fault]).encode() + b"\n")


if __name__ == "__main__":
    with suppress(BrokenPipeError, KeyboardInterrupt):
        _plan_rounds(sys.argv[1])
