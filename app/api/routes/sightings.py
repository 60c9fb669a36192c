"""Reading, labelling and deleting sightings."""

from http import HTTPStatus
from typing import Annotated, Self

from fastapi import Query, Response
from pydantic import BaseModel, Field, model_validator

from app.api.routes.dependencies import CurrentService, KeyName
from app.api.routes.downloads import PRIVATE, gives
from app.api.routes.fields import Blankable, Id, Name
from app.api.routes.forms import Filters, Paging, Strict
from app.api.routes.guard import guarded_router, needs
from app.gallery import labelling
from app.gallery.pictures import as_png
from app.gallery.records import Selection, Sighting
from app.gallery.sql import sightings
from app.limits import Scope

router = guarded_router("/v1/sightings", "sightings")

_PNG = "image/png"


class Listing(Paging, Filters):
    """Which sightings to list."""


class Page(BaseModel):
    """Sightings in order of enrolment, or its reverse."""

    sightings: list[Sighting]
    total: int = Field(description="How many pass the filters, on all pages.", examples=[1])
    next: int | None = Field(description="`after` for the next page, if any.", examples=[None])


class Labels(Strict):
    """A label that is left out stays as it is; null clears it."""

    person: Blankable[Name] = Field(None, examples=["visitor-12"])
    track: Blankable[Name] = Field(None, examples=["42"])


class Affected(Filters):
    """Which sightings to label or delete."""

    @model_validator(mode="after")
    def _no_wider_than_meant(self) -> Self:
        if not any(vars(self).values()):
            raise ValueError(
                "give at least one filter; with none, every sighting would be affected"
            )
        if self.track and not self.camera:
            raise ValueError("a track's name is local to its camera, so give camera too")
        return self


@router.get("", dependencies=needs(Scope.SEARCH))
def list_sightings(listing: Annotated[Listing, Query()], service: CurrentService) -> Page:
    """List the sightings that pass every filter, a page at a time."""
    selection = listing.selection()
    with service.database.read() as connection:
        total = sightings.count(connection, selection)
        page, next = listing.split(sightings.page(connection, selection, listing.cursor(), total))
    return Page(sightings=page, total=total, next=next)


@router.patch("", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def label_sightings(
    affected: Annotated[Affected, Query()], labels: Labels, service: CurrentService, key: KeyName
) -> None:
    """Set or clear the person and track of the sightings that pass every filter."""
    changes = labels.model_dump(exclude_unset=True)
    labelling.label(service.gallery, affected.selection(), changes, key)


@router.delete("", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def delete_sightings(
    affected: Annotated[Affected, Query()], service: CurrentService, key: KeyName
) -> None:
    """Delete the sightings that pass every filter."""
    service.gallery.erase(affected.selection(), key)


@router.get("/{id}", dependencies=needs(Scope.SEARCH))
def get_sighting(id: Id, service: CurrentService) -> Sighting:
    """Read one sighting."""
    with service.database.read() as connection:
        return sightings.one(connection, id)


@router.get(
    "/{id}/crop", dependencies=needs(Scope.SEARCH), response_class=Response, responses=gives(_PNG)
)
def get_crop(id: Id, service: CurrentService) -> Response:
    """Download the very pixels that were embedded."""
    with service.database.read() as connection:
        file = sightings.files(connection, [sightings.one(connection, id).id])[id]
    return Response(as_png(file), media_type=_PNG, headers=PRIVATE)


@router.patch("/{id}", dependencies=needs(Scope.ADMIN))
def label_sighting(id: Id, labels: Labels, service: CurrentService, key: KeyName) -> Sighting:
    """Set or clear a sighting's person and track."""
    if changes := labels.model_dump(exclude_unset=True):
        service.gallery.label([id], changes, key)
    return get_sighting(id, service)


@router.delete("/{id}", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def delete_sighting(id: Id, service: CurrentService, key: KeyName) -> None:
    """Delete a sighting, with its crop and vectors."""
    service.gallery.erase(Selection(id=id), key)
