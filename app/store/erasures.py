"""Hashes of what was deleted, so that a repeated import cannot undo an erasure."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, insert, select

from app.store.tables import Record, erased_keys, erased_tracks, sightings
from app.store.tracks import SILENCE, recording_of

_PLACED = re.compile(r"([0-9a-f]{64})(/-?[0-9]+){5,}")
_PASSES = select(erased_tracks).where(erased_tracks.c.digest.in_(bindparam("digests")))
_ANY = select(
    exists().where(sightings.c.key_digest.in_(bindparam("keys")))
    | exists().where(erased_keys.c.digest.in_(bindparam("keys")))
    | exists().where(erased_tracks.c.digest.in_(bindparam("names")))
)


def key_digest(camera: str, key: str) -> bytes:
    """What stands for a camera's key, both before and after its sighting is deleted."""
    return _digest(camera, key)


def source_of(key: str | None) -> str | None:
    """The file's digest, if a key is that of a recording's crop: the digest, a frame and a box."""
    return placed[1] if (placed := _PLACED.fullmatch(key or "")) else None


def source_digest(source: str) -> bytes:
    """What stands for a recording's file once a crop of it is deleted."""
    return _digest(source)


def remember_keys(connection: Connection, deleted: Iterable[Record], *, expired: bool) -> None:
    """Bar deleted sightings' keys: for good, or if they expired, unless their time is corrected.

    Another tracker would give a recording's crops other keys, so their places are kept too.
    """
    rows = [
        {
            "digest": one.key_digest,
            "captured_at": one.captured_at if expired else None,
            "source": one.source and source_digest(one.source),
            "place": one.source and one.key.removeprefix(one.source),
            "track_id": one.source and one.track_id,
        }
        for one in deleted
        if one.key
    ]
    if rows:
        earlier = erased_keys.c.digest.in_([row["digest"] for row in rows])
        connection.execute(delete(erased_keys).where(earlier))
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


def any_known(connection: Connection, camera: str, rows: Sequence[Mapping[str, Any]]) -> bool:
    """Whether any new sighting's key is in use or erased, or its track's name is erased."""
    keys = [key_digest(camera, row["key"]) for row in rows if row["key"]]
    names = {one for row in rows if row["track"] for one in _track_digests(camera, row)}
    return bool((keys or names) and connection.scalar(_ANY, {"keys": keys, "names": list(names)}))


def barred(
    connection: Connection, camera: str, rows: Sequence[Mapping[str, Any]]
) -> tuple[list[str], list[str]]:
    """The keys and the tracks of those new sightings that would bring back what was deleted."""
    in_tracks = _in_erased_tracks(connection, camera, [row for row in rows if row["track"]])
    keys = {row["key"] for row in in_tracks}
    if keyed := {key_digest(camera, row["key"]): row for row in rows if row["key"]}:
        for one in connection.execute(select(erased_keys).where(erased_keys.c.digest.in_(keyed))):
            row = keyed[one.digest]
            if not row["timed"] or one.captured_at in (None, row["captured_at"]):
                keys.add(row["key"])
    at_fault = [row["key"] for row in keyed.values() if row["key"] in keys]
    return at_fault, sorted({row["track"] for row in in_tracks})


def _in_erased_tracks(
    connection: Connection, camera: str, rows: Sequence[Mapping[str, Any]]
) -> list[Mapping[str, Any]]:
    names, passes = [_track_digests(camera, row) for row in rows], defaultdict(list)
    if digests := {digest for own in names for digest in own}:
        for one in connection.execute(_PASSES, {"digests": list(digests)}):
            passes[one.digest].append(one)

    def covers(one: Record, time: datetime) -> bool:
        return one.first_seen is None or max(one.first_seen - time, time - one.last_seen) <= SILENCE

    return [
        row
        for row, own in zip(rows, names, strict=True)
        if any(covers(one, row["captured_at"]) for digest in own for one in passes[digest])
    ]


def _track_digests(camera: str, row: Mapping[str, Any]) -> list[bytes]:
    return [_digest(camera, row["track"], *more) for more in ([], [recording_of(row) or ""])]


def _digest(*names: str) -> bytes:
    return hashlib.sha256("\0".join(names).encode()).digest()  # No name holds a NUL.
