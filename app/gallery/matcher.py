"""A bundle, with all that is derived from its stored embeddings. A switch replaces it whole."""

import threading
from collections.abc import Mapping

import numpy as np

from app.gallery.summaries import Summaries
from app.gallery.vectors import Vectors
from app.settings import Settings
from app.store.database import Database, instant
from app.store.embeddings import Stored
from app.store.selection import Selection
from models.adaptation import Adaptation, CameraMode, summarise
from models.bundle import Bundle
from models.crops import KEPT_HEIGHT, KEPT_WIDTH
from models.shortlist import Lookup


class Matcher:
    """It knows of no sighting until `indexing.load`. Any number of threads may search it."""

    def __init__(self, files: Mapping[str, bytes], database: Database, settings: Settings) -> None:
        self.bundle = Bundle.from_files(files, settings.provider)
        self.id, self.vectors = self.bundle.manifest.id, Vectors(self.bundle)
        self.index = database.index(self.bundle)
        self.summaries = Summaries(database, self.vectors, adapting=settings.adaptation)
        self.corrections = self.summaries.latest
        """What is published. Only `publish` replaces it."""
        self.publishing = threading.RLock()
        _warm_up(database, self.bundle)


def _warm_up(database: Database, bundle: Bundle) -> None:
    """A first embedding and search compile every kernel, so that no caller waits for that."""
    noise = np.random.default_rng(0).integers(256, size=(KEPT_HEIGHT, KEPT_WIDTH, 3))
    raw, mode = bundle.embed([noise.astype(np.uint8)], [None]), CameraMode(None, False)
    one = Adaptation(bundle, {mode: summarise(bundle, raw)}).correct(raw, [mode])
    ids = np.array([1])
    if not database.shared:
        index = database.index(bundle)
        with database.read() as connection:
            index.add(connection, Stored(ids, ids, [mode], one), {})
            index.nearest(connection, Lookup.of(bundle, one, 1), Selection(), ())
            index.eligible(connection, Selection(since=instant(2)), (), 1)
            index.remove(ids)
