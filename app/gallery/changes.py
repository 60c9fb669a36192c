"""Labelling and deleting sightings. Many take several transactions, with enrolment between."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from app.errors import ConflictError, NotFoundError
from app.gallery.gallery import Gallery
from app.gallery.reconciling import reconcile_sightings
from app.gallery.watches import describe, orphan, resembling
from app.monitoring import stage
from app.schemas import Action, Erasure
from app.store import audit, cameras, erasures, names, sightings, sites, tracks, watches
from app.store.audit import Event
from app.store.database import Connection
from app.store.selection import Selection
from models.parallel import batches

LABELLED_AT_ONCE, ERASED_AT_ONCE = 10_000, 500


class Reason(Enum):
    """Why sightings go, which decides whether they may be enrolled again."""

    ERASED = auto()
    EXPIRED = auto()
    MISTAKEN = auto()


class Counted(NamedTuple):
    """What a caller was told of a selection. A change is refused if that is no longer so."""

    max_total: int | None = None
    digest: str | None = None
    latecomers: bool = False
    """Whether the crops that have since joined the counted tracks are meant too."""


_Batch = Callable[[Connection], Sequence[int]]
_UNCOUNTED = Counted()


def label(
    gallery: Gallery,
    selection: Selection,
    labels: Mapping[str, str | None],
    key: str | None,
    counted: Counted = _UNCOUNTED,
) -> None:
    """Set or clear the person or track of the selected sightings. There must be at least one."""
    with gallery.database.read() as connection:
        parts = _batches(connection, selection, counted, LABELLED_AT_ONCE)
    if not parts:
        raise NotFoundError(f"there is no sighting with {selection}")
    if not labels:
        return
    old, new = selection.person, labels.get("person")
    if old and new and len(labels) == 1 and selection == Selection(person=old):
        rename(gallery, old, new, True, key)  # In parts, it would split the person first.
        return
    for part in parts:
        with gallery.change() as (connection, matcher, _):
            ids = part(connection)
            if "track" in labels:
                matcher.vectors.pool(
                    connection, sightings.set_track(connection, ids, labels["track"])
                )
            if "person" in labels:
                sightings.set_person(connection, ids, labels["person"], key)
            _log_labels(gallery, connection, ids, key)
    gallery.changed()
    gallery.database.scrub()


def rename(gallery: Gallery, old: str, new: str, merge: bool, key: str | None) -> None:
    """Give a person another name. Two persons become one only if that is asked for."""
    with gallery.database.write() as connection:
        known, taken = (sightings.ids(connection, Selection(person=one), 1) for one in (old, new))
        if not known:
            raise NotFoundError(f"there is no person {old!r}")
        if taken and old != new and not merge:
            raise ConflictError(f"there is already a person {new!r}; to join the two, ask to merge")
        if old != new:
            _log_labels(gallery, connection, names.rename(connection, old, new, key), key)
    gallery.changed()
    gallery.database.scrub()


def _log_labels(
    gallery: Gallery, connection: Connection, ids: Sequence[int], key: str | None
) -> None:
    if ids:
        reconcile_sightings(connection, ids)
        gallery.audit(connection, Action.LABEL, key, ids)


def preview(gallery: Gallery, selection: Selection, key: str | None) -> Erasure:
    """What an erasure would take, and the picture watches that it would leave."""
    alike = resembling(gallery, selection)
    with gallery.database.read() as connection:
        ids, last = _unambiguous(connection, selection), sightings.last_id(connection)
        lost = describe(gallery, connection, watches.lost_with(connection, set(ids)))
        left = describe(gallery, connection, alike)
    gallery.disclose(Action.LIST, key, [one.sighting for one in lost if one.sighting])
    return Erasure(
        total=len(ids),
        max_id=last if selection.max_id is None else min(last, selection.max_id),
        digest=_digest(ids),
        watches=lost,
        resembling=left,
    )


def erase(
    gallery: Gallery,
    selection: Selection,
    key: str | None,
    reason: Reason = Reason.ERASED,
    counted: Counted = _UNCOUNTED,
) -> int:
    """Delete the selected sightings from every file, and say how many watches lost their subject.

    There must be at least one sighting.
    """
    with gallery.database.read() as connection:
        parts = _batches(connection, selection, counted, ERASED_AT_ONCE)
        doomed = tracks.sizes(connection, selection)
    unseen = selection.person and reason is Reason.ERASED and not counted.digest  # No preview.
    if unseen and (alike := resembling(gallery, selection, surely=True)):
        with gallery.database.write() as connection:
            watches.mark_erased(connection, [one.id for one in alike])
    lost = sum(remove(gallery, part, key, reason, doomed) for part in parts)
    gallery.database.scrub()  # Even with no ids: this may repeat a call whose scrub failed.
    if not parts:
        raise NotFoundError(f"there is no sighting with {selection}")
    return lost


def remove(
    gallery: Gallery, part: _Batch, key: str | None, reason: Reason, doomed: Counter[int]
) -> int:
    """Delete sightings in one transaction, and say how many watches lost their subject.

    Their bytes linger until the next scrub. `doomed` counts down what each track has yet to lose,
    in this call and later ones.
    """
    action = Action.EXPIRE if reason is Reason.EXPIRED else Action.DELETE
    with stage("delete"), gallery.writer:
        with gallery.change() as (connection, matcher, _):
            sightings.hand_on(connection, ids := part(connection))
            for watch in (watching := watches.resting_on(connection, ids)):
                if reason is Reason.ERASED:
                    event = Event(action, key, matcher.id, [], f"watch:{watch.id}")
                    audit.append(connection, [event])
                else:
                    cause = "expired" if reason is Reason.EXPIRED else "was deleted"
                    orphan(gallery, connection, watch, key, cause)
            if not (rows := sightings.remove(connection, ids)):
                return 0
            removed, lost = [row.id for row in rows], Counter(row.track_id for row in rows)
            if reason is not Reason.MISTAKEN:
                erasures.remember_keys(connection, rows, expired=reason is Reason.EXPIRED)
            if reason is Reason.ERASED:
                before = tracks.by_id(connection, lost).values()
                ending = [t for t in before if max(doomed[t.id], lost[t.id]) >= t.sightings]
                erasures.remember_tracks(connection, ending)
            doomed.subtract(lost)
            tracks.refresh(connection, lost)
            matcher.vectors.pool(connection, lost)
            if len(cameras.sizes(connection, used := {row.camera for row in rows})) < len(used):
                sites.forget_cameras(connection)
            gallery.audit(connection, action, key, removed)
        with gallery.indexing():
            for one in filter(None, (matcher, gallery.successor)):
                one.index.remove(np.array(removed))
    return len(watching)


def _batches(
    connection: Connection, selection: Selection, counted: Counted, size: int
) -> list[_Batch]:
    """Each is read again when its turn comes, since crops arrive and other operators label."""
    ids, last = _unambiguous(connection, selection), sightings.last_id(connection)
    if counted.max_total is not None and len(ids) > counted.max_total:
        raise ConflictError(f"{len(ids):,} sightings pass the filters, which is over max_total")
    if counted.digest not in (None, _digest(ids)):
        raise ConflictError("other sightings pass the filters than were counted; count them again")
    if counted.latecomers:
        selection, last = replace(selection, max_id=None), selection.max_id or last
    elif counted.max_total is not None or counted.digest:
        selection = replace(selection, max_id=max(ids, default=0))
    return [
        partial(sightings.with_latecomers, selection=selection, some=ids[some], last=last)
        for some in batches(len(ids), size)
    ]


def _digest(ids: Collection[int]) -> str:
    return hashlib.sha256(repr(ids).encode()).hexdigest()[:32]


def _unambiguous(connection: Connection, selection: Selection) -> list[int]:
    """Trackers use their numbers again, so a name alone must not reach several people."""
    if selection.track and not (selection.since or selection.until):
        passes = tracks.by_id(connection, tracks.sizes(connection, selection)).values()
        if len(passes) > len({one.camera for one in passes}):
            some = [f"{one.id} at {one.first_seen:%Y-%m-%dT%H:%M:%SZ}" for one in passes][:5]
            raise ConflictError(
                f"the name {selection.track!r} has been used for {len(passes):,} tracks "
                f"({', '.join(some)}); give track_id, or since and until"
            )
    return sightings.ids(connection, selection)
