"""A bundle, with all that is derived from its stored embeddings. A switch replaces it whole."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

import numpy as np

from app.gallery.corrections import Corrections, CorrectionsLearner
from app.settings import Settings
from app.store import bundles, cameras, embeddings, evidence, sightings, sites, tracks
from app.store.database import Connection, Database
from app.store.embeddings import Shelf, Stored
from app.store.selection import Selection
from models.adaptation import Adaptation, CameraMode, summarise
from models.bundle import Bundle
from models.crops import KEPT_HEIGHT, KEPT_WIDTH, Crop, decode
from models.embedding import Embedding, Embeddings, take
from models.errors import CropError
from models.ranking import rank
from models.shortlist import Lookup
from models.site.population import Population
from models.site.scorer import Scorer
from models.site.site import Site
from models.site.tracks import Tracks

_log = logging.getLogger(__name__)

INDEXED_AT_ONCE = 4096
_UNCORRECTED = -50.0  # A mark that no statistics have.


class Matcher:
    """It knows of no sighting until `learn` and `fill`. Any number of threads may search it."""

    def __init__(self, files: Mapping[str, bytes], database: Database, settings: Settings) -> None:
        self.bundle = Bundle.from_files(files, settings.provider)
        self.id, self.shelf = self.bundle.manifest.id, Shelf(self.bundle)
        self.index = database.index(self.bundle)
        self.corrections = Corrections(
            Adaptation(self.bundle, {}), {}, Scorer(Population.empty(self.bundle))
        )
        self._prepared: dict[bytes, Population] = {}
        self.damaged: set[int] = set()
        """Sightings whose stored embeddings were found damaged. A job stores them anew."""
        self.unpooled: set[int] = set()
        """Likewise, tracks whose vector was found damaged or missing."""
        self._database = database
        self._learning, self._replacing = threading.Lock(), threading.Lock()
        self._learner = settings.adaptation and CorrectionsLearner(database, self.bundle, self.read)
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
        stored = self.tracks(connection, ids.tolist())
        qualities = evidence.qualities(connection, kept := stored.ids.tolist())
        seen = Tracks.untimed(stored.embeddings, stored.modes, [qualities[id] for id in kept])
        population = Population(self.bundle, seen, who[np.searchsorted(ids, stored.ids)])
        population.correct(seen[np.arange(min(len(seen), 1))])  # This summarises them.
        return population

    def pending(self, connection: Connection) -> bool:
        """Whether this is the bundle that is being switched to."""
        return bundles.roles(connection).pending == self.id

    def fill(self, turn: AbstractContextManager[object] | None = None) -> None:
        """Add to the index all that it lacks. `turn` is held for each batch, against deletions."""
        database, after = self._database, 0
        while True:
            with (
                turn or nullcontext(),
                (database.write if database.shared else database.read)() as c,
            ):
                after, corrections = max(after, self.index.reach(c)), self.corrections
                if not (ids := embeddings.ids(c, self.id, after, INDEXED_AT_ONCE)):
                    return
                self.index.add(c, corrections.correct(self.read(c, ids)), corrections.marks)
            after = ids[-1]

    def reindex(self) -> int:
        """Correct some outdated rows of the index again, and say how many."""
        corrections = self.corrections
        with self._database.read() as connection:
            if not (ids := self.index.outdated(connection, corrections.marks, INDEXED_AT_ONCE)):
                return 0
            stored = self.read(connection, ids)
        self.index.replace(corrections.correct(stored), corrections.marks)
        return len(stored.ids)

    def read(self, connection: Connection, ids: Collection[int], codes: bool = False) -> Stored:
        """The raw embeddings of the sightings that exist. Damaged ones are made anew."""
        stored, sound = self.shelf.read(connection, ids, with_codes=codes)
        if sound.all():
            return stored
        rows = {int(stored.ids[row]): row for row in np.flatnonzero(~sound).tolist()}
        reach = embeddings.reach(connection, self.id)  # A switch has yet to embed those beyond.
        if new := sorted({id for id in rows if id <= reach} - self.damaged):
            _log.warning("The embeddings of sightings %s are damaged, and are made anew.", new)
        self.damaged.update(new)
        for id, crop in crops(connection, rows).items():
            row = rows[id]
            _overwrite(
                stored.embeddings, [row], self.bundle.embed([crop], [stored.modes[row].camera])
            )
            sound[row] = True
        return stored.only(np.flatnonzero(sound))

    def corrected(
        self, connection: Connection, corrections: Corrections, ids: Sequence[int]
    ) -> Stored:
        """The corrected vectors of the sightings that exist, in no set order."""
        if corrections.corrected is None:
            return corrections.correct(self.read(connection, ids))
        rows = np.flatnonzero(np.isin(corrections.corrected.ids, ids))
        known = (
            corrections.corrected
            if len(rows) == len(corrections.corrected.ids)
            else corrections.corrected.only(rows)
        )
        if later := set(ids).difference(known.ids.tolist()):
            return known.beside(corrections.correct(self.read(connection, later)))
        return known

    def tracks(self, connection: Connection, ids: Collection[int]) -> Stored:
        """The raw pooled vectors of the tracks that exist. `Corrections.correct` takes them too."""
        stored, sound = self.shelf.read_pooled(connection, ids)
        if sound.all():
            return stored
        pooled, means = self._means(connection, lacking := stored.ids[~sound].tolist())
        self.unpooled.update(tracks.with_several(connection, lacking))
        rows = np.searchsorted(stored.ids, pooled)
        _overwrite(stored.embeddings, rows.tolist(), means)
        sound[rows] = True
        return stored.only(np.flatnonzero(sound))

    def pool(self, connection: Connection, track_ids: Collection[int]) -> None:
        """Replace the vectors of tracks whose sightings have changed. A lone one needs none."""
        if track_ids:
            embeddings.remove_pooled(connection, track_ids)
            ids, means = self._means(connection, tracks.with_several(connection, track_ids))
            if ids:
                self.shelf.add_pooled(connection, ids, means)

    def _means(
        self, connection: Connection, track_ids: Collection[int]
    ) -> tuple[list[int], Embeddings]:
        members = tracks.members(connection, track_ids, tracks.POOLED)
        owner = {id: track for track, own in members.items() for id in own}
        stored = self.read(connection, owner)
        owners = np.array([owner[id] for id in stored.ids.tolist()], int)
        order = np.argsort(owners, kind="stable")
        ids, starts, counts = np.unique(owners[order], return_index=True, return_counts=True)
        means = {}
        for name, one in take(stored.embeddings, order).items():
            mean = np.add.reduceat(one.vectors, starts) / counts[:, None]
            means[name] = Embedding(mean.astype(np.float16).astype(np.float32), one.codes[starts])
        return ids.tolist(), means

    def _compile(self) -> None:
        """A first embedding and search compile every kernel, so that no caller waits for that."""
        noise = np.random.default_rng(0).integers(256, size=(KEPT_HEIGHT, KEPT_WIDTH, 3))
        raw, mode = self.bundle.embed([noise.astype(np.uint8)], [None]), CameraMode(None, False)
        one = Adaptation(self.bundle, {mode: summarise(self.bundle, raw)}).correct(raw, [mode])
        ids = np.array([1])
        rank(self.bundle, one, one, ids)
        if not self._database.shared:
            index = self._database.index(self.bundle)
            with self._database.read() as connection:
                index.add(connection, Stored(ids, ids, [mode], one), {})
                index.nearest(connection, Lookup.of(self.bundle, one, 1), Selection(), ())
                index.remove(ids)


def crops(connection: Connection, ids: Collection[int]) -> dict[int, Crop]:
    """The kept crops of those sightings that exist, less any that are damaged."""
    found = {}
    for id, file in sorted(sightings.files(connection, ids).items()):
        with suppress(CropError):
            found[id] = decode(file)
    return found


def _overwrite(embedded: Embeddings, rows: list[int], new: Embeddings) -> None:
    for name, one in embedded.items():
        one.vectors[rows] = new[name].vectors
        one.codes[rows] = new[name].codes[:, : one.codes.shape[1]]
