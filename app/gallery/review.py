"""Review: which pairs of tracks to show an operator, and what they have answered."""

from collections.abc import Collection, Mapping

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.tracks import Found, read_tracks
from app.schemas import Pair, PastAnswer, Sighting
from app.store import answers, cameras, sightings, tracks, visits
from app.store.database import Connection
from app.store.selection import Cursor, Selection
from models.ranking import EXHAUSTIVE
from models.review import Knowledge, choose_pairs, track_distances
from models.shortlist import Lookup

_Pairs = Collection[tuple[int, int]]

SHOWN = 4
RESERVED = 10
"""A session that asks for more pairs keeps only so many from the others, and at most half."""
DOUBTS = 100
DRAWS, ANCHORS, NEIGHBOURS = 4, 12, 6
"""A large gallery is sampled at so many places, for so many unlabelled tracks and their nearest."""


def next_pairs(
    gallery: Gallery, limit: int, session: str | None, skipped: _Pairs, *, may_answer: bool
) -> list[Pair]:
    """The best pairs that neither an answer nor the labels have settled.

    The least sure links of visits take turns with the pairs that training would gain most from.
    """
    while True:
        with gallery.view() as view:
            taken = answers.leased(view.connection, session) if session else set()
            pairs = _choose(view, limit, taken, skipped)
        if not (session and may_answer):
            return pairs
        kept = pairs if limit <= RESERVED else pairs[: min(RESERVED, len(pairs) // 2)]
        with gallery.database.write() as connection:
            shown = {side[0].track_id for pair in kept for side in (pair.a, pair.b)}
            if answers.lease(connection, session, shown):
                return pairs


def past_answers(
    gallery: Gallery, sighting: int | None, person: str | None, cursor: Cursor
) -> list[PastAnswer]:
    """One page of all answers, or of those on a sighting's track and person, or on a person."""
    with gallery.database.read() as connection:
        about = None if sighting is None else sightings.one(connection, sighting)
        rows = answers.page(connection, about, person, cursor)
        shown = _shown(connection, {id for row in rows for id in (row.a_track, row.b_track)})
    return [
        PastAnswer(
            **row._asdict()
            | {
                "a": shown[row.a_track],
                "b": shown[row.b_track] if row.a != row.b else [],
                "person": row.a_person if row.same else None,
            }
        )
        for row in rows
    ]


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
    anchors, names = (
        site.correct(matcher.vectors.of_tracks(connection, drawn)[1]),
        cameras.sizes(connection),
    )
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
