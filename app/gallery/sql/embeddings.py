"""Sightings' vectors and codes, by each bundle that has embedded them.

A bundle always has those of every sighting up to some id, so that one number tells how far a
re-embedding has come.
"""

from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, delete, func, insert, select

from app.gallery.layout import Layout
from app.gallery.sql import scenes
from app.gallery.sql.sightings import Record
from app.store.schema import codes, sightings, vectors
from models.adaptation import CameraMode
from models.arrays import Floats, Ints
from models.embedding import Embeddings

_READ = (  # Every search runs this, and building a statement takes longer than running it.
    select(sightings, vectors.c.data, codes.c.data)
    .select_from(sightings.join(vectors).join(codes, codes.c.id == sightings.c.id))
    .where(sightings.c.id.in_(bindparam("ids")))
    .where(vectors.c.bundle == bindparam("bundle"), codes.c.bundle == bindparam("bundle"))
    .execution_options(bulky=True)
)


class Embedded(NamedTuple):
    """Sightings in order of id, each with its row of the embeddings."""

    records: Sequence[Record]
    embeddings: Embeddings
    scenes: Sequence[CameraMode]


class Stretch(NamedTuple):
    """What an index needs of some sightings, in order of id."""

    ids: Ints
    microseconds: Ints
    scenes: list[tuple[str, bool]]
    vectors: dict[str, Floats]


def add(connection: Connection, layout: Layout, ids: Sequence[int], embedded: Embeddings) -> None:
    """Store one row of the embeddings for each of one or more sightings."""
    for table, rows in zip((vectors, codes), layout.pack(embedded), strict=True):
        pairs = zip(ids, rows, strict=True)
        connection.execute(
            insert(table), [{"id": id, "bundle": layout.bundle_id, "data": d} for id, d in pairs]
        )


def read(connection: Connection, layout: Layout, ids: Collection[int]) -> Embedded:
    """Those of the sightings that exist, in one query."""
    found = connection.execute(_READ, {"ids": list(ids), "bundle": layout.bundle_id}).all()
    rows = sorted(found, key=itemgetter(0))  # The database would copy every code to sort them.
    embedded = layout.embeddings([row[-2] for row in rows], [row[-1] for row in rows])
    return Embedded(rows, embedded, [CameraMode(row.camera, row.grey) for row in rows])


def stretch(
    connection: Connection,
    layout: Layout,
    *,
    limit: int,
    after: int = 0,
    up_to: int = 2**63 - 1,
    scene: CameraMode | None = None,
    among: Collection[int] = (),
) -> Stretch | None:
    """The first vectors in a range of ids, if there are any. A scene or some ids narrow it."""
    id = sightings.c.id if scene else vectors.c.id  # Each has an index that leads straight there.
    query = (
        select(id, sightings.c.captured_at, sightings.c.camera, sightings.c.grey, vectors.c.data)
        .select_from(sightings.join(vectors))
        .where(vectors.c.bundle == layout.bundle_id, id <= up_to)
        .where(sightings.c.id > after, vectors.c.id > after)  # A merge starts both sides there.
        .order_by(id)
        .limit(limit)
    )
    if among:
        query = query.where(id.in_(among))
    with connection.execute(query.where(scenes.within(scene)) if scene else query) as result:
        rows = result.cursor.fetchall()  # As the driver gives them: a start reads every one.
    if not rows:
        return None
    ids, times, cameras, greys, data = zip(*rows, strict=True)
    where = list(zip(cameras, map(bool, greys), strict=True))
    return Stretch(np.array(ids), np.array(times), where, layout.vectors(data))


def reach(connection: Connection, bundle_id: str) -> int:
    """The highest id that a bundle has embedded, or 0."""
    query = select(func.max(vectors.c.id)).where(vectors.c.bundle == bundle_id)
    return connection.scalar(query) or 0


def count(connection: Connection, bundle_id: str) -> int:
    """How many sightings a bundle has embedded."""
    query = select(func.count()).select_from(vectors).where(vectors.c.bundle == bundle_id)
    return connection.execute(query).scalar_one()


def remove_last(connection: Connection, bundle_id: str, most: int) -> None:
    """Delete some of a bundle's embeddings, from the highest id down."""
    query = select(vectors.c.id).where(vectors.c.bundle == bundle_id).order_by(vectors.c.id.desc())
    ids = connection.scalars(query.limit(most)).all()
    for table in (vectors, codes):
        connection.execute(delete(table).where(table.c.id.in_(ids), table.c.bundle == bundle_id))
