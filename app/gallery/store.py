"""The gallery's SQL: what a transaction can read, and what it can change."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from app.errors import NotFoundError
from app.gallery import schema
from app.gallery.records import Entry, Selection, Sighting
from app.gallery.schema import sightings
from models.arrays import Floats
from models.embedding import Embedding, Embeddings

_VECTOR, _CODE = np.dtype("<f4"), np.dtype("i1")


class Snapshot:
    """The gallery at one moment. Every list is in order of id."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def bundle_id(self) -> str | None:
        """The bundle that made the embeddings, or None in a new gallery."""
        id: str | None = self._connection.scalar(select(schema.bundles.c.id))
        return id

    def cameras(self) -> dict[str, int]:
        """How many sightings each camera has, in order of name."""
        camera = sightings.c.camera
        query = select(camera, func.count()).group_by(camera).order_by(camera)
        return dict(self._connection.execute(query).all())

    def count(self, selection: Selection) -> int:
        """How many sightings are selected."""
        query = select(func.count()).select_from(sightings).where(*_conditions(selection))
        return self._connection.execute(query).scalar_one()

    def ids(self, selection: Selection) -> list[int]:
        """The selected sightings' ids."""
        query = select(sightings.c.id).where(*_conditions(selection)).order_by(sightings.c.id)
        return list(self._connection.scalars(query))

    def page(self, selection: Selection, *, after: int, limit: int) -> list[Sighting]:
        """The first selected sightings whose ids are above `after`."""
        return self._sightings(sightings.c.id > after, *_conditions(selection), limit=limit)

    def batches(self, size: int) -> Iterator[list[Sighting]]:
        """Every sighting, a few at a time."""
        after = 0
        while batch := self.page(Selection(), after=after, limit=size):
            yield batch
            after = batch[-1].id

    def sighting(self, id: int) -> Sighting:
        """One sighting, which must exist."""
        if found := self.sightings([id]):
            return found[0]
        raise NotFoundError(f"there is no sighting {id}")

    def sightings(self, ids: Sequence[int]) -> list[Sighting]:
        """Those of the sightings that exist."""
        return self._sightings(sightings.c.id.in_(ids))

    def by_key(self, camera: str, keys: Sequence[str]) -> list[Sighting]:
        """The camera's sightings that have one of the keys."""
        return self._sightings(sightings.c.camera == camera, sightings.c.key.in_(keys))

    def erased(self, camera: str, keys: Sequence[str]) -> list[str]:
        """Those of the camera's keys whose sightings were deleted."""
        digests = {_digest(camera, key): key for key in keys}
        column = schema.erased_keys.c.digest
        found = set(self._connection.scalars(select(column).where(column.in_(digests))))
        return [key for digest, key in digests.items() if digest in found]

    def image(self, sighting: Sighting) -> bytes:
        """The file in which a sighting's crop is kept."""
        query = select(schema.crops.c.image).where(schema.crops.c.id == sighting.id)
        return bytes(self._connection.execute(query).scalar_one())

    def vectors(self, ids: Sequence[int], method: str) -> Floats:
        """One method's (n, d) vectors of one or more sightings."""
        return self._matrix(ids, method, "vector", _VECTOR)

    def embeddings(self, ids: Sequence[int], methods: Iterable[str]) -> Embeddings:
        """The methods' vectors and codes of one or more sightings."""
        return {
            method: Embedding(self.vectors(ids, method), self._matrix(ids, method, "code", _CODE))
            for method in methods
        }

    def _sightings(self, *where: ColumnElement[bool], limit: int | None = None) -> list[Sighting]:
        query = select(sightings).where(*where).order_by(sightings.c.id).limit(limit)
        return [Sighting.model_validate(row) for row in self._connection.execute(query)]

    def _matrix(
        self, ids: Sequence[int], method: str, column: str, dtype: DTypeLike
    ) -> NDArray[Any]:
        table = schema.embeddings.c
        query = select(table[column]).where(table.id.in_(ids), table.method == method)
        data = bytearray().join(self._connection.scalars(query.order_by(table.id)))
        return np.frombuffer(data, dtype).reshape(len(ids), -1)


class Transaction(Snapshot):
    """A snapshot that can be changed."""

    def set_bundle_id(self, id: str) -> None:
        """Record which bundle makes the embeddings."""
        self._connection.execute(delete(schema.bundles))
        self._connection.execute(insert(schema.bundles), {"id": id})

    def insert(
        self, camera: str, entries: Sequence[Entry], images: Sequence[bytes], embeddings: Embeddings
    ) -> list[Sighting]:
        """Add one sighting for each entry, image and row of the embeddings."""
        rows = self._connection.execute(
            insert(sightings).returning(sightings, sort_by_parameter_order=True),
            [
                {
                    "camera": camera,
                    "person": entry.person,
                    "track": entry.track,
                    "captured_at": entry.captured_at,
                    "key": entry.key,
                }
                for entry in entries
            ],
        )
        added = [Sighting.model_validate(row) for row in rows]
        self._connection.execute(
            insert(schema.crops),
            [{"id": one.id, "image": image} for one, image in zip(added, images, strict=True)],
        )
        self._connection.execute(
            insert(schema.embeddings),
            [
                {
                    "id": sighting.id,
                    "method": method,
                    "vector": embedding.vectors[row].astype(_VECTOR).tobytes(),
                    "code": embedding.codes[row].astype(_CODE).tobytes(),
                }
                for row, sighting in enumerate(added)
                for method, embedding in embeddings.items()
            ],
        )
        return added

    def label(self, id: int, labels: Mapping[str, str | None]) -> None:
        """Set a sighting's person, its track, or both."""
        self._connection.execute(update(sightings).where(sightings.c.id == id).values(**labels))

    def delete(self, selection: Selection) -> list[int]:
        """Delete sightings with all they own, keep their keys' hashes, and return their ids."""
        statement = delete(sightings).where(*_conditions(selection))
        columns = sightings.c.id, sightings.c.camera, sightings.c.key
        rows = self._connection.execute(statement.returning(*columns)).all()
        if digests := [{"digest": _digest(camera, key)} for _, camera, key in rows if key]:
            self._connection.execute(insert(schema.erased_keys), digests)
        return [row.id for row in rows]


def _conditions(selection: Selection) -> Iterator[ColumnElement[bool]]:
    for name, value in selection.labels().items():
        yield sightings.c[name] == value
    window = selection.window
    if window.cameras:
        yield sightings.c.camera.in_(window.cameras)
    if window.since:
        yield sightings.c.captured_at >= window.since
    if window.until:
        yield sightings.c.captured_at < window.until


def _digest(camera: str, key: str) -> bytes:
    return hashlib.sha256(f"{camera}\0{key}".encode()).digest()  # No name holds a NUL.
