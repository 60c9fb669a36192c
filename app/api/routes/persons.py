"""Persons. One exists for as long as a sighting carries the label."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from app.api.routes.dependencies import CurrentService, KeyName
from app.api.routes.fields import Key, Limit, Name
from app.api.routes.forms import Strict
from app.api.routes.guard import guarded_router, needs
from app.errors import NotFoundError
from app.gallery import labelling
from app.gallery.records import Selection
from app.gallery.sql import persons
from app.gallery.sql.persons import Person
from app.limits import Scope

router = guarded_router("/v1/persons", "persons")


class PersonListing(Strict):
    """Which persons to list."""

    containing: Key | None = Field(None, description="Part of the name; A to Z in either case.")
    after: Name | None = Field(None, description="The previous page's `next`.")
    limit: Limit = 100


class PersonPage(BaseModel):
    """Persons in order of name."""

    persons: list[Person]
    total: int = Field(description="How many there are, on all pages.", examples=[1])
    next: str | None = Field(description="`after` for the next page, if any.", examples=[None])


class Renaming(Strict):
    """A person's new name."""

    name: Name = Field(examples=["visitor-7"])
    merge: bool = Field(False, description="If someone has that name, make the two one person.")


@router.get("", dependencies=needs(Scope.SEARCH))
def list_persons(listing: Annotated[PersonListing, Query()], service: CurrentService) -> PersonPage:
    """List the persons, a page at a time."""
    with service.database.read() as connection:
        found = persons.names(
            connection, listing.containing, listing.after or "", listing.limit + 1
        )
        names = found[: listing.limit]
        return PersonPage(
            persons=persons.summaries(connection, names),
            total=persons.count(connection, listing.containing),
            next=names[-1] if len(found) > listing.limit else None,
        )


@router.get("/{person:path}", dependencies=needs(Scope.SEARCH))
def get_person(person: Name, service: CurrentService) -> Person:
    """Say where, when and how often one person was seen."""
    with service.database.read() as connection:
        if found := persons.summaries(connection, [person]):
            return found[0]
    raise NotFoundError(f"there is no person {person!r}")


@router.patch("/{person:path}", dependencies=needs(Scope.ADMIN))
def rename_person(person: Name, to: Renaming, service: CurrentService, key: KeyName) -> Person:
    """Rename a person, or merge them into another."""
    labelling.rename(service.gallery, person, to.name, to.merge, key)
    return get_person(to.name, service)


@router.delete("/{person:path}", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def delete_person(person: Name, service: CurrentService, key: KeyName) -> None:
    """Delete every sighting with this label, in every camera. Unlabelled sightings stay."""
    service.gallery.erase(Selection(person=person), key)
