"""Sightings' vectors, and tracks' pooled vectors, by each bundle that has made them.

A bundle always has those of every sighting up to some id, so that one number tells how far a
re-embedding has come.
"""

import zlib
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import faiss
import numpy as np
from sqlalchemy import Connection, Select, bindparam, delete, func, insert, select, update

from app.store.tables import sightings, track_vectors, tracks, vectors
from models.adaptation import CameraMode
from models.arrays import Bools, Ints
from models.bundle import Bundle
from models.embedding import Embedding, Embeddings, take

_LENGTH_TOLERANCE = 1e-3  # Rounding to 16 bits changes a vector's length by far less.


class Stored(NamedTuple):
    """Sightings or tracks, each with its row of the embeddings."""

    ids: Ints
    microseconds: Ints
    modes: list[CameraMode]
    embeddings: Embeddings

    def only(self, rows: Ints) -> "Stored":
        """Some of the rows."""
        modes = [self.modes[row] for row in rows.tolist()]
        return Stored(self.ids[rows], self.microseconds[rows], modes, take(self.embeddings, rows))


Blob = tuple[int, bytes | None, int | None]
"""The id from which a checksum starts, a stored vector if there is one, and that checksum."""

_VECTORS = (
    select(*sightings.c["id", "captured_at", "camera", "grey"], *vectors.c["data", "checksum"])
    .outerjoin(
        vectors, (vectors.c.id == sightings.c.id) & (vectors.c.bundle == bindparam("bundle"))
    )
    .where(sightings.c.id.in_(bindparam("ids")))
    .execution_options(bulky=True)
)


def fetch(connection: Connection, query: Select[*tuple[Any, ...]], **given: object) -> list[Any]:
    """Rows as the driver gives them, which is quickest, in order of their first column."""
    with connection.execute(query, given) as result:  # The database would copy blobs to sort them.
        return sorted(result.cursor.fetchall(), key=itemgetter(0))


class Shelf:
    """One bundle's embeddings. A row holds every method's values end to end, and a checksum."""

    def __init__(self, bundle: Bundle) -> None:
        self.id, self._methods = bundle.manifest.id, bundle.methods
        ends = [*accumulate((one.dimensions for one in bundle.methods.values()), initial=0)]
        self._spans = dict(zip(bundle.methods, pairwise(ends), strict=True))
        # FAISS widens float16 with vector instructions, many times faster than NumPy.
        self._halves = faiss.ScalarQuantizer(ends[-1], faiss.ScalarQuantizer.QT_fp16)

    def read(self, connection: Connection, ids: Collection[int]) -> tuple[Stored, Bools]:
        """The sightings that exist, in order of id, and which of their vectors are sound."""
        rows = fetch(connection, _VECTORS, ids=list(ids), bundle=self.id)
        found, times, cameras, greys, data, checksums = list(zip(*rows, strict=True)) or [()] * 6
        embedded, sound = self.decode([*zip(found, data, checksums, strict=True)])
        own = np.array(found, np.int64), np.array(times, np.int64)
        return Stored(*own, modes_of(cameras, greys), embedded), sound

    def decode(self, blobs: Sequence[Blob]) -> tuple[Embeddings, Bools]:
        """Return the vectors, and which are sound. The rest are zeros."""
        zeros = bytes(size := self._halves.code_size)
        kept = [
            data if data and len(data) == size and due in (None, zlib.crc32(data, id)) else zeros
            for id, data, due in blobs
        ]
        faiss.omp_set_num_threads(1)  # Applies to this thread. The pool already fills the cores.
        values = self._halves.decode(np.frombuffer(b"".join(kept), np.uint8).reshape(-1, size))
        embedded = {name: Embedding(values[:, a:b]) for name, (a, b) in self._spans.items()}
        sound = np.array([data is not zeros for data in kept], bool)
        if old := [row for row, (_, data, due) in enumerate(blobs) if data and due is None]:
            sound[old] &= self._whole_lengths(take(embedded, old))
        return embedded, sound

    def add(self, connection: Connection, ids: Sequence[int], embedded: Embeddings) -> None:
        """Store one row of the embeddings for each of one or more sightings."""
        connection.execute(insert(vectors), self._rows(ids, embedded))

    def replace(self, connection: Connection, ids: Sequence[int], embedded: Embeddings) -> None:
        """Overwrite the rows of those sightings that still exist."""
        rows = [{"own": row.pop("id"), **row} for row in self._rows(ids, embedded)]
        own = vectors.c.id == bindparam("own"), vectors.c.bundle == self.id
        connection.execute(update(vectors).where(*own), rows)

    def add_pooled(self, connection: Connection, ids: Sequence[int], pooled: Embeddings) -> None:
        """Store the vector of each of one or more tracks."""
        connection.execute(insert(track_vectors), self._rows(ids, pooled))

    def _rows(self, ids: Sequence[int], embedded: Embeddings) -> list[dict[str, Any]]:
        matrix = np.hstack([embedded[name].vectors for name in self._spans]).astype("<f2")
        return [
            {"id": id, "bundle": self.id, "data": data, "checksum": zlib.crc32(data, id)}
            for id, data in zip(ids, map(np.ndarray.tobytes, matrix), strict=True)
        ]

    def _whole_lengths(self, embedded: Embeddings) -> Bools:
        """Vectors stored before there were checksums still have a length that damage alters."""
        with np.errstate(all="ignore"):
            errors = [
                np.linalg.norm(self._methods[name].normalise(one.vectors) - one.vectors, axis=1)
                / np.linalg.norm(one.vectors, axis=1)
                for name, one in embedded.items()
            ]
        return np.asarray(np.max(errors, axis=0) < _LENGTH_TOLERANCE)


