"""Learning the site from the gallery. One server does it, and stores the result for all."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.matcher import Matcher
from app.gallery.tracks import read_many_tracks
from app.store import sites
from app.store.database import Connection
from app.store.sites import Learning, Progress
from models.parallel import parallel_map
from models.site.site import choose_sample, every_subset, learn_site

GROWTH = 0.1
"""The site is learned again once this share of the gallery is new."""
PATIENCE = 10
"""Unless it is asked for, a learning waits this many times as long as the last one took."""

Awaited = Callable[[Connection, Learning], bool]
"""Whether some other job has caught up with a learning that a caller asked for."""


def ask(gallery: Gallery) -> None:
    """Have all that is enrolled by now learned from, at once."""
    with gallery.database.write() as connection:
        sites.ask(connection)
    gallery.changed()


def step(gallery: Gallery, awaited: Sequence[Awaited] = ()) -> int:
    """Learn if that is due, and see a caller's request through."""
    with gallery.view() as (connection, matcher, corrections):
        now, last = sites.progress(connection), sites.latest(connection, matcher.id)
        caught_up = (
            last is not None
            and last.began_at.asked > sites.answered(connection)
            and not matcher.index.outdated(connection, corrections.marks, 1)
            and all(done(connection, last) for done in awaited)
        )
    if last and caught_up:
        with gallery.database.write() as connection:
            sites.set_answered(connection, last.began_at.asked)
    if not _due(now, last):
        return 0
    learn(gallery, matcher)
    return 1


def learn(gallery: Gallery, matcher: Matcher) -> None:
    """Learn and store the site of the bundle in use, or of its successor."""
    start = time.monotonic()
    with gallery.database.read() as connection:
        began_at = sites.progress(connection)
    matcher.learn()
    with gallery.database.read() as connection:
        view, ids = View(connection, matcher, matcher.corrections), _sample(connection)
    _, tracks = read_many_tracks(gallery, view, ids, refined=False)
    subsets = every_subset(matcher.bundle)
    (data,) = parallel_map(lambda some: learn_site(some, subsets).to_bytes(), [tracks])
    learning = Learning(0, began_at, len(tracks), time.monotonic() - start, datetime.now(UTC))
    with gallery.database.write() as connection:
        sites.store(connection, matcher.id, learning, data)


def _due(now: Progress, last: Learning | None) -> bool:
    if last is None:
        return bool(now.sightings or now.asked)
    then = last.began_at
    grown = now.last_id - then.last_id > GROWTH * then.sightings
    rested = abs(datetime.now(UTC) - last.ended).total_seconds() >= PATIENCE * last.seconds
    return now.asked > then.asked or (rested and (grown or now.edits > then.edits))


def _sample(connection: Connection) -> list[int]:
    pages = [np.array(page, np.int64) for page in sites.track_times(connection)]
    ids, times, named = np.vstack([np.empty((0, 3), np.int64), *pages]).T
    return list(ids[choose_sample(times / 1e6, np.flatnonzero(named))].tolist())
