"""From answers in Review to a bundle of the site's own."""

import shlex
from collections import Counter
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from fastapi.testclient import TestClient

from app.api.main import create_app
from app.cli.gallery_training import report
from app.errors import GalleryError
from app.gallery.examples import read_examples
from app.jobs import training
from app.store import bundles, trainings
from models.bundle import STARTER, Bundle
from models.bundle_files import ARRAYS, MANIFEST, read_files, seal, write_files
from models.crops import decode, fingerprint
from models.errors import ResightError
from models.manifest import Manifest, Source
from offline.evaluation.metrics import Scores
from offline.relearning import Successor, Trial
from tests.app.calls import (
    enrol,
    found,
    listed,
    on_disk,
    paused_app,
    picture,
    refusal,
    search,
    settle,
    step,
)
from tests.app.stores import both_stores
from tests.harness.server import Server, resight

TRAINING = "/v1/bundle/training"


def confirm_people(client):
    for view, camera in enumerate(["door", "yard"]):
        enrol(client, [picture(n, view) for n in range(8)], camera, key=list(range(8)))
    for id in range(1, 9):
        answer = {"a": id, "b": id + 8, "same": True}
        client.post("/v1/review/answers", json=answer).raise_for_status()


def mark(person, view):
    """The bytes by which a bundle would know a crop."""
    return np.int64(fingerprint(decode(picture(person, view)))).tobytes()


def known(client):
    """How many persons the gallery knows each training to have learned."""
    with client.app.state.service.database.read() as connection:
        return [*map(len, trainings.learned_persons(connection).values())]


def trained(client):
    settle(client)
    return client.get(TRAINING).json()


def test_confirmed_people_are_learned_while_the_server_runs(tmp_path):
    out = tmp_path / "the site"
    with Server(tmp_path / "data", light=True) as server:
        confirm_people(client := server.client)

        run = resight("train", "--from-gallery", "--data", server.data, "--out", out)

        assert run.returncode == 0, run.stderr
        assert "16 crops of 8 people." in run.stdout
        assert "16 searches for 8 people" in run.stdout
        _, *command = shlex.split(run.stdout.splitlines()[-1])
        assert resight(*command, "--url", server.url).returncode == 0
        assert client.get("/v1/bundle").json()["cameras"] == ["door", "yard"]
        answer = search(client, [picture(3, 0, 1)], camera="door", cameras="yard")
        assert found(answer, "key")[0] == "3"

        assert client.post(TRAINING).status_code == 202
        assert "cannot be compared" in trained(client)["report"]["summary"][0]


@both_stores
def test_a_job_trains_a_bundle_that_holds_no_crop_and_can_be_discarded(settings):
    def switched(route):
        client.post(route).raise_for_status()
        settle(client)
        return client.get("/v1/bundle/switch").json()

    settings = settings.model_copy(update={"bundle": None, "light": True})
    with TestClient(paused_app(settings)) as client:
        client.post(TRAINING)
        assert "confirm some pairs" in trained(client)["error"]
        assert "train one first" in refusal(client.post(f"{TRAINING}/switch"), 409)
        confirm_people(client)
        assert client.get(TRAINING).json()["state"] == "none"
        assert client.post(TRAINING).json()["state"] == "running"
    with TestClient(paused_app(settings)) as client:  # It begins again after a stop.
        done, starter = trained(client), client.get("/v1/bundle").json()["id"]
        shown = done["report"]
        assert (shown["people"], shown["conclusion"], shown["rank1"]) == (8, "unclear", None)
        settle(client)
        assert switched(f"{TRAINING}/switch")["active"] == done["bundle"]
        assert switched("/v1/bundle/revert")["active"] == starter
        with client.app.state.service.database.read() as connection:
            held = b"".join(bundles.files(connection, done["bundle"]).values())
        assert not any(mark(n, view) in held for n in range(8) for view in range(2))
        client.put("/v1/retention", json={"cameras": {"door": 1e-9}})
        settle(client)
        assert client.get(TRAINING).json() == done
        assert known(client) == [8]
        client.delete(TRAINING).raise_for_status()
        assert "no other bundle" in refusal(client.post("/v1/bundle/revert"), 409)
        client.post(TRAINING)
        client.delete(TRAINING).raise_for_status()
        settle(client)
        assert client.get(TRAINING).json()["state"] == "none"
        client.delete("/v1/cameras/yard")
        assert known(client) == []


