"""Changing what searches use: the camera statistics and the stored site, in one assignment."""

from dataclasses import replace

import numpy as np

from app.gallery.corrections import Corrections
from app.gallery.matcher import Matcher
from app.gallery.vectors import Vectors
from app.store import sites
from app.store.database import Connection
from models.site.population import Population
from models.site.scorer import Scorer
from models.site.site import Site
from models.site.tracks import Tracks


def publish(
    connection: Connection,
    matcher: Matcher,
    statistics: Corrections | None = None,
    learned: Scorer | None = None,
) -> None:
    """Take up the stored site if it is newer. One that was `learned` here has its people ready."""
    with matcher.publishing:
        old = matcher.corrections
        scorer, version = old.scorer, old.version
        if row := sites.load(connection, matcher.id, after=version):
            site, version = Site.from_bytes(row.data), row.version
            if learned and np.array_equal(learned.site.voters, site.voters):
                scorer = Scorer(learned.population, site)
            else:
                scorer = Scorer(read_population(connection, matcher.vectors, site), site)
        matcher.corrections = replace(statistics or old, scorer=scorer, version=version)


def read_population(connection: Connection, vectors: Vectors, site: Site) -> Population:
    """Those of a site's voters that still exist."""
    ids, who = site.voters
    rows, stored = vectors.of_tracks(connection, ids.tolist())
    seen = Tracks.untimed(stored.embeddings, stored.modes, [row.quality for row in rows])
    population = Population(vectors.bundle, seen, who[np.searchsorted(ids, stored.ids)])
    population.correct(seen[np.arange(min(len(seen), 1))])  # This summarises them.
    return population
