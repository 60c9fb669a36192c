"""Reading, labelling and deleting sightings."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from app.gallery.gallery import CROP_MEDIA_TYPE
from app.gallery.records import Selection, Sighting, Window
from app.routes.dependencies import CurrentGallery
from app.routes.fields import Blankable, Limit, Name, SightingId
from app.routes.forms import Period, Strict

router = APIRouter(prefix="/v1/sightings", tags=["sightings"])


class Listing(Period):
    """Which sightings to list."""

    camera: list[Name] = Field([], description="Any of these cameras.")
    person: Name | None = None
    track: Name | None = None
    after: SightingId = Field(0, description="The previous page's `next`.")
    limit: Limit = 100

    def selection(self) -> Selection:
        """The sightings on all pages."""
        window = Window(self.camera, self.since, self.until)
        return Selection(person=self.person, track=self.track, window=window)


class Page(BaseModel):
    """Sightings in order of enrolment."""

    sightings: list[Sighting]
    total: int = Field(description="How many pass the filters, on all pages.", examples=[1])
    next: int | None = Field(description="`after` for the next page, if any.", examples=[None])


class Labels(Strict):
    """A label that is left out stays as it is; null clears it."""

    person: Blankable[Name] = Field(None, examples=["visitor-12"])
    track: Blankable[Name] = Field(None, examples=["42"])


@router.get("")
def list_sightings(listing: Annotated[Listing, Query()], gallery: CurrentGallery) -> Page:
    """List the sightings that pass every filter, a page at a time."""
    selection = listing.selection()
    with gallery.snapshot() as snapshot:
        found = snapshot.page(selection, after=listing.after, limit=listing.limit + 1)
        page, more = found[: listing.limit], found[listing.limit :]
        total = snapshot.count(selection)
    return Page(sightings=page, total=total, next=page[-1].id if more else None)


@router.get("/{id}")
def get_sighting(id: SightingId, gallery: CurrentGallery) -> Sighting:
    """Read one sighting."""
    with gallery.snapshot() as snapshot:
        return snapshot.sighting(id)


@router.get(
    "/{id}/crop", response_class=Response, responses={200: {"content": {CROP_MEDIA_TYPE: {}}}}
)
def get_crop(id: SightingId, gallery: CurrentGallery) -> Response:
    """Download the very pixels that were embedded."""
    with gallery.snapshot() as snapshot:
        image = snapshot.image(snapshot.sighting(id))
    # No cache may outlive a deletion, and no other site may show the image.
    private = {"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin"}
    return Response(image, media_type=CROP_MEDIA_TYPE, headers=private)


@router.patch("/{id}")
def label_sighting(id: SightingId, labels: Labels, gallery: CurrentGallery) -> Sighting:
    """Set or clear a sighting's person and track."""
    return gallery.label(id, labels.model_dump(exclude_unset=True))


@router.delete("/{id}", status_code=HTTPStatus.NO_CONTENT)
def delete_sighting(id: SightingId, gallery: CurrentGallery) -> None:
    """Delete a sighting, with its crop and vectors."""
    gallery.erase(Selection(id=id))
