"""Background work: that it happens by itself, and that it mends what is damaged."""

import numpy as np
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import text

from app.api.main import create_app
from app.gallery import bundles, corrections, shortlist
from app.jobs import runner
from app.jobs.runner import Job, Jobs
from app.settings import Settings
from models.bundle import starter_files
from models.errors import ResightError
from tests.app.calls import enrol, eventually, found, picture, post, search, settle
from tests.app.stores import both_stores, on_postgres


def test_no_request_waits_for_statistics_and_a_job_refreshes_them(client, monkeypatch):
    jobs, matcher = client.app.state.service.jobs, client.app.state.service.gallery.matcher
    with jobs._workers["statistics"].stepping, monkeypatch.context() as patch:
        patch.delattr(corrections, "summarise")
        enrol(client, [picture(1), picture(2)])
        assert found(post(client, "/v1/search", [picture(2)]).json()) == [2, 1]
        states = {job["name"]: job for job in client.get("/v1/jobs").json()["jobs"]}
        assert states["statistics"]["busy"]
    eventually(lambda: matcher.corrections.marks)


def test_a_job_lets_a_burst_of_changes_pass_but_not_for_ever(client, monkeypatch):
    def steps(longest_wait):
        monkeypatch.setattr(runner, "LONGEST_WAIT", longest_wait)
        done = []
        work = [
            Job(name, lambda name=name: done.append(name) or 0, once=False, in_lulls=name == "late")
            for name in ("late", "prompt")
        ]
        jobs = Jobs(client.app.state.service.database, work)
        jobs.changed("prompt")
        with jobs:
            eventually(lambda: "prompt" in done and ("late" in done or longest_wait > 1))
        return set(done)

    monkeypatch.setattr(runner, "LULL", 3600)
    assert steps(3600) == {"prompt"}
    assert steps(0.01) == {"prompt", "late"}


@on_postgres
def test_a_job_runs_on_one_replica_at_a_time_and_reports_what_holds_it_up(client):
    def step():
        assert other.step("shared") == 0
        raise ResightError("the cause")

    database = client.app.state.service.database
    one, other = (Jobs(database, [Job("shared", work)]) for work in (step, lambda: 7))
    with pytest.raises(ResightError):
        one.step("shared")
    assert other.step("shared") == other.states()["shared"].remaining == 7
    assert one.states()["shared"].error == "the cause"


@pytest.mark.parametrize("table", ["vectors", "track_vectors"])
@both_stores
def test_damaged_embeddings_change_no_answer_and_are_made_anew(settings, table, monkeypatch):
    def answers(client):
        replies = [search(client, [picture(1, 1)], group_by=by) for by in ("sighting", "track")]
        return [m["distance"] for reply in replies for m in reply["fused"]["matches"]]

    def stored(client):
        with client.app.state.service.database.read() as connection:
            return connection.scalar(text(f"SELECT data FROM {table} WHERE id = 1"))

    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 0)
    with TestClient(create_app(settings)) as client:
        enrol(client, [picture(1), picture(1, 0, 1), picture(2), picture(3)], track=[1, 1, 2, 3])
        before, sound = answers(client), stored(client)
        with client.app.state.service.database.write() as connection:
            damage = {"data": sound[:8] + b"\xff" * 8 + sound[16:]}
            connection.execute(text(f"UPDATE {table} SET data = :data WHERE id = 1"), damage)
    with TestClient(create_app(settings)) as client:
        np.testing.assert_allclose(answers(client), before, rtol=5e-3)
        settle(client)
        assert stored(client) != damage["data"]


def test_a_new_gallery_can_be_light_and_an_earlier_starter_is_pointed_out(
    tmp_path, client, monkeypatch
):
    with TestClient(create_app(Settings(data=tmp_path / "light", light=True))) as light:
        reply = light.get("/v1/bundle").json()
    assert (reply["id"], reply["better_starter"]) == (bundles.id_of(starter_files(True)), False)
    monkeypatch.setattr(bundles, "_EARLIER_STARTERS", {client.app.state.service.gallery.matcher.id})
    monkeypatch.setattr(
        "app.api.routes.bundle.has_better_starter", bundles.has_better_starter.__wrapped__
    )
    assert client.get("/v1/bundle").json()["better_starter"]
