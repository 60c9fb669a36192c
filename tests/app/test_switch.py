"""Changing the bundle. Most tests take the steps by hand, so that they can act between them."""

from contextlib import closing

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import text

from app.errors import GalleryError
from app.gallery import bundles
from app.settings import Settings
from app.store.opening import open_database
from models.bundle import STARTER
from models.bundle_files import ARRAYS, check_files, read_files
from tests.app.calls import (
    enrol,
    eventually,
    found,
    jobs,
    listed,
    paused_app,
    picture,
    refusal,
    search,
)
from tests.app.stores import both_stores
from tests.harness.server import Server, resight


def id_of(folder):
    return check_files(read_files(folder), "the bundle").id


def progress(client):
    return client.get("/v1/bundle/switch").json()


def begin(client, files):
    return client.post("/v1/bundle/switch", files=[("files", file) for file in files.items()])


def sql(settings, statement, **values):
    with closing(open_database(settings)) as database, database.write() as connection:
        result = connection.execute(text(statement), values)
        return result.all() if result.returns_rows else None


def answer(client):
    jobs(client)["pipeline"].step()
    matches = search(client, [picture(2, 1)], camera="yard", limit=99)["fused"]["matches"]
    return [(one["sighting"]["id"], pytest.approx(one["distance"], rel=5e-3)) for one in matches]


@pytest.fixture
def step(client, monkeypatch):
    monkeypatch.setattr(bundles, "BATCH", 3)
    enrol(client, [picture(person) for person in range(8)])
    return jobs(client)["switch"].step


def finish(step):
    while step():
        pass


@both_stores
def test_the_gallery_stays_in_use_and_ends_as_if_enrolled_afresh(
    client, step, settings, other_bundle, tmp_path
):
    def change(client):
        enrol(client, [picture(2, 1)], "yard")
        for id in (2, 7):
            client.delete(f"/v1/sightings/{id}")

    old, new, before = id_of(settings.bundle), id_of(other_bundle), answer(client)
    assert begin(client, read_files(other_bundle)).status_code == 202
    step()
    state = {"active": old, "pending": new, "previous": None, "error": None}
    assert progress(client) == {**state, "embedded": 3, "sightings": 8}
    assert answer(client) == before
    change(client)
    finish(step)

    assert client.get("/v1/bundle").json()["id"] == new
    assert sql(settings, "SELECT bundle, count(*) FROM vectors GROUP BY bundle") == [(new, 7)]
    assert "resight_indexed_sightings 7.0" in client.get("/metrics").text
    with TestClient(paused_app(Settings(data=tmp_path / "fresh", bundle=other_bundle))) as fresh:
        enrol(fresh, [picture(person) for person in range(8)])
        change(fresh)
        assert [(id, distance.expected) for id, distance in answer(client)] == answer(fresh)


@both_stores
def test_a_switch_can_be_called_off_or_reversed(client, step, settings, other_bundle):
    before = answer(client)
    assert "no other bundle" in refusal(client.post("/v1/bundle/revert"), 409)
    begin(client, read_files(other_bundle))
    step()
    assert client.post("/v1/bundle/revert").json()["pending"] is None
    finish(step)
    assert sql(settings, "SELECT id FROM bundles") == [(id_of(settings.bundle),)]

    begin(client, read_files(other_bundle))
    finish(step)
    client.post("/v1/bundle/revert")
    finish(step)
    assert progress(client)["previous"] == id_of(other_bundle)
    assert [(id, distance.expected) for id, distance in answer(client)] == before


@both_stores
def test_an_enrolment_that_a_switch_overtakes_is_embedded_again(
    client, step, other_bundle, monkeypatch
):
    bundle = type(client.app.state.service.gallery.matcher.bundle)
    assess = bundle.assess

    def switch_meanwhile(*arguments, **more):
        monkeypatch.setattr(bundle, "assess", assess)
        finish(step)
        return assess(*arguments, **more)

    begin(client, read_files(other_bundle))
    monkeypatch.setattr(bundle, "assess", switch_meanwhile)
    [late] = enrol(client, [picture(20)])
    assert progress(client)["active"] == id_of(other_bundle)
    assert found(search(client, [picture(20)], camera="door"))[0] == late["id"]


@both_stores
def test_a_damaged_bundle_is_refused_and_a_damaged_crop_is_named(
    client, step, settings, other_bundle
):
    files = read_files(other_bundle)
    assert ARRAYS in refusal(begin(client, files | {ARRAYS: b"x"}), 422)
    assert "manifest" in refusal(begin(client, {"notes.txt": b"x"}), 422)
    sql(settings, "UPDATE crops SET image = :damage WHERE id = 5", damage=b"0")
    begin(client, files)
    with pytest.raises(GalleryError):
        finish(step)
    assert "sighting 5" in progress(client)["error"]
    client.delete("/v1/sightings/5")
    finish(step)
    assert (progress(client)["active"], progress(client)["error"]) == (id_of(other_bundle), None)


@both_stores
def test_a_gallery_whose_bundle_is_unusable_is_recovered_from_its_crops(settings, other_bundle):
    with TestClient(paused_app(settings)) as client:
        enrol(client, [picture(1), picture(2)])
    for replacement in (settings.bundle, other_bundle):
        sql(
            settings, f"UPDATE bundle_files SET data = :damage WHERE name = '{ARRAYS}'", damage=b"0"
        )
        with pytest.raises(GalleryError, match=r"damaged.*--bundle"):
            paused_app(settings.model_copy(update={"bundle": None}))
        with TestClient(paused_app(settings.model_copy(update={"bundle": replacement}))) as client:
            assert found(search(client, [picture(2)])) == [2, 1]


def test_a_switch_survives_a_kill_and_a_plain_start_stays_on_it(tmp_path, bundle):
    with Server(tmp_path / "data", bundle=bundle) as server:
        sightings = enrol(server.client, [picture(person % 20) for person in range(150)])
        started = resight("bundle", "switch", "--starter", "--no-wait", "--url", server.url)
        assert f"Bundle {id_of(STARTER)} has embedded" in started.stdout
        eventually(lambda: progress(server.client)["embedded"])
        server.kill()
    with Server(tmp_path / "data") as server:
        eventually(lambda: progress(server.client)["active"] == id_of(STARTER))
        assert listed(server.client, limit=999) == sightings
        assert server.gauge("resight_indexed_sightings") == len(sightings)
        assert (
            f"{id_of(bundle)} is in use" in resight("bundle", "revert", "--url", server.url).stdout
        )
    with TestClient(paused_app(Settings(data=tmp_path / "data"))) as client:
        assert (progress(client)["active"], progress(client)["pending"]) == (id_of(bundle), None)
