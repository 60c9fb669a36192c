"""Tracks as Review sees them. A sighting that has no track is a track of its own."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, func, select

from app.gallery.records import Sighting
from app.gallery.sql import sightings as stored
from app.gallery.sql.sightings import Record
from app.store.schema import sightings

SHOWN = 4
_SPREAD_OVER = 1000  # A track of any length costs no more to show than one of this length.


class Track(NamedTuple):
    """Either `name` or `sighting` is set."""

    camera: str
    name: str | None
    sighting: int | None

    @classmethod
    def of(cls, member: Record | Sighting) -> "Track":
        return cls(member.camera, member.track, None if member.track else member.id)

    def holds(self) -> ColumnElement[bool]:
        """The condition that a sighting is in the track."""
        if self.name is None:
            return sightings.c.id == self.sighting
        return and_(sightings.c.track == self.name, sightings.c.camera == self.camera)


def persons(connection: Connection, tracks: Collection[Track]) -> dict[Track, set[str]]:
    """The persons that each track's sightings carry. Labelling by hand can leave it several."""
    named = sightings.c.track.in_({track.name for track in tracks} - {None})
    alone = sightings.c.id.in_({track.sighting for track in tracks} - {None})
    columns = sightings.c.camera, sightings.c.track, sightings.c.person
    query = select(func.min(sightings.c.id).label("id"), *columns)
    found: dict[Track, set[str]] = {track: set() for track in tracks}
    for part in (
        query.where(named).group_by(*columns),
        query.where(alone).group_by(sightings.c.id, *columns),
    ):
        for row in connection.execute(part):
            if row.person and Track.of(row) in found:
                found[Track.of(row)].add(row.person)
    return found


def shown(connection: Connection, track: Track) -> list[Sighting]:
    """A few of a track's sightings, spread over it."""
    query = select(sightings.c.id).where(track.holds()).limit(_SPREAD_OVER)
    some = spread(sorted(connection.scalars(query)), SHOWN)
    return [Sighting.model_validate(record) for record in stored.records(connection, some)]


def spread(ids: Sequence[int], most: int) -> list[int]:
    """Some evenly spaced ids, from the first to the last."""
    count = min(most, len(ids))
    return [ids[step * (len(ids) - 1) // max(count - 1, 1)] for step in range(count)]
