"""Review: which pairs of tracks to show an operator, and what follows from their answers."""

import secrets
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from app.errors import AnsweredError, ConflictError
from app.gallery.gallery import Gallery, View
from app.gallery.tracks import Found, read_tracks
from app.gallery.visits import reconcile
from app.schemas import Action, Pair, PastAnswer, Recorded, Sighting, Standing
from app.store import answers, cameras, sightings, tracks, unsettled, visits
from app.store.database import Connection, Record
from app.store.selection import Cursor, Selection
from models.ranking import EXHAUSTIVE
from models.review import Knowledge, choose_pairs, track_distances
from models.shortlist import Lookup

_Pairs = Collection[tuple[int, int]]

SHOWN = 4
DOUBTS = 100
DRAWS, ANCHORS, NEIGHBOURS = 4, 12, 6
"""A large gallery is sampled at so many places, for so many unlabelled tracks and their nearest."""


def next_pairs(
    gallery: Gallery, limit: int, session: str | None = None, skipped: _Pairs = ()
) -> list[Pair]:
    """The best pairs that neither an answer nor the labels have settled.

    The least sure links of visits take turns with the pairs that training would gain most from.
    """
    while True:
        with gallery.view() as view:
            taken = answers.leased(view.connection, session) if session else set()
            pairs = _choose(view, limit, taken, skipped)
        if not session:
            return pairs
        with gallery.database.write() as connection:
            shown = {side[0].track_id for pair in pairs for side in (pair.a, pair.b)}
            if answers.lease(connection, session, shown):
                return pairs


def past_answers(gallery: Gallery, sighting: int | None, cursor: Cursor) -> list[PastAnswer]:
    """One page of all answers, or of those on a sighting's track and person."""
    with gallery.database.read() as connection:
        about = None if sighting is None else sightings.one(connection, sighting)
        rows = answers.page(connection, about, cursor)
        shown = _shown(connection, {id for row in rows for id in (row.a_track, row.b_track)})
        named = sightings.labels(connection, [row.a for row in rows])
    return [
        PastAnswer(
            **_standing(row).model_dump(),
            a=shown[row.a_track],
            b=shown[row.b_track] if row.a != row.b else [],
            person=named[row.a][1] if row.same else None,
        )
        for row in rows
    ]


def record(
    gallery: Gallery,
    a: int,
    b: int | None,
    *,
    same: bool,
    key: str | None,
    replaces: int | None = None,
) -> Recorded:
    """Store whether two sightings' tracks show one person, and if so label them as that person.

    With no `b`, the operator took `a` for the person in a picture that is not in the gallery.
    """
    with gallery.database.write() as connection:
        named = [sightings.one(connection, id) for id in (a, b) if id is not None]
        both = [one.track_id for one in named]
        if b is not None and both[0] == both[1]:
            raise ConflictError("both sightings are in one track; an answer is about two")
        overruled = answers.opposite(connection, named[0], named[-1], same=same) if b else []
        if overruled and overruled[0].id != replaces:
            standing = _standing(overruled[0])
            said = "one person" if standing.same else "two people"
            cause = (
                f"answer {standing.id} says that these are {said}; to overrule it, give replaces"
            )
            raise AnsweredError(cause, standing.model_dump(mode="json"))
        for old in overruled:
            gallery.audit(connection, Action.UNDO, key, answers.remove(connection, old.id))
        person = _agreed_person(connection, both, same=same)
        id = answers.add(connection, a, named[-1].id, same=same, key=key)
        changed = {one.id for one in named}
        if same:
            person = person or f"person-{id}-{secrets.token_hex(2)}"  # Unlike anybody's own label.
            changed.update(answers.label(connection, id, both, person))
        _relink(connection, changed)
        gallery.audit(connection, Action.CONFIRM if same else Action.REJECT, key, sorted(changed))
    gallery.changed()
    if overruled:
        gallery.database.scrub()
    return Recorded(id=id, person=person)


def undo(gallery: Gallery, id: int, key: str | None) -> None:
    """Forget an answer and take back the labels it gave, bar any that were typed since."""
    with gallery.database.write() as connection:
        _relink(connection, changed := answers.remove(connection, id))
        gallery.audit(connection, Action.UNDO, key, changed)
    gallery.changed()
    gallery.database.scrub()


def _relink(connection: Connection, sighting_ids: Collection[int]) -> None:
    """Visits obey at once, and are linked again later, when the answer helps with the rest."""
    ids = {track for track, _ in sightings.labels(connection, sighting_ids).values()}
    unsettled.note_visits(connection, ids)
    reconcile(connection, ids)


