"""Jobs: that replicas take turns at them, and that they mend what is damaged."""

import numpy as np
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import text

from app.gallery import bundles, shortlist
from app.jobs import retention
from app.settings import Settings
from models.bundle import starter_files
from models.errors import ResightError
from tests.app.calls import (
    enrol,
    paused_app,
    picture,
    search,
    settle,
    step,
)
from tests.app.stores import both_stores, on_postgres


@on_postgres
def test_a_job_runs_on_one_replica_at_a_time_and_reports_what_holds_it_up(client, monkeypatch):
    def fail(*_):
        raise ResightError("the cause")

    def errors():
        listed = client.get("/v1/jobs").json()["jobs"]
        return {job["name"]: job["error"] for job in listed if job["error"]}

    with monkeypatch.context() as patch:
        patch.setattr(retention, "_expired", fail)
        with client.app.state.service.database.alone("retention"):
            assert step(client, "retention") == 0
        with pytest.raises(ResightError):
            step(client, "retention")
    assert errors() == {"retention": "the cause"}
    step(client, "retention")
    assert not errors()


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
    with TestClient(paused_app(settings)) as client:
        enrol(client, [picture(1), picture(1, 0, 1), picture(2), picture(3)], track=[1, 1, 2, 3])
        settle(client)
        before, sound = answers(client), stored(client)
        with client.app.state.service.database.write() as connection:
            damage = {"data": sound[:8] + b"\xff" * 8 + sound[16:]}
            connection.execute(text(f"UPDATE {table} SET data = :data WHERE id = 1"), damage)
    with TestClient(paused_app(settings)) as client:
        np.testing.assert_allclose(answers(client), before, rtol=5e-3)
        settle(client)
        assert stored(client) != damage["data"]


def test_a_new_gallery_can_be_light_and_an_earlier_starter_is_pointed_out(
    tmp_path, client, monkeypatch
):
    with TestClient(paused_app(Settings(data=tmp_path / "light", light=True))) as light:
        reply = light.get("/v1/bundle").json()
    assert (reply["id"], reply["better_starter"]) == (bundles.id_of(starter_files(True)), False)
    monkeypatch.setattr(bundles, "_EARLIER_STARTERS", {client.app.state.service.gallery.matcher.id})
    monkeypatch.setattr(
        "app.api.routes.bundle.has_better_starter", bundles.has_better_starter.__wrapped__
    )
    assert client.get("/v1/bundle").json()["better_starter"]
