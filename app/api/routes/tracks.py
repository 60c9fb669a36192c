"""Tracks: the sightings of one pass of one person through one camera."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from app.api.routes.dependencies import CurrentService
from app.api.routes.guard import guarded_router, needs
from app.api.routes.sightings import Listing
from app.gallery.sql import tracks
from app.gallery.sql.tracks import Track
from app.limits import Scope

router = guarded_router("/v1/tracks", "tracks")


class TrackPage(BaseModel):
    """Tracks in order of `cover`, or its reverse."""

    tracks: list[Track]
    next: int | None = Field(description="`after` for the next page, if any.", examples=[None])


@router.get("", dependencies=needs(Scope.SEARCH))
def list_tracks(listing: Annotated[Listing, Query()], service: CurrentService) -> TrackPage:
    """List the sightings that pass every filter, gathered into tracks, a page at a time."""
    selection = listing.selection()
    with service.database.read() as connection:
        heads, next = listing.split(tracks.heads(connection, selection, listing.cursor()))
        return TrackPage(tracks=tracks.summaries(connection, selection, heads), next=next)
