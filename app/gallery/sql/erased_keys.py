"""Hashes of deleted sightings' keys, so that a repeated import cannot undo an erasure."""

import hashlib
from collections.abc import Iterable

from sqlalchemy import Connection, insert, select

from app.store.schema import erased_keys


def remember(connection: Connection, digests: Iterable[bytes]) -> None:
    """Record keys, by their digests."""
    if rows := [{"digest": digest} for digest in digests]:
        connection.execute(insert(erased_keys), rows)


def among(connection: Connection, camera: str, keys: Iterable[str]) -> list[str]:
    """Those of the camera's keys whose sightings were deleted."""
    digests = {key_digest(camera, key): key for key in keys}
    found = set(connection.scalars(select(erased_keys).where(erased_keys.c.digest.in_(digests))))
    return [key for digest, key in digests.items() if digest in found]


def key_digest(camera: str, key: str) -> bytes:
    """What stands for a camera's key, both before and after its sighting is deleted."""
    return hashlib.sha256(f"{camera}\0{key}".encode()).digest()  # No name holds a NUL.
