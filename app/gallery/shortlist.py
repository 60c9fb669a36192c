"""Choosing what a search ranks, and reading it whole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from app.gallery.gallery import View
from app.gallery.probe import Prepared, Query, Unit
from app.gallery.tracks import seen
from app.monitoring import stage
from app.schemas import Searched
from app.store import candidates, sightings
from app.store.candidates import Member, SightingRow
from app.store.database import Eligible
from app.store.embeddings import Stored
from app.store.selection import Selection
from models.arrays import Floats, Ints
from models.embedding import Embeddings, distances
from models.fusion import DEFAULT_FUSION
from models.ranking import EXHAUSTIVE, RERANKED, Comparison
from models.shortlist import Lookup, first_of_each
from models.site.site import Site
from models.site.tracks import Tracks

MARGIN, LEAST_DEPTH = 2, 10
"""Each method proposes this many times the limit, since the index's distances are rough."""
_SIGHTINGS_PER_GROUP = 6  # A guess, which saves most grouped searches a second look.
_SLACK = 60  # Seconds. A sighting may lie this far into a track that began a walk away.

_Group = tuple[str, Any]
"""A field of `Selection`, and its value."""


class Shortlist(NamedTuple):
    """Sightings, ready to rank. With grouping, one that stands for a track has its vector."""

    rows: list[SightingRow]
    tracks: Tracks
    groups: Ints | None
    """Equal for the rows that are one match."""
    searched: Searched
    people: float
    """About how many were eligible."""
    sizes: Mapping[str, int]
    """How many sightings each camera has."""
    whole: bool
    """Whether nothing that is eligible was left out."""


def shortlist(view: View, query: Query, probe: Prepared) -> Shortlist:
    """All that is eligible if that is little, or else what the index proposes."""
    (connection, matcher, corrections), by = view, query.group_by
    with stage("search_nearest"):
        eligible = matcher.index.eligible(connection, query.within, probe.excluded, EXHAUSTIVE)
        ids = _nearest(view, query, probe) if eligible.ids is None else eligible.ids
    with stage("search_fetch"):
        grouped = by is not Unit.SIGHTING
        rows, raw = matcher.vectors.of_sightings(connection, ids.tolist(), pooled=grouped)
        counted = _estimate(view.site, query, eligible) if eligible.ids is None else _count(rows)
        groups = None
        if grouped and rows:
            if eligible.ids is None:
                order: Ints = np.searchsorted(raw.ids, ids[np.isin(ids, raw.ids)])
            else:
                each = distances(probe.crops, corrections.of_sightings(raw))
                order = Comparison(matcher.bundle, each, raw.ids).fused(DEFAULT_FUSION)[0].rows
            rows, corrected, groups = _stand_ins(view, probe, by, rows, raw, order)
        else:
            corrected = corrections.of_sightings(raw)
        ready = seen(rows, view.site.refinement(corrected))
    return Shortlist(rows, ready, groups, *counted, eligible.sizes, eligible.ids is not None)


def _stand_ins(
    view: View, probe: Prepared, by: Unit, rows: Sequence[SightingRow], raw: Stored, order: Ints
) -> tuple[list[SightingRow], Embeddings, Ints]:
    """Given the order of closeness, the first of each track with that track's corrected vector."""
    places, groups, _ = _group([rows[at] for at in order], by)
    order = order[places]
    whole = np.array([_is_whole(rows[at], by) for at in order], bool)
    if whole[0] and len(probe.conditions) == 1 and probe.is_own_picture(view, rows[order[0]]):
        whole[0] = False  # The rest of its track must not hide the very picture.
    arranged = np.lexsort((order, whole))
    order, whole, groups = order[arranged], whole[arranged], groups[arranged]
    stored = raw.only(order)
    pooled = view.matcher.vectors.as_tracks(view.connection, [rows[at] for at in order[whole]])
    for name, one in pooled.items():
        stored.embeddings[name].vectors[whole] = one.vectors
    for at in np.flatnonzero(whole):
        stored.modes[at] = stored.modes[at]._replace(grey=bool(rows[order[at]].track_grey))
    stored.ids[whole] = 0  # They are no longer any sighting's.
    return [rows[at] for at in order], view.corrections.of_sightings(stored), groups


def _count(rows: Sequence[SightingRow]) -> tuple[Searched, float]:
    tracks, cameras = {one.track_id for one in rows}, {one.camera for one in rows}
    searched = Searched(sightings=len(rows), tracks=len(tracks), cameras=len(cameras))
    return searched, len({one.visit for one in rows})


