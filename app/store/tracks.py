"""Tracks, kept up to date by the transactions that change their sightings."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Integer,
    and_,
    bindparam,
    case,
    delete,
    func,
    insert,
    select,
    update,
)

from app.schemas import Track
from app.store import unsettled, watches
from app.store.persons import forget_unused
from app.store.selection import Cursor, Selection, carrying, in_parts
from app.store.tables import Record, gallery, sightings, take_ids, tracks

SILENCE = timedelta(hours=1)
"""A name that returns after longer than this starts a new track."""
POOLED = 32
"""A track's vector is the mean of at most this many of its sightings' vectors."""

_Row = dict[str, Any]
_own = sightings.c
_STARTS, _ENDS = ("given_first", "first_offset"), ("given_last", "last_offset")
_NAMES = ("person", "given")
_SUMMARIES = select(
    _own.track_id.label("id"),
    *(
        case(
            (and_(func.count(one) == func.count(), func.min(one) == func.max(one)), func.min(one))
        ).label(one.name)
        for one in _own[_NAMES]
    ),
    func.count().label("sightings"),
    func.min(_own.captured_at).label("first_seen"),
    func.max(_own.captured_at).label("last_seen"),
    *((func.min(flag.cast(Integer)) == 1).label(flag.name) for flag in _own["grey", "timed"]),
).group_by(_own.track_id)
_OFFSETS = func.min(_own.offset).label("first_offset"), func.max(_own.offset).label("last_offset")
_BY_ID = select(tracks).where(tracks.c.id.in_(bindparam("ids")))
_MEMBERS = select(_own.track_id, _own.id).where(_own.track_id.in_(bindparam("ids")))
_NAMED = select(tracks).where(
    tracks.c.name.in_(bindparam("names")),
    tracks.c.camera == bindparam("camera"),
    tracks.c.last_seen >= bindparam("since"),
)
_UPDATE = update(tracks).where(tracks.c.id == bindparam("track"))


def by_id(connection: Connection, ids: Collection[int]) -> dict[int, Record]:
    """Those of the tracks that exist."""
    return {row.id: row for row in connection.execute(_BY_ID, {"ids": list(ids)})}


def ids(connection: Connection, cursor: Cursor, *, unlabelled: bool = False) -> list[int]:
    """One page of the ids of all tracks, or of those that are not wholly one person's."""
    query = select(tracks.c.id).where(*[tracks.c.person.is_(None)] * unlabelled)
    return list(connection.scalars(cursor.apply(query, tracks.c.id)))


def sizes(connection: Connection, selection: Selection) -> Counter[int]:
    """How many selected sightings each track has."""
    query = select(_own.track_id + 0).where(*selection.conditions())
    return Counter(connection.scalars(query).all())


def members(
    connection: Connection, ids: Collection[int], most: int | None = None
) -> dict[int, list[int]]:
    """Each existing track's sightings, or at most so many that are spread over it."""
    rows = sorted(connection.execute(_MEMBERS, {"ids": list(ids)}).all(), key=tuple)
    found = {id: [row[1] for row in own] for id, own in groupby(rows, itemgetter(0))}
    return {id: spread(own, most) for id, own in found.items()} if most else found


