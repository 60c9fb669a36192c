"""Hashes of deleted sightings' keys, so that a repeated import cannot undo an erasure."""

import hashlib
from collections.abc import Iterable

from sqlalchemy import Connection, insert, select

from app.storage.schema import erased_keys


def remember(connection: Connection, keys: Iterable[tuple[str, str]]) -> None:
    """Record keys, each given after its camera."""
    if rows := [{"digest": _digest(camera, key)} for camera, key in keys]:
        connection.execute(insert(erased_keys), rows)


def among(connection: Connection, camera: str, keys: Iterable[str]) -> list[str]:
    """Those of the camera's keys whose sightings were deleted."""
    digests = {_digest(camera, key): key for key in keys}
    found = set(connection.scalars(select(erased_keys).where(erased_keys.c.digest.in_(digests))))
    return [key for digest, key in digests.items() if digest in found]


def _digest(camera: str, key: str) -> bytes:
    return hashlib.sha256(f"{camera}\0{key}".encode()).digest()  # No name holds a NUL.
