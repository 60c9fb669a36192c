"""Verdicts from the people that a site's own bundle held out in training.

They serve where the gallery is too small to calibrate itself, as `models.site` would have it do.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from models.arrays import Bools
from models.bundle import Bundle
from models.embedding import Embeddings
from models.manifest import Manifest
from models.ranking import pool_crops
from models.site.verdicts import Judgement

_MOST_PEOPLE_PER_PAIR = 0.05  # At the default rate, the threshold then lies among distances seen.
_EXTRAPOLATION = 5  # How many times rarer than anything seen a stranger at the threshold may be.
_MARGIN = 1.25  # The metrics that are served saw more people than any fold's, and differ a little.


class Extent(NamedTuple):
    """What was eligible in one search. `people` counts each unlabelled track as someone else."""

    cameras: Collection[str]
    sightings: int
    people: int


def most_people(manifest: Manifest, rate: float) -> int:
    """The largest gallery in which the calibration data can vouch for a false match rate."""
    pairs = manifest.calibration.stranger_pairs if manifest.calibration else 0
    return int(pairs * min(_MOST_PEOPLE_PER_PAIR, _EXTRAPOLATION * rate))


def covers(
    manifest: Manifest, cameras: Collection[str | None], searched: Extent, rate: float
) -> bool:
    """Whether the calibration holds for the probe crops' cameras and for what was searched."""
    known = manifest.calibration.cameras if manifest.calibration else []
    few = searched.people <= most_people(manifest, rate)
    return few and {*cameras, *searched.cameras} <= {*known}


def judge(
    bundle: Bundle, probe: Embeddings, matches: Embeddings, same_camera: Bools, searched: Extent
) -> Judgement:
    """Judge a ranking's matches, best first, from embeddings that adaptation has not touched.

    Each eligible sighting is a chance for a stranger to come close, so the rate holds whichever
    fusion put the first match first, and however the sightings are grouped.
    """
    assert bundle.calibration, "it covers nothing"
    distances = bundle.distances(probe, matches)
    positions = bundle.positions(distances)
    row = sum(1 << position for position in positions)
    crops = np.tensordot(bundle.fusion.weights[row, positions], list(distances.values()), 1)
    log_shares = bundle.calibration.log_shares(row, pool_crops(crops), same_camera)
    odds = bundle.calibration.log_ratios(row, log_shares) - np.log(2 * searched.people - 1)
    chance = 1 - (1 - np.exp(log_shares[0])) ** (_MARGIN * searched.sightings)
    return Judgement(float(chance), np.minimum.accumulate(expit(odds)))
