"""Every scene's statistics, cached for as long as its sample stays the same."""

from sqlalchemy import Connection

from app.gallery.layout import Layout
from app.gallery.sql import embeddings, scenes
from models.adaptation import Adaptation, Scene, Statistics, summarise
from models.bundle import Bundle
from models.parallel import batches, parallel_map


class SceneStatistics:
    """One thread refreshes them, while any number use `adaptation`. There are none at first."""

    def __init__(self, bundle: Bundle, layout: Layout) -> None:
        self._bundle, self._layout = bundle, layout
        self._digests: dict[Scene, bytes] = {}
        self._statistics: dict[Scene, Statistics] = {}
        self.adaptation = Adaptation(bundle, {})

    def refresh(self, connection: Connection) -> None:
        """Summarise the scenes whose samples have changed, and forget those that are gone."""
        digests = scenes.sample_digests(connection)
        if digests == self._digests:
            return
        changed = [scene for scene, digest in digests.items() if digest != self._digests.get(scene)]
        known = dict(self._statistics)
        for some in batches(len(changed)):  # A sample takes megabytes, so only a few are held.
            samples = [
                embeddings.read(connection, self._layout, scenes.sample(connection, scene))
                for scene in changed[some]
            ]
            summaries = parallel_map(lambda one: summarise(self._bundle, one.embeddings), samples)
            known.update(zip(changed[some], summaries, strict=True))
        self._statistics = {scene: known[scene] for scene in digests}
        self.adaptation = Adaptation(self._bundle, self._statistics)
        self._digests = digests
