"""The site that was last learned with each bundle, and what has happened to the gallery since."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, delete, func, insert, select, type_coerce, update

from app.store import cameras
from app.store.tables import Record, gallery, sites, tracks
from models.site.site import Site

GROWTH = 0.1
"""A site is out of date once this share of the gallery is new."""
LIFETIME = 3600
"""It also is after this many seconds, if anything is new: a camera may have come, or been moved."""
_PAGE = 50_000


class Progress(NamedTuple):
    """Counts that tell whether a site is out of date."""

    last_id: int
    sightings: int
    edits: int
    """How many transactions have labelled or deleted something."""
    asked: int
    """How many times a caller has asked for a learning."""


class Learning(NamedTuple):
    """One run of the learning."""

    version: int
    """Higher for each that is stored, with whichever bundle."""
    began_at: Progress
    tracks: int
    """How many it learned from."""
    seconds: float
    ended: datetime

    def age(self) -> float:
        """In seconds. A clock that has been set back makes it old."""
        return abs(datetime.now(UTC) - self.ended).total_seconds()


def outdated(now: Progress, last: Learning | None) -> bool:
    """Whether a learning is scheduled."""
    if last is None:
        return bool(now.sightings or now.asked)
    then = last.began_at
    allowed = GROWTH * then.sightings if last.age() < LIFETIME else 0
    return now.last_id - then.last_id > allowed or now.edits > then.edits or now.asked > then.asked


_IN_USE = select(gallery.c.active, sites.c.version).outerjoin(
    sites, sites.c.bundle == gallery.c.active
)


def in_use(connection: Connection) -> tuple[str | None, int]:
    """The active bundle's id, and the version of its site or 0."""
    active, version = connection.execute(_IN_USE).one()
    return active, version or 0


def progress(connection: Connection) -> Progress:
    """Where the gallery stands."""
    last_id, *counts = connection.execute(select(*gallery.c["last_id", "edits", "asked"])).one()
    return Progress(last_id, cameras.total(connection), *counts)


def note_edit(connection: Connection) -> None:
    """Schedule a learning, in the transaction that labels or deletes."""
    connection.execute(update(gallery).values(edits=gallery.c.edits + 1))


def ask(connection: Connection) -> None:
    """Have the site learned at once."""
    connection.execute(update(gallery).values(asked=gallery.c.asked + 1))


def answered(connection: Connection) -> int:
    """How many of the requests for a learning have been seen through."""
    return int(connection.execute(select(gallery.c.answered)).scalar_one())


def set_answered(connection: Connection, asked: int) -> None:
    """Note that all is done which the first so many requests asked for."""
    connection.execute(update(gallery).where(gallery.c.answered < asked).values(answered=asked))


def latest(connection: Connection, bundle_id: str) -> Learning | None:
    """The learning that gave a bundle its site."""
    query = select(*sites.c[Learning._fields]).where(sites.c.bundle == bundle_id)
    row = connection.execute(query).first()
    return Learning(row[0], Progress(*row[1]), *row[2:]) if row else None


def load(connection: Connection, bundle_id: str, after: int = 0) -> Record | None:
    """A bundle's site, if it is later than a version: its `version` and `data`."""
    query = select(*sites.c["version", "data"])
    query = query.where(sites.c.bundle == bundle_id, sites.c.version > after)
    return connection.execute(query.execution_options(bulky=True)).first()


def next_version(connection: Connection) -> int:
    """That of the next site to be stored."""
    return 1 + (connection.scalar(select(func.max(sites.c.version))) or 0)


def store(connection: Connection, bundle_id: str, learning: Learning, site: Site) -> None:
    """Replace a bundle's site under the next version. Those of idle bundles go too."""
    row = learning._asdict() | _contents(connection, site)
    roles = connection.execute(select(gallery.c.active, gallery.c.pending)).one()
    connection.execute(delete(sites).where(sites.c.bundle.not_in({*roles} - {bundle_id, None})))
    connection.execute(insert(sites), {**row, "bundle": bundle_id})


def forget_cameras(connection: Connection) -> None:
    """Take the cameras that have no sightings left out of every bundle's site."""
    for row in connection.execute(select(*sites.c["bundle", "data"])).all():
        contents = _contents(connection, Site.from_bytes(row.data))
        connection.execute(update(sites).where(sites.c.bundle == row.bundle).values(contents))


def _contents(connection: Connection, site: Site) -> dict[str, object]:
    """A camera can also be deleted while its site is being learned."""
    data = site.only(cameras.sizes(connection)).to_bytes()
    return {"version": next_version(connection), "data": data}


def track_counts(connection: Connection) -> dict[str, int]:
    """How many tracks each camera has. It reads them all."""
    query = select(tracks.c.camera, func.count()).group_by(tracks.c.camera)
    return dict(connection.execute(query).all())


def track_times(connection: Connection) -> Iterator[list[tuple[int, int, bool]]]:
    """Pages of every track's id, first time in microseconds, and whether it has a person."""
    time, after = type_coerce(tracks.c.first_seen, BigInteger), 0
    query = select(tracks.c.id, time, tracks.c.person.is_not(None)).order_by(tracks.c.id)
    while page := connection.execute(query.where(tracks.c.id > after).limit(_PAGE)).all():
        yield [(id, first, named) for id, first, named in page]
        after = page[-1][0]
