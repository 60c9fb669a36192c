"""Changes to the gallery: commit, bring the matcher up to date, and only then acknowledge."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from app import audit
from app.audit import Action, Event
from app.errors import LimitError, NotFoundError
from app.gallery.matcher import Matcher
from app.gallery.records import Entry, Selection, Sighting
from app.gallery.repeats import already_enrolled
from app.gallery.sql import bundles, embeddings, scenes, sightings
from app.metrics import stage
from app.storage.database import Database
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

    def __init__(self, database: Database, matcher: Matcher, max_cameras: int) -> None:
        self.database = database
        self.matcher = matcher
        self.successor: Matcher | None = None
        """The matcher of the bundle that is being switched to."""
        self.writer = threading.Lock()
        """Held to change the gallery, so that matchers follow the commits in their order."""
        self._max_cameras = max_cameras
        self._follow()

    @contextmanager
    def view(self) -> Iterator[View]:
        """Read one consistent state. Keep it brief, since a deletion waits for it."""
        while True:
            matcher = self.matcher
            with self.database.read() as connection:
                bundles.roles(connection)  # The first query fixes the state.
                if matcher is self.matcher:  # Or else its embeddings may have been dropped.
                    yield View(connection, matcher)
                    return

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
            with stage("enrol_embed"), background():
                embedded = matcher.bundle.embed(crops, [camera] * len(crops))
            with self.writer:
                if matcher is self.matcher:  # Or else the bundle was switched meanwhile.
                    return self._add(camera, entries, embedded)

    def _add(self, camera: str, entries: Sequence[Entry], embedded: Embeddings) -> list[Sighting]:
        with stage("enrol_store"), self.database.write() as connection:
            self._admit(connection, camera)
            known = already_enrolled(connection, camera, entries)  # A retry may have won.
            rows = [row for row in range(len(entries)) if row not in known]
            if not rows:
                return _merge(known, [])
            added = sightings.add(connection, camera, [entries[row] for row in rows])
            ids = [sighting.id for sighting in added]
            embeddings.add(connection, self.matcher.layout, ids, take(embedded, rows))
        with stage("enrol_index"):
            self._follow()
        return _merge(known, added)

    def _admit(self, connection: Connection, camera: str) -> None:
        if scenes.cameras(connection, [camera]):
            return
        if len(scenes.cameras(connection)) >= self._max_cameras:
            raise LimitError(
                f"the gallery has {self._max_cameras:,} cameras, which is the limit; "
                "delete one, or raise RESIGHT_MAX_CAMERAS"
            )

    def _follow(self, removed: Sequence[int] = ()) -> None:
        with self.database.read() as connection:
            self.matcher.follow(connection, removed)
            if removed and self.successor:
                self.successor.neighbours.remove(connection, np.array(removed))


def _merge(known: Mapping[int, Sighting], added: Sequence[Sighting]) -> list[Sighting]:
    """Put the known sightings at their positions, and the added ones in the gaps."""
    gaps = iter(added)
    return [known.get(position) or next(gaps) for position in range(len(known) + len(added))]
