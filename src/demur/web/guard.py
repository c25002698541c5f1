"""Turning away every request but those of the page itself, opened by one of its links."""

import hmac
import ipaddress
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

#: Among the allowed hosts, any IP address. Only a name can be pointed here by another site.
ANY_ADDRESS = "*"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Hands a request to the app of the token that its path begins with."""

    def __init__(self, apps: Mapping[str, ASGIApp], hosts: Collection[str]) -> None:
        self._apps, self._hosts = apps, {host.lower().strip("[]") for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        token = scope["path"].removeprefix("/").partition("/")[0]
        known = [own for own in self._apps if hmac.compare_digest(own.encode(), token.encode())]
        refusal = self._refusal(Headers(scope=scope), scope["method"])
        if refusal is None and not known:
            refusal = "This link is incomplete, or no longer valid. Ask the lead for the link."
        app = PlainTextResponse(refusal, 403) if refusal else self._apps[token]
        await app({**scope, "root_path": f"/{token}"}, receive, send_guarded)

    def _refusal(self, headers: Headers, method: str) -> str | None:
        host = headers.get("host", "").lower()
        if not self._is_allowed(host):
            return "This page is not served under that host name."
        if headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return "Requests from other sites are refused."
        # A link may be followed from a mail or a chat.
        is_visit = method == "GET" and headers.get("sec-fetch-dest") == "document"
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_visit:
            return "Requests from other sites are refused."
        return None

    def _is_allowed(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in self._hosts - {ANY_ADDRESS}:
                return True
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return ANY_ADDRESS in self._hosts
