"""Visits and watches, on tracks cut from labelled sightings whose labels are then hidden."""

from dataclasses import replace
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from models.adaptation import Adaptation
from models.arrays import Ints, hash_order
from models.bundle import Bundle
from models.embedding import Embedding
from models.site.site import fusion_weights
from models.site.tracks import Tracks
from models.site.verdicts import stranger_shares
from models.site.visits import link
from offline.evaluation.enrolment import Sightings
from offline.evaluation.site import learn

SILENCE = 30
"""A person unseen by a camera for longer than this many seconds starts a new track there."""
WATCHES, ALERT_RATE = 100, 0.001
_DAY = 86_400


class Following(BaseModel):
    """Shares are in percent.

    Attributes:
        precision, recall: Over pairs of tracks that began on one day, in UTC.
        people: Counted once for each day, as visits are.
        caught: Of the watched people's later tracks.
        false_alerts: For each watch and 1,000 strangers' tracks.
    """

    tracks: int
    people: int
    visits: int
    fewest: int
    most: int
    precision: float
    recall: float
    watches: int
    caught: float
    false_alerts: float

    @property
    def sentences(self) -> list[str]:
        return [
            f"{self.tracks:,} tracks of {self.people:,} people make {self.visits:,} visits "
            f"({self.fewest:,} to {self.most:,}), with pairwise precision {self.precision:.1f} "
            f"and recall {self.recall:.1f}.",
            f"{self.watches} watches, set to 1 false alert in {1 / ALERT_RATE:,.0f} tracks, catch "
            f"{self.caught:.1f}% of reappearances with {self.false_alerts:.2f} in 1,000.",
        ]


class _Replay(NamedTuple):
    watches: int
    caught: float
    false_alerts: float


def measure_following(bundle: Bundle, sightings: Sightings, adaptation: Adaptation) -> Following:
    """Link and watch sightings that all have a time and a person."""
    tracks, people = cut_tracks(sightings, adaptation)
    site, days = learn(bundle, tracks), (tracks.first // _DAY).astype(int)
    refined = tracks.looking(site.refinement(tracks.embeddings))
    numbers = np.empty((3, len(tracks)), int)
    for day in np.unique(days):
        rows = np.flatnonzero(days == day)
        numbers[:, rows] = rows[np.array(link(site, refined[rows], fusion_weights(bundle))[:3])]
    most, visits, fewest = (len(np.unique(each)) for each in numbers)
    right = _pairs(numbers[1], people)
    return Following(
        tracks=len(tracks),
        people=np.unique([people, days], axis=1).shape[1],
        visits=visits,
        fewest=fewest,
        most=most,
        precision=100 * right / max(_pairs(numbers[1]), 1),
        recall=100 * right / max(_pairs(people, days), 1),
        **_replay(bundle, tracks, people)._asdict(),
    )


def cut_tracks(sightings: Sightings, adaptation: Adaptation) -> tuple[Tracks, Ints]:
    """Return tracks in order of time, each with the mean of its vectors, and their people."""
    views = np.unique_inverse(list(map(str, sightings.modes)))[1]
    order = np.lexsort((sightings.times, views, sightings.people))
    times, people = sightings.times[order], sightings.people[order]
    breaks = (np.diff(people) != 0) | (np.diff(views[order]) != 0) | (np.diff(times) > SILENCE)
    starts = np.flatnonzero(np.append(True, breaks))
    sizes = np.diff(starts, append=len(order))
    firsts = sightings[order[starts]]
    pooled = {
        name: Embedding(
            np.add.reduceat(one.vectors[order], starts) / sizes[:, None].astype(np.float32),
            firsts.stored[name].codes,
        )
        for name, one in sightings.stored.items()
    }
    kinds = np.split(sightings.qualities[order], starts[1:])
    commonest = np.array([mode(own.tolist()) for own in kinds])
    tracks = replace(firsts, stored=pooled, qualities=commonest).tracks(adaptation)
    tracks = replace(tracks, last=times[starts + sizes - 1])
    return tracks[tracks.by_time], firsts.people[tracks.by_time]


def _pairs(*labels: Ints) -> int:
    """How many pairs agree in every one of the labels."""
    counts = np.unique(labels, axis=1, return_counts=True)[1]
    return int((counts * (counts - 1)).sum()) // 2


def _replay(bundle: Bundle, tracks: Tracks, people: Ints) -> _Replay:
    """Watch people from their first track. The site is learned again as the gallery doubles."""
    marks, weights = len(tracks) // np.array([8, 4, 2, 1]), fusion_weights(bundle)
    firsts = np.unique(people, return_index=True)[1]
    firsts = firsts[firsts >= marks[0]]
    watched = firsts[np.argsort(hash_order(firsts))[:WATCHES]]
    alerts = np.zeros((len(watched), len(tracks)), bool)
    for start, end in pairwise(marks):
        site = learn(bundle, tracks[np.arange(start)])
        refined = tracks.looking(site.refinement(tracks.embeddings))
        shares = stranger_shares(site, refined[watched], refined[np.arange(start, end)], weights)
        alerts[:, start:end] = shares <= ALERT_RATE
    later, same = np.arange(len(tracks)) > watched[:, None], people[watched, None] == people
    caught, false = (
        alerts[later & own].sum() / max((later & own).sum(), 1) for own in (same, ~same)
    )
    return _Replay(len(watched), 100 * caught, 1000 * false)
