"""Learning the site from the gallery. One server does it, and stores the result for all."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.matcher import Matcher
from app.gallery.tracks import read_many_tracks
from app.jobs import linking
from app.jobs.process import run_apart
from app.store import cameras, sites
from app.store.database import Connection
from app.store.sites import Learning, Progress
from models.describer import Describer
from models.parallel import parallel_map
from models.site.learning import choose_sample, learn_site

PATIENCE = 10
"""Unless it is asked for, a learning waits this many times as long as the last one took."""
APART = 500
"""With more tracks than this, the learning is worth a process of its own."""


def ask(gallery: Gallery) -> None:
    """Have all that is enrolled by now learned from, at once."""
    with gallery.database.write() as connection:
        sites.ask(connection)
    gallery.changed()


def step(gallery: Gallery) -> int:
    """Learn if that is due, and see a caller's request through."""
    with gallery.view() as view:
        connection, matcher, _ = view
        now, last = sites.progress(connection), sites.latest(connection, matcher.id)
        waiting = last is not None and last.began_at.asked > sites.answered(connection)
        caught_up = last and waiting and _caught_up(view, last)
    if last and caught_up:
        with gallery.database.write() as connection:
            sites.set_answered(connection, last.began_at.asked)
    if not _due(now, last, waiting=waiting):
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
        counts, sizes = sites.track_counts(connection), cameras.sizes(connection)
    found = read_many_tracks(gallery, view, ids)
    given = replace(matcher.bundle, describer=Describer.open({})), found.tracks  # No network runs.
    if len(found.ids) > APART:
        site = run_apart("models.site.learning:learn_site", given, lambda _: gallery.check_open())
    else:
        (site,) = parallel_map(lambda _: learn_site(*given), [None])  # At low priority.
    lengths, (rows, who) = {name: sizes[name] / n for name, n in counts.items()}, site.voters
    site = replace(site, voters=np.array([found.ids[rows], who]), track_lengths=lengths)
    with gallery.database.read() as connection:
        matcher.prepare(connection, site)
    learning = Learning(0, began_at, len(found.ids), time.monotonic() - start, datetime.now(UTC))
    with gallery.database.write() as connection:
        sites.store(connection, matcher.id, learning, site)
    gallery.take_up_site()


def _due(now: Progress, last: Learning | None, *, waiting: bool) -> bool:
    if last is None or now.asked > last.began_at.asked:
        return sites.outdated(now, last)
    return not waiting and sites.outdated(now, last) and last.age() >= PATIENCE * last.seconds


def _caught_up(view: View, last: Learning) -> bool:
    connection, matcher, corrections = view
    unindexed = matcher.index.outdated(connection, corrections.marks, 64)
    indexed = all(id > last.began_at.last_id for id in unindexed)
    return indexed and linking.caught_up(connection, last)


def _sample(connection: Connection) -> list[int]:
    pages = [np.array(page, np.int64) for page in sites.track_times(connection)]
    ids, times, named = np.vstack([np.empty((0, 3), np.int64), *pages]).T
    return list(ids[choose_sample(times / 1e6, np.flatnonzero(named))].tolist())
