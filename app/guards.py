"""Middleware that turns a request away before any work is spent on it."""

import re
from collections.abc import Collection
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.problems import problem

# No public web page can be served under a dotless name, nor make an address point at us.
_UNREBINDABLE = re.compile(r"[^.]*|.+\.localhost|\d+(\.\d+){3}|\[.+\]")


class SameSiteOnly:
    """Keep web pages that are open in the operator's browser away from the gallery.

    A page can post a form to another site, which `Origin` reveals, or point its own domain
    name at this server (DNS rebinding), which `Host` reveals.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app = app
        self._hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        cause = self._objection(Headers(scope=scope)) if scope["type"] == "http" else None
        answer = problem(HTTPStatus.FORBIDDEN, cause) if cause else self._app
        await answer(scope, receive, send)

    def _objection(self, headers: Headers) -> str | None:
        authority = headers.get("host", "").lower()
        host = re.sub(r":\d*$", "", authority)
        if host not in self._hosts and not _UNREBINDABLE.fullmatch(host):
            return f"this server does not answer to {host!r}; add it to RESIGHT_ALLOWED_HOSTS"
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (
            f"http://{authority}",
            f"https://{authority}",
        ):
            return f"requests from web pages at {origin!r} are not accepted"
        return None


class BodyLimit:
    """Refuse a body by its declared length, or as soon as a streamed one grows too long.

    Starlette's own limit answers in plain text, where this one gives a problem document.
    """

    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self._app = app
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            self._check(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            self._check(received)
            return message

        await self._app(scope, receive_within_limit if scope["type"] == "http" else receive, send)

    def _check(self, length: int) -> None:
        if length > self._max_bytes:
            raise HTTPException(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"the request is larger than {self._max_bytes:,} bytes; send fewer images at once",
            )
