"""Changes to the gallery: commit, bring the matcher up to date, and only then acknowledge."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from app import audit
from app.audit import Action, Event
from app.errors import BusyError, DiskFullError, LimitError, NotFoundError
from app.gallery.matcher import Matcher
from app.gallery.records import Entry, Selection, Sighting
from app.gallery.repeats import already_enrolled
from app.gallery.sql import bundles, embeddings, scenes, sightings
from app.metrics import stage
from app.settings import Settings
from app.store.database import Database
from models.embedding import Embeddings, take
from models.parallel import background, batches

ERASED_AT_ONCE = 500
"""A larger deletion takes several transactions, so that enrolment goes on between them."""


class View(NamedTuple):
    """One state of the database, and a matcher whose embeddings it holds."""

    connection: Connection
    matcher: Matcher


class Gallery:
    """All sightings. Safe to share between threads; no change makes a search wait.

    A `key` is the name of the caller's API key, for the audit log.
    """

    def __init__(self, database: Database, matcher: Matcher, settings: Settings) -> None:
        self.database, self._settings = database, settings
        self.matcher = matcher
        """On a replica it can be a moment out of date. That of a `view` never is."""
        self.successor: Matcher | None = None
        """The matcher of the bundle that is being switched to."""
        self._adopting = threading.RLock()
        self.writer: AbstractContextManager[object] = (
            nullcontext() if database.shared else self._adopting
        )
        """Held to change the gallery, so that an index in memory follows the commits in order."""
        with database.read() as connection:
            matcher.follow(connection)

    @contextmanager
    def view(self) -> Iterator[View]:
        """Read one consistent state. Keep it brief, since a deletion waits for it."""
        while True:
            matcher = self.matcher
            with self.database.read() as connection:
                if bundles.roles(connection).active == matcher.id:  # This query fixes the state.
                    if self.database.shared:  # Another server may have changed a sample.
                        matcher.statistics.refresh(connection)
                    yield View(connection, matcher)
                    return
            self.adopt_active_bundle()

    def adopt_active_bundle(self) -> None:
        """Take up a switch that has been committed, by this server or another."""
        with self._adopting:
            matcher = self.successor
            with self.database.read() as connection:
                active = bundles.roles(connection).active
                if active is None or active == self.matcher.id:
                    return
                files = (
                    {} if matcher and matcher.id == active else bundles.files(connection, active)
                )
            if files or matcher is None:
                matcher = Matcher(files, self.database, self._settings)
            with self.database.read() as connection:
                matcher.follow(connection)
            self.matcher, self.successor = matcher, None

    def keep_up(self) -> bool:
        """Do some of what other servers' changes leave to do, so that no request has to."""
        with self.view() as (connection, matcher):
            return matcher.neighbours.advance(connection)

    def enrol(self, camera: str, entries: Sequence[Entry]) -> list[Sighting]:
        """Store all the entries or none. One whose key is known gives its first sighting."""
        with self.database.read() as connection:
            self._admit(connection, camera)
            known = already_enrolled(connection, camera, entries)
        new = [entry for position, entry in enumerate(entries) if position not in known]
        return _merge(known, self._embed_and_add(camera, new) if new else [])

    def label(self, ids: Sequence[int], labels: Mapping[str, str | None], key: str | None) -> None:
        """Set or clear the person, the track or both of some sightings."""
        with self.database.write() as connection:
            if found := [record.id for record in sightings.records(connection, ids)]:
                sightings.label(connection, found, labels)
                audit.append(connection, [Event(Action.LABEL, key, self.matcher.id, found)])
        self.database.scrub()

    def erase(self, selection: Selection, key: str | None) -> None:
        """Delete the selected sightings from every file. There must be at least one."""
        with self.database.read() as connection:
            ids = sightings.ids(connection, selection)
        for some in batches(len(ids), ERASED_AT_ONCE):
            self.remove(ids[some], Action.DELETE, key)
        self.database.scrub()  # Even with no ids: this may repeat a call whose scrub failed.
        if not ids:
            raise NotFoundError(f"there is no sighting with {selection}")

    def remove(self, ids: Sequence[int], action: Action, key: str | None) -> None:
        """Delete sightings in one transaction. Their bytes linger until the next scrub."""
        with stage("delete"), self.writer:
            with self.database.write() as connection:
                if removed := sightings.remove(connection, ids):
                    audit.append(connection, [Event(action, key, self.matcher.id, removed)])
            self._follow(removed)

    def _embed_and_add(self, camera: str, entries: Sequence[Entry]) -> list[Sighting]:
        crops = [entry.picture.crop for entry in entries]
        while True:
            matcher = self.matcher
            with stage("enrol_embed"), background("embed"):
                embedded = matcher.bundle.embed(crops, [camera] * len(crops))
            with self.writer:
                with stage("enrol_store"), self.database.write() as connection:
                    current = bundles.roles(connection).active == matcher.id
                    stored = current and self._add(connection, matcher, camera, entries, embedded)
                if stored:
                    with stage("enrol_index"), background("index"):
                        self._follow()
                    return stored
            self.adopt_active_bundle()  # It was switched meanwhile.

    def _add(
        self,
        connection: Connection,
        matcher: Matcher,
        camera: str,
        entries: Sequence[Entry],
        embedded: Embeddings,
    ) -> list[Sighting]:
        self._admit(connection, camera)
        known = already_enrolled(connection, camera, entries)  # A retry may have won.
        rows = [row for row in range(len(entries)) if row not in known]
        if not rows:
            return _merge(known, [])
        added = sightings.add(connection, camera, [entries[row] for row in rows])
        embeddings.add(connection, matcher.layout, [one.id for one in added], take(embedded, rows))
        matcher.neighbours.stage(connection)
        return _merge(known, added)

    def _admit(self, connection: Connection, camera: str) -> None:
        if scenes.cameras(connection, [camera]):
            return
        if len(scenes.cameras(connection)) >= (most := self._settings.max_cameras):
            raise LimitError(
                f"the gallery has {most:,} cameras, which is the limit; "
                "delete one, or raise RESIGHT_MAX_CAMERAS"
            )

    def _follow(self, removed: Sequence[int] = ()) -> None:
        """If a shared database fails now, the commit stands, and is found without this."""
        with suppress(BusyError, DiskFullError), self.database.read() as connection:
            self.matcher.follow(connection, removed)
            if removed and (successor := self.successor):
                successor.neighbours.remove(connection, np.array(removed))


def _merge(known: Mapping[int, Sighting], added: Sequence[Sighting]) -> list[Sighting]:
    """Put the known sightings at their positions, and the added ones in the gaps."""
    gaps = iter(added)
    return [known.get(position) or next(gaps) for position in range(len(known) + len(added))]
