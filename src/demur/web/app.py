"""The page's addresses: those of every link, and those that only the lead's has."""

import sqlite3
import tempfile
import threading
from collections.abc import Callable, Collection
from dataclasses import asdict
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from demur.base.errors import InputError
from demur.base.text import Table
from demur.base.wording import Spelling, in_python, spelled
from demur.web.desk import Desk, Json
from demur.web.guard import Guard
from demur.web.job import REPORT, REST
from demur.web.overview import overview

LARGEST_REQUEST = 1 << 20
# Python's own table of types comes from the registry on Windows, where it is often wrong for .js.
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# Opened by itself, an SVG file could run a script.
_OF_MEDIA = {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "private, no-cache",
}

Receipt = Annotated[str, Meta(min_length=1, max_length=100)]


class _Who(Struct, kw_only=True):
    name: str
    is_sighted: bool = False


class _Next(_Who):
    showing: str | None = None


class _Row(_Who):
    ticket: str


class _History(_Who):
    start: Annotated[int, Meta(ge=0, lt=1 << 31)] = 0


class _Answer(_Row):
    label: str | None
    receipt: Receipt
    note: str | None = None


class _Ruling(Struct):
    ticket: str
    label: str
    receipt: Receipt


class _Guidelines(Struct):
    text: str


def make_app(
    desk: Desk, hosts: Collection[str], address: str | None = None, spelling: Spelling = in_python
) -> Guard:
    """`hosts` are the names to answer to, and `address` is the reviewers' link, if known."""
    site = _Site(desk, address, spelling)
    links = {
        desk.reviewers_token: site.routes(is_lead=False),
        desk.lead_token: [*site.routes(is_lead=True), *site.lead_routes()],
    }
    faults: dict[Any, Any] = dict.fromkeys([InputError, ClientDisconnect, Exception], site.fault)
    apps = {token: Starlette(routes=own, exception_handlers=faults) for token, own in links.items()}
    return Guard(apps, hosts)


class _Site:
    def __init__(self, desk: Desk, address: str | None, spelling: Spelling) -> None:
        self._desk, self._address, self._spelling = desk, address, spelling
        self._at_desk, self._exporting = threading.Lock(), threading.Lock()

    def routes(self, *, is_lead: bool) -> list[Route]:
        desk = self._desk

        def rows(own: _Next) -> Json:
            return desk.next(own.name, own.showing, is_sighted=is_lead or own.is_sighted)

        def answer(own: _Answer) -> Json:
            given = own.name, own.ticket, own.label, own.note, own.receipt
            return desk.answer(*given, is_sighted=is_lead or own.is_sighted)

        known: Json = {"is_lead": is_lead}
        if is_lead:
            known |= {"reviewers_token": desk.reviewers_token, "address": self._address}
        files = (each.name for each in resources.files(__package__).joinpath("static").iterdir())
        return [
            _static("/", "label.html"),
            *(_static(f"/static/{name}", name) for name in files if not name.endswith(".html")),
            self._api("setup", None, lambda: desk.setup() | known),
            self._api("next", _Next, rows),
            self._api("answer", _Answer, answer),
            self._api("leave", _Who, lambda own: desk.leave(own.name)),
            self._api("history", _History, lambda own: desk.history(own.name, own.start)),
            self._api("row", _Row, lambda own: desk.answered_row(own.name, own.ticket)),
            Route("/media/{ticket}/{column:int}", self._media),
        ]

    def lead_routes(self) -> list[Route]:
        desk = self._desk
        return [
            _static("/progress", "progress.html"),
            self._api("overview", None, partial(overview, desk)),
            self._api("ruling", _Ruling, lambda own: desk.rule(own.ticket, own.label, own.receipt)),
            self._api("guidelines", _Guidelines, lambda own: desk.set_guidelines(own.text)),
            Route("/api/outcome", self._outcome),
            Route("/export/{name}", self._export),
        ]

    def _api(self, name: str, kind: type[Struct] | None, work: Callable[..., object]) -> Route:
        def in_turn(*given: object) -> Response:
            with self._at_desk:
                return _json(work(*given))

        async def endpoint(request: Request) -> Response:
            given = [] if kind is None else [await _read(request, kind)]
            return await run_in_threadpool(in_turn, *given)

        return Route(f"/api/{name}", endpoint, methods=["GET" if kind is None else "POST"])

    def _media(self, request: Request) -> Response:
        if (found := self._desk.file(**request.path_params)) is None:
            raise HTTPException(404)
        return FileResponse(found[0], media_type=found[1], headers=_OF_MEDIA)

    def _outcome(self, _: Request) -> Response:
        with self._exporting:
            parts, alarms = self._desk.job.outcome()
        spell = partial(spelled, spelling=self._spelling)
        shown = [asdict(each) if isinstance(each, Table) else spell(each) for each in parts]
        return _json({"parts": shown, "alarms": list(map(spell, alarms))})

    def _export(self, request: Request) -> Response:
        job, name = self._desk.job, request.path_params["name"]
        with self._at_desk:
            job.read_on()
            offered = dict(job.status().files)
        if name not in offered:
            raise HTTPException(404, "There is no such file to download yet.")
        folder = tempfile.TemporaryDirectory(prefix="demur-")  # cleared at exit, if not before
        file = Path(folder.name, name)
        beside = {REPORT: {"report": file}, REST: {"rest": file}}.get(name, {})
        try:
            with self._exporting:
                job.export(file.with_name("labels.csv") if beside else file, **beside)
        except BaseException:
            folder.cleanup()
            raise
        return FileResponse(file, filename=name, background=BackgroundTask(folder.cleanup))

    def fault(self, _: Request, error: Exception) -> Response:
        """The page gives up a request after a 400, and repeats it after any other failure."""
        if not isinstance(error, InputError):
            return PlainTextResponse("The server met a fault. Its terminal says which.", 500)
        status = 503 if isinstance(error.__cause__, sqlite3.Error) else 400
        return PlainTextResponse(spelled(error.message, self._spelling), status)


def _static(path: str, name: str) -> Route:
    content = resources.files(__package__).joinpath("static", name).read_bytes()

    async def endpoint(_: Request) -> Response:
        return Response(content, media_type=_TYPES[Path(name).suffix])

    return Route(path, endpoint)


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


async def _read(request: Request, kind: type[Struct]) -> Struct:
    # No form on another site can send this type.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415)
    body = b""
    async for part in request.stream():
        if len(body := body + part) > LARGEST_REQUEST:
            raise InputError("That is too long to keep.")
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The request cannot be read: {error}.") from None
