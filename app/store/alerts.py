"""What watches found. It is kept by sighting, and so goes with what is erased."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, func, insert, select, update

from app.limits import ABSENCE
from app.schemas import Alert
from app.store import sightings
from app.store.selection import Cursor
from app.store.tables import Record, alerts, silenced, tracks, watches
from app.store.tables import sightings as sightings_table

_own = sightings_table.c
_ALERTS = select(alerts, *watches.c["person", "note"]).join_from(alerts, watches)
_TRACKS = select(
    _own.id.label("sighting"), *tracks.c["id", "camera", "first_seen", "last_seen"]
).join_from(sightings_table, tracks, tracks.c.id == _own.track_id)
_MEANWHILE = _TRACKS.where(
    tracks.c.camera == bindparam("camera"),
    tracks.c.last_seen > bindparam("since"),
    tracks.c.first_seen < bindparam("until"),
)
_FOUND_MEANWHILE = [
    select(table.c.id)
    .where(table.c.watch == bindparam("watch"))
    .where(_MEANWHILE.where(_own.id == table.c.sighting).exists())
    .order_by(table.c.id.desc())  # Someone who stays is met at once.
    .limit(1)
    for table in (silenced, alerts)
]

_Row = Mapping[str, Any]


def arrivals(connection: Connection, after: int, most: int) -> Sequence[Record]:
    """The `id` and `track_id` of the sightings that were enrolled next after one."""
    query = select(_own.id, _own.track_id).where(_own.id > after).order_by(_own.id)
    return connection.execute(query.limit(most)).all()


def add(connection: Connection, rows: Sequence[_Row]) -> list[_Row]:
    """Store an alert for the first track of each new stay, silence the rest, and return the alerts.

    The sightings may have been deleted or regrouped, or another server may have come first.
    """
    if not rows:
        return []
    query = _TRACKS.where(_own.id.in_({row["sighting"] for row in rows}))
    track_of = {one.sighting: one for one in connection.execute(query)}
    known = _known(connection, {one.id for one in track_of.values()})
    new, places = [], defaultdict(list)
    for row in rows:
        if (track := track_of.get(row["sighting"])) and (row["watch"], track.id) not in known:
            known.add((row["watch"], track.id))
            new.append(row)
            places[row["watch"], track.camera].append(track)
    arrived = {
        (watch, stay[0].sighting)
        for (watch, _), own in places.items()
        for stay in _stays(own)
        if not _continues(connection, watch, stay)
    }
    if raised := [row for row in new if (row["watch"], row["sighting"]) in arrived]:
        connection.execute(insert(alerts), raised)
    if rest := {(row["watch"], row["sighting"]) for row in new} - arrived:
        connection.execute(insert(silenced), [{"watch": w, "sighting": s} for w, s in sorted(rest)])
    return raised


def _known(connection: Connection, track_ids: set[int]) -> set[tuple[int, int]]:
    """Each watch and track of these that it has found before."""
    found: set[tuple[int, int]] = set()
    for table in (alerts, silenced):
        query = select(table.c.watch, _own.track_id).join_from(table, sightings_table)
        found.update(map(tuple, connection.execute(query.where(_own.track_id.in_(track_ids)))))
    return found


def _stays(found: Sequence[Record]) -> Iterator[list[Record]]:
    """One camera's tracks in order of time, parted wherever there is an absence."""
    first, *rest = sorted(found, key=lambda one: (one.first_seen, one.id))
    stay, end = [first], first.last_seen
    for track in rest:
        if track.first_seen - end >= ABSENCE:
            yield stay
            stay = []
        stay.append(track)
        end = max(end, track.last_seen)
    yield stay


def _continues(connection: Connection, watch: int, stay: Sequence[Record]) -> bool:
    """Whether the watch has found a track there, before or after, with no absence between."""
    around = {
        "watch": watch,
        "camera": stay[0].camera,
        "since": stay[0].first_seen - ABSENCE,
        "until": max(one.last_seen for one in stay) + ABSENCE,
    }
    return any(connection.scalar(query, around) for query in _FOUND_MEANWHILE)


def latest(connection: Connection) -> int:
    """The id of the newest alert, or 0. Alerts are committed in order of id."""
    return connection.scalar(select(func.max(alerts.c.id))) or 0


def page(connection: Connection, watch: int | None, cursor: Cursor) -> list[Alert]:
    """One page of all alerts, or of one watch's."""
    query = _ALERTS if watch is None else _ALERTS.where(alerts.c.watch == watch)
    return _whole(connection, connection.execute(cursor.apply(query, alerts.c.id)).all())


def next_due(connection: Connection, now: datetime) -> tuple[Alert, int] | None:
    """The alert that has waited longest for the webhook, and how often it has been tried."""
    query = _ALERTS.where(alerts.c.due <= now).order_by(alerts.c.due, alerts.c.id)
    row = connection.execute(query.limit(1)).first()
    return (_whole(connection, [row])[0], row.attempts) if row else None


def note_attempt(connection: Connection, id: int, delivery: str, due: datetime | None) -> None:
    """Store what came of a call to the webhook, and when to try again."""
    outcome = {"delivery": delivery, "due": due, "attempts": alerts.c.attempts + 1}
    connection.execute(update(alerts).where(alerts.c.id == id).values(outcome))


def _whole(connection: Connection, rows: Sequence[Record]) -> list[Alert]:
    found = sightings.by_id(connection, {row.sighting for row in rows})
    return [Alert(**row._asdict() | {"sighting": found[row.sighting]}) for row in rows]
