"""Travel time in a search: where else to look, and what each candidate's time is worth."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from app.gallery.gallery import View
from app.gallery.probe import Probe
from app.gallery.tracks import read_sightings
from app.store.embeddings import Stored
from app.store.selection import Selection
from models.arrays import Floats, Ints
from models.shortlist import Lookup, first_of_each
from models.site.walks import REACH

_SLACK = 60  # Seconds. A sighting may lie this far into a track that began a walk away.


def bonus(view: View, probe: Probe, stored: Stored) -> Floats | None:
    """What travel time takes off each candidate's distance, if it could take anything."""
    if not (windows := view.site.walks.windows(probe.tracks)):
        return None
    seconds, near = stored.microseconds / 1e6, np.zeros(len(stored.ids), bool)
    for start, end, _ in windows:
        near |= (seconds > start - REACH) & (seconds < end + REACH)
    linked = {camera for *_, cameras in windows for camera in cameras}
    near &= np.array([mode.camera in linked for mode in stored.modes], bool)
    worth = np.zeros(len(near), np.float32)
    if near.any():
        worth[near] = _worth(view, probe, stored.ids[near])[0]
    return worth


def a_walk_away(
    view: View, probe: Probe, lookup: Lookup, within: Selection, bar: float, *, by_track: bool
) -> Ints:
    """The best sightings that only their time could bring within a rough fused distance."""
    connection, matcher, _ = view
    deep = replace(lookup, depth=lookup.depth * (3 if by_track else 1), doubt=0)
    found = [
        matcher.index.nearest(connection, deep, selection, probe.excluded)
        for selection in _selections(view, probe, within)
    ]
    if not sum(len(ids) for ids, _ in found):
        return np.empty(0, np.int64)
    ids, rough = (np.concatenate(each, -1) for each in zip(*found, strict=True))
    worth, tracks = _worth(view, probe, ids)
    fused = lookup.weights @ rough - worth
    order = np.argsort(fused, kind="stable")
    order = order[first_of_each((tracks if by_track else ids)[order])][: lookup.depth]
    return np.asarray(ids[order[(worth[order] > 0) & (fused[order] < bar)]])


def _worth(view: View, probe: Probe, ids: Ints) -> tuple[Floats, Ints]:
    """Each sighting's bonus, by its track's times, and the id of that track."""
    tracks, theirs = read_sightings(view.connection, ids.tolist())
    return view.scorer.bonus(probe.tracks, theirs, probe.weights).max(0), tracks


def _selections(view: View, probe: Probe, within: Selection) -> Iterator[Selection]:
    for start, end, cameras in view.site.walks.windows(probe.tracks):
        since, until = (datetime.fromtimestamp(at, UTC) for at in (start - _SLACK, end + _SLACK))
        since, until = max(since, within.since or since), min(until, within.until or until)
        allowed = cameras.intersection(within.cameras) if within.cameras else cameras
        if allowed and since < until:
            yield Selection(sorted(allowed), since, until)
