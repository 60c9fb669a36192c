"""One search: embed the probe, take a shortlist, then rank and judge it as the evaluator does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from app.gallery.gallery import Gallery, View
from app.gallery.probe import Crops, Prepared, Query, prepare
from app.gallery.shortlist import Shortlist, shortlist
from app.gallery.tracks import Found
from app.monitoring import stage
from app.schemas import Answer, Fused, FusedMatch, Match, Sighting, Walk
from app.store.candidates import Mates, SightingRow
from app.store.database import instant
from models.arrays import Ints
from models.conditions import WARNINGS, Condition
from models.ranking import Probe, Ranking, compare
from models.shortlist import first_of_each
from models.site.verdicts import JUDGED, Matches, judge


def search(gallery: Gallery, query: Query) -> Answer:
    """Rank the eligible sightings by their resemblance to the probe."""
    while True:
        with gallery.glance() if isinstance(query.probe, Crops) else gallery.view() as view:
            if answer := _search(view, query):
                return answer


def _search(view: View, query: Query) -> Answer | None:
    """None means that the first match has been deleted or moved meanwhile."""
    with stage("search_embed"):
        probe = prepare(view, query)
    listed = shortlist(view, query, probe)
    answer = Answer(
        methods={method: [] for method in probe.crops},
        fused=Fused(rule=query.fusion, weights={}, matches=[]),
        verdict="uncalibrated",
        warnings=list(_warnings(view, query, probe, listed)),
        bundle=view.matcher.id,
        searched=listed.searched,
    )
    with stage("search_rank"):
        order = _rank(view, query, probe, listed, answer).tolist() if listed.rows else []
    with stage("search_judge"):
        judged = _judge(view, query, probe, [listed.rows[at] for at in order], listed, answer)
    return answer if judged else None


def _rank(view: View, query: Query, probe: Prepared, listed: Shortlist, answer: Answer) -> Ints:
    """Fill in the rankings, and return the whole fused order."""
    ids, groups = np.array([one.id for one in listed.rows]), listed.groups
    (comparison,) = compare(view.scorer, [Probe(probe.crops, probe.tracks)], listed.tracks, ids)
    fused, answer.fused.weights = comparison.fused(query.fusion)
    if query.rerank:
        ours = view.site.refinement(probe.crops)
        fused = comparison.reranked(fused, ours, listed.tracks.embeddings)

    @cache
    def sighting(at: int) -> Sighting:
        row = listed.rows[at]._asdict()
        return Sighting.model_validate(row | {"captured_at": instant(row["captured_at"])})

    def best(ranking: Ranking) -> Iterator[tuple[int, Sighting, float]]:
        rows, distances = ranking
        places = slice(None) if groups is None else first_of_each(groups[rows])
        shown = (one[places][: query.limit].tolist() for one in (rows, distances))
        for rank, (at, distance) in enumerate(zip(*shown, strict=True), 1):
            yield rank, sighting(at), distance

    for name in comparison.names:
        own = best(comparison.by_method(name))
        answer.methods[name] = [Match(rank=r, sighting=s, distance=d) for r, s, d in own]
    answer.fused.matches = [
        FusedMatch(rank=r, sighting=s, distance=d, probability=None) for r, s, d in best(fused)
    ]
    ranked = len(ids) if groups is None else groups.max() + 1
    answer.more = bool(ranked > query.limit or (ranked == query.limit and not listed.whole))
    return fused.rows


def _judge(
    view: View,
    query: Query,
    probe: Prepared,
    ranked: Sequence[SightingRow],
    listed: Shortlist,
    answer: Answer,
) -> bool:
    """Give the verdict and the probabilities, if the first match's track still exists."""
    shown = answer.fused.matches
    ids = list(dict.fromkeys(one.sighting.track_id for one in shown))
    ids = list(dict.fromkeys([*ids, *(one.track_id for one in ranked)]))[: max(len(ids), JUDGED)]
    mates = Mates(ids[0], ranked[0].visit, query.within, probe.excluded) if ranked else None
    rows, raw = view.matcher.vectors.of_tracks(view.connection, ids, mates)
    places, found = {one.id: at for at, one in enumerate(rows)}, Found.of(rows, raw.embeddings)
    if ids and ids[0] not in places:
        return False
    ids = [id for id in ids if id in places]
    ranking = np.array([places[id] for id in ids], int)
    in_visit = np.array([one.mate or one.id == ids[0] for one in rows], int)
    matches = Matches.among(found.tracks, in_visit, ranking, listed.people)
    if ids and probe.is_own_picture(view, ranked[0]):
        qualities = matches.tracks.qualities.tolist()
        if qualities[0] == Condition.BLANK:  # Most of its track is, but not this crop.
            qualities[0] = ranked[0].condition
        seen = replace(matches.tracks, qualities=np.array(qualities, str))
        matches = matches._replace(tracks=seen, copy=True)
    sound = np.flatnonzero(probe.tracks.qualities != Condition.BLANK)
    passes = probe.tracks[sound].merged(probe.passes[sound])
    judgement = judge(view.scorer, passes, matches, probe.weights)
    answer.verdict = judgement.verdict(query.false_match_rate)
    if judgement.obstacle:
        answer.warnings.append(f"no verdict: {judgement.obstacle}")
    walks = dict(zip(ids, view.site.walks.taken(probe.tracks, matches.tracks), strict=False))
    probabilities = dict(zip(ids, judgement.probabilities.tolist(), strict=True))
    for match in shown:
        if not judgement.obstacle:
            match.probability = probabilities.get(match.sighting.track_id)
        if walk := walks.get(match.sighting.track_id):
            match.walk = Walk(**walk._asdict())
    return True


def _warnings(view: View, query: Query, probe: Prepared, listed: Shortlist) -> Iterator[str]:
    for camera in sorted(set(query.within.cameras) - listed.sizes.keys()):
        yield f"camera {camera!r} has no sightings"
    if not listed.rows:
        yield "no sighting is eligible" if listed.sizes else "the gallery is empty"
    if any("partial" in one for one in probe.tracks.qualities.tolist()):
        yield "the probe shows only part of a person, so matches are weaker"
    if isinstance(query.probe, Crops) and any(query.probe.times) and not any(query.probe.cameras):
        yield "the probe has a time but no camera, so travel time is not used"
    learned = view.matcher.bundle.manifest.cameras
    if learned and isinstance(query.probe, Crops):
        for camera in sorted(set(filter(None, query.probe.cameras)) - set(learned)):
            yield f"the bundle was not trained on camera {camera!r}, so matches may be weaker"
    if listed.rows:
        yield from (text for one, text in WARNINGS.items() if one in probe.conditions)
