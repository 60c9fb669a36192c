"""What is searched for, made ready to compare."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from app.errors import NotFoundError
from app.gallery.gallery import View
from app.gallery.sql import embeddings, sightings
from app.gallery.sql.embeddings import Embedded
from app.search.query import Crops, GroupBy, Query
from models.adaptation import Adaptation, Scene
from models.conditions import Condition, condition
from models.embedding import Embeddings


class Probe(NamedTuple):
    """One person's crops."""

    embeddings: Embeddings
    """By the chosen methods, and corrected for their scenes."""
    stored: Embeddings
    """The same, uncorrected."""
    cameras: Sequence[str | None]
    conditions: Sequence[Condition]
    excluded: Sequence[int]
    """The sightings in which the probe would only find itself."""


def prepare(view: View, adaptation: Adaptation, query: Query) -> Probe:
    """Embed a query's crops, or read its sighting."""
    connection, matcher = view
    methods = matcher.bundle.select(query.methods)
    if isinstance(query.probe, Crops):
        crops, cameras = query.probe.crops, query.probe.cameras
        conditions = [condition(crop) for crop in crops]
        embedded = matcher.bundle.embed(crops, cameras, methods)
        scenes = list(map(Scene.of, cameras, conditions))
        return Probe(adaptation.correct(embedded, scenes), embedded, cameras, conditions, [])
    stored = embeddings.read(connection, matcher.layout, [query.probe])
    if not stored.records:
        raise NotFoundError(f"there is no sighting {query.probe}")
    (record,) = stored.records
    own_track = sightings.ids(connection, GroupBy.TRACK.group(record))
    return Probe(
        corrected(adaptation, stored, methods),
        {method: stored.embeddings[method] for method in methods},
        [record.camera],
        [Condition(record.condition)],
        own_track,
    )


def corrected(adaptation: Adaptation, stored: Embedded, methods: Iterable[str]) -> Embeddings:
    """Some methods' embeddings of one or more sightings, each corrected for its scene."""
    scenes = [Scene(record.camera, record.grey) for record in stored.records]
    return adaptation.correct({method: stored.embeddings[method] for method in methods}, scenes)
