"""Labelling and deleting sightings. Many take several transactions, with enrolment between."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum, auto

import numpy as np

from app.errors import ConflictError, NotFoundError
from app.gallery.gallery import Gallery
from app.gallery.visits import reconcile
from app.monitoring import stage
from app.schemas import Action
from app.store import audit, cameras, erasures, sightings, sites, tracks, trainings, watches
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


def label(
    gallery: Gallery,
    selection: Selection,
    labels: Mapping[str, str | None],
    key: str | None,
    max_total: int | None = None,
) -> None:
    """Set or clear the person or track of the selected sightings. There must be at least one."""
    with gallery.database.read() as connection:
        ids = _unambiguous(connection, selection, max_total)
    if not ids:
        raise NotFoundError(f"there is no sighting with {selection}")
    if not labels:
        return
    for some in batches(len(ids), LABELLED_AT_ONCE):
        with gallery.change() as (connection, matcher, _):
            found, regrouped = sightings.label(connection, ids[some], labels)
            matcher.pool(connection, regrouped)
            if found:
                reconcile(connection, {t for t, _ in sightings.labels(connection, found).values()})
                gallery.audit(connection, Action.LABEL, key, found)
    gallery.changed()
    gallery.database.scrub()


def rename(gallery: Gallery, old: str, new: str, merge: bool, key: str | None) -> None:
    """Give a person another name. Two persons become one only if that is asked for."""
    with gallery.database.read() as connection:
        both = all(sightings.ids(connection, Selection(person=name), 1) for name in (old, new))
    if both and old != new and not merge:
        raise ConflictError(f"there is already a person {new!r}; to join the two, ask to merge")
    label(gallery, Selection(person=old), {"person": new}, key)


def erase(
    gallery: Gallery,
    selection: Selection,
    key: str | None,
    reason: Reason = Reason.ERASED,
    max_total: int | None = None,
) -> None:
    """Delete the selected sightings from every file. There must be at least one."""
    with gallery.database.read() as connection:
        ids, doomed = (
            _unambiguous(connection, selection, max_total),
            tracks.sizes(connection, selection),
        )
    for some in batches(len(ids), ERASED_AT_ONCE):
        remove(gallery, ids[some], key, reason, doomed)
    gallery.database.scrub()  # Even with no ids: this may repeat a call whose scrub failed.
    if not ids:
        raise NotFoundError(f"there is no sighting with {selection}")


def remove(
    gallery: Gallery, ids: Sequence[int], key: str | None, reason: Reason, doomed: Counter[int]
) -> None:
    """Delete sightings in one transaction. Their bytes linger until the next scrub.

    `doomed` counts down what each track has yet to lose, in this call and later ones.
    """
    with stage("delete"), gallery.writer:
        with gallery.change() as (connection, matcher, _):
            watched = watches.resting_on(connection, ids)
            if not (rows := sightings.remove(connection, ids)):
                return
            removed, lost = [row.id for row in rows], Counter(row.track_id for row in rows)
            if reason is not Reason.MISTAKEN:
                erasures.remember_keys(connection, rows, expired=reason is Reason.EXPIRED)
            if reason is Reason.ERASED:
                before = tracks.by_id(connection, lost).values()
                ending = [t for t in before if max(doomed[t.id], lost[t.id]) >= t.sightings]
                erasures.remember_tracks(connection, ending)
            doomed.subtract(lost)
            tracks.refresh(connection, lost)
            matcher.pool(connection, lost)
            trainings.forget_sightings(connection, removed)
            if len(cameras.sizes(connection, names := {row.camera for row in rows})) < len(names):
                sites.forget_cameras(connection)
            action = Action.EXPIRE if reason is Reason.EXPIRED else Action.DELETE
            for id in sorted(watched - watches.existing(connection, watched)):
                audit.append(connection, [Event(action, key, matcher.id, [], f"watch:{id}")])
            gallery.audit(connection, action, key, removed)
        with gallery.indexing():
            for one in filter(None, (matcher, gallery.successor)):
                one.index.remove(np.array(removed))


def _unambiguous(connection: Connection, selection: Selection, max_total: int | None) -> list[int]:
    """Trackers use their numbers again, so a name alone must not reach several people."""
    if selection.track and not (selection.since or selection.until):
        passes = tracks.by_id(connection, tracks.sizes(connection, selection)).values()
        if len(passes) > len({one.camera for one in passes}):
            some = [f"{one.id} at {one.first_seen:%Y-%m-%dT%H:%M:%SZ}" for one in passes][:5]
            raise ConflictError(
                f"the name {selection.track!r} has been used for {len(passes):,} tracks "
                f"({', '.join(some)}); give track_id, or since and until"
            )
    ids = sightings.ids(connection, selection)
    if max_total is not None and len(ids) > max_total:
        raise ConflictError(f"{len(ids):,} sightings pass the filters, which is over max_total")
    return ids
