"""Starting, showing and ending watches. The job `watching` does the looking."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from app.errors import BusyError, ConflictError, ForbiddenError, LimitError, NotFoundError
from app.gallery import alert_rates
from app.gallery.gallery import Gallery
from app.gallery.pictures import Picture
from app.gallery.tracks import read_many_tracks
from app.gallery.watched import prepare
from app.limits import MAX_WATCHES
from app.schemas import Action, Watch
from app.store import audit, cameras, sightings, tracks, watches
from app.store.audit import Event
from app.store.database import Connection, Record
from app.store.selection import Selection
from models.site.verdicts import catches

_COMPARED = 1000  # The latest tracks of a deletion.
_RESEMBLING = 0.2  # Of strangers. A picture that is missed costs more than one shown in vain.


@dataclass(frozen=True)
class Pictures:
    """Crops of one person, each with its camera if that is known, and their files' digest."""

    pictures: Sequence[Picture]
    cameras: Sequence[str | None]
    digest: str


@dataclass(frozen=True)
class Terms:
    """Where, how long and how keenly to look. No cameras means all, and no rate automatic."""

    cameras: Sequence[str]
    until: datetime
    false_alert_rate: float | None
    note: str | None


class Started(Watch):
    """A new watch."""

    warnings: list[str]


def start(
    gallery: Gallery, subject: Pictures | Selection, terms: Terms, key: str | None
) -> Started:
    """Watch for some pictures, a selection's person, or else the track of its latest sighting."""
    with gallery.database.write() as connection:
        if sum(one.key == key for one in watches.still_open(connection)) >= MAX_WATCHES:
            raise LimitError(f"{MAX_WATCHES} watches are running, the limit for a key; end one")
        unknown = cameras.unknown(connection, terms.cameras)
        last = sightings.last_id(connection)
        row = vars(terms) | {"created_at": datetime.now(UTC), "key": key, "closed": False}
        row |= {"began": last, "checked": last}
        if isinstance(subject, Pictures):
            files = zip((one.file for one in subject.pictures), subject.cameras, strict=True)
            id, seen = watches.add(connection, row, list(files)), []
            probe = f"watch:{id} {subject.digest}"
        else:
            if not (place := watches.resting_place(connection, subject)):
                raise NotFoundError(f"there is no sighting with {subject}")
            row |= {"sighting": place, "person": subject.person}
            id, seen = watches.add(connection, row, []), [place]
            probe = f"watch:{id}"
        audit.append(connection, [Event(Action.WATCH, key, gallery.matcher.id, seen, probe)])
        stored = watches.one(connection, id)
    with gallery.view() as view:
        (watch,) = describe(gallery, view.connection, [stored])
    with suppress(BusyError):  # The watch stands, and the job will note its obstacle in any case.
        if obstacle := prepare(gallery, view, [stored], {}).obstacles()[id]:
            watch = watch.model_copy(update={"state": "uncalibrated", "obstacle": obstacle})
            with gallery.database.write() as connection:
                watches.set_obstacles(connection, {id: obstacle})
    warnings = [f"camera {name!r} has no sightings yet" for name in unknown]
    if watch.expires_at:
        warnings.append(expiry_warning(id, watch.expires_at))
    return Started(**dict(watch), warnings=warnings)


def end(gallery: Gallery, id: int, key: str | None, *, admin: bool, erase: bool | None) -> None:
    """End a watch now and wipe its pictures.

    To `erase` it deletes it with its note and alerts, as is the default if it shows someone erased.
    """
    with gallery.database.write() as connection:
        watch = watches.one(connection, id)
        if not admin and watch.key != key:
            raise ForbiddenError("only the key that started a watch, or an admin's, can end it")
        if watch.shows_erased if erase is None else erase:
            watches.remove(connection, id)
            audit.append(connection, [_event(gallery, Action.DELETE, key, id)])
        elif not watch.closed:
            close(gallery, connection, watch, key)
    gallery.database.scrub()


