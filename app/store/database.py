"""All that the service asks of a database, and of the index that goes with it."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from typing import ClassVar, NamedTuple, Protocol

from sqlalchemy import Connection

from app.store.embeddings import Stored
from app.store.selection import Selection
from app.store.tables import Record, instant, microseconds
from models.adaptation import CameraMode
from models.arrays import Floats, Ints
from models.bundle import Bundle
from models.shortlist import Lookup

__all__ = ["Connection", "Record", "instant", "microseconds"]  # For callers that know no SQL.

Marks = Mapping[CameraMode, float]
"""For each camera mode, a number that moves as far as its statistics may have. The default is 0."""


class Eligible(NamedTuple):
    """The sightings that pass a search's filters."""

    total: int
    ids: Ints | None
    """All of them, if they are few."""
    sizes: Mapping[str, int]
    """How many sightings each camera has, whether or not they pass."""


class Index(Protocol):
    """One bundle's corrected vectors: those of every sighting up to some id. Threads share it.

    It only proposes ids. It may be a change ahead of a search's transaction, which decides what
    exists, but it is never behind an acknowledged change.
    """

    def size(self, connection: Connection) -> int:
        """How many sightings can be found."""

    def reach(self, connection: Connection) -> int:
        """The highest id that has been added, or 0."""

    def add(self, connection: Connection, corrected: Stored, marks: Marks) -> None:
        """Add the next sightings, noting the marks of the statistics that corrected them.

        A shared index does so in a writing transaction. Any other needs them committed first.
        """

    def outdated(self, connection: Connection, marks: Marks, most: int) -> list[int]:
        """Some sightings that are due to be corrected again and replaced."""

    def replace(self, corrected: Stored, marks: Marks) -> None:
        """Overwrite the rows of those sightings that are still there."""

    def remove(self, ids: Ints) -> None:
        """Forget sightings whose deletion has been committed."""

    def optimise(self) -> None:
        """Do at once what replacing every row would. No server may be running."""

    def eligible(
        self, connection: Connection, within: Selection, excluded: Collection[int], few: int
    ) -> Eligible:
        """Count the sightings of some cameras and times, and list them if they are so few."""

    def nearest(
        self, connection: Connection, lookup: Lookup, within: Selection, excluded: Collection[int]
    ) -> tuple[Ints, Floats]:
        """The ids that a lookup keeps of some cameras and times, and their rough distances."""


class Database(Protocol):
    """Transactions on a migrated schema, from any thread or process."""

    shared: ClassVar[bool]
    """Whether other servers may be using it too. Its index is then kept in it."""

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees the state at its first query, and waits for no writer."""

    def glance(self) -> AbstractContextManager[Connection]:
        """A `read` for statements that need not see the same state, which may cost less."""

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that is on disk when the block ends, or has left no trace.

        There is one at a time among all processes, so what it has read stays true until its end.
        """

    def scrub(self) -> None:
        """Take what was deleted out of the files, as far as the database lets a client do that."""

    def alone(self, job: str) -> AbstractContextManager[bool]:
        """Keep other servers from a job during the block. False means that one is at it already.

        This saves work and guards no data: a server that is cut off loses its turn unawares.
        """

    def index(self, bundle: Bundle) -> Index:
        """Open a bundle's index, which may have yet to be filled."""

    def drop_unused_indexes(self) -> None:
        """Free what is still held for bundles that the gallery has forgotten."""

    def close(self) -> None:
        """Close every connection."""
