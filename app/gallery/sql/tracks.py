"""Tracks, each known by its head: the first of its selected sightings to have been enrolled.

A sighting with no track is a track of its own. A page reads only the tracks that it spans.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import cast

from pydantic import BaseModel, Field
from sqlalchemy import Column, ColumnElement, Connection, FromClause, and_, func, select

from app.gallery.records import Selection, Sighting
from app.gallery.sql.sightings import SORTED_AT_MOST, conditions, count
from app.store.paging import Cursor
from app.store.schema import sightings


class Track(BaseModel):
    """Those sightings of one pass through one camera that pass the filters."""

    camera: str = Field(examples=["door"])
    track: str | None = Field(description="Null for a lone sighting.", examples=["42"])
    person: str | None = Field(
        description="Null unless they all carry this label.", examples=["visitor-12"]
    )
    sightings: int = Field(examples=[8])
    first_seen: datetime = Field(examples=["2027-01-01T09:00:00Z"])
    last_seen: datetime = Field(examples=["2027-01-01T09:00:07Z"])
    cover: int = Field(description="The id of the one that was enrolled first.", examples=[17])


def heads(connection: Connection, selection: Selection, cursor: Cursor) -> list[Sighting]:
    """One page of the heads of the selected tracks."""
    many = count(connection, selection) > SORTED_AT_MOST
    head = select(sightings).where(*conditions(selection, in_id_order=many)).subquery()
    previous = (
        select(sightings.c.id)
        .where(_beside(head, selection), sightings.c.id < head.c.id)
        .order_by(sightings.c.id.desc())  # The nearest is met at once, however long the track.
        .limit(1)
    )
    query = select(head).where(previous.scalar_subquery().is_(None))
    rows = connection.execute(cursor.apply(query, cast("Column[int]", head.c.id)))
    return [Sighting.model_validate(row) for row in rows]


def summaries(
    connection: Connection, selection: Selection, heads: Sequence[Sighting]
) -> list[Track]:
    """The track of each head."""
    head, person = sightings.alias(), sightings.c.person
    time = func.coalesce(sightings.c.captured_at, head.c.captured_at)
    query = (
        select(
            head.c.id,
            func.count().label("sightings"),
            func.count(sightings.c.id).filter(person.is_distinct_from(head.c.person)).label("odd"),
            func.min(time).label("first_seen"),
            func.max(time).label("last_seen"),
        )
        .outerjoin_from(head, sightings, _beside(head, selection))
        .where(head.c.id.in_([one.id for one in heads]))
        .group_by(head.c.id)
    )
    rows = {row.id: row for row in connection.execute(query)}
    return [
        Track(
            camera=one.camera,
            track=one.track,
            person=None if rows[one.id].odd else one.person,
            sightings=rows[one.id].sightings,
            first_seen=rows[one.id].first_seen,
            last_seen=rows[one.id].last_seen,
            cover=one.id,
        )
        for one in heads
    ]


def _beside(head: FromClause, selection: Selection) -> ColumnElement[bool]:
    """The condition that a sighting is selected, and in the same track as a head."""
    anywhere = replace(selection, window=replace(selection.window, cameras=()))
    return and_(
        sightings.c.track == head.c.track,
        sightings.c.camera == head.c.camera,
        *conditions(anywhere, in_id_order=True),
    )
