"""Every scene's statistics, cached for as long as its sample stays the same."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from app.gallery.layout import Layout
from app.gallery.sql import embeddings, scenes
from models.adaptation import Adaptation, CameraMode, Statistics, summarise
from models.arrays import Floats
from models.bundle import Bundle
from models.embedding import Embedding
from models.parallel import batches, parallel_map


class SceneStatistics:
    """Safe to share between threads. There are none at first, nor ever unless `enabled`."""

    def __init__(self, bundle: Bundle, layout: Layout, enabled: bool) -> None:
        self._bundle, self._layout, self.enabled = bundle, layout, enabled
        self._digests: dict[CameraMode, bytes] = {}
        self._statistics: dict[CameraMode, Statistics] = {}
        self._version, self._refreshing = -1, threading.Lock()
        self.adaptation = Adaptation(bundle, {})
        self.people: Mapping[CameraMode, float] = {}
        """About how many different people each scene's statistics rest on."""

    def refresh(self, connection: Connection) -> None:
        """Be at least as new as a transaction. If no sample has changed, this reads one number."""
        if self.enabled and (version := scenes.version(connection)) > self._version:
            with self._refreshing:
                if version > self._version and self._summarise(connection):
                    self._version = version

    def level(self, vectors: Mapping[str, Floats], of: Sequence[CameraMode]) -> dict[str, Floats]:
        """Take its scene's bias out of each of each method's vectors."""
        bare = {name: Embedding(v, np.empty((len(of), 0), np.int8)) for name, v in vectors.items()}
        return {name: one.vectors for name, one in self.adaptation.correct(bare, of).items()}

    def _summarise(self, connection: Connection) -> bool:
        """Say whether every sample was whole. A bundle that is being switched to may lack some."""
        digests = scenes.sample_digests(connection)
        changed = [scene for scene, digest in digests.items() if digest != self._digests.get(scene)]
        known = {scene: one for scene, one in self._statistics.items() if scene in digests}
        whole = dict(digests)
        for some in batches(len(changed)):  # A sample takes megabytes, so only a few are held.
            samples = {}
            for scene in changed[some]:
                ids = scenes.sample(connection, scene)
                found = embeddings.read(connection, self._layout, ids)
                if found.records:
                    samples[scene] = found.embeddings
                if len(found.records) < len(ids):
                    del whole[scene]
            summaries = parallel_map(lambda one: summarise(self._bundle, one), samples.values())
            known.update(zip(samples, summaries, strict=True))
        self._statistics, self._digests = dict(sorted(known.items())), whole
        self.adaptation = Adaptation(self._bundle, self._statistics)
        self.people = {scene: one.people for scene, one in self._statistics.items()}
        return whole == digests
