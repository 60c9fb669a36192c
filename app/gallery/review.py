"""Review: which pairs of tracks to show an operator, and what follows from their answers."""

import secrets
from collections.abc import Mapping, Sequence

import numpy as np

from app.errors import ConflictError
from app.gallery.gallery import Gallery, View
from app.schemas import Action, Pair, Recorded, Sighting
from app.store import answers, cameras, sightings, tracks
from app.store.database import Connection
from app.store.embeddings import Stored
from app.store.selection import Cursor, Selection
from models.ranking import EXHAUSTIVE
from models.review import Knowledge, choose_pairs, track_distances
from models.shortlist import Lookup

SHOWN = 4
DRAWS, ANCHORS, NEIGHBOURS = 4, 12, 6
"""A large gallery is sampled at so many places, for so many unlabelled tracks and their nearest."""


def next_pairs(gallery: Gallery, limit: int) -> list[Pair]:
    """The best pairs that neither an answer nor the labels have settled."""
    with gallery.view() as view:
        connection, matcher, site = view
        found = site.correct(matcher.tracks(connection, _candidates(view)))
        if not (ids := found.ids.tolist()):
            return []
        distances = track_distances(matcher.bundle, found.embeddings)
        carried = tracks.persons(connection, ids)
        distances[:, [len(carried[id]) > 1 for id in ids]] = (
            np.inf
        )  # No answer could confirm these.
        questions = choose_pairs(distances, _knowledge(connection, found, carried), limit)

        def shown(row: int) -> list[Sighting]:
            (some,) = tracks.members(connection, [ids[row]], SHOWN).values()
            return list(sightings.by_id(connection, some).values())

        return [Pair(a=shown(a), b=shown(b), distance=distance) for a, b, distance in questions]


def record(gallery: Gallery, a: int, b: int, *, same: bool, key: str | None) -> Recorded:
    """Store whether two sightings' tracks show one person, and if so label them as that person."""
    with gallery.database.write() as connection:
        both = [sightings.one(connection, id).track_id for id in (a, b)]
        person = _agreed_person(connection, both, same=same)
        id, changed = answers.add(connection, a, b, same=same), {a, b}
        if same:
            person = person or f"person-{id}-{secrets.token_hex(2)}"  # Unlike anybody's own label.
            changed.update(answers.label(connection, id, both, person))
        gallery.audit(connection, Action.CONFIRM if same else Action.REJECT, key, sorted(changed))
    gallery.changed()
    return Recorded(id=id, person=person)


def undo(gallery: Gallery, id: int, key: str | None) -> None:
    """Forget an answer and take back the labels it gave, bar any that were typed since."""
    with gallery.database.write() as connection:
        gallery.audit(connection, Action.UNDO, key, answers.remove(connection, id))
    gallery.changed()
    gallery.database.scrub()


def _agreed_person(connection: Connection, both: Sequence[int], *, same: bool) -> str | None:
    """The person that a confirmation would spread. No answer may contradict the labels."""
    if both[0] == both[1]:
        raise ConflictError("both sightings are in one track; an answer is about two")
    ours, theirs = tracks.persons(connection, both).values()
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


def _knowledge(connection: Connection, found: Stored, carried: Mapping[int, set[str]]) -> Knowledge:
    """A track's owner is its person, or else itself. An answer holds for the whole owner."""
    owner: dict[int, object] = {id: min(names, default=id) for id, names in carried.items()}
    numbers = {one: number for number, one in enumerate(dict.fromkeys(owner.values()))}
    sides = [[owner.get(s.track_id, s.person) for s in both] for both in answers.sides(connection)]
    return Knowledge(
        cameras=np.unique([str(mode.camera) for mode in found.modes], return_inverse=True)[1],
        owners=np.array([numbers[one] for one in owner.values()]),
        labelled=np.array([bool(names) for names in carried.values()]),
        answered=[(numbers[a], numbers[b]) for a, b in sides if a in numbers and b in numbers],
    )
