"""Whether a match is closer than chance, for a search and for a watch."""

from typing import Literal, NamedTuple

import numpy as np

from models.arrays import Floats
from models.conditions import Condition
from models.site.site import Site
from models.site.tracks import Tracks, Weights, distances

DEFAULT_RATE = 0.05
JUDGED = 10
"""A verdict takes account of this many of the first tracks, however many are shown."""
_MARGIN = 1.5  # For what a fit cannot see. Chosen on Market-1501's training people.
_TRUE_MATCHES = 0.1  # Theirs spread over about ten units of the strangers' log share.
_RIVAL = 0.02  # A second person this close, by the same measure, shows that the probe is common.

Verdict = Literal["match", "no_match", "uncalibrated"]


class Judgement(NamedTuple):
    chance: float
    """How often a search for someone absent would find as good a first match. NaN if unknown."""
    probabilities: Floats
    """That each match is the person, if they are as likely to be there as not. NaN if unknown."""
    obstacle: str | None = None
    """Why there is no verdict, and what would help."""
    lacking: bool = False
    """Whether more sightings would."""

    def verdict(self, rate: float = DEFAULT_RATE) -> Verdict:
        return "uncalibrated" if self.obstacle else "match" if self.chance <= rate else "no_match"


def judge(site: Site, probe: Tracks, matches: Tracks, weights: Weights, eligible: int) -> Judgement:
    """Judge a ranking's matches, best first. Both sides are corrected and refined.

    Each eligible track is a chance for a stranger to come close, so the rate holds for any filter,
    and whichever fusion put the first match first.

    Args:
        probe: A row for each of its crops or tracks. Give it no times if the ranking used none.
        eligible: How many tracks the filters let through.
    """
    unknown = np.full(len(matches), np.nan)
    if not len(matches):
        return Judgement(np.nan, unknown, "nothing was eligible; widen the filters")
    if (probe.qualities == Condition.BLANK).all() or matches.qualities[0] == Condition.BLANK:
        return Judgement(np.nan, unknown, "the probe or its best match is blank")
    log_shares = _log_shares(site, probe, matches, weights)
    known = np.isfinite(log_shares[:, 0])
    if not known.any():
        lacking = site.calibration.lacking({*probe.qualities.tolist(), str(matches.qualities[0])})
        return Judgement(np.nan, unknown, lacking, lacking=True)
    chances = _chances(site, probe, matches, eligible)
    expected = _MARGIN * np.exp((log_shares + np.log(chances))[known].mean(0))
    first = expected[0]
    judged = np.arange(min(len(matches), JUDGED))
    rivals = expected[judged[site.walks.apart(matches, np.zeros(1, int), judged)]]
    if (rivals < _RIVAL).any():  # A uniform, say. The first must then stand out from its rivals.
        first /= np.nanmin(rivals)
    probabilities = _TRUE_MATCHES / (_TRUE_MATCHES + np.append(first, expected[1:]))
    ordered = np.where(np.isnan(expected), np.nan, np.fmin.accumulate(probabilities))
    return Judgement(float(-np.expm1(-first)), ordered)


def stranger_shares(site: Site, watched: Tracks, tracks: Tracks, weights: Weights) -> Floats:
    """Return the (watched, tracks) share of strangers' tracks that would look as much alike.

    A watch alerts where that is at most its rate of false alerts. NaN, where a pair's qualities
    are not yet calibrated, is at most no rate.
    """
    return np.asarray(np.exp(_log_shares(site, watched, tracks, weights)))


def _log_shares(site: Site, probe: Tracks, tracks: Tracks, weights: Weights) -> Floats:
    found, cameras = distances(probe.embeddings, tracks.embeddings, weights), probe.cameras[:, None]
    same_camera = (cameras == tracks.cameras) | (cameras == "")
    ours = probe.qualities[:, None]
    return site.calibration.log_shares(weights, found, ours, tracks.qualities, same_camera)


def _chances(site: Site, probe: Tracks, matches: Tracks, eligible: int) -> Floats:
    """How many strangers had as good a chance as each match: a weighted Bonferroni correction.

    Half of the rate is spread over all eligible tracks, and half over those a walk away.
    """
    crowds = np.append(site.walks.crowds, 0)[site.walks.places(probe.cameras)]
    crowds = np.where(np.isnan(probe.first), 0, crowds)[:, None]
    walked = np.expm1(site.walks.evidence(probe, matches)) / np.maximum(crowds, 1e-9)
    return np.where(crowds > 0, 2 / (1 / eligible + np.minimum(walked, 1)), eligible)
