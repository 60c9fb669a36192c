"""Visits by hour and moves between cameras, each with the range that doubtful links leave."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from models.arrays import Floats, Ints

_Key = TypeVar("_Key", bound=Hashable)


class Count(NamedTuple):
    likely: int
    low: int
    high: int


class Flows(NamedTuple):
    visits: Count
    hours: dict[int, Count]
    """Visits by the hour in which they began."""
    moves: dict[tuple[int, int], Count]
    """From one camera to the next within a visit."""


def count_flows(cameras: Ints, first: Floats, hours: Ints, linkings: Sequence[Ints]) -> Flows:
    """Count over any tracks that have times.

    Args:
        cameras: A number for each track's camera.
        hours: A number for the local hour in which each track began.
        linkings: Each track's `strict`, `likely` and `loose` visit. No two days share a number.
    """
    totals, by_hour, moves = [], [], []
    for visits in linkings:
        order = np.lexsort((first, visits))
        begins = np.diff(visits[order], prepend=-1) != 0
        places = cameras[order]
        moved = np.flatnonzero(~begins & (places != np.roll(places, 1)))
        totals.append(int(begins.sum()))
        by_hour.append(Counter(hours[order][begins].tolist()))
        moves.append(Counter(zip(places[moved - 1].tolist(), places[moved].tolist(), strict=True)))
    return Flows(_count(totals), _counts(by_hour), _counts(moves))


def _count(each: Sequence[int]) -> Count:
    return Count(each[1], min(each), max(each))


def _counts(each: Sequence[Counter[_Key]]) -> dict[_Key, Count]:
    return {key: _count([one[key] for one in each]) for one in each for key in one}
