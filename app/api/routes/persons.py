"""Persons. One exists for as long as a sighting carries the label."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Key, KnownName, Limit, Name, Strict
from app.api.responses import deleted
from app.errors import NotFoundError
from app.gallery import changes
from app.limits import Scope
from app.schemas import Action, Person, PersonPage
from app.store import persons
from app.store.selection import Selection

router = guarded_router("/v1/persons", "persons")


class PersonListing(Strict):
    """Which persons to list."""

    containing: Key | None = Field(None, description="Part of the name, with any case and accents.")
    after: KnownName | None = Field(None, description="The previous page's `next`.")
    limit: Limit = 100


class Renaming(Strict):
    """A person's new name."""

    name: Name = Field(examples=["visitor-7"])
    merge: bool = Field(False, description="If someone has that name, make the two one person.")


@router.get("", dependencies=needs(Scope.SEARCH))
def list_persons(listing: Annotated[PersonListing, Query()], call: CurrentCall) -> PersonPage:
    """List the persons, a page at a time."""
    with call.gallery.database.read() as connection:
        found, total = persons.page(
            connection, listing.containing, listing.after, listing.limit + 1
        )
        names = found[: listing.limit]
        page = PersonPage(
            persons=persons.summaries(connection, names),
            total=total,
            next=names[-1] if len(found) > listing.limit else None,
        )
    call.gallery.disclose(Action.LIST, call.key, [one.cover for one in page.persons])
    return page


@router.get("/{person:path}", dependencies=needs(Scope.SEARCH))
def get_person(person: KnownName, call: CurrentCall) -> Person:
    """Say where, when and how often one person was seen."""
    found = _summary(person, call)
    call.gallery.disclose(Action.LIST, call.key, [found.cover])
    return found


def _summary(person: str, call: CurrentCall) -> Person:
    with call.gallery.database.read() as connection:
        if found := persons.summaries(connection, [person]):
            return found[0]
    raise NotFoundError(f"there is no person {person!r}")


@router.patch("/{person:path}", dependencies=needs(Scope.ADMIN))
def rename_person(person: KnownName, to: Renaming, call: CurrentCall) -> Person:
    """Rename a person, or merge them into another."""
    changes.rename(call.gallery, person, to.name, to.merge, call.key)
    return _summary(to.name, call)


@router.delete("/{person:path}", dependencies=needs(Scope.ADMIN), status_code=HTTPStatus.NO_CONTENT)
def delete_person(person: KnownName, call: CurrentCall) -> Response:
    """Delete every sighting with this label, in every camera. Unlabelled sightings stay."""
    return deleted(changes.erase(call.gallery, Selection(person=person), call.key))
