"""Decide which requests reach the routes, and stop one whose client has hung up."""

import asyncio
import logging
import traceback
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from elit_bert.errors import InputError

log = logging.getLogger(__name__)

_MEGABYTE = 2**20
_SILENCE_SECONDS = 60  # A client that sends or takes nothing for so long loses its place.
_DISCARD_SECONDS = 5
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"default-src 'self'; style-src 'self' 'unsafe-inline'"),
    (b"x-frame-options", b"DENY"),
]


class Rules(NamedTuple):
    """What the server accepts. `run_server` describes the last three."""

    is_local: bool  # whether it listens on the loopback address
    host: str  # as the user gave it
    origins: Sequence[str]
    max_megabytes: float
    max_requests: int


def is_loopback(host: str) -> bool:
    """Say whether a `host`, which is a name or an address, can only be this machine."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    """Middleware that applies the `Rules`, and turns errors into replies of plain text."""

    def __init__(self, app: ASGIApp, rules: Rules) -> None:
        self._app, self._rules = app, rules
        self._with_cors = CORSMiddleware(
            self._answer, rules.origins, ["GET", "POST"], expose_headers=["Retry-After"]
        )
        self._admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            async with asyncio.timeout(_SILENCE_SECONDS):
                await send(message)

        with suppress(ClientDisconnect, TimeoutError):
            await self._with_cors(scope, receive, send_with_headers)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The page, the list of models and the health route cost nothing, so they never wait.
        is_work = scope["path"] == "/process" or (
            scope["method"] == "POST" and scope["path"] != "/models"
        )
        self._admitted += is_work
        try:
            try:
                self._check_sender(Headers(scope=scope), scope["path"])
                if is_work and self._admitted > self._rules.max_requests:
                    raise HTTPException(503, "the server is busy; try again", {"Retry-After": "1"})
                body = await self._read_body(Request(scope, receive))
                await self._run(scope, body, receive, send)
            finally:
                self._admitted -= is_work
        except HTTPException as refusal:
            await _refuse(refusal, receive, send)

    def _check_sender(self, headers: Headers, path: str) -> None:
        """Refuse what another site makes a browser send, also under a name that points here."""
        rules, host = self._rules, headers.get("host", "").lower()
        names = {rules.host.lower(), *map(_host_name, rules.origins)}
        name = _host_name(f"//{host}")
        if rules.is_local and not (name and (is_loopback(name) or name in names)):
            raise HTTPException(403, "this server answers only to the name localhost")
        if origin := headers.get("origin"):
            is_own = origin in (f"http://{host}", f"https://{host}")
            is_allowed = is_own or origin in rules.origins or "*" in rules.origins
        else:  # An image or a link names no origin. A link to the page is harmless.
            is_allowed = path == "/" or headers.get("sec-fetch-site") in (
                None,
                "none",
                "same-origin",
            )
        if not is_allowed:
            raise HTTPException(403, "another site may call this server only with --allow-origin")

    async def _read_body(self, request: Request) -> bytes:
        megabytes = self._rules.max_megabytes
        too_large = HTTPException(
            413,
            f"the request is over {megabytes:g} MB; send the text in parts, use `elit-bert "
            "predict`, or start the server with a higher --max-megabytes",
        )
        if int(request.headers.get("content-length", 0)) > megabytes * _MEGABYTE:
            raise too_large
        body = bytearray()
        async with asyncio.timeout(_SILENCE_SECONDS) as deadline:
            async for part in request.stream():
                body += part
                if len(body) > megabytes * _MEGABYTE:
                    raise too_large
                deadline.reschedule(asyncio.get_running_loop().time() + _SILENCE_SECONDS)
        return bytes(body)

    async def _run(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """Run a route, and cancel it if the client hangs up."""
        replayed: asyncio.Queue[Message] = asyncio.Queue()
        replayed.put_nowait({"type": "http.request", "body": body})
        route = asyncio.ensure_future(self._app(scope, replayed.get, send))
        hang_up = asyncio.ensure_future(receive())  # After the body, nothing else can arrive.
        try:
            await asyncio.wait([route, hang_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            route.cancel()
            hang_up.cancel()
        try:
            with suppress(asyncio.CancelledError):
                await route
        except (HTTPException, TimeoutError):
            raise
        except Exception as error:
            raise as_refusal(error) from None


def as_refusal(error: Exception) -> HTTPException:
    """Return the reply to an `error`. The server's own fault is logged, but not what it quotes."""
    if isinstance(error, InputError):
        return HTTPException(400, str(error))
    frames = "".join(traceback.format_tb(error.__traceback__)[-1:]).split("\n")[0].strip()
    log.error("a request failed with %s (%s)", type(error).__name__, frames)
    return HTTPException(500, f"the server failed: {type(error).__name__}: {error}")


def _host_name(url: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(url).hostname
    return None


async def _refuse(refusal: HTTPException, receive: Receive, send: Send) -> None:
    """Send a refusal at once, and then discard any body that is still on its way.

    Most clients read a reply only after they have sent everything. If the connection closed before
    that, they would report a broken pipe instead of the cause.
    """
    text = f"{refusal.detail}\n".encode(errors="backslashreplace")
    headers = PlainTextResponse(text, headers=refusal.headers).raw_headers
    await send({"type": "http.response.start", "status": refusal.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": text, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(_DISCARD_SECONDS):
            while refusal.status_code in (403, 413, 503) and (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
