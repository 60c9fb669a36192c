"""What is searched for, made ready to compare."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from app.errors import NotFoundError
from app.gallery.gallery import View
from app.gallery.sql import embeddings, sightings
from app.gallery.sql.embeddings import Embedded
from app.search.query import Crops, GroupBy, Query
from models.adaptation import Adaptation, CameraMode
from models.conditions import Condition, condition
from models.embedding import Embedding, Embeddings


@dataclass(frozen=True)
class Probe:
    """One person's crops. They may still be being embedded, so that other work can go on."""

    adaptation: Adaptation
    pending: Mapping[str, Callable[[], Embedding]]
    """For each chosen method, a function that waits for its embedding."""
    cameras: Sequence[str | None]
    conditions: Sequence[Condition]
    excluded: Sequence[int] = ()
    """The sightings in which the probe would only find itself."""
    _corrected: Embeddings = field(default_factory=dict)

    def by(self, method: str) -> Embedding:
        """One method's embedding, corrected for the crops' scenes."""
        if method not in self._corrected:
            scenes = list(map(CameraMode.of, self.cameras, self.conditions))
            self._corrected.update(
                self.adaptation.correct({method: self.pending[method]()}, scenes)
            )
        return self._corrected[method]

    def corrected(self) -> Embeddings:
        """Every chosen method's."""
        return {method: self.by(method) for method in self.pending}

    def stored(self) -> Embeddings:
        """The same, uncorrected."""
        return {method: wait() for method, wait in self.pending.items()}


def prepare(view: View, adaptation: Adaptation, query: Query) -> Probe:
    """Begin to embed a query's crops, or read its sighting."""
    connection, matcher = view
    methods = matcher.bundle.select(query.methods)
    if isinstance(query.probe, Crops):
        crops, cameras = query.probe.crops, query.probe.cameras
        embedded = matcher.bundle.embed(crops, cameras, methods)
        pending = {method: partial(embedded.__getitem__, method) for method in methods}
        return Probe(adaptation, pending, cameras, [condition(crop) for crop in crops])
    stored = embeddings.read(connection, matcher.layout, [query.probe])
    if not stored.records:
        raise NotFoundError(f"there is no sighting {query.probe}")
    (record,) = stored.records
    own_track = sightings.ids(connection, GroupBy.TRACK.group(record))
    pending = {method: partial(stored.embeddings.__getitem__, method) for method in methods}
    return Probe(adaptation, pending, [record.camera], [Condition(record.condition)], own_track)


def corrected(adaptation: Adaptation, stored: Embedded, methods: Iterable[str]) -> Embeddings:
    """Some methods' embeddings of one or more sightings, each corrected for its scene."""
    chosen = {method: stored.embeddings[method] for method in methods}
    return adaptation.correct(chosen, stored.scenes)
