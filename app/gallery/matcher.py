"""A bundle, with all that is derived from its stored embeddings. A switch replaces it whole."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from app.gallery.layout import Layout
from app.gallery.statistics import SceneStatistics
from app.index.neighbours import Neighbours
from app.index.sources import new_neighbours
from app.settings import Settings
from app.store.database import Database
from models.adaptation import Adaptation, CameraMode, summarise
from models.bundle import Bundle
from models.crops import KEPT_HEIGHT, KEPT_WIDTH
from models.errors import ResightError
from models.ranking import rank

_log = logging.getLogger(__name__)


class Matcher:
    """It knows of no sighting until `follow`. Any number of threads may search meanwhile."""

    def __init__(self, files: Mapping[str, bytes], database: Database, settings: Settings) -> None:
        self.bundle = Bundle.from_files(files, settings.provider)
        self.id = self.bundle.manifest.id
        # A first embedding and ranking also compile every kernel, so that no caller waits for it.
        noise = np.random.default_rng(0).integers(256, size=(KEPT_HEIGHT, KEPT_WIDTH, 3))
        self._specimen = self.bundle.embed([noise.astype(np.uint8)], [None])
        scene = CameraMode(None, False)
        adaptation = Adaptation(self.bundle, {scene: summarise(self.bundle, self._specimen)})
        corrected = adaptation.correct(self._specimen, [scene])
        rank(self.bundle, corrected, corrected, np.array([1]))
        self.layout = Layout(self.id, self._specimen)
        self.statistics = SceneStatistics(self.bundle, self.layout, settings.adaptation)
        self._database = database
        self.neighbours = self._new_neighbours()

    def follow(self, connection: Connection, removed: Sequence[int] = ()) -> None:
        """Catch up with what has been committed, given the ids of any deleted sightings."""
        try:
            if removed:
                self.neighbours.remove(connection, np.array(removed))
            _fill(self.neighbours, connection)
        except Exception as error:
            if self._database.shared or isinstance(error, ResightError):
                raise
            # The commit stands, so an index in memory that failed to follow it is replaced.
            _log.exception("The index could not be updated, and is being rebuilt.")
            self.neighbours = _fill(self._new_neighbours(), connection)
        self.statistics.refresh(connection)

    def _new_neighbours(self) -> Neighbours:
        return new_neighbours(self._database, self.layout, self._specimen, self.statistics)


def _fill(neighbours: Neighbours, connection: Connection) -> Neighbours:
    while neighbours.advance(connection):
        pass
    return neighbours
