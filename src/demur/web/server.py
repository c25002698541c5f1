"""Listening for the page's requests."""

import errno
import ipaddress
import logging
import socket
from collections.abc import Sequence
from contextlib import suppress

import uvicorn

from demur.base.errors import InputError
from demur.base.wording import Spelling, in_python, message, option
from demur.web.app import make_app
from demur.web.desk import Desk
from demur.web.guard import ANY_ADDRESS

LOOPBACK = "127.0.0.1"
PORT = "page port"
SHUTDOWN_SECONDS = 1


class Server:
    """It listens from the start, so that its links work before `run` has been called.

    `names` are further host names to answer to, as behind a proxy. `lost_port` is last time's, if
    another program has taken it.
    """

    def __init__(
        self,
        desk: Desk,
        host: str = LOOPBACK,
        port: int | None = None,
        names: Sequence[str] = (),
        spelling: Spelling = in_python,
    ) -> None:
        self.desk, host = desk, host.strip("[]")
        before = int(desk.job.store.setting(PORT) or 0) if port is None else 0
        self._socket = _listen(host, port, before)
        bound, port = self._socket.getsockname()[:2]
        self.lost_port = before if before != port else 0
        desk.job.store.keep(PORT, b"%d" % port, replacing=True)
        hosts, own = [host, bound, "localhost", LOOPBACK, "::1", *names], host
        if ipaddress.ip_address(bound).is_unspecified:
            host, own = socket.gethostname(), "localhost"
            hosts += [host, f"{host}.local", ANY_ADDRESS]
        self.is_private = ipaddress.ip_address(bound).is_loopback
        self.lead_link = f"{_address(own, port)}{desk.lead_token}/"
        self.reviewers_link = f"{_address(host, port)}{desk.reviewers_token}/"
        app = make_app(desk, hosts, None if own == host else self.reviewers_link, spelling)
        # A log of requests would hold the tokens.
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until `stop`, or until a signal, which is then raised again."""
        log = logging.getLogger("uvicorn.error")
        log.addFilter(self._is_running)
        try:
            with self._socket:
                self._server.run([self._socket])
        finally:
            log.removeFilter(self._is_running)

    def _is_running(self, _: object) -> bool:
        """A browser keeps a long sound's reply open, and to cut that at the end is no fault."""
        return not self._server.should_exit

    def stop(self) -> None:
        self._server.should_exit = True


def _address(host: str, port: int) -> str:
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def _listen(host: str, port: int | None, before: int) -> socket.socket:
    """Without a port, take last time's if it is free, so that open pages and links carry on."""

    def on(port: int) -> socket.socket:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, port), family=family)
        # Or a reply's body would wait 40 ms for the acknowledgement of its headers.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return listening

    with suppress(OSError):
        if before:
            return on(before)
    try:
        return on(port or 0)
    except OSError as error:
        where = f"{host}, port {port}" if port else host
        reason = str(error.strerror).partition(" (while")[0]
        hint = message("Choose another {} or {}.", option("host"), option("port"))
        if error.errno == errno.EADDRINUSE:
            reason = "another program is using it, perhaps an earlier demur serve"
            hint = message("Stop that, or choose another {}.", option("port"))
        raise InputError(f"Cannot listen on {where}: {reason}.", hint) from None
