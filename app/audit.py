"""Who searched, exported, labelled and deleted what. It holds ids, and no picture or name."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, insert, select

from app.errors import DiskFullError
from app.limits import MAX_UNWRITTEN_EVENTS
from app.store.database import Database
from app.store.paging import Cursor
from app.store.schema import audit


class Action(StrEnum):
    """What was done. `expire` is a deletion by the retention policy.

    `review` is a look at the queue; `confirm`, `reject` and `undo` are answers to it.
    """

    SEARCH = "search"
    EXPORT = "export"
    LABEL = "label"
    REVIEW = "review"
    CONFIRM = "confirm"
    REJECT = "reject"
    UNDO = "undo"
    DELETE = "delete"
    EXPIRE = "expire"
    SWITCH = "switch"
    RETENTION = "retention"


@dataclass(frozen=True)
class Event:
    """Something that is about to be logged."""

    action: Action
    key: str | None
    bundle: str
    sightings: Sequence[int]
    probe: str | None = None
    time: datetime = field(default_factory=lambda: datetime.now(UTC))


class Logged(BaseModel):
    """An entry of the audit log."""

    model_config = ConfigDict(from_attributes=True)

    id: int
    time: datetime
    action: Action
    key: str | None = Field(description="The name of the API key, if one was used.")
    bundle: str
    probe: str | None = Field(description="SHA-256 of a search's files, or `sighting:ID`.")
    sightings: list[int] = Field(description="The ids that were returned or changed.")


def append(connection: Connection, events: Sequence[Event]) -> None:
    """Log events as part of a transaction."""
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

    def flush(self) -> None:
        """Write the waiting events. If that fails, they go on waiting."""
        with self._flushing:
            if events := list(self._unwritten.copy()):
                with self._database.write() as connection:
                    append(connection, events)
                for _ in events:
                    self._unwritten.popleft()
