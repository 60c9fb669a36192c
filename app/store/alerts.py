"""What watches found, and the tracks that they could not judge yet. Both are kept by sighting."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from app.schemas import Alert
from app.store import sightings
from app.store.selection import Cursor
from app.store.tables import Record, alerts, unjudged, watches
from app.store.tables import sightings as sightings_table

_own = sightings_table.c
_ALERTS = select(alerts, *watches.c["person", "note"]).join_from(alerts, watches)

_Row = Mapping[str, Any]


def arrivals(connection: Connection, after: int, most: int) -> Sequence[Record]:
    """The `id` and `track_id` of the sightings that were enrolled next after one."""
    query = select(_own.id, _own.track_id).where(_own.id > after).order_by(_own.id)
    return connection.execute(query.limit(most)).all()


def add(connection: Connection, rows: Sequence[_Row]) -> list[_Row]:
    """Store alerts, but none for a track that its watch has one for. Return those stored."""
    return _add(connection, alerts, rows, [alerts])


def put_off(connection: Connection, rows: Sequence[_Row]) -> None:
    """Keep each `watch` and `sighting` until there is another `calibration`."""
    _add(connection, unjudged, rows, [alerts, unjudged])


def _add(
    connection: Connection, table: Table, rows: Sequence[_Row], unless_in: Sequence[Table]
) -> list[_Row]:
    """The sightings may have been deleted or regrouped, or another server may have come first."""
    if not rows:
        return []
    labels = sightings.labels(connection, {row["sighting"] for row in rows})
    among = _own.track_id.in_({track for track, _ in labels.values()})
    taken: set[tuple[int, int]] = set()
    for other in unless_in:
        query = select(other.c.watch, _own.track_id).join_from(other, sightings_table).where(among)
        taken.update(map(tuple, connection.execute(query)))
    kept = []
    for row in rows:
        if (own := labels.get(row["sighting"])) and (row["watch"], own[0]) not in taken:
            taken.add((row["watch"], own[0]))
            kept.append(row)
    if kept:
        connection.execute(insert(table), kept)
    return kept


def to_judge_again(connection: Connection, calibration: int, most: int) -> Sequence[Record]:
    """The `id`, `watch`, `sighting` and `track_id` of some that another calibration put off."""
    other = (unjudged.c.calibration < calibration) | (unjudged.c.calibration > calibration)
    query = select(unjudged, _own.track_id).join_from(unjudged, sightings_table)
    return connection.execute(query.where(other).limit(most)).all()


def take_up(connection: Connection, ids: Collection[int]) -> None:
    """Forget that some tracks were put off."""
    connection.execute(delete(unjudged).where(unjudged.c.id.in_(ids)))


def give_up(connection: Connection, watch: int) -> None:
    """Leave for good the tracks that a watch has put off. They are still counted."""
    connection.execute(update(unjudged).where(unjudged.c.watch == watch).values(calibration=None))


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
