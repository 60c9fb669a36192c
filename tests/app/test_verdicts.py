"""Who is who, as a caller is told: from the first person on, and at sites that have regulars."""

from itertools import product

import cv2
import numpy as np
import pytest
from fastapi.testclient import TestClient

from app.gallery import shortlist
from app.jobs import linking
from app.settings import Settings
from app.store import sites
from app.store import visits as stored_visits
from app.store.sqlite.backup import back_up, restore
from models.bundle import Bundle, starter_files
from models.prior import PRIOR
from models.site.site import Site
from offline.corpus import Corpus
from offline.datasets import load_dataset
from offline.datasets.drawn import draw_person, write_people
from offline.foundation import load_foundation
from offline.progress import progress_bars
from offline.training import train_bundle
from tests.app.calls import (
    encode,
    enrol,
    found,
    learn,
    paused_app,
    picture,
    post,
    refusal,
    search,
    settle,
)
from tests.app.stores import both_stores, on_postgres
from tests.app.test_visits import NOON, visits
from tests.app.test_watches import alerts, listed, watch

CAMERAS, GROUPINGS = ("door", "yard"), ("sighting", "track", "person")
PRESENT, ABSENT = range(100, 112), range(200, 220)
REGULARS, VISITORS = range(1, 6), range(50, 53)
UNSEEN = 999
"""A shot that no test enrols."""
BLANK = encode(np.zeros((128, 48, 3), np.uint8))

on_trained = pytest.mark.parametrize("kind", ["trained"])


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    folder = tmp_path_factory.mktemp("light")
    for name, data in starter_files(light=True).items():
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    write_people(folder / "site", range(60), CAMERAS)
    dataset = load_dataset(folder / "site")
    corpus = Corpus(dataset, dataset.training, progress_bars())
    train_bundle(corpus, dataset.training, load_foundation(None)).save(folder / "bundle")
    return folder / "bundle"


@pytest.fixture
def kind():
    return "light"


@pytest.fixture
def bundle(request, kind):
    return request.getfixturevalue(kind)


@pytest.fixture(autouse=True)
def only_when_asked(monkeypatch):
    """The site is learned by `learn` alone."""
    monkeypatch.setattr(
        sites, "outdated", lambda now, last: now.asked > (last.began_at.asked if last else 0)
    )


def passing(client, shots, camera, times, **fields):
    """A track of ten seconds for each person and shot, at so many seconds after noon."""
    images = [picture(who, CAMERAS.index(camera), shot) for who, shot in shots]
    fields["track"] = [f"{who}/{shot}" for who, shot in shots]
    fields["captured_at"] = [NOON + one for one in times]
    return enrol(client, images, camera, last_seen=[NOON + one + 10 for one in times], **fields)


def customers(client):
    """Each is seen once, in the yard."""
    passing(client, [(who, 0) for who in PRESENT], "yard", range(0, 600 * len(PRESENT), 600))


def office(client):
    """Each regular passes each camera four times, and each visitor once."""
    shots = [*product(REGULARS, range(4)), *product(VISITORS, [0])]
    times = np.random.default_rng(0).permutation(len(shots)) * 400
    passing(client, shots, "door", times.tolist())
    passing(client, shots, "yard", (times + 40).tolist())
    learn(client)


def ask(client, person, **fields):
    return search(client, [picture(person, 0, UNSEEN)], **{"camera": "door"} | fields)


def recognised(client, people, **fields):
    """Those who get a `match`, and with themselves."""
    answers = {who: ask(client, who, **fields) for who in people}
    return {
        who
        for who, answer in answers.items()
        if answer["verdict"] == "match" and found(answer, "track")[0].startswith(f"{who}/")
    }


def mistaken(client, **fields):
    """The absent people who get a `match`."""
    return {who for who in ABSENT if ask(client, who, **fields)["verdict"] != "no_match"}


def judgements(client, people=(*REGULARS[:2], *VISITORS[:2], *ABSENT[:2])):
    answers = [ask(client, who) for who in people]
    return [(one["verdict"], found(one)[0], probability(one)) for one in answers]


def probability(answer):
    return answer["fused"]["matches"][0]["probability"]


def about(judged):
    return [(verdict, id, pytest.approx(p, abs=1e-3)) for verdict, id, p in judged]