def modes_of(cameras: Iterable[str], greys: Iterable[bool]) -> list[CameraMode]:
    """The camera mode of each row."""
    places = list(zip(cameras, greys, strict=True))
    modes = {place: CameraMode(place[0], bool(place[1])) for place in set(places)}
    return [modes[place] for place in places]


def ids(connection: Connection, bundle_id: str, after: int, most: int) -> list[int]:
    """The next sightings after an id that a bundle has embedded."""
    query = select(vectors.c.id).where(vectors.c.bundle == bundle_id, vectors.c.id > after)
    return list(connection.scalars(query.order_by(vectors.c.id).limit(most)).all())


def reach(connection: Connection, bundle_id: str) -> int:
    """The highest id that a bundle has embedded, or 0."""
    query = select(func.max(vectors.c.id)).where(vectors.c.bundle == bundle_id)
    return connection.scalar(query) or 0


def count(connection: Connection, bundle_id: str) -> int:
    """How many sightings a bundle has embedded."""
    query = select(func.count()).select_from(vectors).where(vectors.c.bundle == bundle_id)
    return connection.execute(query).scalar_one()


def remove_last(connection: Connection, bundle_id: str, most: int) -> None:
    """Delete some of a bundle's embeddings, from the highest id down."""
    query = select(vectors.c.id).where(vectors.c.bundle == bundle_id).order_by(vectors.c.id.desc())
    last = connection.scalars(query.limit(most)).all()
    owners = select(sightings.c.track_id).where(sightings.c.id.in_(last))
    for table, own in ((vectors, last), (track_vectors, owners)):
        connection.execute(delete(table).where(table.c.id.in_(own), table.c.bundle == bundle_id))


def unpooled(connection: Connection, bundle_id: str, after: int, most: int) -> list[int]:
    """The next tracks of several sightings for which a bundle has no vector."""
    own = (track_vectors.c.id == tracks.c.id) & (track_vectors.c.bundle == bundle_id)
    lacking = tracks.c.id > after, tracks.c.sightings > 1, track_vectors.c.id.is_(None)
    query = select(tracks.c.id).outerjoin(track_vectors, own).where(*lacking)
    return list(connection.scalars(query.order_by(tracks.c.id).limit(most)))


def remove_pooled(connection: Connection, track_ids: Collection[int]) -> None:
    """Delete the tracks' vectors by every bundle."""
    connection.execute(delete(track_vectors).where(track_vectors.c.id.in_(track_ids)))
