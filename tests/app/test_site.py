"""What the server learns by itself, and what searches make of it."""

from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from fastapi.testclient import TestClient

from app.gallery import shortlist
from app.gallery.tracks import read_tracks
from app.jobs import learning
from models.adaptation import CameraMode
from models.bundle import Bundle
from models.conditions import condition
from models.describer import Describer
from models.site.verdicts import DEFAULT_RATE
from offline.datasets.drawn import draw_person
from offline.evaluation.enrolment import Enrolled, Sightings
from offline.evaluation.site import judge_each, rank_each
from offline.evaluation.site import learn as evaluators_site
from tests.app.calls import (
    encode,
    enrol,
    found,
    learn,
    on_disk,
    paused_app,
    picture,
    post,
    refusal,
    search,
    settle,
    step,
)
from tests.app.stores import both_stores, on_postgres

PEOPLE, START, WALK = 60, 1_700_000_000, 40
AT_DOOR = START + np.random.default_rng(0).permutation(PEOPLE) * 150.0
IN_YARD = AT_DOOR + WALK + np.random.default_rng(1).integers(-3, 4, PEOPLE)


def enrol_passers(client):
    """Sightings 1 to 60 are at the door, and 61 to 120 are the same people in the yard."""
    for view, (camera, times) in enumerate({"door": AT_DOOR, "yard": IN_YARD}.items()):
        images = [picture(person, view) for person in range(PEOPLE)]
        enrol(client, images, camera, captured_at=times.tolist())


@contextmanager
def viewed(client):
    with client.app.state.service.gallery.view() as view:
        yield view


@both_stores
def test_tracks_have_only_the_times_that_were_given_and_the_site_outlives_a_restart(settings):
    with TestClient(paused_app(settings)) as client:
        enrol(client, [picture(0), picture(0, 0, 1)], track="a", captured_at=[5, 9], person="Ann")
        enrol(client, [picture(person) for person in range(1, 24)], "yard")
        client.post("/v1/review/answers", json={"a": 1, "b": 3, "same": False}).raise_for_status()
        learn(client)
        with viewed(client) as view:
            (ids, tracks), people = read_tracks(view, [2, 1, 99]), view.site.people
            assert not len(read_tracks(view, []).tracks)
    assert (ids.tolist(), tracks.cameras.tolist()) == ([1, 2], ["door", "yard"])
    np.testing.assert_equal([tracks.first, tracks.last], [[5, np.nan], [9, np.nan]])
    assert (tracks.rejected, (tracks.people >= 0).tolist()) == ([(0, 1)], [True, False])
    with TestClient(paused_app(settings)) as client, viewed(client) as view:
        assert view.site.people == people != {}


@both_stores
def test_a_walk_is_learned_used_shown_and_forgotten(client, monkeypatch):
    enrol_passers(client)
    (walk,) = learn(client)["walks"]
    assert (walk["from"], walk["to"], walk["seconds"]) == (
        "door",
        "yard",
        pytest.approx(WALK, abs=3),
    )

    def distance(answer, id=PEOPLE + 1):
        (match,) = (one for one in answer["fused"]["matches"] if one["sighting"]["id"] == id)
        return match["distance"], match["walk"]

    uploaded = {"images": [picture(0)], "camera": "door", "limit": 200}
    by_looks, unshown = distance(search(client, **uploaded))
    timed, shown = distance(search(client, **uploaded, captured_at=AT_DOOR[0]))
    assert (timed < by_looks - 0.1, shown, unshown) == (True, walk, None)
    assert distance(search(client, sighting=1)) == (pytest.approx(timed, abs=0.01), walk)
    assert distance(search(client, sighting=PEOPLE + 1), 1)[1] == walk
    for fields in ({"timing": False, "captured_at": AT_DOOR[0]}, {"captured_at": START - 9000}):
        assert distance(search(client, **uploaded, **fields)) == (pytest.approx(by_looks), None)
    assert "own time" in refusal(post(client, "/v1/search", [], sighting=1, captured_at=START), 422)

    # Somebody else's picture at each person's time: only the walk can bring that person forward.
    asked = [
        {"images": [picture(500 + n)], "camera": "door", "captured_at": AT_DOOR[n], "limit": 3}
        | {"group_by": ("sighting", "track", "person")[n % 3]}
        for n in range(9)
    ]
    whole = [found(search(client, **fields)) for fields in asked]
    assert sum(PEOPLE + 1 + n in ids for n, ids in enumerate(whole)) >= 5
    with monkeypatch.context() as patch:
        patch.setattr(shortlist, "EXHAUSTIVE", 0)
        assert [found(search(client, **fields)) for fields in asked] == whole
        assert search(client, sighting=1)["searched"] == {
            "sightings": 119,
            "tracks": 119,
            "cameras": 2,
        }

    client.delete("/v1/cameras/yard").raise_for_status()
    assert not client.get("/v1/site").json()["walks"]
    assert b"yard" not in on_disk(client.app.state.service.gallery.settings.data)
    settle(client)
    assert client.get("/v1/site").json()["tracks"] == PEOPLE


def test_a_camera_that_is_deleted_during_a_learning_is_left_out_of_it(client, monkeypatch):
    def interrupted(*given, learn_site=learning.learn_site):
        client.delete("/v1/cameras/a-secret-place").raise_for_status()
        return learn_site(*given)

    enrol(client, [picture(1)]), enrol(client, [picture(2)], "a-secret-place")
    monkeypatch.setattr(learning, "learn_site", interrupted)
    step(client, "pipeline")
    assert client.get("/v1/site").json()["tracks"] == 2
    assert b"a-secret-place" not in on_disk(client.app.state.service.gallery.settings.data)


