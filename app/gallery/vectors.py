"""One bundle's stored vectors, as sound ones. What is damaged or missing is made anew."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from app.store import candidates, embeddings, sightings, tracks
from app.store.candidates import Mates, SightingRow, TrackRow
from app.store.database import Connection
from app.store.embeddings import Blob, Shelf, Stored, modes_of
from models.arrays import Bools, Ints, group_means
from models.bundle import Bundle
from models.crops import Crop, decode
from models.embedding import Embedding, Embeddings
from models.errors import CropError

_log = logging.getLogger(__name__)


class Vectors:
    """Each read gives raw vectors, in order of id. It leaves out what cannot be made anew."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.shelf = bundle, Shelf(bundle)
        self.damaged: set[int] = set()
        """Sightings whose stored vectors were found damaged. A job stores them anew."""
        self.unpooled: set[int] = set()
        """Likewise, tracks whose vector was found damaged or missing."""

    def read(self, connection: Connection, ids: Collection[int]) -> Stored:
        """The sightings that exist."""
        stored, sound = self.shelf.read(connection, ids)
        return stored if sound.all() else _only(stored, self._embed(connection, stored, sound))

    def of_sightings(
        self, connection: Connection, ids: Collection[int], *, pooled: bool = False
    ) -> tuple[list[SightingRow], Stored]:
        """The same, with all that is known of each. `pooled` makes them fit for `as_tracks`."""
        rows = candidates.of_sightings(connection, self.shelf.id, ids, pooled=pooled)
        stored, sound = self._decode(rows, [(one.id, one.data, one.checksum) for one in rows])
        if sound.all():
            return rows, stored
        kept = self._embed(connection, stored, sound)
        return [rows[at] for at in np.flatnonzero(kept)], _only(stored, kept)

    def as_tracks(self, connection: Connection, rows: Sequence[SightingRow]) -> Embeddings:
        """The vectors of some sightings' tracks, each of which has several."""
        blobs = [(one.track_id, one.pooled, one.pooled_checksum) for one in rows]
        embedded, sound = self.shelf.decode(blobs)
        if not sound.all():
            self._pool_anew(connection, np.array([one[0] for one in blobs]), embedded, sound)
        return embedded

    def of_tracks(
        self, connection: Connection, ids: Collection[int], mates: Mates | None = None
    ) -> tuple[list[TrackRow], Stored]:
        """The tracks that exist, with all that is known of each."""
        rows = candidates.of_tracks(connection, self.shelf.id, ids, mates)
        stored, sound = self._decode(rows, [(r.owner, r.data, r.checksum) for r in rows])
        if sound.all():
            return rows, stored
        kept = self._pool_anew(connection, stored.ids, stored.embeddings, sound)
        return [rows[at] for at in np.flatnonzero(kept)], _only(stored, kept)

    def pool(self, connection: Connection, track_ids: Collection[int]) -> None:
        """Replace the vectors of tracks whose sightings have changed. A lone one needs none."""
        if track_ids:
            embeddings.remove_pooled(connection, track_ids)
            ids, means = self._means(connection, track_ids, fewest=2)
            if ids:
                self.shelf.add_pooled(connection, ids, means)

    def _decode(
        self, rows: Sequence[SightingRow | TrackRow], blobs: Sequence[Blob]
    ) -> tuple[Stored, Bools]:
        embedded, sound = self.shelf.decode(blobs)
        ids, times = np.array([(one.id, one.first) for one in rows], np.int64).reshape(-1, 2).T
        modes = modes_of((one.camera for one in rows), (one.grey for one in rows))
        return Stored(ids, times, modes, embedded), sound

    def _embed(self, connection: Connection, stored: Stored, sound: Bools) -> Bools:
        """Fill in the other rows from their crops, and say which are sound now."""
        rows = {int(stored.ids[row]): row for row in np.flatnonzero(~sound).tolist()}
        reach = embeddings.reach(connection, self.shelf.id)  # A switch has yet to embed the rest.
        if new := sorted({id for id in rows if id <= reach} - self.damaged):
            _log.warning("The embeddings of sightings %s are damaged, and are made anew.", new)
        self.damaged.update(new)
        for id, crop in crops(connection, rows).items():
            for name, one in self.bundle.embed([crop], [stored.modes[rows[id]].camera]).items():
                stored.embeddings[name].vectors[rows[id]] = one.vectors[0]
            sound[rows[id]] = True
        return sound

    def _pool_anew(
        self, connection: Connection, ids: Ints, embedded: Embeddings, sound: Bools
    ) -> Bools:
        """The same for tracks, from their sightings."""
        pooled, means = self._means(connection, lacking := ids[~sound].tolist())
        self.unpooled.update(lacking)
        rows = np.flatnonzero(np.isin(ids, pooled))
        for name, one in means.items():
            embedded[name].vectors[rows] = one.vectors[np.searchsorted(pooled, ids[rows])]
        sound[rows] = True
        return sound

    def _means(
        self, connection: Connection, track_ids: Collection[int], fewest: int = 1
    ) -> tuple[list[int], Embeddings]:
        members = tracks.members(connection, track_ids, tracks.POOLED)
        owner = {id: track for track, own in members.items() if len(own) >= fewest for id in own}
        stored = self.read(connection, owner)
        owners = np.array([owner[id] for id in stored.ids.tolist()], int)
        means = group_means(owners, *(one.vectors for one in stored.embeddings.values()))
        rounded = (Embedding(one.astype(np.float16).astype(np.float32)) for one in means)
        return np.unique(owners).tolist(), dict(zip(stored.embeddings, rounded, strict=True))


def crops(connection: Connection, ids: Collection[int]) -> dict[int, Crop]:
    """The kept crops of those sightings that exist, less any that are damaged."""
    found = {}
    for id, file in sorted(sightings.files(connection, ids).items()):
        with suppress(CropError):
            found[id] = decode(file)
    return found


def _only(stored: Stored, kept: Bools) -> Stored:
    return stored.only(np.flatnonzero(kept))
