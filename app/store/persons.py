"""Persons, which are the labels that sightings carry. Unlabelled sightings are never read."""

import unicodedata
from collections.abc import Collection
from heapq import nsmallest
from itertools import groupby

from sqlalchemy import Connection, delete, func, insert, select

from app.schemas import Person
from app.store.tables import made_up_names, sightings

_person = sightings.c.person
_LAST = "\U0010ffff"
_STRUCK = str.maketrans("øłđħ\N{LATIN SMALL LETTER DOTLESS I}", "oldhi")  # NFKD leaves these whole.


def page(
    connection: Connection, containing: str | None, after: str | None, most: int
) -> tuple[list[str], int]:
    """The next names that contain a text, and how many do. Case and accents count for nothing."""
    named, part = _person > "", _fold(containing or "")
    if after == _LAST and not part:  # Status asks for only the count, every few seconds.
        return [], connection.execute(
            select(func.count(_person.distinct())).where(named)
        ).scalar_one()
    every = map(_place, connection.scalars(select(_person).distinct().where(named)))
    found, start = [one for one in every if part in one[0]], _place(after or "")
    return [name for _, name in nsmallest(most, (one for one in found if one > start))], len(found)


def summaries(connection: Connection, names: Collection[str]) -> list[Person]:
    """Those of the persons that exist, in order of name."""
    camera, time = sightings.c.camera, sightings.c.captured_at
    figures = func.count(), func.min(time), func.max(time), func.max(sightings.c.id)
    query = select(_person, camera, *figures).where(_person.in_(names)).group_by(_person, camera)
    found, unnamed = [], made_up(connection, names)
    for name, rows in groupby(connection.execute(query.order_by(_person, camera)), lambda r: r[0]):
        _, cameras, counts, firsts, lasts, covers = zip(*rows, strict=True)
        found.append(
            Person(
                name=name,
                made_up=name in unnamed,
                sightings=sum(counts),
                cameras=list(cameras),
                first_seen=min(firsts),
                last_seen=max(lasts),
                cover=max(covers),
            )
        )
    return sorted(found, key=lambda person: _place(person.name))


def made_up(connection: Connection, names: Collection[str]) -> set[str]:
    """Those of the names that a confirmation made up."""
    return set(connection.scalars(select(made_up_names).where(made_up_names.c.name.in_(names))))


def note_made_up(connection: Connection, name: str) -> None:
    """Remember that nobody chose a name, for as long as a sighting has been given it."""
    connection.execute(insert(made_up_names), {"name": name})


def forget_unused(connection: Connection) -> None:
    """Forget the made-up names that no sighting has any more."""
    used = select(sightings.c.id).where(sightings.c.given == made_up_names.c.name).exists()
    connection.execute(delete(made_up_names).where(~used))


def _place(name: str) -> tuple[str, str]:
    return _fold(name), name


def _fold(name: str) -> str:
    """Neither database does this alike in every locale."""
    if name.isascii():
        return name.lower()
    letters = unicodedata.normalize("NFKD", name).casefold().translate(_STRUCK)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def reviewed(connection: Connection) -> set[str]:
    """The persons that some sighting owes to an answer in Review."""
    owed = sightings.c.person > "", sightings.c.given.is_(None)
    return set(connection.scalars(select(sightings.c.person).distinct().where(*owed)))
