"""Give a search its verdict and probabilities, or say why it gets none."""

from collections.abc import Sequence

import numpy as np

from app.gallery.gallery import View
from app.gallery.probe import Probe, Query, Unit
from app.gallery.tracks import read_sightings, read_tracks, with_evidence
from app.schemas import Answer, Walk
from app.store import sightings, sites, tracks
from app.store.embeddings import Stored
from models import verdicts as trained
from models.conditions import Condition
from models.embedding import take
from models.shortlist import first_of_each
from models.site.tracks import Tracks
from models.site.verdicts import JUDGED, Judgement, judge

SIGHTINGS_PER_PERSON = 50
"""Counting stops at this many for each person that a bundle is validated for."""


def give_verdict(view: View, query: Query, probe: Probe, answer: Answer, first: Stored) -> None:
    """Complete an answer that has its matches. `first` is the top of the fused ranking."""
    site, matches = view.site, answer.fused.matches
    shown = [match.sighting.track_id for match in matches]
    ids, found = _first_tracks(view, query, first, shown)
    places = {id: place for place, id in enumerate(ids)}
    walks = site.walks.taken(probe.tracks, found)
    judgement = judge(site, probe.tracks, found, probe.weights, answer.searched.tracks)
    probabilities = np.append(judgement.probabilities, np.nan)[[places.get(id, -1) for id in shown]]
    doubtful = matches and (judgement.obstacle or site.calibration.cautious)
    if doubtful and (held_out := _by_bundle(view, query, probe, answer, found)):
        judgement, probabilities = held_out, held_out.probabilities
    answer.verdict = judgement.verdict(query.false_match_rate)
    for match, probability in zip(matches, probabilities.tolist(), strict=True):
        match.probability = None if np.isnan(probability) else probability
        if (place := places.get(match.sighting.track_id)) is not None and (walk := walks[place]):
            match.walk = Walk(**walk._asdict())
    if judgement.obstacle:
        behind = ", and it has yet to learn from the latest sightings" * _behind(view, judgement)
        answer.warnings.append(f"no verdict: {judgement.obstacle}{behind}")


def _first_tracks(
    view: View, query: Query, first: Stored, shown: Sequence[int]
) -> tuple[list[int], Tracks]:
    """The tracks that are shown, in order, and enough of the next for a verdict."""
    connection = view.connection
    owners, rows = read_sightings(connection, first.ids.tolist())
    leading = {int(owners[row]): row for row in first_of_each(owners).tolist() if owners[row]}
    ids = list(dict.fromkeys([*shown, *leading]))[: max(JUDGED, len({*shown}))]
    ranked = all(id in leading for id in ids)
    if ranked and (query.group_by is Unit.TRACK or not tracks.with_several(connection, ids)):
        # The ranking had each track's own vector already.
        found = rows.looking(first.embeddings)[np.array([leading[id] for id in ids], int)]
        return ids, with_evidence(connection, ids, found)
    read, found = read_tracks(view, ids)
    places = {id: place for place, id in enumerate(read.tolist())}
    ids = [id for id in ids if id in places]
    return ids, found[np.array([places[id] for id in ids], int)]


def _behind(view: View, judgement: Judgement) -> bool:
    connection, matcher, _ = view
    return judgement.lacking and sites.outdated(
        sites.progress(connection), sites.latest(connection, matcher.id)
    )


def _by_bundle(
    view: View, query: Query, probe: Probe, answer: Answer, found: Tracks
) -> Judgement | None:
    """A bundle that was trained here may vouch for a gallery that cannot calibrate itself."""
    connection, matcher, _ = view
    manifest, rate = matcher.bundle.manifest, query.false_match_rate
    if not manifest.calibration or not _like_training(view, probe.tracks, found):
        return None
    most = SIGHTINGS_PER_PERSON * (trained.most_people(manifest, rate) + 1)
    groups = sightings.count_by_track(connection, query.within, probe.excluded, most)
    count = sum(group.sightings for group in groups)
    people = len({group.person or group.track_id for group in groups}) if count < most else count
    extent = trained.Extent({group.camera for group in groups}, count, people)
    if not trained.covers(manifest, probe.cameras, extent, rate):
        return None
    shown = [match.sighting for match in answer.fused.matches]
    stored = matcher.read(connection, ids := [one.id for one in shown], codes=True)
    rows = np.searchsorted(stored.ids, ids).clip(max=len(stored.ids) - 1)
    same_camera = np.array([one.camera in probe.cameras for one in shown])
    theirs = take(stored.embeddings, rows)
    return trained.judge(matcher.bundle, probe.raw, theirs, same_camera, extent)


def _like_training(view: View, probe: Tracks, matches: Tracks) -> bool:
    """Only colour was calibrated. Two poor crops look alike, unless the site's usually are poor."""
    ours, theirs = {*probe.qualities.tolist()}, {*matches.qualities[:1].tolist()}
    usual = {Condition.COLOUR, view.site.calibration.usual}
    in_colour = all(one.endswith(Condition.COLOUR) for one in ours | theirs)
    return in_colour and (ours <= usual or theirs <= usual)
