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
from models.arrays import Bools, Floats, Ints
from models.conditions import Condition, condition
from models.crops import decode
from models.embedding import Embeddings, join
from models.errors import CropError
from models.site.quality import assess
from models.site.site import Site, fusion_weights
from models.site.tracks import NOBODY, Tracks, Weights
from models.site.verdicts import stranger_shares


class _Picture(NamedTuple):
    watch: int
    raw: Embeddings
    mode: CameraMode
    quality: str


Embedded = dict[tuple[str, int], list[_Picture]]
"""Watches' pictures by bundle and watch. Only their files are stored, so a switch loses none."""


class Watched(NamedTuple):
    """A row for each of some watches' pictures and tracks."""

    watches: Ints
    owners: Ints
    """Each row's watch."""
    rows: Tracks
    site: Site
    weights: Weights

    def shares(self, tracks: Tracks) -> Floats:
        """The (watches, tracks) share of strangers that would come as close to any of its rows.

        Each row is another chance for a stranger. NaN means that it has none but blank ones.
        """
        by_row = stranger_shares(self.site, self.rows, tracks, self.weights)
        shares = np.full((len(self.watches), len(tracks)), np.nan)
        for at, id in enumerate(self.watches):
            if len(own := by_row[self._usable(id)]):
                shares[at] = np.fmin.reduce(own) * len(own)
        return shares

    def obstacles(self) -> dict[int, str | None]:
        """Why each watch cannot compare tracks, or None if it can."""
        return {
            id: None if self._usable(id).any() else "its crops are blank or damaged"
            for id in self.watches.tolist()
        }

    def _usable(self, watch: int) -> Bools:
        return np.asarray((self.owners == watch) & (self.rows.qualities != Condition.BLANK))


def prepare(gallery: Gallery, view: View, some: Sequence[Record], embedded: Embedded) -> Watched:
    """Read and embed with the matcher of a view that has ended. `embedded` is added to."""
    _, matcher, corrections = view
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
    owners = [id for id, track in pairs if track in place]
    rows = found.tracks[np.array([place[track] for _, track in pairs if track in place], int)]
    if pictures := [each for one in some for each in embedded.get((matcher.id, one.id), [])]:
        owners += [one.watch for one in pictures]
        modes = [one.mode for one in pictures]
        corrected = corrections.adaptation.correct(join([one.raw for one in pictures]), modes)
        untimed = np.full(len(owners), np.nan)
        rows = Tracks(
            join([*[rows.embeddings] * bool(len(rows)), corrections.site.refinement(corrected)]),
            np.append(rows.cameras, [mode.camera or "" for mode in modes]),
            untimed,
            untimed,
            np.append(rows.qualities, [one.quality for one in pictures]),
            np.full(len(owners), NOBODY),
        )
    ids, weights = np.array([one.id for one in some]), fusion_weights(matcher.bundle)
    return Watched(ids, np.array(owners, int), rows, corrections.site, weights)


def _embed(view: View, ids: Sequence[int], files: Sequence[Record]) -> Embedded:
    bundle, sound = view.matcher.bundle, []
    found: Embedded = {(view.matcher.id, id): [] for id in ids}
    for file in files:
        with suppress(CropError):
            sound.append((file, decode(file.image)))
    if not sound:
        return found
    crops = [crop for _, crop in sound]
    conditions = list(map(condition, crops))
    parts, qualities = assess(bundle.describer, crops, conditions)
    raw = bundle.embed(crops, [file.camera for file, _ in sound], parts=parts)
    for row, (file, _) in enumerate(sound):
        own = {name: one[[row]].without_codes() for name, one in raw.items()}
        mode = CameraMode.of(file.camera, conditions[row])
        found[view.matcher.id, file.watch].append(_Picture(file.watch, own, mode, qualities[row]))
    return found