def stored_site(client):
    service = client.app.state.service
    with service.database.read() as connection:
        return Site.from_bytes(sites.load(connection, service.gallery.matcher.id).data)


@both_stores
def test_a_verdict_and_a_watch_work_from_the_first_person(client):
    (first,) = passing(client, [(1, 0)], "door", [0])
    assert recognised(client, [1]) == {1}
    assert probability(ask(client, 1)) > 0.9 > max(p for *_, p in judgements(client, ABSENT))
    assert watch(client, sighting=first["id"])["state"] == "watching"
    passing(client, [(2, 0), (1, 1), (3, 0)], "door", [1000, 2000, 3000])
    assert alerts(client) == [(1, "1/1")]
    assert client.get("/v1/site").json()["learned_at"] is None


@pytest.mark.parametrize("people", [1, 4, 12])
def test_few_strangers_are_a_match_at_a_new_site(client, people):
    passing(client, [(1 + n, 0) for n in range(people)], "yard", range(0, 600 * people, 600))
    learn(client)
    assert len(mistaken(client)) <= 3


@pytest.mark.parametrize("kind", ["light", "trained"])
def test_an_enrolled_picture_is_a_match_unless_it_is_blank(client, monkeypatch):
    odd = [
        np.dstack([draw_person(20)[..., 1]] * 3),
        cv2.resize(draw_person(21), (12, 30), interpolation=cv2.INTER_AREA),
        cv2.GaussianBlur(draw_person(22), (0, 0), 4),
    ]
    alone = [picture(23), *map(encode, odd)]
    ids = [one["id"] for one in enrol(client, [*alone, BLANK])]
    # One is among its like, one in a track that swapped people, and one among blank crops.
    tracks = [[picture(24, 0, n) for n in range(4)], [picture(n) for n in range(25, 30)]]
    tracks.append([picture(30), BLANK, BLANK])
    among = [enrol(client, own, track=n, person=n)[0]["id"] for n, own in enumerate(tracks)]
    enrol(client, [picture(who, 0, 9) for who in (24, 25)])
    customers(client)
    probes = dict(zip([*ids[:-1], *among], [*alone, *(own[0] for own in tracks)], strict=True))

    def check():
        wrong = []
        for (id, probe), camera, group_by in product(probes.items(), ["door", ""], GROUPINGS):
            answer = search(client, [probe], camera=camera, group_by=group_by)
            if (answer["verdict"], found(answer)[0]) != ("match", id):
                wrong.append((id, camera, group_by, answer["verdict"], found(answer)[0]))
        assert wrong == []
        for blank in (search(client, [BLANK]), search(client, sighting=ids[-1])):
            assert (blank["verdict"], probability(blank)) == ("uncalibrated", None)
            assert "blank" in blank["warnings"][-1]

    check()
    learn(client)
    check()
    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 0)
    check()


@both_stores
def test_an_office_of_regulars_gets_matches_alerts_and_counts(client):
    office(client)
    everybody = {*REGULARS, *VISITORS}
    assert len(recognised(client, everybody)) >= len(everybody) - 1
    assert len(mistaken(client, false_match_rate=0.01)) <= 2  # Drawn people have few colours.
    count = client.get("/v1/flows").json()["visits"]
    assert count["likely"] == pytest.approx(len(everybody), rel=0.25)
    assert count["low"] <= len(everybody) <= count["high"]
    people = client.get("/v1/site").json()["people"]
    assert sum(people.values()) == pytest.approx(len(everybody), rel=0.25)

    for who in REGULARS:
        watch(client, [picture(who, 0, UNSEEN)], camera="door")
    passing(client, [(who, 9) for who in REGULARS], "yard", range(20_000, 25_000, 1000))
    raised, right = {*alerts(client)}, {(n, f"{who}/9") for n, who in enumerate(REGULARS, start=1)}
    assert len(raised & right) >= len(REGULARS) - 1
    assert len(raised - right) <= 2


