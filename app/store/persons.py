"""Persons, which are the labels that sightings carry. Unlabelled sightings are never read."""

from collections.abc import Collection, Iterator
from itertools import groupby

from sqlalchemy import ColumnElement, Connection, func, select

from app.schemas import Person
from app.store.tables import sightings

_person = sightings.c.person


def count(connection: Connection, containing: str | None) -> int:
    """How many names contain a text."""
    query = select(func.count(_person.distinct())).where(*_conditions(containing))
    return connection.execute(query).scalar_one()


def names(connection: Connection, containing: str | None, after: str, most: int) -> list[str]:
    """The names that contain a text and come next after a name, in order."""
    query = select(_person).distinct().where(*_conditions(containing, after))
    return list(connection.scalars(query.order_by(_person).limit(most)))


def summaries(connection: Connection, names: Collection[str]) -> list[Person]:
    """Those of the persons that exist, in order of name."""
    camera, time = sightings.c.camera, sightings.c.captured_at
    figures = func.count(), func.min(time), func.max(time), func.max(sightings.c.id)
    query = select(_person, camera, *figures).where(_person.in_(names)).group_by(_person, camera)
    found = []
    for name, rows in groupby(connection.execute(query.order_by(_person, camera)), lambda r: r[0]):
        _, cameras, counts, firsts, lasts, covers = zip(*rows, strict=True)
        found.append(
            Person(
                name=name,
                sightings=sum(counts),
                cameras=list(cameras),
                first_seen=min(firsts),
                last_seen=max(lasts),
                cover=max(covers),
            )
        )
    return found


def _conditions(containing: str | None, after: str = "") -> Iterator[ColumnElement[bool]]:
    yield _person > after
    if containing:
        yield _person.icontains(containing, autoescape=True)
