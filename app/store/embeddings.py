"""Sightings' vectors and codes, and tracks' pooled vectors, by each bundle that has made them.

A bundle always has those of every sighting up to some id, so that one number tells how far a
re-embedding has come.
"""

import zlib
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Select, Table, bindparam, delete, func, insert, select, update

from app.store.tables import codes, sightings, track_vectors, tracks, vectors
from models.adaptation import CameraMode
from models.arrays import Bools, Floats, Ints
from models.bundle import Bundle
from models.embedding import Embedding, Embeddings, join, take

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

    def beside(self, other: "Stored") -> "Stored":
        """These rows, and then the other's."""
        ids, times = (
            np.append(self.ids, other.ids),
            np.append(self.microseconds, other.microseconds),
        )
        return Stored(
            ids, times, self.modes + other.modes, join([self.embeddings, other.embeddings])
        )


def _reading(owner: Table, time: str, *blobs: Table) -> Select[Any]:
    query = select(*owner.c["id", time, "camera", "grey"]).where(owner.c.id.in_(bindparam("ids")))
    for table in blobs:
        own = (table.c.id == owner.c.id) & (table.c.bundle == bindparam("bundle"))
        query = query.outerjoin(table, own).add_columns(table.c.data, table.c.checksum)
    return query.execution_options(bulky=True)


_VECTORS = _reading(sightings, "captured_at", vectors)
_WITH_CODES = _reading(sightings, "captured_at", vectors, codes)
_POOLED = _reading(tracks, "first_seen", track_vectors)


class Shelf:
    """One bundle's embeddings. A row holds every method's values end to end, and a checksum.

    Each read gives those that exist, in order of id, and says which of them are sound.
    """

    def __init__(self, bundle: Bundle) -> None:
        self._id, self._methods = bundle.manifest.id, bundle.methods
        self._vectors = {name: method.dimensions for name, method in bundle.methods.items()}
        self._codes = {name: method.code_size for name, method in bundle.methods.items()}
        # FAISS widens float16 with vector instructions, many times faster than NumPy.
        width = sum(self._vectors.values())
        self._halves = faiss.ScalarQuantizer(width, faiss.ScalarQuantizer.QT_fp16)

    def read(
        self, connection: Connection, ids: Collection[int], *, with_codes: bool = False
    ) -> tuple[Stored, Bools]:
        """Sightings' vectors. Their codes are several times as large."""
        return self._read(connection, _WITH_CODES if with_codes else _VECTORS, ids)

    def read_pooled(self, connection: Connection, ids: Collection[int]) -> tuple[Stored, Bools]:
        """Tracks' vectors. A track that has none stored counts as unsound."""
        return self._read(connection, _POOLED, ids)

    def add(self, connection: Connection, ids: Sequence[int], embedded: Embeddings) -> None:
        """Store one row of the embeddings for each of one or more sightings."""
        for table in (vectors, codes):
            connection.execute(insert(table), self._rows(table, ids, embedded))

    def replace(self, connection: Connection, ids: Sequence[int], embedded: Embeddings) -> None:
        """Overwrite the rows of those sightings that still exist."""
        for table in (vectors, codes):
            rows = [{"own": row.pop("id"), **row} for row in self._rows(table, ids, embedded)]
            own = table.c.id == bindparam("own"), table.c.bundle == self._id
            connection.execute(update(table).where(*own), rows)

    def add_pooled(self, connection: Connection, ids: Sequence[int], pooled: Embeddings) -> None:
        """Store the vector of each of one or more tracks."""
        connection.execute(insert(track_vectors), self._rows(track_vectors, ids, pooled))

    def _rows(self, table: Table, ids: Sequence[int], embedded: Embeddings) -> list[dict[str, Any]]:
        if table is codes:
            matrix = np.hstack([embedded[name].codes for name in self._codes])
        else:
            matrix = np.hstack([embedded[name].vectors for name in self._vectors]).astype("<f2")
        return [
            {"id": id, "bundle": self._id, "data": data, "checksum": zlib.crc32(data, id)}
            for id, data in zip(ids, map(np.ndarray.tobytes, matrix), strict=True)
        ]

    def _read(
        self, connection: Connection, query: Select[Any], ids: Collection[int]
    ) -> tuple[Stored, Bools]:
        with connection.execute(query, {"ids": list(ids), "bundle": self._id}) as result:
            rows = result.cursor.fetchall()  # As the driver gives them: a start reads every one.
        rows = sorted(rows, key=itemgetter(0))  # The database would copy every blob to sort them.
        columns = list(zip(*rows, strict=True)) or [()] * len(query.selected_columns)
        found, times, cameras, greys, data, checksums, *coded = columns
        halves, sound = _checked(found, data, checksums, self._halves.code_size)
        faiss.omp_set_num_threads(1)  # Applies to this thread. The pool already fills the cores.
        values = _columns(self._halves.decode(halves), self._vectors)
        if None in checksums:
            sound &= self._whole_lengths(values) | [one is not None for one in checksums]
        details = dict.fromkeys(values, np.empty((len(rows), 0), np.int8))
        if coded:
            flat, intact = _checked(found, coded[0], coded[1], sum(self._codes.values()))
            details, sound = _columns(flat.view(np.int8), self._codes), sound & intact
        places = list(zip(cameras, greys, strict=True))
        modes = {place: CameraMode(place[0], bool(place[1])) for place in set(places)}
        embedded = {name: Embedding(values[name], details[name]) for name in values}
        own = np.array(found, np.int64), np.array(times, np.int64)
        return Stored(*own, [modes[place] for place in places], embedded), sound

    def _whole_lengths(self, values: Mapping[str, Floats]) -> Bools:
        """Vectors stored before there were checksums still have a length that damage alters."""
        with np.errstate(all="ignore"):
            errors = [
                np.linalg.norm(self._methods[name].normalise(own) - own, axis=1)
                / np.linalg.norm(own, axis=1)
                for name, own in values.items()
            ]
        return np.asarray(np.max(errors, axis=0) < _LENGTH_TOLERANCE)


def _checked(
    ids: Sequence[int], blobs: Sequence[bytes | None], checksums: Sequence[int | None], size: int
) -> tuple[NDArray[np.uint8], Bools]:
    """The blobs as an (n, size) matrix, with zeros for those that are missing or damaged."""
    zeros = bytes(size)
    kept = [
        data
        if data is not None and len(data) == size and due in (None, zlib.crc32(data, id))
        else None
        for id, data, due in zip(ids, blobs, checksums, strict=True)
    ]
    flat = np.frombuffer(bytearray().join([data or zeros for data in kept]), np.uint8)
    return flat.reshape(len(ids), size), np.array([data is not None for data in kept], bool)


def _columns(matrix: NDArray[Any], widths: Mapping[str, int]) -> dict[str, NDArray[Any]]:
    ends = accumulate(widths.values())
    return {
        method: np.ascontiguousarray(matrix[:, end - width : end])
        for (method, width), end in zip(widths.items(), ends, strict=True)
    }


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
    for table, own in ((vectors, last), (codes, last), (track_vectors, owners)):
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
