"""Visits and watches, on tracks cut from labelled sightings whose labels are then hidden."""

from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from models.arrays import Ints, hash_order
from models.bundle import Bundle
from models.site.cutting import cut
from models.site.linking import link
from models.site.site import fusion_weights
from models.site.tracks import Tracks
from models.site.verdicts import stranger_shares
from offline.evaluation.enrolment import Sightings
from offline.evaluation.site import learn
from offline.sites.figures import tally_visits
from offline.sites.passes import Passes

WATCHES, ALERT_RATE = 100, 0.001


class Following(BaseModel):
    """Shares are in percent.

    Attributes:
        precision, recall: Over pairs of tracks.
        people: Counted again after a long absence, as visits are.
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


def measure_following(bundle: Bundle, sightings: Sightings) -> Following:
    """Link and watch sightings that all have a time and a person."""
    passes = Passes.of(sightings)
    tracks, people = passes.tracks[passes.tracks.by_time], passes.people[passes.tracks.by_time]
    times = dict(enumerate(zip(tracks.first.tolist(), tracks.last.tolist(), strict=True)))

    def visits(strict: Ints, likely: Ints, loose: Ints) -> Ints:
        who = zip(strict.tolist(), likely.tolist(), loose.tolist(), strict=True)
        return np.array([*cut(dict(enumerate(who)), times).values()]).T

    strict, likely, loose = visits(*link(learn(bundle, tracks), tracks)[:3])
    tally = tally_visits(visits(people, people, people)[1], strict, likely, loose)
    return Following(
        tracks=len(tracks),
        people=tally.people,
        visits=tally.visits,
        fewest=len(np.unique(loose)),
        most=len(np.unique(strict)),
        precision=np.nan_to_num(tally.figures["Precision"]),
        recall=np.nan_to_num(tally.figures["Recall"]),
        **_replay(bundle, tracks, people),
    )


def _replay(bundle: Bundle, tracks: Tracks, people: Ints) -> dict[str, float]:
    """Watch people from their first track. The site is learned again as the gallery doubles."""
    marks, weights = len(tracks) // np.array([8, 4, 2, 1]), fusion_weights(bundle)
    firsts = np.unique(people, return_index=True)[1]
    firsts = firsts[firsts >= marks[0]]
    watched = np.sort(firsts[np.argsort(hash_order(firsts))[:WATCHES]])
    alerts = np.zeros((len(watched), len(tracks)), bool)
    for start, end in pairwise(marks):
        scorer, new = learn(bundle, tracks[np.arange(start)]), tracks[np.arange(start, end)]
        shares = stranger_shares(scorer, tracks[watched], watched, new, weights)
        alerts[:, start:end] = shares <= ALERT_RATE
    later, same = np.arange(len(tracks)) > watched[:, None], people[watched, None] == people
    caught, false = (
        alerts[later & own].sum() / max((later & own).sum(), 1) for own in (same, ~same)
    )
    return {"watches": len(watched), "caught": 100 * caught, "false_alerts": 1000 * false}
