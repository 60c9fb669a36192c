"""Who is one person, and what they are called.

A name is *given* to sightings by a caller or by hand. A person is all the tracks that equal given
names and confirmations join, and each of their sightings carries that person's name. So an answer
can be undone in any order and whatever the name has become: the parts are simply found again.

If nobody has given a name, one is made up and given to the first track of the first confirmation.
It gives way to any other while they are joined. Where the sightings of a track carry several
names, each part counts as a track of its own.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import ColumnElement, Connection, case, select, update

from app.store import answers, persons, tracks, watches
from app.store.selection import carrying, in_parts
from app.store.tables import Record, sightings

_own = sightings.c


def give(
    connection: Connection, rows: Sequence[Record], name: str | None, key: str | None
) -> list[Record]:
    """Name some sightings by hand, and return the confirmations that this withdraws.

    Naming all of a person renames them. Any other sightings leave their person.
    """
    by_person = defaultdict(list)
    for row in rows:
        if row.person != name:
            by_person[row.person].append(row.id)
    leaving = []
    for old, ids in by_person.items():
        rest = select(_own.id).where(_own.person == old, _own.id.not_in(ids)).limit(1)
        if old and name and not connection.scalar(rest):
            rename(connection, old, name, key)
        else:
            leaving += ids
    withdrawn = release(connection, leaving)
    _rewrite(connection, _own.id.in_(leaving), person=name, given=name, **_credit(name, key))
    if name:
        answers.drop_rejections_within(connection, name)
    return withdrawn


def rename(connection: Connection, old: str, new: str, key: str | None) -> list[int]:
    """Change a person's name, which merges them with whoever has it. Return their sightings."""
    own = _own.person == old
    credit = update(sightings).where(own, _own.given == old).values(_credit(new, key))
    connection.execute(credit)
    given = case((_own.given == old, new), else_=_own.given)
    ids = _rewrite(connection, own, person=new, given=given)
    answers.drop_rejections_within(connection, new)
    return ids


def join(
    connection: Connection, answer: int, both: Sequence[int], carried: Sequence[str]
) -> tuple[str, list[int]]:
    """Make one person of a confirmation's tracks, with all who carry their names.

    The first of those names is kept. Return it, and the sightings that took it.
    """
    name = carried[0] if carried else _make_up(connection, answer, _own.track_id == both[0])
    unnamed = _own.track_id.in_(both), carrying(None)
    ids = _rewrite(connection, *unnamed, person=name)
    for other in carried[1:]:
        ids += _rewrite(connection, _own.person == other, person=name)
    return name, ids


def part(connection: Connection, person: str, ends: Collection[int]) -> list[int]:
    """Find who is who again once a confirmation of these tracks is gone. Return what changed."""
    links, groups = answers.confirmations_of(connection, person), DisjointSet()
    held = select(_own.track_id, _own.given).distinct().where(_own.person == person)
    for a, b in [*connection.execute(held), *((one.a_track, one.b_track) for one in links)]:
        groups.add(a)
        groups.add(b or a)
        groups.merge(a, b or a)
    changed = []
    for end in set(ends) - {track for one in links for track in (one.a_track, one.b_track)}:
        owed = _own.track_id == end, carrying(person), _own.given.is_(None)
        changed += _rewrite(connection, *owed, person=None)
    for group in map(groups.subset, {groups[end] for end in ends}):
        own = sorted(one for one in group if isinstance(one, int))
        name = _foremost(person, {one for one in group if isinstance(one, str)})
        link = next((one for one in links if one.a_track in group), None)
        values: dict[str, Any] = {"person": name}
        if link and not name:
            first = _own.track_id == link.a_track, carrying(person)
            values = {"person": _make_up(connection, link.id, *first)}
        elif name and not link and not own[1:] and persons.made_up(connection, [name]):
            values = {"person": None, "given": None}
        if values["person"] != person:
            for some in in_parts(own):
                among = _own.track_id.in_(some), carrying(person)
                watches.follow_given(connection, among, values["person"])
                changed += _rewrite(connection, *among, **values)
    return changed


def release(connection: Connection, ids: Collection[int]) -> list[Record]:
    """Let sightings leave their persons, so that those who stay are joined and named as before.

    Return the confirmations that go with them.
    """
    if not ids:
        return []
    for side in answers.SIDES:
        tracks.hand_on(connection, side, ids)
    concerned = sorted(answers.confirmed_persons(connection, ids))
    return [gone for person in concerned for gone in _close_gaps(connection, person, set(ids))]


def _close_gaps(connection: Connection, person: str, leaving: set[int]) -> list[Record]:
    """Contract each track that leaves into one that it was confirmed with, its heir.

    The heir takes over its given name and its other confirmations.
    """
    links = answers.confirmations_of(connection, person)
    groups = DisjointSet(track for one in links for track in (one.a_track, one.b_track))
    query = select(*_own["id", "track_id", "given"]).where(_own.track_id.in_(list(groups)))
    rows = connection.execute(query.where(carrying(person))).all()
    staying = {row.track_id: row.id for row in rows if row.id not in leaving}

    def heir(track: int) -> int | None:
        return next((one for one in groups.subset(track) if one in staying), None)

    for link in links:
        if not (heir(link.a_track) and heir(link.b_track)):
            groups.merge(link.a_track, link.b_track)
    withdrawn = []
    for link in (one for one in links if leaving & {one.a, one.b}):
        a, b = heir(link.a_track), heir(link.b_track)
        if a and b and a != b:
            answers.move(connection, link.id, a=staying[a], b=staying[b])
        else:
            withdrawn.append(answers.remove(connection, link.id))
    for root in {groups[row.track_id] for row in rows if row.id in leaving}:
        names = {row.given for row in rows if row.given and groups[row.track_id] == root}
        if name := _foremost(person, names):
            others = _own.given.in_(names - {name}), carrying(person)
            owed = _own.track_id == heir(root), carrying(person), _own.given.is_(None)
            _rewrite(connection, *others, given=name)
            _rewrite(connection, *owed, given=name)
    return withdrawn


def _foremost(person: str, given: Collection[str]) -> str | None:
    """Of the names that were given within one person, all but their own are made up."""
    return person if person in given else min(given, default=None)


def _make_up(connection: Connection, answer: int, *founders: ColumnElement[bool]) -> str:
    name = f"person-{answer}-{secrets.token_hex(2)}"  # Unlike anybody's own label.
    connection.execute(update(sightings).where(*founders).values(given=name))
    persons.note_made_up(connection, name)
    return name


def _credit(name: str | None, key: str | None) -> dict[str, object]:
    return {"named_by": name and key, "named_at": name and datetime.now(UTC)}


def _rewrite(connection: Connection, *where: ColumnElement[bool], **values: object) -> list[int]:
    """Change some sightings' names, bring their tracks up to date, and return their ids."""
    changing = update(sightings).where(*where).values(**values, relabelled=True)
    rows = connection.execute(changing.returning(_own.id, _own.track_id)).all()
    for some in in_parts(sorted({row.track_id for row in rows})):
        tracks.refresh(connection, some)
    return sorted(row.id for row in rows)
