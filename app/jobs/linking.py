"""Linking unsettled tracks into visits, a window of time at once."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np

from app.gallery.reconciling import owners, reconcile, rejections
from app.gallery.tracks import person_number, read_many_tracks
from app.jobs.draft import Draft
from app.store import sites, tracks, unsettled, visits
from app.store.database import Connection
from app.store.selection import Cursor
from app.store.sites import Learning
from app.store.unsettled import Turn
from models.parallel import batches, parallel_map
from models.site.cutting import Numbers, Span, cut, stretches
from models.site.linking import link

MOST_DUE, MOST_TRACKS = 15_000, 20_000
"""A window has so many due tracks, and their neighbours fill it up. The rest of their visits comes
too, and if that doubles it, it is linked in parts, which only a name joins."""
DOUBTS, SURE = 100, 7 / 8
"""So many of a window's least sure links are kept for Review, if their confidence is below this."""


def caught_up(connection: Connection, learning: Learning) -> bool:
    """Whether all that a learning found unsettled has been linked with its site."""
    due = unsettled.first_due(connection)
    awaited = due is not None and due.turn == Turn.AWAITED
    return unsettled.linked_with(connection)[1] == learning.version and not awaited


def stage(draft: Draft) -> int:
    """Take note of a new site, and link one window. All that is left is noted in the gallery."""
    if not (learning := draft.learning):
        return 0
    with draft.gallery.database.read() as connection:
        before = unsettled.linked_with(connection)
    if noting := bool(draft.learned or before != (draft.matcher.id, learning.version)):
        _note_site(draft, learning, anew=before[0] != draft.matcher.id)
    return _link_window(draft, learning.began_at.last_id) or noting


def _note_site(draft: Draft, learning: Learning, *, anew: bool) -> None:
    """A new bundle unsettles every visit, and a site that was asked for the latest tracks'."""
    gallery, asked = draft.gallery, learning.began_at.asked > draft.answered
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
        site, known = (draft.matcher.id, learning.version), learning.began_at.last_id
        unsettled.note_site(connection, site, known, datetime.now(UTC), awaited=asked)


def _link_window(draft: Draft, known: int) -> int:
    """Link and count the first due tracks. Settled neighbours inform that, and stay as they are."""
    with draft.gallery.database.read() as connection:
        if not (first := unsettled.first_due(connection)):
            return 0
        due = {one.id: one for one in unsettled.due_from(connection, first, MOST_DUE)}
        ends = {id: last for id, (_, last) in visits.spans(connection, due).items()}
        ids, span = stretches({id: (one.began / 1e6, ends[id]) for id, one in due.items()})[0]
        near = {*ids, *visits.around(connection, span, MOST_TRACKS)}
        opened = visits.with_mates(connection, near if first.spreads else ids).keys()
        times = visits.spans(connection, near | opened)
    in_time = sorted(times, key=lambda id: (times[id], id))
    parts = [
        _link(draft, in_time[some], {id: times[id] for id in in_time[some] if id in opened})
        for some in batches(len(in_time), 2 * MOST_TRACKS)
    ]

    def store(connection: Connection) -> None:
        edited = sites.progress(connection).edits != draft.began_at.edits
        for numbers, doubts in parts:
            visits.set_numbers(connection, numbers)
            visits.set_doubts(connection, [*numbers], doubts)
            if edited or parts[1:] or len(near) >= MOST_TRACKS:
                reconcile(connection, numbers)
        unsettled.clear(connection, [due[id] for id in ids], known)

    draft.writes.append(store)
    return len(due)


def _link(
    draft: Draft, among: Collection[int], wanted: Mapping[int, Span]
) -> tuple[dict[int, Numbers], list[tuple[int, int, float]]]:
    found, seen = read_many_tracks(draft.gallery, draft.view, among)
    ids = found.tolist()
    with draft.gallery.database.read() as connection:
        known = owners(connection, ids)
        rejected = rejections(connection, known)
    rows = {known[id]: row for row, id in enumerate(ids)}
    names = (one if isinstance(one := known[id], str) else None for id in ids)
    seen = replace(
        seen,
        people=np.array([*map(person_number, names)], np.int64),
        rejected=[(rows[a], rows[b]) for a, b in rejected if a in rows and b in rows and a != b],
    )
    ((*linkings, links),) = parallel_map(partial(link, draft.learned or draft.view.scorer), [seen])
    who = zip(ids, *(one.tolist() for one in linkings), strict=True)
    numbers = cut({id: (a, b, c) for id, a, b, c in who if id in wanted}, wanted)
    across = (one for one in links if seen.cameras[one.a] != seen.cameras[one.b])
    doubtful = ((ids[one.a], ids[one.b], one.confidence) for one in across if one.confidence < SURE)
    loose = {id: own[2] for id, own in numbers.items()}
    return numbers, [(a, b, p) for a, b, p in doubtful if loose.get(a, a) == loose.get(b)][:DOUBTS]
