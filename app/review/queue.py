"""The next pairs of tracks for an operator to judge."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from app.gallery.gallery import Gallery
from app.gallery.records import Sighting
from app.gallery.sql import embeddings
from app.review.candidates import candidates
from app.review.tracks import Track, persons, shown
from app.search.probe import corrected
from app.store.schema import answers, sightings
from models.review import Knowledge, choose_pairs, track_distances

_Owner: TypeAlias = str | Track
"""A person, or a track that has none."""


class Pair(BaseModel):
    """Two tracks from different cameras, each shown by a few of its sightings."""

    a: list[Sighting]
    b: list[Sighting]
    distance: float = Field(description="Lower is closer.", examples=[0.62])


def next_pairs(gallery: Gallery, limit: int) -> list[Pair]:
    """The best pairs that neither an answer nor the labels have settled."""
    with gallery.view() as view:
        connection, matcher = view
        adaptation = matcher.statistics.adaptation
        found = embeddings.read(connection, matcher.layout, candidates(view, adaptation))
        if not found.records:
            return []
        numbers: dict[Track, int] = {}
        of_crop = [numbers.setdefault(Track.of(one), len(numbers)) for one in found.records]
        tracks = list(numbers)
        embedded = corrected(adaptation, found, matcher.bundle.methods)
        distances = track_distances(matcher.bundle, embedded, np.array(of_crop))
        carried = persons(connection, tracks)
        mixed = [len(carried[track]) > 1 for track in tracks]  # No answer could confirm these.
        distances[:, mixed] = np.inf
        return [
            Pair(a=shown(connection, tracks[a]), b=shown(connection, tracks[b]), distance=distance)
            for a, b, distance in choose_pairs(distances, _knowledge(connection, carried), limit)
        ]


def _knowledge(connection: Connection, carried: Mapping[Track, set[str]]) -> Knowledge:
    owner: dict[Track, _Owner] = {t: min(names) if names else t for t, names in carried.items()}
    numbers = {one: number for number, one in enumerate(dict.fromkeys(owner.values()))}
    return Knowledge(
        cameras=np.unique([track.camera for track in owner], return_inverse=True)[1],
        owners=np.array([numbers[one] for one in owner.values()]),
        labelled=np.array([bool(names) for names in carried.values()]),
        answered=[
            (numbers[a], numbers[b])
            for a, b in _answered(connection, owner)
            if a in numbers and b in numbers
        ],
    )


def _answered(connection: Connection, owner: Mapping[Track, _Owner]) -> Iterator[Sequence[_Owner]]:
    """Each answer's two owners. One about a track holds for every track of the same person."""
    sides = []
    for side in (answers.c.a, answers.c.b):
        query = select(*sightings.c["id", "camera", "track", "person"]).order_by(answers.c.id)
        rows = connection.execute(query.join_from(answers, sightings, side == sightings.c.id))
        sides.append([owner.get(Track.of(row), row.person) for row in rows])
    return zip(*sides, strict=True)
