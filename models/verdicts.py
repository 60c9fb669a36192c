"""Whether the best match is closer than chance. The service and the evaluator both judge here."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit

from models.arrays import Bools, Floats
from models.bundle import Bundle
from models.conditions import Condition
from models.embedding import Embeddings
from models.manifest import Manifest
from models.pooling import pool

DEFAULT_RATE = 0.05
_MOST_PEOPLE_PER_PAIR = 0.05  # At the default rate, the threshold then lies among distances seen.
_EXTRAPOLATION = 5  # How many times rarer than anything seen a stranger at the threshold may be.
_MARGIN = 1.25  # The metrics that are served saw more people than any fold's, and differ a little.

Verdict = Literal["match", "no_match", "uncalibrated"]


class Extent(NamedTuple):
    """What was eligible in one search. `people` counts each unlabelled track as someone else."""

    cameras: Collection[str]
    sightings: int
    people: int


class Judgement(NamedTuple):
    chance: float
    """How often a search for someone absent would find a match as close as the first."""
    probabilities: Floats
    """That each match is the person, if they are as likely to be in the gallery as not."""

    def verdict(self, rate: float) -> Verdict:
        return "match" if self.chance <= rate else "no_match"


def most_people(manifest: Manifest, rate: float) -> int:
    """The largest gallery in which the calibration data can vouch for a false match rate."""
    pairs = manifest.calibration.stranger_pairs if manifest.calibration else 0
    return int(pairs * min(_MOST_PEOPLE_PER_PAIR, _EXTRAPOLATION * rate))


def obstacle(
    manifest: Manifest,
    cameras: Collection[str | None],
    conditions: Collection[Condition],
    searched: Extent,
    rate: float = DEFAULT_RATE,
) -> str | None:
    """Say why there can be no verdict and what would help, or None if there can be one.

    Args:
        cameras: The probe crops'.
        conditions: The probe crops' and the first match's.
    """
    if not manifest.calibration:
        return (
            "the bundle is not calibrated for this site; confirm people across cameras, "
            "then run `resight train --from-gallery`"
        )
    if None in cameras:
        return "the probe's camera is not known; name it"
    if unknown := {*cameras, *searched.cameras} - {*manifest.calibration.cameras}:
        return (
            f"the bundle is not calibrated for camera {min(map(str, unknown))!r}; "
            "train it with more people seen there, or leave that camera out"
        )
    if poor := set(conditions) - {Condition.COLOUR}:
        return f"the probe or its best match is {min(poor)}; only sound colour crops are calibrated"
    if searched.people > (most := most_people(manifest, rate)):
        return (
            f"at this false match rate the bundle is validated for {most:,} eligible people or "
            "unlabelled tracks, and there are more; narrow the search by camera or time, "
            "or train on more people"
        )
    return None


def judge(
    bundle: Bundle, probe: Embeddings, matches: Embeddings, same_camera: Bools, searched: Extent
) -> Judgement:
    """Judge a ranking's matches, best first, from embeddings that adaptation has not touched.

    Each eligible sighting is a chance for a stranger to come close, so the rate holds whichever
    fusion put the first match first, and however the sightings are grouped.
    """
    assert bundle.calibration, "there is an obstacle"
    distances = bundle.distances(probe, matches)
    positions = bundle.positions(distances)
    row = sum(1 << position for position in positions)
    crops = np.tensordot(bundle.fusion.weights[row, positions], list(distances.values()), 1)
    fused = pool(crops.T, np.zeros(len(crops), int))[:, 0]
    log_shares = bundle.calibration.log_shares(row, fused, same_camera)
    odds = bundle.calibration.log_ratios(row, log_shares) - np.log(2 * searched.people - 1)
    chance = 1 - (1 - np.exp(log_shares[0])) ** (_MARGIN * searched.sightings)
    return Judgement(float(chance), np.minimum.accumulate(expit(odds)))
