"""The service's answers are those of the models, given the statistics of what it holds now."""

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from app.gallery import summaries
from app.store import cameras
from models.adaptation import Adaptation, CameraMode, summarise
from models.arrays import hash_order
from models.bundle import STARTER
from models.conditions import WARNINGS, Condition, condition
from models.embedding import distances, take
from models.fusion import FUSIONS
from models.ranking import Comparison
from offline.datasets.drawn import draw_person
from tests.app.calls import (
    encode,
    enrol,
    found,
    kept_crop,
    listed,
    paused_app,
    picture,
    search,
    settle,
)
from tests.app.stores import both_stores

SAMPLE = 4


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(cameras, "SAMPLE", SAMPLE)


def grey(person):
    return np.array(Image.fromarray(draw_person(person)).convert("L").convert("RGB"))


def fill(client):
    enrol(client, [*map(picture, range(7)), encode(grey(7)), encode(grey(8))])
    enrol(client, [picture(person, camera=1) for person in range(3)], "yard")


def check(client, crops, camera, *, adapted=True, options=({},)):
    settle(client)
    bundle, sightings = client.app.state.service.gallery.matcher.bundle, listed(client)
    ids = np.array([one["id"] for one in sightings])
    kept = [np.array(kept_crop(client, one)) for one in sightings]
    gallery = bundle.embed(kept, [one["camera"] for one in sightings])
    places = [CameraMode.of(one["camera"], Condition(one["condition"])) for one in sightings]
    samples = {
        mode: sorted([row for row in np.argsort(hash_order(ids)) if places[row] == mode][:SAMPLE])
        for mode in places
        if adapted
    }
    adaptation = Adaptation(
        bundle, {mode: summarise(bundle, take(gallery, rows)) for mode, rows in samples.items()}
    )
    conditions = [condition(crop) for crop in crops]
    probe = adaptation.correct(
        bundle.embed(crops, [camera] * len(crops)),
        [CameraMode.of(camera, one) for one in conditions],
    )
    for option in options:
        corrected = adaptation.correct(gallery, places)
        comparison = Comparison(bundle, distances(probe, corrected), ids)
        expected, _ = comparison.fused(option.get("fusion", "learned"))
        if option.get("rerank"):
            expected = comparison.reranked(expected, probe, corrected)
        answer = search(client, map(encode, crops), camera=camera or "", limit=99, **option)
        assert found(answer) == ids[expected.rows].tolist()
        shown = [match["distance"] for match in answer["fused"]["matches"]]
        assert shown == pytest.approx(expected.distances.tolist(), rel=2e-3, abs=1e-4)


@pytest.mark.parametrize("bundle", [STARTER])
def test_the_answer_is_that_of_ranking_without_a_server(client):
    fill(client)
    options = [{"fusion": rule, "rerank": rerank} for rule in FUSIONS for rerank in (False, True)]
    check(client, [draw_person(2, 1), draw_person(2, 1, 1)], "yard", options=options)


@both_stores
def test_statistics_follow_enrolment_and_deletion(client):
    fill(client)
    for camera in ("door", "roof", None):
        check(client, [draw_person(2, 0, 1), grey(2)], camera)
    enrol(client, [picture(person) for person in range(20, 30)])
    check(client, [draw_person(2, 0, 1)], "door")
    for id in (1, 2, 3, 4, 5, 8, 9):
        client.delete(f"/v1/sightings/{id}")
    check(client, [draw_person(2, 0, 1), grey(2)], "door")


@both_stores
def test_a_mode_is_summarised_again_only_when_its_sample_changes(client, monkeypatch):
    enrol(client, [picture(person) for person in range(7)])
    enrol(client, [picture(1)], "yard")
    settle(client)
    calls = []
    monkeypatch.setattr(summaries, "summarise", lambda *a: calls.append(a) or summarise(*a))
    first, *_, last = np.argsort(hash_order(np.arange(1, 8))) + 1
    client.delete(f"/v1/sightings/{last}")
    settle(client)
    assert len(calls) == 0
    client.delete(f"/v1/sightings/{first}")
    settle(client)
    assert len(calls) == 1


@both_stores
def test_adaptation_can_be_turned_off(settings):
    with TestClient(paused_app(settings.model_copy(update={"adaptation": False}))) as client:
        fill(client)
        check(client, [draw_person(2, 0, 1)], "door", adapted=False)


def test_a_poor_probe_is_warned_of(client):
    fill(client)
    assert search(client, [encode(grey(2))])["warnings"][0] == WARNINGS[Condition.GREY]
    assert search(client, sighting=8)["warnings"][0] == WARNINGS[Condition.GREY]
