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
from models.bundle import Bundle
from models.conditions import Condition
from models.crops import decode
from models.embedding import join
from models.errors import CropError
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.tracks import Tracks
from models.site.verdicts import stranger_shares

Embedded = dict[tuple[str, int], Tracks | None]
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
    for id in new:
        embedded[matcher.id, id] = _embed(matcher.bundle, [one for one in files if one.watch == id])
    found = read_many_tracks(gallery, view, {track for _, track in pairs})
    place = {track: row for row, track in enumerate(found.ids.tolist())}
    owners = np.array([id for id, track in pairs if track in place], int)
    rows = found.tracks[np.array([place[track] for _, track in pairs if track in place], int)]
    if pictures := {one.id: own for one in some if (own := embedded.get((matcher.id, one.id)))}:
        owners = np.append(owners, np.repeat([*pictures], [*map(len, pictures.values())]))
        parts = [one for one in (rows, *pictures.values()) if len(one)]
        rows = Tracks.untimed(
            join([one.embeddings for one in parts]),
            [mode for one in parts for mode in one.modes],
            [quality for one in parts for quality in one.qualities],
        )
    sound = np.flatnonzero(rows.qualities != Condition.BLANK)
    return Watched(np.array([one.id for one in some]), owners[sound], rows[sound])


def _embed(bundle: Bundle, files: Sequence[Record]) -> Tracks | None:
    crops, cameras = [], []
    for file in files:
        with suppress(CropError):
            crops.append(decode(file.image))
            cameras.append(file.camera)
    if not crops:
        return None
    raw, conditions, qualities = bundle.assess(crops, cameras)
    each = Tracks.untimed(raw, [*map(CameraMode.of, cameras, conditions)], qualities)
    return each.merged(each.mode_numbers)
