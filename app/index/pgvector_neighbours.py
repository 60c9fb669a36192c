"""Nearest neighbours by pgvector. The index is in the database, so every replica has the same.

Moving the probe into each scene would take a query for each. So this index holds the vectors with
their scenes' biases taken out, as the statistics stood when they were added, and one query serves
all scenes. A young scene's rows are levelled again as its statistics firm up.
"""

import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from math import isqrt

import numpy as np
from sqlalchemy import Connection, MetaData, Table

from app.errors import BusyError
from app.gallery.layout import Layout
from app.gallery.records import Selection, Window
from app.gallery.sql import bundles, embeddings, sightings
from app.gallery.sql.embeddings import Stretch
from app.gallery.statistics import SceneStatistics
from app.index.graph import Filter, Graph, unused
from app.store.postgres import PostgresDatabase
from models.adaptation import CameraMode, Lookup
from models.arrays import Floats, Ints
from models.embedding import Embeddings

ADDED_AT_ONCE, LINKED_AT_ONCE = 1000, 64

WALKING = 10
"""About how many rows a scan measures in the time that a walk takes to pass one."""

_SPARE = 50  # The last rows that a walk finds are its least sure, so it finds this many more.
_USUAL_DEPTH = 200


class PgvectorNeighbours:
    """The `Neighbours` of replicas. Any number of threads and processes may change it."""

    def __init__(
        self,
        database: PostgresDatabase,
        layout: Layout,
        specimen: Embeddings,
        statistics: SceneStatistics,
    ) -> None:
        self._database, self._layout, self._statistics = database, layout, statistics
        lengths = {method: one.vectors.shape[1] for method, one in specimen.items()}
        self._graph = Graph(layout.bundle_id, lengths, levelled=statistics.enabled)
        self._checked: Mapping[CameraMode, float] = {}

    def __len__(self) -> int:
        with self._database.read() as connection:
            beyond = sightings.count_after(connection, self._graph.reach(connection))
            return sightings.count(connection, Selection()) - beyond

    def eligible(self, connection: Connection, window: Window, excluded: Ints) -> "_Eligible":
        return _Eligible(connection, self._graph, window, excluded)

    def stage(self, connection: Connection) -> None:
        while self._add(connection):
            pass

    def advance(self, connection: Connection) -> bool:
        self._statistics.refresh(connection)
        if not self._graph.exists(connection):
            with self._database.write() as writing:
                self._graph.create(writing)
        if self._link():
            return True
        with self._database.read() as now:  # The caller's state may be from before the last step.
            if self._graph.reach(now) >= embeddings.reach(now, self._layout.bundle_id):
                return False
        with self._database.write() as writing:
            self._add(writing)
        return True

    def remove(self, connection: Connection, ids: Ints) -> None:
        """Their rows went with their vectors."""

    def build(self) -> None:
        """Index all vectors, far sooner than `advance` would. No server may be running."""
        with self._database.read() as connection:
            self._statistics.refresh(connection)
        with self._database.write() as connection:
            self._graph.create(connection)
            self._graph.drop_graphs(connection)
        more = True
        while more:
            with self._database.write() as connection:
                more = self._add(connection, linked=True)
        with self._database.write() as connection:
            self._graph.build_graphs(connection)

    def _add(self, connection: Connection, linked: bool = False) -> bool:
        after = self._graph.reach(connection)
        stretch = embeddings.stretch(connection, self._layout, after=after, limit=ADDED_AT_ONCE)
        return self._put(connection, stretch, linked) == ADDED_AT_ONCE

    def _link(self) -> bool:
        """Say whether unlinked rows may remain. Outgrown ones can wait for a later call."""
        people = self._statistics.people
        with self._database.beside_writers() as connection:
            ids = self._graph.take_unlinked(connection, LINKED_AT_ONCE)
            more = len(ids) == LINKED_AT_ONCE
            if not more and people != self._checked:
                if outgrown := self._graph.take_outgrown(connection, people, LINKED_AT_ONCE):
                    ids = sorted({*ids, *outgrown})
                else:
                    self._checked = people
            if ids:
                stretch = embeddings.stretch(connection, self._layout, limit=len(ids), among=ids)
                self._put(connection, stretch, linked=True)
        return more

    def _put(self, connection: Connection, stretch: Stretch | None, linked: bool) -> int:
        if stretch is None:
            return 0
        people = self._statistics.people  # Read first, so that it never overstates what was used.
        levelled = self._statistics.level(stretch.vectors, [CameraMode(*s) for s in stretch.scenes])
        self._graph.put(connection, stretch._replace(vectors=levelled), people, linked)
        return len(stretch.ids)


def drop_unused(database: PostgresDatabase) -> None:
    """Drop the emptied tables of bundles that the gallery has forgotten."""
    with database.read() as connection:
        if not unused(connection, bundles.ids(connection)):
            return
    with suppress(BusyError), database.write() as connection:  # A later call will do.
        # Searches queue behind a drop, which must not itself queue behind a backup.
        connection.exec_driver_sql("SET LOCAL lock_timeout = '200ms'")
        for name in unused(connection, bundles.ids(connection)):
            Table(name, MetaData()).drop(connection)


class _Eligible:
    scenes: Collection[CameraMode] = (CameraMode(None, False),)
    """Levelled vectors are of no camera, so the lookup is the corrected probe itself."""

    def __init__(
        self, connection: Connection, graph: Graph, window: Window, excluded: Ints
    ) -> None:
        self._connection, self._graph = connection, graph
        self._window, self._excluded = window, len(excluded)
        self._only: Filter = graph.filter(window, excluded)
        self._turn = threading.Lock()  # The methods' threads share the connection.

    def ids(self, most: int) -> list[int] | None:
        if self._at_least > most:
            return None
        found = self._graph.ids(self._connection, self._only, most + 1)
        return found if len(found) <= most else None

    def nearest(self, method: str, lookups: Mapping[CameraMode, Lookup], depth: int) -> Ints:
        (lookup,) = lookups.values()
        with self._turn:
            return np.array([self._nearest(method, one, depth) for one in lookup.vectors], int)

    def _nearest(self, method: str, probe: Floats, depth: int) -> list[int]:
        asked = self._connection, self._only, method, probe
        if self._at_least > self._worth_scanning(min(depth + _SPARE, _USUAL_DEPTH)):
            found = self._graph.walk(*asked, depth + _SPARE)
            if len(found) >= depth:
                return found[:depth]
        return self._graph.scan(*asked, depth)

    def _worth_scanning(self, depth: int) -> int:
        """A walk passes `depth * total / eligible` rows, so a narrow filter is quicker to scan."""
        return isqrt(WALKING * depth * self._total)

    @cached_property
    def _total(self) -> int:
        return sightings.count(self._connection, Selection())

    @cached_property
    def _at_least(self) -> int:
        """A lower bound on their number, which is close wherever that matters."""
        if self._window.since or self._window.until:
            most = self._worth_scanning(_USUAL_DEPTH) + 1
            return self._graph.count(self._connection, self._only, most)
        if not self._window.cameras:
            return self._total - self._excluded
        return sightings.count(self._connection, Selection(window=self._window)) - self._excluded
