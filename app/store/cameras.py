"""What is kept for each camera: its modes' sizes and samples, and how long sightings are kept."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Connection, Float, bindparam, delete, func, insert, select, update

from app.errors import ConflictError, LimitError
from app.store.tables import camera_modes, camera_retention, gallery, sightings
from models.adaptation import SAMPLE, CameraMode

_c = camera_modes.c
_MODE = (_c.camera == bindparam("name")) & (_c.grey == bindparam("night"))
_TOTAL = select(func.sum(_c.sightings))
_SHARE = bindparam("count", type_=Float) / (_c.sightings + bindparam("added"))
_CHANGE = (
    update(camera_modes)
    .where(_MODE)
    .values(sightings=_c.sightings + bindparam("change"), turnover=_c.turnover + _SHARE)
    .returning(_c.sightings)
)


class State(NamedTuple):
    """It changes whenever a camera mode's sightings do."""

    began: int
    """The gallery's last id when the mode appeared. One that is emptied begins anew."""
    turnover: float
    """The sum of the shares of its sightings that have come or gone."""


class Retention(NamedTuple):
    """Days to keep a sighting after its capture. None is for ever, and a camera's own wins."""

    days: float | None
    cameras: dict[str, float | None]


def sizes(connection: Connection, names: Collection[str] = ()) -> dict[str, int]:
    """How many sightings each named camera has, or every camera, in order of name."""
    query = select(_c.camera, func.sum(_c.sightings)).group_by(_c.camera).order_by(_c.camera)
    rows = connection.execute(query.where(_c.camera.in_(names)) if names else query)
    return {name: int(count) for name, count in rows}


def total(connection: Connection, names: Collection[str] = ()) -> int:
    """How many sightings those cameras have together."""
    return int(connection.scalar(_TOTAL.where(_c.camera.in_(names)) if names else _TOTAL) or 0)


def unknown(connection: Connection, names: Collection[str]) -> list[str]:
    """Those of the cameras that have no sightings. One that only has the wrong case is refused."""
    known = sizes(connection)
    unnamed = {name.casefold(): name for name in known if name not in names}
    missing = [name for name in names if name not in known]
    for name in missing:
        if meant := unnamed.get(name.casefold()):
            raise ConflictError(f"there is no camera {name!r}; did you mean {meant!r}?")
    return missing


def states(connection: Connection) -> dict[CameraMode, State]:
    """Every camera mode's, in order."""
    rows = connection.execute(select(camera_modes).order_by(_c.camera, _c.grey))
    return {CameraMode(row.camera, row.grey): State(row.began, row.turnover) for row in rows}


def sample(connection: Connection, mode: CameraMode) -> list[int]:
    """The ids of the sightings that stand for a camera mode."""
    own = sightings.c
    query = select(own.id).where(own.camera == mode.camera, own.grey == mode.grey)
    return list(connection.scalars(query.order_by(own.hash_order).limit(SAMPLE)).all())


def recount(
    connection: Connection, modes: Iterable[CameraMode], sign: int, most: float = math.inf
) -> None:
    """Follow a change, given the mode of each sighting that came (+1) or went (-1).

    Raises:
        LimitError: A camera is new, and there are the `most` already.
    """
    for mode, count in Counter(modes).items():
        which = {"name": mode.camera, "night": mode.grey}
        change = {"count": count, "change": sign * count, "added": max(sign * count, 0)}
        size = connection.scalar(_CHANGE, which | change)
        if size == 0:
            connection.execute(delete(camera_modes).where(_MODE), which)
        elif size is None:
            if mode.camera not in (known := sizes(connection)) and len(known) >= most:
                raise LimitError(
                    f"the gallery has {most:,} cameras, which is the limit; "
                    "delete one, or raise RESIGHT_MAX_CAMERAS"
                )
            row = {**mode._asdict(), "sightings": count, "turnover": 1}
            began = select(gallery.c.last_id).scalar_subquery()
            connection.execute(insert(camera_modes).values(began=began), row)


def retention(connection: Connection) -> Retention:
    by_camera = {row.camera: row.days for row in connection.execute(select(camera_retention))}
    return Retention(connection.scalar(select(gallery.c.retention_days)), by_camera)


def lifetimes(connection: Connection, names: Collection[str] = ()) -> dict[str, timedelta]:
    """How long each named camera, or every camera, keeps a sighting, unless that is for ever."""
    overall, own = retention(connection)
    if not (overall or own):
        return {}
    known = sizes(connection)
    # A value that was set before its camera appeared holds whatever that one's letter case.
    early = {name.casefold(): days for name, days in own.items() if name not in known}
    kept = {name: own.get(name, early.get(name.casefold(), overall)) for name in names or known}
    return {name: timedelta(days=days) for name, days in kept.items() if days}


def set_retention(connection: Connection, new: Retention) -> None:
    connection.execute(update(gallery).values(retention_days=new.days))
    connection.execute(delete(camera_retention))
    if rows := [{"camera": camera, "days": days} for camera, days in new.cameras.items()]:
        connection.execute(insert(camera_retention), rows)
