"""What Review's answers and the crops' qualities say of the gallery as a whole."""

from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, select, update

from app.store.tables import answers, sightings


def recent_answers(connection: Connection, most: int) -> list[bool]:
    """Whether each of the latest answers in Review was a confirmation."""
    query = select(answers.c.same).order_by(answers.c.id.desc()).limit(most)
    return list(connection.scalars(query))


def reviewed_persons(connection: Connection) -> set[str]:
    """The persons that some sighting owes to an answer in Review."""
    owed = sightings.c.person > "", sightings.c.given.is_(None)
    return set(connection.scalars(select(sightings.c.person).distinct().where(*owed)))


def without_quality(connection: Connection, most: int) -> list[int]:
    """The latest sightings that were stored before crops had a quality."""
    query = select(sightings.c.id).where(sightings.c.quality.is_(None))
    return list(connection.scalars(query.order_by(sightings.c.id.desc()).limit(most)))


def set_qualities(connection: Connection, by_sighting: Mapping[int, str]) -> None:
    """Store the quality of those sightings that still exist."""
    rows = [{"own": id, "quality": quality} for id, quality in by_sighting.items()]
    connection.execute(update(sightings).where(sightings.c.id == bindparam("own")), rows)
