"""Who searched, saw, exported, labelled and deleted what. It holds ids, and no picture or name."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import Connection, func, insert, select

from app.errors import DiskFullError
from app.limits import MAX_UNWRITTEN_EVENTS
from app.schemas import Action, Logged
from app.store.database import Database
from app.store.selection import Cursor
from app.store.tables import audit


@dataclass(frozen=True)
class Event:
    """Something that is about to be logged."""

    action: Action
    key: str | None
    bundle: str
    sightings: Sequence[int]
    probe: str | None = None
    time: datetime = field(default_factory=lambda: datetime.now(UTC))


def append(connection: Connection, events: Sequence[Event]) -> None:
    connection.execute(insert(audit), [vars(event) for event in events])


def page(
    connection: Connection, since: datetime | None, until: datetime | None, cursor: Cursor
) -> list[Logged]:
    """One page of the entries in a span of time."""
    query = cursor.apply(select(audit), audit.c.id)
    if since:
        query = query.where(audit.c.time >= since)
    if until:
        query = query.where(audit.c.time < until)
    return [Logged.model_validate(row) for row in connection.execute(query)]


def latest(connection: Connection) -> int:
    """The id of the newest entry, or 0. Entries are committed in order of id."""
    return connection.scalar(select(func.max(audit.c.id))) or 0


def touched(connection: Connection, action: Action, after: int = 0) -> Iterator[list[int]]:
    """The sightings of each later entry with an action."""
    query = select(audit.c.sightings).where(audit.c.id > after, audit.c.action == action)
    return iter(connection.scalars(query))


class Log:
    """For events that change nothing. They wait in memory, so that no read waits for a writer."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: deque[Event] = deque()
        self._flushing = threading.Lock()

    def record(self, event: Event) -> None:
        """Leave an event for the next `flush`, or refuse what could not be logged."""
        if len(self._unwritten) >= MAX_UNWRITTEN_EVENTS:
            raise DiskFullError("the audit log cannot be written; free some of the server's disk")
        self._unwritten.append(event)

    def flush(self) -> int:
        """Write the waiting events, which leaves none. If that fails, they go on waiting."""
        with self._flushing:
            if events := list(self._unwritten.copy()):
                with self._database.write() as connection:
                    append(connection, events)
                for _ in events:
                    self._unwritten.popleft()
        return 0
