"""The quantised index, against exact distances."""

from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from app.gallery.layout import Layout
from app.gallery.pictures import Picture
from app.gallery.records import Entry, Window
from app.gallery.sql import embeddings, sightings
from app.index import faiss_neighbours
from app.storage.database import Database
from models.adaptation import Lookup, Scene
from models.arrays import squared_distances, unit
from models.conditions import Condition
from models.embedding import Embedding, take

COUNT, SIZE = 3000, 75
IDS = np.arange(1, COUNT + 1)
DOOR, YARD = Scene("door", False), Scene("yard", False)
NONE = np.empty(0, int)

# As in a learned metric, the first directions matter most.
VECTORS = 3 * unit(
    np.random.default_rng(0).normal(size=(COUNT, SIZE)) / np.arange(1, SIZE + 1) ** 0.5
)


def at(second):
    return datetime.fromtimestamp(second, UTC)


@pytest.fixture
def filled(tmp_path, monkeypatch):
    """The first half is at the door. A sighting's time is its id."""
    monkeypatch.setattr(faiss_neighbours, "STRETCH", 333)
    embedded = {"any": Embedding(VECTORS, np.empty((COUNT, 0), np.int8))}
    layout, picture = Layout("bundle", embedded), Picture(None, Condition.COLOUR, b"")
    with closing(Database(tmp_path / "gallery.db")) as database, database.write() as connection:
        for camera, ids in zip(("door", "yard"), np.split(IDS, 2), strict=True):
            sightings.add(connection, camera, [Entry(picture, at(int(id))) for id in ids])
            embeddings.add(connection, layout, ids.tolist(), take(embedded, ids - 1))
        index = faiss_neighbours.FaissNeighbours(layout, embedded)
        while index.advance(connection):
            pass
        yield index, connection


def check(eligible, allowed, yard_scale=1.0):
    """Twice the depth holds nearly all of the exact ten nearest, and nothing that is barred."""
    probes, scales = VECTORS[::100] + 0.05, {DOOR: 1.0, YARD: yard_scale}
    found = eligible.nearest(
        "any", {one: Lookup(probes, scales[one]) for one in eligible.scenes}, 20
    )
    exact = squared_distances(probes, VECTORS) * np.where(IDS > COUNT / 2, yard_scale, 1)
    best = IDS[allowed][np.argsort(exact[:, allowed])[:, :10]]
    assert np.isin(found, IDS[allowed]).all()
    assert np.mean([np.isin(wanted, got) for wanted, got in zip(best, found, strict=True)]) > 0.98
    assert sorted(eligible.ids(most=allowed.sum())) == IDS[allowed].tolist()
    assert eligible.ids(most=allowed.sum() - 1) is None


def test_the_nearest_are_found_among_what_the_filters_leave(filled):
    index, connection = filled
    check(index.eligible(connection, Window(), NONE), IDS > 0)
    check(index.eligible(connection, Window(), NONE), IDS > 0, yard_scale=0.5)
    check(index.eligible(connection, Window(["yard"]), IDS[::2]), (IDS > 1500) & (IDS % 2 == 0))
    narrow = Window(since=at(1490), until=at(1520))
    check(index.eligible(connection, narrow, NONE), (IDS >= 1490) & (IDS < 1520))


def test_deletion_holds_whether_rows_are_hidden_or_the_scene_is_reloaded(filled):
    index, connection = filled
    alive = IDS > 0
    for doomed in (IDS % 7 == 0, IDS < 1200, IDS <= 1500):
        index.remove(connection, np.array(sightings.remove(connection, IDS[doomed].tolist())))
        alive &= ~doomed
        assert len(index) == alive.sum()
        check(index.eligible(connection, Window(), NONE), alive)
