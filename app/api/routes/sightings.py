"""Reading, labelling, exporting and deleting sightings, and the tracks and cameras they make up."""

from http import HTTPStatus
from typing import Annotated, Self

from fastapi import Query, Response
from pydantic import Field, model_validator

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Blankable, Filters, Id, KnownName, Name, Paging, Strict
from app.api.responses import PRIVATE, deleted, download, gives
from app.gallery import changes
from app.gallery.changes import Counted, Reason
from app.gallery.export import export
from app.gallery.pictures import as_png
from app.limits import Scope
from app.schemas import Action, Camera, Cameras, Erasure, Page, Sighting, TrackPage
from app.store import cameras, sightings, tracks
from app.store.selection import Selection

router = guarded_router("/v1", "sightings")

_PNG, _ZIP = "image/png", "application/zip"
_READERS, _ADMINS, _DONE = needs(Scope.SEARCH), needs(Scope.ADMIN), HTTPStatus.NO_CONTENT


class Listing(Paging, Filters):
    """Which sightings to list."""


class Labels(Strict):
    """A label that is left out stays as it is; null clears it."""

    person: Blankable[Name] = Field(None, examples=["visitor-12"])
    track: Blankable[Name] = Field(None, examples=["42"])


class Narrowed(Filters):
    """Which sightings a change is about."""

    @model_validator(mode="after")
    def _no_wider_than_meant(self) -> Self:
        if self.selection() == Selection((), max_id=self.max_id):
            raise ValueError(
                "give at least one filter besides max_id, or every sighting would be affected"
            )
        if self.track and not self.camera:
            raise ValueError("a track's name is local to its camera, so give camera too")
        seconds = self.since.timestamp() if self.since else 0
        if 1970 <= seconds < 2100 or 197_001 <= seconds < 320_000:
            raise ValueError(f"since: {seconds:.0f} looks like a date; write 2027-01-01T00:00:00Z")
        return self


class Affected(Narrowed):
    """Which sightings to label or delete."""

    max_total: Id | None = Field(None, description="From a listing: refuse if more now pass.")
    digest: Name | None = Field(None, description="From `/v1/erasure`: refuse unless the same do.")
    latecomers: bool = Field(False, description="Also take the same tracks' crops after `max_id`.")

    def counted(self) -> Counted:
        return Counted(self.max_total, self.digest, self.latecomers)


class Why(Strict):
    """Why sightings are deleted."""

    undo: bool = Field(False, description="Take back a mistaken import, so that it can be redone.")

    def reason(self) -> Reason:
        return Reason.MISTAKEN if self.undo else Reason.ERASED


class Deletion(Why, Affected):
    """Which sightings to delete, and why."""


@router.get("/sightings", dependencies=_READERS)
def list_sightings(listing: Annotated[Listing, Query()], call: CurrentCall) -> Page:
    """List the sightings that pass every filter, a page at a time."""
    selection = listing.selection()
    with call.gallery.database.read() as connection:
        total, last = sightings.count(connection, selection), sightings.last_id(connection)
        found = sightings.page(connection, selection, listing.cursor(), total)
    page, next = listing.split(found, lambda one: one.id)
    call.gallery.disclose(Action.LIST, call.key, [one.id for one in page])
    return Page(sightings=page, total=total, max_id=listing.capped(last), next=next)


@router.patch("/sightings", dependencies=_ADMINS, status_code=_DONE)
def label_sightings(
    affected: Annotated[Affected, Query()], labels: Labels, call: CurrentCall
) -> None:
    """Set or clear the person and track of the sightings that pass every filter."""
    given = labels.model_dump(exclude_unset=True)
    changes.label(call.gallery, affected.selection(), given, call.key, affected.counted())


@router.delete("/sightings", dependencies=_ADMINS, status_code=_DONE)
def delete_sightings(deletion: Annotated[Deletion, Query()], call: CurrentCall) -> Response:
    """Delete the sightings that pass every filter."""
    selection, reason = deletion.selection(), deletion.reason()
    return deleted(changes.erase(call.gallery, selection, call.key, reason, deletion.counted()))


@router.get("/erasure", dependencies=_ADMINS)
def preview_erasure(filters: Annotated[Narrowed, Query()], call: CurrentCall) -> Erasure:
    """Say what deleting the sightings that pass every filter would take, and would leave."""
    return changes.preview(call.gallery, filters.selection(), call.key)


@router.get("/sightings/{id}", dependencies=_READERS)
def get_sighting(id: Id, call: CurrentCall) -> Sighting:
    """Read one sighting."""
    with call.gallery.database.read() as connection:
        found = sightings.one(connection, id)
    call.gallery.disclose(Action.LIST, call.key, [id])
    return found


@router.get("/sightings/{id}/crop", dependencies=_READERS, **gives(_PNG))
def get_crop(id: Id, call: CurrentCall) -> Response:
    """Download the very pixels that were embedded."""
    with call.gallery.database.read() as connection:
        file = sightings.files(connection, [sightings.one(connection, id).id])[id]
    call.gallery.disclose(Action.VIEW, call.key, [id])
    return Response(as_png(file), media_type=_PNG, headers=PRIVATE)


@router.patch("/sightings/{id}", dependencies=_ADMINS)
def label_sighting(id: Id, labels: Labels, call: CurrentCall) -> Sighting:
    """Set or clear a sighting's person and track."""
    if not (given := labels.model_dump(exclude_unset=True)):
        return get_sighting(id, call)
    changes.label(call.gallery, Selection(ids=[id]), given, call.key)
    with call.gallery.database.read() as connection:
        return sightings.one(connection, id)


@router.delete("/sightings/{id}", dependencies=_ADMINS, status_code=_DONE)
def delete_sighting(id: Id, why: Annotated[Why, Query()], call: CurrentCall) -> Response:
    """Delete a sighting, with its crop and vectors."""
    return deleted(changes.erase(call.gallery, Selection(ids=[id]), call.key, why.reason()))


@router.get("/export", dependencies=_ADMINS, **gives(_ZIP))
def export_sightings(filters: Annotated[Filters, Query()], call: CurrentCall) -> Response:
    """Download the crops and labels of the sightings that pass every filter."""
    return download(export(call.gallery, filters.selection(), call.key), _ZIP, "sightings.zip")


@router.get("/tracks", dependencies=_READERS)
def list_tracks(listing: Annotated[Listing, Query()], call: CurrentCall) -> TrackPage:
    """List the sightings that pass every filter, gathered into tracks, a page at a time."""
    selection = listing.selection()
    with call.gallery.database.read() as connection:
        many, last = sightings.are_many(connection, selection), sightings.last_id(connection)
        found = tracks.page(connection, selection, listing.cursor(), many=many)
    page, next = listing.split(found, lambda one: one.cover)
    call.gallery.disclose(Action.LIST, call.key, [one.cover for one in page])
    return TrackPage(tracks=page, max_id=listing.capped(last), next=next)


@router.get("/cameras", dependencies=_READERS)
def list_cameras(call: CurrentCall) -> Cameras:
    """List the cameras, with a count of sightings for each. One exists while it has any."""
    with call.gallery.database.read() as connection:
        sizes = cameras.sizes(connection)
    return Cameras(cameras=[Camera(name=name, sightings=size) for name, size in sizes.items()])


@router.delete("/cameras/{camera:path}", dependencies=_ADMINS, status_code=_DONE)
def delete_camera(camera: KnownName, call: CurrentCall) -> Response:
    """Delete every sighting of a camera."""
    return deleted(changes.erase(call.gallery, Selection([camera]), call.key))
