"""Linking unsettled tracks into visits, a window of time at once."""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.reconciling import owners, reconcile, rejections
from app.gallery.tracks import person_number, read_many_tracks
from app.store import sites, tracks, unsettled, visits
from app.store.database import Connection, Record
from app.store.selection import Cursor
from app.store.sites import Learning
from app.store.unsettled import Turn
from models.parallel import batches, parallel_map
from models.site.cutting import Numbers, Span, cut, stretches
from models.site.linking import link

MOST_DUE, MOST_TRACKS = 15_000, 20_000
"""A window has so many due tracks, and their neighbours fill it up. The rest of their visits comes
too, and if that doubles it, it is linked in parts, which only a name joins."""
PATIENCE, BURST = 10, 2
"""Unless a caller waits, linking takes a tenth of the time, once it has used up two seconds."""
DOUBTS, SURE = 100, 7 / 8
"""So many of a window's least sure links are kept for Review, if their confidence is below this."""


def caught_up(connection: Connection, learning: Learning) -> bool:
    """Whether all that a learning found unsettled has been linked with its site."""
    due = unsettled.first_due(connection)
    awaited = due is not None and due.turn == Turn.AWAITED
    return unsettled.linked_with(connection)[1] == learning.version and not awaited


class Linking:
    """The job. All that is left to do is noted in the gallery."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._rested_at = gallery, -np.inf

    def step(self) -> int:
        """Take note of a new site, or link one window."""
        with self._gallery.view() as view:
            connection = view.connection
            learning = sites.latest(connection, view.matcher.id)
            before, due = unsettled.linked_with(connection), unsettled.first_due(connection)
        if not learning or learning.version != view.corrections.version:
            return 0
        if before != (view.matcher.id, learning.version):
            _note_site(self._gallery, view.matcher.id, learning, anew=before[0] != view.matcher.id)
            return 1
        start = time.monotonic()
        if not due or (start < self._rested_at and due.turn != Turn.AWAITED):
            return 0
        try:
            _link_window(self._gallery, view, due, learning.began_at.last_id)
        finally:
            took = time.monotonic() - start
            self._rested_at = max(self._rested_at, start - PATIENCE * BURST) + PATIENCE * took
            self._rested_at = min(self._rested_at, start + (1 + PATIENCE) * took)
        return 1


def _note_site(gallery: Gallery, bundle: str, learning: Learning, *, anew: bool) -> None:
    """A new bundle unsettles every visit, and a site that was asked for the latest tracks'."""
    with gallery.database.read() as connection:
        asked = learning.began_at.asked > sites.answered(connection)
    page = Cursor(0, MOST_TRACKS, newest_first=True)
    while anew or (asked and not page.after):
        gallery.check_open()
        with gallery.database.write() as connection:
            ids = tracks.ids(connection, page)
            unsettled.note_times(connection, dict.fromkeys(ids))
        if not ids:
            break
        page = page._replace(after=ids[-1])
    with gallery.database.write() as connection:
        site, known = (bundle, learning.version), learning.began_at.last_id
        unsettled.note_site(connection, site, known, datetime.now(UTC), awaited=asked)


def _link_window(gallery: Gallery, view: View, first: Record, known: int) -> None:
    """Link the due tracks from one on. Settled neighbours inform that, and stay as they are."""
    with gallery.database.read() as connection:
        due = {one.id: one for one in unsettled.due_from(connection, first, MOST_DUE)}
        if not due:
            return
        ends = {id: last for id, (_, last) in visits.spans(connection, due).items()}
        ids, span = stretches({id: (one.began / 1e6, ends[id]) for id, one in due.items()})[0]
        near = {*ids, *visits.around(connection, span, MOST_TRACKS)}
        opened = visits.with_mates(connection, near if first.spreads else ids).keys()
        times = visits.spans(connection, near | opened)
        edits = sites.progress(connection).edits
    in_time = sorted(times, key=lambda id: (times[id], id))
    for some in (parts := [*batches(len(in_time), 2 * MOST_TRACKS)]):
        wanted = {id: times[id] for id in in_time[some] if id in opened}
        numbers, doubts = _link(gallery, view, in_time[some], wanted)
        with gallery.database.write() as connection:
            visits.set_numbers(connection, numbers)
            visits.set_doubts(connection, [*numbers], doubts)
            if parts[1:] or len(near) >= MOST_TRACKS or sites.progress(connection).edits != edits:
                reconcile(connection, numbers)
    with gallery.database.write() as connection:
        unsettled.clear(connection, [due[id] for id in ids], known)


def _link(
    gallery: Gallery, view: View, among: Collection[int], wanted: Mapping[int, Span]
) -> tuple[dict[int, Numbers], list[tuple[int, int, float]]]:
    found, seen = read_many_tracks(gallery, view, among)
    ids = found.tolist()
    with gallery.database.read() as connection:
        known = owners(connection, ids)
        rejected = rejections(connection, known)
    rows = {known[id]: row for row, id in enumerate(ids)}
    names = (one if isinstance(one := known[id], str) else None for id in ids)
    seen = replace(
        seen,
        people=np.array([*map(person_number, names)], np.int64),
        rejected=[(rows[a], rows[b]) for a, b in rejected if a in rows and b in rows and a != b],
    )
    ((*linkings, links),) = parallel_map(partial(link, view.scorer), [seen])
    who = zip(ids, *(one.tolist() for one in linkings), strict=True)
    numbers = cut({id: (a, b, c) for id, a, b, c in who if id in wanted}, wanted)
    across = (one for one in links if seen.cameras[one.a] != seen.cameras[one.b])
    doubtful = ((ids[one.a], ids[one.b], one.confidence) for one in across if one.confidence < SURE)
    loose = {id: own[2] for id, own in numbers.items()}
    return numbers, [(a, b, p) for a, b, p in doubtful if loose.get(a, a) == loose.get(b)][:DOUBTS]
