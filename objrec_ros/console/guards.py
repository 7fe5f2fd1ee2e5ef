"""Who may use the console: this machine's browsers, or whoever has the token; and never another site."""

from __future__ import annotations

import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web

from objrec_ros.errors import BadInput

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_THIS_MACHINE = {"127.0.0.1", "::1", "localhost"}
_ALL_ADDRESSES = {"0.0.0.0", "::"}
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?", re.ASCII)
_TOKEN_BYTES = 16
_COOKIE_SECONDS = 30 * 24 * 3600
_HEADERS = {
    # Nothing from elsewhere, no framing, and no way for a script to turn text into markup.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",  # another site cannot show our pictures
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Stands before every route of a server that listens on `address`."""

    def __init__(self, address: str) -> None:
        self._address = address.lower()
        self._token = None if self._address in _THIS_MACHINE else _stored_token()
        self._machine = socket.gethostname().lower()
        self._on_the_network = f"{self._machine.partition('.')[0]}.local"

    def link(self, port: int) -> str:
        """Return what to open in a browser."""
        host = self._on_the_network if self._address in _ALL_ADDRESSES else self._address
        host = f"[{host}]" if ":" in host else host
        return f"http://{host}:{port}/" + (f"?token={self._token}" if self._token else "")

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = _HOST.fullmatch(request.headers.get("Host", "").lower())
        if host is None or not self._is_our_name(host["ipv6"] or host["name"]):
            raise web.HTTPForbidden(text="The console is not known by that name. Use its IP address.")
        if _comes_from_another_site(request, host[0]):
            raise web.HTTPForbidden(text="Other sites may not use the console.")
        if self._token is None:
            return await handler(request)

        cookie = f"objrec_token_{host['port'] or 80}"  # browsers share a host's cookies among its ports
        if request.path == "/" and self._is_the_token(request.query.get("token", "").strip()):
            onward = web.Response(status=303, headers={"Location": "/"})  # out of the address bar
            onward.set_cookie(cookie, self._token, max_age=_COOKIE_SECONDS, httponly=True, samesite="Lax")
            return onward
        if not self._is_the_token(request.cookies.get(cookie, "")):
            raise web.HTTPUnauthorized(text="Open the link, with its token, that the console printed.")
        return await handler(request)

    @staticmethod
    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    def _is_our_name(self, name: str) -> bool:
        """A site can point a name of its own at our address, and would then count as the same origin."""
        if self._token is None:
            return name in _THIS_MACHINE
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in {"localhost", self._address, self._machine, self._on_the_network}
        return True

    def _is_the_token(self, text: str) -> bool:
        return self._token is not None and text.isascii() and secrets.compare_digest(text, self._token)


def _comes_from_another_site(request: web.Request, host: str) -> bool:
    """Another site may link to the page, and no more."""
    origin = request.headers.get("Origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return True
    return request.path != "/" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")


def _stored_token() -> str:
    """The token outlives a restart, so that a phone's page reconnects. Only its owner can read the file."""
    path = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "objrec" / "console-token"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        token = path.read_text("ascii").strip()
        if not token:
            path.write_text(token := secrets.token_hex(_TOKEN_BYTES))
    except (OSError, UnicodeError) as error:
        raise BadInput(f"The console cannot keep its token in {path}: {error}") from error
    if not (token.isalnum() and len(token) >= _TOKEN_BYTES):
        raise BadInput(f"A token has {_TOKEN_BYTES} or more letters and digits. Delete {path} for a new one.")
    return token
