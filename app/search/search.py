"""One search: embed the probe, take a shortlist, and rank it as the evaluator does."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.records import Selection, Sighting
from app.gallery.sql import embeddings, scenes
from app.gallery.sql.sightings import Record
from app.metrics import stage
from app.search.answer import Answer, Fused, FusedMatch, Match
from app.search.probe import corrected, prepare
from app.search.query import Crops, GroupBy, Query
from app.search.shortlist import Shortlister
from app.search.verdict import give_verdict, measure
from models.arrays import Ints
from models.ranking import Ranking, rank


def search(gallery: Gallery, query: Query) -> Answer:
    """Rank the eligible sightings by their resemblance to the probe."""
    with gallery.view() as view:
        connection, matcher = view
        adaptation = matcher.statistics.adaptation
        with stage("search_embed"):
            probe = prepare(view, adaptation, query)
        with stage("search_nearest"):
            ids = Shortlister(view, adaptation, query, probe).shortlist()
        with stage("search_fetch"):
            shortlist = embeddings.read(connection, matcher.layout, ids)
        extent = measure(connection, matcher.bundle.manifest, query, probe)
        records = shortlist.records
        answer = Answer(
            methods={method: [] for method in probe.embeddings},
            fused=Fused(rule=query.fusion, weights={}, matches=[]),
            verdict="uncalibrated",
            warnings=list(_warnings(view, query, records)),
            bundle=matcher.id,
        )
    if not records:
        give_verdict(answer, matcher.bundle, query, probe, shortlist, [], extent)
        return answer

    with stage("search_rank"):
        result = rank(
            matcher.bundle,
            probe.embeddings,
            corrected(adaptation, shortlist, probe.embeddings),
            np.array([record.id for record in records]),
            fusion=query.fusion,
            groups=_group_numbers(records, query.group_by),
            rerank=query.rerank,
            conditions=probe.conditions,
        )
    for method, ranking in result.methods.items():
        answer.methods[method] = _matches(ranking, records, query.limit)
    answer.fused.weights = result.weights
    fused = _matches(result.fused, records, query.limit)
    answer.fused.matches = [FusedMatch(**dict(match), probability=None) for match in fused]
    answer.warnings += result.warnings
    rows = result.fused.rows[: query.limit].tolist()
    give_verdict(answer, matcher.bundle, query, probe, shortlist, rows, extent)
    return answer


def _group_numbers(records: Sequence[Record], group_by: GroupBy) -> Ints | None:
    if group_by is GroupBy.SIGHTING:
        return None
    numbers: dict[Selection, int] = {}
    return np.array([numbers.setdefault(group_by.group(one), len(numbers)) for one in records])


def _matches(ranking: Ranking, records: Sequence[Record], limit: int) -> list[Match]:
    best = zip(ranking.rows[:limit], ranking.distances[:limit], strict=True)
    return [
        Match(rank=place, sighting=Sighting.model_validate(records[row]), distance=float(distance))
        for place, (row, distance) in enumerate(best, start=1)
    ]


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
