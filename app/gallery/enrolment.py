"""Adding sightings. The caller's keys make that safe to repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from app.errors import KeyConflictError, KeyErasedError
from app.gallery.gallery import Gallery
from app.gallery.pictures import Picture
from app.monitoring import stage
from app.schemas import Enrolled, Sighting
from app.store import cameras, erasures, sightings, tracks
from app.store.database import Connection, Record, microseconds
from app.store.embeddings import Stored
from models.adaptation import CameraMode
from models.crops import decode
from models.embedding import take
from models.parallel import background

_Row = dict[str, Any]
_LIVE = timedelta(minutes=1)  # A crop this fresh does not wait for a look at the policy.
_ENDS = {
    "given_first": "captured_at",
    "given_last": "captured_at",
    "first_offset": "offset",
    "last_offset": "offset",
}


@dataclass(frozen=True)
class Entry:
    """A picture that is about to be enrolled. With no time, it is taken to be of now.

    The last four fields are its track's true ends, by the clock and in the recording.
    """

    picture: Picture
    captured_at: datetime | None = None
    person: str | None = None
    track: str | None = None
    key: str | None = None
    recording: str | None = None
    offset: float | None = None
    track_recording: str | None = None
    given_first: datetime | None = None
    given_last: datetime | None = None
    first_offset: float | None = None
    last_offset: float | None = None

    def row(self, now: datetime) -> _Row:
        """Its columns, and those that it gives its track."""
        labels = {name: value for name, value in vars(self).items() if name != "picture"}
        when = {"captured_at": self.captured_at or now, "timed": self.captured_at is not None}
        return labels | when | {"condition": self.picture.condition}


def enrol(
    gallery: Gallery, camera: str, entries: Sequence[Entry], *, may_read: bool = True
) -> Enrolled:
    """Store all the entries or none. One whose key is known gives its first sighting.

    That can widen its track. Unless the caller `may_read` the gallery, it shows no later label,
    and no person but the one that the caller sent.
    """
    now = datetime.now(UTC)
    rows, known = [entry.row(now) for entry in entries], dict[int, Record]()
    if any(entry.key for entry in entries):
        with gallery.database.read() as connection:
            known = _repeats(connection, camera, entries, rows)
    while new := [at for at, row in enumerate(rows) if at not in known and "id" not in row]:
        known = _embed_and_add(gallery, camera, entries, rows, new)
    _widen(gallery, camera, [rows[at] for at in known])
    for at, first in known.items():
        rows[at] = first._asdict()
    for entry, row in zip(entries, rows, strict=True):
        if not may_read and row["relabelled"]:
            row.update(person=entry.person, track=entry.track)
        elif not may_read and row["person"] != entry.person:
            row.update(person=None)
    return Enrolled(
        sightings=[Sighting.model_validate(row) for row in rows],
        warnings=_expiry_warnings(gallery, camera, [now - row["captured_at"] for row in rows]),
        repeated=[first.id for first in known.values()],
    )


def _expiry_warnings(gallery: Gallery, camera: str, ages: Sequence[timedelta]) -> list[str]:
    if max(ages) < _LIVE:
        return []
    with gallery.database.read() as connection:
        lifetime = cameras.lifetimes(connection, [camera]).get(camera)
    if not (lifetime and (expired := sum(age > lifetime for age in ages))):
        return []
    return [
        f"retention will delete {expired:,} of these at once, with any alerts, because captured_at "
        f"is up to {max(ages) / timedelta(days=1):,.1f} days ago; check the clock of {camera!r}"
    ]


def _embed_and_add(
    gallery: Gallery, camera: str, entries: Sequence[Entry], rows: list[_Row], new: list[int]
) -> dict[int, Record]:
    """Complete the rows that are stored, and return the repeats. A switch can leave all undone."""
    matcher, pictures = gallery.matcher, [entries[at].picture for at in new]
    crops, conditions = [one.crop for one in pictures], [one.condition for one in pictures]
    corrections, modes = matcher.corrections, [CameraMode.of(camera, one) for one in conditions]
    with stage("enrol_embed"), background("embed"):
        raw, _, qualities = matcher.bundle.assess(crops, [camera] * len(new), None, conditions)
        corrected = corrections.adaptation.correct(raw, modes)
    for at, quality in zip(new, qualities, strict=True):
        rows[at]["quality"] = quality
    times = np.array([microseconds(rows[at]["captured_at"]) for at in new])
    with gallery.writer:
        with stage("enrol_store"), gallery.change() as (connection, current, _):
            known = _repeats(connection, camera, entries, rows)  # A retry may have won.
            kept = np.flatnonzero([at not in known for at in new])
            if current is not matcher or not len(kept):
                return known
            adding, files = [rows[new[at]] for at in kept], [pictures[at].file for at in kept]
            grown = sightings.add(connection, camera, adding, files, gallery.settings.max_cameras)
            ids = [row["id"] for row in adding]
            matcher.vectors.shelf.add(connection, ids, take(raw, kept))
            matcher.vectors.pool(connection, grown)
            added = Stored(times, times, modes, corrected).only(kept)._replace(ids=np.array(ids))
            if gallery.database.shared:
                matcher.index.add(connection, added, corrections.marks)
        with stage("enrol_index"), gallery.indexing():
            if not gallery.database.shared:
                matcher.index.add(connection, added, corrections.marks)
    return known


def _widen(gallery: Gallery, camera: str, repeats: Sequence[_Row]) -> None:
    """Ends count only if the sighting has the time or offset that they were given around."""
    told = {row["key"]: row for row in repeats if any(row[end] is not None for end in _ENDS)}
    if not told:
        return
    with gallery.database.write() as connection:
        ends = []
        for key, first in sightings.by_key(connection, camera, told).items():
            valid = (end for end, of in _ENDS.items() if told[key][of] == getattr(first, of))
            ends.append({"track_id": first.track_id} | {end: told[key][end] for end in valid})
        tracks.widen(connection, ends)
    gallery.changed()


def _repeats(
    connection: Connection, camera: str, entries: Sequence[Entry], rows: Sequence[_Row]
) -> dict[int, Record]:
    """Map the position of each entry that repeats an earlier enrolment to its sighting.

    Raises:
        KeyErasedError: An entry would bring back what was deleted.
        KeyConflictError: A key came with another crop before.
    """
    if not erasures.any_known(connection, camera, rows):
        return {}
    positions = {entry.key: at for at, entry in enumerate(entries) if entry.key}
    earlier = sightings.by_key(connection, camera, positions)
    keys, names = erasures.barred(connection, camera, [r for r in rows if r["key"] not in earlier])
    if names:
        raise KeyErasedError("these tracks were deleted, and take no more crops", keys, names)
    if keys:
        raise KeyErasedError("these keys' sightings were deleted, and stay so", keys)
    files = sightings.files(connection, [one.id for one in earlier.values()])
    if conflicts := [
        key
        for key, at in positions.items()
        if key in earlier
        and entries[at].picture.file != files[earlier[key].id]
        and not np.array_equal(entries[at].picture.crop, decode(files[earlier[key].id]))
    ]:
        raise KeyConflictError("these keys were first sent with different images", conflicts)
    return {positions[key]: first for key, first in earlier.items()}
