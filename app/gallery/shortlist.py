"""Choosing what a search ranks, and reading its corrected vectors."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from app.gallery.gallery import View
from app.gallery.probe import Probe, Query, Unit
from app.gallery.timing import a_walk_away
from app.monitoring import stage
from app.schemas import Searched
from app.store import cameras, evidence, sightings, tracks
from app.store.database import Connection
from app.store.embeddings import Stored
from app.store.selection import Selection
from models.arrays import Floats, Ints
from models.parallel import batches
from models.ranking import EXHAUSTIVE, RERANKED, pool_crops
from models.shortlist import Lookup, first_of_each, vector_distances

MARGIN, LEAST_DEPTH = 2, 10
"""Each method proposes this many times the limit, since the index's distances are rough."""
_SIGHTINGS_PER_GROUP = 6  # A guess, which saves most grouped searches a second look.


class Shortlist(NamedTuple):
    """Sightings. With grouping, one that stands for a track has that track's vector."""

    stored: Stored
    groups: Ints | None
    """Equal for the rows of one person."""
    searched: Searched
    people: float
    """About how many were eligible."""
    whole: bool
    """Whether nothing that is eligible was left out."""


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
    connection, groups = view.connection, None
    with stage("search_nearest"):
        total = sightings.count(connection, query.within)
        if (few := _if_few(connection, query, probe, total)) is None:
            searched, people = _estimate(view, query, probe, total)
            ids, groups = _nearest(view, query, probe)
        else:
            ids, (passes, places, people) = few, evidence.extent(connection, few.tolist())
            searched = Searched(sightings=len(ids), tracks=passes, cameras=places)
            if query.group_by is not Unit.SIGHTING and len(ids):
                ids = _closest_first(view, probe, ids)
                groups = _group(connection, ids, query.group_by)
                ids = ids[groups.places]
    with stage("search_fetch"):
        lone = len(probe.conditions) == 1 and len(ids)
        if groups and lone and groups.pooled[0] and probe.is_own_picture(int(ids[0])):
            groups.pooled[0] = 0  # The rest of its track must not hide the very picture.
        stored, numbers = _fetch(view, ids, groups, query.group_by)
        refined = stored._replace(embeddings=view.site.refinement(stored.embeddings))
    return Shortlist(refined, numbers, searched, people, few is not None)


def _fetch(view: View, ids: Ints, groups: _Groups | None, by: Unit) -> tuple[Stored, Ints | None]:
    connection, matcher, corrections = view
    if groups is None:
        return matcher.corrected(connection, corrections, ids.tolist()), None
    alone = groups.pooled == 0
    stored = matcher.corrected(connection, corrections, ids[alone].tolist())
    if stand_ins := dict(zip(groups.pooled[~alone].tolist(), ids[~alone], strict=True)):
        pooled = corrections.correct(matcher.tracks(connection, stand_ins))
        own = np.array([stand_ins[id] for id in pooled.ids.tolist()], np.int64)
        stored = stored.beside(pooled._replace(ids=own))
    if by is Unit.TRACK:
        return stored, None
    numbers = dict(zip(ids.tolist(), groups.numbers.tolist(), strict=True))
    return stored, np.array([numbers[id] for id in stored.ids.tolist()], int)


def _if_few(connection: Connection, query: Query, probe: Probe, total: int) -> Ints | None:
    if total > EXHAUSTIVE + len(probe.excluded):
        return None
    ids = [id for id in sightings.ids(connection, query.within) if id not in probe.excluded]
    return np.array(ids, np.int64) if len(ids) <= EXHAUSTIVE else None


def _estimate(view: View, query: Query, probe: Probe, total: int) -> tuple[Searched, float]:
    """Counting many tracks and people would take longer than searching them."""
    connection, excluded, site = view.connection, list(probe.excluded), view.site
    for some in batches(len(excluded), 10_000):
        total -= sightings.count(connection, replace(query.within, ids=excluded[some]))
    sizes = cameras.sizes(connection)
    passes = {name: size / site.track_lengths.get(name, 1) for name, size in sizes.items()}
    asked = sizes.keys() & query.within.cameras or sizes.keys()
    share = sum(passes[name] for name in asked) / sum(sizes[name] for name in asked)
    searched = Searched(sightings=total, tracks=max(round(total * share), 1), cameras=len(asked))
    # Each of these is too many: a span of time leaves people out, and cameras share some.
    by_camera = sum(passes[name] * site.people_per_track.get(name, 1) for name in asked)
    everybody = sum(passes.values()) * site.people_per_track.get("", 1)
    return searched, max(min(searched.tracks, by_camera, everybody), 1)


def _closest_first(view: View, probe: Probe, ids: Ints) -> Ints:
    stored = view.matcher.corrected(view.connection, view.corrections, ids.tolist())
    each = pool_crops(np.stack([*vector_distances(probe.corrected, stored.embeddings).values()]))
    fused = view.matcher.bundle.shares(probe.corrected) @ each
    return stored.ids[np.lexsort((stored.ids, fused))]


def _nearest(view: View, query: Query, probe: Probe) -> tuple[Ints, _Groups | None]:
    """The nearest by looks, and then those that travel time could put among them."""
    connection, matcher, corrections = view
    depth = max(MARGIN * query.limit, LEAST_DEPTH, RERANKED // 2 * query.rerank)
    depth *= 2 if view.site.refinement.maps else 1  # The index does not know the refined metric.
    lookup, groups = Lookup.of(matcher.bundle, probe.corrected, depth), None
    if query.group_by is Unit.SIGHTING:
        ids, rough = matcher.index.nearest(connection, lookup, query.within, probe.excluded)
    else:
        ids, rough, groups = _nearest_groups(view, query, probe, lookup)
    fused = np.sort(lookup.weights @ rough)
    bar = float(fused[depth - 1]) if len(fused) >= depth else np.inf
    walked = a_walk_away(view, probe, lookup, query.within, bar, by_track=groups is not None)
    ids = np.append(ids, walked := walked[~np.isin(walked, ids)])
    if groups is not None and len(walked):
        groups = _group(connection, ids, query.group_by)
        ids = ids[groups.places]
    if groups is None and corrections.corrected:  # No read will show which of them exist.
        ids = np.array(list(sightings.labels(connection, ids.tolist())), np.int64)
    return ids, groups


def _nearest_groups(
    view: View, query: Query, probe: Probe, lookup: Lookup
) -> tuple[Ints, Floats, _Groups]:
    (connection, matcher, _), depth, excluded = view, lookup.depth, set(probe.excluded)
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
    return ids[chosen.places], distances[:, chosen.places], chosen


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
