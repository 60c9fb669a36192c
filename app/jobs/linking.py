"""Linking tracks into visits, a day at a time, wherever they have changed."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.tracks import person_number, read_many_tracks
from app.gallery.visits import day_of, owners, reconcile, rejections
from app.store import sites, unlinked, visits
from app.store.database import Connection
from app.store.sites import Learning
from models.parallel import batches, parallel_map
from models.site.site import fusion_weights
from models.site.visits import link, lowest_ids

MOST_TRACKS = 20_000
"""A fuller day is linked in parts, which only a name joins. A new site relinks as many."""
PATIENCE, BURST = 10, 2
"""Unless a caller waits, linking takes a tenth of the time, once it has used up two seconds."""
DOUBTS, SURE = 100, 7 / 8
"""So many of a day's least sure links are kept for Review, if their confidence is below this."""


def caught_up(connection: Connection, learning: Learning) -> bool:
    """Whether all that a learning found unlinked has been linked with its site."""
    due = unlinked.first_due(connection)
    return unlinked.linked_with(connection)[1] == learning.version and not (due and due[1])


class Linking:
    """The job. All that is left to do is noted in the gallery."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._rested_at = gallery, -np.inf
        self._reached = 0

    def step(self) -> int:
        """Link a day that has changed, or a part of it. They take turns, since today always has."""
        with self._gallery.view() as view:
            connection, version = view.connection, view.corrections.version
            basis = f"{view.matcher.id} {time.timezone} {time.altzone}"
            before = unlinked.linked_with(connection)
            due = unlinked.first_due(connection, self._reached)
        if not version:
            return 0
        if before != (basis, version):
            with self._gallery.database.write() as connection:
                awaited = sites.progress(connection).asked > sites.answered(connection)
                latest = MOST_TRACKS if before[0] == basis else None
                unlinked.note_site(connection, basis, version, latest, awaited=awaited)
            return 1
        start = time.monotonic()
        if not due or (start < self._rested_at and not due[1]):
            return 0
        try:
            self._reached = _link_around(self._gallery, due[0])
        finally:
            took = time.monotonic() - start
            self._rested_at = max(self._rested_at, start - PATIENCE * BURST) + PATIENCE * took
            self._rested_at = min(self._rested_at, start + (1 + PATIENCE) * took)
        return 1


def _link_around(gallery: Gallery, quarter: int) -> int:
    """Link the part that holds a quarter of an hour, and return the first of its quarters."""
    with gallery.view() as view:
        day, connection = day_of(quarter), view.connection
        part = next(one for one in _parts(day, visits.sizes(connection, day)) if quarter in one)
        seen, ids = unlinked.within(connection, part), visits.begun(connection, part)
        edits = sites.progress(connection).edits
    for some in batches(len(ids), MOST_TRACKS):
        numbers, doubts = _link(gallery, view, ids[some])
        with gallery.database.write() as connection:
            visits.set_numbers(connection, numbers)
            visits.set_doubts(connection, ids[some], doubts)
            if part != day or len(ids) > MOST_TRACKS or sites.progress(connection).edits != edits:
                reconcile(connection, numbers)
    if seen:
        with gallery.database.write() as connection:
            unlinked.clear(connection, seen)
    return part.start


def _parts(day: range, sizes: Mapping[int, int]) -> Iterator[range]:
    """Filled from midnight on, so that new tracks leave the earlier parts alone."""
    start, total = day.start, 0
    for quarter, size in sorted(sizes.items()):
        if total and total + size > MOST_TRACKS:
            yield range(start, quarter)
            start, total = quarter, 0
        total += size
    yield range(start, day.stop)


def _link(
    gallery: Gallery, view: View, wanted: list[int]
) -> tuple[dict[int, visits.Numbers], list[tuple[int, int, float]]]:
    found, tracks = read_many_tracks(gallery, view, wanted)
    ids = found.tolist()
    with gallery.database.read() as connection:
        known = owners(connection, ids)
        rejected = rejections(connection, known)
    rows = {known[id]: row for row, id in enumerate(ids)}
    names = (one if isinstance(one := known[id], str) else None for id in ids)
    tracks = replace(
        tracks,
        people=np.array([*map(person_number, names)], np.int64),
        rejected=[(rows[a], rows[b]) for a, b in rejected if a in rows and b in rows and a != b],
    )
    linking = partial(link, view.site, weights=fusion_weights(view.matcher.bundle))
    ((*linkings, links),) = parallel_map(linking, [tracks])
    strict, likely, loose = (lowest_ids(found, one).tolist() for one in linkings)
    doubtful = (one for one in links if one.confidence < SURE)
    across = [one for one in doubtful if tracks.cameras[one.a] != tracks.cameras[one.b]]
    doubts = [(ids[one.a], ids[one.b], one.confidence) for one in across[:DOUBTS]]
    return dict(zip(ids, zip(strict, likely, loose, strict=True), strict=True)), doubts
