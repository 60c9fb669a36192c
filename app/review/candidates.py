"""The sightings among which Review looks for pairs. There are never more than a search ranks."""

import numpy as np
from sqlalchemy import Connection, func, select

from app.gallery.gallery import View
from app.gallery.records import Selection, Window
from app.gallery.sql import embeddings, scenes
from app.gallery.sql import sightings as stored
from app.review import answers
from app.search.probe import corrected
from app.store.schema import sightings
from models.adaptation import Adaptation, CameraMode
from models.ranking import EXHAUSTIVE

DRAWS, ANCHORS = 4, 32
"""A large gallery is sampled in this many scenes, for this many unlabelled sightings of each."""
_NEIGHBOURS = EXHAUSTIVE // (DRAWS * ANCHORS) - 1
_LOOKED_AT = 8 * ANCHORS


def candidates(view: View, adaptation: Adaptation) -> list[int]:
    """All of a small gallery. Of a large one, a sample and its nearest in other cameras.

    Each answer brings a new sample, so the queue does not run dry.
    """
    connection = view.connection
    if len(everything := stored.ids(connection, Selection(), most=EXHAUSTIVE + 1)) <= EXHAUSTIVE:
        return everything
    first, last = (
        connection.execute(select(end(sightings.c.id))).scalar_one() for end in (func.min, func.max)
    )
    rng = np.random.default_rng([answers.latest(connection), last])
    found: set[int] = set()
    for start in rng.integers(first, last + 1, DRAWS).tolist():
        if anchors := _anchors(connection, start) or _anchors(connection, first):
            found.update(anchors, _nearest_elsewhere(view, adaptation, anchors))
    return sorted(found)


def _anchors(connection: Connection, start: int) -> list[int]:
    """The first unlabelled sighting from an id on, and others drawn by lot from its scene."""
    unlabelled = select(sightings).where(sightings.c.person.is_(None), sightings.c.id >= start)
    seed = connection.execute(unlabelled.order_by(sightings.c.id).limit(1)).first()
    if seed is None:
        return []
    query = select(sightings.c.id, sightings.c.person).order_by(sightings.c.lot).limit(_LOOKED_AT)
    query = query.where(
        scenes.within(CameraMode(seed.camera, seed.grey)), sightings.c.lot >= seed.lot
    )
    return [id for id, person in connection.execute(query) if person is None][:ANCHORS]


def _nearest_elsewhere(view: View, adaptation: Adaptation, anchors: list[int]) -> list[int]:
    """One pass over the index of the method that the fusion trusts most."""
    connection, matcher = view
    method = list(matcher.bundle.methods)[matcher.bundle.fusion.weights[-1].argmax()]
    embedded = embeddings.read(connection, matcher.layout, anchors)
    others = scenes.cameras(connection).keys() - {embedded.records[0].camera}
    eligible = matcher.neighbours.eligible(connection, Window(others), np.empty(0, int))
    if not others or not eligible.scenes:
        return []
    probes = corrected(adaptation, embedded, [method])[method]
    lookups = adaptation.lookups(method, probes, eligible.scenes)
    return list(eligible.nearest(method, lookups, _NEIGHBOURS).ravel().tolist())