def close(gallery: Gallery, connection: Connection, watch: Record, key: str | None) -> None:
    """End a watch as part of a transaction, which a scrub must follow."""
    watches.close(connection, watch.id, min(watch.until, datetime.now(UTC)))
    audit.append(connection, [_event(gallery, Action.UNWATCH, key, watch.id)])


def orphan(
    gallery: Gallery, connection: Connection, watch: Record, key: str | None, cause: str
) -> None:
    """End a watch whose subject is about to go without being erased. Its alerts stay."""
    if not watch.closed:
        close(gallery, connection, watch, key)
    watches.detach(connection, watch.id, f"its subject {cause}")


def expiries(connection: Connection, rows: Sequence[Record]) -> dict[int, datetime]:
    """When retention will take the subject of each watch that it would end early."""
    lifetimes, found = cameras.lifetimes(connection), {}
    for row in (one for one in rows if lifetimes and one.sighting and not one.closed):
        seen = watches.last_seen(connection, row)
        if all(name in lifetimes and at < row.until - lifetimes[name] for name, at in seen.items()):
            found[row.id] = max(at + lifetimes[name] for name, at in seen.items())
    return found


def expiry_warning(id: int, time: datetime) -> str:
    """What to tell whoever starts such a watch, or sets such a policy."""
    return f"watch {id} will end early, when its subject expires at {time:%Y-%m-%dT%H:%M:%SZ}"


def resembling(gallery: Gallery, selection: Selection, *, surely: bool = False) -> list[Record]:
    """The picture watches that may show whom a selection does, by their looks or their alerts.

    They do so `surely` if they are enough alike to raise an alert.
    """
    with gallery.view() as view:
        own = watches.without_subject(view.connection)
        found = watches.alerted(view.connection, selection) if own else set()
        running = [one for one in own if not one.closed and one.id not in found]
        latest = sorted(tracks.sizes(view.connection, selection))[-_COMPARED:] if running else []
        rates = alert_rates.in_force(view.connection, running) if latest else {}
    if latest:
        watched = prepare(gallery, view, running, {})
        shares = watched.shares(view.scorer, read_many_tracks(gallery, view, latest).tracks)
        for one, row in zip(running, shares, strict=True):
            if (row <= (rates[one.id].share if surely else _RESEMBLING)).any():
                found.add(one.id)
    return [one for one in own if one.id in found]


def picture(gallery: Gallery, id: int, key: str | None) -> bytes:
    """The file of a running watch's first picture."""
    with gallery.database.read() as connection:
        watch, files = watches.one(connection, id), watches.pictures(connection, [id])
    if watch.sighting:
        raise ConflictError(f"watch {id} has no picture of its own; see sighting {watch.sighting}")
    if not files or watch.until <= datetime.now(UTC):
        raise NotFoundError(f"watch {id} has ended, and its picture is wiped")
    gallery.log.record(_event(gallery, Action.VIEW, key, id))
    return bytes(files[0].image)


def describe(gallery: Gallery, connection: Connection, rows: Sequence[Record]) -> list[Watch]:
    """Stored watches as a caller sees them."""
    if not rows:
        return []
    now, rates = datetime.now(UTC), alert_rates.in_force(connection, rows)
    counts, early = watches.counts(connection, [row.id for row in rows]), expiries(connection, rows)

    def one(row: Record) -> Watch:
        running = "uncalibrated" if row.obstacle else "watching"
        derived = {
            "state": running if row.until > now and not row.closed else "ended",
            "track_id": None if row.person else row.track_id,
            "false_alert_rate": rates[row.id].share,
            "shows_erased": bool(row.shows_erased),
            "expires_at": early.get(row.id),
            "automatic": row.false_alert_rate is None,
            "catches": catches(gallery.matcher.bundle.prior, rates[row.id].share),
            "false_alerts_per_day": rates[row.id].per_day,
            **{name: own.get(row.id, 0) for name, own in counts.items()},
        }
        return Watch.model_validate(row._asdict() | derived)

    return list(map(one, rows))


def _event(gallery: Gallery, action: Action, key: str | None, id: int) -> Event:
    return Event(action, key, gallery.matcher.id, [], f"watch:{id}")
