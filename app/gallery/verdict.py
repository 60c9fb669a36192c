"""Give a search its verdict and probabilities, or say why it gets none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.gallery.gallery import View
from app.gallery.probe import PER_TRACK, Probe, Query
from app.gallery.tracks import read_tracks
from app.schemas import Answer, Walk
from app.store import sightings, tracks, visits
from app.store.embeddings import Stored
from app.store.selection import Selection
from models.conditions import Condition
from models.site.verdicts import JUDGED, MATES, Matches, choose_mates, judge


def give_verdict(
    view: View, query: Query, probe: Probe, answer: Answer, first: Stored, people: float
) -> None:
    """Complete an answer that has its matches.

    Args:
        first: The top of the fused ranking, shown or not.
        people: How many were eligible.
    """
    shown = answer.fused.matches
    ranked = [one.sighting.track_id for one in shown]
    mates = _mates(view, query, probe, ranked[0]) if ranked else []
    ids, matches = _matches(view, ranked, mates, first, people)
    if ids and probe.is_own_picture(shown[0].sighting.id):
        qualities = matches.tracks.qualities.tolist()
        if qualities[0] == Condition.BLANK:  # Most of its track is, but not this crop.
            qualities[0] = shown[0].sighting.condition
        seen = replace(matches.tracks, qualities=np.array(qualities, str))
        matches = matches._replace(tracks=seen, copy=True)
    sound = np.flatnonzero(probe.tracks.qualities != Condition.BLANK)
    judgement = judge(
        view.scorer, probe.tracks[sound].merged(probe.passes[sound]), matches, probe.weights
    )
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


def _matches(
    view: View, shown: Sequence[int], mates: Sequence[int], first: Stored, people: float
) -> tuple[list[int], Matches]:
    """The tracks that are shown, in order, and enough of the next for a verdict."""
    ids = list(dict.fromkeys(shown))
    if 0 < len(ids) < JUDGED:
        labels = sightings.labels(view.connection, following := first.ids.tolist())
        more = (labels[id][0] for id in following if id in labels)
        ids = list(dict.fromkeys([*ids, *more]))[:JUDGED]
    read, found = read_tracks(view, {*ids, *mates})
    places = {id: place for place, id in enumerate(read.tolist())}
    ids = [id for id in ids if id in places]
    ranking = np.array([places[id] for id in ids], int)
    if not ids:
        return ids, Matches(found[ranking], 0, ranking, people)
    visit = np.isin(read, [ids[0], *mates]).astype(int)
    return ids, Matches.among(found, visit, ranking)._replace(people=people)


def _mates(view: View, query: Query, probe: Probe, first: int) -> list[int]:
    """The tracks that stand for the first match's visit. Only eligible ones can vouch for it."""
    visit = visits.mates(view.connection, first, 16 * MATES)
    chosen: list[int] = choose_mates(np.array(visit, int), first).tolist()
    if not chosen[1:] or not (probe.excluded or query.within != Selection()):
        return chosen
    members = tracks.members(view.connection, chosen, PER_TRACK)
    some = [id for own in members.values() for id in own]
    within = sightings.ids(view.connection, replace(query.within, ids=some))
    eligible = {id for id in within if id not in probe.excluded}
    return [id for id, own in members.items() if eligible.intersection(own)]