def spread(ids: Sequence[int], most: int) -> list[int]:
    """Some evenly spaced ids, from the first to the last."""
    count = min(most, len(ids))
    return [ids[step * (len(ids) - 1) // max(count - 1, 1)] for step in range(count)]


def persons(connection: Connection, ids: Collection[int]) -> dict[int, set[str]]:
    """The persons that each track's sightings carry. Labelling by hand can leave it several."""
    found: dict[int, set[str]] = {id: set() for id in ids}
    query = select(_own.track_id, _own.person).distinct()
    for some in in_parts(ids):
        for id, person in connection.execute(query.where(_own.track_id.in_(some))):
            found[id].update([person] if person else [])
    return found


def page(
    connection: Connection, selection: Selection, cursor: Cursor, *, many: bool
) -> list[Track]:
    """One page of the selected sightings, by track. It reads only the tracks that it spans."""
    head = select(sightings).where(*selection.conditions(in_id_order=many)).subquery()
    previous = (
        select(_own.id)
        .where(_own.track_id == head.c.track_id, *selection.conditions(indexed=False))
        .where(_own.id < head.c.id)
        .order_by(_own.id.desc())  # The nearest is met at once, however long the track.
        .limit(1)
    )
    firsts = select(head.c.track_id).where(previous.scalar_subquery().is_(None))
    found = connection.scalars(cursor.apply(firsts, head.c.id)).all()
    listed = gather(connection, found, selection)
    return sorted(listed, key=lambda track: track.cover, reverse=cursor.newest_first)


def gather(connection: Connection, ids: Collection[int], selection: Selection) -> list[Track]:
    """The selected sightings of some tracks, by track, with its true ends if those were given."""
    shared = (func.min(one).label(one.name) for one in _own["camera", "track"])
    query = _SUMMARIES.add_columns(*shared, func.min(_own.id).label("cover"))
    among = _own.track_id.in_(ids), *selection.conditions(indexed=False)
    given = {id: _given(track) for id, track in by_id(connection, ids).items()}
    rows = [row._asdict() for row in connection.execute(query.where(*among))]
    return [Track(**row | _widest(row, given.get(row["id"], {}))) for row in rows]


def in_time(
    connection: Connection, ids: Sequence[int], selection: Selection
) -> dict[int, list[Record]]:
    """Some tracks' selected sightings in order of time, with how each got its time and name."""
    origins = _own["timed", "relabelled", "named_by", "named_at"]
    query = select(*_own["captured_at", "id", "track_id"], *origins)
    query = query.where(*selection.conditions(indexed=False))
    parts = (query.where(_own.track_id.in_(some)) for some in in_parts(ids))
    found = defaultdict(list)
    for row in sorted((row for part in parts for row in connection.execute(part)), key=tuple):
        found[row.track_id].append(row)
    return dict(found)


def assign(connection: Connection, camera: str, rows: Sequence[_Row]) -> list[int]:
    """Set the `track_id` of new or renamed sightings. Return the tracks that need pooling.

    Their `track_changed_from` is set too, to None if the track is new or now begins earlier.
    A track that is renamed whole keeps its id. Two whose silence is filled become the older.
    A new sighting with no person takes the name of a track that wholly carries one.
    """
    leaving = Counter(row["track_id"] for row in rows if "track_id" in row)
    left = by_id(connection, leaving) if leaving else {}
    spare = {id for id, track in left.items() if track.sightings == leaving[id]}
    new, changed, grown = [], [], []
    for parts in _passes(connection, camera, rows):
        if not (own := [part["row"] for part in parts if "row" in part]):
            continue
        _inherit(parts)
        track, known = _joined(parts), sorted(part["id"] for part in parts if "id" in part)
        goes_on = any("id" in part and part["first_seen"] == track["first_seen"] for part in parts)
        since = min(row["captured_at"] for row in own) if goes_on else None
        for row in own:
            row["track_changed_from"] = since
        if id := next(iter(known or spare & {row.get("track_id") for row in own}), None):
            spare.discard(id)
            changed.append({"track": id, **track})
            for row in own:
                row["track_id"] = id
            before = track["sightings"] - len(own)
            if known[1:] or before < POOLED or before // POOLED < track["sightings"] // POOLED:
                grown.append(id)
        else:
            new.append((track, own))
        if known[1:]:
            unsettled.note_visits(connection, known[1:])
            connection.execute(update(sightings).where(_own.track_id.in_(known)), {"track_id": id})
            connection.execute(delete(tracks).where(tracks.c.id.in_(known[1:])))
    if changed:
        connection.execute(_UPDATE, changed)
    if new:
        fresh = take_ids(connection, gallery.c.last_track_id, len(new))
        for id, (track, own) in zip(fresh, new, strict=True):
            track.update(id=id, camera=camera)
            for row in own:
                row["track_id"] = id
        connection.execute(insert(tracks), [track for track, _ in new])
    return grown + [track["id"] for track, own in new if own[1:]]


def recording_of(row: Mapping[str, Any]) -> str | None:
    """The recording in which a new sighting's track began."""
    return row.get("track_recording") or row["recording"] or None


def widen(connection: Connection, rows: Sequence[_Row]) -> None:
    """Let tracks reach to the ends that came with sightings which they already hold."""
    before = by_id(connection, {row["track_id"] for row in rows})
    wider = {id: _widest(track._asdict()) for id, track in before.items()}
    for row in rows:
        wider[row["track_id"]] = _widest(wider[row["track_id"]], row)
    if ids := [id for id, ends in wider.items() if ends != _widest(before[id]._asdict())]:
        connection.execute(_UPDATE, [{"track": id, **wider[id]} for id in ids])
        later = {id for id in ids if wider[id]["first_seen"] == before[id].first_seen}
        since = {id: before[id].last_seen if id in later else None for id in ids}
        unsettled.note_times(connection, since)


def hand_over_ends(connection: Connection, leaving: Sequence[_Row]) -> None:
    """A track's start leaves it in the row of its earliest sighting, and its end with its last."""
    rows = {row["id"]: row for row in leaving}
    for id, track in by_id(connection, {row["track_id"] for row in leaving}).items():
        if all(getattr(track, name) is None for name in _STARTS + _ENDS):
            continue
        query = select(_own.id).where(_own.track_id == id)
        own = connection.scalars(query.order_by(*_own["captured_at", "offset", "id"])).all()
        for outermost, names in ((own[0], _STARTS), (own[-1], _ENDS)):
            if outermost in rows:
                rows[outermost].update({name: getattr(track, name) for name in names})
                connection.execute(_UPDATE, {"track": id, **dict.fromkeys(names)})


def hand_on(connection: Connection, column: Column[int], ids: Collection[int]) -> None:
    """Move what rests on some sightings to others of the same track, where any stay.

    A track's other sightings may be someone else's, whom their label tells apart.
    """
    resting = select(*_own["id", "track_id", "person"]).where(_own.id == column, column.in_(ids))
    leaving = set(ids)
    for id, track, person in connection.execute(resting.distinct()).all():
        own = connection.scalars(select(_own.id).where(_own.track_id == track, carrying(person)))
        if heir := min(set(own) - leaving, default=None):
            connection.execute(update(column.table).where(column == id).values({column: heir}))


def refresh(connection: Connection, ids: Collection[int]) -> None:
    """Summarise tracks anew from their sightings, and delete those that have none left."""
    summaries = _SUMMARIES.add_columns(*_OFFSETS).where(_own.track_id.in_(ids))
    rows, before = [r._asdict() for r in connection.execute(summaries)], by_id(connection, ids)
    for row in rows:
        row |= _widest(row, _given(before[row["id"]]))
    if rows:
        connection.execute(_UPDATE, [{"track": row.pop("id"), **row} for row in map(dict, rows)])
    unsettled.note_visits(connection, ids)
    if empty := set(ids) - {row["id"] for row in rows}:
        connection.execute(delete(tracks).where(tracks.c.id.in_(empty)))
    watches.follow_labels(connection)  # Every change of labels ends here.
    forget_unused(connection)


def _passes(connection: Connection, camera: str, rows: Sequence[_Row]) -> Iterator[list[_Row]]:
    """Group the sightings, each as a track of one, with the stored tracks that they continue."""
    named = defaultdict(list)
    for row in rows:
        part = {name: row[name] for name in (*_NAMES, "grey", "timed")}
        part["recording"] = recording_of(row)
        own = dict.fromkeys(("first_seen", "last_seen"), row["captured_at"])
        own |= dict.fromkeys(("first_offset", "last_offset"), row["offset"])
        part |= _widest(own, row) | {"name": row["track"], "sightings": 1, "row": row}
        if row["track"] is None:
            yield [part]
        else:
            named[row["track"], part["recording"]].append(part)
    if not named:
        return
    since = min(part["first_seen"] for parts in named.values() for part in parts)
    which = {"names": list({name for name, _ in named}), "camera": camera, "since": since - SILENCE}
    for track in connection.execute(_NAMED, which).all():
        named[track.name, track.recording].append(track._asdict())
    for parts in named.values():
        first, *rest = sorted(parts, key=itemgetter("first_seen"))
        together, end = [first], first["last_seen"]
        for part in rest:
            if part["first_seen"] - end > SILENCE:
                yield together
                together = []
            together.append(part)
            end = max(end, part["last_seen"])
        yield together


def _inherit(parts: Sequence[_Row]) -> None:
    names = _shared([part for part in parts if "id" in part])
    for part in parts if names["person"] else ():
        if (row := part.get("row")) and not row["person"] and "track_id" not in row:
            part.update(names)
            row.update(names, relabelled=True)


def _shared(parts: Sequence[_Row]) -> _Row:
    """The names on which all the parts agree."""
    found = {name: {part[name] for part in parts} for name in _NAMES}
    return {name: own.pop() if len(own) == 1 else None for name, own in found.items()}


def _joined(parts: Sequence[_Row]) -> _Row:
    first = parts[0]
    return {
        "name": first["name"],
        "recording": first["recording"],
        **_shared(parts),
        "sightings": sum(part["sightings"] for part in parts),
        **_widest(*parts),
        "grey": all(part["grey"] for part in parts),
        "timed": all(part["timed"] for part in parts),
    }


def _given(track: Record) -> _Row:
    """What a track knows of its ends that its sightings do not."""
    return {name: getattr(track, name) for name in _STARTS + _ENDS}


def _widest(*parts: Mapping[str, Any]) -> _Row:
    """The columns for a track's ends, from parts that each have some of them."""

    def known(*names: str) -> list[Any]:
        return [value for one in parts for name in names if (value := one.get(name)) is not None]

    return {
        "first_seen": min(known("first_seen", "given_first")),
        "last_seen": max(known("last_seen", "given_last")),
        **{name: min(known(name), default=None) for name in _STARTS},
        **{name: max(known(name), default=None) for name in _ENDS},
    }
