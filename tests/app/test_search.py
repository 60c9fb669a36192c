import pytest

from app.limits import MAX_PROBE_CROPS
from app.store import visits
from models.adaptation import CameraMode
from models.bundle import STARTER
from models.conditions import condition
from models.embedding import distances
from models.fusion import DEFAULT_FUSION
from offline.datasets.drawn import draw_person
from tests.app.calls import encode, enrol, found, listed, picture, post, refusal, search, settle
from tests.app.stores import both_stores
from tests.harness.synthetic import grey


@pytest.fixture
def bundle():
    return STARTER


@pytest.fixture
def sightings(client):
    """Ids 1 to 4 at the door, and 5 and 6 in the yard."""
    door = [picture(1), picture(1, shot=1), picture(2), picture(3)]
    labels = {"track": ["a", "a", "", ""], "person": ["visitor-1", "visitor-1", "", ""]}
    enrol(client, door, captured_at=["10", "20", "30", "40"], **labels)
    yard = [picture(1, camera=1), picture(4, camera=1)]
    enrol(client, yard, "yard", captured_at="50", track=["a", "b"], person=["visitor-1", ""])
    return listed(client)


def test_every_method_finds_the_probe(client, sightings):
    answer = search(client, [picture(2)], camera="door", limit=3)
    methods = list(client.get("/v1/bundle").json()["methods"])
    assert list(answer["methods"]) == list(answer["fused"]["weights"]) == methods
    for matches in (*answer["methods"].values(), answer["fused"]["matches"]):
        assert [match["rank"] for match in matches] == [1, 2, 3]
        assert matches[0]["sighting"] == sightings[2]
        assert matches[0]["distance"] <= matches[1]["distance"] <= matches[2]["distance"]
    assert answer["fused"]["rule"] == DEFAULT_FUSION
    assert (answer["verdict"], answer["warnings"]) == ("match", [])
    assert listed(client) == sightings


@pytest.mark.usefixtures("sightings")
@both_stores
def test_filters(client):
    assert sorted(found(search(client, [picture(1)], cameras="yard"))) == [5, 6]
    assert sorted(found(search(client, [picture(1)], since="20", until="40"))) == [2, 3]


@pytest.mark.usefixtures("sightings")
def test_each_method_runs_alone(client):
    for method in client.get("/v1/bundle").json()["methods"]:
        answer = search(client, [picture(2)], methods=[method, method])
        assert list(answer["methods"]) == [method]
        assert found(answer)[0] == 3


@pytest.mark.usefixtures("sightings")
@both_stores
def test_a_sighting_finds_neither_itself_nor_its_track(client):
    assert sorted(found(search(client, sighting=1))) == [3, 4, 5, 6]
    assert sorted(found(search(client, sighting=3))) == [1, 2, 4, 5, 6]


@pytest.mark.usefixtures("sightings")
@both_stores
def test_tracks_are_local_to_a_camera_and_unlabelled_sightings_stand_alone(client):
    assert sorted(found(search(client, [picture(1)], group_by="track"))) == [1, 3, 4, 5, 6]
    assert sorted(found(search(client, [picture(1)], group_by="person"))) == [1, 3, 4, 6]


@both_stores
def test_an_empty_answer_says_why(client):
    answer = search(client, [picture(1)])
    assert (found(answer), answer["warnings"][:-1]) == ([], ["the gallery is empty"])
    enrol(client, [picture(1)])
    assert found(search(client, [picture(2)])) == [1]
    assert search(client, sighting=1)["warnings"][:-1] == ["no sighting is eligible"]
    answer = search(client, [picture(1)], cameras=["door", "yrad"])
    assert (found(answer), answer["warnings"]) == ([1], ["camera 'yrad' has no sightings"])


def test_bad_searches_are_refused_with_the_cause(client):
    one = [picture(1)]
    for images, fields, status, cause in [
        ([], {"limit": 3}, 422, "either images or sighting"),
        (one, {"sighting": 1}, 422, "either images or sighting"),
        ([], {"sighting": 1}, 404, "no sighting 1"),
        ([], {"sighting": 2**63}, 422, "sighting"),
        ([], {"sighting": 1, "camera": "door"}, 422, "use cameras"),
        (one, {"methods": "guess"}, 422, "choose from"),
        (one, {"fusion": "guess"}, 422, "choose from"),
        (one, {"group_by": "camera"}, 422, "group_by"),
        (one, {"limit": 0}, 422, "limit"),
        (one, {"limit": 1001}, 422, "limit"),
        (one, {"since": "20", "until": "10"}, 422, "later than"),
        (one, {"top_k": 3}, 422, "top_k: no such field"),
        (one * (MAX_PROBE_CROPS + 1), {}, 422, str(MAX_PROBE_CROPS)),
        ([b"some notes"], {}, 415, "crop-1"),
    ]:
        assert cause in refusal(post(client, "/v1/search", images, **fields), status)


@both_stores
def test_the_verdict_on_a_long_visit_does_not_depend_on_the_limit(client):
    ids = [one["track_id"] for one in enrol(client, [picture(n // 3, 0, n) for n in range(60)])]
    with client.app.state.service.database.write() as connection:
        visits.set_numbers(connection, dict.fromkeys(ids, (ids[0],) * 3))
    answers = [search(client, [picture(3, 0, 99)], limit=limit) for limit in (1, 10, 60)]
    first, *rest = (one["fused"]["matches"][0]["probability"] for one in answers)
    assert rest == pytest.approx([first] * 2, rel=1e-3)


def test_a_track_of_day_and_night_has_one_distance_whichever_crop_is_closest(client):
    def distance(crop):
        answer = search(client, [encode(crop)], group_by="track", limit=99)
        (own,) = (one for one in answer["methods"]["rskiss"] if one["sighting"]["track"])
        with client.app.state.service.gallery.view() as (connection, matcher, corrections):
            _, raw = matcher.vectors.of_tracks(connection, [own["sighting"]["track_id"]])
        mode = CameraMode.of(None, condition(crop))
        probe = corrections.adaptation.correct(matcher.bundle.embed([crop], [None]), [mode])
        plain = distances(probe, corrections.correct(raw).embeddings)["rskiss"].item()
        assert own["distance"] == pytest.approx(plain, rel=1e-3)
        return own["sighting"]["condition"]

    night = [encode(grey(draw_person(person))) for person in (*range(20, 40), 99)]
    enrol(client, [*map(picture, range(20)), *night[:-1]])
    enrol(client, [picture(99), picture(99, 0, 1), night[-1]], track="dusk")
    settle(client)
    crop = draw_person(99, 0, 2)
    assert [distance(crop), distance(grey(crop))] == ["colour", "grey"]
