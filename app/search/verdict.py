"""Give a search its verdict and probabilities, or say why it gets none."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from app.gallery.sql.census import census
from app.gallery.sql.embeddings import Embedded
from app.search.answer import Answer
from app.search.probe import Probe
from app.search.query import Query
from models.bundle import Bundle
from models.conditions import Condition
from models.embedding import take
from models.manifest import Manifest
from models.verdicts import Extent, judge, most_people, obstacle

SIGHTINGS_PER_PERSON = 50
"""Counting stops at this many for each person that the bundle is validated for."""


def measure(connection: Connection, manifest: Manifest, query: Query, probe: Probe) -> Extent:
    """Size up what was eligible, as far as a verdict could depend on it."""
    if not manifest.calibration:
        return Extent((), 0, 0)
    most = SIGHTINGS_PER_PERSON * (most_people(manifest, query.false_match_rate) + 1)
    groups = census(connection, query.window, probe.excluded, most)
    count = sum(group.sightings for group in groups)
    people = {group.person or (group.camera, group.track, group.lone) for group in groups}
    extent = Extent({group.camera for group in groups}, count, len(people))
    return extent if count < most else extent._replace(people=count)


def give_verdict(
    answer: Answer,
    bundle: Bundle,
    query: Query,
    probe: Probe,
    shortlist: Embedded,
    rows: Sequence[int],
    extent: Extent,
) -> None:
    """Complete an answer whose fused matches are these rows of the shortlist."""
    records = [shortlist.records[row] for row in rows]
    conditions = [*probe.conditions, *(Condition(first.condition) for first in records[:1])]
    rate = query.false_match_rate
    if reason := obstacle(bundle.manifest, probe.cameras, conditions, extent, rate):
        answer.warnings.append(f"no verdict: {reason}")
    elif not records:
        answer.verdict = "no_match"
    else:
        same_camera = np.array([record.camera in probe.cameras for record in records])
        matches = take(shortlist.embeddings, list(rows))
        judgement = judge(bundle, probe.stored(), matches, same_camera, extent)
        answer.verdict = judgement.verdict(rate)
        for match, probability in zip(answer.fused.matches, judgement.probabilities, strict=True):
            match.probability = float(probability)