def _estimate(site: Site, query: Query, eligible: Eligible) -> tuple[Searched, float]:
    """Counting many tracks and people would take longer than searching them."""
    total, _, sizes = eligible
    passes = {name: size / site.track_lengths.get(name, 1) for name, size in sizes.items()}
    asked = sizes.keys() & query.within.cameras or sizes.keys()
    share = sum(passes[name] for name in asked) / sum(sizes[name] for name in asked)
    searched = Searched(sightings=total, tracks=max(round(total * share), 1), cameras=len(asked))
    # Each of these is too many: a span of time leaves people out, and cameras share some.
    by_camera = sum(passes[name] * site.people_per_track.get(name, 1) for name in asked)
    everybody = sum(passes.values()) * site.people_per_track.get("", 1)
    return searched, max(min(searched.tracks, by_camera, everybody), 1)


def _nearest(view: View, query: Query, probe: Prepared) -> Ints:
    """The nearest by looks, best first, and then the nearest that are a walk away."""
    (connection, matcher, _), grouped = view, query.group_by is not Unit.SIGHTING
    depth = max(MARGIN * query.limit, LEAST_DEPTH, RERANKED // 2 * query.rerank)
    depth *= 2 if view.site.refinement.maps else 1  # The index does not know the refined metric.
    lookup = deep = Lookup.of(matcher.bundle, probe.crops, depth)
    if grouped:
        deep = replace(lookup, depth=min(_SIGHTINGS_PER_GROUP * depth, max(depth, EXHAUSTIVE)))
    ids, rough = matcher.index.nearest(connection, deep, query.within, probe.excluded)
    windows = _a_walk_away(view.site, probe.tracks, query.within)
    found = [matcher.index.nearest(connection, deep, one, probe.excluded) for one in windows]
    walked = ids[:0]
    if found:
        walked, their = (np.concatenate(each, -1) for each in zip(*found, strict=True))
        walked = walked[np.argsort(lookup.weights @ their)[: max(deep.depth, 2 * depth)]]
    if grouped:
        return _nearest_groups(view, query, probe, lookup, deep, (ids, rough), walked)
    return np.append(ids, np.setdiff1d(walked, ids))


def _nearest_groups(
    view: View,
    query: Query,
    probe: Prepared,
    lookup: Lookup,
    deep: Lookup,
    nearest: tuple[Ints, Floats],
    walked: Ints,
) -> Ints:
    """The closest sighting of each track that is worth ranking."""
    (connection, matcher, _), (ids, rough) = view, nearest
    excluded, passed = set(probe.excluded), 0
    while True:
        every = np.append(ids, walked)
        known = {one.id: one for one in candidates.members(connection, every.tolist())}
        living = np.flatnonzero(np.isin(every, [*known]))
        places, groups, names = _group([known[id] for id in every[living].tolist()], query.group_by)
        by_looks = (places := living[places]) < len(ids)
        ids, rough, groups = ids[places[by_looks]], rough[:, places[by_looks]], groups[by_looks]
        if not passed < (count := int(groups.max(initial=-1)) + 1) < query.limit:
            break
        for label, value in names[passed:count]:  # Look past a few long tracks.
            excluded.update(sightings.ids(connection, Selection(**{label: value})))
        more, further = matcher.index.nearest(connection, deep, query.within, excluded)
        ids, rough, passed = np.append(ids, more), np.hstack([rough, further]), count
    kept = np.union1d(lookup.keep(rough), first_of_each(groups)[: lookup.depth])
    return np.append(ids[kept], every[places[~by_looks]][: 2 * lookup.depth])


def _a_walk_away(site: Site, probe: Tracks, within: Selection) -> Iterator[Selection]:
    for start, end, cameras in site.walks.windows(probe):
        since, until = (datetime.fromtimestamp(at, UTC) for at in (start - _SLACK, end + _SLACK))
        since, until = max(since, within.since or since), min(until, within.until or until)
        allowed = cameras.intersection(within.cameras) if within.cameras else cameras
        if allowed and since < until:
            yield Selection(sorted(allowed), since, until)


def _is_whole(one: Member | SightingRow, by: Unit) -> bool:
    """By person, a sighting with no label is a match of its own, as is each of a mixed track."""
    return one.track_size > 1 and (by is Unit.TRACK or one.track_person is not None)


def _group(rows: Sequence[Member | SightingRow], by: Unit) -> tuple[Ints, Ints, list[_Group]]:
    """Of sightings given closest first: the places to rank, each one's group, and the groups."""
    numbers: dict[_Group, int] = {}
    firsts: dict[int, tuple[int, int]] = {}
    for place, one in enumerate(rows):
        if (unit := -one.track_id if _is_whole(one, by) else one.id) not in firsts:
            name: _Group = ("person", one.person) if one.person else ("ids", (one.id,))
            name = ("track_id", one.track_id) if by is Unit.TRACK else name
            firsts[unit] = place, numbers.setdefault(name, len(numbers))
    places, groups = np.array([*firsts.values()], np.int64).reshape(-1, 2).T
    return places, groups, list(numbers)
