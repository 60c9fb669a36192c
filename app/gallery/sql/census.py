"""How many sightings, of how many people, a search could have found."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, case, func, select

from app.gallery.records import Selection, Window
from app.gallery.sql.sightings import Record, conditions
from app.store.schema import sightings


def census(
    connection: Connection, window: Window, excluded: Collection[int], most: int
) -> Sequence[Record]:
    """Count any `most` `sightings` by `camera`, `person` and `track`, or else by `lone` id."""
    own = sightings.c
    lone = case((own.person.is_(None) & own.track.is_(None), own.id)).label("lone")
    eligible = (
        select(own.camera, own.person, own.track, lone)
        .where(*conditions(Selection(window=window)), own.id.not_in(excluded))
        .limit(most)
        .subquery()
    )
    query = select(eligible, func.count().label("sightings")).group_by(*eligible.c)
    return connection.execute(query).all()
