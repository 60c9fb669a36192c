"""One search: embed the probe, take a shortlist, and rank it as the evaluator does."""

from collections.abc import Iterator

import numpy as np

from app.gallery import timing
from app.gallery.gallery import Gallery, View
from app.gallery.probe import Crops, Probe, Query, prepare
from app.gallery.shortlist import Shortlist, shortlist
from app.gallery.verdict import give_verdict
from app.monitoring import stage
from app.schemas import Answer, Fused, FusedMatch, Match
from app.store import cameras, sightings
from app.store.embeddings import Stored
from models.arrays import Ints
from models.embedding import Codes
from models.fusion import DEFAULT_FUSION
from models.ranking import Ranking, rank
from models.shortlist import exact_distances, first_of_each
from models.site.verdicts import JUDGED

_BEYOND = 4 * JUDGED  # Sightings that are likely to hold that many tracks.


def search(gallery: Gallery, query: Query) -> Answer:
    """Rank the eligible sightings by their resemblance to the probe."""
    with gallery.view() as view:
        with stage("search_embed"):
            probe = prepare(view, query)
        candidates = shortlist(view, query, probe)
        answer = Answer(
            methods={method: [] for method in probe.raw},
            fused=Fused(rule=query.fusion, weights={}, matches=[]),
            verdict="uncalibrated",
            warnings=list(_warnings(view, query, probe, empty=not len(candidates.stored.ids))),
            bundle=view.matcher.id,
            searched=candidates.searched,
        )
        first = candidates.stored
        if len(candidates.stored.ids):
            with stage("search_rank"):
                first = _rank(view, query, probe, candidates, answer)
        with stage("search_judge"):
            give_verdict(view, query, probe, answer, first, candidates.people)
    return answer


def _rank(view: View, query: Query, probe: Probe, candidates: Shortlist, answer: Answer) -> Stored:
    """Fill in the rankings, and return the first sightings by the fusion, shown or not."""
    (connection, matcher, corrections), (stored, groups, *_, whole) = view, candidates

    def codes(method: str, rows: Ints) -> Codes:
        read = matcher.read(connection, stored.ids[rows].tolist(), codes=True)
        centred = corrections.adaptation.correct_codes(
            method, read.embeddings[method].codes, read.modes
        )
        return centred.take(np.searchsorted(read.ids, stored.ids[rows]), axis=0, mode="clip")

    # The other fusions, and re-ranking, weigh a candidate by where all the rest are.
    limit = query.limit if query.fusion == DEFAULT_FUSION and not query.rerank else len(stored.ids)
    bundle, ours, theirs = matcher.bundle, probe.refined, stored.embeddings
    bonus = timing.bonus(view, probe, stored)
    result = rank(
        bundle,
        ours,
        theirs,
        stored.ids,
        fusion=query.fusion,
        rerank=query.rerank,
        conditions=probe.conditions,
        distances=exact_distances(bundle, ours, theirs, codes, limit, groups, bonus),
        bonus=bonus,
    )

    def best(ranking: Ranking) -> list[tuple[int, int, float]]:
        rows, distances = ranking
        places = np.arange(len(rows)) if groups is None else first_of_each(groups[rows])
        places = places[: query.limit]
        ids = stored.ids[rows[places]].tolist()
        return list(zip(range(1, len(ids) + 1), ids, distances[places].tolist(), strict=True))

    fused, methods = best(result.fused), {name: best(one) for name, one in result.methods.items()}
    shown = sightings.by_id(connection, {m[1] for one in (fused, *methods.values()) for m in one})
    for name, own in methods.items():
        answer.methods[name] = [Match(rank=r, sighting=shown[id], distance=d) for r, id, d in own]
    answer.fused.matches = [
        FusedMatch(rank=r, sighting=shown[id], distance=d, probability=None) for r, id, d in fused
    ]
    answer.fused.weights = result.weights
    answer.warnings += result.warnings
    ranked = len(stored.ids if groups is None else np.unique(groups))
    answer.more = ranked > query.limit or (ranked == query.limit and not whole)
    return stored.only(result.fused.rows[: len(fused) + _BEYOND])


def _warnings(view: View, query: Query, probe: Probe, *, empty: bool) -> Iterator[str]:
    if named := set(query.within.cameras):
        for camera in sorted(named - cameras.sizes(view.connection, named).keys()):
            yield f"camera {camera!r} has no sightings"
    if empty:
        yield (
            "no sighting is eligible" if cameras.total(view.connection) else "the gallery is empty"
        )
    if any("partial" in one for one in probe.tracks.qualities.tolist()):
        yield "the probe shows only part of a person, so matches are weaker"
    if isinstance(query.probe, Crops) and any(query.probe.times) and not any(query.probe.cameras):
        yield "the probe has a time but no camera, so travel time is not used"
    learned = view.matcher.bundle.manifest.cameras
    if learned and isinstance(query.probe, Crops):
        for camera in sorted(set(filter(None, query.probe.cameras)) - set(learned)):
            yield f"the bundle was not trained on camera {camera!r}, so matches may be weaker"
