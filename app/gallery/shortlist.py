"""Choosing what a search ranks, and reading its corrected vectors."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from app.gallery.gallery import View
from app.gallery.probe import Probe, Query, Unit
from app.monitoring import stage
from app.store import sightings, tracks
from app.store.database import Connection
from app.store.embeddings import Stored
from app.store.selection import Selection
from models.arrays import Ints
from models.pooling import pool_crops
from models.ranking import EXHAUSTIVE, RERANKED
from models.shortlist import Lookup, first_of_each, fusion_weights, vector_distances

MARGIN, LEAST_DEPTH = 2, 10
"""Each method proposes this many times the limit, since the index's distances are rough."""
_SIGHTINGS_PER_GROUP = 6  # A guess, which saves most grouped searches a second look.


class Shortlist(NamedTuple):
    """Sightings. With grouping, one that stands for a track has that track's vector."""

    stored: Stored
    groups: Ints | None
    """Equal for the rows of one person."""


class _Groups(NamedTuple):
    """Of sightings that were given closest first, the first of each track that is one match."""

    places: Ints
    pooled: Ints
    """The id of the track, or 0 if the sighting stands for itself."""
    numbers: Ints
    names: list[tuple[str, Any]]
    """What each number stands for, as a field of `Selection` and its value."""


def shortlist(view: View, query: Query, probe: Probe) -> Shortlist:
    """All that is eligible if that is little, or else what the index proposes."""
    connection, matcher, corrections = view
    grouped = query.group_by is not Unit.SIGHTING
    with stage("search_nearest"):
        if (ids := _if_few(connection, query, probe)) is None:
            ids, groups = _nearest(view, query, probe)
        elif grouped and len(ids):
            ids = _closest_first(view, probe, ids)
            groups = _group(connection, ids, query.group_by)
            ids = ids[groups.places]
        else:
            groups = None
    with stage("search_fetch"):
        if groups is None:
            return Shortlist(matcher.corrected(connection, corrections, ids.tolist()), None)
        alone = groups.pooled == 0
        stored = matcher.corrected(connection, corrections, ids[alone].tolist())
        if stand_ins := dict(zip(groups.pooled[~alone].tolist(), ids[~alone], strict=True)):
            pooled = corrections.correct(matcher.tracks(connection, stand_ins))
            own = np.array([stand_ins[id] for id in pooled.ids.tolist()], np.int64)
            stored = stored.beside(pooled._replace(ids=own))
        if query.group_by is Unit.TRACK:
            return Shortlist(stored, None)
        numbers = dict(zip(ids.tolist(), groups.numbers.tolist(), strict=True))
        return Shortlist(stored, np.array([numbers[id] for id in stored.ids.tolist()], int))


def _if_few(connection: Connection, query: Query, probe: Probe) -> Ints | None:
    most = EXHAUSTIVE + len(probe.excluded)
    if sightings.count(connection, query.within, most + 1) > most:
        return None
    ids = [id for id in sightings.ids(connection, query.within) if id not in probe.excluded]
    return np.array(ids, np.int64) if len(ids) <= EXHAUSTIVE else None


def _closest_first(view: View, probe: Probe, ids: Ints) -> Ints:
    stored = view.matcher.corrected(view.connection, view.corrections, ids.tolist())
    each = pool_crops(np.stack([*vector_distances(probe.corrected, stored.embeddings).values()]))
    fused = fusion_weights(view.matcher.bundle, probe.corrected) @ each
    return stored.ids[np.lexsort((stored.ids, fused))]


def _nearest(view: View, query: Query, probe: Probe) -> tuple[Ints, _Groups | None]:
    connection, matcher, corrections = view
    depth = max(MARGIN * query.limit, LEAST_DEPTH, RERANKED // 2 * query.rerank)
    lookup, excluded = Lookup.of(matcher.bundle, probe.corrected, depth), set(probe.excluded)
    if query.group_by is Unit.SIGHTING:
        ids, _ = matcher.index.nearest(connection, lookup, query.within, excluded)
        if (
            corrections.corrected
        ):  # Nothing will be read, so nothing else would show which ones exist.
            ids = np.array(list(sightings.labels(connection, ids.tolist())), np.int64)
        return ids, None
    deep = replace(lookup, depth=min(_SIGHTINGS_PER_GROUP * depth, max(depth, EXHAUSTIVE)))
    ids, distances = matcher.index.nearest(connection, deep, query.within, excluded)
    groups, passed = _group(connection, ids, query.group_by), 0
    while passed < len(groups.names) < query.limit:  # Look past a few long tracks.
        for label, value in groups.names[passed:]:
            excluded.update(sightings.ids(connection, Selection(**{label: value})))
        more, further = matcher.index.nearest(connection, deep, query.within, excluded)
        ids = np.append(ids[groups.places], more)
        distances, passed = np.hstack([distances[:, groups.places], further]), len(groups.names)
        groups = _group(connection, ids, query.group_by)
    leaders = first_of_each(groups.numbers)[:depth]
    kept = np.union1d(lookup.keep(distances[:, groups.places]), leaders)
    chosen = _Groups(groups.places[kept], groups.pooled[kept], groups.numbers[kept], groups.names)
    return ids[chosen.places], chosen


def _group(connection: Connection, ids: Ints, by: Unit) -> _Groups:
    """By person, a sighting with no label is a match of its own, as is each of a mixed track."""
    labels = sightings.labels(connection, ids.tolist())
    wanted = {track for track, person in labels.values() if person or by is Unit.TRACK}
    several = tracks.with_several(connection, wanted) if wanted else {}
    numbers: dict[tuple[str, Any], int] = {}
    seen: set[int] = set()
    rows = []
    for place, id in enumerate(ids.tolist()):
        if id not in labels or labels[id][0] in seen:
            continue
        track, person = labels[id]
        if whole := track in several and (by is Unit.TRACK or several[track] is not None):
            seen.add(track)
        name = (
            ("track_id", track)
            if by is Unit.TRACK
            else ("person", person)
            if person
            else ("ids", (id,))
        )
        rows.append((place, track * whole, numbers.setdefault(name, len(numbers))))
    places, pooled, numbered = np.array(rows, np.int64).reshape(-1, 3).T
    return _Groups(places, pooled, numbered, list(numbers))
