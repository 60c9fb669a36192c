from urllib.parse import quote

import pytest

from tests.app.calls import enrol, found, listed, picture, refusal, search
from tests.app.stores import both_stores

pytestmark = both_stores


@pytest.mark.parametrize("sorted_at_most", [0, 10])
def test_listing_filters(client, monkeypatch, sorted_at_most):
    monkeypatch.setattr("app.store.sightings.SORTED_AT_MOST", sorted_at_most)
    a, b = enrol(client, [picture(1), picture(2)], track=["1", "2"], captured_at=["100", "200"])
    [c] = enrol(client, [picture(1)], "yard", track="1", person="visitor-1", captured_at="300")
    assert listed(client, camera="door") == [a, b]
    assert listed(client, camera=["door", "yard"], track="1") == [a, c]
    assert listed(client, person="visitor-1") == [c]
    assert listed(client, since="200", until="300") == [b]
    assert "persn" in refusal(client.get("/v1/sightings?persn=visitor-1"), 422)


def test_a_deletion_between_pages_skips_nothing(client):
    sightings = enrol(client, [picture(person) for person in range(4)])
    first = client.get("/v1/sightings?limit=2").json()
    assert first == {"sightings": sightings[:2], "total": 4, "max_id": 4, "next": 2}
    client.delete("/v1/sightings/1")
    second = client.get("/v1/sightings", params={"limit": 2, "after": first["next"]}).json()
    assert second == {"sightings": sightings[2:], "total": 3, "max_id": 4, "next": None}


def test_patch_changes_only_what_it_is_given(client):
    [sighting] = enrol(client, [picture(1)], track="42")
    path, labelled = "/v1/sightings/1", sighting | {"person": "visitor-1"}
    assert client.patch(path, json={}).json() == sighting
    assert client.patch(path, json={"person": " visitor-1"}).json() == labelled
    assert found(search(client, [picture(1)]), "person") == ["visitor-1"]
    assert "camera" in refusal(client.patch(path, json={"camera": "yard"}), 422)
    client.patch(path, json={"track": None})
    assert client.get(path).json() == labelled | {"track": None}


def test_a_deleted_sighting_is_gone_and_its_id_is_not_reused(client):
    enrol(client, [picture(1), picture(2)])
    path = "/v1/sightings/2"
    assert client.delete(path).status_code == 204
    replies = client.get(path), client.get(f"{path}/crop"), client.delete(path)
    for reply in (*replies, client.patch(path, json={"person": "visitor-1"})):
        assert "no sighting" in refusal(reply, 404)
    enrol(client, [picture(3)])
    assert sorted(found(search(client, [picture(2)]))) == [1, 3]


def test_deleting_a_person_and_a_camera(client):
    for camera in ("yard", "door"):
        enrol(client, [picture(1), picture(2)], camera, person=["visitor-1", ""])
    assert client.delete("/v1/persons/visitor-1").status_code == 204
    assert client.get("/v1/cameras").json() == {
        "cameras": [{"name": "door", "sightings": 1}, {"name": "yard", "sightings": 1}]
    }
    assert client.delete("/v1/cameras/door").status_code == 204
    assert found(search(client, [picture(1)])) == [2]
    assert "'door'" in refusal(client.delete("/v1/cameras/door"), 404)
    assert "'visitor-1'" in refusal(client.delete("/v1/persons/visitor-1"), 404)
    refusal(client.delete("/v1/persons/"), 422)


def test_names_stay_text(client):
    [bystander] = enrol(client, [picture(1)], person="visitor-1")
    for name in ["floor 2/east", "../up", "北门", "%", "x' OR '1'='1", "a?b#c"]:
        for kind in ("cameras", "persons"):
            [sighting] = enrol(client, [picture(2)], name, person=name)
            assert sighting["camera"] == sighting["person"] == name
            assert client.delete(f"/v1/{kind}/{quote(name, safe='')}").status_code == 204
    assert listed(client) == [bystander]


def test_cameras_are_in_order_of_code_points(client):
    for camera in ("b", "a", "B", "_"):
        enrol(client, [picture(1)], camera)
    assert [one["name"] for one in client.get("/v1/cameras").json()["cameras"]] == list("B_ab")


def test_pages_run_newest_first_too(client):
    sightings = enrol(client, [picture(person) for person in range(3)])
    first = client.get("/v1/sightings?order=newest&limit=2").json()
    assert first == {"sightings": sightings[:0:-1], "total": 3, "max_id": 3, "next": 2}
    assert listed(client, order="newest", after=first["next"]) == sightings[:1]


def test_the_total_follows_the_filters(client):
    enrol(client, [picture(1), picture(2)], captured_at=["100", "200"])
    enrol(client, [picture(1)], "yard", captured_at="300")
    for query, total in {"": 3, "camera=door": 2, "camera=roof": 0, "since=200": 2}.items():
        assert client.get(f"/v1/sightings?limit=1&{query}").json()["total"] == total
