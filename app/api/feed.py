"""Alerts as server-sent events. A stream holds no lane, thread or connection while it waits."""

import json
import signal
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NamedTuple

import anyio

from app.errors import BusyError, DiskFullError
from app.gallery.gallery import Gallery
from app.limits import MAX_STREAMS
from app.schemas import Action, Alert
from app.store import alerts, keys
from app.store.selection import Cursor

_POLL_SECONDS, _QUIET_SECONDS, _AT_ONCE = 0.2, 15, 100


class _State(NamedTuple):
    latest: int
    callers: set[str | None]
    """The names of the keys that work. None is among them on a server that has no keys."""


class Feed:
    """All streams share one look at the database, which also sees what other replicas do."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._streams, self._stopping = gallery, Counter[str | None](), False
        self._state, self._read_at = _State(0, set()), -_POLL_SECONDS
        self._looking, self._threads = anyio.Lock(), anyio.CapacityLimiter(2)

    @contextmanager
    def ending_on_signals(self) -> Iterator[None]:
        """The server waits for open replies before it tells the application that it is stopping."""
        on_main = threading.current_thread() is threading.main_thread()
        handlers = {int(one): signal.getsignal(one) for one in (signal.SIGINT, signal.SIGTERM)}
        chained = {number: one for number, one in handlers.items() if on_main and callable(one)}

        def stop(number: int, frame: FrameType | None) -> None:
            self._stopping = True
            chained[number](number, frame)

        for number in chained:
            signal.signal(number, stop)
        try:
            yield
        finally:
            for number, handler in chained.items():
                signal.signal(number, handler)

    async def open(
        self, key: str | None, watch: int | None, after: int | None
    ) -> AsyncIterator[str]:
        """The events that follow an alert's id, or else all from now on."""
        if self._streams[key] >= MAX_STREAMS:
            raise BusyError(f"{MAX_STREAMS} streams of alerts are open with this key already")
        latest = (await self._look(0)).latest
        # An id from a gallery that has since been replaced must not silence the stream.
        return self._events(key, watch, latest if after is None else min(after, latest))

    async def _events(self, key: str | None, watch: int | None, after: int) -> AsyncIterator[str]:
        self._streams[key] += 1
        try:
            yield f"retry: 1000\nid: {after}\n\n"
            spoke_at = time.monotonic()
            with suppress(BusyError, DiskFullError):  # The caller comes back, and is told why.
                while not self._stopping and key in (state := await self._look()).callers:
                    if state.latest > after:
                        found = await anyio.to_thread.run_sync(
                            self._read, key, watch, after, limiter=self._threads
                        )
                        for one in found:
                            # In ASCII, since some readers also end a line at U+2028.
                            data = json.dumps(one.model_dump(mode="json"))
                            yield f"id: {one.id}\nevent: alert\ndata: {data}\n\n"
                        after = max(found[-1].id if found else state.latest, after)
                        continue
                    if time.monotonic() > spoke_at + _QUIET_SECONDS:
                        spoke_at = time.monotonic()
                        yield ":\n\n"
                    await anyio.sleep(_POLL_SECONDS)
        finally:
            self._streams[key] -= 1

    async def _look(self, age: float = _POLL_SECONDS) -> _State:
        async with self._looking:
            if time.monotonic() >= self._read_at + age:
                self._state = await anyio.to_thread.run_sync(self._survey, limiter=self._threads)
                self._read_at = time.monotonic()
            return self._state

    def _survey(self) -> _State:
        with self._gallery.database.read() as connection:
            known, latest = keys.listed(connection), alerts.latest(connection)
        return _State(
            latest, {one.name for one in known if not one.revoked_at} if known else {None}
        )

    def _read(self, key: str | None, watch: int | None, after: int) -> list[Alert]:
        with self._gallery.database.read() as connection:
            found = alerts.page(connection, watch, Cursor(after, _AT_ONCE))
        self._gallery.disclose(Action.LIST, key, [one.sighting.id for one in found])
        return found
