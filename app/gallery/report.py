"""One self-contained page on a person or a visit, to print or hand over."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from operator import attrgetter
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from app.errors import LimitError, NotFoundError
from app.gallery.counting import local
from app.gallery.gallery import Gallery
from app.gallery.pictures import suffix
from app.limits import MAX_REPORT_TRACKS
from app.schemas import Action, Sighting
from app.store import answers, sightings, tracks, visits
from app.store.audit import Event
from app.store.database import Connection, Record
from app.store.selection import Selection
from models.crops import Crop, encode

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
PER_TRACK, MOST_CROPS = 8, 1000
"""A track is shown by so many crops, spread over it, or fewer if the page would hold too many."""

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Request(NamedTuple):
    """`within` has the times, and the person unless there is a `visit`."""

    within: Selection
    visit: int | None
    sighting: int | None
    uploads: Sequence[tuple[Crop, bytes]]
    """Each probe's crop, and the file that it was cut from."""
    zone: tzinfo | None


class _Shot(NamedTuple):
    sighting: Sighting | None
    name: str
    address: str
    checksum: str


class _Pass(NamedTuple):
    """A track, as far as it is the subject's."""

    own: list[Sighting]
    """A few of its sightings in order of time, with the first and the last."""
    size: int
    timed: bool
    confirmations: list[Record]
    labelling: Record | None
    """The latest to have been named by hand."""
    relabelled: bool


def write(gallery: Gallery, asked: Request, key: str | None, *, admin: bool) -> bytes:
    """Make the page, and log its checksum with the sightings that it shows.

    The names of other keys are for an `admin` alone, as in the audit log.
    """
    with gallery.view() as (connection, matcher, _):
        visit, passes = _passes(connection, asked)
        start = [] if asked.sighting is None else [sightings.one(connection, asked.sighting)]
        shown = {one.id: one for one in [*start, *(s for each in passes for s in each.own)]}
        files = sightings.files(connection, shown)
    shots = {
        id: _shot(one, f"crops/{id}{suffix(files[id])}", files[id], files[id])
        for id, one in shown.items()
    }
    uploads = [
        _shot(None, f"uploaded file {number}", encode(crop), file)
        for number, (crop, file) in enumerate(asked.uploads, start=1)
    ]
    page = _TEMPLATES.get_template("report.html").render(
        asked=asked,
        visit=visit,
        passes=passes,
        shots=shots,
        probes=uploads + [shots[one.id] for one in start],
        files=[*uploads, *shots.values()],
        cameras=list(dict.fromkeys(one.own[0].camera for one in passes)),
        bundle=matcher.id,
        key=key,
        admin=admin,
        now=datetime.now(UTC),
        policy=POLICY,
        local=lambda time: local(time, asked.zone),
        same_day=lambda *both: len({f"{local(s.captured_at, asked.zone):%F%z}" for s in both}) == 1,
        offset=lambda seconds: f"{timedelta(seconds=int(seconds))}.{int(seconds * 10) % 10}",
    )
    digest = hashlib.sha256(page.encode()).hexdigest()
    gallery.log.record(Event(Action.REPORT, key, matcher.id, [*shown], digest))
    return page.encode()


def _passes(connection: Connection, asked: Request) -> tuple[int | None, list[_Pass]]:
    """The visit's number, if it is one, and the subject's tracks in order of time."""
    if (visit := asked.visit) is None:
        ids, subject = [*tracks.sizes(connection, asked.within)], f"with {asked.within}"
    else:
        visit = visits.numbers(connection, [visit]).get(visit, (visit,) * 3)[1]
        ids, subject = [*visits.members(connection, [visit])], f"in visit {asked.visit}"
    times = tracks.in_time(connection, ids, asked.within)
    if not times:
        raise NotFoundError(f"there is no sighting {subject}")
    if len(times) > MAX_REPORT_TRACKS:
        raise LimitError(
            f"a report holds at most {MAX_REPORT_TRACKS} tracks, and this would have "
            f"{len(times):,}; choose a shorter time"
        )
    most = min(PER_TRACK, MOST_CROPS // len(times))
    chosen = {id: tracks.spread([row.id for row in rows], most) for id, rows in times.items()}
    found = sightings.by_id(connection, [id for own in chosen.values() for id in own])
    confirmed = answers.confirmations(connection, times)
    return visit, [
        _Pass(
            own=[found[one] for one in chosen[id]],
            size=len(rows),
            timed=all(row.timed for row in rows),
            confirmations=[one for one in confirmed if id in (one.a_track, one.b_track)],
            labelling=max(
                (row for row in rows if row.named_at), key=attrgetter("named_at"), default=None
            ),
            relabelled=all(row.relabelled for row in rows),
        )
        for id, rows in times.items()
    ]


def _shot(sighting: Sighting | None, name: str, picture: bytes, file: bytes) -> _Shot:
    kind = "jpeg" if suffix(picture) == ".jpg" else "png"
    address = f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
    return _Shot(sighting, name, address, hashlib.sha256(file).hexdigest())
