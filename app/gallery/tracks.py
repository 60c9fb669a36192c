"""Stored tracks in the form that `models.site` takes."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from app.errors import BusyError
from app.gallery.gallery import Gallery, View
from app.store import evidence
from app.store.database import Connection, Record
from models.arrays import Ints
from models.embedding import join
from models.parallel import batches
from models.site.tracks import NOBODY, Tracks

_READ_AT_ONCE = 1024


class Found(NamedTuple):
    """Those of some tracks that exist, in order of id."""

    ids: Ints
    tracks: Tracks


def read_tracks(view: View, ids: Collection[int]) -> Found:
    """Raw tracks, with times only where the caller gave them."""
    return _read(view, lambda: nullcontext(view), ids)


def read_many_tracks(gallery: Gallery, view: View, ids: Collection[int]) -> Found:
    """The same in brief transactions, with the matcher of a view that has ended.

    Raises:
        BusyError: That matcher's bundle is no longer in use.
    """
    return _read(view, gallery.view, ids)


def read_sightings(connection: Connection, ids: Sequence[int]) -> tuple[Ints, Tracks]:
    """Sightings in the order given, with no vectors. Each has its track's id and times.

    One that no longer exists has no time.
    """
    facts = evidence.of_sightings(connection, ids)
    return _assemble([facts.get(id, (0, "", None, False, 0, 0, "")) for id in ids])


def person_number(name: str | None) -> int:
    """What stands for a person in `Tracks.people`, the same in every call."""
    return _number(name) if name else NOBODY


def _read(
    view: View, begin: Callable[[], AbstractContextManager[View]], ids: Collection[int]
) -> Found:
    matcher, wanted = view.matcher, sorted(ids)
    parts, rows, footage, rejected = [], [], [], list[Record]()
    for batch in batches(len(wanted) or 1, _READ_AT_ONCE):
        with begin() as (connection, current, _):
            if current is not view.matcher and not matcher.pending(connection):
                raise BusyError("the bundle has been switched")
            stored = matcher.tracks(connection, wanted[batch])
            own = stored.ids.tolist()
            facts = evidence.of_tracks(connection, own)
            qualities = evidence.qualities(connection, own)
            rejected += evidence.rejected(connection, own)
        parts.append(stored.embeddings)
        for id, mode in zip(own, stored.modes, strict=True):
            _, person, timed, first, last, recording, *offsets = facts[id]
            rows.append((id, mode.camera, person, timed, first, last, qualities[id]))
            footage.append((_number(recording) if recording and not timed else None, *offsets))
    found, tracks = _assemble(rows)
    pairs, filmed = _among(found.tolist(), rejected), np.array(footage, float).reshape(-1, 3)
    return Found(found, replace(tracks, embeddings=join(parts), rejected=pairs, footage=filmed))


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6])


def _among(ids: Sequence[int], pairs: Iterable[Record]) -> list[tuple[int, int]]:
    place = {id: row for row, id in enumerate(ids)}
    return [(place[a], place[b]) for a, b in pairs if b in place and a != b]


def _assemble(rows: Sequence[Sequence[Any]]) -> tuple[Ints, Tracks]:
    ids, cameras, persons, timed, first, last, qualities = list(zip(*rows, strict=True)) or [()] * 7
    starts, ends = np.where(np.array(timed, bool), np.array([first, last]) / 1e6, np.nan)
    people = np.array(list(map(person_number, persons)), np.int64)
    tracks = Tracks({}, np.array(cameras, str), starts, ends, np.array(qualities, str), people)
    return np.array(ids, np.int64), tracks
