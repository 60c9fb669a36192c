"""Hashes of what was deleted, so that a repeated import cannot undo an erasure."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from app.store.tables import Record, erased_keys, erased_tracks
from app.store.tracks import SILENCE


def key_digest(camera: str, key: str) -> bytes:
    """What stands for a camera's key, both before and after its sighting is deleted."""
    return _digest(camera, key)


def remember_keys(connection: Connection, sightings: Iterable[Record], *, expired: bool) -> None:
    """Bar deleted sightings' keys: for good, or if they expired, unless their time is corrected."""
    times = {one.key_digest: one.captured_at if expired else None for one in sightings if one.key}
    if times:
        connection.execute(delete(erased_keys).where(erased_keys.c.digest.in_(times)))
        rows = [{"digest": digest, "captured_at": time} for digest, time in times.items()]
        connection.execute(insert(erased_keys), rows)


def remember_tracks(connection: Connection, tracks: Iterable[Record]) -> None:
    """Bar other crops of each pass: around its time, and at any time from its recording."""
    rows = []
    for one in tracks:
        if one.name:
            span = {"first_seen": one.first_seen, "last_seen": one.last_seen}
            rows.append({"digest": _digest(one.camera, one.name), **span})
        if one.name and one.recording:
            always = dict.fromkeys(("first_seen", "last_seen"))
            rows.append({"digest": _digest(one.camera, one.name, one.recording), **always})
    if rows:
        connection.execute(insert(erased_tracks), rows)


def erased(connection: Connection, camera: str, keys: Iterable[str]) -> list[str]:
    """Those of the camera's keys that are barred for good."""
    digests = {key_digest(camera, key): key for key in keys}
    query = select(erased_keys.c.digest).where(erased_keys.c.captured_at.is_(None))
    found = set(connection.scalars(query.where(erased_keys.c.digest.in_(digests))))
    return [key for digest, key in digests.items() if digest in found]


def barred(connection: Connection, camera: str, rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys of those new sightings, each with a key, that would bring back a deleted one."""
    keys = [key_digest(camera, row["key"]) for row in rows]
    query = select(erased_keys).where(erased_keys.c.digest.in_(keys))
    times = {one.digest: one.captured_at for one in connection.execute(query)}
    names = [
        [_digest(camera, row["track"], *more) for more in ([], [row["recording"] or ""])]
        if row["track"]
        else []
        for row in rows
    ]
    passes = defaultdict(list)
    if digests := {digest for own in names for digest in own}:
        query = select(erased_tracks).where(erased_tracks.c.digest.in_(digests))
        for one in connection.execute(query):
            passes[one.digest].append(one)

    def returns(row: Mapping[str, Any], key: bytes, own: list[bytes]) -> bool:
        time = row["captured_at"]
        if key in times and not (row["timed"] and times[key] not in (None, time)):
            return True
        return any(
            one.first_seen is None or max(one.first_seen - time, time - one.last_seen) <= SILENCE
            for digest in own
            for one in passes[digest]
        )

    return [each[0]["key"] for each in zip(rows, keys, names, strict=True) if returns(*each)]


def _digest(*names: str) -> bytes:
    return hashlib.sha256("\0".join(names).encode()).digest()  # No name holds a NUL.
