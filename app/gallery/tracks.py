"""Stored tracks in the form that `models.site` takes."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.errors import BusyError
from app.gallery.gallery import Gallery, View
from app.store import bundles
from app.store.candidates import SightingRow, TrackRow
from models.arrays import Ints
from models.embedding import Embeddings, join
from models.parallel import batches
from models.site.tracks import NOBODY, Tracks

_READ_AT_ONCE = 1024


class Found(NamedTuple):
    """Those of some tracks that exist, in order of id."""

    ids: Ints
    tracks: Tracks

    @classmethod
    def of(cls, rows: Sequence[TrackRow], raw: Embeddings) -> "Found":
        """From rows of the store, and their vectors."""
        place = {one.id: row for row, one in enumerate(rows)}
        rejected = [
            (row, place[other])
            for row, one in enumerate(rows)
            if one.rejected
            for other in map(int, one.rejected.split(","))
            if other in place and other != one.id
        ]
        footage = [
            (_number(one.recording), one.first_offset, one.last_offset)
            if one.recording and not one.timed
            else (None, None, None)
            for one in rows
        ]
        tracks = replace(
            seen(rows, raw),
            people=np.array([person_number(one.person) for one in rows], np.int64),
            rejected=rejected,
            footage=np.array(footage, float).reshape(-1, 3),
        )
        return cls(np.array([*place], np.int64), tracks)


def seen(rows: Sequence[SightingRow | TrackRow], embeddings: Embeddings) -> Tracks:
    """Where and when each was: by its track's times, and only if the caller gave those."""
    times = [(one.first, one.last) if one.timed else (None, None) for one in rows]
    first, last = np.array(times, float).reshape(-1, 2).T / 1e6
    cameras, qualities = [one.camera for one in rows], [one.quality for one in rows]
    nobody = np.full(len(rows), NOBODY)
    return Tracks(embeddings, np.array(cameras, str), first, last, np.array(qualities, str), nobody)


def read_tracks(view: View, ids: Collection[int]) -> Found:
    """Raw tracks."""
    rows, stored = view.matcher.vectors.of_tracks(view.connection, ids)
    return Found.of(rows, stored.embeddings)


def read_many_tracks(gallery: Gallery, view: View, ids: Collection[int]) -> Found:
    """The same in brief transactions, with the matcher of a view that has ended.

    Raises:
        BusyError: That matcher's bundle is no longer in use.
    """
    matcher, wanted, rows, parts = view.matcher, sorted(ids), list[TrackRow](), []
    for batch in batches(len(wanted) or 1, _READ_AT_ONCE):
        with gallery.view() as (connection, current, _):
            if current is not matcher and bundles.roles(connection).pending != matcher.id:
                raise BusyError("the bundle has been switched")
            some, stored = matcher.vectors.of_tracks(connection, wanted[batch])
        rows += [one._replace(data=None) for one in some]
        parts.append(stored.embeddings)
    return Found.of(rows, join(parts))


def person_number(name: str | None) -> int:
    """What stands for a person in `Tracks.people`, the same in every call."""
    return _number(name) if name else NOBODY


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6])
