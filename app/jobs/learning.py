"""Learning the site from the gallery. One server does it, and stores the result for all."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from app.gallery.publishing import read_population
from app.gallery.tracks import read_many_tracks
from app.jobs.draft import Draft
from app.jobs.process import run_apart
from app.store import cameras, sites
from app.store.database import Connection
from app.store.sites import Learning
from models.describer import Describer
from models.parallel import parallel_map
from models.site.learning import choose_sample, learn_site
from models.site.scorer import Scorer

APART = 500
"""With more tracks than this, the learning is worth a process of its own."""


def stage(draft: Draft) -> int:
    """Learn if the site is out of date. One that was asked for is first linked to its end."""
    now, last = draft.began_at, draft.learning
    answering = draft.awaited and last and last.began_at.asked == now.asked
    if sites.outdated(now, last) and not answering:
        learn(draft)
    return 0


def learn(draft: Draft) -> None:
    """Give a draft a new site."""
    gallery, matcher, start = draft.gallery, draft.matcher, time.monotonic()
    with gallery.database.read() as connection:
        ids, version = _sample(connection), sites.next_version(connection)
        counts, sizes = sites.track_counts(connection), cameras.sizes(connection)
    found = read_many_tracks(gallery, draft.view, ids)
    given = replace(matcher.bundle, describer=Describer.open({})), found.tracks  # No network runs.
    if len(found.ids) > APART:
        site = run_apart(learn_site, given, lambda _: gallery.check_open())
    else:
        (site,) = parallel_map(lambda _: learn_site(*given), [None])  # At low priority.
    lengths, (rows, who) = {name: sizes[name] / n for name, n in counts.items()}, site.voters
    site = replace(site, voters=np.array([found.ids[rows], who]), track_lengths=lengths)
    with gallery.database.read() as connection:
        draft.learned = Scorer(read_population(connection, matcher.vectors, site), site)
    took, ended = time.monotonic() - start, datetime.now(UTC)
    draft.learning = learning = Learning(version, draft.began_at, len(found.ids), took, ended)
    draft.writes.append(lambda connection: sites.store(connection, matcher.id, learning, site))


def _sample(connection: Connection) -> list[int]:
    pages = [np.array(page, np.int64) for page in sites.track_times(connection)]
    ids, times, named = np.vstack([np.empty((0, 3), np.int64), *pages]).T
    return list(ids[choose_sample(times / 1e6, np.flatnonzero(named))].tolist())
