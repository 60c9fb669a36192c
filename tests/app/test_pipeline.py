"""What the pipeline publishes, and when."""

import subprocess
import sys
import threading
from collections import Counter
from itertools import count
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from app.errors import DiskFullError
from app.gallery.summaries import Summaries
from app.jobs import learning, linking, pipeline
from app.jobs.draft import Draft
from app.store import sites
from models.errors import ResightError
from tests.app.calls import (
    enrol,
    eventually,
    found,
    jobs,
    paused_app,
    picture,
    search,
    settle,
    step,
)
from tests.app.stores import both_stores, on_postgres
from tests.app.test_visits import crowd, visits
from tests.app.test_watches import returns, watch
from tests.harness import calls

STAGES = {
    "statistics": (Summaries, "update"),
    "learning": (learning, "stage"),
    "linking": (linking, "stage"),
    "index": (pipeline, "reindex"),
}


def answers(client):
    return search(client, [picture(3, 0, 1)], camera="door"), search(client, sighting=4)


def site(client):
    return client.get("/v1/site").json()


def state(client):
    return next(job for job in client.get("/v1/jobs").json()["jobs"] if job["name"] == "pipeline")


def cameras_with_statistics(client):
    return {mode.camera for mode in client.app.state.service.gallery.matcher.corrections.marks}


def before(monkeypatch, owner, name, act):
    """Have something happen at each call of a function."""
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (act(), real(*given))[1])


@both_stores
def test_a_repeated_search_gives_one_answer_until_the_next_publication(client, monkeypatch):
    crowd(client)
    old, meanwhile = (answers(client), visits(client)), []
    assert found(old[0][0])[0] == 4
    with monkeypatch.context() as patch:
        for stage in (*STAGES.values(), (Draft, "publish")):
            before(patch, *stage, lambda: meanwhile.append((answers(client), visits(client))))
        step(client, "pipeline")
    assert len(meanwhile) > len(STAGES)
    assert all(one == old for one in meanwhile)

    new = answers(client), visits(client)
    assert (new[0] != old[0], new[1] != old[1], site(client)["tracks"]) == (True, True, 60)
    settle(client)
    assert (answers(client), visits(client)) == new


@both_stores
def test_a_running_pipeline_follows_enrolment_and_erasure_by_itself(client):
    jobs(client).start()
    crowd(client)
    eventually(lambda: site(client)["walks"] and not client.get("/v1/flows").json()["linking"])
    calls.settle(client)
    assert (cameras_with_statistics(client), len(visits(client)) < 60) == ({"door", "yard"}, True)
    client.delete("/v1/cameras/yard").raise_for_status()
    eventually(lambda: site(client)["tracks"] == 30)
    assert cameras_with_statistics(client) == {"door"}


@pytest.mark.parametrize("stage", ["learning", "linking"])
def test_a_long_stage_holds_up_no_alert(client, monkeypatch, stage):
    begun, ended = threading.Event(), threading.Event()
    before(monkeypatch, *STAGES[stage], lambda: (begun.set(), ended.wait()))
    returns(client, "a"), watch(client, person="Ann")
    jobs(client).start()
    try:
        begun.wait()
        returns(client, "b")
        eventually(lambda: client.get("/v1/alerts").json()["alerts"])
        assert state(client)["busy"]
    finally:
        ended.set()


@pytest.mark.parametrize("ending", ["lull", "longest wait", "request"])
def test_a_burst_of_changes_gets_one_pass_when_it_ends(client, monkeypatch, ending):
    """Time stands still, but for a second in each wait. A change comes in each wait too."""
    job, now, waits = jobs(client)["pipeline"], [1000], count(1)

    def wait(_):
        now[0] += 1
        if next(waits) < 4 or ending != "lull":
            job.changed()
        return ending == "request" and now[0] == 1002

    monkeypatch.setattr(pipeline, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(job._hurried, "wait", wait)
    enrol(client, [picture(1)])
    job._pause()
    assert now[0] - 1000 == {"lull": 4, "longest wait": pipeline.LONGEST_WAIT, "request": 2}[ending]


def test_a_slow_learning_sits_out_passes_unless_it_is_asked_for(client, monkeypatch):
    job, now = jobs(client)["pipeline"], [1000]

    def spend(seconds):
        now[0] += seconds

    def tracks_after_a_pass(camera):
        enrol(client, [picture(1), picture(2)], camera)
        job._pause(), job.step()
        assert camera in cameras_with_statistics(client)
        return site(client)["tracks"]

    monkeypatch.setattr(pipeline, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(job._hurried, "wait", spend)
    before(monkeypatch, learning, "learn", lambda: spend(20))
    assert [*map(tracks_after_a_pass, "abc")] == [2, 2, 2]
    spend(20 * pipeline.PATIENCE)
    assert [*map(tracks_after_a_pass, "de")] == [8, 8]
    client.post("/v1/site/learn")
    assert (tracks_after_a_pass("f"), site(client)["learning"]) == (12, False)


@pytest.mark.parametrize("failing", STAGES)
def test_a_stage_that_keeps_failing_is_named_and_starves_no_other(client, monkeypatch, failing):
    def attempt(name):
        attempts[name] += 1
        if name == failing:
            raise ResightError("the cause")

    attempts, job = Counter(), jobs(client)["pipeline"]
    monkeypatch.setattr(pipeline, "RETRY_SECONDS", 3600)
    with monkeypatch.context() as patch:
        for name, stage in STAGES.items():
            before(patch, *stage, lambda name=name: attempt(name))
        client.post("/v1/site/learn")
        for camera in ("door", "yard"):
            enrol(client, [picture(1), picture(2)], camera)
            job.wake(), job._pause(), job.step()
    assert state(client)["error"] == "the cause"
    assert attempts.pop(failing) == 1
    assert (len(attempts), min(attempts.values())) == (3, 2)
    assert site(client)["tracks"] == 4 * (failing != "learning")
    assert len(cameras_with_statistics(client)) == 2 * (failing != "statistics")


def test_a_pass_that_cannot_be_stored_is_done_again_after_a_restart(settings, monkeypatch):
    def fail():
        raise DiskFullError("there is no room")

    with TestClient(paused_app(settings)) as client, monkeypatch.context() as patch:
        crowd(client)
        client.post("/v1/site/learn")
        before(patch, sites, "store", fail)
        with pytest.raises(DiskFullError):
            step(client, "pipeline")
        assert cameras_with_statistics(client) == {"door", "yard"}
        assert (site(client)["tracks"], len(visits(client))) == (0, 60)
    with TestClient(paused_app(settings)) as client:
        assert site(client)["learning"]
        settle(client)
        assert (site(client)["learning"], site(client)["tracks"]) == (False, 60)
        assert len(visits(client)) < 60


@on_postgres
def test_a_replica_keeps_its_statistics_while_another_has_the_turn(client):
    enrol(client, [picture(1), picture(2)])
    with client.app.state.service.database.alone("pipeline"):
        step(client, "pipeline")
    assert (cameras_with_statistics(client), site(client)["tracks"]) == ({"door"}, 0)


def test_a_server_imports_no_learner():
    check = "import sys, app.cli, app.api.main; sys.exit('offline' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
