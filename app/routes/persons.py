"""Persons. One exists for as long as a sighting carries the label."""

from http import HTTPStatus

from app.access.scopes import Scope
from app.gallery.records import Selection
from app.routes.dependencies import CurrentService, KeyName
from app.routes.fields import Name
from app.routes.guard import guarded_router, needs

router = guarded_router("/v1/persons", "persons")


@router.delete("/{person:path}", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def delete_person(person: Name, service: CurrentService, key: KeyName) -> None:
    """Delete every sighting with this label, in every camera. Unlabelled sightings stay."""
    service.gallery.erase(Selection(person=person), key)