def test_times_that_nobody_gave_teach_no_walk(client):
    for person in range(30):
        for view, camera in enumerate(["door", "yard"]):
            enrol(client, [picture(person, view)], camera)
    assert learn(client)["walks"] == []


def test_a_search_says_what_it_searched(client):
    enrol(client, [picture(n // 2, 0, n) for n in range(10)], track=[n // 2 for n in range(10)])
    enrol(client, [picture(7, 1)], "yard")
    learn(client)
    answer = search(client, sighting=1, limit=5, group_by="track", false_match_rate=0.01)
    assert (answer["searched"], answer["more"]) == (
        {"sightings": 9, "tracks": 5, "cameras": 2},
        False,
    )
    assert (answer["verdict"], answer["warnings"]) == ("no_match", [])
    assert search(client, sighting=1, limit=5)["more"]
    assert search(client, sighting=1, until=0)["verdict"] == "uncalibrated"
    blurred = search(client, [encode(cv2.GaussianBlur(draw_person(99), (0, 0), 4))])
    assert blurred["verdict"] == "no_match"


def test_http_gives_the_evaluators_rankings_and_verdicts(client, bundle, monkeypatch):
    monkeypatch.setattr(learning, "APART", 100)
    enrol_passers(client)
    learn(client)
    asked = [(person, 0, 1) for person in range(PEOPLE - 15, PEOPLE + 15)]  # Half are absent.
    shots = [(person, view, 0) for view in (0, 1) for person in range(PEOPLE)] + asked
    times = np.concatenate([AT_DOOR, IN_YARD, AT_DOOR[-15:], AT_DOOR[:15] + 70])
    loaded, rows = Bundle.load(bundle), np.arange(len(shots))
    crops, cameras = [draw_person(*s) for s in shots], [("door", "yard")[s[1]] for s in shots]
    conditions, people = list(map(condition, crops)), np.array(shots)[:, 0]
    modes = list(map(CameraMode.of, cameras, conditions))
    raw, _, qualities = loaded.assess(crops, cameras)
    every = Sightings(raw, modes, np.array(qualities), times, people)
    held, probes = every[rows[: 2 * PEOPLE]], every[rows[2 * PEOPLE :]]
    enrolled = Enrolled.of(loaded, every.raw, 2 * PEOPLE, len(asked), 2 * PEOPLE)
    scorer, same = evaluators_site(loaded, held.raw), probes.people[:, None] == held.people
    eligible = np.broadcast_to(held.raw.cameras == "yard", same.shape)
    rankings = rank_each(scorer, enrolled, lambda at, rows: rows[eligible[at, rows]][:5] + 1)

    fields = {"camera": "door", "cameras": "yard", "limit": 5}
    served = [
        search(client, [picture(*shot)], captured_at=time, **fields)
        for shot, time in zip(asked, probes.times, strict=True)
    ]
    assert scorer.site.walks
    assert np.mean(np.array(list(map(found, served))) == rankings) > 0.98  # Rounding swaps ties.
    trials = judge_each(scorer, enrolled, same, eligible)
    _, _, chances, probabilities = map(np.array, zip(*trials, strict=True))
    verdicts = np.where(chances <= DEFAULT_RATE, "match", "no_match").tolist()
    assert [answer["verdict"] for answer in served] == verdicts
    assert {*verdicts} == {"match", "no_match"}
    firsts = [answer["fused"]["matches"][0]["probability"] for answer in served]
    np.testing.assert_allclose(firsts, probabilities, atol=0.02)


@on_postgres
def test_a_replica_has_the_site_as_soon_as_another_has_learned_it(settings, client):
    with TestClient(paused_app(settings)) as other:
        enrol_passers(client)
        site = learn(client)
        assert site["walks"]
        assert other.get("/v1/site").json() == site
        assert search(other, sighting=1)["fused"]["matches"][0]["walk"] == site["walks"][0]


def test_a_request_stays_open_until_every_window_is_linked(client):
    enrol(client, [picture(1)] * 3, captured_at=[START + day * 86_400 for day in range(3)])
    client.post("/v1/site/learn")
    for _ in range(3):
        assert client.get("/v1/site").json()["learning"]
        assert client.get("/v1/flows").json()["linking"]
        step(client, "pipeline")
    assert not client.get("/v1/site").json()["learning"]
    assert not client.get("/v1/flows").json()["linking"]


def test_a_switch_brings_its_site_along(client, other_bundle):
    enrol_passers(client)
    files = [("files", (file.name, file.read_bytes())) for file in other_bundle.iterdir()]
    client.post("/v1/bundle/switch", files=files).raise_for_status()
    while client.get("/v1/bundle/switch").json()["pending"]:
        step(client, "switch")
    assert client.get("/v1/site").json()["tracks"] == 2 * PEOPLE


def test_crops_of_an_earlier_release_get_a_quality_and_a_partial_probe_is_named(
    client, monkeypatch
):
    enrol(client, [encode(cv2.GaussianBlur(draw_person(1), (0, 0), 4))])
    with client.app.state.service.database.write() as connection:
        connection.exec_driver_sql("UPDATE sightings SET quality = NULL")
    settle(client)
    with viewed(client) as view:
        assert read_tracks(view, [1]).tracks.qualities.tolist() == ["blurred colour"]
    framed = []
    monkeypatch.setattr(Describer, "parts", lambda _, crops: framed.append(1) or np.ones(1, int))
    assert "only part of a person" in search(client, [picture(1)])["warnings"][0]
    enrol(client, [picture(2)])
    assert len(framed) == 2
