"""Who may use the server: which host names, which other sites' pages, and with what key."""

import hmac
import os
import secrets
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from .responses import error_response

KEY_VARIABLE = "PGCHAT_API_KEY"
PAGE = Path(__file__).with_name("page")
_MAX_FORM_BYTES = 4096
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_PAGE_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'"
# The form comes before the key, so it cannot load a style sheet. It shows nobody's text.
_FORM_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"


@dataclass(frozen=True)
class Access:
    is_loopback: bool = True
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    key: str | None = None

    @classmethod
    def of(
        cls, address: str, hosts: Sequence[str] = (), origins: Sequence[str] = (), no_key: bool = False
    ) -> "Access":
        """The rules for a server that listens on `address`. A key that it has to make is printed."""
        is_loopback = ip_address(address).is_loopback
        allowed = tuple(map(_allowed_host, hosts)), tuple(map(_allowed_origin, origins))
        key = None if no_key else os.environ.get(KEY_VARIABLE, "").strip() or None
        if not (key or no_key or is_loopback):
            key = secrets.token_urlsafe(24)
            print(f"Key: {key}\nSet {KEY_VARIABLE} to keep one key across restarts.", file=sys.stderr)
        return cls(is_loopback, *allowed, key)

    def admits_host(self, host: str) -> bool:
        """Another site can point its own name at this machine, and then read replies as its own."""
        name = _host_name(host)
        if name in ("localhost", *self.hosts) or not (self.is_loopback or self.hosts):
            return True
        try:
            return ip_address(name).is_loopback or not self.is_loopback
        except ValueError:
            return False

    def admits_site(self, request: Request) -> bool:
        """Browsers say which site's page made a request. Following a link from elsewhere is fine."""
        headers = request.headers
        if (origin := headers.get("origin", "").lower()) in self.origins:
            return True
        site = headers.get("sec-fetch-site")
        if site in ("cross-site", "same-site"):
            return request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        if not origin or site == "same-origin":
            return True
        host = origin.partition("://")[2]
        return host == headers.get("host", "").lower() or _host_name(host) in self.hosts

    def has_key(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return (
            self.key is None
            or (scheme.lower() == "bearer" and _same(token.strip(), self.key))
            or _same(request.cookies.get(self.cookie_name, ""), self.cookie)
        )

    @property
    def cookie(self) -> str:
        """Derived from the key alone, so that every copy of the server accepts it."""
        return hmac.new((self.key or "").encode(), b"pgchat page", "sha256").hexdigest()

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies among a host's ports, so servers with other keys need other names."""
        return f"pgchat-{self.cookie[:8]}"


class Guard:
    """ASGI middleware that applies an `Access` to every request, and says how responses may be used."""

    def __init__(self, app: Callable[..., Awaitable[None]], access: Access) -> None:
        self.app, self.access = app, access
        ancestors = " ".join(["'self'", *access.origins])
        self.headers = {
            "content-security-policy": f"{_PAGE_POLICY}; base-uri 'none'; frame-ancestors {ancestors}",
            "x-content-type-options": "nosniff",
            "referrer-policy": "same-origin",
            "cache-control": "no-store",
        }

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async def send_with_headers(message: Any) -> None:
            if message["type"] == "http.response.start":
                own = {name.decode() for name, _ in message["headers"]}
                added = [
                    (name.encode(), text.encode()) for name, text in self.headers.items() if name not in own
                ]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        refusal = await self._refusal(Request(scope, receive)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not self.access.admits_host(request.headers.get("host", "")):
            return error_response(request, 403, "this host name is not allowed; --allow-host admits it")
        if not self.access.admits_site(request):
            return error_response(request, 403, "another site's page may not ask; --allow-origin admits it")
        if path == "/" and request.method == "POST" and self.access.key:
            return await self._sign_in(request, self.access.key)
        if path == "/health" or self.access.has_key(request):
            return None
        if path == "/":
            return _form("")
        return error_response(request, 401, "the key is missing or wrong; send `Authorization: Bearer KEY`")

    async def _sign_in(self, request: Request, key: str) -> Response:
        body, has_more = b"", True
        while has_more and len(body) < _MAX_FORM_BYTES:
            message = await request.receive()
            body, has_more = body + message.get("body", b""), message.get("more_body", False)
        if not _same(parse_qs(body.decode(errors="replace")).get("key", [""])[0].strip(), key):
            return _form("That is not the key.")
        response = RedirectResponse("./", 303)
        is_secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(
            self.access.cookie_name, self.access.cookie, httponly=True, samesite="lax", secure=is_secure
        )
        return response


def _form(problem: str) -> Response:
    page = (PAGE / "sign-in.html").read_text(encoding="utf-8").replace("<!-- problem -->", problem)
    return HTMLResponse(page, 401, {"content-security-policy": _FORM_POLICY, "www-authenticate": "Bearer"})


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _allowed_host(host: str) -> str:
    if "/" in host or "*" in host or not _host_name(host):
        raise ValueError(f"--allow-host takes a name such as help.example.org, not {host!r}")
    return _host_name(host)


def _allowed_origin(origin: str) -> str:
    """As browsers write it."""
    scheme, _, host = origin.lower().rstrip("/").partition("://")
    if not (scheme and _host_name(host)) or set(host) & set("/* ;"):
        raise ValueError(f"--allow-origin takes a site such as https://intranet.example.org, not {origin!r}")
    return f"{scheme}://{host.removesuffix(_DEFAULT_PORTS.get(scheme, ''))}"
