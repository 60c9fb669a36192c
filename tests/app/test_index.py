"""Both sources of neighbours, against exact distances."""

from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from app.gallery.layout import Layout
from app.gallery.pictures import Picture
from app.gallery.records import Entry, Window
from app.gallery.sql import embeddings, sightings
from app.gallery.statistics import SceneStatistics
from app.index import faiss_neighbours, pgvector_neighbours
from app.index.graph import Graph
from app.index.sources import new_neighbours
from app.store.opening import open_database
from models.adaptation import CameraMode, Lookup
from models.arrays import squared_distances, unit
from models.conditions import Condition
from models.embedding import Embedding, take
from tests.app.stores import both_stores, on_postgres, on_sqlite

COUNT, SIZE = 3000, 75
IDS = np.arange(1, COUNT + 1)
YARD = CameraMode("yard", False)
NONE = np.empty(0, int)

# As in a learned metric, the first directions matter most.
VECTORS = 3 * unit(
    np.random.default_rng(0).normal(size=(COUNT, SIZE)) / np.arange(1, SIZE + 1) ** 0.5
)


def at(second):
    return datetime.fromtimestamp(second, UTC)


@pytest.fixture
def filled(settings, monkeypatch):
    monkeypatch.setattr(faiss_neighbours, "STRETCH", 333)
    with closing(open_database(settings)) as database:
        index = fill(database, VECTORS)
        while _advance(database, index):
            pass
        yield index, database


def fill(database, vectors):
    """The first half is at the door. A sighting's time is its id. The index has yet to advance."""
    embedded = {"any": Embedding(vectors, np.empty((len(vectors), 0), np.int8))}
    layout, picture = Layout("bundle", embedded), Picture(None, Condition.COLOUR, b"")
    with database.write() as connection:
        for camera, ids in zip(("door", "yard"), np.split(IDS[: len(vectors)], 2), strict=True):
            sightings.add(connection, camera, [Entry(picture, at(int(id))) for id in ids])
            embeddings.add(connection, layout, ids.tolist(), take(embedded, ids - 1))
    bundle = SimpleNamespace(methods={"any": SimpleNamespace(code_size=0)})
    return new_neighbours(database, layout, embedded, SceneStatistics(bundle, layout, False))


def _advance(database, index):
    with database.read() as connection:
        return index.advance(connection)


def check(eligible, allowed, yard_scale=1.0):
    """Twice the depth holds nearly all of the exact ten nearest, and nothing that is barred."""
    probes, scales = VECTORS[::100] + 0.05, {YARD: yard_scale}
    lookups = {one: Lookup(probes, scales.get(one, 1.0)) for one in eligible.scenes}
    found = eligible.nearest("any", lookups, 20)
    exact = squared_distances(probes, VECTORS) * np.where(IDS > COUNT / 2, yard_scale, 1)
    best = IDS[allowed][np.argsort(exact[:, allowed])[:, :10]]
    assert found.shape == (len(probes), 20)
    assert np.isin(found, IDS[allowed]).all()
    assert np.mean([np.isin(wanted, got) for wanted, got in zip(best, found, strict=True)]) > 0.98
    assert sorted(eligible.ids(most=int(allowed.sum()))) == IDS[allowed].tolist()
    assert eligible.ids(most=int(allowed.sum()) - 1) is None


def check_filters(index, database):
    with database.read() as connection:
        check(index.eligible(connection, Window(), NONE), IDS > 0)
        check(index.eligible(connection, Window(["yard"]), IDS[::3]), (IDS > 1500) & (IDS % 3 != 1))
        one_percent = Window(since=at(1490), until=at(1520))
        check(index.eligible(connection, one_percent, NONE), (IDS >= 1490) & (IDS < 1520))
        one_percent = Window(["door"], since=at(1471))
        check(index.eligible(connection, one_percent, NONE), (IDS >= 1471) & (IDS <= 1500))


@on_sqlite
def test_the_nearest_are_found_among_what_the_filters_leave(filled):
    index, database = filled
    check_filters(index, database)
    with database.read() as connection:
        check(index.eligible(connection, Window(), NONE), IDS > 0, yard_scale=0.5)


@on_postgres
def test_a_scan_a_walk_and_a_walk_that_falls_short_each_give_a_full_list(filled, monkeypatch):
    check_filters(*filled)
    with monkeypatch.context() as walking:
        walking.setattr(pgvector_neighbours, "WALKING", 0)
        walking.setattr(Graph, "scan", None)
        check_filters(*filled)
    monkeypatch.setattr(Graph, "walk", lambda *_: [1])
    check_filters(*filled)


@on_postgres
def test_long_vectors_are_found_before_and_after_they_join_the_graph(settings, monkeypatch):
    monkeypatch.setattr(pgvector_neighbours, "WALKING", 0)
    monkeypatch.setattr(Graph, "scan", None)
    vectors = unit(np.random.default_rng(0).normal(size=(40, 4096)))
    vectors[:20, :4000] = 0  # These differ only in what HNSW would have no room for.
    with closing(open_database(settings)) as database:
        index = fill(database, vectors)
        for _ in ("added", "linked"):
            _advance(database, index)
            with database.read() as connection:
                eligible = index.eligible(connection, Window(), NONE)
                lookups = dict.fromkeys(eligible.scenes, Lookup(vectors, 1.0))
                assert eligible.nearest("any", lookups, 1)[:, 0].tolist() == IDS[:40].tolist()


@both_stores
def test_deletion_holds_whether_rows_are_hidden_or_the_scene_is_reloaded(filled):
    index, database = filled
    alive = IDS > 0
    for doomed in (IDS % 7 == 0, IDS < 1200, IDS <= 1500):
        with database.write() as connection:
            index.remove(connection, np.array(sightings.remove(connection, IDS[doomed].tolist())))
        alive &= ~doomed
        assert len(index) == alive.sum()
        with database.read() as connection:
            check(index.eligible(connection, Window(), NONE), alive)
