"""The open gallery. A change commits, brings the index up to date, and only then returns."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

from app.errors import BusyError
from app.gallery.corrections import Corrections
from app.gallery.indexing import fill, load
from app.gallery.matcher import Matcher
from app.gallery.publishing import publish
from app.schemas import Action
from app.settings import Settings
from app.store import audit, bundles, sites, trainings
from app.store.audit import Event
from app.store.database import Connection, Database
from models.site.scorer import Scorer
from models.site.site import Site

_log = logging.getLogger(__name__)

_EDITS = {Action.LABEL, Action.CONFIRM, Action.REJECT, Action.UNDO, Action.DELETE, Action.EXPIRE}


class View(NamedTuple):
    """One state of the database, a matcher whose embeddings it holds, and its corrections."""

    connection: Connection
    matcher: Matcher
    corrections: Corrections

    @property
    def site(self) -> Site:
        """What was last learned."""
        return self.scorer.site

    @property
    def scorer(self) -> Scorer:
        """The same, ready to compare tracks."""
        return self.corrections.scorer


class Gallery:
    """All sightings. Safe to share between threads; no change makes a search wait.

    A `key` is the name of the caller's API key, for the audit log.
    """

    def __init__(self, database: Database, matcher: Matcher, settings: Settings) -> None:
        self.database, self.settings, self.log = database, settings, audit.Log(database)
        self.matcher = matcher
        """On a replica it can be a moment out of date. That of a `view` never is."""
        self.successor: Matcher | None = None
        """The matcher of the bundle that is being switched to."""
        self.changed: Callable[[], None] = lambda: None
        """Is called once sightings have come, gone or changed tracks. The pipeline counts that."""
        self.closing = threading.Event()
        """Is set when the server stops, so that a long job can give up."""
        self._adopting = threading.RLock()
        self.writer: AbstractContextManager[object] = (
            nullcontext() if database.shared else self._adopting
        )
        """Held to change the gallery, so that an index in memory follows the commits in order."""
        load(database, matcher)

    @contextmanager
    def view(self) -> Iterator[View]:
        """Read one consistent state. Keep it brief, since a deletion waits for it."""
        while True:
            matcher = self.matcher
            with self.database.read() as connection:
                active, version = sites.in_use(connection)  # This query fixes the state.
                if active == matcher.id:
                    if version > matcher.corrections.version:  # By a replica, or an erasure.
                        publish(connection, matcher)
                    yield View(connection, matcher, matcher.corrections)
                    return
            self.adopt_active_bundle()

    @contextmanager
    def glance(self) -> Iterator[View]:
        """Like `view`, but each statement may see a later state. A single server asks nothing."""
        if self.database.shared:
            with self.view() as view:
                yield view
        else:
            with self.database.glance() as connection:
                yield View(connection, matcher := self.matcher, matcher.corrections)

    @contextmanager
    def change(self) -> Iterator[View]:
        """Write, with the matcher of the bundle that is in use during the transaction."""
        while True:
            with self.writer, self.database.write() as connection:
                matcher = self.matcher
                if bundles.roles(connection).active == matcher.id:
                    yield View(connection, matcher, matcher.corrections)
                    return
            self.adopt_active_bundle()

    @contextmanager
    def indexing(self) -> Iterator[None]:
        """The commit stands, so an index in memory that fails to follow it is built anew."""
        try:
            yield
        except Exception:
            _log.exception("The index could not be updated, and is being rebuilt.")
            fill(self.database, self.matcher, index := self.database.index(self.matcher.bundle))
            self.matcher.index = index
        self.changed()

    def check_open(self) -> None:
        """Raise if the server is stopping."""
        if self.closing.is_set():
            raise BusyError("the server is stopping")

    def adopt_active_bundle(self) -> None:
        """Take up a switch that has been committed, by this server or another."""
        with self._adopting:
            matcher = self.successor
            with self.database.read() as connection:
                active = bundles.roles(connection).active
                if active is None or active == self.matcher.id:
                    return
                ready = matcher and matcher.id == active
                files = {} if ready else bundles.files(connection, active)
            if files or matcher is None:
                matcher = Matcher(files, self.database, self.settings)
            load(self.database, matcher)
            self.matcher, self.successor = matcher, None
        self.changed()

    def audit(
        self, connection: Connection, action: Action, key: str | None, ids: Sequence[int]
    ) -> None:
        """Log a change, in its own transaction. Labels and deletions schedule a learning."""
        if action in _EDITS:
            sites.note_edit(connection)
        if action in (Action.LABEL, Action.CONFIRM):  # Its error may no longer hold.
            trainings.dismiss_failure(connection)
        audit.append(connection, [Event(action, key, self.matcher.id, ids)])

    def disclose(self, action: Action, key: str | None, ids: Sequence[int]) -> None:
        """Log that a caller is being shown some sightings, if any."""
        if ids:
            self.log.record(Event(action, key, self.matcher.id, ids))
