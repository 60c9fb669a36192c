"""Days, the operator's say over visits, and the counts that follow from visits."""

from collections.abc import Collection, Mapping
from datetime import MAXYEAR, MINYEAR, UTC, datetime, time, timedelta, tzinfo

import numpy as np

from app.schemas import Count, Flows, HourCount, MoveCount
from app.store import answers, tracks, unlinked, visits
from app.store.database import Connection
from app.store.selection import Selection
from app.store.unlinked import QUARTER
from models.parallel import batches
from models.site.flows import count_flows
from models.site.visits import Owner, obey

_QUARTERS_A_DAY = 96
_NO_ZONE = (MINYEAR, MAXYEAR)  # An earlier release stored any time, and these may not convert.


def local(moment: datetime, zone: tzinfo | None) -> datetime:
    """A stored time in a zone, or else in the server's."""
    return moment if moment.year in _NO_ZONE else moment.astimezone(zone)


def day_of(quarter: int) -> range:
    """The quarters of an hour that make up the day of one, by the server's clock."""
    if _start(quarter).year in _NO_ZONE:
        return range(first := quarter - quarter % _QUARTERS_A_DAY, first + _QUARTERS_A_DAY)
    midnight = datetime.combine(_start(quarter).astimezone().date(), time())
    return range(*(unlinked.quarter((midnight + timedelta(n)).astimezone(UTC)) for n in (0, 1)))


def owners(connection: Connection, ids: Collection[int]) -> dict[int, Owner]:
    """Each track's person, if its sightings carry just one, or else its id."""
    wanted, found = [*ids], dict[int, Owner]()
    for some in batches(len(wanted), 10_000):
        for id, names in tracks.persons(connection, wanted[some]).items():
            found[id] = min(names) if len(names) == 1 else id
    return found


def rejections(connection: Connection, known: Mapping[int, Owner]) -> set[tuple[Owner, Owner]]:
    """Pairs of owners that are two people. An answer holds for the whole of a person."""
    return {
        (
            known.get(a.track_id, a.person or a.track_id),
            known.get(b.track_id, b.person or b.track_id),
        )
        for a, b in answers.sides(connection, only_rejected=True)
    }


def reconcile(connection: Connection, track_ids: Collection[int]) -> None:
    """Make visits obey the labels and answers of some tracks at once, without waiting for a job."""
    by_quarter: dict[int, set[int]] = {}
    for id, track in tracks.by_id(connection, track_ids).items():
        by_quarter.setdefault(unlinked.quarter(track.first_seen), set()).add(id)
    by_day: dict[range, set[int]] = {}
    for quarter, ids in by_quarter.items():
        by_day.setdefault(day_of(quarter), set()).update(ids)
    for day, ids in by_day.items():
        names = {one for one in owners(connection, ids).values() if isinstance(one, str)}
        numbers = visits.with_mates(connection, ids | visits.of_persons(connection, names, day))
        known = owners(connection, numbers)
        visits.set_numbers(connection, obey(numbers, known, rejections(connection, known)))


def flows(connection: Connection, within: Selection, zone: tzinfo | None) -> Flows:
    """Count the tracks that began at some cameras and times. No zone means the server's."""
    names: dict[str, int] = {}
    pages = [
        np.array([(names.setdefault(row[0], len(names)), *row[1:]) for row in page], np.int64)
        for page in visits.moves(connection, within.cameras, within.since, within.until)
    ]
    cameras, first, timed, *linkings = np.vstack([np.empty((0, 6), np.int64), *pages]).T
    order = list(names)
    quarters, places = np.unique(first // QUARTER, return_inverse=True)
    starts = [local(_start(one), zone).replace(minute=0) for one in quarters.tolist()]
    hours = np.array([one.timestamp() for one in starts], np.int64)
    counted = count_flows(cameras, first / 1e6, hours[places], linkings)
    moves = {(order[a], order[b]): count for (a, b), count in counted.moves.items()}
    hour = dict(zip(hours.tolist(), starts, strict=True))
    return Flows(
        visits=Count(**counted.visits._asdict()),
        hours=[HourCount(hour=hour[h], **n._asdict()) for h, n in sorted(counted.hours.items())],
        moves=[
            MoveCount.model_validate({"from": a, "to": b, **count._asdict()})
            for (a, b), count in sorted(moves.items(), key=lambda m: (-m[1].likely, m[0]))
        ],
        tracks=len(first),
        untimed=int((timed == 0).sum()),
        linking=not unlinked.within(connection).keys().isdisjoint(quarters.tolist()),
    )


def _start(quarter: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=quarter * QUARTER)
