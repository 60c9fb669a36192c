"""Sightings and their crops. Lists are in order of id unless they say otherwise."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, delete, func, insert, select, union, update

from app.errors import NotFoundError
from app.schemas import Sighting
from app.store import answers, cameras, erasures, names, tracks, unsettled, watches
from app.store.selection import Cursor, Selection
from app.store.tables import Record, alerts, crops, gallery, sightings, silenced, take_ids
from models.adaptation import CameraMode
from models.arrays import hash_order
from models.conditions import Condition

SORTED_AT_MOST = 5000

# Searches and enrolments run these, and building a statement takes longer than running it.
_AMONG = sightings.c.id.in_(bindparam("ids"))
_RECORDS = select(sightings).where(_AMONG).order_by(sightings.c.id)
_LABELS = select(*sightings.c["id", "track_id", "person"]).where(_AMONG)
_KEYED = select(sightings).where(sightings.c.key_digest.in_(bindparam("digests")))


def last_id(connection: Connection) -> int:
    """The highest id that has been given."""
    return int(connection.execute(select(gallery.c.last_id)).scalar_one())


def count(connection: Connection, selection: Selection, most: int | None = None) -> int:
    """How many are selected. It may stop at `most`. Whole cameras are counted without reading."""
    if selection == Selection(selection.cameras):
        return cameras.total(connection, selection.cameras)
    some = select(sightings.c.id).where(*selection.conditions()).limit(most)
    return connection.execute(select(func.count()).select_from(some.subquery())).scalar_one()


def ids(connection: Connection, selection: Selection, most: int | None = None) -> list[int]:
    """The selected sightings' ids, or any `most` of them."""
    query = select(sightings.c.id).where(*selection.conditions()).limit(most)
    return sorted(connection.scalars(query).all())


def ids_in_time(connection: Connection, selection: Selection) -> list[int]:
    """The selected sightings' ids, in order of time."""
    query = select(sightings.c.id).where(*selection.conditions())
    return list(connection.scalars(query.order_by(sightings.c.captured_at, sightings.c.id)))


def with_latecomers(
    connection: Connection, selection: Selection, some: Collection[int], last: int
) -> list[int]:
    """Of some sightings, and of those after an id in their tracks, the ones that are selected."""
    own = sightings.c
    among = own.track_id.in_(select(own.track_id).where(own.id.in_(some)).correlate(None))
    query = union(
        *(
            select(own.id).where(*where, *selection.conditions(indexed=False))
            for where in ([own.id.in_(some)], [among, own.id > last])
        )
    )
    return sorted(connection.scalars(query))


def are_many(connection: Connection, selection: Selection) -> bool:
    """Whether a page is sooner found by reading in order of id than by sorting the selection."""
    return count(connection, selection, SORTED_AT_MOST + 1) > SORTED_AT_MOST


def page(
    connection: Connection, selection: Selection, cursor: Cursor, total: int = 0
) -> list[Sighting]:
    """One page of the selected sightings. Knowing their `total` makes it quick when it is large."""
    query = select(sightings).where(*selection.conditions(in_id_order=total > SORTED_AT_MOST))
    rows = connection.execute(cursor.apply(query, sightings.c.id))
    return [Sighting.model_validate(row) for row in rows]


def one(connection: Connection, id: int) -> Sighting:
    """A sighting, which must exist."""
    if found := by_id(connection, [id]):
        return found[id]
    raise NotFoundError(f"there is no sighting {id}")


def by_id(connection: Connection, ids: Collection[int]) -> dict[int, Sighting]:
    """Those of the sightings that exist."""
    rows = connection.execute(_RECORDS, {"ids": list(ids)})
    return {row.id: Sighting.model_validate(row) for row in rows}


def labels(connection: Connection, ids: Collection[int]) -> dict[int, tuple[int, str | None]]:
    """The track's id and the person of each sighting that exists."""
    rows = connection.execute(_LABELS, {"ids": list(ids)}).all()
    return {id: (track, person) for id, track, person in rows}


def by_key(connection: Connection, camera: str, keys: Collection[str]) -> dict[str, Record]:
    """The camera's sightings that have one of the keys."""
    digests = [erasures.key_digest(camera, key) for key in keys]
    return {row.key: row for row in connection.execute(_KEYED, {"digests": digests})}


def files(connection: Connection, ids: Collection[int]) -> dict[int, bytes]:
    """The file in which each existing sighting's crop is kept."""
    rows = connection.execute(select(crops).where(crops.c.id.in_(ids)))
    return {row.id: row.image for row in rows}