def _standing(row: Record) -> Standing:
    return Standing.model_validate(row, from_attributes=True)


def _shown(connection: Connection, ids: Collection[int]) -> dict[int, list[Sighting]]:
    members = tracks.members(connection, ids, SHOWN)
    found = sightings.by_id(connection, [id for own in members.values() for id in own])
    return {track: [found[id] for id in own] for track, own in members.items()}


def _choose(view: View, limit: int, taken: set[int], skipped: _Pairs) -> list[Pair]:
    connection = view.connection
    doubts = visits.doubts(connection, DOUBTS + len(skipped) + len(taken))
    wanted = {*_candidates(view), *(id for link in doubts for id in (link.a, link.b))} - taken
    found = read_tracks(view, wanted)
    if not (ids := found.ids.tolist()):
        return []
    rows, carried = {id: row for row, id in enumerate(ids)}, tracks.persons(connection, ids)
    distances = track_distances(view.scorer, found.tracks)
    distances[:, [len(carried[id]) > 1 for id in ids]] = np.inf  # No answer could confirm these.
    links = {(rows[a], rows[b]): p for a, b, p in doubts if a in rows and b in rows}
    known = _knowledge(connection, found, carried, skipped)
    questions = choose_pairs(distances, known, limit, links)
    shown = _shown(connection, [ids[row] for a, b, _ in questions for row in (a, b)])
    return [
        Pair(
            a=shown[ids[a]],
            b=shown[ids[b]],
            distance=distance,
            confidence=links.get((a, b), links.get((b, a))),
        )
        for a, b, distance in questions
    ]


def _agreed_person(connection: Connection, both: Sequence[int], *, same: bool) -> str | None:
    """The person that a confirmation would spread. No answer may contradict the labels."""
    carried = tracks.persons(connection, both)
    ours, theirs = carried[both[0]], carried[both[-1]]
    if same and len(ours | theirs) > 1:
        names = " and ".join(map(repr, sorted(ours | theirs)[:2]))
        raise ConflictError(f"these tracks carry different persons, {names}; merge those instead")
    if not same and (shared := ours & theirs):
        raise ConflictError(f"both tracks carry the person {min(shared)!r}; split it instead")
    return min(ours | theirs, default=None) if same else None


def _candidates(view: View) -> list[int]:
    """All tracks of a small gallery. Of a large one, a sample and its nearest in other cameras.

    Each answer brings a new sample, so the queue does not run dry.
    """
    connection, matcher, site = view
    if len(first := tracks.ids(connection, Cursor(0, EXHAUSTIVE + 1))) <= EXHAUSTIVE:
        return first
    (last,) = tracks.ids(connection, Cursor(0, 1, newest_first=True))
    rng, drawn = np.random.default_rng([answers.latest(connection), last]), set()
    for after in rng.integers(first[0] - 1, last, DRAWS).tolist():
        pages = (tracks.ids(connection, Cursor(at, ANCHORS), unlabelled=True) for at in (after, 0))
        drawn.update(next(filter(None, pages), []))
    anchors, names = site.correct(matcher.tracks(connection, drawn)), cameras.sizes(connection)
    method = list(matcher.bundle.methods)[matcher.bundle.fusion.weights[-1].argmax()]
    near: list[int] = []
    for row, mode in enumerate(anchors.modes):
        if others := names.keys() - {mode.camera}:
            lookup = Lookup.of(
                matcher.bundle, {method: anchors.embeddings[method][[row]]}, NEIGHBOURS
            )
            ids, _ = matcher.index.nearest(connection, lookup, Selection(others), ())
            near += ids[: 2 * NEIGHBOURS].tolist()
    return sorted(drawn | {track for track, _ in sightings.labels(connection, near).values()})


def _knowledge(
    connection: Connection, found: Found, carried: Mapping[int, set[str]], skipped: _Pairs
) -> Knowledge:
    """A track's owner is its person, or else itself. An answer holds for the whole owner."""
    owner: dict[int, object] = {id: min(names, default=id) for id, names in carried.items()}
    numbers = {one: number for number, one in enumerate(dict.fromkeys(owner.values()))}
    sides = [[owner.get(s.track_id, s.person) for s in both] for both in answers.sides(connection)]
    sides += [[owner.get(id) for id in both] for both in skipped]
    return Knowledge(
        cameras=found.tracks.views,
        owners=np.array([numbers[one] for one in owner.values()]),
        labelled=np.array([bool(names) for names in carried.values()]),
        answered=[(numbers[a], numbers[b]) for a, b in sides if a in numbers and b in numbers],
    )
