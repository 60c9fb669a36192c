"""What watches look for, made ready to compare with new tracks."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.tracks import read_many_tracks
from app.limits import MAX_WATCHED
from app.store import watches
from app.store.database import Record
from models.adaptation import CameraMode
from models.arrays import Floats, Ints
from models.conditions import Condition
from models.crops import decode
from models.embedding import Embeddings, join, take
from models.errors import CropError
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.tracks import Tracks
from models.site.verdicts import stranger_shares


class _Picture(NamedTuple):
    watch: int
    raw: Embeddings
    mode: CameraMode
    quality: str


Embedded = dict[tuple[str, int], list[_Picture]]
"""Watches' pictures by bundle and watch. Only their files are stored, so a switch loses none."""


class Watched(NamedTuple):
    """Some watches' raw tracks. A watch's pictures from one camera count as a track."""

    watches: Ints
    owners: Ints
    """Each row's watch."""
    rows: Tracks
    """None is blank."""

    def shares(self, scorer: Scorer, tracks: Tracks) -> Floats:
        """The (watches, tracks) share of strangers that would look as much like its subject.

        NaN means that it has nothing to compare.
        """
        shares = np.full((len(self.watches), len(tracks)), np.nan)
        if len(self.rows) and len(tracks):
            weights = fusion_weights(scorer.population.bundle)
            ready = np.isin(self.watches, self.owners)
            shares[ready] = stranger_shares(scorer, self.rows, self.owners, tracks, weights)
        return shares

    def obstacles(self) -> dict[int, str | None]:
        """Why each watch cannot compare tracks, or None if it can."""
        return {
            id: None if id in self.owners else "its crops are blank or damaged"
            for id in self.watches.tolist()
        }


def prepare(gallery: Gallery, view: View, some: Sequence[Record], embedded: Embedded) -> Watched:
    """Read and embed with the matcher of a view that has ended. `embedded` is added to.

    The watches are in order of id.
    """
    matcher = view.matcher
    new = [one.id for one in some if not one.sighting and (matcher.id, one.id) not in embedded]
    with gallery.database.read() as connection:
        files = watches.pictures(connection, new)
        pairs = [
            (one.id, track)
            for one in some
            if one.sighting
            for track in (
                watches.latest_tracks(connection, one.person, MAX_WATCHED)
                if one.person
                else [one.track_id]
            )
        ]
    embedded.update(_embed(view, new, files))
    found = read_many_tracks(gallery, view, {track for _, track in pairs})
    place = {track: row for row, track in enumerate(found.ids.tolist())}
    owners = np.array([id for id, track in pairs if track in place], int)
    rows = found.tracks[np.array([place[track] for _, track in pairs if track in place], int)]
    if pictures := [each for one in some for each in embedded.get((matcher.id, one.id), [])]:
        ids, raw, modes, qualities = zip(*pictures, strict=True)
        each = Tracks.untimed(join(raw), modes, qualities)
        passes = np.array(ids) * 2 * len(each) + each.mode_numbers
        taken, owners = each.merged(passes), np.append(owners, np.unique(passes) // (2 * len(each)))
        both = [one for one in (rows, taken) if len(one)]
        rows = Tracks.untimed(
            join([one.embeddings for one in both]),
            [*rows.modes, *taken.modes],
            [*rows.qualities, *taken.qualities],
        )
    sound = np.flatnonzero(rows.qualities != Condition.BLANK)
    return Watched(np.array([one.id for one in some]), owners[sound], rows[sound])


def _embed(view: View, ids: Sequence[int], files: Sequence[Record]) -> Embedded:
    bundle, sound = view.matcher.bundle, []
    found: Embedded = {(view.matcher.id, id): [] for id in ids}
    for file in files:
        with suppress(CropError):
            sound.append((file, decode(file.image)))
    if not sound:
        return found
    crops, cameras = [crop for _, crop in sound], [file.camera for file, _ in sound]
    raw, conditions, qualities = bundle.assess(crops, cameras)
    for row, (file, _) in enumerate(sound):
        own = take(raw, [row])
        mode = CameraMode.of(file.camera, conditions[row])
        found[view.matcher.id, file.watch].append(_Picture(file.watch, own, mode, qualities[row]))
    return found
