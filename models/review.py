"""Which pairs of tracks to ask an operator about.

Training learns from confirmed people alone, and nearly every pair is two strangers. So the most
informative question is the one most likely to be answered yes.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.tracks import Tracks


class Knowledge(NamedTuple):
    """What is known of t tracks."""

    cameras: Ints
    """(t,)"""
    owners: Ints
    """(t,) equal for the tracks of one person. An unlabelled track has a number to itself."""
    labelled: Bools
    """(t,)"""
    answered: Collection[tuple[int, int]]
    """Pairs of owners, in either order."""


class Question(NamedTuple):
    """Two tracks, by number. The first is unlabelled."""

    a: int
    b: int
    distance: float


def track_distances(scorer: Scorer, tracks: Tracks) -> Floats:
    """Return the (t, t) distances between raw tracks: 0 for a copy, and 1 for usual strangers."""
    weights, rows = fusion_weights(scorer.population.bundle), np.arange(len(tracks))
    (pairs,) = scorer.compare(tracks, rows, tracks, rows, [weights])
    distances = 1 - scorer.strangers(weights).normalised(pairs)
    return np.where(scorer.site.walks.apart(tracks, rows[:, None], rows), np.inf, distances)


def choose_pairs(
    distances: Floats, known: Knowledge, limit: int, doubts: Iterable[tuple[int, int]] = ()
) -> list[Question]:
    """Pair each unlabelled track with its nearest in another camera, and return the closest pairs.

    The doubtful links of visits take turns with them, and go first. No owner is in two pairs, so
    that no answer settles another of the questions.
    """
    open_distances = np.where(_unsettled(known), distances, np.inf)
    nearest, least = open_distances.argmin(1), open_distances.min(1)
    closest = ((int(a), int(nearest[a])) for a in np.argsort(least, kind="stable"))
    doubted = ((b, a) if known.labelled[a] else (a, b) for a, b in doubts)
    taken: set[int] = set()

    def ask(pairs: Iterable[tuple[int, int]]) -> Iterator[Question]:
        for a, b in pairs:
            owners = known.owners[[a, b]].tolist()
            if open_distances[a, b] < np.inf and taken.isdisjoint(owners):
                taken.update(owners)
                yield Question(a, b, float(open_distances[a, b]))

    return [one for turn in zip_longest(ask(doubted), ask(closest)) for one in turn if one][:limit]


def _unsettled(known: Knowledge) -> Bools:
    answered = np.zeros((known.owners.max() + 1,) * 2, bool)
    for a, b in known.answered:
        answered[a, b] = answered[b, a] = True
    apart = known.cameras[:, None] != known.cameras
    return np.asarray(apart & ~known.labelled[:, None] & ~answered[known.owners][:, known.owners])
