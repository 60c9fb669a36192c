"""Visits by hour and moves between cameras, each with the range that doubtful links leave."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from models.arrays import Floats, Ints

ABSENCE = 900
"""Seconds. That is over a kilometre on foot, so whoever is unseen for longer went elsewhere."""
MOMENT = 2
"""Seconds by which two views of one moment may differ, through clocks and rates of frames."""

_Key = TypeVar("_Key", bound=Hashable)


class Count(NamedTuple):
    likely: int
    low: int
    high: int


class Flows(NamedTuple):
    visits: Count
    hours: dict[int, Count]
    """Visits by each hour in which they were seen."""
    moves: dict[tuple[int, int], Count]
    """From one camera to the next within a visit."""


def count_flows(
    cameras: Ints, first: Floats, last: Floats, seen: tuple[Ints, Ints], linkings: Sequence[Ints]
) -> Flows:
    """Count over any tracks that have times.

    Args:
        cameras: A number from 0 for each track's camera.
        seen: Rows of tracks, and beside them a number from 0 for each hour in which they were seen.
        linkings: Each track's `strict`, `likely` and `loose` visit.
    """
    (rows, hours), totals, by_hour, moves = seen, [], [], []
    width = hours.max(initial=0) + 1
    for numbers in linkings:
        distinct, visits = np.unique(numbers, return_inverse=True)
        totals.append(len(distinct))
        by_hour.append(Counter((np.unique(visits[rows] * width + hours) % width).tolist()))
        order = np.lexsort((-last, first, visits))
        moves.append(_moves(visits[order], cameras[order], first[order], last[order]))
    return Flows(_count(totals), _counts(by_hour), _counts(moves))


def _moves(visits: Ints, cameras: Ints, first: Floats, last: Floats) -> Counter[tuple[int, int]]:
    """Count over tracks in order of visit and time.

    A track that is half over when those before it end is another view of the same place. A move
    leads from the camera that last saw one place to the next place, if no camera sees both.
    """
    if not len(visits):
        return Counter()
    began = first[np.searchsorted(visits, visits)]
    shift = visits * ((last - began).max() + 2 * ABSENCE) - began  # Puts the visits end to end.
    first, last = first + shift, last + shift
    ends = np.maximum.accumulate(last)
    latest = np.maximum.accumulate(np.where(last == ends, np.arange(len(last)), 0))
    arrives = np.append(False, (first + last)[1:] / 2 > ends[:-1] + MOMENT)
    places, width = np.cumsum(arrives), cameras.max() + 1
    views = places * width + cameras
    stays = np.isin(places, places[np.isin(views - width, views)])
    to = np.flatnonzero(arrives & ~stays)
    to = to[first[to] - ends[to - 1] <= ABSENCE]
    return Counter(zip(cameras[latest[to - 1]].tolist(), cameras[to].tolist(), strict=True))


def _count(each: Sequence[int]) -> Count:
    return Count(each[1], min(each), max(each))


def _counts(each: Sequence[Counter[_Key]]) -> dict[_Key, Count]:
    return {key: _count([one[key] for one in each]) for one in each for key in one}
