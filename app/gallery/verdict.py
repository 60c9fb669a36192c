"""Give a search its verdict and probabilities, or say why it gets none."""

import numpy as np

from app.gallery.gallery import View
from app.gallery.probe import Probe, Query
from app.schemas import Answer
from app.store import sightings
from models.embedding import take
from models.verdicts import Extent, judge, most_people, obstacle

SIGHTINGS_PER_PERSON = 50
"""Counting stops at this many for each person that the bundle is validated for."""


def give_verdict(view: View, query: Query, probe: Probe, answer: Answer) -> None:
    """Complete an answer that has its matches."""
    bundle, rate, extent = view.matcher.bundle, query.false_match_rate, _extent(view, query, probe)
    found = [match.sighting for match in answer.fused.matches]
    conditions = [*probe.conditions, *(first.condition for first in found[:1])]
    if reason := obstacle(bundle.manifest, probe.cameras, conditions, extent, rate):
        answer.warnings.append(f"no verdict: {reason}")
    elif not found:
        answer.verdict = "no_match"
    else:
        ids = [one.id for one in found]
        stored = view.matcher.read(view.connection, ids, codes=True)
        rows = np.searchsorted(stored.ids, ids).clip(max=len(stored.ids) - 1)
        same_camera = np.array([one.camera in probe.cameras for one in found])
        judgement = judge(bundle, probe.raw, take(stored.embeddings, rows), same_camera, extent)
        answer.verdict = judgement.verdict(rate)
        for match, probability in zip(answer.fused.matches, judgement.probabilities, strict=True):
            match.probability = float(probability)


def _extent(view: View, query: Query, probe: Probe) -> Extent:
    """Size up what was eligible, as far as a verdict could depend on it."""
    manifest = view.matcher.bundle.manifest
    if not manifest.calibration:
        return Extent((), 0, 0)
    most = SIGHTINGS_PER_PERSON * (most_people(manifest, query.false_match_rate) + 1)
    groups = sightings.count_by_track(view.connection, query.within, probe.excluded, most)
    count = sum(group.sightings for group in groups)
    people = len({group.person or group.track_id for group in groups}) if count < most else count
    return Extent({group.camera for group in groups}, count, people)
