"""Storing what is missing or damaged, after an upgrade or a switch. Until then, reads make do."""

from app.gallery.gallery import Gallery
from app.gallery.vectors import crops
from app.store import embeddings, sightings, sites
from models.conditions import quality

_AT_ONCE = 100


class Backfill:
    """The job."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._matcher = gallery, gallery.matcher
        self._after: int | None = 0
        """How far this matcher's tracks have been looked through, or None once all have."""

    def step(self) -> int:
        """Store some sightings' vectors, or else tracks' vectors, or else crops' qualities."""
        if self._matcher is not self._gallery.matcher:
            self._matcher, self._after = self._gallery.matcher, 0
        return self._embed() or self._pool() or self._judge()

    def _embed(self) -> int:
        vectors = self._matcher.vectors
        if not (ids := sorted(vectors.damaged.copy())[:_AT_ONCE]):
            return 0
        with self._gallery.database.read() as connection:
            stored, found = vectors.read(connection, ids), sightings.by_id(connection, ids)
        if kept := stored.ids.tolist():
            with self._gallery.database.write() as connection:
                vectors.shelf.replace(connection, kept, stored.embeddings)
            vectors.unpooled.update(found[id].track_id for id in kept)
        vectors.damaged.difference_update(ids)
        return len(ids)

    def _pool(self) -> int:
        lacking = self._matcher.vectors.unpooled
        if not lacking and self._after is not None:
            with self._gallery.database.read() as connection:
                ids = embeddings.unpooled(connection, self._matcher.id, self._after, _AT_ONCE)
            lacking.update(ids)
            self._after = max(ids, default=None)
        if ids := sorted(lacking.copy())[:_AT_ONCE]:
            with self._gallery.change() as (connection, matcher, _):
                matcher.vectors.pool(connection, ids)
            lacking.difference_update(ids)
        return len(ids)

    def _judge(self) -> int:
        with self._gallery.database.read() as connection:
            if not (ids := sightings.without_quality(connection, _AT_ONCE)):
                return 0
            kept, found = crops(connection, ids), sightings.by_id(connection, ids)
        qualities = {id: str(one.condition) for id, one in found.items()}
        if kept:
            conditions = [found[id].condition for id in kept]
            parts = self._matcher.bundle.describer.parts([*kept.values()])
            qualities.update(zip(kept, map(quality, kept.values(), conditions, parts), strict=True))
        with self._gallery.database.write() as connection:
            sightings.set_qualities(connection, qualities)
            sites.note_edit(connection)
        self._gallery.changed()
        return len(ids)
