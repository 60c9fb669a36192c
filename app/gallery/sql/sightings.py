"""Sightings and their crops. Lists are in order of id unless they say otherwise."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Row,
    bindparam,
    delete,
    func,
    insert,
    select,
    type_coerce,
    update,
)

from app.errors import NotFoundError
from app.gallery.records import Entry, Selection, Sighting, Window
from app.gallery.sql import erased_keys, scenes
from app.store.paging import Cursor
from app.store.schema import crops, gallery, microseconds, sightings
from models.adaptation import CameraMode
from models.hash_order import hash_order

SORTED_AT_MOST = 5000
_RECORDS = select(sightings).where(sightings.c.id.in_(bindparam("ids"))).order_by(sightings.c.id)

Record: TypeAlias = Row[*tuple[Any, ...]]
"""A sighting's columns. It has the attributes of a `Sighting`, and is much cheaper to make."""


def count(connection: Connection, selection: Selection) -> int:
    """How many sightings are selected. Whole cameras are counted without reading them."""
    cameras = selection.window.cameras
    if selection == Selection(window=Window(cameras)):
        return sum(scenes.cameras(connection, cameras).values())
    query = select(func.count()).select_from(sightings).where(*conditions(selection))
    return connection.execute(query).scalar_one()


def count_after(connection: Connection, id: int) -> int:
    """How many sightings have a higher id."""
    return connection.execute(select(func.count()).where(sightings.c.id > id)).scalar_one()


def ids(connection: Connection, selection: Selection, most: int | None = None) -> list[int]:
    """The selected sightings' ids, or any `most` of them."""
    query = select(sightings.c.id).where(*conditions(selection)).limit(most)
    return sorted(connection.scalars(query))


def page(
    connection: Connection, selection: Selection, cursor: Cursor, total: int = 0
) -> list[Sighting]:
    """One page of the selected sightings. Knowing their `total` makes it quick when it is large."""
    query = select(sightings).where(*conditions(selection, in_id_order=total > SORTED_AT_MOST))
    rows = connection.execute(cursor.apply(query, sightings.c.id))
    return [Sighting.model_validate(row) for row in rows]


def one(connection: Connection, id: int) -> Sighting:
    """A sighting, which must exist."""
    if found := records(connection, [id]):
        return Sighting.model_validate(found[0])
    raise NotFoundError(f"there is no sighting {id}")


def records(connection: Connection, ids: Collection[int]) -> Sequence[Record]:
    """Those of the sightings that exist."""
    return connection.execute(_RECORDS, {"ids": list(ids)}).all()


def by_key(connection: Connection, camera: str, keys: Collection[str]) -> dict[str, Sighting]:
    """The camera's sightings that have one of the keys."""
    digests = [erased_keys.key_digest(camera, key) for key in keys]
    query = select(sightings).where(sightings.c.key_digest.in_(digests))
    return {row.key: Sighting.model_validate(row) for row in connection.execute(query)}


def files(connection: Connection, ids: Collection[int]) -> dict[int, bytes]:
    """The file in which each existing sighting's crop is kept."""
    return {
        row.id: row.image for row in connection.execute(select(crops).where(crops.c.id.in_(ids)))
    }


def add(connection: Connection, camera: str, entries: Sequence[Entry]) -> list[Sighting]:
    """Add one sighting, with its crop, for each of one or more entries."""
    taking = update(gallery).values(last_id=gallery.c.last_id + len(entries))
    end = connection.execute(taking.returning(gallery.c.last_id)).scalar_one() + 1
    new = np.arange(end - len(entries), end)
    rows = [
        {
            "id": id,
            "camera": camera,
            "person": entry.person,
            "track": entry.track,
            "captured_at": entry.captured_at,
            "key": entry.key,
            "key_digest": erased_keys.key_digest(camera, entry.key) if entry.key else None,
            "condition": entry.picture.condition,
            "grey": CameraMode.of(camera, entry.picture.condition).grey,
            "lot": lot,
        }
        for id, lot, entry in zip(new.tolist(), hash_order(new).tolist(), entries, strict=True)
    ]
    connection.execute(insert(sightings), rows)
    connection.execute(
        insert(crops),
        [{"id": r["id"], "image": e.picture.file} for r, e in zip(rows, entries, strict=True)],
    )
    scenes.recount(connection, added=[CameraMode(camera, row["grey"]) for row in rows])
    return [Sighting.model_validate(row) for row in rows]


def label(connection: Connection, ids: Collection[int], labels: Mapping[str, str | None]) -> None:
    """Set the sightings' person, their track, or both."""
    connection.execute(update(sightings).where(sightings.c.id.in_(ids)).values(**labels))


def remove(connection: Connection, ids: Collection[int]) -> list[int]:
    """Delete sightings with all they own, keep their keys' hashes, and say which existed."""
    statement = delete(sightings).where(sightings.c.id.in_(ids)).returning(sightings)
    rows = connection.execute(statement).all()
    erased_keys.remember(connection, [row.key_digest for row in rows if row.key])
    scenes.recount(connection, removed=[CameraMode(row.camera, row.grey) for row in rows])
    return sorted(row.id for row in rows)


def conditions(selection: Selection, in_id_order: bool = False) -> Iterator[ColumnElement[bool]]:
    """A planner takes any window for narrow. Adding nothing to a column keeps it off its index."""
    for name, value in selection.labels().items():
        yield sightings.c[name] == value
    window, camera = selection.window, sightings.c.camera
    if cameras := window.cameras:
        by_camera = not selection.person and not (in_id_order and len(cameras) > 1)
        yield (camera if by_camera else camera + "").in_(cameras)
    time: ColumnElement[int] = type_coerce(sightings.c.captured_at, BigInteger)
    if selection.person or selection.track or in_id_order:
        time += 0
    if window.since:
        yield time >= microseconds(window.since)
    if window.until:
        yield time < microseconds(window.until)
