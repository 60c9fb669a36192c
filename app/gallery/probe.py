"""What a search asks, and its probe made ready to compare."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

import numpy as np

from app.errors import NotFoundError
from app.gallery.gallery import View
from app.gallery.tracks import read_tracks, seen
from app.gallery.vectors import crops as kept_crops
from app.limits import MAX_PROBE_CROPS
from app.store import answers, sightings, tracks
from app.store.candidates import SightingRow
from app.store.database import Connection
from app.store.selection import Selection
from models.adaptation import CameraMode
from models.arrays import Ints
from models.conditions import Condition
from models.crops import Crop
from models.embedding import Embeddings
from models.fusion import DEFAULT_FUSION
from models.site.site import fusion_weights
from models.site.tracks import NOBODY, Tracks, Weights
from models.site.verdicts import is_copy

PER_TRACK = 8
"""An enrolled probe takes at most this many crops from a track, spread over it."""


class Unit(StrEnum):
    """What counts as one: as a match, or as a probe."""

    SIGHTING = "sighting"
    TRACK = "track"
    PERSON = "person"


@dataclass(frozen=True)
class Crops:
    """Crops of one person, each with its camera and its time if those are known."""

    crops: Sequence[Crop]
    cameras: Sequence[str | None]
    times: Sequence[datetime | None] = ()


@dataclass(frozen=True)
class Enrolled:
    """Sightings of one person, by themselves or with their tracks or persons."""

    ids: Sequence[int]
    unit: Unit


@dataclass(frozen=True)
class Query:
    """`within` gives cameras and times. No methods means all."""

    probe: Crops | Enrolled
    within: Selection
    methods: Sequence[str]
    fusion: str
    group_by: Unit
    limit: int
    rerank: bool
    false_match_rate: float
    timing: bool = True


@dataclass(frozen=True)
class Prepared:
    """One person's crops, by the chosen methods."""

    crops: Embeddings
    """Corrected, as the index holds its rows."""
    tracks: Tracks
    """A raw row for each crop or enrolled track. It has no times if the ranking uses none."""
    passes: Ints
    """Equal for the rows that are one pass through a camera."""
    weights: Weights
    conditions: Sequence[Condition]
    excluded: Collection[int]
    """The sightings in which the probe would only find itself, or someone ruled out."""
    uploaded: Crops | None

    def is_own_picture(self, view: View, row: SightingRow) -> bool:
        """Whether a sighting is one of the pictures that were uploaded, and is not blank."""
        if self.uploaded is None or row.condition == Condition.BLANK:
            return False
        connection, matcher, _ = view
        stored, sound = matcher.vectors.shelf.decode([(row.id, row.data, row.checksum)])
        if is_copy(self.tracks.embeddings, stored, self.weights):
            return True
        views = matcher.bundle.views([row.camera, *self.uploaded.cameras])
        if sound[0] and (views == views[0]).all():  # A site's own bundle embeds by camera.
            return False
        kept = kept_crops(connection, [row.id]).values()
        return any(np.array_equal(a, b) for a in kept for b in self.uploaded.crops)


def prepare(view: View, query: Query) -> Prepared:
    """Embed a query's crops, or read its sightings."""
    connection, matcher, corrections = view
    methods = matcher.bundle.select(query.methods)
    excluded, uploaded = set[int](), None
    if isinstance(query.probe, Crops):
        uploaded, crops, cameras = query.probe, query.probe.crops, query.probe.cameras
        raw, conditions, qualities = matcher.bundle.assess(crops, cameras, methods)
        given = query.probe.times or [None] * len(crops)
        times = np.array([one.timestamp() if one else np.nan for one in given])
        names, nobody = np.array([one or "" for one in cameras]), np.full(len(crops), NOBODY)
        rows = Tracks(raw, names, times, times, np.array(qualities), nobody)
        passes = rows.mode_numbers
    else:
        used, excluded = _gather(view, query.probe)
        found, stored = matcher.vectors.of_sightings(connection, used)
        if not found:
            raise NotFoundError("the probe's crop and embeddings are damaged; delete that sighting")
        # A track's blank crops would only add noise.
        if sound := [at for at, one in enumerate(found) if one.condition != Condition.BLANK]:
            found, stored = [found[at] for at in sound], stored.only(np.array(sound))
        raw = {name: stored.embeddings[name] for name in methods}
        cameras, conditions = [r.camera for r in found], [Condition(r.condition) for r in found]
        passes, rows = np.array([one.track_id for one in found]), seen(found, raw)
        if query.probe.unit is not Unit.SIGHTING and len(own := {*passes.tolist()}) < len(passes):
            passes, rows = read_tracks(view, own)
    corrected = corrections.adaptation.correct(raw, list(map(CameraMode.of, cameras, conditions)))
    if not query.timing or query.fusion != DEFAULT_FUSION:
        rows = replace(rows, first=rows.first * np.nan, last=rows.last * np.nan)
    weights = fusion_weights(matcher.bundle, methods)
    return Prepared(corrected, rows, passes, weights, conditions, excluded, uploaded)


def _ruled_out(connection: Connection, own: Collection[int], persons: Collection[str]) -> set[int]:
    """The sightings of whoever an operator said is someone else."""
    others, names = answers.ruled_out(connection, own, persons)
    members = tracks.members(connection, others).values() if others else ()
    return set().union(*members, *(sightings.ids(connection, Selection(person=n)) for n in names))


def _gather(view: View, probe: Enrolled) -> tuple[list[int], set[int]]:
    """The sightings to search with, and those to leave out of the results."""
    connection, named = view.connection, sorted(set(probe.ids))
    labels = sightings.labels(connection, named)
    if missing := [id for id in named if id not in labels]:
        raise NotFoundError(f"there is no sighting {missing[0]}")
    own = tracks.members(connection, {track for track, _ in labels.values()})
    excluded = {id for members in own.values() for id in members}
    persons = {person for _, person in labels.values() if person}
    excluded |= _ruled_out(connection, own, persons)
    if probe.unit is Unit.SIGHTING:
        return named, excluded
    # A tracker may have joined two people, whom their labels tell apart.
    theirs = sightings.labels(
        connection, [i for m in own.values() for i in tracks.spread(m, PER_TRACK)]
    )
    more = [id for id, (_, person) in theirs.items() if not persons or person in {None, *persons}]
    for person in persons if probe.unit is Unit.PERSON else ():
        excluded.update(ids := sightings.ids(connection, Selection(person=person)))
        more += tracks.spread(ids, MAX_PROBE_CROPS)
    return named + tracks.spread(sorted({*more} - {*named}), MAX_PROBE_CROPS - len(named)), excluded