def test_a_sitter_changes_nobody_elses_verdicts(client, monkeypatch):
    customers(client)
    learn(client)
    before = recognised(client, PRESENT)
    assert len(before) >= 0.75 * len(PRESENT)
    passing(client, [(1, shot) for shot in range(150)], "yard", range(20, 6020, 40))
    assert sum(learn(client)["people"].values()) == pytest.approx(len(PRESENT) + 1, abs=2)
    counted = judgements(client, PRESENT)
    for exhaustive in (shortlist.EXHAUSTIVE, 100):  # Beyond it, the eligible people are estimated.
        monkeypatch.setattr(shortlist, "EXHAUSTIVE", exhaustive)
        assert len(before - recognised(client, PRESENT)) <= 1
        assert len(mistaken(client)) <= 3
        assert recognised(client, [1]) == {1}
    estimated = [p for *_, p in judgements(client, PRESENT)]
    assert estimated == pytest.approx([p for *_, p in counted], abs=0.05)


def test_someone_in_two_cameras_at_once_is_one_visit_and_not_their_own_rival(client):
    shots, times = [(who, 0) for who in REGULARS], range(0, 3000, 600)
    door, yard = (passing(client, shots, camera, times) for camera in CAMERAS)
    assert recognised(client, REGULARS) == {*REGULARS}
    learn(client)
    assert recognised(client, REGULARS) == {*REGULARS}
    assert visits(client) == [[a["id"], b["id"]] for a, b in zip(door, yard, strict=True)]
    flows = client.get("/v1/flows").json()
    assert (flows["visits"]["likely"], flows["moves"]) == (len(REGULARS), [])


@both_stores
@pytest.mark.parametrize("clock", ["captured_at", "offset"])
def test_two_tracks_in_one_view_together_are_never_one_visit(client, clock):
    def seen(who, track, seconds):
        start = {"captured_at": NOON, "offset": 0}[clock]
        fields = {"track": track, "recording": "hall.mp4", clock: [start + one for one in seconds]}
        return enrol(client, [picture(who, 0, one) for one in seconds], **fields)[0]["track_id"]

    twins = seen(1, "a", [0, 10]), seen(1, "b", [5, 15])
    one_person = seen(2, "c", [20, 30]), seen(2, "d", [35, 45])
    learn(client)
    listing = client.get("/v1/visits").json()["visits"]
    linked = [{track["id"] for track in visit["tracks"]} for visit in listing]
    assert linked == [{twins[0]}, {twins[1]}, {*one_person}]


def test_a_match_is_not_vouched_for_by_the_probes_own_track_or_one_filtered_out(
    client, monkeypatch
):
    monkeypatch.setattr(linking, "stage", lambda _: 0)
    (probe,) = passing(client, [(1, 0)], "door", [0])
    (other,) = passing(client, [(2, 0)], "yard", [100])

    def asked():
        answers = [search(client, sighting=probe["id"]), ask(client, 1, cameras="yard")]
        return [*map(probability, answers), probability(ask(client, 1, since=NOON + 50))]

    apart = asked()
    with client.app.state.service.database.write() as connection:  # A wrong link.
        numbers = {one["track_id"]: (probe["track_id"],) * 3 for one in (probe, other)}
        stored_visits.set_numbers(connection, numbers)
    assert asked() == apart
    assert max(apart) < 0.9


def test_an_odd_crop_leaves_a_watch_watching_and_a_higher_rate_catches_more(client):
    customers(client)
    learn(client)
    grey = encode(np.dstack([draw_person(1)[..., 1]] * 3))
    blurred = encode(cv2.GaussianBlur(draw_person(1), (0, 0), 4))
    tiny = encode(cv2.resize(draw_person(1), (12, 30), interpolation=cv2.INTER_AREA))
    for crop, rate in {grey: 0.001, blurred: 0.01, tiny: 0.1}.items():
        watch(client, [crop], false_alert_rate=rate)
    enrol(client, [BLANK, grey, blurred, tiny], "roof", track=[*"abcd"], captured_at=NOON)
    assert {id for id, _ in alerts(client)} == {1, 2, 3}
    assert [one["state"] for one in listed(client)] == ["watching"] * 3
    low, middle, high = (one["catches"] for one in listed(client))
    assert 0 < low < middle < high < 1


@both_stores
def test_a_restart_gives_the_same_verdicts(settings):
    with TestClient(paused_app(settings)) as client:
        office(client)
        before = judgements(client)
    with TestClient(paused_app(settings)) as client:
        assert judgements(client) == about(before)


