"""A bundle, with all that is derived from its stored embeddings. A switch replaces it whole."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from app.gallery.corrections import Corrections, CorrectionsLearner
from app.gallery.vectors import Vectors
from app.settings import Settings
from app.store import bundles, cameras, embeddings, sites
from app.store.database import Connection, Database, Index, instant
from app.store.embeddings import Stored
from app.store.selection import Selection
from models.adaptation import Adaptation, CameraMode, summarise
from models.bundle import Bundle
from models.crops import KEPT_HEIGHT, KEPT_WIDTH
from models.shortlist import Lookup
from models.site.population import Population
from models.site.scorer import Scorer
from models.site.site import Site
from models.site.tracks import Tracks

INDEXED_AT_ONCE = 4096
_UNCORRECTED = -50.0  # A mark that no statistics have.


class Matcher:
    """It knows of no sighting until `learn` and `fill`. Any number of threads may search it."""

    def __init__(self, files: Mapping[str, bytes], database: Database, settings: Settings) -> None:
        self.bundle = Bundle.from_files(files, settings.provider)
        self.id, self.vectors = self.bundle.manifest.id, Vectors(self.bundle)
        self.index = database.index(self.bundle)
        self.corrections = Corrections(
            Adaptation(self.bundle, {}), {}, Scorer(Population.empty(self.bundle))
        )
        self._prepared: dict[bytes, Population] = {}
        self._database = database
        self._learning, self._replacing = threading.Lock(), threading.Lock()
        self._learner = settings.adaptation and CorrectionsLearner(database, self.vectors)
        self._compile()

    def learn(self) -> None:
        """Bring the camera statistics up to date with the gallery."""
        with self._learning:
            new = self.corrections
            if self._learner:
                new = self._learner.learn(new)
            else:  # A shared index may hold rows that were corrected while adaptation was on.
                with self._database.read() as connection:
                    marks = dict.fromkeys(cameras.states(connection), _UNCORRECTED)
                new = new if marks == new.marks else replace(new, marks=marks)
            with self._replacing:
                if new is not (old := self.corrections):
                    self.corrections = replace(new, scorer=old.scorer, version=old.version)

    def with_site(self, connection: Connection, version: int) -> Corrections:
        """The corrections, with a site that is no older than a stored version."""
        if version > self.corrections.version:
            with self._replacing:
                if version > self.corrections.version and (row := sites.load(connection, self.id)):
                    site = Site.from_bytes(row.data)
                    ready, self._prepared = self._prepared.get(site.voters.tobytes()), {}
                    scorer = Scorer(ready or self._population(connection, site), site)
                    self.corrections = replace(self.corrections, scorer=scorer, version=row.version)
        return self.corrections

    def prepare(self, connection: Connection, site: Site) -> None:
        """Read the people of a site that is about to be stored, so that no search waits for it."""
        self._prepared = {site.voters.tobytes(): self._population(connection, site)}

    def _population(self, connection: Connection, site: Site) -> Population:
        """Those of a site's voters that still exist."""
        ids, who = site.voters
        rows, stored = self.vectors.of_tracks(connection, ids.tolist())
        seen = Tracks.untimed(stored.embeddings, stored.modes, [row.quality for row in rows])
        population = Population(self.bundle, seen, who[np.searchsorted(ids, stored.ids)])
        population.correct(seen[np.arange(min(len(seen), 1))])  # This summarises them.
        return population

    def pending(self, connection: Connection) -> bool:
        """Whether this is the bundle that is being switched to."""
        return bundles.roles(connection).pending == self.id

    def fill(
        self, turn: AbstractContextManager[object] | None = None, index: Index | None = None
    ) -> None:
        """Add to the index, or to one that replaces it, all that it lacks.

        `turn` is held for each batch, against deletions.
        """
        database, index, after = self._database, index or self.index, 0
        while True:
            with (
                turn or nullcontext(),
                (database.write if database.shared else database.read)() as c,
            ):
                after, corrections = max(after, index.reach(c)), self.corrections
                if not (ids := embeddings.ids(c, self.id, after, INDEXED_AT_ONCE)):
                    self.index = index
                    return
                index.add(c, corrections.correct(self.vectors.read(c, ids)), corrections.marks)
            after = ids[-1]

    def reindex(self) -> int:
        """Correct some outdated rows of the index again, and say how many."""
        corrections = self.corrections
        with self._database.read() as connection:
            if not (ids := self.index.outdated(connection, corrections.marks, INDEXED_AT_ONCE)):
                return 0
            stored = self.vectors.read(connection, ids)
        self.index.replace(corrections.correct(stored), corrections.marks)
        return len(stored.ids)

    def _compile(self) -> None:
        """A first embedding and search compile every kernel, so that no caller waits for that."""
        noise = np.random.default_rng(0).integers(256, size=(KEPT_HEIGHT, KEPT_WIDTH, 3))
        raw, mode = self.bundle.embed([noise.astype(np.uint8)], [None]), CameraMode(None, False)
        one = Adaptation(self.bundle, {mode: summarise(self.bundle, raw)}).correct(raw, [mode])
        ids = np.array([1])
        if not self._database.shared:
            index = self._database.index(self.bundle)
            with self._database.read() as connection:
                index.add(connection, Stored(ids, ids, [mode], one), {})
                index.nearest(connection, Lookup.of(self.bundle, one, 1), Selection(), ())
                index.eligible(connection, Selection(since=instant(2)), (), 1)
                index.remove(ids)
