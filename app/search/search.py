"""One search: embed the probe, take a shortlist, and rank it as the evaluator does."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.records import Selection, Sighting
from app.gallery.sql import scenes
from app.gallery.sql.sightings import Record
from app.metrics import stage
from app.search.answer import Answer, Fused, FusedMatch, Match
from app.search.probe import prepare
from app.search.query import Crops, GroupBy, Query
from app.search.scoring import fetch, score
from app.search.shortlist import Shortlister
from app.search.verdict import give_verdict, measure
from models.arrays import Ints
from models.ranking import Ranking, rank


def search(gallery: Gallery, query: Query) -> Answer:
    """Rank the eligible sightings by their resemblance to the probe."""
    with gallery.view() as view:
        connection, matcher = view
        adaptation = matcher.statistics.adaptation
        with stage("search_nearest"):  # The probe is embedded meanwhile.
            probe = prepare(view, adaptation, query)
            ids = Shortlister(view, query, probe).shortlist()
        with stage("search_fetch"):
            shortlist = fetch(view, adaptation, ids)
        extent = measure(connection, matcher.bundle.manifest, query, probe)
        records = shortlist.stored.records
        answer = Answer(
            methods={method: [] for method in probe.pending},
            fused=Fused(rule=query.fusion, weights={}, matches=[]),
            verdict="uncalibrated",
            warnings=list(_warnings(view, query, records)),
            bundle=matcher.id,
        )
    if not records:
        give_verdict(answer, matcher.bundle, query, probe, shortlist.stored, [], extent)
        return answer

    with stage("search_rank"):
        distances = score(matcher.bundle, probe, shortlist)
        result = rank(
            matcher.bundle,
            probe.corrected(),
            shortlist.corrected,
            np.array([record.id for record in records]),
            fusion=query.fusion,
            groups=_group_numbers(records, query.group_by),
            rerank=query.rerank,
            conditions=probe.conditions,
            distances=distances,
        )
    sighting = cache(lambda row: Sighting.model_validate(records[row]))

    def fields(ranking: Ranking) -> Iterator[dict[str, Any]]:
        best = zip(ranking.rows[: query.limit].tolist(), ranking.distances, strict=False)
        for place, (row, distance) in enumerate(best, start=1):
            yield {"rank": place, "sighting": sighting(row), "distance": float(distance)}

    for method, ranking in result.methods.items():
        answer.methods[method] = [Match(**one) for one in fields(ranking)]
    answer.fused.weights = result.weights
    answer.fused.matches = [FusedMatch(**one, probability=None) for one in fields(result.fused)]
    answer.warnings += result.warnings
    rows = result.fused.rows[: query.limit].tolist()
    give_verdict(answer, matcher.bundle, query, probe, shortlist.stored, rows, extent)
    return answer


def _group_numbers(records: Sequence[Record], group_by: GroupBy) -> Ints | None:
    if group_by is GroupBy.SIGHTING:
        return None
    numbers: dict[Selection, int] = {}
    return np.array([numbers.setdefault(group_by.group(one), len(numbers)) for one in records])


def _warnings(view: View, query: Query, records: Sequence[Record]) -> Iterator[str]:
    if named := set(query.window.cameras):
        for camera in sorted(named - scenes.cameras(view.connection, named).keys()):
            yield f"camera {camera!r} has no sightings"
    if not records:
        yield (
            "no sighting is eligible" if scenes.cameras(view.connection) else "the gallery is empty"
        )
    learned = view.matcher.bundle.manifest.cameras
    if learned and isinstance(query.probe, Crops):
        for camera in sorted(set(filter(None, query.probe.cameras)) - set(learned)):
            yield f"the bundle was not trained on camera {camera!r}, so matches may be weaker"