@on_postgres
def test_a_replica_gives_the_same_verdicts(settings, client):
    with TestClient(paused_app(settings)) as other:
        office(client)
        assert judgements(other) == about(judgements(client))


def test_a_learning_reads_the_same_people_afresh(settings):
    with TestClient(paused_app(settings)) as client:
        enrol(client, [picture(1), picture(2), picture(3), picture(4)], track=[*"aabc"])
        learn(client)
        client.delete("/v1/sightings/2").raise_for_status()
        learn(client)
        before = judgements(client)
    with TestClient(paused_app(settings)) as client:
        assert judgements(client) == about(before)


@both_stores
def test_an_erased_person_leaves_the_site_at_the_next_learning(settings):
    with TestClient(paused_app(settings)) as client:
        customers(client)
        erased = passing(client, [(1, 0), (1, 1)], "door", [0, 100], person="Ann")
        tracks = {one["track_id"] for one in erased}
        learn(client)
        assert tracks <= {*stored_site(client).voters[0]}
        client.delete("/v1/persons/Ann").raise_for_status()
    with TestClient(paused_app(settings)) as client:
        assert ask(client, 1)["verdict"] == "no_match"
        assert len(recognised(client, PRESENT)) >= 0.75 * len(PRESENT)
        assert learn(client)["tracks"] == len(PRESENT)
        site = stored_site(client)
        assert not tracks & {*site.voters[0]}
        assert (b"Ann" in site.to_bytes(), b"door" in site.to_bytes()) == (False, False)
        client.delete("/v1/cameras/yard").raise_for_status()
    with TestClient(paused_app(settings)) as client:  # All whom its site had met are gone.
        passing(client, [(2, 0)], "door", [0])
        assert recognised(client, [2]) == {2}


@on_trained
def test_a_sites_own_bundle_finds_present_people_and_not_absent_ones(client):
    customers(client)
    for options in ({}, {"methods": ["lomo"]}, {"fusion": "stuart", "group_by": "person"}):
        assert len(recognised(client, PRESENT, **options)) >= len(PRESENT) / 2
        assert len(mistaken(client, **options)) <= 3
    answer = ask(client, PRESENT[0])
    probabilities = [match["probability"] for match in answer["fused"]["matches"]]
    assert probabilities == sorted(probabilities, reverse=True)
    assert probabilities[0] > 0.5 > probabilities[-1]
    assert answer["warnings"] == []
    assert ask(client, ABSENT[0], false_match_rate=0.999999)["verdict"] == "match"
    assert ask(client, PRESENT[0], since="2999-01-01T00:00:00Z")["verdict"] == "uncalibrated"
    for rate in (0, 1, "nan"):
        reply = post(client, "/v1/search", [picture(100)], false_match_rate=rate)
        assert "false_match_rate" in refusal(reply, 422)


@on_trained
def test_a_gallery_of_the_training_crops_raises_no_more_false_matches(client, bundle):
    for camera in CAMERAS:
        files = sorted(bundle.with_name("site").glob(f"*/{camera}/*"))
        enrol(client, [file.read_bytes() for file in files], camera)
    learn(client)
    assert len(mistaken(client)) <= 3


def test_a_trained_bundles_prior_outlives_a_switch_and_a_backup(
    client, settings, trained, tmp_path
):
    def prior(client):
        bundle = client.app.state.service.gallery.matcher.bundle
        assert PRIOR in bundle.manifest.checksums
        return bundle.prior.to_bytes()

    passing(client, [(who, 0) for who in PRESENT[:3]], "yard", [0, 600, 1200])
    files = [("files", (file.name, file.read_bytes())) for file in trained.iterdir()]
    client.post("/v1/bundle/switch", files=files).raise_for_status()
    settle(client)
    assert prior(client) == (trained / PRIOR).read_bytes()
    restored = Settings(data=tmp_path / "restored")
    back_up(settings.database_file, tmp_path / "backup.db")
    restore(tmp_path / "backup.db", restored.database_file)
    with TestClient(paused_app(restored)) as other:
        assert other.get("/v1/bundle").json()["id"] == Bundle.load(trained).manifest.id
        assert prior(other) == prior(client)
        assert judgements(other, PRESENT[:3]) == about(judgements(client, PRESENT[:3]))
