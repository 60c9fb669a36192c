"""Whether a match is closer than chance, for a search and for a watch."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit

from models.arrays import Floats, Ints, hash_order
from models.conditions import Condition
from models.embedding import Embeddings
from models.prior import Prior
from models.site.looks import end_to_end
from models.site.scorer import Scorer
from models.site.tracks import Tracks, Weights

DEFAULT_RATE = 0.05
JUDGED = 10
"""A verdict takes account of this many of the first tracks, however many are shown."""
MATES = 16
"""At most this many tracks of the first match's visit stand for it. More change little."""
_COPY = 0.99  # A cosine that only the same picture reaches.

Verdict = Literal["match", "no_match", "uncalibrated"]


class Judgement(NamedTuple):
    expected: float
    """How many strangers a search for someone absent would find as close as the first match."""
    probabilities: Floats
    """That each match is the person, if they are as likely to be there as not. NaN if unknown."""
    obstacle: str | None = None
    """Why there is no verdict."""

    @property
    def chance(self) -> float:
        """How often such a search would find any. NaN if there is no verdict."""
        return float(-np.expm1(-self.expected))

    def verdict(self, rate: float = DEFAULT_RATE) -> Verdict:
        return "uncalibrated" if self.obstacle else "match" if self.chance <= rate else "no_match"


class Matches(NamedTuple):
    """The top of a ranking, as raw tracks."""

    tracks: Tracks
    """Best first, and followed by any more of the first one's visit."""
    ranked: int
    """How many of them are the ranking's."""
    mates: Ints
    """The rows that stand for the first one's visit: itself, and others whatever their looks."""
    people: float
    """How many people were eligible."""
    copy: bool = False
    """Whether the first is one of the probe's own pictures."""

    @classmethod
    def among(
        cls, gallery: Tracks, visits: Ints, ranking: Ints, people: float | None = None
    ) -> "Matches":
        """Given the visit of each of a gallery's tracks, or -1 if it was not eligible.

        Args:
            people: How many were eligible, if the tracks are only a part of the gallery.
        """
        people = people or int(np.count_nonzero(np.bincount(visits[visits >= 0])))
        if not len(ranking):
            return cls(gallery[ranking], 0, ranking, people)
        others = np.setdiff1d(np.flatnonzero(visits == visits[first := ranking[0]]), first, True)
        chosen = [first, *others[np.argsort(hash_order(others))[: MATES - 1]].tolist()]
        places = {row: at for at, row in enumerate(dict.fromkeys([*ranking.tolist(), *chosen]))}
        mates = np.array([places[row] for row in chosen])
        return cls(gallery[np.array([*places])], len(ranking), mates, people)


def judge(scorer: Scorer, probe: Tracks, matches: Matches, weights: Weights) -> Judgement:
    """Judge a ranking's first match by its whole visit, and give each match a probability.

    Each eligible person is one chance for a stranger to come close, so the rate holds for any
    filter, and whichever fusion put the first match first.

    Args:
        probe: Its raw tracks. Give them no times if the ranking used none.
    """
    tracks, unknown = matches.tracks, np.full(matches.ranked, np.nan)
    if not matches.ranked:
        return Judgement(np.nan, unknown, "nothing was eligible; widen the filters")
    if (probe.qualities == Condition.BLANK).all() or tracks.qualities[0] == Condition.BLANK:
        return Judgement(np.nan, unknown, "the probe or its best match is blank")
    ranked = np.arange(matches.ranked)
    rows, sets = np.append(matches.mates, ranked[1:]), np.append(0 * matches.mates, ranked[1:])
    (log_shares,) = scorer.log_shares(probe, np.zeros(len(probe), int), tracks[rows], sets, weights)
    expected = np.exp(log_shares) * _chances(scorer, probe, tracks, matches.people)[ranked]
    rivals = expected[:JUDGED][scorer.site.walks.apart(tracks, ranked[:1], ranked[:JUDGED])]
    if matches.copy:
        expected[0] = 0
    elif (rivals <= DEFAULT_RATE).any():  # A uniform, say. The first must then stand out from them.
        expected[0] /= max(rivals.min(), 1e-300)
    odds = np.polyval(scorer.prior.probability[::-1], np.log(expected.clip(1e-300)))
    return Judgement(float(expected[0]), np.minimum.accumulate(expit(odds)))


def is_copy(probe: Embeddings, sighting: Embeddings, weights: Weights) -> bool:
    """Whether one of a probe's crops is the very picture of a sighting. Both are raw."""
    return bool((end_to_end(probe, weights) @ end_to_end(sighting, weights).T > _COPY).any())


def stranger_shares(
    scorer: Scorer, watched: Tracks, owners: Ints, tracks: Tracks, weights: Weights
) -> Floats:
    """Return the (owners, tracks) share of strangers' tracks that would look as much alike.

    A watch alerts where that is at most its rate of false alerts.

    Args:
        owners: Whom each watched track shows. They are taken in order of number.
    """
    alone = np.arange(len(tracks))
    return np.asarray(np.exp(scorer.log_shares(watched, owners, tracks, alone, weights)))


def catches(prior: Prior, rate: float) -> float:
    """The share of a person's passes that a watch at this rate caught on the simulated sites."""
    return float(expit(np.polyval(prior.catching[::-1], np.log(rate))))


def _chances(scorer: Scorer, probe: Tracks, matches: Tracks, people: float) -> Floats:
    """How many strangers had as good a chance as each match: a weighted Bonferroni correction.

    Half of the rate is spread over all eligible people, and half over those a walk away.
    """
    walks = scorer.site.walks
    crowds = np.append(walks.crowds, 0)[walks.places(probe.cameras)]
    crowds = np.where(np.isnan(probe.first), 0, crowds)[:, None]
    walked = np.expm1(walks.evidence(probe, matches)) / np.maximum(crowds, 1e-9)
    chances = np.where(crowds > 0, 2 / (1 / people + np.minimum(walked, 1)), people)
    return np.asarray(np.exp(np.log(chances).mean(0)))