@pytest.mark.parametrize(
    ("people", "reviewed", "better", "worse", "conclusion", "figures"),
    [
        (100, 0, 40, 5, "better", True),
        (100, 0, 5, 40, "worse", True),
        (100, 0, 14, 8, "unclear", True),
        (20, 0, 0, 0, "unclear", False),
        (100, 0.5, 0, 12, "unclear", False),
    ],
)
def test_a_comparison_claims_only_what_it_shows(
    people, reviewed, better, worse, conclusion, figures
):
    scores = Scores(cmc=[100], map=100, minp=100, probes=2 * people, unmatched=0)
    made = SimpleNamespace(bundle=Bundle.load(STARTER))
    trial = Trial(scores, scores, people, 2 * people, better, worse)
    result = report(Successor(made, trial), reviewed)
    assert (result.conclusion, result.rank1 is not None) == (conclusion, figures)
    assert "%" not in " ".join(result.summary)


def test_review_is_told_when_few_answers_confirm(client):
    enrol(client, [picture(n) for n in range(11)])
    for number, (a, b) in enumerate(combinations(range(1, 12), 2)):
        assert bool(client.get("/v1/site").json()["enough_answers"]) == (number >= 50)
        client.post("/v1/review/answers", json={"a": a, "b": b, "same": False}).raise_for_status()


@pytest.mark.parametrize("erased", [True, False])
def test_an_erasure_stops_a_training_that_has_read_the_crop_and_an_expiry_does_not(
    client, monkeypatch, erased
):
    def train(_, __, watch):
        watch(0.1)
        if erased:
            client.delete("/v1/sightings/2")
        else:
            client.put("/v1/retention", json={"days": 1})
            step(client, "retention")
            assert len(listed(client)) == 1
        watch(0.2)
        raise ResightError("it went on")

    monkeypatch.setattr(training, "run_apart", train)
    enrol(client, [picture(1), picture(2)], person=["ann", ""], captured_at=["", 100])
    client.post(TRAINING)
    assert ("has been deleted" if erased else "it went on") in trained(client)["error"]
    assert client.get(TRAINING).json()["ended_at"]


@both_stores
def test_a_released_bundle_gives_up_its_fingerprints_and_keeps_its_id(settings, tmp_path):
    files = read_files(settings.bundle)
    manifest = Manifest.model_validate_json(files.pop(MANIFEST))
    manifest.sources.append(Source(dataset="the gallery", used_for="", people=1, crops=1, terms=""))
    arrays = safetensors.numpy.load(files[ARRAYS]) | {
        "seen/metrics": np.frombuffer(mark(1, 0), int)
    }
    files = seal(manifest, files | {ARRAYS: safetensors.numpy.save(arrays)})
    write_files(tmp_path / "site", manifest, {name: files[name] for name in manifest.checksums})
    with TestClient(paused_app(settings)) as client:
        enrol(client, [picture(1), picture(2)], person=["ann", "bob"])
        read_examples(database := client.app.state.service.database)
        with database.write() as connection:
            bundles.store(connection, manifest.id, files)
            bundles.set_pending(connection, manifest.id)
        settle(client)
    for folder in (None, tmp_path / "site"):
        with TestClient(paused_app(settings.model_copy(update={"bundle": folder}))) as client:
            client.post(
                "/v1/bundle/switch", files=[("files", one) for one in files.items()] * bool(folder)
            )
            answer = search(client, [picture(1)], camera="door")
            assert (answer["bundle"], found(answer)[0]) == (manifest.id, 1)
            assert known(client) == [1]
            with client.app.state.service.database.read() as connection:
                assert mark(1, 0) not in bundles.files(connection, manifest.id)[ARRAYS]
            assert mark(1, 0) not in on_disk(settings.data)


def test_a_server_with_no_trainer_says_so(settings):
    with TestClient(create_app(settings, paused=True)) as client:
        client.post(TRAINING)
        assert "no trainer" in trained(client)["error"]


@both_stores
def test_examples_are_bounded(client):
    database = client.app.state.service.database
    with pytest.raises(GalleryError, match="Review"):
        read_examples(database, 100)
    shots = [picture(1, shot=shot) for shot in range(6)]
    for camera in ("door", "yard"):
        enrol(client, shots, camera, person="both")
    enrol(client, shots[:2], person=["alone", ""], track="partly")
    enrol(client, shots, track="free")

    examples = read_examples(database, 100)
    assert Counter(one.subject for one in examples.people) == {"person both": 8, "person alone": 1}
    assert len(examples.bystanders) == 20
    few = read_examples(database, 4)
    assert [one.id for one in few.people] == [1, 6, 7, 12]
    assert client.get("/v1/audit").json()["entries"][-1]["action"] == "export"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either a data set or --from-gallery"),
        (["people"], "needs --from-gallery"),
        (["--from-gallery"], "there is no gallery"),
    ],
)
def test_wrong_options_are_named_and_create_nothing(tmp_path, arguments, cause):
    run = resight("train", *arguments, "--data", tmp_path / "data", "--out", tmp_path / "out")
    assert cause in run.stderr
    assert not any(tmp_path.iterdir())
