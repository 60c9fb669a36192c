"""Searches through the index, among vectors like real ones, against ranking everything."""

import shutil
import threading
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import event

from app.gallery import shortlist
from app.gallery.moving import move
from app.gallery.probe import Crops, Query, Unit
from app.gallery.search import search as search_gallery
from app.settings import Settings
from app.store.selection import Selection
from offline.datasets.drawn import draw_person
from tests.app.calls import enrol, found, keyed, listed, paused_app, picture, post, search, settle
from tests.app.stores import both_stores, on_postgres, on_sqlite
from tests.harness.synthetic import CAMERAS, Exhaustive, SyntheticGallery, grey

SIZE, PEOPLE = 1500, 60
REQUESTS = "AnyIO", "asyncio-portal"  # The names of the threads that serve one.
MIDDLE = datetime.fromtimestamp(SIZE // 5, UTC)


@pytest.fixture(scope="module")
def written(tmp_path_factory, small_bundle):
    """Half of it is near-copies of four crops, and one camera sees at night."""
    settings = Settings(data=tmp_path_factory.mktemp("written"), bundle=small_bundle)
    SyntheticGallery(settings, [draw_person(n) for n in range(PEOPLE)], 0.5).grow(SIZE)
    return settings.database_file


@pytest.fixture
def crowded(written, settings):
    if settings.postgres:
        move(written, settings, lambda *_: None)
    else:
        settings.data.mkdir()
        shutil.copy(written, settings.database_file)
    with TestClient(paused_app(settings)) as client:
        yield client


def queries():
    filters = Selection(), Selection(CAMERAS[3:]), Selection(since=MIDDLE), Selection(CAMERAS[:5])
    for number in range(24):
        crop, night = draw_person(number % 8, 0, number // 8), number % 5 == 0
        probe = Crops([grey(crop) if night else crop], [CAMERAS[-1 if night else 2]])
        yield Query(probe, filters[number % 4], (), "learned", Unit.SIGHTING, 5, False, 0.05)


def check(client):
    gallery = client.app.state.service.gallery
    whole, recalled = Exhaustive(gallery), []
    for query in queries():
        answer, exact = search_gallery(gallery, query), whole.rankings(query)
        assert answer.fused.matches[0].sighting.id == next(iter(exact["fused"]))
        for name, matches in {**answer.methods, "fused": answer.fused.matches}.items():
            ours = {one.sighting.id: one.distance for one in matches}
            assert ours == pytest.approx({id: exact[name][id] for id in ours}, rel=1e-3)
            recalled += [id in ours for id in list(exact[name])[:5]]
    assert np.mean(recalled) > 0.9


@both_stores
def test_the_first_match_is_that_of_ranking_everything(crowded):
    check(crowded)
    for camera in CAMERAS[:3]:
        enrol(crowded, [picture(n, 1) for n in range(20)], camera)
    crowded.delete("/v1/sightings", params={"camera": CAMERAS[0], "until": SIZE // 2})
    settle(crowded)
    check(crowded)
    assert (
        f"resight_indexed_sightings {crowded.get('/v1/sightings').json()['total']}.0"
        in crowded.get("/metrics").text
    )


@on_postgres
def test_a_walk_of_the_graphs_finds_it_too(crowded, monkeypatch):
    monkeypatch.setattr("app.store.postgres.index.SCANNED", 1)
    check(crowded)
    [unlinked] = enrol(crowded, [picture(77)], CAMERAS[2])
    assert found(search(crowded, [picture(77)], camera=CAMERAS[2]))[0] == unlinked["id"]


@pytest.mark.parametrize(
    ("fields", "most"),
    [({}, 3), ({"cameras": CAMERAS[:3]}, 3), ({"since": 200}, 3), ({"group_by": "track"}, 4)],
)
@on_sqlite
def test_a_search_by_picture_reads_its_key_its_candidates_and_their_tracks(crowded, fields, most):
    settle(crowded)
    crowded.headers.update(keyed(crowded, "search"))
    statements = []

    @event.listens_for(crowded.app.state.service.database._engine, "before_cursor_execute")
    def note(connection, cursor, statement, *_):
        statements.extend([statement] * threading.current_thread().name.startswith(REQUESTS))

    assert post(crowded, "/v1/search", [picture(30)], **fields).json()["verdict"] == "match"
    assert len(statements) == most


@on_sqlite
def test_grouping_finds_what_ranking_everything_does(crowded, monkeypatch):
    gallery = crowded.app.state.service.gallery
    for query in list(queries())[:8]:
        for unit, label in ((Unit.TRACK, "track_id"), (Unit.PERSON, "person")):
            ours = search_gallery(gallery, replace(query, group_by=unit)).fused.matches
            assert len({getattr(one.sighting, label) or -one.sighting.id for one in ours}) == 5
            with monkeypatch.context() as patch:
                patch.setattr(shortlist, "EXHAUSTIVE", SIZE)
                exact = search_gallery(gallery, replace(query, group_by=unit)).fused.matches
            assert ours[0].distance == pytest.approx(exact[0].distance, rel=0.05)


@pytest.mark.parametrize("group_by", ["track", "person"])
@both_stores
def test_a_long_track_crowds_out_no_other_group(client, monkeypatch, group_by):
    for name, value in {"EXHAUSTIVE": 0, "LEAST_DEPTH": 1, "_SIGHTINGS_PER_GROUP": 1}.items():
        monkeypatch.setattr(shortlist, name, value)
    enrol(client, [picture(0)] * 40, track="long", person="visitor-0")
    enrol(client, [picture(n) for n in range(1, 7)])
    tracks = found(search(client, [picture(0)], group_by=group_by, limit=4), "track")
    assert tracks == ["long", None, None, None]
    assert len(found(search(client, [picture(0)], group_by=group_by, limit=9))) == 7
    assert sorted(found(search(client, sighting=1))) == list(range(41, 47))
    client.delete("/v1/persons/visitor-0")
    assert found(search(client, [picture(5)], limit=1)) == [listed(client)[4]["id"]]


@on_sqlite
def test_a_deletion_that_the_index_has_yet_to_follow_is_not_returned(client, monkeypatch):
    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 0)
    enrol(client, [picture(1), picture(2)])
    settle(client)
    monkeypatch.setattr("app.store.sqlite.index.MemoryIndex.remove", lambda *_: None)
    client.delete("/v1/sightings/1")
    assert found(post(client, "/v1/search", [picture(1)]).json()) == [2]
