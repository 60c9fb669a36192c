"""Counting visits, by the hour in a time zone and by their moves between cameras."""

from datetime import MAXYEAR, MINYEAR, datetime, tzinfo

import numpy as np

from app.schemas import Count, Flows, HourCount, MoveCount
from app.store import sites, unsettled, visits
from app.store.database import Connection, instant, microseconds
from app.store.selection import Selection
from models.arrays import Ints
from models.site.flows import count_flows

_QUARTER = 900_000_000  # Of an hour, in microseconds. In every zone, hours begin between two.
_NO_ZONE = (MINYEAR, MAXYEAR)  # An earlier release stored any time, and these may not convert.


def local(moment: datetime, zone: tzinfo | None) -> datetime:
    """A stored time in a zone, or else in the server's."""
    return moment if moment.year in _NO_ZONE else moment.astimezone(zone)


def flows(connection: Connection, within: Selection, zone: tzinfo | None) -> Flows:
    """Count the tracks that were seen at some cameras and times. No zone means the server's."""
    names: dict[str, int] = {}
    pages = [
        np.array([(names.setdefault(row[0], len(names)), *row[1:]) for row in page], np.int64)
        for page in visits.seen(connection, within.cameras, within.since, within.until)
    ]
    cameras, first, last, timed, due, *linkings = np.vstack([np.empty((0, 8), np.int64), *pages]).T
    seen, hours = _hours(
        np.maximum(first, microseconds(within.since)) if within.since else first,
        np.minimum(last, microseconds(within.until) - 1) if within.until else last,
        zone,
    )
    counted, order = count_flows(cameras, first / 1e6, last / 1e6, seen, linkings), list(names)
    moves = {(order[a], order[b]): count for (a, b), count in counted.moves.items()}
    new_bundle = unsettled.linked_with(connection)[0] != sites.in_use(connection)[0]
    return Flows(
        visits=Count(**counted.visits._asdict()),
        hours=[HourCount(hour=hours[h], **n._asdict()) for h, n in sorted(counted.hours.items())],
        moves=[
            MoveCount.model_validate({"from": a, "to": b, **count._asdict()})
            for (a, b), count in sorted(moves.items(), key=lambda m: (-m[1].likely, m[0]))
        ],
        tracks=len(first),
        untimed=int((timed == 0).sum()),
        linking=bool((due | new_bundle).any()),
    )


def _hours(
    first: Ints, last: Ints, zone: tzinfo | None
) -> tuple[tuple[Ints, Ints], list[datetime]]:
    """Rows of tracks beside the numbers of the hours that they span, and those hours in order."""
    counts = np.maximum(last // _QUARTER - first // _QUARTER + 1, 0)
    rows = np.repeat(np.arange(len(first)), counts)
    steps = np.arange(len(rows)) - np.searchsorted(rows, rows)
    quarters, places = np.unique(first[rows] // _QUARTER + steps, return_inverse=True)
    starts = [local(instant(one * _QUARTER), zone).replace(minute=0) for one in quarters.tolist()]
    stamps = [one.timestamp() for one in starts]
    _, firsts, hours = np.unique(stamps, return_index=True, return_inverse=True)
    return (rows, hours[places]), [starts[at] for at in firsts]
