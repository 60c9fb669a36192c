"""Persons. One exists for as long as a sighting carries the label."""

from http import HTTPStatus

from fastapi import APIRouter

from app.gallery.records import Selection
from app.routes.dependencies import CurrentGallery
from app.routes.fields import Name

router = APIRouter(prefix="/v1/persons", tags=["persons"])


@router.delete("/{person:path}", status_code=HTTPStatus.NO_CONTENT)
def delete_person(person: Name, gallery: CurrentGallery) -> None:
    """Delete every sighting with this label, in every camera. Unlabelled sightings stay."""
    gallery.erase(Selection(person=person))
