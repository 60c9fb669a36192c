"""All that the service asks of a database."""

from contextlib import AbstractContextManager
from typing import ClassVar, Protocol

from sqlalchemy import Connection


class Database(Protocol):
    """Transactions on a migrated schema, from any thread or process."""

    shared: ClassVar[bool]
    """Whether other servers may be using it too."""

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees the state at its first query, and waits for no writer."""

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

    def close(self) -> None:
        """Close every connection."""
