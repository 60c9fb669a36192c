"""The review queue, and what answers do to the labels."""

import pytest
from sqlalchemy import func, select

from app.gallery import review
from app.store import visits
from app.store.tables import answers, made_up_names
from tests.app.calls import enrol, listed, on_disk, picture, refusal, settle
from tests.app.stores import both_stores


def track(client, who, camera, shots=2, **labels):
    """Enrol the same crops whatever the camera, so that any bundle pairs them."""
    images = [picture(who, shot=shot) for shot in range(shots)]
    return [one["id"] for one in enrol(client, images, camera, track=who, **labels)]


def pairs(client, **query):
    reply = client.get("/v1/review", params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()["pairs"]


def asked(client):
    return [
        {(pair[side][0]["camera"], pair[side][0]["track"]) for side in "ab"}
        for pair in pairs(client)
    ]


def try_answer(client, a, b, same=True):
    return client.post("/v1/review/answers", json={"a": a[0], "b": b[-1], "same": same})


def answer(client, a, b, same=True):
    reply = try_answer(client, a, b, same)
    assert reply.status_code == 201, reply.text
    return reply.json()


def undo(client, recorded):
    return client.delete(f"/v1/review/answers/{recorded['id']}")


def labels(client):
    return [sighting["person"] for sighting in listed(client)]


@both_stores
def test_the_queue_pairs_tracks_across_cameras_and_labels_nothing(client, monkeypatch):
    monkeypatch.setattr("app.jobs.linking.DOUBTS", 0)  # Those would take turns with the closest.
    assert pairs(client) == []
    for person in (1, 2, 3):
        track(client, person, "door", shots=6)
    assert pairs(client) == []
    for person in (1, 2, 3):
        track(client, person, "yard", shots=6)
    settle(client)
    queue = pairs(client)
    assert sorted(map(sorted, asked(client))) == [[("door", n), ("yard", n)] for n in "123"]
    assert [pair["distance"] for pair in queue] == sorted(pair["distance"] for pair in queue)
    assert {len(pair[side]) for pair in queue for side in "ab"} == {4}
    assert pairs(client, limit=1) == queue[:1]
    assert set(labels(client)) == {None}


def test_confirming_labels_both_tracks_and_undoing_leaves_no_name(client, settings):
    door, yard, _ = track(client, 1, "door"), track(client, 1, "yard"), track(client, 2, "door")
    before = pairs(client)
    recorded = answer(client, door, yard)
    assert labels(client) == [recorded["person"]] * 4 + [None] * 2
    assert answer(client, door, yard) == recorded | {"new": False}
    assert asked(client) == [{("door", "2"), ("yard", "1")}]
    assert undo(client, recorded).status_code == 204
    assert pairs(client) == before
    assert recorded["person"].encode() not in on_disk(settings.data)
    assert answer(client, door, yard)["id"] != recorded["id"]
    assert "no answer" in refusal(undo(client, recorded), 404)
    log = client.get("/v1/audit").json()["entries"]
    assert "review" in {entry["action"] for entry in log}
    assert [
        (e["action"], e["sightings"]) for e in log if e["action"] not in ("review", "list")
    ] == [
        (action, sorted(ids))
        for action, ids in [
            ("confirm", door + yard),
            ("confirm", [door[0], yard[-1]]),
            ("undo", door + yard),
            ("confirm", door + yard),
        ]
    ]


@both_stores
def test_a_rejection_holds_for_the_whole_person(client):
    door, yard = track(client, 1, "door"), track(client, 1, "yard")
    rejection = answer(client, door, yard, same=False)
    assert (rejection["person"], pairs(client)) == (None, [])
    answer(client, yard, track(client, 1, "gate"))
    assert pairs(client) == []
    undo(client, rejection)
    assert len(pairs(client)) == 1


@both_stores
def test_sightings_without_a_track_stand_alone(client):
    door = [one["id"] for one in enrol(client, [picture(1), picture(2)], "door")]
    yard = [one["id"] for one in enrol(client, [picture(1)], "yard", person="visitor-1")]
    assert [[one["id"] for one in p["a"] + p["b"]] for p in pairs(client)] == [[door[0], yard[0]]]
    recorded = answer(client, door, yard)
    assert labels(client) == ["visitor-1", None, "visitor-1"]
    undo(client, recorded)
    assert labels(client) == [None, None, "visitor-1"]


def test_no_answer_contradicts_the_labels(client):
    door = track(client, 1, "door", person="visitor-1")
    yard = track(client, 1, "yard", person="visitor-2")
    gate = track(client, 1, "gate", person="visitor-1")
    assert pairs(client) == []
    assert "different persons" in refusal(try_answer(client, door, yard), 409)
    assert "both tracks carry" in refusal(try_answer(client, door, gate, same=False), 409)
    assert "one track" in refusal(try_answer(client, door, door), 409)
    assert "no sighting 99" in refusal(try_answer(client, door, [99]), 404)
    assert "same" in refusal(try_answer(client, door, gate, same="no"), 422)
    assert "limit" in refusal(client.get("/v1/review?limit=101"), 422)
    assert labels(client) == ["visitor-1"] * 2 + ["visitor-2"] * 2 + ["visitor-1"] * 2


def test_a_track_of_two_persons_is_not_offered(client):
    track(client, 1, "door", person=["visitor-1", "visitor-2"])
    track(client, 1, "yard")
    assert pairs(client) == []


def test_erasing_a_person_erases_the_answers(client, settings):
    door, yard, other = track(client, 1, "door"), track(client, 1, "yard"), track(client, 2, "yard")
    answer(client, door, other, same=False)
    person = answer(client, door, yard)["person"]
    assert client.delete(f"/v1/persons/{person}").status_code == 204
    assert person.encode() not in on_disk(settings.data)
    with client.app.state.service.database.read() as connection:
        for table in (answers, made_up_names):
            assert connection.scalar(select(func.count()).select_from(table)) == 0


@pytest.mark.parametrize("labelled", [0, 19])
@both_stores
def test_a_large_gallery_is_sampled_until_every_pair_is_found(client, monkeypatch, labelled):
    for name, value in {"EXHAUSTIVE": 12, "DRAWS": 2, "ANCHORS": 2, "NEIGHBOURS": 1}.items():
        monkeypatch.setattr(review, name, value)
    monkeypatch.setattr(visits, "doubts", lambda *_: [])
    names = [f"visitor-{n}" if n < labelled else "" for n in range(20)]
    for camera in ("door", "yard"):
        enrol(client, list(map(picture, range(20))), camera, person=names)
    for _ in range(20 - labelled):
        queue = pairs(client, limit=100)
        assert len(queue) <= 6
        a, b = (queue[0][side][0]["id"] for side in "ab")
        assert abs(a - b) == 20
        answer(client, [a], [b])
    assert pairs(client) == []
    assert len(set(labels(client))) == 20


@both_stores
def test_two_sessions_get_different_pairs_and_can_skip(client):
    for who in (1, 2):
        for camera in ("door", "yard"):
            track(client, who, camera)
    (ours,), (theirs,) = (pairs(client, limit=1, session=name) for name in ("one", "two"))
    assert {ours["a"][0]["track"], theirs["a"][0]["track"]} == {"1", "2"}
    assert pairs(client, session="three") == []
    assert pairs(client, session="one") == [ours]
    skip = "-".join(str(ours[side][0]["track_id"]) for side in "ab")
    assert pairs(client, session="one", skip=skip) == []
    assert pairs(client, session="three") == [ours]


@both_stores
def test_an_answer_is_listed_and_overruled_only_on_purpose(client):
    door, yard, gate = (track(client, 1, camera) for camera in ("door", "yard", "gate"))
    rejection = answer(client, door, yard, same=False)
    person = answer(client, yard, gate)["person"]
    for other in (yard, gate):
        clash = try_answer(client, other, door)
        assert "two people" in refusal(clash, 409)
        assert clash.json()["answer"]["id"] == rejection["id"]
    overruling = {"a": gate[0], "b": door[0], "same": True, "replaces": rejection["id"]}
    last = client.post("/v1/review/answers", json=overruling).json()
    assert labels(client) == [person] * 6
    page = client.get("/v1/review/answers?order=newest&limit=1").json()
    (past,) = page["answers"]
    assert (page["next"], past["same"], past["person"]) == (last["id"], True, person)
    assert [[one["id"] for one in past[side]] for side in "ab"] == [gate, door]
    back = overruling | {"same": False, "replaces": last["id"]}
    assert client.post("/v1/review/answers", json=back).status_code == 201
    assert labels(client) == [None] * 2 + [person] * 4
    about = client.get("/v1/review/answers", params={"sighting": door[1]}).json()["answers"]
    assert [one["same"] for one in about] == [False]


@both_stores
def test_an_answer_stands_until_the_last_sighting_of_a_track_is_deleted(client):
    def standing():
        return [one["id"] for one in client.get("/v1/review/answers").json()["answers"]]

    a, b = track(client, 1, "door"), track(client, 1, "yard")
    recorded = answer(client, a, b, same=False)
    for id in (a[0], b[-1]):
        client.delete(f"/v1/sightings/{id}").raise_for_status()
    assert (standing(), pairs(client)) == ([recorded["id"]], [])
    client.delete(f"/v1/sightings/{a[1]}").raise_for_status()
    assert standing() == []
