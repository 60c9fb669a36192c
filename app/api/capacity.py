"""Bounds on the work and the memory that requests can hold at once."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

from anyio import Semaphore, move_on_after
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import BusyError
from app.limits import (
    BODIES_IN_MEMORY,
    MAX_TEXT_BYTES,
    RUNNING_PER_LANE,
    SLOWEST_BYTES_PER_SECOND,
    SMALL_BODY_BYTES,
    STALL_SECONDS,
)


def allow_many_connections() -> None:
    """Take all the open files that the system allows. A few keys could use up the usual 1,024."""
    if sys.platform != "win32":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # macOS states no bound, but has one.
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class Lane:
    """A queue for one kind of request, so that a flood of one kind holds up no other.

    Each API key has the whole length to itself, so that none can have another's refused.
    """

    def __init__(self, length: int) -> None:
        self.running = Semaphore(RUNNING_PER_LANE)
        self._length, self._admitted = length, Counter[str | None]()

    @contextmanager
    def place(self, key: str | None) -> Iterator[None]:
        """Hold a place from before the body is read until the reply. For the event loop only."""
        if self._admitted[key] >= self._length:
            raise BusyError(f"{self._length:,} requests of this kind are in progress already")
        self._admitted[key] += 1
        try:
            yield
        finally:
            self._admitted[key] -= 1


class BodyLimit:
    """Refuse a body that is too long, that stalls, or for which the others leave no room.

    Only what has arrived takes room, so a length that is merely declared holds nobody up. Each API
    key is sure of room for one body, whatever the others hold.
    """

    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self._app, self._max_bytes = app, max_bytes
        self._held = Counter[str | None]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received, patience, more = 0, float(STALL_SECONDS), scope["type"] == "http"
        key = None

        async def receive_within_limit() -> Message:
            nonlocal received, patience, more, key
            if not more:
                return await receive()
            headers, start = Headers(scope=scope), time.monotonic()
            if not received and (call := scope.get("state", {}).get("call")):
                key = call.key
            self._check(headers, int(headers.get("content-length", 0)), key, received)
            with move_on_after(patience) as waiting:
                message = await receive()
            if waiting.cancelled_caught:
                cause = "the request's body stopped arriving"
                raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, cause, {"Connection": "close"})
            size, more = len(message.get("body", b"")), message.get("more_body", False)
            earned = size / SLOWEST_BYTES_PER_SECOND - (time.monotonic() - start)
            received, patience = received + size, min(patience + earned, STALL_SECONDS)
            self._held[key] += size
            self._check(headers, received, key, received)
            return message

        try:
            await self._app(scope, receive_within_limit, send)
        finally:
            self._held[key] -= received

    def _check(self, headers: Headers, length: int, key: str | None, received: int) -> None:
        """FastAPI turns any other kind of error into a 400 while it reads a body."""
        upload = headers.get("content-type", "").lower().startswith("multipart/form-data")
        most = self._max_bytes if upload else min(self._max_bytes, MAX_TEXT_BYTES)
        if length > most:
            raise HTTPException(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"the request is larger than {most:,} bytes; send less at once",
            )
        due = length - received
        full = self._held.total() + due > BODIES_IN_MEMORY * self._max_bytes
        if length > SMALL_BODY_BYTES and full and self._held[key] + due > self._max_bytes:
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "too many uploads are in progress")