def labelled(connection: Connection) -> Sequence[Record]:
    """The `id`, `person` and `camera` of each sighting that has a person and is not blank."""
    query = select(*sightings.c["id", "person", "camera"]).order_by(sightings.c.id)
    useful = sightings.c.person.is_not(None), sightings.c.condition != Condition.BLANK
    return connection.execute(query.where(*useful)).all()


def add(
    connection: Connection,
    camera: str,
    rows: Sequence[dict[str, Any]],
    images: Sequence[bytes],
    most_cameras: float = math.inf,
) -> list[int]:
    """Add sightings, completing each row in place. Return the tracks that need pooling."""
    new = take_ids(connection, gallery.c.last_id, len(rows))
    for row, id, place in zip(rows, new, hash_order(np.array(new)).tolist(), strict=True):
        row.update(id=id, camera=camera, hash_order=place, given=row["person"], relabelled=False)
        row["grey"] = CameraMode.of(camera, row["condition"]).grey
        row["key_digest"] = row["key"] and erasures.key_digest(camera, row["key"])
        row["source"] = erasures.source_of(row["key"])
    grown = tracks.assign(connection, camera, rows)
    unsettled.note_times(
        connection, {r["track_id"]: r["track_changed_from"] for r in rows}, new[-1]
    )
    connection.execute(insert(sightings), rows)
    connection.execute(
        insert(crops), [{"id": id, "image": image} for id, image in zip(new, images, strict=True)]
    )
    cameras.recount(connection, [CameraMode(camera, row["grey"]) for row in rows], +1, most_cameras)
    return grown


def set_person(
    connection: Connection, ids: Collection[int], person: str | None, key: str | None
) -> list[Record]:
    """Set or clear the person by hand. Return the confirmations that this withdraws."""
    return names.give(connection, connection.execute(_RECORDS, {"ids": [*ids]}).all(), person, key)


def set_track(connection: Connection, ids: Collection[int], track: str | None) -> set[int]:
    """Set or clear the track's name by hand. Return the tracks that need pooling."""
    found = [row for row in connection.execute(_RECORDS, {"ids": [*ids]}) if row.track != track]
    leaving = Counter(row.track_id for row in found)
    left = tracks.by_id(connection, leaving)
    whole = {id for id, one in left.items() if one.sightings == (leaving[id] if track else 1)}
    # Those that leave their track's confirmations behind keep their name as their own.
    parted = [row.id for row in found if row.person and row.track_id not in whole]
    names.release(connection, parted)
    own = sightings.c
    connection.execute(update(sightings).where(own.id.in_(parted)).values(given=own.person))
    moved = defaultdict(list)
    for row in connection.execute(_RECORDS, {"ids": [row.id for row in found]}).all():
        place = {"track": track, "track_recording": left[row.track_id].recording}
        moved[row.camera].append(row._asdict() | place)
    regrouped = set(leaving)
    moving = (
        update(sightings).where(own.id == bindparam("moved")).values(track=track, relabelled=True)
    )
    for camera, rows in moved.items():
        tracks.hand_over_ends(connection, rows)
        tracks.assign(connection, camera, rows)
        regrouped.update(row["track_id"] for row in rows)
        connection.execute(moving, [{"moved": r["id"], "track_id": r["track_id"]} for r in rows])
    tracks.refresh(connection, regrouped)
    return regrouped


def hand_on(connection: Connection, ids: Collection[int]) -> None:
    """Move what rests on doomed sightings to others of the same track or person, where any stay."""
    names.release(connection, ids)
    answers.hand_on_rejections(connection, ids)
    watches.hand_on(connection, ids)
    for table in (alerts, silenced):
        tracks.hand_on(connection, table.c.sighting, ids)


def remove(connection: Connection, ids: Collection[int]) -> Sequence[Record]:
    """Delete sightings with all they own, and return them. Their tracks are left to `refresh`."""
    statement = delete(sightings).where(sightings.c.id.in_(ids)).returning(sightings)
    rows = sorted(connection.execute(statement), key=lambda row: row.id)
    cameras.recount(connection, [CameraMode(row.camera, row.grey) for row in rows], -1)
    return rows


def without_quality(connection: Connection, most: int) -> list[int]:
    """The latest sightings that were stored before crops had a quality."""
    query = select(sightings.c.id).where(sightings.c.quality.is_(None))
    return list(connection.scalars(query.order_by(sightings.c.id.desc()).limit(most)))


def set_qualities(connection: Connection, by_sighting: Mapping[int, str]) -> None:
    """Store the quality of those sightings that still exist."""
    rows = [{"own": id, "quality": quality} for id, quality in by_sighting.items()]
    connection.execute(update(sightings).where(sightings.c.id == bindparam("own")), rows)
