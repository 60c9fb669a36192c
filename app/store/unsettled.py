"""The tracks whose visits are to be linked again. Every other visit is left as it is.

A track stays here until it has been linked with a site that was learned after its enrolment. Its
`began` is the time from which it has changed, so one that lasts all day reopens no morning.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from enum import IntEnum

from sqlalchemy import (
    BigInteger,
    Connection,
    bindparam,
    case,
    delete,
    func,
    select,
    text,
    type_coerce,
    union,
    update,
)

from app.store.selection import AT_ONCE, in_parts
from app.store.tables import Record, gallery, microseconds, tracks, unsettled, visits
from models.site import cutting


class Turn(IntEnum):
    """When a track is linked: for a caller who waits, at the job's pace, or with the next site."""

    AWAITED = 0
    DUE = 1
    NEXT_SITE = 2


BEGAN, ENDED = (type_coerce(one, BigInteger) for one in tracks.c["first_seen", "last_seen"])
SILENCE, LONGEST = cutting.SILENCE * 10**6, cutting.LONGEST * 10**6
"""In microseconds, as those two columns are."""
_own = unsettled.c
_DUE = _own.turn + 0 < Turn.NEXT_SITE.value  # The index on times is the one to use.
_AMONG = tracks.c.id.in_(bindparam("ids"))
_NOTE = text(f"""
    INSERT INTO unsettled (id, began, turn, enrolled, spreads, changes)
    SELECT id, coalesce(CAST(:since AS BIGINT), first_seen), {Turn.DUE}, :enrolled, :spreads, 1
    FROM tracks WHERE id IN :ids
    ON CONFLICT (id) DO UPDATE SET
        began = CASE
            WHEN NOT excluded.spreads THEN unsettled.began
            WHEN NOT unsettled.spreads OR unsettled.turn = {Turn.NEXT_SITE} THEN excluded.began
            WHEN unsettled.began < excluded.began THEN unsettled.began ELSE excluded.began END,
        turn = CASE unsettled.turn WHEN {Turn.AWAITED} THEN unsettled.turn ELSE excluded.turn END,
        enrolled = CASE excluded.enrolled WHEN 0 THEN unsettled.enrolled ELSE excluded.enrolled END,
        spreads = unsettled.spreads OR excluded.spreads,
        changes = unsettled.changes + 1
""").bindparams(bindparam("ids", expanding=True))


def note_times(
    connection: Connection, changed: Mapping[int, datetime | None], enrolled: int = 0
) -> None:
    """Unsettle all that was seen around some tracks, each from a time on or else whole.

    That holds until a site knows the sighting that was `enrolled`.
    """
    by_time = defaultdict(list)
    for id, since in changed.items():
        by_time[since and microseconds(since)].append(id)
    for time, ids in by_time.items():
        _note(connection, ids, enrolled=enrolled, spreads=True, since=time)


def note_visits(connection: Connection, ids: Collection[int]) -> None:
    """Unsettle the visits of some tracks, before a change parts them, and nothing else."""
    loose = select(func.coalesce(visits.c.loose, tracks.c.id)).select_from(tracks.outerjoin(visits))
    heads = loose.where(_AMONG)
    mates = union(heads, select(visits.c.id).where(visits.c.loose.in_(heads.correlate(None))))
    _note(connection, connection.scalars(mates, {"ids": [*ids]}).all())


def linked_with(connection: Connection) -> tuple[str | None, int]:
    """The bundle and the version of its site that `note_site` was last given."""
    bundle, version = connection.execute(select(*gallery.c["linked_basis", "linked_site"])).one()
    return bundle, version


def note_site(
    connection: Connection, site: tuple[str, int], known: int, now: datetime, *, awaited: bool
) -> None:
    """Have a new site, which knows the sightings up to an id, link all that has not settled."""
    silent = microseconds(now) - SILENCE
    going_on = select(tracks.c.id).where(silent - LONGEST <= BEGAN, silent <= ENDED)
    going_on = going_on.order_by(BEGAN.desc()).limit(AT_ONCE)  # An untimed import is all of now.
    noted = select(_own.id).where(_own.id == tracks.c.id).exists()
    _note(connection, connection.scalars(going_on.where(~noted)).all())
    turn = (Turn.AWAITED if awaited else Turn.DUE).value
    connection.execute(update(unsettled).where(_own.turn > turn).values(turn=turn))
    connection.execute(update(unsettled).where(_own.enrolled.between(1, known)).values(enrolled=0))
    connection.execute(update(gallery).values(linked_basis=site[0], linked_site=site[1]))


def first_due(connection: Connection) -> Record | None:
    """Those that the site knows come first, in order of time, then the rest as they came."""
    query = select(unsettled).where(_own.turn < Turn.NEXT_SITE.value)
    return connection.execute(query.order_by(*_own["turn", "enrolled", "began"]).limit(1)).first()


def due_from(connection: Connection, first: Record, most: int) -> Sequence[Record]:
    """Due tracks of the same kind as one, from it on in time."""
    within = _own.began.between(first.began, first.began + LONGEST), _own.spreads == first.spreads
    query = select(unsettled).where(_DUE, *within)
    return connection.execute(query.order_by(_own.began, _own.id).limit(most)).all()


def clear(connection: Connection, linked: Iterable[Record], known: int) -> None:
    """Note that what `due_from` gave has been linked. A track that has changed since stays due."""
    rows = [{"own": one.id, "seen": one.changes} for one in linked]
    own, same = _own.id == bindparam("own"), _own.changes == bindparam("seen")
    connection.execute(delete(unsettled).where(own, same, _own.enrolled + 0 <= known), rows)
    turn = case((same, Turn.NEXT_SITE.value), else_=Turn.DUE.value)
    connection.execute(update(unsettled).where(own).values(turn=turn), rows)


def _note(connection: Connection, ids: Sequence[int], **values: object) -> None:
    values = {"enrolled": 0, "spreads": False, "since": None} | values
    for some in in_parts(ids):
        connection.execute(_NOTE, {"ids": some, **values})
