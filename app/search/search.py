"""One search: embed the probe, take a shortlist, and rank it as the evaluator does."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.gallery.gallery import Gallery
from app.gallery.records import Selection, Sighting
from app.search.answer import Answer, Fused, Match
from app.search.query import Crops, GroupBy, Query
from app.search.shortlist import Shortlister
from models.arrays import Ints
from models.embedding import Embeddings
from models.ranking import Ranking, rank


def search(gallery: Gallery, query: Query) -> Answer:
    """Rank the eligible sightings by their resemblance to the probe."""
    methods = gallery.bundle.select(query.methods)
    probe, excluded = _probe(gallery, query.probe, methods)
    with gallery.snapshot() as snapshot:
        shortlist = Shortlister(gallery.index, snapshot, query, probe, excluded).shortlist()
        ids = [sighting.id for sighting in shortlist]
        candidates = snapshot.embeddings(ids, methods) if ids else None

    answer = Answer(
        methods={method: [] for method in methods},
        fused=Fused(rule=query.fusion, weights={}, matches=[]),
        verdict="uncalibrated",
        warnings=list(_warnings(gallery, query, shortlist)),
    )
    if candidates is not None:
        result = rank(
            gallery.bundle,
            probe,
            candidates,
            np.array(ids),
            fusion=query.fusion,
            groups=_group_numbers(shortlist, query.group_by),
            rerank=query.rerank,
        )
        for method, ranking in result.methods.items():
            answer.methods[method] = _matches(ranking, shortlist, query.limit)
        answer.fused.weights = result.weights
        answer.fused.matches = _matches(result.fused, shortlist, query.limit)
    return answer


def _probe(
    gallery: Gallery, probe: Crops | int, methods: Sequence[str]
) -> tuple[Embeddings, list[int]]:
    """The probe's embeddings, and the sightings that would only find the probe itself."""
    if isinstance(probe, Crops):
        return gallery.bundle.embed(probe.crops, probe.cameras, methods), []
    with gallery.snapshot() as snapshot:
        own_track = GroupBy.TRACK.group(snapshot.sighting(probe))
        return snapshot.embeddings([probe], methods), snapshot.ids(own_track)


def _group_numbers(shortlist: Sequence[Sighting], group_by: GroupBy) -> Ints | None:
    if group_by is GroupBy.SIGHTING:
        return None
    numbers: dict[Selection, int] = {}
    return np.array([numbers.setdefault(group_by.group(one), len(numbers)) for one in shortlist])


def _matches(ranking: Ranking, shortlist: Sequence[Sighting], limit: int) -> list[Match]:
    best = zip(ranking.rows[:limit], ranking.distances[:limit], strict=True)
    return [
        Match(rank=place, sighting=shortlist[row], distance=float(distance))
        for place, (row, distance) in enumerate(best, start=1)
    ]


def _warnings(gallery: Gallery, query: Query, shortlist: Sequence[Sighting]) -> Iterator[str]:
    enrolled = gallery.index.cameras
    for camera in sorted(set(query.window.cameras) - enrolled):
        yield f"camera {camera!r} has no sightings"
    if not shortlist:
        yield "no sighting is eligible" if enrolled else "the gallery is empty"
    learned = gallery.bundle.manifest.cameras
    if learned and isinstance(query.probe, Crops):
        for camera in sorted(set(filter(None, query.probe.cameras)) - set(learned)):
            yield f"the bundle was not trained on camera {camera!r}, so matches may be weaker"
